/*
 * The source's end of a feed.  A transaction that wrote evidence ends by adding
 * a bundle of all that is new to the table etlantic.feed.  The feed is on while
 * that table is in its publication, so other databases pay one cache look-up.
 *
 * The feed lock is taken only there, after any capture, and its holder waits for
 * no other lock that lasts.  A commit that does not get it within a moment leaves
 * the feeding to the appender, and one that cannot feed leaves it to the next.
 */
#include "postgres.h"

#include "access/xact.h"
#include "capture/appender.h"
#include "capture/commit_timer.h"
#include "exchange/export.h"
#include "exchange/feed.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "store/feed.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define BUNDLE_BYTES (1024 * 1024)

/* What etl_feed_at_commit() asked of this transaction's commit. */
static struct
{
	SubTransactionId subtransaction;
	const char *since; /* in TopTransactionContext; NULL for where the feed ends */
} requested;

/*
 * Adds one bundle to the feed, from the position "since", or for NULL from where the feed
 * ends.  Returns true if rows are left over.
 */
static bool
feed_one_bundle(const char *since)
{
	EtlExport export = {
		.origin = etl_origin_own(true), .max_bytes = BUNDLE_BYTES, .for_feed = true};

	if (export.origin == NULL)
		return false;
	export.position = etl_position_parse(
		since != NULL ? since : etl_feed_position(export.origin->name), export.origin->name);
	etl_export(&export);
	if (export.rows > 0)
		etl_feed_append(export.origin->name,
						etl_position_text(export.position, export.origin->name),
						etl_bundle_encrypt(etl_bytes_of(&export.bundle),
										   etl_feed_passphrase(export.origin), true));
	return export.is_full;
}

/* Takes the feed lock, and adds bundles until all evidence is in the feed.  Only a transaction that
 * asked for the feeding waits for the lock. */
static void
feed_all(void *unused)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic feed", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	if (requested.subtransaction != InvalidSubTransactionId)
		etl_lock(ETL_LOCK_FEED, 0);
	if (etl_lock_briefly(ETL_LOCK_FEED, 0))
	{
		for (const char *since = requested.since; feed_one_bundle(since); since = NULL)
			MemoryContextReset(scratch);
	}
	else
		etl_call_appender();
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

/*
 * Feeds in a subtransaction.  A failure fails the commit only if the transaction asked for
 * the feeding; else it is a warning.
 */
static void
before_commit(void *unused)
{
	ErrorData *error;

	PushActiveSnapshot(GetLatestSnapshot());
	error = etl_try_subtransaction(feed_all, NULL);
	if (error != NULL && requested.subtransaction != InvalidSubTransactionId)
		ReThrowError(error);
	if (error != NULL && error->sqlerrcode != ERRCODE_ETL_BUSY)
		ereport(WARNING, errcode(ERRCODE_ETL_WARNING_DEFERRED),
				errmsg("etlantic could not add this transaction to its feed"),
				errdetail("%s", error->message),
				errhint("etl_feed_sync() adds it once the cause is mended."));
	PopActiveSnapshot();
}

/* Feeds before the commit of a transaction that wrote evidence, and forgets about it afterwards. */
static void
on_transaction(XactEvent event, void *argument)
{
	if (!etl_wrote_evidence)
		return;
	if (event == XACT_EVENT_PRE_COMMIT)
	{
		if (etl_feed_is_on())
			etl_within_statement_timeout(before_commit, NULL);
	}
	else if (event != XACT_EVENT_PRE_PREPARE)
	{
		etl_wrote_evidence = false;
		memset(&requested, 0, sizeof(requested));
	}
}

/* Forgets a request that was made in a subtransaction that aborts. */
static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && requested.subtransaction >= id)
		memset(&requested, 0, sizeof(requested));
}

/*
 * Registers the feed's callbacks.  It must come before etl_commit_init(), because the
 * callback that is registered first runs last.
 */
void
etl_feed_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}

/*
 * Has this transaction's commit feed all evidence after the position "since", or for NULL
 * all that is left over.  The commit fails if that does.
 */
void
etl_feed_at_commit(const char *since)
{
	requested.subtransaction = GetCurrentSubTransactionId();
	requested.since = since != NULL ? MemoryContextStrdup(TopTransactionContext, since) : NULL;
	etl_wrote_evidence = true;
}
