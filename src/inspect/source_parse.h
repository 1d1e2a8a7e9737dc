/* From the SQL that a source printed for a column of its catalogs, to the tree that we store. */
#ifndef ETL_INSPECT_SOURCE_PARSE_H
#define ETL_INSPECT_SOURCE_PARSE_H

#include "inspect/object_row.h"

extern Node *etl_parse_source_sql(const EtlRow *row, const char *column, const char *sql);

#endif
