/*
 * The reader of the format "spark": a StructType as its json() method writes it.  The Delta
 * reader uses it too.
 */
#include "postgres.h"

#include "formats/constants.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/schema_parts.h"
#include "formats/spark.h"
#include "miscadmin.h"

static const EtlNamedType plain_types[] = {{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
										   {"long", ETL_TYPE_INT, 64},
										   {"integer", ETL_TYPE_INT, 32},
										   {"short", ETL_TYPE_INT, 16},
										   {"byte", ETL_TYPE_INT, 8},
										   {"double", ETL_TYPE_FLOAT, 64},
										   {"float", ETL_TYPE_FLOAT, 32},
										   {"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										   {"binary", ETL_TYPE_BINARY, ETL_UNBOUNDED},
										   {"date", ETL_TYPE_DATE, ETL_UNBOUNDED},
										   {"timestamp", ETL_TYPE_TIMESTAMPTZ, 6},
										   {"timestamp_ltz", ETL_TYPE_TIMESTAMPTZ, 6},
										   {"timestamp_ntz", ETL_TYPE_TIMESTAMP, 6},
										   {"time", ETL_TYPE_TIME, 6},
										   {"decimal", ETL_TYPE_DECIMAL, 10},
										   {"interval", ETL_TYPE_INTERVAL, 6},
										   {"variant", ETL_TYPE_JSON, ETL_UNBOUNDED},
										   {"void", ETL_TYPE_NULL, ETL_UNBOUNDED},
										   {"null", ETL_TYPE_NULL, ETL_UNBOUNDED},
										   {NULL}};

static void read_type(EtlSpark *spark, EtlField *field, const EtlJson *json);

/* If the name is a decimal, varchar, char or time with arguments, sets *type and returns true. */
static bool
read_sized_type(const char *name, EtlType *type)
{
	int32 arguments[2];

	if (etl_type_arguments(name, "decimal", arguments) == 2)
		*type = etl_type_decimal(arguments[0], arguments[1]);
	else if (etl_type_arguments(name, "varchar", arguments) == 1)
		*type = etl_type_sized(ETL_TYPE_STRING, arguments[0]);
	else if (etl_type_arguments(name, "char", arguments) == 1)
		*type = etl_type_sized(ETL_TYPE_CHAR, arguments[0]);
	else if (etl_type_arguments(name, "time", arguments) == 1)
		*type = etl_type_sized(ETL_TYPE_TIME, arguments[0]);
	else
		return false;
	return true;
}

/*
 * Sets the field's collation, to NULL for Spark's default.  A provider before a dot is dropped:
 * Spark writes it only in some places, and the name implies it.
 */
static void
set_collation(EtlField *field, const char *name)
{
	const char *dot = strchr(name, '.');

	name = dot != NULL ? dot + 1 : name;
	field->collation = pg_strcasecmp(name, "UTF8_BINARY") == 0 ? NULL : name;
}

/*
 * Gives a field the scalar type, and any collation, that a JSON string such as "decimal(10,2)"
 * names.  An unknown name is an error.
 */
void
etl_spark_read_type_name(EtlField *field, const EtlJson *json)
{
	const char *name = etl_json_string(json);
	const char *rest;

	if ((field->physical_type = etl_find_named_type(plain_types, name, &field->type)) != NULL)
		return;
	field->physical_type = pstrdup(name);
	if ((rest = strstr(name, " collate ")) != NULL)
	{
		set_collation(field, etl_after_prefix(rest, " collate "));
		field->physical_type = name = pnstrdup(name, rest - name);
	}
	if ((rest = etl_after_prefix(name, "interval ")) != NULL)
		field->type = (EtlType){.kind = ETL_TYPE_INTERVAL, .size = 6, .name = rest};
	else if (etl_after_prefix(name, "geometry") != NULL ||
			 etl_after_prefix(name, "geography") != NULL)
		field->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	else if (!read_sized_type(name, &field->type) &&
			 !etl_find_named_type(plain_types, name, &field->type))
		etl_json_error(json, "unknown type \"%s\"", name);
	etl_check_type(json, &field->type);
}

/*
 * Returns the descendant that a path such as "value.element" leads to through the field's lists
 * and maps, or NULL if there is none.
 */
EtlField *
etl_spark_follow_path(EtlField *field, const char *path)
{
	while (*path != '\0')
	{
		const char *rest;

		if ((field->type.kind == ETL_TYPE_LIST &&
			 (rest = etl_after_prefix(path, "element")) != NULL) ||
			(field->type.kind == ETL_TYPE_MAP && (rest = etl_after_prefix(path, "key")) != NULL))
			field = linitial(field->children);
		else if (field->type.kind == ETL_TYPE_MAP &&
				 (rest = etl_after_prefix(path, "value")) != NULL)
			field = lsecond(field->children);
		else
			return NULL;
		path = rest + (*rest == '.');
	}
	return field;
}

/*
 * Applies a field's "__COLLATIONS" to it, or to the parts of its lists and maps.  Each key is
 * the field's name, possibly from before a rename, and then the path to the part.
 */
static void
read_collations(EtlField *field, const EtlJson *collations)
{
	for (EtlJsonMembers m = etl_json_members(collations); etl_json_next(&m);)
	{
		const char *path = etl_after_prefix(m.member.key, field->name);
		EtlField *target = field;

		if (field->children != NIL)
		{
			path = path != NULL && *path == '.' ? path : strchr(m.member.key, '.');
			target = path != NULL ? etl_spark_follow_path(field, path + 1) : NULL;
		}
		if (target == NULL)
			etl_json_error(&m.member, "the field has no such part");
		set_collation(target, etl_json_string(&m.member));
	}
}

/* Returns the text after "name:", or after any name in backticks and its colon, or else NULL. */
static const char *
skip_member_name(const char *text, const char *name)
{
	const char *rest = etl_after_prefix(text, name);

	if (rest == NULL || *rest != ':')
		rest = *text == '`' ? strstr(text + 1, "`:") : NULL;
	return rest != NULL ? rest + 1 + (*rest == '`') : NULL;
}

/*
 * Restores the declared lengths of the field and its descendants.  Spark turns char and varchar
 * into string, and keeps the declared type as text, such as "map<string,varchar(5)>".  This
 * walks that text along with the field, and returns where it ends, or NULL if the two differ.
 */
static const char *
restore_lengths(EtlField *field, const char *text)
{
	size_t length = strcspn(text, "<>,(");
	ListCell *cell;

	check_stack_depth();
	if (text[length] != '<')
	{
		const char *name;
		EtlType type;

		if (text[length] == '(')
			length += strcspn(text + length, ")");
		length += text[length] == ')';
		name = pnstrdup(text, length);
		if (field->type.kind == ETL_TYPE_STRING && read_sized_type(name, &type) &&
			(type.kind == ETL_TYPE_STRING || type.kind == ETL_TYPE_CHAR))
		{
			field->type = type;
			field->physical_type = name;
		}
		return text + length + strcspn(text + length, ">,");
	}
	text += length + (field->children == NIL);
	foreach(cell, field->children)
	{
		EtlField *child = lfirst(cell);

		if (*text != '<' && *text != ',')
			return NULL;
		text += 1 + strspn(text + 1, " ");
		if ((child->name != NULL && (text = skip_member_name(text, child->name)) == NULL) ||
			(text = restore_lengths(child, text)) == NULL)
			return NULL;
	}
	return *text == '>' ? text + 1 : NULL;
}

/*
 * Returns the value of a Spark SQL string literal, whose opening quote starts the text.
 * Returns NULL if more text follows, or if it escapes anything but a quote or a backslash.
 */
static const char *
string_literal(const char *sql)
{
	char quote = *sql++;
	char *value = palloc(strlen(sql) + 1);
	char *out = value;

	for (; *sql != quote; sql++)
	{
		if (*sql == '\0' || (*sql == '\\' && (*++sql == '\0' || !strchr("'\"\\", *sql))))
			return NULL;
		*out++ = *sql;
	}
	*out = '\0';
	return sql[1] == '\0' ? value : NULL;
}

/*
 * Returns the default for a Spark SQL expression: NULL for none or null, a constant for a
 * literal, and otherwise the expression as it is written.
 */
static EtlExpression *
default_of_sql(const char *sql, const EtlType *type)
{
	static const char *const suffixes[] = {"", "L", "S", "Y", "D", "F", "BD"};
	static const char *const prefixes[] = {"", "DATE", "TIMESTAMP", "TIMESTAMP_NTZ",
										   "TIMESTAMP_LTZ"};
	size_t sign = *sql == '-';
	size_t digits = strspn(sql + sign, "0123456789.");

	if (*sql == '\0' || pg_strcasecmp(sql, "null") == 0)
		return NULL;
	if (pg_strcasecmp(sql, "true") == 0 || pg_strcasecmp(sql, "false") == 0)
		return etl_constant(pg_ascii_tolower(*sql) == 't' ? "true" : "false", false);
	for (size_t i = 0; digits > 0 && i < lengthof(suffixes); i++)
	{
		if (pg_strcasecmp(sql + sign + digits, suffixes[i]) == 0)
			return etl_constant(pnstrdup(sql, sign + digits), false);
	}
	for (size_t i = 0; i < lengthof(prefixes); i++)
	{
		const char *value;

		if (pg_strncasecmp(sql, prefixes[i], strlen(prefixes[i])) != 0)
			continue;
		value = sql + strlen(prefixes[i]);
		value += strspn(value, " ");
		if ((*value == '\'' || *value == '"') && (value = string_literal(value)) != NULL)
			return etl_constant_of_text(value, type);
	}
	return etl_expression(sql, sql);
}

/* Applies a field's comment, declared lengths, collations and default, then calls any hook. */
static void
read_metadata(EtlSpark *spark, EtlField *field, const EtlJson *metadata)
{
	EtlJson collations = etl_json_member(metadata, "__COLLATIONS");
	EtlJson comment = etl_json_member(metadata, "comment");
	const char *declared = etl_json_get_string(metadata, "__CHAR_VARCHAR_TYPE_STRING");
	const char *sql = etl_json_get_string(metadata, "CURRENT_DEFAULT");

	if (etl_json_is(&comment, json_type_string))
		field->comment = etl_json_string(&comment);
	if (declared != NULL && restore_lengths(field, declared) == NULL)
		etl_schema_add_limitation(spark->schema,
								  "Declared lengths that do not match their field are left out.");
	read_collations(field, &collations);
	if (sql != NULL)
		field->expression = default_of_sql(sql, &field->type);
	if (spark->read_metadata != NULL)
		spark->read_metadata(spark, field, metadata);
}

/*
 * Adds and returns a struct's member, a list's element, or a map's key or value.  The two keys
 * name the members of "json" that hold its type and whether it is nullable.  Without a
 * "nullable_key" it is never null.
 */
static EtlField *
read_child(EtlSpark *spark, EtlField *parent, const char *name, const EtlJson *json,
		   const char *type_key, const char *nullable_key)
{
	EtlJson type = etl_json_require(json, type_key);
	EtlField *child =
		etl_add_stated_field(spark->schema->shape, parent, name,
							 nullable_key != NULL && etl_json_get_bool(json, nullable_key, true));

	read_type(spark, child, &type);
	return child;
}

/* Makes "parent" a struct, and adds the "fields" of "json" as its members. */
static void
read_struct(EtlSpark *spark, EtlField *parent, const EtlJson *json)
{
	EtlJson fields = etl_json_require(json, "fields");

	parent->type = etl_type(ETL_TYPE_STRUCT);
	for (int i = 0; i < etl_json_length(&fields); i++)
	{
		EtlJson item = etl_json_item(&fields, i);
		EtlJson metadata = etl_json_member(&item, "metadata");
		EtlField *field = read_child(spark, parent, etl_json_need_string(&item, "name"), &item,
									 "type", "nullable");

		if (etl_json_members(&metadata).next != NULL)
			read_metadata(spark, field, &metadata);
	}
}

/* Gives the field the type, and the children, that any Spark type describes. */
static void
read_type(EtlSpark *spark, EtlField *field, const EtlJson *json)
{
	const char *kind;

	check_stack_depth();
	if (!etl_json_is(json, json_type_object))
	{
		etl_spark_read_type_name(field, json);
		return;
	}
	field->physical_type = kind = etl_json_need_string(json, "type");
	if (strcmp(kind, "struct") == 0)
		read_struct(spark, field, json);
	else if (strcmp(kind, "array") == 0)
	{
		field->type = etl_type(ETL_TYPE_LIST);
		read_child(spark, field, NULL, json, "elementType", "containsNull");
	}
	else if (strcmp(kind, "map") == 0)
	{
		field->type = etl_type(ETL_TYPE_MAP);
		read_child(spark, field, NULL, json, "keyType", NULL);
		read_child(spark, field, NULL, json, "valueType", "valueContainsNull");
	}
	else if (strcmp(kind, "udt") == 0)
	{
		EtlJson stored = etl_json_require(json, "sqlType");
		const char *class = etl_json_get_string(json, "class");

		read_type(spark, field, &stored);
		field->physical_type = class != NULL ? class : etl_json_get_string(json, "pyClass");
	}
	else
		etl_json_error(json, "unknown type \"%s\"; use one of struct, array, map, udt", kind);
}

/* Adapts read_type() to EtlRootReader. */
static void
read_root_type(void *spark, EtlField *field, const EtlJson *json)
{
	read_type(spark, field, json);
}

/* Fills the empty shape of spark->schema from the JSON of a Spark type. */
void
etl_spark_read_schema(EtlSpark *spark, const EtlJson *json)
{
	etl_read_root(spark->schema, read_root_type, spark, json);
}

/* Reads the JSON of a Spark type, and adds its one schema to the reading. */
void
etl_read_spark(EtlReading *reading)
{
	EtlJson json = etl_reading_json(reading);
	EtlSpark spark = {etl_reading_add_schema(
		reading, NULL,
		ETL_ALL_FACETS & ~(ETL_FACET(ETL_FACET_DEFAULTS) | ETL_FACET(ETL_FACET_COLLATIONS)))};

	if (reading->object != NULL)
		etl_reading_reject_object(reading, NIL);
	etl_spark_read_schema(&spark, &json);
}
