/* The functions that take references, and etl_schema_inspect(). */
#include "postgres.h"

#include "capture/reference.h"
#include "diff/diff.h"
#include "inspect/partitions.h"
#include "inspect/subject_kind.h"
#include "server/call.h"
#include "storage/lmgr.h"
#include "store/rights.h"

static EtlObservation *
observation_arg(FunctionCallInfo fcinfo, int n, const char **subject)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, n, "reference"));

	*subject = reference.subject;
	return etl_reference_observation(&reference);
}

/* etl_schema_inspect(): returns the live schema of a relation, without reading its history. */
PG_FUNCTION_INFO_V1(etl_schema_inspect);
Datum
etl_schema_inspect(PG_FUNCTION_ARGS)
{
	EtlRelation *relation = etl_relation_open(PG_GETARG_OID(0));
	EtlObject *object = etl_object_describe(RelationRelationId, relation->relid, NULL);
	EtlObservation *observation = etl_object_observe(object, etl_object_inspect(object, true));

	etl_require_unredacted(relation->subject);
	etl_observe_partitions(observation, relation);

	/* So that one query can inspect more tables than the server has locks for. */
	UnlockRelationOid(relation->relid, AccessShareLock);
	return etl_observation_datum(observation);
}

/* etl_schema(): returns the schema that a reference names, or NULL where the subject was absent. */
PG_FUNCTION_INFO_V1(etl_schema);
Datum
etl_schema(PG_FUNCTION_ARGS)
{
	const char *subject;
	const EtlObservation *observation = observation_arg(fcinfo, 0, &subject);

	if (observation == NULL)
		PG_RETURN_NULL();
	return etl_observation_datum(observation);
}

/* etl_schema_diff(text, text): returns the changes from one reference to another. */
PG_FUNCTION_INFO_V1(etl_schema_diff_references);
Datum
etl_schema_diff_references(PG_FUNCTION_ARGS)
{
	const char *subject;
	const char *other;
	EtlObservation *baseline = observation_arg(fcinfo, 0, &subject);
	EtlChangeSet *set = etl_diff(baseline, observation_arg(fcinfo, 1, &other));

	set->subject = subject;
	return etl_change_set_datum(set);
}

/* etl_recorded_changes(): returns the change set that was recorded with a version. */
PG_FUNCTION_INFO_V1(etl_recorded_changes);
Datum
etl_recorded_changes(PG_FUNCTION_ARGS)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, 0, "reference"));

	return etl_change_set_datum(etl_version_changes(etl_reference_readable_version(&reference)));
}

/* Returns the number of the version that a reference names, or 0 for a time before the first. */
static int32
number_at(const EtlReference *reference)
{
	if (reference->selector != ETL_AT_TIME ||
		!etl_subject_came_after(reference->subject, reference->time))
		return etl_reference_readable_version(reference)->version;
	etl_require_right(ETL_RIGHT_READ, reference->subject);
	return 0;
}

/*
 * etlantic.versions_between(baseline, candidate) returns the subject, and the first and last of the
 * versions that lead from one reference to the other.  It returns no row unless the baseline is a
 * recorded version, and the candidate is a version or the live schema of the same subject.
 */
PG_FUNCTION_INFO_V1(etl_versions_between);
Datum
etl_versions_between(PG_FUNCTION_ARGS)
{
	EtlReference from = etl_reference_parse(etl_text_arg(fcinfo, 0, "baseline"));
	EtlReference to = etl_reference_parse(etl_text_arg(fcinfo, 1, "candidate"));
	EtlRows *rows = etl_rows_begin(fcinfo);

	if (strcmp(from.subject, to.subject) != 0 || from.selector == ETL_AT_LIVE ||
		from.selector == ETL_AT_CONTRACT || to.selector == ETL_AT_CONTRACT)
		return (Datum) 0;
	etl_rows_add_text(rows, from.subject);
	etl_rows_add_int(rows, number_at(&from) + 1);
	etl_rows_add_int(rows, to.selector == ETL_AT_LIVE ? PG_INT32_MAX : number_at(&to));
	etl_rows_emit(rows);
	return (Datum) 0;
}
