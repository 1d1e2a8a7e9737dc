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
