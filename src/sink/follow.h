/* Bringing a sink up to its subject's latest version. */
#ifndef ETL_SINK_FOLLOW_H
#define ETL_SINK_FOLLOW_H

#include "sink/ddl.h"

/* Whether it has versions to look at.  "retry" counts a proposal that waits, too. */
extern bool etl_sink_has_work(const EtlSink *sink, bool retry);

/*
 * Settles the next version, or pauses the sink at it.  Gives whether to go on.
 * The caller has the sink's lock, as for all of the following.
 */
extern bool etl_sink_advance(EtlSink *sink);
extern void etl_sink_advance_all(EtlSink *sink);

/* Pauses the sink at its next version, whose DDL ran but could not commit. */
extern void etl_sink_fail(EtlSink *sink, const ErrorData *error);

/* The step that the sink's pending proposal stands for; NULL if that is out of date. */
extern EtlStep *etl_pending_step(const EtlSink *sink, const EtlProposal *proposal);

/* Runs the statements as the current role, and gives the table's digest after them. */
extern EtlHash etl_sink_run(EtlSink *sink, const EtlTable *table, const EtlSinkDdl *ddl);

/* Moves the sink past the step, and stores it.  "decision" may be NULL. */
extern void etl_sink_settle(EtlSink *sink, const EtlStep *step, const EtlSinkDecision *decision);

/* Raises an error unless each statement sees what has committed. */
extern void etl_require_read_committed(const char *what);

#endif
