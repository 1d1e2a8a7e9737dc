/*
 * Reading a large JSON document one value at a time.  json-c's trees take ten
 * times the memory of their text, and far more if the values are tiny, so a
 * reader that needs only some parts frees each one before it reads the next.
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

extern EtlJsonCursor etl_cursor_open(EtlBytes utf8, const char *what);

/* Steps into the object or array that comes next, if it opens with this bracket. */
extern bool etl_cursor_enter(EtlJsonCursor *cursor, char bracket);

/* Each moves to the next value within, or else steps out and gives false or NULL. */
extern bool etl_cursor_next_item(EtlJsonCursor *cursor);
extern const char *etl_cursor_next_key(EtlJsonCursor *cursor);

/* The next value, as a root that lives until the current memory context is reset. */
extern EtlJson etl_cursor_take(EtlJsonCursor *cursor);

extern bool etl_cursor_at_end(const EtlJsonCursor *cursor);
extern void etl_cursor_require_end(const EtlJsonCursor *cursor);

/* A context to take values in, under the current one. */
extern MemoryContext etl_cursor_context(void);

/* As etl_json_parse(), but refuses a tree over the limits before any of it is built. */
extern EtlJson etl_json_parse_bounded(EtlBytes utf8, const char *what, int sqlstate);

/* Why a tree of this size is refused, or NULL if it is not. */
extern const char *etl_tree_problem(size_t objects, size_t values);

#endif
