/*
 * What the files that write a sink's DDL share.
 *
 * An EtlWriter collects operations by phase, so they can be written column by column and still run
 * in an order that works.  A dialect of src/ddl spells them.  Nothing here changes the database.
 */
#ifndef ETL_SINK_WRITER_H
#define ETL_SINK_WRITER_H

#include "model/map.h"
#include "sink/ddl.h"
#include "sink/source.h"
#include "store/announcements.h"

/*
 * The parts of a step's DDL, in the order in which they run.  Each is a list of EtlOperation,
 * unless it says otherwise.
 */
typedef enum EtlDdlPhase
{
	ETL_PHASE_TYPES,   /* statements that make or change enums and collations */
	ETL_PHASE_RELEASE, /* drops the key and the expressions that would block what follows */
	ETL_PHASE_RETIRE,  /* drops or keeps the columns that the source has lost */
	ETL_PHASE_RENAME,  /* renames columns */
	ETL_PHASE_ALTER,   /* changes types and nullability */
	ETL_PHASE_ADD,	   /* adds ordinary columns */
	ETL_PHASE_FINISH,  /* adds generated columns, defaults and the key */
	ETL_PHASE_FILL,	   /* assignments of one UPDATE */
	ETL_PHASE_BACKFILL /* the same, from the source */
} EtlDdlPhase;

#define ETL_PHASES (ETL_PHASE_BACKFILL + 1)

/* The DDL of one step, while it is being written. */
typedef struct EtlWriter
{
	const EtlSink *sink;
	const EtlStep *step;
	const EtlTable *table; /* NULL while it is being created */
	EtlAlteration alteration;
	const EtlMatch *match; /* between the step's projections; NULL for a new sink */
	const char *schema;
	Oid namespace;
	const char *table_sql;
	const EtlTableChange *change; /* of the working table, for its operations */

	EtlMap *columns;	  /* the table's, by the names that they will have */
	EtlMap *names;		  /* every column name that is or will be in use */
	List *new_types;	  /* the names that its statements give to enums */
	List *renamed_labels; /* their new names */
	bool source_opened;
	EtlSource *source;

	List *phases[ETL_PHASES];
	EtlSinkDdl result;
} EtlWriter;

/* Returns whether the sink can have rows that a job has loaded from a table of this database. */
static inline bool
etl_holds_local_rows(const EtlWriter *writer)
{
	return writer->step->announced == NULL && writer->step->after->is_local &&
		   writer->alteration != ETL_RESHAPE_EMPTY;
}

/* What makes the enum of the sink's column "present" follow. */
typedef struct EtlLabels
{
	bool needs_new_type; /* and else its own is altered */
	bool rows_differ;	 /* the source's old rows may have other labels by now */
} EtlLabels;

/* What the rows that are older than a new column get: a constant, a backfill or neither. */
typedef struct EtlOldRows
{
	const char *constant;
	bool backfilled;
} EtlOldRows;

/* writer.c */
extern void etl_write_sql(EtlWriter *writer, EtlDdlPhase phase, const char *format, ...)
	pg_attribute_printf(3, 4);
extern void etl_write_operation(EtlWriter *writer, EtlDdlPhase phase, EtlOperation operation);
extern void etl_write_default(EtlWriter *writer, EtlDdlPhase phase, const EtlField *present,
							  EtlExpression *expression);
extern void etl_write_nullable(EtlWriter *writer, EtlDdlPhase phase, const EtlField *present);
extern void etl_write_ordinary(EtlWriter *writer, const EtlField *present);
extern EtlField *etl_column_named(const EtlField *column, const char *name);
extern EtlExpression *etl_constant_default(const char *value);
extern void etl_require_decision(EtlWriter *writer, const char *format, ...)
	pg_attribute_printf(2, 3);
extern void etl_require_resync(EtlWriter *writer, const char *cause);
extern const EtlSource *etl_writer_source(EtlWriter *writer);
extern const EtlField *etl_live_column(EtlWriter *writer, const EtlField *column);
extern EtlColumnType etl_wanted_type(const EtlWriter *writer, const EtlField *column);
extern const char *etl_sink_value(const EtlWriter *writer, const EtlField *column,
								  const EtlColumnType *type, const char *value);
extern const char *etl_sink_default(const EtlWriter *writer, const EtlField *column,
									const EtlColumnType *type);

/* labels.c */
extern void etl_write_new_type(EtlWriter *writer, const EtlField *column, EtlColumnType *type);
extern EtlLabels etl_write_labels(EtlWriter *writer, const EtlField *old, const EtlField *column,
								  const EtlField *present, EtlColumnType *new_type);

/* old_rows.c */
extern const char *etl_write_backfill(EtlWriter *writer, const EtlField *column,
									  const EtlColumnType *type);
extern const char *etl_backfill_statement(EtlWriter *writer);
extern EtlOldRows etl_fill_old_rows(EtlWriter *writer, const EtlField *column,
									const EtlColumnType *type);
extern void etl_adopt_namesake(EtlWriter *writer, const EtlField *column, const EtlField *present);

/* columns.c */
extern EtlField *etl_new_column(EtlWriter *writer, const EtlField *column);
extern void etl_write_addition(EtlWriter *writer, const EtlField *column);

/* alter_column.c */
extern void etl_alter_column(EtlWriter *writer, const EtlField *old, const EtlField *column,
							 const EtlField *present);

#endif
