/* etl_watch() and etl_unwatch(). */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/commit.h"
#include "capture/dry_run.h"
#include "capture/triggers.h"
#include "capture/watch.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/inval.h"

static List *
patterns_arg(FunctionCallInfo fcinfo, int n, List *current)
{
	List *patterns = NIL;
	ListCell *cell;

	if (PG_ARGISNULL(n))
		return current;
	foreach(cell, etl_text_list(PG_GETARG_DATUM(n)))
		patterns = etl_append_text(patterns, etl_pattern_canonical(lfirst(cell)));
	return patterns;
}

static void
store_with_triggers(EtlSettings settings)
{
	settings.triggers = etl_triggers()->identity;
	settings.trigger_xmin = etl_triggers()->xmin;
	etl_settings_store(&settings);
}

static void
store_settings(const EtlSettings *settings, const char *event)
{
	StringInfoData detail;

	store_with_triggers(*settings);
	initStringInfo(&detail);
	etl_json_open(&detail, NULL, '{');
	etl_json_put_strings(&detail, "include", settings->include);
	etl_json_put_strings(&detail, "exclude", settings->exclude);
	etl_json_put_string(&detail, "profile", settings->profile);
	etl_json_put_string(&detail, "environment", settings->environment);
	appendStringInfoChar(&detail, '}');
	etl_audit(event, NULL, 0, NULL, detail.data);
}

static bool
has_gap(const EtlSettings *settings)
{
	return settings->watching && (!etl_triggers()->enabled || etl_triggers_were_altered(settings));
}

static bool
triggers_are_news(const EtlSettings *settings)
{
	return settings->watching && (settings->triggers != etl_triggers()->identity ||
								  settings->trigger_xmin != etl_triggers()->xmin);
}

void
etl_report_capture_gaps(void)
{
	bool is_off = !etl_triggers()->enabled;

	if (has_gap(etl_settings()))
		ereport(
			WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
			is_off ? errmsg("capture is switched off")
				   : errmsg("capture has been switched off since the last check"),
			errdetail("Changes made meanwhile were not judged by the policy, and have no author."),
			is_off ? errhint("A superuser can switch it on with etl_watch().") : 0);

	/*
	 * Storing the triggers' state makes this one event for each time that they
	 * change.  After a restore, it is what lets us notice the next time.
	 */
	if (!triggers_are_news(etl_settings()) || !etl_can_record() || !etl_key_is_usable() ||
		!etl_try_lock(ETL_LOCK_ADMINISTRATION, 0))
		return;
	AcceptInvalidationMessages();
	if (!triggers_are_news(etl_settings()))
		return;
	if (has_gap(etl_settings()))
		etl_audit("capture_switched_off", NULL, 0, NULL, NULL);
	store_with_triggers(*etl_settings());
}

PG_FUNCTION_INFO_V1(etl_watch);
Datum
etl_watch(PG_FUNCTION_ARGS)
{
	EtlSettings settings;
	bool was_on;

	etl_require_superuser("etl_watch");
	etl_prepare_to_write("etl_watch");
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	was_on = etl_capture_is_on();
	settings = *etl_settings();
	if (!settings.stored)
		ereport(
			NOTICE, errmsg("pg_dump now needs a superuser, because the history has row security"),
			errhint(
				"Any other role can dump the rest with pg_dump --exclude-table-data='etlantic.*'."));
	else if (settings.watching && (!was_on || etl_triggers_were_altered(&settings)))
		etl_audit("capture_switched_off", NULL, 0, NULL, NULL);

	settings.watching = true;
	settings.include = patterns_arg(fcinfo, 0, settings.include);
	settings.exclude = patterns_arg(fcinfo, 1, settings.exclude);
	if (!PG_ARGISNULL(2))
		settings.profile = etl_policy_load(etl_optional_text_arg(fcinfo, 2))->profile;
	if (!PG_ARGISNULL(3))
		settings.environment = etl_optional_text_arg(fcinfo, 3);
	if (!etl_triggers()->enabled)
		etl_triggers_create();
	store_settings(&settings, "watch");

	/* While capture is on, holding its lock until the caller commits would stall other commits. */
	if (was_on)
		etl_baseline_at_commit();
	else
		etl_baseline_now();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_unwatch);
Datum
etl_unwatch(PG_FUNCTION_ARGS)
{
	EtlSettings settings;

	etl_require_superuser("etl_unwatch");
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	settings = *etl_settings();
	if (settings.watching)
		etl_prepare_to_write("etl_unwatch");
	etl_triggers_drop();
	if (settings.watching)
	{
		settings.watching = false;
		store_settings(&settings, "unwatch");
	}
	PG_RETURN_VOID();
}
