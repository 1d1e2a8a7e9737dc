/*
 * Which Avro types match, by "Schema Resolution" in Avro's specification.
 *
 * Avro resolves base types and names, and the reader keeps both in the physical type: "long",
 * "shop.Order" or "fixed[8] shop.Money", followed by any logical type in parentheses.
 */
#include "postgres.h"

#include "diff/resolve.h"
#include "model/format_details.h"

/* A number is promoted to any later one. */
typedef enum Base
{
	BASE_INT,
	BASE_LONG,
	BASE_FLOAT,
	BASE_DOUBLE,
	BASE_STRING,
	BASE_BYTES,
	BASE_NULL,
	BASE_BOOLEAN,
	BASE_ARRAY,
	BASE_MAP,
	BASE_UNION,
	BASE_FIXED,
	BASE_ENUM,
	BASE_RECORD,
	NOT_AVRO
} Base;

static Base
base_of(const EtlField *field)
{
	static const char *const words[] = {"int",	"long",	   "float", "double", "string", "bytes",
										"null", "boolean", "array", "map",	  "union",	"fixed"};
	const char *physical = field->physical_type != NULL ? field->physical_type : "";
	size_t length = strcspn(physical, " [");

	if (field->type.kind == ETL_TYPE_STRUCT || field->type.kind == ETL_TYPE_REFERENCE)
		return BASE_RECORD;
	if (field->type.kind == ETL_TYPE_ENUM)
		return BASE_ENUM;
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (strlen(words[i]) == length && strncmp(words[i], physical, length) == 0)
			return (Base) i;
	}
	return NOT_AVRO;
}

/* Returns a named type's full name, or NULL if it has none or that was not recorded. */
static const char *
full_name(const EtlField *field)
{
	const char *name = field->physical_type;

	if (field->parent == NULL)
		return etl_field_detail(field, ETL_AVRO_NAME);
	if (base_of(field) != BASE_FIXED)
		return base_of(field) > BASE_FIXED ? name : NULL;
	name = strchr(name, ' ');
	return name != NULL ? pnstrdup(name + 1, strcspn(name + 1, " ")) : NULL;
}

static const char *
simple_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot != NULL ? dot + 1 : name;
}

/*
 * Returns whether a shape was read from Avro.  Release 0.1.0 left no mark of that, so its shapes
 * are told by what they state and by their physical types.
 */
bool
etl_is_avro_shape(const EtlShape *shape)
{
	ListCell *cell;

	if (etl_field_detail(&shape->root, ETL_AVRO_NAME) != NULL)
		return true;
	if (shape->unstated != (ETL_ALL_FACETS & ~ETL_FACET(ETL_FACET_DEFAULTS)) ||
		shape->root.details != NIL)
		return false;
	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);

		/* These are what JSON Schema and Kafka Connect call their structs and enums. */
		if (base_of(field) == NOT_AVRO || etl_same_text(full_name(field), "object") ||
			etl_same_text(full_name(field), "struct") || etl_same_text(full_name(field), "string"))
			return false;
	}
	return true;
}

/* Returns the field that has the schema's own type: the root, or "value" if that is no record. */
const EtlField *
etl_avro_top(const EtlShape *shape)
{
	return etl_same_text(full_name(&shape->root), "") && shape->root.children != NIL
			   ? linitial(shape->root.children)
			   : &shape->root;
}

/* Returns the enclosing record that a reference stands for.  Any other field is returned itself. */
const EtlField *
etl_avro_definition(const EtlField *field)
{
	const EtlField *above = field;

	if (field->type.kind != ETL_TYPE_REFERENCE)
		return field;
	while (above->parent != NULL && (above->type.kind != ETL_TYPE_STRUCT ||
									 !etl_same_text(above->physical_type, field->physical_type)))
		above = above->parent;
	return above;
}

/* Returns a field's type for a message, with its Avro name or base type where that says more. */
const char *
etl_avro_type_text(const EtlField *field)
{
	if (full_name(field) == NULL)
		return etl_type_text(&field->type);
	return base_of(field) == BASE_FIXED ? field->physical_type : full_name(field);
}

static bool
names_match(const EtlField *written, const EtlField *read)
{
	const char *from = full_name(written);
	const char *to = full_name(read);
	const char *aliases = etl_field_detail(read, ETL_AVRO_ALIASES);
	ListCell *cell;

	if (from == NULL || to == NULL || strcmp(simple_name(from), simple_name(to)) == 0)
		return true;
	if (aliases != NULL)
		return strstr(aliases, psprintf(" %s ", from)) != NULL;

	/* Release 0.1.0 kept a type's aliases only in a union. */
	if (read->parent == NULL || read->parent->type.kind != ETL_TYPE_UNION)
		return false;
	foreach(cell, read->aliases)
	{
		if (strcmp(lfirst(cell), simple_name(from)) == 0)
			return true;
	}
	return false;
}

/* Returns whether two types that are no unions match.  What is inside them is not compared. */
bool
etl_avro_types_match(const EtlField *written, const EtlField *read)
{
	Base from = base_of(written);
	Base to = base_of(read);

	if (from <= BASE_DOUBLE)
		return to >= from && to <= BASE_DOUBLE;
	if (from <= BASE_BYTES)
		return to == BASE_STRING || to == BASE_BYTES;
	if (from != to || (from == BASE_FIXED && strncmp(written->physical_type, read->physical_type,
													 strcspn(read->physical_type, " ")) != 0))
		return false;
	return names_match(etl_avro_definition(written), etl_avro_definition(read));
}

static bool
is_same_type(const EtlField *written, const EtlField *read)
{
	return base_of(written) == base_of(read) &&
		   etl_same_text(full_name(written), full_name(read)) &&
		   etl_avro_types_match(written, read);
}

/*
 * Returns the branch of the reader's union that reads a type: the one of the same type, or else the
 * first that matches.  Returns NULL if there is none.
 */
const EtlField *
etl_avro_branch(const EtlField *written, const EtlField *read)
{
	const EtlField *first = NULL;
	ListCell *cell;

	/* Most branches keep their place. */
	if (written->position >= 1 && written->position <= list_length(read->children) &&
		is_same_type(written, list_nth(read->children, written->position - 1)))
		return list_nth(read->children, written->position - 1);
	foreach(cell, read->children)
	{
		if (is_same_type(written, lfirst(cell)))
			return lfirst(cell);
		if (first == NULL && etl_avro_types_match(written, lfirst(cell)))
			first = lfirst(cell);
	}
	return first;
}

/* Returns whether a logical type gives a field's base type another meaning. */
static bool
has_logical_type(const EtlField *field)
{
	EtlTypeKind kind = field->type.kind;

	return kind == ETL_TYPE_DECIMAL || (kind >= ETL_TYPE_DATE && kind <= ETL_TYPE_UUID);
}

/*
 * Returns whether two types that match give the same bytes different meanings, as milliseconds and
 * microseconds do.  Avro converts nothing between logical types.
 */
bool
etl_avro_misreads(const EtlField *written, const EtlField *read)
{
	const EtlType *from = &written->type;
	const EtlType *to = &read->type;

	if ((from->kind == ETL_TYPE_DECIMAL && to->kind == ETL_TYPE_STRING) ||
		(from->kind == ETL_TYPE_STRING && to->kind == ETL_TYPE_DECIMAL))
		return true;
	if (!has_logical_type(written) || !has_logical_type(read))
		return false;
	if (from->kind == ETL_TYPE_DECIMAL && to->kind == ETL_TYPE_DECIMAL)
		return from->scale != to->scale || (from->size < 0) != (to->size < 0);
	return !etl_type_equal(from, to);
}
