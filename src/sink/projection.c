/* Applying "exclude" and "rename" to a schema, before anything is compared. */
#include "postgres.h"

#include "access/htup_details.h"
#include "diff/match.h"
#include "miscadmin.h"
#include "model/format_details.h"
#include "sink/naming.h"
#include "sink/projection.h"

/* Returns the fields of the shape's primary key, or NIL if it has none. */
List *
etl_shape_key(const EtlShape *shape)
{
	const EtlConstraint *key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);

	return key != NULL ? key->body.fields : NIL;
}

static List *
included_fields(const EtlShape *source, const EtlSinkOptions *options)
{
	EtlMap *excluded = etl_map_create(list_length(options->exclude));
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, list_concat_copy(options->exclude, options->uncomputed))
		*etl_map_slot(excluded, lfirst(cell)) = lfirst(cell);
	foreach(cell, source->root.children)
	{
		if (etl_map_get(excluded, ((EtlField *) lfirst(cell))->name) == NULL)
			fields = lappend(fields, lfirst(cell));
	}
	return fields;
}

/*
 * Returns the sink's name for each included field.  Renamed columns choose first, then those
 * whose own name will do, and then the rest.
 */
static const char **
choose_names(EtlProjection *projection, const EtlSinkOptions *options)
{
	const char **names = palloc0(sizeof(char *) * list_length(projection->origins));
	EtlMap *renames = etl_map_create(list_length(options->rename_from));
	EtlMap *taken = etl_map_create(list_length(projection->origins));
	ListCell *cell;
	ListCell *target;

	forboth(cell, options->rename_from, target, options->rename_to)
		*etl_map_slot(renames, lfirst(cell)) = lfirst(target);
	for (int round = 0; round < 3; round++)
	{
		foreach(cell, projection->origins)
		{
			const char **name = &names[foreach_current_index(cell)];
			const char *own = ((EtlField *) lfirst(cell))->name;
			const char *given = etl_map_get(renames, own);
			const char *wanted = given != NULL ? given : own;
			const char *derived;

			CHECK_FOR_INTERRUPTS();
			if (*name != NULL || (round == 0 && given == NULL))
				continue;
			if (etl_lists_name(options->rename_to, wanted) && etl_map_get(taken, wanted) != NULL)
				projection->clash = wanted;
			derived = etl_derive_name(wanted, "", etl_column_name_is_taken, taken);
			if (round < 2 && strcmp(derived, wanted) != 0)
				continue;
			*name = derived;
			*etl_map_slot(taken, derived) = lfirst(cell);
		}
	}
	return names;
}

/*
 * Adds a copy of a field to a shape: its type, nullability and ids, and the fields inside it.  A
 * decimal whose size was inferred gets no limit, which would round the values of the next batch.
 */
EtlField *
etl_copy_field(EtlShape *shape, EtlField *parent, const EtlField *from, const char *name)
{
	EtlField *field = etl_shape_add_field(shape, parent, name);
	ListCell *cell;

	check_stack_depth();
	field->type = etl_field_detail(from, ETL_INFERRED_PRECISION) != NULL
					  ? etl_type(ETL_TYPE_DECIMAL)
					  : from->type;
	field->nullability = from->nullability;
	field->physical_type = from->physical_type;
	field->aliases = from->aliases;
	field->source_container = from->source_container;
	field->source_id = from->source_id;
	field->history_id = from->history_id;
	field->rewrites = from->rewrites;
	foreach(cell, from->children)
		etl_copy_field(shape, field, lfirst(cell), ((EtlField *) lfirst(cell))->name);
	return field;
}

/*
 * Sets "translated" to the copies of the fields, which "copies" has by the source's field
 * index.  Returns false, with NIL, if one of them has no copy.
 */
static bool
translate_fields(EtlField **copies, const List *fields, List **translated)
{
	ListCell *cell;

	*translated = NIL;
	foreach(cell, fields)
	{
		EtlField *copy = copies[((EtlField *) lfirst(cell))->index];

		if (copy == NULL)
		{
			*translated = NIL;
			return false;
		}
		*translated = lappend(*translated, copy);
	}
	return true;
}

/* A column that is generated from an excluded one is an ordinary column to the sink. */
static void
copy_expression(EtlField **copies, const EtlField *from)
{
	EtlField *column = copies[from->index];
	List *inputs = NIL;

	if (from->expression != NULL && !translate_fields(copies, from->expression->fields, &inputs))
		return;
	column->generation = from->generation;
	if (from->expression == NULL)
		return;
	column->expression = palloc(sizeof(EtlExpression));
	*column->expression = *from->expression;
	column->expression->fields = inputs;
}

/*
 * Returns what a sink with these options sees of the schema, or NULL for NULL.  Raises an error
 * if that has more columns than a table can.
 */
EtlProjection *
etl_project(EtlObservation *source, const EtlSinkOptions *options)
{
	EtlProjection *projection;
	EtlProvenance provenance;
	const EtlShape *from;
	const char **names;
	EtlField **copies;
	EtlShape *shape;
	ListCell *cell;

	if (source == NULL)
		return NULL;
	from = etl_observation_shape(source);
	shape = etl_shape_create();
	shape->unstated = from->unstated;
	shape->source_scope = from->source_scope;
	shape->history_scope = from->history_scope;
	shape->last_history_id = from->last_history_id;

	projection = palloc(sizeof(EtlProjection));
	*projection = (EtlProjection){.shape = shape,
								  .source = from,
								  .origins = included_fields(from, options),
								  .is_local = !etl_subject_is_uri(source->subject)};
	if (list_length(projection->origins) > MaxHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("%s has %d columns, and a table can have at most %d", source->subject,
					   list_length(projection->origins), MaxHeapAttributeNumber),
				errhint("Exclude some of them."));
	names = choose_names(projection, options);
	copies = palloc0(sizeof(EtlField *) * list_length(from->fields));
	foreach(cell, projection->origins)
		copies[((EtlField *) lfirst(cell))->index] =
			etl_copy_field(shape, &shape->root, lfirst(cell), names[foreach_current_index(cell)]);
	foreach(cell, projection->origins)
		copy_expression(copies, lfirst(cell));
	if (translate_fields(copies, etl_shape_key(from), &projection->key) && projection->key != NIL)
		etl_shape_add_key(shape, ETL_PRIMARY_KEY, NULL, projection->key);

	provenance = etl_observation_provenance(source);
	projection->observation = etl_observe(source->subject, shape, &provenance);
	return projection;
}

/* Adds a column to the option "exclude".  Other copies of the options are unchanged. */
void
etl_sink_exclude(EtlSinkOptions *options, const char *column)
{
	if (!etl_lists_name(options->exclude, column))
		options->exclude = etl_append_text(list_copy(options->exclude), column);
}

/*
 * Maps the source's column "from" to the sink's "to", in place of any renaming that has either
 * name.  Equal names only remove such a renaming.
 */
void
etl_sink_rename(EtlSinkOptions *options, const char *from, const char *to)
{
	List *sources = NIL;
	List *targets = NIL;
	ListCell *source;
	ListCell *target;

	forboth(source, options->rename_from, target, options->rename_to)
	{
		if (strcmp(lfirst(source), from) == 0 || strcmp(lfirst(target), to) == 0)
			continue;
		sources = lappend(sources, lfirst(source));
		targets = lappend(targets, lfirst(target));
	}
	options->rename_from = strcmp(from, to) != 0 ? etl_append_text(sources, from) : sources;
	options->rename_to = strcmp(from, to) != 0 ? etl_append_text(targets, to) : targets;
}

static bool
is_same_column(const EtlMatch *match, const EtlField *old, const EtlField *field)
{
	if (etl_successor(match, old) == field)
		return true;

	/* Names are matched first, which hides a rename if a new column takes the old name. */
	if (!etl_ids_comparable(match, old, field))
		return false;
	return match->basis == ETL_BY_HISTORY_ID ? old->history_id == field->history_id
											 : old->source_id == field->source_id;
}

/*
 * Keeps each excluded column excluded when the source gives it another name, by excluding that
 * name too.
 */
void
etl_sink_carry_exclusions(EtlSinkOptions *options, const EtlShape *before, const EtlShape *after)
{
	const List *excluded = options->exclude;
	EtlMatch *match = excluded != NIL ? etl_match_shapes(before, after) : NULL;
	ListCell *name;
	ListCell *cell;

	foreach(name, excluded)
	{
		const EtlField *old = etl_field_child(&before->root, lfirst(name));

		if (old == NULL)
			continue;
		foreach(cell, after->root.children)
		{
			if (is_same_column(match, old, lfirst(cell)))
				etl_sink_exclude(options, ((EtlField *) lfirst(cell))->name);
		}
	}
}
