/* Decoding a Parquet footer.  Row groups, which hold the statistics, are skipped unread. */
#include "postgres.h"

#include "formats/parquet.h"
#include "formats/thrift.h"

#define MAGIC "PAR1"
#define ENCRYPTED_MAGIC "PARE"

/* A list takes three nodes, and two fields in the model, which applies its limit exactly. */
#define MAX_NODES (2 * ETL_MAX_FIELDS)

/* The numbers of the fields of FileMetaData, KeyValue and SchemaElement. */
enum
{
	FILE_SCHEMA = 2,
	FILE_ROW_GROUPS = 4,
	FILE_METADATA,
	FILE_CREATED_BY
};
enum
{
	PAIR_KEY = 1,
	PAIR_VALUE
};
enum
{
	NODE_TYPE = 1,
	NODE_LENGTH,
	NODE_REPETITION,
	NODE_NAME,
	NODE_CHILDREN,
	NODE_CONVERTED_TYPE,
	NODE_SCALE,
	NODE_PRECISION,
	NODE_FIELD_ID,
	NODE_LOGICAL_TYPE
};

/* In the order of ConvertedType. */
static const EtlParquetAnnotation converted_types[] = {
	{ETL_PARQUET_STRING},
	{ETL_PARQUET_MAP},
	{ETL_PARQUET_MAP}, /* MAP_KEY_VALUE, which some writers put on the map itself */
	{ETL_PARQUET_LIST},
	{ETL_PARQUET_ENUM},
	{ETL_PARQUET_DECIMAL},
	{ETL_PARQUET_DATE},
	{ETL_PARQUET_TIME, 3, true},
	{ETL_PARQUET_TIME, 6, true},
	{ETL_PARQUET_TIMESTAMP, 3, true},
	{ETL_PARQUET_TIMESTAMP, 6, true},
	{ETL_PARQUET_INTEGER, 8, false},
	{ETL_PARQUET_INTEGER, 16, false},
	{ETL_PARQUET_INTEGER, 32, false},
	{ETL_PARQUET_INTEGER, 64, false},
	{ETL_PARQUET_INTEGER, 8, true},
	{ETL_PARQUET_INTEGER, 16, true},
	{ETL_PARQUET_INTEGER, 32, true},
	{ETL_PARQUET_INTEGER, 64, true},
	{ETL_PARQUET_JSON},
	{ETL_PARQUET_BSON},
	{ETL_PARQUET_INTERVAL}};

/*
 * Reads a TimeUnit, which is a union of empty structs, and returns its digits after the second:
 * 3, 6 or 9, or 0 for a unit that we do not know.
 */
static int32
read_second_digits(const EtlThriftValue *unit)
{
	int32 digits = 0;

	for (EtlThriftValue f = etl_thrift_struct(unit); etl_thrift_next_field(&f);)
	{
		digits = f.id >= 1 && f.id <= 3 ? 3 * f.id : 0;
		etl_thrift_skip(&f);
	}
	return digits;
}

/*
 * Reads one field of a logical type's struct into the annotation, or skips it.  No type that we
 * know has more than the fields 1 and 2.
 */
static void
read_parameter(EtlParquetAnnotation *annotation, const EtlThriftValue *field)
{
	bool is_first = field->id == 1;

	switch (is_first || field->id == 2 ? annotation->kind : ETL_PARQUET_UNKNOWN)
	{
		case ETL_PARQUET_DECIMAL:
			*(is_first ? &annotation->scale : &annotation->size) = etl_thrift_int(field);
			break;
		case ETL_PARQUET_TIME:
		case ETL_PARQUET_TIMESTAMP:
			if (is_first)
				annotation->flag = etl_thrift_bool(field);
			else
				annotation->size = read_second_digits(field);
			break;
		case ETL_PARQUET_INTEGER:
			if (is_first)
				annotation->size = etl_thrift_int(field);
			else
				annotation->flag = etl_thrift_bool(field);
			break;
		case ETL_PARQUET_GEOMETRY:
		case ETL_PARQUET_GEOGRAPHY:
			if (is_first)
				annotation->crs = etl_thrift_text(field);
			else
				annotation->edges = etl_thrift_int(field);
			break;
		default:
			etl_thrift_skip(field);
	}
}

/* Reads a LogicalType union.  A member that we do not know gives ETL_PARQUET_UNKNOWN. */
static EtlParquetAnnotation
read_logical_type(const EtlThriftValue *value)
{
	EtlParquetAnnotation annotation = {ETL_PARQUET_PLAIN};

	for (EtlThriftValue member = etl_thrift_struct(value); etl_thrift_next_field(&member);)
	{
		if (member.id <= ETL_PARQUET_PLAIN || member.id >= ETL_PARQUET_UNKNOWN)
		{
			annotation = (EtlParquetAnnotation){ETL_PARQUET_UNKNOWN, member.id};
			etl_thrift_skip(&member);
			continue;
		}
		annotation = (EtlParquetAnnotation){member.id};
		for (EtlThriftValue f = etl_thrift_struct(&member); etl_thrift_next_field(&f);)
			read_parameter(&annotation, &f);
	}
	return annotation;
}

/* Reads an integer, which must be from 0 to "max".  "noun" names it in the error. */
static int32
read_up_to(const EtlThriftValue *field, int32 max, const char *noun)
{
	int32 number = etl_thrift_int(field);

	if (number < 0 || number > max)
		etl_input_error(field->thrift, psprintf("%d is not a valid %s", number, noun));
	return number;
}

/*
 * Replaces a missing or unknown logical type with the node's converted type, if it has one.
 * Old writers give only that, and new ones add it for readers that do not know their logical
 * type.
 */
static void
apply_converted_type(EtlParquetAnnotation *annotation, int32 converted, int32 precision,
					 int32 scale)
{
	if (converted >= 0 && converted < (int32) lengthof(converted_types) &&
		(annotation->kind == ETL_PARQUET_PLAIN || annotation->kind == ETL_PARQUET_UNKNOWN))
	{
		*annotation = converted_types[converted];
		if (annotation->kind == ETL_PARQUET_DECIMAL)
			*annotation = (EtlParquetAnnotation){ETL_PARQUET_DECIMAL, precision, .scale = scale};
	}
	else if (converted != ETL_PARQUET_ABSENT && annotation->kind == ETL_PARQUET_PLAIN)
		*annotation = (EtlParquetAnnotation){ETL_PARQUET_UNKNOWN, converted};
}

/* Reads a SchemaElement, and returns it as a node that is not yet in a tree. */
static EtlParquetNode *
read_node(const EtlThriftValue *value)
{
	EtlParquetNode *node = palloc(sizeof(EtlParquetNode));
	int32 converted = ETL_PARQUET_ABSENT;
	int32 precision = 0;
	int32 scale = 0;

	*node = (EtlParquetNode){
		.type = ETL_PARQUET_GROUP, .length = ETL_PARQUET_ABSENT, .field_id = ETL_PARQUET_ABSENT};
	for (EtlThriftValue f = etl_thrift_struct(value); etl_thrift_next_field(&f);)
	{
		switch (f.id)
		{
			case NODE_TYPE:
				node->type = read_up_to(&f, ETL_PARQUET_FIXED_BYTES, "physical type");
				break;
			case NODE_LENGTH:
				node->length = etl_thrift_int(&f);
				break;
			case NODE_REPETITION:
				node->repetition = read_up_to(&f, ETL_PARQUET_REPEATED, "repetition");
				break;
			case NODE_NAME:
				node->name = etl_thrift_text(&f);
				break;
			case NODE_CHILDREN:
				node->declared_children = read_up_to(&f, PG_INT32_MAX, "number of children");
				break;
			case NODE_CONVERTED_TYPE:
				converted = etl_thrift_int(&f);
				break;
			case NODE_SCALE:
				scale = etl_thrift_int(&f);
				break;
			case NODE_PRECISION:
				precision = etl_thrift_int(&f);
				break;
			case NODE_FIELD_ID:
				node->field_id = etl_thrift_int(&f);
				break;
			case NODE_LOGICAL_TYPE:
				node->annotation = read_logical_type(&f);
				break;
			default:
				etl_thrift_skip(&f);
		}
	}
	if (node->name == NULL)
		etl_input_error(value->thrift, "a field has no name");
	if (node->declared_children > 0)
		node->type = ETL_PARQUET_GROUP;
	apply_converted_type(&node->annotation, converted, precision, scale);
	return node;
}

/*
 * Reads the list of SchemaElements, and returns the root of their tree, or NULL for an empty
 * list.  The list is in depth-first order, and each group says how many children it has.
 */
static EtlParquetNode *
read_schema(const EtlThriftValue *value)
{
	EtlParquetNode *root = NULL;
	EtlParquetNode *open = NULL;
	int count = 0;

	for (EtlThriftValue item = etl_thrift_list(value); etl_thrift_next_item(&item);)
	{
		EtlParquetNode *node = read_node(&item);

		if (++count > MAX_NODES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("schema has more than %d fields", ETL_MAX_FIELDS));
		if (root == NULL)
			root = node;
		else if (open == NULL)
			etl_input_error(value->thrift, "a field belongs to no group");
		else
			open->children = lappend(open->children, node);
		node->parent = open;
		for (open = node; open != NULL && list_length(open->children) == open->declared_children;)
			open = open->parent;
	}
	if (open != NULL)
		etl_input_error(value->thrift, "the schema ends inside a group");
	return root;
}

/* Reads one KeyValue of the file's metadata, and keeps its value if the key is "ARROW:schema". */
static void
read_pair(EtlParquetFooter *footer, const EtlThriftValue *pair)
{
	EtlRegion key = {0};
	EtlRegion value = {0};

	for (EtlThriftValue f = etl_thrift_struct(pair); etl_thrift_next_field(&f);)
	{
		if (f.id == PAIR_KEY || f.id == PAIR_VALUE)
			*(f.id == PAIR_KEY ? &key : &value) = etl_thrift_bytes(&f);
		else
			etl_thrift_skip(&f);
	}
	if (key.what != NULL && etl_bytes_are(key.bytes, "ARROW:schema"))
		footer->arrow_schema = value;
}

/* Returns true if the document starts or ends with the magic bytes of a Parquet file. */
bool
etl_parquet_is_file(EtlBytes document)
{
	return etl_bytes_end_with(document, MAGIC) || etl_bytes_end_with(document, ENCRYPTED_MAGIC) ||
		   etl_bytes_start_with(document, MAGIC);
}

/* Returns the bytes of the footer.  Raises an error if it is encrypted, missing or incomplete. */
static EtlRegion
find_footer(EtlBytes file)
{
	EtlRegion whole = {ETL_PARQUET_FILE, file};

	if (etl_bytes_end_with(file, ENCRYPTED_MAGIC))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read a parquet file whose footer is encrypted"),
				errhint("Write the file with a plaintext footer. Its columns can stay encrypted."));
	if (file.length >= strlen(MAGIC) && !etl_bytes_end_with(file, MAGIC))
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("invalid " ETL_PARQUET_FILE ": it does not end with \"" MAGIC "\""),
				errhint("The schema is at the end. Pass the whole file, or its tail, as bytea."));
	return etl_region_footer(&whole, MAGIC);
}

/*
 * Decodes the footer of a file, or of its tail, and returns the tree of nodes, the writer's
 * name and any Arrow schema.  The last two point into the file.
 */
EtlParquetFooter
etl_parquet_read_footer(EtlBytes file)
{
	EtlInput thrift = {find_footer(file)};
	EtlThriftValue metadata = etl_thrift_root(&thrift);
	EtlParquetFooter footer = {.created_by = {"", 0}};

	for (EtlThriftValue f = etl_thrift_struct(&metadata); etl_thrift_next_field(&f);)
	{
		if (f.id == FILE_SCHEMA && footer.root != NULL)
			etl_input_error(&thrift, "the footer has a second schema");
		else if (f.id == FILE_SCHEMA)
			footer.root = read_schema(&f);
		else if (f.id == FILE_CREATED_BY)
			footer.created_by = etl_thrift_bytes(&f).bytes;
		else if (f.id == FILE_ROW_GROUPS)
		{
			footer.row_groups = thrift;
			footer.row_groups_type = f.type;
			etl_thrift_skip(&f);
		}
		else if (f.id == FILE_METADATA)
		{
			for (EtlThriftValue pair = etl_thrift_list(&f); etl_thrift_next_item(&pair);)
				read_pair(&footer, &pair);
		}
		else
			etl_thrift_skip(&f);
	}
	if (footer.root == NULL)
		etl_input_error(&thrift, "the footer has no schema");
	return footer;
}
