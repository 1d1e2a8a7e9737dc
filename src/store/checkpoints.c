/* Writing and reading checkpoints. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/checkpoints.h"
#include "store/signing.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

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
	/* The table lacks the column until the extension is updated from 0.1.0. */
	if (get_attnum(RelationGetRelid(record->table), "absent_since") == InvalidAttrNumber)
		return 0;
	return etl_number_of(record, "absent_since");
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
