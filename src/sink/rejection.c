/* Rejecting a change: a new column is excluded by name, and a renamed one is mapped back. */
#include "postgres.h"

#include "sink/column_type.h"
#include "sink/naming.h"
#include "sink/rejection.h"
#include "utils/builtins.h"

/* Returns a sentence on why the sink cannot keep its primary key, or NULL if it can. */
static const char *
key_obstacle(const EtlStep *step, const EtlMatch *match, const EtlTable *table)
{
	List *old_key = NIL;
	ListCell *cell;

	if (step->before->key == NIL || !etl_has_source_key(table, step) ||
		!etl_key_changes(step, match, table))
		return NULL;
	foreach(cell, step->before->key)
	{
		const EtlField *column = etl_successor(match, lfirst(cell));

		if (column == NULL || etl_field_replaced(match, lfirst(cell), column))
			return psprintf("The source no longer has the values of key column %s.",
							quote_identifier(((EtlField *) lfirst(cell))->name));
		old_key = lappend(old_key, unconstify(EtlField *, etl_origin(step->after, column)));
	}
	foreach(cell, step->after->source->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);
		const char *text = constraint->body.logical;
		const char *list = strchr(text, '(');

		/* A plain list of columns: no expression, and no condition after it. */
		if ((constraint->kind == ETL_PRIMARY_KEY || constraint->kind == ETL_UNIQUE) &&
			list != NULL && strcmp(list + 1 + strspn(list + 1, "$0123456789, "), ")") == 0 &&
			list_difference_ptr(constraint->body.fields, old_key) == NIL)
			return NULL;
	}
	return "The source no longer keeps the sink's primary key unique.";
}

/*
 * Returns a sentence on why the sink's column "present" cannot take the new values of "column",
 * or NULL if it can.
 */
static const char *
column_obstacle(const EtlStep *step, const EtlField *old, const EtlField *column,
				const EtlField *present, bool is_outside)
{
	const char *name = quote_identifier(old->name);
	EtlColumnType wanted = etl_sink_type(column, &step->options);
	EtlColumnType has;

	if (present == NULL)
		return psprintf("The sink has no column %s.", name);
	has = etl_column_type(present, false);
	if (is_outside ? !etl_type_keeps_values(column, present)
				   : !etl_column_type_holds(&has, &wanted))
		return psprintf("Column %s, of type %s, cannot hold every value of %s.", name,
						is_outside ? etl_type_text(&present->type) : present->physical_type,
						etl_type_text(&column->type));
	if (present->nullability == ETL_NOT_NULL && column->nullability == ETL_NULLABLE &&
		old->nullability != ETL_NULLABLE)
		return psprintf("Column %s is NOT NULL, and the source's no longer is.", name);
	if (etl_is_computed(present) && etl_is_computed(old) &&
		(!etl_is_computed(column) ||
		 strcmp(old->expression->logical, column->expression->logical) != 0))
		return psprintf("Column %s is computed in a way that the source's no longer is.", name);
	return NULL;
}

/*
 * Changes the step's options and the sink's kept columns, in memory, so that the source's new
 * rows fit the table as it is.  Returns NULL, or a sentence on why they cannot.
 */
const char *
etl_keep_old_shape(EtlSink *sink, EtlStep *step, const EtlTable *table)
{
	const EtlMatch *match;
	const char *obstacle;
	ListCell *cell;

	if (step->after == NULL)
		return NULL;
	match = etl_match_shapes(step->before->shape, step->after->shape);
	if ((obstacle = key_obstacle(step, match, table)) != NULL)
		return obstacle;
	foreach(cell, step->before->shape->root.children)
	{
		const EtlField *old = lfirst(cell);
		const EtlField *column = etl_successor(match, old);
		const EtlField *present = etl_field_child(&table->shape->root, old->name);

		/* Its owner has dropped it. */
		if (column != NULL && present == NULL && step->announced == NULL &&
			etl_field_child(&table->shape->root, column->name) == NULL)
		{
			etl_sink_exclude(&step->options, etl_origin(step->after, column)->name);
			continue;
		}
		if (column != NULL && (obstacle = column_obstacle(step, old, column, present,
														  etl_sink_is_outside(sink))) != NULL)
			return obstacle;
		if (column != NULL && strcmp(old->name, column->name) != 0)
			etl_sink_rename(&step->options, etl_origin(step->after, column)->name, old->name);
		if (column != NULL || present == NULL)
			continue;
		if (present->nullability == ETL_NOT_NULL && present->expression == NULL &&
			present->generation == ETL_NOT_GENERATED)
			return psprintf("Column %s is NOT NULL, and the source no longer fills it.",
							quote_identifier(old->name));
		sink->kept = etl_append_text(sink->kept, old->name);
	}
	foreach(cell, step->after->shape->root.children)
	{
		if (etl_predecessor(match, lfirst(cell)) == NULL)
			etl_sink_exclude(&step->options, etl_origin(step->after, lfirst(cell))->name);
	}
	return NULL;
}
