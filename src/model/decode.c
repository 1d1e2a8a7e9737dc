/* Reading a shape's stored form, in one pass that copies no string. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/layout.h"
#include "model/property_forms.h"

/* How many fields in a row may come or go before two shapes are in step again. */
#define LOOK_AHEAD 16

typedef struct Siblings
{
	EtlField *parent;
	int left;
	Ids expected;
} Siblings;

typedef struct Decoder
{
	EtlBytes content;
	EtlBytes identity;
	bool has_ids;
	bool has_properties;
	EtlShape *shape;
	Siblings top;
	List *numbered; /* the fields that are not plain */
} Decoder;

/* Returns the number of children that follow. */
static int
decode_parts(EtlBytes *in, EtlField *field)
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
	return parts & HAS_CHILDREN ? etl_get_count(in) : 0;
}

static inline uint32
decode_id(EtlBytes *in, bool own, uint32 expected)
{
	return own ? (uint32) etl_get_uint(in, PG_UINT32_MAX) : expected;
}

static void
decode_ids(EtlBytes *in, EtlField *field, Ids expected)
{
	uint32 own = (uint32) etl_get_uint(in, ALL_IDS);

	field->source_container = decode_id(in, own & OWN_CONTAINER, expected.source_container);
	field->source_id = decode_id(in, own & OWN_SOURCE_ID, expected.source_id);
	field->history_id = decode_id(in, own & OWN_HISTORY_ID, expected.history_id);
	field->rewrites = decode_id(in, own & OWN_REWRITES, 0);
	field->collation_id = decode_id(in, own & OWN_COLLATION, 0);
}

/* The length of the field that starts here; 0 unless it is plain. */
static inline size_t
plain_length(EtlBytes in)
{
	size_t length = in.length > 0 ? (uint8) in.data[0] : 0;

	return length > 0 && length < in.length ? length + 1 : 0;
}

static inline void
advance(EtlBytes *in, size_t length)
{
	in->data += length;
	in->length -= length;
}

static const EtlField *
decode_field(Decoder *decoder, Siblings *siblings)
{
	EtlField *field = etl_shape_add_field(decoder->shape, siblings->parent, NULL);
	Siblings children = {.parent = field, .expected = ids_of_first_child(decoder->shape)};

	if (decoder->content.length == 0)
		etl_report_damage("A field is missing.");
	if (plain_length(decoder->content) == 0)
		decoder->numbered = lappend(decoder->numbered, field);
	advance(&decoder->content, 1);
	children.left = decode_parts(&decoder->content, field);
	if (decoder->has_ids)
		decode_ids(&decoder->identity, field, siblings->expected);
	siblings->expected = ids_after(field, 1);
	siblings->left--;

	if (children.left > 0)
		check_stack_depth();
	while (children.left > 0)
		decode_field(decoder, &children);
	return field;
}

static EtlField *
decode_field_number(Decoder *decoder)
{
	if (decoder->numbered == NIL)
		etl_report_damage("An expression belongs to a field that does not exist.");
	return list_nth(decoder->numbered,
					(int) etl_get_uint(&decoder->content, list_length(decoder->numbered) - 1));
}

static EtlExpression *
decode_expression(Decoder *decoder)
{
	const char *logical = etl_get_string(&decoder->content);
	const char *printed = etl_get_optional_string(&decoder->content);
	EtlExpression *expression = etl_expression(logical, printed != NULL ? printed : logical);

	for (int left = etl_get_count(&decoder->content); left > 0; left--)
		expression->fields = lappend(expression->fields, decode_field_number(decoder));
	if (decoder->has_ids)
		expression->definition_id = etl_get_uint(&decoder->identity, PG_INT64_MAX);
	return expression;
}

/* Reads up to the first field. */
static Decoder
begin_shape(EtlBytes content, EtlBytes identity)
{
	EtlShape *shape = etl_shape_create();
	bool has_ids = identity.length > 0;
	uint64 version = etl_get_uint(&content, PG_UINT64_MAX);
	int nfields;

	if (version != CONTENT_VERSION_1 && version != CONTENT_VERSION_2)
		etl_report_damage("The shape has a format version that this release does not know.");
	shape->unstated = (uint32) etl_get_uint(&content, ETL_ALL_FACETS);
	nfields = decode_parts(&content, &shape->root);
	if (shape->root.type.kind != ETL_TYPE_STRUCT)
		etl_report_damage("The shape is not a struct.");
	if (has_ids)
	{
		shape->source_scope = etl_get_uint(&identity, PG_UINT64_MAX);
		shape->history_scope = etl_get_uint(&identity, PG_UINT64_MAX) ^ shape->source_scope;
		shape->last_history_id = (uint32) etl_get_uint(&identity, PG_UINT32_MAX);
	}
	return (Decoder){.content = content,
					 .identity = identity,
					 .has_ids = has_ids,
					 .has_properties = version == CONTENT_VERSION_2,
					 .shape = shape,
					 .top = {&shape->root, nfields, ids_of_first_child(shape)}};
}

static void
decode_properties(Decoder *decoder)
{
	EtlBytes *in = &decoder->content;
	EtlShape *shape = decoder->shape;

	shape->revision = (int) etl_get_uint(in, ETL_INSPECTOR_REVISION);
	shape->kind = (EtlSubjectKind) etl_get_uint(in, ETL_OUTSIDE_SUBJECT);
	for (int left = etl_get_count(in); left > 0; left--)
	{
		EtlProperty *property =
			etl_property_decode(in, decoder->has_ids ? &decoder->identity : NULL);

		if (etl_get_uint(in, 1))
			property->field = decode_field_number(decoder);
		shape->properties = lappend(shape->properties, property);
	}
}

static EtlShape *
finish_shape(Decoder *decoder)
{
	EtlBytes *in = &decoder->content;
	EtlShape *shape = decoder->shape;

	while (decoder->top.left > 0)
		decode_field(decoder, &decoder->top);

	for (int left = etl_get_count(in); left > 0; left--)
	{
		EtlField *field = decode_field_number(decoder);

		field->expression = decode_expression(decoder);
	}

	for (int left = etl_get_count(in); left > 0; left--)
	{
		EtlConstraintKind kind = (EtlConstraintKind) etl_get_uint(in, ETL_INDEX);
		bool of_type = etl_get_uint(in, 1);
		const char *name = etl_get_optional_string(in);
		EtlExpression *body = decode_expression(decoder);

		etl_shape_add_constraint(shape, kind, name, *body)->of_type = of_type;
	}

	if (etl_get_uint(in, 1))
		shape->query = decode_expression(decoder);
	if (decoder->has_properties)
		decode_properties(decoder);
	etl_get_end(in);
	etl_get_end(&decoder->identity);
	return shape;
}

/*
 * Returns the shape that is stored in "content", into which its strings point.  An empty "identity"
 * leaves all ids unknown.
 */
EtlShape *
etl_shape_decode(EtlBytes content, EtlBytes identity)
{
	Decoder decoder = begin_shape(content, identity);

	return finish_shape(&decoder);
}

/* The length of the plain field that both start with; 0 if there is none. */
static inline size_t
shared_length(EtlBytes a, EtlBytes b)
{
	size_t length = plain_length(a);

	return length > 0 && length <= b.length && memcmp(a.data, b.data, length) == 0 ? length : 0;
}

/* How many of these fields stand before the wanted one; 0 if it is not near. */
static int
distance_to(const Decoder *wanted, const Decoder *fields)
{
	EtlBytes in = fields->content;

	for (int i = 1; i < Min(fields->top.left, LOOK_AHEAD) && plain_length(in) > 0; i++)
	{
		advance(&in, plain_length(in));
		if (shared_length(wanted->content, in) > 0)
			return i;
	}
	return 0;
}

/* Whether a later field has the ids that are expected of it, if those before it do. */
static inline bool
counts_up(const Decoder *decoder, int distance)
{
	return distance < decoder->top.left &&
		   (!decoder->has_ids || ((size_t) distance < decoder->identity.length &&
								  decoder->identity.data[distance] == 0));
}

static void
skip_fields(Decoder *decoder, const EtlField *last, int count, size_t length)
{
	advance(&decoder->content, length);
	if (decoder->has_ids)
		advance(&decoder->identity, count);
	decoder->top.left -= count;
	decoder->top.expected = ids_after(last, count + 1);
}

static bool
may_be_replaced(const EtlShape *a, const EtlField *x, const EtlShape *b, const EtlField *y)
{
	return (a->source_scope == b->source_scope && x->source_id != y->source_id) ||
		   (a->history_scope == b->history_scope && x->history_id != y->history_id);
}

/* Keeps the first of a run of equal fields, which stands for the run's place. */
static void
abridge_run(Decoder *a, Decoder *b)
{
	const EtlField *x = decode_field(a, &a->top);
	const EtlField *y = decode_field(b, &b->top);
	EtlBytes rest_a = a->content;
	EtlBytes rest_b = b->content;
	int count = 0;
	size_t length;

	if (may_be_replaced(a->shape, x, b->shape, y))
		return;
	while (counts_up(a, count) && counts_up(b, count) &&
		   (length = shared_length(rest_a, rest_b)) > 0)
	{
		count++;
		advance(&rest_a, length);
		advance(&rest_b, length);
	}
	skip_fields(a, x, count, a->content.length - rest_a.length);
	skip_fields(b, y, count, b->content.length - rest_b.length);
}

/*
 * Decodes two observations into "shapes", leaving out most of the top-level fields that are the
 * same in both.  The results have the same differences as the whole shapes, but cannot show a full
 * order of fields.
 */
void
etl_shapes_decode_abridged(const EtlObservation *before, const EtlObservation *after,
						   EtlShape *shapes[2])
{
	Decoder a = begin_shape(before->content, before->identity);
	Decoder b = begin_shape(after->content, after->identity);

	while (a.top.left > 0 && b.top.left > 0)
	{
		int from_a = plain_length(a.content) == 0;
		int from_b = plain_length(b.content) == 0;

		if (shared_length(a.content, b.content) > 0)
		{
			abridge_run(&a, &b);
			continue;
		}
		if (from_a + from_b == 0 && (from_a = distance_to(&b, &a)) == 0 &&
			(from_b = distance_to(&a, &b)) == 0)
			from_a = from_b = 1;
		while (from_a-- > 0)
			decode_field(&a, &a.top);
		while (from_b-- > 0)
			decode_field(&b, &b.top);
	}
	shapes[0] = finish_shape(&a);
	shapes[1] = finish_shape(&b);
}
