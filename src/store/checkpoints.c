/* Writing and reading checkpoints. */
#include "postgres.h"

#include "access/stratnum.h"
#include "model/map.h"
#include "store/checkpoints.h"
#include "store/signing.h"
#include "utils/snapmgr.h"

void
etl_checkpoint_store(const char *subject, int32 last, const List *remnants)
{
	EtlRecord *record = etl_record_create("checkpoint_log");
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, remnants)
	{
		const EtlRemnant *remnant = lfirst(cell);

		etl_put_int(&out, remnant->id);
		etl_put_int(&out, remnant->lane);
		etl_put_hash(&out, &remnant->signature);
	}
	etl_set_text(record, "subject", subject);
	etl_set_number(record, "first_version", last - list_length(remnants) + 1);
	etl_set_number(record, "last_version", last);
	etl_set_bytes(record, "remnants", etl_bytes_of(&out));
	etl_evidence_append(record);
}

/* Of the one checkpoint that ends with "last". */
static List *
read_remnants(const char *subject, int32 last, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor("checkpoint_log_subject");
	List *remnants = NIL;
	EtlRecord *record;

	cursor->snapshot = snapshot;
	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTEqualStrategyNumber, last);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return NIL;
	for (EtlBytes in = etl_bytes_in(record, "remnants"); in.length > 0;)
	{
		EtlRemnant *remnant = palloc(sizeof(EtlRemnant));

		remnant->id = etl_get_int(&in);
		remnant->lane = etl_get_int(&in);
		remnant->signature = etl_get_hash(&in);
		remnants = lappend(remnants, remnant);
	}
	etl_cursor_close(cursor);
	return remnants;
}

List *
etl_remnants_through(const char *subject, int32 last, Snapshot snapshot)
{
	List *remnants = NIL;
	List *runs = NIL;
	List *run;

	for (; last > 0 && (run = read_remnants(subject, last, snapshot)) != NIL;
		 last -= list_length(run))
		runs = lappend(runs, run);
	for (int i = list_length(runs) - 1; i >= 0; i--)
		remnants = list_concat(remnants, list_nth(runs, i));
	return remnants;
}

bool
etl_pruned_signature(const char *subject, int32 version, EtlHash *signature)
{
	const List *remnants = read_remnants(subject, version, SnapshotSelf);

	if (remnants != NIL)
		*signature = ((EtlRemnant *) llast(remnants))->signature;
	return remnants != NIL;
}

bool
etl_has_checkpoints(void)
{
	return etl_cursor_finds(etl_cursor("checkpoint_log_pkey"));
}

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
