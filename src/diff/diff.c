/* The walk over two shapes: which fields came, went, moved or changed. */
#include "postgres.h"

#include "diff/lattice.h"
#include "diff/resolve.h"
#include "diff/state.h"
#include "miscadmin.h"

static bool diff_field(EtlDiffState *state, const EtlField *a, const EtlField *b,
					   bool within_replaced);

/*
 * Returns the change that adds a field.  It is conditional if writers must now supply the field,
 * old data has no value for it, or readers can meet a new branch of a union.
 */
EtlChange *
etl_field_addition(const EtlField *field)
{
	EtlChange *change =
		etl_change_create(ETL_FIELD_ADDED, etl_field_path(field), NULL, etl_value_of_field(field));

	if (field->parent->type.kind == ETL_TYPE_UNION)
		change->breaks_readers = true;
	else
		change->breaks_writers = field->nullability == ETL_NOT_NULL && field->expression == NULL &&
								 field->generation == ETL_NOT_GENERATED;
	if (change->breaks_readers || change->breaks_writers || !etl_field_can_be_absent(field))
		etl_change_set_impact(change, ETL_CONDITIONAL);
	return change;
}

/* The children of one side that have no counterpart. */
static List *
unpaired_children(const EtlMatch *match, const EtlField *parent, bool is_old)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, parent->children)
	{
		if ((is_old ? etl_successor(match, lfirst(cell)) : etl_predecessor(match, lfirst(cell))) ==
			NULL)
			fields = lappend(fields, lfirst(cell));
	}
	return fields;
}

/* Without ids, a rename looks like a removal and an addition; say so, but do not guess. */
static const char *
rename_doubt(const EtlMatch *match, const List *removed, const List *added)
{
	if (removed == NIL || added == NIL ||
		etl_ids_comparable(match, linitial(removed), linitial(added)))
		return NULL;
	if (list_length(removed) == 1 && list_length(added) == 1)
		return psprintf("This may be a rename of %s to %s: the source does not say.",
						etl_field_path(linitial(removed)), etl_field_path(linitial(added)));
	return "Fields were both removed and added. Some may be renames: the source does not say.";
}

/* Reports the children that were removed from a field, and those that were added. */
static void
diff_membership(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	List *removed = unpaired_children(state->match, a, true);
	List *added = unpaired_children(state->match, b, false);
	const char *note = rename_doubt(state->match, removed, added);
	ListCell *cell;

	foreach(cell, removed)
		etl_diff_report(state, etl_change_create(ETL_FIELD_REMOVED, etl_field_path(lfirst(cell)),
												 etl_value_of_field(lfirst(cell)), NULL))
			->note = note;
	foreach(cell, added)
		etl_diff_report(state, etl_field_addition(lfirst(cell)))->note = note;
}

/* A field that stayed under its parent and is still itself; only these have an order to keep. */
static bool
stayed(const EtlMatch *match, const EtlField *old, const EtlField *field)
{
	return old != NULL && field != NULL && etl_successor(match, old->parent) == field->parent &&
		   !etl_field_replaced(match, old, field);
}

/* Returns the order, on one side, of the children that stayed. */
static const EtlValue *
order_of(const EtlMatch *match, const EtlField *parent, bool is_old)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, parent->children)
	{
		const EtlField *field = lfirst(cell);

		if (is_old ? !stayed(match, field, etl_successor(match, field))
				   : !stayed(match, etl_predecessor(match, field), field))
			continue;
		names = etl_append_text(names, field->name);
	}
	return etl_value_of_order(names);
}

/* Returns whether a type changed anywhere below. */
static bool
diff_children(EtlDiffState *state, const EtlField *a, const EtlField *b, bool within_replaced)
{
	const EtlMatch *match = state->match;
	bool type_changed = false;
	bool reordered = false;
	int last_position = 0;
	ListCell *cell;

	foreach(cell, a->children)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *field = etl_successor(match, old);

		if (field == NULL)
			continue;
		if (field->parent == b)
			type_changed |= diff_field(state, old, field, within_replaced);
		if (stayed(match, old, field))
		{
			reordered |= field->position < last_position;
			last_position = field->position;
		}
	}
	diff_membership(state, a, b);
	if (reordered)
		etl_diff_report(state,
						etl_change_create(ETL_FIELD_REORDERED, a->parent ? etl_field_path(a) : NULL,
										  order_of(match, a, true), order_of(match, b, false)));
	return type_changed;
}

static void
report_new_path(EtlDiffState *state, EtlChangeKind kind, const EtlField *a, const EtlField *b)
{
	const EtlValue *old = etl_value_of_path(a);

	etl_diff_report(state, etl_change_create(kind, etl_value_path(old), old, etl_value_of_path(b)));
}

static void
report_replacement(EtlDiffState *state, const EtlField *a, const EtlField *b)
{
	EtlChange *change = etl_change_create(ETL_FIELD_REPLACED, etl_field_path(a),
										  etl_value_of_field(a), etl_value_of_field(b));

	change->note = state->match->basis == ETL_BY_HISTORY_ID && a->history_id == b->history_id
					   ? "Its values were rewritten."
					   : "Another field has taken this name.";
	etl_diff_report(state, change);
}

/* Returns whether its type, or a type inside it, changed. */
static bool
diff_field(EtlDiffState *state, const EtlField *a, const EtlField *b, bool within_replaced)
{
	EtlChange *type_change = etl_type_change(a, b);
	bool replaced = !within_replaced && etl_field_replaced(state->match, a, b);
	bool type_changed = type_change != NULL;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (etl_successor(state->match, a->parent) != b->parent)
		report_new_path(state, ETL_FIELD_MOVED, a, b);
	else if (!etl_same_text(a->name, b->name))
		report_new_path(state, ETL_FIELD_RENAMED, a, b);
	if (type_change != NULL)
		etl_diff_report(state, type_change);
	if (replaced)
		report_replacement(state, a, b);
	etl_diff_attributes(state, a, b);
	etl_diff_annotations(state, a, b);
	if (etl_types_nest_alike(&a->type, &b->type))
		type_changed |= diff_children(state, a, b, within_replaced || replaced);

	if (type_changed || etl_same_text(a->physical_type, b->physical_type))
		return type_changed;
	etl_diff_report(state, etl_representation_change(
							   etl_field_path(a), etl_value_of_text(a->physical_type),
							   etl_value_of_text(b->physical_type), "The physical type changed."));
	return true;
}

static void
diff_moved_fields(EtlDiffState *state)
{
	ListCell *cell;

	foreach(cell, state->match->before->fields)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *field = etl_successor(state->match, old);

		if (field != NULL && etl_successor(state->match, old->parent) != field->parent)
			diff_field(state, old, field, false);
	}
}

static void
diff_query(EtlDiffState *state, const EtlExpression *a, const EtlExpression *b)
{
	EtlChange *change;

	if (etl_same_text(etl_expression_text(a), etl_expression_text(b)))
		return;
	change = etl_change_create(ETL_DEFINITION_CHANGED, NULL, etl_value_of_expression(a),
							   etl_value_of_expression(b));
	if (a != NULL && b != NULL && etl_same_definition(state->match, a, b))
	{
		change->note = "The query is the same, but something that it uses has another name.";
		state->echo = change;
	}
	else
		etl_diff_report(state, change);
}

/* Does the work of etl_diff_shapes(), for a caller that knows more of the shapes' format. */
List *
etl_diff_shapes_by(const EtlShape *before, const EtlShape *after, EtlFormatRules rules)
{
	EtlDiffState state = {.match = etl_match_shapes(before, after)};

	diff_children(&state, &before->root, &after->root, false);
	diff_moved_fields(&state);
	etl_diff_constraints(&state);
	diff_query(&state, before->query, after->query);
	etl_diff_properties(&state);
	etl_diff_annotations(&state, &before->root, &after->root);
	etl_diff_by_format_rules(&state, rules);
	if (state.changes == NIL && state.echo != NULL)
		etl_diff_report(&state, state.echo);
	return state.changes;
}

/*
 * Returns the list of changes between two shapes.  Unlike etl_diff(), it may be empty although
 * their digests differ.  The changes share strings and lists with the shapes.
 */
List *
etl_diff_shapes(const EtlShape *before, const EtlShape *after)
{
	return etl_diff_shapes_by(before, after, etl_shared_rules(before, after));
}
