/*
 * The reader of the format "dbt".  It builds a shape from the columns and constraints of each
 * model, seed, snapshot or source that dbt_nodes.c has found.
 */
#include "postgres.h"

#include "formats/dbt.h"
#include "formats/formats.h"
#include "formats/json_document.h"
#include "formats/yaml.h"

/* The state of building one node's shape. */
typedef struct Builder
{
	EtlParsedSchema *schema;
	EtlMembers members;
	EtlDialect dialect;
	bool is_catalog;
	bool is_enforced;
	EtlMap *columns; /* those that constraints call by another name than the stored one */
} Builder;

/*
 * Returns "contract.enforced" of a model or version, looking in its "config" first, or
 * "otherwise" if it is not set.
 */
static bool
contract_is_enforced(const EtlJson *json, bool otherwise)
{
	EtlJson config = etl_json_member(json, "config");
	EtlJson contract = etl_json_member(&config, "contract");

	if (contract.value == NULL)
		contract = etl_json_member(json, "contract");
	return etl_yaml_get_bool(&contract, "enforced", otherwise);
}

/*
 * Returns a copy of the name that a column has in the database.  With an enforced contract dbt
 * creates the table, so PostgreSQL and Snowflake fold the case of a name that is not quoted.
 */
static char *
stored_name(const Builder *builder, const EtlJson *column, const char *name)
{
	char *stored = pstrdup(name);

	if (!builder->is_enforced || etl_yaml_get_bool(column, "quote", false))
		return stored;
	for (char *c = stored; *c != '\0'; c++)
	{
		if (builder->dialect == ETL_POSTGRES)
			*c = (char) pg_ascii_tolower(*c);
		else if (builder->dialect == ETL_SNOWFLAKE)
			*c = (char) pg_ascii_toupper(*c);
	}
	return stored;
}

/*
 * Returns the struct that holds a field's members, looking through lists, or NULL if there is
 * none.  A field without a stated type is made a struct.
 */
static EtlField *
struct_within(EtlField *field)
{
	while (field->type.kind == ETL_TYPE_LIST)
		field = linitial(field->children);
	if (field->type.kind == ETL_TYPE_ANY)
		field->type = etl_type(ETL_TYPE_STRUCT);
	return field->type.kind == ETL_TYPE_STRUCT ? field : NULL;
}

/*
 * Returns the field for a listed column, and adds it if needed.
 *
 * "address.zip" is the member "zip" if "address" is a struct or can become one, and otherwise a
 * column with a dot in its name.  A struct that was not listed is added on BigQuery, and below
 * the top level everywhere.
 */
static EtlField *
find_or_add_column(Builder *builder, const EtlJson *column, char *name)
{
	EtlField *parent = &builder->schema->shape->root;
	EtlField *field;
	char *dot;

	while ((dot = strchr(name, '.')) != NULL)
	{
		char *outer_name = pnstrdup(name, dot - name);
		EtlField *outer = etl_members_find(&builder->members, parent, outer_name);

		if (outer == NULL && (builder->dialect == ETL_BIGQUERY || parent->parent != NULL))
			outer = etl_members_add(&builder->members, parent, outer_name, column);
		outer = outer != NULL ? struct_within(outer) : NULL;
		if (outer == NULL)
			break;
		parent = outer;
		name = dot + 1;
	}

	/* Its struct's type, or a member that was listed first, may have made it already. */
	field = etl_members_find(&builder->members, parent, name);
	if (field != NULL && (parent->parent != NULL || field->children != NIL))
		return field;
	return etl_members_add(&builder->members, parent, name, column);
}

/*
 * Returns the fields that a model's constraint lists under "columns".  An unknown one is an
 * error.
 */
static List *
constrained_columns(Builder *builder, const EtlJson *constraint)
{
	const EtlField *root = &builder->schema->shape->root;
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, etl_yaml_get_texts(constraint, "columns"))
	{
		EtlField *field = etl_map_get(builder->columns, lfirst(cell));

		if (field == NULL)
			field = etl_members_find(&builder->members, root, lfirst(cell));
		if (field == NULL)
			field = etl_members_find(&builder->members, root,
									 stored_name(builder, constraint, lfirst(cell)));
		if (field == NULL)
			etl_json_error(constraint, "column \"%s\" is not listed", (char *) lfirst(cell));
		fields = lappend(fields, field);
	}
	return fields;
}

/*
 * Applies the "constraints" of a column, or of the model if "column" is NULL.  They count only
 * under an enforced contract.
 */
static void
read_constraints(Builder *builder, const EtlJson *owner, EtlField *column)
{
	EtlJson constraints = etl_json_member(owner, "constraints");
	EtlShape *shape = builder->schema->shape;
	ListCell *cell;

	if (!builder->is_enforced)
		return;
	for (int i = 0; i < etl_json_length(&constraints); i++)
	{
		EtlJson constraint = etl_json_item(&constraints, i);
		const char *type = etl_yaml_need_text(&constraint, "type");
		const char *name = etl_yaml_get_text(&constraint, "name");
		List *fields = column ? list_make1(column) : constrained_columns(builder, &constraint);

		if (pg_strcasecmp(type, "not_null") == 0)
		{
			foreach(cell, fields)
				((EtlField *) lfirst(cell))->nullability = ETL_NOT_NULL;
		}
		else if (pg_strcasecmp(type, "primary_key") == 0)
		{
			if (etl_shape_constraint(shape, ETL_PRIMARY_KEY) != NULL)
				etl_json_error(&constraint, "a model has one primary key; list all of its "
											"columns in one constraint of the model");
			etl_state_primary_key(shape, name, fields);
		}
		else if (pg_strcasecmp(type, "unique") == 0 && fields != NIL)
			etl_shape_add_key(shape, ETL_UNIQUE, name, fields);
		else
			etl_schema_add_limitation(
				builder->schema, "Checks, foreign keys and custom constraints are not compared.");
	}
}

/* Adds one listed column to the shape, with its comment, type and constraints. */
static void
read_column(Builder *builder, const EtlJson *column)
{
	const char *name = etl_text_or(etl_yaml_get_text(column, "name"), column->key);
	const char *type =
		etl_comment_of(etl_yaml_get_text(column, builder->is_catalog ? "type" : "data_type"));
	EtlField *field;

	if (name == NULL)
		etl_json_error(column, "\"name\" is missing");
	field = find_or_add_column(builder, column, stored_name(builder, column, name));
	if (strcmp(name, field->name) != 0 || field->depth > 1)
		*etl_map_slot(builder->columns, name) = field;
	field->comment =
		etl_comment_of(etl_yaml_get_text(column, builder->is_catalog ? "comment" : "description"));
	if (type != NULL && field->type.kind == ETL_TYPE_ANY)
		etl_members_resolve_type(&builder->members, field, type, builder->dialect, ETL_AS_PROMISED);
	read_constraints(builder, column, field);
}

/*
 * Returns the "columns" of a node or version in order, as a list of EtlJson.  A manifest or
 * catalog has them in an object, and a YAML file in a list; a catalog gives their order in
 * "index".
 */
static List *
listed_columns(const EtlJson *owner, bool is_catalog)
{
	const EtlJson *columns = etl_json_keep(etl_json_member(owner, "columns"));
	List *ranked = NIL;

	if (etl_json_is(columns, json_type_object))
	{
		for (EtlJsonMembers m = etl_json_members(columns); etl_json_next(&m);)
			ranked = etl_append_ranked(
				ranked, is_catalog ? etl_yaml_get_int(&m.member, "index", 0, -1) : -1,
				etl_json_keep(m.member));
	}
	else
	{
		for (int i = 0; i < etl_json_length(columns); i++)
			ranked = etl_append_ranked(ranked, i, etl_json_keep(etl_json_item(columns, i)));
	}
	return etl_in_rank_order(ranked);
}

/* Adds each name to a map that serves as a set. */
static void
add_names_to_set(EtlMap *marks, const List *names)
{
	ListCell *cell;

	foreach(cell, names)
		*etl_map_slot(marks, lfirst(cell)) = lfirst(cell);
}

/*
 * Returns a node's columns as a list of EtlJson.  A version of a model has those of the model's
 * columns that its "include" and "exclude" select and that it does not redefine, and then its
 * own.
 */
static List *
columns_of(const EtlDbtNode *node, bool is_catalog)
{
	EtlMap *included;
	EtlMap *excluded;
	bool includes_all = true;
	List *columns = NIL;
	List *own = NIL;
	ListCell *cell;

	if (node->version.value == NULL)
		return listed_columns(&node->json, is_catalog);
	included = etl_map_create(8);
	excluded = etl_map_create(8);
	foreach(cell, listed_columns(&node->version, is_catalog))
	{
		const char *name = etl_yaml_get_text(lfirst(cell), "name");
		EtlJson include = etl_json_member(lfirst(cell), "include");

		if (name != NULL)
		{
			own = lappend(own, lfirst(cell));
			*etl_map_slot(excluded, name) = lfirst(cell);
			continue;
		}
		includes_all = !etl_json_is(&include, json_type_array);
		add_names_to_set(included, etl_yaml_get_texts(lfirst(cell), "include"));
		add_names_to_set(excluded, etl_yaml_get_texts(lfirst(cell), "exclude"));
	}
	foreach(cell, listed_columns(&node->json, is_catalog))
	{
		const char *name = etl_yaml_need_text(lfirst(cell), "name");

		if ((includes_all || etl_map_get(included, name)) && !etl_map_get(excluded, name))
			columns = lappend(columns, lfirst(cell));
	}
	return list_concat(columns, own);
}

/* Adds the schema of one node to the reading. */
static void
read_node(EtlReading *reading, const EtlDbtNode *node, EtlDialect dialect)
{
	bool is_catalog = node->is_catalog;
	EtlParsedSchema *schema = etl_reading_add_table(reading, &node->names, ETL_ALL_FACETS);
	EtlField *root = &schema->shape->root;
	EtlJson metadata = etl_json_member(&node->json, "metadata");
	List *columns = columns_of(node, is_catalog);
	Builder builder = {.schema = schema,
					   .members = etl_members_of(schema->shape, list_length(columns)),
					   .dialect = dialect,
					   .is_catalog = is_catalog,
					   .columns = etl_map_create(16)};
	bool overrides = etl_json_member(&node->version, "constraints").value != NULL;
	ListCell *cell;

	builder.is_enforced =
		contract_is_enforced(&node->version, contract_is_enforced(&node->json, false));
	root->comment =
		etl_comment_of(is_catalog ? etl_yaml_get_text(&metadata, "comment")
								  : etl_text_or(etl_yaml_get_text(&node->version, "description"),
												etl_yaml_get_text(&node->json, "description")));
	foreach(cell, columns)
	{
		int index = foreach_current_index(cell);

		for (int turns = etl_turns_to_prefetch(index, list_length(columns)); turns > 0; turns--)
			etl_json_prefetch(((EtlJson *) list_nth(columns, index + turns))->value, turns);
		read_column(&builder, lfirst(cell));
	}
	read_constraints(&builder, overrides ? &node->version : &node->json, NULL);

	if (is_catalog)
		etl_schema_add_limitation(schema, "A dbt catalog states only names and types.");
	else if (!builder.is_enforced)
	{
		etl_field_set_detail(root, ETL_DETAIL_PARTIAL, "true");
		etl_schema_add_limitation(
			schema, "Without an enforced contract, dbt lists only the documented columns.");
	}
	foreach(cell, schema->shape->fields)
	{
		if (((EtlField *) lfirst(cell))->type.kind == ETL_TYPE_ANY)
			etl_schema_add_limitation(schema, ETL_UNTYPED_FIELDS);
	}
}

/*
 * Reads a dbt manifest, catalog or YAML file, and adds a schema for each table that is asked
 * for.
 */
void
etl_read_dbt(EtlReading *reading)
{
	EtlDialect dialect;
	List *nodes = etl_dbt_nodes(reading, &dialect);
	ListCell *cell;

	foreach(cell, etl_choose_tables(reading, nodes))
		read_node(reading, lfirst(cell), dialect);
}
