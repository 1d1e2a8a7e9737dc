/*
 * What the readers of schemas that are written in JSON share.  An EtlJson points to its parent, for
 * the place in errors, so one that outlives a function needs parents from etl_json_keep().
 */
#ifndef ETL_JSON_DOCUMENT_H
#define ETL_JSON_DOCUMENT_H

#include "formats/reader.h"

extern bool etl_json_member_equals(const EtlJson *object, const char *key, const char *word);
extern EtlJson *etl_json_keep(EtlJson json);
extern EtlJson etl_json_embedded(const EtlJson *string, const char *what);
extern EtlJson etl_reading_unwrap_registry(const EtlReading *reading, List **references);

/* Gives a field the type and children that "json" describes, for etl_read_root(). */
typedef void (*EtlRootReader)(void *state, EtlField *field, const EtlJson *json);
extern void etl_read_root(EtlParsedSchema *schema, EtlRootReader read, void *state,
						  const EtlJson *json);

#endif
