/*
 * The statements that take a sink's table through a step.
 *
 * Writing them only reads.  Call all of these as the table's owner.
 */
#ifndef ETL_SINK_DDL_H
#define ETL_SINK_DDL_H

#include "diff/match.h"
#include "sink/owner.h"
#include "sink/step.h"

/* What becomes of the columns that the source has lost. */
typedef enum EtlAlteration
{
	ETL_KEEP_COLUMNS, /* what the source has dropped stays, nullable */
	ETL_DROP_COLUMNS,
	ETL_RESHAPE_EMPTY /* a new shadow table: there are no rows to care for */
} EtlAlteration;

/* The DDL of one step. */
typedef struct EtlSinkDdl
{
	List *statements;
	List *kept;				  /* EtlSink.kept, after them */
	const char *pause_reason; /* why a person has to decide; NULL if it is safe */
	bool needs_resync;		  /* then there are no statements */
	List *retyped;			  /* the table's EtlFields that get another type */
	int last_rename;		  /* the number of the last statement that renames a column, or 0 */
	bool reads_source;		  /* one of them is a backfill */
	EtlObservation *outside_table; /* EtlSink.outside_table, after them */
} EtlSinkDdl;

/* ddl.c */
extern EtlSinkDdl etl_sink_create_ddl(const EtlSink *sink, const EtlStep *step);
extern bool etl_key_changes(const EtlStep *step, const EtlMatch *match, const EtlTable *table);
extern bool etl_has_source_key(const EtlTable *table, const EtlStep *step);
extern EtlSinkDdl etl_sink_alter_ddl(const EtlSink *sink, const EtlStep *step,
									 const EtlTable *table, EtlAlteration alteration);
extern EtlSinkDdl etl_sink_proposed_ddl(const EtlSink *sink, const EtlStep *step,
										const EtlTable *table);

/* execute.c */
extern void etl_require_read_committed(const char *what);
extern EtlHash etl_sink_run_ddl(EtlSink *sink, const EtlTable *table, const EtlSinkDdl *ddl);

#endif
