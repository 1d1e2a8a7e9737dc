/*
 * A sink that replication loads: its steps, its pauses and people's decisions on it.
 *
 * The caller of any function that stores a sink or a proposal holds the sink's lock.
 */
#ifndef ETL_SINK_REPLICATION_REPLICA_H
#define ETL_SINK_REPLICATION_REPLICA_H

#include "sink/step.h"
#include "store/announcements.h"

#define ETL_REASON_FAILED_ROW "the destination refused a row"
#define ETL_REASON_CLOSED_GATE "its gate at the source is closed"

extern EtlProposalChoice etl_replica_choice(const EtlSink *sink, int32 number, int64 *proposal);
extern bool etl_replica_has_choice(const EtlSink *sink, EtlProposalChoice choice);
extern EtlStep *etl_replica_step(const EtlSink *sink, const EtlAnnouncement *announcement);
extern void etl_replica_take_step(EtlSink *sink, const EtlStep *step);
extern bool etl_replica_waits_because(const EtlSink *sink, const char *reason);
extern EtlProposal *etl_replica_proposal(const EtlSink *sink, const EtlStep *step);
extern void etl_replica_pause(EtlSink *sink, EtlProposal *proposal, EtlReplicaPhase phase);
extern void etl_replica_require_resync(EtlSink *sink, EtlProposal *proposal, const char *reason,
									   bool by_itself);
extern void etl_replica_resume_after_gate(EtlSink *sink);
extern void etl_replica_decide(EtlSink *sink, EtlProposal *proposal, EtlProposalChoice choice);
extern void etl_replica_resync(EtlSink *sink, EtlProposal *proposal);

#endif
