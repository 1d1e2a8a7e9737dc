/* Writing a shape's stored form. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/layout.h"
#include "model/property_forms.h"

typedef struct Encoder
{
	EtlShape *shape;
	StringInfo content;
	StringInfo identity;
	List *with_expression;
	int nnumbered;
} Encoder;

/* A field's number until it gets its real one. */
#define UNMENTIONED (-1)
#define MENTIONED (-2)

static uint32
parts_of(const EtlField *field)
{
	return (field->name ? HAS_NAME : 0) | (field->type.size != ETL_UNBOUNDED ? HAS_SIZE : 0) |
		   (field->type.scale ? HAS_SCALE : 0) | (field->physical_type ? HAS_PHYSICAL_TYPE : 0) |
		   (field->nullability ? HAS_NULLABILITY : 0) | (field->children ? HAS_CHILDREN : 0) |
		   (field->comment ? HAS_COMMENT : 0) | (field->type.name ? HAS_TYPE_NAME : 0) |
		   (field->type.labels ? HAS_LABELS : 0) | (field->generation ? HAS_GENERATION : 0) |
		   (field->collation ? HAS_COLLATION : 0) | (field->encoding ? HAS_ENCODING : 0) |
		   (field->aliases ? HAS_ALIASES : 0) | (field->details ? HAS_DETAILS : 0);
}

static void
encode_parts(StringInfo out, const EtlField *field)
{
	uint32 parts = parts_of(field);

	etl_put_uint(out, field->type.kind);
	etl_put_uint(out, parts);
	if (parts & HAS_NAME)
		etl_put_string(out, field->name);
	if (parts & HAS_SIZE)
		etl_put_int(out, field->type.size);
	if (parts & HAS_SCALE)
		etl_put_int(out, field->type.scale);
	if (parts & HAS_PHYSICAL_TYPE)
		etl_put_string(out, field->physical_type);
	if (parts & HAS_NULLABILITY)
		etl_put_uint(out, field->nullability);
	if (parts & HAS_COMMENT)
		etl_put_string(out, field->comment);
	if (parts & HAS_TYPE_NAME)
		etl_put_string(out, field->type.name);
	if (parts & HAS_LABELS)
		etl_put_strings(out, field->type.labels);
	if (parts & HAS_GENERATION)
		etl_put_uint(out, field->generation);
	if (parts & HAS_COLLATION)
		etl_put_string(out, field->collation);
	if (parts & HAS_ENCODING)
		etl_put_string(out, field->encoding);
	if (parts & HAS_ALIASES)
		etl_put_strings(out, field->aliases);
	if (parts & HAS_DETAILS)
		etl_put_strings(out, field->details);
	if (parts & HAS_CHILDREN)
		etl_put_uint(out, list_length(field->children));
}

static void
encode_ids(StringInfo out, const EtlField *field, Ids expected)
{
	uint32 own = (field->source_container != expected.source_container ? OWN_CONTAINER : 0) |
				 (field->source_id != expected.source_id ? OWN_SOURCE_ID : 0) |
				 (field->history_id != expected.history_id ? OWN_HISTORY_ID : 0) |
				 (field->rewrites != 0 ? OWN_REWRITES : 0) |
				 (field->collation_id != 0 ? OWN_COLLATION : 0);

	etl_put_uint(out, own);
	if (own & OWN_CONTAINER)
		etl_put_uint(out, field->source_container);
	if (own & OWN_SOURCE_ID)
		etl_put_uint(out, field->source_id);
	if (own & OWN_HISTORY_ID)
		etl_put_uint(out, field->history_id);
	if (own & OWN_REWRITES)
		etl_put_uint(out, field->rewrites);
	if (own & OWN_COLLATION)
		etl_put_uint(out, field->collation_id);
}

static void
encode_children(Encoder *encoder, const EtlField *parent)
{
	StringInfo out = encoder->content;
	Ids expected = ids_of_first_child(encoder->shape);
	ListCell *cell;

	check_stack_depth();
	foreach(cell, parent->children)
	{
		EtlField *field = lfirst(cell);
		int start;

		etl_put_uint(out, 0);
		start = out->len;
		encode_parts(out, field);
		encode_ids(encoder->identity, field, expected);
		expected = ids_after(field, 1);

		if (field->number == UNMENTIONED && field->depth == 1 && field->children == NIL &&
			out->len - start <= PG_UINT8_MAX)
			out->data[start - 1] = (char) (out->len - start);
		else
			field->number = encoder->nnumbered++;
		if (field->children != NIL)
			encode_children(encoder, field);
	}
}

/* Puts the fields in the order written, whatever order they were added in. */
static void
list_fields(Encoder *encoder, const EtlField *parent)
{
	EtlShape *shape = encoder->shape;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, parent->children)
	{
		EtlField *field = lfirst(cell);

		field->index = list_length(shape->fields);
		field->number = field->expression != NULL ? MENTIONED : UNMENTIONED;
		shape->fields = lappend(shape->fields, field);
		if (field->expression != NULL)
			encoder->with_expression = lappend(encoder->with_expression, field);
		if (field->children != NIL)
			list_fields(encoder, field);
	}
}

static void
mark_mentions(const EtlExpression *expression)
{
	ListCell *cell;

	if (expression == NULL)
		return;
	foreach(cell, expression->fields)
		((EtlField *) lfirst(cell))->number = MENTIONED;
}

static void
find_mentions(const Encoder *encoder)
{
	const EtlShape *shape = encoder->shape;
	ListCell *cell;

	foreach(cell, encoder->with_expression)
		mark_mentions(((EtlField *) lfirst(cell))->expression);
	foreach(cell, shape->constraints)
		mark_mentions(&((EtlConstraint *) lfirst(cell))->body);
	mark_mentions(shape->query);
	foreach(cell, shape->properties)
	{
		EtlField *field = ((EtlProperty *) lfirst(cell))->field;

		if (field != NULL)
			field->number = MENTIONED;
	}
}

static void
encode_expression(Encoder *encoder, const EtlExpression *expression)
{
	StringInfo out = encoder->content;
	bool printed_alike = strcmp(expression->logical, expression->printed) == 0;
	ListCell *cell;

	etl_put_string(out, expression->logical);
	etl_put_optional_string(out, printed_alike ? NULL : expression->printed);
	etl_put_uint(out, list_length(expression->fields));
	foreach(cell, expression->fields)
		etl_put_uint(out, ((EtlField *) lfirst(cell))->number);
	etl_put_uint(encoder->identity, expression->definition_id);
}

static void
encode_properties(Encoder *encoder)
{
	EtlShape *shape = encoder->shape;
	ListCell *cell;

	etl_shape_sort_properties(shape);
	etl_put_uint(encoder->content, shape->revision);
	etl_put_uint(encoder->content, shape->kind);
	etl_put_uint(encoder->content, list_length(shape->properties));
	foreach(cell, shape->properties)
	{
		const EtlProperty *property = lfirst(cell);

		etl_property_encode(property, encoder->content, encoder->identity);
		etl_put_uint(encoder->content, property->field != NULL);
		if (property->field != NULL)
			etl_put_uint(encoder->content, property->field->number);
	}
}

/*
 * Appends a shape's stored form to two buffers.  Content and identity are kept apart, so that equal
 * shapes have equal content.  This rebuilds shape->fields and renumbers the fields.
 */
void
etl_shape_encode(EtlShape *shape, StringInfo content, StringInfo identity)
{
	Encoder encoder = {.shape = shape, .content = content, .identity = identity};
	ListCell *cell;

	etl_put_uint(content, shape->revision > 0 ? CONTENT_VERSION_2 : CONTENT_VERSION_1);
	etl_put_uint(content, shape->unstated);
	etl_put_uint(identity, shape->source_scope);
	etl_put_uint(identity, shape->history_scope ^ shape->source_scope);
	etl_put_uint(identity, shape->last_history_id);

	shape->fields = NIL;
	list_fields(&encoder, &shape->root);
	find_mentions(&encoder);
	encode_parts(content, &shape->root);
	encode_children(&encoder, &shape->root);

	etl_put_uint(content, list_length(encoder.with_expression));
	foreach(cell, encoder.with_expression)
	{
		const EtlField *field = lfirst(cell);

		etl_put_uint(content, field->number);
		encode_expression(&encoder, field->expression);
	}

	etl_put_uint(content, list_length(shape->constraints));
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		etl_put_uint(content, constraint->kind);
		etl_put_uint(content, constraint->of_type);
		etl_put_optional_string(content, constraint->name);
		encode_expression(&encoder, &constraint->body);
	}

	etl_put_uint(content, shape->query != NULL);
	if (shape->query != NULL)
		encode_expression(&encoder, shape->query);
	if (shape->revision > 0)
		encode_properties(&encoder);
}
