/*
 * The nodes of a dbt document that are tables: dbt_nodes.c finds them, and dbt.c reads their
 * columns.  A node starts with its EtlTableNames, as etl_choose_tables() requires.
 */
#ifndef ETL_DBT_H
#define ETL_DBT_H

#include "formats/sql_types.h"
#include "formats/tables.h"

/* A model, a version of one, a seed, a snapshot or a table of a source. */
typedef struct EtlDbtNode
{
	EtlTableNames names;
	EtlJson json;
	EtlJson version; /* in a YAML file, the entry that overrides parts of the model */
	bool is_catalog;
} EtlDbtNode;

StaticAssertDecl(offsetof(EtlDbtNode, names) == 0, "etl_choose_tables() needs the names first");

/* dbt_nodes.c */
extern List *etl_dbt_nodes(const EtlReading *reading, EtlDialect *dialect);

/* Returns "first", or "second" if "first" is NULL or empty. */
static inline const char *
etl_text_or(const char *first, const char *second)
{
	return first != NULL && *first != '\0' ? first : second;
}

#endif
