/*
 * Leaving owners, privileges or secrets out of shapes and changes.  Which attributes those are
 * follows from the descriptions of the properties.
 */
#include "postgres.h"

#include "model/codec.h"
#include "model/object_names.h"
#include "model/object_properties.h"
#include "model/partition.h"
#include "model/property_forms.h"
#include "model/strip.h"

static bool
is_stripped(const EtlAttribute *attribute, EtlStripping stripping)
{
	if (attribute->change == ETL_OWNER_CHANGED || strcmp(attribute->key, "owner") == 0)
		return stripping.no_owner;
	return stripping.no_privileges && (attribute->change == ETL_PRIVILEGE_REVOKED ||
									   attribute->change == ETL_PRIVILEGE_GRANTED);
}

/* Removes from a shape what an EtlStripping leaves out. */
static void
strip(EtlShape *shape, const void *argument)
{
	EtlStripping stripping = *(const EtlStripping *) argument;
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		EtlProperty *property = lfirst(cell);

		if (stripping.no_privileges && (property->kind->added == ETL_PRIVILEGE_GRANTED ||
										property->kind == &etl_member_revocation_property))
			continue;
		for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		{
			if (is_stripped(&property->kind->attributes[i], stripping))
				property->values[i] = NULL;
		}
		kept = lappend(kept, property);
	}
	shape->properties = kept;
}

/*
 * Returns a new observation, after "edit" has had a copy of the shape and of each partition's.  The
 * given one stays as it is.
 */
static EtlObservation *
edited(const EtlObservation *observation, void (*edit)(EtlShape *shape, const void *argument),
	   const void *argument)
{
	EtlProvenance provenance = etl_observation_provenance(observation);
	EtlShape *shape = etl_shape_decode(observation->content, observation->identity);
	EtlObservation *result;
	List *partitions = NIL;
	ListCell *cell;

	edit(shape, argument);
	result = etl_observe(observation->subject, shape, &provenance);
	foreach(cell, etl_observation_partitions(observation))
	{
		const EtlPartition *partition = lfirst(cell);

		shape = etl_partition_shape(partition);
		edit(shape, argument);
		partitions = lappend(partitions, etl_partition_create(partition->name, partition->parent,
															  partition->bound, shape));
	}
	if (etl_observation_states_partitions(observation))
		etl_observation_set_partitions(result, partitions);
	return result;
}

/*
 * Returns an observation without what pg_dump leaves out with --no-owner or --no-privileges.
 * Returns NULL for NULL, and for a subject that is nothing but privileges if those are left out.
 */
EtlObservation *
etl_observation_stripped(EtlObservation *observation, EtlStripping stripping)
{
	if (observation == NULL || (!stripping.no_owner && !stripping.no_privileges))
		return observation;
	if (stripping.no_privileges && observation->subject != NULL &&
		etl_is_only_privileges(observation->subject))
		return NULL;
	return edited(observation, strip, &stripping);
}

/* Puts a text in place of each attribute of a shape that can hold a secret. */
static void
replace_secrets(EtlShape *shape, const void *replacement)
{
	ListCell *cell;

	foreach(cell, shape->properties)
	{
		EtlProperty *property = lfirst(cell);

		for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		{
			if (property->values[i] != NULL && (property->kind->attributes[i].flags & ETL_SECRET))
				property->values[i] = replacement;
		}
	}
}

/* Returns an observation with a text in place of each secret.  Its hashes are of what is left. */
EtlObservation *
etl_observation_without_secrets(EtlObservation *observation, const char *replacement)
{
	if (etl_observation_shape(observation)->revision == 0)
		return observation;
	return edited(observation, replace_secrets, replacement);
}

/*
 * Returns one side of a change with a text in place of each attribute that can hold a secret.  A
 * kind of property that is not known is all secret.  The value may be NULL.
 */
const EtlValue *
etl_value_without_secrets(const EtlValue *value, const char *replacement)
{
	const EtlPropertyKind *kind;
	EtlValue copy;

	if (value == NULL || value->kind != ETL_VALUE_PROPERTY)
		return value;
	kind = etl_property_kind_named(value->text);
	copy = *value;
	copy.fields = list_copy(value->fields);
	for (int i = 0; i + 1 < list_length(copy.fields); i += 2)
	{
		const EtlAttribute *attribute =
			kind != NULL ? etl_attribute_named(kind, list_nth(copy.fields, i)) : NULL;

		if (attribute == NULL || (attribute->flags & ETL_SECRET))
			lfirst(list_nth_cell(copy.fields, i + 1)) = unconstify(char *, replacement);
	}
	return etl_value_create(copy);
}

/* Returns copies of changes without their secrets, for the tables that pruning leaves alone. */
List *
etl_changes_without_secrets(const List *changes)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, changes)
	{
		EtlChange *copy = palloc(sizeof(EtlChange));

		*copy = *(const EtlChange *) lfirst(cell);
		copy->before = etl_value_without_secrets(copy->before, ETL_NOT_SHOWN);
		copy->after = etl_value_without_secrets(copy->after, ETL_NOT_SHOWN);
		copies = lappend(copies, copy);
	}
	return copies;
}
