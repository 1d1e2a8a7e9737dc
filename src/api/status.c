/* etl_status(): what capture needs, and whether it has it. */
#include "postgres.h"

#include "capture/triggers.h"
#include "miscadmin.h"
#include "server/call.h"
#include "sink/replication.h"
#include "store/keys.h"
#include "store/markers.h"
#include "store/rights.h"
#include "store/settings.h"

static void
add_item(EtlRows *rows, const char *item, bool ok, const char *detail)
{
	etl_rows_add_text(rows, item);
	etl_rows_add_bool(rows, ok);
	etl_rows_add_text(rows, detail);
	etl_rows_emit(rows);
}

/* Returns why capture does not work and what to do, or NULL if it works. */
static const char *
capture_problem(const EtlSettings *settings)
{
	if (!settings->watching)
		return "not watching; call etl_watch()";
	if (!etl_triggers()->exist)
		return "switched off: an event trigger is missing; call etl_watch()";
	if (!etl_capture_is_on())
		return "switched off: an event trigger is disabled; call etl_watch()";
	if (etl_triggers_were_altered(settings))
		return "on, but it has been switched off; call etl_schema_monitor()";
	return NULL;
}

static void
add_markers(EtlRows *rows)
{
	int64 count = etl_marker_count();

	add_item(
		rows, "markers", count == 0,
		count == 0
			? "nothing waits to be recorded"
			: psprintf(INT64_FORMAT " waiting to be recorded; call etl_schema_monitor()", count));
}

/* etl_status(): returns a row for each thing that capture needs. */
PG_FUNCTION_INFO_V1(etl_capture_status);
Datum
etl_capture_status(PG_FUNCTION_ARGS)
{
	const EtlSettings *settings = etl_settings();
	const EtlPolicy *policy = etl_policy_in_force();
	const char *problem = capture_problem(settings);
	const char *mismatch = etl_version_mismatch();
	EtlRows *rows = etl_rows_begin(fcinfo);

	add_item(rows, "version", mismatch == NULL,
			 mismatch == NULL ? ETL_VERSION : psprintf("%s; run " ETL_UPDATE_COMMAND, mismatch));
	if (!settings->watching && etl_subscriptions() != NIL)
		add_item(rows, "capture", true, "not watching, which a destination need not");
	else
		add_item(rows, "capture", problem == NULL, problem != NULL ? problem : "on");
	add_item(rows, "key", etl_key_is_usable(),
			 etl_key_is_usable() ? psprintf("signing with key %d", etl_key_current())
								 : "there is none; call etl_watch()");
	add_item(rows, "policy", true, psprintf("%s, revision %d", policy->profile, policy->revision));
	add_item(rows, "environment", true, settings->environment);
	if (etl_has_right_over(GetUserId(), ETL_RIGHT_READ, "*"))
		add_item(rows, "subjects", true,
				 psprintf("%s%s%s", etl_join(settings->include, ", "),
						  settings->exclude != NIL ? ", but not " : "",
						  etl_join(settings->exclude, ", ")));
	add_markers(rows);
	add_item(rows, "workers", max_worker_processes > 0,
			 psprintf("max_worker_processes is %d; storing a refusal needs a free one",
					  max_worker_processes));
	etl_add_replication_status(rows);
	return (Datum) 0;
}
