/*
 * What a text of SQL mentions.
 *
 * Relations do not record what they depend on, so that is read from the names in their texts.  This
 * can find too much, as when a function is overloaded, but not too little.
 */
#include "postgres.h"

#include "ddl/plan_mentions.h"
#include "parser/scansup.h"

static void
register_name(EtlItem *item, const char *schema, const char *name)
{
	void **slot = etl_map_slot(item->side->mentioned, etl_subject_name(schema, name));

	*slot = lappend(*slot, item);
}

static void
register_item(EtlItem *item)
{
	EtlItemKind kind = item->item_class->kind;
	const EtlItem *schema = etl_item_schema(item);
	const EtlSqlToken *multirange = etl_multirange_name(item);

	if (schema == NULL || item->name == NULL || (item->parent != NULL && kind != ETL_ITEM_IDENTITY))
		return;
	register_name(item, schema->name, item->name);
	if (multirange != NULL)
		register_name(item, multirange->text, multirange[2].text);
}

/* Makes the items of a side known by the names that SQL has for them. */
void
etl_register_names(EtlSide *side)
{
	ListCell *cell;

	side->mentioned = etl_map_create(list_length(side->sources));
	foreach(cell, side->items)
		register_item(lfirst(cell));
}

static List *
items_named(const EtlSide *side, const char *schema, const char *name)
{
	return schema != NULL ? etl_map_get(side->mentioned, etl_subject_name(schema, name)) : NIL;
}

/* Returns the relation or type, or else the item of a noun, that a name starts with; or NULL. */
EtlItem *
etl_item_named(const EtlItem *user, const char *sql, const char *noun)
{
	const EtlSqlToken *token = etl_sql_tokens(sql);
	bool is_qualified = etl_sql_is(token + 1, ".");
	ListCell *cell;

	foreach(cell, items_named(user->side, is_qualified ? token->text : user->source->table.schema,
							  token[is_qualified ? 2 : 0].text))
	{
		EtlItem *item = lfirst(cell);

		if (noun != NULL ? strcmp(item->noun, noun) == 0
						 : etl_item_is_relation(item) || etl_item_is(item, ETL_ITEM_TYPE))
			return item;
	}
	return NULL;
}

static void
add_alias(EtlTextScan *scan, const char *alias, EtlItem *relation)
{
	void **slot;

	if (scan->aliases == NULL)
		scan->aliases = etl_map_create(4);
	slot = etl_map_slot(scan->aliases, alias);
	*slot = list_append_unique_ptr(*slot, relation);
}

/* Notes a relation in a query.  "next" follows its name, and may be its alias. */
static void
add_relation(EtlTextScan *scan, EtlItem *relation, const EtlSqlToken *next)
{
	next += etl_sql_is(next, "AS");
	scan->relations = list_append_unique_ptr(scan->relations, relation);
	add_alias(scan, relation->name, relation);
	if (!etl_sql_is_name(next) || isupper((unsigned char) *next->start))
		return;
	add_alias(scan, next->text, relation);

	/* Its columns have other names here. */
	if (etl_sql_is(next + 1, "("))
		etl_need_parts(scan->item, relation, ETL_ITEM_COLUMN, scan->flags);
}

/* Adds what a name may stand for.  Before a bracket, that is a function if there is one. */
static void
add_mention(EtlTextScan *scan, const List *candidates, const EtlSqlToken *next, bool is_call)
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
		etl_add_need(scan->item, used, scan->flags | (rivals > 1 ? ETL_NEED_IS_GUESS : 0));
		if (etl_item_is_relation(used))
			add_relation(scan, used, next);
	}
}

/* A constant such as 'orders_id_seq'::regclass names an object. */
static void
scan_constant(EtlTextScan *scan, const EtlSqlToken *token)
{
	const EtlSqlToken *name;
	bool is_qualified;

	if (!etl_sql_is(token + 1, "::") || strncmp(token[2].text, "reg", 3) != 0)
		return;
	name = etl_sql_tokens(token->text);
	is_qualified = etl_sql_is(name + 1, ".");
	add_mention(&(EtlTextScan){scan->item, scan->flags},
				items_named(scan->item->side, is_qualified ? name->text : scan->schema,
							name[is_qualified ? 2 : 0].text),
				name - 1, strncmp(token[2].text, "regproc", 7) == 0);
}

static void
scan_names(EtlTextScan *scan, const EtlSqlToken *token)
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
scan_columns(const EtlTextScan *scan, const EtlSqlToken *token)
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

			etl_need_column(scan->item, lfirst(cell), token->text, scan->flags);
			if (!etl_sql_is(token, "GROUP") && !etl_sql_is(token, "CONFLICT"))
				continue;
			foreach(part, ((EtlItem *) lfirst(cell))->parts)
			{
				const EtlConstraint *key = ((EtlItem *) lfirst(part))->constraint;

				if (key != NULL && (key->kind == ETL_PRIMARY_KEY ||
									(key->kind == ETL_UNIQUE && etl_sql_is(token, "CONFLICT"))))
					etl_add_need(scan->item, lfirst(part), scan->flags | ETL_NEED_IS_GUESS);
			}
		}
	}
}

/* Adds what a text needs, if there is one.  It has the columns of "row" without naming that. */
void
etl_need_text(EtlTextScan scan, const char *text, EtlItem *row)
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

/* Adds what an expression of a table needs, if there is one. */
void
etl_need_expression(EtlItem *item, const EtlExpression *expression, bool is_any_name)
{
	ListCell *cell;

	if (expression == NULL)
		return;
	foreach(cell, expression->fields)
		etl_need_column(item, item->source->item, ((EtlField *) lfirst(cell))->name, 0);
	etl_need_text((EtlTextScan){item, 0, item->source->table.schema, is_any_name},
				  expression->printed, NULL);
}

/* Reads the attributes of a property that name other objects. */
void
etl_need_property(EtlItem *item, const EtlProperty *property, EtlItem *row)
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
			(item->item_class == &etl_domain_class && strcmp(key, "default") == 0))
			continue;
		etl_need_text((EtlTextScan){item, 0, schema, is_name},
					  strcmp(key, "function") == 0 ? psprintf("%s()", value) : value,
					  is_name ? NULL : row);
	}
}
