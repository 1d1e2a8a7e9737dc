/* Going through a JSON tree, with errors that name the place. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/json.h"

/* Up to so many, going through the members is faster than hashing the key. */
#define FEW_MEMBERS 8

#define FIRST_TABLE_BYTES (JSON_OBJECT_DEF_HASH_ENTRIES * sizeof(struct lh_entry))
#define CACHE_LINE_BYTES 64

static void
append_place(StringInfo out, const EtlJson *at)
{
	check_stack_depth();
	if (at->parent == NULL)
	{
		appendStringInfoChar(out, '$');
		return;
	}
	append_place(out, at->parent);
	if (at->key != NULL)
		appendStringInfo(out, ".%s", at->key);
	else
		appendStringInfo(out, "[%d]", at->index);
}

/* Returns where a value is in its document, such as "$.fields[2].name". */
char *
etl_json_place(const EtlJson *at)
{
	StringInfoData out;

	initStringInfo(&out);
	append_place(&out, at);
	return out.data;
}

/*
 * Raises an error that names the document and the place of the value, with the document's SQLSTATE.
 */
void
etl_json_error(const EtlJson *at, const char *format, ...)
{
	const EtlJson *root = at;
	va_list arguments;
	const char *cause;

	va_start(arguments, format);
	cause = etl_vformat(format, arguments);
	va_end(arguments);
	while (root->parent != NULL)
		root = root->parent;
	ereport(ERROR, errcode(root->index),
			errmsg("invalid %s at %s: %s", root->key, etl_json_place(at), cause));
}

static void reject_type(const EtlJson *json, json_type type) pg_attribute_noreturn();

static void
reject_type(const EtlJson *json, json_type type)
{
	static const char *const nouns[] = {
		[json_type_null] = "nothing",	  [json_type_boolean] = "a boolean",
		[json_type_double] = "a number",  [json_type_int] = "an integer",
		[json_type_object] = "an object", [json_type_array] = "an array",
		[json_type_string] = "a string"};

	etl_json_error(json, "expected %s, found %s", nouns[type],
				   nouns[json_object_get_type(json->value)]);
}

static inline void
expect(const EtlJson *json, json_type type)
{
	if (!etl_json_is(json, type))
		reject_type(json, type);
}

/* NULL if the object is absent. */
static inline const struct lh_table *
table_of(const EtlJson *object)
{
	const struct lh_table *table = json_object_get_object(object->value);

	if (table == NULL && object->value != NULL)
		reject_type(object, json_type_object);
	return table;
}

/*
 * Returns an object's member, or NULL if it or the object is absent.  Raises an error for a value
 * that is no object.
 */
EtlJsonValue *
etl_json_find(const EtlJson *object, const char *key)
{
	const struct lh_table *table = table_of(object);
	const char *utf8 = etl_to_utf8(key);
	EtlJsonValue *value = NULL;

	if (table == NULL)
		return NULL;
	if (table->count > FEW_MEMBERS)
	{
		json_object_object_get_ex(object->value, utf8, &value);
		return value;
	}
	for (struct lh_entry *entry = table->head; entry != NULL; entry = entry->next)
	{
		const char *name = lh_entry_k(entry);

		if (*name == *utf8 && strcmp(name, utf8) == 0)
			return lh_entry_v(entry);
	}
	return NULL;
}

/*
 * Notes which keys an object cannot have, so that asking for many optional ones is cheap.  Those
 * keys must be ASCII, and the object must gain no member afterwards.
 */
void
etl_json_note_keys(EtlJson *object)
{
	const struct lh_table *table = table_of(object);

	object->lacks = PG_UINT32_MAX;
	for (struct lh_entry *entry = table ? table->head : NULL; entry != NULL; entry = entry->next)
		object->lacks &= ~etl_json_key_bit(lh_entry_k(entry));
}

/* Returns an object's member, and raises an error if it is absent or null. */
EtlJson
etl_json_require(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	if (member.value == NULL)
		etl_json_error(object, "\"%s\" is missing", key);
	return member;
}

/* Returns the length of an array, or 0 if it is absent.  Raises an error for another type. */
int
etl_json_length(const EtlJson *array)
{
	if (array->value == NULL)
		return 0;
	expect(array, json_type_array);
	return (int) json_object_array_length(array->value);
}

/*
 * Has the processor fetch a part of a value that a loop will reach in 1 to 4 turns.  An object's
 * keys are three pointers away from it, and each step needs the one before.
 */
void
etl_json_prefetch(EtlJsonValue *value, int turns_ahead)
{
	const struct lh_table *table = turns_ahead < 4 ? json_object_get_object(value) : NULL;

	if (table == NULL)
		__builtin_prefetch(value);
	else if (turns_ahead == 3)
		__builtin_prefetch(table);
	else if (turns_ahead == 2)
	{
		for (size_t at = 0; at < FIRST_TABLE_BYTES; at += CACHE_LINE_BYTES)
			__builtin_prefetch((char *) table->table + at);
	}
	else if (table->count <= JSON_OBJECT_DEF_HASH_ENTRIES)
	{
		for (struct lh_entry *entry = table->head; entry != NULL; entry = entry->next)
		{
			__builtin_prefetch(lh_entry_k(entry));
			__builtin_prefetch(lh_entry_v(entry));
		}
	}
}

/* Returns an item of an array, counting from 0.  Raises an error for a value that is no array. */
EtlJson
etl_json_item(const EtlJson *array, int index)
{
	const struct array_list *items = json_object_get_array(array->value);

	CHECK_FOR_INTERRUPTS();
	if (items == NULL)
		reject_type(array, json_type_array);
	for (int turns = etl_turns_to_prefetch(index, (int) items->length); turns > 0; turns--)
		etl_json_prefetch(items->array[index + turns], turns);
	return (EtlJson){
		.value = json_object_array_get_idx(array->value, index), .parent = array, .index = index};
}

/* Returns an iterator over an object's members, for etl_json_next().  An absent object has none. */
EtlJsonMembers
etl_json_members(const EtlJson *object)
{
	const struct lh_table *table = table_of(object);
	EtlJsonMembers members = {{.parent = object}, table != NULL ? table->head : NULL};

	if (table != NULL && table->count > ETL_MANY_VALUES)
		members.ahead = members.next->next->next->next;
	return members;
}

/* Moves the iterator to the next member.  Returns false if there is none. */
bool
etl_json_next(EtlJsonMembers *members)
{
	struct lh_entry *entry = members->next;
	const char *key;

	CHECK_FOR_INTERRUPTS();
	if (entry == NULL)
		return false;
	if (members->ahead != NULL)
	{
		__builtin_prefetch(lh_entry_k(members->ahead));
		__builtin_prefetch(lh_entry_v(members->ahead));
		members->ahead = members->ahead->next;
		__builtin_prefetch(members->ahead);
	}
	key = lh_entry_k(entry);
	members->member.key = etl_from_utf8(key, strlen(key));
	members->member.value = lh_entry_v(entry);
	members->next = entry->next;
	return true;
}

/*
 * Raises an error unless the value is an object whose keys are all in the list, which ends with
 * NULL.
 */
void
etl_json_allow_keys(const EtlJson *object, const char *const *keys)
{
	EtlVocabulary allowed = {"key", keys, 0};

	while (keys[allowed.nwords] != NULL)
		allowed.nwords++;
	expect(object, json_type_object);
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		if (etl_word_index(&allowed, m.member.key) < 0)
			etl_json_error(object, "unknown key \"%s\"; the keys are %s", m.member.key,
						   etl_word_choices(&allowed));
	}
}

/*
 * Returns a string in the database's encoding.  Raises an error for another type, or a string with
 * a zero byte.
 */
const char *
etl_json_string(const EtlJson *json)
{
	const char *utf8;
	size_t length;

	expect(json, json_type_string);
	utf8 = json_object_get_string(json->value);
	length = json_object_get_string_len(json->value);
	if (strlen(utf8) != length)
		etl_json_error(json, "a string cannot hold the character U+0000");
	return etl_from_utf8(utf8, length);
}

/* Returns any value as compact JSON, in the database's encoding. */
char *
etl_json_text(const EtlJson *json)
{
	const char *utf8 = json_object_to_json_string_ext(
		json->value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	etl_check_allocated(utf8 != NULL);
	return pstrdup(etl_from_utf8(utf8, strlen(utf8)));
}

/* Returns an integer.  Raises an error for another type, or a number outside the range. */
int64
etl_json_int(const EtlJson *json, int64 min, int64 max)
{
	int64 value;

	expect(json, json_type_int);
	value = json_object_get_int64(json->value);
	if (value < min || value > max)
		etl_json_error(json, "expected an integer from " INT64_FORMAT " to " INT64_FORMAT, min,
					   max);
	return value;
}

/* Returns a boolean.  Raises an error for another type. */
bool
etl_json_bool(const EtlJson *json)
{
	expect(json, json_type_boolean);
	return json_object_get_boolean(json->value);
}

/*
 * Returns the position of a string in a vocabulary.  Raises an error that lists the words if it is
 * not there.
 */
int
etl_json_word(const EtlJson *json, const EtlVocabulary *vocabulary)
{
	const char *word = etl_json_string(json);
	int index = etl_word_index(vocabulary, word);

	if (index < 0)
		etl_json_error(json, "unknown %s \"%s\"; use one of %s", vocabulary->noun, word,
					   etl_word_choices(vocabulary));
	return index;
}

/* Returns a member that is a string, or NULL if it is absent. */
const char *
etl_json_get_string(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_string(&member) : NULL;
}

/* Returns a member that is a string, and raises an error if it is absent. */
const char *
etl_json_need_string(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_require(object, key);

	return etl_json_string(&member);
}

/* Returns a member that is an integer in the range, or "otherwise" if it is absent. */
int64
etl_json_get_int(const EtlJson *object, const char *key, int64 min, int64 max, int64 otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_int(&member, min, max) : otherwise;
}

/* Returns a member that is a boolean, or "otherwise" if it is absent. */
bool
etl_json_get_bool(const EtlJson *object, const char *key, bool otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_bool(&member) : otherwise;
}

/* Returns the position of a member's word in a vocabulary, or "otherwise" if it is absent. */
int
etl_json_get_word(const EtlJson *object, const char *key, const EtlVocabulary *vocabulary,
				  int otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_word(&member, vocabulary) : otherwise;
}

/* Returns a member that is an array of strings as a list; NIL if it is absent. */
List *
etl_json_get_strings(const EtlJson *object, const char *key)
{
	EtlJson array = etl_json_member(object, key);
	List *strings = NIL;

	for (int i = 0; i < etl_json_length(&array); i++)
	{
		EtlJson item = etl_json_item(&array, i);

		strings = etl_append_text(strings, etl_json_string(&item));
	}
	return strings;
}

/*
 * Returns a member that is one word or an array of them, as a mask of their positions; 0 if it is
 * absent.
 */
uint64
etl_json_get_mask(const EtlJson *object, const char *key, const EtlVocabulary *vocabulary)
{
	EtlJson member = etl_json_member(object, key);
	uint64 mask = 0;

	Assert(vocabulary->nwords <= ETL_MAX_WORDS);
	if (member.value != NULL && !etl_json_is(&member, json_type_array))
		return ETL_WORD_BIT(etl_json_word(&member, vocabulary));
	for (int i = 0; i < etl_json_length(&member); i++)
	{
		EtlJson item = etl_json_item(&member, i);

		mask |= ETL_WORD_BIT(etl_json_word(&item, vocabulary));
	}
	return mask;
}

/* Raises an error if the member is present and is not the text of the given hash. */
void
etl_json_check_hash(const EtlJson *object, const char *key, const EtlHash *actual)
{
	const char *claimed = etl_json_get_string(object, key);

	if (claimed != NULL && strcmp(claimed, etl_hash_text(actual)) != 0)
		etl_json_error(object, "\"%s\" does not match the content; leave it out of an edited copy",
					   key);
}
