/* Writing and reading checkpoints. */
#include "postgres.h"

#include "access/stratnum.h"
#include "model/map.h"
#include "store/checkpoints.h"
#include "store/signing.h"
#include "utils/snapmgr.h"

/*
 * Appends the checkpoint for a list of EtlPrunedVersion.  They are consecutive versions of a
 * subject, and end with number "last".
 */
void
etl_checkpoint_store(const char *subject, int32 last, const List *versions)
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

/*
 * Deletes each row of the table "shapes" whose digest is in no row of the tables "users".
 * The caller has locked out their writers.
 */
void
etl_drop_unused_shapes(const char *shapes, const List *users)
{
	EtlMap *used = etl_map_create(64);
	EtlCursor *cursor;
	EtlRecord *record;
	ListCell *cell;

	foreach(cell, users)
	{
		for (cursor = etl_cursor(lfirst(cell)); (record = etl_cursor_next(cursor)) != NULL;)
		{
			EtlHash digest = etl_hash_of(record, "digest");
			char *key = etl_hex(digest.bytes, ETL_HASH_LENGTH);

			if (etl_map_get(used, key) == NULL)
				etl_map_add(used, key);
			else
				pfree(key);
		}
	}
	for (cursor = etl_cursor(shapes); (record = etl_cursor_next(cursor)) != NULL;)
	{
		EtlHash digest = etl_hash_of(record, "digest");

		if (etl_map_get(used, etl_hex(digest.bytes, ETL_HASH_LENGTH)) == NULL)
			etl_cursor_delete(cursor);
	}
}
