/*
 * A schema in an outside format.  Each writer mirrors that format's reader, so what the format can
 * state reads back the same.  What it cannot state is left out, or becomes the nearest wider type.
 */
#ifndef ETL_RENDER_H
#define ETL_RENDER_H

#include "ddl/expression.h"
#include "ddl/operation.h"

/* render.c */
extern const char *etl_render(EtlObservation *observation, const char *format);

/* These append JSON to "out". */
extern void etl_render_avro(StringInfo out, const EtlDdlTable *table);
extern void etl_render_jsonschema(StringInfo out, const EtlDdlTable *table);
extern void etl_render_spark(StringInfo out, const EtlDdlTable *table);
extern void etl_render_dbt(StringInfo out, const EtlDdlTable *table);

/* render_values.c */
extern const char *etl_json_of_string(const char *text);
extern const char *etl_json_default(const EtlDdlTable *table, const EtlField *field,
									const char *format);

#endif
