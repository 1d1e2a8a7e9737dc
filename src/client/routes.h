/* The file of --notify, which says which notifications go where. */
#ifndef ETL_CLIENT_ROUTES_H
#define ETL_CLIENT_ROUTES_H

#include "client/values.h"

#define MIN_SECRET_BYTES 24
#define MAX_SECRET_BYTES 64

typedef enum RouteKind
{
	ROUTE_WEBHOOK,
	ROUTE_SLACK,
	ROUTE_EMAIL
} RouteKind;

/* A URL can be a secret, so messages name a route and never show its URL. */
typedef struct Route
{
	const char *name;
	RouteKind kind;
	const char *url;
	bool is_loopback;
	const char *login;	 /* USER:PASSWORD, or NULL */
	const char *ca_file; /* may be NULL */
	json_object *filter; /* the keys subjects, events, owners and impact, where it has them */

	unsigned char secret[MAX_SECRET_BYTES + 2]; /* a webhook's; decoding also writes its padding */
	int secret_length;

	const char *from; /* an e-mail's */
	json_object *to;
} Route;

typedef struct Routes
{
	Route *items;
	int count;
	const char *state_file;
} Routes;

extern Routes read_routes(const char *path);

#endif
