/*
 * Parses SQL type names of any dialect, by recursive descent.
 *
 * Text that is no type raises no error: it sets the parser's "failed" flag, and the functions
 * still return a node.  The nodes are a tree of their own, which is copied into the shape only
 * at the end, so that such text adds no fields.
 */
#include "postgres.h"

#include "formats/sql_names.h"
#include "miscadmin.h"
#include "parser/scansup.h"

#define MAX_FLOAT32_BITS 24

/* A parsed type.  "known" is false if its name is not one that we recognize. */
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

/* Skips white space, and returns the next character without taking it. */
static char
peek(TypeParser *parser)
{
	while (scanner_isspace(*parser->at))
		parser->at++;
	return *parser->at;
}

/* If "mark" is the next character after white space, moves past it and returns true. */
static bool
accept_char(TypeParser *parser, char mark)
{
	if (peek(parser) != mark)
		return false;
	parser->at++;
	return true;
}

/* Moves past "mark", or fails the parse if it does not come next. */
static void
expect_char(TypeParser *parser, char mark)
{
	parser->failed |= !accept_char(parser, mark);
}

/*
 * Skips white space, and returns the length of the unquoted word that comes next, which may be
 * 0.
 */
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

/*
 * Returns true if the word is one of "words", a string that has a blank on each side of each
 * word.
 */
static bool
is_among(const char *word, const char *words)
{
	size_t length = strlen(word);

	Assert(words[0] == ' ' && words[strlen(words) - 1] == ' ');
	for (const char *at = words; length > 0 && (at = strstr(at + 1, word)) != NULL;)
	{
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	}
	return false;
}

/* Changes the ASCII letters of the text to lower case, and returns it. */
static char *
downcase_in_place(char *text)
{
	for (char *c = text; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return text;
}

/* If the next word is among "words", moves past it and returns it in lower case; else NULL. */
static const char *
accept_word(TypeParser *parser, const char *words)
{
	size_t length = word_length(parser);
	char *word;

	if (length == 0)
		return NULL;
	word = downcase_in_place(pnstrdup(parser->at, length));
	if (!is_among(word, words))
	{
		pfree(word);
		return NULL;
	}
	parser->at += length;
	return word;
}

/* Skips white space, and returns true if a quote of any kind comes next. */
static bool
at_quote(TypeParser *parser)
{
	return peek(parser) == '"' || *parser->at == '`' || *parser->at == '\'';
}

/*
 * Parses a word, a number or quoted text, and returns a copy without the quotes.  A doubled
 * quote stands for one.
 */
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

/* Returns a node of a known type, with one child or none.  Too many nodes raise an error. */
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

/* Returns a node that states no type. */
static TypeNode *
unstated_node(TypeParser *parser)
{
	return make_node(parser, etl_type(ETL_TYPE_ANY), NULL);
}

/*
 * Parses the arguments after an opening parenthesis, up to and with the closing one.  Oracle's
 * "char" or "byte" after a length is dropped.
 */
static void
parse_arguments(TypeParser *parser, Spelling *spelling)
{
	do
	{
		spelling->arguments = lappend(spelling->arguments, parse_token(parser));
		accept_word(parser, " char byte ");
	} while (!parser->failed && accept_char(parser, ','));
	expect_char(parser, ')');
}

/*
 * Parses what follows a name's first word, as in "(3) with time zone" or "(11) unsigned", into
 * the spelling.
 */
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
		else if (spelling->arguments == NIL && accept_char(parser, '('))
			parse_arguments(parser, spelling);
		else if (!accept_word(parser, " signed "))
			break;
	}
}

/* Returns an argument as a size, which is ETL_UNBOUNDED for "max".  Other text fails the parse. */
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

/*
 * Applies a type's arguments, of which there is at least one: an enum's labels, a float's bits
 * of precision, or a size and a scale.
 */
static void
apply_arguments(TypeParser *parser, const List *arguments, EtlType *type)
{
	int count = list_length(arguments);

	Assert(count > 0);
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

/*
 * Returns the node for one of PostgreSQL's built-in ranges or multiranges, such as "int4range",
 * or NULL for any other name.
 */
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

/*
 * Returns a node for a type that the model has no kind for.  It is opaque under this name, but
 * has no stated type if the name is not "known" and the reading is ETL_AS_PROMISED.
 */
static TypeNode *
opaque_node(TypeParser *parser, const char *name, bool known)
{
	TypeNode *node = unstated_node(parser);

	node->known = known;
	if (known || parser->reading == ETL_AS_DEFINED)
		node->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	return node;
}

/*
 * Returns the node for a name that sql_names.c does not list: a built-in range, or else an
 * opaque type, which counts as known if it is a base type of PostgreSQL or of a common
 * extension.
 */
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

/*
 * Returns the node for a scalar type's name and arguments.  It also parses a length in square
 * brackets, if one follows.
 */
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
		expect_char(parser, ']');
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

/*
 * Parses the "<...>" or "(...)" after ARRAY, MAP, STRUCT or RANGE, and returns the node.
 * Without brackets, the children have no stated type.
 */
static TypeNode *
parse_container(TypeParser *parser, EtlTypeKind kind, int depth)
{
	TypeNode *node = make_node(parser, etl_type(kind), NULL);
	int needed = kind == ETL_TYPE_MAP ? 2 : 1;
	char close = accept_char(parser, '<') ? '>' : accept_char(parser, '(') ? ')' : '\0';

	if (close == '\0')
	{
		/* A struct without members would claim that it has none. */
		if (kind == ETL_TYPE_STRUCT)
			return opaque_node(parser, "struct", false);
		while (list_length(node->children) < needed)
			node->children = lappend(node->children, unstated_node(parser));
	}
	else if (!accept_char(parser, close))
	{
		do
		{
			const char *name = kind == ETL_TYPE_STRUCT ? parse_token(parser) : NULL;

			accept_char(parser, ':');
			node->children = lappend(node->children, parse_type(parser, depth + 1));
			((TypeNode *) llast(node->children))->name = name;
		} while (!parser->failed && accept_char(parser, ','));
		expect_char(parser, close);
	}
	parser->failed |= kind != ETL_TYPE_STRUCT && list_length(node->children) != needed;
	if (kind == ETL_TYPE_MAP && !parser->failed)
		((TypeNode *) linitial(node->children))->not_null = true;
	return node;
}

/* Parses a type's name, dropping any schema before it, and its arguments or children. */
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
	} while (!parser->failed && accept_char(parser, '.'));
	if (!spelling.is_quoted)
		downcase_in_place(spelling.name);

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

/* Parses a whole type: its name, any array suffixes, and any COLLATE, COMMENT, NULL or NOT NULL. */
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
		if (accept_char(parser, '['))
		{
			parser->at += word_length(parser);
			expect_char(parser, ']');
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

/* Gives the field the node's type and any NOT NULL, and adds the node's children to the shape. */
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

/*
 * Sets a childless field's type and physical type from an SQL type name, and adds the fields
 * that the type holds.  The text is not copied.
 *
 * Returns false for text that names no type known here, such as a domain's name; the type is
 * then opaque or unstated, as "reading" says.  Only the model's limits raise an error.
 */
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
