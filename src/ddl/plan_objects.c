/* Schemas, extensions, functions, publications, and the objects that have only a definition. */
#include "postgres.h"

#include "common/keywords.h"
#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "utils/builtins.h"

#define DEPENDS_ON                                                                                 \
	{                                                                                              \
		&etl_extension_dependence_property, "depends_on",                                          \
			"ALTER {@object} DEPENDS ON EXTENSION {@value}",                                       \
			"ALTER {@object} NO DEPENDS ON EXTENSION {@value}", ETL_NAME_LIST                      \
	}

/* A side can have things in a schema without stating that schema itself. */
static void
write_schema(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	ListCell *cell;

	if (old != NULL)
		return;
	if (wanted->source != NULL)
	{
		etl_write(planner, wanted, "CREATE SCHEMA {@name}", NULL);
		return;
	}
	foreach(cell, planner->old.sources)
	{
		if (((EtlSource *) lfirst(cell))->kind == ETL_SCHEMA_SUBJECT)
		{
			etl_write(planner, wanted, "CREATE SCHEMA IF NOT EXISTS {@name}", NULL);
			return;
		}
	}
}

static void
drop_schema(EtlPlanner *planner, EtlItem *old)
{
	if (old->source != NULL)
		etl_write(planner, old, "DROP SCHEMA {@name}", NULL);
}

const EtlItemClass etl_schema_class = {ETL_ITEM_SCHEMA, "SCHEMA", .space = ETL_AMONG_ITS_KIND,
									   .write = write_schema, .write_drop = drop_schema};

const EtlItemClass etl_extension_class = {
	ETL_ITEM_EXTENSION, "EXTENSION", .space = ETL_AMONG_ITS_KIND,
	.create = "CREATE EXTENSION IF NOT EXISTS {@name} SCHEMA {schema} VERSION {version}",
	.settings = ETL_SETTINGS({&etl_extension_property, "version",
							  "ALTER {@object} UPDATE TO {@value}", .is_in_definition = true},
							 {&etl_extension_property, "schema",
							  "ALTER {@object} SET SCHEMA {@value}", .is_in_definition = true})};

/* Returns whether a word must be in quotes as an argument's name, though not as a column's. */
static bool
is_column_name_keyword(const EtlSqlToken *token)
{
	int keyword = token->kind == ETL_SQL_WORD ? ScanKeywordLookup(token->text, &ScanKeywords) : -1;

	return keyword >= 0 && ScanKeywordCategories[keyword] == COL_NAME_KEYWORD;
}

/* Returns a list of arguments, or a result, with quotes around the names that need them there. */
static const char *
with_quoted_names(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const EtlSqlToken *token = etl_sql_tokens(text); token->kind != ETL_SQL_END; token++)
	{
		const EtlSqlToken *next = token + 1;
		bool is_name = islower((unsigned char) *token->start) && is_column_name_keyword(token) &&
					   (next->kind == ETL_SQL_QUOTED_NAME ||
						(next->kind == ETL_SQL_WORD && islower((unsigned char) *next->text))) &&
					   !etl_sql_is(next, "varying") && !etl_sql_is(next, "with") &&
					   !etl_sql_is(next, "without") && !etl_sql_is(next, "zone") &&
					   !etl_sql_is(token - 1, "::");

		appendStringInfo(&out, is_name ? "%.*s\"%.*s\"" : "%.*s%.*s",
						 (int) (token->start - token[-1].end), token[-1].end,
						 (int) (token->end - token->start), token->start);
	}
	return out.data;
}

/* Writes CREATE FUNCTION or CREATE PROCEDURE.  "body" is all that follows the options. */
static void
write_routine(EtlPlanner *planner, const EtlItem *item, bool replaces, const char *language,
			  const char *body)
{
	const char *arguments = with_quoted_names(etl_expand(planner, item, "[{arguments}]", NULL));
	const char *result =
		with_quoted_names(etl_expand(planner, item, "[\n    RETURNS {result}]", NULL));
	const char *options = etl_expand(
		planner, item,
		"\n    LANGUAGE {@value}[ TRANSFORM {transforms}][{?window} WINDOW][ {volatility}]"
		"[{?strict} STRICT][{?leakproof} LEAKPROOF][{?security_definer} SECURITY DEFINER]"
		"[ PARALLEL {parallel}][ COST {cost}][ ROWS {rows}][ SUPPORT {support}][\n    {settings}]",
		language);

	planner->makes_functions = true;
	etl_ddl_emit(&planner->writer, "CREATE %s%s %s(%s)%s%s\n    %s", replaces ? "OR REPLACE " : "",
				 item->noun, etl_item_qualified(item), arguments, result, options, body);
}

static void
write_function(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *body = etl_item_get(wanted, "body");

	if (old != NULL && wanted->fate == ETL_KEPT)
		return;
	write_routine(planner, wanted, old != NULL || wanted->has_stub,
				  etl_expand(planner, wanted, "{language}", NULL),
				  body != NULL ? etl_expand(planner, wanted, "AS [{library}, ]{@value}",
											etl_dollar_quote(body))
							   : etl_expand(planner, wanted, "{sql_body}", NULL));
}

/* A body in a string is not looked at until it runs.  An empty one fails if it is called. */
static void
write_function_stub(EtlPlanner *planner, EtlItem *wanted)
{
	if (etl_item_get(wanted, "sql_body") != NULL)
		write_routine(planner, wanted, false, "sql", "AS ''");
	else
		write_function(planner, NULL, wanted);
}

/* Returns whether each input that has a name, or a default, still has it. */
static bool
keeps_inputs(const EtlItem *old, const EtlItem *wanted)
{
	EtlMap *kept = etl_map_create(8);
	ListCell *cell;

	for (const EtlItem *item = wanted; item != NULL; item = item == wanted ? old : NULL)
	{
		foreach(cell, item->properties)
		{
			const EtlProperty *property = lfirst(cell);
			bool is_name = property->kind == &etl_argument_name_property;

			if ((is_name || property->kind == &etl_argument_default_property) &&
				etl_map_add(kept, psprintf("%s %s", property->name,
										   is_name ? etl_property_get(property, "name") : "")) &&
				item == old)
				return false;
		}
	}
	return true;
}

/* Returns whether a type in the function's signature has another name on the new side. */
static bool
has_renamed_type(const EtlItem *old)
{
	ListCell *cell;

	foreach(cell, old->needs)
	{
		const EtlNeed *need = lfirst(cell);

		if (need->flags == 0 && need->item != old->schema && need->item->other != NULL &&
			etl_item_is_renamed(need->item))
			return true;
	}
	return false;
}

static EtlFate
compare_functions(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	static const char *const fixed[] = {"kind", "result", "outputs", "window", "variadic"};

	if (etl_compare_property(planner, old, wanted) == ETL_KEPT)
		return ETL_KEPT;
	if (!etl_mentions_same_objects(old, old->property, wanted->property))
	{
		for (size_t i = 0; i < lengthof(fixed); i++)
		{
			if (!etl_same_text(etl_item_get(old, fixed[i]), etl_item_get(wanted, fixed[i])))
				return ETL_MADE_AGAIN;
		}
		if (has_renamed_type(old) ||
			(wanted->item_class == &etl_aggregate_class &&
			 !etl_same_text(etl_item_get(old, "arguments"), etl_item_get(wanted, "arguments"))))
			return ETL_MADE_AGAIN;
	}
	return keeps_inputs(old, wanted) ? ETL_REPLACED : ETL_MADE_AGAIN;
}

const EtlItemClass etl_function_class = {ETL_ITEM_FUNCTION,
										 "FUNCTION",
										 "{@qualified}({@arguments})",
										 ETL_AMONG_ITS_KIND,
										 .settings = ETL_SETTINGS(DEPENDS_ON),
										 .blocks_retyping = true,
										 .compare = compare_functions,
										 .write = write_function,
										 .write_stub = write_function_stub};

#define AGGREGATE "AGGREGATE {@qualified}({arguments}) ({aggregate}[, PARALLEL = {parallel}])"

const EtlItemClass etl_aggregate_class = {ETL_ITEM_FUNCTION,
										  "AGGREGATE",
										  "{@qualified}({@arguments})",
										  ETL_AMONG_ITS_KIND,
										  .create = "CREATE " AGGREGATE,
										  .replace = "CREATE OR REPLACE " AGGREGATE,
										  .compare = compare_functions};

/* Returns what follows a word in a definition, up to another word or the end; NULL without it. */
static const char *
clause_after(const EtlItem *item, const char *word, const char *next)
{
	const char *start = etl_sql_find(etl_item_get(item, "sql"), word);

	if (*start == '\0')
		return NULL;
	start += strlen(word) + 1;
	return pnstrdup(start, etl_sql_find(start, next) - start);
}

static bool
is_a(const EtlItem *item, const char *noun)
{
	return strcmp(item->noun, noun) == 0;
}

static EtlFate
compare_others(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (etl_item_get(old, "sql") == NULL || etl_item_get(wanted, "sql") == NULL)
		etl_cannot_plan(wanted, "Its observation has no definition.");
	if (etl_compare_property(planner, old, wanted) == ETL_KEPT)
		return ETL_KEPT;
	if (is_a(wanted, "FOREIGN DATA WRAPPER"))
		return ETL_REPLACED;
	if (is_a(wanted, "TEXT SEARCH CONFIGURATION") &&
		etl_same_text(clause_after(old, "(", ";"), clause_after(wanted, "(", ";")))
		return ETL_REPLACED;
	if (!is_a(wanted, "SERVER"))
		return ETL_MADE_AGAIN;
	if (!etl_same_text(clause_after(old, "WRAPPER", ";"), clause_after(wanted, "WRAPPER", ";")) ||
		(clause_after(old, "TYPE", ";") == NULL) != (clause_after(wanted, "TYPE", ";") == NULL) ||
		!etl_same_text(etl_sql_unquote(clause_after(old, "TYPE", ";")),
					   etl_sql_unquote(clause_after(wanted, "TYPE", ";"))))
		etl_cannot_plan(wanted, "A server keeps its type and wrapper, and one that is made again "
								"would lack its options and user mappings.");
	return ETL_REPLACED;
}

/* Takes each mapping that differs out of a text search configuration, and adds the new ones. */
static void
replace_mappings(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	List *had = etl_sql_split(etl_item_get(old, "sql"), ";");
	List *has = etl_sql_split(etl_item_get(wanted, "sql"), ";");
	ListCell *cell;

	for_each_from(cell, had, 1)
	{
		const EtlSqlToken *token = etl_sql_tokens(etl_sql_find(lfirst(cell), "FOR"));

		etl_write(planner, wanted, "ALTER {@object} DROP MAPPING FOR {@value}",
				  quote_identifier(token[1].text));
	}
	for_each_from(cell, has, 1)
		etl_ddl_emit(&planner->writer, "%s", (char *) lfirst(cell));
}

static void
replace_other(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	if (is_a(wanted, "SERVER"))
	{
		const char *version = clause_after(wanted, "VERSION", "FOREIGN");

		etl_write(planner, wanted, "ALTER {@object} VERSION {@value}", version ? version : "NULL");
	}
	else if (is_a(wanted, "FOREIGN DATA WRAPPER"))
	{
		const char *handler = clause_after(wanted, "HANDLER", "VALIDATOR");
		const char *validator = clause_after(wanted, "VALIDATOR", ";");

		etl_write(planner, wanted, "ALTER {@object} {@value}",
				  psprintf("%sHANDLER %s%sVALIDATOR %s", handler ? "" : "NO ",
						   handler ? psprintf("%s ", handler) : "", validator ? "" : "NO ",
						   validator ? validator : ""));
	}
	else
		replace_mappings(planner, old, wanted);
}

static void
write_other(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	ListCell *cell;

	if (old != NULL)
	{
		if (wanted->fate == ETL_REPLACED)
			replace_other(planner, old, wanted);
		return;
	}
	if (is_a(wanted, "SERVER"))
		etl_ddl_note(&planner->writer, "A server's options and user mappings are not recorded.");
	foreach(cell, etl_sql_split(etl_expand(planner, wanted, "{sql}", NULL), ";"))
		etl_ddl_emit(&planner->writer, "%s", (char *) lfirst(cell));
}

/* User mappings are not recorded, so they are looked up.  CASCADE could take more than those. */
static void
drop_other(EtlPlanner *planner, EtlItem *old)
{
	if (is_a(old, "SERVER"))
		etl_ddl_emit(
			&planner->writer, "DO %s",
			etl_dollar_quote(psprintf(
				"DECLARE mapping record; BEGIN FOR mapping IN SELECT usename, srvname"
				" FROM pg_catalog.pg_user_mappings WHERE srvname = %s LOOP EXECUTE format("
				"'DROP USER MAPPING FOR %%I SERVER %%I', mapping.usename, mapping.srvname);"
				" END LOOP; END",
				etl_postgresql_literal(old->name))));
	etl_write_usual_drop(planner, old);
}

const EtlItemClass etl_other_class = {
	ETL_ITEM_OTHER,
	.space = ETL_AMONG_ITS_KIND,
	.settings = ETL_SETTINGS({&etl_definition_property, "options",
							  "ALTER {@object} OPTIONS ({@value})", NULL, ETL_FOREIGN_OPTIONS}),
	.compare = compare_others,
	.write = write_other,
	.write_drop = drop_other};

const EtlItemClass etl_event_trigger_class = {ETL_ITEM_EVENT_TRIGGER, "EVENT TRIGGER",
											  .space = ETL_AMONG_ITS_KIND, .write = write_other};

#define PUBLICATION_OPTION(key, usual)                                                             \
	{                                                                                              \
		&etl_publication_property, key, "ALTER {@object} SET (" key " = {@value})",                \
			"ALTER {@object} SET (" key " = " usual ")", .is_in_definition = true                  \
	}

const EtlItemClass etl_publication_class = {
	ETL_ITEM_PUBLICATION, "PUBLICATION", .space = ETL_AMONG_ITS_KIND,
	.create = "CREATE PUBLICATION {@name}[{?all_tables} FOR ALL TABLES] WITH (publish = {publish}"
			  "[, publish_via_partition_root = {publish_via_partition_root}]"
			  "[, publish_generated_columns = {publish_generated_columns}])",
	.settings = ETL_SETTINGS(PUBLICATION_OPTION("publish", "''"),
							 PUBLICATION_OPTION("publish_via_partition_root", "false"),
							 PUBLICATION_OPTION("publish_generated_columns", "none"))};

const EtlItemClass etl_published_table_class = {
	ETL_ITEM_PUBLISHED, "PUBLISHED TABLE",
	.create = "ALTER PUBLICATION {@parent} ADD TABLE ONLY {table}[ ({columns})][ WHERE ({where})]",
	.drop = "ALTER PUBLICATION {@parent} DROP TABLE ONLY {@target}", .blocks_retyping = true};

const EtlItemClass etl_published_schema_class = {
	ETL_ITEM_PUBLISHED, "PUBLISHED SCHEMA",
	.create = "ALTER PUBLICATION {@parent} ADD TABLES IN SCHEMA {schema}",
	.drop = "ALTER PUBLICATION {@parent} DROP TABLES IN SCHEMA {@target}"};
