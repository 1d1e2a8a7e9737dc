/* Stored policies, and the one in force. */
#include "postgres.h"

#include "server/call.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"

static EtlCache policy_cache;

/* NULL if the profile is neither stored nor built in. */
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

static const char *
require_policy(const char *profile, int32 *revision)
{
	const char *json = find_policy(profile, revision);

	if (json == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("profile \"%s\" does not exist", profile),
				errhint("Use development or production, or store a policy for it with "
						"etl_policy_set()."));
	return json;
}

EtlPolicy *
etl_policy_load(const char *profile)
{
	int32 revision;
	EtlJson document = etl_json_parse_text(require_policy(profile, &revision), "policy",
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

const EtlPolicy *
etl_policy_in_force(void)
{
	return etl_cached(&policy_cache, load_policy_in_force);
}

/* Deploying the same policy again makes no revision, and so voids no approval. */
PG_FUNCTION_INFO_V1(etl_policy_set);
Datum
etl_policy_set(PG_FUNCTION_ARGS)
{
	const char *profile = etl_text_arg(fcinfo, 0, "profile");
	EtlRecord *record;
	const char *stored;
	const char *json;
	EtlJson document;
	int32 revision;

	etl_require_arg(fcinfo, 1, "policy");
	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (profile[0] == '\0' || strlen(profile) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a profile's name must have 1 to %d bytes", NAMEDATALEN - 1));
	json = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(1)));
	document = etl_json_parse_text(json, "policy", ERRCODE_INVALID_PARAMETER_VALUE);
	etl_policy_compile(&document);

	etl_prepare_to_write("etl_policy_set");
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	stored = find_policy(profile, &revision);
	if (revision > 0 && etl_same_text(stored, json))
		PG_RETURN_INT32(revision);
	record = etl_record_create("policy_log");
	etl_set_text(record, "profile", profile);
	etl_set_number(record, "revision", ++revision);
	etl_set_jsonb(record, "policy", json);
	etl_evidence_append(record);
	etl_audit("policy_set", NULL, 0, NULL,
			  etl_detail("profile", profile, "revision", psprintf("%d", revision), NULL));
	etl_store_changed();
	PG_RETURN_INT32(revision);
}

PG_FUNCTION_INFO_V1(etl_policy);
Datum
etl_policy(PG_FUNCTION_ARGS)
{
	const char *profile = etl_optional_text_arg(fcinfo, 0);
	int32 revision;

	etl_require_right_over(ETL_RIGHT_READ, "*");
	return etl_jsonb(
		require_policy(profile != NULL ? profile : etl_settings()->profile, &revision));
}
