/*
 * What the readers of documents that describe several tables share: ODCS, dbt and
 * information_schema.
 *
 * A reader's own struct for a table must start with EtlTableNames.  While an EtlMembers is in
 * use, its shape may gain fields by any means, but none may be removed or renamed.
 */
#ifndef ETL_TABLES_H
#define ETL_TABLES_H

#include "formats/reader.h"
#include "formats/sql_types.h"
#include "model/map.h"

/* The ways to name a table, from the most exact.  Any may be NULL. */
typedef struct EtlTableNames
{
	const char *id; /* unique in the document */
	const char *name;
	const char *versioned_name;
	const char *namespace;
	const char *relation;
} EtlTableNames;

extern bool etl_table_has_name(EtlTableNames *names, const char *object);
extern List *etl_choose_tables(const EtlReading *reading, List *tables);
extern EtlParsedSchema *etl_reading_add_table(EtlReading *reading, const EtlTableNames *names,
											  uint32 unstated);

/* Finds the members of a growing shape by name, in constant time. */
typedef struct EtlMembers
{
	EtlShape *shape;
	EtlMap *by_name;
	int indexed;
	EtlMap *types; /* by their text */
} EtlMembers;

extern EtlMembers etl_members_of(EtlShape *shape, int expected);
extern EtlField *etl_members_find(EtlMembers *members, const EtlField *parent, const char *name);
extern EtlField *etl_members_add(EtlMembers *members, EtlField *parent, const char *name,
								 const EtlJson *place);
extern bool etl_members_resolve_type(EtlMembers *members, EtlField *field, const char *text,
									 EtlDialect dialect, EtlTypeReading reading);
extern List *etl_append_ranked(List *ranked, int32 position, void *item);
extern List *etl_in_rank_order(List *ranked);
extern void etl_state_primary_key(EtlShape *shape, const char *name, List *fields);
extern const char *etl_comment_of(const char *description);

/* Lets the root's details say that the document may leave out some of the table's columns. */
#define ETL_DETAIL_PARTIAL "etlantic.partial"

#define ETL_UNTYPED_FIELDS "Some fields have no type, or one that only the database knows."

#endif
