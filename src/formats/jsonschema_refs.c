/* Resolving JSON Schema's references within one document.  Nothing is ever fetched. */
#include "postgres.h"

#include "formats/json_document.h"
#include "formats/jsonschema.h"
#include "miscadmin.h"
#include "utils/builtins.h"

/*
 * Returns the member "key" if "json" is an object and the member a string, and otherwise NULL.
 * Any value may be asked for an id, so another type is no error.
 */
static const char *
string_member(const EtlJson *json, const char *key)
{
	EtlJson member = {.parent = json, .key = key};

	json_object_object_get_ex(json->value, key, &member.value);
	return etl_json_is(&member, json_type_string) ? etl_json_string(&member) : NULL;
}

/* Returns a schema's id, or NULL.  Up to draft 7, a "$ref" hides an id below the root. */
static const char *
id_of(const EtlJsonSchema *reader, const EtlJson *json)
{
	if (reader->ref_stands_alone && json->parent != NULL && string_member(json, "$ref") != NULL)
		return NULL;
	return string_member(json, reader->id_keyword);
}

/* Returns the URI, without a fragment, that a reference names relative to "base" (RFC 3986). */
static const char *
resolve_uri(const char *base, const char *reference)
{
	const char *path = pnstrdup(reference, strcspn(reference, "#"));
	const char *authority = strstr(base, "://");
	size_t root = authority != NULL ? authority + 3 - base + strcspn(authority + 3, "/") : 0;
	size_t kept = strlen(base);
	const char *rest;

	if (*path == '\0')
		return base;
	if (path[strcspn(path, ":/")] == ':')
		return path;
	if (*path == '/')
		return psprintf("%.*s%s", (int) root, base, path);
	for (;;)
	{
		while (kept > root && base[kept - 1] != '/')
			kept--;
		if ((rest = etl_after_prefix(path, "../")) != NULL)
			kept -= kept > root + 1;
		else if ((rest = etl_after_prefix(path, "./")) == NULL)
			break;
		path = rest;
	}
	return psprintf("%.*s%s%s", (int) kept, base, root > 0 && kept == root ? "/" : "", path);
}

/* Returns the URI of the innermost schema with an id that is or holds this value, or "" if none. */
static const char *
base_uri(EtlJsonSchema *reader, const EtlJson *json)
{
	const char *base = json->parent != NULL ? base_uri(reader, json->parent) : "";
	const char *id = id_of(reader, json);

	if (id == NULL)
		return base;
	etl_budget_charge(&reader->budget, json, strlen(base) + strlen(id));
	return resolve_uri(base, id);
}

/*
 * Returns true if the value is, or lies within, a schema below the root that has an id of its
 * own.
 */
static bool
is_in_bundled_schema(const EtlJsonSchema *reader, const EtlJson *json)
{
	for (; json->parent != NULL; json = json->parent)
	{
		if (id_of(reader, json) != NULL)
			return true;
	}
	return false;
}

/* Indexes a schema under "uri#anchor", unless that is taken or the anchor is NULL. */
static void
index_anchor(EtlJsonSchema *reader, const char *uri, const char *anchor, const EtlJson *json)
{
	void **slot;

	if (anchor == NULL)
		return;
	etl_budget_charge(&reader->budget, json, strlen(uri));
	slot = etl_map_slot(reader->identified, psprintf("%s#%s", uri, anchor));
	if (*slot == NULL)
		*slot = unconstify(EtlJson *, json);
}

/* Returns the name under which a schema takes dynamic references, "" in draft 2019-09, or NULL. */
static const char *
dynamic_anchor(const EtlJson *json)
{
	EtlJsonValue *is_recursive = NULL;

	json_object_object_get_ex(json->value, "$recursiveAnchor", &is_recursive);
	return json_object_get_boolean(is_recursive) ? "" : string_member(json, "$dynamicAnchor");
}

/*
 * Indexes the root and each schema within "json" that has an id or an anchor.  "uri" is the
 * base URI around "json".
 */
static void
index_schemas(EtlJsonSchema *reader, const EtlJson *json, const char *uri)
{
	const char *id = id_of(reader, json);

	check_stack_depth();
	if (etl_json_is(json, json_type_array))
	{
		for (int i = 0; i < etl_json_length(json); i++)
			index_schemas(reader, etl_json_keep(etl_json_item(json, i)), uri);
	}
	if (!etl_json_is(json, json_type_object))
		return;
	uri = id != NULL ? resolve_uri(uri, id) : uri;
	if (id != NULL || json->parent == NULL)
		index_anchor(reader, uri, "", json);
	if (id != NULL && strchr(id, '#') != NULL)
		index_anchor(reader, uri, strchr(id, '#') + 1, json);
	index_anchor(reader, uri, string_member(json, "$anchor"), json);
	index_anchor(reader, uri, string_member(json, "$dynamicAnchor"), json);
	if (dynamic_anchor(json) != NULL)
	{
		void **slot = etl_map_slot(reader->dynamic, dynamic_anchor(json));

		*slot = lappend(*slot, unconstify(EtlJson *, json));
	}
	for (EtlJsonMembers m = etl_json_members(json); etl_json_next(&m);)
	{
		if (etl_json_is(&m.member, json_type_object) || etl_json_is(&m.member, json_type_array))
			index_schemas(reader, etl_json_keep(m.member), uri);
	}
}

/*
 * Indexes a document that a registry gave with the root, as if it were bundled in that.  Its name
 * is its id if it has none, and leads to it in any case.
 */
static void
index_reference(EtlJsonSchema *reader, EtlJson *document)
{
	const char *base = base_uri(reader, &reader->root);

	document->parent = &reader->root;
	if (etl_json_is(document, json_type_object) && !string_member(document, reader->id_keyword))
		json_object_object_add(document->value, reader->id_keyword,
							   json_object_new_string(etl_to_utf8(document->key)));
	index_schemas(reader, document, base);
	index_anchor(reader, resolve_uri(base, document->key), "", document);
	index_anchor(reader, document->key, "", document);
}

/*
 * Returns the schema with this URI and anchor, or NULL.  The anchor "" means the schema that
 * has the URI as its id.  The first call builds the index.
 */
static const EtlJson *
find_identified(EtlJsonSchema *reader, const char *uri, const char *anchor)
{
	if (reader->identified == NULL)
	{
		ListCell *cell;

		reader->identified = etl_map_create(8);
		reader->dynamic = etl_map_create(8);
		index_schemas(reader, &reader->root, "");
		foreach(cell, reader->references)
			index_reference(reader, lfirst(cell));
	}
	return etl_map_get(reader->identified, psprintf("%s#%s", uri, anchor));
}

/* Returns one token of a JSON pointer in UTF-8, with its %XX, ~0 and ~1 escapes decoded. */
static const char *
unescape(const char *token, size_t length)
{
	const char *in = etl_to_utf8(pnstrdup(token, length));
	char *text = palloc(strlen(in) + 1);
	char *out = text;

	while (*in != '\0')
	{
		if (in[0] == '%' && isxdigit((unsigned char) in[1]) && isxdigit((unsigned char) in[2]))
		{
			hex_decode(in + 1, 2, out++);
			in += 3;
		}
		else if (in[0] == '~' && (in[1] == '0' || in[1] == '1'))
		{
			*out++ = in[1] == '0' ? '~' : '/';
			in += 2;
		}
		else
			*out++ = *in++;
	}
	*out = '\0';
	return text;
}

/*
 * Returns the value that a JSON pointer such as "/$defs/a" leads to from "from", or NULL if
 * there is none.  "from" must outlive the result.
 */
const EtlJson *
etl_follow_pointer(const EtlJson *from, const char *pointer)
{
	while (*pointer == '/')
	{
		size_t length = strcspn(++pointer, "/");
		const char *key = unescape(pointer, length);
		char *end;
		long index = strtol(key, &end, 10);

		if (etl_json_is(from, json_type_array) && end != key && *end == '\0' && index >= 0 &&
			index < etl_json_length(from))
			from = etl_json_keep(etl_json_item(from, (int) index));
		else if (json_object_object_get_ex(from->value, key, NULL))
			from = etl_json_keep(etl_json_member(from, etl_from_utf8(key, strlen(key))));
		else
			return NULL;
		pointer += length;
	}
	return from;
}

/*
 * Moves the target of a dynamic reference to the outermost schema with the same anchor.  If the
 * schema that is being read has none, which one that is depends on the way to the reference.  Then
 * the target counts as another document, which is the same only if all of this one is.
 */
static void
resolve_dynamically(EtlJsonSchema *reader, EtlRefTarget *target, const char *anchor)
{
	const EtlJson *outermost = find_identified(reader, base_uri(reader, reader->start), anchor);

	if (outermost != NULL && etl_same_text(dynamic_anchor(outermost), anchor))
		target->json = outermost;
	else if (list_length(etl_map_get(reader->dynamic, anchor)) > 1)
	{
		const char *text = etl_json_text(&reader->root);
		EtlHash hash = etl_hash((EtlBytes){text, strlen(text)});

		etl_budget_charge(&reader->budget, target->json, strlen(text));
		target->json = NULL;
		target->uri = psprintf("%s %s", target->uri, etl_hash_text(&hash));
	}
}

/*
 * Looks up what a reference leads to, and returns a new target.  "is_plain" says that its text
 * is only a fragment of the root document.  A missing place within the document is an error.
 */
static EtlRefTarget *
find_target(EtlJsonSchema *reader, const EtlJson *ref, const char *text, bool is_plain)
{
	EtlRefTarget *target = palloc0(sizeof(EtlRefTarget));
	const char *hash = strchr(text, '#');
	const char *fragment = hash != NULL ? hash + 1 : "";
	bool is_pointer = *fragment == '/' || *fragment == '\0';
	const EtlJson *document = &reader->root;
	const char *uri = NULL;

	target->uri = text;
	if (!is_plain || !is_pointer)
	{
		uri = resolve_uri(base_uri(reader, ref->parent), text);
		target->uri = psprintf("%s%s", uri, hash != NULL ? hash : "");
		document = find_identified(reader, uri, "");

		/* A registry knows a reference by its text, whatever the base is. */
		if (document == NULL && reader->references != NIL)
			document = find_identified(reader, resolve_uri("", text), "");
		if (document == NULL)
			return target;
		if (reader->references != NIL)
			uri = base_uri(reader, document);
	}
	target->json = is_pointer ? etl_follow_pointer(document, fragment)
							  : find_identified(reader, uri, fragment);
	if (target->json == NULL && reader->allows_missing_targets)
		return target;
	if (target->json == NULL)
		etl_json_error(ref, "the document has nothing at \"%s\"", text);
	if (strcmp(ref->key, "$ref") != 0 && etl_same_text(dynamic_anchor(target->json), fragment))
		resolve_dynamically(reader, target, fragment);
	if (target->json != NULL && target->json->parent != NULL)
		target->name = target->json->key;
	return target;
}

/*
 * Returns the target of a reference, whose "json" is NULL if it lies in another document.  The
 * same keyword and text under the same base URI always give the same target.
 */
EtlRefTarget *
etl_resolve_ref(EtlJsonSchema *reader, const EtlJson *ref)
{
	const char *text = etl_json_string(ref);
	bool is_plain =
		*text == '#' && strcmp(ref->key, "$ref") == 0 && !is_in_bundled_schema(reader, ref->parent);
	const char *key =
		is_plain ? text : psprintf("%s %s %s", ref->key, base_uri(reader, ref->parent), text);
	void **slot = etl_map_slot(reader->targets, key);

	etl_budget_charge(&reader->budget, ref, strlen(key));
	if (*slot == NULL)
		*slot = find_target(reader, ref, text, is_plain);
	return *slot;
}
