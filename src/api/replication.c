/*
 * The SQL functions of replication: those that people call, those that a destination calls at
 * its source, and two triggers.
 *
 * They are all in the main library, because the SQL of every release names that one.  Each
 * loads the replication library only if it needs it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/gate.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "model/json.h"
#include "server/call.h"
#include "sink/owner.h"
#include "sink/replication.h"
#include "sink/sync.h"
#include "sink/wal_guard.h"
#include "store/locks.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "store/signing.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define DEFAULT_MAX_WAL_MB 4096
#define MEGABYTE INT64CONST(1048576)

/* Checks the caller and the name of a publication that is to change, and takes the lock for that.
 */
static void
begin_change(const char *name, const char *function)
{
	etl_require_superuser(function);
	etl_require_replication_name(name);
	etl_prepare_to_write(function);
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
}

static List *
canonical_patterns(const List *patterns)
{
	List *canonical = NIL;
	ListCell *cell;

	foreach(cell, patterns)
		canonical = etl_append_text(canonical, etl_pattern_canonical(lfirst(cell)));
	return canonical;
}

/*
 * Returns the publication that the first argument names, after checking that the caller may act
 * as a destination.
 */
static const EtlPublication *
publication_arg(FunctionCallInfo fcinfo)
{
	if (!superuser() && !has_rolreplication(GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: this needs a role with REPLICATION"));
	PreventCommandDuringRecovery(psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	return etl_publication_require(etl_text_arg(fcinfo, 0, "name"));
}

/*
 * etlantic.publication_barrier(name, barrier), which a destination calls, writes a transaction
 * that holds nothing but a barrier.  Its streams stop there to be merged.
 */
PG_FUNCTION_INFO_V1(etl_publication_barrier);
Datum
etl_publication_barrier(PG_FUNCTION_ARGS)
{
	etl_send_barrier(publication_arg(fcinfo)->name, PG_GETARG_INT64(1));
	PG_RETURN_VOID();
}

/*
 * etlantic.publication_gate_is_open(name, subject) tells a destination whether a table that it
 * holds for a quarantine may flow again.
 */
PG_FUNCTION_INFO_V1(etl_publication_gate_is_open);
Datum
etl_publication_gate_is_open(PG_FUNCTION_ARGS)
{
	publication_arg(fcinfo);
	PG_RETURN_BOOL(!etl_history_closes_gate(etl_text_arg(fcinfo, 1, "subject")));
}

/*
 * etlantic.publication_number(name, subject) returns the number of a table's latest committed
 * announcement, whatever the caller's snapshot is; or 0 if it has none.
 */
PG_FUNCTION_INFO_V1(etl_publication_number);
Datum
etl_publication_number(PG_FUNCTION_ARGS)
{
	int32 missed;
	const EtlAnnouncement *last = etl_last_announcement(
		publication_arg(fcinfo)->name, etl_text_arg(fcinfo, 1, "subject"), &missed);

	PG_RETURN_INT32(last != NULL ? last->number : 0);
}

/*
 * etl_sink_publish(name, include, options) offers the matching tables to destinations, or
 * changes what an existing publication offers.
 */
PG_FUNCTION_INFO_V1(etl_sink_publish);
Datum
etl_sink_publish(PG_FUNCTION_ARGS)
{
	static const char *const keys[] = {"exclude_tables", "max_wal", NULL};
	EtlPublication publication = {etl_text_arg(fcinfo, 0, "name")};
	int megabytes = DEFAULT_MAX_WAL_MB;
	const char *max_wal;
	EtlJson options;

	begin_change(publication.name, "etl_sink_publish");
	etl_require_arg(fcinfo, 1, "include");
	etl_require_arg(fcinfo, 2, "options");
	options = etl_json_parse_jsonb(PG_GETARG_DATUM(2), "publication options",
								   ERRCODE_INVALID_PARAMETER_VALUE);
	etl_json_allow_keys(&options, keys);
	if ((max_wal = etl_json_get_string(&options, "max_wal")) != NULL &&
		(!parse_int(max_wal, &megabytes, GUC_UNIT_MB, NULL) || megabytes < 1))
		etl_json_error(&options, "max_wal must be a size of at least 1 MB, such as \"10GB\"");
	publication.include = canonical_patterns(etl_text_list(PG_GETARG_DATUM(1)));
	publication.exclude = canonical_patterns(etl_json_get_strings(&options, "exclude_tables"));
	etl_replication()->publish(&publication, megabytes * MEGABYTE);
	PG_RETURN_VOID();
}

/*
 * etl_sink_unpublish(name) drops a publication and its slots.  It fails while a destination
 * reads one.
 */
PG_FUNCTION_INFO_V1(etl_sink_unpublish);
Datum
etl_sink_unpublish(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");

	etl_publication_require(name);
	begin_change(name, "etl_sink_unpublish");
	etl_replication()->unpublish(name);
	PG_RETURN_VOID();
}

/*
 * etlantic.publication_survey(name), which a destination calls, announces the changes that were
 * made while the event triggers were off.
 */
PG_FUNCTION_INFO_V1(etl_publication_survey);
Datum
etl_publication_survey(PG_FUNCTION_ARGS)
{
	const EtlPublication *publication = publication_arg(fcinfo);

	etl_replication()->announce_missed_changes(publication);
	PG_RETURN_VOID();
}

/*
 * etlantic.publication_receipt(name, slot, applied) records how far a destination has durably
 * applied a slot's stream.
 */
PG_FUNCTION_INFO_V1(etl_publication_receipt);
Datum
etl_publication_receipt(PG_FUNCTION_ARGS)
{
	publication_arg(fcinfo);
	etl_replication()->record_receipt(etl_text_arg(fcinfo, 1, "slot"), PG_GETARG_INT64(2));
	PG_RETURN_VOID();
}

/*
 * etlantic.guard_slots() starts the WAL guard if it is needed and missing.  Returns false if no
 * worker is free for it.
 */
PG_FUNCTION_INFO_V1(etl_guard_slots);
Datum
etl_guard_slots(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_start_wal_guard());
}

/*
 * etlantic.wal_bound_advice(max_wal) returns NULL if slots keep no more than that after a
 * restart, and else what to do.
 */
PG_FUNCTION_INFO_V1(etl_wal_bound_advice);
Datum
etl_wal_bound_advice(PG_FUNCTION_ARGS)
{
	if (etl_wal_is_bounded_after_restart(PG_GETARG_INT64(0)))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(ETL_WAL_BOUND_HINT));
}

/*
 * The TRUNCATE trigger on each partition of a published table.  It announces that rows went
 * which the stream does not carry.
 */
PG_FUNCTION_INFO_V1(etl_on_truncation);
Datum
etl_on_truncation(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a TRUNCATE trigger"));
	if (trigger->tg_relation->rd_rel->relispartition)
		etl_replication()->announce_truncation(RelationGetRelid(trigger->tg_relation));
	return PointerGetDatum(NULL);
}

/*
 * etl_sink_subscribe(name, conninfo, options) makes a sink of each table that a source
 * publishes, or changes an existing subscription.  It hides the statement and its callers from
 * the log, because any message would quote them with their password.
 */
PG_FUNCTION_INFO_V1(etl_sink_subscribe);
Datum
etl_sink_subscribe(PG_FUNCTION_ARGS)
{
	ErrorContextCallback *callers = error_context_stack;
	const char *name;
	const char *conninfo;

	debug_query_string = NULL;
	error_context_stack = NULL;
	name = etl_text_arg(fcinfo, 0, "name");
	conninfo = etl_text_arg(fcinfo, 1, "conninfo");
	etl_require_arg(fcinfo, 2, "options");
	etl_require_superuser("etl_sink_subscribe");
	etl_require_replication_name(name);
	etl_replication()->subscribe(
		name, conninfo, DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(2))));
	error_context_stack = callers;
	PG_RETURN_VOID();
}

/*
 * etl_sink_unsubscribe(name) drops a subscription with its streams and slots.  The tables and
 * their rows stay.
 */
PG_FUNCTION_INFO_V1(etl_sink_unsubscribe);
Datum
etl_sink_unsubscribe(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");
	EtlSubscription *subscription = etl_subscription_find(name);

	etl_require_superuser("etl_sink_unsubscribe");
	if (subscription == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no subscription \"%s\" of etlantic's", name));

	/* A rollback would bring the streams back without their positions. */
	PreventInTransactionBlock(true, "etl_sink_unsubscribe()");
	etl_prepare_to_write("etl_sink_unsubscribe");
	etl_replication()->unsubscribe(subscription);
	PG_RETURN_VOID();
}

/*
 * The trigger on etlantic.announcements.  In a stream's apply worker it acts on the
 * announcement or barrier; anywhere else it ignores the row.  The row is never stored.
 */
PG_FUNCTION_INFO_V1(etl_receive_announcement);
Datum
etl_receive_announcement(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		RelationGetRelid(trigger->tg_relation) != etl_announcements_table())
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by the trigger of etlantic.announcements"));
	if (etl_is_stream_worker())
		etl_replication()->receive_row(trigger->tg_relation, trigger->tg_trigslot);
	return PointerGetDatum(NULL);
}

/*
 * Adds the rows of etl_status() that are about replication.  Where nothing is published or
 * subscribed to there are none, and the replication library is not loaded.
 */
void
etl_add_replication_status(EtlRows *rows)
{
	const ErrorData *error = etl_publications() != NIL || etl_subscriptions() != NIL
								 ? etl_replication_load_error()
								 : NULL;
	ListCell *cell;

	if (error != NULL)
	{
		etl_rows_add_text(rows, "replication_library");
		etl_rows_add_bool(rows, false);
		etl_rows_add_text(rows, error->message);
		etl_rows_emit(rows);
	}
	foreach(cell, etl_query_texts("SELECT pg_catalog.to_json(s) "
								  "FROM etlantic.replication_status($1::boolean) s",
								  etl_append_text(NIL, etl_sink_worker_runs() ? "t" : "f")))
	{
		EtlJson row = etl_json_parse_text(lfirst(cell), "status", ERRCODE_INTERNAL_ERROR);

		etl_rows_add_text(rows, etl_json_need_string(&row, "item"));
		etl_rows_add_bool(rows, etl_json_get_bool(&row, "ok", false));
		etl_rows_add_text(rows, etl_json_need_string(&row, "detail"));
		etl_rows_emit(rows);
	}
}
