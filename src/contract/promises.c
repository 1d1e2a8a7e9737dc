/* The walk over a contract's fields.  Only what it states is compared. */
#include "postgres.h"

#include "contract/promises.h"
#include "diff/diff.h"
#include "diff/lattice.h"
#include "formats/odcs.h"
#include "formats/schema_parts.h"
#include "formats/tables.h"
#include "miscadmin.h"

static void compare_members(EtlComparison *comparison, const EtlField *promised,
							const EtlField *actual);

static EtlChange *
change_at(EtlChangeKind kind, const EtlField *field, const EtlValue *before, const EtlValue *after)
{
	return etl_change_create(kind, etl_field_path(field), before, after);
}

/* Returns a promised field's type; in the contract's own words, where ours would be "any". */
static const EtlValue *
promised_type(const EtlField *field)
{
	const char *text = field->physical_type != NULL
						   ? field->physical_type
						   : etl_field_detail(field, ETL_ODCS_LOGICAL_TYPE);

	return field->type.kind == ETL_TYPE_ANY && text != NULL ? etl_value_of_text(text)
															: etl_value_of_type(&field->type);
}

/* Returns the values that a contract lists for a field, or NIL if it lists none. */
List *
etl_promised_values(const EtlField *field)
{
	const char *listed = etl_field_detail(field, ETL_ODCS_VALID_VALUES);
	EtlJson json;

	if (field->type.kind == ETL_TYPE_ENUM || listed == NULL)
		return field->type.labels;
	json = etl_json_parse_text(psprintf("{\"values\": %s}", listed), "list of valid values",
							   ETL_BAD_DOCUMENT);
	return etl_json_get_strings(&json, "values");
}

/* The constants of "CHECK (field IN (...))", as the catalog inspector writes it. */
static List *
values_of_check(const EtlConstraint *check)
{
	const char *list = etl_after_prefix(check->body.logical, "CHECK (= any($1, array(");
	EtlType type;

	if (list == NULL || strlen(list) < 3 || strcmp(list + strlen(list) - 3, ")))") != 0)
		return NIL;
	return etl_type_from_text(psprintf("enum(%.*s", (int) strlen(list) - 2, list), &type)
			   ? type.labels
			   : NIL;
}

/*
 * Returns the only values that a field of the actual schema can hold, by its enum or its checks;
 * NIL if they are unknown.
 */
List *
etl_closed_values(const EtlComparison *comparison, const EtlField *field)
{
	List *values = field->type.labels;
	ListCell *cell;

	/* Other types have several spellings of one value. */
	if (values == NIL && !etl_type_is_text(&field->type) && field->type.kind != ETL_TYPE_INT)
		return NIL;
	foreach(cell, comparison->constraints[field->index])
	{
		List *allowed = values_of_check(lfirst(cell));

		if (allowed != NIL)
			values = values == NIL
						 ? allowed
						 : etl_labels_outside(values, etl_labels_outside(values, allowed));
	}
	return values;
}

static const EtlValue *
enum_of(List *labels)
{
	return etl_value_of_type(
		&(EtlType){.kind = ETL_TYPE_ENUM, .size = ETL_UNBOUNDED, .labels = labels});
}

static void
compare_labels(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	List *listed = etl_promised_values(promised);
	List *found = listed != NIL ? etl_closed_values(comparison, actual) : NIL;
	EtlDeviation deviation = {.aspect = ETL_OF_LABELS, .promised = promised, .actual = actual};
	bool is_closed = found != NIL || actual->type.kind == ETL_TYPE_ENUM;

	if (listed == NIL)
		return;
	deviation.change = change_at(ETL_ENUM_CHANGED, promised, enum_of(listed),
								 is_closed ? enum_of(found) : etl_value_of_type(&actual->type));
	deviation.labels = etl_labels_outside(found, listed);
	if (!is_closed)
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		etl_add_deviation(comparison, deviation,
						  "Neither an enum nor a check limits it to these values.");
	}
	else if (deviation.labels != NIL)
	{
		deviation.verdict = ETL_VIOLATED;
		etl_add_deviation(
			comparison, deviation,
			psprintf("The contract does not list %s.", etl_join(deviation.labels, ", ")));
	}
	else if (etl_labels_outside(listed, found) != NIL)
	{
		deviation.change->breaks_readers = false;
		deviation.change->breaks_writers = true;
		etl_add_deviation(comparison, deviation, "It has fewer values than the contract lists.");
	}
}

static void
compare_nulls(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	bool is_required = promised->nullability == ETL_NOT_NULL;
	EtlDeviation deviation = {.aspect = ETL_OF_NULLS, .promised = promised, .actual = actual};

	if (is_required == (actual->nullability == ETL_NOT_NULL) ||
		promised->nullability == ETL_NULLABILITY_UNSTATED)
		return;
	deviation.change = change_at(
		ETL_NULLABILITY_CHANGED, promised, etl_value_of_nullability(promised->nullability),
		etl_value_of_nullability(is_required ? ETL_NULLABLE : ETL_NOT_NULL));
	deviation.change->breaks_readers = is_required;
	deviation.change->breaks_writers = !is_required;
	if (!is_required)
		etl_add_deviation(comparison, deviation, NULL);
	/* PostgreSQL has no NOT NULL for an element or a member. */
	else if (actual->nullability == ETL_NULLABILITY_UNSTATED ||
			 (comparison->is_postgresql && actual->depth > 1))
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		deviation.change->after = NULL;
		etl_add_deviation(comparison, deviation,
						  "The source does not state whether it can be null.");
	}
	else
	{
		deviation.verdict = ETL_VIOLATED;
		etl_add_deviation(comparison, deviation, "The contract requires a value.");
	}
}

static void
compare_default(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	const EtlExpression *stated = etl_field_default(promised);
	const EtlExpression *found = etl_field_default(actual);

	if (stated != NULL && !(comparison->match->after->unstated & ETL_FACET(ETL_FACET_DEFAULTS)) &&
		(found == NULL || strcmp(stated->logical, found->logical) != 0))
		etl_add_deviation(
			comparison,
			(EtlDeviation){change_at(ETL_DEFAULT_CHANGED, promised, etl_value_of_expression(stated),
									 etl_value_of_expression(found)),
						   ETL_HOLDS, ETL_OF_NOTHING, promised, actual},
			NULL);
}

/* Reports every member of a promised field as unverifiable, because "cover" hides them. */
static void
report_hidden(EtlComparison *comparison, const EtlField *promised, const EtlField *cover,
			  const char *note)
{
	ListCell *cell;

	foreach(cell, promised->children)
	{
		const EtlField *member = lfirst(cell);

		etl_add_deviation(
			comparison,
			(EtlDeviation){change_at(ETL_UNKNOWN_CHANGE, member, promised_type(member), NULL),
						   ETL_UNVERIFIABLE, ETL_OF_TYPE, member, cover},
			note);
		report_hidden(comparison, member, cover, note);
	}
}

static void
report_type(EtlComparison *comparison, const EtlField *promised, const EtlField *actual,
			EtlVerdict verdict)
{
	const EtlValue *type = promised_type(promised);
	EtlChange *change = etl_type_change(promised, actual);

	if (change == NULL || !etl_kind_is(change->kind, ETL_KIND_OTHER_TYPE))
		change = change_at(ETL_TYPE_CHANGED, promised, NULL, etl_value_of_type(&actual->type));
	change->before = type;
	etl_add_deviation(comparison, (EtlDeviation){change, verdict, ETL_OF_TYPE, promised, actual},
					  verdict == ETL_VIOLATED
						  ? psprintf("The contract promises %s.", etl_value_display(type))
						  : "The source does not show whether this is its type.");
}

/* Reports a field whose physical type alone breaks the promise. */
static void
report_physical_type(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	etl_add_deviation(comparison,
					  (EtlDeviation){change_at(ETL_REPRESENTATION_CHANGED, promised,
											   etl_value_of_text(promised->physical_type),
											   etl_value_of_text(actual->physical_type)),
									 ETL_VIOLATED, ETL_OF_TYPE, promised, actual},
					  psprintf("The contract promises %s.", promised->physical_type));
}

/* Reports, as one deviation, what a field or the table promises that only rows could show. */
static void
report_unchecked(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	const char *keys = etl_field_detail(promised, ETL_ODCS_UNCHECKED);
	const char *quality = etl_field_detail(promised, ETL_ODCS_QUALITY);
	List *names = keys != NULL ? etl_append_text(NIL, keys) : NIL;
	bool has_values = etl_field_detail(promised, ETL_ODCS_VALID_VALUES) != NULL;
	EtlJson rules = {0};

	if (promised->type.kind == ETL_TYPE_UUID && promised->physical_type == NULL &&
		etl_type_is_text(&actual->type))
		names = etl_append_text(names, "format");
	if (quality != NULL)
		rules = etl_json_parse_text(quality, "quality rule", ETL_BAD_DOCUMENT);
	for (int i = 0; i < etl_json_length(&rules); i++)
	{
		EtlJson rule = etl_json_item(&rules, i);

		/* compare_labels() judges the first list of values. */
		if (has_values && etl_rule_has_values(&rule))
			has_values = false;
		else
			names = etl_append_text(names, etl_rule_title(&rule));
	}
	if (names != NIL)
		etl_add_deviation(
			comparison,
			(EtlDeviation){etl_change_create(ETL_UNKNOWN_CHANGE,
											 promised->parent ? etl_field_path(promised) : NULL,
											 NULL, NULL),
						   ETL_UNVERIFIABLE, ETL_OF_ROWS, promised, actual},
			psprintf("Only the rows could show: %s.", etl_join(names, ", ")));
}

static void
compare_field(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	EtlTypeOutcome type = etl_judge_type(promised, actual, comparison->promises_sql);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!etl_same_text(promised->name, actual->name))
		etl_add_deviation(
			comparison,
			(EtlDeviation){change_at(ETL_FIELD_RENAMED, promised, etl_value_of_path(promised),
									 etl_value_of_path(actual)),
						   ETL_VIOLATED, ETL_OF_PRESENCE, promised, actual},
			"The contract promises the old name.");
	if (type != ETL_TYPE_BROKEN && comparison->is_postgresql && comparison->promises_sql &&
		etl_swaps_json_type(promised, actual) &&
		!etl_swaps_json_type(promised->parent, actual->parent))
		report_physical_type(comparison, promised, actual);
	else if (type == ETL_TYPE_KEPT)
		compare_labels(comparison, promised, actual);
	else if (type == ETL_TYPE_HIDES_MEMBERS)
		report_hidden(
			comparison, promised, actual,
			psprintf("The source does not show what is inside %s.", etl_field_path(actual)));
	else
		report_type(comparison, promised, actual,
					type == ETL_TYPE_BROKEN ? ETL_VIOLATED : ETL_UNVERIFIABLE);
	compare_nulls(comparison, promised, actual);
	compare_default(comparison, promised, actual);
	report_unchecked(comparison, promised, actual);
	if (etl_types_nest_alike(&promised->type, &actual->type))
		compare_members(comparison, promised, actual);
}

static bool
is_partial(const EtlShape *shape)
{
	return etl_field_detail(&shape->root, ETL_DETAIL_PARTIAL) != NULL;
}

static void
report_missing(EtlComparison *comparison, const EtlField *promised, const EtlField *parent)
{
	EtlDeviation deviation = {change_at(ETL_FIELD_REMOVED, promised, promised_type(promised), NULL),
							  ETL_VIOLATED, ETL_OF_PRESENCE, promised};
	const char *note = "The contract promises this field.";

	if (is_partial(comparison->match->after))
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		note = "The source lists only some of its fields.";
	}
	else if (parent->type.kind == ETL_TYPE_UNION)
	{
		deviation.verdict = ETL_HOLDS;
		deviation.change->breaks_readers = false;
		etl_change_set_impact(deviation.change, ETL_CONDITIONAL);
		note = "It has fewer types than the contract allows.";
	}
	etl_add_deviation(comparison, deviation, note);
}

static void
compare_members(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	const EtlMatch *match = comparison->match;
	bool is_union = actual->type.kind == ETL_TYPE_UNION;
	ListCell *cell;

	foreach(cell, promised->children)
	{
		const EtlField *found = etl_successor(match, lfirst(cell));

		if (found != NULL)
			compare_field(comparison, lfirst(cell), found);
		else
			report_missing(comparison, lfirst(cell), actual);
	}
	if (is_partial(match->before))
		return;
	foreach(cell, actual->children)
	{
		if (etl_predecessor(match, lfirst(cell)) == NULL)
			etl_add_deviation(comparison,
							  (EtlDeviation){etl_field_addition(lfirst(cell)),
											 is_union ? ETL_VIOLATED : ETL_HOLDS,
											 is_union ? ETL_OF_TYPE : ETL_OF_NOTHING, promised,
											 lfirst(cell)},
							  is_union ? "The contract does not allow this type." : NULL);
	}
}

static bool
names_sql_types(const char *inspector)
{
	return strcmp(inspector, "odcs") == 0 || strcmp(inspector, "dbt") == 0 ||
		   strcmp(inspector, "information_schema") == 0 || strcmp(inspector, "postgresql") == 0;
}

/*
 * Compares a schema with what a contract states, and returns the deviations.  A NULL "actual" is an
 * absent subject.
 */
EtlComparison *
etl_compare(EtlObservation *contract, EtlObservation *actual)
{
	EtlComparison *comparison = palloc0(sizeof(EtlComparison));
	const EtlShape *promised;
	const EtlShape *shape;

	if (actual == NULL)
	{
		etl_add_deviation(comparison,
						  (EtlDeviation){etl_change_create(ETL_SUBJECT_REMOVED, NULL, NULL, NULL),
										 ETL_VIOLATED, ETL_OF_SUBJECT},
						  "The contract promises this subject.");
		return comparison;
	}
	promised = etl_observation_shape(contract);
	shape = etl_observation_shape(actual);
	comparison->match = etl_match_shapes(promised, shape);
	comparison->promises_sql = names_sql_types(etl_observation_provenance(contract).inspector);
	comparison->is_postgresql =
		strcmp(etl_observation_provenance(actual).inspector, "postgresql") == 0;
	etl_index_constraints(comparison);
	compare_members(comparison, &promised->root, &shape->root);
	etl_compare_constraints(comparison);
	report_unchecked(comparison, &promised->root, &shape->root);
	return comparison;
}
