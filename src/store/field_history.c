/* A subject's versions, turned into the periods of its fields. */
#include "postgres.h"

#include "diff/diff.h"
#include "model/map.h"
#include "server/call.h"
#include "store/field_history.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* The run of versions in which a field has one definition. */
typedef struct FieldPeriod
{
	const char *path;
	const char *definition;
	const char *logical_type;
	const char *default_value;
	EtlNullability nullability;
	int32 from_version;
	TimestampTz from_time;
	const char *changed_by;
	int32 seen_in; /* the next version, once that is known to have the same definition */
} FieldPeriod;

/* Adds the row of a period that ends with version "end", or for NULL has not ended. */
static void
emit_period(EtlRows *rows, const FieldPeriod *period, const EtlVersion *end)
{
	etl_rows_add_text(rows, period->path);
	etl_rows_add_text(rows, period->logical_type);
	etl_rows_add(rows, BoolGetDatum(period->nullability == ETL_NULLABLE),
				 period->nullability == ETL_NULLABILITY_UNSTATED);
	etl_rows_add_text(rows, period->default_value);
	etl_rows_add(rows, TimestampTzGetDatum(period->from_time), false);
	etl_rows_add(rows, TimestampTzGetDatum(end != NULL ? end->recorded_at : 0), end == NULL);
	etl_rows_add_text(rows, period->changed_by);
	etl_rows_add_int(rows, period->from_version);
	etl_rows_add(rows, Int32GetDatum(end != NULL ? end->version : 0), end == NULL);
	etl_rows_emit(rows);
}

/* Returns a period of the field that begins with this version. */
static FieldPeriod *
begin_period(const EtlField *field, const EtlVersion *version)
{
	FieldPeriod *period = palloc(sizeof(FieldPeriod));

	*period = (FieldPeriod){
		.path = etl_field_path(field),
		.definition = etl_field_definition(field),
		.logical_type = etl_type_text(&field->type),
		.default_value = etl_expression_text(etl_field_default(field)),
		.nullability = field->nullability,
		.from_version = version->version,
		.from_time = version->recorded_at,
		.changed_by = version->mode == ETL_MODE_MONITOR ? NULL : version->actor.login.name};
	return period;
}

/* Adds the rows of the periods that a version ends, and returns the periods of its own fields. */
static List *
advance(EtlRows *rows, List *current, const EtlVersion *version)
{
	EtlObservation *observation = etl_version_observation(version);
	EtlMap *by_path = etl_map_create(list_length(current));
	List *next = NIL;
	ListCell *cell;

	foreach(cell, current)
		*etl_map_slot(by_path, ((FieldPeriod *) lfirst(cell))->path) = lfirst(cell);
	foreach(cell, observation != NULL ? etl_observation_shape(observation)->fields : NIL)
	{
		FieldPeriod *period = begin_period(lfirst(cell), version);
		FieldPeriod *old = etl_map_get(by_path, period->path);

		if (old != NULL && old->seen_in != version->version &&
			strcmp(old->definition, period->definition) == 0)
		{
			old->seen_in = version->version;
			period->from_version = old->from_version;
			period->from_time = old->from_time;
			period->changed_by = old->changed_by != NULL ? pstrdup(old->changed_by) : NULL;
		}
		next = lappend(next, period);
	}
	foreach(cell, current)
	{
		if (((FieldPeriod *) lfirst(cell))->seen_in != version->version)
			emit_period(rows, lfirst(cell), version);
	}
	return next;
}

/*
 * Adds a row for each definition that each field of a subject has had, as far as the reader
 * may see.  Two memory contexts take turns, so it needs the memory of two versions however
 * long the history is.
 */
void
etl_add_field_history(EtlRows *rows, EtlHistoryReader *reader, const char *subject)
{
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
		emit_period(rows, lfirst(cell), NULL);
	for (int i = 0; i < 2; i++)
		MemoryContextDelete(turns[i]);
}
