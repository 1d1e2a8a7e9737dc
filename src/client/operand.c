/* Operands that name a schema: a reference, or a file as [FORMAT:]PATH[#OBJECT]. */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/operand.h"
#include "client/protoc.h"
#include "client/sql_schema.h"
#include "client/table_folder.h"
#include "client/terminal.h"
#include "client/whole_database.h"

#define LOWER_CASE_WORD "abcdefghijklmnopqrstuvwxyz_"
#define PROTO_SUFFIX ".proto"
#define MAGIC_BYTES 8
#define HEAD_BYTES ((off_t) 8 << 20)

/* Of the formats, only Iceberg's metadata is ever compressed as a whole. */
#define GZIP_MAGIC "\x1f\x8b"

/* A text by which a format is recognized. */
typedef struct FormatMark
{
	const char *format;
	const char *mark;
} FormatMark;

/* A data file's first bytes. */
static const FormatMark magics[] = {
	{"parquet", "PAR1"}, {"arrow", "ARROW1"}, {"arrow", "\xff\xff\xff\xff"}, {"avro", "Obj\1"}};

static const FormatMark suffixes[] = {
	{"avro", ".avsc"},		  {"avro", ".avpr"},	{"avro", ".avro"},
	{"parquet", ".parquet"},  {"arrow", ".arrow"},	{"arrow", ".arrows"},
	{"arrow", ".feather"},	  {"arrow", ".ipc"},	{"odcs", ".yaml"},
	{"odcs", ".yml"},		  {NULL, ".json"},		{NULL, ".jsonl"},
	{SQL_FORMAT, ".sql"},	  {SQL_FORMAT, ".ddl"}, {"protobuf", PROTO_SUFFIX},
	{"protobuf", ".binpb"},	  {"protobuf", ".pb"},	{"protobuf", ".desc"},
	{"protobuf", ".protoset"}};

/* A member of a JSON document; the first that it has decides. */
static const FormatMark keys[] = {{"odcs", "apiVersion"},
								  {"dbt", "nodes"},
								  {"iceberg", "format-version"},
								  {"iceberg", "metadata-location"},
								  {"iceberg", "schema-id"},
								  {"debezium", "payload"},
								  {"delta", "commitInfo"},
								  {"delta", "metaData"},
								  {"jsonschema", "$schema"},
								  {"jsonschema", "openapi"},
								  {"jsonschema", "properties"},
								  {"pandas", "pandas_version"},
								  {"arrow", "batches"},
								  {"information_schema", "column_name"},
								  {"information_schema", "COLUMN_NAME"}};

static const FormatMark *
find_suffix(const char *path)
{
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix != NULL && i < lengthof(suffixes); i++)
	{
		if (pg_strcasecmp(suffix, suffixes[i].mark) == 0)
			return &suffixes[i];
	}
	return NULL;
}

static const char *
format_of_magic(const char *start)
{
	for (size_t i = 0; i < lengthof(magics); i++)
	{
		if (strncmp(start, magics[i].mark, strlen(magics[i].mark)) == 0)
			return magics[i].format;
	}
	return NULL;
}

/* Returns the format that a JSON document's members suggest, or NULL. */
static const char *
format_of_json(json_object *document)
{
	json_object *root = length_of(document) > 0 ? item_at(document, 0) : document;
	json_object *field = item_at(member(root, "fields"), 0);

	if (has_text(root, "type", "record") || member(root, "types") != NULL)
		return "avro";
	for (size_t i = 0; i < lengthof(keys); i++)
	{
		if (member(root, keys[i].mark) != NULL)
			return keys[i].format;
	}
	if (member(root, "protocol") != NULL)
		return "delta";
	if (has_text(root, "type", "struct"))
		return member(field, "field") ? "debezium" : member(field, "id") ? "iceberg" : "spark";
	if (member(member(root, "schema"), "pandas_version") != NULL)
		return "pandas";
	return member(root, "version") != NULL && member(root, "fields") != NULL ? "etlantic" : NULL;
}

/* Returns a file's format from its first bytes, its suffix or its JSON; exits if none tells. */
static const char *
guess_format(const Operand *operand)
{
	const char *text = operand->contents->data;
	const FormatMark *suffix = find_suffix(operand->path);
	const char *format = format_of_magic(text);
	json_object *document;

	if (format != NULL || (suffix != NULL && suffix->format != NULL))
		return format != NULL ? format : suffix->format;
	if (strncmp(text, GZIP_MAGIC, strlen(GZIP_MAGIC)) == 0)
		return "iceberg";
	text += strspn(text, "\xef\xbb\xbf");
	document = parse_json(text, strlen(text));
	if (text[strspn(text, " \t\r\n")] == '\0')
		fail("\"%s\" is empty", operand->path);
	if (document == NULL && suffix != NULL)
		fail("\"%s\" is not valid JSON; name its format to see where, as in avro:%s", operand->path,
			 operand->path);
	format = format_of_json(document);
	json_object_put(document);
	if (format == NULL)
		fail("cannot tell the format of \"%s\"; name it, as in avro:%s", operand->path,
			 operand->path);
	return format;
}

/*
 * Returns the part of a data file that holds its schema, and any other file whole.  For a
 * data file it sets "format" if that is NULL.
 */
static PQExpBuffer
read_schema_part(const char *path, off_t size, const char **format)
{
	PQExpBuffer part = createPQExpBuffer();
	bool ok = append_file_part(part, path, 0, Min(size, MAGIC_BYTES));
	const char *data_format = format_of_magic(part->data);
	char first = part->data[0];

	resetPQExpBuffer(part);
	*format = or_else(*format, data_format);
	if (data_format == NULL)
		ok = ok && append_file(part, path);
	else if (first == 'P' || first == 'A')
		ok = append_footer(part, path, first == 'P' ? PARQUET_TRAILER_BYTES : ARROW_TRAILER_BYTES);
	else
		ok = append_file_part(part, path, 0, Min(size, HEAD_BYTES));
	if (!ok)
		exit(EXIT_ERROR);
	return part;
}

/*
 * Splits [FORMAT:]PATH[#OBJECT]. A ":" or "#" in the name of a file that exists does not
 * split it.
 */
static Operand
split_file_operand(const char *argument)
{
	size_t prefix = strspn(argument, LOWER_CASE_WORD);
	Operand operand = {.path = argument};

	if (prefix > 0 && argument[prefix] == ':' && access(argument, F_OK) != 0)
	{
		operand.format = pnstrdup(argument, prefix);
		operand.path = argument += prefix + 1;
	}
	for (const char *mark = strchr(argument, '#'); mark != NULL && access(operand.path, F_OK) != 0;
		 mark = strchr(mark + 1, '#'))
	{
		operand.path = pnstrdup(argument, mark - argument);
		operand.object = mark + 1;
	}
	return operand;
}

/* Reads the file that an argument names, and finds its format or that of a table's folder. */
Operand
read_file_operand(const char *argument)
{
	Operand operand = split_file_operand(argument);
	struct stat status = {0};

	if (strcmp(operand.path, "-") != 0 && stat(operand.path, &status) != 0)
		fail("could not open \"%s\": %m", operand.path);
	if (operand.format == NULL && is_delta_checkpoint(operand.path))
		operand.format = "delta";
	if (S_ISDIR(status.st_mode))
	{
		operand.is_folder = true;
		operand.contents = createPQExpBuffer();
		if (!same_text(operand.format, "delta") && !same_text(operand.format, "iceberg") &&
			(operand.format = table_folder_format(operand.path)) == NULL)
			fail("\"%s\" is a folder, and holds no Delta or Iceberg table", operand.path);
	}
	else if (same_text(operand.format, "delta"))
		operand.contents = read_file(operand.path);
	else if (S_ISREG(status.st_mode))
		operand.contents = read_schema_part(operand.path, status.st_size, &operand.format);
	else
		operand.contents = read_file(operand.path);
	if (operand.format == NULL)
		operand.format = guess_format(&operand);
	return operand;
}

/*
 * Returns true if an argument looks like a file, and not a reference.  A stray file in the
 * current folder must not stand in for a table, so it needs a known suffix.
 */
bool
names_file(const char *argument)
{
	Operand file = split_file_operand(argument);
	const char *separator = strstr(argument, "://");
	bool is_uri = separator != NULL && strcspn(argument, "/\"") > (size_t) (separator - argument);
	bool exists = access(file.path, F_OK) == 0;

	return !is_uri && !starts_with_kind_of_object(argument) &&
		   (file.format != NULL || strcmp(file.path, "-") == 0 ||
			(strchr(file.path, '/') != NULL && (exists || strchr(argument, '"') == NULL)) ||
			(find_suffix(file.path) != NULL && exists));
}

/* Reads an argument as a file if it looks like one, and otherwise takes it as a reference. */
Operand
read_operand(const char *argument)
{
	return names_file(argument) ? read_file_operand(argument) : (Operand){.reference = argument};
}

/* Returns true for a file of SQL of which no one object is picked. */
bool
is_whole_sql_file(const Operand *operand)
{
	return same_text(operand->format, SQL_FORMAT) && operand->object == NULL;
}

/* Returns what the server parses for a file or a folder, as a parameter.  The caller frees it. */
static char *
document_of(const Operand *operand)
{
	const FormatMark *suffix = find_suffix(operand->path);
	PQExpBuffer made;
	char *document;

	if (!operand->is_folder && (suffix == NULL || strcmp(suffix->mark, PROTO_SUFFIX) != 0))
		return bytea_parameter(operand->contents);
	made = createPQExpBuffer();
	if (operand->is_folder
			? !read_table_folder(operand->path, operand->format, operand->object != NULL, made)
			: !compile_proto(operand->path, made))
		exit(EXIT_ERROR);
	document = bytea_parameter(made);
	destroyPQExpBuffer(made);
	return document;
}

/* Has the server resolve the reference or parse the file, and returns the observation. */
json_object *
observe_operand(const Operand *operand)
{
	json_object *observation;
	char *document;

	if (operand->reference != NULL)
	{
		observation = query("SELECT @ext@.etl_schema($1)", PARAMS(operand->reference));
		if (observation == NULL)
			fail(NO_SCHEMA, operand->reference);
		return observation;
	}
	if (same_text(operand->format, SQL_FORMAT))
		return observe_sql(operand->path, text_in(operand->contents, operand->path),
						   operand->object);
	document = document_of(operand);
	if (!try_query(&observation, "SELECT @ext@.etl_schema_parse($1::pg_catalog.bytea, $2, $3)",
				   PARAMS(document, operand->format, operand->object)))
	{
		complain("detail", "In file \"%s\", read as %s.%s", operand->path, operand->format,
				 strstr(PQerrorMessage(database), "\"object\"") != NULL
					 ? " Pick an object as PATH#OBJECT."
					 : "");
		exit(EXIT_ERROR);
	}
	free(document);
	return observation;
}
