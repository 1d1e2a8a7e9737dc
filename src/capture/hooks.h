/* Where capture calls the folders that are built on it.  _PG_init() sets every hook. */
#ifndef ETL_HOOKS_H
#define ETL_HOOKS_H

#include "nodes/nodes.h"
#include "policy/policy.h"

/* A DDL statement has ended.  The transaction had "first_note" notes when it began. */
typedef void (*EtlStatementEndHook)(const Node *statement, int first_note);

/* Whether a change that needs approval was already decided by someone who could give that. */
typedef bool (*EtlWasDecidedHook)(const char *subject, const EtlHash *before, const EtlHash *after,
								  const EtlPolicy *policy);

/* A commit has judged a version that closes the subject's gate.  The hook must not wait. */
typedef void (*EtlGateClosedHook)(const char *subject);

/* The part of an task that concerns a sink. */
typedef void (*EtlSinkTaskHook)(const char *sink);

extern EtlStatementEndHook etl_statement_end_hook;
extern EtlWasDecidedHook etl_was_decided_hook;
extern EtlGateClosedHook etl_gate_closed_hook;
extern EtlSinkTaskHook etl_sink_task_hook;

#endif
