/* The functions that begin and end an update script. */
#include "postgres.h"

#include "capture/commit_queue.h"
#include "fmgr.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/settings.h"
#include "utils/array.h"

/* etlantic.lock_together(): locks the relations that an update alters, without a deadlock. */
PG_FUNCTION_INFO_V1(etl_lock_together);
Datum
etl_lock_together(PG_FUNCTION_ARGS)
{
	ArrayIterator iterator = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	List *relids = NIL;
	Datum relid;
	bool isnull;

	etl_require_superuser("etlantic.lock_together");
	while (array_iterate(iterator, &relid, &isnull))
		relids = lappend_oid(relids, DatumGetObjectId(relid));
	etl_lock_relations_together(relids);
	PG_RETURN_VOID();
}

/*
 * etlantic.finish_update(), which ends each update script.  Its commit appends the versions that
 * waited for the update, and takes a baseline of what the old release did not record.
 */
PG_FUNCTION_INFO_V1(etl_finish_update);
Datum
etl_finish_update(PG_FUNCTION_ARGS)
{
	etl_require_superuser("etlantic.finish_update");
	etl_store_changed();
	etl_settings_renew();
	if (etl_settings()->watching && etl_key_is_usable())
		etl_baseline_at_commit();
	PG_RETURN_VOID();
}
