/*
 * Reading and rewriting the messages of a stream's apply worker.
 *
 * PostgreSQL matches columns by name, and fails on one that the table lacks.  A publication's
 * column list is no way round that: it cannot rename, cannot apply to rows that are already
 * held, and makes the source's own statements fail.  So the worker's receive function is
 * wrapped, and applies "exclude", "rename" and "schemas" to each message.
 *
 * The wrapper also knows whose row is being applied.  So it can blame an error on one table, and
 * notice an update that found no row, which PostgreSQL skips.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "model/map.h"
#include "pgstat.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "replication/logicalworker.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "sink/naming.h"
#include "sink_replication/apply.h"
#include "sink_replication/pause.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream.h"
#include "store/announcements.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Of an XLogData message: its type, two positions and a time. */
#define DATA_MESSAGE 'w'
#define DATA_HEADER_BYTES 25

/* What follows a column's name in a Relation message: its type and modifier. */
#define COLUMN_TAIL_BYTES (sizeof(Oid) + sizeof(int32))

/* What the last Relation message said of one of the source's tables. */
typedef struct Table
{
	char *sink;			 /* its name, or NULL if this stream loads none from the table */
	Oid relid;			 /* the sink's */
	bool has_left;		 /* its sink has left this stream, which carries it until the next sync */
	Bitmapset *left_out; /* the positions of its excluded columns */
} Table;

static WalReceiverFunctionsType wrapped_functions;
static walrcv_receive_fn original_receive;
static walrcv_startstreaming_fn original_start_streaming;
static EtlIdMap *tables;		   /* by the source's OID */
static const Table *current_table; /* whose message is being applied, or NULL */

/* While that message is an update, the count of the table's updates before it; else -1. */
static int64 updates_before = -1;

/* Has the last message that described a table. */
static MemoryContext scratch;

/* Writes a count of columns into a message, in network byte order. */
static void
set_count(char *place, int count)
{
	uint16 wire = pg_hton16(count);

	memcpy(place, &wire, sizeof(wire));
}

/*
 * Returns a map from the source's column names to the sink's.  It is empty if nothing is
 * renamed.
 */
static EtlMap *
new_names(const EtlSink *sink)
{
	const EtlProjection *projection;
	EtlMap *names = etl_map_create(0);
	ListCell *cell;

	if (sink == NULL || sink->options.rename_from == NIL || sink->replica.schema == NULL)
		return names;
	projection = etl_project(sink->replica.schema, &sink->options);
	foreach(cell, projection->shape->root.children)
	{
		const EtlField *column = lfirst(cell);

		*etl_map_slot(names, etl_origin(projection, column)->name) =
			unconstify(char *, column->name);
	}
	return names;
}

/*
 * Reads the columns of a Relation message, appends them to "out" as the sink has them, and
 * returns the positions of those that it excludes.  The sink may be NULL.  A column that
 * nothing announced keeps its name, so it gives an error and is never silently dropped.
 */
static Bitmapset *
map_columns(StringInfo message, const EtlSink *sink, StringInfo out)
{
	int count = (int) pq_getmsgint(message, sizeof(int16));
	int count_place = out->len;
	EtlMap *names = new_names(sink);
	Bitmapset *left_out = NULL;

	pq_sendint16(out, 0);
	for (int i = 0; i < count; i++)
	{
		int flags = pq_getmsgbyte(message);
		const char *name = pq_getmsgrawstring(message);
		const char *tail = pq_getmsgbytes(message, COLUMN_TAIL_BYTES);

		if (sink != NULL && etl_lists_name(sink->options.exclude, name))
		{
			left_out = bms_add_member(left_out, i);
			continue;
		}
		if (etl_map_get(names, name) != NULL)
			name = etl_map_get(names, name);
		pq_sendbyte(out, flags);
		appendBinaryStringInfo(out, name, (int) strlen(name) + 1);
		appendBinaryStringInfo(out, tail, COLUMN_TAIL_BYTES);
	}
	pq_getmsgend(message);
	set_count(out->data + count_place, count - bms_num_members(left_out));
	return left_out;
}

/* Moves what was read since "from" to the end of what is kept. */
static void
keep(StringInfo message, int from, int *kept)
{
	memmove(message->data + *kept, message->data + from, message->cursor - from);
	*kept += message->cursor - from;
}

/*
 * Removes the excluded columns from the rest of an Insert, Update or Delete message, in place.
 * An update can have two tuples.  Each is a letter, a count and the values.
 */
static void
map_row(StringInfo message, const Bitmapset *left_out)
{
	int kept = message->cursor;

	while (message->cursor < message->len)
	{
		int from = message->cursor;
		int count;

		pq_getmsgbyte(message);
		count = (int) pq_getmsgint(message, sizeof(int16));
		keep(message, from, &kept);
		set_count(message->data + kept - sizeof(int16), count - bms_num_members(left_out));
		for (int i = 0; i < count; i++)
		{
			int kind;

			from = message->cursor;
			kind = pq_getmsgbyte(message);
			if (kind == LOGICALREP_COLUMN_TEXT || kind == LOGICALREP_COLUMN_BINARY)
				pq_getmsgbytes(message, (int) pq_getmsgint(message, sizeof(int32)));
			if (!bms_is_member(i, left_out))
				keep(message, from, &kept);
		}
	}
	message->len = kept;
}

static const char *
current_sink(void)
{
	return current_table != NULL ? current_table->sink : NULL;
}

/* Returns a number that each update of the table in this transaction raises. */
static int64
count_updates(const Table *table)
{
	return DatumGetInt64(
		DirectFunctionCall1(pg_stat_get_xact_tuples_updated, ObjectIdGetDatum(table->relid)));
}

static void
store_missing_row(EtlSink *sink, void *argument)
{
	etl_replica_require_resync(sink, etl_replica_proposal(sink, NULL),
							   "the source updated a row that is missing here",
							   sink->options.auto_resync);
}

/* Ends the message that was being applied.  If it was an update that missed, its sink pauses. */
static void
end_message(void)
{
	if (updates_before >= 0 && count_updates(current_table) == updates_before)
		etl_pause_sink(current_table->sink, store_missing_row, NULL);
	updates_before = -1;
	current_table = NULL;
}

static void
remember_table(Oid id, const EtlSink *sink, const Bitmapset *left_out)
{
	bool is_member = sink != NULL && etl_same_text(sink->replica.stream, MySubscription->name);
	Oid relid = is_member ? etl_relation_by_subject(sink->name) : InvalidOid;
	MemoryContext outer = MemoryContextSwitchTo(ApplyContext);
	Table **table = (Table **) etl_id_map_slot(tables, id);

	if (*table == NULL)
		*table = palloc0(sizeof(Table));
	if ((*table)->sink != NULL)
		pfree((*table)->sink);
	bms_free((*table)->left_out);
	**table = (Table){is_member ? pstrdup(sink->name) : NULL, relid, sink != NULL && !is_member,
					  bms_copy(left_out)};
	MemoryContextSwitchTo(outer);
}

/*
 * Replaces a Relation message with one that has the sink's names.  The source describes a
 * table again after each DDL statement, and so after its announcement. Inside the replicated
 * transaction, the sink is as the announcements so far have left it. Mapping needs a
 * transaction too, because it may convert names to this database's encoding.
 */
static void
map_relation_message(StringInfo message)
{
	Oid id = pq_getmsgint(message, sizeof(Oid));
	int head_bytes = message->cursor;
	const char *schema = pq_getmsgrawstring(message);
	const char *name = pq_getmsgrawstring(message);
	MemoryContext outer = CurrentMemoryContext;
	bool in_transaction = IsTransactionState();
	const EtlSink *sink;
	StringInfoData out;

	if (!in_transaction)
		StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(scratch);
	MemoryContextReset(scratch);
	sink = etl_worker_sink(etl_subject_name(schema, name));
	if (sink != NULL)
		schema = linitial(etl_subject_parts(sink->name));
	initStringInfo(&out);
	appendBinaryStringInfo(&out, message->data, head_bytes);
	appendBinaryStringInfo(&out, schema, (int) strlen(schema) + 1);
	appendBinaryStringInfo(&out, name, (int) strlen(name) + 1);
	pq_sendbyte(&out, pq_getmsgbyte(message)); /* the replica identity */
	remember_table(id, sink, map_columns(message, sink, &out));
	*message = out;
	PopActiveSnapshot();
	if (!in_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(outer);
}

/* Returns whether the table's sink has left or is about to pause.  Its rows may then not fit it. */
static bool
is_skipped(const Table *table)
{
	return table != NULL &&
		   (table->has_left || (table->sink != NULL && etl_sink_is_pausing(table->sink)));
}

/*
 * Removes the skipped tables from the rest of a Truncate message, in place, and returns whether any
 * other is left.  A failure is blamed on the first of those, which the retry then omits.
 */
static bool
map_truncation(StringInfo message)
{
	char *count_place = message->data + message->cursor;
	uint32 count = 0;
	int kept;

	pq_getmsgbytes(message, sizeof(count) + 1); /* and the flags */
	kept = message->cursor;
	while (message->cursor < message->len)
	{
		int from = message->cursor;
		const Table *table = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));

		if (is_skipped(table))
			continue;
		keep(message, from, &kept);
		if (count++ == 0)
			current_table = table;
	}
	message->len = kept;
	memcpy(count_place, &(uint32){pg_hton32(count)}, sizeof(count));
	return count > 0;
}

/*
 * Applies the sink's options to one message, and notes which table it is about.  Returns false
 * if it is to be skipped.
 */
static bool
map_message(StringInfo message)
{
	int type = pq_getmsgbyte(message);

	switch (type)
	{
		case LOGICAL_REP_MSG_RELATION:
			map_relation_message(message);
			break;
		case LOGICAL_REP_MSG_INSERT:
		case LOGICAL_REP_MSG_UPDATE:
		case LOGICAL_REP_MSG_DELETE:
			current_table = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));
			if (is_skipped(current_table))
				return false;
			if (current_table != NULL && current_table->left_out != NULL)
				map_row(message, current_table->left_out);
			if (type == LOGICAL_REP_MSG_UPDATE && current_sink() != NULL && pgstat_track_counts)
				updates_before = count_updates(current_table);
			break;
		case LOGICAL_REP_MSG_TRUNCATE:
			return map_truncation(message);
		case LOGICAL_REP_MSG_STREAM_START:
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("subscription \"%s\" needs streaming = off", MySubscription->name));
		default:
			break;
	}
	return true;
}

/* Takes the place of walrcv_receive: returns what that does, with data messages mapped. */
static int
receive(WalReceiverConn *connection, char **buffer, pgsocket *socket)
{
	StringInfoData message;
	int length;

	do
	{
		end_message();
		CHECK_FOR_INTERRUPTS();
		length = original_receive(connection, buffer, socket);
		if (length <= DATA_HEADER_BYTES || **buffer != DATA_MESSAGE)
			return length;
		message = (StringInfoData){.data = *buffer, .len = length, .cursor = DATA_HEADER_BYTES};
	} while (!map_message(&message));
	*buffer = message.data;
	return message.len;
}

/*
 * Takes the place of walrcv_startstreaming, and gives it the slot's real name.  That is done only
 * here, so a stream that needs receive() starts only where it is in place.
 */
static bool
start_streaming(WalReceiverConn *connection, const WalRcvStreamOptions *options)
{
	WalRcvStreamOptions real = *options;

	if (WalReceiverFunctions->walrcv_receive != receive)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("another library has replaced the receive function of subscription \"%s\"",
					   MySubscription->name));
	real.slotname = MySubscription->name;
	return original_start_streaming(connection, &real);
}

/*
 * Sets the hooks.  Call it once, in a stream's apply worker, before that connects to the
 * source.
 */
void
etl_install_apply_hooks(void)
{
	MemoryContext outer;

	Assert(IsLogicalWorker() && tables == NULL);
	if (WalReceiverFunctions == NULL)
		elog(ERROR, "the apply worker has not loaded its client library");
	outer = MemoryContextSwitchTo(ApplyContext);

	tables = etl_id_map_create();
	scratch =
		AllocSetContextCreate(ApplyContext, "etlantic relation message", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(outer);
	wrapped_functions = *WalReceiverFunctions;
	original_receive = wrapped_functions.walrcv_receive;
	wrapped_functions.walrcv_receive = receive;
	original_start_streaming = wrapped_functions.walrcv_startstreaming;
	wrapped_functions.walrcv_startstreaming = start_streaming;
	WalReceiverFunctions = &wrapped_functions;
	etl_pause_on_row_errors(current_sink);
}
