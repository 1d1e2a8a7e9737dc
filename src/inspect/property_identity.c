/* Finding the ids of recorded properties again, by name. */
#include "postgres.h"

#include "inspect/property_identity.h"
#include "model/map.h"
#include "model/relation_properties.h"

static const char *
key_of(const EtlProperty *property)
{
	return psprintf("%s %s", property->kind->word, property->name ? property->name : "");
}

/* Clears the ids in a shape if they are another database's, and marks it as this one's. */
static void
forget_foreign_ids(EtlShape *recorded, const EtlShape *live)
{
	EtlProperty *owner = etl_shape_property(recorded, &etl_owner_property);
	const EtlProperty *live_owner = etl_shape_property(live, &etl_owner_property);
	ListCell *cell;

	if (owner == NULL || live_owner == NULL || owner->id == live_owner->id)
		return;
	foreach(cell, recorded->properties)
	{
		EtlProperty *property = lfirst(cell);

		if (property->kind != &etl_operations_property)
			property->definition_id = property->id = 0;
	}
	owner->id = live_owner->id;
}

/*
 * Gives the properties of "recorded" the ids of their namesakes in "live" that are older than this
 * transaction.  A difference in what they mention is then known to come from a rename.  It does for
 * properties what etl_rebind_expressions() does, and is to be called where that is.
 */
void
etl_rebind_properties(EtlShape *recorded, const EtlShape *live)
{
	EtlMap *older = etl_map_create(list_length(live->properties));
	ListCell *cell;

	forget_foreign_ids(recorded, live);
	foreach(cell, live->properties)
	{
		const EtlProperty *property = lfirst(cell);

		if (property->predates_transaction && property->field == NULL)
			*etl_map_slot(older, key_of(property)) = lfirst(cell);
	}
	foreach(cell, recorded->properties)
	{
		EtlProperty *property = lfirst(cell);
		const EtlProperty *namesake =
			property->field == NULL ? etl_map_get(older, key_of(property)) : NULL;

		if (namesake != NULL)
		{
			property->id = namesake->id;
			property->definition_id = namesake->definition_id;
		}
	}
}
