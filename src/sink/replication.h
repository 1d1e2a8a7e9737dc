/*
 * The main library's only way into the library etlantic_replication.
 *
 * That library uses internals of the server's logical replication, so it is built apart, and a
 * process loads it only when it first has replication's work to do.  It calls the main
 * library's functions directly, so both must be of one release.
 */
#ifndef ETL_SINK_REPLICATION_H
#define ETL_SINK_REPLICATION_H

#include "executor/tuptable.h"
#include "inspect/catalog.h"
#include "nodes/nodes.h"
#include "server/call.h"
#include "sink/sink.h"
#include "store/published.h"
#include "store/sink_streams.h"

#define ETL_REPLICATION_LIBRARY "etlantic_replication"

/* Runs work in a transaction of its own.  Returns NULL, or the error of the work or its commit. */
typedef const ErrorData *(*EtlTransact)(void (*work)(void *argument), void *argument);

/* What one sync of the subscriptions may do, and then what it found. */
typedef struct EtlSubscriptionSync
{
	EtlTransact transact;
	bool thorough;	   /* retries failed DDL, and has the source look for what it missed */
	bool may_backfill; /* or verify, which can take hours */

	bool needs_backfill;	 /* and this sync was not allowed to run it */
	bool needs_another_sync; /* one has failed, or has a held stream or streams to merge */
} EtlSubscriptionSync;

/* How far a stream is behind its source. */
typedef struct EtlLag
{
	TimestampTz measured_at;
	TimestampTz applied_at; /* what the source had committed by then is known or taken to be here */
	const char *cause;		/* NULL unless that is more than "max_lag" ago */
	bool has_worker;
} EtlLag;

/* sink_replication/library.c names the function behind each member. */
typedef struct EtlReplicationFunctions
{
	const char *release; /* stays first in every release */

	/* At a source. */
	void (*publish)(const EtlPublication *publication, int64 max_wal);
	void (*unpublish)(const char *name);
	void (*announce_statement)(const Node *statement, const List *subjects);
	void (*announce_closed_gate)(const char *subject);
	void (*announce_truncation)(Oid partition);
	void (*announce_missed_changes)(const EtlPublication *publication);
	void (*keep_truncate_trigger_enabled)(Oid relid);
	void (*record_receipt)(const char *slot, int64 applied);

	/* At a destination. */
	void (*subscribe)(const char *name, const char *conninfo, const char *options);
	void (*unsubscribe)(EtlSubscription *subscription);
	void (*sync_subscriptions)(const List *subscriptions, EtlSubscriptionSync *work);
	void (*decide)(EtlSink *sink, EtlProposal *proposal, EtlProposalChoice choice);
	void (*resync)(EtlSink *sink, EtlProposal *proposal);
	void (*verify)(const char *sink, EtlRows *rows);
	int64 (*repair)(const char *sink, bool delete_extra);
	EtlLag (*stream_lag)(const EtlSubscription *subscription, const EtlStream *stream);

	/* In a stream's apply worker. */
	void (*install_apply_hooks)(void);
	void (*receive_row)(Relation table, TupleTableSlot *slot);
} EtlReplicationFunctions;

extern const EtlReplicationFunctions *etl_replication(void);
extern const ErrorData *etl_replication_load_error(void);
extern bool etl_sink_lag(const EtlSink *sink, EtlLag *lag);
extern bool etl_is_preloaded(void);
extern bool etl_is_stream_worker(void);
extern void etl_replication_init(void);
extern void etl_require_replication_name(const char *name);
extern const EtlRelation *etl_included_table(const EtlPublication *publication,
											 const char *subject);
extern void etl_replicate_statement(const Node *statement, int first_note);
extern void etl_replicate_closed_gate(const char *subject);

/* api/replication.c */
extern void etl_add_replication_status(EtlRows *rows);

#endif
