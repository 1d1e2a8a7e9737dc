/* Writing and reading checkpoints. */
#include "postgres.h"

#include "access/stratnum.h"
#include "port/pg_bswap.h"
#include "store/checkpoints.h"
#include "store/signing.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* Row security needs a subject.  No version has the number 0 that goes with this one. */
#define ROWS_SUBJECT "etlantic://pruned-rows"

/* A row checkpoint has each row's id, in network order, and signature. */
#define PRUNED_ROW_LENGTH (sizeof(uint64) + ETL_HASH_LENGTH)

/* Returns false until the extension is updated from 0.1.0, whose checkpoints forget nothing. */
static bool
can_forget(void)
{
	return get_attnum(etl_store_relation("checkpoint_log"), "absent_since") != InvalidAttrNumber;
}

/*
 * Appends the checkpoint for a list of EtlPrunedVersion.  They are consecutive versions of a
 * subject, and end with number "last".  "absent_since" is 0, unless the subject is forgotten.
 */
void
etl_checkpoint_store(const char *subject, int32 last, const List *versions,
					 TimestampTz absent_since)
{
	EtlRecord *record = etl_record_create("checkpoint_log");
	StringInfoData out;
	ListCell *cell;

	Assert(versions != NIL && list_length(versions) <= last);
	initStringInfo(&out);
	foreach(cell, versions)
	{
		const EtlPrunedVersion *pruned = lfirst(cell);

		etl_put_int(&out, pruned->id);
		etl_put_int(&out, pruned->lane);
		etl_put_hash(&out, &pruned->signature);
	}
	etl_set_text(record, "subject", subject);
	etl_set_number(record, "first_version", last - list_length(versions) + 1);
	etl_set_number(record, "last_version", last);
	etl_set_bytes(record, "remnants", etl_bytes_of(&out));
	etl_set_optional_number(record, "absent_since", absent_since);
	etl_evidence_append(record);
}

/* Returns the pruned versions of the one checkpoint that ends with "last", or NIL. */
static List *
read_checkpoint(const char *subject, int32 last, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor("checkpoint_log_subject");
	List *versions = NIL;
	EtlRecord *record;

	cursor->snapshot = snapshot;
	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTEqualStrategyNumber, last);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return NIL;
	for (EtlBytes in = etl_bytes_in(record, "remnants"); in.length > 0;)
	{
		EtlPrunedVersion *pruned = palloc(sizeof(EtlPrunedVersion));

		pruned->id = etl_get_int(&in);
		pruned->lane = etl_get_int(&in);
		pruned->signature = etl_get_hash(&in);
		versions = lappend(versions, pruned);
	}
	etl_cursor_close(cursor);
	return versions;
}

/*
 * Returns the unbroken run of pruned versions that ends with number "last", oldest first,
 * across any number of checkpoints.  Returns NIL unless a checkpoint ends with that version.
 */
List *
etl_pruned_through(const char *subject, int32 last, Snapshot snapshot)
{
	List *versions = NIL;
	List *runs = NIL;
	List *run;

	for (; last > 0 && (run = read_checkpoint(subject, last, snapshot)) != NIL;
		 last -= list_length(run))
		runs = lappend(runs, run);
	for (int i = list_length(runs) - 1; i >= 0; i--)
		versions = list_concat(versions, list_nth(runs, i));
	return versions;
}

/*
 * Sets the signature of a pruned version.  Returns false unless a checkpoint ends with that
 * version.
 */
bool
etl_pruned_signature(const char *subject, int32 version, EtlHash *signature)
{
	const List *versions = read_checkpoint(subject, version, SnapshotSelf);

	if (versions != NIL)
		*signature = ((EtlPrunedVersion *) llast(versions))->signature;
	return versions != NIL;
}

/* Returns true if any version of any subject has been pruned. */
bool
etl_has_checkpoints(void)
{
	return etl_cursor_finds(etl_cursor("checkpoint_log_pkey"));
}

/* Returns the time since which a checkpoint's subject was absent if it forgot it, and else 0. */
TimestampTz
etl_checkpoint_absent_since(EtlRecord *record)
{
	return can_forget() ? etl_number_of(record, "absent_since") : 0;
}

/*
 * Returns true if a subject was forgotten with this version, and then sets "forgotten".  0 stands
 * for the last version that was pruned.
 */
bool
etl_find_forgotten(const char *subject, int32 version, EtlForgotten *forgotten)
{
	EtlCursor *cursor = etl_cursor("checkpoint_log_subject");
	const List *versions = NIL;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, subject);
	if (version != 0)
		etl_where_number(cursor, BTEqualStrategyNumber, version);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return false;
	forgotten->version = (int32) etl_number_of(record, "last_version");
	forgotten->absent_since = etl_checkpoint_absent_since(record);
	etl_cursor_close(cursor);
	if (forgotten->absent_since != 0)
		versions = read_checkpoint(subject, forgotten->version, SnapshotSelf);
	if (versions != NIL)
		forgotten->last = *(EtlPrunedVersion *) llast(versions);
	return versions != NIL;
}

/*
 * Returns a map from each subject that a pattern matches and that was ever forgotten, to an int32:
 * the last version with which it was.  Returns NULL if there is no such subject.
 */
EtlMap *
etl_forgotten_subjects(const char *pattern)
{
	EtlCursor *cursor = etl_cursor("checkpoint_log_subject");
	EtlMap *forgotten = NULL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *subject = etl_text_of(record, "subject");
		int32 *version;

		if (etl_checkpoint_absent_since(record) == 0 ||
			!etl_pattern_matches(pattern, etl_subject_unquoted(subject)))
			continue;
		if (forgotten == NULL)
			forgotten = etl_map_create(64);
		*etl_map_slot(forgotten, subject) = version = palloc(sizeof(int32));
		*version = (int32) etl_number_of(record, "last_version");
	}
	return forgotten;
}

/* Appends the checkpoint for consecutive rows of one lane of a signed table. */
void
etl_row_checkpoint_store(const char *table, const EtlPrunedVersion *rows, int count)
{
	EtlRecord *record = etl_record_create("checkpoint_log");
	StringInfoData out;

	Assert(count > 0 && rows[0].lane == rows[count - 1].lane);
	initStringInfo(&out);
	for (int i = 0; i < count; i++)
	{
		uint64 id = pg_hton64((uint64) rows[i].id);

		appendBinaryStringInfo(&out, (const char *) &id, sizeof(id));
		etl_put_hash(&out, &rows[i].signature);
	}
	etl_set_text(record, "subject", ROWS_SUBJECT);
	etl_set_number(record, "first_version", 0);
	etl_set_number(record, "last_version", 0);
	etl_set_bytes(record, "remnants", etl_bytes_of(&out));
	etl_set_text(record, "pruned_table", table);
	etl_set_number(record, "pruned_lane", rows[0].lane);
	etl_set_number(record, "pruned_id", rows[count - 1].id);
	etl_evidence_append(record);
}

/*
 * Returns an EtlPrunedVersion for each pruned row of a table's lane that lies between the stored
 * rows with the ids "after" and "before", oldest first.  A damaged checkpoint raises no error, as
 * verification may read it before it has checked it.
 */
List *
etl_pruned_rows(const char *table, int64 lane, int64 after, int64 before, Snapshot snapshot)
{
	EtlCursor *cursor;
	EtlRecord *record;
	List *rows = NIL;

	if (after + 1 >= before || !can_forget())
		return NIL;
	cursor = etl_cursor("checkpoint_log_rows");
	cursor->snapshot = snapshot;
	etl_where_text(cursor, table);
	etl_where_number(cursor, BTEqualStrategyNumber, lane);
	etl_where_number(cursor, BTGreaterStrategyNumber, after);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlBytes in;

		if (etl_number_of(record, "pruned_id") >= before)
		{
			etl_cursor_close(cursor);
			break;
		}
		in = etl_bytes_in(record, "remnants");
		for (size_t at = 0; at + PRUNED_ROW_LENGTH <= in.length; at += PRUNED_ROW_LENGTH)
		{
			EtlPrunedVersion *row = palloc(sizeof(EtlPrunedVersion));
			uint64 id;

			memcpy(&id, in.data + at, sizeof(id));
			memcpy(&row->signature, in.data + at + sizeof(id), ETL_HASH_LENGTH);
			row->id = (int64) pg_ntoh64(id);
			row->lane = lane;
			rows = lappend(rows, row);
		}
	}
	return rows;
}

/* Returns true if a row checkpoint stands for any row of a table. */
bool
etl_has_pruned_rows(const char *table)
{
	EtlCursor *cursor;

	if (!can_forget())
		return false;
	cursor = etl_cursor("checkpoint_log_rows");
	etl_where_text(cursor, table);
	return etl_cursor_finds(cursor);
}

/*
 * Returns the signature of the row before this one in its lane, or all zeros.  "stored" is the last
 * row before it that is not pruned, or all zeros.  Sets "is_pruned" if the result is not that
 * one's.
 */
EtlHash
etl_signature_before(EtlRecord *record, const EtlPrunedVersion *stored, bool *is_pruned)
{
	const List *gap =
		etl_pruned_rows(RelationGetRelationName(record->table), etl_number_of(record, "lane"),
						stored->id, etl_number_of(record, "id"), SnapshotSelf);

	*is_pruned = gap != NIL;
	return gap != NIL ? ((EtlPrunedVersion *) llast(gap))->signature : stored->signature;
}
