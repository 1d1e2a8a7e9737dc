/* Reading and writing sink_feeds and sink_streams. */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "store/locks.h"
#include "store/record.h"
#include "store/sink_streams.h"
#include "utils/snapmgr.h"

static const char *const state_words[] = {"copying", "starting",   "flowing", "stopped",
										  "held",	 "at_barrier", "retired"};
static const EtlVocabulary states = ETL_VOCABULARY("stream state", state_words);

static uint32
lock_key(const char *publication)
{
	return hash_bytes((const unsigned char *) publication, (int) strlen(publication));
}

/*
 * Takes the lock that orders all changes to the subscriptions and streams of one publication,
 * until the transaction ends.  It comes before any sink's lock.
 */
void
etl_lock_streams(const char *publication)
{
	etl_lock(ETL_LOCK_STREAMS, lock_key(publication));
}

/* Takes the lock of etl_lock_streams() if it is free, and returns whether it was. */
bool
etl_try_lock_streams(const char *publication)
{
	return etl_try_lock(ETL_LOCK_STREAMS, lock_key(publication));
}

/* Streams run before the update from 0.1.0, whose tables lack their last columns. */
static bool
has_all_columns(void)
{
	return etl_version_mismatch() == NULL;
}

/*
 * Returns what "read" makes of each row of a small table.  It uses one snapshot, so that a row
 * that is being replaced is seen once.
 */
static List *
read_all(const char *table, void *(*read)(EtlRecord *record))
{
	EtlCursor *cursor = etl_cursor(table);
	List *items = NIL;
	EtlRecord *record;
	Snapshot snapshot;

	CommandCounterIncrement();
	cursor->snapshot = snapshot = RegisterSnapshot(GetLatestSnapshot());
	while ((record = etl_cursor_next(cursor)) != NULL)
		items = lappend(items, read(record));
	UnregisterSnapshot(snapshot);
	return items;
}

/*
 * Deletes the rows with this name.  It forces a synchronous commit, because what follows acts
 * on the source, and must not outlast a commit that a crash undoes.
 */
static void
delete_named(const char *table, const char *name)
{
	EtlCursor *cursor = etl_cursor(table);
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (strcmp(etl_text_of(record, "name"), name) == 0)
			etl_cursor_delete(cursor);
	}
	ForceSyncCommit();
}

static void *
read_subscription(EtlRecord *record)
{
	EtlSubscription *subscription = palloc(sizeof(EtlSubscription));

	*subscription =
		(EtlSubscription){etl_text_of(record, "name"), etl_text_of(record, "publication"),
						  etl_jsonb_of(record, "options"), etl_number_of(record, "database"),
						  etl_text_of(record, "error")};
	if (has_all_columns())
		subscription->left_out = etl_texts_of(record, "left_out");
	return subscription;
}

/* Returns all subscriptions of this database, as a list of EtlSubscription. */
List *
etl_subscriptions(void)
{
	return read_all("sink_feeds", read_subscription);
}

/* Returns the named subscription, or NULL. */
EtlSubscription *
etl_subscription_find(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_subscriptions())
	{
		if (strcmp(((EtlSubscription *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* Deletes the subscription's row, and leaves its streams to the caller. */
void
etl_subscription_delete(const EtlSubscription *subscription)
{
	delete_named("sink_feeds", subscription->name);
}

/* Inserts or replaces the subscription's row. */
void
etl_subscription_store(const EtlSubscription *subscription)
{
	EtlRecord *record;

	etl_subscription_delete(subscription);
	record = etl_record_create("sink_feeds");
	etl_set_text(record, "name", subscription->name);
	etl_set_text(record, "publication", subscription->publication);
	etl_set_jsonb(record, "options", subscription->options);
	etl_set_number(record, "database", subscription->database);
	etl_set_text(record, "error", subscription->error);
	if (has_all_columns())
		etl_set_texts(record, "left_out", subscription->left_out);
	etl_record_insert(record);
}

/* A mark is stored as a text of two numbers. */
static List *
read_marks(EtlRecord *record)
{
	List *marks = NIL;
	ListCell *cell;

	foreach(cell, etl_texts_of(record, "marks"))
	{
		EtlMark *mark = palloc(sizeof(EtlMark));
		char *rest;

		mark->position = strtou64(lfirst(cell), &rest, 10);
		mark->time = strtoi64(rest, NULL, 10);
		marks = lappend(marks, mark);
	}
	return marks;
}

static void
set_marks(EtlRecord *record, const List *marks)
{
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, marks)
	{
		const EtlMark *mark = lfirst(cell);

		texts =
			lappend(texts, psprintf(UINT64_FORMAT " " INT64_FORMAT, mark->position, mark->time));
	}
	etl_set_texts(record, "marks", texts);
}

static void *
read_stream(EtlRecord *record)
{
	EtlStream *stream = palloc(sizeof(EtlStream));

	*stream = (EtlStream){etl_text_of(record, "name"),
						  etl_text_of(record, "feed"),
						  (EtlStreamState) etl_word_of(record, "state", &states, 0),
						  etl_number_of(record, "start"),
						  etl_number_of(record, "barrier"),
						  etl_bool_of(record, "active"),
						  etl_number_of(record, "retained"),
						  etl_number_of(record, "allowance"),
						  etl_number_of(record, "applied"),
						  etl_number_of(record, "confirmed"),
						  etl_number_of(record, "errors"),
						  etl_bool_of(record, "failing")};
	if (has_all_columns())
	{
		stream->synced_at = etl_number_of(record, "synced_at");
		stream->marks = read_marks(record);
	}
	return stream;
}

/*
 * Returns the streams of the named subscription, or with NULL all streams, as a list of
 * EtlStream.
 */
List *
etl_streams(const char *subscription)
{
	List *streams = NIL;
	ListCell *cell;

	foreach(cell, read_all("sink_streams", read_stream))
	{
		if (subscription == NULL ||
			strcmp(((EtlStream *) lfirst(cell))->subscription, subscription) == 0)
			streams = lappend(streams, lfirst(cell));
	}
	return streams;
}

/* Returns the named stream, or NULL.  The name may be NULL too. */
EtlStream *
etl_stream_find(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_streams(NULL))
	{
		if (etl_same_text(((EtlStream *) lfirst(cell))->name, name))
			return lfirst(cell);
	}
	return NULL;
}

/* Deletes the stream's row, and leaves its slot and PostgreSQL's subscription to the caller. */
void
etl_stream_delete(const EtlStream *stream)
{
	delete_named("sink_streams", stream->name);
}

/* Inserts or replaces the stream's row. */
void
etl_stream_store(const EtlStream *stream)
{
	EtlRecord *record;

	Assert(stream->state < lengthof(state_words));
	etl_stream_delete(stream);
	record = etl_record_create("sink_streams");
	etl_set_text(record, "name", stream->name);
	etl_set_text(record, "feed", stream->subscription);
	etl_set_text(record, "state", state_words[stream->state]);
	etl_set_number(record, "start", (int64) stream->start);
	etl_set_number(record, "barrier", stream->barrier);
	etl_set_bool(record, "active", stream->active);
	etl_set_number(record, "retained", stream->retained);
	etl_set_number(record, "allowance", stream->allowance);
	etl_set_number(record, "applied", (int64) stream->applied);
	etl_set_number(record, "confirmed", (int64) stream->confirmed);
	etl_set_number(record, "errors", stream->errors);
	etl_set_bool(record, "failing", stream->failing);
	if (has_all_columns())
	{
		etl_set_optional_number(record, "synced_at", stream->synced_at);
		set_marks(record, stream->marks);
	}
	etl_record_insert(record);
}

/*
 * Returns whether a slot or one of PostgreSQL's subscriptions is named as streams are.  It
 * reads no table.
 */
bool
etl_is_stream_name(const char *name)
{
	const char *last = strrchr(name, '_');

	return strncmp(name, "etl_", strlen("etl_")) == 0 &&
		   strlen(last + 1) == ETL_STREAM_NAME_DIGITS &&
		   strspn(last + 1, "0123456789abcdef") == ETL_STREAM_NAME_DIGITS;
}
