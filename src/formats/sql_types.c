/*
 * The grammar of SQL type names.  The text is parsed into a tree of its own
 * first, so that text which turns out to be no type leaves the shape untouched.
 */
#include "postgres.h"

#include "formats/sql_names.h"
#include "miscadmin.h"
#include "parser/scansup.h"

#define MAX_FLOAT32_BITS 24

typedef struct TypeNode
{
	EtlType type;
	bool known;
	bool not_null;
	const char *name; /* as a struct's member */
	List *children;
} TypeNode;

typedef struct TypeParser
{
	const EtlField *field; /* for errors */
	const char *at;
	EtlDialect dialect;
	EtlTypeReading reading;
	bool failed;
	int nodes;
} TypeParser;

/* A type's name and what stands in its parentheses. */
typedef struct Spelling
{
	char *name;
	List *arguments;
	bool is_unsigned;
	bool is_quoted;
} Spelling;

static TypeNode *parse_type(TypeParser *parser, int depth);

static char
peek(TypeParser *parser)
{
	while (scanner_isspace(*parser->at))
		parser->at++;
	return *parser->at;
}

static bool
accept_mark(TypeParser *parser, char mark)
{
	if (peek(parser) != mark)
		return false;
	parser->at++;
	return true;
}

static void
expect_mark(TypeParser *parser, char mark)
{
	parser->failed |= !accept_mark(parser, mark);
}

static size_t
word_length(TypeParser *parser)
{
	size_t length = 0;

	peek(parser);
	while (isalnum((unsigned char) parser->at[length]) || IS_HIGHBIT_SET(parser->at[length]) ||
		   parser->at[length] == '_' || parser->at[length] == '$')
		length++;
	return length;
}

/* The list has a blank on each side of each word. */
static bool
is_among(const char *word, const char *words)
{
	size_t length = strlen(word);

	for (const char *at = words; length > 0 && (at = strstr(at + 1, word)) != NULL;)
	{
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	}
	return false;
}

static char *
lowered(char *text)
{
	for (char *c = text; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return text;
}

/* Takes the next word if it is among these, and gives it in lower case. */
static const char *
accept_word(TypeParser *parser, const char *words)
{
	size_t length = word_length(parser);
	char *word;

	if (length == 0)
		return NULL;
	word = lowered(pnstrdup(parser->at, length));
	if (!is_among(word, words))
	{
		pfree(word);
		return NULL;
	}
	parser->at += length;
	return word;
}

static bool
at_quote(TypeParser *parser)
{
	return peek(parser) == '"' || *parser->at == '`' || *parser->at == '\'';
}

/* A word, or quoted text in which a doubled quote stands for one. */
static char *
parse_token(TypeParser *parser)
{
	bool is_quoted = at_quote(parser);
	const char *start = parser->at;
	char *token;
	char *out;

	CHECK_FOR_INTERRUPTS();
	if (!is_quoted)
	{
		parser->at += *start == '-';
		parser->at += word_length(parser);
		parser->failed |= parser->at == start;
		return pnstrdup(start, parser->at - start);
	}
	do
	{
		const char *close = strchr(parser->at + 1, *start);

		if (close == NULL)
		{
			parser->failed = true;
			return pstrdup("");
		}
		parser->at = close + 1;
	} while (*parser->at == *start);
	token = out = palloc(parser->at - start);
	for (const char *c = start + 1; c < parser->at - 1; c += 1 + (*c == *start))
		*out++ = *c;
	*out = '\0';
	return token;
}

static TypeNode *
make_node(TypeParser *parser, EtlType type, TypeNode *child)
{
	TypeNode *node = palloc(sizeof(TypeNode));

	if (++parser->nodes > ETL_MAX_FIELDS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("type of %s has more than %d fields", etl_field_path(parser->field),
					   ETL_MAX_FIELDS));
	*node = (TypeNode){.type = type, .known = true, .children = child ? list_make1(child) : NIL};
	return node;
}

static TypeNode *
unstated_node(TypeParser *parser)
{
	return make_node(parser, etl_type(ETL_TYPE_ANY), NULL);
}

static void
parse_arguments(TypeParser *parser, Spelling *spelling)
{
	do
	{
		spelling->arguments = lappend(spelling->arguments, parse_token(parser));
		accept_word(parser, " char byte ");
	} while (!parser->failed && accept_mark(parser, ','));
	expect_mark(parser, ')');
}

/* The words and parentheses after the first word: "(3) with time zone", "(11) unsigned". */
static void
parse_rest_of_name(TypeParser *parser, Spelling *spelling)
{
	const int max_parts = 8;

	for (int i = 0; i < max_parts && !parser->failed; i++)
	{
		const char *word = accept_word(parser, " varying precision character with without local "
											   "time zone year month day hour minute second to ");

		if (word != NULL && strcmp(word, "character") == 0 && accept_word(parser, " set "))
			parse_token(parser);
		else if (word != NULL)
			spelling->name = psprintf("%s %s", spelling->name, word);
		else if (accept_word(parser, " unsigned zerofill "))
			spelling->is_unsigned = true;
		else if (spelling->arguments == NIL && accept_mark(parser, '('))
			parse_arguments(parser, spelling);
		else if (!accept_word(parser, " signed "))
			break;
	}
}

static int32
number_argument(TypeParser *parser, const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	/* JDBC reports a missing limit as the largest integer. */
	if (pg_strcasecmp(text, "max") == 0 || value >= PG_INT32_MAX)
		return ETL_UNBOUNDED;
	parser->failed |= end == text || *end != '\0' || value <= PG_INT32_MIN;
	return (int32) value;
}

static void
apply_arguments(TypeParser *parser, const List *arguments, EtlType *type)
{
	int count = list_length(arguments);

	if (type->kind == ETL_TYPE_ENUM)
	{
		type->labels = list_copy(arguments);
		return;
	}
	if (type->kind == ETL_TYPE_INT || type->kind == ETL_TYPE_UINT)
		return; /* a display width */
	if (type->kind == ETL_TYPE_FLOAT)
	{
		if (count == 1 && parser->dialect != ETL_SNOWFLAKE)
			type->size = number_argument(parser, linitial(arguments)) <= MAX_FLOAT32_BITS ? 32 : 64;
		return;
	}
	type->size = number_argument(parser, linitial(arguments));
	type->scale = count > 1 ? number_argument(parser, lsecond(arguments)) : 0;
	parser->failed |= count > 2 || *(const char *) linitial(arguments) == '-';
}

/* PostgreSQL's built-in ranges, whose names are their element's and a suffix. */
static TypeNode *
range_node(TypeParser *parser, const char *name)
{
	static const char *const elements[][2] = {{"int4", "int4"},
											  {"int8", "int8"},
											  {"num", "numeric"},
											  {"date", "date"},
											  {"ts", "timestamp without time zone"},
											  {"tstz", "timestamptz"}};

	for (size_t i = 0; i < lengthof(elements); i++)
	{
		size_t length = strlen(elements[i][0]);
		const EtlSqlName *element;

		if (strncmp(name, elements[i][0], length) != 0 ||
			!is_among(name + length, " range multirange "))
			continue;
		element = etl_sql_name(elements[i][1], ETL_POSTGRES);
		return make_node(parser,
						 etl_type(name[length] == 'r' ? ETL_TYPE_RANGE : ETL_TYPE_MULTIRANGE),
						 make_node(parser, etl_type_sized(element->kind, element->size), NULL));
	}
	return NULL;
}

static TypeNode *
opaque_node(TypeParser *parser, const char *name, bool known)
{
	TypeNode *node = unstated_node(parser);

	node->known = known;
	if (known || parser->reading == ETL_AS_DEFINED)
		node->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	return node;
}

static TypeNode *
unlisted_node(TypeParser *parser, const Spelling *spelling)
{
	TypeNode *range = range_node(parser, spelling->name);
	const char *name = spelling->name;

	/* Not "name", which people also give to their domains. */
	bool is_base_type =
		is_among(name, " inet cidr macaddr macaddr8 xml money citext hstore ltree tsvector tsquery "
					   "point line lseg box path polygon circle oid pg_lsn jsonpath char ");

	/* A contract that leaves out the modifier of one of these promises none. */
	is_base_type |= is_among(name, " vector halfvec sparsevec geometry geography ") &&
					(spelling->arguments != NIL || parser->reading == ETL_AS_DEFINED);
	if (range != NULL)
		return range;
	if (spelling->arguments != NIL)
		name = psprintf("%s(%s)", name, etl_join(spelling->arguments, ","));
	return opaque_node(parser, name, is_base_type);
}

static TypeNode *
scalar_node(TypeParser *parser, Spelling *spelling)
{
	bool has_units = strncmp(spelling->name, "interval ", strlen("interval ")) == 0;
	const EtlSqlName *entry =
		etl_sql_name(has_units ? "interval" : spelling->name, parser->dialect);
	EtlType type;

	if (entry == NULL || (spelling->is_quoted && strcmp(spelling->name, "char") == 0))
		return unlisted_node(parser, spelling);
	if (entry->kind == ETL_TYPE_ENUM && spelling->arguments == NIL)
		return opaque_node(parser, spelling->name, false);

	/* "varchar[50]" is a length in every contract that writes it, and never an array. */
	if (spelling->arguments == NIL && entry->size_is_default && peek(parser) == '[' &&
		(entry->kind == ETL_TYPE_STRING || entry->kind == ETL_TYPE_CHAR) &&
		isdigit((unsigned char) parser->at[1]))
	{
		parser->at++;
		spelling->arguments = list_make1(parse_token(parser));
		expect_mark(parser, ']');
	}

	type = (EtlType){.kind = entry->kind, .size = entry->size, .scale = entry->scale};
	if (spelling->arguments != NIL)
		apply_arguments(parser, spelling->arguments, &type);
	else if (entry->size_is_default && parser->reading == ETL_AS_PROMISED)
		type = etl_type_sized(entry->kind, ETL_UNSTATED);
	if (has_units)
		type.name = spelling->name + strlen("interval ");
	if (spelling->is_unsigned && type.kind == ETL_TYPE_INT)
		type.kind = ETL_TYPE_UINT;
	parser->failed |= etl_type_problem(&type) != NULL;
	return make_node(parser, type, NULL);
}

/* "<...>" or "(...)" after ARRAY, MAP, STRUCT or RANGE. */
static TypeNode *
parse_container(TypeParser *parser, EtlTypeKind kind, int depth)
{
	TypeNode *node = make_node(parser, etl_type(kind), NULL);
	int needed = kind == ETL_TYPE_MAP ? 2 : 1;
	char close = accept_mark(parser, '<') ? '>' : accept_mark(parser, '(') ? ')' : '\0';

	if (close == '\0')
	{
		/* A struct without members would claim that it has none. */
		if (kind == ETL_TYPE_STRUCT)
			return opaque_node(parser, "struct", false);
		while (list_length(node->children) < needed)
			node->children = lappend(node->children, unstated_node(parser));
	}
	else if (!accept_mark(parser, close))
	{
		do
		{
			const char *name = kind == ETL_TYPE_STRUCT ? parse_token(parser) : NULL;

			accept_mark(parser, ':');
			node->children = lappend(node->children, parse_type(parser, depth + 1));
			((TypeNode *) llast(node->children))->name = name;
		} while (!parser->failed && accept_mark(parser, ','));
		expect_mark(parser, close);
	}
	parser->failed |= kind != ETL_TYPE_STRUCT && list_length(node->children) != needed;
	if (kind == ETL_TYPE_MAP && !parser->failed)
		((TypeNode *) linitial(node->children))->not_null = true;
	return node;
}

static TypeNode *
parse_named_type(TypeParser *parser, int depth)
{
	Spelling spelling = {0};
	const EtlSqlName *entry;
	bool is_array;
	TypeNode *node;

	do
	{
		spelling.is_quoted = at_quote(parser);
		spelling.name = parse_token(parser);
	} while (!parser->failed && accept_mark(parser, '.'));
	if (!spelling.is_quoted)
		lowered(spelling.name);

	entry = etl_sql_name(spelling.name, parser->dialect);
	if (entry != NULL && entry->kind == ETL_TYPE_JSON && peek(parser) == '(')
		entry = etl_sql_name(spelling.name, ETL_ANY_DIALECT); /* Snowflake's structured types */
	if (entry != NULL && etl_type_nesting(&(EtlType){.kind = entry->kind}) != ETL_SCALAR)
		return parse_container(parser, entry->kind, depth);

	/* pg_type calls an array of int4 "_int4". */
	is_array = spelling.name[0] == '_' && spelling.name[1] != '\0';
	spelling.name += is_array;
	parse_rest_of_name(parser, &spelling);
	node = scalar_node(parser, &spelling);
	return is_array ? make_node(parser, etl_type(ETL_TYPE_LIST), node) : node;
}

static TypeNode *
parse_type(TypeParser *parser, int depth)
{
	TypeNode *node;

	check_stack_depth();
	if (depth > ETL_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("type of %s is nested more than %d levels deep",
					   etl_field_path(parser->field), ETL_MAX_DEPTH));
	node = parse_named_type(parser, depth);
	while (!parser->failed && (accept_word(parser, " array ") || peek(parser) == '['))
	{
		if (accept_mark(parser, '['))
		{
			parser->at += word_length(parser);
			expect_mark(parser, ']');
		}

		/* To PostgreSQL, int[][] is the same type as int[]. */
		if (node->type.kind != ETL_TYPE_LIST || parser->dialect == ETL_DUCKDB)
			node = make_node(parser, etl_type(ETL_TYPE_LIST), node);
	}
	while (!parser->failed)
	{
		if (accept_word(parser, " collate comment "))
			parse_token(parser);
		else if (accept_word(parser, " not "))
		{
			parser->failed |= accept_word(parser, " null ") == NULL;
			node->not_null = true;
		}
		else if (!accept_word(parser, " null "))
			break;
	}
	return node;
}

static void
apply_node(EtlShape *shape, EtlField *field, const TypeNode *node, EtlTypeReading reading)
{
	ListCell *cell;

	field->type = node->type;
	if (node->not_null)
		field->nullability = ETL_NOT_NULL;
	foreach(cell, node->children)
	{
		const TypeNode *inner = lfirst(cell);
		EtlField *child = etl_shape_add_field(shape, field, inner->name);

		if (reading == ETL_AS_PROMISED)
			child->nullability = ETL_NULLABILITY_UNSTATED;
		apply_node(shape, child, inner, reading);
	}
}

bool
etl_sql_type_resolve(EtlShape *shape, EtlField *field, const char *text, EtlDialect dialect,
					 EtlTypeReading reading)
{
	TypeParser parser = {.field = field, .at = text, .dialect = dialect, .reading = reading};
	TypeNode *node = parse_type(&parser, 1);

	if (parser.failed || peek(&parser) != '\0')
		node = opaque_node(&parser, text, false);
	field->physical_type = text;
	apply_node(shape, field, node, reading);
	return node->known;
}
