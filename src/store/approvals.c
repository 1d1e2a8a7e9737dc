/* Storing, finding, using and revoking approvals. */
#include "postgres.h"

#include "access/stratnum.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "store/approvals.h"
#include "store/locks.h"
#include "store/schemes.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/timestamp.h"

/* Returns the mask of the risks that a list of words names.  Any other word is an error. */
uint32
etl_risk_mask_of_words(const List *words)
{
	uint32 mask = 0;
	ListCell *cell;

	foreach(cell, words)
		mask |= 1U << etl_word_require(&etl_risks, lfirst(cell));
	return mask;
}

/* Returns a copy of the cursor's current row of approval_log. */
static EtlApproval *
read_approval(EtlCursor *cursor)
{
	EtlApproval *approval = palloc(sizeof(EtlApproval));
	EtlRecord *record = &cursor->record;

	approval->id = etl_number_of(record, "id");
	approval->request = etl_text_of(record, "request");
	approval->approver =
		(EtlActor){etl_role_of(record, "actor"), etl_role_of(record, "actor_role")};
	approval->expires_at = etl_number_of(record, "expires_at");
	approval->of_this_database = etl_number_of(record, "database") == etl_database_identity();
	approval->of_this_policy = etl_policy_is_in_force(etl_text_of(record, "profile"),
													  etl_number_of(record, "policy_revision"));
	approval->of_first_release =
		etl_scheme_of(record, etl_signed_layout(record->table)) == ETL_FIRST_SCHEME;
	approval->risks = etl_is_null(record, "risks")
						  ? ETL_ALL_RISKS
						  : etl_risk_mask_of_words(etl_texts_of(record, "risks"));
	approval->knows_consumers = !etl_is_null(record, "consumers");
	approval->consumers = etl_texts_of(record, "consumers");
	approval->grantee = etl_role_of(record, "grantee");
	approval->subjects = etl_text_of(record, "subjects");
	approval->written = etl_write_order(etl_cursor_xmin(cursor));
	return approval;
}

/* Returns a request's approvals that expire after some time, the last to expire first. */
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

/* Returns all approvals that were ever given for a request, the last to expire first. */
List *
etl_approvals_of(const char *request)
{
	return find_approvals(request, DT_NOBEGIN);
}

/* Returns the approvals, of any request, that can still be used here under the policy in force. */
List *
etl_unused_approvals(void)
{
	EtlCursor *cursor = etl_cursor("approval_log");
	TimestampTz now = GetCurrentTimestamp();
	List *approvals = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlApproval *approval;

		if (etl_number_of(record, "expires_at") <= now)
			continue;
		approval = read_approval(cursor);
		if (strcmp(approval->request, ETL_WINDOW_REQUEST) != 0 && approval->of_this_database &&
			approval->of_this_policy && etl_approval_fate(approval->id) == ETL_UNUSED)
			approvals = lappend(approvals, approval);
	}
	return approvals;
}

/* Returns the emergency windows of this database that have neither expired nor been revoked. */
List *
etl_open_windows(void)
{
	List *windows = find_approvals(ETL_WINDOW_REQUEST, GetCurrentTimestamp());
	ListCell *cell;

	foreach(cell, windows)
	{
		const EtlApproval *window = lfirst(cell);

		if (!window->of_this_database || etl_approval_fate(window->id) != ETL_UNUSED)
			windows = foreach_delete_current(windows, cell);
	}
	return windows;
}

/* Returns whether an approval is unused, used or revoked.  Expiry does not count. */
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

/*
 * Reserves an approval until this transaction ends.  Returns false if it is used or revoked,
 * or another transaction has reserved it.
 */
bool
etl_approval_claim(int64 id)
{
	return etl_try_lock(ETL_LOCK_APPROVAL, (uint32) id) && etl_approval_fate(id) == ETL_UNUSED;
}

/* Appends the row that marks an approval as used or revoked. */
static void
store_use(int64 id, bool revoked)
{
	EtlRecord *record = etl_record_create("approval_use_log");

	etl_set_number(record, "approval", id);
	etl_set_bool(record, "revoked", revoked);
	etl_evidence_append(record);
}

/* Marks an approval as used, so that no later transaction can claim it. */
void
etl_approval_use(int64 id)
{
	store_use(id, false);
}

/* Returns a new row of approval_log, with the columns that approvals and windows share. */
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

/*
 * Stores and audits an approval of a request under the policy in force, and returns its id.
 * It takes the expiry and consumers from "approval", and the risks only if "limits_risks" is
 * set.
 */
int64
etl_approval_store(const char *request, const EtlApproval *approval, bool limits_risks,
				   const char *note)
{
	EtlRecord *record = begin_approval(request, approval->expires_at, note);
	List *risks = etl_words_of_mask(&etl_risks, approval->risks);
	int64 id;

	Assert(strlen(request) == ETL_REQUEST_DIGITS);
	if (limits_risks)
		etl_set_texts(record, "risks", risks);
	if (approval->knows_consumers)
		etl_set_texts(record, "consumers", approval->consumers);
	id = etl_evidence_append(record);
	etl_audit("approve", NULL, 0, request,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), "risks",
						 limits_risks ? etl_join(risks, ", ") : NULL, "note", note, NULL));
	return id;
}

/* Stores and audits an emergency window for a role and a pattern, and returns its id. */
int64
etl_window_store(const EtlRole *grantee, const char *subjects, TimestampTz expiry, const char *note)
{
	EtlRecord *record = begin_approval(ETL_WINDOW_REQUEST, expiry, note);
	int64 id;

	etl_set_role(record, "grantee", grantee);
	etl_set_text(record, "subjects", subjects);
	id = etl_evidence_append(record);
	etl_audit("approve_window", NULL, 0, NULL,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), "role", grantee->name, "subjects",
						 subjects, "note", note, NULL));
	return id;
}

/* Returns the approval or window that has this id, or NULL. */
const EtlApproval *
etl_approval_find(int64 id)
{
	EtlCursor *cursor = etl_cursor("approval_log_pkey");
	const EtlApproval *approval;

	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if (etl_cursor_next(cursor) == NULL)
		return NULL;
	approval = read_approval(cursor);
	etl_cursor_close(cursor);
	return approval;
}

/*
 * Revokes an approval or window, after waiting for any transaction that has claimed it.
 * Returns false if it was used or revoked already.
 */
bool
etl_approval_revoke(int64 id)
{
	etl_lock(ETL_LOCK_APPROVAL, (uint32) id);
	if (etl_approval_fate(id) != ETL_UNUSED)
		return false;
	store_use(id, true);
	etl_audit("approval_revoked", NULL, 0, NULL,
			  etl_detail("approval", psprintf(INT64_FORMAT, id), NULL));
	return true;
}
