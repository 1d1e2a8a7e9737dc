/* The row security policies of a table. */
#include "postgres.h"

#include "catalog/pg_policy.h"
#include "commands/comment.h"
#include "inspect/property_parts.h"

static const char *
command_word(char command)
{
	switch (command)
	{
		case ACL_SELECT_CHR:
			return "SELECT";
		case ACL_INSERT_CHR:
			return "INSERT";
		case ACL_UPDATE_CHR:
			return "UPDATE";
		case ACL_DELETE_CHR:
			return "DELETE";
		default:
			return "ALL";
	}
}

static void
add_policy(EtlInspection *inspection, const EtlScan *scan, Form_pg_policy row)
{
	EtlProperty *policy = etl_shape_add_property(inspection->shape, &etl_policy_property, NULL,
												 etl_name_sql(NameStr(row->polname)));
	ArrayType *array = DatumGetArrayTypeP(etl_scan_datum(scan, Anum_pg_policy_polroles));
	const char *using = etl_scan_text(scan, Anum_pg_policy_polqual);
	const char *check = etl_scan_text(scan, Anum_pg_policy_polwithcheck);
	List *roles = NIL;
	List *names = NIL;

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
	{
		roles = lappend_oid(roles, ((Oid *) ARR_DATA_PTR(array))[i]);
		names = etl_append_text(names, etl_role_sql(llast_oid(roles)));
	}
	list_sort(roles, list_oid_cmp);
	etl_property_set(policy, "as", row->polpermissive ? "PERMISSIVE" : "RESTRICTIVE");
	etl_property_set(policy, "command", command_word(row->polcmd));
	etl_property_set(policy, "roles", etl_list_sql(etl_sorted_set(names)));
	if (using != NULL)
		etl_property_set(policy, "using",
						 etl_row_expression_sql(inspection, stringToNode(using), false));
	if (check != NULL)
		etl_property_set(policy, "check",
						 etl_row_expression_sql(inspection, stringToNode(check), false));
	etl_property_set(policy, "comment", GetComment(row->oid, PolicyRelationId, 0));
	policy->id = row->oid;
	policy->definition_id = etl_definition_id_of_tree(psprintf(
		"%s %s %s", nodeToString(roles), etl_tree_identity(using), etl_tree_identity(check)));
	policy->predates_transaction = !etl_written_by_us(scan->tuple);
}

/* Adds the table's policies, whether or not row security is enabled. */
void
etl_inspect_policies(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(PolicyRelationId, PolicyPolrelidPolnameIndexId, Anum_pg_policy_polrelid,
							inspection->relation->relid);
	Form_pg_policy row;

	while ((row = etl_scan_next(&scan)) != NULL)
		add_policy(inspection, &scan, row);
}
