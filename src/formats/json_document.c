/* Finds the schema in a JSON document, and reads it into the root of a shape. */
#include "postgres.h"

#include "formats/json_cursor.h"
#include "formats/json_document.h"
#include "formats/schema_parts.h"

#define MAX_REFERENCES 1000

/*
 * Returns true if the value is an object whose member "key" is this string.  Never raises an
 * error.
 */
bool
etl_json_member_equals(const EtlJson *object, const char *key, const char *word)
{
	EtlJsonValue *member = NULL;

	return json_object_object_get_ex(object->value, key, &member) &&
		   json_object_is_type(member, json_type_string) &&
		   strcmp(json_object_get_string(member), word) == 0;
}

/*
 * Returns a palloc'd copy of an EtlJson, which can be the parent of values that outlive the
 * caller.  Its own parents are not copied.
 */
EtlJson *
etl_json_keep(EtlJson json)
{
	EtlJson *copy = palloc(sizeof(EtlJson));

	*copy = json;
	return copy;
}

/* Parses the JSON that a JSON string holds, and returns its root.  "what" names it in errors. */
EtlJson
etl_json_embedded(const EtlJson *string, const char *what)
{
	const char *utf8 = etl_to_utf8(etl_json_string(string));

	return etl_json_parse_bounded((EtlBytes){utf8, strlen(utf8)}, what, ETL_BAD_DOCUMENT);
}

/*
 * Parses the document as JSON and returns it.  If it is a schema registry's answer, which has
 * the schema as a string in "schema", returns that schema parsed instead.  "references" then gets
 * an EtlJson for each of the answer's references that has a "schema" too, with its name as the key.
 */
EtlJson
etl_reading_unwrap_registry(const EtlReading *reading, List **references)
{
	EtlJson json = etl_reading_json(reading);
	EtlJson text = {.parent = &json, .key = "schema"};
	EtlJson listed;

	*references = NIL;
	json_object_object_get_ex(json.value, text.key, &text.value);
	if (!etl_json_is(&text, json_type_string) ||
		json_object_object_get_ex(json.value, "type", NULL))
		return json;
	listed = etl_json_member(&json, "references");
	for (int i = 0; etl_json_is(&listed, json_type_array) && i < etl_json_length(&listed); i++)
	{
		EtlJson reference = etl_json_item(&listed, i);
		EtlJson schema = etl_json_member(&reference, "schema");
		EtlJson name;

		if (schema.value == NULL)
			continue;
		if (list_length(*references) == MAX_REFERENCES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a registry's answer has more than %d references", MAX_REFERENCES));
		name = etl_json_require(&reference, "name");
		*references =
			lappend(*references,
					etl_json_keep(etl_json_embedded(&schema, pstrdup(etl_json_string(&name)))));
	}
	return etl_json_embedded(&text, psprintf("%s schema in a registry's answer", reading->format));
}

/*
 * Fills the schema's empty shape by calling "read" on its root.  If the type turns out to be no
 * struct, starts again and reads it into a single field named "value".  So "read" may run
 * twice.
 */
void
etl_read_root(EtlParsedSchema *schema, EtlRootReader read, void *state, const EtlJson *json)
{
	EtlShape *shape = schema->shape;
	EtlShape empty = *shape;

	Assert(shape->fields == NIL);
	read(state, &shape->root, json);
	if (shape->root.type.kind != ETL_TYPE_STRUCT)
	{
		*shape = empty;
		read(state, etl_add_stated_field(shape, &shape->root, "value", false), json);
	}
	/* These describe a column, and a table has none of them. */
	shape->root.nullability = empty.root.nullability;
	shape->root.physical_type = NULL;
	shape->root.expression = NULL;
}
