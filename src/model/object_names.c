/* Spelling and reading the names that have a word or a list of arguments. */
#include "postgres.h"

#include "model/bytes.h"
#include "model/names.h"
#include "model/object_names.h"
#include "parser/scansup.h"

/* Arguments that would make a name too long are replaced by "#" and this much of their hash. */
#define ARGUMENT_HASH_BYTES 16

#define OPERATOR_CHARACTERS "+-*/<>=~!@#%^&|`?"

static const char *const words_in_schema[] = {"collation",
											  "conversion",
											  "operator",
											  "operator_class",
											  "operator_family",
											  "text_search_configuration",
											  "text_search_dictionary",
											  "text_search_parser",
											  "text_search_template",
											  "type",
											  NULL};

static const char *const words_in_database[] = {"access_method",
												"cast",
												"default_privileges",
												"event_trigger",
												"extension",
												"foreign_data_wrapper",
												"language",
												"privileges",
												"publication",
												"schema",
												"server",
												"transform",
												NULL};

/* The types that SQL has its own words for.  The first spelling of each is the canonical one. */
static const struct
{
	const char *name;
	const char *spellings[4];
} sql_types[] = {
	{"bool", {"boolean"}},
	{"bpchar", {"character", "char", "nchar"}},
	{"char", {"\"char\""}},
	{"float4", {"real"}},
	{"float8", {"double precision", "float"}},
	{"int2", {"smallint"}},
	{"int4", {"integer", "int"}},
	{"int8", {"bigint"}},
	{"numeric", {"numeric", "decimal", "dec"}},
	{"time", {"time without time zone"}},
	{"timestamp", {"timestamp without time zone"}},
	{"timestamptz", {"timestamp with time zone"}},
	{"timetz", {"time with time zone"}},
	{"varbit", {"bit varying"}},
	{"varchar", {"character varying", "char varying"}},
};

static bool
is_one_of(const char *word, const char *const *words)
{
	while (*words != NULL && !etl_same_text(*words, word))
		words++;
	return *words != NULL;
}

/* Returns how a type is written among arguments.  "schema" is NULL for one of pg_catalog. */
const char *
etl_argument_type_name(const char *schema, const char *name)
{
	if (schema != NULL && strcmp(schema, "pg_catalog") != 0)
		return etl_subject_name(schema, name);
	for (size_t i = 0; i < lengthof(sql_types); i++)
	{
		if (strcmp(sql_types[i].name, name) == 0)
			return sql_types[i].spellings[0];
	}
	return etl_path_of_name(name);
}

/* Returns whether a subject is only privileges, which exists while they are not built-in ones. */
bool
etl_is_only_privileges(const char *subject)
{
	const char *const prefix = ETL_DEFAULT_PRIVILEGES_WORD ":";

	return strncmp(subject, prefix, strlen(prefix)) == 0 ||
		   strcmp(subject, ETL_CATALOG_PRIVILEGES) == 0;
}

/* Returns whether objects that have such a name are in a schema. */
bool
etl_name_needs_schema(const EtlName *name)
{
	return name->word == NULL || is_one_of(name->word, words_in_schema);
}

/* Returns the canonical spelling of a name, which is at most ETL_MAX_SUBJECT_BYTES long. */
const char *
etl_name_text(const EtlName *name)
{
	const char *arguments;
	StringInfoData out;

	initStringInfo(&out);
	if (name->schema != NULL)
	{
		etl_append_name_part(&out, name->schema);
		appendStringInfoChar(&out, '.');
	}
	if (name->word != NULL && strcmp(name->word, "schema") != 0)
		appendStringInfo(&out, "%s:", name->word);

	/* An operator that starts with two slashes needs quotes, or the name would be a URI. */
	if (etl_same_text(name->word, "operator") && strncmp(name->name, "//", 2) != 0)
		appendStringInfoString(&out, name->name);
	else if (name->name != NULL)
		etl_append_name_part(&out, name->name);
	if (!name->has_arguments)
		return out.data;

	arguments = etl_join(name->arguments, name->name == NULL ? " AS " : ",");
	if (out.len + strlen(arguments) + 2 > ETL_MAX_SUBJECT_BYTES)
	{
		const char *utf8 = etl_to_utf8(arguments);
		EtlHash hash = etl_hash((EtlBytes){utf8, strlen(utf8)});

		arguments = psprintf("#%s", etl_hex(hash.bytes, ARGUMENT_HASH_BYTES));
	}
	return psprintf("%s(%s)", out.data, arguments);
}

static char
next_character(const char **text)
{
	while (scanner_isspace(**text))
		(*text)++;
	return **text;
}

/* Moves past the character if it comes next, and returns whether it did. */
static bool
take(const char **text, char wanted)
{
	if (next_character(text) != wanted)
		return false;
	(*text)++;
	return true;
}

/* Reads a name as SQL would, or returns NULL if none comes next. */
static char *
read_identifier(const char **text)
{
	StringInfoData name;
	int length;

	if (!take(text, '"'))
	{
		length = (int) strcspn(*text, " \t\r\n\f.,:()[]\"");
		*text += length;
		return length > 0 ? downcase_truncate_identifier(*text - length, length, false) : NULL;
	}
	initStringInfo(&name);
	for (; **text != '\0'; (*text)++)
	{
		if (**text == '"' && *++*text != '"')
		{
			truncate_identifier(name.data, name.len, false);
			return name.data;
		}
		appendStringInfoChar(&name, **text);
	}
	return NULL;
}

/* Moves past a modifier such as "(10, 2)", which is no part of an argument's type. */
static void
skip_modifier(const char **text)
{
	if (next_character(text) == '(' && strchr(*text, ')') != NULL)
		*text = strchr(*text, ')') + 1;
}

/*
 * Reads the remaining words of a type such as "timestamp(3) with time zone".  Returns the type's
 * name in the catalog, or NULL if several words make no type.
 */
static const char *
read_type_words(const char **text, const char *first)
{
	const char *words = first;

	for (;;)
	{
		const char *after;
		const char *word;

		skip_modifier(text);
		after = *text;
		if ((word = read_identifier(&after)) == NULL || strcmp(word, "as") == 0)
			break;
		if (strlen(words) > NAMEDATALEN)
			return NULL;
		words = psprintf("%s %s", words, word);
		*text = after;
	}
	for (size_t i = 0; i < lengthof(sql_types); i++)
	{
		if (is_one_of(words, sql_types[i].spellings))
			return sql_types[i].name;
	}
	return words == first || strcmp(first, "interval") == 0 ? first : NULL;
}

/* Reads an argument's type, and returns its canonical spelling, or NULL if it is none. */
static const char *
read_type(const char **text, EtlTypeFinder find_type)
{
	bool is_quoted = next_character(text) == '"';
	const char *name = read_identifier(text);
	const char *schema = NULL;
	bool is_array = false;

	if (name != NULL && !is_quoted && *name == '#')
		return name;
	if (name != NULL && take(text, '.'))
	{
		schema = name;
		name = read_identifier(text);
	}
	else if (name != NULL && !is_quoted)
		name = read_type_words(text, name);
	if (name == NULL)
		return NULL;
	if (schema == NULL && find_type != NULL)
		schema = find_type(name);
	skip_modifier(text);
	while (take(text, '['))
	{
		*text += strspn(*text, "0123456789 ");
		if (!take(text, ']'))
			return NULL;
		is_array = true;
	}
	return psprintf("%s%s", etl_argument_type_name(schema, name), is_array ? "[]" : "");
}

/* Reads the arguments and the closing parenthesis.  Returns false if they are malformed. */
static bool
read_arguments(const char **text, EtlTypeFinder find_type, EtlName *name)
{
	if (take(text, ')'))
		return true;
	for (;;)
	{
		const char *type = read_type(text, find_type);

		if (type == NULL)
			return false;
		name->arguments = etl_append_text(name->arguments, type);
		if (take(text, ')'))
			return true;
		if (name->name == NULL ? !etl_same_text(read_identifier(text), "as") : !take(text, ','))
			return false;
	}
}

/* Reads what follows a word and its colon, up to any arguments.  Returns false if it is no name. */
static bool
read_after_word(const char **text, EtlName *name)
{
	if (!is_one_of(name->word, words_in_schema) &&
		(name->schema != NULL || !is_one_of(name->word, words_in_database)))
		return false;
	if (strcmp(name->word, "cast") == 0)
	{
		name->name = NULL;
		return next_character(text) == '(';
	}
	if (strcmp(name->word, "operator") == 0 && next_character(text) != '"')
	{
		name->name = pnstrdup(*text, Min(strspn(*text, OPERATOR_CHARACTERS), NAMEDATALEN - 1));
		*text += strlen(name->name);
		return *name->name != '\0';
	}
	return (name->name = read_identifier(text)) != NULL;
}

/*
 * Reads a name that has a word or arguments, in any case and spacing and with SQL's aliases for
 * types.  Returns false for any other text, plain names included.  "find_type" may be NULL; a type
 * without a schema is then one of pg_catalog.
 */
bool
etl_object_name_parse(const char *text, EtlTypeFinder find_type, EtlName *name)
{
	*name = (EtlName){0};
	if (strpbrk(text, "(:") == NULL || (name->name = read_identifier(&text)) == NULL)
		return false;
	if (take(&text, '.'))
	{
		name->schema = name->name;
		if ((name->name = read_identifier(&text)) == NULL)
			return false;
	}
	if (take(&text, ':'))
	{
		name->word = name->name;
		if (!read_after_word(&text, name))
			return false;
	}
	name->has_arguments = take(&text, '(');
	if (name->has_arguments && !read_arguments(&text, find_type, name))
		return false;
	return next_character(&text) == '\0' && (name->word != NULL || name->has_arguments);
}
