/*
 * Delivers notifications along the routes of --notify, each at least once and in order.
 *
 * Each route has a position of its own, and each attempt runs in a child process, so a receiver
 * that hangs holds up nothing else.  One process with libcurl's multi interface would not do: that
 * waits for an SMTP server's last answer.  Without start_routes() there are no routes, and the
 * other functions send nothing.
 */
#ifndef ETL_CLIENT_NOTIFIER_H
#define ETL_CLIENT_NOTIFIER_H

#include "client/client.h"

extern void start_routes(const char *path);
extern void wake_routes(void);
extern bool notify_until_readable(int socket, int timeout_ms);
extern bool drain_routes(void);
extern void follow_routes(pid_t parent);
extern void stop_routes(void);

#endif
