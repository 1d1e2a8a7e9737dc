/* Whether ALTER COLUMN ... TYPE does more to the values than its first and last type tell. */
#ifndef ETL_CAPTURE_CONVERSIONS_H
#define ETL_CAPTURE_CONVERSIONS_H

#include "nodes/parsenodes.h"

extern bool etl_conversion_replaces_values(const RangeVar *table, const AlterTableCmd *command);

#endif
