/*
 * The DDL of an outside sink, from the moment that it is decided until it has run.
 *
 * The user's client runs it one statement at a time, because most engines cannot roll DDL back.
 * Each start is recorded before the statement runs, so a second one is always known to be that. The
 * caller holds the sink's lock.
 */
#ifndef ETL_SINK_DUE_H
#define ETL_SINK_DUE_H

#include "sink/sink.h"

extern bool etl_sink_has_due_ddl(const EtlSink *sink);
extern void etl_make_due(EtlSink *sink, EtlProposal *proposal, List *statements);
extern const char *etl_begin_statement(EtlProposal *proposal);
extern bool etl_end_statement(EtlSink *sink, EtlProposal *proposal, int32 number,
							  const char *error);

#endif
