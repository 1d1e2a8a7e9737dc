/*
 * A PostgreSQL that the command starts from the installed programs, in a temporary folder.
 *
 * There is one at most, and it goes when the command ends.  Its database template1 has the
 * extension.  Whoever can enter its folder is trusted; over TCP a role needs its password.
 * These functions exit after an error.
 */
#ifndef ETL_CLIENT_PRIVATE_SERVER_H
#define ETL_CLIENT_PRIVATE_SERVER_H

#include "client/client.h"

#define PRIVATE_TEMPLATE "template1"
#define PRIVATE_SUPERUSER "etlantic_scratch"

extern bool private_server_is_installed(void);
extern bool private_server_start(const char *state, bool with_tcp);
extern void private_server_save(const char *state);
extern PGconn *private_server_connect(const char *dbname, const char *user);

/* For the server of a store too.  Call private_server_is_installed() first. */
extern char *beside_server(const char *name);
extern const char *temporary_folder(void);
extern bool server_is_ready(const char *data);
extern void report_server_log(const char *path);

#endif
