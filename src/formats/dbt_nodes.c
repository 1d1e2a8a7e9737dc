/* Finding the tables in dbt's manifest, its catalog, and the YAML files that describe models. */
#include "postgres.h"

#include "formats/dbt.h"
#include "formats/json_cursor.h"
#include "formats/json_document.h"
#include "formats/yaml.h"
#include "utils/memutils.h"

#define WHAT "dbt document"

/* Returns a new node with this JSON, id and name. */
static EtlDbtNode *
make_node(EtlJson json, const char *id, const char *name)
{
	EtlDbtNode *node = palloc0(sizeof(EtlDbtNode));

	node->json = json;
	node->names.id = id;
	node->names.name = name;
	return node;
}

/*
 * Gives a versioned model the name "name.vN".  As in dbt's ref(), only the latest version keeps
 * the bare name.  Does nothing if "version" is NULL.
 */
static void
set_version_names(EtlDbtNode *node, const char *version, const char *latest)
{
	if (version == NULL)
		return;
	node->names.versioned_name = psprintf("%s.v%s", node->names.name, version);
	if (latest != NULL && strcmp(version, latest) != 0)
		node->names.name = NULL;
}

/*
 * Returns the node for an entry of a manifest, or NULL if it is no model, seed, snapshot or
 * source.
 */
static EtlDbtNode *
manifest_node(const EtlJson *json)
{
	static const char *const kinds[] = {"model", "seed", "snapshot", "source"};
	static const EtlVocabulary tables = ETL_VOCABULARY("resource type", kinds);
	EtlJson config = etl_json_member(json, "config");
	EtlDbtNode *node;

	if (etl_word_index(&tables, etl_json_need_string(json, "resource_type")) < 0)
		return NULL;
	node = make_node(*json, json->key, etl_yaml_need_text(json, "name"));

	/* An ephemeral model is never a table.  relation_name cannot tell: it is null in others too. */
	if (!etl_same_text(etl_yaml_get_text(&config, "materialized"), "ephemeral"))
	{
		node->names.namespace = etl_yaml_get_text(json, "schema");
		node->names.relation =
			etl_text_or(etl_yaml_get_text(json, "alias"),
						etl_text_or(etl_yaml_get_text(json, "identifier"), node->names.name));
	}
	if (etl_yaml_get_text(json, "source_name") != NULL)
		node->names.versioned_name =
			psprintf("%s.%s", etl_yaml_get_text(json, "source_name"), node->names.name);
	set_version_names(node, etl_yaml_get_text(json, "version"),
					  etl_yaml_get_text(json, "latest_version"));
	return node;
}

/*
 * Returns the node for an entry of a catalog.  Its name is what follows the package in the id,
 * which is "model.package.name", with ".v2" for a version, or "source.package.source.name".
 */
static EtlDbtNode *
catalog_node(const EtlJson *json)
{
	EtlJson metadata = etl_json_require(json, "metadata");
	const char *dot = strchr(json->key, '.');
	EtlDbtNode *node;

	dot = dot != NULL ? strchr(dot + 1, '.') : NULL;
	node = make_node(*json, json->key, dot != NULL ? dot + 1 : NULL);
	node->is_catalog = true;
	node->names.namespace = etl_yaml_get_text(&metadata, "schema");
	node->names.relation = etl_yaml_need_text(&metadata, "name");
	return node;
}

/*
 * Returns the node for an entry of a manifest or a catalog, or NULL if it is no table.  Only a
 * catalog's entries have "metadata" and no "resource_type".
 */
static EtlDbtNode *
artifact_node(const EtlJson *json)
{
	return etl_json_member(json, "resource_type").value == NULL &&
				   etl_json_member(json, "metadata").value != NULL
			   ? catalog_node(json)
			   : manifest_node(json);
}

/*
 * Reads the rest of a top-level object of a manifest or catalog, which the cursor has entered.
 * If it is "nodes" or "sources", appends its tables to "nodes".  Returns that list.
 *
 * A table that the reading cannot be asking for keeps only its id, for error hints, and its
 * JSON is freed at once.  So a large project takes little memory.
 */
static List *
read_section(const EtlReading *reading, EtlJsonCursor *cursor, const EtlJson *section, List *nodes)
{
	bool has_tables = strcmp(section->key, "nodes") == 0 || strcmp(section->key, "sources") == 0;
	MemoryContext scratch = etl_json_cursor_context();
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const char *id;

	while ((id = etl_json_cursor_next_key(cursor)) != NULL)
	{
		EtlJson json = {etl_json_cursor_take(cursor).value, section, id};
		EtlDbtNode *node = has_tables ? artifact_node(&json) : NULL;
		bool is_wanted = node != NULL && (reading->object != NULL
											  ? etl_table_has_name(&node->names, reading->object)
											  : reading->every_table || nodes == NIL);

		MemoryContextSwitchTo(caller);
		if (node != NULL)
			nodes = lappend(nodes, is_wanted ? node : make_node((EtlJson){0}, pstrdup(id), NULL));
		if (is_wanted)
			scratch = etl_json_cursor_context();
		MemoryContextReset(scratch);
		MemoryContextSwitchTo(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return nodes;
}

/*
 * Reads a manifest or catalog into *nodes, and its adapter's dialect into *dialect.  Returns
 * false if the document is not a JSON object that has "nodes".
 */
static bool
read_artifact(const EtlReading *reading, List **nodes, EtlDialect *dialect)
{
	const EtlJson *root = etl_json_keep((EtlJson){.key = WHAT, .index = ETL_BAD_DOCUMENT});
	EtlJsonCursor cursor = etl_json_cursor_open(reading->document, WHAT);
	MemoryContext scratch = etl_json_cursor_context();
	MemoryContext caller = CurrentMemoryContext;
	bool has_nodes = false;

	if (!etl_opens_as_json(reading->document) || !etl_json_cursor_enter(&cursor, '{'))
		return false;
	for (;;)
	{
		EtlJson member = {.parent = root};

		MemoryContextReset(scratch);
		MemoryContextSwitchTo(scratch);
		if ((member.key = etl_json_cursor_next_key(&cursor)) == NULL)
			break;
		if (strcmp(member.key, "metadata") == 0)
		{
			member.value = etl_json_cursor_take(&cursor).value;
			*dialect = etl_dialect_named(etl_yaml_get_text(&member, "adapter_type"));
		}
		else if (!etl_json_cursor_enter(&cursor, '{'))
			etl_json_cursor_take(&cursor);
		else
		{
			MemoryContextSwitchTo(caller);
			member.key = pstrdup(member.key);
			has_nodes |= strcmp(member.key, "nodes") == 0;
			*nodes = read_section(reading, &cursor, etl_json_keep(member), *nodes);
		}
	}
	MemoryContextSwitchTo(caller);
	etl_json_cursor_require_end(&cursor);
	return has_nodes;
}

/* Returns "config.alias" of a model or version, or NULL. */
static const char *
configured_alias(const EtlJson *json)
{
	EtlJson config = etl_json_member(json, "config");

	return etl_yaml_get_text(&config, "alias");
}

/*
 * Returns a model's "latest_version", or else the highest of its versions, or NULL if it has
 * none.  dbt compares versions as numbers where it can, and else as text.
 */
static const char *
latest_version(const EtlJson *model, const EtlJson *versions)
{
	const char *latest = NULL;

	for (int i = 0; i < etl_json_length(versions); i++)
	{
		EtlJson entry = etl_json_item(versions, i);
		const char *version = etl_yaml_need_text(&entry, "v");
		double ahead = latest != NULL ? strtod(version, NULL) - strtod(latest, NULL) : 1;

		if (latest == NULL || ahead > 0 || (ahead == 0 && strcmp(version, latest) > 0))
			latest = version;
	}
	return etl_text_or(etl_yaml_get_text(model, "latest_version"), latest);
}

/*
 * Appends a node for a model, seed or snapshot of a YAML file, or one for each of its versions,
 * and returns the list.  The namespace stays NULL: dbt derives it from the target, which the
 * file does not name.
 */
static List *
add_described_model(List *nodes, const EtlJson *model)
{
	const EtlJson *versions = etl_json_keep(etl_json_member(model, "versions"));
	const char *name = etl_yaml_need_text(model, "name");
	const char *latest = latest_version(model, versions);

	for (int i = 0; i < Max(etl_json_length(versions), 1); i++)
	{
		EtlDbtNode *node = make_node(*model, name, name);

		node->names.relation = etl_text_or(configured_alias(model), name);
		if (etl_json_length(versions) > 0)
		{
			const char *version;

			node->version = etl_json_item(versions, i);
			version = etl_yaml_need_text(&node->version, "v");
			set_version_names(node, version, latest);
			node->names.id = node->names.versioned_name;
			node->names.relation = etl_text_or(
				configured_alias(&node->version),
				etl_text_or(configured_alias(model), psprintf("%s_v%s", name, version)));
		}
		nodes = lappend(nodes, node);
	}
	return nodes;
}

/*
 * Appends a node for each table of a source in a YAML file, and returns the list.  A schema
 * that is a Jinja template is left unknown.
 */
static List *
add_described_source(List *nodes, const EtlJson *source)
{
	const EtlJson *tables = etl_json_keep(etl_json_member(source, "tables"));
	const char *source_name = etl_yaml_need_text(source, "name");
	const char *schema = etl_text_or(etl_yaml_get_text(source, "schema"), source_name);

	for (int i = 0; i < etl_json_length(tables); i++)
	{
		EtlJson table = etl_json_item(tables, i);
		const char *name = etl_yaml_need_text(&table, "name");
		EtlDbtNode *node = make_node(table, psprintf("%s.%s", source_name, name), name);

		node->names.namespace = strstr(schema, "{{") == NULL ? schema : NULL;
		node->names.relation = etl_text_or(etl_yaml_get_text(&table, "identifier"), name);
		nodes = lappend(nodes, node);
	}
	return nodes;
}

/* Returns the nodes that a YAML file describes.  Raises an error if there are none. */
static List *
described_nodes(const EtlJson *document)
{
	static const char *const sections[] = {"models", "seeds", "snapshots", "sources"};
	List *nodes = NIL;

	for (size_t i = 0; i < lengthof(sections); i++)
	{
		const EtlJson *section = etl_json_keep(etl_json_member(document, sections[i]));

		for (int j = 0; j < etl_json_length(section); j++)
		{
			const EtlJson *entry = etl_json_keep(etl_json_item(section, j));

			nodes = strcmp(sections[i], "sources") == 0 ? add_described_source(nodes, entry)
														: add_described_model(nodes, entry);
		}
	}
	if (nodes == NIL)
		etl_json_error(document, "expected a manifest, a catalog, or a file that lists models");
	return nodes;
}

/*
 * Returns the tables of a manifest, catalog or YAML file as a list of EtlDbtNode, and sets
 * *dialect to that of the adapter, if the document names one.  A node that the reading cannot
 * be asking for may have nothing but its id.
 */
List *
etl_dbt_nodes(const EtlReading *reading, EtlDialect *dialect)
{
	List *nodes = NIL;

	*dialect = ETL_ANY_DIALECT;
	if (read_artifact(reading, &nodes, dialect))
		return nodes;
	return described_nodes(
		etl_json_keep(etl_yaml_parse(reading->document, WHAT, ETL_BAD_DOCUMENT)));
}
