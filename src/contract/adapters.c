/*
 * An adapter is kept by name, so that a migration can rebuild it and a dump can
 * restore it.  What has that name is therefore checked again at each use.
 */
#include "postgres.h"

#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "contract/adapters.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "diff/diff.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/map.h"
#include "rewrite/rewriteSupport.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define MAX_GAPS_IN_ERROR 10

/* Whether the view's query reads the relation, itself or through other views. */
static bool
reads(Oid view, Oid relid)
{
	List *reached = list_make1_oid(view);

	for (int i = 0; i < list_length(reached); i++)
	{
		Oid rule = GetSysCacheOid2(RULERELNAME, Anum_pg_rewrite_oid,
								   ObjectIdGetDatum(list_nth_oid(reached, i)),
								   CStringGetDatum(ViewSelectRuleName));
		Form_pg_depend row;
		EtlScan scan;

		CHECK_FOR_INTERRUPTS();
		if (!OidIsValid(rule))
			continue;
		scan = etl_scan_begin(DependRelationId, DependDependerIndexId, NULL,
							  (EtlOidKey){Anum_pg_depend_classid, RewriteRelationId},
							  (EtlOidKey){Anum_pg_depend_objid, rule});
		while ((row = etl_scan_next(&scan)) != NULL)
		{
			if (row->refclassid == RelationRelationId)
				reached = list_append_unique_oid(reached, row->refobjid);
		}
	}
	return view != relid && list_member_oid(reached, relid);
}

/*
 * Returns a sentence on why a relation cannot be an adapter for the subject whatever its shape, or
 * NULL if it can.  "view" is NULL for one that does not exist.
 */
const char *
etl_adapter_view_problem(const EtlRelation *view, const char *subject)
{
	Oid relid = etl_relation_by_subject(subject);

	if (view == NULL)
		return "It does not exist.";
	if (view->kind != RELKIND_VIEW || view->persistence == RELPERSISTENCE_TEMP)
		return "It is not a permanent view.";
	if (OidIsValid(relid) && !reads(view->relid, relid))
		return psprintf("It does not read %s.", subject);
	return NULL;
}

/* Returns the fields of a view as an observation that matches others by name alone. */
EtlObservation *
etl_observe_adapter(const EtlRelation *view)
{
	EtlShape *shape = etl_inspect_fields(view);

	shape->source_scope = 0;
	return etl_observe_relation(view, shape);
}

/*
 * Returns a deviation for each field of the older shape that the view lacks or has with another
 * type.
 */
List *
etl_gaps_in(EtlObservation *view, EtlObservation *older)
{
	List *gaps = NIL;
	ListCell *cell;

	foreach(cell, etl_compare(older, view)->deviations)
	{
		if (etl_breaks_form(lfirst(cell)))
			gaps = lappend(gaps, lfirst(cell));
	}
	return gaps;
}

/* Returns a sentence for one deviation that etl_gaps_in() gave. */
char *
etl_gap_text(const EtlDeviation *gap)
{
	const EtlChange *change = gap->change;

	Assert(etl_breaks_form(gap) && change->path != NULL);
	return change->after == NULL
			   ? psprintf("%s is missing.", change->path)
			   : psprintf("%s is %s, not %s.", change->path, etl_value_display(change->after),
						  etl_value_display(change->before));
}

/* Returns the sentences for the first few gaps, as the detail of an error. */
const char *
etl_gaps_text(const List *gaps)
{
	List *lines = NIL;

	for (int i = 0; i < Min(list_length(gaps), MAX_GAPS_IN_ERROR); i++)
		lines = lappend(lines, etl_gap_text(list_nth(gaps, i)));
	return etl_join(lines, " ");
}

/*
 * Returns why a registered adapter does not present its shape now.  Returns NULL if it does, and
 * then *view is what it shows.
 */
const char *
etl_adapter_current_problem(const EtlAdapter *adapter, const char *subject, EtlObservation **view)
{
	const EtlRelation *relation = etl_relation_named(adapter->name);
	const char *problem = etl_adapter_view_problem(relation, subject);
	List *gaps;

	if (problem != NULL)
		return problem;
	*view = etl_observe_adapter(relation);
	gaps = etl_gaps_in(*view, adapter->older);
	return gaps != NIL ? etl_gaps_text(gaps) : NULL;
}

/* The paths, and "" for the whole, at and below which the view is as the subject was. */
static EtlMap *
presented_paths(EtlObservation *view, EtlObservation *before)
{
	const EtlShape *shape = etl_observation_shape(before);
	EtlMap *paths = etl_map_create(list_length(shape->fields));
	bool *differs = palloc0(list_length(shape->fields));
	List *gaps = etl_gaps_in(view, before);
	const EtlMatch *match = etl_match_shapes(shape, etl_observation_shape(view));
	ListCell *cell;

	foreach(cell, gaps)
	{
		for (const EtlField *at = ((EtlDeviation *) lfirst(cell))->promised; at->parent != NULL;
			 at = at->parent)
			differs[at->index] = true;
	}
	foreach(cell, shape->fields)
	{
		EtlField *field = lfirst(cell);

		if (!differs[field->index] && etl_successor(match, field) != NULL)
			*etl_map_slot(paths, etl_field_path(field)) = field;
	}
	*etl_map_slot(paths, "") = gaps == NIL ? view : NULL;
	return paths;
}

static bool
is_absorbed(const EtlChange *change, EtlMap *paths)
{
	if (etl_kind_is(change->kind, ETL_KIND_VACATES_SUBJECT))
		return etl_map_get(paths, "") != NULL;
	return etl_kind_is(change->kind, ETL_KIND_ADAPTABLE) && change->path != NULL &&
		   etl_map_get(paths, change->path) != NULL;
}

/*
 * Sets the adapter of each finding that a registered one absorbs.  "before" is the subject before
 * the changes, and may be NULL.  This is safe just before commit.
 */
void
etl_adapters_absorb(EtlEvaluation *evaluation, EtlObservation *before)
{
	ListCell *cell;
	ListCell *item;

	if (before == NULL || evaluation->findings == NIL)
		return;
	foreach(cell, etl_adapters_of(evaluation->subject))
	{
		const EtlAdapter *adapter = lfirst(cell);
		EtlObservation *view;
		EtlMap *paths;

		/* Nothing ties a view to an outside source, so it vouches for the next version only. */
		if ((etl_subject_is_uri(evaluation->subject) &&
			 adapter->since != etl_latest_number(evaluation->subject)) ||
			etl_adapter_current_problem(adapter, evaluation->subject, &view) != NULL)
			continue;
		paths = presented_paths(view, before);
		foreach(item, evaluation->findings)
		{
			EtlFinding *finding = lfirst(item);

			if (finding->adapter == NULL && is_absorbed(finding->change, paths))
				finding->adapter = adapter->name;
		}
	}
}

/*
 * Returns whether a reader of the older shape needs an adapter for the newer one; false if either
 * is NULL.
 */
bool
etl_needs_adapter(EtlObservation *older, EtlObservation *newer)
{
	ListCell *cell;

	if (older == NULL || newer == NULL)
		return false;
	foreach(cell, etl_diff(older, newer)->changes)
	{
		if (etl_kind_is(((EtlChange *) lfirst(cell))->kind, ETL_KIND_ADAPTABLE))
			return true;
	}
	return false;
}
