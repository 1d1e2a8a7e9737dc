/* The SQL functions that give and revoke approvals and emergency windows. */
#include "postgres.h"

#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/approvals.h"
#include "store/refusals.h"
#include "store/releases.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

/*
 * Returns true if an approval's request, database, profile and policy revision let it count
 * here and now.  A window does not depend on the policy.
 */
PG_FUNCTION_INFO_V1(etl_approval_applies);
Datum
etl_approval_applies(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		PG_GETARG_INT64(1) == etl_database_identity() &&
		(strcmp(etl_text_arg(fcinfo, 0, "request"), ETL_WINDOW_REQUEST) == 0 ||
		 etl_policy_is_in_force(etl_text_arg(fcinfo, 2, "profile"), PG_GETARG_INT32(3))));
}

/* Returns the time at which the interval in argument n ends, which must be in the future. */
static TimestampTz
expiry_after(FunctionCallInfo fcinfo, int n, const char *name)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz expiry;

	etl_require_arg(fcinfo, n, name);
	expiry = DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(n)));
	if (expiry <= now || TIMESTAMP_NOT_FINITE(expiry))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be a positive, finite interval", name));
	return expiry;
}

/*
 * Returns the request id in the first argument.  People paste these, so letter case and
 * white space around one do not count.
 */
static const char *
request_arg(FunctionCallInfo fcinfo)
{
	const char *given = etl_text_arg(fcinfo, 0, "request");
	const char *start = given + strspn(given, " \t\r\n");
	size_t length = strspn(start, "0123456789abcdefABCDEF");

	if (length != ETL_REQUEST_DIGITS || start[length + strspn(start + length, " \t\r\n")] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a request id", given),
				errhint("Copy its %d hexadecimal digits from the refusal, or from "
						"etl_schema_pending().",
						ETL_REQUEST_DIGITS));
	return asc_tolower(start, length);
}

/*
 * Raises an error if the caller may not approve this part of a refusal, or no approval can
 * pass it.  This only tells the approver early: a commit checks it all again, as it must for
 * a dry run's id.
 */
static void
check_refused_subject(const EtlRefusal *refusal)
{
	etl_require_right_discreetly(ETL_RIGHT_REVIEW, refusal->changes.subject);
	if (refusal->action > ETL_REQUIRE_APPROVAL &&
		etl_policy_is_in_force(refusal->profile, refusal->policy_revision))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("request %s cannot be approved", refusal->request),
				errdetail("Rule \"%s\" gives %s for %s.", refusal->rule,
						  etl_actions.words[refusal->action], refusal->changes.subject),
				errhint("An admin can change the policy, or call etl_schema_approve_window()."));
}

/*
 * etl_schema_approve(request, risks, expires, note) approves a request, and returns the
 * approval's id.
 */
PG_FUNCTION_INFO_V1(etl_schema_approve);
Datum
etl_schema_approve(PG_FUNCTION_ARGS)
{
	const char *request;
	const char *note = etl_optional_text_arg(fcinfo, 3);
	List *risks = PG_ARGISNULL(1) ? NIL : etl_text_list(PG_GETARG_DATUM(1));
	EtlApproval approval = {.expires_at = expiry_after(fcinfo, 2, "expires")};
	List *refusals;
	List *steps;
	ListCell *cell;

	etl_require_some_right(ETL_RIGHT_REVIEW);
	request = request_arg(fcinfo);
	approval.risks = etl_risk_mask_of_words(risks);
	refusals = etl_latest_refusal(request);
	foreach(cell, refusals)
	{
		check_refused_subject(lfirst(cell));
		approval.consumers =
			list_concat(approval.consumers, ((EtlRefusal *) lfirst(cell))->consumers);
	}
	steps = etl_release_steps(request);
	foreach(cell, steps)
	{
		const EtlReleaseStep *step = lfirst(cell);

		etl_require_right_discreetly(ETL_RIGHT_REVIEW, step->subject);
		approval.consumers = list_concat(approval.consumers, step->consumers);
	}
	if (steps != NIL)
		approval.consumers = etl_sorted_set(approval.consumers);
	if (refusals != NIL && etl_policy_in_force()->separate_approver &&
		((EtlRefusal *) linitial(refusals))->actor.login.oid == GetSessionUserId())
		ereport(WARNING, errmsg("this approval will not pass your own transaction"),
				errdetail("The policy has separate_approver, and it was you who were refused."));

	etl_prepare_to_write("etl_schema_approve");
	approval.knows_consumers = refusals != NIL || steps != NIL;
	PG_RETURN_INT64(etl_approval_store(request, &approval, !PG_ARGISNULL(1), note));
}

/*
 * etl_schema_approve_window(role, subjects, duration, note) opens an emergency window, and
 * returns its id.
 */
PG_FUNCTION_INFO_V1(etl_schema_approve_window);
Datum
etl_schema_approve_window(PG_FUNCTION_ARGS)
{
	const char *subjects = etl_pattern_canonical(etl_text_arg(fcinfo, 1, "subjects"));
	const char *note = etl_optional_text_arg(fcinfo, 3);
	EtlRole grantee;
	TimestampTz expiry;

	etl_require_right_over(ETL_RIGHT_ADMIN, subjects);
	grantee = etl_role(get_role_oid(etl_text_arg(fcinfo, 0, "role"), false));
	expiry = expiry_after(fcinfo, 2, "duration");
	etl_prepare_to_write("etl_schema_approve_window");
	PG_RETURN_INT64(etl_window_store(&grantee, subjects, expiry, note));
}

/* Raises an error unless the caller gave the approval, or is an admin of all that it can cover. */
static void
require_right_to_revoke(const EtlApproval *approval)
{
	if (!etl_role_includes(&approval->approver.role, GetUserId()))
		etl_require_right_over(ETL_RIGHT_ADMIN,
							   approval->subjects != NULL ? approval->subjects : "*");
}

/*
 * etl_schema_approval_revoke(id) revokes an approval or window.  Returns false if it was
 * used or revoked already.
 */
PG_FUNCTION_INFO_V1(etl_schema_approval_revoke);
Datum
etl_schema_approval_revoke(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	const EtlApproval *approval;

	etl_require_some_right(ETL_RIGHT_REVIEW);
	if ((approval = etl_approval_find(id)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("approval " INT64_FORMAT " does not exist", id));
	require_right_to_revoke(approval);

	etl_prepare_to_write("etl_schema_approval_revoke");
	PG_RETURN_BOOL(etl_approval_revoke(id));
}
