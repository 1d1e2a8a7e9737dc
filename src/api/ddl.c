/* SQL functions that write DDL.  They execute nothing. */
#include "postgres.h"

#include "authoring/migration.h"
#include "capture/reference.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "model/property.h"
#include "server/call.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

/* Gives a list of EtlDdlSteps as the function's rows. */
static Datum
return_steps(FunctionCallInfo fcinfo, const List *steps)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, steps)
	{
		const EtlDdlStep *step = lfirst(cell);

		etl_rows_add_int(rows, foreach_current_index(cell) + 1);
		etl_rows_add_text(rows, step->subject);
		etl_rows_add_text(rows, etl_step_sql(step));
		etl_rows_add_bool(rows, step->destroys_data);
		etl_rows_add_bool(rows, step->transactional);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

static bool
flag_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	etl_require_arg(fcinfo, n, name);
	return PG_GETARG_BOOL(n);
}

static const char *
local_role(Oid role)
{
	const char *name = GetUserNameFromId(role, true);

	return name != NULL ? etl_name_sql(name) : NULL;
}

/* Returns a request with the four options that all these functions have after two arguments. */
static EtlPlanRequest
request_of(FunctionCallInfo fcinfo)
{
	return (EtlPlanRequest){.dialect = etl_ddl_dialect(etl_text_arg(fcinfo, 2, "dialect")),
							.single_transaction = flag_arg(fcinfo, 3, "single_transaction"),
							.without_owners = flag_arg(fcinfo, 4, "no_owner"),
							.without_privileges = flag_arg(fcinfo, 5, "no_privileges"),
							.local_database = etl_database_identity(),
							.local_role = local_role};
}

/* Returns the texts in an argument that is an array or NULL. */
static List *
texts_arg(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NIL : etl_text_list(PG_GETARG_DATUM(n));
}

/* Returns an array of patterns or names as they are matched. */
static List *
patterns_arg(FunctionCallInfo fcinfo, int n)
{
	List *patterns = texts_arg(fcinfo, n);
	ListCell *cell;

	foreach(cell, patterns)
		lfirst(cell) = pstrdup(etl_pattern_resolve(lfirst(cell)));
	return patterns;
}

/* Returns the observations in an array that are not NULL. */
static List *
observations_arg(FunctionCallInfo fcinfo, int n)
{
	List *observations = NIL;
	ArrayIterator iterator;
	Datum value;
	bool isnull;

	if (PG_ARGISNULL(n))
		return NIL;
	iterator = array_create_iterator(PG_GETARG_ARRAYTYPE_P(n), 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
	{
		if (!isnull)
			observations = lappend(observations, etl_observation_from_datum(value));
	}
	return observations;
}

static bool
is_of_this_database(const List *observations)
{
	ListCell *cell;

	foreach(cell, observations)
	{
		if (OidIsValid(etl_relation_of_scope(etl_observation_shape(lfirst(cell))->source_scope)))
			return true;
	}
	return false;
}

/*
 * etl_schema_ddl(baseline, candidate, ...) returns the steps that make the subject of one
 * observation into that of the other.  It reads no table, so it needs no right.
 */
PG_FUNCTION_INFO_V1(etl_schema_ddl_of_observations);
Datum
etl_schema_ddl_of_observations(PG_FUNCTION_ARGS)
{
	EtlPlanRequest request = request_of(fcinfo);

	if (!PG_ARGISNULL(0))
		request.baseline.observations = list_make1(ETL_GETARG_OBSERVATION(0));
	if (!PG_ARGISNULL(1))
		request.candidate.observations = list_make1(ETL_GETARG_OBSERVATION(1));
	request.is_one_subject = true;
	return return_steps(fcinfo, etl_plan_steps(&request, NULL));
}

/*
 * The same for two arrays of observations.  A lone candidate that is not the one subject which is
 * asked for stands for that subject.
 */
PG_FUNCTION_INFO_V1(etl_schema_ddl_of_sets);
Datum
etl_schema_ddl_of_sets(PG_FUNCTION_ARGS)
{
	EtlPlanRequest request = request_of(fcinfo);
	List *names = texts_arg(fcinfo, 6);

	request.baseline = (EtlPlanSide){observations_arg(fcinfo, 0), patterns_arg(fcinfo, 7)};
	request.candidate = (EtlPlanSide){observations_arg(fcinfo, 1), patterns_arg(fcinfo, 8)};
	request.subjects = patterns_arg(fcinfo, 6);
	request.excluded = texts_arg(fcinfo, 9);

	/* The other side may have this extension elsewhere, but its schema cannot go. */
	if (is_of_this_database(request.baseline.observations))
		request.excluded = lappend(
			request.excluded,
			etl_path_of_name(get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid))));
	request.stand_in = etl_optional_text_arg(fcinfo, 10);
	request.runner = etl_optional_text_arg(fcinfo, 11);
	if (list_length(request.candidate.observations) == 1 && list_length(names) == 1 &&
		strchr(linitial(names), '*') == NULL)
	{
		EtlObservation *lone = linitial(request.candidate.observations);

		if (lone->subject == NULL || etl_observation_shape(lone)->root.children != NIL)
			lone->subject = etl_reference_subject(linitial(names));
	}
	return return_steps(fcinfo, etl_plan_steps(&request, NULL));
}

/* The same for two references or patterns.  It requires the right to read. */
PG_FUNCTION_INFO_V1(etl_schema_ddl_of_references);
Datum
etl_schema_ddl_of_references(PG_FUNCTION_ARGS)
{
	EtlPlanRequest request = request_of(fcinfo);
	const char *baseline = etl_text_arg(fcinfo, 0, "baseline");

	request.subjects = patterns_arg(fcinfo, 6);
	return return_steps(fcinfo,
						etl_migration(request, baseline, etl_text_arg(fcinfo, 1, "candidate")));
}

/* etl_version_ddl(reference, revert, ...) returns the steps that make a version, or revert it. */
PG_FUNCTION_INFO_V1(etl_version_ddl);
Datum
etl_version_ddl(PG_FUNCTION_ARGS)
{
	EtlPlanRequest request = request_of(fcinfo);
	const char *reference = etl_text_arg(fcinfo, 0, "reference");

	return return_steps(fcinfo,
						etl_version_migration(request, reference, flag_arg(fcinfo, 1, "revert")));
}
