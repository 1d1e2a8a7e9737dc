/* Taking the subjects of one side apart into items. */
#include "postgres.h"

#include "ddl/expression.h"
#include "ddl/plan_item.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"

/* The objects that have only a definition, by the word in their subjects. */
static const struct
{
	const char *word;
	const char *noun;
	const char *identity;
} other_objects[] = {
	{"access_method", "ACCESS METHOD"},
	{"cast", "CAST", "({@arguments})"},
	{"collation", "COLLATION"},
	{"conversion", "CONVERSION"},
	{"foreign_data_wrapper", "FOREIGN DATA WRAPPER"},
	{"language", "LANGUAGE"},
	{"operator", "OPERATOR", "{@qualified} ({@arguments})"},
	{"operator_class", "OPERATOR CLASS", "{@qualified} USING {@arguments}"},
	{"operator_family", "OPERATOR FAMILY", "{@qualified} USING {@arguments}"},
	{"server", "SERVER"},
	{"text_search_configuration", "TEXT SEARCH CONFIGURATION"},
	{"text_search_dictionary", "TEXT SEARCH DICTIONARY"},
	{"text_search_parser", "TEXT SEARCH PARSER"},
	{"text_search_template", "TEXT SEARCH TEMPLATE"},
	{"transform", "TRANSFORM", "FOR {@arguments} LANGUAGE {@name}"},
};

/* The properties that are items of their own. */
static const struct
{
	const EtlPropertyKind *kind;
	const EtlItemClass *item_class;
} part_properties[] = {
	{&etl_trigger_property, &etl_trigger_class},
	{&etl_rule_property, &etl_rule_class},
	{&etl_policy_property, &etl_policy_class},
	{&etl_row_security_property, &etl_row_security_class},
	{&etl_statistics_property, &etl_statistics_class},
	{&etl_inherited_index_property, &etl_inherited_index_class},
	{&etl_domain_constraint_property, &etl_domain_check_class},
	{&etl_published_table_property, &etl_published_table_class},
	{&etl_published_schema_property, &etl_published_schema_class},
};

static EtlItem *
add_item(EtlSide *side, const EtlItemClass *item_class, const char *name)
{
	EtlItem *item = palloc0(sizeof(EtlItem));

	CHECK_FOR_INTERRUPTS();
	item->item_class = item_class;
	item->noun = item_class->noun;
	item->identity = item_class->identity != NULL ? item_class->identity : "{@qualified}";
	item->side = side;
	item->name = name;
	item->position = list_length(side->items);
	side->items = lappend(side->items, item);
	return item;
}

static EtlItem *
add_part(EtlItem *parent, const EtlItemClass *item_class, const char *name)
{
	EtlItem *item = add_item(parent->side, item_class, name);

	item->source = parent->source;
	item->parent = parent;
	item->states_grants = parent->states_grants;
	parent->parts = lappend(parent->parts, item);
	return item;
}

/* Returns the schema of a name, which is known by that alone if the side does not state it. */
static EtlItem *
schema_named(EtlSide *side, const char *name)
{
	void **slot;

	if (name == NULL)
		return NULL;
	slot = etl_map_slot(side->subjects, etl_path_of_name(name));
	if (*slot == NULL)
		*slot = add_item(side, &etl_schema_class, name);
	return *slot;
}

/* Gives an item a name that is SQL, and relative to its table's schema. */
static void
set_relative_name(EtlItem *item, const char *sql)
{
	const EtlSqlToken *token = etl_sql_tokens(sql != NULL ? sql : "");
	bool is_qualified = etl_sql_is(token + 1, ".");

	item->name = token[is_qualified ? 2 : 0].text;
	item->schema =
		schema_named(item->side, is_qualified ? token->text : item->source->table.schema);
}

static void
define_by(EtlItem *item, const EtlProperty *property)
{
	if (property == NULL)
		return;
	item->property = property;
	item->properties = lappend(item->properties, unconstify(EtlProperty *, property));
	if (etl_attribute_named(property->kind, "comment") != NULL)
		item->comment = etl_property_get(property, "comment");
}

static const EtlItemClass *
class_of_type(const EtlProperty *type)
{
	const char *form = etl_property_get(type, "form");

	return etl_same_text(form, "enum")		  ? &etl_enum_class
		   : etl_same_text(form, "composite") ? &etl_composite_class
		   : etl_same_text(form, "domain")	  ? &etl_domain_class
											  : &etl_other_type_class;
}

/* Returns the class of a subject's item, and sets the kind of property that defines it, if any. */
static const EtlItemClass *
class_of(const EtlSource *source, const EtlPropertyKind **kind)
{
	const EtlShape *shape = source->table.shape;

	*kind = NULL;
	switch (source->kind)
	{
		case ETL_VIEW_SUBJECT:
			return &etl_view_class;
		case ETL_MATERIALIZED_VIEW_SUBJECT:
			return &etl_materialized_view_class;
		case ETL_FUNCTION_SUBJECT:
			*kind = &etl_function_property;
			return etl_property_get(etl_shape_property(shape, *kind), "aggregate") != NULL
					   ? &etl_aggregate_class
					   : &etl_function_class;
		case ETL_SEQUENCE_SUBJECT:
			*kind = &etl_sequence_property;
			return &etl_sequence_class;
		case ETL_TYPE_SUBJECT:
			*kind = &etl_type_property;
			return class_of_type(etl_shape_property(shape, *kind));
		case ETL_SCHEMA_SUBJECT:
			return &etl_schema_class;
		case ETL_EXTENSION_SUBJECT:
			*kind = &etl_extension_property;
			return &etl_extension_class;
		case ETL_PUBLICATION_SUBJECT:
			*kind = &etl_publication_property;
			return &etl_publication_class;
		case ETL_OTHER_SUBJECT:
			if (etl_same_text(source->name.word, "default_privileges"))
				return &etl_default_privileges_class;
			if (etl_same_text(source->name.word, "privileges"))
				return &etl_catalog_privileges_class;
			*kind = &etl_definition_property;
			return etl_same_text(source->name.word, "event_trigger") ? &etl_event_trigger_class
																	 : &etl_other_class;
		default:
			return etl_source_is_partial(source) ? &etl_partition_class : &etl_table_class;
	}
}

/* Makes the item of a subject, as yet without its schema and its parts. */
static void
add_subject(EtlSide *side, EtlSource *source)
{
	const EtlPropertyKind *kind;
	const EtlItemClass *item_class = class_of(source, &kind);
	const EtlShape *shape = source->table.shape;
	EtlItem *item = source->item = add_item(side, item_class, source->name.name);

	item->source = source;
	item->property = kind != NULL ? etl_shape_property(shape, kind) : NULL;
	item->comment = shape->root.comment;
	item->states_grants = shape->revision > 0 && !source->lacks_properties;
	if (source->kind == ETL_FOREIGN_TABLE_SUBJECT)
		item->noun = "FOREIGN TABLE";
	if (item_class == &etl_function_class && etl_same_text(etl_item_get(item, "kind"), "PROCEDURE"))
		item->noun = "PROCEDURE";
	if (item_class == &etl_aggregate_class && source->name.arguments == NIL)
		item->identity = "{@qualified}(*)";
	for (size_t i = 0; item_class == &etl_other_class && i < lengthof(other_objects); i++)
	{
		if (!etl_same_text(source->name.word, other_objects[i].word))
			continue;
		item->noun = other_objects[i].noun;
		if (other_objects[i].identity != NULL)
			item->identity = other_objects[i].identity;
	}
	if (item->noun == NULL || (kind != NULL && item->property == NULL) ||
		(source->kind > ETL_FOREIGN_TABLE_SUBJECT && source->table.subject == NULL) ||
		(item->name == NULL && strcmp(item->noun, "CAST") != 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the observation of %s lacks its definition",
					   source->table.subject != NULL ? source->table.subject : "an object"));
	if (source->table.subject != NULL)
		*etl_map_slot(side->subjects, source->table.subject) = item;
}

/* Adds a column to a relation, without any parts. */
EtlItem *
etl_add_column_item(EtlItem *relation, const EtlField *field)
{
	EtlItem *column = add_part(relation, &etl_column_class, field->name);

	column->field = field;
	column->comment = field->comment;
	if (relation->columns != NULL)
		*etl_map_slot(relation->columns, field->name) = column;
	return column;
}

/* Adds a default to a column.  "field" has its expression. */
EtlItem *
etl_add_default_item(EtlItem *column, const EtlField *field)
{
	EtlItem *value = add_part(column, &etl_default_class, NULL);

	value->field = field;
	return value;
}

/* Adds a column's default, generation expression or identity.  It must have its properties. */
static void
add_values(EtlItem *column)
{
	const EtlField *field = column->field;
	const char *source = etl_item_value(column, &etl_column_property, "default");

	if (etl_is_computed(field))
		add_part(column, &etl_generation_class, NULL)->field = field;
	else if (etl_is_identity(field) && etl_item_part(column, ETL_ITEM_IDENTITY) == NULL)
		add_part(column, &etl_identity_class, NULL)->field = field;
	else if (field->expression != NULL ? source == NULL : source != NULL)
		etl_add_default_item(column, field);
}

static void
add_sequence_labels(EtlItem *sequence, const char *labels)
{
	ListCell *cell;

	foreach(cell, etl_sql_split(labels, ","))
	{
		const EtlSqlToken *token = etl_sql_tokens(lfirst(cell));
		EtlProperty *label =
			etl_property_create(&etl_security_label_property, NULL, etl_name_sql(token->text));

		etl_property_set(label, "label", token[2].text);
		sequence->properties = lappend(sequence->properties, label);
	}
}

/* Adds the sequence of an identity, or one with its ownership, and returns it. */
static EtlItem *
add_owned_sequence(EtlItem *column, const EtlProperty *owned)
{
	bool is_identity = etl_property_get(owned, "identity") != NULL;
	EtlItem *sequence;

	if (is_identity && !etl_is_identity(column->field))
		return NULL;
	sequence = is_identity ? add_part(column, &etl_identity_class, NULL)
						   : add_item(column->side, &etl_sequence_class, NULL);
	sequence->source = column->source;
	sequence->field = column->field;
	sequence->states_grants = column->source->table.shape->revision > 0 || column->states_grants;
	set_relative_name(sequence, etl_property_get(owned, "name"));
	define_by(sequence, etl_whole_sequence(owned));
	sequence->comment = etl_property_get(owned, "comment");
	sequence->revoked = etl_property_get(owned, "revoked");
	sequence->owner = etl_property_get(
		etl_shape_property(column->source->table.shape, &etl_owner_property), "role");
	add_sequence_labels(sequence, etl_property_get(owned, "security_labels"));
	if (is_identity)
		sequence->schema = NULL;
	else
		add_part(sequence, &etl_ownership_class, NULL)->target = column;
	return sequence;
}

static const EtlItemClass *
class_of_constraint(const EtlConstraint *constraint)
{
	switch (constraint->kind)
	{
		case ETL_FOREIGN_KEY:
			return &etl_foreign_key_class;
		case ETL_CHECK:
			return &etl_check_class;
		case ETL_REPLICA_IDENTITY:
			return &etl_replica_identity_class;
		default:
			return etl_is_plain_index(constraint) ? &etl_index_class : &etl_key_class;
	}
}

static EtlItem *
add_constraint(EtlItem *table, const EtlConstraint *constraint)
{
	EtlItem *item = add_part(table, class_of_constraint(constraint), constraint->name);

	item->constraint = constraint;
	item->is_copy = list_member_ptr(table->source->copies, constraint);
	if (item->name == NULL && constraint->kind != ETL_REPLICA_IDENTITY)
		item->name = etl_postgresql_key_name(table->name, constraint);
	return item;
}

/* An incomplete index is not among the constraints, and has its columns' names in its text. */
static EtlItem *
add_incomplete_index(EtlItem *table, const char *name, const char *text)
{
	EtlConstraint *index = palloc0(sizeof(EtlConstraint));

	index->kind = strncmp(text, "UNIQUE", strlen("UNIQUE")) == 0 ? ETL_UNIQUE : ETL_INDEX;
	index->name = name;
	index->body = *etl_expression(text, text);
	return add_constraint(table, index);
}

/* Returns the constraint or index that a property describes, or NULL if there is none. */
static EtlItem *
described_constraint(EtlItem *table, EtlMap *by_name, const EtlProperty *property)
{
	const char *name = etl_sql_unquote(property->name);
	bool of_index = property->kind == &etl_index_property;
	void **slot;
	EtlItem *item;

	if (name == NULL)
		return NULL;
	slot = etl_map_slot(by_name, name);
	if (*slot == NULL && of_index && etl_property_get(property, "incomplete") != NULL)
		*slot = add_incomplete_index(table, name, etl_property_get(property, "incomplete"));
	if ((item = *slot) == NULL)
		return NULL;
	if (property->kind == &etl_constraint_property)
		item->comment = etl_property_get(property, "comment");
	if (of_index && item->item_class == &etl_key_class && etl_property_get(property, "standalone"))
	{
		item->item_class = &etl_index_class;
		item->noun = item->item_class->noun;
		item->identity = "{@qualified}";
	}
	return item;
}

/* Returns the trigger of an ancestor that a partition's is a copy of, or NULL. */
static EtlItem *
original_trigger(const EtlSource *partition, const char *name)
{
	ListCell *cell;

	for (const EtlSource *level = partition->partitioned; level; level = level->partitioned)
	{
		foreach(cell, level->item->parts)
		{
			EtlItem *part = lfirst(cell);

			if (etl_item_is(part, ETL_ITEM_TRIGGER) && etl_same_text(part->name, name) &&
				etl_same_text(etl_item_get(part, "for_each"), "ROW"))
				return part;
		}
	}
	return NULL;
}

/* Makes a part of a property, and returns that; or NULL if it is of no such kind. */
static EtlItem *
add_property_part(EtlItem *subject, const EtlProperty *property)
{
	const EtlItemClass *item_class = NULL;
	const char *name = property->name;
	EtlItem *original = NULL;
	EtlItem *part;

	for (size_t i = 0; i < lengthof(part_properties); i++)
	{
		if (part_properties[i].kind == property->kind)
			item_class = part_properties[i].item_class;
	}
	if (item_class == NULL)
		return NULL;
	if (item_class != &etl_domain_check_class)
		name = item_class->kind != ETL_ITEM_PUBLISHED ? etl_sql_unquote(name) : NULL;
	if (name == NULL && item_class->space != ETL_NAMELESS)
		etl_cannot_plan(subject, "Its observation has a %s without a name.", property->kind->word);
	if (item_class == &etl_trigger_class &&
		(original = original_trigger(subject->source, name)) != NULL)
		item_class = &etl_trigger_copy_class;
	part = add_part(subject, item_class, name);
	part->target = original;
	part->target_sql = property->name;
	define_by(part, property);
	if (item_class == &etl_statistics_class)
	{
		set_relative_name(part, property->name);
		part->owner = etl_property_get(property, "owner");
	}
	return part;
}

static void
add_links(EtlItem *table, const EtlItemClass *item_class, const char *names)
{
	ListCell *cell;

	foreach(cell, etl_sql_split(names, ","))
	{
		const char *name = lfirst(cell);

		if (!etl_sql_is(etl_sql_tokens(name) + 1, ".") && table->source->table.schema != NULL)
			name = psprintf("%s.%s", etl_name_sql(table->source->table.schema), name);
		add_part(table, item_class, NULL)->target_sql = name;
	}
}

/* What is known while a subject's properties are sorted among its items. */
typedef struct Parts
{
	EtlItem *subject;
	EtlMap *by_name; /* constraints and indexes, and owned sequences under their column */
} Parts;

static const char *
sequence_key(const EtlField *column, const char *name)
{
	return psprintf("\"%d %s", column->index, name != NULL ? name : "");
}

/* Makes the items that properties define.  Returns false for a property that only describes one. */
static bool
add_defined_items(Parts *parts, const EtlProperty *property)
{
	EtlItem *subject = parts->subject;
	const EtlField *field = property->field;
	EtlItem *part;

	if (property->kind == &etl_owned_sequence_property && field != NULL && field->depth == 1)
		*etl_map_slot(parts->by_name, sequence_key(field, property->name)) =
			add_owned_sequence(etl_item_column(subject, field->name), property);
	else if (property->kind == &etl_parents_property)
		add_links(subject, &etl_parent_class, etl_property_get(property, "tables"));
	else if (property->kind == &etl_of_type_property)
		add_links(subject, &etl_of_type_class, etl_property_get(property, "type"));
	else if ((part = add_property_part(subject, property)) == NULL)
		return false;
	else if (part->item_class == &etl_inherited_index_class)
		*etl_map_slot(parts->by_name, part->name) = part;
	return true;
}

/* Returns the item that a property describes, or NULL if that is missing. */
static EtlItem *
described_item(const Parts *parts, const EtlProperty *property)
{
	const EtlPropertyKind *kind = property->kind;
	EtlItem *subject = parts->subject;

	if (kind == &etl_constraint_property || kind == &etl_index_property ||
		kind == &etl_index_key_property)
		return described_constraint(subject, parts->by_name, property);
	if (kind == &etl_default_privilege_property && subject->item_class == &etl_schema_class)
		return etl_item_part(subject, ETL_ITEM_DEFAULT_PRIVILEGES);
	if (property->field == NULL)
		return subject;
	if (kind == &etl_sequence_privilege_property)
		return etl_map_get(parts->by_name,
						   sequence_key(property->field, etl_property_get(property, "sequence")));
	return property->field->depth == 1 ? etl_item_column(subject, property->field->name) : NULL;
}

static void
describe(EtlItem *item, EtlProperty *property)
{
	if (property->kind == &etl_owner_property)
	{
		item->owner = etl_property_get(property, "role");
		item->revoked = etl_property_get(property, "revoked");
	}
	else if (property->kind->added == ETL_PRIVILEGE_GRANTED ||
			 property->kind == &etl_member_revocation_property)
		item->grants = lappend(item->grants, property);
	else
		item->properties = lappend(item->properties, property);
}

static void
add_properties(Parts *parts)
{
	List *descriptions = NIL;
	ListCell *cell;

	foreach(cell, parts->subject->source->table.shape->properties)
	{
		if (!add_defined_items(parts, lfirst(cell)))
			descriptions = lappend(descriptions, lfirst(cell));
	}
	foreach(cell, descriptions)
	{
		EtlItem *item = described_item(parts, lfirst(cell));

		if (item != NULL)
			describe(item, lfirst(cell));
	}
}

static void
add_parts(EtlItem *subject)
{
	const EtlSource *source = subject->source;
	const EtlShape *shape = source->table.shape;
	bool is_relation = source->kind <= ETL_FOREIGN_TABLE_SUBJECT;
	Parts parts = {subject, etl_map_create(list_length(shape->constraints))};
	List *columns = NIL;
	ListCell *cell;

	/* A table that is made from a schema from outside is written whole by the dialect. */
	if (source->translation != NULL && source->other == NULL)
		return;
	foreach(cell, is_relation ? shape->root.children : NIL)
		columns = lappend(columns, etl_add_column_item(subject, lfirst(cell)));
	foreach(cell, is_relation ? shape->constraints : NIL)
	{
		const EtlConstraint *constraint = lfirst(cell);

		if (!constraint->of_type && constraint->kind != ETL_PARTITION_KEY)
			*etl_map_slot(parts.by_name, constraint->name != NULL ? constraint->name : "") =
				add_constraint(subject, constraint);
	}
	if (subject->item_class == &etl_schema_class)
		add_part(subject, &etl_default_privileges_class, NULL);
	add_properties(&parts);
	foreach(cell, columns)
		add_values(lfirst(cell));
	if (source->partitioned != NULL)
		add_part(subject, &etl_attachment_class, NULL)->target = source->partitioned->item;
	if (subject->item_class == &etl_domain_class && etl_item_get(subject, "default") != NULL)
		add_part(subject, &etl_domain_default_class, NULL)->property = subject->property;
	if (subject->item_class == &etl_materialized_view_class)
		add_part(subject, &etl_refresh_class, NULL);
	if (subject->item_class == &etl_table_class)
		add_part(subject, &etl_rows_class, NULL);
}

/* Makes the items of a side from its sources. */
void
etl_make_items(EtlSide *side)
{
	ListCell *cell;

	side->subjects = etl_map_create(list_length(side->sources));
	foreach(cell, side->sources)
		add_subject(side, lfirst(cell));
	foreach(cell, side->sources)
	{
		EtlSource *source = lfirst(cell);

		source->item->schema = schema_named(side, source->name.schema);
		add_parts(source->item);
	}
}
