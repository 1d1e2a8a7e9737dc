/*
 * Imported rows: storing, reading, verifying and removing them.
 *
 * Each has an attestation, made with its origin's secret, so a changed or
 * invented row shows.  The count in import_log, which this database signs,
 * shows a removed one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "exchange/imported.h"
#include "model/observation.h"
#include "storage/lmgr.h"
#include "store/checkpoints.h"
#include "store/jsonb_text.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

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

EtlHolding
etl_holding_of(const char *origin, Snapshot snapshot)
{
	EtlCursor *cursor = cursor_for("import_log_origin", origin, snapshot);
	EtlHolding holding = {NIL, 0};
	EtlRecord *record;

	cursor->backward = true;
	if ((record = etl_cursor_next(cursor)) != NULL)
	{
		holding.position = etl_position_parse(etl_text_of(record, "position"), origin);
		holding.rows = etl_number_of(record, "rows");
		etl_cursor_close(cursor);
	}
	return holding;
}

void
etl_holding_store(const char *origin, const EtlHolding *holding)
{
	EtlRecord *record = etl_record_create("import_log");

	etl_set_text(record, "origin", origin);
	etl_set_text(record, "position", etl_position_text(holding->position, origin));
	etl_set_number(record, "rows", holding->rows);
	etl_evidence_append(record);
}

static EtlHash
attest(const EtlOrigin *origin, const EtlParcel *parcel, bool starts_subject)
{
	StringInfoData message;

	initStringInfo(&message);
	etl_parcel_encode(&message, parcel);
	etl_put_uint(&message, starts_subject);
	return etl_origin_sign(origin, "row", etl_bytes_of(&message));
}

void
etl_imported_insert(const EtlOrigin *origin, const EtlParcel *parcel, bool is_first)
{
	bool starts_subject = is_first && strcmp(parcel->evidence, ETL_VERSION_EVIDENCE) == 0;
	EtlHash attestation = attest(origin, parcel, starts_subject);
	EtlRecord *record = etl_record_create("imported_rows");

	etl_set_text(record, "origin", origin->name);
	etl_set_text(record, "evidence", parcel->evidence);
	etl_set_number(record, "id", parcel->id);
	etl_set_text(record, "chain", parcel->chain);
	etl_set_number(record, "place", parcel->place);
	etl_set_text(record, "subject", parcel->subject);
	etl_set_optional_number(record, "version", parcel->version);
	etl_set_bool(record, "starts_subject", starts_subject);
	etl_set_bool(record, "after_checkpoint", parcel->after_checkpoint);
	etl_set_bool(record, "verified", parcel->validity == ETL_ROW_VALID);
	etl_set_hash(record, "previous", &parcel->previous);
	etl_set_hash(record, "signature", &parcel->signature);
	etl_set_hash(record, "attestation", &attestation);
	etl_set_hash(record, "digest", &parcel->digest);
	etl_set_jsonb(record, "content", parcel->content);
	etl_record_insert(record);
}

static EtlParcel
read_parcel(EtlRecord *record)
{
	return (EtlParcel){.evidence = etl_text_of(record, "evidence"),
					   .id = etl_number_of(record, "id"),
					   .chain = etl_text_of(record, "chain"),
					   .place = etl_number_of(record, "place"),
					   .subject = etl_text_of(record, "subject"),
					   .version = (int32) etl_number_of(record, "version"),
					   .previous = etl_hash_of(record, "previous"),
					   .signature = etl_hash_of(record, "signature"),
					   .after_checkpoint = etl_bool_of(record, "after_checkpoint"),
					   .validity =
						   etl_bool_of(record, "verified") ? ETL_ROW_VALID : ETL_ROW_KEY_MISSING,
					   .digest = etl_hash_of(record, "digest"),
					   .content = etl_jsonb_of(record, "content")};
}

static EtlBytes
shape_as_of(const EtlHash *digest, Snapshot snapshot)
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

EtlBytes
etl_imported_shape(const EtlHash *digest)
{
	return shape_as_of(digest, NULL);
}

static void
report(EtlRows *problems, const char *code, const char *origin, const EtlParcel *parcel,
	   const char *detail)
{
	const EtlParcel *row = parcel != NULL ? parcel : &(EtlParcel){0};

	etl_rows_add_text(problems, code);
	etl_rows_add_text(problems,
					  psprintf("%s%s%s", etl_origin_subject(origin), parcel != NULL ? "/" : "",
							   parcel != NULL ? parcel->evidence : ""));
	etl_rows_add(problems, Int64GetDatum(row->id), parcel == NULL);
	etl_rows_add_text(problems, row->subject);
	etl_rows_add(problems, Int32GetDatum(row->version), row->version == 0);
	etl_rows_add_text(problems, detail);
	etl_rows_emit(problems);
}

/* An imported row, and the attestation that was stored with it. */
typedef struct Attested
{
	const EtlOrigin *origin;
	const EtlParcel *parcel;
	bool starts_subject;
	EtlHash attestation;
} Attested;

/*
 * Returns true if the attestation holds with the content's keys in the order of this encoding.
 * What was attested is the text that the origin sent, and jsonb does not keep its order.
 */
static bool
is_attested_in(int encoding, void *argument)
{
	const Attested *attested = argument;
	EtlParcel parcel = *attested->parcel;
	EtlJsonbText content = etl_jsonb_text_in(parcel.content, encoding);
	EtlHash due;

	if (content.utf8 == NULL)
		return false;
	parcel.content = etl_from_utf8(content.utf8, strlen(content.utf8));
	due = attest(attested->origin, &parcel, attested->starts_subject);
	return etl_hash_equal(&due, &attested->attestation);
}

static void
verify_row(EtlRows *problems, const EtlOrigin *origin, EtlRecord *record)
{
	EtlParcel parcel = read_parcel(record);
	Attested attested = {origin, &parcel, etl_bool_of(record, "starts_subject"),
						 etl_hash_of(record, "attestation")};
	EtlHash shape = etl_hash(shape_as_of(&parcel.digest, GetActiveSnapshot()));

	if (etl_find_encoding(is_attested_in, &attested) < 0)
		report(problems, "bad_signature", origin->name, &parcel,
			   "The row was changed or forged after its import.");
	else if (parcel.validity != ETL_ROW_VALID)
		report(problems, "unverifiable", origin->name, &parcel,
			   "Its origin lacked the key that it was signed with.");
	else if (!etl_hash_is_absent(&parcel.digest) && !etl_hash_equal(&shape, &parcel.digest))
		report(problems, "shape_missing", origin->name, &parcel, "No stored shape has its digest.");
}

static void
verify_origin(EtlRows *problems, const char *name, MemoryContext scratch)
{
	int64 due = etl_holding_of(name, GetActiveSnapshot()).rows;
	const EtlOrigin *origin = etl_origin_find(name);
	EtlCursor *cursor = cursor_for("imported_rows_pkey", name, GetActiveSnapshot());
	EtlRecord *record;
	int64 count = 0;

	for (; (record = etl_cursor_next(cursor)) != NULL; count++)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		if (origin != NULL)
			verify_row(problems, origin, record);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	if (origin == NULL && count > 0)
		report(problems, "unverifiable", name, NULL,
			   "This database lacks the origin's token: add it again.");
	if (count != due)
		report(problems, "import_incomplete", name, NULL,
			   psprintf(INT64_FORMAT " rows were imported, and " INT64_FORMAT " are here.", due,
						count));
}

/* Skips from one origin to the next. */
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

static void
report_waiting(EtlRows *problems, const char *origin)
{
	EtlCursor *cursor = cursor_for("inbox_origin", origin, GetActiveSnapshot());
	EtlRecord *record = etl_cursor_next(cursor);

	if (record == NULL)
		return;
	report(problems, "bundle_rejected", origin, NULL, etl_text_of(record, "problem"));
	etl_cursor_close(cursor);
}

void
etl_imported_verify(EtlRows *problems)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic imported rows",
												  ALLOCSET_DEFAULT_SIZES);
	List *names = list_concat(origins_in("import_log_origin"), origins_in("imported_rows_pkey"));
	ListCell *cell;

	foreach(cell, etl_sorted_set(list_concat(names, origins_in("inbox_origin"))))
	{
		verify_origin(problems, lfirst(cell), scratch);
		report_waiting(problems, lfirst(cell));
	}
}

static int64
delete_all(const char *index, const char *origin)
{
	EtlCursor *cursor = cursor_for(index, origin, NULL);
	int64 count = 0;

	for (; etl_cursor_next(cursor) != NULL; count++)
		etl_cursor_delete(cursor);
	return count;
}

PG_FUNCTION_INFO_V1(etl_origin_remove);
Datum
etl_origin_remove(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "origin");
	int64 waiting;
	int64 rows;

	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_origin_remove");
	etl_origin_lock(name);
	waiting = delete_all("inbox_origin", name);
	rows = delete_all("imported_rows_pkey", name);
	if (waiting + rows == 0)
		etl_origin_get(name);
	etl_origin_forget(name);
	if (etl_holding_of(name, NULL).rows > 0)
		etl_holding_store(name, &(EtlHolding){NIL, 0});
	LockRelationOid(etl_store_relation("imported_shapes"), ShareRowExclusiveLock);
	etl_drop_unused_shapes("imported_shapes", list_make1("imported_rows"));
	etl_audit("origin_removed", NULL, 0, NULL,
			  etl_detail("origin", name, "rows", psprintf(INT64_FORMAT, rows), NULL));
	PG_RETURN_INT64(rows);
}

static EtlBytes
hex_member(const EtlJson *content, const char *key)
{
	const char *hex = etl_json_get_string(content, key);
	Datum bytes = DirectFunctionCall1(byteain, CStringGetDatum(hex != NULL ? hex : ""));

	return etl_bytes_of_varlena(DatumGetByteaPP(bytes));
}

static EtlObservation *
observation_of(const char *origin, const EtlParcel *parcel)
{
	EtlJson content = etl_json_parse_text(parcel->content, "imported row", ERRCODE_DATA_CORRUPTED);
	EtlObservation stored = {.provenance = hex_member(&content, "provenance"),
							 .identity = hex_member(&content, "identity"),
							 .content = etl_imported_shape(&parcel->digest)};
	EtlProvenance provenance = etl_observation_provenance(&stored);
	EtlShape *shape = etl_observation_shape(&stored);
	uint64 salt = hash_bytes_extended((const unsigned char *) origin, (int) strlen(origin), 0);

	/* Two copies of a database give the same ids to different new fields. */
	shape->source_scope ^= shape->source_scope != 0 ? salt : 0;
	shape->history_scope ^= shape->history_scope != 0 ? salt : 0;

	/* These bytes were made elsewhere, so they are checked as any input is. */
	return etl_observe(parcel->subject, shape, &provenance);
}

PG_FUNCTION_INFO_V1(etl_origin_schema);
Datum
etl_origin_schema(PG_FUNCTION_ARGS)
{
	const char *origin;
	const char *subject;
	EtlCursor *cursor;
	EtlRecord *record;
	EtlParcel parcel;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	origin = etl_text_arg(fcinfo, 0, "origin");
	subject = etl_subject_canonical(etl_text_arg(fcinfo, 1, "subject"));
	etl_require_right_over(ETL_RIGHT_READ, etl_origin_subject(origin));
	cursor = cursor_for("imported_rows_chain", origin, GetActiveSnapshot());
	cursor->backward = true;
	etl_where_text(cursor, psprintf(ETL_VERSION_EVIDENCE " %s", subject));
	if (!PG_ARGISNULL(2))
		etl_where_number(cursor, BTEqualStrategyNumber, PG_GETARG_INT32(2));
	if ((record = etl_cursor_next(cursor)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("no such version of %s was imported from origin \"%s\"", subject, origin),
				errhint("The view etlantic.hub_history lists what was."));
	parcel = read_parcel(record);
	etl_cursor_close(cursor);
	if (etl_hash_is_absent(&parcel.digest))
		PG_RETURN_NULL();
	return etl_observation_datum(observation_of(origin, &parcel));
}
