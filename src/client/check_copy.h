/* Checks a migration in a scratch copy of the connected database. */
#ifndef ETL_CLIENT_CHECK_COPY_H
#define ETL_CLIENT_CHECK_COPY_H

#include "client/migration_file.h"

extern json_object *check_in_copy(const MigrationFile *files, int nfiles);

#endif
