/*
 * Bringing a sink that a job loads up to its subject's latest version.
 *
 * Versions are taken in order, and one that needs a person stops those behind it.  The caller
 * of any function that changes a sink holds its lock.
 */
#ifndef ETL_SINK_FOLLOW_H
#define ETL_SINK_FOLLOW_H

#include "sink/ddl.h"

/* The reason of a proposal that only its DDL's failure keeps pending. */
#define ETL_REASON_FAILED "the change could not be applied"

/* Joins why a resync is due, and what it would lose. */
#define ETL_REASON_LOSS "%s; a resync would lose %s"

/* What keeps a source from publishing a table follows this. */
#define ETL_REASON_OBSTACLE "the source cannot publish it: "

extern void etl_notify_of_proposal(const char *event, const EtlProposal *proposal, int32 version);
extern const char *etl_describe_error(const ErrorData *error);
extern bool etl_step_is_trivial(const EtlStep *step, const EtlSinkDdl *ddl);
extern bool etl_sink_advance(EtlSink *sink);
extern void etl_sink_advance_all(EtlSink *sink);
extern void etl_sink_fail(EtlSink *sink, const ErrorData *error);
extern bool etl_sink_has_work(const EtlSink *sink, bool retry);
extern EtlStep *etl_pending_step(const EtlSink *sink, const EtlProposal *proposal);

#endif
