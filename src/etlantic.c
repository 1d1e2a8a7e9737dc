/* etlantic: signed schema history inside PostgreSQL. */
#include "postgres.h"

#include "fmgr.h"
#include "store/installation.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	etl_store_init();
}
