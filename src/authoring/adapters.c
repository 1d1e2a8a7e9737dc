/* Registering and removing adapters. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "capture/reference.h"
#include "contract/adapters.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "store/installation.h"
#include "store/signing.h"

/* The shapes that consumers may still expect, the likeliest first, as adapters without a name. */
static List *
older_shapes(const char *subject)
{
	int32 latest = etl_latest_number(subject);
	int32 earlier = etl_previous_number(subject);
	int32 baseline = etl_baseline_number(subject);
	EtlObservation *live = etl_observe_live(subject);
	EtlObservation *recorded = etl_visible_version(subject, latest);
	EtlObservation *previous = etl_visible_version(subject, earlier);
	EtlObservation *accepted = etl_visible_version(subject, baseline);
	const struct
	{
		int32 version;
		EtlObservation *shape;
	} candidates[] = {
		{baseline, accepted},
		{latest, accepted == NULL || etl_needs_adapter(recorded, live) ||
						 !etl_needs_adapter(accepted, recorded)
					 ? recorded
					 : NULL},
		{earlier, recorded == NULL || etl_needs_adapter(previous, recorded) ? previous : NULL},
		{0, etl_visible_promise(subject)},
	};
	List *shapes = NIL;

	for (size_t i = 0; i < lengthof(candidates); i++)
	{
		if (candidates[i].shape != NULL)
			shapes = lappend(
				shapes, etl_adapter_create(NULL,
										   candidates[i].version > 0
											   ? psprintf("%s@%d", subject, candidates[i].version)
											   : psprintf("%s@contract", subject),
										   latest, etl_without_identity(candidates[i].shape)));
	}
	return shapes;
}

/* Returns the first older shape that the view presents, or raises an error that lists the gaps. */
static EtlAdapter *
choose_shape(const char *subject, const EtlRelation *relation)
{
	List *shapes = older_shapes(subject);
	EtlObservation *view = etl_observe_adapter(relation);
	const EtlAdapter *likeliest;
	ListCell *cell;

	if (shapes == NIL)
		etl_reject_unknown_subject(subject);
	foreach(cell, shapes)
	{
		if (etl_gaps_in(view, ((EtlAdapter *) lfirst(cell))->older) == NIL)
			return lfirst(cell);
	}
	likeliest = linitial(shapes);
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("%s does not present %s", relation->subject, likeliest->presents),
			errdetail("%s", etl_gaps_text(etl_gaps_in(view, likeliest->older))),
			errhint("etl_schema_propose() writes a view that does."));
}

/* Stores a registration or a removal, and records it in the audit log. */
static void
store_adapter(const char *subject, const EtlAdapter *adapter)
{
	etl_adapter_append(subject, adapter);
	etl_store_changed();
	etl_audit(adapter->older != NULL ? "adapter_registered" : "adapter_removed", subject, 0, NULL,
			  etl_detail("adapter", adapter->name, "presents", adapter->presents, NULL));
}

/*
 * Registers a view as an adapter for the first older shape that it presents, and returns the
 * reference to that shape.  Raises an error if it presents none.  The caller has called
 * etl_prepare_to_write().
 */
const char *
etl_register_adapter(const char *subject, const EtlRelation *relation)
{
	const char *problem = etl_adapter_view_problem(relation, subject);
	const EtlAdapter *known;
	EtlAdapter *adapter;

	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot be an adapter for %s", relation->subject, subject),
				errdetail("%s", problem));
	adapter = choose_shape(subject, relation);
	adapter->name = relation->subject;
	known = etl_adapter_named(subject, adapter->name);
	if (known == NULL || known->since != adapter->since ||
		!etl_hash_equal(&known->older->digest, &adapter->older->digest))
		store_adapter(subject, adapter);
	return adapter->presents;
}

/*
 * Removes a registered adapter, or raises an error if there is none by this name.  The caller has
 * called etl_prepare_to_write().
 */
void
etl_remove_adapter(const char *subject, const char *name)
{
	if (etl_adapter_named(subject, name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s is not an adapter for %s", name, subject));
	store_adapter(subject, etl_adapter_create(name, NULL, etl_latest_number(subject), NULL));
}
