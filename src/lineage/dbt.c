/* Reads the dependencies in a dbt manifest.  Only its tests say which columns they read. */
#include "postgres.h"

#include "formats/yaml.h"
#include "lineage/reader.h"
#include "model/words.h"
#include "utils/varlena.h"

#define OLDEST_VERSION 7
#define NEWEST_VERSION 12

static const char *const sections[] = {"sources",		  "nodes",		   "exposures",
									   "semantic_models", "saved_queries", "unit_tests",
									   "metrics",		  "functions"};

/* An entry of one of the manifest's sections: a model, a source, a test and so on. */
typedef struct Resource
{
	EtlJson json;
	const char *type;
	const char *dataset; /* what those who depend on it read */
} Resource;

typedef struct Manifest
{
	EtlLineageLoad *load;
	EtlJson json;
	EtlJson sections[lengthof(sections)];
	List *resources;
	EtlMap *by_id;
} Manifest;

/* Returns true if the word is in an array that ends with NULL. */
static bool
is_one_of(const char *word, const char *const *words)
{
	while (*words != NULL && strcmp(*words, word) != 0)
		words++;
	return *words != NULL;
}

/*
 * Raises an error if the document is not a manifest.  Warns of an unknown version, and of
 * an adapter other than PostgreSQL's.
 */
static void
check_metadata(const Manifest *manifest)
{
	EtlJson metadata = etl_json_member(&manifest->json, "metadata");
	const char *schema = etl_json_get_string(&metadata, "dbt_schema_version");
	const char *adapter = etl_json_get_string(&metadata, "adapter_type");
	const char *mark = schema != NULL ? strstr(schema, "/manifest/v") : NULL;
	long version = mark != NULL ? strtol(mark + strlen("/manifest/v"), NULL, 10) : 0;

	if (schema != NULL && mark == NULL)
		etl_json_error(&metadata, "this is %s, and lineage needs manifest.json", schema);
	etl_json_require(&manifest->json, "nodes");
	if (version < OLDEST_VERSION || version > NEWEST_VERSION)
		etl_load_warn(manifest->load, "unsupported_version",
					  "The manifest is not of a version from %d to %d; some of its dependencies "
					  "may be missed.",
					  OLDEST_VERSION, NEWEST_VERSION);
	if (adapter != NULL && strcmp(adapter, "postgres") != 0)
		etl_load_warn(manifest->load, "other_adapter",
					  "The manifest was built for %s; its relations are matched by schema and "
					  "name.",
					  adapter);
}

/* Lists the resources of all sections, and indexes them by their unique id. */
static void
collect_resources(Manifest *manifest)
{
	manifest->by_id = etl_map_create(256);
	for (size_t i = 0; i < lengthof(sections); i++)
	{
		manifest->sections[i] = etl_json_member(&manifest->json, sections[i]);
		for (EtlJsonMembers m = etl_json_members(&manifest->sections[i]); etl_json_next(&m);)
		{
			Resource *resource = palloc0(sizeof(Resource));

			resource->json = m.member;
			resource->type = etl_json_get_string(&m.member, "resource_type");
			if (resource->type == NULL)
				resource->type = pnstrdup(m.member.key, strcspn(m.member.key, "."));
			*etl_map_slot(manifest->by_id, m.member.key) = resource;
			manifest->resources = lappend(manifest->resources, resource);
		}
	}
}

/* Returns true if dbt builds or reads the resource as a table or view. */
static bool
is_relation(const Resource *resource)
{
	static const char *const types[] = {"source", "model", "seed", "snapshot", NULL};
	EtlJson config = etl_json_member(&resource->json, "config");

	return is_one_of(resource->type, types) &&
		   !etl_same_text(etl_yaml_get_text(&config, "materialized"), "ephemeral");
}

/* Returns the first text that is not empty among the members with these keys, or NULL. */
static const char *
first_text(const EtlJson *object, const char *const *keys)
{
	for (; *keys != NULL; keys++)
	{
		const char *text = etl_yaml_get_text(object, *keys);

		if (text != NULL && *text != '\0')
			return text;
	}
	return NULL;
}

/*
 * Returns the subject of a resource that is a relation, or NULL if it names none.  It
 * prefers relation_name, which shows whether dbt quotes the names, but which can be null.
 */
static const char *
subject_of(const Resource *resource)
{
	static const char *const schema_keys[] = {"schema", NULL};
	static const char *const name_keys[] = {"alias", "identifier", "name", NULL};
	const char *printed = etl_json_get_string(&resource->json, "relation_name");
	const char *schema = first_text(&resource->json, schema_keys);
	const char *name = first_text(&resource->json, name_keys);
	List *parts;

	if (printed != NULL && strpbrk(printed, "`[") == NULL &&
		SplitIdentifierString(pstrdup(printed), '.', &parts) && list_length(parts) >= 2)
	{
		schema = list_nth(parts, list_length(parts) - 2);
		name = llast(parts);
	}
	return schema != NULL && name != NULL && *schema != '\0' && *name != '\0'
			   ? etl_local_key(schema, name)
			   : NULL;
}

/* Returns true if "database" is among the user's namespaces or, without any, is our own name. */
static bool
names_this_database(const EtlLineageLoad *load, const char *database)
{
	ListCell *cell;

	foreach(cell, load->namespaces)
	{
		if (pg_strcasecmp(lfirst(cell), database) == 0)
			return true;
	}
	return load->namespaces == NIL && pg_strcasecmp(load->database, database) == 0;
}

/*
 * Gives each resource its dataset key: a subject if it is a relation of this database, and
 * otherwise a private key.  A manifest is often built against a copy that has another
 * name.  So if it never names this database, and the user gave no namespace, all of its
 * relations are taken to be here.
 */
static void
assign_dataset_keys(Manifest *manifest)
{
	EtlLineageLoad *load = manifest->load;
	bool is_named = load->namespaces != NIL;
	ListCell *cell;

	foreach(cell, manifest->resources)
	{
		const char *database = etl_yaml_get_text(&((Resource *) lfirst(cell))->json, "database");

		is_named |= database != NULL && names_this_database(load, database);
	}
	foreach(cell, manifest->resources)
	{
		Resource *resource = lfirst(cell);
		const char *database = etl_yaml_get_text(&resource->json, "database");
		bool is_other = database != NULL && !names_this_database(load, database);

		if (is_relation(resource) && is_other)
			etl_load_warn(load, is_named ? "other_database" : "database_assumed",
						  "The manifest's database \"%s\" is taken to be %s.", database,
						  is_named ? "another one" : "this one");
		if (is_relation(resource) && !(is_named && is_other) &&
			(resource->dataset = subject_of(resource)) == NULL)
			etl_load_warn(load, "no_relation", "%s names no relation.", resource->json.key);
		if (resource->dataset == NULL)
			resource->dataset = etl_private_key(load, resource->json.key);
	}
}

/*
 * Returns the name or address in an object's member "owner", or NULL.  People put anything
 * there: a string, an object, or an object with a list of addresses.
 */
static const char *
owner_in(const EtlJson *parent)
{
	static const char *const keys[] = {"name", "email"};
	EtlJson owner;

	if (!etl_json_is(parent, json_type_object))
		return NULL;
	owner = etl_json_member(parent, "owner");
	if (etl_json_is(&owner, json_type_string))
		return etl_json_string(&owner);
	for (size_t i = 0; i < lengthof(keys) && etl_json_is(&owner, json_type_object); i++)
	{
		EtlJson member = etl_json_member(&owner, keys[i]);
		EtlJson first = etl_json_is(&member, json_type_array) && etl_json_length(&member) > 0
							? etl_json_item(&member, 0)
							: member;

		if (etl_json_is(&first, json_type_string))
			return etl_json_string(&first);
	}
	return NULL;
}

/*
 * Returns the first owner in a resource itself, its meta, its config's meta or its group;
 * or NULL.
 */
static const char *
owner_of(const Manifest *manifest, const EtlJson *json)
{
	EtlJson config = etl_json_member(json, "config");
	EtlJson groups = etl_json_member(&manifest->json, "groups");
	const char *group = etl_yaml_get_text(json, "group");
	const char *package = etl_yaml_get_text(json, "package_name");
	const EtlJson places[] = {
		*json, etl_json_member(json, "meta"), etl_json_member(&config, "meta"),
		etl_json_member(&groups, group && package ? psprintf("group.%s.%s", package, group) : "")};
	const char *owner = NULL;

	for (size_t i = 0; i < lengthof(places) && owner == NULL; i++)
		owner = owner_in(&places[i]);
	return owner;
}

/*
 * Appends each word of a string, or of an array of strings, as a path.  A test's column
 * may be an expression, and its other arguments may name more columns.
 */
static List *
add_words(List *paths, const EtlJson *value)
{
	if (etl_json_is(value, json_type_string))
		return list_concat(paths, etl_words_as_paths(etl_json_string(value)));
	for (int i = 0; etl_json_is(value, json_type_array) && i < etl_json_length(value); i++)
	{
		EtlJson item = etl_json_item(value, i);

		paths = add_words(paths, &item);
	}
	return paths;
}

/* Returns true if an argument such as "ref('orders')" may mean this parent. */
static bool
refers_to(const char *argument, const Resource *parent)
{
	const char *name = etl_yaml_get_text(&parent->json, "name");

	return argument == NULL || name == NULL || strstr(argument, psprintf("'%s'", name)) != NULL ||
		   strstr(argument, psprintf("\"%s\"", name)) != NULL;
}

/* Returns the columns of one parent that a generic test may read, or NIL if it does not say. */
static List *
tested_columns(const Resource *test, const Resource *parent)
{
	static const char *const not_columns[] = {"model", "to", "field", "values", NULL};
	EtlJson metadata = etl_json_member(&test->json, "test_metadata");
	EtlJson arguments = etl_json_member(&metadata, "kwargs");
	EtlJson config = etl_json_member(&test->json, "config");
	EtlJson filter = etl_json_member(&config, "where");
	EtlJson column = etl_json_member(&test->json, "column_name");
	EtlJson field = etl_json_member(&arguments, "field");
	EtlJson to = etl_json_member(&arguments, "to");
	const char *attached = etl_json_get_string(&test->json, "attached_node");
	bool is_tested = attached != NULL ? strcmp(attached, parent->json.key) == 0
									  : refers_to(etl_yaml_get_text(&arguments, "model"), parent);
	bool is_referenced = etl_json_is(&to, json_type_string) && field.value != NULL &&
						 refers_to(etl_json_string(&to), parent);
	List *paths = NIL;

	if (column.value == NULL)
		column = etl_json_member(&arguments, "column_name");
	if (!etl_json_is(&column, json_type_string) || (!is_tested && !is_referenced))
		return NIL;
	if (is_tested)
		paths = add_words(add_words(paths, &column), &filter);
	if (is_referenced)
		paths = add_words(paths, &field);
	for (EtlJsonMembers m = etl_json_members(&arguments); etl_json_next(&m);)
	{
		if (!is_one_of(m.member.key, not_columns) && strcmp(m.member.key, "column_name") != 0)
			paths = add_words(paths, &m.member);
	}
	return etl_sorted_set(paths);
}

/* Returns the sorted ids of the resources that this one depends on. */
static List *
parents_of(const Manifest *manifest, const Resource *resource)
{
	EtlJson depends_on = etl_json_member(&resource->json, "depends_on");
	EtlJson parent_map = etl_json_member(&manifest->json, "parent_map");

	return etl_sorted_set(list_concat(etl_json_get_strings(&depends_on, "nodes"),
									  etl_json_get_strings(&parent_map, resource->json.key)));
}

/* Adds a use by the resource of each of its parents, and warns of those that are missing. */
static void
add_consumer(const Manifest *manifest, const Resource *resource)
{
	static const char *const test_types[] = {"test", "unit_test", NULL};
	bool is_test = is_one_of(resource->type, test_types);
	EtlUse consumer = {.consumer = resource->json.key,
					   .kind = is_test ? "quality_rule" : resource->type,
					   .owner = owner_of(manifest, &resource->json),
					   .writes = is_test ? NULL : resource->dataset};
	List *parents = parents_of(manifest, resource);
	ListCell *cell;

	if (parents == NIL && strcmp(resource->type, "model") == 0)
		etl_load_warn(manifest->load, "no_dependencies",
					  "%s has no ref() or source(), so what it reads is not known.",
					  consumer.consumer);
	foreach(cell, parents)
	{
		const Resource *parent = etl_map_get(manifest->by_id, lfirst(cell));
		List *columns;
		EtlUse *use;

		if (parent == NULL)
		{
			etl_load_warn(manifest->load, "missing_dependency",
						  "%s depends on %s, which is not in the manifest.", consumer.consumer,
						  (const char *) lfirst(cell));
			continue;
		}
		use = etl_load_add_use(manifest->load, &consumer, parent->dataset);
		if (is_test && (columns = tested_columns(resource, parent)) != NIL)
			etl_use_set_fields(use, columns);
	}
}

/* Reads a dbt manifest.json into the uses and warnings of the load. */
void
etl_lineage_read_dbt(EtlLineageLoad *load)
{
	Manifest manifest = {load, etl_reading_json(&load->reading)};
	ListCell *cell;

	check_metadata(&manifest);
	collect_resources(&manifest);
	assign_dataset_keys(&manifest);
	foreach(cell, manifest.resources)
		add_consumer(&manifest, lfirst(cell));
}
