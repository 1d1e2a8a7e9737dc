/*
 * Building the parts of a shape, for the readers: types from their names, fields, and labels.
 * Nothing here keeps state, or knows a particular reader.
 */
#ifndef ETL_SCHEMA_PARTS_H
#define ETL_SCHEMA_PARTS_H

#include "formats/reader.h"

/* Returns what follows the prefix, or NULL if the text does not start with it. */
static inline const char *
etl_after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Returns true if the text, which may be NULL, is the word in any letter case. */
static inline bool
etl_is_word(const char *text, const char *word)
{
	return text != NULL && pg_strcasecmp(text, word) == 0;
}

extern const char *etl_annotated(const char *type, const char *note);

/* A type's name in some format.  A table of these ends with a NULL name. */
typedef struct EtlNamedType
{
	const char *name;
	EtlTypeKind kind;
	int32 size;
} EtlNamedType;

extern const char *etl_find_named_type(const EtlNamedType *table, const char *name, EtlType *type);
extern int etl_type_arguments(const char *text, const char *word, int32 arguments[2]);
extern double etl_digits_in_bytes(int32 bytes);
extern void etl_check_type(const EtlJson *at, const EtlType *type);
extern EtlField *etl_add_stated_field(EtlShape *shape, EtlField *parent, const char *name,
									  bool nullable);
extern List *etl_sorted_labels(List *labels);
extern void etl_check_key_paths(EtlShape *shape, const EtlJson *at);
extern uint64 etl_scope_of_table(const char *id);

#endif
