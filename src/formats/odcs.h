/*
 * What the ODCS reader shares with the code that checks and writes contracts: the list of a
 * contract's tables, and the keys under which a shape keeps what the model has no place for.
 *
 * Those keys are stored in shapes and written into contracts, so their text must not change.
 */
#ifndef ETL_ODCS_H
#define ETL_ODCS_H

#include "formats/tables.h"

/* Details of a field, or of the root. */
#define ETL_ODCS_QUALITY "odcs.quality"
#define ETL_ODCS_VALID_VALUES "odcs.valid_values"
#define ETL_ODCS_NAME "odcs.name"
#define ETL_ODCS_URI "odcs.uri"
#define ETL_ODCS_LOGICAL_TYPE "odcs.logical_type"
#define ETL_ODCS_RELATIONSHIPS "odcs.relationships"
#define ETL_ODCS_UNCHECKED "odcs.unchecked"				/* the keys that only rows could show */
#define ETL_ODCS_POSTGRESQL_TYPE "odcs.postgresql_type" /* a name that other engines have too */

/* The logical type that "date" is in version 3.0. */
#define ETL_ODCS_ANY_DATE "date or time"

/* Custom properties, for what the standard cannot say. */
#define ETL_ODCS_SUBJECT "etlanticSubject"
#define ETL_ODCS_EXACT_TYPE "etlanticType"

/* One entry of a contract's "schema".  "uri" is set if its subject is no table of a database. */
typedef struct EtlOdcsTable
{
	EtlTableNames names;
	EtlJson json;
	const char *uri;
	EtlDialect dialect;
	bool servers_disagree; /* on its namespace */
} EtlOdcsTable;

StaticAssertDecl(offsetof(EtlOdcsTable, names) == 0, "etl_choose_tables() needs the names first");

/* What the references of a contract's relationships can name. */
typedef struct EtlOdcsReferences
{
	List *tables;  /* all of the contract's */
	EtlMap *index; /* NULL until a reference is resolved */
} EtlOdcsReferences;

/* odcs_keys.c */
extern void etl_odcs_check_keys(const EtlJson *contract, EtlBytes text, const List *tables);
extern List *etl_odcs_anchor_keys(const EtlJson *contract, EtlBytes text);

/* odcs_relationships.c */
extern bool etl_odcs_read_relationships(EtlOdcsReferences *references, const EtlOdcsTable *table,
										EtlField *field, const EtlJson *element);

/* odcs_tables.c */
extern List *etl_odcs_tables(const EtlJson *contract);
extern const char *etl_odcs_stored_name(const EtlJson *element);
extern EtlJson etl_odcs_custom_property(const EtlJson *element, const char *name);
extern const char *etl_odcs_custom_text(const EtlJson *element, const char *name);

#endif
