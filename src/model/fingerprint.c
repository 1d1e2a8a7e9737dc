/*
 * The fingerprint: SHA-256 over a shape's logical layer.
 *
 * Members of a struct, and constraints, are written one after another and then
 * sorted by their bytes, which takes order out.  Constraints form a set: a
 * second index that enforces the same rule changes nothing.
 *
 * Any change to these bytes needs a new prefix in place of "v1".
 */
#include "postgres.h"

#include "miscadmin.h"
#include "model/codec.h"
#include "model/property.h"
#include "port/pg_bswap.h"

typedef struct Slice
{
	int start;
	int length;
	uint64 head[2]; /* its first bytes as big-endian numbers, which settle most comparisons */
} Slice;

static inline int
compare_slices(const Slice *a, const Slice *b, const char *base)
{
	int order;

	if (a->head[0] != b->head[0])
		return a->head[0] < b->head[0] ? -1 : 1;
	if (a->head[1] != b->head[1])
		return a->head[1] < b->head[1] ? -1 : 1;
	order = memcmp(base + a->start, base + b->start, Min(a->length, b->length));
	return order != 0 ? order : a->length - b->length;
}

#define ST_SORT sort_slices
#define ST_ELEMENT_TYPE Slice
#define ST_COMPARE(a, b, base) compare_slices(a, b, base)
#define ST_COMPARE_ARG_TYPE char
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Sorts the slices that end the buffer, which must be in order and without gaps. */
static void
sort_tail(StringInfo out, Slice *slices, int count, bool drop_repeats)
{
	StringInfoData sorted;
	int start;

	if (count < 2)
		return;
	start = slices[0].start;
	for (Slice *slice = slices; slice < slices + count; slice++)
	{
		memcpy(slice->head, out->data + slice->start,
			   Min((size_t) slice->length, sizeof(slice->head)));
		slice->head[0] = pg_ntoh64(slice->head[0]);
		slice->head[1] = pg_ntoh64(slice->head[1]);
	}
	sort_slices(slices, count, out->data);
	initStringInfo(&sorted);
	for (int i = 0; i < count; i++)
	{
		if (!drop_repeats || i == 0 || compare_slices(&slices[i - 1], &slices[i], out->data) != 0)
			appendBinaryStringInfoNT(&sorted, out->data + slices[i].start, slices[i].length);
	}
	out->len = start;
	appendBinaryStringInfoNT(out, sorted.data, sorted.len);
	pfree(sorted.data);
}

static void
put_expression(StringInfo out, const EtlExpression *expression)
{
	ListCell *cell;

	etl_put_optional_string(out, expression != NULL ? expression->logical : NULL);
	if (expression == NULL)
		return;
	etl_put_uint(out, list_length(expression->fields));
	foreach(cell, expression->fields)
		etl_put_string(out, etl_field_path(lfirst(cell)));
}

static void
put_field(StringInfo out, const EtlField *field)
{
	Slice *slices;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	etl_put_optional_string(out, field->name);
	etl_put_uint(out, field->type.kind);
	etl_put_int(out, field->type.size);
	etl_put_int(out, field->type.scale);
	etl_put_optional_string(out, field->type.name);
	etl_put_strings(out, field->type.labels);
	etl_put_uint(out, field->nullability == ETL_NOT_NULL);
	etl_put_uint(out, field->generation);
	put_expression(out, field->expression);
	etl_put_optional_string(out, field->collation);
	etl_put_optional_string(out, field->encoding);
	etl_put_uint(out, list_length(field->children));
	if (field->children == NIL)
		return;

	slices = palloc(sizeof(Slice) * list_length(field->children));
	foreach(cell, field->children)
	{
		int start = out->len;

		put_field(out, lfirst(cell));
		slices[foreach_current_index(cell)] = (Slice){start, out->len - start};
	}
	if (etl_type_nesting(&field->type) == ETL_HAS_MEMBERS)
		sort_tail(out, slices, list_length(field->children), false);
	pfree(slices);
}

/* Appends the attributes that define a subject.  A table has none, so its fingerprint is as ever.
 */
static void
put_logical_attributes(StringInfo out, const EtlProperty *property)
{
	const EtlAttribute *attributes = property->kind->attributes;

	for (int i = 0; attributes[i].key != NULL; i++)
	{
		if ((attributes[i].flags & ETL_LOGICAL) == 0 || property->values[i] == NULL)
			continue;
		etl_put_string(out, property->kind->word);
		etl_put_optional_string(out, property->name);
		etl_put_string(out, attributes[i].key);
		etl_put_string(out, property->values[i]);
	}
}

/*
 * Returns the hash of a shape's logical layer, which leaves out order, physical types, names of
 * constraints and plain indexes.
 */
EtlHash
etl_shape_fingerprint(const EtlShape *shape)
{
	Slice *slices = palloc(sizeof(Slice) * list_length(shape->constraints));
	int count = 0;
	StringInfoData out;
	ListCell *cell;
	EtlHash hash;

	initStringInfo(&out);
	put_field(&out, &shape->root);
	foreach(cell, shape->constraints)
	{
		const EtlConstraint *constraint = lfirst(cell);
		int start = out.len;

		if (constraint->kind == ETL_INDEX)
			continue;
		etl_put_uint(&out, constraint->kind);
		put_expression(&out, &constraint->body);
		slices[count++] = (Slice){start, out.len - start};
	}
	sort_tail(&out, slices, count, true);
	foreach(cell, shape->properties)
		put_logical_attributes(&out, lfirst(cell));
	hash = etl_hash(etl_bytes_of(&out));
	pfree(out.data);
	return hash;
}
