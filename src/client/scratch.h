/*
 * The scratch server: where the command makes databases that go when it ends.
 *
 * It is a private PostgreSQL, or the server that --scratch names.  The first call that needs it
 * starts it.  These functions exit after an error.
 */
#ifndef ETL_CLIENT_SCRATCH_H
#define ETL_CLIENT_SCRATCH_H

#include "client/client.h"

extern bool scratch_is_private(void);
extern bool scratch_is_available(void);
extern bool scratch_start(const char *state, bool with_tcp);
extern void scratch_save(const char *state);
extern PGconn *scratch_server(void);
extern const char *scratch_name(const char *purpose);

extern const char *scratch_role(void);
extern const char *scratch_password(void);
extern void scratch_let_log_in(const char *role);
extern bool scratch_make_role(const char *role, const char *member);

extern const char *scratch_create_database(void);
extern PGconn *scratch_connect(const char *dbname, const char *role);
extern void use_scratch_database(void);

#endif
