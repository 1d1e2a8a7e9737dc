/* Reading, giving and revoking grants. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "store/grants.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/signing.h"

static const char *const right_words[] = {"read",  "record",   "review",
										  "admin", "redacted", "propose"};

const EtlVocabulary etl_rights = ETL_VOCABULARY("right", right_words);

bool etl_output_is_masked;

static EtlCache grant_cache;

/*
 * Reads the grants that stand, for the cache.  The newest row of each grant is the one that
 * counts.
 */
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
		EtlGrant *grant = palloc(sizeof(EtlGrant));

		grant->grantee = etl_role_of(record, "grantee");
		grant->right = (EtlRight) etl_word_of(record, "right", &etl_rights, ETL_RIGHT_READ);
		grant->subjects = etl_text_of(record, "subjects");
		if (etl_map_add(seen,
						psprintf("%u %d %s", grant->grantee.oid, grant->right, grant->subjects)) &&
			etl_bool_of(record, "granted"))
			grants = lappend(grants, grant);
	}
	return grants;
}

static bool
is_masked(EtlRight right)
{
	return right == ETL_RIGHT_REDACTED || right == ETL_RIGHT_PROPOSE;
}

/* Returns whether a grant of one right also gives the other. */
bool
etl_right_includes(EtlRight right, EtlRight other)
{
	return right == other || right == ETL_RIGHT_ADMIN ||
		   (other == ETL_RIGHT_READ && (!is_masked(right) || etl_output_is_masked)) ||
		   (other == ETL_RIGHT_REDACTED && right == ETL_RIGHT_PROPOSE) ||
		   (other == ETL_RIGHT_PROPOSE && right == ETL_RIGHT_REVIEW);
}

/*
 * Returns the patterns over which grants give a role this right, or one that includes it.
 * For a superuser that is "*".
 */
List *
etl_granted_patterns(Oid role, EtlRight right)
{
	List *patterns = NIL;
	ListCell *cell;

	if (superuser_arg(role))
		return list_make1("*");
	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const EtlGrant *grant = lfirst(cell);

		if (etl_right_includes(grant->right, right) && etl_role_includes(&grant->grantee, role))
			patterns = lappend(patterns, pstrdup(grant->subjects));
	}
	return patterns;
}

/* Returns true if a role has a grant of the right "redacted" or "propose", over any pattern. */
bool
etl_has_redacted_grant(Oid role)
{
	ListCell *cell;

	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const EtlGrant *grant = lfirst(cell);

		if (is_masked(grant->right) && etl_role_includes(&grant->grantee, role))
			return true;
	}
	return false;
}

/* Appends a row that gives or revokes a grant, and its audit event. */
static void
store_grant(const EtlGrant *grant, bool granted)
{
	EtlRecord *record = etl_record_create("grant_log");

	Assert(etl_holds_lock(ETL_LOCK_ADMINISTRATION, 0));
	etl_set_role(record, "grantee", &grant->grantee);
	etl_set_text(record, "right", right_words[grant->right]);
	etl_set_text(record, "subjects", grant->subjects);
	etl_set_bool(record, "granted", granted);
	etl_evidence_append(record);
	etl_audit(granted ? "grant" : "revoke", NULL, 0, NULL,
			  etl_detail("role", grant->grantee.name, "right", right_words[grant->right],
						 "subjects", grant->subjects, NULL));
	etl_store_changed();
}

/* Gives a grant.  Takes the administration lock. */
void
etl_grant_add(const EtlGrant *grant)
{
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	store_grant(grant, true);
}

/*
 * Revokes each of a role's grants of a right that lies within a pattern, and warns if there
 * is none.  Raises an error for a grant that the pattern covers only in part.  Takes the
 * administration lock.
 */
void
etl_grants_revoke(const EtlGrant *wanted)
{
	bool found = false;
	ListCell *cell;

	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	foreach(cell, (List *) etl_cached(&grant_cache, load_grants))
	{
		const EtlGrant *grant = lfirst(cell);

		if (grant->grantee.oid != wanted->grantee.oid || grant->right != wanted->right)
			continue;
		if (etl_pattern_matches(wanted->subjects, grant->subjects))
		{
			store_grant(&(EtlGrant){wanted->grantee, grant->right, grant->subjects}, false);
			found = true;
		}
		else if (etl_pattern_matches(grant->subjects, wanted->subjects))
			ereport(ERROR, errcode(ERRCODE_INVALID_GRANT_OPERATION),
					errmsg("cannot revoke part of the grant on \"%s\"", grant->subjects),
					errhint("Revoke that pattern, and grant narrower ones."));
	}
	if (!found)
		ereport(WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED),
				errmsg("role \"%s\" was not granted \"%s\" within \"%s\"", wanted->grantee.name,
					   right_words[wanted->right], wanted->subjects));
}
