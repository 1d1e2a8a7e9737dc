/* What the command's inspect and check need: snapshot files, and constraints as text. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "formats/snapshot.h"
#include "model/map.h"
#include "server/call.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* etlantic.snapshot_text(): returns the snapshot file of an observation. */
PG_FUNCTION_INFO_V1(etl_snapshot_text);
Datum
etl_snapshot_text(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(etl_snapshot_write(ETL_GETARG_OBSERVATION(0)));
}

/*
 * etlantic.read_snapshot(): returns each file's subject and observation.  Two files for one
 * subject are an error.
 */
PG_FUNCTION_INFO_V1(etl_read_snapshot);
Datum
etl_read_snapshot(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *files = etl_text_list(PG_GETARG_DATUM(0));
	EtlMap *by_subject = etl_map_create(list_length(files));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic snapshot", ALLOCSET_DEFAULT_SIZES);
	Datum *documents;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), BYTEAOID, -1, false, TYPALIGN_INT, &documents, NULL,
					  &count);
	if (count != list_length(files))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d files but %d documents", list_length(files), count));
	for (int i = 0; i < count; i++)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		char *file = list_nth(files, i);
		const EtlObservation *observation =
			etl_snapshot_read(file, etl_bytes_of_varlena(DatumGetByteaPP(documents[i])));
		void **other;

		etl_rows_add_text(rows, file);
		etl_rows_add_text(rows, observation->subject);
		etl_rows_add(rows, etl_observation_datum(observation), false);
		etl_rows_emit(rows);
		MemoryContextSwitchTo(outer);

		other = etl_map_slot(by_subject, pstrdup(observation->subject));
		if (*other != NULL)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("files \"%s\" and \"%s\" both describe %s", (char *) *other, file,
						   observation->subject));
		*other = file;
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}

/*
 * etlantic.constraints(): returns an observation's constraints, with names in place of $1 and
 * $2.
 */
PG_FUNCTION_INFO_V1(etl_constraints);
Datum
etl_constraints(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, etl_observation_shape(ETL_GETARG_OBSERVATION(0))->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		etl_rows_add_text(rows, etl_constraint_kinds.words[constraint->kind]);
		etl_rows_add_text(rows, constraint->name);
		etl_rows_add_text(rows, etl_expression_text(&constraint->body));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
