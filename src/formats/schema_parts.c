/* Builds the parts of a shape for the readers: types from their names, fields, and labels. */
#include "postgres.h"

#include <math.h>

#include "formats/schema_parts.h"
#include "formats/tables.h"
#include "miscadmin.h"

#define MAX_ARGUMENT_DIGITS 9

/*
 * Returns "type (note)", which is how a physical type is spelled with its annotation.  It
 * avoids psprintf(), which takes several times as long and at least 128 bytes.
 */
const char *
etl_annotated(const char *type, const char *note)
{
	char *text = palloc(strlen(type) + strlen(note) + sizeof(" ()"));

	stpcpy(stpcpy(stpcpy(stpcpy(text, type), " ("), note), ")");
	return text;
}

/*
 * Looks a name up in a table of types.  If it is there, sets *type and returns the table's own
 * copy of the name.  Otherwise returns NULL and leaves *type alone.
 */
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

/*
 * If the whole text is "word(1)" or "word(1, 2)", in round or square brackets, stores the
 * numbers and returns how many there are.  Otherwise returns 0.  Only the second may be
 * negative.
 */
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

/* Returns the highest decimal precision, not rounded down, that fits in this many signed bytes. */
double
etl_digits_in_bytes(int32 bytes)
{
	return (8.0 * bytes - 1) * log10(2.0);
}

/* Raises an error at this place if the type's size or scale is outside what the model allows. */
void
etl_check_type(const EtlJson *at, const EtlType *type)
{
	if (etl_type_problem(type) != NULL)
		etl_json_error(at, "the size of %s is out of range", etl_type_text(type));
}

/*
 * Adds and returns a field whose nullability is stated, with a copy of the name, which may be
 * NULL.
 *
 * The copy is for speed.  Encoding and hashing go over the names twice more, and names that are
 * scattered through a large JSON tree would miss the processor's cache each time.
 */
EtlField *
etl_add_stated_field(EtlShape *shape, EtlField *parent, const char *name, bool nullable)
{
	EtlField *field = etl_shape_add_field(shape, parent, name != NULL ? pstrdup(name) : NULL);

	field->nullability = nullable ? ETL_NULLABLE : ETL_NOT_NULL;
	return field;
}

/* Orders list cells that hold strings by their bytes in UTF-8. */
static int
compare_labels(const ListCell *a, const ListCell *b)
{
	CHECK_FOR_INTERRUPTS();
	return strcmp(etl_to_utf8(lfirst(a)), etl_to_utf8(lfirst(b)));
}

/*
 * Sorts a list of strings in place, removes repeats, and returns it.  The order is that of
 * their bytes in UTF-8, so it is the same on every server.
 */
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

/*
 * Raises an error at this place if the shape has constraints and two siblings share a name.  A
 * constraint names its fields by path, which would then be ambiguous.
 */
void
etl_check_key_paths(EtlShape *shape, const EtlJson *at)
{
	EtlMembers members = etl_members_of(shape, 0);
	ListCell *cell;

	if (shape->constraints == NIL)
		return;
	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);

		if (field->name != NULL && etl_members_find(&members, field->parent, field->name) != field)
			etl_json_error(at, "field %s stands twice", etl_field_path(field));
	}
}

/* Returns the source scope for the field ids of the table that has this id: a hash, never 0. */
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
