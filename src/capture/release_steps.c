/* Writing and reading the steps of a release, and computing its id. */
#include "postgres.h"

#include "capture/release_steps.h"
#include "diff/diff.h"
#include "hazard/hazard.h"
#include "lineage/results.h"
#include "miscadmin.h"
#include "model/strip.h"
#include "store/approvals.h"

/* The hazards that a policy may gate in a database where the table is larger. */
#define WORK_HAZARDS (1 << ETL_TABLE_REWRITE | 1 << ETL_VALIDATION_SCAN | 1 << ETL_INDEX_BUILD)

/* Returns whether "change" is what "listed" says, and no worse.  Neither may have secrets. */
bool
etl_change_covers(const EtlChange *listed, const EtlChange *change)
{
	return listed->kind == change->kind && etl_same_text(listed->path, change->path) &&
		   listed->impact >= change->impact && (change->risks & ~listed->risks) == 0 &&
		   etl_same_text(etl_value_spelling(listed->before), etl_value_spelling(change->before)) &&
		   etl_same_text(etl_value_spelling(listed->after), etl_value_spelling(change->after));
}

static void
put_state(StringInfo out, const char *key, EtlObservation *observation)
{
	if (observation != NULL)
		etl_json_put_string(out, key, etl_observation_json(observation));
}

static void
put_step(StringInfo out, const char *subject, EtlObservation *before, EtlObservation *after,
		 List *changes)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "subject", subject);
	put_state(out, "before", before);
	put_state(out, "after", after);
	etl_json_put_string(out, "changes", etl_change_set_json(&(EtlChangeSet){.changes = changes}));
	appendStringInfoChar(out, '}');
}

static EtlObservation *
state_of(const EtlVersion *version)
{
	return etl_version_is_present(version) ? etl_version_observation(version) : NULL;
}

/*
 * Returns the open transaction's steps as a JSON array.  "plan" is its dry run.  Tables that only
 * have a hazard come first, so that a release ends with a change wherever it can.
 */
char *
etl_release_steps_json(const EtlPlan *plan)
{
	EtlMap *hazards = etl_map_create(4);
	EtlMap *drafted = etl_map_create(list_length(plan->drafts));
	List *tables = NIL;
	StringInfoData out;
	ListCell *cell;

	foreach(cell, etl_hazards(WORK_HAZARDS, 0))
	{
		const EtlHazard *hazard = lfirst(cell);
		void **changes = etl_map_slot(hazards, hazard->subject);

		*changes = lappend(
			*changes, etl_subject_change(ETL_HAZARD, NULL, etl_hazard_kinds.words[hazard->kind]));
		tables = etl_append_text(tables, hazard->subject);
	}
	foreach(cell, plan->drafts)
		etl_map_add(drafted, ((EtlDraft *) lfirst(cell))->version.subject);

	initStringInfo(&out);
	etl_json_open(&out, NULL, '[');
	foreach(cell, etl_sorted_set(tables))
	{
		EtlObservation *state;

		if (etl_map_get(drafted, lfirst(cell)) == NULL &&
			(state = state_of(etl_version_latest(lfirst(cell)))) != NULL)
			put_step(&out, lfirst(cell), state, state, etl_map_get(hazards, lfirst(cell)));
	}
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		const char *subject = draft->version.subject;

		put_step(
			&out, subject, state_of(draft->head), draft->observation,
			list_concat(etl_evaluation_changes(draft->evaluation), etl_map_get(hazards, subject)));
	}
	appendStringInfoChar(&out, ']');
	return out.data;
}

/* Returns a state of a step, or NULL if the subject is absent there.  Sets "digest". */
static EtlObservation *
read_state(const EtlJson *step, const char *key, EtlHash *digest)
{
	const char *text = etl_json_get_string(step, key);
	EtlObservation *state;
	EtlJson json;

	if (text == NULL)
		return NULL;
	json = etl_json_parse_text(text, "state of a release", ERRCODE_INVALID_PARAMETER_VALUE);
	state = etl_observation_from_json(&json);
	*digest = state->digest;
	return state;
}

/* Returns the changes that a step states, without their notes, which nothing would check. */
static List *
read_stated_changes(const EtlJson *step)
{
	const char *text = etl_json_get_string(step, "changes");
	List *changes;
	ListCell *cell;
	EtlJson json;

	if (text == NULL)
		return NIL;
	json = etl_json_parse_text(text, "changes of a release", ERRCODE_INVALID_PARAMETER_VALUE);
	changes = etl_change_set_from_json(&json)->changes;
	foreach(cell, changes)
		((EtlChange *) lfirst(cell))->note = NULL;
	return changes;
}

/* Returns the changes between two states, either of which may be absent. */
static List *
changes_between(EtlObservation *before, EtlObservation *after, const List *stated)
{
	ListCell *cell;

	if (before != NULL && after != NULL)
		return etl_diff(before, after)->changes;
	if (before == NULL)
		return after != NULL ? list_make1(etl_subject_change(ETL_SUBJECT_ADDED, NULL, NULL)) : NIL;

	/* If it is in truth dropped, its removal is not on the list, and does not pass. */
	foreach(cell, stated)
	{
		if (((EtlChange *) lfirst(cell))->kind == ETL_SUBJECT_RENAMED)
			return NIL;
	}
	return list_make1(etl_subject_removal(etl_observation_shape(before)));
}

/* Appends the changes that the list does not cover yet, without their secrets. */
static List *
add_changes(List *listed, const List *changes)
{
	ListCell *cell;
	ListCell *item;

	foreach(cell, etl_changes_without_secrets(changes))
	{
		bool is_listed = false;

		CHECK_FOR_INTERRUPTS();
		foreach(item, listed)
			is_listed = is_listed || etl_change_covers(lfirst(item), lfirst(cell));
		if (!is_listed)
			listed = lappend(listed, lfirst(cell));
	}
	return listed;
}

/* Returns the changes that a table which is renamed in this step has under its new name. */
static List *
changes_with_rename(const EtlJson *steps, int index, EtlObservation *before, const char *new_name)
{
	/* The two steps are of one transaction, and so the other is the nearest that fits. */
	for (int distance = 1; distance < etl_json_length(steps); distance++)
	{
		for (int i = index - distance; i <= index + distance; i += 2 * distance)
		{
			EtlObservation *after;
			EtlHash digest;
			EtlJson step;

			CHECK_FOR_INTERRUPTS();
			if (i < 0 || i >= etl_json_length(steps))
				continue;
			step = etl_json_item(steps, i);
			if (etl_same_text(etl_json_get_string(&step, "subject"), new_name) &&
				(after = read_state(&step, "after", &digest)) != NULL)
				return etl_diff(before, after)->changes;
		}
	}
	return NIL;
}

static EtlReleaseStep *
read_step(const EtlJson *steps, int index)
{
	static const char *const keys[] = {"subject", "before", "after", "changes", NULL};
	EtlReleaseStep *step = palloc0(sizeof(EtlReleaseStep));
	EtlJson json = etl_json_item(steps, index);
	EtlObservation *before;
	EtlObservation *after;
	List *stated;
	ListCell *cell;

	etl_json_allow_keys(&json, keys);
	step->number = index + 1;
	step->subject = etl_subject_canonical(etl_json_need_string(&json, "subject"));
	before = read_state(&json, "before", &step->before);
	after = read_state(&json, "after", &step->after);
	stated = read_stated_changes(&json);
	step->changes = add_changes(add_changes(NIL, stated), changes_between(before, after, stated));
	foreach(cell, stated)
	{
		const EtlChange *change = lfirst(cell);

		if (change->kind == ETL_SUBJECT_RENAMED && before != NULL)
			step->changes =
				add_changes(step->changes, changes_with_rename(steps, index, before,
															   etl_value_spelling(change->after)));
	}
	return step;
}

/* Returns the EtlReleaseSteps of a JSON array, or raises an error that says what is wrong. */
List *
etl_release_steps_from_json(const EtlJson *json)
{
	List *steps = NIL;

	if (etl_json_length(json) == 0)
		etl_json_error(json, "a release needs at least one step");
	for (int i = 0; i < etl_json_length(json); i++)
	{
		CHECK_FOR_INTERRUPTS();
		steps = lappend(steps, read_step(json, i));
	}
	return steps;
}

/* Returns the id of a release: a hash of all that its submitter has a say in. */
const char *
etl_release_request(const List *steps)
{
	StringInfoData out;
	ListCell *cell;
	ListCell *item;
	EtlHash hash;

	/* The id of a refused transaction starts with a subject, which is never empty. */
	initStringInfo(&out);
	etl_put_string(&out, "");
	foreach(cell, steps)
	{
		const EtlReleaseStep *step = lfirst(cell);

		etl_put_string(&out, step->subject);
		etl_put_hash(&out, &step->before);
		etl_put_hash(&out, &step->after);
		etl_put_uint(&out, list_length(step->changes));
		foreach(item, step->changes)
			etl_change_put_identity(&out, lfirst(item));
	}
	hash = etl_hash(etl_bytes_of(&out));
	return etl_hex(hash.bytes, ETL_REQUEST_DIGITS / 2);
}

/* Returns an EtlConsequence for each consumer that a step would affect in this database today. */
List *
etl_step_affected_now(const EtlReleaseStep *step)
{
	EtlChangeSet set = {.subject = step->subject};
	List *affected = NIL;
	ListCell *cell;

	foreach(cell, step->changes)
	{
		if (((EtlChange *) lfirst(cell))->impact > ETL_COMPATIBLE)
			set.changes = lappend(set.changes, lfirst(cell));
	}
	if (set.changes == NIL)
		return NIL;
	foreach(cell, etl_lineage_assess(etl_evaluation_create(set.subject, ETL_MODE_CI, set.changes))
					  ->consequences)
	{
		if (((EtlConsequence *) lfirst(cell))->verdict == ETL_AFFECTED)
			affected = lappend(affected, lfirst(cell));
	}
	return affected;
}
