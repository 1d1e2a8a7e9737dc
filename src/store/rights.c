/* Grants, and the checks that read them. */
#include "postgres.h"

#include "miscadmin.h"
#include "server/call.h"
#include "model/map.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/acl.h"
#include "utils/builtins.h"

typedef struct Grant
{
	EtlRole grantee;
	EtlRight right;
	const char *subjects;
	bool granted;
} Grant;

static const char *const right_words[] = {"read", "record", "review", "admin", "redacted"};

static const EtlVocabulary rights = ETL_VOCABULARY("right", right_words);

bool etl_output_is_masked;

static EtlCache grant_cache;

/* Newest first, so that the first row seen of each grant is the one that counts. */
static void *
load_grants(void)
{
	EtlCursor *cursor = etl_cursor("grant_log_pkey");
	EtlMap *seen = etl_map_create(8);
	EtlRecord *record;
	List *grants = NIL;

	cursor->backward = true;
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		Grant *grant = palloc(sizeof(Grant));

		grant->grantee = etl_role_of(record, "grantee");
		grant->right = (EtlRight) etl_word_of(record, "right", &rights, ETL_RIGHT_READ);
		grant->subjects = etl_text_of(record, "subjects");
		grant->granted = etl_bool_of(record, "granted");
		if (etl_map_add(seen,
						psprintf("%u %d %s", grant->grantee.oid, grant->right, grant->subjects)) &&
			grant->granted)
			grants = lappend(grants, grant);
	}
	return grants;
}

List *
etl_granted_patterns(Oid role, EtlRight right)
{
	List *patterns = NIL;
	ListCell *cell;

	if (superuser_arg(role))
		return list_make1("*");
	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const Grant *grant = lfirst(cell);

		if ((grant->right == right || grant->right == ETL_RIGHT_ADMIN ||
			 (right == ETL_RIGHT_READ &&
			  (grant->right != ETL_RIGHT_REDACTED || etl_output_is_masked))) &&
			etl_role_includes(&grant->grantee, role))
			patterns = lappend(patterns, pstrdup(grant->subjects));
	}
	return patterns;
}

/* Only a star can match a star, so matching a pattern as text tests that it lies within. */
bool
etl_has_right_over(Oid role, EtlRight right, const char *pattern)
{
	return etl_any_pattern_matches(etl_granted_patterns(role, right), pattern);
}

bool
etl_has_right(Oid role, EtlRight right, const char *subject)
{
	if (etl_has_right_over(role, right, etl_subject_unquoted(subject)))
		return true;
	return right == ETL_RIGHT_READ && role == GetUserId() &&
		   etl_may_read_subject(etl_history_reader(), subject);
}

static bool
reads_masked(Oid role)
{
	ListCell *cell;

	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const Grant *grant = lfirst(cell);

		if (grant->right == ETL_RIGHT_REDACTED && etl_role_includes(&grant->grantee, role))
			return true;
	}
	return false;
}

static void deny(EtlRight right, const char *what, const char *pattern) pg_attribute_noreturn();

static void
deny(EtlRight right, const char *what, const char *pattern)
{
	/* The caller may have given only an id, and the name may be classified. */
	if (reads_masked(GetUserId()))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied: this needs the right \"%s\"", right_words[right]),
			errhint(
				"The right \"redacted\" allows only the views and functions of the schema etlantic_redacted."));
	ereport(
		ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		errmsg("permission denied: this needs the right \"%s\" on %s", right_words[right], what),
		errhint("An admin can give it with SELECT etl_grant(%s, '%s', %s).",
				quote_literal_cstr(GetUserNameFromId(GetUserId(), false)), right_words[right],
				quote_literal_cstr(pattern)));
}

void
etl_require_right(EtlRight right, const char *subject)
{
	if (!etl_has_right(GetUserId(), right, subject))
		deny(right, subject, etl_subject_unquoted(subject));
}

void
etl_require_right_discreetly(EtlRight right, const char *subject)
{
	if (!etl_has_right(GetUserId(), ETL_RIGHT_READ, subject))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"permission denied: this needs the right \"%s\" on a subject that you may not see",
				right_words[right]));
	etl_require_right(right, subject);
}

void
etl_require_right_over(EtlRight right, const char *pattern)
{
	if (!etl_has_right_over(GetUserId(), right, pattern))
		deny(right, strcmp(pattern, "*") == 0 ? "all subjects" : pattern, pattern);
}

void
etl_require_some_right(EtlRight right)
{
	if (etl_granted_patterns(GetUserId(), right) == NIL)
		deny(right, "some subject", "*");
}

void
etl_require_unredacted(const char *subject)
{
	if (!reads_masked(GetUserId()))
		return;
	if (subject != NULL)
		etl_require_right(ETL_RIGHT_READ, subject);
	else
		etl_require_right_over(ETL_RIGHT_READ, "*");
}

void
etl_require_superuser(const char *function)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: only a superuser can call %s()", function));
}

static void
store_grant(const Grant *grant)
{
	EtlRecord *record = etl_record_create("grant_log");

	etl_set_role(record, "grantee", &grant->grantee);
	etl_set_text(record, "right", right_words[grant->right]);
	etl_set_text(record, "subjects", grant->subjects);
	etl_set_bool(record, "granted", grant->granted);
	etl_evidence_append(record);
	etl_audit(grant->granted ? "grant" : "revoke", NULL, 0, NULL,
			  etl_detail("role", grant->grantee.name, "right", right_words[grant->right],
						 "subjects", grant->subjects, NULL));
	etl_store_changed();
}

static Grant
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	const char *role = etl_text_arg(fcinfo, 0, "role");
	Grant grant = {.right = (EtlRight) etl_word_require(&rights, etl_text_arg(fcinfo, 1, "right")),
				   .subjects = etl_pattern_canonical(etl_text_arg(fcinfo, 2, "subjects"))};

	etl_require_right_over(ETL_RIGHT_ADMIN, grant.subjects);
	grant.grantee = etl_role(get_role_oid(role, false));
	etl_prepare_to_write(function);
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	return grant;
}

PG_FUNCTION_INFO_V1(etl_grant);
Datum
etl_grant(PG_FUNCTION_ARGS)
{
	Grant grant = begin_change(fcinfo, "etl_grant");

	grant.granted = true;
	store_grant(&grant);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_revoke);
Datum
etl_revoke(PG_FUNCTION_ARGS)
{
	Grant wanted = begin_change(fcinfo, "etl_revoke");
	bool found = false;
	ListCell *cell;

	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const Grant *grant = lfirst(cell);

		if (grant->grantee.oid != wanted.grantee.oid || grant->right != wanted.right)
			continue;
		if (etl_pattern_matches(wanted.subjects, grant->subjects))
		{
			store_grant(&(Grant){wanted.grantee, grant->right, grant->subjects, false});
			found = true;
		}
		else if (etl_pattern_matches(grant->subjects, wanted.subjects))
			ereport(ERROR, errcode(ERRCODE_INVALID_GRANT_OPERATION),
					errmsg("cannot revoke part of the grant on \"%s\"", grant->subjects),
					errhint("Revoke that pattern, and grant narrower ones."));
	}
	if (!found)
		ereport(WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED),
				errmsg("role \"%s\" was not granted \"%s\" within \"%s\"", wanted.grantee.name,
					   right_words[wanted.right], wanted.subjects));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_holds);
Datum
etl_holds(PG_FUNCTION_ARGS)
{
	EtlRight right = (EtlRight) etl_word_require(&rights, etl_text_arg(fcinfo, 0, "right"));

	PG_RETURN_BOOL(etl_has_right_over(GetUserId(), right, etl_text_arg(fcinfo, 1, "subjects")));
}

PG_FUNCTION_INFO_V1(etl_key_rotate);
Datum
etl_key_rotate(PG_FUNCTION_ARGS)
{
	int32 id;

	etl_require_superuser("etl_key_rotate");
	etl_prepare_to_write("etl_key_rotate");
	id = etl_key_create();
	etl_audit("key_rotated", NULL, 0, NULL, etl_detail("key_id", psprintf("%d", id), NULL));
	PG_RETURN_INT32(id);
}
