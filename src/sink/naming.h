/* Names that a sink derives, and names as SQL writes them. */
#ifndef ETL_SINK_NAMING_H
#define ETL_SINK_NAMING_H

#include "model/map.h"
#include "nodes/pg_list.h"

/* The policy does not watch tables whose names end so. */
#define ETL_SHADOW_SUFFIX "__etl_shadow"

typedef bool (*EtlNameIsTaken)(const char *name, void *context);

/*
 * The stem and the suffix as they are, if that fits an identifier and is free.
 * Else as much of the stem as fits, a hash of all of it, and the suffix.
 */
extern const char *etl_derive_name(const char *stem, const char *suffix, EtlNameIsTaken is_taken,
								   void *context);

/* For etl_derive_name().  The context is an EtlMap of a table's column names. */
extern bool etl_column_name_is_taken(const char *name, void *columns);

/* The same, where the context points to a schema's OID. */
extern bool etl_object_name_is_taken(const char *name, void *namespace);

/* A canonical local name, with keywords quoted too. */
extern const char *etl_table_sql(const char *subject);

extern bool etl_lists_name(const List *names, const char *name);
extern List *etl_without_name(const List *names, const char *name);

#endif
