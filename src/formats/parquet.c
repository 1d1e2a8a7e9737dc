/*
 * The reader of the format "parquet".  It builds fields from the tree of nodes in a file's
 * footer, and refines their types with the Arrow schema that some writers add.
 */
#include "postgres.h"

#include "common/base64.h"
#include "formats/arrow.h"
#include "formats/formats.h"
#include "formats/frames.h"
#include "formats/parquet.h"
#include "miscadmin.h"
#include "model/format_details.h"

static void read_type(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node);

/*
 * Keeps the node's field id, if any.  Ids compare only within one table, and a file does not
 * name its table, so the schema also gets a limitation.
 */
static void
read_id(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	if (node->field_id < 0)
		return;
	field->source_id = (uint32) node->field_id + 1;
	etl_field_set_detail(field, "parquet.field_id", psprintf("%d", node->field_id));
	etl_schema_add_limitation(schema, "Without the table's id, a rename cannot be told.");
}

/* Adds and returns a list's element, which is not null and has the node's type. */
static EtlField *
add_required_element(EtlParsedSchema *schema, EtlField *parent, const EtlParquetNode *node)
{
	EtlField *child = etl_add_stated_field(schema->shape, parent, NULL, false);

	read_type(schema, child, node);
	return child;
}

/*
 * Adds and returns the field for a node.  A repeated node outside a LIST or MAP becomes a list
 * in which neither the list nor an element can be null.
 */
static EtlField *
add_field(EtlParsedSchema *schema, EtlField *parent, const char *name, const EtlParquetNode *node)
{
	EtlField *field =
		etl_add_stated_field(schema->shape, parent, name, node->repetition == ETL_PARQUET_OPTIONAL);

	read_id(schema, field, node);
	if (node->repetition == ETL_PARQUET_REPEATED)
	{
		field->type = etl_type(ETL_TYPE_LIST);
		field->physical_type = "repeated";
		add_required_element(schema, field, node);
	}
	else
		read_type(schema, field, node);
	return field;
}

/* Returns the one repeated child that a LIST or MAP node must have, or raises an error. */
static const EtlParquetNode *
repeated_child(const EtlField *field, const EtlParquetNode *node)
{
	const EtlParquetNode *child =
		list_length(node->children) == 1 ? linitial(node->children) : NULL;

	if (child == NULL || child->repetition != ETL_PARQUET_REPEATED)
		etl_field_error(ETL_PARQUET_FILE, field,
						"a LIST or MAP must hold exactly one field, which is repeated");
	return child;
}

/*
 * Returns true if a LIST's repeated child is itself the element, as in the two-level lists of
 * old writers, and false if it only wraps the element.  These are the format's own
 * compatibility rules.
 */
static bool
is_element(const EtlParquetNode *repeated, const EtlParquetNode *list)
{
	return list_length(repeated->children) != 1 ||
		   ((EtlParquetNode *) linitial(repeated->children))->repetition == ETL_PARQUET_REPEATED ||
		   strcmp(repeated->name, "array") == 0 ||
		   etl_same_text(etl_after_prefix(repeated->name, list->name), "_tuple");
}

/* Adds the element of a LIST node to the field. */
static void
read_list(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	const EtlParquetNode *repeated = repeated_child(field, node);

	if (is_element(repeated, node))
		read_id(schema, add_required_element(schema, field, repeated), repeated);
	else
		add_field(schema, field, NULL, linitial(repeated->children));
}

/*
 * Adds the key and value of a MAP node to the field.  A map without values becomes a list of
 * keys.
 */
static void
read_map(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	const List *parts = repeated_child(field, node)->children;

	if (parts == NIL || list_length(parts) > 2)
		etl_field_error(ETL_PARQUET_FILE, field, "the entries of a MAP must be a key and a value");
	/* Without values it is a set of keys. */
	if (list_length(parts) == 1)
		field->type = etl_type(ETL_TYPE_LIST);
	add_field(schema, field, NULL, linitial(parts))->nullability = ETL_NOT_NULL;
	if (list_length(parts) == 2)
		add_field(schema, field, NULL, lsecond(parts));
}

/* Adds each child of a group node to the field, under its own name. */
static void
read_members(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	ListCell *cell;

	Assert(list_length(node->children) == node->declared_children);
	foreach(cell, node->children)
		add_field(schema, field, ((EtlParquetNode *) lfirst(cell))->name, lfirst(cell));
}

/* Gives the field the type and the children of a node. */
static void
read_type(EtlParsedSchema *schema, EtlField *field, const EtlParquetNode *node)
{
	check_stack_depth();
	etl_parquet_map_type(schema, field, node);
	if (field->type.kind == ETL_TYPE_LIST)
		read_list(schema, field, node);
	else if (field->type.kind == ETL_TYPE_MAP)
		read_map(schema, field, node);
	else if (field->type.kind == ETL_TYPE_STRUCT)
		read_members(schema, field, node);
}

/*
 * Returns true if "arrow" is a type that Parquet may lack, and that writers then store as
 * "stored".
 */
static bool
is_stored_as(const EtlType *stored, const EtlType *arrow)
{
	bool is_16_bytes = stored->kind == ETL_TYPE_FIXED_BINARY && stored->size == 16;

	switch (arrow->kind)
	{
		case ETL_TYPE_BOOLEAN:
		case ETL_TYPE_DATE:
		case ETL_TYPE_TIME:
		case ETL_TYPE_INTERVAL:
			return stored->kind == ETL_TYPE_INT;
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
			return stored->kind == ETL_TYPE_INT || stored->kind == ETL_TYPE_DATETIME;
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			return is_16_bytes;
		case ETL_TYPE_UUID:
			return is_16_bytes || stored->kind == ETL_TYPE_BINARY;
		case ETL_TYPE_ENUM:
			return stored->kind == ETL_TYPE_STRING;
		case ETL_TYPE_JSON:
			return stored->kind == ETL_TYPE_STRING || stored->kind == ETL_TYPE_STRUCT;
		case ETL_TYPE_FIXED_LIST:
			return stored->kind == ETL_TYPE_LIST;
		case ETL_TYPE_OPAQUE:
			return stored->kind != ETL_TYPE_OPAQUE;
		default:
			return false;
	}
}

/*
 * Gives the descendants of "parent" the types of their counterparts in the Arrow schema, where
 * Parquet could not express those.  A tool may rewrite a file and keep its old metadata, so a
 * type is taken only where the number of children, the name and the storage still fit.
 */
static void
restore_arrow_types(EtlField *parent, const EtlField *arrow_parent)
{
	ListCell *x;
	ListCell *y;

	check_stack_depth();
	if (list_length(parent->children) != list_length(arrow_parent->children))
		return;
	forboth(x, parent->children, y, arrow_parent->children)
	{
		EtlField *field = lfirst(x);
		const EtlField *arrow = lfirst(y);
		bool restored = is_stored_as(&field->type, &arrow->type);

		if (!etl_same_text(field->name, arrow->name))
			continue;
		if (restored)
			field->type = arrow->type;
		if (restored && etl_type_nesting(&field->type) == ETL_SCALAR)
			field->children = NIL;
		if (restored || (arrow->type.kind == ETL_TYPE_TIMESTAMPTZ &&
						 strstr(arrow->physical_type, "tz=UTC]") == NULL))
			field->physical_type = psprintf("%s as %s", field->physical_type, arrow->physical_type);
		etl_field_set_detail(field, ETL_INFERRED_PRECISION,
							 etl_field_detail(arrow, ETL_INFERRED_PRECISION));
		restore_arrow_types(field, arrow);
	}
}

/*
 * Removes from the shape's list the descendants of the fields that restore_arrow_types() made
 * scalar, such as a variant, and renumbers the rest.
 */
static void
drop_hidden_fields(EtlShape *shape)
{
	int kept = 0;
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		EtlField *field = lfirst(cell);

		if (field->parent->children == NIL)
			field->children = NIL;
		else
		{
			field->index = kept++;
			lfirst(list_nth_cell(shape->fields, field->index)) = field;
		}
	}
	shape->fields = list_truncate(shape->fields, kept);
}

/* Decodes the footer's "ARROW:schema", an IPC message in base64, and refines the shape with it. */
static void
apply_arrow_schema(EtlShape *shape, const EtlRegion *base64)
{
	int room = pg_b64_dec_len((int) base64->bytes.length);
	void *message = palloc(room);
	int length = pg_b64_decode(base64->bytes.data, (int) base64->bytes.length, message, room);
	EtlParsedSchema arrow = {.shape = etl_shape_create()};

	if (length < 0)
		etl_region_error(base64, 0, "the value of \"ARROW:schema\" is not base64");
	etl_arrow_read_ipc(&arrow, (EtlBytes){message, length}, "\"ARROW:schema\" of a parquet file");
	restore_arrow_types(&shape->root, &arrow.shape->root);
	drop_hidden_fields(shape);
}

/*
 * Adds to the schema the fields of a Parquet file, or of a tail of one that holds the whole
 * footer.
 */
void
etl_parquet_read_file(EtlParsedSchema *schema, EtlBytes file)
{
	EtlParquetFooter footer = etl_parquet_read_footer(file);

	read_members(schema, &schema->shape->root, footer.root);
	if (footer.arrow_schema.bytes.length > 0)
		apply_arrow_schema(schema->shape, &footer.arrow_schema);
	if (etl_bytes_start_with(footer.created_by, "Polars"))
		etl_unstate_polars_nullability(schema);
}

/* Reads a Parquet file, or the tail of one, and adds its one schema to the reading. */
void
etl_read_parquet(EtlReading *reading)
{
	if (etl_arrow_is_file(reading->document) && !etl_parquet_is_file(reading->document))
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("invalid " ETL_PARQUET_FILE ": it is an Arrow IPC file"),
				errhint("Read it with the format \"arrow\"."));
	etl_parquet_read_file(etl_reading_add_only_schema(reading), reading->document);
}
