/* Arrow's types, the tree of Arrow fields that the decoders build, and its mapping to the model. */
#include "postgres.h"

#include "formats/arrow.h"
#include "formats/json_cursor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define WHAT "Arrow schema"

/* Arrow counts a map's entries and a run's ends and values as fields, which the model does not. */
#define MAX_FIELDS_PER_FIELD 4

const EtlArrowType etl_arrow_types[] = {
	{"string", ETL_ARROW_UTF8, 0, ETL_TYPE_STRING, ETL_UNBOUNDED},
	{"large_string", ETL_ARROW_LARGE_UTF8, 0, ETL_TYPE_STRING, ETL_UNBOUNDED},
	{"string_view", ETL_ARROW_UTF8_VIEW, 0, ETL_TYPE_STRING, ETL_UNBOUNDED},
	{"int8", ETL_ARROW_INT, 8, ETL_TYPE_INT, 8},
	{"int16", ETL_ARROW_INT, 16, ETL_TYPE_INT, 16},
	{"int32", ETL_ARROW_INT, 32, ETL_TYPE_INT, 32},
	{"int64", ETL_ARROW_INT, 64, ETL_TYPE_INT, 64},
	{"int128", ETL_ARROW_INT, 128, ETL_TYPE_INT, 128}, /* only Polars writes it */
	{"uint8", ETL_ARROW_INT, -8, ETL_TYPE_UINT, 8},
	{"uint16", ETL_ARROW_INT, -16, ETL_TYPE_UINT, 16},
	{"uint32", ETL_ARROW_INT, -32, ETL_TYPE_UINT, 32},
	{"uint64", ETL_ARROW_INT, -64, ETL_TYPE_UINT, 64},
	{"uint128", ETL_ARROW_INT, -128, ETL_TYPE_UINT, 128},
	{"halffloat", ETL_ARROW_FLOAT, 0, ETL_TYPE_FLOAT, 16},
	{"float", ETL_ARROW_FLOAT, 1, ETL_TYPE_FLOAT, 32},
	{"double", ETL_ARROW_FLOAT, 2, ETL_TYPE_FLOAT, 64},
	{"bool", ETL_ARROW_BOOL, 0, ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
	{"null", ETL_ARROW_NULL, 0, ETL_TYPE_NULL, ETL_UNBOUNDED},
	{"binary", ETL_ARROW_BINARY, 0, ETL_TYPE_BINARY, ETL_UNBOUNDED},
	{"large_binary", ETL_ARROW_LARGE_BINARY, 0, ETL_TYPE_BINARY, ETL_UNBOUNDED},
	{"binary_view", ETL_ARROW_BINARY_VIEW, 0, ETL_TYPE_BINARY, ETL_UNBOUNDED},
	{"fixed_size_binary", ETL_ARROW_FIXED_BINARY, 0, ETL_TYPE_FIXED_BINARY},
	{"decimal32", ETL_ARROW_DECIMAL, 32, ETL_TYPE_DECIMAL},
	{"decimal64", ETL_ARROW_DECIMAL, 64, ETL_TYPE_DECIMAL},
	{"decimal128", ETL_ARROW_DECIMAL, 128, ETL_TYPE_DECIMAL},
	{"decimal256", ETL_ARROW_DECIMAL, 256, ETL_TYPE_DECIMAL},
	{"date32[day]", ETL_ARROW_DATE, 0, ETL_TYPE_DATE, ETL_UNBOUNDED},
	{"date64[ms]", ETL_ARROW_DATE, 1, ETL_TYPE_DATE, ETL_UNBOUNDED},
	{"time32[s]", ETL_ARROW_TIME, 0, ETL_TYPE_TIME, 0},
	{"time32[ms]", ETL_ARROW_TIME, 1, ETL_TYPE_TIME, 3},
	{"time64[us]", ETL_ARROW_TIME, 2, ETL_TYPE_TIME, 6},
	{"time64[ns]", ETL_ARROW_TIME, 3, ETL_TYPE_TIME, 9},
	/* The zone, if any, stands before the closing bracket. */
	{"timestamp[s", ETL_ARROW_TIMESTAMP, 0, ETL_TYPE_TIMESTAMP, 0},
	{"timestamp[ms", ETL_ARROW_TIMESTAMP, 1, ETL_TYPE_TIMESTAMP, 3},
	{"timestamp[us", ETL_ARROW_TIMESTAMP, 2, ETL_TYPE_TIMESTAMP, 6},
	{"timestamp[ns", ETL_ARROW_TIMESTAMP, 3, ETL_TYPE_TIMESTAMP, 9},
	{"duration[s]", ETL_ARROW_DURATION, 0, ETL_TYPE_INTERVAL, 0},
	{"duration[ms]", ETL_ARROW_DURATION, 1, ETL_TYPE_INTERVAL, 3},
	{"duration[us]", ETL_ARROW_DURATION, 2, ETL_TYPE_INTERVAL, 6},
	{"duration[ns]", ETL_ARROW_DURATION, 3, ETL_TYPE_INTERVAL, 9},
	{"month_interval", ETL_ARROW_INTERVAL, 0, ETL_TYPE_INTERVAL, 6, "year to month"},
	{"day_time_interval", ETL_ARROW_INTERVAL, 1, ETL_TYPE_INTERVAL, 3, "day to second"},
	{"month_day_nano_interval", ETL_ARROW_INTERVAL, 2, ETL_TYPE_INTERVAL, 9},
	{"list", ETL_ARROW_LIST, 0, ETL_TYPE_LIST, ETL_UNBOUNDED},
	{"large_list", ETL_ARROW_LARGE_LIST, 0, ETL_TYPE_LIST, ETL_UNBOUNDED},
	{"list_view", ETL_ARROW_LIST_VIEW, 0, ETL_TYPE_LIST, ETL_UNBOUNDED},
	{"large_list_view", ETL_ARROW_LARGE_LIST_VIEW, 0, ETL_TYPE_LIST, ETL_UNBOUNDED},
	{"fixed_size_list", ETL_ARROW_FIXED_LIST, 0, ETL_TYPE_FIXED_LIST},
	{"map", ETL_ARROW_MAP, 0, ETL_TYPE_MAP, ETL_UNBOUNDED},
	{"struct", ETL_ARROW_STRUCT, 0, ETL_TYPE_STRUCT, ETL_UNBOUNDED},
	{"sparse_union", ETL_ARROW_UNION, 0, ETL_TYPE_UNION, ETL_UNBOUNDED},
	{"dense_union", ETL_ARROW_UNION, 1, ETL_TYPE_UNION, ETL_UNBOUNDED},
	{"run_end_encoded", ETL_ARROW_RUN_END, 0, ETL_TYPE_ANY, ETL_UNBOUNDED},
	{NULL}};

static const EtlNamedType extensions[] = {{"arrow.uuid", ETL_TYPE_UUID, ETL_UNBOUNDED},
										  {"arrow.json", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {"arrow.bool8", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										  {"arrow.parquet.variant", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {"parquet.variant", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {NULL}};

/* Returns the type of this kind and variant, or NULL if there is none. */
const EtlArrowType *
etl_arrow_type(EtlArrowKind kind, int32 variant)
{
	for (const EtlArrowType *type = etl_arrow_types; type->name != NULL; type++)
	{
		if (type->kind == kind && type->variant == variant)
			return type;
	}
	return NULL;
}

/* Returns the integer type of this width and sign, or NULL if there is none. */
const EtlArrowType *
etl_arrow_int_type(int32 bits, bool is_signed)
{
	return bits > 0 ? etl_arrow_type(ETL_ARROW_INT, is_signed ? bits : -bits) : NULL;
}

/* Returns the root of a new, empty tree of fields. */
EtlArrowField *
etl_arrow_root(void)
{
	EtlArrowField *root = palloc0(sizeof(EtlArrowField));

	root->root = root;
	return root;
}

/*
 * Appends a child that has no type yet to "parent", and returns it.  The name is not copied.
 *
 * Raises an error once the tree is so deep or large that its shape must pass the model's
 * limits.  The exact limits are applied later, when the shape is built.
 */
EtlArrowField *
etl_arrow_add_child(EtlArrowField *parent, const char *name, bool nullable)
{
	EtlArrowField *field = palloc0(sizeof(EtlArrowField));

	Assert(parent->root != NULL);
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	if (parent->depth >= MAX_FIELDS_PER_FIELD * ETL_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is nested more than %d levels deep", ETL_MAX_DEPTH),
				errdetail("The limit is passed within field \"%s\".",
						  ((EtlArrowField *) llast(parent->root->children))->name));
	if (++parent->root->descendants > MAX_FIELDS_PER_FIELD * ETL_MAX_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema has more than %d fields", ETL_MAX_FIELDS));
	field->name = name;
	field->nullability = nullable ? ETL_NULLABLE : ETL_NOT_NULL;
	field->root = parent->root;
	field->depth = parent->depth + 1;
	parent->children = lappend(parent->children, field);
	return field;
}

/*
 * Keeps a pair of a field's metadata if it describes an extension type or the labels of a
 * Polars Enum, and ignores any other.  The caller must have set the field's type.
 */
void
etl_arrow_note_metadata(EtlArrowField *field, EtlBytes key, const EtlRegion *value)
{
	if (etl_bytes_are(key, "ARROW:extension:name") && field->type != NULL)
		field->extension = etl_region_text(value);
	else if (etl_bytes_are(key, "ARROW:extension:metadata"))
		field->extension_metadata = *value;
	else if (etl_bytes_are(key, "_PL_ENUM_VALUES") || etl_bytes_are(key, "_PL_ENUM_VALUES2"))
		field->enum_labels = *value;
}

/*
 * Returns the labels of a Polars Enum.  The text has each one as its length in bytes, a
 * semicolon and the label.  "field" is only for errors.
 */
static List *
read_enum_labels(const EtlField *field, const EtlRegion *text)
{
	const char *data = text->bytes.data;
	int64 end = (int64) text->bytes.length;
	List *labels = NIL;

	for (int64 at = 0; at < end;)
	{
		int64 length = 0;
		EtlRegion label;

		CHECK_FOR_INTERRUPTS();
		while (at < end && length <= end && isdigit((unsigned char) data[at]))
			length = length * 10 + (data[at++] - '0');
		if (at == end || data[at++] != ';' || length > end - at)
			etl_field_error(WHAT, field, "the labels of its Polars enum are damaged");
		label = etl_region_part(text, at, length);
		labels = etl_append_text(labels, etl_region_text(&label));
		at += length;
	}
	return labels;
}

/* Adds a child to a field of the model, with the nullability and type of an Arrow field. */
static void
map_child(EtlParsedSchema *schema, EtlField *parent, const char *name, const EtlArrowField *arrow)
{
	EtlField *child = etl_shape_add_field(schema->shape, parent, name);

	child->nullability = arrow->nullability;
	etl_arrow_map_type(schema, child, arrow);
}

/* Raises an error unless the Arrow field has exactly this many children. */
static void
require_children(const EtlField *field, const EtlArrowField *arrow, int count)
{
	if (list_length(arrow->children) != count)
		etl_field_error(WHAT, field,
						psprintf("it has %d children, and type %s takes %d",
								 list_length(arrow->children), field->physical_type, count));
}

/* Returns true if the Arrow field has a known type of this kind. */
static bool
is_kind(const EtlArrowField *arrow, EtlArrowKind kind)
{
	return arrow->type != NULL && arrow->type->kind == kind;
}

/* Gives a map of the model its key and value, from Arrow's struct of entries. */
static void
map_entries(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *entries)
{
	if (!is_kind(entries, ETL_ARROW_STRUCT) || list_length(entries->children) != 2)
		etl_field_error(WHAT, field, "the entries of a map must be a struct of two fields");
	map_child(schema, field, NULL, linitial(entries->children));
	map_child(schema, field, NULL, lsecond(entries->children));
	((EtlField *) linitial(field->children))->nullability = ETL_NOT_NULL;
}

/* Adds each child of the Arrow field, under its own name, to the field of the model. */
static void
map_members(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *arrow)
{
	ListCell *cell;

	foreach(cell, arrow->children)
		map_child(schema, field, ((EtlArrowField *) lfirst(cell))->name, lfirst(cell));
}

/* Adds the children that the field's logical type calls for, after checking their number. */
static void
map_children(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *arrow)
{
	EtlNesting nesting = etl_type_nesting(&field->type);

	if (nesting != ETL_HAS_MEMBERS)
		require_children(field, arrow, nesting != ETL_SCALAR);
	if (nesting == ETL_HAS_MEMBERS)
		map_members(schema, field, arrow);
	else if (nesting == ETL_HAS_ELEMENT)
		map_child(schema, field, NULL, linitial(arrow->children));
	else if (nesting == ETL_HAS_ENTRIES)
		map_entries(schema, field, linitial(arrow->children));
}

/*
 * Gives a run-end encoded field the type of its values.  Only the physical type shows the
 * encoding.
 */
static void
map_run_end_encoded(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *arrow)
{
	const EtlArrowField *ends;

	field->physical_type = arrow->type->name;
	require_children(field, arrow, 2);
	ends = linitial(arrow->children);
	if (!is_kind(ends, ETL_ARROW_INT) || is_kind(lsecond(arrow->children), ETL_ARROW_RUN_END))
		etl_field_error(WHAT, field, "run_end_encoded needs integer run ends, and plain values");
	etl_arrow_map_type(schema, field, lsecond(arrow->children));
	field->physical_type = psprintf("run_end_encoded<run_ends: %s, values: %s>", ends->type->name,
									field->physical_type);
}

/* Sets the field's logical and physical type from the Arrow type, without children or extension. */
static void
map_storage(EtlField *field, const EtlArrowField *arrow)
{
	const EtlArrowType *type = arrow->type;

	Assert(type != NULL);
	field->type = (EtlType){.kind = type->logical, .size = type->size, .name = type->units};
	field->physical_type = type->name;
	if (type->kind == ETL_ARROW_DECIMAL)
	{
		field->type = etl_type_decimal(arrow->size, arrow->scale);
		field->physical_type = psprintf("%s(%d, %d)", type->name, arrow->size, arrow->scale);
		etl_check_field_type(WHAT, field);
	}
	else if (type->kind == ETL_ARROW_FIXED_BINARY || type->kind == ETL_ARROW_FIXED_LIST)
	{
		field->type.size = arrow->size;
		field->physical_type = psprintf("%s[%d]", type->name, arrow->size);
		etl_check_field_type(WHAT, field);
	}
	else if (type->kind == ETL_ARROW_TIMESTAMP && arrow->zone != NULL && *arrow->zone != '\0')
	{
		field->type.kind = ETL_TYPE_TIMESTAMPTZ;
		field->physical_type = psprintf("%s, tz=%s]", type->name, arrow->zone);
	}
	else if (type->kind == ETL_ARROW_TIMESTAMP)
		field->physical_type = psprintf("%s]", type->name);
	else if (type->logical == ETL_TYPE_STRING && arrow->enum_labels.what != NULL)
	{
		field->type = etl_type(ETL_TYPE_ENUM);
		field->type.labels = read_enum_labels(field, &arrow->enum_labels);
	}
}

/*
 * Returns true if "storage" is a valid storage type for the extension whose logical type is
 * "type".
 */
static bool
can_store(const EtlType *storage, const EtlType *type)
{
	switch (type->kind)
	{
		case ETL_TYPE_UUID:
			/* Polars has no bytes of a fixed size. */
			return storage->kind == ETL_TYPE_BINARY ||
				   (storage->kind == ETL_TYPE_FIXED_BINARY && storage->size == 16);
		case ETL_TYPE_BOOLEAN:
			return storage->kind == ETL_TYPE_INT && storage->size == 8;
		default:
			return storage->kind == ETL_TYPE_STRING || storage->kind == ETL_TYPE_STRUCT;
	}
}

/*
 * If the name is a known extension type and "storage" is NULL or valid for it, sets *type to
 * its logical type and returns true.  Otherwise leaves *type alone.  The two may point to the
 * same type.
 */
bool
etl_arrow_extension_type(const char *name, const EtlType *storage, EtlType *type)
{
	EtlType named;

	if (!etl_find_named_type(extensions, name, &named) ||
		(storage != NULL && !can_store(storage, &named)))
		return false;
	*type = named;
	return true;
}

/*
 * Returns the name that an "arrow.opaque" type has in the system that it comes from, or the
 * extension's own name if the document does not give that.
 */
static const char *
opaque_name(const EtlArrowField *arrow)
{
	MemoryContext scratch, caller;
	EtlJson metadata;
	const char *name;

	if (arrow->extension_metadata.what == NULL)
		return arrow->opaque_name != NULL ? arrow->opaque_name : arrow->extension;

	/* Any number of fields can share one text, so its tree must not be kept for each. */
	scratch = etl_json_cursor_context();
	caller = MemoryContextSwitchTo(scratch);
	etl_region_require_text(&arrow->extension_metadata);
	metadata =
		etl_json_parse_bounded(arrow->extension_metadata.bytes,
							   psprintf("metadata of field \"%s\"", arrow->name), ETL_BAD_DOCUMENT);
	name = MemoryContextStrdup(caller, etl_json_need_string(&metadata, "type_name"));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return name;
}

/*
 * Replaces the field's storage type with the logical type of its extension.  An unknown or
 * invalid extension keeps its storage type, or is opaque if it has none, and adds a limitation.
 */
static void
map_extension(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *arrow)
{
	Assert(arrow->extension != NULL);
	if (etl_arrow_extension_type(arrow->extension, arrow->type != NULL ? &field->type : NULL,
								 &field->type))
		return;
	if (strcmp(arrow->extension, "arrow.opaque") == 0)
		field->type = etl_type_named(ETL_TYPE_OPAQUE, opaque_name(arrow));
	else if (arrow->type == NULL)
	{
		field->type = etl_type_named(ETL_TYPE_OPAQUE, arrow->extension);
		etl_schema_add_limitation(schema, "An unknown type is read as opaque.");
	}
	else
		etl_schema_add_limitation(schema, ETL_UNKNOWN_EXTENSION);
}

/*
 * Gives a field of the model the logical type, physical type and children of an Arrow field.
 * The field's own name and nullability are left to the caller.
 */
void
etl_arrow_map_type(EtlParsedSchema *schema, EtlField *field, const EtlArrowField *arrow)
{
	check_stack_depth();
	if (is_kind(arrow, ETL_ARROW_RUN_END))
		map_run_end_encoded(schema, field, arrow);
	else if (arrow->type != NULL)
	{
		EtlTypeKind stored;

		map_storage(field, arrow);
		stored = field->type.kind;
		if (arrow->extension != NULL)
			map_extension(schema, field, arrow);
		/* If the extension replaced the type, as a variant does, its storage's children are hidden.
		 */
		if (field->type.kind == stored)
			map_children(schema, field, arrow);
	}
	else
		map_extension(schema, field, arrow);

	if (arrow->extension != NULL)
		field->physical_type = arrow->type != NULL
								   ? etl_annotated(field->physical_type, arrow->extension)
								   : arrow->extension;
	if (arrow->index_type != NULL)
		field->physical_type =
			psprintf("dictionary<values=%s, indices=%s, ordered=%d>", field->physical_type,
					 arrow->index_type->name, arrow->is_ordered);
}

/* Adds the children of an Arrow tree's root to the schema, as its top-level fields. */
void
etl_arrow_map_schema(EtlParsedSchema *schema, const EtlArrowField *root)
{
	Assert(root->root == root);
	map_members(schema, &schema->shape->root, root);
}
