/*
 * An adapter is kept by name, so that a migration can rebuild it and a dump can
 * restore it.  What has that name is therefore checked again at each use.
 */
#include "postgres.h"

#include "capture/reference.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "contract/adapters.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "diff/diff.h"
#include "inspect/catalog/catalog.h"
#include "inspect/catalog/scan.h"
#include "miscadmin.h"
#include "model/call.h"
#include "model/map.h"
#include "rewrite/rewriteSupport.h"
#include "store/installation.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define MAX_GAPS_IN_ERROR 10

typedef struct Adapter
{
	const char *name;
	const char *presents; /* a reference */
	int32 since;		  /* the subject's latest version when it was registered */
	EtlObservation *older;
} Adapter;

static Adapter *
make_adapter(const char *name, const char *presents, int32 since, EtlObservation *older)
{
	Adapter *adapter = palloc(sizeof(Adapter));

	*adapter = (Adapter){name, presents, since, older};
	return adapter;
}

/* Newest first.  The latest row of each name counts, and one without a shape removes it. */
static List *
adapters_of(const char *subject)
{
	EtlCursor *cursor = etl_cursor("adapter_log_subject");
	EtlMap *seen = NULL;
	List *adapters = NIL;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, subject);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *name = etl_text_of(record, "adapter");
		void **slot = etl_map_slot(seen != NULL ? seen : (seen = etl_map_create(8)), name);

		if (*slot == NULL && !etl_is_null(record, "shape"))
			adapters = lappend(
				adapters, make_adapter(name, etl_text_of(record, "presents"),
									   (int32) etl_number_of(record, "since"),
									   etl_observation_from_bytes(etl_bytes_in(record, "shape"))));
		*slot = unconstify(char *, name);
	}
	return adapters;
}

static Adapter *
adapter_named(const char *subject, const char *name)
{
	ListCell *cell;

	foreach(cell, adapters_of(subject))
	{
		if (strcmp(((Adapter *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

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

/* Why a relation, which may be NULL, is no adapter whatever its shape; NULL if it can be one. */
static const char *
unfitness(const EtlRelation *view, const char *subject)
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

static EtlObservation *
observe_view(const EtlRelation *view)
{
	EtlShape *shape = etl_inspect_fields(view);

	shape->source_scope = 0;
	return etl_observe_relation(view, shape);
}

/* The fields of the older shape that the view lacks or has with another type, as deviations. */
static List *
gaps_in(EtlObservation *view, EtlObservation *older)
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

static char *
gap_text(const EtlDeviation *gap)
{
	const EtlChange *change = gap->change;

	return change->after == NULL
			   ? psprintf("%s is missing.", change->path)
			   : psprintf("%s is %s, not %s.", change->path, change->after, change->before);
}

static const char *
gaps_text(const List *gaps)
{
	List *lines = NIL;

	for (int i = 0; i < Min(list_length(gaps), MAX_GAPS_IN_ERROR); i++)
		lines = lappend(lines, gap_text(list_nth(gaps, i)));
	return etl_join(lines, " ");
}

/* Why it does not present its shape now; or NULL, and then "view" is what it shows. */
static const char *
problem_of(const Adapter *adapter, const char *subject, EtlObservation **view)
{
	const EtlRelation *relation =
		etl_relation_describe(etl_relation_by_subject(adapter->name), NULL);
	const char *problem = unfitness(relation, subject);
	List *gaps;

	if (problem != NULL)
		return problem;
	*view = observe_view(relation);
	gaps = gaps_in(*view, adapter->older);
	return gaps != NIL ? gaps_text(gaps) : NULL;
}

/* The paths, and "" for the whole, at and below which the view is as the subject was. */
static EtlMap *
presented_paths(EtlObservation *view, EtlObservation *before)
{
	const EtlShape *shape = etl_observation_shape(before);
	EtlMap *paths = etl_map_create(list_length(shape->fields));
	bool *differs = palloc0(list_length(shape->fields));
	List *gaps = gaps_in(view, before);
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
	if (change->kind == ETL_SUBJECT_REMOVED || change->kind == ETL_SUBJECT_RENAMED)
		return etl_map_get(paths, "") != NULL;
	return etl_kind_is_adaptable(change->kind) && change->path != NULL &&
		   etl_map_get(paths, change->path) != NULL;
}

void
etl_adapters_absorb(EtlCase *matter, EtlObservation *before)
{
	ListCell *cell;
	ListCell *item;

	if (before == NULL || matter->findings == NIL)
		return;
	foreach(cell, adapters_of(matter->subject))
	{
		const Adapter *adapter = lfirst(cell);
		EtlObservation *view;
		EtlMap *paths;

		/* Nothing ties a view to an outside source, so it vouches for the next version only. */
		if ((etl_subject_is_uri(matter->subject) &&
			 adapter->since != etl_latest_number(matter->subject)) ||
			problem_of(adapter, matter->subject, &view) != NULL)
			continue;
		paths = presented_paths(view, before);
		foreach(item, matter->findings)
		{
			EtlFinding *finding = lfirst(item);

			if (finding->adapter == NULL && is_absorbed(finding->change, paths))
				finding->adapter = adapter->name;
		}
	}
}

bool
etl_needs_adapter(EtlObservation *older, EtlObservation *newer)
{
	ListCell *cell;

	foreach(cell, older != NULL && newer != NULL ? etl_diff(older, newer)->changes : NIL)
	{
		if (etl_kind_is_adaptable(((EtlChange *) lfirst(cell))->kind))
			return true;
	}
	return false;
}

/* The shapes that consumers may still expect, the likeliest first, as adapters without a name. */
static List *
older_shapes(const char *subject)
{
	int32 latest = etl_latest_number(subject);
	int32 baseline = etl_baseline_number(subject);
	EtlObservation *live = etl_observe_live(subject);
	EtlObservation *recorded = etl_visible_version(subject, latest);
	EtlObservation *previous = etl_visible_version(subject, latest - 1);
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
		{latest - 1, recorded == NULL || etl_needs_adapter(previous, recorded) ? previous : NULL},
		{0, etl_contract_promise(subject)},
	};
	List *shapes = NIL;

	for (size_t i = 0; i < lengthof(candidates); i++)
	{
		if (candidates[i].shape != NULL)
			shapes =
				lappend(shapes, make_adapter(NULL,
											 candidates[i].version > 0
												 ? psprintf("%s@%d", subject, candidates[i].version)
												 : psprintf("%s@contract", subject),
											 latest, etl_without_identity(candidates[i].shape)));
	}
	return shapes;
}

static Adapter *
choose_shape(const char *subject, const EtlRelation *relation)
{
	List *shapes = older_shapes(subject);
	EtlObservation *view = observe_view(relation);
	const Adapter *likeliest;
	ListCell *cell;

	if (shapes == NIL)
		etl_reject_unknown_subject(subject);
	foreach(cell, shapes)
	{
		if (gaps_in(view, ((Adapter *) lfirst(cell))->older) == NIL)
			return lfirst(cell);
	}
	likeliest = linitial(shapes);
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("%s does not present %s", relation->subject, likeliest->presents),
			errdetail("%s", gaps_text(gaps_in(view, likeliest->older))),
			errhint("etl_schema_propose() writes a view that does."));
}

static void
store_adapter(const char *subject, const Adapter *adapter)
{
	EtlRecord *record = etl_record_create("adapter_log");

	etl_set_text(record, "subject", subject);
	etl_set_text(record, "adapter", adapter->name);
	etl_set_number(record, "since", adapter->since);
	etl_set_text(record, "presents", adapter->presents);
	if (adapter->older != NULL)
		etl_set_bytes(
			record, "shape",
			etl_bytes_of_varlena((void *) DatumGetPointer(etl_observation_datum(adapter->older))));
	etl_evidence_append(record);
	etl_store_changed();
	etl_audit(adapter->older != NULL ? "adapter_registered" : "adapter_removed", subject, 0, NULL,
			  etl_detail("adapter", adapter->name, "presents", adapter->presents, NULL));
}

static const char *
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	const char *subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject"));

	etl_require_arg(fcinfo, 1, "adapter");
	etl_require_right(ETL_RIGHT_ADMIN, subject);
	etl_prepare_to_write(function);
	return subject;
}

PG_FUNCTION_INFO_V1(etl_adapter_register);
Datum
etl_adapter_register(PG_FUNCTION_ARGS)
{
	const char *subject = begin_change(fcinfo, "etl_adapter_register");
	const EtlRelation *relation = etl_relation_open(PG_GETARG_OID(1));
	const char *problem = unfitness(relation, subject);
	const Adapter *known;
	Adapter *adapter;

	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot be an adapter for %s", relation->subject, subject),
				errdetail("%s", problem));
	adapter = choose_shape(subject, relation);
	adapter->name = relation->subject;
	known = adapter_named(subject, adapter->name);
	if (known == NULL || known->since != adapter->since ||
		!etl_hash_equal(&known->older->digest, &adapter->older->digest))
		store_adapter(subject, adapter);
	PG_RETURN_TEXT_P(cstring_to_text(adapter->presents));
}

PG_FUNCTION_INFO_V1(etl_adapter_remove);
Datum
etl_adapter_remove(PG_FUNCTION_ARGS)
{
	const char *subject = begin_change(fcinfo, "etl_adapter_remove");
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 1, "adapter"));

	if (adapter_named(subject, name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s is not an adapter for %s", name, subject));
	store_adapter(subject, make_adapter(name, NULL, etl_latest_number(subject), NULL));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_adapter_problem);
Datum
etl_adapter_problem(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_canonical(etl_text_arg(fcinfo, 0, "subject"));
	const Adapter *adapter = adapter_named(subject, etl_text_arg(fcinfo, 1, "adapter"));
	EtlObservation *view;
	const char *problem;

	if (adapter == NULL || !etl_has_right(GetUserId(), ETL_RIGHT_READ, subject) ||
		(problem = problem_of(adapter, subject, &view)) == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

PG_FUNCTION_INFO_V1(etl_adapter_gaps);
Datum
etl_adapter_gaps(PG_FUNCTION_ARGS)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, 0, "reference"));
	EtlObservation *older = etl_reference_observation(&reference);
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	if (older == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" names no schema", reference.text));
	foreach(cell, gaps_in(observe_view(etl_relation_open(PG_GETARG_OID(1))), older))
	{
		etl_rows_add_text(rows, gap_text(lfirst(cell)));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
