/* A schema as an Avro record. */
#include "postgres.h"

#include "authoring/render.h"
#include "ddl/warehouse.h"
#include "miscadmin.h"
#include "model/map.h"
#include "utils/datetime.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define MAX_DECIMAL_BYTES 128

typedef struct Avro
{
	StringInfo out;
	const EtlDdlTable *table;
	EtlMap *full_names;
} Avro;

/* A record that is being written, and so can be referred to. */
typedef struct Record
{
	const char *name;
	const char *full_name;
	const struct Record *outer;
} Record;

static void put_type(Avro *avro, const char *key, const EtlField *field, const Record *record,
					 bool null_first);

/* Returns a name that Avro allows, with an underscore for each other character. */
static const char *
valid_name(const char *name)
{
	char *valid =
		psprintf("%s%s", *name == '\0' || isdigit((unsigned char) *name) ? "_" : "", name);

	for (char *c = valid; *c != '\0'; c++)
	{
		if (strchr(LETTERS "0123456789", *c) == NULL)
			*c = '_';
	}
	return valid;
}

static bool
is_valid_name(const char *name)
{
	return strcmp(valid_name(name), name) == 0;
}

/* Returns the name, with a number after it if it is taken, and takes it. */
static const char *
claim(EtlMap *taken, const char *stem)
{
	const char *name = stem;

	for (int number = 2; !etl_map_add(taken, name); number++)
	{
		CHECK_FOR_INTERRUPTS();
		name = psprintf("%s_%d", stem, number);
	}
	return name;
}

static bool
is_reserved(const char *name)
{
	return strstr(" null boolean int long float double bytes string ", psprintf(" %s ", name)) !=
		   NULL;
}

/*
 * Opens the definition of a named type, and returns its names.  It keeps a name that it had in
 * Avro.  A second use of that name is defined again, in the namespace of the record around it.
 */
static Record
open_named(Avro *avro, const char *key, const char *type, const EtlField *field,
		   const Record *outer)
{
	const char *own = strcmp(avro->table->inspector, "avro") == 0 ? field->physical_type : NULL;
	const char *space = outer != NULL ? outer->full_name : avro->table->schema;
	const EtlField *named = field;
	const char *name;
	const char *dot;

	while (named->name == NULL && named->parent != NULL)
		named = named->parent;
	name = named->parent != NULL ? named->name : avro->table->name;
	if (outer == NULL && space != NULL)
		space = valid_name(space);
	if (own != NULL && strchr(own, '(') == NULL && field->type.kind != ETL_TYPE_INTERVAL)
	{
		own = strchr(own, ' ') != NULL ? strchr(own, ' ') + 1 : own;
		dot = strrchr(own, '.');
		name = dot != NULL ? dot + 1 : own;
		if (dot != NULL && own[strspn(own, LETTERS "0123456789.")] == '\0' &&
			etl_map_get(avro->full_names, own) == NULL)
			space = pnstrdup(own, dot - own);
	}
	name = is_reserved(name) ? psprintf("%s_", name) : valid_name(name);
	own = space != NULL ? psprintf("%s.%s", space, name) : name;
	if (!etl_map_add(avro->full_names, own))
	{
		space = claim(avro->full_names, own);
		own = psprintf("%s.%s", space, name);
		etl_map_add(avro->full_names, own);
	}
	etl_json_open(avro->out, key, '{');
	etl_json_put_string(avro->out, "type", type);
	etl_json_put_string(avro->out, "name", name);
	etl_json_put_string(avro->out, "namespace", space);
	return (Record){name, own, outer};
}

/* Avro counts thousandths, millionths or billionths of a second, and a time at most millionths. */
static int
second_digits(const EtlType *type)
{
	return type->size >= 0 && type->size <= 3			   ? 3
		   : type->size > 6 && type->kind != ETL_TYPE_TIME ? 9
														   : 6;
}

/* Returns the Avro type of a field that needs no name and has no fields inside it, as JSON. */
static const char *
scalar_type(const EtlType *type)
{
	int digits = second_digits(type);
	const char *unit = digits == 3 ? "millis" : digits == 6 ? "micros" : "nanos";
	int magnitude = etl_integer_bits(type) - (type->kind == ETL_TYPE_INT);
	const char *decimal =
		"{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}";

	switch (type->kind)
	{
		case ETL_TYPE_NULL:
			return "\"null\"";
		case ETL_TYPE_BOOLEAN:
			return "\"boolean\"";
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			if (magnitude < 64)
				return magnitude < 32 ? "\"int\"" : "\"long\"";
			return psprintf(decimal, magnitude * 30103 / 100000 + 1, 0);
		case ETL_TYPE_FLOAT:
			return type->size > 0 && type->size <= 32 ? "\"float\"" : "\"double\"";
		case ETL_TYPE_DECIMAL:
			if (type->size < 0)
				return "{\"type\":\"bytes\",\"logicalType\":\"big-decimal\"}";
			return psprintf(decimal, Max(type->size - type->scale, 0) + Max(type->scale, 0),
							Max(type->scale, 0));
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return "\"bytes\"";
		case ETL_TYPE_DATE:
			return "{\"type\":\"int\",\"logicalType\":\"date\"}";
		case ETL_TYPE_TIME:
			return psprintf("{\"type\":\"%s\",\"logicalType\":\"time-%s\"}",
							digits == 3 ? "int" : "long", unit);
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
		case ETL_TYPE_DATETIME:
			return psprintf("{\"type\":\"long\",\"logicalType\":\"%stimestamp-%s\"}",
							type->kind == ETL_TYPE_TIMESTAMP ? "local-" : "", unit);
		case ETL_TYPE_UUID:
			return "{\"type\":\"string\",\"logicalType\":\"uuid\"}";
		default:
			return "\"string\"";
	}
}

/* Returns a date, a time or both as a count of the type's units, or NULL for any other text. */
static const char *
count_of_time(const char *value, const EtlType *type)
{
	int year, month, day, hour, minute, second;
	int digits = second_digits(type);
	int used = 0;
	int64 count = 0;

	if (type->kind != ETL_TYPE_TIME)
	{
		if (sscanf(value, "%4d-%2d-%2d%n", &year, &month, &day, &used) != 3 || year < 1 ||
			month < 1 || month > MONTHS_PER_YEAR || (digits == 9 && (year < 1678 || year > 2261)))
			return NULL;
		count = date2j(year, month, day) - UNIX_EPOCH_JDATE;
		value += used;
	}
	if (type->kind != ETL_TYPE_DATE)
	{
		if (sscanf(value, "%2d:%2d:%2d%n", &hour, &minute, &second, &used) != 3)
			return NULL;
		count = count * SECS_PER_DAY + hour * SECS_PER_HOUR + minute * SECS_PER_MINUTE + second;
		value += used + (value[used] == '.');
		for (int i = 0; i < digits; i++)
			count = count * 10 + (isdigit((unsigned char) *value) ? *value++ - '0' : 0);
	}
	return *value == '\0' || strcmp(value, "+00") == 0 ? psprintf(INT64_FORMAT, count) : NULL;
}

/* Returns a decimal's unscaled value as a JSON string of its bytes, or NULL if it has none. */
static const char *
bytes_of_decimal(const char *value, int scale)
{
	bool is_negative = *value == '-';
	const char *point = strchr(value, '.');
	int missing = scale - (point != NULL ? (int) strlen(point + 1) : 0);
	uint8 bytes[MAX_DECIMAL_BYTES] = {0};
	uint8 sign = is_negative ? 0xFF : 0;
	int first = 0;
	StringInfoData out;

	if (!etl_is_number(value) || strpbrk(value, "eE") != NULL || missing < 0 ||
		strlen(value) + missing > 2 * sizeof(bytes))
		return NULL;
	for (value += is_negative; *value != '\0' || missing-- > 0;)
	{
		int carry;

		value += *value == '.';
		carry = (*value != '\0' ? *value++ - '0' : 0) * (is_negative ? -1 : 1);
		for (int i = MAX_DECIMAL_BYTES - 1; i >= 0; i--)
		{
			carry += bytes[i] * 10;
			bytes[i] = (uint8) carry;
			carry = (carry - bytes[i]) / 256;
		}
	}
	while (first < MAX_DECIMAL_BYTES - 1 && bytes[first] == sign &&
		   (bytes[first + 1] ^ sign) < 0x80)
		first++;
	initStringInfo(&out);
	for (; first < MAX_DECIMAL_BYTES; first++)
		appendStringInfo(&out, "\\u%04x", bytes[first]);
	return psprintf("\"%s\"", out.data);
}

/* Returns bytea's hexadecimal form as a JSON string of those bytes, or NULL for any other text. */
static const char *
bytes_of_hex(const char *value)
{
	StringInfoData out;

	if (strncmp(value, "\\x", 2) != 0 || strlen(value) % 2 != 0 ||
		value[2 + strspn(value + 2, "0123456789abcdef")] != '\0')
		return NULL;
	initStringInfo(&out);
	for (value += 2; *value != '\0'; value += 2)
		appendStringInfo(&out, "\\u00%.2s", value);
	return psprintf("\"%s\"", out.data);
}

/* Returns a field's default as Avro's JSON has it, or NULL. */
static const char *
default_of(const Avro *avro, const EtlField *field)
{
	const char *value = etl_constant_value(etl_field_default(field));
	const EtlType *type = &field->type;

	if (value == NULL)
		return NULL;
	switch (type->kind)
	{
		case ETL_TYPE_INT:
		case ETL_TYPE_UINT:
			if (etl_integer_bits(type) - (type->kind == ETL_TYPE_INT) >= 64)
				return bytes_of_decimal(value, 0);
			break;
		case ETL_TYPE_DECIMAL:
			return type->size > 0 ? bytes_of_decimal(value, Max(type->scale, 0)) : NULL;
		case ETL_TYPE_BINARY:
		case ETL_TYPE_FIXED_BINARY:
			return bytes_of_hex(value);
		case ETL_TYPE_DATE:
		case ETL_TYPE_TIME:
		case ETL_TYPE_TIMESTAMP:
		case ETL_TYPE_TIMESTAMPTZ:
			return count_of_time(value, type);
		default:
			break;
	}
	return etl_json_default(avro->table, field, "avro");
}

static void
put_record(Avro *avro, const char *key, const EtlField *parent, const Record *outer)
{
	Record record = open_named(avro, key, "record", parent, outer);
	EtlMap *names = etl_map_create(list_length(parent->children));
	ListCell *cell;

	if (outer == NULL)
		etl_json_put_string(avro->out, "doc", parent->comment);
	etl_json_open(avro->out, "fields", '[');
	foreach(cell, parent->children)
	{
		const EtlField *field = lfirst(cell);
		const char *value = default_of(avro, field);

		/* A default is of a union's first type. */
		etl_json_open(avro->out, NULL, '{');
		etl_json_put_string(avro->out, "name", claim(names, valid_name(field->name)));
		put_type(avro, "type", field, &record, value == NULL);
		if (value == NULL && field->nullability != ETL_NOT_NULL &&
			etl_field_detail(field, "avro.default") == NULL)
			value = "null";
		if (value != NULL)
			etl_json_put_raw(avro->out, "default", value);
		etl_json_put_string(avro->out, "doc", field->comment);
		etl_json_put_strings(avro->out, "aliases", field->aliases);
		appendStringInfoChar(avro->out, '}');
	}
	appendStringInfoString(avro->out, "]}");
}

static bool
has_valid_symbols(const EtlType *type)
{
	ListCell *cell;

	foreach(cell, type->labels)
	{
		if (!is_valid_name(lfirst(cell)))
			return false;
	}
	return type->labels != NIL;
}

/* Returns the record that a reference names, or NULL. */
static const Record *
referred(const EtlType *type, const Record *record)
{
	while (record != NULL && strcmp(record->name, type->name) != 0 &&
		   (record->outer != NULL || strcmp(type->name, "#") != 0))
		record = record->outer;
	return record;
}

/* Writes a field's type as if it were never null.  A union inside a union is written as text. */
static void
put_bare_type(Avro *avro, const char *key, const EtlField *field, const Record *record)
{
	const EtlType *type = &field->type;
	bool is_map = type->kind == ETL_TYPE_MAP;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (type->kind == ETL_TYPE_STRUCT)
	{
		put_record(avro, key, field, record);
		return;
	}
	if (type->kind == ETL_TYPE_LIST || type->kind == ETL_TYPE_FIXED_LIST || is_map)
	{
		etl_json_open(avro->out, key, '{');
		etl_json_put_string(avro->out, "type", is_map ? "map" : "array");
		put_type(avro, is_map ? "values" : "items", llast(field->children), record, true);
	}
	else if (type->kind == ETL_TYPE_ENUM && has_valid_symbols(type))
	{
		open_named(avro, key, "enum", field, record);
		etl_json_put_strings(avro->out, "symbols", type->labels);
		etl_json_put_string(avro->out, "default", etl_field_detail(field, "avro.enum_default"));
	}
	else if (type->kind == ETL_TYPE_FIXED_BINARY && type->size >= 0)
	{
		open_named(avro, key, "fixed", field, record);
		etl_json_put_int(avro->out, "size", type->size);
	}
	else if (type->kind == ETL_TYPE_INTERVAL && type->size >= 0 && type->size <= 3)
	{
		open_named(avro, key, "fixed", field, record);
		appendStringInfoString(avro->out, ",\"size\":12,\"logicalType\":\"duration\"");
	}
	else
	{
		record = type->kind == ETL_TYPE_REFERENCE ? referred(type, record) : NULL;
		etl_json_put_raw(avro->out, key,
						 record != NULL ? etl_json_of_string(record->full_name)
										: scalar_type(type));
		return;
	}
	appendStringInfoChar(avro->out, '}');
}

/* Returns the type that a union can have only once, or NULL for a named type. */
static const char *
branch_kind(const EtlField *field, const Record *record)
{
	const EtlType *type = &field->type;
	const char *name = scalar_type(type);

	if (type->kind == ETL_TYPE_STRUCT || (type->kind == ETL_TYPE_ENUM && has_valid_symbols(type)) ||
		(type->kind == ETL_TYPE_FIXED_BINARY && type->size >= 0) ||
		(type->kind == ETL_TYPE_INTERVAL && type->size >= 0 && type->size <= 3) ||
		(type->kind == ETL_TYPE_REFERENCE && referred(type, record) != NULL))
		return NULL;
	if (type->kind == ETL_TYPE_LIST || type->kind == ETL_TYPE_FIXED_LIST ||
		type->kind == ETL_TYPE_MAP)
		return type->kind == ETL_TYPE_MAP ? "map" : "array";
	name += *name == '{' ? strlen("{\"type\":") : 0;
	return pnstrdup(name, strcspn(name, ","));
}

static void
put_type(Avro *avro, const char *key, const EtlField *field, const Record *record, bool null_first)
{
	bool is_nullable = field->nullability != ETL_NOT_NULL && field->type.kind != ETL_TYPE_NULL;
	bool is_union = field->type.kind == ETL_TYPE_UNION && field->children != NIL;
	EtlMap *kinds;
	ListCell *cell;

	if (!is_nullable && !is_union)
	{
		put_bare_type(avro, key, field, record);
		return;
	}
	kinds = etl_map_create(4);
	if (is_nullable)
		etl_map_add(kinds, "\"null\"");
	etl_json_open(avro->out, key, '[');
	if (is_nullable && null_first)
		etl_json_put_string(avro->out, NULL, "null");
	foreach(cell, is_union ? field->children : list_make1(unconstify(EtlField *, field)))
	{
		const char *kind = branch_kind(lfirst(cell), record);

		if (kind == NULL || etl_map_add(kinds, kind))
			put_bare_type(avro, NULL, lfirst(cell), record);
	}
	if (is_nullable && !null_first)
		etl_json_put_string(avro->out, NULL, "null");
	appendStringInfoChar(avro->out, ']');
}

/* A shape does not keep the name of its own record, but a reference to that record has it. */
static const char *
name_of_root(const EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *outer = field->parent;

		if (field->type.kind != ETL_TYPE_REFERENCE)
			continue;
		while (outer != NULL && !etl_same_text(outer->physical_type, field->physical_type))
			outer = outer->parent;
		if (outer == NULL)
			return field->physical_type;
	}
	return NULL;
}

/* Writes a table as an Avro record. */
void
etl_render_avro(StringInfo out, const EtlDdlTable *table)
{
	EtlField root = table->shape->root;

	root.physical_type = name_of_root(table->shape);
	put_record(&(Avro){out, table, etl_map_create(8)}, NULL, &root, NULL);
}
