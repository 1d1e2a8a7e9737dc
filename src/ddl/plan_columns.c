/* Columns, with their defaults and generation expressions. */
#include "postgres.h"

#include "commands/defrem.h"
#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#define ALTER_COLUMN "ALTER TABLE {@subject} ALTER COLUMN {@name} "
#define ALTER_ONLY_COLUMN "ALTER TABLE {@only}{@subject} ALTER COLUMN {@name} "

/* Returns the elements of an array, or the field itself. */
static const EtlField *
innermost(const EtlField *field)
{
	return field->type.kind == ETL_TYPE_LIST ? innermost(linitial(field->children)) : field;
}

static bool
is_array(const EtlField *field)
{
	return field->physical_type != NULL && *etl_sql_find(field->physical_type, "[") != '\0';
}

/* Returns what follows the name in a physical type: its modifier and brackets. */
static const char *
after_type_name(const char *physical_type)
{
	const EtlSqlToken *token = etl_sql_tokens(physical_type != NULL ? physical_type : "");

	return (etl_sql_is(token + 1, ".") ? token + 2 : token)->end;
}

static bool
collation_differs(const EtlItem *old, const EtlItem *wanted)
{
	const EtlField *a = innermost(old->field);
	const EtlField *b = innermost(wanted->field);

	if (a->collation_id != 0 && a->collation_id == b->collation_id &&
		old->source->table.shape->source_scope == wanted->source->table.shape->source_scope)
		return false;
	return !etl_same_text(a->collation, b->collation);
}

/* Returns whether a column has another type on the new side, and not just another name for it. */
static bool
has_other_type(const EtlItem *old, const EtlItem *wanted)
{
	const char *a = old->field->physical_type;
	const char *b = wanted->field->physical_type;

	if (old->target != NULL && wanted->target != NULL)
		return old->target->other != wanted->target ||
			   strcmp(after_type_name(a), after_type_name(b)) != 0;
	return !etl_same_text(a, b);
}

/* Returns whether the type or the collation of a column has to be changed. */
bool
etl_column_type_differs(const EtlItem *old, const EtlItem *wanted)
{
	return !etl_source_is_partial(wanted->source) &&
		   (has_other_type(old, wanted) || collation_differs(old, wanted));
}

/* Returns whether the server converts an old column to its new type by itself, as numbers are. */
bool
etl_column_converts_simply(const EtlItem *old)
{
	const EtlField *a = old->field;
	const EtlField *b = old->other->field;

	return !old->is_converted &&
		   (!has_other_type(old, old->other) ||
			(is_array(a) == is_array(b) && a->type.kind != ETL_TYPE_ENUM &&
			 (a->type.kind == ETL_TYPE_LIST) == (b->type.kind == ETL_TYPE_LIST) &&
			 etl_types_are_akin(&innermost(a)->type, &innermost(b)->type)));
}

/* Returns whether the column belongs to a typed table. */
static bool
is_of_type(const EtlItem *column)
{
	return column->link != NULL &&
		   etl_shape_property(column->source->table.shape, &etl_of_type_property) != NULL;
}

/* Returns whether only a parent or a type defines the column. */
bool
etl_column_is_inherited(const EtlItem *column)
{
	return column->source->partitioned != NULL || is_of_type(column) ||
		   etl_item_value(column, &etl_column_property, "inherited") != NULL;
}

/* Returns whether all that a part needs is there when its table, or its column, is created. */
bool
etl_can_be_inline(const EtlItem *part, const EtlItem *whole)
{
	ListCell *cell;

	foreach(cell, part->needs)
	{
		const EtlItem *used = ((EtlNeed *) lfirst(cell))->item;

		if (!etl_item_is_within(used, whole) && used->position > whole->position)
			return false;
	}
	return true;
}

/* Returns a column's type as SQL. */
const char *
etl_column_type_sql(EtlPlanner *planner, const EtlItem *column)
{
	const EtlItem *type = column->target;

	if (type != NULL && type->name != NULL && !column->is_multirange)
		return psprintf("%s%s", etl_item_qualified(type),
						after_type_name(column->field->physical_type));
	return etl_postgresql_column_type(&planner->writer, column->field);
}

/* Returns a column's type with its collation.  A shape names one in "public" without its schema. */
static const char *
collated_type(EtlPlanner *planner, const EtlItem *column)
{
	const char *type = etl_column_type_sql(planner, column);

	if (column->collation != NULL)
		return psprintf("%s COLLATE %s", type, etl_item_qualified(column->collation));
	return psprintf("%s%s", type, etl_postgresql_collation(&planner->writer, column->field));
}

/* How the members of two composite types compare, at any depth. */
typedef enum Members
{
	IN_SAME_PLACES,
	OTHER_MEMBERS,
	IN_OTHER_PLACES
} Members;

static Members
compare_members(const EtlField *old, const EtlField *wanted)
{
	Members result = IN_SAME_PLACES;
	ListCell *cell;

	check_stack_depth();
	old = innermost(old);
	wanted = innermost(wanted);
	if (old->type.kind != ETL_TYPE_STRUCT || wanted->type.kind != ETL_TYPE_STRUCT)
		return result;
	if (list_length(old->children) != list_length(wanted->children))
		result = OTHER_MEMBERS;
	foreach(cell, old->children)
	{
		const EtlField *member = lfirst(cell);
		const EtlField *namesake = etl_field_child(wanted, member->name);
		Members found = OTHER_MEMBERS;

		if (namesake != NULL)
			found = namesake->position == member->position ? compare_members(member, namesake)
														   : IN_OTHER_PLACES;
		result = Max(result, found);
	}
	return result;
}

/* A cast by way of text goes by position, and JSON by name. */
static bool
converts_by_name(const EtlField *old, const EtlField *wanted)
{
	return old->type.kind == ETL_TYPE_STRUCT && wanted->type.kind == ETL_TYPE_STRUCT &&
		   compare_members(old, wanted) != IN_SAME_PLACES;
}

/* jsonb keeps one of two equal keys, and a conversion by name reads JSON's null as SQL's. */
static bool
changes_json(const EtlField *old, const EtlField *wanted, bool is_by_name)
{
	ListCell *cell;

	check_stack_depth();
	old = innermost(old);
	wanted = innermost(wanted);
	if (old->type.kind == ETL_TYPE_JSON)
		return is_by_name ||
			   (wanted->type.kind == ETL_TYPE_JSON && !etl_same_text(old->physical_type, "jsonb") &&
				!etl_same_text(wanted->physical_type, "json") &&
				!etl_same_text(old->physical_type, wanted->physical_type));
	foreach(cell, old->type.kind == ETL_TYPE_STRUCT ? old->children : NIL)
	{
		const EtlField *member = lfirst(cell);
		const EtlField *namesake = etl_field_child(wanted, member->name);

		if (namesake != NULL && changes_json(member, namesake, is_by_name))
			return true;
	}
	return false;
}

/*
 * Returns whether an old column's new type may not keep its values.  A label that the new type
 * lacks makes a conversion fail, so nothing is lost by that.
 */
bool
etl_column_loses_values(const EtlItem *old)
{
	const EtlField *a = old->field;
	const EtlField *b = old->other->field;

	if (!old->is_retyped || !etl_item_holds_data(old->other))
		return false;
	if (changes_json(a, b, converts_by_name(a, b)))
		return true;
	while (a->type.kind == ETL_TYPE_LIST && b->type.kind == ETL_TYPE_LIST)
	{
		a = linitial(a->children);
		b = linitial(b->children);
	}
	return (a->type.kind != ETL_TYPE_ENUM || b->type.kind != ETL_TYPE_ENUM) &&
		   !etl_type_keeps_values(a, b);
}

/* Returns an expression for an old column's value in its new type, or NULL if none is needed. */
const char *
etl_column_conversion(EtlPlanner *planner, const EtlItem *old)
{
	const EtlItem *wanted = old->other;
	const char *name = quote_identifier(old->name);
	const char *type = etl_column_type_sql(planner, wanted);

	if (!old->is_converted && !has_other_type(old, wanted))
		return NULL;
	if (converts_by_name(old->field, wanted->field))
		return psprintf("jsonb_populate_record(NULL::%s, to_jsonb(%s))", type, name);
	if (compare_members(old->field, wanted->field) == IN_OTHER_PLACES)
		etl_cannot_plan(old, "It is an array of a type whose attributes change their places.");
	if (!has_other_type(old, wanted))
		return etl_types_are_akin(&old->field->type, &wanted->field->type)
				   ? psprintf("%s::%s", name, type)
				   : psprintf("%s::text::%s", name, type);
	return etl_postgresql_conversion(name, old->field, wanted->field, type);
}

/* Creates the types and the sequence that a column names, if no side of the plan states them. */
void
etl_prepare_column(EtlPlanner *planner, const EtlItem *column)
{
	const EtlItem *value = etl_item_part(column, ETL_ITEM_DEFAULT);

	if (column->side->states_objects || etl_source_is_partial(column->source))
		return;
	if (column->target == NULL)
		etl_postgresql_create_types(&planner->writer, column->field);
	if (value != NULL && column->source->table.shape->revision == 0)
		etl_postgresql_create_sequence(&planner->writer, value->field->expression);
}

/* Returns a default or a generation expression as SQL. */
static const char *
expression_sql(EtlPlanner *planner, const EtlItem *item)
{
	const char *sql;

	if (item->field->expression == NULL)
		return "NULL";
	if ((sql = etl_postgresql_own_expression(&planner->writer, item->field)) == NULL)
		etl_cannot_plan(item, "Its text is not one expression.");
	return sql;
}

static bool
is_not_null(const EtlItem *column)
{
	if (column == NULL)
		return false;
	if (etl_source_is_partial(column->source) && is_not_null(column->origin))
		return true;
	return column->field->nullability == ETL_NOT_NULL &&
		   etl_item_value(column, &etl_column_property, "not_null_by_type") == NULL;
}

/* Returns the name of a column's NOT NULL in version 18, under the names that it is made with. */
static const char *
not_null_name(const EtlItem *column)
{
	const char *name = etl_item_value(column, &etl_not_null_property, "name");

	return name != NULL ? name
						: quote_identifier(makeObjectName(column->source->name.name,
														  column->field->name, "not_null"));
}

/*
 * Returns the NOT NULL of a column's definition.  A table that was put aside still has its
 * constraints' names, so version 18 would choose another one.  Earlier versions ignore the name.
 */
static const char *
not_null_clause(const EtlPlanner *planner, const EtlItem *column)
{
	if (!is_not_null(column))
		return "";
	if (planner->spare_names == 0 || !etl_item_is_table(column->parent) ||
		etl_item_value(column, &etl_not_null_property, "name") != NULL)
		return " NOT NULL";
	return psprintf(" CONSTRAINT %s NOT NULL", not_null_name(column));
}

/*
 * Returns a column as CREATE TABLE and ADD COLUMN have it, and marks the parts that this makes.
 * "whole" is what the statement creates: the table, or the column itself.
 */
const char *
etl_define_column_item(EtlPlanner *planner, EtlItem *column, const EtlItem *whole)
{
	const char *type = collated_type(planner, column);
	const char *values = "";
	EtlItem *part;

	if ((part = etl_item_part(column, ETL_ITEM_GENERATION)) != NULL)
		values = psprintf(" GENERATED ALWAYS AS (%s) %s", expression_sql(planner, part),
						  part->field->generation == ETL_GENERATED_STORED ? "STORED" : "VIRTUAL");
	else if ((part = etl_item_part(column, ETL_ITEM_IDENTITY)) != NULL)
		values = psprintf(" %s", etl_identity_clause(planner, part));
	else if ((part = etl_item_part(column, ETL_ITEM_DEFAULT)) != NULL &&
			 etl_can_be_inline(part, whole))
		values = psprintf(" DEFAULT %s", expression_sql(planner, part));
	if (*values != '\0')
		part->is_inline = true;
	column->is_inline = true;
	return psprintf("%s %s%s%s", quote_identifier(column->name), type, values,
					not_null_clause(planner, column));
}

/* Writes SET NOT NULL.  On a table in use, a validated check first saves it its scan. */
void
etl_write_not_null(EtlPlanner *planner, const EtlItem *table, const char *column)
{
	const char *check = etl_is_online(planner, table) ? etl_spare_name(planner, "not_null") : NULL;
	EtlDdlWriter *writer = &planner->writer;

	column = quote_identifier(column);

	/* Unlike IS NOT NULL, this does not look into a composite value. */
	if (check != NULL)
	{
		etl_ddl_emit_alter(writer, "ADD CONSTRAINT %s CHECK (%s IS DISTINCT FROM NULL) NOT VALID",
						   check, column);
		etl_ddl_emit_alter(writer, "VALIDATE CONSTRAINT %s", check);
	}
	etl_ddl_emit_alter(writer, "ALTER COLUMN %s SET NOT NULL", column);
	if (check != NULL)
		etl_ddl_emit_alter(writer, "DROP CONSTRAINT %s", check);
}

/* Returns whether a new column is there already, through its table's parent or type. */
static bool
comes_by_itself(const EtlItem *column)
{
	const EtlItem *link = column->link;

	if (!etl_item_is_table(column->parent) || etl_source_is_partial(column->source))
		return true;
	return etl_column_is_inherited(column) &&
		   (etl_survivor(column->parent) == NULL ||
			(etl_survivor(link) != NULL && etl_survivor(column->origin) == NULL));
}

static void
add_column(EtlPlanner *planner, EtlItem *column)
{
	const char *definition;

	etl_prepare_column(planner, column);
	definition = etl_define_column_item(planner, column, column);
	if (column->field->nullability == ETL_NOT_NULL && column->field->expression == NULL &&
		!etl_is_identity(column->field))
		etl_ddl_note(&planner->writer, "This fails if the table has rows, as %s has no default.",
					 etl_field_path(column->field));
	etl_write(planner, column, "ALTER TABLE {@subject} ADD COLUMN {@value}", definition);
}

/* The server gives an identity the type too, so its bounds must fit that first. */
static void
change_type(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	const char *using_clause;
	const char *type;

	etl_prepare_column(planner, wanted);
	using_clause = etl_is_computed(wanted->field) ? NULL : etl_column_conversion(planner, old);
	type = collated_type(planner, wanted);
	planner->operation.destroys_data = old->loses_data;
	etl_alter_identity(planner, old);
	etl_write(planner, wanted, ALTER_COLUMN "TYPE {@value}",
			  using_clause != NULL ? psprintf("%s USING %s", type, using_clause) : type);
	planner->operation.destroys_data = false;
}

/* Where no side states the column's named type, a change inside that is made from here. */
static void
alter_unstated_type(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	EtlTableChange change = *wanted->source->change;

	change.caller_makes_types = false;
	if (!wanted->side->states_objects && wanted->target == NULL && !wanted->source->is_context &&
		etl_item_is_table(wanted->parent) && !etl_source_is_partial(wanted->source) &&
		etl_column_type_changes(&change, old->field, wanted->field))
		etl_postgresql_alter_named_type(&planner->writer, old->field, wanted->field);
}

/* Writes what version 18 knows of a NOT NULL.  "old" is NULL if that has just been set. */
static void
describe_not_null(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const EtlProperty *a = etl_item_property(old, &etl_not_null_property);
	const EtlProperty *b = etl_item_property(wanted, &etl_not_null_property);
	EtlItem unnamed = *wanted;
	const char *name = not_null_name(wanted);
	const char *present;

	if (a == NULL && b == NULL)
		return;
	unnamed.properties = NIL;
	present = not_null_name(old != NULL ? old : &unnamed);
	if (strcmp(present, name) != 0)
		etl_ddl_emit_alter(&planner->writer, "RENAME CONSTRAINT %s TO %s", present, name);
	if (!etl_same_text(etl_property_get(a, "no_inherit"), etl_property_get(b, "no_inherit")))
		etl_ddl_emit_alter(&planner->writer, "ALTER CONSTRAINT %s %sINHERIT", name,
						   etl_property_get(b, "no_inherit") != NULL ? "NO " : "");
	if (!etl_same_text(etl_property_get(a, "comment"), etl_property_get(b, "comment")))
		etl_ddl_emit(&planner->writer, "COMMENT ON CONSTRAINT %s ON %s", name,
					 etl_expand(planner, wanted, "{@subject} IS {@literal}",
								etl_property_get(b, "comment")));
}

static void
write_nullability(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	bool is_reached = wanted->origin != NULL && (old == NULL || etl_column_follows(wanted));
	bool was = old != NULL ? is_not_null(old) : wanted->is_inline && is_not_null(wanted);

	/* What a parent gains reaches its children, but what it loses only its partitions. */
	if (is_reached && old != NULL && etl_source_is_partial(wanted->source) &&
		is_not_null(old->origin))
		was = false;
	if (is_reached && is_not_null(wanted->origin))
		was = true;
	if (old == NULL && etl_source_is_partial(wanted->source) && !is_not_null(wanted))
		return;
	if (!was && is_not_null(wanted))
		etl_write_not_null(planner, wanted->parent, wanted->name);
	else if (was && !is_not_null(wanted))
		etl_write(planner, wanted, ALTER_ONLY_COLUMN "DROP NOT NULL", NULL);
	if (is_not_null(wanted))
		describe_not_null(planner, is_not_null(old) ? old : NULL, wanted);
}

/* Version 15 has no SET STORAGE DEFAULT. */
static const char *
usual_storage(const EtlItem *column)
{
	const EtlField *field = column->field;

	if (column->origin != NULL && etl_source_is_partial(column->source))
		return usual_storage(column->origin);
	return field->type.kind == ETL_TYPE_DECIMAL || etl_same_text(field->physical_type, "inet") ||
				   etl_same_text(field->physical_type, "cidr")
			   ? "MAIN"
			   : "EXTENDED";
}

/* Returns a column's storage or compression, which a partition has from its parent. */
static const char *
stored_as(const EtlItem *column, const char *key)
{
	const char *value = etl_item_value(column, &etl_column_property, key);

	if (value == NULL && column != NULL && etl_source_is_partial(column->source))
		return stored_as(column->origin, key);
	return etl_same_text(value, "DEFAULT") ? NULL : value;
}

/* A new type resets both settings, and a new column has its parent's. */
static void
write_storage(EtlPlanner *planner, const EtlItem *old, const EtlItem *wanted)
{
	const EtlItem *model = old != NULL && !old->is_retyped ? old : NULL;
	const char *storage = stored_as(wanted, "storage");
	const char *compression = stored_as(wanted, "compression");

	if (etl_survivor(wanted->parent) == NULL)
		model = wanted->origin;
	if (!etl_same_text(stored_as(model, "storage"), storage))
		etl_write(planner, wanted, ALTER_ONLY_COLUMN "SET STORAGE {@value}",
				  storage != NULL ? storage : usual_storage(wanted));
	if (!etl_same_text(stored_as(model, "compression"), compression))
		etl_write(planner, wanted, ALTER_ONLY_COLUMN "SET COMPRESSION {@value}",
				  compression != NULL ? compression : "DEFAULT");
}

static void
write_column(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	if (old == NULL && !wanted->is_inline && !comes_by_itself(wanted))
		add_column(planner, wanted);
	else if (old != NULL && !old->is_retyped)
		alter_unstated_type(planner, old, wanted);
	else if (old != NULL && !etl_column_follows(wanted))
		change_type(planner, old, wanted);
	if (old == NULL && !etl_source_is_partial(wanted->source) &&
		etl_item_part(wanted->origin, ETL_ITEM_DEFAULT) != NULL &&
		etl_item_part(wanted, ETL_ITEM_DEFAULT) == NULL)
		etl_write(planner, wanted, ALTER_ONLY_COLUMN "DROP DEFAULT", NULL);
	if (etl_item_is_table(wanted->parent))
		write_nullability(planner, old, wanted);
	write_storage(planner, old, wanted);
}

/* Each table that inherits drops its own column, as it may be to keep it. */
static void
drop_column(EtlPlanner *planner, EtlItem *old)
{
	if (etl_item_is_table(old->parent) && !etl_source_is_partial(old->source) &&
		(etl_survivor(old->link) == NULL || !is_of_type(old)))
		etl_write(planner, old, "ALTER TABLE {@only}{@subject} DROP COLUMN {@name}", NULL);
}

static EtlFate
compare_columns(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	old->is_retyped = etl_item_is_table(old->parent) && etl_column_type_differs(old, wanted);
	return ETL_KEPT;
}

const EtlItemClass etl_column_class = {
	ETL_ITEM_COLUMN,
	"COLUMN",
	"{@subject}.{@name}",
	ETL_IN_PARENT,
	.rename = "ALTER TABLE {@subject} RENAME COLUMN {@name} TO {@value}",
	.settings = ETL_SETTINGS({&etl_column_property, "statistics",
							  ALTER_ONLY_COLUMN "SET STATISTICS {@value}",
							  ALTER_ONLY_COLUMN "SET STATISTICS -1"},
							 {&etl_column_property, "options", ALTER_COLUMN "SET ({@value})",
							  ALTER_COLUMN "RESET ({@value})", ETL_OPTION_LIST},
							 {&etl_foreign_options_property, "options",
							  ALTER_COLUMN "OPTIONS ({@value})", NULL, ETL_FOREIGN_OPTIONS}),
	.compare = compare_columns,
	.write = write_column,
	.write_drop = drop_column};

/* Returns whether a column's default is set or dropped, which also reaches its partitions. */
static bool
default_changes(const EtlItem *column)
{
	const EtlItem *old;
	const EtlItem *wanted;

	if (column == NULL)
		return false;
	old = etl_item_part(column->other, ETL_ITEM_DEFAULT);
	wanted = etl_item_part(column, ETL_ITEM_DEFAULT);
	return (old == NULL) != (wanted == NULL) || (wanted != NULL && wanted->fate != ETL_KEPT) ||
		   (etl_source_is_partial(column->source) && default_changes(column->origin));
}

static EtlFate
compare_defaults(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	return etl_expression_differs(old, old->field->expression, wanted->field->expression)
			   ? ETL_REPLACED
			   : ETL_KEPT;
}

/* A partition says with the default NULL that it has none. */
static void
write_default(EtlPlanner *planner, EtlItem *old, EtlItem *wanted)
{
	bool of_partition = etl_source_is_partial(wanted->source);
	const char *sql;

	if (wanted->is_inline || (old != NULL && wanted->fate == ETL_KEPT &&
							  !(of_partition && default_changes(wanted->parent->origin))))
		return;
	if (!wanted->side->states_objects && wanted->source->table.shape->revision == 0)
		etl_postgresql_create_sequence(&planner->writer, wanted->field->expression);
	sql = expression_sql(planner, wanted);
	etl_write(planner, wanted->parent,
			  of_partition && strcmp(sql, "NULL") == 0 ? ALTER_ONLY_COLUMN "DROP DEFAULT"
													   : ALTER_ONLY_COLUMN "SET DEFAULT {@value}",
			  sql);
}

const EtlItemClass etl_default_class = {
	ETL_ITEM_DEFAULT, "DEFAULT",
	.drop = "ALTER TABLE {@only}{@subject} ALTER COLUMN {@parent} DROP DEFAULT",
	.compare = compare_defaults, .write = write_default};

/* A column that has another expression is not paired, so a pair of these is always alike. */
static void
drop_generation(EtlPlanner *planner, EtlItem *old)
{
	if (etl_survivor(old->parent) != NULL && !etl_column_follows(old->parent))
		etl_write(planner, old, "ALTER TABLE {@subject} ALTER COLUMN {@parent} DROP EXPRESSION",
				  NULL);
}

const EtlItemClass etl_generation_class = {ETL_ITEM_GENERATION, "GENERATION EXPRESSION",
										   .blocks_retyping = true, .write_drop = drop_generation};
