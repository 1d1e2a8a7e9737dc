/* The walk over a contract's fields and keys.  Only what it states is compared. */
#include "postgres.h"

#include "contract/promises.h"
#include "diff/diff.h"
#include "diff/lattice.h"
#include "inspect/formats/odcs.h"
#include "inspect/formats/schema_parts.h"
#include "inspect/formats/tables.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"

static void compare_members(EtlComparison *comparison, const EtlField *promised,
							const EtlField *actual);

static EtlDeviation *
deviate(EtlComparison *comparison, EtlDeviation deviation, const char *note)
{
	EtlDeviation *copy = palloc(sizeof(EtlDeviation));
	EtlChange *change = deviation.change;

	if (deviation.verdict == ETL_UNVERIFIABLE)
		change = etl_change_create(ETL_UNKNOWN_CHANGE, change->path, change->before, change->after);
	else if (deviation.verdict == ETL_VIOLATED)
		etl_change_set_impact(change,
							  change->kind == ETL_TYPE_WIDENED ? ETL_CONDITIONAL : ETL_BREAKING);
	change->note = note;
	*copy = deviation;
	copy->change = change;
	comparison->deviations = lappend(comparison->deviations, copy);
	return copy;
}

static EtlChange *
change_at(EtlChangeKind kind, const EtlField *field, const char *before, const char *after)
{
	return etl_change_create(kind, etl_field_path(field), before, after);
}

/* In the contract's own words, where ours would be "any". */
static const char *
promised_type_text(const EtlField *field)
{
	const char *text = field->physical_type != NULL
						   ? field->physical_type
						   : etl_field_detail(field, ETL_ODCS_LOGICAL_TYPE);

	return field->type.kind == ETL_TYPE_ANY && text != NULL ? text : etl_type_text(&field->type);
}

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

static const char *
labels_text(List *labels)
{
	return etl_type_text(&(EtlType){.kind = ETL_TYPE_ENUM, .labels = labels});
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
	deviation.change = change_at(ETL_ENUM_CHANGED, promised, labels_text(listed),
								 is_closed ? labels_text(found) : etl_type_text(&actual->type));
	deviation.labels = etl_labels_outside(found, listed);
	if (!is_closed)
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		deviate(comparison, deviation, "Neither an enum nor a check limits it to these values.");
	}
	else if (deviation.labels != NIL)
	{
		deviation.verdict = ETL_VIOLATED;
		deviate(comparison, deviation,
				psprintf("The contract does not list %s.", etl_join(deviation.labels, ", ")));
	}
	else if (etl_labels_outside(listed, found) != NIL)
	{
		deviation.change->breaks_readers = false;
		deviation.change->breaks_writers = true;
		deviate(comparison, deviation, "It has fewer values than the contract lists.");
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
	deviation.change =
		change_at(ETL_NULLABILITY_CHANGED, promised, is_required ? "not null" : "nullable",
				  is_required ? "nullable" : "not null");
	deviation.change->breaks_readers = is_required;
	deviation.change->breaks_writers = !is_required;
	if (!is_required)
		deviate(comparison, deviation, NULL);
	/* PostgreSQL has no NOT NULL for an element or a member. */
	else if (actual->nullability == ETL_NULLABILITY_UNSTATED ||
			 (comparison->is_postgresql && actual->depth > 1))
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		deviation.change->after = NULL;
		deviate(comparison, deviation, "The source does not state whether it can be null.");
	}
	else
	{
		deviation.verdict = ETL_VIOLATED;
		deviate(comparison, deviation, "The contract requires a value.");
	}
}

static void
compare_default(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	const EtlExpression *stated = etl_field_default(promised);
	const EtlExpression *found = etl_field_default(actual);

	if (stated != NULL && !(comparison->match->after->unstated & ETL_FACET(ETL_FACET_DEFAULTS)) &&
		(found == NULL || strcmp(stated->logical, found->logical) != 0))
		deviate(comparison,
				(EtlDeviation){change_at(ETL_DEFAULT_CHANGED, promised, etl_expression_text(stated),
										 etl_expression_text(found)),
							   ETL_HOLDS, ETL_OF_NOTHING, promised, actual},
				NULL);
}

static void
report_hidden(EtlComparison *comparison, const EtlField *promised, const EtlField *cover,
			  const char *note)
{
	ListCell *cell;

	foreach(cell, promised->children)
	{
		const EtlField *member = lfirst(cell);

		deviate(
			comparison,
			(EtlDeviation){change_at(ETL_UNKNOWN_CHANGE, member, promised_type_text(member), NULL),
						   ETL_UNVERIFIABLE, ETL_OF_TYPE, member, cover},
			note);
		report_hidden(comparison, member, cover, note);
	}
}

static void
report_type(EtlComparison *comparison, const EtlField *promised, const EtlField *actual,
			EtlVerdict verdict)
{
	const char *text = promised_type_text(promised);
	EtlChange *change = etl_type_change(promised, actual);

	if (change == NULL || change->kind < ETL_TYPE_WIDENED || change->kind > ETL_NESTED_CHANGED)
		change = change_at(ETL_TYPE_CHANGED, promised, NULL, etl_type_text(&actual->type));
	change->before = text;
	deviate(comparison, (EtlDeviation){change, verdict, ETL_OF_TYPE, promised, actual},
			verdict == ETL_VIOLATED ? psprintf("The contract promises %s.", text)
									: "The source does not show whether this is its type.");
}

static void
compare_field(EtlComparison *comparison, const EtlField *promised, const EtlField *actual)
{
	EtlTypeVerdict type = etl_judge_type(promised, actual, comparison->promises_sql);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!etl_same_text(promised->name, actual->name))
		deviate(comparison,
				(EtlDeviation){change_at(ETL_FIELD_RENAMED, promised, etl_field_path(promised),
										 etl_field_path(actual)),
							   ETL_VIOLATED, ETL_OF_PRESENCE, promised, actual},
				"The contract promises the old name.");
	if (type == ETL_TYPE_KEPT)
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
	EtlDeviation deviation = {
		change_at(ETL_FIELD_REMOVED, promised, promised_type_text(promised), NULL), ETL_VIOLATED,
		ETL_OF_PRESENCE, promised};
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
	deviate(comparison, deviation, note);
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
	foreach(cell, is_partial(match->before) ? NIL : actual->children)
	{
		if (etl_predecessor(match, lfirst(cell)) == NULL)
			deviate(comparison,
					(EtlDeviation){etl_field_addition(lfirst(cell)),
								   is_union ? ETL_VIOLATED : ETL_HOLDS,
								   is_union ? ETL_OF_TYPE : ETL_OF_NOTHING, promised, lfirst(cell)},
					is_union ? "The contract does not allow this type." : NULL);
	}
}

static Bitmapset *
field_set(const List *fields)
{
	Bitmapset *set = NULL;
	ListCell *cell;

	foreach(cell, fields)
		set = bms_add_member(set, ((EtlField *) lfirst(cell))->index);
	return set;
}

/* NIL if one of them is missing, which is reported as that alone. */
static List *
actual_fields(const EtlMatch *match, const EtlConstraint *promised)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, promised->body.fields)
	{
		const EtlField *field = etl_successor(match, lfirst(cell));

		if (field == NULL)
			return NIL;
		fields = lappend(fields, unconstify(EtlField *, field));
	}
	return fields;
}

/* A partial index, or a key over periods, lets some values repeat. */
static bool
makes_unique(const EtlConstraint *constraint)
{
	return (constraint->kind == ETL_PRIMARY_KEY || constraint->kind == ETL_UNIQUE) &&
		   strstr(constraint->body.logical, " WHERE ") == NULL &&
		   strstr(constraint->body.logical, " PERIOD") == NULL;
}

bool
etl_is_unique(const EtlComparison *comparison, const EtlField *field)
{
	ListCell *cell;

	foreach(cell, comparison->constraints[field->index])
	{
		const EtlConstraint *constraint = lfirst(cell);

		if (makes_unique(constraint) && list_length(constraint->body.fields) == 1)
			return true;
	}
	return false;
}

static bool
keeps(const EtlConstraint *actual, const EtlConstraint *promised, bool is_uniqueness,
	  const Bitmapset *fields)
{
	Bitmapset *covered;
	bool kept;

	if (is_uniqueness
			? !makes_unique(actual)
			: actual->kind != promised->kind ||
				  (promised->kind != ETL_PRIMARY_KEY && promised->kind != ETL_PARTITION_KEY &&
				   strcmp(actual->body.logical, promised->body.logical) != 0))
		return false;
	covered = field_set(actual->body.fields);
	kept = is_uniqueness ? bms_is_subset(covered, fields) : bms_equal(covered, fields);
	bms_free(covered);
	return kept;
}

const EtlConstraint *
etl_keeper_of(const EtlComparison *comparison, const EtlConstraint *promised)
{
	List *fields = actual_fields(comparison->match, promised);
	Bitmapset *set = field_set(fields);
	bool is_uniqueness = promised->kind == ETL_UNIQUE && makes_unique(promised);
	ListCell *field;
	ListCell *cell;

	foreach(field, fields)
	{
		foreach(cell, comparison->constraints[((EtlField *) lfirst(field))->index])
		{
			CHECK_FOR_INTERRUPTS();
			if (keeps(lfirst(cell), promised, is_uniqueness, set))
				return lfirst(cell);
		}
	}
	return NULL;
}

static void
compare_constraint(EtlComparison *comparison, const EtlConstraint *promised)
{
	const EtlShape *shape = comparison->match->after;
	const List *fields = promised->body.fields;
	bool is_key = promised->kind == ETL_PRIMARY_KEY;
	bool is_partitioning = promised->kind == ETL_PARTITION_KEY;
	const EtlConstraint *other = is_key			   ? comparison->key
								 : is_partitioning ? comparison->partitioning
												   : NULL;
	EtlFacet facet = is_key			   ? ETL_FACET_KEY
					 : is_partitioning ? ETL_FACET_PARTITIONING
									   : ETL_FACET_CONSTRAINTS;
	bool is_stated = !(shape->unstated & ETL_FACET(facet));
	EtlDeviation deviation = {.aspect = ETL_OF_CONSTRAINT, .constraint = promised};

	if (promised->kind >= ETL_REPLICA_IDENTITY || (is_partitioning && !is_stated) ||
		actual_fields(comparison->match, promised) == NIL ||
		etl_keeper_of(comparison, promised) != NULL)
		return;
	deviation.change =
		etl_change_create(is_key			? ETL_KEY_CHANGED
						  : is_partitioning ? ETL_PARTITION_CHANGED
											: ETL_CONSTRAINT_REMOVED,
						  list_length(fields) == 1 ? etl_field_path(linitial(fields)) : NULL,
						  etl_expression_text(&promised->body),
						  other != NULL ? etl_expression_text(&other->body) : NULL);
	if (is_partitioning)
		deviate(comparison, deviation, NULL);
	else if (is_stated && (is_key || promised->kind == ETL_UNIQUE))
	{
		deviation.verdict = ETL_VIOLATED;
		deviate(comparison, deviation,
				psprintf("The contract promises %s.", deviation.change->before));
	}
	else
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		deviate(comparison, deviation, "The source shows no such constraint.");
	}
}

static List **
index_constraints(const EtlShape *shape)
{
	List **by_field = palloc0(sizeof(List *) * list_length(shape->fields));
	ListCell *cell;

	foreach(cell, shape->constraints)
	{
		const List *fields = ((EtlConstraint *) lfirst(cell))->body.fields;
		int index = fields != NIL ? ((EtlField *) linitial(fields))->index : -1;

		if (index >= 0)
			by_field[index] = lappend(by_field[index], lfirst(cell));
	}
	return by_field;
}

static bool
names_sql_types(const char *inspector)
{
	return strcmp(inspector, "odcs") == 0 || strcmp(inspector, "dbt") == 0 ||
		   strcmp(inspector, "information_schema") == 0 || strcmp(inspector, "postgresql") == 0;
}

EtlComparison *
etl_compare(EtlObservation *contract, EtlObservation *actual)
{
	EtlComparison *comparison = palloc0(sizeof(EtlComparison));
	const EtlShape *promised;
	const EtlShape *shape;
	ListCell *cell;

	if (actual == NULL)
	{
		deviate(comparison,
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
	comparison->key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);
	comparison->partitioning = etl_shape_constraint(shape, ETL_PARTITION_KEY);
	comparison->constraints = index_constraints(shape);
	compare_members(comparison, &promised->root, &shape->root);
	foreach(cell, promised->constraints)
		compare_constraint(comparison, lfirst(cell));
	return comparison;
}

EtlVerdict
etl_comparison_verdict(const EtlComparison *comparison)
{
	EtlVerdict worst = ETL_HOLDS;
	ListCell *cell;

	foreach(cell, comparison->deviations)
	{
		EtlVerdict verdict = ((EtlDeviation *) lfirst(cell))->verdict;

		if (verdict != ETL_HOLDS && worst != ETL_VIOLATED)
			worst = verdict;
	}
	return worst;
}
