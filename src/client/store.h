/*
 * The store of --store: a PostgreSQL that keeps the history in a folder of the user's.
 *
 * Commands share its server.  The first to come starts it, and the last to go stops it.  These
 * functions exit after an error.
 */
#ifndef ETL_CLIENT_STORE_H
#define ETL_CLIENT_STORE_H

#include "client/client.h"

extern const char *open_store(const char *path, bool may_create);
extern int run_psql(void);

#endif
