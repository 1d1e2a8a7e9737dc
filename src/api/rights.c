/* The SQL functions that give and revoke rights, and those that row security calls. */
#include "postgres.h"

#include "miscadmin.h"
#include "server/call.h"
#include "store/privileges.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

/*
 * Returns the grant that the arguments describe, once the caller is known to be allowed to
 * change it.
 */
static EtlGrant
grant_of_call(FunctionCallInfo fcinfo, const char *function)
{
	const char *role = etl_text_arg(fcinfo, 0, "role");
	EtlGrant grant = {
		.right = (EtlRight) etl_word_require(&etl_rights, etl_text_arg(fcinfo, 1, "right")),
		.subjects = etl_pattern_canonical(etl_text_arg(fcinfo, 2, "subjects"))};

	etl_require_right_over(ETL_RIGHT_ADMIN, grant.subjects);
	grant.grantee = etl_role(get_role_oid(role, false));
	etl_prepare_to_write(function);
	return grant;
}

/* etl_grant(role, right, subjects) gives a role a right over a pattern, and its privileges. */
PG_FUNCTION_INFO_V1(etl_grant);
Datum
etl_grant(PG_FUNCTION_ARGS)
{
	EtlGrant grant = grant_of_call(fcinfo, "etl_grant");

	etl_grant_add(&grant);
	etl_grant_privileges(&grant, get_func_namespace(fcinfo->flinfo->fn_oid));
	PG_RETURN_VOID();
}

/* etl_revoke(role, right, subjects) takes back a role's grants of a right within a pattern. */
PG_FUNCTION_INFO_V1(etl_revoke);
Datum
etl_revoke(PG_FUNCTION_ARGS)
{
	EtlGrant grant = grant_of_call(fcinfo, "etl_revoke");

	etl_grants_revoke(&grant);
	PG_RETURN_VOID();
}

/*
 * etlantic.holds(right, subjects) returns true if a grant gives the current role the right
 * over a whole pattern.
 */
PG_FUNCTION_INFO_V1(etl_holds);
Datum
etl_holds(PG_FUNCTION_ARGS)
{
	EtlRight right = (EtlRight) etl_word_require(&etl_rights, etl_text_arg(fcinfo, 0, "right"));

	PG_RETURN_BOOL(etl_has_right_over(GetUserId(), right, etl_text_arg(fcinfo, 1, "subjects")));
}

/*
 * etlantic.readable(subject, version, owner) returns true if the current role may see a
 * version.  A null version is the latest, and a null owner is looked up.
 */
PG_FUNCTION_INFO_V1(etl_readable);
Datum
etl_readable(PG_FUNCTION_ARGS)
{
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);

	if (PG_ARGISNULL(0) || etl_may_read_all(reader))
		PG_RETURN_BOOL(!PG_ARGISNULL(0));
	PG_RETURN_BOOL(etl_may_read(
		reader, text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_ARGISNULL(1) ? 0 : PG_GETARG_INT32(1),
		PG_ARGISNULL(2) ? InvalidOid : etl_role_ids(PG_GETARG_DATUM(2)).oid));
}

/*
 * etlantic.readable_at(subject, version, at) does the same for a row that may have no
 * version.  Such a row belongs to whoever had the name at its time.
 */
PG_FUNCTION_INFO_V1(etl_readable_at);
Datum
etl_readable_at(PG_FUNCTION_ARGS)
{
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);
	const char *subject;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
		PG_RETURN_BOOL(false);
	if (etl_may_read_all(reader))
		PG_RETURN_BOOL(true);
	subject = text_to_cstring(PG_GETARG_TEXT_PP(0));
	PG_RETURN_BOOL(PG_ARGISNULL(1) ? etl_may_read_at(reader, subject, PG_GETARG_TIMESTAMPTZ(2))
								   : etl_may_read(reader, subject, PG_GETARG_INT32(1), InvalidOid));
}

/* etlantic.held(subject, version) is etl_holder_may_read() for the current role. */
PG_FUNCTION_INFO_V1(etl_held);
Datum
etl_held(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_holder_may_read(etl_reader_of_call(fcinfo),
									   text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_INT32(1)));
}

/* etlantic.held_at(subject, at, is_retirement) is etl_holder_may_read_at() for the current role. */
PG_FUNCTION_INFO_V1(etl_held_at);
Datum
etl_held_at(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_holder_may_read_at(etl_reader_of_call(fcinfo),
										  text_to_cstring(PG_GETARG_TEXT_PP(0)),
										  PG_GETARG_TIMESTAMPTZ(1), PG_GETARG_BOOL(2)));
}
