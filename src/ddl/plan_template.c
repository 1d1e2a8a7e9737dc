/* Writing an item's statements from the templates and settings of its class. */
#include "postgres.h"

#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "utils/builtins.h"

/* Makes the next steps those of an item. */
void
etl_begin_item(EtlPlanner *planner, const EtlItem *item)
{
	EtlDdlWriter *writer = &planner->writer;

	planner->operation = (EtlOperation){0};
	writer->next = (EtlDdlStep){0};
	if (item->source == NULL)
	{
		EtlDdlTable *schema = palloc0(sizeof(EtlDdlTable));

		schema->subject = etl_path_of_name(item->name);
		writer->table = schema;
		return;
	}
	planner->operation.change = item->source->change;
	writer->table = &item->source->table;
	if (item->source->kind <= ETL_FOREIGN_TABLE_SUBJECT)
		writer->table_sql = etl_item_qualified(item->source->item);
}

/* Returns the value of a placeholder that starts with "@", or NULL if it has none. */
static const char *
built_in(EtlPlanner *planner, const EtlItem *item, const char *word, const char *value)
{
	if (strcmp(word, "value") == 0)
		return value;
	if (strcmp(word, "literal") == 0)
		return value != NULL ? etl_postgresql_literal(value) : "NULL";
	if (strcmp(word, "name") == 0)
		return quote_identifier(item->name);
	if (strcmp(word, "qualified") == 0)
		return etl_item_qualified(item);
	if (strcmp(word, "noun") == 0)
		return item->noun;
	if (strcmp(word, "identity") == 0)
		return etl_expand(planner, item, item->identity, NULL);
	if (strcmp(word, "object") == 0)
		return etl_expand(planner, item, "{@noun} {@identity}", NULL);
	if (strcmp(word, "arguments") == 0)
		return etl_item_arguments(item, false);
	if (strcmp(word, "subject") == 0)
		return etl_item_qualified(item->source->item);
	if (strcmp(word, "only") == 0)
		return item->source->item->has_heirs ? "ONLY " : "";
	if (strcmp(word, "parent") == 0)
		return etl_item_is(item->parent, ETL_ITEM_COLUMN) ? quote_identifier(item->parent->name)
														  : etl_item_qualified(item->parent);
	if (strcmp(word, "target") == 0)
		return item->target != NULL ? etl_expand(planner, item->target, "{@identity}", NULL)
									: item->target_sql;
	if (strcmp(word, "if_exists") == 0)
		return planner->has_cascaded ? "IF EXISTS " : "";
	elog(ERROR, "a template has the unknown placeholder \"%s\"", word);
}

static const char *
placeholder(EtlPlanner *planner, const EtlItem *item, const char *word, const char *value)
{
	const char *text;

	if (*word == '@')
		return built_in(planner, item, word + 1, value);
	if (*word == '?' || *word == '!')
		return (etl_item_get(item, word + 1) != NULL) == (*word == '?') ? "" : NULL;
	text = etl_item_get(item, word);
	if (etl_same_text(text, ETL_UNPRINTED))
		etl_cannot_plan(item, "Its text was not recorded, because what it reads was locked.");
	return text;
}

/*
 * Returns a template filled in for an item.
 *
 *   {key}     an attribute of the item's property
 *   {@word}   one of the item's names, or "value" as it is or as a literal
 *   [...]     left out if a placeholder in it has no value
 *   {?key}    nothing, but only if the attribute has a value; {!key} only if it has none
 */
const char *
etl_expand(EtlPlanner *planner, const EtlItem *item, const char *sql_template, const char *value)
{
	int optional_start = -1;
	bool is_left_out = false;
	StringInfoData out;

	initStringInfo(&out);
	for (const char *c = sql_template; *c != '\0'; c++)
	{
		if (*c == '[')
			optional_start = out.len;
		else if (*c == ']')
		{
			if (is_left_out)
				out.data[out.len = optional_start] = '\0';
			optional_start = -1;
			is_left_out = false;
		}
		else if (*c == '{')
		{
			const char *word = pnstrdup(c + 1, strcspn(c + 1, "}"));
			const char *text = placeholder(planner, item, word, value);

			if (text == NULL && optional_start < 0)
				etl_cannot_plan(item, "Its observation lacks \"%s\".", word);
			appendStringInfoString(&out, text != NULL ? text : "");
			is_left_out |= text == NULL;
			c += strlen(word) + 1;
		}
		else
			appendStringInfoChar(&out, *c);
	}
	return out.data;
}

/* Writes a template as a step, and returns that. */
EtlDdlStep *
etl_write(EtlPlanner *planner, const EtlItem *item, const char *sql_template, const char *value)
{
	return etl_ddl_emit(&planner->writer, "%s", etl_expand(planner, item, sql_template, value));
}

/* Has the next step look for names in the schema that the item's texts leave out. */
void
etl_use_search_path(EtlPlanner *planner, const EtlItem *item)
{
	planner->writer.next.search_path = item->source->table.schema;
}

/* Returns whether others may be using the item's table or domain, and should be blocked least. */
bool
etl_is_online(const EtlPlanner *planner, const EtlItem *item)
{
	return !planner->request->single_transaction && etl_survivor(item->source->item) != NULL &&
		   item->source->kind != ETL_FOREIGN_TABLE_SUBJECT;
}

/* Returns a name for something that the plan itself renames or drops again. */
const char *
etl_spare_name(EtlPlanner *planner, const char *purpose)
{
	for (;;)
	{
		const char *name = psprintf("etl_%s_%d", purpose, ++planner->spare_names);

		if (etl_map_get(planner->reserved_names, name) == NULL)
			return name;
	}
}

static bool
is_setting(const EtlItem *item, const char *key)
{
	for (const EtlSetting *setting = item->item_class->settings; setting && setting->kind;
		 setting++)
	{
		if (setting->kind == item->property->kind && strcmp(setting->key, key) == 0)
			return true;
	}
	return strcmp(key, "comment") == 0 || strcmp(key, "owner") == 0 || strcmp(key, "state") == 0;
}

/* Compares the attributes of two items' properties that no statement of their own can change. */
EtlFate
etl_compare_property(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old->property == NULL || wanted->property == NULL)
		return ETL_KEPT;
	for (const EtlAttribute *attribute = old->property->kind->attributes; attribute->key != NULL;
		 attribute++)
	{
		if (!is_setting(old, attribute->key) &&
			etl_attribute_differs(old, old->property, wanted->property, attribute->key))
			return wanted->item_class->replace != NULL ? ETL_REPLACED : ETL_MADE_AGAIN;
	}
	return ETL_KEPT;
}

/* Creates or replaces an item by the templates of its class, if it needs either. */
void
etl_write_definition(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *sql_template = old == NULL					  ? wanted->item_class->create
							   : wanted->fate == ETL_REPLACED ? wanted->item_class->replace
															  : NULL;

	if (sql_template == NULL || wanted->is_inline)
		return;
	if (wanted->item_class->is_relative)
		etl_use_search_path(planner, wanted);
	etl_write(planner, wanted, sql_template, NULL);
}

/* Returns the name in an option such as toast.fillfactor='70' or delimiter ','. */
static const char *
option_name(const char *option)
{
	const EtlSqlToken *token = etl_sql_tokens(option);

	return pnstrdup(option, (etl_sql_is(token + 1, ".") ? token + 2 : token)->end - option);
}

static EtlMap *
options_by_name(const List *options)
{
	EtlMap *map = etl_map_create(list_length(options));
	ListCell *cell;

	foreach(cell, options)
		*etl_map_slot(map, option_name(lfirst(cell))) = lfirst(cell);
	return map;
}

/* Writes the statements that take a setting from one list to another. */
static void
write_list(EtlPlanner *planner, const EtlItem *item, const EtlSetting *setting, const List *before,
		   const List *after)
{
	bool is_foreign = setting->form == ETL_FOREIGN_OPTIONS;
	EtlMap *had = options_by_name(before);
	EtlMap *has = options_by_name(after);
	List *gone = NIL;
	List *come = NIL;
	ListCell *cell;

	foreach(cell, before)
	{
		const char *name = option_name(lfirst(cell));

		if (etl_map_get(has, name) == NULL)
			gone = lappend(gone, psprintf("%s%s", is_foreign ? "DROP " : "", name));
	}
	foreach(cell, after)
	{
		const char *option = lfirst(cell);
		const char *former = etl_map_get(had, option_name(option));
		const char *action = former != NULL ? "SET " : "ADD ";

		if (!etl_same_text(former, option))
			come = lappend(come, psprintf("%s%s", is_foreign ? action : "", option));
	}
	if (is_foreign)
	{
		come = list_concat(gone, come);
		gone = NIL;
	}
	if (setting->form != ETL_NAME_LIST)
	{
		gone = gone != NIL ? list_make1(etl_join(gone, ", ")) : NIL;
		come = come != NIL ? list_make1(etl_join(come, ", ")) : NIL;
	}
	foreach(cell, gone)
		etl_write(planner, item, setting->reset, lfirst(cell));
	foreach(cell, come)
		etl_write(planner, item, setting->set, lfirst(cell));
}

/* Writes the settings that differ.  "old" is NULL for an item that has just been created. */
void
etl_write_settings(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted,
				   const EtlSetting *settings)
{
	for (const EtlSetting *setting = settings; setting != NULL && setting->kind != NULL; setting++)
	{
		const EtlProperty *a = etl_item_property(old, setting->kind);
		const EtlProperty *b = etl_item_property(wanted, setting->kind);
		const char *before = etl_property_get(a, setting->key);
		const char *after = etl_property_get(b, setting->key);

		if (etl_same_text(before, after) || !etl_attribute_differs(old, a, b, setting->key) ||
			(setting->is_in_definition && (old == NULL || wanted->fate == ETL_REPLACED)))
			continue;
		if (setting->form != ETL_ONE_VALUE)
			write_list(planner, wanted, setting, etl_sql_split(before, ","),
					   etl_sql_split(after, ","));
		else if (after != NULL || setting->reset != NULL)
			etl_write(planner, wanted, after != NULL ? setting->set : setting->reset, after);
	}
}

/* Returns the label that an item, which may be NULL, has from a provider; or NULL. */
static const char *
label_from(const EtlItem *item, const char *provider)
{
	ListCell *cell;

	if (item == NULL)
		return NULL;
	foreach(cell, item->properties)
	{
		const EtlProperty *property = lfirst(cell);

		if (property->kind == &etl_security_label_property &&
			etl_same_text(property->name, provider))
			return etl_property_get(property, "label");
	}
	return NULL;
}

/* Writes the comment and the security labels that differ.  "old" may be NULL. */
void
etl_write_descriptions(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	List *properties = list_concat_copy(wanted->properties, old != NULL ? old->properties : NIL);
	ListCell *cell;

	if (!etl_same_text(old != NULL ? old->comment : NULL, wanted->comment))
		etl_write(planner, wanted, "COMMENT ON {@object} IS {@literal}", wanted->comment);
	foreach(cell, properties)
	{
		const EtlProperty *property = lfirst(cell);
		const char *label;

		if (property->kind != &etl_security_label_property || property->name == NULL)
			continue;
		label = label_from(wanted, property->name);
		if (!etl_same_text(label, label_from(old, property->name)) &&
			(label == NULL || foreach_current_index(cell) < list_length(wanted->properties)))
			etl_ddl_emit(&planner->writer, "SECURITY LABEL FOR %s ON %s", property->name,
						 etl_expand(planner, wanted, "{@object} IS {@literal}", label));
	}
}
