/* Reads the columns under "metaData" in a Delta checkpoint, and writes them as a commit's JSON. */
#include "postgres.h"

#include "formats/delta_checkpoint.h"
#include "formats/parquet_column.h"

#define MAX_DECODED_MB 256

/* The columns that say something of the schema.  Those before PARTITION_COLUMN are plain strings.
 */
typedef enum ColumnName
{
	ID,
	NAME,
	DESCRIPTION,
	SCHEMA_STRING,
	PARTITION_COLUMN,
	SETTING_KEY,
	SETTING_VALUE,
	COLUMN_COUNT
} ColumnName;

static const char *const member_names[COLUMN_COUNT] = {
	"id",			"name", "description", "schemaString", "partitionColumns", "configuration",
	"configuration"};

typedef struct Column
{
	const EtlParquetNode *node;	  /* NULL if the file lacks it */
	const EtlParquetNode *holder; /* each time that this is present, there is one value */
	List *values;
} Column;

static void
reject(const char *cause)
{
	ereport(ERROR, errcode(ETL_BAD_DOCUMENT), errmsg("invalid delta checkpoint: %s", cause));
}

static EtlParquetNode *
child_named(const EtlParquetNode *group, const char *name)
{
	ListCell *cell;

	foreach(cell, group->children)
	{
		if (strcmp(((EtlParquetNode *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* Finds a column.  Writers name the inner nodes of lists and maps freely, so places decide there.
 */
static Column
find_column(const EtlParquetNode *action, ColumnName name)
{
	const EtlParquetNode *node = child_named(action, member_names[name]);
	const EtlParquetNode *holder = action;

	if (node == NULL)
		return (Column){0};
	if (name >= PARTITION_COLUMN)
	{
		int place = name == SETTING_VALUE ? 1 : 0;

		holder = node = list_length(node->children) == 1 ? linitial(node->children) : node;
		if (list_length(node->children) > place)
			node = list_nth(node->children, place);
		if (holder->repetition != ETL_PARQUET_REPEATED)
			reject(psprintf("metaData.%s is no list or map", member_names[name]));
	}
	if (node->type != ETL_PARQUET_BYTES)
		reject(psprintf("metaData.%s does not hold strings", member_names[name]));
	return (Column){node, holder};
}

/* Finds the columns, and returns their chunks.  A file without "metaData" has none. */
static List *
find_chunks(EtlBytes tail, Column *columns)
{
	EtlParquetFooter footer = etl_parquet_read_footer(tail);
	const EtlParquetNode *action = child_named(footer.root, "metaData");
	List *wanted = NIL;

	if (action == NULL)
		return NIL;
	if (action->repetition != ETL_PARQUET_OPTIONAL)
		reject("metaData is not optional");
	for (int i = 0; i < COLUMN_COUNT; i++)
	{
		columns[i] = find_column(action, i);
		wanted = lappend(wanted, unconstify(EtlParquetNode *, columns[i].node));
	}
	return etl_parquet_find_chunks(&footer, wanted);
}

static EtlParquetBudget
full_budget(void)
{
	return (EtlParquetBudget){(int64) MAX_DECODED_MB << 20, 4 * (int64) ETL_PARQUET_MAX_VALUES};
}

/* Returns the parts of a checkpoint that hold its action, as a JSON array of [offset, length]. */
char *
etl_checkpoint_parts(EtlBytes tail)
{
	Column columns[COLUMN_COUNT] = {0};
	List *chunks = find_chunks(tail, columns);
	EtlParquetBudget budget = full_budget();
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, chunks)
	{
		const EtlParquetChunk *chunk = lfirst(cell);

		etl_parquet_charge(&budget, chunk->length, 0);
		parts = lappend(
			parts, psprintf("[" INT64_FORMAT ", " INT64_FORMAT "]", chunk->offset, chunk->length));
	}
	return psprintf("[%s]", etl_join(parts, ", "));
}

static char *
write_action(const Column *columns)
{
	StringInfoData out;
	ListCell *key;
	ListCell *value;

	if (list_length(columns[SCHEMA_STRING].values) > 1)
		reject("it has more than one metaData action");
	if (list_member_ptr(columns[PARTITION_COLUMN].values, NULL) ||
		list_member_ptr(columns[SETTING_KEY].values, NULL) ||
		list_length(columns[SETTING_KEY].values) != list_length(columns[SETTING_VALUE].values))
		reject("a partition column or a setting is incomplete");
	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_open(&out, "metaData", '{');
	for (int i = 0; i < PARTITION_COLUMN; i++)
	{
		if (columns[i].values != NIL)
			etl_json_put_string(&out, member_names[i], linitial(columns[i].values));
	}
	etl_json_put_strings(&out, member_names[PARTITION_COLUMN], columns[PARTITION_COLUMN].values);
	etl_json_open(&out, member_names[SETTING_KEY], '{');
	forboth(key, columns[SETTING_KEY].values, value, columns[SETTING_VALUE].values)
		etl_json_put_string(&out, lfirst(key), lfirst(value));
	appendStringInfoString(&out, "}}}");
	return out.data;
}

/*
 * Returns a checkpoint's "metaData" action as JSON in the database's encoding, or NULL if it has
 * none, as most parts of a checkpoint in several files do.  If "parts" is given, it joins what
 * etl_checkpoint_parts() listed, and "file" need only be the tail.
 */
char *
etl_checkpoint_action(EtlBytes file, const EtlBytes *parts)
{
	Column columns[COLUMN_COUNT] = {0};
	List *chunks = find_chunks(file, columns);
	EtlRegion source = {ETL_PARQUET_FILE, parts != NULL ? *parts : file};
	EtlParquetBudget budget = full_budget();
	int64 position = 0;
	ListCell *cell;

	foreach(cell, chunks)
	{
		const EtlParquetChunk *chunk = lfirst(cell);
		EtlRegion pages =
			etl_region_part(&source, parts != NULL ? position : chunk->offset, chunk->length);
		Column *column = columns;

		etl_parquet_charge(&budget, chunk->length, 0);
		position += chunk->length;
		pages.start = chunk->offset;
		while (column->node != chunk->column)
			column++;
		column->values = list_concat(
			column->values, etl_parquet_read_strings(chunk, &pages, column->holder, &budget));
	}
	return columns[SCHEMA_STRING].values != NIL ? write_action(columns) : NULL;
}
