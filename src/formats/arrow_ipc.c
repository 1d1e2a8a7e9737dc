/* The schema of an Arrow IPC file or stream.  Nothing else in it is looked at. */
#include "postgres.h"

#include "formats/arrow.h"
#include "formats/flatbuffer.h"
#include "formats/frames.h"

#define FILE_MAGIC "ARROW1"
#define PADDED_MAGIC_BYTES 8
#define CONTINUATION "\xFF\xFF\xFF\xFF"
#define LENGTH_BYTES 4
#define SHORTEST_MESSAGE 16

#define METADATA_V4 3
#define HEADER_IS_SCHEMA 1
#define UNIT_MILLISECOND 1

/* The widths of FlatBuffers' scalars. */
enum
{
	BYTE = 1,
	SHORT = 2,
	INT = 4
};

/* The slots of the tables in Arrow's File.fbs, Message.fbs and Schema.fbs. */
enum
{
	ROOT_VERSION,
	FOOTER_SCHEMA
};
enum
{
	MESSAGE_HEADER_TYPE = 1,
	MESSAGE_HEADER
};
enum
{
	SCHEMA_FIELDS = 1,
	SCHEMA_METADATA
};
enum
{
	FIELD_NAME,
	FIELD_NULLABLE,
	FIELD_KIND,
	FIELD_TYPE,
	FIELD_DICTIONARY,
	FIELD_CHILDREN,
	FIELD_METADATA
};
enum
{
	DICTIONARY_INDEX_TYPE = 1,
	DICTIONARY_IS_ORDERED
};
enum
{
	PAIR_KEY,
	PAIR_VALUE
};

static const char *
read_text(const EtlFlatTable *table, int slot)
{
	EtlRegion text = etl_flat_string(table, slot);

	return etl_region_text(&text);
}

static const EtlArrowType *
read_int_type(const EtlFlatTable *table)
{
	const EtlArrowType *type = etl_arrow_int_type(etl_flat_number(table, 0, INT, 0),
												  etl_flat_number(table, 1, BYTE, 0) != 0);

	if (type == NULL)
		etl_flat_error(table, "an integer type has an unknown width");
	return type;
}

/* Each kind has a table of its own, whose first slot is mostly its unit or size. */
static const EtlArrowType *
read_type(EtlArrowField *field, EtlArrowKind kind, const EtlFlatTable *table)
{
	switch (kind)
	{
		case ETL_ARROW_INT:
			return read_int_type(table);
		case ETL_ARROW_DECIMAL:
			field->size = etl_flat_number(table, 0, INT, 0);
			field->scale = etl_flat_number(table, 1, INT, 0);
			return etl_arrow_type(kind, etl_flat_number(table, 2, INT, 128));
		case ETL_ARROW_TIMESTAMP:
			field->zone = read_text(table, 1);
			return etl_arrow_type(kind, etl_flat_number(table, 0, SHORT, 0));
		case ETL_ARROW_FLOAT:
		case ETL_ARROW_INTERVAL:
		case ETL_ARROW_UNION:
			return etl_arrow_type(kind, etl_flat_number(table, 0, SHORT, 0));
		case ETL_ARROW_DATE:
		case ETL_ARROW_TIME:
		case ETL_ARROW_DURATION:
			return etl_arrow_type(kind, etl_flat_number(table, 0, SHORT, UNIT_MILLISECOND));
		case ETL_ARROW_FIXED_BINARY:
		case ETL_ARROW_FIXED_LIST:
			field->size = etl_flat_number(table, 0, INT, 0);
			return etl_arrow_type(kind, 0);
		default:
			return etl_arrow_type(kind, 0);
	}
}

static void
read_dictionary(EtlArrowField *field, const EtlFlatTable *dictionary)
{
	EtlFlatTable index = etl_flat_table(dictionary, DICTIONARY_INDEX_TYPE);

	field->index_type = index.position != 0 ? read_int_type(&index) : etl_arrow_int_type(32, true);
	field->is_ordered = etl_flat_number(dictionary, DICTIONARY_IS_ORDERED, BYTE, 0) != 0;
}

static void
read_metadata(EtlArrowField *field, EtlFlatVector pairs)
{
	for (int i = 0; i < pairs.length; i++)
	{
		EtlFlatTable pair = etl_flat_item(&pairs, i);
		EtlRegion value = etl_flat_string(&pair, PAIR_VALUE);

		etl_arrow_note_metadata(field, etl_flat_string(&pair, PAIR_KEY).bytes, &value);
	}
}

static void
read_fields(EtlArrowField *parent, EtlFlatVector fields)
{
	for (int i = 0; i < fields.length; i++)
	{
		EtlFlatTable table = etl_flat_item(&fields, i);
		EtlArrowField *field =
			etl_arrow_add_child(parent, read_text(&table, FIELD_NAME),
								etl_flat_number(&table, FIELD_NULLABLE, BYTE, 0) != 0);
		int kind = etl_flat_number(&table, FIELD_KIND, BYTE, ETL_ARROW_UNKNOWN);
		EtlFlatTable type = etl_flat_table(&table, FIELD_TYPE);
		EtlFlatTable dictionary = etl_flat_table(&table, FIELD_DICTIONARY);

		if (kind == ETL_ARROW_UNKNOWN || type.position == 0)
			etl_flat_error(&table, "a field has no type");
		if (kind > ETL_LAST_ARROW_KIND)
			field->extension = psprintf("arrow type %d", kind);
		else if ((field->type = read_type(field, kind, &type)) == NULL)
			etl_flat_error(&type, "a type has an unknown width, unit or mode");
		if (dictionary.position != 0)
			read_dictionary(field, &dictionary);
		read_metadata(field, etl_flat_vector(&table, FIELD_METADATA));
		read_fields(field, etl_flat_vector(&table, FIELD_CHILDREN));
	}
}

/* The schema in this slot of a footer or message. */
static EtlFlatTable
schema_of(const EtlFlatTable *root, int slot)
{
	EtlFlatTable schema = etl_flat_table(root, slot);

	if (schema.position == 0)
		etl_flat_error(root, "the schema is missing");
	if (etl_flat_number(root, ROOT_VERSION, SHORT, 0) < METADATA_V4)
		etl_flat_error(root, "the metadata is older than version 4, which came with Arrow 0.8");
	return schema;
}

static EtlFlatTable
schema_of_stream(const EtlRegion *stream)
{
	/* Before Arrow 0.15 a message began with its length. */
	int start = etl_bytes_start_with(stream->bytes, CONTINUATION) ? LENGTH_BYTES : 0;
	uint32 length = etl_region_number(stream, start, LENGTH_BYTES);
	EtlFlatTable message;

	if (length == 0)
		etl_region_error(stream, start, "the stream ends before its schema");
	message = etl_flat_root(etl_region_part(stream, start + LENGTH_BYTES, length));
	if (etl_flat_number(&message, MESSAGE_HEADER_TYPE, BYTE, 0) != HEADER_IS_SCHEMA)
		etl_flat_error(&message, "the first message is not a schema");
	return schema_of(&message, MESSAGE_HEADER);
}

/*
 * Polars does not sign what it writes.  But it leaves the length off a file's
 * first message, whose first offset then stands where no length could be so small.
 * And it puts its own key in a frame that it serializes.
 */
static bool
is_from_polars(const EtlRegion *document, const EtlFlatTable *schema)
{
	EtlFlatVector pairs = etl_flat_vector(schema, SCHEMA_METADATA);

	for (int i = 0; i < pairs.length; i++)
	{
		EtlFlatTable pair = etl_flat_item(&pairs, i);

		if (etl_bytes_are(etl_flat_string(&pair, PAIR_KEY).bytes, "_PL_FLAGS"))
			return true;
	}
	return etl_bytes_start_with(document->bytes, FILE_MAGIC) &&
		   etl_region_number(document, PADDED_MAGIC_BYTES, LENGTH_BYTES) < SHORTEST_MESSAGE;
}

bool
etl_arrow_is_file(EtlBytes document)
{
	return etl_bytes_end_with(document, FILE_MAGIC) || etl_bytes_start_with(document, FILE_MAGIC);
}

/* The length that starts an old stream is a multiple of four and has a zero byte, unlike text. */
bool
etl_arrow_is_ipc(EtlBytes document)
{
	return etl_arrow_is_file(document) || etl_bytes_start_with(document, CONTINUATION) ||
		   (document.length >= LENGTH_BYTES && document.data[0] % 4 == 0 &&
			document.data[LENGTH_BYTES - 1] == '\0');
}

void
etl_arrow_read_ipc(EtlParsedSchema *schema, EtlBytes document, const char *what)
{
	EtlRegion whole = {what, document};
	EtlArrowField *root = etl_arrow_root();
	EtlFlatTable table;

	if (etl_bytes_end_with(document, FILE_MAGIC))
	{
		EtlFlatTable footer = etl_flat_root(etl_region_footer(&whole, FILE_MAGIC));

		table = schema_of(&footer, FOOTER_SCHEMA);
	}
	else if (etl_bytes_start_with(document, FILE_MAGIC))
		etl_region_error(&whole, document.length,
						 "the file is cut short: it does not end with \"" FILE_MAGIC "\"");
	else
		table = schema_of_stream(&whole);
	read_fields(root, etl_flat_vector(&table, SCHEMA_FIELDS));
	etl_arrow_map_schema(schema, root);
	if (is_from_polars(&whole, &table))
		etl_polars_doubt_nullability(schema);
}
