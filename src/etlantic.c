/* The main library, etlantic: signed schema history inside PostgreSQL. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/early_refusal.h"
#include "capture/hooks.h"
#include "capture/no_commit.h"
#include "capture/notes.h"
#include "capture/scratch_copy.h"
#include "exchange/feed.h"
#include "fmgr.h"
#include "hazard/hazard.h"
#include "sink/local_writes.h"
#include "sink/replication.h"
#include "sink/sync.h"
#include "sink/wal_guard.h"
#include "store/installation.h"
#include "store/sinks.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

/*
 * Sets the hooks through which capture calls sinks, and registers each module's callbacks,
 * settings and workers.  It reads no catalog, because it may run in the postmaster.
 */
void
_PG_init(void)
{
	etl_statement_end_hook = etl_replicate_statement;
	etl_gate_closed_hook = etl_replicate_closed_gate;
	etl_was_decided_hook = etl_sink_change_was_decided;
	etl_sink_task_hook = etl_sink_worker_task;
	etl_coming_work_hook = etl_refuse_before_work;
	etl_store_init();
	etl_notes_init();
	etl_hazards_init();
	etl_feed_init();
	etl_commit_init();
	etl_sink_worker_init();
	etl_replication_init();
	etl_local_writes_init();
	etl_wal_guard_init();
	etl_no_commit_init();
	etl_scratch_copy_init();
}
