/*
 * Types that a writer inferred from the values of one batch.  They are no promise, so they must not
 * make a history forget what it knew: the next batch could then give the column any type.
 */
#include "postgres.h"

#include "diff/diff.h"
#include "diff/lattice.h"
#include "diff/resolve.h"
#include "miscadmin.h"
#include "model/codec.h"
#include "model/format_details.h"

/* Returns whether a field's type is inferred from its values, and another type holds those. */
bool
etl_inferred_type_fits(const EtlField *field, const EtlType *type)
{
	if (field->type.kind == ETL_TYPE_NULL)
		return type->kind != ETL_TYPE_NULL;
	return etl_field_detail(field, ETL_INFERRED_PRECISION) != NULL &&
		   type->kind == ETL_TYPE_DECIMAL &&
		   etl_type_relation(&field->type, type) <= ETL_TYPES_WIDER;
}

/* Gives a field the type of one in another shape, with all that is inside it. */
static void
copy_type(EtlShape *shape, EtlField *field, const EtlField *from)
{
	ListCell *cell;

	check_stack_depth();
	field->type = from->type;
	field->physical_type = from->physical_type;
	field->details = list_copy(from->details);
	foreach(cell, from->children)
	{
		const EtlField *old = lfirst(cell);
		EtlField *child = etl_shape_add_field(shape, field, old->name);

		child->nullability = old->nullability;
		child->comment = old->comment;
		copy_type(shape, child, old);
	}
}

/* Returns false if all of a shape's types are declared, as is usual. */
static bool
has_inferred_type(const EtlShape *shape)
{
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);

		if (field->type.kind == ETL_TYPE_NULL ||
			etl_field_detail(field, ETL_INFERRED_PRECISION) != NULL)
			return true;
	}
	return false;
}

/*
 * Returns a batch's schema in which each inferred type gives way to the previous schema's, if that
 * holds the values.  "previous" may be NULL.  A format with rules of its own declares its types.
 */
EtlObservation *
etl_keep_known_types(EtlObservation *previous, EtlObservation *batch)
{
	EtlProvenance provenance;
	EtlShape *shape;
	EtlMatch *match;
	bool has_kept = false;
	ListCell *cell;

	if (previous == NULL || !has_inferred_type(etl_observation_shape(batch)) ||
		etl_shared_rules(batch->shape, batch->shape) != ETL_GENERAL_RULES ||
		etl_table_format_rules(batch, batch) != ETL_GENERAL_RULES)
		return batch;
	shape = etl_shape_decode(batch->content, batch->identity);
	match = etl_match_shapes(etl_observation_shape(previous), shape);
	foreach(cell, list_copy(shape->fields))
	{
		EtlField *field = lfirst(cell);
		const EtlField *old = etl_predecessor(match, field);

		if (old == NULL || !etl_inferred_type_fits(field, &old->type) ||
			(etl_type_equal(&old->type, &field->type) &&
			 etl_field_detail(old, ETL_INFERRED_PRECISION) != NULL))
			continue;
		copy_type(shape, field, old);
		has_kept = true;
	}
	if (!has_kept)
		return batch;
	provenance = etl_observation_provenance(batch);
	provenance.limitations = etl_append_text(
		provenance.limitations, "Where values gave a field its type, the earlier type is kept.");
	return etl_observe(batch->subject, shape, &provenance);
}
