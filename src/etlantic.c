/* etlantic: signed schema history inside PostgreSQL. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/notes.h"
#include "exchange/feed.h"
#include "fmgr.h"
#include "sink/sync.h"
#include "store/installation.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	etl_store_init();
	etl_notes_init();
	etl_feed_init();
	etl_commit_init();
	etl_sink_worker_init();
}
