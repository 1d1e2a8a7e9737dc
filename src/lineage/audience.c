/*
 * Who can notice a change.  Lineage knows of readers, so a change that concerns only writes,
 * storage or who else may read has none to report, and needs no analysis.
 */
#include "postgres.h"

#include "lineage/audience.h"
#include "model/property_forms.h"
#include "model/property_privileges.h"

/* Returns who can notice a change.  "of_relation" is false for a function, type or sequence. */
EtlAudience
etl_audience_of(const EtlChange *change, bool of_relation)
{
	switch (change->kind)
	{
		case ETL_PRIVILEGE_REVOKED:
		case ETL_PRIVILEGE_LOST:
			return ETL_FOR_GRANTEE;
		case ETL_PRIVILEGE_GRANTED:
		case ETL_OWNER_CHANGED:
		case ETL_OPTION_CHANGED:
		case ETL_TRIGGER_ADDED:
		case ETL_TRIGGER_REMOVED:
		case ETL_TRIGGER_CHANGED:
		case ETL_RULE_ADDED:
		case ETL_RULE_REMOVED:
		case ETL_RULE_CHANGED:
		case ETL_PARTITION_ADDED:
		case ETL_PARTITION_EXPIRED:
			return ETL_FOR_NO_READER;
		case ETL_SEQUENCE_CHANGED:
			return of_relation ? ETL_FOR_NO_READER : ETL_FOR_READERS;
		case ETL_PARTITION_REMOVED:
		case ETL_KIND_CHANGED:
			return change->impact > ETL_COMPATIBLE && change->breaks_readers ? ETL_FOR_READERS
																			 : ETL_FOR_NO_READER;
		case ETL_PARENT_CHANGED:
			return ETL_FOR_PARENTS;
		case ETL_ROW_SECURITY_CHANGED:
		case ETL_POLICY_ADDED:
		case ETL_POLICY_REMOVED:
		case ETL_POLICY_CHANGED:
		case ETL_SECURITY_CHANGED:
		case ETL_BEHAVIOR_CHANGED:
			return of_relation ? ETL_FOR_SOME_READERS : ETL_FOR_READERS;
		default:
			return ETL_FOR_READERS;
	}
}

/*
 * Returns the one consequence of a lost or revoked privilege, whose consumer is the role.  Returns
 * NIL for a default privilege, which no role was using.
 */
List *
etl_grantee_consequences(const char *subject, const EtlChange *change)
{
	const char *grantee = etl_value_attribute(change->before, "grantee");
	EtlConsequence *consequence;

	if (grantee == NULL || strcmp(change->before->text, ETL_DEFAULT_PRIVILEGE_WORD) == 0)
		return NIL;
	consequence = palloc(sizeof(EtlConsequence));
	*consequence = (EtlConsequence){
		.change = change,
		.consumer = grantee,
		.kind = "role",
		.depth = 1,
		.via = etl_append_text(NIL, subject),
		.verdict = ETL_AFFECTED,
		.severity = change->impact == ETL_BREAKING ? ETL_SEVERITY_HIGH : ETL_SEVERITY_MEDIUM,
		.reason = psprintf("It no longer has this: %s.", etl_value_display(change->before))};
	return list_make1(consequence);
}
