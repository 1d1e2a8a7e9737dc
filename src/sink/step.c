/* A subject's versions, as one sink sees them. */
#include "postgres.h"

#include "diff/diff.h"
#include "sink/naming.h"
#include "sink/source.h"
#include "sink/step.h"
#include "store/reviews.h"

/* Returns the latest version that the subject's own gate lets through, or 0 if "head" is NULL. */
int32
etl_followable_version(const EtlVersion *head)
{
	const EtlVersion *gated = etl_open_drift(head).first_gated;

	if (gated != NULL)
		return gated->version - 1;
	return head != NULL ? head->version : 0;
}

static const EtlVersion *
require_version(const char *subject, int32 number)
{
	const EtlVersion *version = etl_version_get(subject, number);

	if (version == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("version %d of %s is missing", number, subject),
				errhint("Run etl_history_verify()."));
	return version;
}

/*
 * Returns the subject's schema as the sink last followed it.  That is NULL for a replicated
 * sink that has no table yet.
 */
EtlObservation *
etl_followed_schema(const EtlSink *sink)
{
	if (sink->replica.subscription != NULL)
		return sink->replica.schema;
	return etl_version_observation(require_version(sink->subject, sink->shape_version));
}

static List *
changes_between(const EtlProjection *before, const EtlProjection *after)
{
	if (after == NULL)
		return etl_diff(before->observation, NULL)->changes;
	return etl_diff_shapes(before->shape, after->shape);
}

/* Fills in the step's projections and changes, from the sink's schema to this one. */
static void
compare(EtlStep *step, const EtlSink *sink, EtlObservation *schema)
{
	step->before = etl_project(etl_followed_schema(sink), &sink->options);
	step->after = etl_project(schema, &step->options);
	step->changes = changes_between(step->before, step->after);
}

/*
 * When a renamed column goes and the source has one of its new name, that one
 * keeps the name that it had in the sink.  If it had none, the renaming is spent.
 */
static void
carry_renames(EtlSinkOptions *options, EtlObservation *before, const EtlShape *after)
{
	const EtlSinkOptions earlier = *options;
	const EtlShape *shape = etl_observation_shape(before);
	ListCell *from;
	ListCell *to;
	ListCell *cell;

	forboth(from, earlier.rename_from, to, earlier.rename_to)
	{
		const EtlProjection *projection;
		const char *name = lfirst(to);

		if (etl_field_child(&after->root, lfirst(from)) != NULL ||
			etl_field_child(&shape->root, lfirst(from)) == NULL ||
			etl_field_child(&after->root, name) == NULL ||
			etl_lists_name(earlier.rename_from, name) || etl_lists_name(earlier.exclude, name))
			continue;
		projection = etl_project(before, &earlier);
		foreach(cell, projection->shape->root.children)
		{
			if (strcmp(etl_origin(projection, lfirst(cell))->name, lfirst(to)) == 0)
				name = ((EtlField *) lfirst(cell))->name;
		}
		etl_sink_rename(options, lfirst(to), name);
	}
}

static void
carry_options(EtlSinkOptions *options, EtlObservation *before, EtlObservation *after)
{
	etl_sink_carry_exclusions(options, etl_observation_shape(before), etl_observation_shape(after));
	carry_renames(options, before, etl_observation_shape(after));
}

/*
 * Returns the step from the sink's version straight to a later one.  The options are carried
 * through each version in between, because an alias tells of a rename only in the one that
 * makes it.
 */
EtlStep *
etl_step_to(const EtlSink *sink, const EtlVersion *to)
{
	EtlStep *step = palloc(sizeof(EtlStep));
	EtlObservation *last = etl_followed_schema(sink);
	bool names_columns = sink->options.exclude != NIL || sink->options.rename_from != NIL;

	Assert(sink->replica.subscription == NULL);
	*step = (EtlStep){.to = to, .from_version = sink->shape_version, .options = sink->options};
	for (int32 n = sink->version + 1; n <= to->version && names_columns; n++)
	{
		EtlObservation *next = etl_version_observation(require_version(sink->subject, n));

		if (next == NULL)
			continue;
		carry_options(&step->options, last, next);
		last = next;
	}
	compare(step, sink, etl_version_observation(to));
	if (step->after == NULL && to->changes.data != NULL)
		step->changes = etl_version_changes(to)->changes;
	return step;
}

/*
 * Returns the step to the next version up to "limit", or NULL if there is none.  It skips a
 * removal after which the subject has returned.
 */
EtlStep *
etl_next_step(const EtlSink *sink, int32 limit)
{
	for (int32 number = sink->version + 1; number <= limit; number++)
	{
		const EtlVersion *version = require_version(sink->subject, number);

		if (etl_version_is_present(version) || number == limit)
			return etl_step_to(sink, version);
	}
	return NULL;
}

/*
 * Returns the changes that the sink would see in a schema that is not in the history.  NULL is
 * a subject that is gone.
 */
List *
etl_changes_ahead(const EtlSink *sink, EtlObservation *schema)
{
	EtlStep step = {.options = sink->options};

	if (schema != NULL)
		carry_options(&step.options, etl_followed_schema(sink), schema);
	compare(&step, sink, schema);
	return step.changes;
}

/* Moves the sink past the step, in memory only. */
void
etl_take_step(EtlSink *sink, const EtlStep *step)
{
	Assert(step->to != NULL && step->announced == NULL);
	sink->options = step->options;
	sink->version = step->to->version;
	if (step->after != NULL)
		sink->shape_version = step->to->version;
	sink->pending = 0;
}

/* Returns the step straight to the subject's latest version. */
EtlStep *
etl_latest_step(const EtlSink *sink)
{
	return etl_step_to(sink, etl_version_latest(sink->subject));
}

/*
 * Returns whether one of the options decides this change.  They are about columns, and not about
 * the fields inside them.
 */
static bool
is_decided_by_option(const EtlStep *step, const EtlChange *change)
{
	ListCell *cell;

	if (change->kind == ETL_FIELD_REMOVED
			? step->options.on_column_drop == ETL_ON_DROP_PAUSE
			: change->kind != ETL_FIELD_RENAMED || step->options.on_rename == ETL_ON_RENAME_PAUSE)
		return false;
	foreach(cell, step->before->shape->root.children)
	{
		if (etl_same_text(change->path, etl_field_path(lfirst(cell))))
			return true;
	}
	return false;
}

/* Returns whether the step has a change that an option decides in place of a person. */
bool
etl_step_has_standing_decision(const EtlStep *step)
{
	ListCell *cell;

	foreach(cell, step->changes)
	{
		if (is_decided_by_option(step, lfirst(cell)))
			return true;
	}
	return false;
}

/*
 * Returns who chose the sink's options, and so answers to the policy for what they decide.  A job's
 * sink has another requester only during a resync.
 */
EtlActor
etl_standing_decider(const EtlSink *sink)
{
	return sink->replica.subscription != NULL ? (EtlActor){sink->owner, sink->owner}
											  : sink->requester;
}

/*
 * Returns the step's first change that a person has to decide whatever the sink's table is like,
 * or NULL.
 */
const EtlChange *
etl_unsafe_change(const EtlStep *step)
{
	ListCell *cell;

	foreach(cell, step->changes)
	{
		const EtlChange *change = lfirst(cell);

		if ((change->impact >= ETL_UNKNOWN_IMPACT || change->kind == ETL_FIELD_REPLACED ||
			 change->kind == ETL_KEY_CHANGED) &&
			!is_decided_by_option(step, change))
			return change;
	}
	return NULL;
}

/*
 * Moves the sink past the step, and stores it with the decision, which may be NULL.  The caller
 * holds its lock.  The source's storage is read first, so that it is never newer than the
 * version.
 */
void
etl_sink_finish_step(EtlSink *sink, const EtlStep *step, const EtlSinkDecision *decision)
{
	int64 storage = etl_source_storage(sink->subject);

	etl_take_step(sink, step);
	if (etl_version_latest(sink->subject)->version == sink->version)
		sink->storage = storage;
	etl_sink_store(sink, decision);
}
