/* The two sides of a table's change: their names, which columns correspond, and what differs. */
#include "postgres.h"

#include "ddl/dialect.h"
#include "diff/lattice.h"
#include "miscadmin.h"
#include "model/map.h"

/* What SQL calls a table whose schema came without a name. */
#define NO_NAME "unnamed"

/* Returns the last segment of a URI's path, or else its host. */
static const char *
last_segment(const char *uri)
{
	const char *end = uri + strlen(uri);
	const char *start;

	while (end[-1] == '/')
		end--;
	if (end == strstr(uri, "://") + 1)
		return NO_NAME;
	for (start = end; start[-1] != '/';)
		start--;
	return pnstrdup(start, end - start);
}

/* A snapshot file has no provenance.  One of release 0.1.0 has a physical type for each column. */
static bool
is_from_snapshot(const EtlDdlTable *table)
{
	ListCell *cell;

	if (strcmp(table->inspector, "etlantic") != 0 || table->schema == NULL)
		return false;
	foreach(cell, table->shape->root.children)
	{
		if (((EtlField *) lfirst(cell))->physical_type == NULL)
			return false;
	}
	return true;
}

/*
 * Returns an observation as a side of a change, or NULL for NULL.  A subject that is a URI gives
 * the table the name of its last segment.
 */
EtlDdlTable *
etl_ddl_table(EtlObservation *observation)
{
	EtlDdlTable *table;

	if (observation == NULL)
		return NULL;
	table = palloc(sizeof(EtlDdlTable));
	*table = (EtlDdlTable){.subject = observation->subject,
						   .name = NO_NAME,
						   .shape = etl_observation_shape(observation),
						   .inspector = etl_observation_provenance(observation).inspector};
	if (table->subject != NULL && etl_subject_is_uri(table->subject))
		table->name = last_segment(table->subject);
	else if (table->subject != NULL)
	{
		List *parts = etl_subject_parts(table->subject);

		table->schema = linitial(parts);
		table->name = llast(parts);
	}
	if (is_from_snapshot(table))
		table->inspector = "postgresql";
	return table;
}

/* Returns whether both sides can state a facet.  Nothing of a facet is changed unless they can. */
bool
etl_change_states(const EtlTableChange *change, EtlFacet facet)
{
	uint32 unstated = change->before->shape->unstated | change->after->shape->unstated;

	return (unstated & ETL_FACET(facet)) == 0;
}

/*
 * Returns whether one inspector made both sides.  Only then does a comment, an index or a
 * collation that the new side lacks mean that it is gone.
 */
bool
etl_change_has_one_source(const EtlTableChange *change)
{
	return strcmp(change->before->inspector, change->after->inspector) == 0;
}

/* Returns whether printed texts and physical types count, besides the logical ones. */
static bool
is_physical(const EtlTableChange *change)
{
	return change->dialect->is_postgresql && etl_is_from_postgresql(change->before) &&
		   etl_is_from_postgresql(change->after);
}

/*
 * Returns whether an expression of the old side can stay in place of one of the new side.  Either
 * may be NULL.
 */
bool
etl_expressions_alike(const EtlTableChange *change, const EtlExpression *old,
					  const EtlExpression *wanted)
{
	const EtlMatch *match = change->match;
	ListCell *x;
	ListCell *y;

	if (old == NULL || wanted == NULL)
		return old == wanted;
	if (list_length(old->fields) != list_length(wanted->fields))
		return false;
	forboth(x, old->fields, y, wanted->fields)
	{
		if (etl_successor(match, lfirst(x)) != lfirst(y))
			return false;
	}

	/* In the very same definition, only the names that it mentions can differ. */
	if (match->basis != ETL_BY_NAME_ONLY && old->definition_id != 0 &&
		old->definition_id == wanted->definition_id &&
		match->before->source_scope == match->after->source_scope)
		return true;
	return strcmp(old->logical, wanted->logical) == 0 &&
		   (!is_physical(change) || strcmp(old->printed, wanted->printed) == 0);
}

static bool
logical_types_differ(const EtlField *old, const EtlField *wanted)
{
	EtlTypeRelation relation = etl_type_relation(&old->type, &wanted->type);
	ListCell *x;
	ListCell *y;

	check_stack_depth();
	if (old->type.kind == ETL_TYPE_ANY || wanted->type.kind == ETL_TYPE_ANY)
		return false;
	if (relation > ETL_TYPES_UNSTATED ||
		list_length(old->children) != list_length(wanted->children))
		return true;
	forboth(x, old->children, y, wanted->children)
	{
		if (!etl_same_text(((EtlField *) lfirst(x))->name, ((EtlField *) lfirst(y))->name) ||
			logical_types_differ(lfirst(x), lfirst(y)))
			return true;
	}
	return false;
}

/*
 * Returns whether a column needs another type.  What one side leaves open is no difference, nor is
 * a change inside a named type that the caller alters itself.
 */
bool
etl_column_type_changes(const EtlTableChange *change, const EtlField *old, const EtlField *wanted)
{
	if (is_physical(change) && old->physical_type != NULL && wanted->physical_type != NULL)
	{
		if (strcmp(old->physical_type, wanted->physical_type) != 0)
			return true;
		if (change->caller_makes_types)
			return false;
	}
	return logical_types_differ(old, wanted);
}

/*
 * Returns whether every value of the old field has an exact equivalent in the new field's type.
 * Members are paired by name.
 */
bool
etl_type_keeps_values(const EtlField *old, const EtlField *wanted)
{
	EtlTypeRelation relation = etl_type_relation(&old->type, &wanted->type);
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (wanted->type.kind == ETL_TYPE_STRING && wanted->type.size == ETL_UNBOUNDED)
		return true;
	if (old->type.kind == ETL_TYPE_ENUM && wanted->type.kind == ETL_TYPE_ENUM)
		return etl_labels_outside(old->type.labels, wanted->type.labels) == NIL;
	if (relation > ETL_TYPES_WIDER)
		return false;
	foreach(cell, old->children)
	{
		const EtlField *child = lfirst(cell);
		const EtlField *heir = NULL;

		if (child->name != NULL)
			heir = etl_field_child(wanted, child->name);
		else if (child->position <= list_length(wanted->children))
			heir = list_nth(wanted->children, child->position - 1);
		if (heir == NULL || !etl_type_keeps_values(child, heir))
			return false;
	}
	return true;
}

static void
unpair(EtlMatch *match, const EtlField *old)
{
	const EtlField *wanted = old != NULL ? etl_successor(match, old) : NULL;

	if (wanted == NULL)
		return;
	match->successors[old->index] = NULL;
	match->predecessors[wanted->index] = NULL;
}

static uint32
id_of(const EtlMatch *match, const EtlField *column)
{
	return match->basis == ETL_BY_HISTORY_ID ? column->history_id : column->source_id;
}

/* Pairs the columns that have one id, whichever columns have taken their names. */
static void
pair_by_id(EtlMatch *match)
{
	EtlIdMap *columns = etl_id_map_create();
	ListCell *cell;

	foreach(cell, match->before->root.children)
		*etl_id_map_slot(columns, id_of(match, lfirst(cell))) = lfirst(cell);
	foreach(cell, match->after->root.children)
	{
		const EtlField *wanted = lfirst(cell);
		const EtlField *old = etl_id_map_get(columns, id_of(match, wanted));

		if (old == NULL || !etl_ids_comparable(match, old, wanted))
			continue;
		unpair(match, old);
		unpair(match, etl_predecessor(match, wanted));
		match->successors[old->index] = wanted;
		match->predecessors[wanted->index] = old;
	}
}

/* PostgreSQL can neither give a column an expression, nor change the type of one that it reads. */
static bool
must_be_made_again(const EtlTableChange *change, const EtlField *old, const EtlField *wanted)
{
	ListCell *cell;

	if (!change->dialect->is_postgresql || !etl_change_states(change, ETL_FACET_DEFAULTS))
		return false;
	if (!etl_is_computed(wanted))
		return old->generation == ETL_GENERATED_VIRTUAL;
	if (wanted->expression == NULL || !etl_is_from_postgresql(change->after))
		return false;
	if (old->generation != wanted->generation ||
		!etl_expressions_alike(change, old->expression, wanted->expression))
		return true;
	foreach(cell, old->expression->fields)
	{
		const EtlField *input = lfirst(cell);
		const EtlField *successor = etl_successor(change->match, input);

		if (etl_column_type_changes(change, input, successor) ||
			!etl_same_text(input->collation, successor->collation))
			return true;
	}
	return false;
}

/* The source's ids come first: the history's start anew when two tables exchange their names. */
static EtlMatch *
match_by_best_ids(const EtlShape *before, const EtlShape *after)
{
	EtlShape without_history = *before;
	EtlMatch *match;

	if (before->source_scope == 0 || before->source_scope != after->source_scope)
		return etl_match_shapes(before, after);
	without_history.history_scope = 0;
	match = etl_match_shapes(&without_history, after);
	match->before = before;
	return match;
}

static void
match_columns(EtlTableChange *change)
{
	EtlMatch *match = change->match =
		match_by_best_ids(change->before->shape, change->after->shape);
	ListCell *cell;

	if (match->basis != ETL_BY_NAME_ONLY)
		pair_by_id(match);

	/* No ALTER moves a column into a struct, or out of one. */
	foreach(cell, match->before->fields)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *wanted = etl_successor(match, old);

		if (wanted != NULL && ((old->depth == 1) != (wanted->depth == 1) ||
							   (old->depth == 1 && must_be_made_again(change, old, wanted))))
			unpair(match, old);
	}
}

static const EtlDdlTable *
with_name_of(const EtlDdlTable *table, const EtlDdlTable *named)
{
	EtlDdlTable *copy = palloc(sizeof(EtlDdlTable));

	*copy = *named;
	copy->shape = table->shape;
	copy->inspector = table->inspector;
	return copy;
}

/*
 * Returns the change from one table to another; either may be NULL, but not both.  The table takes
 * the new side's name only if ids show that the two are one table.  Otherwise the old table is made
 * like the new one, and keeps its name.
 */
EtlTableChange *
etl_table_change(const EtlDdlDialect *dialect, const EtlDdlTable *before, const EtlDdlTable *after)
{
	EtlTableChange *change = palloc(sizeof(EtlTableChange));

	Assert(before != NULL || after != NULL);
	*change = (EtlTableChange){.dialect = dialect, .before = before, .after = after};
	if (before == NULL || after == NULL)
		return change;
	match_columns(change);
	if (before->subject == NULL)
		change->before = with_name_of(before, after);
	else if (change->match->basis == ETL_BY_NAME_ONLY || before->schema == NULL ||
			 after->schema == NULL)
		change->after = with_name_of(after, before);
	return change;
}
