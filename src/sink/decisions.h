/* What people decide for a paused sink.  The caller checks their rights. */
#ifndef ETL_SINK_DECISIONS_H
#define ETL_SINK_DECISIONS_H

#include "sink/sink.h"

/* A proposal that waits for a decision or is due, and its sink.  The sink's lock is held. */
typedef struct EtlPendingProposal
{
	EtlSink *sink;
	EtlProposal *proposal;
} EtlPendingProposal;

extern EtlPendingProposal etl_lock_proposal(const EtlProposal *found, EtlProposalStatus status);
extern void etl_decide_proposal(EtlPendingProposal pending, EtlProposalChoice choice);
extern const char *etl_request_resync(EtlPendingProposal pending);
extern const char *etl_request_recopy(const char *name);
extern void etl_swap_in_shadow(const char *name, bool allow_empty);

#endif
