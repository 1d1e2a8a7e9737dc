/* One HTTP request and its response, apart from the library that carries them. */
#ifndef ETL_CLIENT_SERVE_EXCHANGE_H
#define ETL_CLIENT_SERVE_EXCHANGE_H

#include "client/values.h"

#define API_PREFIX "/api/v1/"
#define JSON_TYPE "application/json"
#define DEFAULT_PAGE_ROWS 100
#define MAX_PAGE_ROWS 1000

typedef struct Exchange
{
	const char *method;
	const char *path;
	const char *address;	   /* the caller's, as text */
	const char *authorization; /* this and the next may be NULL */
	const char *content_type;
	json_object *query; /* names and values in turn */
	PQExpBufferData body;

	unsigned int status;
	const char *response_type;
	const char *header_name; /* one more header of the response, or NULL */
	const char *header_value;
	PQExpBufferData response;
} Exchange;

/* exchange.c */
extern void respond(Exchange *exchange, unsigned int status, const char *json);
extern void refuse(Exchange *exchange, unsigned int status, const char *sqlstate,
				   const char *message);
extern void respond_with_error(Exchange *exchange, const PGresult *result);
extern bool require_method(Exchange *exchange, const char *method);

/* api.c */
extern void answer_operation(Exchange *exchange);
extern void answer_login(Exchange *exchange);
extern void answer_logout(Exchange *exchange);

/* openapi.c */
extern void answer_openapi(Exchange *exchange);

/* paths.c */
extern void answer(Exchange *exchange);
extern void count_response(unsigned int status);

#endif
