/* Where capture calls the folders that are built on it.  _PG_init() sets both hooks. */
#ifndef ETL_HOOKS_H
#define ETL_HOOKS_H

#include "policy/policy.h"

/* A DDL statement has ended.  The transaction had "first_note" notes when it began. */
typedef void (*EtlStatementEndHook)(int first_note);

/* Whether a change that needs approval was already decided by someone who could give that. */
typedef bool (*EtlWasDecidedHook)(const char *subject, const EtlHash *before, const EtlHash *after,
								  const EtlPolicy *policy);

extern EtlStatementEndHook etl_statement_end_hook;
extern EtlWasDecidedHook etl_was_decided_hook;

#endif
