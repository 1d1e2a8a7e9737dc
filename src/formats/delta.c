/*
 * The reader of the format "delta": Delta Lake's transaction log, as one commit or several in
 * order, or as a checkpoint.  The schema in it is Spark's, so spark.c reads the types and this file
 * what Delta adds.
 */
#include "postgres.h"

#include "formats/delta_checkpoint.h"
#include "formats/formats.h"
#include "formats/json_cursor.h"
#include "formats/json_document.h"
#include "formats/parquet.h"
#include "formats/schema_parts.h"
#include "formats/spark.h"
#include "model/map.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#define CONSTRAINT_PREFIX "delta.constraints."

/* The object that asks for the types from before the type changes that the log records. */
#define UNWIDENED "unwidened"

/* The state of reading one schema. */
typedef struct Delta
{
	EtlSpark spark;
	bool unwidened;
} Delta;

StaticAssertDecl(offsetof(Delta, spark) == 0, "read_field_metadata() casts EtlSpark to Delta");

/* Adds a check constraint whose condition is this Spark SQL, unparsed.  The name may be NULL. */
static void
add_check(EtlShape *shape, const char *name, const char *sql)
{
	const char *text = psprintf("CHECK (%s)", sql);

	etl_shape_add_constraint(shape, ETL_CHECK, name, *etl_expression(text, text));
}

/*
 * Marks a generated or identity column from its metadata.  An identity's high-water mark is
 * left out, as it moves with every insert.
 */
static void
read_generation(EtlField *field, const EtlJson *metadata)
{
	const char *sql = etl_json_get_string(metadata, "delta.generationExpression");
	EtlJson start = etl_json_member(metadata, "delta.identity.start");

	if (sql != NULL)
	{
		field->generation = ETL_GENERATED_STORED;
		field->expression = etl_expression(sql, sql);
	}
	else if (start.value != NULL)
	{
		field->generation = etl_json_get_bool(metadata, "delta.identity.allowExplicitInsert", false)
								? ETL_IDENTITY_BY_DEFAULT
								: ETL_IDENTITY_ALWAYS;
		field->expression = NULL;
		etl_field_set_detail(field, "delta.identity",
							 psprintf("START WITH " INT64_FORMAT " INCREMENT BY " INT64_FORMAT,
									  etl_json_int(&start, PG_INT64_MIN, PG_INT64_MAX),
									  etl_json_get_int(metadata, "delta.identity.step",
													   PG_INT64_MIN, PG_INT64_MAX, 1)));
	}
}

/*
 * Handles the type widenings in a field's metadata.  For the object "unwidened" it undoes them,
 * newest first; otherwise it only adds a limitation.
 */
static void
read_type_changes(Delta *delta, EtlField *field, const EtlJson *metadata)
{
	EtlJson changes = etl_json_member(metadata, "delta.typeChanges");

	if (!delta->unwidened)
	{
		if (etl_json_length(&changes) > 0)
			etl_schema_add_limitation(delta->spark.schema,
									  "Older data files may hold narrower types than the schema.");
		return;
	}
	for (int i = etl_json_length(&changes) - 1; i >= 0; i--)
	{
		EtlJson change = etl_json_item(&changes, i);
		EtlJson old_type = etl_json_require(&change, "fromType");
		const char *path = etl_json_get_string(&change, "fieldPath");
		EtlField *changed = path != NULL ? etl_spark_follow_path(field, path) : field;

		if (changed == NULL || etl_type_nesting(&changed->type) != ETL_SCALAR)
			etl_json_error(&change, "the field has no such part");
		etl_spark_read_type_name(changed, &old_type);
	}
}

/*
 * Applies Delta's own metadata of a field: its column mapping id, generation, type changes and
 * invariant.  spark.c calls this with the EtlSpark that a Delta starts with.
 */
static void
read_field_metadata(EtlSpark *spark, EtlField *field, const EtlJson *metadata)
{
	EtlJson invariant = etl_json_member(metadata, "delta.invariants");

	field->source_id =
		(uint32) (etl_json_get_int(metadata, "delta.columnMapping.id", 0, PG_INT32_MAX, -1) + 1);
	read_generation(field, metadata);
	read_type_changes((Delta *) spark, field, metadata);
	if (invariant.value != NULL)
	{
		EtlJson rule = etl_json_embedded(
			&invariant, psprintf("delta invariant of field %s", etl_field_path(field)));
		EtlJson expression = etl_json_require(&rule, "expression");

		add_check(spark->schema->shape, NULL, etl_json_need_string(&expression, "expression"));
	}
}

/* Returns a copy of the name with its ASCII letters in lower case. */
static const char *
lowercase_copy(const char *name)
{
	return asc_tolower(name, strlen(name));
}

/* Adds the partition key, if there is one.  As in Delta, names match in any letter case. */
static void
read_partition_columns(EtlShape *shape, const EtlJson *metadata)
{
	EtlJson columns = etl_json_member(metadata, "partitionColumns");
	List *fields = NIL;
	EtlMap *by_name;
	ListCell *cell;

	if (etl_json_length(&columns) == 0)
		return;
	by_name = etl_map_create(list_length(shape->root.children));
	foreach(cell, shape->root.children)
		*etl_map_slot(by_name, lowercase_copy(((EtlField *) lfirst(cell))->name)) = lfirst(cell);
	for (int i = 0; i < etl_json_length(&columns); i++)
	{
		EtlJson column = etl_json_item(&columns, i);

		fields = lappend(fields, etl_map_get(by_name, lowercase_copy(etl_json_string(&column))));
		if (llast(fields) == NULL)
			etl_json_error(&column, "the schema has no column \"%s\"", etl_json_string(&column));
	}
	etl_shape_add_key(shape, ETL_PARTITION_KEY, NULL, fields);
}

/*
 * Adds the checks that the table's configuration holds.  They are sorted by name, since writers
 * keep the configuration in a hash map.
 */
static void
read_constraints(EtlShape *shape, const EtlJson *metadata)
{
	EtlJson configuration = etl_json_member(metadata, "configuration");
	List *keys = NIL;
	ListCell *cell;

	for (EtlJsonMembers m = etl_json_members(&configuration); etl_json_next(&m);)
	{
		if (pg_strncasecmp(m.member.key, CONSTRAINT_PREFIX, strlen(CONSTRAINT_PREFIX)) == 0)
			keys = etl_append_text(keys, m.member.key);
	}
	keys = etl_sorted_labels(keys);
	foreach(cell, keys)
		add_check(shape, (char *) lfirst(cell) + strlen(CONSTRAINT_PREFIX),
				  etl_json_need_string(&configuration, lfirst(cell)));
}

/* Returns the log as text.  For a checkpoint in Parquet, that is its one "metaData" action. */
static EtlBytes
log_text(const EtlReading *reading)
{
	const char *action;

	if (!etl_parquet_is_file(reading->document))
	{
		etl_reading_require_text(reading);
		return reading->document;
	}
	action = etl_checkpoint_action(reading->document, NULL);
	if (action == NULL)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("delta checkpoint has no \"metaData\" action"),
				errhint("Of a checkpoint in several files, only one has it."));
	action = etl_to_utf8(action);
	return (EtlBytes){action, strlen(action)};
}

/*
 * Returns the "metaData" action whose number, counted from 0, is "wanted", or the last one if
 * that is NULL.  Raises an error if there is none.  Only two actions are in memory at a time,
 * however many files the log lists.
 */
static EtlJson
find_metadata_action(const EtlReading *reading, const char *wanted)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = etl_json_cursor_context();
	MemoryContext kept = etl_json_cursor_context();
	EtlJson found = {0};
	List *numbers = NIL;
	EtlJsonCursor cursor = etl_json_cursor_open(log_text(reading), "delta log");

	do
	{
		EtlJson action;

		MemoryContextReset(scratch);
		MemoryContextSwitchTo(scratch);
		action = etl_json_cursor_take(&cursor);
		MemoryContextSwitchTo(caller);
		if (etl_json_member(&action, "metaData").value == NULL)
			continue;
		numbers = lappend(numbers, psprintf("%d", list_length(numbers)));
		if (wanted == NULL || strcmp(wanted, llast(numbers)) == 0)
		{
			MemoryContext replaced = kept;

			kept = scratch;
			scratch = replaced;
			found = action;
		}
	} while (!etl_json_cursor_at_end(&cursor));
	MemoryContextDelete(scratch);

	if (numbers == NIL)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT), errmsg("delta log has no \"metaData\" action"),
				errhint("Include the last commit that created the table or changed its schema, "
						"or pass a checkpoint."));
	if (found.value == NULL)
		etl_reading_reject_object(reading, etl_append_text(numbers, UNWIDENED));
	return found;
}

/*
 * Reads a Delta log and adds one schema to the reading.  It is the latest, unless the object
 * gives the number of a "metaData" action or is "unwidened".
 */
void
etl_read_delta(EtlReading *reading)
{
	bool unwidened = etl_same_text(reading->object, UNWIDENED);
	EtlJson action = find_metadata_action(reading, unwidened ? NULL : reading->object);
	EtlJson metadata = etl_json_require(&action, "metaData");
	EtlJson text = etl_json_require(&metadata, "schemaString");
	EtlJson json = etl_json_embedded(&text, "schemaString of a delta log");
	const char *id = etl_json_get_string(&metadata, "id");
	EtlParsedSchema *schema =
		etl_reading_add_schema(reading, etl_json_get_string(&metadata, "name"),
							   ETL_FACET(ETL_FACET_KEY) | ETL_FACET(ETL_FACET_REPLICA_IDENTITY));
	Delta delta = {{schema, read_field_metadata}, unwidened};
	EtlShape *shape = schema->shape;

	if (!etl_json_member_equals(&json, "type", "struct"))
		etl_json_error(&json, "expected a struct");
	etl_spark_read_schema(&delta.spark, &json);
	read_partition_columns(shape, &metadata);
	read_constraints(shape, &metadata);
	etl_check_key_paths(shape, &json);
	shape->root.comment = etl_json_get_string(&metadata, "description");
	shape->source_scope = id != NULL ? etl_scope_of_table(id) : 0;
	schema->relation = schema->name;
	if (shape->fields != NIL && ((EtlField *) linitial(shape->fields))->source_id == 0)
		etl_schema_add_limitation(schema, "Without column mapping, a rename cannot be told.");
}
