/*
 * The source's end of a feed.  A transaction that wrote evidence ends by adding
 * a bundle of all that is new to the table etlantic.feed.  The feed is on while
 * that table is in its publication, so other databases pay one cache look-up.
 *
 * The feed lock is taken only there, after any capture, and its holder waits for
 * no other lock that lasts.  A commit that cannot feed leaves it to the next.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "server/subtransaction.h"
#include "catalog/indexing.h"
#include "catalog/pg_publication.h"
#include "executor/spi.h"
#include "exchange/export.h"
#include "exchange/feed.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "store/locks.h"
#include "store/publication.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define PUBLICATION "etlantic_feed"
#define BUNDLE_BYTES (1024 * 1024)

/* What etl_feed_sync() asked of this transaction's commit. */
static struct
{
	SubTransactionId subtransaction;
	const char *since; /* in TopTransactionContext; NULL for where the feed ends */
} order;

typedef struct FeedEnd
{
	int64 sequence;
	List *position;
} FeedEnd;

static bool
feed_is_on(void)
{
	Oid publication = get_publication_oid(PUBLICATION, true);

	return OidIsValid(publication) && etl_installed() &&
		   SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(etl_store_relation("feed")),
								 ObjectIdGetDatum(publication));
}

/* Under a new name, the feed starts again from the beginning. */
static FeedEnd
feed_end(const EtlOrigin *origin)
{
	EtlCursor *cursor = etl_cursor("feed_sequence");
	FeedEnd end = {0, NIL};
	EtlRecord *record;

	cursor->backward = true;
	if ((record = etl_cursor_next(cursor)) == NULL)
		return end;
	end.sequence = etl_number_of(record, "sequence");
	if (origin != NULL && strcmp(etl_text_of(record, "origin"), origin->name) == 0)
		end.position = etl_position_parse(etl_text_of(record, "position"), origin->name);
	etl_cursor_close(cursor);
	return end;
}

/* Unlike etl_record_insert(), this is logically decoded. */
static void
publish(const EtlExport *export, int64 sequence)
{
	EtlRecord *record = etl_record_create("feed");

	etl_set_text(record, "origin", export->origin->name);
	etl_set_number(record, "sequence", sequence);
	etl_set_number(record, "written_at", GetCurrentTimestamp());
	etl_set_text(record, "position", etl_position_text(export->position, export->origin->name));
	etl_set_bytes(record, "bundle",
				  etl_bundle_encrypt(etl_bytes_of(&export->bundle),
									 etl_feed_passphrase(export->origin), true));
	etl_record_insert_replicated(record);
}

/* False once there is no more.  "since" is as in the order. */
static bool
feed_one_bundle(const char *since)
{
	EtlExport export = {
		.origin = etl_origin_own(true), .max_bytes = BUNDLE_BYTES, .for_feed = true};
	FeedEnd end;

	if (export.origin == NULL)
		return false;
	end = feed_end(export.origin);
	export.position = since != NULL ? etl_position_parse(since, export.origin->name) : end.position;
	etl_export(&export);
	if (export.rows > 0)
		publish(&export, end.sequence + 1);
	return export.is_full;
}

static void
feed(void *unused)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic feed", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	etl_lock(ETL_LOCK_FEED, 0);
	for (const char *since = order.since; feed_one_bundle(since); since = NULL)
		MemoryContextReset(scratch);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

static void
before_commit(void)
{
	ErrorData *error;

	PushActiveSnapshot(GetLatestSnapshot());
	error = etl_try_subtransaction(feed, NULL);
	if (error != NULL && order.subtransaction != InvalidSubTransactionId)
		ReThrowError(error);
	if (error != NULL && error->sqlerrcode != ERRCODE_ETL_BUSY)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic could not add this transaction to its feed"),
				errdetail("%s", error->message),
				errhint("etl_feed_sync() adds it once the cause is mended."));
	PopActiveSnapshot();
}

static void
on_transaction(XactEvent event, void *argument)
{
	if (!etl_wrote_evidence)
		return;
	if (event == XACT_EVENT_PRE_COMMIT)
	{
		if (feed_is_on())
			before_commit();
	}
	else if (event != XACT_EVENT_PRE_PREPARE)
	{
		etl_wrote_evidence = false;
		memset(&order, 0, sizeof(order));
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && order.subtransaction >= id)
		memset(&order, 0, sizeof(order));
}

void
etl_feed_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}

int64
etl_feed_last_version(void)
{
	const EtlMark *mark;

	if (!feed_is_on())
		return PG_INT64_MAX;
	mark = etl_position_mark(feed_end(etl_origin_own(true)).position, ETL_VERSION_EVIDENCE);
	return mark != NULL ? mark->id : 0;
}

void
etl_feed_trim(TimestampTz before)
{
	int64 last = feed_end(NULL).sequence;
	EtlCursor *cursor = etl_cursor("feed_sequence");
	EtlRecord *record;

	etl_where_number(cursor, BTLessStrategyNumber, last);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (etl_number_of(record, "written_at") < before)
			etl_cursor_delete(cursor);
	}
}

static void
feed_at_commit(const char *since)
{
	order.subtransaction = GetCurrentSubTransactionId();
	order.since = since != NULL ? MemoryContextStrdup(TopTransactionContext, since) : NULL;
	etl_wrote_evidence = true;
}

static void
execute(const char *command)
{
	if (SPI_connect() != SPI_OK_CONNECT || SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run %s", command);
	SPI_finish();
}

PG_FUNCTION_INFO_V1(etl_feed_start);
Datum
etl_feed_start(PG_FUNCTION_ARGS)
{
	List *others = GetAllTablesPublications();

	etl_require_superuser("etl_feed_start");
	etl_require_arg(fcinfo, 0, "force");
	etl_prepare_to_write("etl_feed_start");
	etl_origin_own(false);
	if (others != NIL && !PG_GETARG_BOOL(0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("publication \"%s\" would carry the feed too",
					   get_publication_name(linitial_oid(others), false)),
				errdetail("It is for all tables, and a subscriber that lacks etlantic would stop."),
				errhint("Once each of its subscribers has the extension, pass force => true."));
	if (OidIsValid(get_publication_oid(PUBLICATION, true)))
		execute("ALTER PUBLICATION " PUBLICATION " SET TABLE " ETL_SCHEMA ".feed");
	else
		execute("CREATE PUBLICATION " PUBLICATION " FOR TABLE " ETL_SCHEMA
				".feed WITH (publish = 'insert')");
	etl_publication_adopt(PUBLICATION);
	etl_audit("feed_started", NULL, 0, NULL, NULL);
	feed_at_commit(NULL);
	PG_RETURN_VOID();
}

/* The publication stays, because a subscription to one that is gone fails for ever. */
PG_FUNCTION_INFO_V1(etl_feed_stop);
Datum
etl_feed_stop(PG_FUNCTION_ARGS)
{
	etl_require_superuser("etl_feed_stop");
	etl_prepare_to_write("etl_feed_stop");
	if (feed_is_on())
	{
		execute("ALTER PUBLICATION " PUBLICATION " DROP TABLE " ETL_SCHEMA ".feed");
		etl_audit("feed_stopped", NULL, 0, NULL, NULL);
	}
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_feed_sync);
Datum
etl_feed_sync(PG_FUNCTION_ARGS)
{
	const char *since = etl_optional_text_arg(fcinfo, 0);

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	etl_prepare_to_write("etl_feed_sync");
	if (!feed_is_on())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database has no feed"),
				errhint("A superuser can start one with SELECT etl_feed_start()."));
	etl_position_parse(since, etl_origin_own(false)->name);
	if (since != NULL)
		etl_audit("feed_resent", NULL, 0, NULL, etl_detail("since", since, NULL));
	feed_at_commit(since);
	PG_RETURN_VOID();
}
