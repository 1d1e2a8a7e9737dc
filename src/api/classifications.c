/* The SQL functions that classify subjects and fields. */
#include "postgres.h"

#include "model/names.h"
#include "server/call.h"
#include "store/classifications.h"
#include "store/rights.h"
#include "store/signing.h"

/* Checks the caller's right and the patterns in the arguments, and stores the change. */
static void
set_classification(FunctionCallInfo fcinfo, const char *function, bool classified)
{
	EtlClassification wanted = {etl_pattern_canonical(etl_text_arg(fcinfo, 0, "subjects")),
								etl_optional_text_arg(fcinfo, 1)};

	/* A classification masks mentions in every subject's rows. */
	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (wanted.fields != NULL && wanted.fields[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the pattern of fields must not be empty"),
				errhint("Pass NULL to classify whole subjects."));

	/* Observations name a nested field by its last part alone. */
	if (wanted.fields != NULL && strpbrk(wanted.fields, ".[{") != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the pattern of fields must match names, and not paths"),
				errhint("Write zip for address.zip, and * for a dot or bracket inside a name."));
	etl_prepare_to_write(function);
	etl_classification_set(&wanted, classified);
}

/*
 * etl_classify(subjects, fields) has subjects, or some of their fields, masked in
 * etlantic_redacted.
 */
PG_FUNCTION_INFO_V1(etl_classify);
Datum
etl_classify(PG_FUNCTION_ARGS)
{
	set_classification(fcinfo, "etl_classify", true);
	PG_RETURN_VOID();
}

/*
 * etl_declassify(subjects, fields) takes back the classification that has exactly these
 * patterns.
 */
PG_FUNCTION_INFO_V1(etl_declassify);
Datum
etl_declassify(PG_FUNCTION_ARGS)
{
	set_classification(fcinfo, "etl_declassify", false);
	PG_RETURN_VOID();
}
