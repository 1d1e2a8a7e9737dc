/* Giving, finding and spending approvals. */
#include "postgres.h"

#include "access/stratnum.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/approvals.h"
#include "store/locks.h"
#include "store/refusals.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

/* What a window has in place of a request. */
#define WINDOW ""

static uint32
mask_of_risks(const List *words)
{
	uint32 mask = 0;
	ListCell *cell;

	foreach(cell, words)
		mask |= 1U << etl_word_require(&etl_risks, lfirst(cell));
	return mask;
}

static bool
is_in_force(const char *profile, int64 revision)
{
	const EtlPolicy *policy = etl_policy_in_force();

	return etl_same_text(profile, policy->profile) && revision == policy->revision;
}

PG_FUNCTION_INFO_V1(etl_approval_applies);
Datum
etl_approval_applies(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(PG_GETARG_INT64(1) == etl_database_identity() &&
				   (strcmp(etl_text_arg(fcinfo, 0, "request"), WINDOW) == 0 ||
					is_in_force(etl_text_arg(fcinfo, 2, "profile"), PG_GETARG_INT32(3))));
}

static EtlApproval *
read_approval(EtlCursor *cursor)
{
	EtlApproval *approval = palloc(sizeof(EtlApproval));
	EtlRecord *record = &cursor->record;

	approval->id = etl_number_of(record, "id");
	approval->approver =
		(EtlActor){etl_role_of(record, "actor"), etl_role_of(record, "actor_role")};
	approval->expires_at = etl_number_of(record, "expires_at");
	approval->of_this_database = etl_number_of(record, "database") == etl_database_identity();
	approval->of_this_policy =
		is_in_force(etl_text_of(record, "profile"), etl_number_of(record, "policy_revision"));
	approval->risks =
		etl_is_null(record, "risks") ? ETL_ALL_RISKS : mask_of_risks(etl_texts_of(record, "risks"));
	approval->knows_consumers = !etl_is_null(record, "consumers");
	approval->consumers = etl_texts_of(record, "consumers");
	approval->grantee = etl_role_of(record, "grantee");
	approval->subjects = etl_text_of(record, "subjects");
	approval->written = etl_write_order(etl_cursor_xmin(cursor));
	return approval;
}

static List *
find_approvals(const char *request, TimestampTz expiring_after)
{
	EtlCursor *cursor = etl_cursor("approval_log_request");
	List *approvals = NIL;

	cursor->backward = true;
	etl_where_text(cursor, request);
	etl_where_number(cursor, BTGreaterStrategyNumber, expiring_after);
	while (etl_cursor_next(cursor) != NULL)
		approvals = lappend(approvals, read_approval(cursor));
	return approvals;
}

List *
etl_approvals_of(const char *request)
{
	return find_approvals(request, DT_NOBEGIN);
}

List *
etl_open_windows(void)
{
	List *windows = find_approvals(WINDOW, GetCurrentTimestamp());
	ListCell *cell;

	foreach(cell, windows)
	{
		const EtlApproval *window = lfirst(cell);

		if (!window->of_this_database || etl_approval_fate(window->id) != ETL_UNUSED)
			windows = foreach_delete_current(windows, cell);
	}
	return windows;
}

EtlApprovalFate
etl_approval_fate(int64 id)
{
	EtlCursor *cursor = etl_cursor("approval_use_log_approval");
	EtlRecord *record;
	bool revoked;

	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return ETL_UNUSED;
	revoked = etl_bool_of(record, "revoked");
	etl_cursor_close(cursor);
	return revoked ? ETL_REVOKED : ETL_USED;
}

bool
etl_approval_claim(int64 id)
{
	return etl_try_lock(ETL_LOCK_APPROVAL, (uint32) id) && etl_approval_fate(id) == ETL_UNUSED;
}

static void
spend(int64 id, bool revoked)
{
	EtlRecord *record = etl_record_create("approval_use_log");

	etl_set_number(record, "approval", id);
	etl_set_bool(record, "revoked", revoked);
	etl_evidence_append(record);
}

void
etl_approval_use(int64 id)
{
	spend(id, false);
}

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

static EtlRecord *
begin_approval(const char *request, TimestampTz expiry, const char *note)
{
	const EtlPolicy *policy = etl_policy_in_force();
	EtlRecord *record = etl_record_create("approval_log");

	etl_set_text(record, "request", request);
	etl_set_number(record, "expires_at", expiry);
	etl_set_number(record, "database", etl_database_identity());
	etl_set_text(record, "profile", policy->profile);
	etl_set_number(record, "policy_revision", policy->revision);
	etl_set_text(record, "note", note);
	return record;
}

/* People paste these, so letter case and white space around one do not count. */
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

/* Early word for the approver.  A commit checks it all again, as it must for a dry run's id. */
static void
check_refused_subject(const EtlRefusal *refusal)
{
	etl_require_right_discreetly(ETL_RIGHT_REVIEW, refusal->changes.subject);
	if (refusal->action > ETL_REQUIRE_APPROVAL &&
		is_in_force(refusal->profile, refusal->policy_revision))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("request %s cannot be approved", refusal->request),
				errdetail("Rule \"%s\" gives %s for %s.", refusal->rule,
						  etl_actions.words[refusal->action], refusal->changes.subject),
				errhint("An admin can change the policy, or call etl_schema_approve_window()."));
}

PG_FUNCTION_INFO_V1(etl_schema_approve);
Datum
etl_schema_approve(PG_FUNCTION_ARGS)
{
	const char *request;
	const char *note = etl_optional_text_arg(fcinfo, 3);
	List *risks = PG_ARGISNULL(1) ? NIL : etl_text_list(PG_GETARG_DATUM(1));
	TimestampTz expiry = expiry_after(fcinfo, 2, "expires");
	List *consumers = NIL;
	List *refusals;
	EtlRecord *record;
	ListCell *cell;
	int64 id;

	etl_require_some_right(ETL_RIGHT_REVIEW);
	request = request_arg(fcinfo);
	risks = etl_words_of_mask(&etl_risks, mask_of_risks(risks));
	refusals = etl_latest_refusal(request);
	foreach(cell, refusals)
	{
		check_refused_subject(lfirst(cell));
		consumers = list_concat(consumers, ((EtlRefusal *) lfirst(cell))->consumers);
	}
	if (refusals != NIL && etl_policy_in_force()->separate_approver &&
		((EtlRefusal *) linitial(refusals))->actor.login.oid == GetSessionUserId())
		ereport(WARNING, errmsg("this approval will not pass your own transaction"),
				errdetail("The policy has separate_approver, and it was you who were refused."));

	etl_prepare_to_write("etl_schema_approve");
	record = begin_approval(request, expiry, note);
	if (!PG_ARGISNULL(1))
		etl_set_texts(record, "risks", risks);
	if (refusals != NIL)
		etl_set_texts(record, "consumers", consumers);
	id = etl_evidence_append(record);
	etl_audit("approve", NULL, 0, request,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), "risks",
						 PG_ARGISNULL(1) ? NULL : etl_join(risks, ", "), "note", note, NULL));
	PG_RETURN_INT64(id);
}

PG_FUNCTION_INFO_V1(etl_schema_approve_window);
Datum
etl_schema_approve_window(PG_FUNCTION_ARGS)
{
	const char *subjects = etl_pattern_canonical(etl_text_arg(fcinfo, 1, "subjects"));
	const char *note = etl_optional_text_arg(fcinfo, 3);
	EtlRecord *record;
	EtlRole grantee;
	TimestampTz expiry;
	int64 id;

	etl_require_right_over(ETL_RIGHT_ADMIN, subjects);
	grantee = etl_role(get_role_oid(etl_text_arg(fcinfo, 0, "role"), false));
	expiry = expiry_after(fcinfo, 2, "duration");
	etl_prepare_to_write("etl_schema_approve_window");
	record = begin_approval(WINDOW, expiry, note);
	etl_set_role(record, "grantee", &grantee);
	etl_set_text(record, "subjects", subjects);
	id = etl_evidence_append(record);
	etl_audit("approve_window", NULL, 0, NULL,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), "role", grantee.name, "subjects",
						 subjects, "note", note, NULL));
	PG_RETURN_INT64(id);
}

static void
require_right_to_revoke(const EtlApproval *approval)
{
	if (!etl_role_includes(&approval->approver.role, GetUserId()))
		etl_require_right_over(ETL_RIGHT_ADMIN,
							   approval->subjects != NULL ? approval->subjects : "*");
}

PG_FUNCTION_INFO_V1(etl_schema_approval_revoke);
Datum
etl_schema_approval_revoke(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	EtlCursor *cursor;

	etl_require_some_right(ETL_RIGHT_REVIEW);
	cursor = etl_cursor("approval_log_pkey");
	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if (etl_cursor_next(cursor) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("approval " INT64_FORMAT " does not exist", id));
	require_right_to_revoke(read_approval(cursor));
	etl_cursor_close(cursor);

	etl_prepare_to_write("etl_schema_approval_revoke");
	etl_lock(ETL_LOCK_APPROVAL, (uint32) id);
	if (etl_approval_fate(id) != ETL_UNUSED)
		PG_RETURN_BOOL(false);
	spend(id, true);
	etl_audit("approval_revoked", NULL, 0, NULL,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), NULL));
	PG_RETURN_BOOL(true);
}
