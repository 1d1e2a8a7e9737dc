/* The hub's tables: imported rows, their shapes, how far each origin reaches, and the inbox. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "store/checkpoints.h"
#include "store/imported.h"
#include "store/shapes.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/*
 * Opens a cursor over one origin's rows in an index, or for NULL over all.  "snapshot" may
 * be NULL.
 */
static EtlCursor *
cursor_for(const char *index, const char *origin, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor(index);

	if (snapshot != NULL)
		cursor->snapshot = snapshot;
	if (origin != NULL)
		etl_where_text(cursor, origin);
	return cursor;
}

/* Returns a copy of a row of imported_rows, as its origin sent it. */
static EtlExportedRow
read_row(EtlRecord *record)
{
	return (EtlExportedRow){.evidence = etl_text_of(record, "evidence"),
							.id = etl_number_of(record, "id"),
							.chain = etl_text_of(record, "chain"),
							.place = etl_number_of(record, "place"),
							.subject = etl_text_of(record, "subject"),
							.version = (int32) etl_number_of(record, "version"),
							.previous = etl_hash_of(record, "previous"),
							.signature = etl_hash_of(record, "signature"),
							.after_checkpoint = etl_bool_of(record, "after_checkpoint"),
							.validity = etl_bool_of(record, "verified") ? ETL_ROW_VALID
																		: ETL_ROW_KEY_MISSING,
							.digest = etl_hash_of(record, "digest"),
							.content = etl_jsonb_of(record, "content")};
}

/* Returns the origins in an index's first column.  It skips from one to the next. */
static List *
origins_in(const char *index)
{
	List *names = NIL;

	for (;;)
	{
		EtlCursor *cursor = cursor_for(index, NULL, GetActiveSnapshot());
		EtlRecord *record;

		if (names != NIL)
			etl_where(cursor, BTGreaterStrategyNumber, TEXTOID, CStringGetTextDatum(llast(names)));
		if ((record = etl_cursor_next(cursor)) == NULL)
			return names;
		names = etl_append_text(names, etl_text_of(record, "origin"));
		etl_cursor_close(cursor);
	}
}

/* Deletes an origin's rows from the index's table, and returns how many there were. */
static int64
delete_all(const char *index, const char *origin)
{
	EtlCursor *cursor = cursor_for(index, origin, NULL);
	int64 count = 0;

	for (; etl_cursor_next(cursor) != NULL; count++)
		etl_cursor_delete(cursor);
	return count;
}

/* Returns what import_log last said of an origin. */
EtlImportProgress
etl_import_progress(const char *origin, Snapshot snapshot)
{
	EtlCursor *cursor = cursor_for("import_log_origin", origin, snapshot);
	EtlImportProgress progress = {NULL, 0};
	EtlRecord *record;

	cursor->backward = true;
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		progress =
			(EtlImportProgress){etl_text_of(record, "position"), etl_number_of(record, "rows")};
		etl_cursor_close(cursor);
	}
	return progress;
}

/* Appends how far an origin's history now reaches here. */
void
etl_import_progress_store(const char *origin, EtlImportProgress progress)
{
	EtlRecord *record = etl_record_create("import_log");

	Assert(progress.position != NULL && progress.rows >= 0);
	etl_set_text(record, "origin", origin);
	etl_set_text(record, "position", progress.position);
	etl_set_number(record, "rows", progress.rows);
	etl_evidence_append(record);
}

/* Stores an imported row, which must not be here yet. */
void
etl_imported_insert(const char *origin, const EtlImportedRow *imported)
{
	const EtlExportedRow *row = &imported->row;
	EtlRecord *record = etl_record_create("imported_rows");

	etl_set_text(record, "origin", origin);
	etl_set_text(record, "evidence", row->evidence);
	etl_set_number(record, "id", row->id);
	etl_set_text(record, "chain", row->chain);
	etl_set_number(record, "place", row->place);
	etl_set_text(record, "subject", row->subject);
	etl_set_optional_number(record, "version", row->version);
	etl_set_bool(record, "starts_subject", imported->starts_subject);
	etl_set_bool(record, "after_checkpoint", row->after_checkpoint);
	etl_set_bool(record, "verified", row->validity == ETL_ROW_VALID);
	etl_set_hash(record, "previous", &row->previous);
	etl_set_hash(record, "signature", &row->signature);
	etl_set_hash(record, "attestation", &imported->attestation);
	etl_set_hash(record, "digest", &row->digest);
	etl_set_jsonb(record, "content", row->content);
	etl_record_insert(record);
}

/*
 * Returns the signature of the imported row of that table and id, or all zeros if it is not
 * here.
 */
EtlHash
etl_imported_signature(const char *origin, const char *evidence, int64 id)
{
	EtlCursor *cursor = etl_cursor("imported_rows_pkey");
	EtlHash signature = {0};
	EtlRecord *record;

	etl_where_text(cursor, origin);
	etl_where_text(cursor, evidence);
	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		signature = etl_hash_of(record, "signature");
		etl_cursor_close(cursor);
	}
	return signature;
}

/*
 * Returns the place of the last imported row of a chain up to and including "place", and
 * sets its signature.  Without such a row, they are 0 and all zeros.
 */
int64
etl_imported_place_up_to(const char *origin, const char *chain, int64 place, EtlHash *signature)
{
	EtlCursor *cursor = cursor_for("imported_rows_chain", origin, NULL);
	EtlRecord *record;

	*signature = (EtlHash){0};
	cursor->backward = true;
	etl_where_text(cursor, chain);
	etl_where_number(cursor, BTLessEqualStrategyNumber, place);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return 0;
	*signature = etl_hash_of(record, "signature");
	place = etl_number_of(record, "place");
	etl_cursor_close(cursor);
	return place;
}

/*
 * Reads an imported version of a subject, or for NULL the latest, as the active snapshot has
 * it.  Returns false if there is none.
 */
bool
etl_imported_version(const char *origin, const char *subject, const int32 *version,
					 EtlExportedRow *row)
{
	EtlCursor *cursor = cursor_for("imported_rows_chain", origin, GetActiveSnapshot());
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, psprintf(ETL_VERSION_EVIDENCE " %s", subject));
	if (version != NULL)
		etl_where_number(cursor, BTEqualStrategyNumber, *version);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return false;
	*row = read_row(record);
	etl_cursor_close(cursor);
	return true;
}

/*
 * Returns how many rows of an origin the active snapshot sees, and passes each to the
 * callback, unless that is NULL.  What the callback allocates is freed after each row.
 */
int64
etl_imported_walk(const char *origin,
				  void (*callback)(const EtlImportedRow *imported, void *argument), void *argument)
{
	EtlCursor *cursor = cursor_for("imported_rows_pkey", origin, GetActiveSnapshot());
	MemoryContext scratch;
	EtlRecord *record;
	int64 count = 0;

	if (callback == NULL)
		return etl_cursor_count(cursor);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic imported rows",
									ALLOCSET_DEFAULT_SIZES);
	for (; (record = etl_cursor_next(cursor)) != NULL; count++)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		callback(&(EtlImportedRow){read_row(record), etl_bool_of(record, "starts_subject"),
								   etl_hash_of(record, "attestation")},
				 argument);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return count;
}

/*
 * Returns the sorted names of the origins that have anything in these tables, by the active
 * snapshot.
 */
List *
etl_imported_origins(void)
{
	List *names = list_concat(origins_in("import_log_origin"), origins_in("imported_rows_pkey"));

	return etl_sorted_set(list_concat(names, origins_in("inbox_origin")));
}

/* Deletes an origin's imported rows, but not their shapes.  Returns how many there were. */
int64
etl_imported_delete(const char *origin)
{
	return delete_all("imported_rows_pkey", origin);
}

/* Returns the content of the imported shape that has this digest.  It is empty if there is none. */
EtlBytes
etl_imported_shape(const EtlHash *digest, Snapshot snapshot)
{
	EtlCursor *cursor = cursor_for("imported_shapes_digest", NULL, snapshot);
	EtlBytes content = {"", 0};
	EtlRecord *record;

	etl_where_hash(cursor, digest);
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		content = etl_bytes_in(record, "content");
		etl_cursor_close(cursor);
	}
	return content;
}

/* Returns the EtlExportedRows of a table that concern a subject, by version, up to "version". */
List *
etl_imported_rows_of(const char *origin, const char *evidence, const char *subject, int32 version)
{
	EtlCursor *cursor = cursor_for("imported_rows_version", NULL, GetActiveSnapshot());
	List *rows = NIL;
	EtlRecord *record;

	etl_where_text(cursor, subject);
	etl_where_text(cursor, evidence);
	etl_where_text(cursor, origin);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (etl_number_of(record, "version") > version)
			continue;
		rows = lappend(rows, palloc(sizeof(EtlExportedRow)));
		*(EtlExportedRow *) llast(rows) = read_row(record);
	}
	return rows;
}

/* Stores an imported shape.  The caller has checked its digest. */
void
etl_imported_shape_store(const EtlHash *digest, EtlBytes shape)
{
	EtlRecord *record = etl_record_create("imported_shapes");

	etl_set_hash(record, "digest", digest);
	etl_set_bytes(record, "content", shape);
	etl_record_insert(record);
}

/* Keeps others from dropping any imported shape until this transaction ends. */
void
etl_imported_shapes_keep(void)
{
	LockRelationOid(etl_store_relation("imported_shapes"), RowExclusiveLock);
}

/* Deletes the shapes that no imported row has, after waiting for imports that are under way. */
void
etl_imported_shapes_drop_unused(void)
{
	LockRelationOid(etl_store_relation("imported_shapes"), ShareRowExclusiveLock);
	etl_drop_unused_shapes("imported_shapes", list_make1("imported_rows"));
}

/* Returns a copy of the bundle in a row of the inbox or of the feed, which share those columns. */
EtlReceivedBundle
etl_received_bundle_read(EtlRecord *record, TimestampTz received_at)
{
	return (EtlReceivedBundle){etl_text_of(record, "origin"), etl_number_of(record, "sequence"),
							   etl_bytes_in(record, "bundle"), received_at};
}

/*
 * Puts a bundle into the inbox, with the SQLSTATE and the message of what kept it from being
 * imported.
 */
void
etl_inbox_add(const EtlReceivedBundle *received, const char *code, const char *problem)
{
	EtlRecord *record = etl_record_create("inbox");

	etl_set_text(record, "origin", received->origin);
	etl_set_number(record, "sequence", received->sequence);
	etl_set_number(record, "received_at", received->received_at);
	etl_set_text(record, "code", code);
	etl_set_text(record, "problem", problem);
	etl_set_bytes(record, "bundle", received->bundle);
	etl_record_insert(record);
}

/* Returns the problem of an origin's first bundle in the inbox, or NULL if it has none there. */
const char *
etl_inbox_problem(const char *origin, Snapshot snapshot)
{
	EtlCursor *cursor = cursor_for("inbox_origin", origin, snapshot);
	EtlRecord *record = etl_cursor_next(cursor);
	const char *problem;

	if (record == NULL)
		return NULL;
	problem = etl_text_of(record, "problem");
	etl_cursor_close(cursor);
	return problem;
}

/*
 * Passes an origin's bundles in the inbox to "take", in order: those with this SQLSTATE, or
 * for NULL all.  Each is deleted if "take" returns true.  If it returns false, that bundle
 * and the rest stay.
 */
void
etl_inbox_take(const char *origin, const char *code,
			   bool (*take)(EtlReceivedBundle *received, void *argument), void *argument)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic inbox", ALLOCSET_DEFAULT_SIZES);
	bool goes_on = true;
	Snapshot snapshot;
	EtlCursor *cursor;
	EtlRecord *record;

	/* It must not see a bundle that is put back with a new problem. */
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	cursor = cursor_for("inbox_origin", origin, snapshot);
	while (goes_on && (record = etl_cursor_next(cursor)) != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		if (code == NULL || strcmp(etl_text_of(record, "code"), code) == 0)
		{
			EtlReceivedBundle received =
				etl_received_bundle_read(record, etl_number_of(record, "received_at"));

			if ((goes_on = take(&received, argument)))
				etl_cursor_delete(cursor);
		}
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	if (!goes_on)
		etl_cursor_close(cursor);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
}

/* Deletes an origin's bundles from the inbox, and returns how many there were. */
int64
etl_inbox_delete(const char *origin)
{
	return delete_all("inbox_origin", origin);
}
