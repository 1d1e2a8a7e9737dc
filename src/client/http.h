/*
 * Fetching JSON over HTTP and HTTPS, with libcurl.
 *
 * Certificates are always checked.  No redirect is followed, so credentials reach only the server
 * that the user named.
 */
#ifndef ETL_CLIENT_HTTP_H
#define ETL_CLIENT_HTTP_H

#include "client/values.h"

/* Each of these may be NULL. */
typedef struct HttpSettings
{
	const char *login; /* USER:PASSWORD; a URL's own goes first */
	const char *token;
	const char *ca_file;
	const char *certificate_file;
	const char *key_file;
} HttpSettings;

typedef struct Http Http;

extern Http *http_open(const char *url, const HttpSettings *settings);
extern const char *http_base(const Http *http);
extern void http_add_header(Http *http, const char *name, const char *value);
extern char *http_escape(const Http *http, const char *text);
extern long http_get(Http *http, const char *path, json_object **answer);
extern void http_close(Http *http);

#endif
