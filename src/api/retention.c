/* The SQL function that prunes old history. */
#include "postgres.h"

#include "exchange/mask.h"
#include "exchange/position.h"
#include "store/feed.h"
#include "store/locks.h"
#include "store/pruning.h"
#include "store/rights.h"
#include "store/row_pruning.h"
#include "store/shapes.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

/* Returns the time that lies this interval before now.  A negative interval is an error. */
static TimestampTz
cutoff_of(Datum age)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz cutoff = DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(now), age));

	if (cutoff > now)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("older_than must not be negative"));
	return cutoff;
}

/*
 * etl_history_prune(older_than, subjects, dry_run) replaces old versions with checkpoints, and
 * returns how many each subject lost.  Over all subjects, it also trims the feed.
 */
PG_FUNCTION_INFO_V1(etl_history_prune);
Datum
etl_history_prune(PG_FUNCTION_ARGS)
{
	const char *pattern = etl_pattern_canonical(etl_text_arg(fcinfo, 1, "subjects"));
	EtlRows *rows = etl_rows_begin(fcinfo);
	TimestampTz cutoff;
	bool dry_run;
	int64 total;

	etl_require_arg(fcinfo, 0, "older_than");
	etl_require_arg(fcinfo, 2, "dry_run");
	etl_require_right_over(ETL_RIGHT_ADMIN, pattern);
	cutoff = cutoff_of(PG_GETARG_DATUM(0));
	dry_run = PG_GETARG_BOOL(2);
	if (!dry_run)
	{
		etl_prepare_to_write("etl_history_prune");
		etl_classify_renamed();
		etl_lock(ETL_LOCK_PRUNING, 0);
	}
	total =
		etl_prune_versions(rows, pattern, cutoff, etl_last_fed_id(ETL_VERSION_EVIDENCE), dry_run);
	if (dry_run)
		return (Datum) 0;
	etl_prune_forgotten_rows(pattern, cutoff, etl_last_fed_id);
	if (strcmp(pattern, "*") == 0)
		etl_feed_trim(cutoff);
	etl_audit("history_pruned", NULL, 0, NULL,
			  etl_detail("subjects", pattern, "before", timestamptz_to_str(cutoff), "versions",
						 psprintf(INT64_FORMAT, total), NULL));
	etl_prune_shapes();
	return (Datum) 0;
}
