/*
 * The functions behind the views' column subject_kind.
 *
 * No table stores the kind: it follows from the name, or else from the shape.  The planner leaves
 * these calls out of a query that does not use the column.
 */
#include "postgres.h"

#include "exchange/imported.h"
#include "inspect/subject_kind.h"
#include "model/kind_of_subject.h"
#include "server/call.h"
#include "store/imported.h"
#include "store/origins.h"
#include "store/rights.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

static Datum
kind_datum(FunctionCallInfo fcinfo, EtlSubjectKind kind)
{
	if (kind == ETL_NO_SUBJECT)
		PG_RETURN_NULL();
	return CStringGetTextDatum(etl_subject_kinds.words[kind]);
}

/* Returns the kind of a present version.  Each shape is decoded once in a statement. */
static EtlSubjectKind
kind_of_version(FunctionCallInfo fcinfo, const EtlVersion *version)
{
	EtlMap *kinds = etl_reader_notes(etl_reader_of_call(fcinfo));
	const char *digest = etl_hash_text(&version->digest);
	EtlSubjectKind *kind = etl_map_get(kinds, digest);

	if (kind == NULL)
	{
		kind = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(EtlSubjectKind));
		*kind = etl_kind_by_shape(etl_observation_shape(etl_version_observation(version)));
		*etl_map_slot(kinds, MemoryContextStrdup(fcinfo->flinfo->fn_mcxt, digest)) = kind;
	}
	return *kind;
}

/*
 * Returns the kind that a subject had at a version, or last had before it.  Where the history
 * does not tell, or not to this role, it is that of the object that has the name now.
 */
static EtlSubjectKind
kind_at(FunctionCallInfo fcinfo, const char *subject, const EtlVersion *version)
{
	const EtlObject *object;

	while (version != NULL && !etl_version_is_present(version))
		version = etl_version_get(subject, version->version - 1);
	if (version != NULL && etl_may_read_version(etl_reader_of_call(fcinfo), version))
		return kind_of_version(fcinfo, version);
	object = etl_object_named(subject);
	return object != NULL ? object->kind : ETL_NO_SUBJECT;
}

/*
 * etlantic.subject_kind(subject, version, at) returns a subject's kind at a version, or else at a
 * time, or else at its latest version.  It returns NULL if nothing tells.
 */
PG_FUNCTION_INFO_V1(etl_subject_kind);
Datum
etl_subject_kind(PG_FUNCTION_ARGS)
{
	const char *subject = etl_optional_text_arg(fcinfo, 0);
	const EtlVersion *version;
	EtlSubjectKind kind;
	bool is_shared;

	if (subject == NULL)
		PG_RETURN_NULL();
	kind = etl_kind_by_name(subject, &is_shared);
	if (!is_shared)
		return kind_datum(fcinfo, kind);
	if (!PG_ARGISNULL(1))
		version = etl_version_get(subject, PG_GETARG_INT32(1));
	else if (!PG_ARGISNULL(2))
		version = etl_version_at(subject, PG_GETARG_TIMESTAMPTZ(2));
	else
		version = NULL;
	if (version == NULL)
		version = etl_version_latest(subject);
	return kind_datum(fcinfo, kind_at(fcinfo, subject, version));
}

/* etlantic.imported_kind(origin, subject, version) does the same for imported history. */
PG_FUNCTION_INFO_V1(etl_imported_kind);
Datum
etl_imported_kind(PG_FUNCTION_ARGS)
{
	const char *origin = etl_optional_text_arg(fcinfo, 0);
	const char *subject = etl_optional_text_arg(fcinfo, 1);
	int32 version = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT32(2);
	EtlExportedRow row;
	EtlSubjectKind kind;
	bool is_shared;
	bool found;

	if (origin == NULL || subject == NULL)
		PG_RETURN_NULL();
	kind = etl_kind_by_name(subject, &is_shared);
	if (!is_shared)
		return kind_datum(fcinfo, kind);
	if (!etl_has_right_over(GetUserId(), ETL_RIGHT_READ, etl_origin_subject(origin)))
		PG_RETURN_NULL();
	found = etl_imported_version(origin, subject, &version, &row) ||
			etl_imported_version(origin, subject, NULL, &row);
	while (found && etl_hash_is_absent(&row.digest))
	{
		version = row.version - 1;
		found = etl_imported_version(origin, subject, &version, &row);
	}
	if (!found)
		PG_RETURN_NULL();
	return kind_datum(
		fcinfo, etl_kind_by_shape(etl_observation_shape(etl_imported_observation(origin, &row))));
}
