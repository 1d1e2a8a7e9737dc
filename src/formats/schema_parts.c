/* Types, labels and roots, for the readers of schemas that are written in JSON. */
#include "postgres.h"

#include <math.h>

#include "formats/json_cursor.h"
#include "formats/schema_parts.h"
#include "formats/tables.h"
#include "miscadmin.h"

#define MAX_ARGUMENT_DIGITS 9

/* psprintf() takes several times as long, and 128 bytes at least. */
const char *
etl_annotated(const char *type, const char *note)
{
	char *text = palloc(strlen(type) + strlen(note) + sizeof(" ()"));

	stpcpy(stpcpy(stpcpy(stpcpy(text, type), " ("), note), ")");
	return text;
}

const char *
etl_find_named_type(const EtlNamedType *table, const char *name, EtlType *type)
{
	for (; table->name != NULL; table++)
	{
		if (table->name[0] == name[0] && strcmp(table->name, name) == 0)
		{
			*type = etl_type_sized(table->kind, table->size);
			return table->name;
		}
	}
	return NULL;
}

int
etl_type_arguments(const char *text, const char *word, int32 arguments[2])
{
	size_t length = strlen(word);
	int count = 0;
	char close;

	if (strncmp(text, word, length) != 0 || (text[length] != '(' && text[length] != '['))
		return 0;
	text += length;
	close = *text == '(' ? ')' : ']';
	do
	{
		size_t sign;
		size_t digits;

		text += 1 + strspn(text + 1, " ");
		sign = count == 1 && *text == '-';
		digits = strspn(text + sign, "0123456789");
		if (digits == 0 || digits > MAX_ARGUMENT_DIGITS)
			return 0;
		arguments[count++] = (int32) strtol(text, NULL, 10);
		text += sign + digits;
		text += strspn(text, " ");
	} while (*text == ',' && count < 2);
	return text[0] == close && text[1] == '\0' ? count : 0;
}

double
etl_digits_in_bytes(int32 bytes)
{
	return (8.0 * bytes - 1) * log10(2.0);
}

void
etl_check_type(const EtlJson *at, const EtlType *type)
{
	if (etl_type_problem(type) != NULL)
		etl_json_error(at, "the size of %s is out of range", etl_type_text(type));
}

/*
 * Encoding and hashing go over the names twice more.  Scattered through a large
 * tree, each would miss the processor's cache every time; copies lie together.
 */
EtlField *
etl_add_stated_field(EtlShape *shape, EtlField *parent, const char *name, bool nullable)
{
	EtlField *field = etl_shape_add_field(shape, parent, name != NULL ? pstrdup(name) : NULL);

	field->nullability = nullable ? ETL_NULLABLE : ETL_NOT_NULL;
	return field;
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	CHECK_FOR_INTERRUPTS();
	return strcmp(etl_to_utf8(lfirst(a)), etl_to_utf8(lfirst(b)));
}

List *
etl_sorted_labels(List *labels)
{
	int kept = 0;
	ListCell *cell;

	list_sort(labels, compare_labels);
	foreach(cell, labels)
	{
		if (kept == 0 || strcmp(list_nth(labels, kept - 1), lfirst(cell)) != 0)
			lfirst(list_nth_cell(labels, kept++)) = lfirst(cell);
	}
	return list_truncate(labels, kept);
}

void
etl_check_key_paths(EtlShape *shape, const EtlJson *at)
{
	EtlMembers members = etl_members_of(shape, 0);
	ListCell *cell;

	foreach(cell, shape->constraints != NIL ? shape->fields : NIL)
	{
		const EtlField *field = lfirst(cell);

		if (field->name != NULL && etl_members_find(&members, field->parent, field->name) != field)
			etl_json_error(at, "field %s stands twice", etl_field_path(field));
	}
}

uint64
etl_scope_of_table(const char *id)
{
	const char *utf8 = etl_to_utf8(id);
	EtlHash hash = etl_hash((EtlBytes){utf8, strlen(utf8)});
	uint64 scope = 0;

	for (size_t i = 0; i < sizeof(scope); i++)
		scope = scope << 8 | hash.bytes[i];
	return scope | 1;
}

bool
etl_json_says(const EtlJson *object, const char *key, const char *word)
{
	EtlJsonValue *member = NULL;

	return json_object_object_get_ex(object->value, key, &member) &&
		   json_object_is_type(member, json_type_string) &&
		   strcmp(json_object_get_string(member), word) == 0;
}

EtlJson *
etl_json_keep(EtlJson json)
{
	EtlJson *copy = palloc(sizeof(EtlJson));

	*copy = json;
	return copy;
}

EtlJson
etl_json_embedded(const EtlJson *string, const char *what)
{
	const char *utf8 = etl_to_utf8(etl_json_string(string));

	return etl_json_parse_bounded((EtlBytes){utf8, strlen(utf8)}, what, ETL_BAD_DOCUMENT);
}

EtlJson
etl_reading_registered(const EtlReading *reading)
{
	EtlJson json = etl_reading_json(reading);
	EtlJson text = {.parent = &json, .key = "schema"};

	json_object_object_get_ex(json.value, text.key, &text.value);
	if (!etl_json_is(&text, json_type_string) ||
		json_object_object_get_ex(json.value, "type", NULL))
		return json;
	return etl_json_embedded(&text, psprintf("%s schema in a registry's answer", reading->format));
}

void
etl_read_top(EtlParsedSchema *schema, EtlTopReader read, void *state, const EtlJson *json)
{
	EtlShape *shape = schema->shape;
	EtlShape empty = *shape;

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
