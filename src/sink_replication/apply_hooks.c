/*
 * Two hooks in a stream's apply worker: one rewrites messages, and one notices a row that
 * fails.
 *
 * PostgreSQL matches columns by name, and fails on one that the table lacks.  A publication's
 * column list is no way round that: it cannot rename, cannot apply to rows that are already
 * held, and makes the source's own statements fail.  So the worker's receive function is
 * wrapped, and applies "exclude" and "rename" to each message.
 *
 * On an error the worker would log it, exit, and meet the same row again.  The log is the one
 * place where an extension hears of that, and the wrapper knows whose row it was, so the log
 * hook pauses that table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "model/map.h"
#include "port/pg_bswap.h"
#include "replication/logicalproto.h"
#include "replication/logicalworker.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "sink/follow.h"
#include "sink/naming.h"
#include "sink_replication/apply.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream.h"
#include "store/announcements.h"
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
	char *subject;
	Bitmapset *left_out; /* the positions of its excluded columns */
} Table;

static emit_log_hook_type previous_hook;
static WalReceiverFunctionsType wrapped_functions;
static walrcv_receive_fn original_receive;
static EtlIdMap *tables;		   /* by the source's OID */
static const Table *current_table; /* whose message is being applied, or NULL */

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

/*
 * Returns whether an error says nothing about the row, so that the next worker may well get
 * past it.
 */
static bool
is_transient(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Pauses a sink for a row that failed, with the error in its proposal. */
static void
hold(EtlSink *sink, void *error)
{
	EtlProposal *proposal;

	if (sink->pending != 0 && !etl_replica_waits_because(sink, ETL_REASON_FAILED_ROW))
	{
		etl_proposal_close(sink->pending, ETL_PROPOSAL_SUPERSEDED);
		sink->pending = 0;
	}
	proposal = etl_replica_proposal(sink, NULL);
	proposal->reason = ETL_REASON_FAILED_ROW;
	proposal->error = etl_describe_error(error);
	etl_replica_pause(sink, proposal, ETL_REPLICA_HELD);
}

/*
 * The log hook.  If the worker is exiting for an error in a table's row, it pauses that table
 * and does not return.  Outside a transaction, an error is logged only by the handler that is
 * about to exit.
 */
static void
on_log(ErrorData *message)
{
	const char *table = current_table != NULL ? current_table->subject : NULL;
	ErrorData *error;

	if (message->elevel != ERROR || table == NULL || IsTransactionOrTransactionBlock() ||
		is_transient(message->sqlerrcode))
	{
		if (previous_hook != NULL)
			previous_hook(message);
		return;
	}
	emit_log_hook = previous_hook;
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	EmitErrorReport();
	FlushErrorState();

	/* Whoever has a lock that we need may be waiting for us to exit. */
	InterruptHoldoffCount = 0;
	etl_stop_stream(table, hold, error);
}

static void
remember_table(Oid id, const char *subject, const Bitmapset *left_out)
{
	MemoryContext outer = MemoryContextSwitchTo(ApplyContext);
	Table **table = (Table **) etl_id_map_slot(tables, id);

	if (*table == NULL)
		*table = palloc(sizeof(Table));
	else
	{
		pfree((*table)->subject);
		bms_free((*table)->left_out);
	}
	**table = (Table){pstrdup(subject), bms_copy(left_out)};
	MemoryContextSwitchTo(outer);
}

/*
 * Replaces a Relation message with one that has the sink's columns.  The source describes a
 * table again after each DDL statement, and so after its announcement. Inside the replicated
 * transaction, the sink is as the announcements so far have left it. Mapping needs a
 * transaction too, because it may convert names to this database's encoding.
 */
static void
map_relation_message(StringInfo message)
{
	Oid id = pq_getmsgint(message, sizeof(Oid));
	const char *schema = pq_getmsgrawstring(message);
	const char *name = pq_getmsgrawstring(message);
	MemoryContext outer = CurrentMemoryContext;
	bool in_transaction = IsTransactionState();
	const char *subject;
	StringInfoData out;

	if (!in_transaction)
		StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(scratch);
	MemoryContextReset(scratch);
	subject = etl_subject_name(schema, name);
	pq_getmsgbyte(message); /* the replica identity */
	initStringInfo(&out);
	appendBinaryStringInfo(&out, message->data, message->cursor);
	remember_table(id, subject, map_columns(message, etl_sink_find(subject), &out));
	*message = out;
	PopActiveSnapshot();
	if (!in_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(outer);
}

/* Applies the sink's options to one message, and notes which table it is about. */
static void
map_message(StringInfo message)
{
	switch (pq_getmsgbyte(message))
	{
		case LOGICAL_REP_MSG_RELATION:
			map_relation_message(message);
			break;
		case LOGICAL_REP_MSG_INSERT:
		case LOGICAL_REP_MSG_UPDATE:
		case LOGICAL_REP_MSG_DELETE:
			current_table = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));
			if (current_table != NULL && current_table->left_out != NULL)
				map_row(message, current_table->left_out);
			break;
		case LOGICAL_REP_MSG_TRUNCATE:
			/* Blame a failed TRUNCATE on its first table, which follows the count and the flags.
			 * The retry omits that table. */
			pq_getmsgbytes(message, sizeof(int32) + 1);
			current_table = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));
			break;
		case LOGICAL_REP_MSG_STREAM_START:
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("subscription \"%s\" needs streaming = off", MySubscription->name));
		default:
			break;
	}
}

/* Takes the place of walrcv_receive: returns what that does, with data messages mapped. */
static int
receive(WalReceiverConn *connection, char **buffer, pgsocket *socket)
{
	StringInfoData message;
	int length;

	current_table = NULL;
	length = original_receive(connection, buffer, socket);
	if (length <= DATA_HEADER_BYTES || **buffer != DATA_MESSAGE)
		return length;
	message = (StringInfoData){.data = *buffer, .len = length, .cursor = DATA_HEADER_BYTES};
	map_message(&message);
	*buffer = message.data;
	return message.len;
}

/*
 * Sets both hooks.  Call it once, in a stream's apply worker, before that connects to the
 * source.
 */
void
etl_install_apply_hooks(void)
{
	MemoryContext outer;

	Assert(IsLogicalWorker() && tables == NULL);
	if (WalReceiverFunctions == NULL)
		return;
	outer = MemoryContextSwitchTo(ApplyContext);

	tables = etl_id_map_create();
	scratch =
		AllocSetContextCreate(ApplyContext, "etlantic relation message", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(outer);
	wrapped_functions = *WalReceiverFunctions;
	original_receive = wrapped_functions.walrcv_receive;
	wrapped_functions.walrcv_receive = receive;
	WalReceiverFunctions = &wrapped_functions;
	previous_hook = emit_log_hook;
	emit_log_hook = on_log;
}
