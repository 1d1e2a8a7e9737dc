/*
 * YAML, read into the tree that JSON is read into, and written from it.
 *
 * Plain scalars become null, booleans and numbers where JSON has the same word
 * or number, and strings otherwise: "on", "007" and "2024-01-31" are text.  An
 * alias shares its anchor's value, so replace such a value instead of editing it.
 */
#ifndef ETL_YAML_H
#define ETL_YAML_H

#include "model/json.h"

/* Reads one YAML or JSON document.  The arguments are those of etl_json_parse(). */
extern EtlJson etl_yaml_parse(EtlBytes utf8, const char *what, int sqlstate);

/* Whether the text opens as only JSON does in practice: with a quoted key. */
extern bool etl_opens_as_json(EtlBytes utf8);

/* A scalar of any type as it was typed, such as 2024 or 1.10; NULL if it is absent. */
extern const char *etl_yaml_text(const EtlJson *scalar);
extern const char *etl_yaml_need_text(const EtlJson *object, const char *key);

static inline const char *
etl_yaml_get_text(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_yaml_text(&member) : NULL;
}

/* A list of scalars, or one alone, as texts.  Nulls are left out. */
extern List *etl_yaml_texts(const EtlJson *json);
extern List *etl_yaml_get_texts(const EtlJson *object, const char *key);

/* Members as people write them: yes, no, on and off are booleans, and either may be quoted. */
extern bool etl_yaml_bool(const EtlJson *scalar);
extern int32 etl_yaml_int(const EtlJson *scalar, int32 min, int32 otherwise);
extern int32 etl_yaml_get_int(const EtlJson *object, const char *key, int32 min, int32 otherwise);

static inline bool
etl_yaml_get_bool(const EtlJson *object, const char *key, bool otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_yaml_bool(&member) : otherwise;
}

/* Block-style YAML in the database's encoding, which YAML 1.1 and 1.2 read back the same. */
extern const char *etl_yaml_write(EtlJsonValue *value);

typedef struct EtlYamlComments EtlYamlComments;

/* Ties a text's comments to its tree, which shares no value and can then be edited.  May be NULL.
 */
extern EtlYamlComments *etl_yaml_comments(EtlBytes utf8, EtlJsonValue *tree);

/* As etl_yaml_write(), with the comments of the keys and items that are left.  Uses them up. */
extern const char *etl_yaml_write_commented(EtlJsonValue *tree, EtlYamlComments *comments);

#endif
