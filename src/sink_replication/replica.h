/* A sink that replication loads.  The caller has its lock, for all that write. */
#ifndef ETL_REPLICATION_REPLICA_H
#define ETL_REPLICATION_REPLICA_H

#include "sink_replication/announcement.h"
#include "sink/step.h"

#define ETL_REASON_REFUSED_ROW "the destination refused a row"
#define ETL_REASON_CLOSED_GATE "its gate at the source is closed"

/* What a person decided for an announcement that the stream has still to deliver again. */
typedef enum EtlVerdictKind
{
	ETL_UNDECIDED,
	ETL_APPLY,
	ETL_APPLY_DROPPING,
	ETL_REJECT
} EtlVerdictKind;

extern EtlVerdictKind etl_replica_verdict(const EtlSink *sink, int32 number, int64 *proposal);

extern EtlStep *etl_replica_step(const EtlSink *sink, const EtlAnnouncement *announcement);

/* Moves the sink past the step, in memory. */
extern void etl_replica_reach(EtlSink *sink, const EtlStep *step);

/* Whether it has a pending proposal with this reason. */
extern bool etl_replica_waits_because(const EtlSink *sink, const char *reason);

/* Lets a sink that is held at a closed gate go on. */
extern void etl_replica_pass_gate(EtlSink *sink);

/* The pending proposal, or a new one.  "step" may be NULL. */
extern EtlProposal *etl_replica_proposal(const EtlSink *sink, const EtlStep *step);

/* Stores both, with the sink waiting for the proposal. */
extern void etl_replica_pause(EtlSink *sink, EtlProposal *proposal, EtlReplicaPhase phase);

/* Takes it out of its stream: only a resync brings it back.  "by_itself" starts that. */
extern void etl_replica_strand(EtlSink *sink, EtlProposal *proposal, const char *reason,
							   bool by_itself);

/* etl_sink_apply() and etl_sink_reject(); and etl_sink_resync(). */
extern void etl_replica_decide(EtlSink *sink, EtlProposal *proposal, EtlVerdictKind verdict);
extern void etl_replica_resync(EtlSink *sink, EtlProposal *proposal);

#endif
