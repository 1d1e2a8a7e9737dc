/* The SQL functions that name and submit a release. */
#include "postgres.h"

#include "capture/release_steps.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "compat.h"
#include "inspect/scan.h"
#include "lineage/results.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"

static List *
steps_arg(FunctionCallInfo fcinfo)
{
	EtlJson json;

	etl_require_arg(fcinfo, 0, "steps");
	json = etl_json_parse_jsonb(PG_GETARG_DATUM(0), "release", ERRCODE_INVALID_PARAMETER_VALUE);
	return etl_release_steps_from_json(&json);
}

/* etlantic.release_id(steps) returns the id of a release.  It reads nothing of this database. */
PG_FUNCTION_INFO_V1(etl_release_id);
Datum
etl_release_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(etl_release_request(steps_arg(fcinfo))));
}

static bool
may_read(const char *subject)
{
	return etl_has_right(GetUserId(), ETL_RIGHT_READ, subject);
}

/* Returns whether the caller may create a schema, or lasting objects in one. */
static bool
may_create_subjects(void)
{
	EtlScan scan =
		etl_scan_begin(NamespaceRelationId, InvalidOid, NULL, (EtlOidKey){0}, (EtlOidKey){0});
	bool result = DatumGetBool(DirectFunctionCall2(
		has_database_privilege_id, ObjectIdGetDatum(MyDatabaseId), CStringGetTextDatum("CREATE")));
	Form_pg_namespace row;

	while ((row = etl_scan_next(&scan)) != NULL)
		result |= !isAnyTempNamespace(row->oid) &&
				  etl_schema_aclcheck(row->oid, GetUserId(), ACL_CREATE) == ACLCHECK_OK;
	return result;
}

/*
 * Raises an error unless the caller may read one of the subjects.  It need not be all: dropping
 * one's own table takes others' views along.  Whoever can create subjects may submit new ones.
 */
static void
require_right_to_submit(const List *steps)
{
	const char *known = NULL;
	ListCell *cell;

	foreach(cell, steps)
	{
		const char *subject = ((EtlReleaseStep *) lfirst(cell))->subject;

		if (!etl_subject_has_history(subject))
			continue;
		if (may_read(subject))
			return;
		known = subject;
	}
	if (known != NULL)
		etl_require_right(ETL_RIGHT_READ, known);
	else if (!may_create_subjects())
		etl_require_some_right(ETL_RIGHT_READ);
}

/* Warns of a subject that is in none of the states that the release has for it. */
static void
warn_of_other_state(const List *steps)
{
	EtlMap *fitting = etl_map_create(list_length(steps));
	ListCell *cell;

	foreach(cell, steps)
	{
		const EtlReleaseStep *step = lfirst(cell);
		const EtlVersion *head = etl_version_latest(step->subject);
		EtlHash state = head != NULL ? head->digest : (EtlHash){0};

		if (etl_hash_equal(&state, &step->before) || etl_hash_equal(&state, &step->after))
			etl_map_add(fitting, step->subject);
	}
	foreach(cell, steps)
	{
		const char *subject = ((EtlReleaseStep *) lfirst(cell))->subject;

		if (etl_map_add(fitting, subject) && may_read(subject))
			ereport(WARNING, errmsg("%s is not as it was where the release was checked", subject),
					errdetail("Its steps pass only from a state that was checked, with the same "
							  "owner and privileges."),
					errhint("Check the release against this database."));
	}
}

/* etl_schema_submit(steps) stores a release as a request, and returns its id. */
PG_FUNCTION_INFO_V1(etl_schema_submit);
Datum
etl_schema_submit(PG_FUNCTION_ARGS)
{
	List *steps = steps_arg(fcinfo);
	const char *request = etl_release_request(steps);
	ListCell *cell;

	require_right_to_submit(steps);
	etl_prepare_to_write("etl_schema_submit");
	warn_of_other_state(steps);
	foreach(cell, steps)
	{
		EtlReleaseStep *step = lfirst(cell);

		/* The submitter sees this list. */
		step->consumers = etl_names_to_show(step->subject, etl_step_affected_now(step), NULL);
	}
	etl_release_store(request, steps);
	PG_RETURN_TEXT_P(cstring_to_text(request));
}
