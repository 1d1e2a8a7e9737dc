/*
 * Brings the changes between two schemas of Avro, JSON Schema, Protobuf, Iceberg or Delta in line
 * with what their format says of them.
 *
 * Where the new schema cannot read old data, a change is at least conditional.  It is breaking if
 * the old schema cannot read new data either, or values would be misread.  A change of type that
 * the format allows is no longer breaking.  A removed field stays so, as does a renamed one unless
 * readers find it by its number.
 */
#include "postgres.h"

#include "diff/resolve.h"
#include "diff/state.h"
#include "miscadmin.h"
#include "model/map.h"

/* Maps paths to the change there that can carry a problem, with "" for the whole schema. */
static EtlMap *
index_changes(const List *changes)
{
	EtlMap *by_path = etl_map_create(list_length(changes));
	ListCell *cell;

	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);
		void **slot;

		if (change->impact == ETL_INFORMATIONAL || change->kind == ETL_DEFAULT_CHANGED)
			continue;
		slot = etl_map_slot(by_path, change->path != NULL ? change->path : "");
		if (*slot == NULL || etl_kind_is(change->kind, ETL_KIND_TYPE))
			*slot = change;
	}
	return by_path;
}

/* Cuts a path to that of the field around it, or to "".  Returns false if it was "" already. */
static bool
cut_to_parent(char *path)
{
	size_t length = 0;

	if (*path == '\0')
		return false;
	for (const char *at = path; *at != '\0'; at = Max(etl_skip_quoted(at), at + 1))
	{
		if (strchr(".[{", *at) != NULL)
			length = at - path;
	}
	path[length] = '\0';
	return true;
}

/* Where the problems are: the paths that have one, and those that have one at or below them. */
typedef struct Places
{
	EtlMap *at;
	EtlMap *within;
} Places;

/* Such a problem makes its change unknown, and shows nothing that breaks. */
static bool
is_about_unread_text(const EtlReadProblem *problem)
{
	return problem->kind == ETL_DATA_UNDECIDED && etl_same_text(problem->keyword, "pattern");
}

static Places
places_of(const List *problems)
{
	Places places = {etl_map_create(8), etl_map_create(8)};
	ListCell *cell;

	foreach(cell, problems)
	{
		EtlReadProblem *problem = lfirst(cell);
		char *path = pstrdup(problem->written_path);

		CHECK_FOR_INTERRUPTS();
		if (problem->kind == ETL_DATA_AT_RISK || is_about_unread_text(problem))
			continue;
		*etl_map_slot(places.at, problem->written_path) = problem;
		for (; etl_map_get(places.within, path) == NULL; cut_to_parent(path))
			*etl_map_slot(places.within, pstrdup(path)) = problem;
	}
	return places;
}

/* Returns whether there is no problem at a path, inside it or around it. */
static bool
is_readable(const Places *places, const char *path)
{
	char *above = pstrdup(path);

	CHECK_FOR_INTERRUPTS();
	while (cut_to_parent(above))
	{
		if (etl_map_get(places->at, above) != NULL)
			return false;
	}
	return etl_map_get(places->within, path) == NULL;
}

static bool
is_number(EtlTypeKind kind)
{
	return kind >= ETL_TYPE_BOOLEAN && kind <= ETL_TYPE_DECIMAL;
}

static bool
is_text(EtlTypeKind kind)
{
	return kind == ETL_TYPE_STRING || kind == ETL_TYPE_BINARY || kind == ETL_TYPE_UUID ||
		   kind == ETL_TYPE_ENUM;
}

/* Lowers a change of type after which all old data is still read. */
static void
allow_type_change(EtlChange *change)
{
	EtlTypeKind from = change->before->type.kind;
	EtlTypeKind to = change->after->type.kind;

	/* Its fields are gone. */
	if (from == ETL_TYPE_STRUCT && to != ETL_TYPE_UNION && to != ETL_TYPE_REFERENCE)
		return;
	if (change->kind != ETL_ENUM_CHANGED &&
		((is_number(from) && is_number(to)) || (is_text(from) && is_text(to))))
		*change = *etl_change_create(ETL_TYPE_WIDENED, change->path, change->before, change->after);
	else
	{
		change->risks = 0;
		change->breaks_writers = false;
		etl_change_set_impact(change, ETL_CONDITIONAL);
	}
	change->note = "By the format's rules, old data is still read.";
}

/* Lowers the changes that the general rules call breaking or unknown, and the format allows. */
static void
lower_allowed_changes(EtlDiffState *state, const List *problems)
{
	Places places = places_of(problems);
	EtlMap *branches = etl_map_create(8);
	ListCell *cell;

	foreach(cell, state->match->before->fields)
	{
		EtlField *field = lfirst(cell);

		if (field->parent->type.kind == ETL_TYPE_UNION &&
			etl_successor(state->match, field) == NULL &&
			etl_successor(state->match, field->parent) != NULL &&
			etl_successor(state->match, field->parent)->type.kind == ETL_TYPE_UNION)
			*etl_map_slot(branches, etl_field_path(field)) = field;
	}
	foreach(cell, state->changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->impact <= ETL_CONDITIONAL || change->path == NULL ||
			!is_readable(&places, change->path))
			continue;
		if (etl_kind_is(change->kind, ETL_KIND_TYPE))
			allow_type_change(change);
		else if (change->kind == ETL_FIELD_REMOVED && etl_map_get(branches, change->path) != NULL)
		{
			change->risks = 0;
			change->breaks_writers = false;
			change->note = "Another branch of the union reads its values.";
			etl_change_set_impact(change, ETL_CONDITIONAL);
		}
	}
}

/*
 * Lowers what the wire does not show: a field's name, and whether it tells zero from absent.  The
 * defaults that matter come back as problems.
 */
static void
lower_protobuf_changes(EtlDiffState *state)
{
	EtlMap *optional = etl_map_create(8);
	ListCell *cell;

	foreach(cell, state->match->before->fields)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *field = etl_successor(state->match, old);

		if (field != NULL && field->nullability != old->nullability &&
			!etl_protobuf_is_required(old) && !etl_protobuf_is_required(field))
			etl_map_add(optional, etl_field_path(old));
	}
	foreach(cell, state->changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->kind == ETL_DEFAULT_CHANGED)
			state->changes = foreach_delete_current(state->changes, cell);
		else if (change->kind == ETL_FIELD_RENAMED)
		{
			change->note = "Its number is the same, so only JSON and generated code see this.";
			etl_change_set_impact(change, ETL_CONDITIONAL);
		}
		else if (change->kind == ETL_NULLABILITY_CHANGED && etl_map_get(optional, change->path))
		{
			change->note = "It could be absent from the data before, and it still can.";
			change->breaks_readers = change->breaks_writers = false;
			etl_change_set_impact(change, ETL_COMPATIBLE);
		}
	}
}

/* Returns a change of a JSON Schema's keyword, which is named on the side that is stricter. */
static EtlChange *
keyword_change(EtlChangeKind kind, const EtlReadProblem *problem)
{
	const EtlValue *side = etl_side_from_spelling(kind, problem->keyword);

	return etl_change_create(kind, *problem->path != '\0' ? problem->path : NULL,
							 kind == ETL_CONSTRAINT_REMOVED ? side : NULL,
							 kind == ETL_CONSTRAINT_ADDED ? side : NULL);
}

/* Returns a change for a problem that no difference between the fields shows. */
static EtlChange *
change_for(const EtlReadProblem *problem)
{
	EtlChange *change;

	if (problem->keyword != NULL)
		return keyword_change(ETL_CONSTRAINT_ADDED, problem);
	if (problem->written == NULL)
		return etl_change_create(ETL_FIELD_ADDED, problem->path, NULL,
								 etl_value_of_field(problem->read));
	if (problem->written->parent != NULL)
		change = etl_change_create(ETL_TYPE_CHANGED, problem->written_path,
								   etl_value_of_type(&problem->written->type),
								   etl_value_of_type(&problem->read->type));
	else
		change = etl_change_create(
			ETL_DEFINITION_CHANGED, NULL,
			etl_side_from_spelling(ETL_DEFINITION_CHANGED, etl_avro_type_text(problem->written)),
			etl_side_from_spelling(ETL_DEFINITION_CHANGED, etl_avro_type_text(problem->read)));
	change->breaks_readers = true;
	etl_change_set_impact(change, ETL_CONDITIONAL);
	return change;
}

static bool
refuses_data(const List *problems, bool writer_is_older)
{
	ListCell *cell;

	foreach(cell, problems)
	{
		const EtlReadProblem *problem = lfirst(cell);

		if (problem->kind <= ETL_DATA_MISREAD && etl_problem_stops_reader(problem, writer_is_older))
			return true;
	}
	return false;
}

/* Raises the change at each problem's path to the impact that it calls for, or adds one. */
static void
report_problems(EtlDiffState *state, const List *problems, bool fails_forward)
{
	const EtlImpact impacts[] = {[ETL_DATA_REFUSED] =
									 fails_forward ? ETL_BREAKING : ETL_CONDITIONAL,
								 [ETL_DATA_MISREAD] = ETL_BREAKING,
								 [ETL_UNDECLARED_REFUSED] = ETL_CONDITIONAL,
								 [ETL_DATA_UNDECIDED] = ETL_UNKNOWN_IMPACT,
								 [ETL_DATA_AT_RISK] = ETL_CONDITIONAL};
	EtlMap *by_path = index_changes(state->changes);
	ListCell *cell;

	foreach(cell, problems)
	{
		const EtlReadProblem *problem = lfirst(cell);
		void **slot = etl_map_slot(by_path, problem->written_path);
		EtlChange *change = *slot;

		if (problem->change != NULL)
			change = etl_diff_report(state, problem->change);
		else if (change == NULL)
			change = *slot = etl_diff_report(state, change_for(problem));
		else if (change->impact >= impacts[problem->kind])
			continue;
		if (change->kind == ETL_TYPE_WIDENED)
			change->kind = ETL_TYPE_CHANGED;
		change->breaks_writers |= problem->kind != ETL_DATA_AT_RISK;
		change->note = problem->sentence;
		etl_change_set_impact(change, impacts[problem->kind]);
	}
}

/* Reports the keywords that allow more than they did.  "problems" are those of reading forward. */
static void
report_relaxed_keywords(EtlDiffState *state, const List *problems)
{
	EtlMap *reported = etl_map_create(8);
	ListCell *cell;

	foreach(cell, problems)
	{
		const EtlReadProblem *problem = lfirst(cell);
		EtlChange *change;

		if (problem->keyword == NULL || !etl_map_add(reported, problem->path))
			continue;
		change = etl_diff_report(state, keyword_change(ETL_CONSTRAINT_REMOVED, problem));
		change->note = "All that was valid still is, and more may be.";
		etl_change_set_impact(change, ETL_COMPATIBLE);
	}
}

/* Applies the rules of the two shapes' format, if it has its own.  Call it after all else. */
void
etl_diff_by_format_rules(EtlDiffState *state, EtlFormatRules rules)
{
	const EtlShape *before = state->match->before;
	const EtlShape *after = state->match->after;
	List *backward;

	if (rules == ETL_GENERAL_RULES)
		return;
	if (rules == ETL_PROTOBUF_RULES)
		lower_protobuf_changes(state);
	backward = etl_read_problems(before, after, rules);
	if (!etl_is_table_format(rules) && etl_overall_impact_of(state->changes) > ETL_CONDITIONAL)
		lower_allowed_changes(state, backward);
	if (backward != NIL)
		report_problems(state, backward,
						refuses_data(backward, true) &&
							refuses_data(etl_read_problems(after, before, rules), false));
	else if (rules == ETL_JSONSCHEMA_RULES &&
			 etl_overall_impact_of(state->changes) <= ETL_INFORMATIONAL)
		report_relaxed_keywords(state, etl_read_problems(after, before, rules));
}
