/* etlantic: signed schema history inside PostgreSQL. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/hooks.h"
#include "capture/notes.h"
#include "exchange/feed.h"
#include "fmgr.h"
#include "sink/clearance.h"
#include "sink_replication/apply.h"
#include "sink_replication/publish.h"
#include "sink_replication/retention.h"
#include "sink/sync.h"
#include "store/installation.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	etl_statement_end_hook = etl_announce_statement;
	etl_gate_closed_hook = etl_announce_closed_gate;
	etl_was_decided_hook = etl_sink_decided;
	etl_sink_task_hook = etl_sink_worker_task;
	etl_store_init();
	etl_notes_init();
	etl_feed_init();
	etl_commit_init();
	etl_sink_worker_init();
	etl_tap_init();
	etl_retention_init();
}
