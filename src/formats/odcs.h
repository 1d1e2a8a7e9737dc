/* What the ODCS reader shares with the code that checks and writes contracts. */
#ifndef ETL_ODCS_H
#define ETL_ODCS_H

#include "formats/tables.h"

/* Details of a field, or of the root. */
#define ETL_ODCS_QUALITY "odcs.quality"
#define ETL_ODCS_VALID_VALUES "odcs.valid_values"
#define ETL_ODCS_NAME "odcs.name"
#define ETL_ODCS_URI "odcs.uri"
#define ETL_ODCS_LOGICAL_TYPE "odcs.logical_type"

/* The logical type that "date" is in version 3.0. */
#define ETL_ODCS_ANY_DATE "date or time"

/* Custom properties, for what the standard cannot say. */
#define ETL_ODCS_SUBJECT "etlanticSubject"
#define ETL_ODCS_EXACT_TYPE "etlanticType"

typedef struct EtlOdcsTable
{
	EtlTableNames names;
	EtlJson json;
	const char *uri;
	EtlDialect dialect;
	bool servers_disagree; /* on its namespace */
} EtlOdcsTable;

extern List *etl_odcs_tables(const EtlJson *contract);

/* The name that a table or column has in the database. */
extern const char *etl_odcs_stored_name(const EtlJson *element);

/* The value of an element's custom property; absent if it has none of that name. */
extern EtlJson etl_odcs_custom_property(const EtlJson *element, const char *name);
extern const char *etl_odcs_custom_text(const EtlJson *element, const char *name);

#endif
