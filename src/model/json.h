/*
 * Reading JSON through json-c, with errors that name the place; and writing it.
 *
 * A parsed document lives until the memory context that was current is reset,
 * so an error leaks nothing.  Strings point into it.
 */
#ifndef ETL_JSON_H
#define ETL_JSON_H

/* PostgreSQL declares a function of this name, and json-c a type. */
#define json_object etl_json_value
#include <json-c/json.h>
#undef json_object

#include "model/bytes.h"
#include "model/names.h"
#include "model/vocabulary.h"

/* Each level of a schema takes up to four levels of JSON in the wordiest formats. */
#define ETL_MAX_JSON_DEPTH 1000

typedef struct etl_json_value EtlJsonValue;

/* A value and the way to it.  It must not outlive its parent. */
typedef struct EtlJson
{
	EtlJsonValue *value; /* NULL when absent or null */
	const struct EtlJson *parent;
	const char *key; /* in the parent; for the root, what the document is */
	int index;		 /* in the parent if key is NULL; for the root, the SQLSTATE of errors */
	uint32 lacks;	 /* see etl_json_note_keys() */
} EtlJson;

/* json_parse.c */
extern EtlJson etl_json_parse(EtlBytes utf8, const char *what, int sqlstate);
extern EtlJson etl_json_parse_text(const char *text, const char *what, int sqlstate);
extern EtlJson etl_json_parse_jsonb(Datum jsonb, const char *what, int sqlstate);
extern EtlJson etl_json_parse_next(EtlBytes utf8, size_t *offset, const char *what, int sqlstate);
extern size_t etl_byte_order_mark_length(EtlBytes utf8);
extern EtlJson etl_json_adopt(EtlJsonValue *value, const char *what, int sqlstate);

/* Raises "out of memory" if a library that allocates its own memory has failed to. */
static inline void
etl_check_allocated(bool allocated)
{
	if (!allocated)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}

/* json.c */
extern void etl_json_error(const EtlJson *at, const char *format, ...) pg_attribute_printf(2, 3)
	pg_attribute_noreturn();
extern char *etl_json_place(const EtlJson *at);

/* json_parse.c */
extern void etl_json_syntax_error(EtlBytes text, size_t offset, const char *what, int sqlstate,
								  const char *cause) pg_attribute_noreturn();

/* Returns whether a value has the given type.  An absent one has json_type_null. */
static inline bool
etl_json_is(const EtlJson *json, json_type type)
{
	return json_object_is_type(json->value, type);
}

/* json.c */
extern void etl_json_note_keys(EtlJson *object);

/* Returns the bit that stands for a key in EtlJson.lacks.  Many keys share each bit. */
static inline uint32
etl_json_key_bit(const char *key)
{
	return 1U << ((uint8) key[0] + 3 * strlen(key)) % 32;
}

/* json.c */
extern EtlJsonValue *etl_json_find(const EtlJson *object, const char *key);

/*
 * Returns an object's member, whose value is NULL if it is absent or null.  An absent object has no
 * members, and another type is an error.
 */
static inline EtlJson
etl_json_member(const EtlJson *object, const char *key)
{
	bool is_absent =
		object->value == NULL || (object->lacks != 0 && (object->lacks & etl_json_key_bit(key)));

	return (EtlJson){is_absent ? NULL : etl_json_find(object, key), object, key};
}

/* json.c */
extern EtlJson etl_json_require(const EtlJson *object, const char *key);
extern int etl_json_length(const EtlJson *array);
extern EtlJson etl_json_item(const EtlJson *array, int index);

/*
 * A large tree outgrows the processor's cache.  So a loop over many values calls
 * etl_json_prefetch() for each of the next few, as etl_json_item() does by itself.
 */
#define ETL_MANY_VALUES 1000

/* Returns how many of the values after this one a loop over "count" values should prefetch. */
static inline int
etl_turns_to_prefetch(int index, int count)
{
	return count > ETL_MANY_VALUES ? Min(4, count - 1 - index) : 0;
}

/* json.c */
extern void etl_json_prefetch(EtlJsonValue *value, int turns_ahead);

/* for (EtlJsonMembers m = etl_json_members(&object); etl_json_next(&m);) use(&m.member); */
typedef struct EtlJsonMembers
{
	EtlJson member;
	struct lh_entry *next;
	struct lh_entry *ahead; /* the next to prefetch, in a large object */
} EtlJsonMembers;

/* json.c */
extern EtlJsonMembers etl_json_members(const EtlJson *object);
extern bool etl_json_next(EtlJsonMembers *members);
extern void etl_json_allow_keys(const EtlJson *object, const char *const *keys);
extern const char *etl_json_string(const EtlJson *json);
extern int64 etl_json_int(const EtlJson *json, int64 min, int64 max);
extern bool etl_json_bool(const EtlJson *json);
extern int etl_json_word(const EtlJson *json, const EtlVocabulary *vocabulary);
extern char *etl_json_text(const EtlJson *json);
extern const char *etl_json_get_string(const EtlJson *object, const char *key);
extern const char *etl_json_need_string(const EtlJson *object, const char *key);
extern int64 etl_json_get_int(const EtlJson *object, const char *key, int64 min, int64 max,
							  int64 otherwise);
extern bool etl_json_get_bool(const EtlJson *object, const char *key, bool otherwise);
extern int etl_json_get_word(const EtlJson *object, const char *key,
							 const EtlVocabulary *vocabulary, int otherwise);
extern List *etl_json_get_strings(const EtlJson *object, const char *key);
extern uint64 etl_json_get_mask(const EtlJson *object, const char *key,
								const EtlVocabulary *vocabulary);
extern void etl_json_check_hash(const EtlJson *object, const char *key, const EtlHash *actual);

/* json_write.c */
extern void etl_json_open(StringInfo out, const char *key, char bracket);
extern void etl_json_put_raw(StringInfo out, const char *key, const char *json);
extern void etl_json_put_string(StringInfo out, const char *key, const char *value);
extern void etl_json_put_strings(StringInfo out, const char *key, const List *values);
extern void etl_json_put_int(StringInfo out, const char *key, int64 value);
extern void etl_json_put_bool(StringInfo out, const char *key, bool value);

#endif
