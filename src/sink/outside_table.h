/*
 * The table of an outside sink, which lies in another engine.
 *
 * We cannot look at it, so the sink stores the shape that its DDL gives it.  The columns keep the
 * source's logical types, which the dialect spells.  All of this is pure.
 */
#ifndef ETL_SINK_OUTSIDE_TABLE_H
#define ETL_SINK_OUTSIDE_TABLE_H

#include "ddl/dialect.h"
#include "sink/sink.h"

extern const EtlDdlDialect *etl_outside_dialect(const char *name);
extern EtlField *etl_outside_column(const EtlField *column, const EtlSinkOptions *options);
extern EtlObservation *etl_outside_table(const char *name, const List *columns,
										 const EtlProjection *projection);
extern EtlObservation *etl_outside_table_after(EtlObservation *table, const List *operations);
extern List *etl_outside_steps(const char *name, EtlObservation *before, EtlObservation *after);
extern List *etl_outside_rename_steps(const char *from, const char *to, EtlObservation *table);
extern List *etl_outside_statements(const List *steps);

#endif
