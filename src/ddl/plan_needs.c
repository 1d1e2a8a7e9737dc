/*
 * What each item of a side needs.
 *
 * Relations do not record what they depend on, so that is read from the names in their texts.  This
 * can find too much, as when a function is overloaded, but not too little.
 */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"
#include "parser/scansup.h"

/* The reading of one text. */
typedef struct Scan
{
	EtlItem *item;
	int flags;
	const char *schema; /* where a name without one is looked for; may be NULL */
	bool is_any_name;	/* also where that is no function, type or collation */
	List *relations;	/* those that it mentions */
	EtlMap *aliases;	/* lists of them, by what qualifies their columns */
} Scan;

static EtlNeed *
need_of(EtlItem *item, int flags)
{
	EtlNeed *need = palloc(sizeof(EtlNeed));

	*need = (EtlNeed){item, flags};
	return need;
}

static void
add_need(EtlItem *item, EtlItem *used, int flags)
{
	const EtlNeed *last = used != NULL && used->dependents != NIL ? llast(used->dependents) : NULL;

	if (used == NULL || used == item || (last && last->item == item && last->flags == flags))
		return;
	item->needs = lappend(item->needs, need_of(used, flags));
	used->dependents = lappend(used->dependents, need_of(item, flags));
}

/* Adds a column by its name, and for a partition also the column that it comes from. */
static void
need_column(EtlItem *item, EtlItem *relation, const char *name, int flags)
{
	add_need(item, etl_item_column(relation, name), flags);
	if (etl_source_is_partial(relation->source))
		need_column(item, relation->source->partitioned->item, name, flags);
}

static void
need_parts(EtlItem *item, const EtlItem *whole, EtlItemKind kind, int flags)
{
	ListCell *cell;

	foreach(cell, whole->parts)
	{
		if (etl_item_is(lfirst(cell), kind))
			add_need(item, lfirst(cell), flags);
	}
}

static bool
is_relation(const EtlItem *item)
{
	return etl_item_is_table(item) || etl_item_is(item, ETL_ITEM_VIEW);
}

static void
register_name(EtlItem *item, const char *schema, const char *name)
{
	void **slot = etl_map_slot(item->side->mentioned, etl_subject_name(schema, name));

	*slot = lappend(*slot, item);
}

static void
register_item(EtlItem *item)
{
	EtlItemKind kind = item->class->kind;
	const EtlItem *schema = etl_item_schema(item);
	const EtlSqlToken *multirange = etl_multirange_name(item);

	if (schema == NULL || item->name == NULL || (item->parent != NULL && kind != ETL_ITEM_IDENTITY))
		return;
	register_name(item, schema->name, item->name);
	if (multirange != NULL)
		register_name(item, multirange->text, multirange[2].text);
}

static List *
items_named(const EtlSide *side, const char *schema, const char *name)
{
	return schema != NULL ? etl_map_get(side->mentioned, etl_subject_name(schema, name)) : NIL;
}

/* Returns the relation or type, or else the item of a noun, that a name starts with; or NULL. */
static EtlItem *
item_named(const EtlItem *user, const char *sql, const char *noun)
{
	const EtlSqlToken *token = etl_sql_tokens(sql);
	bool is_qualified = etl_sql_is(token + 1, ".");
	ListCell *cell;

	foreach(cell, items_named(user->side, is_qualified ? token->text : user->source->table.schema,
							  token[is_qualified ? 2 : 0].text))
	{
		EtlItem *item = lfirst(cell);

		if (noun != NULL ? strcmp(item->noun, noun) == 0
						 : is_relation(item) || etl_item_is(item, ETL_ITEM_TYPE))
			return item;
	}
	return NULL;
}

static void
add_alias(Scan *scan, const char *alias, EtlItem *relation)
{
	void **slot;

	if (scan->aliases == NULL)
		scan->aliases = etl_map_create(4);
	slot = etl_map_slot(scan->aliases, alias);
	*slot = list_append_unique_ptr(*slot, relation);
}

/* Notes a relation in a query.  "next" follows its name, and may be its alias. */
static void
add_relation(Scan *scan, EtlItem *relation, const EtlSqlToken *next)
{
	next += etl_sql_is(next, "AS");
	scan->relations = list_append_unique_ptr(scan->relations, relation);
	add_alias(scan, relation->name, relation);
	if (!etl_sql_is_name(next) || isupper((unsigned char) *next->start))
		return;
	add_alias(scan, next->text, relation);

	/* Its columns have other names here. */
	if (etl_sql_is(next + 1, "("))
		need_parts(scan->item, relation, ETL_ITEM_COLUMN, scan->flags);
}

/* Adds what a name may stand for.  Before a bracket, that is a function if there is one. */
static void
add_mention(Scan *scan, const List *candidates, const EtlSqlToken *next, bool is_call)
{
	int functions = 0;
	ListCell *cell;

	foreach(cell, candidates)
		functions += etl_item_is(lfirst(cell), ETL_ITEM_FUNCTION);
	is_call &= functions > 0;
	foreach(cell, candidates)
	{
		EtlItem *used = lfirst(cell);
		int rivals = is_call ? functions : list_length(candidates) - functions;

		if (etl_item_is(used, ETL_ITEM_FUNCTION) != is_call)
			continue;
		add_need(scan->item, used, scan->flags | (rivals > 1 ? ETL_NEED_IS_GUESS : 0));
		if (is_relation(used))
			add_relation(scan, used, next);
	}
}

/* A constant such as 'orders_id_seq'::regclass names an object. */
static void
scan_constant(Scan *scan, const EtlSqlToken *token)
{
	const EtlSqlToken *name;
	bool is_qualified;

	if (!etl_sql_is(token + 1, "::") || strncmp(token[2].text, "reg", 3) != 0)
		return;
	name = etl_sql_tokens(token->text);
	is_qualified = etl_sql_is(name + 1, ".");
	add_mention(&(Scan){scan->item, scan->flags},
				items_named(scan->item->side, is_qualified ? name->text : scan->schema,
							name[is_qualified ? 2 : 0].text),
				name - 1, strncmp(token[2].text, "regproc", 7) == 0);
}

static void
scan_names(Scan *scan, const EtlSqlToken *token)
{
	const EtlSide *side = scan->item->side;

	for (; token->kind != ETL_SQL_END; token++)
	{
		bool is_type = etl_sql_is(token - 1, "::");

		if (token->kind == ETL_SQL_STRING)
			scan_constant(scan, token);
		else if (etl_sql_is(token, "OPERATOR") && etl_sql_is(token + 1, "(") &&
				 token[2].kind == ETL_SQL_SYMBOL)
			add_mention(scan, items_named(side, scan->schema, token[2].text), token + 3, false);
		else if (!etl_sql_is_name(token) || etl_sql_is(token - 1, "."))
			continue;
		else if (etl_sql_is(token + 1, ".") && token[2].kind != ETL_SQL_END)
			add_mention(scan, items_named(side, token->text, token[2].text), token + 3,
						!is_type && !etl_sql_is(token - 1, "INTO") && etl_sql_is(token + 3, "("));
		else if (scan->is_any_name || is_type || etl_sql_is(token + 1, "(") ||
				 etl_sql_is(token - 1, "COLLATE"))
			add_mention(scan, items_named(side, scan->schema, token->text), token + 1,
						!is_type && etl_sql_is(token + 1, "("));
	}
}

/* Adds the columns that a text names of its relations, and the keys that GROUP BY may rely on. */
static void
scan_columns(const Scan *scan, const EtlSqlToken *token)
{
	ListCell *cell;

	for (; token->kind != ETL_SQL_END; token++)
	{
		List *relations = scan->relations;

		if (!etl_sql_is_name(token) || etl_sql_is(token + 1, ".") || etl_sql_is(token - 1, "AS") ||
			etl_sql_is(token - 1, "::"))
			continue;
		if (etl_sql_is(token - 1, ".") && etl_map_get(scan->aliases, token[-2].text) != NULL)
			relations = etl_map_get(scan->aliases, token[-2].text);
		foreach(cell, relations)
		{
			ListCell *part;

			need_column(scan->item, lfirst(cell), token->text, scan->flags);
			if (!etl_sql_is(token, "GROUP") && !etl_sql_is(token, "CONFLICT"))
				continue;
			foreach(part, ((EtlItem *) lfirst(cell))->parts)
			{
				const EtlConstraint *key = ((EtlItem *) lfirst(part))->constraint;

				if (key != NULL && (key->kind == ETL_PRIMARY_KEY ||
									(key->kind == ETL_UNIQUE && etl_sql_is(token, "CONFLICT"))))
					add_need(scan->item, lfirst(part), scan->flags | ETL_NEED_IS_GUESS);
			}
		}
	}
}

/* Reads a text, which may be NULL.  "row" is the relation whose columns it has without naming it.
 */
static void
scan_text(Scan scan, const char *text, EtlItem *row)
{
	EtlSqlToken *tokens;

	if (text == NULL)
		return;
	tokens = etl_sql_tokens(text);
	for (EtlSqlToken *token = tokens; token->kind != ETL_SQL_END; token++)
	{
		if (token->kind == ETL_SQL_WORD && (scan.flags & ETL_NEED_OF_ORDER) != 0)
			token->text = downcase_identifier(token->text, (int) strlen(token->text), false, true);
	}
	if (row != NULL)
	{
		add_relation(&scan, row, tokens - 1);
		add_alias(&scan, "old", row);
		add_alias(&scan, "new", row);
	}
	scan_names(&scan, tokens);
	if (scan.relations != NIL)
		scan_columns(&scan, tokens);
	pfree(tokens - 1);
}

static void
scan_expression(EtlItem *item, const EtlExpression *expression, bool is_any_name)
{
	ListCell *cell;

	if (expression == NULL)
		return;
	foreach(cell, expression->fields)
		need_column(item, item->source->item, ((EtlField *) lfirst(cell))->name, 0);
	scan_text((Scan){item, 0, item->source->table.schema, is_any_name}, expression->printed, NULL);
}

/* Reads the attributes of a property that name other objects. */
static void
scan_property(EtlItem *item, const EtlProperty *property, EtlItem *row)
{
	const char *schema =
		item->source->kind <= ETL_FOREIGN_TABLE_SUBJECT ? item->source->table.schema : NULL;

	for (int i = 0; property != NULL && property->kind->attributes[i].key != NULL; i++)
	{
		const char *key = property->kind->attributes[i].key;
		const char *value = property->values[i];
		bool is_name = strcmp(key, "function") == 0 || strcmp(key, "from") == 0 ||
					   strcmp(key, "operator_class") == 0 || strcmp(key, "collation") == 0;

		if (value == NULL || (property->kind->attributes[i].flags & ETL_MENTIONS) == 0 ||
			(item->class == &etl_domain_class && strcmp(key, "default") == 0))
			continue;
		scan_text((Scan){item, 0, schema, is_name},
				  strcmp(key, "function") == 0 ? psprintf("%s()", value) : value,
				  is_name ? NULL : row);
	}
}

static void
need_subject(EtlItem *item, const char *word, const char *name)
{
	if (name != NULL)
		add_need(item,
				 etl_map_get(item->side->subjects, etl_name_text(&(EtlName){NULL, word, name})), 0);
}

/* Adds the subjects that the server said an object depends on. */
static void
need_recorded(EtlItem *item, int flags)
{
	ListCell *cell;

	foreach(cell, etl_sql_split(etl_item_value(item, &etl_dependencies_property, "subjects"), ","))
	{
		EtlItem *used = etl_map_get(item->side->subjects, lfirst(cell));

		add_need(item, used, etl_item_is(used, ETL_ITEM_EXTENSION) ? 0 : flags);
	}
}

/* What a body in a string names is needed only if the plan happens to call the function. */
static void
find_for_function(EtlItem *function)
{
	scan_text((Scan){function}, etl_item_get(function, "arguments"), NULL);
	scan_text((Scan){function}, etl_item_get(function, "result"), NULL);
	scan_text((Scan){function, ETL_NEED_OF_BODY}, etl_item_get(function, "sql_body"), NULL);
	need_recorded(function, etl_item_get(function, "sql_body") != NULL ? ETL_NEED_OF_BODY : 0);
	if (function->side->is_new && !etl_same_text(etl_item_get(function, "result"), "trigger"))
		scan_text((Scan){function, ETL_NEED_OF_ORDER | ETL_NEED_IS_GUESS,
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
		column->target = item_named(column, type, NULL);
	column->is_multirange = column->target != NULL &&
							column->target->class == &etl_other_type_class &&
							!ends_with_name(type, column->target->name);
	if (collation != NULL)
	{
		const char *quoted = etl_path_of_name(collation);

		if ((column->collation = item_named(column, quoted, "COLLATION")) == NULL &&
			(column->collation = item_named(column, collation, "COLLATION")) == NULL)
			column->collation = item_named(column, psprintf("public.%s", quoted), "COLLATION");
	}
	add_need(user, column->target, 0);
	add_need(user, column->collation, 0);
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
		need_column(key, key->parent, ((EtlField *) lfirst(cell))->name, 0);
	if (token->kind == ETL_SQL_END)
		return;
	table = etl_sql_is(++token, "SELF") ? key->parent : item_named(key, token->start, NULL);
	if (table == NULL)
		return;
	key->target = table;
	add_need(key, table, 0);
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
		need_column(key, table, lfirst(cell), 0);
	foreach(cell, table->parts)
	{
		if (supports(lfirst(cell), names))
			add_need(key, lfirst(cell), 0);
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
	add_need(identity, identity->target, 0);
}

/* The columns after INCLUDE, and those of an incomplete index, are in its text by name. */
static void
find_for_index(EtlItem *index)
{
	const EtlExpression *body = &index->constraint->body;
	const EtlSqlToken *using = etl_sql_tokens(etl_sql_find(body->printed, "USING"));
	ListCell *cell;

	scan_expression(index, body, true);
	scan_text((Scan){index},
			  body->fields != NIL ? etl_sql_find(body->printed, "INCLUDE") : body->printed,
			  index->parent);
	if (using->kind != ETL_SQL_END)
		need_subject(index, "access_method", using[1].text);
	foreach(cell, index->properties)
		scan_property(index, lfirst(cell), NULL);
}

/* Links each column of a table to the first parent's that has its name. */
static void
find_for_link(EtlItem *link)
{
	EtlItem *table = link->parent;
	ListCell *cell;

	if (link->target == NULL)
		link->target = item_named(link, link->target_sql, NULL);
	add_need(link, link->target, 0);
	if (link->class == &etl_parent_class && link->target != NULL)
		link->target->has_heirs = true;
	foreach(cell, table->parts)
	{
		EtlItem *column = lfirst(cell);

		if (!etl_item_is(column, ETL_ITEM_COLUMN) || column->link != NULL)
			continue;
		for (EtlItem *level = is_relation(link->target) ? link->target : NULL;
			 level != NULL && column->origin == NULL;
			 level = etl_source_is_partial(level->source) ? level->source->partitioned->item : NULL)
			column->origin = etl_item_column(level, column->name);
		if (column->origin != NULL || link->class == &etl_of_type_class ||
			(link->target == NULL && etl_column_is_inherited(column)))
			column->link = link;
	}
	if (link->side->is_new && is_relation(link->target))
	{
		need_parts(link, link->target, ETL_ITEM_COLUMN, ETL_NEED_OF_ORDER);
		need_parts(link, link->target, ETL_ITEM_CHECK, ETL_NEED_OF_ORDER | ETL_NEED_IS_GUESS);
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
		scan_text((Scan){table, 0, table->source->table.schema}, key->body.printed, NULL);
	foreach(cell, etl_shape_properties(shape, &etl_partition_key_property))
		scan_property(table, lfirst(cell), NULL);
	if (server != NULL)
		table->target =
			etl_map_get(table->side->subjects, etl_name_text(&(EtlName){NULL, "server", server}));
	add_need(table, table->target, 0);
	need_subject(table, "access_method",
				 etl_sql_unquote(etl_item_value(table, &etl_storage_property, "access_method")));
}

static void
find_for_published(EtlItem *item)
{
	if (item->target_sql == NULL)
		return;
	if (item->class == &etl_published_schema_class)
		item->target =
			etl_map_get(item->side->subjects, etl_path_of_name(etl_sql_unquote(item->target_sql)));
	else
		item->target = item_named(item, item->target_sql, NULL);
	add_need(item, item->target, 0);
	if (is_relation(item->target))
	{
		scan_text((Scan){item}, etl_item_get(item, "columns"), item->target);
		scan_text((Scan){item}, etl_item_get(item, "where"), item->target);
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

		if (part->class->space == ETL_AMONG_RELATIONS && etl_same_text(part->name, name))
			add_need(copy, lfirst(cell), 0);
	}
}

/* A new permissive policy must not show rows before the restrictive ones hide them. */
static void
find_for_policy(EtlItem *policy)
{
	ListCell *cell;

	scan_property(policy, policy->property, policy->parent);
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

	switch (item->class->kind)
	{
		case ETL_ITEM_FUNCTION:
			find_for_function(item);
			break;
		case ETL_ITEM_TYPE:
		case ETL_ITEM_EXTENSION:
		case ETL_ITEM_OTHER:
		case ETL_ITEM_EVENT_TRIGGER:
			if (item->class != &etl_domain_class)
				need_recorded(item, item->class == &etl_other_type_class ? ETL_NEED_OF_BODY : 0);
			else
				scan_property(item, item->property, NULL);
			break;
		case ETL_ITEM_DOMAIN_PART:
			scan_text(
				(Scan){item},
				etl_item_get(item, item->class == &etl_domain_check_class ? "check" : "default"),
				NULL);
			break;
		case ETL_ITEM_TABLE:
		case ETL_ITEM_PARTITION:
			find_for_table(item);
			break;
		case ETL_ITEM_VIEW:
			scan_text((Scan){item, ETL_NEED_OF_BODY}, query != NULL ? query->printed : NULL, NULL);
			break;
		case ETL_ITEM_COLUMN:
			find_for_column(item);
			break;
		case ETL_ITEM_GENERATION:
		case ETL_ITEM_DEFAULT:
			scan_expression(item, item->field->expression, false);
			break;
		case ETL_ITEM_CHECK:
			scan_expression(item, &item->constraint->body, false);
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
			add_need(item, item->target, 0);
			scan_property(item, item->property, item->source->item);
			break;
		default:
			break;
	}
}

/* Makes an item wait for another, although the server knows no such dependency. */
void
etl_order_after(EtlItem *item, EtlItem *earlier)
{
	add_need(item, earlier, ETL_NEED_OF_ORDER);
}

/* Fills in what the items of a side need, and what their columns and links refer to. */
void
etl_find_needs(EtlSide *side)
{
	ListCell *cell;

	side->mentioned = etl_map_create(list_length(side->sources));
	foreach(cell, side->items)
		register_item(lfirst(cell));
	foreach(cell, side->items)
	{
		EtlItem *item = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		add_need(item, item->schema, 0);
		if (item->source != NULL)
			find_for_item(item);
	}
}
