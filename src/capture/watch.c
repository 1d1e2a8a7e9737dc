/* Starting and stopping capture, and noticing that it was switched off by hand. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "capture/commit.h"
#include "capture/dry_run.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "capture/triggers.h"
#include "capture/watch.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/syscache.h"

/* Whether this transaction restored rows of a dump before the event triggers existed. */
static bool is_restoring;

static void
store_with_triggers(EtlSettings settings)
{
	if (settings.are_outdated && settings.watching)
		etl_mark_baseline();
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

static void
end_restore(XactEvent event, void *argument)
{
	bool was_restoring = is_restoring;

	is_restoring = false;
	if (was_restoring && event == XACT_EVENT_PRE_COMMIT && etl_installed() && !etl_key_is_usable())
		etl_notes_forget();
}

/*
 * Notes that this transaction restores a dump.  One that does all of it makes every table, and at
 * last switches capture on.  Those tables are no change, and without the dump's key its commit
 * would fail to say so.
 */
void
etl_note_restore(void)
{
	static bool registered;

	if (etl_triggers()->exist)
		return;

	/* The callback that is registered last runs first, and so before capture's. */
	if (!registered)
		RegisterXactCallback(end_restore, NULL);
	registered = is_restoring = true;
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

	if (!old->stored && etl_triggers()->exist)
		ereport(WARNING, errmsg("this copy lacks the policy, grants and history of its original"),
				errdetail("Capture starts anew, under the profile \"%s\".", settings.profile),
				errhint("They are in a dump of the whole database, without --schema-only."));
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

static bool
may_create_databases(void)
{
	HeapTuple role = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	bool result;

	if (!HeapTupleIsValid(role))
		return false;
	result = ((Form_pg_authid) GETSTRUCT(role))->rolcreatedb;
	ReleaseSysCache(role);
	return result;
}

/*
 * Raises an error unless the current role may stop capture.  Besides a superuser, that is the owner
 * of a database that only inherited capture from its template, if it may create databases.  Such a
 * role could as well make one from template0, and load its tables there.
 */
void
etl_require_right_to_unwatch(void)
{
	if (superuser() ||
		(has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER) && may_create_databases() &&
		 (!etl_settings()->watching ? !etl_triggers()->exist
									: etl_triggers_came_from_template(etl_settings()))))
		return;
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied: only a superuser can call etl_unwatch()"),
			errhint("In a new copy of a watched template, so can its owner if it has CREATEDB."));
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
