/* From the two sides of a table's change to operations, in an order that runs. */
#include "postgres.h"

#include "common/string.h"
#include "ddl/dialect.h"
#include "ddl/expression.h"
#include "miscadmin.h"
#include "model/map.h"

typedef struct Plan
{
	const EtlTableChange *change;
	List *operations;
} Plan;

static void
add(Plan *plan, EtlOperation operation)
{
	EtlOperation *copy = palloc(sizeof(EtlOperation));

	CHECK_FOR_INTERRUPTS();
	*copy = operation;
	copy->change = plan->change;
	plan->operations = lappend(plan->operations, copy);
}

static EtlField *
copy_of(const EtlField *column)
{
	return memcpy(palloc(sizeof(EtlField)), column, sizeof(EtlField));
}

/*
 * Returns whether PostgreSQL's CREATE TABLE itself makes a constraint.  The others get operations
 * of their own: a foreign key, so that tables can refer to each other, and what CREATE TABLE has no
 * words for.
 */
bool
etl_is_created_with_table(const EtlConstraint *constraint)
{
	switch (constraint->kind)
	{
		case ETL_PRIMARY_KEY:
		case ETL_EXCLUSION:
		case ETL_PARTITION_KEY:
			return true;
		case ETL_UNIQUE:
			return !etl_is_plain_index(constraint);
		case ETL_CHECK:
			return !pg_str_endswith(constraint->body.printed, " NOT VALID");
		default:
			return false;
	}
}

/* Each kind may need those before it: a foreign key or a replica identity needs a unique index. */
static const EtlConstraintKind adding_order[] = {ETL_PARTITION_KEY, ETL_PRIMARY_KEY,	 ETL_UNIQUE,
												 ETL_EXCLUSION,		ETL_CHECK,			 ETL_INDEX,
												 ETL_FOREIGN_KEY,	ETL_REPLICA_IDENTITY};

static void
add_constraints(Plan *plan, const List *constraints)
{
	ListCell *cell;

	for (size_t i = 0; i < lengthof(adding_order); i++)
	{
		foreach(cell, constraints)
		{
			if (((EtlConstraint *) lfirst(cell))->kind == adding_order[i])
				add(plan, (EtlOperation){ETL_OP_ADD_CONSTRAINT, .constraint = lfirst(cell)});
		}
	}
}

static void
drop_constraints(Plan *plan, const List *constraints)
{
	ListCell *cell;

	for (int i = lengthof(adding_order) - 1; i >= 0; i--)
	{
		foreach(cell, constraints)
		{
			if (((EtlConstraint *) lfirst(cell))->kind == adding_order[i])
				add(plan, (EtlOperation){ETL_OP_DROP_CONSTRAINT, .old_constraint = lfirst(cell)});
		}
	}
}

static void
create_table(Plan *plan)
{
	List *later = NIL;
	ListCell *cell;

	add(plan, (EtlOperation){ETL_OP_CREATE_TABLE});
	foreach(cell, plan->change->after->shape->constraints)
	{
		if (plan->change->dialect->is_postgresql && !etl_is_created_with_table(lfirst(cell)))
			later = lappend(later, lfirst(cell));
	}
	add_constraints(plan, later);
}

/* The constraints of the two sides, sorted by what becomes of them. */
typedef struct Constraints
{
	List *dropped;
	List *added;
	List *renamed; /* the old and the new one in turn */
} Constraints;

/* Returns the constraints of one side that the other side could state too. */
static List *
comparable_constraints(const EtlTableChange *change, const EtlDdlTable *table)
{
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, table->shape->constraints)
	{
		EtlConstraint *constraint = lfirst(cell);
		EtlConstraintKind kind = constraint->kind;
		bool is_stated =
			etl_change_states(change, kind == ETL_PRIMARY_KEY		 ? ETL_FACET_KEY
									  : kind == ETL_PARTITION_KEY	 ? ETL_FACET_PARTITIONING
									  : kind == ETL_REPLICA_IDENTITY ? ETL_FACET_REPLICA_IDENTITY
																	 : ETL_FACET_CONSTRAINTS);

		if (is_stated && (kind != ETL_INDEX || etl_change_has_one_source(change)) &&
			!(constraint->of_type && change->dialect->is_postgresql))
			constraints = lappend(constraints, constraint);
	}
	return constraints;
}

/* Takes out the pairs that are alike, and if "by_name" is set also have one name. */
static void
pair_constraints(const EtlTableChange *change, Constraints *constraints, bool by_name)
{
	ListCell *x;
	ListCell *y;

	foreach(x, constraints->dropped)
	{
		EtlConstraint *old = lfirst(x);

		CHECK_FOR_INTERRUPTS();
		foreach(y, constraints->added)
		{
			EtlConstraint *wanted = lfirst(y);

			if (old->kind != wanted->kind || (by_name && !etl_same_text(old->name, wanted->name)) ||
				!etl_expressions_alike(change, &old->body, &wanted->body))
				continue;
			if (!by_name && old->name != NULL && wanted->name != NULL &&
				etl_change_has_one_source(change))
				constraints->renamed = lappend(lappend(constraints->renamed, old), wanted);
			constraints->added = foreach_delete_current(constraints->added, y);
			constraints->dropped = foreach_delete_current(constraints->dropped, x);
			break;
		}
	}
}

/* One thing that takes another name. */
typedef struct Rename
{
	const char *from;
	const char *to;
	const void *old;
	const void *wanted;
} Rename;

typedef void (*AddRename)(Plan *plan, const Rename *rename, const char *to);

/*
 * Adds renames so that each finds its new name free.  Where they form a circle, one goes by way of
 * a name that no side has.
 */
static void
order_renames(Plan *plan, List *renames, EtlMap *taken, AddRename add_rename)
{
	EtlMap *waiting = etl_map_create(list_length(renames)); /* by their present names */
	ListCell *cell;
	int spare = 0;

	foreach(cell, renames)
		*etl_map_slot(waiting, ((Rename *) lfirst(cell))->from) = lfirst(cell);
	foreach(cell, renames)
	{
		Rename *first = lfirst(cell);
		List *chain = NIL;

		for (Rename *next = etl_map_get(waiting, first->from); next != NULL;
			 next = etl_map_get(waiting, next->to))
		{
			*etl_map_slot(waiting, next->from) = NULL;
			chain = lappend(chain, next);
		}
		if (chain != NIL && strcmp(((Rename *) llast(chain))->to, first->from) == 0)
		{
			const char *name;

			do
				name = psprintf("etl_renaming_%d", ++spare);
			while (!etl_map_add(taken, name));
			add_rename(plan, first, name);
			first->from = name;
		}
		for (int i = list_length(chain) - 1; i >= 0; i--)
			add_rename(plan, list_nth(chain, i), ((Rename *) list_nth(chain, i))->to);
	}
}

static List *
append_rename(List *renames, Rename rename)
{
	return lappend(renames, memcpy(palloc(sizeof(Rename)), &rename, sizeof(Rename)));
}

static void
add_column_rename(Plan *plan, const Rename *rename, const char *to)
{
	EtlField *old = copy_of(rename->old);
	EtlField *wanted = copy_of(rename->wanted);

	old->name = rename->from;
	wanted->name = to;
	add(plan, (EtlOperation){ETL_OP_RENAME_COLUMN, .old_column = old, .column = wanted});
}

static void
rename_columns(Plan *plan)
{
	const EtlMatch *match = plan->change->match;
	EtlMap *taken = etl_map_create(8);
	List *renames = NIL;
	ListCell *cell;

	foreach(cell, match->after->root.children)
	{
		const EtlField *wanted = lfirst(cell);
		const EtlField *old = etl_predecessor(match, wanted);

		etl_map_add(taken, wanted->name);
		if (old == NULL || strcmp(old->name, wanted->name) == 0)
			continue;
		etl_map_add(taken, old->name);
		renames = append_rename(renames, (Rename){old->name, wanted->name, old, wanted});
	}
	order_renames(plan, renames, taken, add_column_rename);
}

static const EtlConstraint *
constraint_named(const EtlConstraint *constraint, const char *name)
{
	EtlConstraint *copy = palloc(sizeof(EtlConstraint));

	*copy = *constraint;
	copy->name = name;
	return copy;
}

static void
add_constraint_rename(Plan *plan, const Rename *rename, const char *to)
{
	add(plan, (EtlOperation){ETL_OP_RENAME_CONSTRAINT,
							 .old_constraint = constraint_named(rename->old, rename->from),
							 .constraint = constraint_named(rename->wanted, to)});
}

static void
rename_constraints(Plan *plan, const List *pairs)
{
	EtlMap *taken = etl_map_create(8);
	List *renames = NIL;

	for (int i = 0; i < list_length(pairs); i += 2)
	{
		const EtlConstraint *old = list_nth(pairs, i);
		const EtlConstraint *wanted = list_nth(pairs, i + 1);

		etl_map_add(taken, old->name);
		etl_map_add(taken, wanted->name);
		renames = append_rename(renames, (Rename){old->name, wanted->name, old, wanted});
	}
	order_renames(plan, renames, taken, add_constraint_rename);
}

/* Drops the columns that have no successor: the computed ones, or the others. */
static void
drop_columns(Plan *plan, bool computed)
{
	const EtlTableChange *change = plan->change;
	ListCell *cell;

	foreach(cell, change->before->shape->root.children)
	{
		const EtlField *old = lfirst(cell);

		if (etl_successor(change->match, old) == NULL && etl_is_computed(old) == computed)
			add(plan,
				(EtlOperation){ETL_OP_DROP_COLUMN, .old_column = old,
							   .destroys_data = !computed || !change->dialect->is_postgresql});
	}
}

static void
add_columns(Plan *plan, bool computed)
{
	const EtlMatch *match = plan->change->match;
	ListCell *cell;

	foreach(cell, match->after->root.children)
	{
		const EtlField *wanted = lfirst(cell);

		/* Only where the engine computes a column does it have to wait for the others. */
		if (etl_predecessor(match, wanted) == NULL &&
			(etl_is_computed(wanted) && plan->change->dialect->is_postgresql) == computed)
			add(plan, (EtlOperation){ETL_OP_ADD_COLUMN, .column = wanted});
	}
}

/* Returns whether the old column stops being generated before anything else is done to it. */
static bool
loses_generation(const EtlTableChange *change, const EtlField *old, const EtlField *wanted)
{
	return etl_change_states(change, ETL_FACET_DEFAULTS) && old->generation != ETL_NOT_GENERATED &&
		   (etl_is_identity(old) != etl_is_identity(wanted) ||
			etl_is_computed(old) != etl_is_computed(wanted));
}

static EtlField *
without_generation(const EtlField *column)
{
	EtlField *plain = copy_of(column);

	plain->generation = ETL_NOT_GENERATED;
	plain->expression = NULL;
	return plain;
}

/* An expression has to go before the columns that it reads can be dropped or altered. */
static void
drop_generations(Plan *plan)
{
	const EtlMatch *match = plan->change->match;
	ListCell *cell;

	foreach(cell, match->before->root.children)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *wanted = etl_successor(match, old);
		EtlField *plain;

		if (wanted == NULL || !loses_generation(plan->change, old, wanted))
			continue;
		plain = without_generation(old);
		plain->index = wanted->index;
		add(plan, (EtlOperation){ETL_OP_SET_GENERATION, .old_column = old, .column = plain});
	}
}

/* Adds an operation on a column, and returns its new state for the caller to fill in. */
static EtlField *
advance(Plan *plan, EtlOperationKind kind, const EtlField *state, const EtlField *wanted)
{
	EtlField *old = copy_of(state);
	EtlField *next = copy_of(state);

	old->index = etl_predecessor(plan->change->match, wanted)->index;
	next->index = wanted->index;
	add(plan, (EtlOperation){kind, .old_column = old, .column = next});
	return next;
}

/* Returns the collation of a column, or of the elements of an array. */
const char *
etl_column_collation(const EtlField *column)
{
	while (column->type.kind == ETL_TYPE_LIST)
		column = linitial(column->children);
	return column->collation;
}

/* Other engines have no decimal without a limit, and the smallest that stands in is (38,9). */
static bool
may_lose_values(const EtlTableChange *change, const EtlField *old, const EtlField *wanted)
{
	if (!change->dialect->is_postgresql && wanted->type.kind == ETL_TYPE_DECIMAL &&
		wanted->type.size < 0)
		return !etl_type_keeps_values(old, &(EtlField){.type = etl_type_decimal(38, 9)});
	return !etl_type_keeps_values(old, wanted);
}

/* Alters what both sides state.  The column keeps the rest, as some engines have it restated. */
static void
alter_column(Plan *plan, const EtlField *old, const EtlField *wanted)
{
	const EtlTableChange *change = plan->change;
	bool has_one_source = etl_change_has_one_source(change);
	bool has_defaults = etl_change_states(change, ETL_FACET_DEFAULTS);
	bool has_collations = has_one_source && etl_change_states(change, ETL_FACET_COLLATIONS);
	bool is_retyped = etl_column_type_changes(change, old, wanted);
	EtlField *state =
		loses_generation(change, old, wanted) ? without_generation(old) : copy_of(old);
	bool has_new_default =
		has_defaults && state->generation == ETL_NOT_GENERATED &&
		!etl_expressions_alike(change, state->expression, etl_field_default(wanted));

	state->name = wanted->name;
	if (is_retyped)
	{
		state = advance(plan, ETL_OP_SET_TYPE, state, wanted);
		((EtlOperation *) llast(plan->operations))->destroys_data =
			may_lose_values(change, old, wanted);
		state->type = wanted->type;
		state->physical_type = wanted->physical_type;
		state->children = wanted->children;
		if (has_collations)
			state->collation = wanted->collation;
	}
	else if (has_collations &&
			 !etl_same_text(etl_column_collation(old), etl_column_collation(wanted)))
	{
		state = advance(plan, ETL_OP_SET_COLLATION, state, wanted);
		state->children = wanted->children;
		state->collation = wanted->collation;
	}
	if (has_new_default)
	{
		if (!is_retyped)
			state = advance(plan, ETL_OP_SET_DEFAULT, state, wanted);
		state->expression = unconstify(EtlExpression *, etl_field_default(wanted));
	}
	if (old->nullability != wanted->nullability && old->nullability != ETL_NULLABILITY_UNSTATED &&
		wanted->nullability != ETL_NULLABILITY_UNSTATED)
	{
		state = advance(plan, ETL_OP_SET_NULLABILITY, state, wanted);
		state->nullability = wanted->nullability;
	}
	if (has_defaults && state->generation != wanted->generation)
	{
		state = advance(plan, ETL_OP_SET_GENERATION, state, wanted);
		state->generation = wanted->generation;
		state->expression = wanted->expression;
	}
	if (!etl_same_text(old->comment, wanted->comment) &&
		(wanted->comment != NULL || has_one_source))
		advance(plan, ETL_OP_COMMENT_COLUMN, state, wanted)->comment = wanted->comment;
}

static void
alter_table(Plan *plan)
{
	const EtlTableChange *change = plan->change;
	const EtlShape *before = change->before->shape;
	const EtlShape *after = change->after->shape;
	Constraints constraints = {comparable_constraints(change, change->before),
							   comparable_constraints(change, change->after)};
	ListCell *cell;

	pair_constraints(change, &constraints, true);
	pair_constraints(change, &constraints, false);
	if (!etl_same_text(change->before->subject, change->after->subject))
		add(plan, (EtlOperation){ETL_OP_RENAME_TABLE});
	drop_constraints(plan, constraints.dropped);
	drop_columns(plan, true);
	drop_generations(plan);
	drop_columns(plan, false);
	rename_columns(plan);
	foreach(cell, after->root.children)
	{
		const EtlField *old = etl_predecessor(change->match, lfirst(cell));

		if (old != NULL)
			alter_column(plan, old, lfirst(cell));
	}
	add_columns(plan, false);
	add_columns(plan, true);
	rename_constraints(plan, constraints.renamed);
	add_constraints(plan, constraints.added);
	if (!etl_same_text(before->root.comment, after->root.comment) &&
		(after->root.comment != NULL || etl_change_has_one_source(change)))
		add(plan, (EtlOperation){ETL_OP_COMMENT_TABLE});
}

/* Only PostgreSQL lets a table pass through having no columns. */
static bool
can_be_altered(const EtlTableChange *change)
{
	ListCell *cell;

	if (change->match == NULL)
		return false;
	foreach(cell, change->before->shape->root.children)
	{
		if (etl_successor(change->match, lfirst(cell)) != NULL)
			return true;
	}
	return change->dialect->is_postgresql;
}

/*
 * Returns the EtlOperations that make the change, in an order that runs.  What a side does not
 * state gets none.  The order of columns is left as it is.
 */
List *
etl_table_operations(const EtlTableChange *change)
{
	Plan plan = {change};

	if (can_be_altered(change))
		alter_table(&plan);
	else
	{
		if (change->before != NULL)
			add(&plan, (EtlOperation){ETL_OP_DROP_TABLE, .destroys_data = true});
		if (change->after != NULL)
			create_table(&plan);
	}
	return plan.operations;
}
