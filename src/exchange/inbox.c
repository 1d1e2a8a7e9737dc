/*
 * The hub's end of the feeds.  An error in an apply worker would stall its
 * subscription and fill the source's disk, so a bundle that cannot be imported
 * waits in the inbox instead.
 */
#include "postgres.h"

#include "access/xact.h"
#include "server/subtransaction.h"
#include "commands/trigger.h"
#include "exchange/imported.h"
#include "model/errcodes.h"
#include "replication/logicalworker.h"
#include "store/keys.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

typedef struct Delivery
{
	const char *origin;
	int64 sequence;
	EtlBytes bundle;
	TimestampTz received_at;
} Delivery;

static Delivery
read_delivery(EtlRecord *record, TimestampTz received_at)
{
	return (Delivery){etl_text_of(record, "origin"), etl_number_of(record, "sequence"),
					  etl_bytes_in(record, "bundle"), received_at};
}

static void
import_delivery(void *argument)
{
	const Delivery *delivery = argument;
	const EtlOrigin *origin = etl_origin_get(delivery->origin);

	etl_import(origin, etl_bundle_decrypt(delivery->bundle, etl_feed_passphrase(origin)));
}

static const char *
problem_of(const ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_EXTERNAL_ROUTINE_INVOCATION_EXCEPTION)
		return "the bundle was not made with this origin's token";
	return error->detail != NULL ? psprintf("%s: %s", error->message, error->detail)
								 : error->message;
}

static void
keep(const Delivery *delivery, const ErrorData *error)
{
	EtlRecord *record = etl_record_create("inbox");

	etl_set_text(record, "origin", delivery->origin);
	etl_set_number(record, "sequence", delivery->sequence);
	etl_set_number(record, "received_at", delivery->received_at);
	etl_set_text(record, "code", unpack_sql_state(error->sqlerrcode));
	etl_set_text(record, "problem", problem_of(error));
	etl_set_bytes(record, "bundle", delivery->bundle);
	etl_record_insert(record);
}

static EtlCursor *
waiting_of(const char *origin)
{
	EtlCursor *cursor = etl_cursor("inbox_origin");

	etl_where_text(cursor, origin);
	return cursor;
}

int
etl_inbox_retry(const char *origin, bool all)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic inbox", ALLOCSET_DEFAULT_SIZES);
	const char *gap = pstrdup(unpack_sql_state(ERRCODE_ETL_GAP));
	EtlCursor *cursor = waiting_of(origin);
	Snapshot snapshot;
	EtlRecord *record;
	bool stuck = false;
	int count = 0;

	/* It must not see a bundle that is put back with a new problem. */
	CommandCounterIncrement();
	cursor->snapshot = snapshot = RegisterSnapshot(GetLatestSnapshot());
	while (!stuck && (record = etl_cursor_next(cursor)) != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		if (all || strcmp(etl_text_of(record, "code"), gap) == 0)
		{
			Delivery delivery = read_delivery(record, etl_number_of(record, "received_at"));
			const ErrorData *error = etl_try_subtransaction(import_delivery, &delivery);

			stuck = !all && error != NULL && error->sqlerrcode == ERRCODE_ETL_GAP;
			if (!stuck)
				etl_cursor_delete(cursor);
			if (error == NULL)
				count++;
			else if (!stuck)
				keep(&delivery, error);
		}
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	if (stuck)
		etl_cursor_close(cursor);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	return count;
}

static void
receive(Delivery *delivery)
{
	const ErrorData *error;

	etl_origin_lock(delivery->origin);
	if ((error = etl_try_subtransaction(import_delivery, delivery)) == NULL)
	{
		etl_inbox_retry(delivery->origin, false);
		return;
	}
	if (!etl_cursor_finds(waiting_of(delivery->origin)) && error->sqlerrcode != ERRCODE_ETL_GAP)
	{
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic could not import a bundle of origin \"%s\"", delivery->origin),
				errdetail("%s", problem_of(error)), errhint("See the view etlantic.origins."));
		if (etl_key_is_usable())
			etl_audit("bundle_rejected", NULL, 0, NULL,
					  etl_detail("origin", delivery->origin, "problem", problem_of(error), NULL));
	}
	keep(delivery, error);
}

/* Rows that a subscription brings are imported, and never enter this database's own feed. */
PG_FUNCTION_INFO_V1(etl_feed_receive);
Datum
etl_feed_receive(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	EtlRecord record;
	Delivery delivery;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a row trigger"));
	if (!IsLogicalWorker())
		return PointerGetDatum(trigger->tg_trigtuple);
	slot_getallattrs(trigger->tg_trigslot);
	record = (EtlRecord){trigger->tg_relation, trigger->tg_trigslot->tts_values,
						 trigger->tg_trigslot->tts_isnull};
	delivery = read_delivery(&record, GetCurrentTimestamp());
	if (delivery.origin != NULL && delivery.bundle.data != NULL)
		receive(&delivery);
	return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(etl_origin_retry);
Datum
etl_origin_retry(PG_FUNCTION_ARGS)
{
	const char *origin = etl_text_arg(fcinfo, 0, "origin");
	EtlCursor *cursor;
	int discarded = 0;
	int imported;

	etl_require_arg(fcinfo, 1, "discard");
	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(origin));
	etl_prepare_to_write("etl_origin_retry");
	etl_origin_lock(origin);
	if (!etl_cursor_finds(waiting_of(origin)))
		etl_origin_get(origin);
	imported = etl_inbox_retry(origin, true);
	if (PG_GETARG_BOOL(1))
	{
		for (cursor = waiting_of(origin); etl_cursor_next(cursor) != NULL; discarded++)
			etl_cursor_delete(cursor);
	}
	etl_audit("bundles_retried", NULL, 0, NULL,
			  etl_detail("origin", origin, "imported", psprintf("%d", imported), "discarded",
						 psprintf("%d", discarded), NULL));
	PG_RETURN_INT32(imported);
}
