/* A file of SQL DDL as a schema.  These functions exit after an error. */
#ifndef ETL_CLIENT_SQL_SCHEMA_H
#define ETL_CLIENT_SQL_SCHEMA_H

#include "client/values.h"

#define SQL_FORMAT "sql"

extern PGconn *load_sql_file(const char *path);
extern PGconn *load_sql(const char *path, const char *text);
extern json_object *observe_sql(const char *path, const char *text, const char *object);
extern json_object *compare_sql(PGconn *baseline, PGconn *candidate);

#endif
