/* The values that the server gives: JSON, and the words for impacts. */
#include "postgres_fe.h"

#include "client/values.h"
#include "mb/pg_wchar.h"

#define MAX_JSON_DEPTH 2000

const char *const impact_words[IMPACT_COUNT] = {"informational", "compatible",
												"conditionally_compatible", "unknown", "breaking"};

/*
 * Returns the first JSON value of a text that has a zero byte at "length", or NULL if it
 * is not JSON.
 */
json_object *
parse_json(const char *text, size_t length)
{
	json_tokener *tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
	json_object *value = json_tokener_parse_ex(tokener, text, (int) length + 1);

	json_tokener_free(tokener);
	return value;
}

/* Returns how many bytes at the start of a text are UTF-8. */
size_t
valid_utf8_length(const char *text)
{
	return pg_encoding_verifymbstr(PG_UTF8, text, (int) strlen(text));
}

/* Returns a value as compact JSON.  The text belongs to the value. */
const char *
json_text(json_object *value)
{
	return json_object_to_json_string_ext(value,
										  JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* Returns an impact's rank, from 1 for the mildest.  Returns 0 for NULL or any other word. */
int
impact_rank(const char *impact)
{
	for (size_t i = 0; impact != NULL && i < lengthof(impact_words); i++)
	{
		if (pg_strcasecmp(impact_words[i], impact) == 0)
			return (int) i + 1;
	}
	return 0;
}
