/* The SQL functions that store and show policies. */
#include "postgres.h"

#include "server/call.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"

/* etl_policy_set(profile, policy) checks a policy, stores it, and returns its revision. */
PG_FUNCTION_INFO_V1(etl_policy_set);
Datum
etl_policy_set(PG_FUNCTION_ARGS)
{
	const char *profile = etl_text_arg(fcinfo, 0, "profile");
	const char *json;
	EtlJson document;

	etl_require_arg(fcinfo, 1, "policy");
	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (profile[0] == '\0' || strlen(profile) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a profile's name must have 1 to %d bytes", NAMEDATALEN - 1));
	json = DatumGetCString(DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(1)));
	document = etl_json_parse_text(json, "policy", ERRCODE_INVALID_PARAMETER_VALUE);
	etl_policy_compile(&document);
	etl_prepare_to_write("etl_policy_set");
	PG_RETURN_INT32(etl_policy_store(profile, json));
}

/* etl_policy(profile) returns a profile's policy as jsonb, or for NULL the one in force. */
PG_FUNCTION_INFO_V1(etl_policy);
Datum
etl_policy(PG_FUNCTION_ARGS)
{
	const char *profile = etl_optional_text_arg(fcinfo, 0);
	int32 revision;

	etl_require_right_over(ETL_RIGHT_READ, "*");
	return etl_jsonb(
		etl_policy_document(profile != NULL ? profile : etl_settings()->profile, &revision));
}
