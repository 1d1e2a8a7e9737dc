/* What the readers of data files and data frames share: Arrow, Parquet, pandas and Polars. */
#include "postgres.h"

#include "formats/frames.h"
#include "formats/json_cursor.h"
#include "formats/json_document.h"
#include "model/format_details.h"
#include "model/map.h"
#include "utils/memutils.h"

#define MAX_PANDAS_METADATA_BYTES ((size_t) 16 << 20)

/*
 * Adds and returns the schema of a format whose documents have just one, with every facet
 * unstated.  Raises an error if the reading names an object.
 */
EtlParsedSchema *
etl_reading_add_only_schema(EtlReading *reading)
{
	if (reading->object != NULL)
		etl_reading_reject_object(reading, NIL);
	return etl_reading_add_schema(reading, NULL, ETL_ALL_FACETS);
}

/*
 * Checks the syntax of the rest of the object that the cursor is in, which must end the
 * document.  The items of an array are freed one by one, so there can be any number of rows.
 */
static void
skip_rows(EtlJsonCursor *cursor)
{
	MemoryContext scratch = etl_json_cursor_context();
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (etl_json_cursor_next_key(cursor) != NULL)
	{
		if (etl_json_cursor_enter(cursor, '['))
		{
			for (; etl_json_cursor_next_item(cursor); MemoryContextReset(scratch))
				etl_json_cursor_take(cursor);
		}
		else
			etl_json_cursor_take(cursor);
		MemoryContextReset(scratch);
	}
	etl_json_cursor_require_end(cursor);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/*
 * Parses the document as JSON, and returns its member "schema", or the whole if it has none.
 * If the schema is the first member, the rows after it are not kept in memory.
 */
const EtlJson *
etl_reading_json_schema(const EtlReading *reading)
{
	EtlJsonCursor cursor =
		etl_json_cursor_open(reading->document, psprintf("%s document", reading->format));
	const EtlJson *root;
	EtlJson schema;

	/* Writers put the schema first. */
	if (etl_json_cursor_enter(&cursor, '{') &&
		etl_same_text(etl_json_cursor_next_key(&cursor), "schema"))
	{
		root = etl_json_keep((EtlJson){.key = cursor.what, .index = ETL_BAD_DOCUMENT});
		schema = (EtlJson){etl_json_cursor_take(&cursor).value, root, "schema"};
		skip_rows(&cursor);
		return etl_json_keep(schema);
	}
	root = etl_json_keep(etl_reading_json(reading));
	schema = etl_json_member(root, "schema");
	return schema.value != NULL ? etl_json_keep(schema) : root;
}

/* Returns the text without its byte order mark and leading white space. */
EtlBytes
etl_skip_preamble(EtlBytes text)
{
	size_t skipped = etl_json_cursor_open(text, NULL).offset;

	return (EtlBytes){text.data + skipped, text.length - skipped};
}

/*
 * Changes each nullable field of the schema to unstated, and adds a limitation.  Polars calls
 * every field nullable, whatever its source promised, so the word means nothing in what it
 * wrote.
 */
void
etl_unstate_polars_nullability(EtlParsedSchema *schema)
{
	ListCell *cell;

	foreach(cell, schema->shape->fields)
	{
		EtlField *field = lfirst(cell);

		if (field->nullability == ETL_NULLABLE)
			field->nullability = ETL_NULLABILITY_UNSTATED;
	}
	etl_schema_add_limitation(schema, "Polars does not state whether a field can be null.");
}

/* Returns the names of the columns of Python objects in pandas' metadata, which may be damaged. */
static EtlMap *
object_columns(EtlBytes metadata)
{
	EtlMap *names = etl_map_create(8);
	EtlJsonValue *columns = NULL;
	EtlJson root;

	if (metadata.length > MAX_PANDAS_METADATA_BYTES)
		return names;
	root = etl_json_adopt(json_tokener_parse(pnstrdup(metadata.data, metadata.length)),
						  "pandas metadata", ETL_BAD_DOCUMENT);
	if (!json_object_object_get_ex(root.value, "columns", &columns) ||
		!json_object_is_type(columns, json_type_array))
		return names;
	for (size_t i = 0; i < json_object_array_length(columns); i++)
	{
		EtlJson column = {json_object_array_get_idx(columns, i)};
		EtlJsonValue *name = NULL;

		json_object_object_get_ex(column.value, "field_name", &name);
		if (name != NULL && etl_json_member_equals(&column, "numpy_type", "object"))
			*etl_map_slot(names, json_object_get_string(name)) = name;
	}
	return names;
}

/*
 * Marks the decimals that pandas held as Python objects, given the value of the metadata key
 * "pandas".  Unless the writer was given a schema, their size is that of this batch's values.
 */
void
etl_mark_inferred_decimals(EtlShape *shape, EtlBytes metadata)
{
	EtlMap *objects = NULL;
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		const EtlField *column = lfirst(cell);

		if (column->type.kind != ETL_TYPE_DECIMAL)
			continue;
		objects = objects != NULL ? objects : object_columns(metadata);
		while (column->depth > 1)
			column = column->parent;
		if (column->name != NULL && etl_map_get(objects, etl_to_utf8(column->name)) != NULL)
			etl_field_set_detail(lfirst(cell), ETL_INFERRED_PRECISION, "true");
	}
}
