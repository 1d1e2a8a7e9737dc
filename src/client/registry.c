/* The requests of a schema registry's API: lists in pages, schemas and their references. */
#include "postgres_fe.h"

#include "client/registry.h"
#include "client/terminal.h"

#define PAGE_SIZE 1000
#define MAX_LISTED 1000000
#define MAX_REFERENCES 1000
#define MAX_REFERENCED_MB 64

/* The API's own codes.  A plain 404 may be a proxy's, and does not say that anything is gone. */
#define SUBJECT_NOT_FOUND "40401"
#define VERSION_NOT_FOUND "40402"

static const char *
setting(const char *variable)
{
	const char *value = getenv(variable);

	return value != NULL && *value != '\0' ? value : NULL;
}

/* Prepares for requests, with the credentials in the environment.  Exits if the URL is malformed.
 */
Registry
open_registry(const char *url)
{
	HttpSettings settings = {setting("ETLANTIC_REGISTRY_LOGIN"), setting("ETLANTIC_REGISTRY_TOKEN"),
							 setting("ETLANTIC_REGISTRY_CA"), setting("ETLANTIC_REGISTRY_CERT"),
							 setting("ETLANTIC_REGISTRY_KEY")};
	Http *http = http_open(url, &settings);

	http_add_header(http, "Accept", "application/vnd.schemaregistry.v1+json, application/json");
	http_add_header(http, "target-sr-cluster", setting("ETLANTIC_REGISTRY_CLUSTER"));
	http_add_header(http, "Confluent-Identity-Pool-Id", setting("ETLANTIC_REGISTRY_POOL"));
	return (Registry){http};
}

static void
report_answer(const Registry *registry, const char *path, long status, json_object *answer)
{
	const char *message = text_of(answer, "message");

	if (status == 200)
		complain("error", "the answer of %s%s is not a schema registry's",
				 http_base(registry->http), path);
	else
		complain("error", "%s%s answered with status %ld%s%.200s", http_base(registry->http), path,
				 status, message != NULL ? ": " : "", or_else(message, ""));
	if (status == 401)
		complain("hint", "Set ETLANTIC_REGISTRY_LOGIN to KEY:SECRET, or ETLANTIC_REGISTRY_TOKEN.");
	else if (status / 100 == 3)
		complain("hint", "Redirects are not followed. Give the URL that it leads to.");
}

/* Gets an answer of that type.  With "may_be_gone", it is NULL for what the registry lacks. */
static bool
ask(Registry *registry, const char *path, json_type type, bool may_be_gone, json_object **answer)
{
	long status = http_get(registry->http, path, answer);
	bool is_gone = may_be_gone && status == 404 &&
				   (has_text(*answer, "error_code", SUBJECT_NOT_FOUND) ||
					has_text(*answer, "error_code", VERSION_NOT_FOUND));

	if (status == 200 && json_object_is_type(*answer, type))
		return true;
	registry->is_down |= status == 0 || status == 401 || status == 429 || status > 500;
	if (!is_gone && status != 0)
		report_answer(registry, path, status, *answer);
	json_object_put(*answer);
	*answer = NULL;
	return is_gone;
}

/*
 * Returns an object whose keys are the items of a list.  A registry may give fewer items than it is
 * asked for, or all of them every time.  So the list ends with a page that has nothing new.
 */
static json_object *
read_list(Registry *registry, const char *path)
{
	json_object *items = json_object_new_object();
	size_t offset = 0;
	bool ok = true;

	for (int known = -1; ok && json_object_object_length(items) > known;)
	{
		char *page_path = psprintf("%s?offset=%zu&limit=%d", path, offset, PAGE_SIZE);
		json_object *page;

		known = json_object_object_length(items);
		ok = ask(registry, page_path, json_type_array, false, &page);
		foreach_item(item, page)
			put(items, json_object_get_string(item), NULL);
		offset += length_of(page);
		if (json_object_object_length(items) > MAX_LISTED)
		{
			complain("error", "%s%s lists more than %d items", http_base(registry->http), path,
					 MAX_LISTED);
			ok = false;
		}
		json_object_put(page);
		free(page_path);
	}
	if (ok)
		return items;
	json_object_put(items);
	return NULL;
}

static char *
versions_path(const Registry *registry, const char *subject)
{
	char *escaped = http_escape(registry->http, subject);
	char *path = psprintf("subjects/%s/versions", escaped);

	free(escaped);
	return path;
}

/* Returns an object whose keys are the registry's subjects. */
json_object *
registry_subjects(Registry *registry)
{
	return read_list(registry, "subjects");
}

/* Returns an object whose keys are a subject's versions, the oldest first. */
json_object *
registry_versions(Registry *registry, const char *subject)
{
	char *path = versions_path(registry, subject);
	json_object *versions = read_list(registry, path);

	free(path);
	return versions;
}

static bool
has_member(json_object *object, const char *key, json_type type)
{
	return json_object_is_type(member(object, key), type);
}

static bool
read_version(Registry *registry, const char *subject, const char *version, const char *parameters,
			 json_object **schema)
{
	char *versions = versions_path(registry, subject);
	char *escaped = http_escape(registry->http, version);
	char *path = psprintf("%s/%s%s", versions, escaped, parameters);
	bool ok = ask(registry, path, json_type_object, true, schema);

	if (*schema != NULL && (!has_member(*schema, "schema", json_type_string) ||
							!has_member(*schema, "version", json_type_int)))
	{
		report_answer(registry, path, 200, NULL);
		json_object_put(*schema);
		*schema = NULL;
		ok = false;
	}
	free(path);
	free(escaped);
	free(versions);
	return ok;
}

/* Sets "schema" to the answer for a version or "latest", or to NULL if that does not exist. */
bool
registry_schema(Registry *registry, const char *subject, const char *version, json_object **schema)
{
	return read_version(registry, subject, version, "", schema);
}

/* Sets the "schema" and the "references" of a reference.  What it names may be soft-deleted. */
static bool
read_reference(Registry *registry, json_object *reference)
{
	const char *subject = text_of(reference, "subject");
	const char *version = text_of(reference, "version");
	json_object *found;

	if (subject == NULL || version == NULL)
	{
		complain("error", "the reference \"%s\" lacks its subject or version",
				 text_of(reference, "name"));
		return false;
	}
	if (!read_version(registry, subject, version, "?deleted=true", &found))
		return false;
	if (found == NULL)
	{
		complain("error", "the registry lacks version %s of the referenced subject \"%s\"", version,
				 subject);
		return false;
	}
	put(reference, "schema", json_object_get(member(found, "schema")));
	put(reference, "references", json_object_get(member(found, "references")));
	json_object_put(found);
	return true;
}

/*
 * Appends a schema's references, unless one of the same name is there.  A subject that names no
 * context, as in ":.staging:orders", is in that of the schema which refers to it.
 */
static void
add_references(json_object *all, json_object *names, json_object *schema, const char *subject)
{
	const char *end = strncmp(subject, ":.", 2) == 0 ? strchr(subject + 1, ':') : NULL;

	foreach_item(given, member(schema, "references"))
	{
		const char *name = or_else(text_of(given, "name"), "");
		const char *target = text_of(given, "subject");
		json_object *reference;

		if (member(names, name) != NULL)
			continue;
		put_text(names, name, "");
		put_text(reference = add_object(all), "name", name);
		put_text(reference, "version", text_of(given, "version"));
		put_text(reference, "subject", target);
		if (target != NULL && end != NULL && strncmp(target, ":.", 2) != 0)
		{
			char *qualified = psprintf("%.*s%s", (int) (end + 1 - subject), subject, target);

			put_text(reference, "subject", qualified);
			free(qualified);
		}
	}
}

/* Replaces a schema's "references" by all that it needs, each with its "name" and "schema". */
bool
resolve_references(Registry *registry, json_object *schema)
{
	json_object *all = json_object_new_array();
	json_object *names = json_object_new_object();
	size_t bytes = 0;
	bool ok = true;

	add_references(all, names, schema, or_else(text_of(schema, "subject"), ""));
	for (size_t i = 0; ok && i < length_of(all); i++)
	{
		json_object *reference = item_at(all, i);

		if (length_of(all) > MAX_REFERENCES || bytes > (size_t) MAX_REFERENCED_MB << 20)
		{
			complain("error", "a schema refers to more than %d others, or to more than %d MB",
					 MAX_REFERENCES, MAX_REFERENCED_MB);
			ok = false;
		}
		else if ((ok = read_reference(registry, reference)))
		{
			bytes += strlen(text_of(reference, "schema"));
			add_references(all, names, reference, text_of(reference, "subject"));
		}
	}
	put(schema, "references", all);
	json_object_put(names);
	return ok;
}
