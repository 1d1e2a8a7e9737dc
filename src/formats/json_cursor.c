/*
 * Steps through a JSON document one value at a time, and bounds the size of each value's tree.
 * This file reads the punctuation between values, and json-c the values themselves.
 */
#include "postgres.h"

#include "formats/json_cursor.h"
#include "formats/reader.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define BLOCK_BYTES 128

/* Returns the character at the cursor, or zero at the end.  The text itself holds no zero byte. */
static char
peek(const EtlJsonCursor *cursor)
{
	return (char) (etl_json_cursor_at_end(cursor) ? 0 : cursor->text.data[cursor->offset]);
}

/* Moves the cursor past this many bytes, and past the white space after them. */
static void
advance(EtlJsonCursor *cursor, size_t bytes)
{
	Assert(cursor->offset + bytes <= cursor->text.length);
	cursor->offset += bytes;
	while (isspace((unsigned char) peek(cursor)))
		cursor->offset++;
}

/* Raises a syntax error with this cause unless the cursor is at "mark".  It does not move. */
static void
require_char(const EtlJsonCursor *cursor, char mark, const char *cause)
{
	if (peek(cursor) != mark)
		etl_json_syntax_error(cursor->text, cursor->offset, cursor->what, ETL_BAD_DOCUMENT,
							  etl_json_cursor_at_end(cursor) ? "unexpected end of data" : cause);
}

/* Returns why a tree of this many objects and values is too large, or NULL if it is not. */
const char *
etl_tree_problem(size_t objects, size_t values)
{
	if (objects > ETL_MAX_TREE_OBJECTS)
		return "more than " CppAsString2(ETL_MAX_TREE_OBJECTS) " objects";
	if (values > ETL_MAX_TREE_VALUES)
		return "more than " CppAsString2(ETL_MAX_TREE_VALUES) " values";
	return NULL;
}

/*
 * Returns the offset of the quote that closes the string which opens at "at", or at least the
 * text's length if there is none.
 */
static size_t
end_of_string(EtlBytes text, size_t at)
{
	for (at++; at < text.length && text.data[at] != '"'; at++)
		at += text.data[at] == '\\';
	return at;
}

/*
 * Returns true if a quick count shows that no value in the text can pass the limits.  It also
 * counts brackets and commas inside strings, so false proves nothing.  The loop over a block is
 * written so that compilers vectorize it.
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

/*
 * Raises an error if the cursor's next value has more objects or values than one tree may hold.
 * It does not move the cursor, and leaves checking the syntax to json-c.
 */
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

/* Returns a cursor at the first value of the text.  "what" names the document in errors. */
EtlJsonCursor
etl_json_cursor_open(EtlBytes utf8, const char *what)
{
	EtlJsonCursor cursor = {utf8, what};

	advance(&cursor, etl_byte_order_mark_length(utf8));
	return cursor;
}

/* If the next value opens with this bracket, steps into it and returns true. */
bool
etl_json_cursor_enter(EtlJsonCursor *cursor, char bracket)
{
	Assert(bracket == '{' || bracket == '[');
	if (peek(cursor) != bracket)
		return false;
	advance(cursor, 1);
	cursor->just_entered = true;
	return true;
}

/*
 * Moves to the next item or member of the container that the cursor is in, and returns true.
 * At the bracket "close" it steps out instead, and returns false.
 */
static bool
next_element(EtlJsonCursor *cursor, char close)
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
		require_char(cursor, ',', "expected a comma or a closing bracket");
		advance(cursor, 1);
	}
	return true;
}

/*
 * Moves to the next item of the array that the cursor is in, and returns true; the caller must
 * then take or enter it.  At the array's end it steps out and returns false.
 */
bool
etl_json_cursor_next_item(EtlJsonCursor *cursor)
{
	return next_element(cursor, ']');
}

/*
 * Returns the next key of the object that the cursor is in, and moves to its value, which the
 * caller must then take or enter.  At the object's end it steps out and returns NULL.  The key
 * lives until the current memory context is reset.
 */
const char *
etl_json_cursor_next_key(EtlJsonCursor *cursor)
{
	EtlJson key;

	if (!next_element(cursor, '}'))
		return NULL;
	require_char(cursor, '"', "expected a key in double quotes");
	key = etl_json_cursor_take(cursor);
	require_char(cursor, ':', "expected a colon");
	advance(cursor, 1);
	return etl_json_string(&key);
}

/*
 * Parses the next value, moves past it, and returns it as the root of a tree that lives until
 * the current memory context is reset.
 */
EtlJson
etl_json_cursor_take(EtlJsonCursor *cursor)
{
	check_size(cursor);
	return etl_json_parse_next(cursor->text, &cursor->offset, cursor->what, ETL_BAD_DOCUMENT);
}

/* Returns true if no text is left. */
bool
etl_json_cursor_at_end(const EtlJsonCursor *cursor)
{
	return cursor->offset >= cursor->text.length;
}

/* Raises a syntax error if any text is left. */
void
etl_json_cursor_require_end(const EtlJsonCursor *cursor)
{
	require_char(cursor, '\0', "text follows the end of the document");
}

/* Returns a new child of the current memory context.  Resetting it frees the values taken in it. */
MemoryContext
etl_json_cursor_context(void)
{
	/* NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result) */
	return AllocSetContextCreate(CurrentMemoryContext, "JSON value", ALLOCSET_SMALL_SIZES);
}

/*
 * Parses a document as etl_json_parse() does, but raises an error for a tree over the size
 * limits before any of it is built.
 */
EtlJson
etl_json_parse_bounded(EtlBytes utf8, const char *what, int sqlstate)
{
	EtlJsonCursor cursor = etl_json_cursor_open(utf8, what);

	check_size(&cursor);
	return etl_json_parse(utf8, what, sqlstate);
}
