/* Stored policies, and the one in force. */
#include "postgres.h"

#include "store/installation.h"
#include "store/locks.h"
#include "store/settings.h"
#include "store/signing.h"

static EtlCache policy_cache;

/* Returns a profile's latest policy as JSON, or NULL if it is neither stored nor built in. */
static const char *
find_policy(const char *profile, int32 *revision)
{
	EtlCursor *cursor = etl_cursor("policy_log_revision");
	EtlRecord *record;
	const char *json;

	*revision = 0;
	cursor->backward = true;
	etl_where_text(cursor, profile);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return etl_policy_builtin(profile);
	*revision = (int32) etl_number_of(record, "revision");
	json = etl_jsonb_of(record, "policy");
	etl_cursor_close(cursor);
	return json;
}

/*
 * Returns a profile's latest policy as JSON, and sets its revision, which is 0 for a
 * built-in one.  Raises an error if there is no such profile.
 */
const char *
etl_policy_document(const char *profile, int32 *revision)
{
	const char *json = find_policy(profile, revision);

	if (json == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("profile \"%s\" does not exist", profile),
				errhint("Use development or production, or store a policy for it with "
						"etl_policy_set()."));
	return json;
}

/* Returns a profile's latest policy, compiled.  Raises an error if there is no such profile. */
EtlPolicy *
etl_policy_load(const char *profile)
{
	int32 revision;
	EtlJson document = etl_json_parse_text(etl_policy_document(profile, &revision), "policy",
										   ERRCODE_INVALID_PARAMETER_VALUE);
	EtlPolicy *policy = etl_policy_compile(&document);

	policy->profile = pstrdup(profile);
	policy->revision = revision;
	return policy;
}

static void *
load_policy_in_force(void)
{
	return etl_policy_load(etl_settings()->profile);
}

/*
 * Returns the policy of the profile that the settings name.  The result is cached, and lasts
 * until the transaction ends at least.
 */
const EtlPolicy *
etl_policy_in_force(void)
{
	return etl_cached(&policy_cache, load_policy_in_force);
}

/*
 * Stores a profile's next revision, and returns its number.  "json" is a valid policy, as jsonb
 * prints it.  Storing the same policy again makes no revision, and so voids no approval.
 */
int32
etl_policy_store(const char *profile, const char *json)
{
	EtlRecord *record;
	const char *stored;
	int32 revision;

	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	stored = find_policy(profile, &revision);
	if (revision > 0 && etl_same_text(stored, json))
		return revision;
	record = etl_record_create("policy_log");
	etl_set_text(record, "profile", profile);
	etl_set_number(record, "revision", ++revision);
	etl_set_jsonb(record, "policy", json);
	etl_evidence_append(record);
	etl_audit("policy_set", NULL, 0, NULL,
			  etl_detail("profile", profile, "revision", psprintf("%d", revision), NULL));
	etl_store_changed();
	return revision;
}

/* Returns true if this revision of this profile is the policy in force. */
bool
etl_policy_is_in_force(const char *profile, int64 revision)
{
	const EtlPolicy *policy = etl_policy_in_force();

	return etl_same_text(profile, policy->profile) && revision == policy->revision;
}
