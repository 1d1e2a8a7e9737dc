/* Setting up a comparison of a sink with its source, and the queries that both sides run. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "sink/ddl.h"
#include "sink/naming.h"
#include "sink_replication/comparison.h"
#include "sink_replication/remote.h"
#include "sink_replication/stream.h"
#include "store/locks.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define POLL_MS 5

/* No stream waits for this barrier.  It only has the source flush its WAL and send it. */
#define IDLE_BARRIER (-1)

/*
 * For each column: its name; its type under any domain, with and without a modifier; whether its
 * operators are built in; and whether a value from elsewhere can print differently in it.
 */
#define COLUMNS_QUERY                                                                              \
	"SELECT ARRAY[attname::text, format_type(b.oid, greatest(atttypmod, t.typtypmod)), "           \
	"format_type(b.oid, -1), (t.typtype = 'e' OR is_builtin AND b.typcategory <> 'A')::text, "     \
	"(is_builtin AND b.typname !~ '^_?(text|varchar|int[248])$')::text] "                          \
	"FROM pg_attribute JOIN pg_type t ON t.oid = atttypid "                                        \
	"JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid), "                        \
	"LATERAL (SELECT b.typnamespace = 'pg_catalog'::regnamespace AND b.typname !~ '^_?reg') "      \
	"f (is_builtin) WHERE attrelid = %s::regclass AND attnum > 0"

/* A row of COLUMNS_QUERY. */
typedef struct Column
{
	const char *sql;
	const char *type;
	const char *bare_type;
	bool is_ordered;
	bool reformats;
} Column;

/* A query of the sink's table, and then its result. */
typedef struct LocalQuery
{
	const EtlSide *side;
	const char *text;
	List *rows;
} LocalQuery;

/* Returns the values in the text of a text[], such as a key. */
List *
etl_key_values(const char *key)
{
	return etl_text_list(OidInputFunctionCall(F_ARRAY_IN, unconstify(char *, key), TEXTOID, -1));
}

static const char *
array_literal(const List *texts)
{
	return quote_literal_cstr(OidOutputFunctionCall(F_ARRAY_OUT, etl_text_array(texts)));
}

static void
query_destination(void *argument)
{
	LocalQuery *query = argument;

	etl_switch_role(query->side->reader, query->side->options);
	query->rows = etl_query_texts(query->text, NIL);
}

/*
 * Runs a query whose one column is a text[], and returns a list of strings for each row.  A query
 * of the sink is rolled back, which gives up its locks.
 */
List *
etl_side_query(const EtlSide *side, const char *query)
{
	LocalQuery local = {side, query};
	List *rows = NIL;
	ListCell *cell;

	if (side->is_source)
	{
		foreach(cell, etl_remote_query(1, query))
			rows = lappend(rows, etl_key_values(linitial((List *) lfirst(cell))));
		return rows;
	}
	etl_run_and_undo(query_destination, &local);
	foreach(cell, local.rows)
		rows = lappend(rows, etl_key_values(lfirst(cell)));
	return rows;
}

static const char *
text_key_condition(const EtlSide *side, const List *keys)
{
	return psprintf("%s IN (SELECT unnest(%s::text[]))", side->key, array_literal(keys));
}

/* Returns a condition for the rows that have one of these keys. */
const char *
etl_key_condition(const EtlSide *side, const List *keys)
{
	List **values = palloc0(sizeof(List *) * (list_length(side->key_types) + 1));
	List *arrays = NIL;
	ListCell *cell;
	ListCell *value;

	if (!side->is_ordered)
		return text_key_condition(side, keys);
	foreach(cell, keys)
	{
		foreach(value, etl_key_values(lfirst(cell)))
			values[foreach_current_index(value)] =
				lappend(values[foreach_current_index(value)], lfirst(value));
	}
	foreach(cell, side->key_types)
		arrays = lappend(arrays, psprintf("unnest(%s::%s[])",
										  array_literal(values[foreach_current_index(cell)]),
										  (char *) lfirst(cell)));
	return psprintf("(%s) IN (SELECT %s)", side->key_columns, etl_join(arrays, ", "));
}

/*
 * Returns a map from those of the keys that the side has to their EtlRowState.  "more" is a list
 * of text expressions.
 */
EtlMap *
etl_row_states(const EtlSide *side, const List *keys, const List *more)
{
	EtlMap *states = etl_map_create(list_length(keys));
	StringInfoData select;
	const char *condition;
	ListCell *cell;

	initStringInfo(&select);
	appendStringInfo(&select, "SELECT ARRAY[%s, sum(%s)::text, sum(xmin::text::bigint)::text",
					 side->key, side->row_hash);
	foreach(cell, more)
		appendStringInfo(&select, ", min(%s)", (char *) lfirst(cell));
	appendStringInfo(&select, "] FROM %s WHERE", side->table);

	/* A key of the sink's may be no value of the source's type, which can be narrower. */
	condition = etl_key_condition(side, keys);
	if (side->is_source && side->is_ordered &&
		etl_remote_try(psprintf("SELECT FROM %s WHERE %s LIMIT 0", side->table, condition), 0,
					   NULL) != NULL)
		condition = text_key_condition(side, keys);
	foreach(cell,
			etl_side_query(side, psprintf("%s %s GROUP BY %s", select.data, condition, side->key)))
	{
		const List *row = lfirst(cell);
		EtlRowState *state = palloc(sizeof(EtlRowState));

		*state = (EtlRowState){lsecond(row), lthird(row), list_copy_tail(row, 3)};
		*etl_map_slot(states, linitial(row)) = state;
	}
	return states;
}

/* Returns whether two looks at one side found a row as it was, or found none both times. */
bool
etl_row_is_unchanged(const EtlRowState *before, const EtlRowState *after)
{
	if (before == NULL || after == NULL)
		return before == after;
	return strcmp(before->version, after->version) == 0 && strcmp(before->hash, after->hash) == 0;
}

/* Returns the sink as it is now, or raises an error unless its stream is loading it. */
static EtlSink *
flowing_sink(const char *name)
{
	EtlSink *sink;

	AcceptInvalidationMessages();
	sink = etl_sink_require(name);
	if (sink->replica.subscription == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("sink %s is not loaded by replication", name));
	if (sink->replica.phase != ETL_REPLICA_FLOWING || sink->pending != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s is paused or being copied, so it cannot be compared", name),
				errhint("The view etlantic.sinks gives the reason."));
	return sink;
}

/* Returns whether the sink has all that its source committed up to this position. */
static bool
has_passed(const char *name, XLogRecPtr position)
{
	const EtlStream *stream = etl_stream_find(flowing_sink(name)->replica.stream);

	/* The stream may have got there by leaving the sink behind. */
	return stream != NULL && Max(stream->applied, etl_stream_worker(stream).received) > position &&
		   etl_same_text(flowing_sink(name)->replica.stream, stream->name);
}

static void
await_stream(const EtlSubscription *subscription, const char *name)
{
	const List *row =
		linitial(etl_remote_query(2, psprintf("SELECT pg_current_wal_insert_lsn() - '0/0', "
											  "etlantic.publication_barrier('%s', %d)",
											  subscription->publication, IDLE_BARRIER)));
	XLogRecPtr position = pg_strtoint64(linitial(row));
	TimestampTz start = GetCurrentTimestamp();
	int patience = etl_subscription_max_lag(subscription);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic wait", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);

	while (!has_passed(name, position))
	{
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), patience))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("sink %s has not caught up with its source within max_lag", name),
					errhint("The view etlantic.sinks gives the reason."));
		etl_sleep(POLL_MS);
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
}

/* Raises an error if the sink has paused, or has another table or shape than at the start. */
void
etl_require_same_sink(const EtlComparison *comparison)
{
	const EtlSink *sink = flowing_sink(comparison->sink->name);

	if (sink->version != comparison->sink->version || sink->relation != comparison->sink->relation)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s changed its shape while it was being compared", sink->name),
				errhint("Try again."));
}

/* Waits until the sink has all that its source has committed, for as long as "max_lag" at most. */
void
etl_await_stream(const EtlComparison *comparison)
{
	await_stream(comparison->subscription, comparison->sink->name);
	etl_require_same_sink(comparison);
}

/* Returns a map from the names of the table's columns to each Column, and sets the side's table. */
static EtlMap *
read_columns(EtlSide *side, const char *subject)
{
	const char *table = etl_table_sql(subject);
	const List *kind = linitial(etl_side_query(
		side, psprintf("SELECT ARRAY[relkind::text] FROM pg_class WHERE oid = %s::regclass",
					   quote_literal_cstr(table))));
	EtlMap *columns = etl_map_create(0);
	ListCell *cell;

	side->table = etl_same_text(linitial(kind), "p") ? table : psprintf("ONLY %s", table);
	foreach(cell, etl_side_query(side, psprintf(COLUMNS_QUERY, quote_literal_cstr(table))))
	{
		const List *row = lfirst(cell);
		Column *column = palloc(sizeof(Column));

		*column = (Column){quote_identifier(linitial(row)), lsecond(row), lthird(row),
						   etl_same_text(lfourth(row), "true"), etl_same_text(llast(row), "true")};
		*etl_map_slot(columns, linitial(row)) = column;
	}
	return columns;
}

static const Column *
require_column(EtlMap *columns, const char *name, const EtlSide *side)
{
	const Column *column = etl_map_get(columns, name);

	if (column == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the %s's table has no column %s", side->is_source ? "source" : "sink",
					   quote_identifier(name)));
	return column;
}

/* Returns whether the fast hash of a text is the same at both ends. */
static bool
hashes_agree(const EtlComparison *comparison)
{
	const char *query =
		"SELECT ARRAY[concat(getdatabaseencoding(), hashtextextended('etlantic' COLLATE \"C\", 0))]";

	return etl_same_text(
		linitial((List *) linitial(etl_side_query(&comparison->source, query))),
		linitial((List *) linitial(etl_side_query(&comparison->destination, query))));
}

static const char *
hash_of(const char *text, bool is_fast)
{
	if (is_fast)
		return psprintf("hashtextextended(%s, 0)", text);
	return psprintf(
		"('x' || left(encode(sha256(convert_to(%s, 'UTF8')), 'hex'), 16))::bit(64)::bigint", text);
}

/*
 * Writes a side's expressions.  A value is compared as the sink's column would print it.  They use
 * no cast of a user's type, because that can be a function of the table's owner.
 */
static void
describe_side(const EtlComparison *comparison, EtlSide *side, EtlMap *columns, EtlMap *sink_columns,
			  bool is_fast)
{
	const EtlProjection *projection = comparison->projection;
	EtlMap *value_of = etl_map_create(0);
	List *values = NIL;
	List *key_values = NIL;
	List *key_columns = NIL;
	const char *row;
	ListCell *cell;

	side->is_ordered = projection->key != NIL;
	foreach(cell, projection->shape->root.children)
	{
		const EtlField *field = lfirst(cell);
		const Column *target = require_column(sink_columns, field->name, &comparison->destination);
		const Column *column =
			side->is_source ? require_column(columns, etl_origin(projection, field)->name, side)
							: target;

		side->columns = etl_append_text(side->columns, column->sql);
		values = etl_append_text(values,
								 target->reformats && strcmp(target->type, column->type) != 0
									 ? psprintf("CASE WHEN %s IS NOT NULL THEN concat(%s)::%s END",
												column->sql, column->sql, target->type)
									 : column->sql);
		*etl_map_slot(value_of, field->name) = llast(values);
	}
	foreach(cell, projection->key)
	{
		const EtlField *field = lfirst(cell);
		const Column *column = etl_map_get(
			columns, side->is_source ? etl_origin(projection, field)->name : field->name);
		const char *value = etl_map_get(value_of, field->name);

		key_values = lappend(key_values, psprintf("concat(%s) COLLATE \"C\"", value));
		key_columns = etl_append_text(key_columns, column->sql);
		side->key_types = etl_append_text(side->key_types, column->bare_type);
		side->is_ordered &= column->is_ordered && strcmp(value, column->sql) == 0;
	}
	row = psprintf("ROW(%s)::text COLLATE \"C\"", etl_join(values, ", "));
	side->key = psprintf("ARRAY[%s]::text", key_values != NIL ? etl_join(key_values, ", ") : row);
	side->key_columns = etl_join(key_columns, ", ");
	side->key_hash = hash_of(side->key, is_fast);
	side->row_hash = hash_of(row, is_fast);
}

static Oid
owner_of(const EtlSink *sink)
{
	EtlSink copy = *sink;

	etl_restore_role(etl_switch_to_sink_owner(&copy));
	return copy.owner.oid;
}

static EtlComparison
begin_comparison(const char *name, Oid reader)
{
	const EtlSubscription *subscription =
		etl_subscription_find(flowing_sink(name)->replica.subscription);
	EtlComparison comparison = {subscription, .source.is_source = true};
	EtlMap *sink_columns;
	const char *problem;
	bool is_fast;

	if (subscription == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("the subscription was removed"));
	etl_remote_open(subscription, NULL);
	etl_remote_query(0, etl_printing_settings_sql());
	await_stream(subscription, name);
	comparison.sink = flowing_sink(name);
	comparison.projection = etl_project(comparison.sink->replica.schema, &comparison.sink->options);
	if ((problem = etl_sink_table_problem(comparison.sink)) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", problem));
	if (!OidIsValid(reader))
		reader = owner_of(comparison.sink);
	comparison.destination = (EtlSide){.reader = reader, .options = &comparison.sink->options};
	sink_columns = read_columns(&comparison.destination, name);
	is_fast = hashes_agree(&comparison);
	describe_side(&comparison, &comparison.destination, sink_columns, sink_columns, is_fast);
	describe_side(&comparison, &comparison.source,
				  read_columns(&comparison.source, comparison.sink->subject), sink_columns,
				  is_fast);
	return comparison;
}

/*
 * Connects to the named sink's source, waits for its stream, and calls "work".  The sink's table is
 * read as "reader", or with InvalidOid as its owner.  No connection is open afterwards.
 */
void
etl_compare_sink(const char *sink, Oid reader,
				 void (*work)(const EtlComparison *comparison, void *argument), void *argument)
{
	etl_require_read_committed("comparing a sink");
	PG_TRY();
	{
		EtlComparison comparison = begin_comparison(sink, reader);

		work(&comparison, argument);
	}
	PG_FINALLY();
	{
		etl_remote_close();
	}
	PG_END_TRY();
}
