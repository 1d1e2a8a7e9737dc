/* What the readers of documents that describe several tables share. */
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

/* Whether the object names this table in any way, though it may name another more exactly. */
extern bool etl_table_answers_to(EtlTableNames *names, const char *object);

/* The tables that the reading asks for, of a list of structs that start with EtlTableNames. */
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

/* Adds a field whose nullability is unstated.  A name that is taken is an error at "place". */
extern EtlField *etl_members_add(EtlMembers *members, EtlField *parent, const char *name,
								 const EtlJson *place);

/* As etl_sql_type_resolve(), but a name that many columns share is parsed once. */
extern bool etl_members_resolve_type(EtlMembers *members, EtlField *field, const char *text,
									 EtlDialect dialect, EtlTypeReading reading);

/* Things with a position that may be missing, such as a key's columns. */
extern List *etl_append_ranked(List *ranked, int32 position, void *thing);

/* The things by position, then those without a position (below 0), each in the given order. */
extern List *etl_in_rank_order(List *ranked);

/* Adds the primary key, whose fields are then not null, and marks that facet as stated. */
extern void etl_state_primary_key(EtlShape *shape, const char *name, List *fields);

/* A description without the white space around it; NULL if nothing is left. */
extern const char *etl_comment_of(const char *description);

/* Lets the root's details say that the document may leave out some of the table's columns. */
#define ETL_DETAIL_PARTIAL "etlantic.partial"

#define ETL_UNTYPED_FIELDS "Some fields have no type, or one that only the database knows."

#endif
