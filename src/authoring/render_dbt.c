/* A schema as the properties of a dbt model with an enforced contract. */
#include "postgres.h"

#include "authoring/render.h"
#include "authoring/writing.h"
#include "ddl/warehouse.h"
#include "miscadmin.h"

/* dbt runs its YAML's text through Jinja, so an opening of Jinja's is written as a string of it. */
static const char *
without_jinja(const char *text)
{
	StringInfoData out;

	if (text == NULL)
		return NULL;
	initStringInfo(&out);
	for (; *text != '\0'; text++)
	{
		if (text[0] == '{' && text[1] != '\0' && strchr("{%#", text[1]) != NULL)
			appendStringInfoString(&out, "{{ '{' }}");
		else
			appendStringInfoChar(&out, *text);
	}
	return out.data;
}

/* A contract needs a type for every column. */
static const char *
data_type(const EtlField *column)
{
	bool is_exact;
	const char *name = etl_physical_type(column, &is_exact);

	return name != NULL ? name : "text";
}

static void
put_column(StringInfo out, const EtlField *column)
{
	CHECK_FOR_INTERRUPTS();
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "name", without_jinja(column->name));
	if (etl_path_of_name(column->name)[0] == '"')
		etl_json_put_bool(out, "quote", true);
	etl_json_put_string(out, "data_type", without_jinja(data_type(column)));
	etl_json_put_string(out, "description", without_jinja(column->comment));
	if (column->nullability == ETL_NOT_NULL)
		etl_json_put_raw(out, "constraints", "[{\"type\":\"not_null\"}]");
	appendStringInfoChar(out, '}');
}

/* Writes the primary and unique keys, if there are any. */
static void
put_keys(StringInfo out, const EtlShape *shape)
{
	StringInfoData keys;
	ListCell *cell;
	ListCell *column;

	initStringInfo(&keys);
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *key = lfirst(cell);
		List *names = NIL;

		foreach(column, etl_portable_key(key))
			names = etl_append_text(names, without_jinja(((EtlField *) lfirst(column))->name));
		if (names == NIL)
			continue;
		etl_json_open(&keys, NULL, '{');
		etl_json_put_string(&keys, "type", key->kind == ETL_UNIQUE ? "unique" : "primary_key");
		etl_json_put_strings(&keys, "columns", names);
		appendStringInfoChar(&keys, '}');
	}
	if (keys.len > 0)
		etl_json_put_raw(out, "constraints", psprintf("[%s]", keys.data));
}

/* Writes a table as a file of dbt properties that has one model. */
void
etl_render_dbt(StringInfo out, const EtlDdlTable *table)
{
	ListCell *cell;

	etl_json_open(out, NULL, '{');
	etl_json_put_int(out, "version", 2);
	etl_json_open(out, "models", '[');
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "name", without_jinja(table->name));
	etl_json_put_string(out, "description", without_jinja(table->shape->root.comment));
	etl_json_put_raw(out, "config", "{\"contract\":{\"enforced\":true}}");
	put_keys(out, table->shape);
	etl_json_open(out, "columns", '[');
	foreach(cell, table->shape->root.children)
		put_column(out, lfirst(cell));
	appendStringInfoString(out, "]}]}");
}
