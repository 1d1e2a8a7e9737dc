/* What the readers of schemas that are written in JSON have in common. */
#ifndef ETL_SCHEMA_PARTS_H
#define ETL_SCHEMA_PARTS_H

#include "formats/reader.h"

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *
etl_after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* In any letter case.  The text may be NULL. */
static inline bool
etl_is_word(const char *text, const char *word)
{
	return text != NULL && pg_strcasecmp(text, word) == 0;
}

/* "type (note)", as a physical type is spelled with its annotation. */
extern const char *etl_annotated(const char *type, const char *note);

/* A type's name in some format.  A table of these ends with a NULL name. */
typedef struct EtlNamedType
{
	const char *name;
	EtlTypeKind kind;
	int32 size;
} EtlNamedType;

/* Sets the type, and gives the table's copy of its name; or gives NULL. */
extern const char *etl_find_named_type(const EtlNamedType *table, const char *name, EtlType *type);

/* Reads "word(1)", "word[1]" or "word(1, 2)", and gives how many numbers there were, or 0. */
extern int etl_type_arguments(const char *text, const char *word, int32 arguments[2]);

/* The most digits of a decimal that is stored in two's complement. */
extern double etl_digits_in_bytes(int32 bytes);

/* Raises an error at this place unless the model has such a type. */
extern void etl_check_type(const EtlJson *at, const EtlType *type);

/* Adds a field that is nullable or NOT NULL. */
extern EtlField *etl_add_stated_field(EtlShape *shape, EtlField *parent, const char *name,
									  bool nullable);

/* In an order that does not depend on the server, and without repeats. */
extern List *etl_sorted_labels(List *labels);

/* A key names its fields by path, so a shape that has one must not repeat a name. */
extern void etl_check_key_paths(EtlShape *shape, const EtlJson *at);

/* The scope of the field ids of the table that has this id. */
extern uint64 etl_scope_of_table(const char *id);

/* Whether a value is an object whose member is this string.  Never raises an error. */
extern bool etl_json_says(const EtlJson *object, const char *key, const char *word);

/* A copy that outlives the caller, so that it can be a parent. */
extern EtlJson *etl_json_keep(EtlJson json);

/* Parses the JSON that a string holds. */
extern EtlJson etl_json_embedded(const EtlJson *string, const char *what);

/* The document, or the schema in it if it is a schema registry's answer. */
extern EtlJson etl_reading_registered(const EtlReading *reading);

/* Has "read" fill the root; or, if that gives no struct, a single field named "value". */
typedef void (*EtlTopReader)(void *state, EtlField *field, const EtlJson *json);
extern void etl_read_top(EtlParsedSchema *schema, EtlTopReader read, void *state,
						 const EtlJson *json);

#endif
