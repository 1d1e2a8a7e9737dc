/*
 * Reading a large JSON document one value at a time.  json-c's trees take ten times the memory
 * of their text, and far more if the values are tiny, so a reader that needs only some parts
 * frees each one before it reads the next.
 *
 * The text must be valid UTF-8 and outlive the cursor.  Between calls the cursor never rests on
 * white space.  It keeps no stack, so the caller must know whether it is in an array or an
 * object.
 */
#ifndef ETL_JSON_CURSOR_H
#define ETL_JSON_CURSOR_H

#include "model/json.h"

/* What one tree may hold.  An object costs json-c most of a kilobyte. */
#define ETL_MAX_TREE_OBJECTS 2000000
#define ETL_MAX_TREE_VALUES 10000000

typedef struct EtlJsonCursor
{
	EtlBytes text;
	const char *what; /* as for etl_json_parse() */
	size_t offset;
	bool just_entered;
	bool is_measured;
	bool is_small; /* no value of the text can pass the limits */
} EtlJsonCursor;

extern EtlJsonCursor etl_json_cursor_open(EtlBytes utf8, const char *what);
extern bool etl_json_cursor_enter(EtlJsonCursor *cursor, char bracket);
extern bool etl_json_cursor_next_item(EtlJsonCursor *cursor);
extern const char *etl_json_cursor_next_key(EtlJsonCursor *cursor);
extern EtlJson etl_json_cursor_take(EtlJsonCursor *cursor);
extern bool etl_json_cursor_at_end(const EtlJsonCursor *cursor);
extern void etl_json_cursor_require_end(const EtlJsonCursor *cursor);
extern MemoryContext etl_json_cursor_context(void);
extern EtlJson etl_json_parse_bounded(EtlBytes utf8, const char *what, int sqlstate);
extern const char *etl_tree_problem(size_t objects, size_t values);

#endif
