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

typedef struct Slice
{
	int start;
	int length;
} Slice;

static int
compare_slices(const void *left, const void *right, void *base)
{
	const Slice *a = left;
	const Slice *b = right;
	int order =
		memcmp((char *) base + a->start, (char *) base + b->start, Min(a->length, b->length));

	return order != 0 ? order : a->length - b->length;
}

/* Sorts the slices that end the buffer, which must be in order and without gaps. */
static void
sort_tail(StringInfo out, Slice *slices, int count, bool drop_repeats)
{
	StringInfoData sorted;
	int start;

	if (count < 2)
		return;
	start = slices[0].start;
	qsort_arg(slices, count, sizeof(Slice), compare_slices, out->data);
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
	hash = etl_hash(etl_bytes_of(&out));
	pfree(out.data);
	return hash;
}
