/*
 * Seeing each message of a stream just before the apply worker does.
 *
 * PostgreSQL matches columns by name, and fails on one that the table lacks.  A
 * publication's column list is no way round that: it cannot rename, cannot
 * apply to rows that are already held, and makes the source's own statements
 * fail.  So the worker's receive function is wrapped, which also tells whose row
 * an error is about.  Other subscriptions' workers are left alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "model/map.h"
#include "replication/logicalproto.h"
#include "replication/logicalworker.h"
#include "replication/walreceiver.h"
#include "replication/worker_internal.h"
#include "sink_replication/announcement.h"
#include "sink_replication/apply.h"
#include "sink_replication/stream.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* Of an XLogData message: its type, two positions and a time. */
#define DATA_MESSAGE 'w'
#define DATA_HEADER_BYTES 25

typedef struct Table
{
	char *subject;
	Bitmapset *left_out;
} Table;

static bool preloaded;
static WalReceiverFunctionsType tapped_functions;
static walrcv_receive_fn receive_untapped;
static EtlIdMap *tables; /* by the source's OID */
static const Table *in_hand;

/* Has the last message that described a table. */
static MemoryContext scratch;

bool
etl_can_map_columns(void)
{
	return preloaded;
}

const char *
etl_table_in_hand(void)
{
	return in_hand != NULL ? in_hand->subject : NULL;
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
 * The source describes a table again after each DDL statement, and so after its announcement.
 * Inside the replicated transaction, the sink is as the announcements so far have left it.
 * Mapping needs a transaction too, because it may convert names to this database's encoding.
 */
static void
take_description(StringInfo message)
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
	remember_table(id, subject, etl_map_columns(message, etl_sink_find(subject), &out));
	*message = out;
	PopActiveSnapshot();
	if (!in_transaction)
		CommitTransactionCommand();
	MemoryContextSwitchTo(outer);
}

static void
take_message(StringInfo message)
{
	switch (pq_getmsgbyte(message))
	{
		case LOGICAL_REP_MSG_RELATION:
			take_description(message);
			break;
		case LOGICAL_REP_MSG_INSERT:
		case LOGICAL_REP_MSG_UPDATE:
		case LOGICAL_REP_MSG_DELETE:
			in_hand = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));
			if (in_hand != NULL && in_hand->left_out != NULL)
				etl_map_row(message, in_hand->left_out);
			break;
		case LOGICAL_REP_MSG_TRUNCATE:
			/* After the count and the flags.  Once the first is held, the second is the first. */
			pq_getmsgbytes(message, sizeof(int32) + 1);
			in_hand = etl_id_map_get(tables, pq_getmsgint(message, sizeof(Oid)));
			break;
		case LOGICAL_REP_MSG_STREAM_START:
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("subscription \"%s\" needs streaming = off", MySubscription->name));
		default:
			break;
	}
}

static int
receive(WalReceiverConn *connection, char **buffer, pgsocket *socket)
{
	StringInfoData message;
	int length;

	in_hand = NULL;
	length = receive_untapped(connection, buffer, socket);
	if (length <= DATA_HEADER_BYTES || **buffer != DATA_MESSAGE)
		return length;
	message = (StringInfoData){.data = *buffer, .len = length, .cursor = DATA_HEADER_BYTES};
	take_message(&message);
	*buffer = message.data;
	return message.len;
}

static void
tap(void)
{
	MemoryContext outer = MemoryContextSwitchTo(ApplyContext);

	tables = etl_id_map_create();
	scratch = AllocSetContextCreate(ApplyContext, "etlantic tap", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(outer);
	tapped_functions = *WalReceiverFunctions;
	receive_untapped = tapped_functions.walrcv_receive;
	tapped_functions.walrcv_receive = receive;
	WalReceiverFunctions = &tapped_functions;
	etl_watch_for_refusals();
}

/* A worker reads its subscription in a transaction of its own, before it connects. */
static void
on_transaction(XactEvent event, void *argument)
{
	static bool looked;

	if (event != XACT_EVENT_PRE_COMMIT || looked || !IsLogicalWorker() || MySubscription == NULL)
		return;
	looked = true;
	if (WalReceiverFunctions != NULL && etl_is_stream_name(MySubscription->name) &&
		etl_installed() && etl_stream_find(MySubscription->name) != NULL)
		tap();
}

void
etl_tap_init(void)
{
	preloaded = process_shared_preload_libraries_in_progress;
	if (preloaded)
		RegisterXactCallback(on_transaction, NULL);
}
