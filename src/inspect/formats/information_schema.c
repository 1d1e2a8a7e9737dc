/* Rows of information_schema.columns, as a JSON array or as JSON Lines. */
#include "postgres.h"

#include "inspect/formats/formats.h"
#include "inspect/formats/json_cursor.h"
#include "inspect/formats/sql_types.h"
#include "inspect/formats/tables.h"
#include "inspect/formats/yaml.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#define WHAT "information_schema document"

/* PostgreSQL shows a negative scale as the 11 bits that hold it. */
#define SCALE_SIGN_BIT 1024

/* The columns of the view that are read.  A row keeps them as text. */
typedef enum Key
{
	TABLE_CATALOG,
	TABLE_SCHEMA,
	TABLE_NAME,
	COLUMN_NAME,
	ORDINAL_POSITION,
	COLUMN_DEFAULT,
	IS_NULLABLE,
	DATA_TYPE,
	COLUMN_TYPE,
	UDT_NAME,
	MAXIMUM_LENGTH,
	NUMERIC_PRECISION,
	NUMERIC_SCALE,
	DATETIME_PRECISION,
	INTERVAL_TYPE,
	COLLATION_NAME,
	IS_IDENTITY,
	IDENTITY_GENERATION,
	GENERATION_EXPRESSION,
	EXTRA,
	COLUMN_KEY,
	COLUMN_COMMENT,
	SNOWFLAKE_COMMENT,
	KEY_COUNT
} Key;

static const char *const keys[KEY_COUNT] = {"table_catalog",
											"table_schema",
											"table_name",
											"column_name",
											"ordinal_position",
											"column_default",
											"is_nullable",
											"data_type",
											"column_type",
											"udt_name",
											"character_maximum_length",
											"numeric_precision",
											"numeric_scale",
											"datetime_precision",
											"interval_type",
											"collation_name",
											"is_identity",
											"identity_generation",
											"generation_expression",
											"extra",
											"column_key",
											"column_comment",
											"comment"};

typedef struct Row
{
	EtlJson place;				   /* for errors; it has no value */
	uint32 present;				   /* the keys that the row has, null or not */
	const char *values[KEY_COUNT]; /* of a number, only whether there is one */
	int32 numbers[KEY_COUNT];
} Row;

typedef struct Table
{
	EtlTableNames names;
	List *rows;
} Table;

typedef struct Document
{
	EtlJson root;
	EtlMap *by_name;
	List *tables;
	Table *last_table; /* rows mostly come table by table */
	const Row *last_row;
	int nrows;
	EtlDialect dialect;
} Document;

static bool
has(const Row *row, Key key)
{
	return (row->present & (1U << key)) != 0;
}

static bool
says(const Row *row, Key key, const char *word)
{
	return row->values[key] != NULL && pg_strcasecmp(row->values[key], word) == 0;
}

static bool
mentions(const Row *row, Key key, const char *words)
{
	return row->values[key] != NULL && strstr(row->values[key], words) != NULL;
}

/* What only one server's view has, or calls a type. */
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
	if (has(row, COLUMN_TYPE) || says(row, TABLE_CATALOG, "def"))
		return ETL_MYSQL;
	for (size_t i = 0; i < lengthof(marks); i++)
	{
		if (etl_same_text(row->values[DATA_TYPE], marks[i].type))
			return marks[i].dialect;
	}
	return says(row, TABLE_SCHEMA, "dbo") || mentions(row, COLLATION_NAME, "_CI_A")
			   ? ETL_SQLSERVER
			   : ETL_ANY_DIALECT;
}

static void
read_cell(Row *row, Key key, const EtlJson *cell)
{
	bool holds_number =
		key == ORDINAL_POSITION || (key >= MAXIMUM_LENGTH && key <= DATETIME_PRECISION);
	bool is_plain_number = holds_number && etl_json_is(cell, json_type_int);
	const char *text = is_plain_number ? NULL : etl_yaml_text(cell);

	row->present |= 1U << key;

	/* Rows that have passed through CSV have empty text in place of null. */
	if (!is_plain_number && (text == NULL || (*text == '\0' && key != COLUMN_DEFAULT)))
		return;
	row->values[key] = holds_number ? "" : pstrdup(text);
	if (holds_number)
		row->numbers[key] = etl_yaml_int(cell, key == NUMERIC_SCALE ? -SCALE_SIGN_BIT : -1, 0);
}

static bool
same_table(const Row *a, const Row *b)
{
	return etl_same_text(a->values[TABLE_NAME], b->values[TABLE_NAME]) &&
		   etl_same_text(a->values[TABLE_SCHEMA], b->values[TABLE_SCHEMA]) &&
		   etl_same_text(a->values[TABLE_CATALOG], b->values[TABLE_CATALOG]);
}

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

static void
add_row(Document *document, EtlJsonValue *value)
{
	Row *row = palloc0(sizeof(Row));
	EtlJson json = {.value = value, .parent = &document->root, .index = document->nrows++};
	Table *table;

	if (document->nrows > ETL_MAX_TREE_OBJECTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg(WHAT " has more than %d rows", ETL_MAX_TREE_OBJECTS));
	row->place = json;
	row->place.value = NULL;
	for (EtlJsonMembers m = etl_json_members(&json); etl_json_next(&m);)
	{
		for (Key key = 0; key < KEY_COUNT; key++)
		{
			if (pg_ascii_tolower(*m.member.key) == (unsigned char) *keys[key] &&
				pg_strcasecmp(m.member.key, keys[key]) == 0)
			{
				read_cell(row, key, &m.member);
				break;
			}
		}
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

/* Each row's tree is freed before the next is read. */
static void
take_row(Document *document, EtlJsonCursor *cursor, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	EtlJson json = etl_cursor_take(cursor);

	MemoryContextSwitchTo(caller);
	add_row(document, json.value);
	MemoryContextReset(scratch);
}

static void
read_rows(Document *document, EtlBytes text)
{
	MemoryContext scratch = etl_cursor_context();
	EtlJsonCursor cursor = etl_cursor_open(text, WHAT);

	do
	{
		if (!etl_cursor_enter(&cursor, '['))
			take_row(document, &cursor, scratch);
		else
		{
			while (etl_cursor_next_item(&cursor))
				take_row(document, &cursor, scratch);
		}
	} while (!etl_cursor_at_end(&cursor));
	MemoryContextDelete(scratch);
}

/* Null is "no limit", but a column that was not selected says nothing. */
static int32
limit_of(const Row *row, Key key)
{
	if (!has(row, key))
		return ETL_UNSTATED;
	return row->values[key] == NULL || row->numbers[key] < 0 || row->numbers[key] == PG_INT32_MAX
			   ? ETL_UNBOUNDED
			   : row->numbers[key];
}

static const char *
interval_units(const char *interval_type)
{
	char *units = pnstrdup(interval_type, strcspn(interval_type, "("));

	for (char *c = units; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return *units != '\0' ? units : NULL;
}

static void
apply_sizes(EtlType *type, const Row *row)
{
	const char *problem;

	if (type->size != ETL_UNSTATED)
		return;
	if (type->kind >= ETL_TYPE_STRING && type->kind <= ETL_TYPE_FIXED_BITS)
		type->size = limit_of(row, MAXIMUM_LENGTH);
	else if (type->kind >= ETL_TYPE_TIME && type->kind <= ETL_TYPE_INTERVAL)
	{
		if (row->values[DATETIME_PRECISION] != NULL)
			type->size = row->numbers[DATETIME_PRECISION];
		if (type->kind == ETL_TYPE_INTERVAL && row->values[INTERVAL_TYPE] != NULL)
			type->name = interval_units(row->values[INTERVAL_TYPE]);
	}
	else if (type->kind == ETL_TYPE_DECIMAL && has(row, NUMERIC_SCALE))
	{
		int32 scale = row->numbers[NUMERIC_SCALE];

		type->size = limit_of(row, NUMERIC_PRECISION);
		if (type->size > 0)
			type->scale = scale >= SCALE_SIGN_BIT ? scale - 2 * SCALE_SIGN_BIT : scale;
	}
	problem = etl_type_problem(type);
	if (problem != NULL)
		etl_json_error(&row->place, "%s", problem);
}

static void
read_type(EtlParsedSchema *schema, EtlMembers *members, EtlField *field, const Row *row,
		  EtlDialect dialect)
{
	const char *udt_name = row->values[UDT_NAME];
	const char *name = row->values[COLUMN_TYPE] ? row->values[COLUMN_TYPE] : row->values[DATA_TYPE];
	bool is_user_defined = says(row, DATA_TYPE, "USER-DEFINED");
	bool is_array = says(row, DATA_TYPE, "ARRAY");

	if (udt_name != NULL && (is_user_defined || is_array || name == NULL))
		name = udt_name;

	if (is_user_defined || name == NULL)
		field->physical_type = name; /* an enum, a composite or a base type: the row does not say */
	else if (row->values[COLUMN_TYPE] != NULL)
		etl_members_resolve_type(members, field, name, dialect, ETL_AS_DEFINED);
	else if (is_array && etl_same_text(udt_name, "_char"))
		etl_members_resolve_type(members, field, "\"char\"[]", dialect, ETL_AS_PROMISED);
	else if (!etl_members_resolve_type(members, field, name, dialect, ETL_AS_PROMISED) && !is_array)
		field->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	apply_sizes(&field->type, row);

	if (is_user_defined || name == NULL)
		etl_schema_add_limitation(schema, ETL_UNTYPED_FIELDS);
	if (is_array)
		etl_schema_add_limitation(schema, "The rows give no sizes for the elements of arrays.");
}

static bool
is_number(const char *text)
{
	text += *text == '-';
	return isdigit((unsigned char) *text) && text[strspn(text, "0123456789.")] == '\0';
}

/* The value of 42, true, 'new'::text or SQL Server's ((42)) and (N'new'); else NULL. */
static EtlExpression *
constant_of(const char *text, const EtlField *field)
{
	size_t length = strlen(text);
	bool is_text = field->type.kind == ETL_TYPE_STRING || field->type.kind == ETL_TYPE_CHAR ||
				   field->type.kind == ETL_TYPE_ENUM;
	const char *end;
	char *value;

	for (; length >= 2 && text[0] == '(' && text[length - 1] == ')'; length -= 2)
		text++;
	text = pnstrdup(text, length);
	if (is_number(text))
		return etl_constant(text, false);
	if (pg_strcasecmp(text, "true") == 0 || pg_strcasecmp(text, "false") == 0)
		return etl_constant(pg_ascii_tolower(*text) == 't' ? "true" : "false", false);

	text += text[0] == 'N' && text[1] == '\'';
	for (end = text; *end == '\'';)
		end = etl_skip_quoted(end);
	if (end - text < 2 || end[-1] != '\'' ||
		(*end != '\0' && (*end != ':' || end[strspn(end, ": abcdefghijklmnopqrstuvwxyz")] != '\0')))
		return NULL;
	value = pnstrdup(text, end - text);
	if (is_text)
		return etl_expression(value, value);

	/* How other values print depends on the session that read the view. */
	value[end - text - 1] = '\0';
	return is_number(value + 1) ? etl_constant(value + 1, false) : NULL;
}

/* Returns whether the result can be compared with another source's. */
static bool
read_default(EtlField *field, const Row *row, EtlDialect dialect)
{
	const char *text = row->values[COLUMN_DEFAULT];
	const char *generator = row->values[GENERATION_EXPRESSION];

	if (says(row, IS_IDENTITY, "YES") || mentions(row, EXTRA, "auto_increment"))
	{
		field->generation = says(row, IDENTITY_GENERATION, "ALWAYS") ? ETL_IDENTITY_ALWAYS
																	 : ETL_IDENTITY_BY_DEFAULT;
		return has(row, IDENTITY_GENERATION) || dialect != ETL_POSTGRES;
	}
	if (generator != NULL)
	{
		field->generation =
			mentions(row, EXTRA, "VIRTUAL") ? ETL_GENERATED_VIRTUAL : ETL_GENERATED_STORED;
		field->expression = etl_expression(generator, generator);
		return false;
	}
	if (text == NULL || says(row, COLUMN_DEFAULT, "NULL") ||
		(*text == '\0' && dialect != ETL_MYSQL))
		return has(row, COLUMN_DEFAULT) &&
			   (dialect != ETL_POSTGRES ||
				(has(row, IS_IDENTITY) && has(row, GENERATION_EXPRESSION)));

	/* MySQL shows a constant without quotes, and MariaDB with them. */
	if (dialect == ETL_MYSQL && *text != '\'' && !mentions(row, EXTRA, "DEFAULT_GENERATED") &&
		pg_strncasecmp(text, "current_timestamp", strlen("current_timestamp")) != 0)
		field->expression = etl_constant(text, !is_number(text));
	else
		field->expression = constant_of(text, field);
	if (field->expression != NULL)
		return true;
	field->expression = etl_expression(text, text);
	return false;
}

static void
read_table(EtlReading *reading, const Table *table, EtlDialect dialect)
{
	EtlParsedSchema *schema = etl_reading_add_table(
		reading, &table->names,
		ETL_ALL_FACETS & ~(ETL_FACET(ETL_FACET_DEFAULTS) | ETL_FACET(ETL_FACET_COLLATIONS)));
	EtlShape *shape = schema->shape;
	EtlMembers members = etl_members_of(shape);
	List *key = NIL;
	ListCell *cell;

	etl_schema_add_limitation(schema, "The rows state no constraints, indexes or partitioning.");
	foreach(cell, etl_in_rank_order(table->rows))
	{
		const Row *row = lfirst(cell);
		EtlField *field =
			etl_members_add(&members, &shape->root, row->values[COLUMN_NAME], &row->place);
		bool is_nullable;

		read_type(schema, &members, field, row, dialect);
		if (row->values[IS_NULLABLE] != NULL)
		{
			if (!parse_bool(row->values[IS_NULLABLE], &is_nullable))
				etl_json_error(&row->place, "\"is_nullable\" must be YES or NO");
			field->nullability = is_nullable ? ETL_NULLABLE : ETL_NOT_NULL;
		}
		if (!read_default(field, row, dialect))
		{
			shape->unstated |= ETL_FACET(ETL_FACET_DEFAULTS);
			etl_schema_add_limitation(schema, "Some defaults are missing or are not constants, so "
											  "changes of defaults are only informational.");
		}
		(field->type.kind == ETL_TYPE_LIST ? (EtlField *) linitial(field->children) : field)
			->collation = row->values[COLLATION_NAME];
		if (!has(row, COLLATION_NAME) || field->type.kind == ETL_TYPE_ANY)
			shape->unstated |= ETL_FACET(ETL_FACET_COLLATIONS);
		field->comment = row->values[has(row, COLUMN_COMMENT) ? COLUMN_COMMENT : SNOWFLAKE_COMMENT];
		if (says(row, COLUMN_KEY, "PRI"))
			key = lappend(key, field);
	}

	/* MySQL marks a key's columns, but not their order. */
	etl_state_primary_key(shape, NULL, key);
	if (list_length(key) > 1)
		shape->unstated |= ETL_FACET(ETL_FACET_KEY);
}

void
etl_read_information_schema(EtlReading *reading)
{
	Document document = {.root = {.key = WHAT, .index = ETL_BAD_DOCUMENT},
						 .by_name = etl_map_create(16)};
	ListCell *cell;

	read_rows(&document, reading->document);
	foreach(cell, etl_choose_tables(reading, document.tables))
		read_table(reading, lfirst(cell), document.dialect);
}
