/* Finding the one schema of a data file or a data frame. */
#include "postgres.h"

#include "formats/frames.h"
#include "formats/json_cursor.h"
#include "formats/schema_parts.h"
#include "utils/memutils.h"

EtlParsedSchema *
etl_reading_add_only_schema(EtlReading *reading)
{
	if (reading->object != NULL)
		etl_reading_reject_object(reading, NIL);
	return etl_reading_add_schema(reading, NULL, ETL_ALL_FACETS);
}

/* Checks the members that are left.  Rows are freed one by one, so there can be any number. */
static void
skip_rows(EtlJsonCursor *cursor)
{
	MemoryContext scratch = etl_cursor_context();
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (etl_cursor_next_key(cursor) != NULL)
	{
		if (etl_cursor_enter(cursor, '['))
		{
			for (; etl_cursor_next_item(cursor); MemoryContextReset(scratch))
				etl_cursor_take(cursor);
		}
		else
			etl_cursor_take(cursor);
		MemoryContextReset(scratch);
	}
	etl_cursor_require_end(cursor);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

const EtlJson *
etl_reading_json_schema(const EtlReading *reading)
{
	EtlJsonCursor cursor =
		etl_cursor_open(reading->document, psprintf("%s document", reading->format));
	const EtlJson *root;
	EtlJson schema;

	/* Writers put the schema first. */
	if (etl_cursor_enter(&cursor, '{') && etl_same_text(etl_cursor_next_key(&cursor), "schema"))
	{
		root = etl_json_keep((EtlJson){.key = cursor.what, .index = ETL_BAD_DOCUMENT});
		schema = (EtlJson){etl_cursor_take(&cursor).value, root, "schema"};
		skip_rows(&cursor);
		return etl_json_keep(schema);
	}
	root = etl_json_keep(etl_reading_json(reading));
	schema = etl_json_member(root, "schema");
	return schema.value != NULL ? etl_json_keep(schema) : root;
}

EtlBytes
etl_skip_preamble(EtlBytes text)
{
	size_t skipped = etl_cursor_open(text, NULL).offset;

	return (EtlBytes){text.data + skipped, text.length - skipped};
}

void
etl_polars_doubt_nullability(EtlParsedSchema *schema)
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
