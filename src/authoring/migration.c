/* Reading the sides of a plan from the history and the catalogs. */
#include "postgres.h"

#include "authoring/migration.h"
#include "capture/reference.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "store/partitions.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/watch_periods.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* The time that stands for the live database. */
#define LIVE DT_NOEND

/* Returns an observation that holds on to nothing else, in another memory context. */
static EtlObservation *
moved_to(MemoryContext context, const EtlObservation *observation)
{
	MemoryContext outer = MemoryContextSwitchTo(context);
	EtlObservation *copy = etl_observation_from_datum(etl_observation_datum(observation));

	MemoryContextSwitchTo(outer);
	return copy;
}

/* Only a subject whose history the caller may read has the ids that continue it. */
static EtlObservation *
observe_now(EtlHistoryReader *reader, const char *subject)
{
	const EtlObject *object =
		etl_name_is_watched(etl_settings(), subject) ? etl_object_named(subject) : NULL;

	if (object == NULL ||
		(object->kind <= ETL_FOREIGN_TABLE_SUBJECT &&
		 (object->relation->is_partition || !etl_relation_is_users(object->relation))))
		return NULL;
	return etl_may_read_subject(reader, subject) ? etl_observe_live(subject)
												 : etl_observe_without_history(object);
}

/* Returns a subject as it was, or NULL.  Sets "is_unstated" if the history does not tell. */
static EtlObservation *
observe_then(EtlHistoryReader *reader, const char *subject, TimestampTz time, bool *is_unstated)
{
	const EtlVersion *version = etl_version_at(subject, time);

	*is_unstated = version != NULL ? !etl_may_read_version(reader, version)
								   : !etl_may_read_subject(reader, subject) ||
										 etl_version_get(subject, 1) == NULL ||
										 !etl_subject_came_after(subject, time);
	return !*is_unstated && etl_version_is_present(version) ? etl_version_whole_observation(version)
															: NULL;
}

/* Returns all local subjects at a time, and adds those that are unstated to a list. */
static List *
database_at(TimestampTz time, List **unstated)
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(outer, "etlantic plan", ALLOCSET_DEFAULT_SIZES);
	EtlHistoryReader *reader = etl_history_reader();
	List *subjects = time == LIVE ? etl_object_names() : etl_recorded_subjects();
	List *observations = NIL;
	ListCell *cell;

	foreach(cell, etl_sorted_set(subjects))
	{
		const char *subject = lfirst(cell);
		const EtlObservation *observation;
		bool is_unstated = false;

		CHECK_FOR_INTERRUPTS();
		if (etl_subject_is_uri(subject))
			continue;
		MemoryContextSwitchTo(scratch);
		observation = time == LIVE ? observe_now(reader, subject)
								   : observe_then(reader, subject, time, &is_unstated);
		MemoryContextSwitchTo(outer);
		if (observation != NULL)
			observations = lappend(observations, moved_to(outer, observation));
		if (is_unstated)
			*unstated = etl_append_text(*unstated, subject);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return observations;
}

static List *
append_subject(List *patterns, const EtlObservation *observation)
{
	return observation != NULL && observation->subject != NULL
			   ? etl_append_text(patterns, etl_subject_unquoted(observation->subject))
			   : patterns;
}

/*
 * Returns the steps from one observation to another; either may be NULL.  If other subjects could
 * be in the way, it looks at the database as of the time "context", or with DT_NOEND as it is.
 */
List *
etl_subject_migration(EtlPlanRequest request, EtlObservation *baseline, EtlObservation *candidate,
					  TimestampTz context)
{
	List *unstated = NIL;
	bool touches_dependents;
	List *steps;
	ListCell *cell;

	request.baseline.observations = baseline != NULL ? list_make1(baseline) : NIL;
	request.candidate.observations = candidate != NULL ? list_make1(candidate) : NIL;
	request.is_one_subject = true;
	steps = etl_plan_steps(&request, &touches_dependents);
	if (!touches_dependents || baseline == NULL || baseline->subject == NULL ||
		etl_subject_is_uri(baseline->subject))
		return steps;
	foreach(cell, database_at(context, &unstated))
	{
		if (strcmp(((EtlObservation *) lfirst(cell))->subject, baseline->subject) != 0)
			request.baseline.observations = lappend(request.baseline.observations, lfirst(cell));
	}
	request.subjects = append_subject(NIL, baseline);
	request.candidate.recorded = request.subjects;
	return etl_plan_steps(&request, NULL);
}

/* Returns the last moment at which a reference's version was its subject's latest, or LIVE. */
static TimestampTz
end_of(const EtlReference *reference)
{
	const EtlVersion *next;

	if (reference->selector == ETL_AT_TIME)
		return reference->time;
	if (reference->selector == ETL_AT_LIVE || reference->selector == ETL_AT_CONTRACT)
		return LIVE;
	next = etl_version_get(reference->subject, etl_reference_version(reference)->version + 1);
	return next != NULL ? next->recorded_at - 1 : LIVE;
}

/* Fills in a side from a pattern, which may have a time. */
static void
read_side(EtlPlanRequest *request, EtlPlanSide *side, const char *text)
{
	TimestampTz time = LIVE;
	const char *pattern = etl_pattern_without_time(etl_pattern_resolve(text), &time);

	if (time != LIVE && !etl_was_watching_at(time))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the database was not watched at %s", timestamptz_to_str(time)),
				errhint("The view etlantic.audit shows when watching began."));
	side->observations = database_at(time, &request->excluded);
	if (request->subjects == NIL && strcmp(pattern, "*") != 0)
		request->subjects = etl_append_text(NIL, pattern);
	else if (request->subjects == NIL || strcmp(pattern, "*") == 0 ||
			 strcmp(pattern, linitial(request->subjects)) == 0)
		return;
	else
		request->within = etl_append_text(request->within, pattern);
}

/* Returns whether a reference has a star that is no part of a quoted name or an operator's. */
static bool
is_pattern(const char *text)
{
	if (strstr(text, "operator:") != NULL || etl_subject_is_uri(text))
		return false;
	for (bool in_quotes = false; *text != '\0'; text++)
	{
		if (*text == '*' && !in_quotes)
			return true;
		in_quotes ^= *text == '"';
	}
	return false;
}

/* Returns the steps between two references, or between two patterns that may have times. */
List *
etl_migration(EtlPlanRequest request, const char *baseline, const char *candidate)
{
	EtlReference before;
	EtlReference after;
	EtlObservation *old;

	if (is_pattern(baseline) || is_pattern(candidate))
	{
		etl_require_unredacted(NULL);
		read_side(&request, &request.baseline, baseline);
		read_side(&request, &request.candidate, candidate);
		if (request.excluded != NIL)
			ereport(WARNING,
					errmsg("subjects that are left out: %d",
						   list_length(etl_distinct(request.excluded))),
					errdetail("They were not watched yet at that time, their history was pruned, "
							  "or you may not read it."));
		return etl_plan_steps(&request, NULL);
	}
	before = etl_reference_parse(baseline);
	after = etl_reference_parse(candidate);
	old = etl_reference_observation(&before);
	return etl_subject_migration(request, old, etl_reference_observation(&after), end_of(&before));
}

/* Returns a pattern for each subject that has a version of exactly this time. */
static List *
subjects_recorded_at(TimestampTz time)
{
	List *patterns = NIL;
	ListCell *cell;

	foreach(cell, etl_recorded_subjects())
	{
		const EtlVersion *version = etl_version_at(lfirst(cell), time);

		CHECK_FOR_INTERRUPTS();
		if (version != NULL && version->recorded_at == time)
			patterns = etl_append_text(patterns, etl_subject_unquoted(version->subject));
	}
	return patterns;
}

/*
 * Returns the steps that make a version from the one before it, or that revert it.  If that takes
 * other subjects, as a rename does, they are the steps of all that was recorded with it.
 */
List *
etl_version_migration(EtlPlanRequest request, const char *reference, bool reverts)
{
	EtlReference parsed = etl_reference_parse(reference);
	const EtlVersion *version = etl_reference_readable_version(&parsed);
	EtlPlanSide *earlier = reverts ? &request.candidate : &request.baseline;
	EtlPlanSide *later = reverts ? &request.baseline : &request.candidate;
	EtlObservation *observation = NULL;
	bool needs_others = version->link != NULL;
	List *steps = NIL;

	parsed.selector = ETL_AT_VERSION;
	parsed.version = version->version - 1;
	if (parsed.version > 0 && (observation = etl_reference_observation(&parsed)) != NULL)
		earlier->observations = list_make1(observation);
	if (etl_version_is_present(version))
		later->observations = list_make1(etl_version_whole_observation(version));
	if (!needs_others)
		steps = etl_plan_steps(&request, &needs_others);
	if (!needs_others || etl_subject_is_uri(version->subject) ||
		(parsed.version == 0 &&
		 !etl_subject_came_after(version->subject, version->recorded_at - 1)))
		return steps;
	parsed.version = version->version;
	request.subjects = subjects_recorded_at(version->recorded_at);
	earlier->observations = database_at(version->recorded_at - 1, &request.excluded);
	later->observations =
		database_at(reverts ? end_of(&parsed) : version->recorded_at, &request.excluded);
	return etl_plan_steps(&request, NULL);
}
