/* The SQL functions behind the schema etlantic_redacted. */
#include "postgres.h"

#include "exchange/redacted.h"
#include "miscadmin.h"
#include "store/grants.h"

/*
 * Returns true if grants give the current role the right "redacted" somewhere, and "read"
 * nowhere.
 */
PG_FUNCTION_INFO_V1(etl_reads_masked);
Datum
etl_reads_masked(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_granted_patterns(GetUserId(), ETL_RIGHT_READ) == NIL &&
				   etl_granted_patterns(GetUserId(), ETL_RIGHT_REDACTED) != NIL);
}

/* Returns a mask that the function keeps for all its calls in a query. */
static const EtlMask *
mask_of_query(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		fcinfo->flinfo->fn_extra = etl_mask_create();
		MemoryContextSwitchTo(outer);
	}
	return fcinfo->flinfo->fn_extra;
}

/*
 * etlantic.redacted(source) returns the masked rows of a view.  With references and a limit
 * as further arguments, it returns those of a function.
 */
PG_FUNCTION_INFO_V1(etl_redacted);
Datum
etl_redacted(PG_FUNCTION_ARGS)
{
	const char *source = etl_text_arg(fcinfo, 0, "source");

	if (PG_NARGS() > 1)
		etl_masked_function(etl_rows_begin(fcinfo), source, etl_text_list(PG_GETARG_DATUM(1)),
							PG_GETARG_INT32(2));
	else
		etl_masked_view(etl_rows_begin(fcinfo), source);
	return (Datum) 0;
}

/* etlantic.redacted_of(source, subject) returns one subject's masked rows of a view. */
PG_FUNCTION_INFO_V1(etl_redacted_of);
Datum
etl_redacted_of(PG_FUNCTION_ARGS)
{
	const char *source = etl_text_arg(fcinfo, 0, "source");

	etl_masked_view_of(etl_rows_begin(fcinfo), mask_of_query(fcinfo), source,
					   etl_text_arg(fcinfo, 1, "subject"));
	return (Datum) 0;
}

/* Returns the masked rows of a function, for the subjects that some patterns match. */
PG_FUNCTION_INFO_V1(etl_redacted_matching);
Datum
etl_redacted_matching(PG_FUNCTION_ARGS)
{
	const char *source = etl_text_arg(fcinfo, 0, "source");

	etl_masked_matching(etl_rows_begin(fcinfo), source, etl_text_list(PG_GETARG_DATUM(1)),
						PG_GETARG_INT32(2));
	return (Datum) 0;
}

/*
 * Returns the masked names of the local subjects, or if its argument is true of the imported
 * ones.
 */
PG_FUNCTION_INFO_V1(etl_redacted_subjects);
Datum
etl_redacted_subjects(PG_FUNCTION_ARGS)
{
	etl_masked_subjects(etl_rows_begin(fcinfo), PG_GETARG_BOOL(0));
	return (Datum) 0;
}
