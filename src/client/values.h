/*
 * Reads and builds the JSON that queries give.  Whatever is absent reads as null or empty,
 * so a NULL object or array may be passed to any of the readers.
 */
#ifndef ETL_CLIENT_VALUES_H
#define ETL_CLIENT_VALUES_H

#include "client/client.h"

/* Returns an object's member, or NULL. */
static inline json_object *
member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

/* Returns a member as text, which belongs to the object, or NULL. */
static inline const char *
text_of(json_object *object, const char *key)
{
	return json_object_get_string(member(object, key));
}

/* Returns a member as a boolean; false if it is absent. */
static inline bool
is_true(json_object *object, const char *key)
{
	return json_object_get_boolean(member(object, key));
}

/* Returns true if two strings are equal, or both NULL. */
static inline bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Returns "text", or "fallback" if that is NULL. */
static inline const char *
or_else(const char *text, const char *fallback)
{
	return text != NULL ? text : fallback;
}

/* Returns true for a letter, a digit, an underscore or any byte outside ASCII. */
static inline bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || IS_HIGHBIT_SET(c);
}

/* Returns true if a member has this text.  NULL matches an absent or null member. */
static inline bool
has_text(json_object *object, const char *key, const char *text)
{
	return same_text(text_of(object, key), text);
}

/* Returns an array's length, and 0 for any other value. */
static inline size_t
length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

/* Returns an array's item, or NULL if there is none at that index. */
static inline json_object *
item_at(json_object *array, size_t index)
{
	return index < length_of(array) ? json_object_array_get_idx(array, index) : NULL;
}

/* Declares "item" and loops over an array.  The loop ends at an item that is null. */
#define foreach_item(item, array)                                                                  \
	for (json_object *item##_all = (array), *(item) = item##_all; (item) != NULL; (item) = NULL)   \
		for (size_t item##_index = 0; ((item) = item_at(item##_all, item##_index)) != NULL;        \
			 item##_index++)

/* Sets a member and returns its value, which the object now owns. */
static inline json_object *
put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

/* Sets a member to a copy of the text, or to null. */
static inline void
put_text(json_object *object, const char *key, const char *text)
{
	put(object, key, text != NULL ? json_object_new_string(text) : NULL);
}

/* Appends an empty object to an array, and returns it. */
static inline json_object *
add_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

/* Appends an item to an array, which takes a reference of its own. */
static inline void
add_shared(json_object *array, json_object *item)
{
	json_object_array_add(array, json_object_get(item));
}

extern json_object *parse_json(const char *text, size_t length);
extern size_t valid_utf8_length(const char *text);
extern const char *json_text(json_object *value);

/* The words for the impact of a change, mildest first. */
#define IMPACT_COUNT 5
extern const char *const impact_words[IMPACT_COUNT];
extern int impact_rank(const char *impact);

#endif
