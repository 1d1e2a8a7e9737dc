/* Which fields a contract's quality rules name.  The rules are never run. */
#include "postgres.h"

#include "contract/contract.h"
#include "contract/promises.h"
#include "contract/registry.h"
#include "formats/odcs.h"
#include "formats/reader.h"
#include "miscadmin.h"
#include "model/map.h"
#include "model/words.h"
#include "store/rights.h"

/* Top-level fields by the path of their stored name, and of their name in the contract. */
static EtlMap *
index_columns(const EtlShape *shape)
{
	EtlMap *columns = etl_map_create(list_length(shape->root.children));
	ListCell *cell;

	foreach(cell, shape->root.children)
	{
		const char *name = etl_field_detail(lfirst(cell), ETL_ODCS_NAME);
		char *path = etl_field_path(lfirst(cell));
		StringInfoData alias;

		*etl_map_slot(columns, path) = path;
		if (name == NULL)
			continue;
		initStringInfo(&alias);
		etl_append_name_part(&alias, name);
		*etl_map_slot(columns, alias.data) = path;
	}
	return columns;
}

/* A query, a tool's own code and a library rule's arguments can name fields; prose does not. */
static List *
add_mentions(List *paths, const EtlJson *rule, EtlMap *columns)
{
	EtlJson arguments = etl_rule_member(rule, "arguments", json_type_object);
	EtlJson properties = etl_rule_member(&arguments, "properties", json_type_array);
	const char *query = etl_rule_text(etl_rule_member(rule, "query", json_type_string));
	const char *code = etl_json_is(rule, json_type_object)
						   ? etl_rule_text(etl_json_member(rule, "implementation"))
						   : NULL;
	List *words = list_concat(query != NULL ? etl_words_as_paths(etl_without_comments(query)) : NIL,
							  code != NULL ? etl_words_as_paths(code) : NIL);
	ListCell *cell;

	for (int i = 0; i < etl_json_length(&properties); i++)
	{
		const char *name = etl_rule_text(etl_json_item(&properties, i));
		StringInfoData word;

		initStringInfo(&word);
		etl_append_name_part(&word, name != NULL ? name : "");
		words = lappend(words, word.data);
	}
	foreach(cell, words)
	{
		char *path = etl_map_get(columns, lfirst(cell));

		if (path != NULL)
			paths = list_append_unique_ptr(paths, path);
	}
	return paths;
}

static bool
encloses(const char *outer, const char *inner)
{
	size_t length = strlen(outer);

	return strncmp(outer, inner, length) == 0 && strchr(".[{", inner[length]) != NULL;
}

/* Returns whether a quality rule names this field, or one around or inside it. */
bool
etl_rule_names_path(const EtlQualityRule *rule, const char *path)
{
	ListCell *cell;

	foreach(cell, rule->paths)
	{
		if (encloses(lfirst(cell), path) || encloses(path, lfirst(cell)))
			return true;
	}
	return false;
}

static EtlQualityRule *
read_rule(const EtlJson *json, const EtlField *field, EtlMap *columns)
{
	EtlQualityRule *rule = palloc0(sizeof(EtlQualityRule));
	char *path = field->parent != NULL ? etl_field_path(field) : NULL;

	rule->name = psprintf("%s (rule %d of %s)", etl_rule_title(json), json->index + 1,
						  path != NULL ? path : "the table");
	if (path != NULL)
		rule->paths = list_make1(field->depth == 1 ? etl_map_get(columns, path) : path);
	rule->paths = add_mentions(rule->paths, json, columns);
	return rule;
}

/*
 * Returns the quality rules of the subject's contract that name this field, or one around or inside
 * it.  A NULL path gives all of them.  A contract that is hidden from the subject's owner has none.
 */
List *
etl_contract_quality_rules(const char *subject, const char *path)
{
	const EtlContract *contract = etl_contract_in_force(subject);
	EtlShape *shape = contract != NULL && etl_owner_may_read_at(subject, contract->registered_at)
						  ? etl_observation_shape(contract->promise)
						  : NULL;
	EtlMap *columns = NULL;
	List *rules = NIL;
	ListCell *cell;

	if (shape == NULL)
		return NIL;
	foreach(cell, lcons(&shape->root, list_copy(shape->fields)))
	{
		const char *text = etl_field_detail(lfirst(cell), ETL_ODCS_QUALITY);
		EtlJson listed;

		CHECK_FOR_INTERRUPTS();
		if (text == NULL)
			continue;
		columns = columns != NULL ? columns : index_columns(shape);
		listed = etl_json_parse_text(text, "quality rule", ETL_BAD_DOCUMENT);
		for (int i = 0; i < etl_json_length(&listed); i++)
		{
			EtlJson json = etl_json_item(&listed, i);
			EtlQualityRule *rule = read_rule(&json, lfirst(cell), columns);

			if (path == NULL || etl_rule_names_path(rule, path))
				rules = lappend(rules, rule);
		}
	}
	return rules;
}
