/* The reader of the format "iceberg": Iceberg's table metadata, versions 1 to 3. */
#include "postgres.h"

#include "formats/constants.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/schema_parts.h"
#include "miscadmin.h"
#include "model/format_details.h"

#define FIRST_VERSION_WITH_DEFAULTS 3
#define LAST_VERSION 3

static const EtlNamedType plain_types[] = {{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
										   {"long", ETL_TYPE_INT, 64},
										   {"int", ETL_TYPE_INT, 32},
										   {"double", ETL_TYPE_FLOAT, 64},
										   {"float", ETL_TYPE_FLOAT, 32},
										   {"boolean", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										   {"binary", ETL_TYPE_BINARY, ETL_UNBOUNDED},
										   {"uuid", ETL_TYPE_UUID, ETL_UNBOUNDED},
										   {"date", ETL_TYPE_DATE, ETL_UNBOUNDED},
										   {"time", ETL_TYPE_TIME, 6},
										   {"timestamp", ETL_TYPE_TIMESTAMP, 6},
										   {"timestamptz", ETL_TYPE_TIMESTAMPTZ, 6},
										   {"timestamp_ns", ETL_TYPE_TIMESTAMP, 9},
										   {"timestamptz_ns", ETL_TYPE_TIMESTAMPTZ, 9},
										   {"variant", ETL_TYPE_JSON, ETL_UNBOUNDED},
										   {"unknown", ETL_TYPE_NULL, ETL_UNBOUNDED},
										   {NULL}};

static void read_type(EtlShape *shape, EtlField *field, const EtlJson *json);

/*
 * Returns the source id for an Iceberg field id.  It is one more, as 0 means unknown to the
 * model.
 */
static uint32
source_id(const EtlJson *json)
{
	return (uint32) etl_json_int(json, 0, PG_INT32_MAX) + 1;
}

/* Gives the field the primitive type that a string such as "decimal(9, 2)" names. */
static void
read_type_name(EtlField *field, const EtlJson *json)
{
	const char *name = etl_json_string(json);
	int32 arguments[2];

	if ((field->physical_type = etl_find_named_type(plain_types, name, &field->type)) != NULL)
		return;
	field->physical_type = name;
	if (etl_type_arguments(name, "decimal", arguments) == 2)
	{
		/* Writers differ over the blank, and one table may have several. */
		field->type = etl_type_decimal(arguments[0], arguments[1]);
		field->physical_type = psprintf("decimal(%d, %d)", arguments[0], arguments[1]);
	}
	else if (etl_type_arguments(name, "fixed", arguments) == 1)
		field->type = etl_type_sized(ETL_TYPE_FIXED_BINARY, arguments[0]);
	else if (etl_after_prefix(name, "geometry") != NULL ||
			 etl_after_prefix(name, "geography") != NULL)
		field->type = etl_type_named(ETL_TYPE_OPAQUE, name);
	else
		etl_json_error(json, "unknown type \"%s\"", name);
	etl_check_type(json, &field->type);
}

/*
 * Adds and returns a struct's member, a list's element, or a map's key or value.  The three
 * keys name the members of "json" that hold its type, its id and whether it is required.
 * Without a "required_key" it is always required.
 */
static EtlField *
read_child(EtlShape *shape, EtlField *parent, const char *name, const EtlJson *json,
		   const char *type_key, const char *id_key, const char *required_key)
{
	EtlJson type = etl_json_require(json, type_key);
	EtlJson id = etl_json_require(json, id_key);
	EtlField *child = etl_add_stated_field(
		shape, parent, name, required_key != NULL && !etl_json_get_bool(json, required_key, false));

	child->source_id = source_id(&id);
	read_type(shape, child, &type);
	return child;
}

/* Applies a field's "doc", "write-default" and "initial-default". */
static void
read_annotations(EtlShape *shape, EtlField *field, const EtlJson *json)
{
	EtlJson written = etl_json_member(json, "write-default");
	EtlJson initial = etl_json_member(json, "initial-default");

	field->comment = etl_json_get_string(json, "doc");
	field->expression = etl_constant_of_json(&written, &field->type, ETL_BYTES_AS_HEX);
	etl_field_set_detail(
		field, ETL_ICEBERG_INITIAL_DEFAULT,
		etl_expression_text(etl_constant_of_json(&initial, &field->type, ETL_BYTES_AS_HEX)));
	if (field->expression != NULL && initial.value == NULL && field->nullability == ETL_NOT_NULL)
		etl_field_set_detail(field, ETL_WRITE_DEFAULT_ONLY, "true");

	/* Some writers put defaults in tables of version 2. */
	if (field->expression != NULL)
		shape->unstated &= ~ETL_FACET(ETL_FACET_DEFAULTS);
}

/* Makes "parent" a struct, and adds the "fields" of "json" as its members. */
static void
read_fields(EtlShape *shape, EtlField *parent, const EtlJson *json)
{
	const int usual_keys = 4;
	EtlJson fields = etl_json_require(json, "fields");

	parent->type = etl_type(ETL_TYPE_STRUCT);
	for (int i = 0; i < etl_json_length(&fields); i++)
	{
		EtlJson item = etl_json_item(&fields, i);
		EtlField *field = read_child(shape, parent, etl_json_need_string(&item, "name"), &item,
									 "type", "id", "required");

		etl_json_require(&item, "required");
		if (json_object_object_length(item.value) > usual_keys)
			read_annotations(shape, field, &item);
	}
}

/* Gives the field the type, and the children, that any Iceberg type describes. */
static void
read_type(EtlShape *shape, EtlField *field, const EtlJson *json)
{
	const char *kind;

	check_stack_depth();
	if (!etl_json_is(json, json_type_object))
	{
		read_type_name(field, json);
		return;
	}
	field->physical_type = kind = etl_json_need_string(json, "type");
	if (strcmp(kind, "struct") == 0)
		read_fields(shape, field, json);
	else if (strcmp(kind, "list") == 0)
	{
		field->type = etl_type(ETL_TYPE_LIST);
		read_child(shape, field, NULL, json, "element", "element-id", "element-required");
	}
	else if (strcmp(kind, "map") == 0)
	{
		field->type = etl_type(ETL_TYPE_MAP);
		read_child(shape, field, NULL, json, "key", "key-id", NULL);
		read_child(shape, field, NULL, json, "value", "value-id", "value-required");
	}
	else
		etl_json_error(json, "unknown type \"%s\"; use one of struct, list, map", kind);
}

/* Orders list cells that hold fields by source id. */
static int
compare_ids(const ListCell *a, const ListCell *b)
{
	uint32 x = ((const EtlField *) lfirst(a))->source_id;
	uint32 y = ((const EtlField *) lfirst(b))->source_id;

	return (x > y) - (x < y);
}

/* Returns all fields of the shape, sorted by source id.  A repeated id is an error at "json". */
static List *
fields_by_id(const EtlShape *shape, const EtlJson *json)
{
	List *fields = list_copy(shape->fields);

	list_sort(fields, compare_ids);
	for (int i = 1; i < list_length(fields); i++)
	{
		if (compare_ids(list_nth_cell(fields, i - 1), list_nth_cell(fields, i)) == 0)
			etl_json_error(json, "fields %s and %s have the same id",
						   etl_field_path(list_nth(fields, i - 1)),
						   etl_field_path(list_nth(fields, i)));
	}
	return fields;
}

/* Returns the field that has this Iceberg id in the result of fields_by_id(), or NULL. */
static EtlField *
find_field(const List *by_id, const EtlJson *id)
{
	EtlField wanted = {.source_id = source_id(id)};
	ListCell key = {.ptr_value = &wanted};
	const ListCell *cell = by_id == NIL
							   ? NULL
							   : bsearch(&key, by_id->elements, by_id->length, sizeof(ListCell),
										 (int (*)(const void *, const void *)) compare_ids);

	return cell != NULL ? lfirst(cell) : NULL;
}

/*
 * Adds the schema's identifier fields, if any, as the primary key.  They are a set that writers
 * list in any order, so they are sorted by id.
 */
static void
read_key(EtlShape *shape, const List *by_id, const EtlJson *json)
{
	EtlJson ids = etl_json_member(json, "identifier-field-ids");
	List *fields = NIL;

	for (int i = 0; i < etl_json_length(&ids); i++)
	{
		EtlJson id = etl_json_item(&ids, i);

		fields = lappend(fields, find_field(by_id, &id));
		if (llast(fields) == NULL)
			etl_json_error(&id, "the schema has no field with this id");
	}
	list_sort(fields, compare_ids);
	if (fields != NIL)
		etl_shape_add_key(shape, ETL_PRIMARY_KEY, NULL, fields);
}

/*
 * Returns the item of "list" whose member "key" equals the table's member "current_key", such
 * as the schema whose "schema-id" is the "current-schema-id".  Raises an error if there is
 * none.
 */
static EtlJson
current_item(const EtlJson *table, const char *current_key, const EtlJson *list, const char *key)
{
	EtlJson current = etl_json_require(table, current_key);
	int64 id = etl_json_int(&current, 0, PG_INT32_MAX);

	for (int i = 0; i < etl_json_length(list); i++)
	{
		EtlJson item = etl_json_item(list, i);

		if (etl_json_get_int(&item, key, 0, PG_INT32_MAX, 0) == id)
			return item;
	}
	etl_json_error(&current, "\"%s\" has no entry with this id", list->key);
}

/*
 * Returns the text of one field of a partition spec, such as "day($1)", and appends the columns
 * that it uses to *fields.  Returns NULL if the schema lacks one of them.
 */
static const char *
partition_part(const EtlJson *part, const char *transform, const List *by_id, List **fields)
{
	EtlJson ids = etl_json_member(part, "source-ids");
	List *arguments = NIL;

	for (int i = 0; i < Max(etl_json_length(&ids), 1); i++)
	{
		EtlJson id = ids.value ? etl_json_item(&ids, i) : etl_json_require(part, "source-id");

		*fields = lappend(*fields, find_field(by_id, &id));
		if (llast(*fields) == NULL)
			return NULL;
		arguments = lappend(arguments, psprintf("$%d", list_length(*fields)));
	}
	if (strcmp(transform, "identity") == 0)
		return linitial(arguments);
	if (strpbrk(transform, "$'\"") != NULL)
		etl_json_error(part, "unknown transform \"%s\"", transform);
	return psprintf("%s(%s)", transform, etl_join(arguments, ", "));
}

/*
 * Adds the table's default partition spec as the partition key.  "is_current" tells whether the
 * schema is the table's current one.  An older schema may lack a column of the spec, and its
 * partitioning is then unstated.
 */
static void
read_partition_spec(EtlParsedSchema *schema, const List *by_id, const EtlJson *table,
					bool is_current)
{
	EtlJson specs = etl_json_member(table, "partition-specs");
	EtlJson parts = etl_json_member(table, "partition-spec");
	EtlJson spec;
	List *fields = NIL;
	List *texts = NIL;
	const char *text;

	if (specs.value != NULL)
	{
		spec = current_item(table, "default-spec-id", &specs, "spec-id");
		parts = etl_json_require(&spec, "fields");
	}
	for (int i = 0; i < etl_json_length(&parts); i++)
	{
		EtlJson part = etl_json_item(&parts, i);
		const char *transform = etl_json_need_string(&part, "transform");

		/* Version 1 cannot remove a part, and voids it instead. */
		if (strcmp(transform, "void") == 0)
			continue;
		if (!is_current)
			etl_schema_add_limitation(schema, "Only the current schema's partitioning is known.");
		texts = etl_append_text(texts, partition_part(&part, transform, by_id, &fields));
		if (llast(texts) != NULL)
			continue;
		if (is_current)
			etl_json_error(&part, "the schema has no field with this source id");
		schema->shape->unstated |= ETL_FACET(ETL_FACET_PARTITIONING);
		return;
	}
	if (texts == NIL)
		return;
	text = psprintf("PARTITION BY LIST (%s)", etl_join(texts, ", "));
	etl_shape_add_constraint(schema->shape, ETL_PARTITION_KEY, NULL,
							 (EtlExpression){.logical = text, .printed = text, .fields = fields});
}

/* Returns the schema whose id is the reading's object, or "current" if there is no object. */
static EtlJson
pick_schema(const EtlReading *reading, const EtlJson *schemas, const EtlJson *current)
{
	List *ids = NIL;

	if (reading->object == NULL)
		return *current;
	for (int i = 0; i < Max(etl_json_length(schemas), 1); i++)
	{
		EtlJson schema = schemas->value != NULL ? etl_json_item(schemas, i) : *current;

		ids = lappend(
			ids, psprintf("%d", (int) etl_json_get_int(&schema, "schema-id", 0, PG_INT32_MAX, 0)));
		if (strcmp(llast(ids), reading->object) == 0)
			return schema;
	}
	etl_reading_reject_object(reading, ids);
}

/* Raises an error for an unknown "format-version".  Returns the facets that it cannot state. */
static uint32
check_version(const EtlJson *table)
{
	EtlJson json = etl_json_require(table, "format-version");
	int64 version = etl_json_int(&json, 1, PG_INT32_MAX);

	if (version > LAST_VERSION)
		etl_json_error(&json, "only versions 1 to %d are known", LAST_VERSION);
	return version < FIRST_VERSION_WITH_DEFAULTS ? ETL_FACET(ETL_FACET_DEFAULTS) : 0;
}

/* Takes the table's comment, and derives the scope of its field ids from its UUID or location. */
static void
read_table_identity(EtlParsedSchema *schema, const EtlJson *table)
{
	EtlJson properties = etl_json_member(table, "properties");
	const char *id = etl_json_get_string(table, "table-uuid");

	id = id != NULL ? id : etl_json_get_string(table, "location");
	schema->shape->root.comment = etl_json_get_string(&properties, "comment");
	if (id != NULL)
		schema->shape->source_scope = etl_scope_of_table(id);
	else
		etl_schema_add_limitation(schema, "Without the table's id, a rename cannot be told.");
}

/*
 * Reads a metadata file, a REST catalog's answer that holds one, or a bare schema, and adds one
 * schema to the reading.  The object, if given, is a schema's id.
 */
void
etl_read_iceberg(EtlReading *reading)
{
	EtlJson document = etl_reading_json(reading);
	EtlJson wrapped = etl_json_member(&document, "metadata");
	const EtlJson *table = wrapped.value != NULL ? &wrapped : &document;
	bool is_bare = etl_json_member_equals(table, "type", "struct");
	EtlParsedSchema *schema = etl_reading_add_schema(
		reading, NULL,
		ETL_FACET(ETL_FACET_COLLATIONS) | ETL_FACET(ETL_FACET_CONSTRAINTS) |
			ETL_FACET(ETL_FACET_REPLICA_IDENTITY) |
			(is_bare ? ETL_FACET(ETL_FACET_PARTITIONING) : check_version(table)));
	EtlJson schemas = etl_json_member(table, "schemas");
	EtlJson current = is_bare ? *table
					  : schemas.value
						  ? current_item(table, "current-schema-id", &schemas, "schema-id")
						  : etl_json_require(table, "schema");
	EtlJson json = pick_schema(reading, &schemas, &current);
	List *by_id;

	read_fields(schema->shape, &schema->shape->root, &json);
	by_id = fields_by_id(schema->shape, &json);
	read_key(schema->shape, by_id, &json);
	read_partition_spec(schema, by_id, table, json.value == current.value);
	etl_check_key_paths(schema->shape, &json);
	read_table_identity(schema, table);
}
