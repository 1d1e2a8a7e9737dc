/*
 * OpenLineage's names for datasets.
 *
 * A server cannot know by what address others reach it.  So unless the user
 * names its namespace, we take the one that has this server's own address, or
 * else the only one that fits.  If several fit, each of them may be this one.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lineage/datasets.h"
#include "miscadmin.h"
#include "utils/varlena.h"

#define DEFAULT_PORT ":5432"

/* Returns what follows "://" in a URI, or NULL if the text is not a URI. */
static const char *
authority_of(const char *uri)
{
	return etl_subject_is_uri(uri) ? strstr(uri, "://") + 3 : NULL;
}

/*
 * Returns a copy of a namespace or connection URI without its "user:password@" and its
 * query string.  A user without a password stays, because Azure writes "container@account"
 * there.
 */
char *
etl_without_credentials(const char *namespace)
{
	const char *authority = strstr(namespace, "://");
	const char *host = NULL;

	if (authority == NULL)
		return pstrdup(namespace);
	authority += 3;
	for (const char *c = authority; *c != '\0' && *c != '/'; c++)
		host = *c == '@' ? c + 1 : host;
	if (host == NULL || memchr(authority, ':', host - authority) == NULL)
		host = authority;
	return psprintf("%.*s%.*s", (int) (authority - namespace), namespace, (int) strcspn(host, "?"),
					host);
}

/*
 * Joins a namespace and a name into a URI that is short enough to be a key.
 * "kafka://host" and "orders" give kafka://host/orders; "file" and "/a" give file:///a.
 */
static const char *
uri_of(const char *namespace, const char *name)
{
	const char *colon = strchr(namespace, ':');
	const char *slash = *name == '/' || namespace[strlen(namespace) - 1] == '/' ? "" : "/";
	const char *uri;

	if (etl_subject_is_uri(namespace))
		uri = psprintf("%s%s%s", namespace, slash, name);
	else if (colon != NULL)
		uri =
			psprintf("%.*s://%s%s%s", (int) (colon - namespace), namespace, colon + 1, slash, name);
	else
		uri = psprintf("%s://%s", namespace, name);
	if (!etl_subject_is_uri(uri))
		uri = psprintf("openlineage://%s%s%s", namespace, slash, name);
	return etl_bounded_key(uri);
}

/* Returns a copy of the first owner's name in the facets of a job or a dataset, or NULL. */
const char *
etl_ownership_facet(const EtlJson *facets)
{
	EtlJson facet = etl_json_member(facets, "ownership");
	EtlJson owners = etl_json_member(&facet, "owners");
	EtlJson first;
	const char *name;

	if (etl_json_length(&owners) == 0)
		return NULL;
	first = etl_json_item(&owners, 0);
	name = etl_json_get_string(&first, "name");
	return name != NULL ? pstrdup(name) : NULL;
}

/* Updates a dataset's connection, owner, columns and symlinks from the facets that state them. */
static void
read_facets(EtlDatasets *datasets, EtlDataset *dataset, const EtlJson *facets)
{
	EtlJson origin = etl_json_member(facets, "dataSource");
	EtlJson schema = etl_json_member(facets, "schema");
	EtlJson fields = etl_json_member(&schema, "fields");
	EtlJson symlinks = etl_json_member(facets, "symlinks");
	EtlJson identifiers = etl_json_member(&symlinks, "identifiers");
	const char *connection = etl_json_get_string(&origin, "uri");
	const char *owner = etl_ownership_facet(facets);

	if (connection != NULL)
		dataset->connection = etl_without_credentials(connection);
	if (owner != NULL)
		dataset->owner = owner;
	if (etl_json_length(&fields) > 0)
	{
		list_free_deep(dataset->columns);
		dataset->columns = NIL;
	}
	for (int i = 0; i < etl_json_length(&fields); i++)
	{
		EtlJson field = etl_json_item(&fields, i);
		const char *name = etl_json_get_string(&field, "name");

		if (name != NULL)
			dataset->columns = lappend(dataset->columns, etl_path_of_name(name));
	}
	for (int i = 0; i < etl_json_length(&identifiers); i++)
	{
		EtlJson identifier = etl_json_item(&identifiers, i);
		EtlDataset *other = etl_dataset_read(datasets, &identifier);

		if (other != NULL && other != dataset)
			dataset->symlinks = list_append_unique_ptr(dataset->symlinks, other);
	}
}

/*
 * Returns the dataset that a JSON object's "namespace" and "name" mean, which it creates
 * on first sight, and adds what the object's facets say.  If either member is missing, it
 * warns and returns NULL.  The dataset keeps no pointer into the JSON.
 */
EtlDataset *
etl_dataset_read(EtlDatasets *datasets, const EtlJson *json)
{
	const char *namespace = etl_json_get_string(json, "namespace");
	const char *name = etl_json_get_string(json, "name");
	EtlJson facets = etl_json_member(json, "facets");
	EtlDataset *dataset;
	const char *uri;

	if (namespace == NULL || name == NULL || *namespace == '\0' || *name == '\0')
	{
		etl_load_warn(datasets->load, "unnamed_dataset",
					  "A dataset at %s lacks its namespace or its name, and is left out.",
					  etl_json_place(json));
		return NULL;
	}
	namespace = etl_without_credentials(namespace);
	uri = uri_of(namespace, name);
	dataset = etl_map_get(datasets->by_uri, uri);
	if (dataset == NULL)
	{
		dataset = palloc(sizeof(EtlDataset));
		*dataset = (EtlDataset){namespace, pstrdup(name), uri, .key = uri};
		*etl_map_slot(datasets->by_uri, uri) = dataset;
		datasets->all = lappend(datasets->all, dataset);
	}
	check_stack_depth();
	read_facets(datasets, dataset, &facets);
	return dataset;
}

/* Returns a PostgreSQL URI from its host on, or NULL if "uri" is NULL or of another system. */
static const char *
postgres_authority(const char *uri)
{
	if (uri != NULL && pg_strncasecmp(uri, "jdbc:", 5) == 0)
		uri += 5;
	if (uri == NULL || pg_strncasecmp(uri, "postgres", 8) != 0 || (uri = authority_of(uri)) == NULL)
		return NULL;
	return strcspn(uri, "@") < strcspn(uri, "/") ? strchr(uri, '@') + 1 : uri;
}

/* Returns a PostgreSQL namespace as lower-case "host:port", and any other as it is. */
static const char *
server_of(const char *namespace)
{
	const char *authority = postgres_authority(namespace);
	char *server;
	const char *colon;

	if (authority == NULL)
		return namespace;
	server = pnstrdup(authority, strcspn(authority, "/"));
	for (char *c = server; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	colon = strrchr(server, ':');
	return colon == NULL || strchr(colon, ']') != NULL ? psprintf("%s" DEFAULT_PORT, server)
													   : server;
}

/* Returns the database that a PostgreSQL URI names, or NULL. */
static const char *
database_in(const char *uri)
{
	const char *authority = postgres_authority(uri);
	const char *slash = authority != NULL ? strchr(authority, '/') : NULL;

	return slash != NULL && slash[1] != '\0' ? slash + 1 : NULL;
}

/*
 * Splits a dataset's name at dots into [[database,] schema,] relation; NIL if it has
 * another form.  Case is kept, because producers print names as the catalog has them,
 * mostly without quotes.
 */
static List *
name_parts(const EtlDataset *dataset)
{
	List *parts = NIL;
	ListCell *cell;

	if (!SplitDirectoriesString(pstrdup(dataset->name), '.', &parts))
		return NIL;
	foreach(cell, parts)
	{
		if (*(char *) lfirst(cell) == '\0')
			return NIL;
	}
	return list_length(parts) <= 3 ? parts : NIL;
}

/* Returns the database in a dataset's name, namespace or connection, or NULL if none says. */
static const char *
database_of(const EtlDataset *dataset, const List *parts)
{
	if (list_length(parts) == 3)
		return linitial(parts);
	return database_in(dataset->namespace) != NULL ? database_in(dataset->namespace)
												   : database_in(dataset->connection);
}

static bool
contains_ignoring_case(const List *strings, const char *wanted)
{
	ListCell *cell;

	foreach(cell, strings)
	{
		if (pg_strcasecmp(lfirst(cell), wanted) == 0)
			return true;
	}
	return false;
}

/*
 * Returns true if a dataset can be a relation of this database.  If the user gave
 * namespaces, it must be in one of them; a namespace may end in the name that the database
 * goes by.  Otherwise it must be on a PostgreSQL server, and not in a database of another
 * name.
 */
static bool
may_be_local(const EtlLineageLoad *load, const EtlDataset *dataset)
{
	List *parts = name_parts(dataset);
	const char *database = database_of(dataset, parts);
	ListCell *cell;

	if (parts == NIL)
		return false;
	foreach(cell, load->namespaces)
	{
		const char *ours = database_in(lfirst(cell));

		if (strcmp(server_of(lfirst(cell)), server_of(dataset->namespace)) == 0 &&
			(database == NULL || strcmp(database, ours != NULL ? ours : load->database) == 0 ||
			 (postgres_authority(lfirst(cell)) == NULL && list_length(parts) < 3)))
			return true;
	}
	return load->namespaces == NIL &&
		   (postgres_authority(dataset->namespace) || postgres_authority(dataset->connection)) &&
		   (database == NULL || strcmp(database, load->database) == 0);
}

/* Returns true if this database goes by a name, by its own or in a namespace of the user's. */
static bool
is_our_database(const EtlLineageLoad *load, const char *name)
{
	ListCell *cell;

	foreach(cell, load->namespaces)
	{
		if (etl_same_text(database_in(lfirst(cell)), name))
			return true;
	}
	return strcmp(name, load->database) == 0;
}

/*
 * Returns the subject that a dataset is if it is local.  The schema defaults to "public".  Spark's
 * JDBC source writes "database.table", so the first of two parts is the database if it has that
 * name and no schema does.
 */
static const char *
local_key(const EtlLineageLoad *load, const EtlDataset *dataset)
{
	List *parts = name_parts(dataset);
	int count = list_length(parts);
	const char *schema = count > 1 ? list_nth(parts, count - 2) : "public";

	if (count == 2 && is_our_database(load, schema) && !OidIsValid(get_namespace_oid(schema, true)))
		schema = "public";
	return etl_local_key(schema, llast(parts));
}

/* Adds a symlink in each direction between two dataset keys, unless they are equal. */
static void
add_symlinks(EtlLineageLoad *load, const char *a, const char *b, EtlBasis basis)
{
	if (strcmp(a, b) == 0)
		return;
	etl_load_add_use(load, &(EtlUse){.consumer = b, .kind = "dataset", .writes = b}, a)->basis =
		basis;
	etl_load_add_use(load, &(EtlUse){.consumer = a, .kind = "dataset", .writes = a}, b)->basis =
		basis;
}

/* Warns if no server of the document can be this one, or if we had to guess which is. */
static void
warn_of_server_choice(EtlLineageLoad *load, const List *servers)
{
	if (servers == NIL)
		etl_load_warn(load, "no_local_dataset",
					  "No dataset was recognized as one of database \"%s\". If some are, pass "
					  "their namespace as \"namespace\".",
					  load->database);
	else if (load->namespaces == NIL && list_length(servers) == 1)
		etl_load_warn(load, "namespace_assumed",
					  "%s is taken to be this server. Pass \"namespace\" to say which is.",
					  (const char *) linitial(servers));
	else if (load->namespaces == NIL)
		etl_load_warn(load, "ambiguous_namespace",
					  "Any of %s may be this server, so their consumers count as unknown. Pass "
					  "\"namespace\" to say which is.",
					  etl_join(servers, ", "));
}

/*
 * Gives the datasets that are relations of this database their subjects as keys.  If
 * several servers can be this one, their datasets keep their URIs and get a possible
 * symlink to the subject.
 */
static void
find_local(EtlDatasets *datasets)
{
	EtlLineageLoad *load = datasets->load;
	List *candidates = NIL;
	List *at_our_address = NIL;
	List *servers = NIL;
	bool is_certain = true;
	ListCell *cell;

	foreach(cell, datasets->all)
	{
		EtlDataset *dataset = lfirst(cell);

		if (!may_be_local(load, dataset))
			continue;
		candidates = lappend(candidates, dataset);
		servers = etl_append_text(servers, server_of(dataset->namespace));
		if (load->namespaces == NIL && contains_ignoring_case(load->addresses, llast(servers)))
			at_our_address = lappend(at_our_address, dataset);
	}
	if (at_our_address != NIL)
		candidates = at_our_address;
	else if (datasets->all != NIL)
	{
		servers = etl_sorted_set(servers);
		is_certain = load->namespaces != NIL || list_length(servers) == 1;
		warn_of_server_choice(load, servers);
	}
	foreach(cell, candidates)
	{
		EtlDataset *dataset = lfirst(cell);

		if (is_certain)
			dataset->key = local_key(load, dataset);
		else
			add_symlinks(load, dataset->uri, local_key(load, dataset), ETL_MAYBE_SYMLINK);
	}
}

/*
 * Gives each dataset its final key and label, and adds the symlinks between datasets to
 * the load.  Call it once, after all datasets have been read.
 */
void
etl_datasets_resolve(EtlDatasets *datasets)
{
	ListCell *cell;
	ListCell *link;

	find_local(datasets);
	foreach(cell, datasets->all)
	{
		EtlDataset *dataset = lfirst(cell);

		dataset->label = dataset->key;
		foreach(link, dataset->symlinks)
		{
			const EtlDataset *other = lfirst(link);

			add_symlinks(datasets->load, dataset->key, other->key, ETL_SYMLINK);
			if (etl_subject_is_uri(dataset->label) && !etl_subject_is_uri(other->key))
				dataset->label = other->key;
		}
	}
}
