/*
 * A schema registry as a source.
 *
 * Producers may have used a version that was the latest only between two rounds.  So each version
 * after the one that was last recorded is recorded in its turn.
 */
#include "postgres_fe.h"

#include "client/protoc.h"
#include "client/registry.h"
#include "client/source.h"
#include "client/terminal.h"

/* Records one of the registry's answers for a row of choose_documents(). */
static bool
record_schema(Registry *registry, json_object *row, json_object *schema, json_object *changes)
{
	const char *type = or_else(text_of(schema, "schemaType"), "AVRO");
	PQExpBuffer contents = createPQExpBuffer();
	json_object *revision = json_object_new_object();
	SourceDocument document = {contents, .mode = "registry", .revision = revision};
	bool ok = resolve_references(registry, schema);

	put(revision, "version", json_object_get(member(schema, "version")));
	put(revision, "id", json_object_get(member(schema, "id")));
	if (strcmp(type, "PROTOBUF") == 0)
	{
		/* A producer may write any of the file's messages. */
		document.format = "protobuf";
		document.object = "*";
		ok = ok &&
			 compile_proto_text(text_of(schema, "schema"), member(schema, "references"), contents);
	}
	else if (strcmp(type, "AVRO") == 0 || strcmp(type, "JSON") == 0)
	{
		document.format = strcmp(type, "AVRO") == 0 ? "avro" : "jsonschema";
		appendPQExpBufferStr(contents, json_text(schema));
	}
	else
	{
		complain("error", "the schema type \"%s\" is unknown", type);
		ok = false;
	}
	if (!(ok = ok && record_document(row, &document, changes)))
		complain("detail", "Version %s of \"%s\" is not recorded.", text_of(schema, "version"),
				 text_of(row, "name"));
	json_object_put(revision);
	destroyPQExpBuffer(contents);
	return ok;
}

/* Records the versions that lie between the last recorded one and the latest. */
static bool
record_between(Registry *registry, json_object *row, int64 latest, json_object *changes)
{
	int64 known = json_object_get_int64(member(member(row, "revision"), "version"));
	json_object *versions;
	bool ok = true;

	if (known <= 0 || latest - 1 <= known)
		return true;
	if ((versions = registry_versions(registry, text_of(row, "name"))) == NULL)
		return false;
	json_object_object_foreach(versions, version, unused)
	{
		int64 number = strtoll(version, NULL, 10);
		json_object *schema;

		(void) unused;
		if (number <= known || number >= latest || registry->is_down)
			continue;
		ok &= registry_schema(registry, text_of(row, "name"), version, &schema) &&
			  (schema == NULL || record_schema(registry, row, schema, changes));
		json_object_put(schema);
	}
	json_object_put(versions);
	return ok;
}

/* A list in pages can miss a subject, so only the answer for the subject says that it is gone. */
static bool
observe_subject(Registry *registry, const char *prefix, json_object *row, json_object *changes)
{
	json_object *latest;
	bool ok;

	progress("reading %s", text_of(row, "name"));
	if (!registry_schema(registry, text_of(row, "name"), "latest", &latest))
		return false;
	if (latest == NULL)
		return record_removal(prefix, row, changes);
	ok = record_between(registry, row, json_object_get_int64(member(latest, "version")), changes);
	ok &= !registry->is_down && record_schema(registry, row, latest, changes);
	json_object_put(latest);
	return ok;
}

static bool
observe_subjects(Registry *registry, const char *prefix, json_object *changes)
{
	json_object *names = registry_subjects(registry);
	json_object *chosen = names != NULL ? choose_documents(prefix, names, "registry") : NULL;
	bool ok = chosen != NULL;

	foreach_item(row, chosen)
		ok &= !registry->is_down && observe_subject(registry, prefix, row, changes);
	json_object_put(chosen);
	json_object_put(names);
	return ok;
}

/* Records the subjects of the registry at a URL. */
bool
observe_registry(const char *url, json_object *changes)
{
	Registry registry = open_registry(url);
	char *prefix = source_prefix(http_base(registry.http));
	bool ok = try_source_lock(prefix, true);

	if (ok)
	{
		ok = observe_subjects(&registry, prefix, changes);
		ok &= try_source_lock(prefix, false);
	}
	free(prefix);
	http_close(registry.http);
	return ok;
}
