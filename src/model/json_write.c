/* Writing JSON. */
#include "postgres.h"

#include "model/json.h"
#include "utils/json.h"

static void
begin_value(StringInfo out, const char *key)
{
	if (out->len > 0 && out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[')
		appendStringInfoChar(out, ',');
	if (key != NULL)
	{
		escape_json(out, key);
		appendStringInfoChar(out, ':');
	}
}

/*
 * Opens an object or an array, which the caller closes.  Like the functions below, it adds the
 * comma that is due, and takes a NULL key inside an array.
 */
void
etl_json_open(StringInfo out, const char *key, char bracket)
{
	begin_value(out, key);
	appendStringInfoChar(out, bracket);
}

/* Writes a text that is JSON already. */
void
etl_json_put_raw(StringInfo out, const char *key, const char *json)
{
	begin_value(out, key);
	appendStringInfoString(out, json);
}

/* Writes a string, or nothing for NULL. */
void
etl_json_put_string(StringInfo out, const char *key, const char *value)
{
	if (value == NULL)
		return;
	begin_value(out, key);
	escape_json(out, value);
}

/* Writes an array of strings, or nothing for an empty list. */
void
etl_json_put_strings(StringInfo out, const char *key, const List *values)
{
	ListCell *cell;

	if (values == NIL)
		return;
	etl_json_open(out, key, '[');
	foreach(cell, values)
		etl_json_put_string(out, NULL, lfirst(cell));
	appendStringInfoChar(out, ']');
}

/* Writes an integer. */
void
etl_json_put_int(StringInfo out, const char *key, int64 value)
{
	begin_value(out, key);
	appendStringInfo(out, INT64_FORMAT, value);
}

/* Writes true or false. */
void
etl_json_put_bool(StringInfo out, const char *key, bool value)
{
	etl_json_put_raw(out, key, value ? "true" : "false");
}
