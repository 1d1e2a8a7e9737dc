/*
 * The kinds of property that tables and views have.  Other subjects share some of them.
 *
 * A name is as SQL takes it, and so is an attribute, but for flags, comments and labels.  As in
 * constraints, what is in the relation's own schema is not qualified, except in rules' actions and
 * in expressions that have a subquery.
 */
#ifndef ETL_RELATION_PROPERTIES_H
#define ETL_RELATION_PROPERTIES_H

#include "model/property.h"

/*
 * The attributes of every kind that is a grant, which is one that is added as
 * ETL_PRIVILEGE_GRANTED.  Any other ones say what it is a grant on.  "grantable" are those of the
 * privileges that have the grant option, and "grantor" is NULL for the owner.  The definition id is
 * the grantee's OID.
 */
#define ETL_GRANT_ATTRIBUTES                                                                       \
	{"grantee", ETL_PRIVILEGE_GRANTED, ETL_ROLES}, {"privileges", ETL_PRIVILEGE_GRANTED},          \
		{"grantable", ETL_PRIVILEGE_GRANTED}, {"except", ETL_PRIVILEGE_GRANTED},                   \
	{                                                                                              \
		"grantor", ETL_REPRESENTATION_CHANGED, ETL_ROLES                                           \
	}

extern const EtlPropertyKind etl_owner_property;
extern const EtlPropertyKind etl_privilege_property;
extern const EtlPropertyKind etl_system_column_privilege_property;
extern const EtlPropertyKind etl_operations_property;
extern const EtlPropertyKind etl_row_security_property;
extern const EtlPropertyKind etl_policy_property;
extern const EtlPropertyKind etl_trigger_property;
extern const EtlPropertyKind etl_rule_property;
extern const EtlPropertyKind etl_view_property;
extern const EtlPropertyKind etl_storage_property;
extern const EtlPropertyKind etl_parents_property;
extern const EtlPropertyKind etl_of_type_property;
extern const EtlPropertyKind etl_foreign_options_property;
extern const EtlPropertyKind etl_security_label_property;
extern const EtlPropertyKind etl_extension_dependence_property;
extern const EtlPropertyKind etl_column_property;
extern const EtlPropertyKind etl_not_null_property;
extern const EtlPropertyKind etl_owned_sequence_property;
extern const EtlPropertyKind etl_sequence_privilege_property;
extern const EtlPropertyKind etl_constraint_property;
extern const EtlPropertyKind etl_index_property;
extern const EtlPropertyKind etl_index_key_property;
extern const EtlPropertyKind etl_partition_key_property;
extern const EtlPropertyKind etl_statistics_property;
extern const EtlPropertyKind etl_partition_property;
extern const EtlPropertyKind etl_inherited_index_property;

/*
 * Bits in the definition id of etl_operations_property, beside those of the privileges for what
 * works on the relation at present.  That depends on other objects and on REFRESH, so it is kept
 * out of the digest.
 */
#define ETL_OPERATIONS_KNOWN (1U << 16)
#define ETL_WRITES_IN_DOUBT (1U << 17) /* a foreign-data wrapper decides */

/*
 * Stands for an attribute that could not be printed, because another transaction had locked what it
 * reads.  etl_reconcile_expressions() replaces it, unless the definition is new.
 */
#define ETL_UNPRINTED "(locked when it was recorded)"

/* All of the above, and then NULL. */
extern const EtlPropertyKind *const etl_relation_properties[];

#endif
