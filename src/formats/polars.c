/*
 * The reader of the format "polars".  It passes IPC and Parquet files to their own readers, and
 * itself reads dtypes as Python prints them, such as "List(Int64)".
 */
#include "postgres.h"

#include "formats/arrow.h"
#include "formats/formats.h"
#include "formats/frames.h"
#include "formats/parquet.h"
#include "formats/polars_repr.h"
#include "miscadmin.h"
#include "model/map.h"

#define MAX_NUMBER_DIGITS 9

/* Each dtype as it stands without arguments. */
static const EtlNamedType dtypes[] = {{"String", ETL_TYPE_STRING, ETL_UNBOUNDED},
									  {"Utf8", ETL_TYPE_STRING, ETL_UNBOUNDED},
									  {"Categorical", ETL_TYPE_STRING, ETL_UNBOUNDED},
									  {"Int8", ETL_TYPE_INT, 8},
									  {"Int16", ETL_TYPE_INT, 16},
									  {"Int32", ETL_TYPE_INT, 32},
									  {"Int64", ETL_TYPE_INT, 64},
									  {"Int128", ETL_TYPE_INT, 128},
									  {"UInt8", ETL_TYPE_UINT, 8},
									  {"UInt16", ETL_TYPE_UINT, 16},
									  {"UInt32", ETL_TYPE_UINT, 32},
									  {"UInt64", ETL_TYPE_UINT, 64},
									  {"UInt128", ETL_TYPE_UINT, 128},
									  {"Float16", ETL_TYPE_FLOAT, 16},
									  {"Float32", ETL_TYPE_FLOAT, 32},
									  {"Float64", ETL_TYPE_FLOAT, 64},
									  {"Decimal", ETL_TYPE_DECIMAL, ETL_UNSTATED},
									  {"Boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
									  {"Binary", ETL_TYPE_BINARY, ETL_UNBOUNDED},
									  {"Date", ETL_TYPE_DATE, ETL_UNBOUNDED},
									  {"Time", ETL_TYPE_TIME, 9},
									  {"Datetime", ETL_TYPE_DATETIME, ETL_UNSTATED},
									  {"Duration", ETL_TYPE_INTERVAL, ETL_UNSTATED},
									  {"Enum", ETL_TYPE_ENUM, ETL_UNBOUNDED},
									  {"List", ETL_TYPE_LIST, ETL_UNBOUNDED},
									  {"Array", ETL_TYPE_FIXED_LIST, ETL_UNSTATED},
									  {"Struct", ETL_TYPE_STRUCT, ETL_UNBOUNDED},
									  {"Null", ETL_TYPE_NULL, ETL_UNBOUNDED},
									  {"Object", ETL_TYPE_ANY, ETL_UNBOUNDED},
									  {"Unknown", ETL_TYPE_ANY, ETL_UNBOUNDED},
									  {NULL}};

static void read_dtype(EtlParsedSchema *schema, EtlField *field, const EtlRepr *dtype);

/* Returns a call's argument by its keyword or its position, or NULL if it is absent or None. */
static const EtlRepr *
get_argument(const EtlRepr *call, int position, const char *keyword)
{
	ListCell *cell;

	foreach(cell, call->items)
	{
		const EtlRepr *item = lfirst(cell);

		if (item->key != NULL ? strcmp(item->key, keyword) == 0
							  : foreach_current_index(cell) == position)
			return item->kind == ETL_REPR_WORD && strcmp(item->text, "None") == 0 ? NULL : item;
	}
	return NULL;
}

/* Returns a call's argument as get_argument() does, but raises an error in place of NULL. */
static const EtlRepr *
need_argument(const EtlRepr *call, int position, const char *keyword)
{
	const EtlRepr *item = get_argument(call, position, keyword);

	if (item == NULL)
		etl_repr_error(call, psprintf("\"%s\" is missing", keyword));
	return item;
}

/* Returns the value, after raising an error unless it is of this kind. */
static const EtlRepr *
require_kind(const EtlRepr *value, EtlReprKind kind)
{
	static const char *const causes[] = {[ETL_REPR_WORD] = "expected a type",
										 [ETL_REPR_STRING] = "expected a string",
										 [ETL_REPR_SEQUENCE] = "expected a list or a dict"};

	if (value->kind != kind)
		etl_repr_error(value, causes[kind]);
	return value;
}

/* Returns the value as an unsigned number of up to nine digits, or raises an error. */
static int32
read_number(const EtlRepr *value)
{
	size_t digits = strspn(value->text, "0123456789");

	if (digits == 0 || digits > MAX_NUMBER_DIGITS || value->text[digits] != '\0')
		etl_repr_error(value, "expected a number of up to nine digits");
	return (int32) strtol(value->text, NULL, 10);
}

/* Returns the digits after the second for a Datetime's or Duration's time unit, or ETL_UNSTATED. */
static int32
read_second_digits(const EtlRepr *dtype)
{
	static const char *const words[] = {"ms", "us", "ns"};
	static const EtlVocabulary units = ETL_VOCABULARY("time unit", words);
	const EtlRepr *unit = get_argument(dtype, 0, "time_unit");
	int index = unit != NULL ? etl_word_index(&units, unit->text) : 0;

	if (index < 0)
		etl_repr_error(unit, "expected the time unit 'ms', 'us' or 'ns'");
	return unit != NULL ? 3 * (index + 1) : ETL_UNSTATED;
}

/* Gives the field the precision and scale of a Decimal(...). */
static void
read_decimal(EtlField *field, const EtlRepr *dtype)
{
	const EtlRepr *precision = get_argument(dtype, 0, "precision");
	const EtlRepr *scale = get_argument(dtype, 1, "scale");

	/* Older versions keep None, and write such a column with the most digits that they have. */
	field->type = etl_type_decimal(precision != NULL ? read_number(precision) : 38,
								   scale != NULL ? read_number(scale) : 0);
	if (etl_type_problem(&field->type) != NULL)
		etl_repr_error(dtype, "the size of the decimal is out of range");
}

/* Applies the arguments of a scalar dtype, and keeps its whole text as the physical type. */
static void
read_arguments(EtlField *field, const EtlRepr *dtype)
{
	if (field->type.kind == ETL_TYPE_DECIMAL)
		read_decimal(field, dtype);
	else if (field->type.kind == ETL_TYPE_INTERVAL)
		field->type.size = read_second_digits(dtype);
	else if (field->type.kind == ETL_TYPE_DATETIME)
		field->type = etl_type_sized(
			get_argument(dtype, 1, "time_zone") != NULL ? ETL_TYPE_TIMESTAMPTZ : ETL_TYPE_TIMESTAMP,
			read_second_digits(dtype));
	field->physical_type = pnstrdup(dtype->start, dtype->end - dtype->start);
}

/* Gives an enum field its labels, from a list of strings. */
static void
read_labels(EtlField *field, const EtlRepr *labels)
{
	ListCell *cell;

	foreach(cell, require_kind(labels, ETL_REPR_SEQUENCE)->items)
		field->type.labels =
			etl_append_text(field->type.labels, require_kind(lfirst(cell), ETL_REPR_STRING)->text);
}

/*
 * Makes the field a fixed list from an Array(...).  A shape of several dimensions gives lists
 * within lists, the outermost first.
 */
static void
read_array(EtlParsedSchema *schema, EtlField *field, const EtlRepr *dtype)
{
	const EtlRepr *shape = get_argument(dtype, 1, "size");
	List *sizes;
	ListCell *cell;

	shape = shape != NULL ? shape : need_argument(dtype, 1, "shape");
	sizes = shape->items != NIL ? shape->items : list_make1(unconstify(EtlRepr *, shape));
	foreach(cell, sizes)
	{
		field->type = etl_type_sized(ETL_TYPE_FIXED_LIST, read_number(lfirst(cell)));
		field->physical_type = dtype->text;
		field = etl_shape_add_field(schema->shape, field, NULL);
	}
	read_dtype(schema, field, need_argument(dtype, 0, "inner"));
}

/* Adds named children to "parent", from a dict of dtypes, or a list of pairs or of Field()s. */
static void
read_members(EtlParsedSchema *schema, EtlField *parent, const EtlRepr *members)
{
	ListCell *cell;

	foreach(cell, require_kind(members, ETL_REPR_SEQUENCE)->items)
	{
		const EtlRepr *member = lfirst(cell);
		const char *name = member->key;

		if (name == NULL)
		{
			name = require_kind(need_argument(member, 0, "name"), ETL_REPR_STRING)->text;
			member = need_argument(member, 1, "dtype");
		}
		read_dtype(schema, etl_shape_add_field(schema->shape, parent, name), member);
	}
}

/*
 * Gives the field the type of an Extension(name, storage), or its storage type if the extension
 * is unknown or invalid.
 */
static void
read_extension(EtlParsedSchema *schema, EtlField *field, const EtlRepr *dtype)
{
	const char *name = require_kind(need_argument(dtype, 0, "name"), ETL_REPR_STRING)->text;
	const EtlRepr *storage = need_argument(dtype, 1, "storage");
	EtlType stored;

	if (!etl_find_named_type(dtypes, storage->text, &stored) ||
		!etl_arrow_extension_type(name, &stored, &field->type))
	{
		read_dtype(schema, field, storage);
		etl_schema_add_limitation(schema, ETL_UNKNOWN_EXTENSION);
	}
	field->physical_type = etl_annotated(storage->text, name);
}

/* Gives the field the type, and the children, that any dtype describes. */
static void
read_dtype(EtlParsedSchema *schema, EtlField *field, const EtlRepr *dtype)
{
	check_stack_depth();
	field->physical_type = require_kind(dtype, ETL_REPR_WORD)->text;
	if (strcmp(dtype->text, "Extension") == 0)
		read_extension(schema, field, dtype);
	else if (!etl_find_named_type(dtypes, dtype->text, &field->type))
		etl_repr_error(dtype, psprintf("unknown type \"%s\"", dtype->text));
	else if (field->type.kind == ETL_TYPE_ENUM)
		read_labels(field, need_argument(dtype, 0, "categories"));
	else if (field->type.kind == ETL_TYPE_LIST)
		read_dtype(schema, etl_shape_add_field(schema->shape, field, NULL),
				   need_argument(dtype, 0, "inner"));
	else if (field->type.kind == ETL_TYPE_FIXED_LIST)
		read_array(schema, field, dtype);
	else if (field->type.kind == ETL_TYPE_STRUCT)
		read_members(schema, field, need_argument(dtype, 0, "fields"));
	else if (dtype->items != NIL)
		read_arguments(field, dtype);
}

/*
 * Adds the columns in the output of str(frame.schema): a Schema(...), an OrderedDict(...) or a
 * dict.
 */
static void
read_printed_schema(EtlParsedSchema *schema, EtlBytes utf8)
{
	EtlRegion region = {"polars document", utf8};
	EtlReprSource source = {etl_region_text(&region)};
	const EtlRepr *value = etl_repr_parse(&source);

	if (value->items != NIL)
		read_members(schema, &schema->shape->root,
					 value->kind == ETL_REPR_WORD ? linitial(value->items) : value);
}

/*
 * Adds a column for each member of a JSON object of names and printed dtypes.  A scalar dtype
 * that many columns share is parsed once.
 */
static void
read_dtype_strings(EtlParsedSchema *schema, const EtlJson *json)
{
	EtlShape *shape = schema->shape;
	EtlMap *scalars = etl_map_create(16);

	for (EtlJsonMembers m = etl_json_members(json); etl_json_next(&m);)
	{
		EtlField *field = etl_shape_add_field(shape, &shape->root, m.member.key);
		EtlReprSource source = {.place = &m.member};
		const EtlField *earlier;

		if (!etl_json_is(&m.member, json_type_string))
			etl_json_error(&m.member, "expected a dtype as a string; rows and a serialized "
									  "LazyFrame cannot be read");
		source.text = etl_json_string(&m.member);
		if ((earlier = etl_map_get(scalars, source.text)) != NULL)
		{
			field->type = earlier->type;
			field->physical_type = earlier->physical_type;
			continue;
		}
		read_dtype(schema, field, etl_repr_parse(&source));
		if (field->children == NIL)
			*etl_map_slot(scalars, source.text) = field;
	}
}

/* Adds the columns of serialize(format="json"), which is an IPC stream as an array of numbers. */
static void
read_serialized_frame(EtlParsedSchema *schema, const EtlJson *json)
{
	int length = etl_json_length(json);
	char *stream = palloc(length);

	for (int i = 0; i < length; i++)
	{
		EtlJson byte = etl_json_item(json, i);

		if (!etl_json_is(&byte, json_type_int))
			etl_json_error(&byte, "expected a byte of a serialized frame; rows cannot be read");
		stream[i] = (char) etl_json_int(&byte, 0, PG_UINT8_MAX);
	}
	etl_arrow_read_ipc(schema, (EtlBytes){stream, length}, "serialized polars frame");
}

/*
 * Adds the columns of a document that is text: a printed schema, a serialized frame, or JSON
 * dtypes.
 */
static void
read_text_document(const EtlReading *reading, EtlParsedSchema *schema)
{
	EtlBytes text = etl_skip_preamble(reading->document);
	bool is_printed = etl_bytes_start_with(text, "{'") || etl_bytes_start_with(text, "Schema(") ||
					  etl_bytes_start_with(text, "OrderedDict(");
	EtlJson json;

	if (!is_printed && !etl_bytes_start_with(text, "{") && !etl_bytes_start_with(text, "["))
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("invalid polars document: it is no IPC, Parquet, JSON or printed schema"),
				errhint("Pass a binary file as bytea, or a JSON object of names and dtypes."));
	etl_reading_require_text(reading);
	if (is_printed)
	{
		read_printed_schema(schema, text);
		return;
	}
	json = etl_reading_json(reading);
	if (etl_json_is(&json, json_type_array))
		read_serialized_frame(schema, &json);
	else
		read_dtype_strings(schema, &json);
}

/*
 * Reads anything that Polars writes of a frame's schema, and adds that one schema to the
 * reading.
 */
void
etl_read_polars(EtlReading *reading)
{
	EtlParsedSchema *schema = etl_reading_add_only_schema(reading);

	if (etl_parquet_is_file(reading->document))
		etl_parquet_read_file(schema, reading->document);
	else if (etl_arrow_is_ipc(reading->document))
		etl_arrow_read_ipc(schema, reading->document, "arrow file");
	else
		read_text_document(reading, schema);
	etl_unstate_polars_nullability(schema);
}
