/* Questions about one item: its names, its parts, and whether its texts have changed. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "diff/properties.h"
#include "utils/builtins.h"

/* Returns what a message calls an item, such as "trigger audit of public.orders". */
const char *
etl_item_label(const EtlItem *item)
{
	const char *noun = pstrdup(item->noun);
	const char *subject = item->source != NULL ? item->source->table.subject : item->name;

	for (char *c = unconstify(char *, noun); *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	if (item->source == NULL || item->source->item == item)
		return psprintf("%s %s", noun, subject);
	if (item->name == NULL)
		return psprintf("%s of %s", noun, etl_item_label(item->parent));
	return psprintf("%s %s of %s", noun, etl_path_of_name(item->name), subject);
}

/* Raises the error for an item that no plan can change.  The sentence must hold no definition. */
void
etl_cannot_plan(const EtlItem *item, const char *format, ...)
{
	va_list arguments;
	char *cause;

	va_start(arguments, format);
	cause = etl_vformat(format, arguments);
	va_end(arguments);
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot plan the change of %s", etl_item_label(item)), errdetail("%s", cause));
}

/* Returns an item's first property of a kind; NULL if it has none, or is NULL. */
const EtlProperty *
etl_item_property(const EtlItem *item, const EtlPropertyKind *kind)
{
	ListCell *cell;

	if (item == NULL)
		return NULL;
	foreach(cell, item->properties)
	{
		if (((EtlProperty *) lfirst(cell))->kind == kind)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns an attribute of that property, or NULL. */
const char *
etl_item_value(const EtlItem *item, const EtlPropertyKind *kind, const char *key)
{
	return etl_property_get(etl_item_property(item, kind), key);
}

/* Returns an item's first part of a kind; NULL if it has none, or is NULL. */
EtlItem *
etl_item_part(const EtlItem *item, EtlItemKind kind)
{
	ListCell *cell;

	if (item == NULL)
		return NULL;
	foreach(cell, item->parts)
	{
		if (etl_item_is(lfirst(cell), kind))
			return lfirst(cell);
	}
	return NULL;
}

/* Returns the column of a relation that its side calls so, or NULL. */
EtlItem *
etl_item_column(EtlItem *relation, const char *name)
{
	ListCell *cell;

	if (relation->columns == NULL)
	{
		relation->columns = etl_map_create(list_length(relation->parts));
		foreach(cell, relation->parts)
		{
			EtlItem *part = lfirst(cell);

			if (etl_item_is(part, ETL_ITEM_COLUMN))
				*etl_map_slot(relation->columns, part->field->name) = part;
		}
	}
	return etl_map_get(relation->columns, name);
}

/* Returns the schema that an item is in, or NULL. */
EtlItem *
etl_item_schema(const EtlItem *item)
{
	while (item->schema == NULL && item->parent != NULL)
		item = item->parent;
	return item->schema;
}

/* Returns whether an item is another one, or a part of it at any depth. */
bool
etl_item_is_within(const EtlItem *item, const EtlItem *whole)
{
	while (item != NULL && item != whole)
		item = item->parent;
	return item != NULL;
}

/* Returns whether the item is a partitioned table, or belongs to one. */
bool
etl_item_is_partitioned(const EtlItem *item)
{
	return etl_shape_constraint(item->source->table.shape, ETL_PARTITION_KEY) != NULL;
}

/* Returns whether dropping the item loses what no definition can bring back. */
bool
etl_item_holds_data(const EtlItem *item)
{
	if (etl_item_is(item, ETL_ITEM_COLUMN))
		return etl_item_holds_data(item->parent) && !etl_is_computed(item->field);
	if (etl_item_is_table(item))
		return item->source->kind == ETL_TABLE_SUBJECT;
	return etl_item_is(item, ETL_ITEM_SEQUENCE) && item->source->item == item;
}

/* Returns whether what is done to a column of a parent, or to a type, also reaches this one. */
bool
etl_column_follows(const EtlItem *column)
{
	return etl_source_is_partial(column->source) || etl_survivor(column->link) != NULL;
}

/* Returns whether an item that has a counterpart is called otherwise there, or is elsewhere. */
bool
etl_item_is_renamed(const EtlItem *item)
{
	const EtlItem *other = item->other;

	return !etl_same_text(item->name, other->name) ||
		   (item->schema != NULL && other->schema != NULL &&
			strcmp(item->schema->name, other->schema->name) != 0);
}

/*
 * Returns whether the names in an old item's text may mean something else on the new side, so that
 * the same text does not show that it is unchanged.
 */
bool
etl_item_is_rebound(const EtlItem *old)
{
	ListCell *cell;

	if (old->source->is_context)
		return false;
	foreach(cell, old->needs)
	{
		const EtlNeed *need = lfirst(cell);
		const EtlItem *used = need->item;

		if (used == old->parent || used == old->schema || used == old->source->item ||
			(need->flags & ETL_NEED_OF_ORDER) != 0)
			continue;
		if (used->other != NULL && etl_item_is_renamed(used))
			return true;
	}
	return false;
}

static bool
is_one_object(const EtlSource *source)
{
	const EtlMatch *match = source->change->match;

	return match != NULL && match->before->source_scope != 0 &&
		   match->before->source_scope == match->after->source_scope &&
		   etl_property_ids_comparable(match);
}

/* Returns whether ids show that two properties mention the same objects, under whichever names. */
bool
etl_mentions_same_objects(const EtlItem *old, const EtlProperty *a, const EtlProperty *b)
{
	return a != NULL && b != NULL && a->definition_id != 0 &&
		   a->definition_id == b->definition_id && is_one_object(old->source);
}

/* Returns whether an attribute has to change.  "a" is of the old item; either may be NULL. */
bool
etl_attribute_differs(const EtlItem *old, const EtlProperty *a, const EtlProperty *b,
					  const char *key)
{
	const char *value = etl_property_get(a, key);
	uint32 flags = a != NULL ? etl_attribute_named(a->kind, key)->flags : 0;

	if ((value == NULL) != (etl_property_get(b, key) == NULL))
		return true;
	if (value == NULL ||
		((flags & (ETL_MENTIONS | ETL_ROLES)) && etl_mentions_same_objects(old, a, b)))
		return false;
	return strcmp(value, etl_property_get(b, key)) != 0 ||
		   ((flags & ETL_MENTIONS) && etl_item_is_rebound(old));
}

/* Returns whether an expression of an old item has to give way to one of the new side. */
bool
etl_expression_differs(const EtlItem *old, const EtlExpression *a, const EtlExpression *b)
{
	ListCell *x;
	ListCell *y;

	if (a == NULL || b == NULL || list_length(a->fields) != list_length(b->fields))
		return a != b;
	forboth(x, a->fields, y, b->fields)
	{
		const EtlItem *column = etl_item_column(old->source->item, ((EtlField *) lfirst(x))->name);

		if (column == NULL || column->other == NULL || column->other->field != lfirst(y))
			return true;
	}
	if (a->definition_id != 0 && a->definition_id == b->definition_id && is_one_object(old->source))
		return false;
	if (strcmp(a->printed, b->printed) != 0)
		return true;

	/* The table's own columns are no names in the text. */
	if (a == old->source->table.shape->query)
		return etl_item_is_rebound(old);
	foreach(x, old->needs)
	{
		const EtlItem *used = ((EtlNeed *) lfirst(x))->item;

		if (used->source != old->source && !etl_item_is(used, ETL_ITEM_INDEX) &&
			used->source != old->source->partitioned && used->other != NULL &&
			!old->source->is_context && etl_item_is_renamed(used))
			return true;
	}
	return false;
}

/* Returns the present name of an item as SQL, with its schema if it is in one. */
const char *
etl_item_qualified(const EtlItem *item)
{
	const EtlItem *schema = etl_item_schema(item);
	const char *name = item->name;

	if (name == NULL)
		elog(ERROR, "the %s has no name", etl_item_label(item));
	if (strcmp(item->noun, "OPERATOR") != 0)
		name = quote_identifier(name);
	return schema != NULL ? psprintf("%s.%s", quote_identifier(schema->name), name) : name;
}

/* Returns the item as it is called when the plan has run, or when it is dropped. */
static const EtlItem *
final(const EtlItem *item)
{
	return item->other != NULL && !item->side->is_new ? item->other : item;
}

/* Returns a type among a subject's arguments as SQL, under its present or its final name. */
static const char *
argument_sql(const EtlItem *item, const char *argument, bool is_final)
{
	const EtlSqlToken *token = etl_sql_tokens(argument);
	const EtlItem *type;
	const char *brackets;
	const char *subject;

	if (!etl_sql_is(token + 1, "."))
		return argument;
	brackets = token[3].start;
	subject = etl_subject_name(token[0].text, token[2].text);
	type = etl_map_get(item->side->subjects, subject);
	if (type == NULL)
		return psprintf("%s%s", quote_qualified_identifier(token[0].text, token[2].text), brackets);
	return psprintf("%s%s", etl_item_qualified(is_final ? final(type) : type), brackets);
}

/* Returns a function's declared arguments without their defaults, for a name that has a hash. */
static const char *
declared_arguments(const EtlItem *item)
{
	List *arguments = etl_sql_split(etl_item_get(item, "arguments"), ",");
	ListCell *cell;

	foreach(cell, arguments)
	{
		const char *argument = lfirst(cell);

		lfirst(cell) = pnstrdup(argument, etl_sql_find(argument, "DEFAULT") - argument);
	}
	return etl_join(arguments, ", ");
}

/* Returns the types in the name of a function, operator or cast, as its statements list them. */
const char *
etl_item_arguments(const EtlItem *item, bool are_final)
{
	const List *arguments = item->source->name.arguments;
	List *types = NIL;
	ListCell *cell;

	if (arguments != NIL && *(char *) linitial(arguments) == '#')
		return declared_arguments(item);
	foreach(cell, arguments)
		types = etl_append_text(types, argument_sql(item, lfirst(cell), are_final));
	return etl_join(types, item->name == NULL ? " AS " : ", ");
}

/*
 * Returns a text that two items share if they cannot exist together, or NULL if the item has no
 * name.  The item counts with its present name, and what it is in with its final one.
 */
const char *
etl_item_key(const EtlItem *item)
{
	EtlNameSpace space = item->item_class->space;
	const EtlItem *container = item->schema;

	if (space == ETL_NAMELESS || (item->name == NULL && item->source->item != item))
		return NULL;
	if (space == ETL_IN_PARENT)
		container = etl_survivor(item->parent) != NULL ? final(item->parent) : item->parent;
	else if (container == NULL && item->parent != NULL)
		container =
			etl_item_schema(etl_survivor(item->source->item) != NULL ? final(item->source->item)
																	 : item->source->item);
	if (container != NULL && space != ETL_IN_PARENT)
		container = final(container);
	if (space == ETL_AMONG_RELATIONS)
		return psprintf("%p %s", container, item->name);
	return psprintf(
		"%s %p %s(%s)", etl_item_is(item, ETL_ITEM_FUNCTION) ? "FUNCTION" : item->noun, container,
		item->name != NULL ? quote_identifier(item->name) : "",
		item->source != NULL && item->source->item == item ? etl_item_arguments(item, true) : "");
}

/* Returns whether a table is unlogged. */
bool
etl_item_is_unlogged(const EtlItem *table)
{
	return etl_same_text(
		etl_field_detail(&table->source->table.shape->root, "postgresql.persistence"), "unlogged");
}

/* Returns whether a table of either side becomes logged or unlogged. */
bool
etl_persistence_changes(const EtlItem *table)
{
	return table->other != NULL &&
		   etl_item_is_unlogged(table) != etl_item_is_unlogged(table->other);
}

static EtlNeed *
need_of(EtlItem *item, int flags)
{
	EtlNeed *need = palloc(sizeof(EtlNeed));

	*need = (EtlNeed){item, flags};
	return need;
}

/* Records that an item needs another, which may be NULL. */
void
etl_add_need(EtlItem *item, EtlItem *used, int flags)
{
	const EtlNeed *last = used != NULL && used->dependents != NIL ? llast(used->dependents) : NULL;

	if (used == NULL || used == item || (last && last->item == item && last->flags == flags))
		return;
	item->needs = lappend(item->needs, need_of(used, flags));
	used->dependents = lappend(used->dependents, need_of(item, flags));
}

/* Adds a column by its name, and for a partition also the column that it comes from. */
void
etl_need_column(EtlItem *item, EtlItem *relation, const char *name, int flags)
{
	etl_add_need(item, etl_item_column(relation, name), flags);
	if (etl_source_is_partial(relation->source))
		etl_need_column(item, relation->source->partitioned->item, name, flags);
}

/* Adds all parts of one kind. */
void
etl_need_parts(EtlItem *item, const EtlItem *whole, EtlItemKind kind, int flags)
{
	ListCell *cell;

	foreach(cell, whole->parts)
	{
		if (etl_item_is(lfirst(cell), kind))
			etl_add_need(item, lfirst(cell), flags);
	}
}
