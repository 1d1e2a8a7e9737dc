/* The tables that a dbt document describes. */
#ifndef ETL_DBT_H
#define ETL_DBT_H

#include "formats/sql_types.h"
#include "formats/tables.h"

typedef struct EtlDbtNode
{
	EtlTableNames names;
	EtlJson json;
	EtlJson version; /* in a YAML file, the entry that overrides parts of the model */
	bool is_catalog;
} EtlDbtNode;

/* A node that the reading cannot be asking for may have nothing but its id. */
extern List *etl_dbt_nodes(const EtlReading *reading, EtlDialect *dialect);

static inline const char *
etl_either(const char *first, const char *second)
{
	return first != NULL && *first != '\0' ? first : second;
}

#endif
