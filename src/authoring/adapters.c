/* Registering and removing adapters, and asking what one lacks. */
#include "postgres.h"

#include "capture/reference.h"
#include "contract/adapters.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "server/call.h"
#include "store/installation.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"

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

static void
store_adapter(const char *subject, const EtlAdapter *adapter)
{
	EtlRecord *record = etl_record_create("adapter_log");

	etl_set_text(record, "subject", subject);
	etl_set_text(record, "adapter", adapter->name);
	etl_set_number(record, "since", adapter->since);
	etl_set_text(record, "presents", adapter->presents);
	if (adapter->older != NULL)
		etl_set_bytes(record, "shape", etl_bytes_of_datum(etl_observation_datum(adapter->older)));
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
	const char *problem = etl_adapter_unfitness(relation, subject);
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
	PG_RETURN_TEXT_P(cstring_to_text(adapter->presents));
}

PG_FUNCTION_INFO_V1(etl_adapter_remove);
Datum
etl_adapter_remove(PG_FUNCTION_ARGS)
{
	const char *subject = begin_change(fcinfo, "etl_adapter_remove");
	const char *name = etl_subject_resolve(etl_text_arg(fcinfo, 1, "adapter"));

	if (etl_adapter_named(subject, name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s is not an adapter for %s", name, subject));
	store_adapter(subject, etl_adapter_create(name, NULL, etl_latest_number(subject), NULL));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_adapter_problem);
Datum
etl_adapter_problem(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_canonical(etl_text_arg(fcinfo, 0, "subject"));
	const EtlAdapter *adapter = etl_adapter_named(subject, etl_text_arg(fcinfo, 1, "adapter"));
	EtlObservation *view;
	const char *problem;

	if (adapter == NULL || !etl_holder_may_read(etl_history_reader(), subject, adapter->since) ||
		(problem = etl_adapter_fault(adapter, subject, &view)) == NULL)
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
	foreach(cell, etl_gaps_in(etl_observe_adapter(etl_relation_open(PG_GETARG_OID(1))), older))
	{
		etl_rows_add_text(rows, etl_gap_text(lfirst(cell)));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
