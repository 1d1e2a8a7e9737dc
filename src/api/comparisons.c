/* What comparisons of whole databases need: the schemas of many subjects, and their diffs. */
#include "postgres.h"

#include "capture/reference.h"
#include "diff/diff.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "model/line_diff.h"
#include "model/strip.h"
#include "server/call.h"
#include "store/partitions.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/watch_periods.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* Adds a row of a subject and its observation, which may be NULL. */
static void
emit_schema(EtlRows *rows, const char *subject, const EtlObservation *observation)
{
	etl_rows_add_text(rows, subject);
	etl_rows_add(rows, observation != NULL ? etl_observation_datum(observation) : 0,
				 observation == NULL);
	etl_rows_emit(rows);
}

/*
 * etlantic.watched_objects(patterns) returns the live schema of each watched subject that matches
 * and is no table or view.  It reads only the catalogs, and so needs no right.
 */
PG_FUNCTION_INFO_V1(etl_watched_objects);
Datum
etl_watched_objects(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *patterns = etl_text_list(PG_GETARG_DATUM(0));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic object", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	etl_require_unredacted(NULL);
	foreach(cell, etl_object_names())
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		const char *subject = lfirst(cell);
		const EtlObject *object = NULL;
		const EtlObservation *observation;

		CHECK_FOR_INTERRUPTS();
		if (etl_any_pattern_matches(patterns, etl_subject_unquoted(subject)) &&
			etl_name_is_watched(etl_settings(), subject))
			object = etl_object_named(subject);
		if (object != NULL && object->kind > ETL_FOREIGN_TABLE_SUBJECT &&
			(observation = etl_observe_without_history(object)) != NULL)
			emit_schema(rows, subject, observation);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}

/*
 * Adds the row of a subject as it was at a time, unless it was absent.  Returns false, and gives
 * it no observation, if the history does not tell this reader.
 */
static bool
add_schema_at(EtlRows *rows, EtlHistoryReader *reader, const char *subject, TimestampTz time)
{
	const EtlVersion *version = etl_version_at(subject, time);

	if (version != NULL && etl_may_read_version(reader, version))
	{
		if (etl_version_is_present(version))
			emit_schema(rows, subject, etl_version_whole_observation(version));
		return true;
	}
	if (!etl_may_read_subject(reader, subject))
	{
		/* Only the catalog may tell this reader that there is such a name. */
		if (etl_object_named(subject) == NULL)
			return true;
	}
	else if (version == NULL && etl_version_get(subject, 1) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the history of %s at %s was pruned", subject, timestamptz_to_str(time)));
	else if (version == NULL && etl_subject_came_after(subject, time))
		return true;
	emit_schema(rows, subject, NULL);
	return false;
}

/*
 * etlantic.recorded_schemas(patterns) returns the schemas that the patterns with a time select.  A
 * subject that was not watched yet, or that the caller may not read, has a null observation.
 */
PG_FUNCTION_INFO_V1(etl_recorded_schemas);
Datum
etl_recorded_schemas(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *patterns = etl_text_list(PG_GETARG_DATUM(0));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic version", ALLOCSET_DEFAULT_SIZES);
	EtlMap *seen = etl_map_create(64);
	int unstated = 0;
	ListCell *given;
	ListCell *cell;

	etl_require_unredacted(NULL);
	foreach(given, patterns)
	{
		TimestampTz time;
		const char *pattern = etl_pattern_without_time(lfirst(given), &time);
		EtlHistoryReader *reader;

		if (pattern == lfirst(given))
			continue;
		if (!etl_was_watching_at(time))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("the database was not watched at %s", timestamptz_to_str(time)),
					errhint("The view etlantic.audit shows when watching began."));
		reader = etl_history_reader();
		foreach(cell, etl_recorded_subjects())
		{
			const char *unquoted = etl_subject_unquoted(lfirst(cell));
			MemoryContext outer;

			CHECK_FOR_INTERRUPTS();
			if (!etl_pattern_matches(pattern, unquoted) ||
				etl_any_pattern_matches(patterns, unquoted) || !etl_map_add(seen, lfirst(cell)))
				continue;
			outer = MemoryContextSwitchTo(scratch);
			unstated += !add_schema_at(rows, reader, lfirst(cell), time);
			MemoryContextSwitchTo(outer);
			MemoryContextReset(scratch);
		}
	}
	if (unstated > 0)
		ereport(WARNING, errmsg("subjects that are left out: %d", unstated),
				errdetail(
					"They were not watched yet at that time, or you may not read their history."));
	return (Datum) 0;
}

/* Returns an argument's observation without what two later arguments leave out, or NULL. */
static EtlObservation *
stripped_arg(FunctionCallInfo fcinfo, int n, int flags)
{
	etl_require_arg(fcinfo, flags, "no_owner");
	etl_require_arg(fcinfo, flags + 1, "no_privileges");
	return etl_observation_stripped(
		PG_ARGISNULL(n) ? NULL : ETL_GETARG_OBSERVATION(n),
		(EtlStripping){PG_GETARG_BOOL(flags), PG_GETARG_BOOL(flags + 1)});
}

/* etl_schema_strip(observation, no_owner, no_privileges) returns a schema without those. */
PG_FUNCTION_INFO_V1(etl_schema_strip);
Datum
etl_schema_strip(PG_FUNCTION_ARGS)
{
	const EtlObservation *observation = stripped_arg(fcinfo, 0, 1);

	if (observation == NULL)
		PG_RETURN_NULL();
	return etl_observation_datum(observation);
}

/*
 * etlantic.difference(baseline, candidate, no_owner, no_privileges) returns the changes between two
 * schemas.  A null one is a subject that is absent.
 */
PG_FUNCTION_INFO_V1(etl_difference);
Datum
etl_difference(PG_FUNCTION_ARGS)
{
	EtlObservation *baseline = stripped_arg(fcinfo, 0, 2);
	EtlObservation *candidate = stripped_arg(fcinfo, 1, 2);

	return etl_change_set_datum(etl_diff(baseline, candidate));
}

/* etlantic.is_whole(observation) returns false for a schema that states no properties. */
PG_FUNCTION_INFO_V1(etl_is_whole);
Datum
etl_is_whole(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_observation_shape(ETL_GETARG_OBSERVATION(0))->revision > 0);
}

/* etl_line_diff(before, after) returns a unified diff of two texts.  Null counts as empty. */
PG_FUNCTION_INFO_V1(etl_line_diff);
Datum
etl_line_diff(PG_FUNCTION_ARGS)
{
	const char *before = etl_optional_text_arg(fcinfo, 0);
	const char *after = etl_optional_text_arg(fcinfo, 1);

	return CStringGetTextDatum(
		etl_diff_of_lines(before != NULL ? before : "", after != NULL ? after : ""));
}
