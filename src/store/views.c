/* What the views need beyond SQL. */
#include "postgres.h"

#include "diff/diff.h"
#include "server/call.h"
#include "model/map.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* The one that the arguments name; NULL if there is none for this role. */
static const EtlVersion *
readable_version(FunctionCallInfo fcinfo)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");
	const EtlVersion *version = etl_version_get(subject, PG_GETARG_INT32(1));

	return version != NULL && etl_may_read_version(etl_reader_of_call(fcinfo), version) ? version
																						: NULL;
}

PG_FUNCTION_INFO_V1(etl_subject_standing);
Datum
etl_subject_standing(PG_FUNCTION_ARGS)
{
	const EtlVersion *head = readable_version(fcinfo);
	EtlOpenDrift standing;
	EtlRows *row;

	if (head == NULL)
		PG_RETURN_NULL();
	standing = etl_open_drift(head);
	row = etl_row_begin(fcinfo);
	etl_rows_add_text(
		row,
		etl_states.words[etl_status_due(standing.first_open ? standing.first_open : head).state]);
	etl_rows_add(row, Int32GetDatum(standing.baseline), standing.baseline == 0);
	etl_rows_add_bool(row, standing.first_gated == NULL);
	return etl_row_datum(row);
}

PG_FUNCTION_INFO_V1(etl_overdue);
Datum
etl_overdue(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_grace_is_overdue(readable_version(fcinfo)));
}

/* One definition of a field, from the version that brought it. */
typedef struct Tenure
{
	const char *path;
	const char *definition;
	const char *logical_type;
	const char *default_value;
	EtlNullability nullability;
	int32 from_version;
	TimestampTz from_time;
	const char *changed_by;
	int32 seen_in;
} Tenure;

static void
end_tenure(EtlRows *rows, const Tenure *tenure, const EtlVersion *end)
{
	etl_rows_add_text(rows, tenure->path);
	etl_rows_add_text(rows, tenure->logical_type);
	etl_rows_add(rows, BoolGetDatum(tenure->nullability == ETL_NULLABLE),
				 tenure->nullability == ETL_NULLABILITY_UNSTATED);
	etl_rows_add_text(rows, tenure->default_value);
	etl_rows_add(rows, TimestampTzGetDatum(tenure->from_time), false);
	etl_rows_add(rows, TimestampTzGetDatum(end != NULL ? end->recorded_at : 0), end == NULL);
	etl_rows_add_text(rows, tenure->changed_by);
	etl_rows_add_int(rows, tenure->from_version);
	etl_rows_add(rows, Int32GetDatum(end != NULL ? end->version : 0), end == NULL);
	etl_rows_emit(rows);
}

static Tenure *
begin_tenure(const EtlField *field, const EtlVersion *version)
{
	Tenure *tenure = palloc(sizeof(Tenure));

	*tenure = (Tenure){.path = etl_field_path(field),
					   .definition = etl_field_definition(field),
					   .logical_type = etl_type_text(&field->type),
					   .default_value = etl_expression_text(etl_field_default(field)),
					   .nullability = field->nullability,
					   .from_version = version->version,
					   .from_time = version->recorded_at,
					   .changed_by =
						   version->mode == ETL_MODE_MONITOR ? NULL : version->actor.login.name};
	return tenure;
}

/* Ends the definitions that a version does not have, and gives those that it has. */
static List *
advance(EtlRows *rows, List *current, const EtlVersion *version)
{
	EtlObservation *observation = etl_version_observation(version);
	EtlMap *by_path = etl_map_create(list_length(current));
	List *next = NIL;
	ListCell *cell;

	foreach(cell, current)
		*etl_map_slot(by_path, ((Tenure *) lfirst(cell))->path) = lfirst(cell);
	foreach(cell, observation != NULL ? etl_observation_shape(observation)->fields : NIL)
	{
		Tenure *tenure = begin_tenure(lfirst(cell), version);
		Tenure *old = etl_map_get(by_path, tenure->path);

		if (old != NULL && old->seen_in != version->version &&
			strcmp(old->definition, tenure->definition) == 0)
		{
			old->seen_in = version->version;
			tenure->from_version = old->from_version;
			tenure->from_time = old->from_time;
			tenure->changed_by = old->changed_by != NULL ? pstrdup(old->changed_by) : NULL;
		}
		next = lappend(next, tenure);
	}
	foreach(cell, current)
	{
		if (((Tenure *) lfirst(cell))->seen_in != version->version)
			end_tenure(rows, lfirst(cell), version);
	}
	return next;
}

/* Two contexts take turns, so memory is that of two versions however long the history is. */
PG_FUNCTION_INFO_V1(etl_field_history);
Datum
etl_field_history(PG_FUNCTION_ARGS)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);
	EtlRows *rows = etl_rows_begin(fcinfo);
	EtlCursor *cursor = etl_version_cursor(subject, 1);
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext turns[2];
	List *current = NIL;
	int32 expected = 0;
	EtlRecord *record;
	ListCell *cell;

	for (int i = 0; i < 2; i++)
		turns[i] = AllocSetContextCreate(outer, "etlantic fields", ALLOCSET_DEFAULT_SIZES);
	for (int turn = 0; (record = etl_cursor_next(cursor)) != NULL; turn = 1 - turn)
	{
		EtlVersion *version;

		MemoryContextReset(turns[turn]);
		MemoryContextSwitchTo(turns[turn]);
		version = etl_version_read(record);
		/* To a reader who may not see it, a version is one in which the subject is absent. */
		if (!etl_may_read_version(reader, version))
			version->digest = (EtlHash){0};
		/* After pruned versions, we cannot tell which of them brought a definition. */
		if (version->version != ++expected)
			version->actor.login.name = NULL;
		expected = version->version;
		current = advance(rows, current, version);
		MemoryContextSwitchTo(outer);
	}
	foreach(cell, current)
		end_tenure(rows, lfirst(cell), NULL);
	for (int i = 0; i < 2; i++)
		MemoryContextDelete(turns[i]);
	return (Datum) 0;
}
