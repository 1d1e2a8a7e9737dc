/* Reading and writing unverified_sinks. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "store/locks.h"
#include "store/record.h"
#include "store/unverified_sinks.h"

static EtlCursor *
rows_of(const char *sink)
{
	EtlCursor *cursor = etl_cursor("unverified_sinks_writer");

	etl_where_text(cursor, sink);
	return cursor;
}

static int64
own_transaction(void)
{
	return (int64) U64FromFullTransactionId(GetTopFullTransactionId());
}

static void
insert_row(const char *sink, int64 writer, EtlRowFinding finding)
{
	EtlRecord *record = etl_record_create("unverified_sinks");

	etl_set_text(record, "sink", sink);
	etl_set_number(record, "writer", writer);
	etl_set_text(record, "finding", finding.text);
	etl_set_bool(record, "has_own_rows", finding.has_own_rows);
	etl_record_insert(record);
}

/* Returns what is known against the sink's rows.  Before the update from 0.1.0, nothing is. */
EtlUnverified
etl_unverified(const char *sink)
{
	EtlUnverified state = {.writers = etl_id_map_create()};
	EtlCursor *cursor;
	EtlRecord *record;

	if (etl_version_mismatch() != NULL)
		return state;
	cursor = rows_of(sink);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (!etl_is_null(record, "finding"))
			state.finding = (EtlRowFinding){etl_text_of(record, "finding"),
											etl_bool_of(record, "has_own_rows")};
		else
		{
			*etl_id_map_slot(state.writers, etl_number_of(record, "writer")) = state.writers;
			state.was_written = true;
		}
	}
	return state;
}

/* Notes that this transaction writes to the sink, unless that is noted already. */
void
etl_store_local_write(const char *sink)
{
	EtlCursor *cursor = rows_of(sink);

	etl_where_number(cursor, BTEqualStrategyNumber, own_transaction());
	if (!etl_cursor_finds(cursor))
		insert_row(sink, own_transaction(), (EtlRowFinding){NULL});
}

/*
 * Stores a verification's finding.  "before" is the state when it began, so later writes stay
 * unverified.
 */
void
etl_store_verification(const char *sink, const EtlUnverified *before, EtlRowFinding finding)
{
	EtlCursor *cursor;
	EtlRecord *record;

	if (!before->was_written && etl_same_text(before->finding.text, finding.text))
		return;
	etl_lock(ETL_LOCK_UNVERIFIED, hash_bytes((const unsigned char *) sink, (int) strlen(sink)));
	cursor = rows_of(sink);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (!etl_is_null(record, "finding") ||
			etl_id_map_get(before->writers, etl_number_of(record, "writer")) != NULL)
			etl_cursor_delete(cursor);
	}
	if (finding.text != NULL)
		insert_row(sink, 0, finding);
}

/* Returns whether the sink has, or may have, rows or values that its source does not. */
bool
etl_sink_may_have_own_rows(const char *sink)
{
	EtlUnverified state = etl_unverified(sink);

	return state.was_written || state.finding.has_own_rows;
}
