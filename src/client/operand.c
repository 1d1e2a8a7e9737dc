/* Operands that name a schema: a reference, or a file as [FORMAT:]PATH[#OBJECT]. */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/operand.h"
#include "client/sql_schema.h"
#include "client/terminal.h"
#include "client/whole_database.h"

#define LOWER_CASE_WORD "abcdefghijklmnopqrstuvwxyz_"
#define HEAD_BYTES ((off_t) 8 << 20)
#define MAX_FOOTER_BYTES ((off_t) 400 << 20)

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
	{"avro", ".avsc"},	  {"avro", ".avpr"},	{"avro", ".avro"},	   {"parquet", ".parquet"},
	{"arrow", ".arrow"},  {"arrow", ".arrows"}, {"arrow", ".feather"}, {"arrow", ".ipc"},
	{"odcs", ".yaml"},	  {"odcs", ".yml"},		{NULL, ".json"},	   {NULL, ".jsonl"},
	{SQL_FORMAT, ".sql"}, {SQL_FORMAT, ".ddl"}};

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
	text += strspn(text, "\xef\xbb\xbf");
	document = parse_json(text, strlen(text));
	format = format_of_json(document);
	json_object_put(document);
	if (format == NULL)
		fail("cannot tell the format of \"%s\"; name it, as in avro:%s", operand->path,
			 operand->path);
	return format;
}

/*
 * Returns the part of a data file that holds its schema, and any other file whole.  For a
 * data file it sets "format" if that is NULL.  Parquet and Arrow files end with a footer,
 * its length and their first bytes again.
 */
static PQExpBuffer
read_schema_part(const char *path, off_t size, const char **format)
{
	int file = open(path, O_RDONLY);
	char start[8] = "";
	unsigned char word[4];
	PQExpBuffer part;
	off_t length = Min(size, HEAD_BYTES);
	off_t offset = 0;
	off_t trailer;

	if (file < 0)
		fail("could not open \"%s\": %m", path);
	if (read(file, start, sizeof(start) - 1) < 0 || format_of_magic(start) == NULL)
	{
		close(file);
		return read_file(path);
	}
	*format = *format != NULL ? *format : format_of_magic(start);
	trailer = start[0] == 'P' ? 8 : start[0] == 'A' ? 10 : 0;
	if (trailer > 0 && pread(file, word, sizeof(word), size - trailer) == sizeof(word))
	{
		length = trailer + (word[0] | word[1] << 8 | word[2] << 16 | (off_t) word[3] << 24);
		length = length > MAX_FOOTER_BYTES ? trailer : length;
		offset = size - (length = Min(length, size));
	}
	part = createPQExpBuffer();
	if (!enlargePQExpBuffer(part, length) || pread(file, part->data, length, offset) != length)
		fail("could not read \"%s\": %m", path);
	part->data[part->len = length] = '\0';
	close(file);
	return part;
}

/*
 * Returns the commits that have a schema, in order, from a Delta table's folder or its
 * _delta_log.
 */
static PQExpBuffer
read_delta_log(const char *folder)
{
	char *log = path_in(folder, "_delta_log");
	PQExpBuffer commits = createPQExpBuffer();

	for (char **path = json_files_in(access(log, F_OK) == 0 ? log : folder); *path != NULL; path++)
	{
		char *commit = read_text_file(*path);

		if (strstr(commit, "\"metaData\"") != NULL)
			appendPQExpBuffer(commits, "%s\n", commit);
		free(commit);
	}
	if (commits->len == 0)
		fail("\"%s\" is a folder, and holds no Delta commit with a schema", folder);
	return commits;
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

/* Reads the file or Delta folder that an argument names, and finds its format. */
Operand
read_file_operand(const char *argument)
{
	Operand operand = split_file_operand(argument);
	struct stat status = {0};

	if (strcmp(operand.path, "-") != 0 && stat(operand.path, &status) != 0)
		fail("could not open \"%s\": %m", operand.path);
	if (S_ISDIR(status.st_mode))
	{
		operand.contents = read_delta_log(operand.path);
		operand.format = "delta";
	}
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

/* Has the server resolve the reference or parse the file, and returns the observation. */
json_object *
observe_operand(const Operand *operand)
{
	json_object *observation;
	PQExpBuffer document;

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
	document = createPQExpBuffer();
	appendPQExpBufferStr(document, "\\x");
	append_hex(document, operand->contents->data, operand->contents->len);
	if (!try_query(&observation, "SELECT @ext@.etl_schema_parse($1::pg_catalog.bytea, $2, $3)",
				   PARAMS(document->data, operand->format, operand->object)))
	{
		complain("detail", "In file \"%s\", read as %s. Pick an object as PATH#OBJECT.",
				 operand->path, operand->format);
		exit(EXIT_ERROR);
	}
	destroyPQExpBuffer(document);
	return observation;
}
