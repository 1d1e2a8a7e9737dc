/*
 * The library etlantic_replication, which only the main library loads.  sink/replication.h
 * describes the boundary, and docs/replication.md the protocol.
 */
#include "postgres.h"

#include "fmgr.h"
#include "model/version.h"
#include "sink_replication/announce.h"
#include "sink_replication/apply.h"
#include "sink_replication/lag.h"
#include "sink_replication/partitions.h"
#include "sink_replication/publish.h"
#include "sink_replication/replica.h"
#include "sink_replication/subscribe.h"
#include "sink_replication/verify.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT const EtlReplicationFunctions *etl_replication_functions(void);

/* Returns the table through which the main library calls this one. */
const EtlReplicationFunctions *
etl_replication_functions(void)
{
	static const EtlReplicationFunctions functions = {
		.release = ETL_VERSION,
		.publish = etl_publish,
		.unpublish = etl_unpublish,
		.announce_statement = etl_announce_statement,
		.announce_closed_gate = etl_announce_closed_gate,
		.announce_truncation = etl_announce_truncation,
		.announce_missed_changes = etl_announce_missed_changes,
		.keep_truncate_trigger_enabled = etl_keep_truncate_trigger_enabled,
		.record_receipt = etl_record_receipt,
		.subscribe = etl_subscribe,
		.unsubscribe = etl_unsubscribe,
		.sync_subscriptions = etl_sync_subscriptions,
		.decide = etl_replica_decide,
		.resync = etl_replica_resync,
		.verify = etl_verify_sink,
		.repair = etl_repair_sink,
		.stream_lag = etl_stream_lag,
		.install_apply_hooks = etl_install_apply_hooks,
		.receive_row = etl_receive_row,
	};

	return &functions;
}
