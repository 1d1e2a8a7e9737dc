/* Starting and stopping capture, and noticing that it was switched off by hand. */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/dry_run.h"
#include "capture/triggers.h"
#include "capture/watch.h"
#include "model/errcodes.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/inval.h"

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

/* Returns whether capture is off, or has been off since the settings were stored. */
static bool
has_gap(const EtlSettings *settings)
{
	return settings->watching && (!etl_triggers()->enabled || etl_triggers_were_altered(settings));
}

static bool
triggers_differ_from_settings(const EtlSettings *settings)
{
	return settings->watching && (settings->triggers != etl_triggers()->identity ||
								  settings->trigger_xmin != etl_triggers()->xmin);
}

/* Warns, and leaves an audit event, if capture is or has been switched off by hand. */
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
	if (!triggers_differ_from_settings(etl_settings()) || !etl_can_record() ||
		!etl_key_is_usable() || !etl_try_lock(ETL_LOCK_ADMINISTRATION, 0))
		return;
	AcceptInvalidationMessages();
	if (!triggers_differ_from_settings(etl_settings()))
		return;
	if (has_gap(etl_settings()))
		etl_audit("capture_switched_off", NULL, 0, NULL, NULL);
	store_with_triggers(*etl_settings());
}

/*
 * Starts capture with these settings, or goes on with them, and records each subject that has no
 * history yet.  The caller holds the administration lock.
 */
void
etl_start_watching(EtlSettings settings)
{
	const EtlSettings *old = etl_settings();
	bool was_on = etl_capture_is_on();

	if (!old->stored)
		ereport(
			NOTICE, errmsg("pg_dump now needs a superuser, because the history has row security"),
			errhint(
				"Any other role can dump the rest with pg_dump --exclude-table-data='etlantic.*'."));
	else if (old->watching && (!was_on || etl_triggers_were_altered(old)))
		etl_audit("capture_switched_off", NULL, 0, NULL, NULL);

	settings.watching = true;
	if (!etl_triggers()->enabled)
		etl_triggers_create();
	store_settings(&settings, "watch");

	/* While capture is on, holding its lock until the caller commits would stall other commits. */
	if (was_on)
		etl_baseline_at_commit();
	else
		etl_baseline_now();
}

/* Drops the event triggers, and keeps the history.  The caller holds the administration lock. */
void
etl_stop_watching(void)
{
	EtlSettings settings = *etl_settings();

	etl_triggers_drop();
	if (settings.watching)
	{
		settings.watching = false;
		store_settings(&settings, "unwatch");
	}
}
