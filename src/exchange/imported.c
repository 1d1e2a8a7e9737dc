/* Attesting, verifying, removing and reading imported rows. */
#include "postgres.h"

#include "common/hashfn.h"
#include "exchange/imported.h"
#include "model/observation.h"
#include "store/jsonb_text.h"
#include "store/partitions.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

/* Returns the attestation of a row that is imported from this origin. */
EtlHash
etl_attest(const EtlOrigin *origin, const EtlExportedRow *row, bool starts_subject)
{
	StringInfoData message;

	initStringInfo(&message);
	etl_exported_row_encode(&message, row);
	etl_put_uint(&message, starts_subject);
	return etl_origin_sign(origin, "row", etl_bytes_of(&message));
}

/* Adds a problem of an origin to the result.  "row" is NULL if it concerns no one row. */
static void
report(EtlRows *problems, const char *code, const char *origin, const EtlExportedRow *row,
	   const char *detail)
{
	const EtlExportedRow *shown = row != NULL ? row : &(EtlExportedRow){0};

	etl_rows_add_text(problems, code);
	etl_rows_add_text(problems, psprintf("%s%s%s", etl_origin_subject(origin),
										 row != NULL ? "/" : "", row != NULL ? row->evidence : ""));
	etl_rows_add(problems, Int64GetDatum(shown->id), row == NULL);
	etl_rows_add_text(problems, shown->subject);
	etl_rows_add(problems, Int32GetDatum(shown->version), shown->version == 0);
	etl_rows_add_text(problems, detail);
	etl_rows_emit(problems);
}

/* The state of verifying one origin's rows. */
typedef struct Verifier
{
	EtlRows *problems;
	const EtlOrigin *origin;
	const EtlImportedRow *current;
} Verifier;

/*
 * Returns true if the attestation holds with the content's keys in the order of this encoding.
 * What was attested is the text that the origin sent, and jsonb does not keep its order.
 */
static bool
is_attested_in(int encoding, void *argument)
{
	const Verifier *verifier = argument;
	EtlExportedRow row = verifier->current->row;
	EtlJsonbText content = etl_jsonb_text_in(row.content, encoding);
	EtlHash due;

	if (content.utf8 == NULL)
		return false;
	row.content = etl_from_utf8(content.utf8, strlen(content.utf8));
	due = etl_attest(verifier->origin, &row, verifier->current->starts_subject);
	return etl_hash_equal(&due, &verifier->current->attestation);
}

/* Reports the first problem that an imported row has, if any.  The argument is a Verifier. */
static void
verify_row(const EtlImportedRow *imported, void *argument)
{
	Verifier *verifier = argument;
	const char *origin = verifier->origin->name;
	const EtlExportedRow *row = &imported->row;
	EtlHash shape = etl_hash(etl_imported_shape(&row->digest, GetActiveSnapshot()));

	verifier->current = imported;
	if (etl_find_encoding(is_attested_in, verifier) < 0)
		report(verifier->problems, "bad_signature", origin, row,
			   "The row was changed or forged after its import.");
	else if (row->validity != ETL_ROW_VALID)
		report(verifier->problems, "unverifiable", origin, row,
			   "Its origin lacked the key that it was signed with.");
	else if (!etl_hash_is_absent(&row->digest) && !etl_hash_equal(&shape, &row->digest))
		report(verifier->problems, "shape_missing", origin, row, "No stored shape has its digest.");
}

/* Reports the problems of an origin's rows, of their number, and of its inbox. */
static void
verify_origin(EtlRows *problems, const char *name)
{
	int64 due = etl_import_progress(name, GetActiveSnapshot()).rows;
	const EtlOrigin *origin = etl_origin_find(name);
	int64 count =
		etl_imported_walk(name, origin != NULL ? verify_row : NULL, &(Verifier){problems, origin});
	const char *problem = etl_inbox_problem(name, GetActiveSnapshot());

	if (origin == NULL && count > 0)
		report(problems, "unverifiable", name, NULL,
			   "This database lacks the origin's token: add it again.");
	if (count != due)
		report(problems, "import_incomplete", name, NULL,
			   psprintf(INT64_FORMAT " rows were imported, and " INT64_FORMAT " are here.", due,
						count));
	if (problem != NULL)
		report(problems, "bundle_rejected", name, NULL, problem);
}

/* Adds a row of etl_history_verify() for each problem in the imported history. */
void
etl_imported_verify(EtlRows *problems)
{
	ListCell *cell;

	foreach(cell, etl_imported_origins())
		verify_origin(problems, lfirst(cell));
}

/*
 * Deletes an origin's token, rows and waiting bundles, and returns the number of rows.
 * Raises an error if there is none of these.  Takes etl_origin_lock().
 */
int64
etl_imported_remove(const char *origin)
{
	int64 waiting;
	int64 rows;

	etl_origin_lock(origin);
	waiting = etl_inbox_delete(origin);
	rows = etl_imported_delete(origin);
	if (waiting + rows == 0)
		etl_origin_get(origin);
	etl_origin_forget(origin);
	if (etl_import_progress(origin, NULL).rows > 0)
		etl_import_progress_store(origin, (EtlImportProgress){etl_position_text(NIL, origin), 0});
	etl_imported_shapes_drop_unused();
	return rows;
}

/* Returns the bytes of a bytea column in a row's content.  They are empty if it is absent. */
static EtlBytes
hex_member(const EtlJson *content, const char *key)
{
	const char *hex = etl_json_get_string(content, key);
	Datum bytes = DirectFunctionCall1(byteain, CStringGetDatum(hex != NULL ? hex : ""));

	return etl_bytes_of_varlena(DatumGetByteaPP(bytes));
}

/* Has the observation of an imported version state its partitions, if the origin recorded them. */
static void
add_partitions(EtlObservation *observation, const char *origin, int32 version)
{
	bool are_stated = false;
	List *edits = NIL;
	List *partitions;
	ListCell *cell;

	foreach(cell,
			etl_imported_rows_of(origin, ETL_PARTITION_EVIDENCE, observation->subject, version))
	{
		EtlJson content = etl_json_parse_text(((EtlExportedRow *) lfirst(cell))->content,
											  "imported row", ERRCODE_DATA_CORRUPTED);

		edits = etl_add_partition_edit(edits, etl_json_need_string(&content, "name"),
									   hex_member(&content, "content"));
		are_stated |= etl_edit_starts_anew(llast(edits));
	}
	if (!are_stated)
		return;
	partitions = etl_partitions_after_edits(edits);
	foreach(cell, partitions)
	{
		const EtlPartition *sent = lfirst(cell);

		lfirst(cell) =
			etl_partition_create(sent->name, sent->parent, sent->bound, etl_partition_shape(sent));
	}
	etl_partitions_validate(partitions);
	etl_observation_set_partitions(observation, partitions);
}

/* Returns the observation of an imported version, whose subject must be present in it. */
EtlObservation *
etl_imported_observation(const char *origin, const EtlExportedRow *row)
{
	EtlJson content = etl_json_parse_text(row->content, "imported row", ERRCODE_DATA_CORRUPTED);
	EtlObservation stored = {.provenance = hex_member(&content, "provenance"),
							 .identity = hex_member(&content, "identity"),
							 .content = etl_imported_shape(&row->digest, NULL)};
	EtlProvenance provenance = etl_observation_provenance(&stored);
	EtlShape *shape = etl_observation_shape(&stored);
	uint64 salt = hash_bytes_extended((const unsigned char *) origin, (int) strlen(origin), 0);
	EtlObservation *observation;

	/* Two copies of a database give the same ids to different new fields. */
	shape->source_scope ^= shape->source_scope != 0 ? salt : 0;
	shape->history_scope ^= shape->history_scope != 0 ? salt : 0;

	/* These bytes were made elsewhere, so they are checked as any input is. */
	observation = etl_observe(row->subject, shape, &provenance);
	if (etl_shape_is_partitioned(shape))
		add_partitions(observation, origin, row->version);
	return observation;
}
