/*
 * Names that a sink derives, names as SQL writes them, and lists of names.
 *
 * A derived name depends only on its stem and on which names are taken, so DDL that is written
 * twice is the same both times.
 */
#ifndef ETL_SINK_NAMING_H
#define ETL_SINK_NAMING_H

#include "ddl/operation.h"
#include "model/map.h"
#include "nodes/pg_list.h"

typedef bool (*EtlNameIsTaken)(const char *name, void *context);

extern const char *etl_derive_name(const char *stem, const char *suffix, EtlNameIsTaken is_taken,
								   void *context);
extern bool etl_column_name_is_taken(const char *name, void *columns);
extern bool etl_object_name_is_taken(const char *name, void *namespace);
extern const char *etl_table_sql(const char *subject);
extern EtlTableChange *etl_change_of_table(const char *subject, const EtlShape *shape);
extern bool etl_lists_name(const List *names, const char *name);
extern List *etl_without_name(const List *names, const char *name);

#endif
