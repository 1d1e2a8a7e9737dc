/* Decodes the schema of an Arrow IPC file or stream.  The record batches are never read. */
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

/* Returns the string in a slot of the table, in the database's encoding, or "" if it is absent. */
static const char *
read_string(const EtlFlatTable *table, int slot)
{
	EtlRegion text = etl_flat_string(table, slot);

	return etl_region_text(&text);
}

/* Returns the type that an Int table describes.  Its slots are the bit width and the sign. */
static const EtlArrowType *
read_int_type(const EtlFlatTable *table)
{
	const EtlArrowType *type = etl_arrow_int_type(etl_flat_number(table, 0, INT, 0),
												  etl_flat_number(table, 1, BYTE, 0) != 0);

	if (type == NULL)
		etl_flat_error(table, "an integer type has an unknown width");
	return type;
}

/*
 * Returns the type that a field's type table describes, or NULL if its width, unit or mode is
 * unknown, and stores its size, scale or zone in the field.  Each kind has a table of its own
 * in Schema.fbs, whose slots and defaults appear here as numbers.
 */
static const EtlArrowType *
read_type(EtlArrowField *field, EtlArrowKind kind, const EtlFlatTable *table)
{
	Assert(kind > ETL_ARROW_UNKNOWN && kind <= ETL_LAST_ARROW_KIND);
	switch (kind)
	{
		case ETL_ARROW_INT:
			return read_int_type(table);
		case ETL_ARROW_DECIMAL:
			field->size = etl_flat_number(table, 0, INT, 0);
			field->scale = etl_flat_number(table, 1, INT, 0);
			return etl_arrow_type(kind, etl_flat_number(table, 2, INT, 128));
		case ETL_ARROW_TIMESTAMP:
			field->zone = read_string(table, 1);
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

/* Marks a field as dictionary-encoded.  The index type is int32 unless the table gives another. */
static void
read_dictionary(EtlArrowField *field, const EtlFlatTable *dictionary)
{
	EtlFlatTable index = etl_flat_table(dictionary, DICTIONARY_INDEX_TYPE);

	field->index_type = index.position != 0 ? read_int_type(&index) : etl_arrow_int_type(32, true);
	field->is_ordered = etl_flat_number(dictionary, DICTIONARY_IS_ORDERED, BYTE, 0) != 0;
}

/* Passes each KeyValue table of a field's metadata to etl_arrow_note_metadata(). */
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

/* Adds a vector of Field tables, and their descendants, as children of "parent". */
static void
read_fields(EtlArrowField *parent, EtlFlatVector fields)
{
	for (int i = 0; i < fields.length; i++)
	{
		EtlFlatTable table = etl_flat_item(&fields, i);
		EtlArrowField *field =
			etl_arrow_add_child(parent, read_string(&table, FIELD_NAME),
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

/*
 * Returns the Schema table in this slot of a Footer or Message.  Raises an error if it is
 * absent, or if the metadata's version is too old.
 */
static EtlFlatTable
require_schema(const EtlFlatTable *root, int slot)
{
	EtlFlatTable schema = etl_flat_table(root, slot);

	if (schema.position == 0)
		etl_flat_error(root, "the schema is missing");
	if (etl_flat_number(root, ROOT_VERSION, SHORT, 0) < METADATA_V4)
		etl_flat_error(root, "the metadata is older than version 4, which came with Arrow 0.8");
	return schema;
}

/* Returns the Schema table in the first message of a stream. */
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
	return require_schema(&message, MESSAGE_HEADER);
}

/* If the schema's metadata has this key, sets *value and returns true. */
static bool
find_metadata(const EtlFlatTable *schema, const char *key, EtlBytes *value)
{
	EtlFlatVector pairs = etl_flat_vector(schema, SCHEMA_METADATA);

	for (int i = 0; i < pairs.length; i++)
	{
		EtlFlatTable pair = etl_flat_item(&pairs, i);

		if (etl_bytes_are(etl_flat_string(&pair, PAIR_KEY).bytes, key))
		{
			*value = etl_flat_string(&pair, PAIR_VALUE).bytes;
			return true;
		}
	}
	return false;
}

/*
 * Returns true if Polars seems to have written the document.
 *
 * Polars does not name itself, but leaves two traces.  A serialized frame has the metadata key
 * "_PL_FLAGS".  In a file, the first message lacks its length, so the number in that place is
 * an offset, which is smaller than any message's length.
 */
static bool
is_from_polars(const EtlRegion *document, const EtlFlatTable *schema)
{
	EtlBytes flags;

	if (find_metadata(schema, "_PL_FLAGS", &flags))
		return true;
	return etl_bytes_start_with(document->bytes, FILE_MAGIC) &&
		   etl_region_number(document, PADDED_MAGIC_BYTES, LENGTH_BYTES) < SHORTEST_MESSAGE;
}

/* Returns true if the document starts or ends with the magic bytes of an Arrow IPC file. */
bool
etl_arrow_is_file(EtlBytes document)
{
	return etl_bytes_end_with(document, FILE_MAGIC) || etl_bytes_start_with(document, FILE_MAGIC);
}

/*
 * Returns true if the document looks like an Arrow IPC file or stream.  A stream from before
 * Arrow 0.15 has no marker, but starts with a length that is a multiple of four and whose last
 * byte is zero, which text never does.
 */
bool
etl_arrow_is_ipc(EtlBytes document)
{
	return etl_arrow_is_file(document) || etl_bytes_start_with(document, CONTINUATION) ||
		   (document.length >= LENGTH_BYTES && document.data[0] % 4 == 0 &&
			document.data[LENGTH_BYTES - 1] == '\0');
}

/*
 * Adds to the schema the fields of an IPC file, the tail of such a file, or the head of a
 * stream.  "what" names the document in errors.
 */
void
etl_arrow_read_ipc(EtlParsedSchema *schema, EtlBytes document, const char *what)
{
	EtlRegion whole = {what, document};
	EtlArrowField *root = etl_arrow_root();
	EtlFlatTable table;
	EtlBytes pandas;

	if (etl_bytes_end_with(document, FILE_MAGIC))
	{
		EtlFlatTable footer = etl_flat_root(etl_region_footer(&whole, FILE_MAGIC));

		table = require_schema(&footer, FOOTER_SCHEMA);
	}
	else if (etl_bytes_start_with(document, FILE_MAGIC))
		etl_region_error(&whole, document.length,
						 "the file is cut short: it does not end with \"" FILE_MAGIC "\"");
	else
		table = schema_of_stream(&whole);
	read_fields(root, etl_flat_vector(&table, SCHEMA_FIELDS));
	etl_arrow_map_schema(schema, root);
	if (find_metadata(&table, "pandas", &pandas) && pandas.length > 0)
		etl_mark_inferred_decimals(schema->shape, pandas);
	if (is_from_polars(&whole, &table))
		etl_unstate_polars_nullability(schema);
}
