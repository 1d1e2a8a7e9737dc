/* Changes to a field that keeps its place: type, nullability, default and the rest. */
#include "postgres.h"

#include "diff/diff.h"
#include "diff/lattice.h"
#include "diff/state.h"
#include "mb/pg_wchar.h"
#include "model/format_details.h"

/* A change has only an excerpt of a longer comment.  The shapes have it whole. */
#define MAX_QUOTED_BYTES 4096
#define EXCERPT_BYTES 400

/* Returns an informational change with a note that says what differs. */
EtlChange *
etl_representation_change(const char *path, const EtlValue *before, const EtlValue *after,
						  const char *note)
{
	EtlChange *change = etl_change_create(ETL_REPRESENTATION_CHANGED, path, before, after);

	change->note = note;
	return change;
}

static const char *
path_of(const EtlField *field)
{
	return field->parent != NULL ? etl_field_path(field) : NULL;
}

/* Reports a change of this kind, or an informational one if a side cannot state the matter. */
static EtlChange *
report(EtlDiffState *state, bool stated, EtlChangeKind kind, const EtlField *field,
	   const EtlValue *before, const EtlValue *after)
{
	EtlChange *change = etl_change_create(kind, path_of(field), before, after);

	etl_diff_report(
		state, stated ? change
					  : etl_representation_change(change->path, before, after, ETL_UNSTATED_NOTE));
	return change;
}

/* Returns the change from one field's type to another's, or NULL if the types are the same. */
EtlChange *
etl_type_change(const EtlField *before, const EtlField *after)
{
	static const EtlChangeKind kinds[] = {
		[ETL_TYPES_UNSTATED] = ETL_REPRESENTATION_CHANGED,
		[ETL_TYPES_WIDER] = ETL_TYPE_WIDENED,
		[ETL_TYPES_NARROWER] = ETL_TYPE_NARROWED,
		[ETL_TYPES_LABELS_ADDED] = ETL_ENUM_CHANGED,
		[ETL_TYPES_LABELS_CHANGED] = ETL_ENUM_CHANGED,
		[ETL_TYPES_DIFFERENT] = ETL_TYPE_CHANGED,
		[ETL_TYPES_RESTRUCTURED] = ETL_NESTED_CHANGED,
		[ETL_TYPES_UNKNOWN] = ETL_UNKNOWN_CHANGE,
	};
	EtlTypeRelation relation = etl_field_type_relation(before, after);
	EtlChange *change;

	if (relation == ETL_TYPES_SAME)
		return NULL;
	change = etl_change_create(kinds[relation], path_of(before), etl_value_of_type(&before->type),
							   etl_value_of_type(&after->type));
	if (relation == ETL_TYPES_UNSTATED)
		change->note = ETL_UNSTATED_NOTE;
	if (relation == ETL_TYPES_LABELS_CHANGED)
	{
		etl_change_set_impact(change, ETL_BREAKING);
		change->breaks_writers = true;
		change->breaks_readers =
			etl_type_relation(&after->type, &before->type) != ETL_TYPES_LABELS_ADDED;
	}
	return change;
}

/* Returns a field's definition for people, such as "int32 NOT NULL DEFAULT 0". */
const char *
etl_field_definition(const EtlField *field)
{
	return etl_value_display(etl_value_of_field(field));
}

/*
 * Returns whether the new expression uses the successors of the fields that the old one used, in
 * the same order.
 */
bool
etl_same_fields(const EtlMatch *match, const EtlExpression *a, const EtlExpression *b)
{
	ListCell *x;
	ListCell *y;

	forboth(x, a->fields, y, b->fields)
	{
		if (etl_successor(match, lfirst(x)) != lfirst(y))
			return false;
	}
	return list_length(a->fields) == list_length(b->fields);
}

static bool
same_source(const EtlMatch *match)
{
	return match->basis != ETL_BY_NAME_ONLY &&
		   match->before->source_scope == match->after->source_scope;
}

/*
 * Returns whether two expressions are the very same definition in one source, in which only the
 * names that it mentions can differ.
 */
bool
etl_same_definition(const EtlMatch *match, const EtlExpression *a, const EtlExpression *b)
{
	return same_source(match) && a->definition_id != 0 && a->definition_id == b->definition_id &&
		   etl_same_fields(match, a, b);
}

/* Whether two expressions of a field mean different things.  Either may be NULL. */
static bool
expression_changed(EtlDiffState *state, const EtlField *field, const EtlExpression *a,
				   const EtlExpression *b)
{
	bool same_logic;

	if (a == NULL || b == NULL)
		return a != b;
	same_logic = strcmp(a->logical, b->logical) == 0 && etl_same_fields(state->match, a, b);
	if (!same_logic && !etl_same_definition(state->match, a, b))
		return true;
	if (strcmp(a->printed, b->printed) != 0)
		state->echo = etl_representation_change(path_of(field), etl_value_of_expression(a),
												etl_value_of_expression(b),
												"The expression is written differently.");
	return false;
}

static void
diff_nullability(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	EtlChange *change;

	if (a->nullability == b->nullability)
		return;
	change = report(state,
					a->nullability != ETL_NULLABILITY_UNSTATED &&
						b->nullability != ETL_NULLABILITY_UNSTATED,
					ETL_NULLABILITY_CHANGED, a, etl_value_of_nullability(a->nullability),
					etl_value_of_nullability(b->nullability));
	change->breaks_readers = b->nullability == ETL_NULLABLE;
	change->breaks_writers = b->nullability == ETL_NOT_NULL;
}

static const EtlExpression *
generating_expression(const EtlField *field)
{
	return field->generation != ETL_NOT_GENERATED ? field->expression : NULL;
}

static bool
refuses_values(const EtlField *field)
{
	return field->generation != ETL_NOT_GENERATED && field->generation != ETL_IDENTITY_BY_DEFAULT;
}

/* Iceberg forbids this change, because rows that are older than the field would read differently.
 */
static void
diff_initial_default(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	const char *before = etl_field_detail(a, ETL_ICEBERG_INITIAL_DEFAULT);
	const char *after = etl_field_detail(b, ETL_ICEBERG_INITIAL_DEFAULT);

	if (before != NULL && after != NULL && strcmp(before, after) != 0 &&
		etl_type_equal(&a->type, &b->type) && !etl_field_replaced(state->match, a, b))
		report(state, true, ETL_DEFAULT_CHANGED, a,
			   etl_value_of_expression(etl_expression(before, before)),
			   etl_value_of_expression(etl_expression(after, after)))
			->note = "The initial default changed, so old rows have another value.";
}

static void
diff_default_and_generation(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	bool stated = etl_diff_states(state, ETL_FACET_DEFAULTS);
	bool needs_value = b->nullability == ETL_NOT_NULL && b->expression == NULL &&
					   b->generation == ETL_NOT_GENERATED;
	EtlChange *change;

	if (expression_changed(state, a, etl_field_default(a), etl_field_default(b)))
	{
		change = report(state, stated, ETL_DEFAULT_CHANGED, a,
						etl_value_of_expression(etl_field_default(a)),
						etl_value_of_expression(etl_field_default(b)));
		change->breaks_writers = needs_value;
	}
	diff_initial_default(state, a, b);
	if (a->generation != b->generation ||
		expression_changed(state, a, generating_expression(a), generating_expression(b)))
	{
		change = report(state, stated, ETL_GENERATION_CHANGED, a, etl_value_of_generation(a),
						etl_value_of_generation(b));
		change->breaks_writers = needs_value || (refuses_values(b) && !refuses_values(a));
		change->breaks_readers = generating_expression(a) != NULL;
	}
}

/*
 * Returns a long text's part around the first byte in which it differs from another, with its
 * length and hash, so that a small edit makes a small change.  A short text, or NULL, is returned
 * whole.
 */
static const char *
excerpt(const char *text, const char *other)
{
	size_t length = text != NULL ? strlen(text) : 0;
	size_t differs = 0;
	int start;
	int size;
	EtlHash hash;

	if (length <= MAX_QUOTED_BYTES)
		return text;
	while (other != NULL && text[differs] != '\0' && text[differs] == other[differs])
		differs++;
	start = differs > EXCERPT_BYTES / 2
				? pg_mbcliplen(text, (int) length, (int) differs - EXCERPT_BYTES / 2)
				: 0;
	size = pg_mbcliplen(text + start, (int) length - start, EXCERPT_BYTES);
	hash = etl_hash((EtlBytes){text, length});
	return psprintf("%s%.*s... (%zu bytes, hash %s)", start > 0 ? "..." : "", size, text + start,
					length, etl_hex(hash.bytes, 8));
}

/* Marks a change by which a table or sequence becomes unlogged. */
void
etl_classify_unlogged(EtlChange *change)
{
	etl_change_set_impact(change, ETL_CONDITIONAL);
	change->risks |= ETL_RISK_DATA_DESTRUCTIVE;
	change->note = ETL_UNLOGGED_NOTE;
}

static void
diff_annotation(EtlDiffState *state, const EtlField *field, const char *what, const char *before,
				const char *after)
{
	if (before == NULL && strcmp(what, "postgresql.persistence") == 0)
		etl_classify_unlogged(
			etl_diff_report(state, etl_subject_change(ETL_BEHAVIOR_CHANGED, NULL, after)));
	else if (!etl_same_text(before, after) &&
			 strncmp(what, ETL_RULES_PREFIX, strlen(ETL_RULES_PREFIX)) != 0)
		etl_diff_report(state, etl_representation_change(path_of(field), etl_value_of_text(before),
														 etl_value_of_text(after),
														 psprintf("The %s changed.", what)));
}

static bool
is_text(const EtlField *field)
{
	return field->type.kind == ETL_TYPE_STRING || field->type.kind == ETL_TYPE_CHAR;
}

static void
diff_collation(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	bool stated = etl_diff_states(state, ETL_FACET_COLLATIONS);

	/* A field that stops being text loses its collation for that reason alone. */
	if ((a->type.kind != b->type.kind || !etl_same_text(a->type.name, b->type.name)) &&
		!(is_text(a) && is_text(b)))
		return;
	if (same_source(state->match) && a->collation_id != 0 && a->collation_id == b->collation_id)
		diff_annotation(state, a, "collation's name", a->collation, b->collation);
	else if (!etl_same_text(a->collation, b->collation))
		report(state, stated, ETL_COLLATION_CHANGED, a, etl_value_of_text(a->collation),
			   etl_value_of_text(b->collation));
	if (!etl_same_text(a->encoding, b->encoding))
	{
		EtlChange *change = report(state, stated, ETL_COLLATION_CHANGED, a,
								   etl_value_of_text(a->encoding), etl_value_of_text(b->encoding));

		change->note = "The character encoding changed.";
		change->breaks_writers = b->encoding != NULL;
	}
}

/* Reports how a field's nullability, default, generation, collation and encoding changed. */
void
etl_diff_attributes(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	diff_nullability(state, a, b);
	diff_default_and_generation(state, a, b);
	diff_collation(state, a, b);
}

/* Reports how the comment and the backend details of a field, or of the root, changed. */
void
etl_diff_annotations(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	if (!etl_same_text(a->comment, b->comment))
		diff_annotation(state, a, "comment", excerpt(a->comment, b->comment),
						excerpt(b->comment, a->comment));
	for (int i = 0; i < list_length(a->details); i += 2)
	{
		const char *key = list_nth(a->details, i);

		diff_annotation(state, a, key, list_nth(a->details, i + 1), etl_field_detail(b, key));
	}
	for (int i = 0; i < list_length(b->details); i += 2)
	{
		const char *key = list_nth(b->details, i);

		if (etl_field_detail(a, key) == NULL)
			diff_annotation(state, a, key, NULL, list_nth(b->details, i + 1));
	}
}
