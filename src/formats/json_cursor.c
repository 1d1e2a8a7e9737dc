/* The punctuation between a document's values.  json-c reads the values themselves. */
#include "postgres.h"

#include "formats/json_cursor.h"
#include "formats/reader.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define BLOCK_BYTES 128

/* Zero at the end of the text, which holds none. */
static char
peek(const EtlJsonCursor *cursor)
{
	return (char) (etl_cursor_at_end(cursor) ? 0 : cursor->text.data[cursor->offset]);
}

static void
advance(EtlJsonCursor *cursor, size_t bytes)
{
	cursor->offset += bytes;
	while (isspace((unsigned char) peek(cursor)))
		cursor->offset++;
}

static void
require(const EtlJsonCursor *cursor, char mark, const char *cause)
{
	if (peek(cursor) != mark)
		etl_json_syntax_error(cursor->text, cursor->offset, cursor->what, ETL_BAD_DOCUMENT,
							  etl_cursor_at_end(cursor) ? "unexpected end of data" : cause);
}

const char *
etl_tree_problem(size_t objects, size_t values)
{
	if (objects > ETL_MAX_TREE_OBJECTS)
		return "more than " CppAsString2(ETL_MAX_TREE_OBJECTS) " objects";
	if (values > ETL_MAX_TREE_VALUES)
		return "more than " CppAsString2(ETL_MAX_TREE_VALUES) " values";
	return NULL;
}

/* The offset of the quote that closes the string which opens here; at least the length if none. */
static size_t
end_of_string(EtlBytes text, size_t at)
{
	for (at++; at < text.length && text.data[at] != '"'; at++)
		at += text.data[at] == '\\';
	return at;
}

/*
 * Whether the whole text is within the limits, even if the marks in its strings
 * count.  Compilers make vector code of a block, and few texts need more than this.
 */
static bool
is_plainly_small(EtlBytes text)
{
	size_t objects = BLOCK_BYTES;
	size_t others = 0;

	/* Nothing takes less room than "{}" or "0,". */
	if (text.length <= (size_t) 2 * ETL_MAX_TREE_OBJECTS)
		return true;
	for (size_t at = 0; at + BLOCK_BYTES <= text.length; at += BLOCK_BYTES)
	{
		const char *block = text.data + at;
		uint8 braces = 0;
		uint8 marks = 0;

		for (int i = 0; i < BLOCK_BYTES; i++)
		{
			braces += block[i] == '{';
			marks += (block[i] == '[') + (block[i] == ',');
		}
		objects += braces;
		others += marks;
		if (etl_tree_problem(objects, objects + others) != NULL)
			return false;
	}
	return true;
}

/* Counts what the next value holds.  Whether it is valid is left to json-c. */
static void
check_size(EtlJsonCursor *cursor)
{
	const EtlBytes text = cursor->text;
	size_t objects = 0;
	size_t values = 0;
	int depth = 0;

	if (!cursor->is_measured)
		cursor->is_small = is_plainly_small(text);
	cursor->is_measured = true;
	if (cursor->is_small)
		return;
	for (size_t at = cursor->offset; at < text.length; at++)
	{
		char c = text.data[at];

		if (c == '"')
			at = end_of_string(text, at);
		else if (c == '}' || c == ']')
			depth--;
		else if (c == '{' || c == '[' || c == ',')
		{
			const char *problem = etl_tree_problem(objects += c == '{', ++values);

			CHECK_FOR_INTERRUPTS();
			if (problem != NULL)
				etl_json_syntax_error(text, at, cursor->what, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
									  problem);
			depth += c != ',';
		}
		if (depth <= 0 || depth > ETL_MAX_JSON_DEPTH)
			break;
	}
}

EtlJsonCursor
etl_cursor_open(EtlBytes utf8, const char *what)
{
	EtlJsonCursor cursor = {utf8, what};

	advance(&cursor, etl_byte_order_mark_length(utf8));
	return cursor;
}

bool
etl_cursor_enter(EtlJsonCursor *cursor, char bracket)
{
	if (peek(cursor) != bracket)
		return false;
	advance(cursor, 1);
	cursor->just_entered = true;
	return true;
}

static bool
next(EtlJsonCursor *cursor, char close)
{
	bool is_first = cursor->just_entered;

	cursor->just_entered = false;
	if (peek(cursor) == close)
	{
		advance(cursor, 1);
		return false;
	}
	if (!is_first)
	{
		require(cursor, ',', "expected a comma or a closing bracket");
		advance(cursor, 1);
	}
	return true;
}

bool
etl_cursor_next_item(EtlJsonCursor *cursor)
{
	return next(cursor, ']');
}

const char *
etl_cursor_next_key(EtlJsonCursor *cursor)
{
	EtlJson key;

	if (!next(cursor, '}'))
		return NULL;
	require(cursor, '"', "expected a key in double quotes");
	key = etl_cursor_take(cursor);
	require(cursor, ':', "expected a colon");
	advance(cursor, 1);
	return etl_json_string(&key);
}

EtlJson
etl_cursor_take(EtlJsonCursor *cursor)
{
	check_size(cursor);
	return etl_json_parse_next(cursor->text, &cursor->offset, cursor->what, ETL_BAD_DOCUMENT);
}

bool
etl_cursor_at_end(const EtlJsonCursor *cursor)
{
	return cursor->offset >= cursor->text.length;
}

void
etl_cursor_require_end(const EtlJsonCursor *cursor)
{
	require(cursor, '\0', "text follows the end of the document");
}

MemoryContext
etl_cursor_context(void)
{
	/* NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result) */
	return AllocSetContextCreate(CurrentMemoryContext, "JSON value", ALLOCSET_SMALL_SIZES);
}

EtlJson
etl_json_parse_bounded(EtlBytes utf8, const char *what, int sqlstate)
{
	EtlJsonCursor cursor = etl_cursor_open(utf8, what);

	check_size(&cursor);
	return etl_json_parse(utf8, what, sqlstate);
}
