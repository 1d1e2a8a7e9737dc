/*
 * Sinks, as sink_log stores them.
 *
 * The log is evidence, so a change of state is a new row, and the latest row of each name
 * counts.  Whoever stores a sink holds its lock, and has read it after taking that.
 */
#ifndef ETL_STORE_SINKS_H
#define ETL_STORE_SINKS_H

#include "model/map.h"
#include "store/sink_options.h"
#include "store/versions.h"

/* The policy does not watch tables whose names end so. */
#define ETL_SHADOW_SUFFIX "__etl_shadow"

/* How a replicated sink gets its rows. */
typedef enum EtlReplicaPhase
{
	ETL_REPLICA_AWAITS_BACKFILL,
	ETL_REPLICA_FLOWING,	 /* from its stream */
	ETL_REPLICA_HELD,		 /* a slot keeps its rows */
	ETL_REPLICA_NEEDS_RESYNC /* no slot keeps them */
} EtlReplicaPhase;

/* What only a sink that replication loads has.  Its versions are the source's announcements. */
typedef struct EtlReplica
{
	const char *subscription; /* NULL for any other sink */
	const char *stream;
	EtlReplicaPhase phase;
	EtlObservation *schema; /* as of the sink's version */
	XLogRecPtr position;
	List *choices; /* what people decided for announcements that the stream has to deliver again */
	const char *note; /* if held, why it cannot be rejected; before a backfill, its obstacle */
	int64 expected_rows;
} EtlReplica;

/* A sink's state: how far it has followed its subject, and what it waits for. */
typedef struct EtlSink
{
	const char *name;
	const char *subject;
	EtlSinkOptions options;
	bool removed;

	/* The table that has the name is the sink if it is this one, or has this owner. */
	uint64 relation;
	EtlRole owner;

	int32 version;		 /* of the subject: the last one that it has followed */
	int32 shape_version; /* the last of those in which the subject was present */
	int64 storage;		 /* etl_source_storage() at that version */
	List *kept;			 /* columns that the source no longer fills */
	int64 pending;		 /* the proposal that it waits for, or 0 */

	/* During a resync, the shadow table follows the subject in the sink's place. */
	const char *shadow;
	int64 resync;		/* the proposal */
	EtlActor requester; /* who asked for it; with auto_resync, who added the sink */
	EtlHash built;		/* the shadow's fingerprint, as we made it */
	List *properties;	/* statements that gave the shadow the sink's grants, policies and so on */
	List *parts;		/* the sink's columns, indexes and checks when the shadow was made */
	List *naming; /* statements that give the shadow's indexes and sequences the sink's names */

	EtlReplica replica;

	/* An outside sink's working table, as it is once all due DDL has run. */
	EtlObservation *outside_table;
} EtlSink;

/* What a step did to the sink's table, as digests.  One that applied by itself has no decider. */
typedef struct EtlSinkDecision
{
	EtlHash before;
	EtlHash after;
	int32 version; /* of the subject; 0 if another server has that */
	EtlActor decider;
} EtlSinkDecision;

/* Returns whether the sink is a table of another engine, which only the user's client reaches. */
static inline bool
etl_sink_is_outside(const EtlSink *sink)
{
	return etl_subject_is_uri(sink->name);
}

/*
 * Returns the name of the table that follows the subject: the shadow during a resync, and else
 * the sink's own.
 */
static inline const char *
etl_sink_working_table(const EtlSink *sink)
{
	return sink->shadow != NULL ? sink->shadow : sink->name;
}

extern EtlSink *etl_sink_find(const char *name);
extern EtlSink *etl_sink_require(const char *name);
extern EtlSink *etl_sink_before_resync(const char *name);
extern EtlSink *etl_sink_of_shadow(const char *shadow);
extern List *etl_sink_names(void);
extern void etl_sink_lock(const char *name);
extern bool etl_try_sink_lock(const char *name);
extern void etl_sink_store(const EtlSink *sink, const EtlSinkDecision *decision);
extern bool etl_sink_change_was_decided(const char *sink, const EtlHash *before,
										const EtlHash *after, const EtlPolicy *policy);
extern EtlMap *etl_versions_needed_by_sinks(void);

#endif
