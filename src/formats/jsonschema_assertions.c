/*
 * Writes down all that a JSON Schema asserts, so that two schemas can be compared later for the
 * values that they allow.  Annotations, such as examples, are left out.
 *
 * The result is {"path": P, "schemas": [...]}.  P is the path of the field that stands for the
 * whole value.  The first schema is the one that was read, and the others are what references lead
 * to.  Whatever the draft, they use the keywords of 2020-12, with these differences:
 *
 * - "$ref" is a list of positions in "schemas", or of URIs for other documents;
 * - "dependencies" is kept beside its two successors;
 * - OpenAPI's "nullable" becomes an "anyOf".
 */
#include "postgres.h"

#include "formats/json_document.h"
#include "formats/jsonschema.h"
#include "miscadmin.h"
#include "model/format_details.h"

typedef enum Holds
{
	HOLDS_VALUE,
	HOLDS_SET,	   /* a list whose order means nothing */
	HOLDS_SCHEMAS, /* one, or a list */
	HOLDS_NAMED_SCHEMAS
} Holds;

typedef struct Keyword
{
	const char *word;
	Holds holds;
	int since; /* earlier drafts ignore it */
} Keyword;

/* In the order of strcmp(). */
static const Keyword keywords[] = {{"additionalItems", HOLDS_SCHEMAS},
								   {"additionalProperties", HOLDS_SCHEMAS},
								   {"allOf", HOLDS_SCHEMAS},
								   {"anyOf", HOLDS_SCHEMAS},
								   {"const", HOLDS_VALUE, 6},
								   {"contains", HOLDS_SCHEMAS, 6},
								   {"dependencies", HOLDS_NAMED_SCHEMAS},
								   {"dependentRequired", HOLDS_VALUE, 2019},
								   {"dependentSchemas", HOLDS_NAMED_SCHEMAS, 2019},
								   {"else", HOLDS_SCHEMAS, 7},
								   {"enum", HOLDS_SET},
								   {"exclusiveMaximum"},
								   {"exclusiveMinimum"},
								   {"format"},
								   {"if", HOLDS_SCHEMAS, 7},
								   {"items", HOLDS_SCHEMAS},
								   {"maxContains", HOLDS_VALUE, 2019},
								   {"maxItems"},
								   {"maxLength"},
								   {"maxProperties"},
								   {"maximum"},
								   {"minContains", HOLDS_VALUE, 2019},
								   {"minItems"},
								   {"minLength"},
								   {"minProperties"},
								   {"minimum"},
								   {"multipleOf"},
								   {"not", HOLDS_SCHEMAS},
								   {"oneOf", HOLDS_SCHEMAS},
								   {"pattern"},
								   {"patternProperties", HOLDS_NAMED_SCHEMAS},
								   {"prefixItems", HOLDS_SCHEMAS, 2020},
								   {"properties", HOLDS_NAMED_SCHEMAS},
								   {"propertyNames", HOLDS_SCHEMAS, 6},
								   {"required", HOLDS_SET},
								   {"then", HOLDS_SCHEMAS, 7},
								   {"type", HOLDS_SET},
								   {"unevaluatedItems", HOLDS_SCHEMAS, 2019},
								   {"unevaluatedProperties", HOLDS_SCHEMAS, 2019},
								   {"uniqueItems"}};

typedef struct Writer
{
	EtlJsonSchema *reader;
	StringInfoData out;
	List *schemas;		 /* of EtlJson; it grows as references are met */
	EtlIdMap *positions; /* of those, as text, by the address of the value */
} Writer;

static void write_schema(Writer *writer, const char *key, const EtlJson *json);

static int
compare_words(const void *word, const void *keyword)
{
	return strcmp(word, ((const Keyword *) keyword)->word);
}

static const Keyword *
find_keyword(const char *word)
{
	return bsearch(word, keywords, lengthof(keywords), sizeof(Keyword), compare_words);
}

/* Returns whether a member of a schema can limit its values. */
bool
etl_is_assertion_keyword(const char *word)
{
	return strcmp(word, "$ref") == 0 || find_keyword(word) != NULL;
}

/* Returns whether a member's name shows that its object is meant as a JSON Schema. */
bool
etl_is_schema_keyword(const char *word)
{
	return *word == '$' || strcmp(word, "title") == 0 || strcmp(word, "description") == 0 ||
		   strcmp(word, "default") == 0 || find_keyword(word) != NULL;
}

/* Returns a schema's position in "schemas" as text, and appends it if it is new. */
static const char *
position_of(Writer *writer, const EtlJson *json)
{
	void **slot = etl_id_map_slot(writer->positions, (uintptr_t) json->value);

	if (*slot == NULL)
	{
		*slot = psprintf("%d", list_length(writer->schemas));
		writer->schemas = lappend(writer->schemas, unconstify(EtlJson *, json));
	}
	return *slot;
}

/* Writes a schema's references, and returns whether it has any. */
static bool
write_references(Writer *writer, const EtlJson *json)
{
	static const char *const words[] = {"$ref", "$dynamicRef", "$recursiveRef"};
	bool found = false;

	for (size_t i = 0; i < lengthof(words); i++)
	{
		EtlJson ref = etl_json_member(json, words[i]);
		const EtlRefTarget *target;

		if (!etl_json_is(&ref, json_type_string))
			continue;
		if (!found)
			etl_json_open(&writer->out, "$ref", '[');
		found = true;
		target = etl_resolve_ref(writer->reader, &ref);
		if (target->json != NULL)
			etl_json_put_raw(&writer->out, NULL, position_of(writer, target->json));
		else
			etl_json_put_string(&writer->out, NULL, target->uri);
	}
	if (found)
		appendStringInfoChar(&writer->out, ']');
	return found;
}

static bool
is_true(const EtlJson *schema, const char *key)
{
	EtlJson member = etl_json_member(schema, key);

	return etl_json_is(&member, json_type_boolean) && etl_json_bool(&member);
}

/* Returns what draft 2020-12 calls a member of a schema, or NULL if it has no effect. */
static const char *
current_word(const EtlJson *member)
{
	const EtlJson *schema = member->parent;
	const char *word = member->key;

	if (strcmp(word, "items") == 0 && etl_json_is(member, json_type_array))
		return "prefixItems";
	if (strcmp(word, "additionalItems") == 0)
		return json_object_is_type(etl_json_member(schema, "items").value, json_type_array)
				   ? "items"
				   : NULL;
	if (strcmp(word, "maximum") == 0 && is_true(schema, "exclusiveMaximum"))
		return "exclusiveMaximum";
	if (strcmp(word, "minimum") == 0 && is_true(schema, "exclusiveMinimum"))
		return "exclusiveMinimum";
	if (etl_after_prefix(word, "exclusive") != NULL && etl_json_is(member, json_type_boolean))
		return NULL;
	return member->value != NULL || strcmp(word, "const") == 0 ? word : NULL;
}

/* Returns a list as JSON, sorted and without repeats. */
static const char *
set_text(const EtlJson *list)
{
	List *texts = NIL;

	for (int i = 0; i < etl_json_length(list); i++)
	{
		EtlJson item = etl_json_item(list, i);

		texts = lappend(texts, etl_json_text(&item));
	}
	return psprintf("[%s]", texts != NIL ? etl_join(etl_sorted_labels(texts), ",") : "");
}

static void
write_keyword(Writer *writer, const Keyword *keyword, const EtlJson *member)
{
	const char *word = current_word(member);

	if (word == NULL || writer->reader->draft < keyword->since)
		return;
	if (keyword->holds == HOLDS_SCHEMAS)
		write_schema(writer, word, member);
	else if (keyword->holds == HOLDS_NAMED_SCHEMAS && etl_json_is(member, json_type_object))
	{
		etl_json_open(&writer->out, word, '{');
		for (EtlJsonMembers m = etl_json_members(member); etl_json_next(&m);)
			write_schema(writer, m.member.key, &m.member);
		appendStringInfoChar(&writer->out, '}');
	}
	else if (keyword->holds == HOLDS_SET && etl_json_is(member, json_type_array))
		etl_json_put_raw(&writer->out, word, set_text(member));
	else
		etl_json_put_raw(&writer->out, word, etl_json_text(member));
}

/* Writes a schema's keywords in the order of the table, so that theirs changes no digest. */
static void
write_keywords(Writer *writer, const EtlJson *schema)
{
	uint64 present = 0;

	StaticAssertStmt(lengthof(keywords) <= 64, "each keyword needs a bit");
	for (EtlJsonMembers m = etl_json_members(schema); etl_json_next(&m);)
	{
		const Keyword *keyword = find_keyword(m.member.key);

		present |= keyword != NULL ? UINT64CONST(1) << (keyword - keywords) : 0;
	}
	for (const Keyword *keyword = keywords; present != 0; keyword++, present >>= 1)
	{
		if (present & 1)
		{
			EtlJson member = etl_json_member(schema, keyword->word);

			write_keyword(writer, keyword, &member);
		}
	}
}

/* Writes a schema or a list of them under a key, which is NULL within a list. */
static void
write_schema(Writer *writer, const char *key, const EtlJson *json)
{
	StringInfo out = &writer->out;
	bool is_nullable;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (etl_json_is(json, json_type_array))
	{
		etl_json_open(out, key, '[');
		for (int i = 0; i < etl_json_length(json); i++)
		{
			EtlJson item = etl_json_item(json, i);

			write_schema(writer, NULL, &item);
		}
		appendStringInfoChar(out, ']');
		return;
	}
	if (!etl_json_is(json, json_type_object))
	{
		etl_json_put_raw(out, key, etl_json_text(json));
		return;
	}
	etl_json_open(out, key, '{');
	if ((is_nullable = is_true(json, "nullable")))
		appendStringInfoString(out, "\"anyOf\":[{\"type\":\"null\"},{");
	if (!write_references(writer, json) || !writer->reader->ref_stands_alone)
		write_keywords(writer, json);
	appendStringInfoString(out, is_nullable ? "}]}" : "}");
}

/*
 * Keeps the assertions of the schema that was read in a detail of the shape's root.  Call it
 * after the fields are built.
 */
void
etl_keep_assertions(EtlJsonSchema *reader, const EtlJson *json)
{
	Writer writer = {.reader = reader, .positions = etl_id_map_create()};

	reader->allows_missing_targets = true;
	initStringInfo(&writer.out);
	appendStringInfo(&writer.out, "{\"path\":\"%s\",\"schemas\":[", reader->root_path);
	position_of(&writer, json);
	for (int i = 0; i < list_length(writer.schemas); i++)
	{
		int start = writer.out.len;

		write_schema(&writer, NULL, list_nth(writer.schemas, i));
		etl_budget_charge(&reader->budget, json, writer.out.len - start);
	}
	appendStringInfoString(&writer.out, "]}");
	etl_field_set_detail(&reader->schema->shape->root, ETL_JSONSCHEMA_ASSERTIONS, writer.out.data);
}
