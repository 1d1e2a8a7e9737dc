/* The formats that a schema can be written in. */
#include "postgres.h"

#include "authoring/render.h"
#include "authoring/writing.h"
#include "ddl/dialect.h"
#include "formats/reader.h"
#include "formats/yaml.h"
#include "mb/pg_wchar.h"

static const struct
{
	const char *name;
	void (*write)(StringInfo out, const EtlDdlTable *table);
	bool is_yaml;
} formats[] = {
	{"avro", etl_render_avro},
	{"jsonschema", etl_render_jsonschema},
	{"spark", etl_render_spark},
	{"dbt", etl_render_dbt, true},
};

static const char *
lay_out(const char *json, bool as_yaml)
{
	EtlJsonValue *value = etl_json_parse_text(json, "schema", ETL_BAD_DOCUMENT).value;
	const char *text;

	if (as_yaml)
		return etl_yaml_write(value);
	text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
													 JSON_C_TO_STRING_NOSLASHESCAPE);
	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	return psprintf("%s\n", pg_any_to_server(text, (int) strlen(text), PG_UTF8));
}

static const char *
create_table(const EtlDdlTable *table, const EtlDdlDialect *dialect)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, etl_table_steps(etl_table_change(dialect, NULL, table)))
		appendStringInfo(&out, "%s\n", etl_step_sql(lfirst(cell)));
	return out.data;
}

/*
 * Returns a schema as a document of a format, or as the statements that create it as a table in a
 * dialect.  Raises an error that lists the choices for any other name.
 */
const char *
etl_render(EtlObservation *observation, const char *format)
{
	const EtlDdlTable *table = etl_ddl_table(observation);
	List *names = NIL;
	StringInfoData out;

	if (etl_word_index(&etl_ddl_dialect_names, format) >= 0)
		return create_table(table, etl_ddl_dialect(format));
	if (strcmp(format, "odcs") == 0)
		return etl_odcs_export(table->subject ? table->subject : "schema://unnamed", observation,
							   "1.0.0");
	for (size_t i = 0; i < lengthof(formats); i++)
	{
		names = etl_append_text(names, formats[i].name);
		if (strcmp(format, formats[i].name) != 0)
			continue;
		initStringInfo(&out);
		formats[i].write(&out, table);
		return lay_out(out.data, formats[i].is_yaml);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown format \"%s\"", format),
			errhint("Use one of: %s, odcs, %s.", etl_join(names, ", "),
					etl_word_choices(&etl_ddl_dialect_names)));
}
