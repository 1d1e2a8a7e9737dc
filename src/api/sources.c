/*
 * What "etlantic schema monitor --source" calls to observe another PostgreSQL server.
 *
 * The extension declares only etlantic.record_source().  The command declares the others in a
 * database of its scratch server.
 */
#include "postgres.h"

#include "capture/source.h"
#include "inspect/source.h"
#include "inspect/source_code.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/array.h"
#include "utils/builtins.h"

/* Returns the elements of an array of texts or observations, with 0 for a null. */
static Datum *
elements_of(ArrayType *array, int *count)
{
	Datum *elements;
	bool *nulls;

	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_INT, &elements, &nulls,
					  count);
	return elements;
}

/*
 * inspect_source(catalogs text[], identity integer): returns the name of each subject in a source's
 * catalogs, and the JSON of its observation or the problem with it.
 */
PG_FUNCTION_INFO_V1(etl_source_subjects);
Datum
etl_source_subjects(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	int count;
	const Datum *elements = elements_of(PG_GETARG_ARRAYTYPE_P(0), &count);
	char **texts = palloc0(count * sizeof(char *));
	ListCell *cell;

	if (!superuser() || !allowSystemTableMods)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only a scratch server can load the catalogs of another"));
	for (int i = 0; i < count; i++)
		texts[i] = elements[i] != (Datum) 0 ? TextDatumGetCString(elements[i]) : NULL;
	foreach(cell, etl_inspect_source(texts, count, PG_GETARG_UINT32(1)))
	{
		const EtlSourceSubject *subject = lfirst(cell);

		if (subject->name != NULL && etl_name_is_scratch(etl_subject_unquoted(subject->name)))
			continue;
		etl_rows_add_text(rows, subject->name);
		etl_rows_add_text(rows, subject->observation);
		etl_rows_add_text(rows, subject->problem);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

/* Stands in for the function that reads the modifiers of a type of a source's extension. */
PG_FUNCTION_INFO_V1(etl_source_typmod_in);
Datum
etl_source_typmod_in(PG_FUNCTION_ARGS)
{
	ArrayIterator words = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	List *modifiers = NIL;
	Datum word;
	bool isnull;

	while (array_iterate(words, &word, &isnull))
		modifiers = lappend(modifiers, isnull ? "" : DatumGetCString(word));
	PG_RETURN_INT32(etl_typmod_of_text(psprintf("(%s)", etl_join(modifiers, ","))));
}

/* Stands in for the function that prints them. */
PG_FUNCTION_INFO_V1(etl_source_typmod_out);
Datum
etl_source_typmod_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(pstrdup(etl_text_of_typmod(PG_GETARG_INT32(0))));
}

/*
 * etlantic.record_source(): records the subjects of a source, and returns the new version or the
 * problem of each that has one.
 */
PG_FUNCTION_INFO_V1(etl_record_source_subjects);
Datum
etl_record_source_subjects(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	const char *prefix = etl_text_arg(fcinfo, 0, "prefix");
	List *names = etl_text_list(PG_GETARG_DATUM(1));
	int count;
	const Datum *observations = elements_of(PG_GETARG_ARRAYTYPE_P(2), &count);
	EtlMap *baselines = etl_map_create(16);
	List *records = NIL;
	ListCell *cell;

	if (!etl_subject_is_uri(prefix) || count != list_length(names))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a source needs a URI, and an observation or null for each name"));
	foreach(cell, etl_text_list(PG_GETARG_DATUM(3)))
		etl_map_add(baselines, lfirst(cell));
	foreach(cell, names)
	{
		EtlSourceRecord *record = palloc0(sizeof(EtlSourceRecord));
		Datum stored = observations[foreach_current_index(cell)];

		record->name = lfirst(cell);
		record->subject = etl_subject_canonical(psprintf("%s%s", prefix, record->name));
		etl_require_right(ETL_RIGHT_RECORD, record->subject);
		record->observation = stored != (Datum) 0 ? etl_observation_from_datum(stored) : NULL;
		record->is_baseline = etl_map_get(baselines, record->name) != NULL;
		records = lappend(records, record);
	}
	etl_prepare_to_write("record_source");
	etl_record_source(records);
	foreach(cell, records)
	{
		const EtlSourceRecord *record = lfirst(cell);

		if (record->version == 0 && record->problem == NULL)
			continue;
		etl_rows_add_text(rows, record->subject);
		etl_rows_add_int(rows, record->version);
		etl_rows_add_text(rows, record->problem);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
