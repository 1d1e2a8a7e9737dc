/* The SQL functions that register, remove and check adapters. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "capture/reference.h"
#include "contract/adapters.h"
#include "server/call.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"

/* Checks the arguments and the admin right, prepares to write, and returns the subject. */
static const char *
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	const char *subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject"));

	etl_require_arg(fcinfo, 1, "adapter");
	etl_require_right(ETL_RIGHT_ADMIN, subject);
	etl_prepare_to_write(function);
	return subject;
}

/*
 * Registers a view as an adapter for a subject, and returns the reference to the shape that it
 * presents.
 */
PG_FUNCTION_INFO_V1(etl_adapter_register);
Datum
etl_adapter_register(PG_FUNCTION_ARGS)
{
	const char *subject = begin_change(fcinfo, "etl_adapter_register");

	PG_RETURN_TEXT_P(
		cstring_to_text(etl_register_adapter(subject, etl_relation_open(PG_GETARG_OID(1)))));
}

/* Ends a view's registration as an adapter for a subject. */
PG_FUNCTION_INFO_V1(etl_adapter_remove);
Datum
etl_adapter_remove(PG_FUNCTION_ARGS)
{
	const char *subject = begin_change(fcinfo, "etl_adapter_remove");

	etl_remove_adapter(subject, etl_subject_resolve(etl_text_arg(fcinfo, 1, "adapter")));
	PG_RETURN_VOID();
}

/*
 * Returns why a registered adapter no longer presents its shape.  Returns null if it does, or the
 * caller may not know of it.
 */
PG_FUNCTION_INFO_V1(etl_adapter_problem);
Datum
etl_adapter_problem(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_canonical(etl_text_arg(fcinfo, 0, "subject"));
	const EtlAdapter *adapter = etl_adapter_named(subject, etl_text_arg(fcinfo, 1, "adapter"));
	EtlObservation *view;
	const char *problem;

	if (adapter == NULL || !etl_holder_may_read(etl_history_reader(), subject, adapter->since) ||
		(problem = etl_adapter_current_problem(adapter, subject, &view)) == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem));
}

/* Returns a sentence for each field of a referenced schema that a view does not present. */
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
