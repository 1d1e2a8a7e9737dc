/* Parses rows of information_schema.columns from JSON, and groups them by table. */
#include "postgres.h"

#include "formats/information_schema.h"
#include "formats/json_cursor.h"
#include "formats/yaml.h"
#include "utils/memutils.h"

#define WHAT "information_schema document"

/* clang-format off */
static const char *const keys[KEY_COUNT] = {
	"ordinal_position", "character_maximum_length", "numeric_precision", "numeric_scale",
	"datetime_precision", "table_catalog", "table_schema", "table_name", "column_name",
	"column_default", "is_nullable", "data_type", "column_type", "udt_name", "interval_type",
	"collation_name", "is_identity", "identity_generation", "generation_expression", "extra",
	"column_key", "column_comment", "comment"};
/* clang-format on */

/* More than any server's view has. */
#define MAX_REMEMBERED_KEYS 64

/* The state of parsing one document. */
typedef struct Document
{
	EtlJson root;
	EtlMap *by_name;
	List *tables;
	Table *last_table; /* rows mostly come table by table */
	const Row *last_row;
	int nrows;
	EtlDialect dialect;

	/* Rows mostly have the same keys in the same order. */
	char *spellings[MAX_REMEMBERED_KEYS];
	Key meanings[MAX_REMEMBERED_KEYS];
} Document;

/*
 * Returns the dialect that a row gives away by a column or type name that only one server has,
 * or ETL_ANY_DIALECT.
 */
static EtlDialect
dialect_of(const Row *row)
{
	static const struct
	{
		const char *type;
		EtlDialect dialect;
	} marks[] = {{"character varying", ETL_POSTGRES},
				 {"timestamp without time zone", ETL_POSTGRES},
				 {"timestamp with time zone", ETL_POSTGRES},
				 {"USER-DEFINED", ETL_POSTGRES},
				 {"NUMBER", ETL_SNOWFLAKE},
				 {"TEXT", ETL_SNOWFLAKE},
				 {"VARIANT", ETL_SNOWFLAKE},
				 {"TIMESTAMP_NTZ", ETL_SNOWFLAKE},
				 {"TIMESTAMP_LTZ", ETL_SNOWFLAKE},
				 {"TIMESTAMP_TZ", ETL_SNOWFLAKE},
				 {"nvarchar", ETL_SQLSERVER},
				 {"nchar", ETL_SQLSERVER},
				 {"datetime2", ETL_SQLSERVER},
				 {"datetimeoffset", ETL_SQLSERVER},
				 {"uniqueidentifier", ETL_SQLSERVER},
				 {"mediumint", ETL_MYSQL},
				 {"longtext", ETL_MYSQL},
				 {"INT64", ETL_BIGQUERY}};

	if (row->values[UDT_NAME] != NULL)
		return ETL_POSTGRES;
	if (row_has(row, COLUMN_TYPE) || row_value_is(row, TABLE_CATALOG, "def"))
		return ETL_MYSQL;
	for (size_t i = 0; i < lengthof(marks); i++)
	{
		if (etl_same_text(row->values[DATA_TYPE], marks[i].type))
			return marks[i].dialect;
	}
	return row_value_is(row, TABLE_SCHEMA, "dbo") ||
				   row_value_contains(row, COLLATION_NAME, "_CI_A")
			   ? ETL_SQLSERVER
			   : ETL_ANY_DIALECT;
}

/*
 * Stores one column's value in the row.  Text that equals that of "last_row", which may be
 * NULL, shares its copy.
 */
static void
read_cell(Row *row, const Row *last_row, Key key, const EtlJson *cell)
{
	bool holds_number = key < FIRST_TEXT_KEY;
	bool is_plain_number = holds_number && etl_json_is(cell, json_type_int);
	const char *text = is_plain_number ? NULL : etl_yaml_text(cell);

	Assert(key < KEY_COUNT);
	row->present |= 1U << key;

	/* Rows that have passed through CSV have empty text in place of null. */
	if (!is_plain_number && (text == NULL || (*text == '\0' && key != COLUMN_DEFAULT)))
		return;
	if (holds_number)
	{
		row->values[key] = "";
		row->numbers[key] = etl_yaml_int(cell, key == NUMERIC_SCALE ? -SCALE_SIGN_BIT : -1, 0);
	}
	else if (last_row != NULL && etl_same_text(last_row->values[key], text))
		row->values[key] = last_row->values[key];
	else
		row->values[key] = pstrdup(text);
}

/*
 * Returns the Key for a column's name in any letter case, or KEY_COUNT for a column that is not
 * read.  The answer is cached under the column's position in the row.
 */
static Key
key_named(Document *document, int position, const char *name)
{
	int slot = Min(position, MAX_REMEMBERED_KEYS - 1);
	Key key = 0;

	if (etl_same_text(document->spellings[slot], name))
		return document->meanings[slot];
	while (key < KEY_COUNT && !etl_is_word(name, keys[key]))
		key++;
	if (document->spellings[slot] != NULL)
		pfree(document->spellings[slot]);
	document->spellings[slot] = pstrdup(name);
	return document->meanings[slot] = key;
}

/* Returns true if two rows have the same catalog, schema and table name. */
static bool
same_table(const Row *a, const Row *b)
{
	return etl_same_text(a->values[TABLE_NAME], b->values[TABLE_NAME]) &&
		   etl_same_text(a->values[TABLE_SCHEMA], b->values[TABLE_SCHEMA]) &&
		   etl_same_text(a->values[TABLE_CATALOG], b->values[TABLE_CATALOG]);
}

/* Returns the Table that a row belongs to, and adds it to the document if it is new. */
static Table *
table_of(Document *document, const Row *row)
{
	List *parts = NIL;
	char *id;
	void **slot;

	if (document->last_table != NULL && same_table(row, document->last_row))
		return document->last_table;
	for (Key key = TABLE_CATALOG; key <= TABLE_NAME; key++)
	{
		if (row->values[key] != NULL)
			parts = etl_append_text(parts, row->values[key]);
	}
	id = etl_join(parts, "\x1f");
	slot = etl_map_slot(document->by_name, id);
	if (*slot != NULL)
		pfree(id);
	else
	{
		Table *table = palloc0(sizeof(Table));

		table->names = (EtlTableNames){.id = parts != NIL ? etl_join(parts, ".") : NULL,
									   .namespace = row->values[TABLE_SCHEMA],
									   .relation = row->values[TABLE_NAME]};
		document->tables = lappend(document->tables, table);
		*slot = table;
	}
	list_free(parts);
	return *slot;
}

/* Copies a JSON object into a new Row of its table.  The Row keeps no pointer into the JSON. */
static void
add_row(Document *document, EtlJsonValue *value)
{
	Row *row = palloc0(sizeof(Row));
	EtlJson json = {.value = value, .parent = &document->root, .index = document->nrows++};
	int position = 0;
	Table *table;

	if (document->nrows > ETL_MAX_TREE_OBJECTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg(WHAT " has more than %d rows", ETL_MAX_TREE_OBJECTS));
	row->place = json;
	row->place.value = NULL;
	for (EtlJsonMembers m = etl_json_members(&json); etl_json_next(&m);)
	{
		Key key = key_named(document, position++, m.member.key);

		if (key != KEY_COUNT)
			read_cell(row, document->last_row, key, &m.member);
	}
	if (row->values[COLUMN_NAME] == NULL)
		etl_json_error(&json, "\"column_name\" is missing");
	if (document->dialect == ETL_ANY_DIALECT)
		document->dialect = dialect_of(row);
	table = document->last_table = table_of(document, row);
	document->last_row = row;
	table->rows = etl_append_ranked(
		table->rows, row->values[ORDINAL_POSITION] ? row->numbers[ORDINAL_POSITION] : -1, row);
}

/* Parses the cursor's next value in "scratch", adds it as a row, and frees its tree. */
static void
read_next_row(Document *document, EtlJsonCursor *cursor, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	EtlJson json = etl_json_cursor_take(cursor);

	MemoryContextSwitchTo(caller);
	add_row(document, json.value);
	MemoryContextReset(scratch);
}

/* Adds every row of the text, which is a sequence of JSON objects or of arrays of them. */
static void
read_rows(Document *document, EtlBytes text)
{
	MemoryContext scratch = etl_json_cursor_context();
	EtlJsonCursor cursor = etl_json_cursor_open(text, WHAT);

	do
	{
		if (!etl_json_cursor_enter(&cursor, '['))
			read_next_row(document, &cursor, scratch);
		else
		{
			while (etl_json_cursor_next_item(&cursor))
				read_next_row(document, &cursor, scratch);
		}
	} while (!etl_json_cursor_at_end(&cursor));
	MemoryContextDelete(scratch);
}

/*
 * Parses a JSON array or JSON Lines of rows, and returns their Tables in the order of first
 * appearance.  Sets *dialect from the first row that gives one away, or to ETL_ANY_DIALECT.
 */
List *
etl_information_schema_tables(EtlBytes text, EtlDialect *dialect)
{
	Document *document = palloc(sizeof(Document));

	*document =
		(Document){.root = {.key = WHAT, .index = ETL_BAD_DOCUMENT}, .by_name = etl_map_create(16)};
	read_rows(document, text);
	*dialect = document->dialect;
	return document->tables;
}
