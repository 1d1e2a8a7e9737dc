/* Reading the JSON that queries give.  Whatever is absent reads as null or empty. */
#ifndef ETL_CLIENT_VALUES_H
#define ETL_CLIENT_VALUES_H

#include "client/client.h"

static inline json_object *
member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static inline const char *
text_of(json_object *object, const char *key)
{
	return json_object_get_string(member(object, key));
}

static inline bool
is_true(json_object *object, const char *key)
{
	return json_object_get_boolean(member(object, key));
}

static inline bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static inline const char *
or_else(const char *text, const char *fallback)
{
	return text != NULL ? text : fallback;
}

static inline bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || IS_HIGHBIT_SET(c);
}

static inline bool
has_text(json_object *object, const char *key, const char *text)
{
	return same_text(text_of(object, key), text);
}

static inline size_t
length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static inline json_object *
item_at(json_object *array, size_t index)
{
	return index < length_of(array) ? json_object_array_get_idx(array, index) : NULL;
}

/* The items must not be null. */
#define foreach_item(item, array)                                                                  \
	for (json_object *item##_all = (array), *(item) = item##_all; (item) != NULL; (item) = NULL)   \
		for (size_t item##_index = 0; ((item) = item_at(item##_all, item##_index)) != NULL;        \
			 item##_index++)

/* Gives the value, which the object now owns. */
static inline json_object *
put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

static inline void
put_text(json_object *object, const char *key, const char *text)
{
	put(object, key, text != NULL ? json_object_new_string(text) : NULL);
}

static inline json_object *
add_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

static inline void
add_shared(json_object *array, json_object *item)
{
	json_object_array_add(array, json_object_get(item));
}

/* NULL if the text is no JSON.  Reads only the first of several values. */
extern json_object *parse_json(const char *text, size_t length);

/* The text belongs to the value. */
extern const char *json_text(json_object *value);

#endif
