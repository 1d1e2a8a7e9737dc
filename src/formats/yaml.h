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

/* yaml.c */
extern EtlJson etl_yaml_parse(EtlBytes utf8, const char *what, int sqlstate);
extern bool etl_opens_as_json(EtlBytes utf8);

/* yaml_scalars.c */
extern const char *etl_yaml_text(const EtlJson *scalar);
extern const char *etl_yaml_need_text(const EtlJson *object, const char *key);

/* Returns the member "key" as etl_yaml_text() does, or NULL if it is absent. */
static inline const char *
etl_yaml_get_text(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_yaml_text(&member) : NULL;
}

/* yaml_scalars.c */
extern List *etl_yaml_texts(const EtlJson *json);
extern List *etl_yaml_get_texts(const EtlJson *object, const char *key);
extern bool etl_yaml_bool(const EtlJson *scalar);
extern int32 etl_yaml_int(const EtlJson *scalar, int32 min, int32 otherwise);
extern int32 etl_yaml_get_int(const EtlJson *object, const char *key, int32 min, int32 otherwise);

/* Returns the member "key" as etl_yaml_bool() does, or "otherwise" if it is absent. */
static inline bool
etl_yaml_get_bool(const EtlJson *object, const char *key, bool otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_yaml_bool(&member) : otherwise;
}

/* yaml_write.c */
extern const char *etl_yaml_write(EtlJsonValue *value);

typedef struct EtlYamlComments EtlYamlComments;

/* yaml_comments.c */
extern EtlYamlComments *etl_yaml_comments(EtlBytes utf8, EtlJsonValue *tree);
extern const char *etl_yaml_write_commented(EtlJsonValue *tree, EtlYamlComments *comments);

#endif
