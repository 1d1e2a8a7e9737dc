/*
 * Reconciles the expressions of a live shape with those of its latest version: where one
 * could not be printed, and where release 0.1.0 wrote it in another way.
 */
#include "postgres.h"

#include "inspect/inspection.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "model/relation_properties.h"

/* An expression of a shape, and a text that tells its place there. */
typedef struct Placed
{
	EtlExpression *expression;
	const char *place;
	const char *kind; /* definition ids compare only within one kind */
} Placed;

static bool
needs_recorded(const EtlExpression *expression)
{
	return expression->is_unprinted || expression->former != NULL;
}

static List *
add_placed(List *list, EtlExpression *expression, const char *kind, const char *name)
{
	Placed *placed = palloc(sizeof(Placed));

	*placed = (Placed){expression, psprintf("%s %s", kind, name), kind};
	return lappend(list, placed);
}

/* Returns a Placed for each expression of a shape, or only for those that need a recorded one. */
static List *
list_expressions(EtlShape *shape, bool all)
{
	List *list = NIL;
	ListCell *cell;

	foreach(cell, shape->root.children)
	{
		EtlField *field = lfirst(cell);

		if (field->expression != NULL && (all || needs_recorded(field->expression)))
			list = add_placed(list, field->expression, "default", psprintf("%u", field->source_id));
	}
	foreach(cell, shape->constraints)
	{
		EtlConstraint *constraint = lfirst(cell);

		if (all || needs_recorded(&constraint->body))
			list = add_placed(list, &constraint->body, etl_constraint_kinds.words[constraint->kind],
							  etl_constraint_key(constraint));
	}
	if (shape->query != NULL && (all || needs_recorded(shape->query)))
		list = add_placed(list, shape->query, "query", "");
	return list;
}

static const char *
definition_key(const Placed *placed)
{
	return psprintf("%s " UINT64_FORMAT, placed->kind, placed->expression->definition_id);
}

/* Rewords a recorded expression as it is written today, if it has the live one's former text. */
static void
update_wording(EtlExpression *recorded, const EtlExpression *live)
{
	List *fields = NIL;
	ListCell *cell;
	ListCell *former;
	ListCell *old;

	if (recorded == NULL || strcmp(recorded->logical, live->former->logical) != 0 ||
		list_length(recorded->fields) != list_length(live->former->fields))
		return;
	foreach(cell, live->fields)
	{
		forboth(former, live->former->fields, old, recorded->fields)
		{
			if (lfirst(former) == lfirst(cell))
				fields = lappend(fields, lfirst(old));
		}
	}
	recorded->logical = live->logical;
	recorded->printed = live->printed;
	recorded->fields = fields;
}

/*
 * Returns the recorded property that has the same definition as a live one.  Failing that, and if
 * this transaction did not write the live one, it returns the one of its name.  Else it is NULL.
 */
static const EtlProperty *
recorded_property(const EtlShape *recorded, const EtlProperty *live)
{
	const EtlProperty *named = NULL;
	ListCell *cell;

	foreach(cell, etl_shape_properties(recorded, live->kind))
	{
		const EtlProperty *old = lfirst(cell);

		if (old->id == live->id && old->definition_id == live->definition_id)
			return old;
		if (live->predates_transaction && etl_same_text(old->name, live->name))
			named = old;
	}
	return named;
}

/*
 * Gives an unprinted attribute its recorded text, if "recorded" is not NULL and has one.  A new
 * definition stays unprinted, since its change can be judged without the text.
 */
static EtlTextSource
complete_attribute(const EtlShape *recorded, EtlProperty *live, int position)
{
	const EtlProperty *old = recorded != NULL ? recorded_property(recorded, live) : NULL;
	bool is_same_definition;

	if (old == NULL || old->values[position] == NULL)
		return ETL_TEXT_OF_PLACE;
	is_same_definition = old->definition_id == live->definition_id;
	live->values[position] = old->values[position];
	live->definition_id = old->definition_id;
	return is_same_definition && strcmp(old->values[position], ETL_UNPRINTED) != 0
			   ? ETL_TEXT_OF_DEFINITION
			   : ETL_TEXT_OF_PLACE;
}

/* Completes the properties' unprinted attributes, and returns the least sure of their sources. */
static EtlTextSource
reconcile_properties(const EtlShape *recorded, EtlShape *live)
{
	EtlTextSource source = ETL_TEXT_PRINTED;
	ListCell *cell;

	if (recorded != NULL && recorded->source_scope != live->source_scope)
		recorded = NULL;
	foreach(cell, live->properties)
	{
		EtlProperty *property = lfirst(cell);

		for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		{
			if ((property->kind->attributes[i].flags & ETL_MENTIONS) &&
				etl_same_text(property->values[i], ETL_UNPRINTED))
			{
				EtlTextSource found = complete_attribute(recorded, property, i);

				source = Max(source, found);
			}
		}
	}
	return source;
}

/*
 * Gives each expression of "live" that could not be printed the text that it has in "recorded",
 * and rewords those of "recorded" that have a former wording.  "recorded" may be NULL; if it is
 * of another scope, nothing is taken from it.
 *
 * An unprinted expression takes the text with its definition id.  A restore, or a rebuild in the
 * same shape, leaves other ids in the history.  So failing that, one that this transaction did
 * not write takes the text in its place.  For any other, it raises ERRCODE_ETL_BUSY, unless that
 * is part of a property.
 */
EtlTextSource
etl_reconcile_expressions(EtlShape *recorded, EtlShape *live)
{
	List *wanting = list_expressions(live, false);
	EtlTextSource source = reconcile_properties(recorded, live);
	EtlMap *by_definition;
	EtlMap *by_place;
	ListCell *cell;

	if (wanting == NIL)
		return source;
	by_definition = etl_map_create(16);
	by_place = etl_map_create(16);
	if (recorded != NULL && recorded->source_scope == live->source_scope)
	{
		foreach(cell, list_expressions(recorded, true))
		{
			const Placed *placed = lfirst(cell);

			*etl_map_slot(by_place, placed->place) = placed->expression;
			if (placed->expression->definition_id != 0)
				*etl_map_slot(by_definition, definition_key(placed)) = placed->expression;
		}
	}
	foreach(cell, wanting)
	{
		const Placed *placed = lfirst(cell);
		EtlExpression *expression = placed->expression;
		const EtlExpression *known = etl_map_get(by_definition, definition_key(placed));

		if (!expression->is_unprinted)
		{
			update_wording(etl_map_get(by_place, placed->place), expression);
			continue;
		}
		source = Max(source, known != NULL ? ETL_TEXT_OF_DEFINITION : ETL_TEXT_OF_PLACE);
		if (known == NULL && expression->predates_transaction)
			known = etl_map_get(by_place, placed->place);
		if (known == NULL || list_length(known->fields) != list_length(expression->fields))
			ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
					errmsg("another transaction has locked something that a new definition uses"));
		expression->logical = known->logical;
		expression->printed = known->printed;

		/* A later look must not take a text that was only assumed for that of this definition. */
		expression->definition_id = known->definition_id;
		expression->is_unprinted = false;
	}
	etl_sort_constraints(live);
	return source;
}
