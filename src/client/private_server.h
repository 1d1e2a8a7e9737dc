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

#endif
