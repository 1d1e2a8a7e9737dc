/* The work of etl_sink_subscribe() and etl_sink_unsubscribe(). */
#include "postgres.h"

#include "miscadmin.h"
#include "replication/walreceiver.h"
#include "server/subtransaction.h"
#include "sink/owner.h"
#include "sink/replication.h"
#include "sink/resync.h"
#include "sink_replication/reconcile.h"
#include "sink_replication/remote.h"
#include "sink_replication/subscribe.h"
#include "store/announcements.h"
#include "store/locks.h"
#include "store/signing.h"
#include "utils/builtins.h"

/* Connects to the source, runs a query with one column, disconnects, and returns the rows. */
static List *
query_source(const EtlSubscription *subscription, const char *conninfo, const char *query)
{
	List *volatile rows = NIL;

	PG_TRY();
	{
		etl_remote_open(subscription, conninfo);
		rows = etl_remote_query(1, query);
	}
	PG_FINALLY();
	{
		etl_remote_close();
	}
	PG_END_TRY();
	return rows;
}

static void
check_conninfo(void *conninfo)
{
	load_file("libpqwalreceiver", false);
	etl_walrcv_check_conninfo(conninfo);
}

/*
 * Returns the latest announcement of each table that the source publishes, after having it look
 * for changes that it missed.
 */
static List *
published_tables(const EtlSubscription *subscription, const char *conninfo)
{
	List *announcements = NIL;
	ListCell *cell;

	query_source(subscription, conninfo,
				 psprintf("SELECT etlantic.publication_survey('%s')", subscription->publication));
	foreach(cell, query_source(subscription, conninfo,
							   psprintf("SELECT content FROM etlantic.published_tables "
										"WHERE publication = '%s'",
										subscription->publication)))
		announcements =
			lappend(announcements, etl_announcement_parse(linitial((List *) lfirst(cell))));
	return announcements;
}

/*
 * Gives the subscription's streams and sinks its new connection string and options.  A sink's
 * own "exclude" and "rename" stay, because its table was made for them.
 */
static void
alter_subscription(const EtlSubscription *subscription, const char *conninfo)
{
	EtlSinkOptions options = etl_subscription_options(subscription, NULL);
	ListCell *cell;

	etl_set_pg_subscription_conninfo(subscription->name, conninfo);
	foreach(cell, etl_streams(subscription->name))
		etl_set_pg_subscription_conninfo(((EtlStream *) lfirst(cell))->name, conninfo);
	foreach(cell, etl_subscription_sinks(subscription))
	{
		EtlSink *sink = lfirst(cell);

		etl_sink_lock(sink->name);
		sink = etl_sink_require(sink->name);
		sink->options.auto_apply = options.auto_apply;
		sink->options.auto_resync = options.auto_resync;
		sink->options.on_column_drop = options.on_column_drop;
		sink->options.on_partition_drop = options.on_partition_drop;
		sink->options.on_rename = options.on_rename;
		sink->options.lock_timeout = options.lock_timeout;
		etl_sink_store(sink, NULL);
	}
}

/*
 * Checks the options and that the source answers, and then creates the named subscription or
 * changes it.  The next sync adds its sinks.  "options" is JSON.
 */
void
etl_subscribe(const char *name, const char *conninfo, const char *options)
{
	EtlSubscription subscription = {name, .database = etl_database_identity()};
	const EtlSubscription *old;

	etl_subscription_set_options(&subscription, options);
	etl_prepare_to_write("etl_sink_subscribe");
	if (etl_try_subtransaction(check_conninfo, unconstify(char *, conninfo)) != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("invalid connection string"),
				errdetail("The cause is not shown, because it could quote a password."));
	etl_lock_streams(subscription.publication);
	old = etl_subscription_find(subscription.name);
	if (old != NULL && (old->database != subscription.database ||
						strcmp(old->publication, subscription.publication) != 0))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" was made for another publication or database",
					   subscription.name),
				errhint("Call etl_sink_unsubscribe() first."));
	etl_subscription_warn_of_unknown_columns(&subscription,
											 published_tables(&subscription, conninfo));
	if (old != NULL)
		alter_subscription(&subscription, conninfo);
	else
		etl_create_pg_subscription(subscription.name, conninfo, &subscription, false);
	etl_subscription_store(&subscription);
	etl_audit("sink_subscribed", NULL, 0, NULL, etl_detail("name", subscription.name, NULL));
}

static void
drop_slots(void *subscription)
{
	query_source(subscription, NULL,
				 psprintf("SELECT etlantic.drop_slots('%s', '%s')",
						  ((EtlSubscription *) subscription)->publication,
						  etl_slot_prefix(subscription)));
}

/*
 * Removes the subscription, its sinks and its streams, and drops its slots if the source
 * answers.  The tables stay.  Raises an error while a backfill runs.
 */
void
etl_unsubscribe(EtlSubscription *subscription)
{
	const char *name = subscription->name;
	EtlSavedRole saved_role;
	const ErrorData *error;
	EtlSinkOptions options;
	ListCell *cell;

	etl_lock_streams(subscription->publication);
	if (!etl_try_lock(ETL_LOCK_BACKFILL, etl_backfill_lock_key(subscription)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("a backfill of \"%s\" is running", name),
				errhint("Wait for it, or cancel its process."));
	options = etl_subscription_options(subscription, NULL);
	saved_role = etl_switch_role(GetUserId(), &options);
	foreach(cell, etl_subscription_sinks(subscription))
	{
		etl_sink_lock(((EtlSink *) lfirst(cell))->name);
		etl_remove_sink(etl_sink_require(((EtlSink *) lfirst(cell))->name));
	}
	foreach(cell, etl_streams(name))
	{
		etl_drop_pg_subscription(((EtlStream *) lfirst(cell))->name);
		etl_stream_delete(lfirst(cell));
	}
	if (subscription->database == etl_database_identity() &&
		(error = etl_try_subtransaction(drop_slots, subscription)) != NULL)
		ereport(WARNING, errcode(error->sqlerrcode), errmsg("could not drop the source's slots"),
				errdetail("%s", error->message),
				errhint("Drop those that start with %s there.", etl_slot_prefix(subscription)));
	etl_drop_pg_subscription(name);
	etl_restore_role(saved_role);
	etl_subscription_delete(subscription);
	etl_audit("sink_unsubscribed", NULL, 0, NULL, etl_detail("name", name, NULL));
}
