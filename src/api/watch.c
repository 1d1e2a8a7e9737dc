/* Starting and stopping capture, and the functions of its event triggers. */
#include "postgres.h"

#include "capture/commit_queue.h"
#include "capture/new_release.h"
#include "capture/scratch_copy.h"
#include "capture/statements.h"
#include "capture/watch.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/backup.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"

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

/* Does what etl_prepare_to_write() does, but also gives a restored copy the key that it lacks. */
static void
prepare_to_store_settings(const char *command)
{
	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	etl_require_current_version();
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	if (!etl_key_is_usable())
		etl_key_create();
}

/* etl_watch(): starts capture.  An argument that is NULL keeps its present setting. */
PG_FUNCTION_INFO_V1(etl_watch);
Datum
etl_watch(PG_FUNCTION_ARGS)
{
	EtlSettings settings;

	etl_require_superuser("etl_watch");
	prepare_to_store_settings("etl_watch()");
	settings = *etl_settings();
	settings.include = patterns_arg(fcinfo, 0, settings.include);
	settings.exclude = patterns_arg(fcinfo, 1, settings.exclude);
	if (!PG_ARGISNULL(2))
		settings.profile = etl_policy_load(etl_optional_text_arg(fcinfo, 2))->profile;
	if (!PG_ARGISNULL(3))
		settings.environment = etl_optional_text_arg(fcinfo, 3);
	etl_start_watching(settings);
	PG_RETURN_VOID();
}

/* etl_unwatch(): stops capture, and keeps the history. */
PG_FUNCTION_INFO_V1(etl_unwatch);
Datum
etl_unwatch(PG_FUNCTION_ARGS)
{
	etl_require_right_to_unwatch();
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);

	/* While this waited for the lock, a superuser may have called etl_watch(). */
	etl_require_right_to_unwatch();
	if (etl_settings()->watching)
		prepare_to_store_settings("etl_unwatch()");
	etl_stop_watching();
	PG_RETURN_VOID();
}

static Node *
statement_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by an event trigger"));
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

/* The function of the event trigger etlantic_start.  Calling it also loads the library. */
PG_FUNCTION_INFO_V1(etl_on_ddl_command_start);
Datum
etl_on_ddl_command_start(PG_FUNCTION_ARGS)
{
	etl_scratch_copy_ddl_started();
	etl_require_release_baseline();
	etl_ddl_started(statement_of(fcinfo));
	PG_RETURN_NULL();
}

/*
 * The same, under the name that this release's SQL uses.  A connection that still has an older
 * library cannot read the new history, and so could not judge DDL.  It lacks this name, so its DDL
 * fails with an error that shows the name.
 */
PG_FUNCTION_INFO_V1(etl_reconnect_to_load_0_2);
Datum
etl_reconnect_to_load_0_2(PG_FUNCTION_ARGS)
{
	return etl_on_ddl_command_start(fcinfo);
}

/* The function of the event trigger etlantic_end. */
PG_FUNCTION_INFO_V1(etl_on_ddl_command_end);
Datum
etl_on_ddl_command_end(PG_FUNCTION_ARGS)
{
	Node *statement = statement_of(fcinfo);

	etl_ddl_ended(statement);
	if (IsA(statement, AlterTableStmt))
		etl_keep_restore_trigger((AlterTableStmt *) statement);
	PG_RETURN_NULL();
}
