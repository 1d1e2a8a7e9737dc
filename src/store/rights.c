/* Checks of rights, and their errors. */
#include "postgres.h"

#include "miscadmin.h"
#include "store/rights.h"
#include "utils/builtins.h"

/*
 * Returns true if one grant gives a role the right over every name that a pattern can match.
 * Only a star can match a star, so matching the pattern as text tests that.
 */
bool
etl_has_right_over(Oid role, EtlRight right, const char *pattern)
{
	return etl_any_pattern_matches(etl_granted_patterns(role, right), pattern);
}

/*
 * Returns true if a grant gives a role the right over a subject.  For the current role's
 * ETL_RIGHT_READ, owning the subject is enough.
 */
bool
etl_has_right(Oid role, EtlRight right, const char *subject)
{
	if (etl_has_right_over(role, right, etl_subject_unquoted(subject)))
		return true;
	return right == ETL_RIGHT_READ && role == GetUserId() &&
		   etl_may_read_subject(etl_history_reader(), subject);
}

static void deny(EtlRight right, const char *what, const char *pattern) pg_attribute_noreturn();

/* Raises the error for a missing right on "what", with a hint to grant it over "pattern". */
static void
deny(EtlRight right, const char *what, const char *pattern)
{
	/* The caller may have given only an id, and the name may be classified. */
	if (etl_has_redacted_grant(GetUserId()))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied: this needs the right \"%s\"", etl_rights.words[right]),
			errhint(
				"The right \"redacted\" allows only the views and functions of the schema etlantic_redacted."));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied: this needs the right \"%s\" on %s", etl_rights.words[right],
				   what),
			errhint("An admin can give it with SELECT etl_grant(%s, '%s', %s).",
					quote_literal_cstr(GetUserNameFromId(GetUserId(), false)),
					etl_rights.words[right], quote_literal_cstr(pattern)));
}

/* Raises an error unless the current role has the right over a subject. */
void
etl_require_right(EtlRight right, const char *subject)
{
	if (!etl_has_right(GetUserId(), right, subject))
		deny(right, subject, etl_subject_unquoted(subject));
}

/*
 * Does what etl_require_right() does, for a subject that the caller did not name.  The error
 * names it only to a role that may read it.
 */
void
etl_require_right_discreetly(EtlRight right, const char *subject)
{
	if (!etl_has_right(GetUserId(), ETL_RIGHT_READ, subject))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"permission denied: this needs the right \"%s\" on a subject that you may not see",
				etl_rights.words[right]));
	etl_require_right(right, subject);
}

/* Raises an error unless the current role has the right over a whole pattern. */
void
etl_require_right_over(EtlRight right, const char *pattern)
{
	if (!etl_has_right_over(GetUserId(), right, pattern))
		deny(right, strcmp(pattern, "*") == 0 ? "all subjects" : pattern, pattern);
}

/* Raises an error unless the current role has the right over at least one pattern. */
void
etl_require_some_right(EtlRight right)
{
	if (etl_granted_patterns(GetUserId(), right) == NIL)
		deny(right, "some subject", "*");
}

/*
 * For what needs no right but shows names: raises an error if the current role has the right
 * "redacted" and may not read the subject.  NULL stands for all subjects.
 */
void
etl_require_unredacted(const char *subject)
{
	if (!etl_has_redacted_grant(GetUserId()))
		return;
	if (subject != NULL)
		etl_require_right(ETL_RIGHT_READ, subject);
	else
		etl_require_right_over(ETL_RIGHT_READ, "*");
}

/* Raises an error, which names the SQL function, unless the current role is a superuser. */
void
etl_require_superuser(const char *function)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: only a superuser can call %s()", function));
}
