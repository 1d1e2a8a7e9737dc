/* Sinks and proposals, as they are stored.  In each log the latest row counts. */
#ifndef ETL_SINK_H
#define ETL_SINK_H

#include "sink/projection.h"
#include "store/versions.h"

typedef enum EtlReplicaPhase
{
	ETL_REPLICA_WANTED, /* waits for a backfill */
	ETL_REPLICA_FLOWING,
	ETL_REPLICA_HELD,	 /* a slot keeps its rows */
	ETL_REPLICA_STRANDED /* nothing does */
} EtlReplicaPhase;

/* What only a sink that replication loads has.  Its versions are the source's announcements. */
typedef struct EtlReplica
{
	const char *feed; /* NULL for any other sink */
	const char *stream;
	EtlReplicaPhase phase;
	EtlObservation *schema; /* as of the sink's version */
	XLogRecPtr position;
	List *verdicts;
	const char *note; /* if held, why it cannot be rejected; if wanted, what it waits for */
	int64 expected_rows;
} EtlReplica;

typedef struct EtlSink
{
	const char *name;
	const char *subject;
	EtlSinkOptions options;
	bool removed;

	/* The table that has the name is the sink if it is this one, or has this owner. */
	uint64 relation;
	EtlRole owner;

	int32 version;		 /* of the subject: the last one that is settled */
	int32 shape_version; /* the last of those in which the subject was present */
	int64 storage;		 /* etl_source_storage() at that version */
	List *kept;			 /* columns that the source no longer fills */
	int64 pending;		 /* the proposal that it waits for, or 0 */

	/* During a resync, the shadow table follows the subject in the sink's place. */
	const char *shadow;
	int64 resync;	  /* the proposal */
	EtlActor sponsor; /* who asked for it; with auto_resync, who added the sink */
	EtlHash built;	  /* the shadow's fingerprint, as we made it */
	List *belongings; /* statements that gave the shadow the sink's grants, policies and so on */
	List *parts;	  /* the sink's columns, indexes and checks when the shadow was made */
	List *naming;	  /* statements that give the shadow's indexes and sequences the sink's names */

	EtlReplica replica;
} EtlSink;

/* What a step did to the sink's table, as digests.  One that applied by itself has no decider. */
typedef struct EtlSinkDecision
{
	EtlHash before;
	EtlHash after;
	int32 version; /* of the subject; 0 if another server has that */
	EtlActor decider;
} EtlSinkDecision;

/* NULL if there is no such sink. */
extern EtlSink *etl_sink_find(const char *name);
extern EtlSink *etl_sink_require(const char *name); /* or an error */
extern EtlSink *etl_sink_of_shadow(const char *shadow);
extern List *etl_sink_names(void);

/* A sink that has a shadow table, as it was before that. */
extern EtlSink *etl_sink_before_resync(const char *name);

/* The lock that orders all work on one sink.  Read the sink after taking it. */
extern void etl_sink_lock(const char *name);

/* "decision" may be NULL. */
extern void etl_sink_store(const EtlSink *sink, const EtlSinkDecision *decision);

static inline const char *
etl_sink_working_table(const EtlSink *sink)
{
	return sink->shadow != NULL ? sink->shadow : sink->name;
}

typedef enum EtlProposalStatus
{
	ETL_PROPOSAL_PENDING,
	ETL_PROPOSAL_AUTO_APPLIED,
	ETL_PROPOSAL_APPLIED,
	ETL_PROPOSAL_REJECTED,
	ETL_PROPOSAL_RESYNCED,
	ETL_PROPOSAL_SUPERSEDED
} EtlProposalStatus;

extern const EtlVocabulary etl_proposal_statuses;

typedef struct EtlProposal
{
	int64 id; /* 0 until it is stored */
	const char *sink;
	const char *subject;
	int32 from_version;
	int32 to_version;
	EtlProposalStatus status;
	bool needs_resync;
	bool refused;		/* by the policy, so that trying again is no use */
	const char *reason; /* why it waits; NULL if it never did */
	const char *error;	/* why its DDL failed, if it did */
	const char *ddl;	/* may be NULL */

	/* Stored with its first row alone, and not read back. */
	const EtlProjection *before;
	const EtlProjection *after;
	List *changes;
} EtlProposal;

/* NULL if there is no such proposal. */
extern EtlProposal *etl_proposal_find(int64 id);
extern void etl_proposal_store(EtlProposal *proposal);

/* Gives a proposal its last status.  0 is no proposal. */
extern void etl_proposal_close(int64 id, EtlProposalStatus status);

#endif
