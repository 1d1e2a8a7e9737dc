/* Working on a sink's table with its owner's rights, and no more. */
#ifndef ETL_SINK_OWNER_H
#define ETL_SINK_OWNER_H

#include "inspect/catalog.h"
#include "sink/sink.h"

/* The comment on an enum that a sink made for itself. */
#define ETL_SINK_TYPE_COMMENT "Labels that an etlantic sink follows"

typedef struct EtlImpersonation
{
	Oid outer_user;
	int outer_context;
	int guc_level;
} EtlImpersonation;

/*
 * Begins a security-restricted operation as the owner, with a pinned search
 * path and the sink's lock timeout.  An abort ends it too.
 */
extern EtlImpersonation etl_become(Oid owner, const EtlSinkOptions *options);
extern void etl_unbecome(EtlImpersonation impersonation);

/* Why the sink's table, or its shadow, cannot be worked on; NULL if they can. */
extern const char *etl_sink_table_problem(const EtlSink *sink);

/* Raises such a problem, or notes the table's owner in the sink and becomes that role. */
extern EtlImpersonation etl_become_owner(EtlSink *sink);

typedef struct EtlTable
{
	const EtlRelation *relation;
	EtlObservation *observation;
	const EtlShape *shape;
} EtlTable;

/* Locks a table of the current role's against other DDL, and inspects it. */
extern EtlTable *etl_table_open(const char *name);

/* The caller has locked it. */
extern bool etl_has_rows(Oid relid);

/* Whether a sink made the type, and the current role may change it. */
extern bool etl_is_own_enum(Oid type);

/* Also drops the sink's own enums that the table used, if the statements leave them unused. */
extern void etl_table_execute(const EtlTable *table, const List *statements);
extern void etl_execute(const List *statements);

/* The first column of each row.  The query's parameters are texts. */
extern List *etl_query_texts(const char *query, const List *parameters);

/* Statements as a script; NULL if there are none. */
extern const char *etl_script(const List *statements);

#endif
