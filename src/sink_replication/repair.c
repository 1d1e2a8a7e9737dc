/*
 * Copying again just the rows that differ.
 *
 * They are read at the source, the stream passes that position, and the sink's table is locked.  A
 * row that the source has still not changed then has nothing on its way, so it can be written. What
 * the source does to it later waits for the lock.
 */
#include "postgres.h"

#include "sink/column_type.h"
#include "sink/local_writes.h"
#include "sink/naming.h"
#include "sink/owner.h"
#include "sink_replication/verify.h"
#include "store/signing.h"
#include "store/unverified_sinks.h"
#include "utils/builtins.h"

/* The stream waits while they are written. */
#define MAX_ROWS 10000

typedef struct Repair
{
	bool delete_extra;
	List *keys;
	List *differences;			 /* of each key */
	int64 counts[ETL_ROW_EQUAL]; /* of the rows that still differ */
	int64 written;
} Repair;

static void
add_row(EtlDifference difference, const char *key, bool continues, void *argument)
{
	Repair *repair = argument;

	repair->counts[difference]++;
	if (difference == ETL_ROW_EXTRA && !repair->delete_extra)
		return;
	if (list_length(repair->keys) == MAX_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("more than %d rows differ, which is too many to repair", MAX_ROWS),
				errhint("Use etl_sink_recopy()."));
	repair->keys = lappend(repair->keys, pstrdup(key));
	repair->differences = lappend_int(repair->differences, difference);
}

/* Returns each of the side's columns that the stream carries, between a prefix and a suffix. */
static List *
carried_columns(const EtlComparison *comparison, const EtlSide *side, const char *prefix,
				const char *suffix)
{
	List *texts = NIL;
	ListCell *field;
	ListCell *column;

	forboth(field, comparison->projection->shape->root.children, column, side->columns)
	{
		if (!etl_is_computed(lfirst(field)))
			texts = lappend(texts, psprintf("%s%s%s", prefix, (char *) lfirst(column), suffix));
	}
	return texts;
}

/* Inserts or updates the rows, each a list of literals.  The owner's own columns stay. */
static void
write_rows(const EtlComparison *comparison, const List *rows)
{
	const EtlSide *side = &comparison->destination;
	const char *columns = etl_join(carried_columns(comparison, side, "", ""), ", ");

	etl_execute(list_make1(psprintf(
		"INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES %s "
		"ON CONFLICT (%s) DO UPDATE SET (%s) = ROW(%s)",
		etl_table_sql(comparison->sink->name), columns, etl_join(rows, ", "), side->key_columns,
		columns, etl_join(carried_columns(comparison, side, "excluded.", ""), ", "))));
}

static void
repair_rows(const EtlComparison *comparison, void *argument)
{
	Repair *repair = argument;
	EtlSink sink = *comparison->sink;
	List *to_delete = NIL;
	List *to_write = NIL;
	EtlSavedRole saved_role;
	EtlMap *before;
	EtlMap *after;
	ListCell *key;
	ListCell *difference;

	if (comparison->projection->key == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sink %s has no key, so its rows cannot be repaired", sink.name),
				errhint("Use etl_sink_recopy()."));
	etl_find_differences(comparison, add_row, repair);
	if (repair->keys == NIL)
		return;
	before = etl_row_states(
		&comparison->source, repair->keys,
		carried_columns(comparison, &comparison->source, "format('%L', ", ") COLLATE \"C\""));
	etl_await_stream(comparison);

	saved_role = etl_switch_to_sink_owner(&sink);
	etl_write_as_stream();
	etl_execute(list_make1(
		psprintf("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE", etl_table_sql(sink.name))));
	etl_require_same_sink(comparison);
	after = etl_row_states(&comparison->source, repair->keys, NIL);
	forboth(key, repair->keys, difference, repair->differences)
	{
		const EtlRowState *row = etl_map_get(before, lfirst(key));

		if (!etl_row_is_unchanged(row, etl_map_get(after, lfirst(key))))
			continue;
		if (row != NULL)
			to_write = lappend(to_write, psprintf("(%s)", etl_join(row->more, ", ")));
		else
			to_delete = lappend(to_delete, lfirst(key));
		repair->counts[lfirst_int(difference)]--;
		repair->written++;
	}
	if (to_delete != NIL)
		etl_execute(list_make1(psprintf("DELETE FROM %s WHERE %s", comparison->destination.table,
										etl_key_condition(&comparison->destination, to_delete))));
	if (to_write != NIL)
		write_rows(comparison, to_write);
	etl_restore_role(saved_role);
}

/*
 * Verifies the named sink, and copies its missing and changed rows again.  Returns how many rows it
 * wrote or deleted.  What still differs is stored as the finding.
 */
int64
etl_repair_sink(const char *name, bool delete_extra)
{
	EtlUnverified before = etl_unverified(name);
	Repair repair = {delete_extra};

	etl_compare_sink(name, InvalidOid, repair_rows, &repair);
	etl_store_verification(name, &before, etl_describe_differences(name, repair.counts));
	etl_audit("sink_repaired", etl_sink_require(name)->subject, 0, NULL,
			  etl_detail("sink", name, "rows", psprintf(INT64_FORMAT, repair.written), NULL));
	return repair.written;
}
