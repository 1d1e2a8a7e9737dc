/* Writing contracts and adapters.  All of it is text for a person to review. */
#ifndef ETL_WRITING_H
#define ETL_WRITING_H

#include "contract/registry.h"

/* spelling.c: PostgreSQL's name for a scalar type, or for the nearest that holds it; else NULL. */
extern const char *etl_postgresql_type(const EtlType *type);

/* A name that the ODCS reader takes for this field's type, and whether it gives the size too. */
extern const char *etl_physical_type(const EtlField *field, bool *is_exact);

/* export.c: members of a JSON object, for a field of a comparison's actual schema. */
extern void etl_odcs_put_type(StringInfo out, const EtlComparison *comparison,
							  const EtlField *field);
extern void etl_odcs_put_property(StringInfo out, const EtlComparison *comparison,
								  const EtlField *field);
extern void etl_odcs_put_key(StringInfo out, const EtlComparison *comparison,
							 const EtlField *field);
extern const char *etl_odcs_export(const char *subject, EtlObservation *schema,
								   const char *version);

/* revise.c: whether a contract has to be edited for this. */
extern bool etl_calls_for_revision(const EtlDeviation *deviation);

/*
 * An ODCS contract's text, edited to describe the comparison's actual schema.
 * The schemas of subjects that the current role may not read are left out.
 */
extern const char *etl_odcs_revise(const EtlContract *contract, const EtlComparison *comparison,
								   const char *version, List **notes);

/* adapter_sql.c */
typedef struct EtlAdapterSql
{
	const char *view;
	const char *definition;
	const char *test; /* a query that gives a row for each problem */
	List *notes;
} EtlAdapterSql;

/* "comparison" is from the older shape, which is a version or, for 0, the contract. */
extern EtlAdapterSql etl_adapter_sql(const char *subject, int32 version,
									 const EtlComparison *comparison);

#endif
