/*
 * A shape's stored form.
 *
 * content:    version, unstated facets, the root field, the fields' expressions,
 *             the constraints, the view's query
 * field:      type kind, a mask of the parts that follow, those parts, children
 * expression: logical text, printed text if it differs, indexes of its fields
 * identity:   the scopes; then ids in the order of the fields, then of the
 *             expressions
 *
 * The digest is the SHA-256 of the content, so a shape has exactly one
 * encoding.  Decoding is one pass that copies no string.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/codec.h"

#define CONTENT_VERSION 1

/* The first seven fit the mask's first byte, and are the ones that most fields use. */
enum
{
	HAS_NAME = 1 << 0,
	HAS_SIZE = 1 << 1,
	HAS_SCALE = 1 << 2,
	HAS_PHYSICAL_TYPE = 1 << 3,
	HAS_NULLABILITY = 1 << 4,
	HAS_CHILDREN = 1 << 5,
	HAS_COMMENT = 1 << 6,
	HAS_TYPE_NAME = 1 << 7,
	HAS_LABELS = 1 << 8,
	HAS_GENERATION = 1 << 9,
	HAS_COLLATION = 1 << 10,
	HAS_ENCODING = 1 << 11,
	HAS_ALIASES = 1 << 12,
	HAS_DETAILS = 1 << 13,
	ALL_PARTS = (1 << 14) - 1
};

/* Ids mostly count up among siblings; a field says which of its own do not. */
enum
{
	OWN_CONTAINER = 1 << 0,
	OWN_SOURCE_ID = 1 << 1,
	OWN_HISTORY_ID = 1 << 2,
	OWN_REWRITES = 1 << 3,
	OWN_COLLATION = 1 << 4,
	ALL_IDS = (1 << 5) - 1
};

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

/* Also renumbers the fields in the order written, whatever order they were added in. */
static void
encode_field(StringInfo out, EtlShape *shape, EtlField *field)
{
	uint32 parts = parts_of(field);
	ListCell *cell;

	check_stack_depth();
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
	foreach(cell, field->children)
	{
		EtlField *child = lfirst(cell);

		child->index = list_length(shape->fields);
		shape->fields = lappend(shape->fields, child);
		encode_field(out, shape, child);
	}
}

static void
decode_field(EtlBytes *in, EtlShape *shape, EtlField *field)
{
	uint32 parts;

	field->type.kind = (EtlTypeKind) etl_get_uint(in, ETL_LAST_TYPE_KIND);
	parts = (uint32) etl_get_uint(in, ALL_PARTS);
	if (parts & HAS_NAME)
		field->name = etl_get_string(in);
	if (parts & HAS_SIZE)
		field->type.size = (int32) etl_get_int(in);
	if (parts & HAS_SCALE)
		field->type.scale = (int32) etl_get_int(in);
	if (parts & HAS_PHYSICAL_TYPE)
		field->physical_type = etl_get_string(in);
	if (parts & HAS_NULLABILITY)
		field->nullability = (EtlNullability) etl_get_uint(in, ETL_NULLABILITY_UNSTATED);
	if (parts & HAS_COMMENT)
		field->comment = etl_get_string(in);
	if (parts & HAS_TYPE_NAME)
		field->type.name = etl_get_string(in);
	if (parts & HAS_LABELS)
		field->type.labels = etl_get_strings(in);
	if (parts & HAS_GENERATION)
		field->generation = (EtlGeneration) etl_get_uint(in, ETL_GENERATED_VIRTUAL);
	if (parts & HAS_COLLATION)
		field->collation = etl_get_string(in);
	if (parts & HAS_ENCODING)
		field->encoding = etl_get_string(in);
	if (parts & HAS_ALIASES)
		field->aliases = etl_get_strings(in);
	if (parts & HAS_DETAILS)
		field->details = etl_get_strings(in);
	if (list_length(field->details) % 2 != 0)
		etl_report_damage("A detail has no value.");
	if (!(parts & HAS_CHILDREN))
		return;
	check_stack_depth();
	for (int left = etl_get_count(in); left > 0; left--)
		decode_field(in, shape, etl_shape_add_field(shape, field, NULL));
}

static void
encode_expression(StringInfo out, StringInfo identity, const EtlExpression *expression)
{
	bool printed_alike = strcmp(expression->logical, expression->printed) == 0;
	ListCell *cell;

	etl_put_string(out, expression->logical);
	etl_put_optional_string(out, printed_alike ? NULL : expression->printed);
	etl_put_uint(out, list_length(expression->fields));
	foreach(cell, expression->fields)
		etl_put_uint(out, ((EtlField *) lfirst(cell))->index);
	etl_put_uint(identity, expression->definition_id);
}

static EtlField *
decode_field_index(EtlBytes *in, const EtlShape *shape)
{
	if (shape->fields == NIL)
		etl_report_damage("An expression belongs to a field that does not exist.");
	return list_nth(shape->fields, (int) etl_get_uint(in, list_length(shape->fields) - 1));
}

static EtlExpression *
decode_expression(EtlBytes *in, EtlBytes *identity, const EtlShape *shape)
{
	const char *logical = etl_get_string(in);
	const char *printed = etl_get_optional_string(in);
	EtlExpression *expression = etl_expression(logical, printed != NULL ? printed : logical);

	for (int left = etl_get_count(in); left > 0; left--)
		expression->fields = lappend(expression->fields, decode_field_index(in, shape));
	if (identity->length > 0)
		expression->definition_id = etl_get_uint(identity, PG_INT64_MAX);
	return expression;
}

typedef struct Ids
{
	uint32 source_container;
	uint32 source_id;
	uint32 history_id;
} Ids;

/* The ids that a field has if it simply follows the one before it. */
static inline Ids
expected_ids(const EtlShape *shape, const EtlField *field)
{
	const EtlField *before =
		field->position > 1 ? list_nth(field->parent->children, field->position - 2) : NULL;

	if (before == NULL)
		return (Ids){.source_id = shape->source_scope != 0,
					 .history_id = shape->history_scope != 0};
	return (Ids){.source_container = before->source_container,
				 .source_id = before->source_id + (before->source_id != 0),
				 .history_id = before->history_id + (before->history_id != 0)};
}

static void
encode_ids(StringInfo out, const EtlShape *shape)
{
	ListCell *cell;

	etl_put_uint(out, shape->source_scope);
	etl_put_uint(out, shape->history_scope ^ shape->source_scope);
	etl_put_uint(out, shape->last_history_id);
	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);
		Ids expected = expected_ids(shape, field);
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
}

static inline uint32
decode_id(EtlBytes *in, bool own, uint32 expected)
{
	return own ? (uint32) etl_get_uint(in, PG_UINT32_MAX) : expected;
}

static void
decode_ids(EtlBytes *in, EtlShape *shape)
{
	ListCell *cell;

	shape->source_scope = etl_get_uint(in, PG_UINT64_MAX);
	shape->history_scope = etl_get_uint(in, PG_UINT64_MAX) ^ shape->source_scope;
	shape->last_history_id = (uint32) etl_get_uint(in, PG_UINT32_MAX);
	foreach(cell, shape->fields)
	{
		EtlField *field = lfirst(cell);
		Ids expected = expected_ids(shape, field);
		uint32 own = (uint32) etl_get_uint(in, ALL_IDS);

		field->source_container = decode_id(in, own & OWN_CONTAINER, expected.source_container);
		field->source_id = decode_id(in, own & OWN_SOURCE_ID, expected.source_id);
		field->history_id = decode_id(in, own & OWN_HISTORY_ID, expected.history_id);
		field->rewrites = decode_id(in, own & OWN_REWRITES, 0);
		field->collation_id = decode_id(in, own & OWN_COLLATION, 0);
	}
}

void
etl_shape_encode(EtlShape *shape, StringInfo content, StringInfo identity)
{
	int nexpressions = 0;
	ListCell *cell;

	etl_put_uint(content, CONTENT_VERSION);
	etl_put_uint(content, shape->unstated);
	shape->fields = NIL;
	encode_field(content, shape, &shape->root);
	encode_ids(identity, shape);

	foreach(cell, shape->fields)
		nexpressions += ((EtlField *) lfirst(cell))->expression != NULL;
	etl_put_uint(content, nexpressions);
	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);

		if (field->expression == NULL)
			continue;
		etl_put_uint(content, field->index);
		encode_expression(content, identity, field->expression);
	}

	etl_put_uint(content, list_length(shape->constraints));
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);

		etl_put_uint(content, constraint->kind);
		etl_put_uint(content, constraint->of_type);
		etl_put_optional_string(content, constraint->name);
		encode_expression(content, identity, &constraint->body);
	}

	etl_put_uint(content, shape->query != NULL);
	if (shape->query != NULL)
		encode_expression(content, identity, shape->query);
}

EtlShape *
etl_shape_decode(EtlBytes content, EtlBytes identity)
{
	EtlShape *shape = etl_shape_create();

	if (etl_get_uint(&content, PG_UINT64_MAX) != CONTENT_VERSION)
		etl_report_damage("The shape has a format version that this release does not know.");
	shape->unstated = (uint32) etl_get_uint(&content, ETL_ALL_FACETS);
	decode_field(&content, shape, &shape->root);
	if (shape->root.type.kind != ETL_TYPE_STRUCT)
		etl_report_damage("The shape is not a struct.");
	if (identity.length > 0)
		decode_ids(&identity, shape);

	for (int left = etl_get_count(&content); left > 0; left--)
	{
		EtlField *field = decode_field_index(&content, shape);

		field->expression = decode_expression(&content, &identity, shape);
	}

	for (int left = etl_get_count(&content); left > 0; left--)
	{
		EtlConstraintKind kind = (EtlConstraintKind) etl_get_uint(&content, ETL_INDEX);
		bool of_type = etl_get_uint(&content, 1);
		const char *name = etl_get_optional_string(&content);
		EtlExpression *body = decode_expression(&content, &identity, shape);

		etl_shape_add_constraint(shape, kind, name, *body)->of_type = of_type;
	}

	if (etl_get_uint(&content, 1))
		shape->query = decode_expression(&content, &identity, shape);
	etl_get_end(&content);
	etl_get_end(&identity);
	return shape;
}
