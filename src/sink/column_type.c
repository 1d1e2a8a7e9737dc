/* The types of a sink's columns, where the catalog has a say in them, and their constants. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "diff/lattice.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "server/subtransaction.h"
#include "sink/column_type.h"
#include "sink/owner.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static EtlColumnType
native(EtlType type, const char *name)
{
	return (EtlColumnType){.element = type, .name = name};
}

/* Returns text or jsonb, in place of a type that a sink cannot have. */
static EtlColumnType
stand_in(EtlTypeKind kind)
{
	return (EtlColumnType){.element = etl_type(kind), .converted = true};
}

/* Only a superuser can make a base type.  NULL unless the name is of exactly one. */
static const char *
base_type_named(const char *name)
{
	CatCList *types = SearchSysCacheList1(TYPENAMENSP, CStringGetDatum(name));
	Oid namespace = InvalidOid;
	int count = 0;

	for (int i = 0; i < types->n_members; i++)
	{
		Form_pg_type type = (Form_pg_type) GETSTRUCT(&types->members[i]->tuple);

		if (type->typtype == TYPTYPE_BASE && type->typisdefined && !IsTrueArrayType(type))
		{
			namespace = type->typnamespace;
			count++;
		}
	}
	ReleaseSysCacheList(types);
	if (count != 1)
		return NULL;
	return quote_qualified_identifier(
		namespace != PG_CATALOG_NAMESPACE ? get_namespace_name(namespace) : NULL, name);
}

/* An outside schema can call a type anything, so only a name from the catalog reaches SQL. */
static EtlColumnType
opaque(const EtlType *type)
{
	size_t length = strcspn(type->name, "(");
	const char *modifier = type->name + length;
	const char *name = length < NAMEDATALEN ? base_type_named(pnstrdup(type->name, length)) : NULL;

	if (name == NULL || !etl_is_type_modifier(modifier))
		return stand_in(ETL_TYPE_STRING);
	return native(*type, psprintf("%s%s", name, modifier));
}

static EtlColumnType
range(const EtlField *field)
{
	const char *name = field->physical_type;
	Oid type = name != NULL && strlen(name) < NAMEDATALEN
				   ? GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
									 ObjectIdGetDatum(PG_CATALOG_NAMESPACE))
				   : InvalidOid;

	if (!type_is_range(type) && !type_is_multirange(type))
		return stand_in(ETL_TYPE_STRING);
	return native(etl_type_named(ETL_TYPE_OPAQUE, name), name);
}

static EtlColumnType
enumeration(const EtlType *type)
{
	ListCell *cell;

	foreach(cell, type->labels)
	{
		if (strlen(lfirst(cell)) >= NAMEDATALEN)
			return stand_in(ETL_TYPE_STRING);
	}
	return native(*type, NULL);
}

/*
 * Returns the PostgreSQL type that holds a field's values, as the table in docs/sinks.md gives
 * it.
 */
EtlColumnType
etl_column_type(const EtlField *field, bool enums_as_text)
{
	const EtlType *type = &field->type;
	EtlColumnType array;
	EtlType holder;

	if (etl_postgresql_holder(type, &holder))
		return native(holder,
					  etl_same_text(etl_postgresql_builtin(field, ETL_SHORT_TYPE_NAME), "json")
						  ? "json"
						  : NULL);
	if (type->kind == ETL_TYPE_ENUM && !enums_as_text)
		return enumeration(type);
	if (type->kind == ETL_TYPE_OPAQUE)
		return opaque(type);
	if (type->kind == ETL_TYPE_RANGE || type->kind == ETL_TYPE_MULTIRANGE)
		return range(field);
	if (etl_postgresql_stand_in(field) != ETL_TYPE_LIST)
		return stand_in(etl_postgresql_stand_in(field));
	array = etl_column_type(linitial(field->children), enums_as_text);
	array.is_array = true;
	return array;
}

/* Returns a nullable column of that name and type, as the PostgreSQL dialect takes one. */
EtlField *
etl_column_of_type(const char *name, const EtlColumnType *type)
{
	EtlShape *shape = etl_shape_create();
	EtlField *column = etl_shape_add_field(shape, &shape->root, name);
	EtlField *element = type->is_array ? etl_shape_add_field(shape, column, NULL) : column;

	column->type = etl_type(ETL_TYPE_LIST);
	column->nullability = ETL_NULLABLE;
	element->type = type->element;
	element->physical_type = type->name;
	return column;
}

/* Returns the type as SQL.  An enum must have been given its name. */
const char *
etl_sink_type_sql(const EtlColumnType *type)
{
	EtlDdlTable table = {.name = "", .inspector = "postgresql"};
	EtlTableChange change = {&etl_postgresql_dialect, .after = &table};
	EtlOperation operation = {ETL_OP_ADD_COLUMN, &change};

	Assert(type->name != NULL || !etl_column_type_is_enum(type));
	return etl_postgresql_column_type(etl_ddl_writer(&operation), etl_column_of_type("", type));
}

/*
 * Returns the type in which a sink with these options keeps the field.  Replication delivers a
 * structured value as PostgreSQL prints it, so there it is text and not JSON.
 */
EtlColumnType
etl_sink_type(const EtlField *field, const EtlSinkOptions *options)
{
	EtlColumnType type = etl_column_type(field, options->enums_as_text);

	return options->replicated && etl_becomes_json(&type) ? stand_in(ETL_TYPE_STRING) : type;
}

/* Returns whether two column types have the same values.  json and jsonb do not. */
bool
etl_column_types_equal(const EtlColumnType *a, const EtlColumnType *b)
{
	return a->is_array == b->is_array && etl_type_equal(&a->element, &b->element) &&
		   (a->element.kind != ETL_TYPE_JSON || etl_same_text(a->name, b->name));
}

/*
 * Returns whether every value of type "values" can be stored exactly in a column of type
 * "column".
 */
bool
etl_column_type_holds(const EtlColumnType *column, const EtlColumnType *values)
{
	EtlTypeRelation relation;

	if (column->element.kind == ETL_TYPE_STRING && column->element.size == ETL_UNBOUNDED &&
		(values->is_array || !column->is_array))
		return true;
	if (column->is_array != values->is_array)
		return false;
	if (etl_column_type_is_enum(column) && etl_column_type_is_enum(values))
		return etl_labels_outside(values->element.labels, column->element.labels) == NIL;
	relation = etl_type_relation(&values->element, &column->element);
	return relation == ETL_TYPES_SAME || relation == ETL_TYPES_WIDER;
}

typedef struct ConstantCheck
{
	const EtlColumnType *type;
	const char *value;
	bool accepted;
} ConstantCheck;

static List *
query_texts(const char *query, const char *value)
{
	return etl_query_texts(query, etl_append_text(NIL, value));
}

/* Formats disagree on how JSON spells any other element. */
static bool
is_plain_json_list(const ConstantCheck *check)
{
	EtlTypeKind kind = check->type->element.kind;

	return check->type->is_array && check->value[0] == '[' &&
		   check->value[strlen(check->value) - 1] == ']' &&
		   (check->value[1] == ']' || kind == ETL_TYPE_STRING || kind == ETL_TYPE_ENUM ||
			kind == ETL_TYPE_INT || kind == ETL_TYPE_FLOAT || kind == ETL_TYPE_BOOLEAN);
}

/*
 * Reads the constant with its type's input function, and sets "accepted".  It runs in a
 * subtransaction, because a bad value raises an error.
 */
static void
read_value(void *argument)
{
	ConstantCheck *check = argument;
	Oid type;
	Oid input;
	Oid parameter;
	int32 typmod;

	if (is_plain_json_list(check))
		check->value = linitial(
			query_texts("SELECT ARRAY(SELECT jsonb_array_elements_text($1::jsonb))", check->value));
	if (etl_column_type_is_enum(check->type))
	{
		const List *labels =
			check->type->is_array
				? query_texts("SELECT l FROM unnest($1::text[]) l WHERE l IS NOT NULL",
							  check->value)
				: etl_append_text(NIL, check->value);

		check->accepted = etl_labels_outside(labels, check->type->element.labels) == NIL;
		return;
	}
	etl_parse_type(etl_sink_type_sql(check->type), &type, &typmod);
	getTypeInputInfo(type, &input, &parameter);
	OidInputFunctionCall(input, unconstify(char *, check->value), parameter, typmod);
	check->accepted =
		!etl_is_relative_time(check->value) || TypeCategory(type) != TYPCATEGORY_DATETIME;
}

/* Returns the value as the type reads it, or NULL if it is NULL or the type does not accept it. */
const char *
etl_column_constant(const EtlColumnType *type, const char *value)
{
	ConstantCheck check = {type, value};

	if (value != NULL)
		etl_try_subtransaction(read_value, &check);
	return check.accepted ? check.value : NULL;
}

/* Returns the type's OID, or InvalidOid for an enum, which may not exist yet. */
Oid
etl_column_type_oid(const EtlColumnType *type)
{
	Oid oid = InvalidOid;
	int32 typmod;

	if (!etl_column_type_is_enum(type))
		etl_parse_type(etl_sink_type_sql(type), &oid, &typmod);
	return oid;
}
