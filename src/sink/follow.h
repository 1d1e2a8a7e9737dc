/* Bringing a sink up to its subject's latest version. */
#ifndef ETL_SINK_FOLLOW_H
#define ETL_SINK_FOLLOW_H

#include "sink/ddl.h"

/* The reason of a proposal that only its DDL's failure keeps pending. */
#define ETL_REASON_FAILED "the change could not be applied"

extern const char *etl_describe_error(const ErrorData *error);

/* Nothing to run, and nothing more than a note: a renamed type, say, or another order. */
extern bool etl_step_is_trivial(const EtlStep *step, const EtlSinkDdl *ddl);

/* "version" is the one in this database's history that it is about, or 0. */
extern void etl_notify_of_proposal(const char *event, const EtlProposal *proposal, int32 version);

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
