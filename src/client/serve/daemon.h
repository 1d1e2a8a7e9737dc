/* HTTP itself, with libmicrohttpd: a thread for each connection. */
#ifndef ETL_CLIENT_SERVE_DAEMON_H
#define ETL_CLIENT_SERVE_DAEMON_H

#include "client/client.h"

typedef struct DaemonSettings
{
	int socket;				 /* it listens already */
	const char *certificate; /* PEM; this and the key are NULL without TLS */
	const char *key;
	const char *origin; /* the URL of a proxy, without a slash at its end; or NULL */
} DaemonSettings;

extern void start_daemon(const DaemonSettings *given);
extern void stop_daemon(void);

#endif
