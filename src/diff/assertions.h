/*
 * Reading and comparing the assertions of JSON Schemas, as formats/jsonschema_assertions.c wrote
 * them.  Private to this folder.
 *
 * A user can hand in any text as such a detail, so these functions take JSON values of any type.
 * An absent schema is NULL, and allows everything.
 */
#ifndef ETL_ASSERTIONS_H
#define ETL_ASSERTIONS_H

#include "model/json.h"
#include "model/map.h"

/* The kinds of JSON value, as bits.  No value has two. */
enum
{
	ETL_JSON_NULL = 1 << 0,
	ETL_JSON_BOOLEAN = 1 << 1,
	ETL_JSON_INTEGER = 1 << 2,
	ETL_JSON_FRACTION = 1 << 3,
	ETL_JSON_STRING = 1 << 4,
	ETL_JSON_ARRAY = 1 << 5,
	ETL_JSON_OBJECT = 1 << 6,
	ETL_JSON_NUMBER = ETL_JSON_INTEGER | ETL_JSON_FRACTION,
	ETL_JSON_ANY = (1 << 7) - 1
};

/* The two documents of a comparison. */
typedef struct EtlSchemaPair
{
	EtlJsonValue *written; /* the list "schemas" */
	EtlJsonValue *read;
	EtlIdMap *compared; /* pairs of positions that etl_same_assertions() has followed */
	EtlIdMap *members;	/* the scalars of long lists, by the address of the list */
	int64 steps_left;
} EtlSchemaPair;

/* Schemas of one document that all hold, with their references and "allOf" followed. */
typedef struct EtlAllOf
{
	List *schemas;
	List *choices;	 /* lists of schemas, of each of which one holds too */
	uint32 kinds;	 /* that "type" and false leave */
	bool has_unread; /* some keyword may allow less than the others show */
} EtlAllOf;

/* Returns an object's member, or NULL if it has none or is no object. */
static inline EtlJsonValue *
etl_keyword(EtlJsonValue *schema, const char *key)
{
	EtlJsonValue *member = NULL;

	json_object_object_get_ex(schema, key, &member);
	return member;
}

/* Returns the length of an array, or 0 for any other value. */
static inline int
etl_count_of(EtlJsonValue *list)
{
	return json_object_is_type(list, json_type_array) ? (int) json_object_array_length(list) : 0;
}

/* Returns an array's item, or NULL if there is none. */
static inline EtlJsonValue *
etl_item_of(EtlJsonValue *list, int index)
{
	return index >= 0 && index < etl_count_of(list) ? json_object_array_get_idx(list, index) : NULL;
}

/* Returns an object's first member, or NULL if it has none or is no object. */
static inline struct lh_entry *
etl_first_member(EtlJsonValue *object)
{
	return json_object_is_type(object, json_type_object) ? json_object_get_object(object)->head
														 : NULL;
}

extern bool etl_take_steps(EtlSchemaPair *pair, int steps);
extern long double etl_exact_number(EtlJsonValue *value);
extern uint32 etl_kind_of_value(EtlJsonValue *value);
extern uint32 etl_kinds_of_schema(EtlJsonValue *schema);
extern bool etl_same_json(EtlJsonValue *a, EtlJsonValue *b);
extern bool etl_list_has(EtlSchemaPair *pair, EtlJsonValue *list, EtlJsonValue *value);
extern EtlJsonValue *etl_reference_target(EtlJsonValue *document, EtlJsonValue *reference);
extern bool etl_same_assertions(EtlSchemaPair *pair, EtlJsonValue *written, EtlJsonValue *read);
extern void etl_all_of_add(EtlSchemaPair *pair, EtlAllOf *all, EtlJsonValue *document,
						   EtlJsonValue *schema);
extern bool etl_all_of_values(EtlSchemaPair *pair, const EtlAllOf *all, List **values);
extern List *etl_all_of_property(const EtlAllOf *all, const char *name);

#endif
