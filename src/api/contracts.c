/* The SQL functions that register, export and check contracts, and propose their revisions. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "authoring/writing.h"
#include "capture/reference.h"
#include "formats/reader.h"
#include "server/call.h"
#include "store/audit_counts.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

/* Registers the schemas of a document as contracts, and returns their subjects. */
PG_FUNCTION_INFO_V1(etl_contract_register);
Datum
etl_contract_register(PG_FUNCTION_ARGS)
{
	const char *format = etl_text_arg(fcinfo, 1, "format");
	const char *place = etl_optional_text_arg(fcinfo, 2);
	const char *subject = etl_optional_text_arg(fcinfo, 3);
	const char *object = etl_optional_text_arg(fcinfo, 4);
	EtlRows *rows = etl_rows_begin(fcinfo);
	EtlBytes document;
	ListCell *cell;

	etl_require_arg(fcinfo, 0, "document");
	etl_require_some_right(ETL_RIGHT_ADMIN);
	if (subject != NULL && place != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pass \"schema\" or \"subject\", not both"));
	if (place != NULL && *place == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"schema\" must not be empty"),
				errhint("Pass NULL for the schema that the document names."));
	document = etl_document_of_text(PG_GETARG_TEXT_PP(0));
	foreach(cell, etl_register_contract(document, format, place, subject, object))
	{
		etl_rows_add_text(rows, lfirst(cell));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

/* Returns the schema that a reference names as an ODCS contract. */
PG_FUNCTION_INFO_V1(etl_contract_export);
Datum
etl_contract_export(PG_FUNCTION_ARGS)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, 0, "reference"));
	EtlObservation *schema = etl_reference_observation(&reference);
	const EtlContract *contract =
		reference.selector == ETL_AT_CONTRACT ? etl_contract_in_force(reference.subject) : NULL;

	if (schema == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" names no schema", reference.text),
				errdetail("The subject is absent there."));
	if (etl_observation_shape(schema)->kind > ETL_FOREIGN_TABLE_SUBJECT)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a table or view", reference.subject),
				errdetail("A contract describes fields, and this kind of subject has none."));
	etl_audit_counted("contract_exported", reference.subject, etl_latest_number(reference.subject));
	PG_RETURN_TEXT_P(cstring_to_text(
		etl_odcs_export(reference.subject, schema,
						contract != NULL && contract->version ? contract->version : "1.0.0")));
}

/*
 * Returns the verdict of a subject's contract, or null if it has none or the caller may not read
 * it.  This goes by the latest version, so that a list of all subjects locks none of them.
 */
PG_FUNCTION_INFO_V1(etl_contract_status);
Datum
etl_contract_status(PG_FUNCTION_ARGS)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");
	const EtlContract *contract = etl_contract_in_force(subject);
	const EtlVersion *head;

	if (contract == NULL || !etl_may_read_subject(etl_reader_of_call(fcinfo), subject))
		PG_RETURN_NULL();
	head = etl_version_latest(subject);
	PG_RETURN_TEXT_P(cstring_to_text(
		etl_verdicts.words[head == NULL ? ETL_UNVERIFIABLE
										: etl_comparison_verdict(etl_compare(
											  contract->promise, etl_version_observation(head)))]));
}

/* Gives the rows of etl_schema_check(), and returns their subject. */
static const char *
emit_check(FunctionCallInfo fcinfo)
{
	const char *subject = etl_reference_subject(etl_text_arg(fcinfo, 0, "subject"));
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	etl_require_right(ETL_RIGHT_READ, subject);
	foreach(cell, etl_check_subject(subject))
	{
		const EtlCheckedChange *checked = lfirst(cell);

		etl_rows_add_change(rows, checked->change);
		etl_rows_add_text(rows, checked->basis);
		etl_rows_add_text(rows, checked->verdict);
		etl_rows_emit(rows);
	}
	return subject;
}

/* Returns how a subject now differs from its contract, its baseline and its previous version. */
PG_FUNCTION_INFO_V1(etl_schema_check);
Datum
etl_schema_check(PG_FUNCTION_ARGS)
{
	const char *subject = emit_check(fcinfo);

	etl_audit_counted("schema_checked", subject, etl_latest_number(subject));
	return (Datum) 0;
}

/* etlantic.checked_changes(subject) returns the same for a report, which leaves no audit event. */
PG_FUNCTION_INFO_V1(etl_checked_changes);
Datum
etl_checked_changes(PG_FUNCTION_ARGS)
{
	emit_check(fcinfo);
	return (Datum) 0;
}

/* Returns what a person could do about a subject's drift, as jsonb.  It writes nothing. */
PG_FUNCTION_INFO_V1(etl_schema_propose);
Datum
etl_schema_propose(PG_FUNCTION_ARGS)
{
	const char *subject = etl_reference_subject(etl_text_arg(fcinfo, 0, "subject"));

	etl_require_right(ETL_RIGHT_READ, subject);
	return etl_jsonb(etl_propose(subject));
}

static void
emit_incompatibility(void *rows, int32 version, const char *direction, const char *path,
					 const char *problem)
{
	etl_rows_add_int(rows, version);
	etl_rows_add_text(rows, direction);
	etl_rows_add_text(rows, path);
	etl_rows_add_text(rows, problem);
	etl_rows_emit(rows);
}

/* Returns the reasons why a schema registry in the given mode would reject a candidate schema. */
PG_FUNCTION_INFO_V1(etl_schema_incompatibilities);
Datum
etl_schema_incompatibilities(PG_FUNCTION_ARGS)
{
	const char *subject = etl_reference_subject(etl_text_arg(fcinfo, 0, "subject"));
	const char *word = etl_text_arg(fcinfo, 2, "mode");
	int mode = etl_word_require(&etl_compatibility_modes, asc_tolower(word, strlen(word)));
	EtlRows *rows = etl_rows_begin(fcinfo);

	etl_require_arg(fcinfo, 1, "candidate");
	etl_require_right(ETL_RIGHT_READ, subject);
	etl_find_incompatibilities(subject, ETL_GETARG_OBSERVATION(1), mode, emit_incompatibility,
							   rows);
	return (Datum) 0;
}
