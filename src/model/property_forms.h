/* Properties as stored bytes, as JSON, and as the sides of a change. */
#ifndef ETL_MODEL_PROPERTY_FORMS_H
#define ETL_MODEL_PROPERTY_FORMS_H

#include "model/property.h"

#define ETL_ALL_ATTRIBUTES PG_UINT64_MAX

extern const EtlPropertyKind *etl_property_kind_named(const char *word);
extern void etl_property_encode(const EtlProperty *property, StringInfo content,
								StringInfo identity);
extern EtlProperty *etl_property_decode(EtlBytes *content, EtlBytes *identity);
extern void etl_json_put_property(StringInfo out, const EtlProperty *property);
extern EtlProperty *etl_json_get_property(const EtlJson *json);
extern const char *etl_value_attribute(const EtlValue *value, const char *key);
extern const EtlValue *etl_value_of_property(const EtlProperty *property, uint64 chosen);

#endif
