/* One attempt to send a notification along a route, with libcurl. */
#ifndef ETL_CLIENT_ROUTE_MESSAGE_H
#define ETL_CLIENT_ROUTE_MESSAGE_H

#include "client/routes.h"

extern const char *send_along_route(const Route *route, json_object *notification);

#endif
