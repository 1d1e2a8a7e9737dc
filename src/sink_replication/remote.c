/* Queries at a source, through the server's own replication client. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/copy.h"
#include "executor/tuptable.h"
#include "inspect/catalog.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "model/bytes.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "replication/walreceiver.h"
#include "sink_replication/remote.h"
#include "storage/latch.h"
#include "utils/builtins.h"

#define MAX_COLUMNS 8

static WalReceiverConn *connection;

/* The COPY in progress. */
static struct
{
	char *data;
	int length;
	bool ended;
	bool *source_failed;
} incoming;

static void
connect_to(const char *conninfo)
{
	char *error;

	load_file("libpqwalreceiver", false);
	if ((connection = etl_walrcv_connect(conninfo, "etlantic", &error)) == NULL)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("could not connect to the source: %s", error));

	/* With row security off, a policy gives an error and never a partial copy. */
	etl_remote_query(0, "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; "
						"SET lock_timeout = 0; SET row_security = off; SET bytea_output = hex; "
						"SET client_min_messages = error; SET lc_monetary = 'C'; "
						"SET default_transaction_read_only = off; "
						"SET default_transaction_isolation = 'read committed'");
}

/*
 * Connects to the subscription's source, in place of any open connection, and checks that it
 * has the publication.  A NULL "conninfo" means the stored one.  The connection lives in the
 * current memory context.
 */
void
etl_remote_open(const EtlSubscription *subscription, const char *conninfo)
{
	if (subscription->database != etl_database_identity())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database is a copy of the one that subscribed"));
	etl_remote_close();
	connect_to(conninfo != NULL ? conninfo : etl_connection_subscription(subscription)->conninfo);
	if (etl_remote_query(1, psprintf("SELECT 1 FROM etlantic.sink_publications WHERE name = '%s'",
									 subscription->publication)) == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the source publishes nothing as \"%s\"", subscription->publication),
				errhint("Call etl_sink_publish() there."));
}

/* Closes the connection, if one is open. */
void
etl_remote_close(void)
{
	WalReceiverConn *open = connection;

	connection = NULL;
	if (open != NULL)
		walrcv_disconnect(open);
}

static List *
rows_of(WalRcvExecResult *result, int columns)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(result->tupledesc, &TTSOpsMinimalTuple);
	List *rows = NIL;

	while (tuplestore_gettupleslot(result->tuplestore, true, false, slot))
	{
		List *row = NIL;

		slot_getallattrs(slot);
		for (int i = 0; i < columns; i++)
			row =
				lappend(row, slot->tts_isnull[i] ? NULL : TextDatumGetCString(slot->tts_values[i]));
		rows = lappend(rows, row);
	}
	ExecDropSingleTupleTableSlot(slot);
	return rows;
}

/* An error without a SQLSTATE is the client library's own. */
static bool
ends_connection(int sqlstate)
{
	return sqlstate == 0 || ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_CONNECTION_EXCEPTION ||
		   ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_OPERATOR_INTERVENTION;
}

/*
 * Runs a query at the source, and returns NULL or the first line of its error.  Unless "rows"
 * is NULL, it gets the result as etl_remote_query() returns it.  Only a lost connection is
 * raised.
 */
const char *
etl_remote_try(const char *query, int columns, List **rows)
{
	Oid types[MAX_COLUMNS];
	WalRcvExecResult *result;
	const char *error = NULL;

	Assert(connection != NULL && columns <= MAX_COLUMNS);
	for (int i = 0; i < MAX_COLUMNS; i++)
		types[i] = TEXTOID;
	result = walrcv_exec(connection, query, Min(columns, MAX_COLUMNS), types);
	if (result->status == WALRCV_ERROR)
		error = pnstrdup(result->err, strcspn(result->err, "\n"));
	else if (rows != NULL)
		*rows = result->status == WALRCV_OK_TUPLES ? rows_of(result, columns) : NIL;
	if (error != NULL && ends_connection(result->sqlstate))
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("lost the connection to the source: %s", error));
	walrcv_clear_result(result);
	return error;
}

/*
 * Runs a query with so many columns at the source, and raises any error.  Returns its rows,
 * each a list of strings, any of which can be NULL.
 */
List *
etl_remote_query(int columns, const char *query)
{
	List *rows = NIL;
	const char *error = etl_remote_try(query, columns, &rows);

	if (error != NULL)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_EXCEPTION), errmsg("the source said: %s", error));
	return rows;
}

/* Waits until there is COPY data to read, or the COPY has ended. */
static void
receive_more(void)
{
	while (incoming.length == 0 && !incoming.ended)
	{
		pgsocket socket = PGINVALID_SOCKET;

		CHECK_FOR_INTERRUPTS();
		*incoming.source_failed = true;
		incoming.length = walrcv_receive(connection, &incoming.data, &socket);
		*incoming.source_failed = false;
		incoming.ended = incoming.length < 0;
		if (incoming.length != 0)
			continue;
		WaitLatchOrSocket(MyLatch, WL_SOCKET_READABLE | WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, socket,
						  -1, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
}

/*
 * The data source of COPY FROM: fills the buffer with "least" to "most" bytes, or fewer at the
 * end, and returns their number.
 */
static int
read_copy_data(void *buffer, int least, int most)
{
	int filled = 0;

	while (filled < least)
	{
		int taken;

		receive_more();
		if (incoming.ended)
			break;
		taken = Min(incoming.length, most - filled);
		memcpy((char *) buffer + filled, incoming.data, taken);
		incoming.data += taken;
		incoming.length -= taken;
		filled += taken;
	}
	return filled;
}

/*
 * Runs a COPY TO STDOUT at the source, and inserts its rows into these columns of a local
 * table.  After an error, "source_failed" tells whether it was the source's.
 */
void
etl_remote_copy(const char *query, Oid relid, List *columns, bool *source_failed)
{
	Relation table = table_open(relid, RowExclusiveLock);
	ParseState *parse = make_parsestate(NULL);
	CopyFromState copy;

	/* The connection has this database's encoding, and COPY would assume our client's. */
	List *options = list_make1(
		makeDefElem("encoding", (Node *) makeString(pstrdup(GetDatabaseEncodingName())), -1));

	*source_failed = true;
	etl_remote_query(0, query);
	incoming.length = 0;
	incoming.ended = false;
	incoming.source_failed = source_failed;
	*source_failed = false;

	addRangeTableEntryForRelation(parse, table, RowExclusiveLock, NULL, false, false);
	copy = BeginCopyFrom(parse, table, NULL, NULL, false, read_copy_data, columns, options);
	CopyFrom(copy);
	EndCopyFrom(copy);
	table_close(table, NoLock);
}
