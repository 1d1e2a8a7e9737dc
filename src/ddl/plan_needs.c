/* What each sort of item needs. */
#include "postgres.h"

#include "ddl/plan_mentions.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"

static void
need_subject(EtlItem *item, const char *word, const char *name)
{
	if (name != NULL)
		etl_add_need(item,
					 etl_map_get(item->side->subjects, etl_name_text(&(EtlName){NULL, word, name})),
					 0);
}

/* Adds the subjects that the server said an object depends on. */
static void
need_recorded(EtlItem *item, int flags)
{
	ListCell *cell;

	foreach(cell, etl_sql_split(etl_item_value(item, &etl_dependencies_property, "subjects"), ","))
	{
		EtlItem *used = etl_map_get(item->side->subjects, lfirst(cell));

		etl_add_need(item, used, etl_item_is(used, ETL_ITEM_EXTENSION) ? 0 : flags);
	}
}

/* What a body in a string names is needed only if the plan happens to call the function. */
static void
find_for_function(EtlItem *function)
{
	etl_need_text((EtlTextScan){function}, etl_item_get(function, "arguments"), NULL);
	etl_need_text((EtlTextScan){function}, etl_item_get(function, "result"), NULL);
	etl_need_text((EtlTextScan){function, ETL_NEED_OF_BODY}, etl_item_get(function, "sql_body"),
				  NULL);
	need_recorded(function, etl_item_get(function, "sql_body") != NULL ? ETL_NEED_OF_BODY : 0);
	if (function->side->is_new && !etl_same_text(etl_item_get(function, "result"), "trigger"))
		etl_need_text((EtlTextScan){function, ETL_NEED_OF_ORDER | ETL_NEED_IS_GUESS,
									function->source->table.schema, true},
					  etl_item_get(function, "body"), NULL);
}

/* Returns whether a type as SQL, with or without its schema, has this name. */
static bool
ends_with_name(const char *type, const char *name)
{
	const EtlSqlToken *token = etl_sql_tokens(type);

	return strcmp(token[etl_sql_is(token + 1, ".") ? 2 : 0].text, name) == 0;
}

/* Finds a column's type and collation.  It is a view that needs those of its columns. */
static void
find_for_column(EtlItem *column)
{
	EtlItem *user = etl_item_is(column->parent, ETL_ITEM_VIEW) ? column->parent : column;
	const char *type = column->field->physical_type;
	const char *collation = etl_column_collation(column->field);

	if (type != NULL && !etl_postgresql_is_builtin(column->field))
		column->target = etl_item_named(column, type, NULL);
	column->is_multirange = column->target != NULL &&
							column->target->item_class == &etl_other_type_class &&
							!ends_with_name(type, column->target->name);
	if (collation != NULL)
	{
		const char *quoted = etl_path_of_name(collation);

		if ((column->collation = etl_item_named(column, quoted, "COLLATION")) == NULL &&
			(column->collation = etl_item_named(column, collation, "COLLATION")) == NULL)
			column->collation = etl_item_named(column, psprintf("public.%s", quoted), "COLLATION");
	}
	etl_add_need(user, column->target, 0);
	etl_add_need(user, column->collation, 0);
}

/* Returns whether a unique index has just the named columns, so that a foreign key may use it. */
static bool
supports(const EtlItem *index, const List *names)
{
	const EtlConstraint *key = index->constraint;
	ListCell *cell;

	if (key == NULL || key->kind > ETL_UNIQUE ||
		list_length(key->body.fields) != list_length(names))
		return false;
	foreach(cell, names)
	{
		const EtlItem *column = etl_item_column(index->parent, lfirst(cell));

		if (column == NULL || !list_member_ptr(key->body.fields, column->field))
			return false;
	}
	return true;
}

/* The server gives a foreign key a part for each partition of the table that it refers to. */
static void
order_after_partitions(EtlItem *key, const EtlSource *table)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, table->partitions)
	{
		etl_order_after(key, ((EtlSource *) lfirst(cell))->item);
		order_after_partitions(key, lfirst(cell));
	}
}

static void
find_for_foreign_key(EtlItem *key)
{
	const EtlExpression *body = &key->constraint->body;
	const EtlSqlToken *token = etl_sql_tokens(etl_sql_find(body->printed, "REFERENCES"));
	List *names = NIL;
	EtlItem *table;
	ListCell *cell;

	foreach(cell, body->fields)
		etl_need_column(key, key->parent, ((EtlField *) lfirst(cell))->name, 0);
	if (token->kind == ETL_SQL_END)
		return;
	table = etl_sql_is(++token, "SELF") ? key->parent : etl_item_named(key, token->start, NULL);
	if (table == NULL)
		return;
	key->target = table;
	etl_add_need(key, table, 0);
	if (!key->side->is_new)
		order_after_partitions(key, table->source);
	for (; token->kind != ETL_SQL_END && !etl_sql_is(token, ")"); token++)
	{
		long number = *token[-1].start == '$' ? strtol(token->text, NULL, 10) : 0;

		if (number >= 1 && number <= list_length(body->fields))
			names = etl_append_text(names, ((EtlField *) list_nth(body->fields, number - 1))->name);
		else if (token->depth == 1 && etl_sql_is_name(token))
			names = etl_append_text(names, token->text);
	}
	foreach(cell, names)
		etl_need_column(key, table, lfirst(cell), 0);
	foreach(cell, table->parts)
	{
		if (supports(lfirst(cell), names))
			etl_add_need(key, lfirst(cell), 0);
	}
}

static void
find_for_replica_identity(EtlItem *identity)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, identity->constraint->body.fields)
		names = etl_append_text(names, ((EtlField *) lfirst(cell))->name);
	foreach(cell, names != NIL ? identity->parent->parts : NIL)
	{
		if (etl_item_value(lfirst(cell), &etl_index_property, "replica_identity") != NULL ||
			(identity->target == NULL && supports(lfirst(cell), names)))
			identity->target = lfirst(cell);
	}
	etl_add_need(identity, identity->target, 0);
}

/* The columns after INCLUDE, and those of an incomplete index, are in its text by name. */
static void
find_for_index(EtlItem *index)
{
	const EtlExpression *body = &index->constraint->body;
	const EtlSqlToken *using_clause = etl_sql_tokens(etl_sql_find(body->printed, "USING"));
	ListCell *cell;

	etl_need_expression(index, body, true);
	etl_need_text((EtlTextScan){index},
				  body->fields != NIL ? etl_sql_find(body->printed, "INCLUDE") : body->printed,
				  index->parent);
	if (using_clause->kind != ETL_SQL_END)
		need_subject(index, "access_method", using_clause[1].text);
	foreach(cell, index->properties)
		etl_need_property(index, lfirst(cell), NULL);
}

/* Links each column of a table to the first parent's that has its name. */
static void
find_for_link(EtlItem *link)
{
	EtlItem *table = link->parent;
	ListCell *cell;

	if (link->target == NULL)
		link->target = etl_item_named(link, link->target_sql, NULL);
	etl_add_need(link, link->target, 0);
	if (link->item_class == &etl_parent_class && link->target != NULL)
		link->target->has_heirs = true;
	foreach(cell, table->parts)
	{
		EtlItem *column = lfirst(cell);

		if (!etl_item_is(column, ETL_ITEM_COLUMN) || column->link != NULL)
			continue;
		for (EtlItem *level = etl_item_is_relation(link->target) ? link->target : NULL;
			 level != NULL && column->origin == NULL;
			 level = etl_source_is_partial(level->source) ? level->source->partitioned->item : NULL)
			column->origin = etl_item_column(level, column->name);
		if (column->origin != NULL || link->item_class == &etl_of_type_class ||
			(link->target == NULL && etl_column_is_inherited(column)))
			column->link = link;
	}
	if (link->side->is_new && etl_item_is_relation(link->target))
	{
		etl_need_parts(link, link->target, ETL_ITEM_COLUMN, ETL_NEED_OF_ORDER);
		etl_need_parts(link, link->target, ETL_ITEM_CHECK, ETL_NEED_OF_ORDER | ETL_NEED_IS_GUESS);
	}
}

static void
find_for_table(EtlItem *table)
{
	const EtlShape *shape = table->source->table.shape;
	const EtlConstraint *key = etl_shape_constraint(shape, ETL_PARTITION_KEY);
	const char *server = etl_field_detail(&shape->root, "postgresql.server");
	ListCell *cell;

	if (key != NULL)
		etl_need_text((EtlTextScan){table, 0, table->source->table.schema}, key->body.printed,
					  NULL);
	foreach(cell, etl_shape_properties(shape, &etl_partition_key_property))
		etl_need_property(table, lfirst(cell), NULL);
	if (server != NULL)
		table->target =
			etl_map_get(table->side->subjects, etl_name_text(&(EtlName){NULL, "server", server}));
	etl_add_need(table, table->target, 0);
	need_subject(table, "access_method",
				 etl_sql_unquote(etl_item_value(table, &etl_storage_property, "access_method")));
}

static void
find_for_published(EtlItem *item)
{
	if (item->target_sql == NULL)
		return;
	if (item->item_class == &etl_published_schema_class)
		item->target =
			etl_map_get(item->side->subjects, etl_path_of_name(etl_sql_unquote(item->target_sql)));
	else
		item->target = etl_item_named(item, item->target_sql, NULL);
	etl_add_need(item, item->target, 0);
	if (etl_item_is_relation(item->target))
	{
		etl_need_text((EtlTextScan){item}, etl_item_get(item, "columns"), item->target);
		etl_need_text((EtlTextScan){item}, etl_item_get(item, "where"), item->target);
	}
}

static void
find_for_inherited_index(EtlItem *copy)
{
	const EtlSource *parent = copy->source->partitioned;
	const char *name = etl_sql_unquote(etl_item_get(copy, "parent"));
	ListCell *cell;

	if (parent == NULL)
		etl_cannot_plan(copy, "Its table is no partition.");
	foreach(cell, parent->item->parts)
	{
		const EtlItem *part = lfirst(cell);

		if (part->item_class->space == ETL_AMONG_RELATIONS && etl_same_text(part->name, name))
			etl_add_need(copy, lfirst(cell), 0);
	}
}

/* A new permissive policy must not show rows before the restrictive ones hide them. */
static void
find_for_policy(EtlItem *policy)
{
	ListCell *cell;

	etl_need_property(policy, policy->property, policy->parent);
	if (!policy->side->is_new || etl_policy_is_restrictive(policy))
		return;
	foreach(cell, policy->parent->parts)
	{
		if (etl_policy_is_restrictive(lfirst(cell)))
			etl_order_after(policy, lfirst(cell));
	}
}

static void
find_for_item(EtlItem *item)
{
	const EtlExpression *query = item->source->table.shape->query;

	switch (item->item_class->kind)
	{
		case ETL_ITEM_FUNCTION:
			find_for_function(item);
			break;
		case ETL_ITEM_TYPE:
		case ETL_ITEM_EXTENSION:
		case ETL_ITEM_OTHER:
		case ETL_ITEM_EVENT_TRIGGER:
			if (item->item_class != &etl_domain_class)
				need_recorded(item,
							  item->item_class == &etl_other_type_class ? ETL_NEED_OF_BODY : 0);
			else
				etl_need_property(item, item->property, NULL);
			break;
		case ETL_ITEM_DOMAIN_PART:
			etl_need_text((EtlTextScan){item},
						  etl_item_get(item, item->item_class == &etl_domain_check_class
												 ? "check"
												 : "default"),
						  NULL);
			break;
		case ETL_ITEM_TABLE:
		case ETL_ITEM_PARTITION:
			find_for_table(item);
			break;
		case ETL_ITEM_VIEW:
			etl_need_text((EtlTextScan){item, ETL_NEED_OF_BODY},
						  query != NULL ? query->printed : NULL, NULL);
			break;
		case ETL_ITEM_COLUMN:
			find_for_column(item);
			break;
		case ETL_ITEM_GENERATION:
		case ETL_ITEM_DEFAULT:
			etl_need_expression(item, item->field->expression, false);
			break;
		case ETL_ITEM_CHECK:
			etl_need_expression(item, &item->constraint->body, false);
			break;
		case ETL_ITEM_INDEX:
			find_for_index(item);
			break;
		case ETL_ITEM_FOREIGN_KEY:
			find_for_foreign_key(item);
			break;
		case ETL_ITEM_REPLICA_IDENTITY:
			find_for_replica_identity(item);
			break;
		case ETL_ITEM_PARENT:
			find_for_link(item);
			break;
		case ETL_ITEM_INHERITED_INDEX:
			find_for_inherited_index(item);
			break;
		case ETL_ITEM_PUBLISHED:
			find_for_published(item);
			break;
		case ETL_ITEM_POLICY:
			find_for_policy(item);
			break;
		case ETL_ITEM_OWNERSHIP:
		case ETL_ITEM_TRIGGER:
		case ETL_ITEM_RULE:
		case ETL_ITEM_STATISTICS:
			etl_add_need(item, item->target, 0);
			etl_need_property(item, item->property, item->source->item);
			break;
		default:
			break;
	}
}

/* Makes an item wait for another, although the server knows no such dependency. */
void
etl_order_after(EtlItem *item, EtlItem *earlier)
{
	etl_add_need(item, earlier, ETL_NEED_OF_ORDER);
}

/* Fills in what the items of a side need, and what their columns and links refer to. */
void
etl_find_needs(EtlSide *side)
{
	ListCell *cell;

	etl_register_names(side);
	foreach(cell, side->items)
	{
		EtlItem *item = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		etl_add_need(item, item->schema, 0);
		if (item->source != NULL)
			find_for_item(item);
	}
}
