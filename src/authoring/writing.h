/* Writing contracts and adapters.  All of it is text for a person to review. */
#ifndef ETL_WRITING_H
#define ETL_WRITING_H

#include "contract/registry.h"

/* type_names.c */
extern const char *etl_physical_type(const EtlField *field, bool *is_exact);

/* export.c */
extern void etl_odcs_put_type(StringInfo out, const EtlComparison *comparison,
							  const EtlField *field);
extern void etl_odcs_put_property(StringInfo out, const EtlComparison *comparison,
								  const EtlField *field);
extern void etl_odcs_put_key(StringInfo out, const EtlComparison *comparison,
							 const EtlField *field);
extern const char *etl_odcs_export(const char *subject, EtlObservation *schema,
								   const char *version);

/* revise.c */
extern bool etl_calls_for_revision(const EtlDeviation *deviation);
extern const char *etl_odcs_revise(const EtlContract *contract, const EtlComparison *comparison,
								   const char *version, List **notes);

/* The SQL of a proposed adapter. */
typedef struct EtlAdapterSql
{
	const char *view;
	const char *definition;
	const char *test; /* a query that gives a row for each problem */
	List *notes;
} EtlAdapterSql;

/* adapter_sql.c */
extern EtlAdapterSql etl_adapter_sql(const char *subject, int32 version,
									 const EtlComparison *comparison);

#endif
