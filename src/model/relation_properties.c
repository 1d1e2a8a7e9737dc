/* The description of each kind of property that tables and views have. */
#include "postgres.h"

#include "model/relation_properties.h"

/* clang-format off */
#define COMMENT {"comment", ETL_REPRESENTATION_CHANGED}
#define EXTENSIONS {"depends_on", ETL_OPTION_CHANGED}
#define TABLESPACE {"tablespace", ETL_OPTION_CHANGED, ETL_MENTIONS}
#define INHERITED {"inherited", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS}
#define BY_ATTRIBUTES ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES
#define AS_GRANT ETL_PRIVILEGE_GRANTED, ETL_PRIVILEGE_REVOKED

/*
 * "revoked" are the privileges that the owner has by default, and has given up.  The id tells which
 * database the ids of all the shape's properties belong to.
 */
const EtlPropertyKind etl_owner_property = {
	"owner", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"role", ETL_OWNER_CHANGED, ETL_ROLES},
		{"revoked", ETL_PRIVILEGE_REVOKED})};

const EtlPropertyKind etl_privilege_property = {
	"privilege", AS_GRANT, ETL_ATTRIBUTES(ETL_GRANT_ATTRIBUTES)};

/* A system column, such as ctid, is no field. */
const EtlPropertyKind etl_system_column_privilege_property = {
	"system_column_privilege", AS_GRANT, ETL_ATTRIBUTES(
		ETL_GRANT_ATTRIBUTES,
		{"column", ETL_PRIVILEGE_GRANTED})};

/*
 * Which of INSERT, UPDATE and DELETE a relation takes, if those below it take them.  A table takes
 * all, and lacks this property.  It follows from the others, so no SQL is written from it.
 */
const EtlPropertyKind etl_operations_property = {
	"operations", BY_ATTRIBUTES, ETL_ATTRIBUTES({"writes", ETL_KIND_CHANGED})};

const EtlPropertyKind etl_row_security_property = {
	"row_security", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"enabled", ETL_ROW_SECURITY_CHANGED},
		{"forced", ETL_ROW_SECURITY_CHANGED})};

const EtlPropertyKind etl_policy_property = {
	"policy", ETL_POLICY_ADDED, ETL_POLICY_REMOVED, ETL_ATTRIBUTES(
		{"as", ETL_POLICY_CHANGED},
		{"command", ETL_POLICY_CHANGED},
		{"roles", ETL_POLICY_CHANGED, ETL_ROLES},
		{"using", ETL_POLICY_CHANGED, ETL_MENTIONS},
		{"check", ETL_POLICY_CHANGED, ETL_MENTIONS},
		COMMENT)};

/* "state" is the word of ALTER TABLE, such as ENABLE ALWAYS.  Constraint triggers have a deferral. */
const EtlPropertyKind etl_trigger_property = {
	"trigger", ETL_TRIGGER_ADDED, ETL_TRIGGER_REMOVED, ETL_ATTRIBUTES(
		{"timing", ETL_TRIGGER_CHANGED},
		{"events", ETL_TRIGGER_CHANGED, ETL_MENTIONS},
		{"from", ETL_TRIGGER_CHANGED, ETL_MENTIONS},
		{"deferral", ETL_TRIGGER_CHANGED},
		{"referencing", ETL_TRIGGER_CHANGED},
		{"for_each", ETL_TRIGGER_CHANGED},
		{"when", ETL_TRIGGER_CHANGED, ETL_MENTIONS},
		{"function", ETL_TRIGGER_CHANGED, ETL_MENTIONS},
		{"arguments", ETL_TRIGGER_CHANGED, ETL_SECRET},
		{"state", ETL_TRIGGER_CHANGED},
		EXTENSIONS, COMMENT)};

const EtlPropertyKind etl_rule_property = {
	"rule", ETL_RULE_ADDED, ETL_RULE_REMOVED, ETL_ATTRIBUTES(
		{"event", ETL_RULE_CHANGED},
		{"where", ETL_RULE_CHANGED, ETL_MENTIONS},
		{"do", ETL_RULE_CHANGED},
		{"actions", ETL_RULE_CHANGED, ETL_MENTIONS},
		{"state", ETL_RULE_CHANGED},
		COMMENT)};

/* The values are as they were typed, such as "on" or "true". */
const EtlPropertyKind etl_view_property = {
	"view", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"security_invoker", ETL_SECURITY_CHANGED},
		{"security_barrier", ETL_SECURITY_CHANGED},
		{"check_option", ETL_BEHAVIOR_CHANGED})};

const EtlPropertyKind etl_storage_property = {
	"storage", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"access_method", ETL_OPTION_CHANGED},
		{"options", ETL_OPTION_CHANGED},
		TABLESPACE)};

const EtlPropertyKind etl_parents_property = {
	"parents", BY_ATTRIBUTES, ETL_ATTRIBUTES({"tables", ETL_PARENT_CHANGED, ETL_MENTIONS})};

const EtlPropertyKind etl_of_type_property = {
	"of_type", BY_ATTRIBUTES, ETL_ATTRIBUTES({"type", ETL_PARENT_CHANGED, ETL_MENTIONS})};

/* Of a foreign table, or of one of its columns. */
const EtlPropertyKind etl_foreign_options_property = {
	"foreign_options", BY_ATTRIBUTES, ETL_ATTRIBUTES({"options", ETL_BEHAVIOR_CHANGED, ETL_SECRET})};

/* It is named after its provider. */
const EtlPropertyKind etl_security_label_property = {
	"security_label", BY_ATTRIBUTES, ETL_ATTRIBUTES({"label", ETL_SECURITY_CHANGED})};

const EtlPropertyKind etl_extension_dependence_property = {
	"extension_dependence", BY_ATTRIBUTES, ETL_ATTRIBUTES(EXTENSIONS)};

/*
 * An inherited column is one that only the parents define.  A field does not show that its NOT NULL
 * is only its domain's, nor that its default is that of its "type", or an explicit "null".
 */
const EtlPropertyKind etl_column_property = {
	"column", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"storage", ETL_OPTION_CHANGED},
		{"compression", ETL_OPTION_CHANGED},
		{"statistics", ETL_OPTION_CHANGED},
		{"options", ETL_OPTION_CHANGED},
		INHERITED,
		{"not_null_by_type", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS},
		{"default", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS})};

/*
 * What version 18 knows of a NOT NULL beyond the field's nullability.  The name is left out if it
 * is the one that the server would choose.  "also_local" is for one that is inherited as well.
 */
const EtlPropertyKind etl_not_null_property = {
	"not_null", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"name", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS},
		{"no_inherit", ETL_BEHAVIOR_CHANGED},
		{"also_local", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS},
		COMMENT)};

/*
 * A column's identity or serial sequence.  Only the second and later ones of a column have a
 * property name, so that those of a table which is made again pair up whatever they are called.
 */
const EtlPropertyKind etl_owned_sequence_property = {
	"owned_sequence", ETL_SEQUENCE_CHANGED, ETL_SEQUENCE_CHANGED, ETL_ATTRIBUTES(
		{"name", ETL_SEQUENCE_CHANGED},
		{"identity", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS},
		{"type", ETL_SEQUENCE_CHANGED},
		{"start", ETL_SEQUENCE_CHANGED},
		{"increment", ETL_SEQUENCE_CHANGED},
		{"minimum", ETL_SEQUENCE_CHANGED},
		{"maximum", ETL_SEQUENCE_CHANGED},
		{"cache", ETL_SEQUENCE_CHANGED},
		{"cycle", ETL_SEQUENCE_CHANGED},
		{"unlogged", ETL_OPTION_CHANGED, ETL_FOLLOWS},
		{"revoked", ETL_PRIVILEGE_REVOKED},
		{"security_labels", ETL_SECURITY_CHANGED},
		COMMENT)};

/* "sequence" is the property name of the owned sequence. */
const EtlPropertyKind etl_sequence_privilege_property = {
	"sequence_privilege", AS_GRANT, ETL_ATTRIBUTES(
		ETL_GRANT_ATTRIBUTES,
		{"sequence", ETL_PRIVILEGE_GRANTED})};

/* What the shape's constraint of that name lacks. */
const EtlPropertyKind etl_constraint_property = {
	"constraint", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"no_inherit", ETL_BEHAVIOR_CHANGED},
		INHERITED, COMMENT)};

/*
 * Likewise for an index.  A standalone one is unique, but no constraint.  An incomplete one is a
 * partitioned index that some partition lacks; it is not in the shape, so its definition is here.
 */
const EtlPropertyKind etl_index_property = {
	"index", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"incomplete", ETL_OPTION_CHANGED, ETL_MENTIONS},
		{"standalone", ETL_OPTION_CHANGED},
		{"options", ETL_OPTION_CHANGED},
		TABLESPACE,
		{"clustered", ETL_OPTION_CHANGED},
		{"replica_identity", ETL_REPRESENTATION_CHANGED, ETL_FOLLOWS},
		EXTENSIONS, COMMENT)};

/*
 * Its name is that of the index, a space, and the key's position.  The options are its class's.  It
 * has a class if there are options or the index's text lacks it, and a collation that the text lacks.
 */
const EtlPropertyKind etl_index_key_property = {
	"index_key", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"operator_class", ETL_OPTION_CHANGED, ETL_MENTIONS},
		{"options", ETL_OPTION_CHANGED},
		{"statistics", ETL_OPTION_CHANGED},
		{"collation", ETL_OPTION_CHANGED, ETL_MENTIONS})};

/* Its name is the key's position. */
const EtlPropertyKind etl_partition_key_property = {
	"partition_key", BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"collation", ETL_BEHAVIOR_CHANGED, ETL_MENTIONS},
		{"operator_class", ETL_BEHAVIOR_CHANGED, ETL_MENTIONS})};

const EtlPropertyKind etl_statistics_property = {
	"statistics", ETL_OPTION_CHANGED, ETL_OPTION_CHANGED, ETL_ATTRIBUTES(
		{"kinds", ETL_OPTION_CHANGED},
		{"on", ETL_OPTION_CHANGED, ETL_MENTIONS},
		{"statistics", ETL_OPTION_CHANGED},
		{"owner", ETL_OPTION_CHANGED, ETL_ROLES | ETL_FOLLOWS},
		COMMENT)};

/* A partition's place.  It is a side of a change, and in no shape. */
const EtlPropertyKind etl_partition_property = {
	"partition", ETL_PARTITION_ADDED, ETL_PARTITION_REMOVED, ETL_ATTRIBUTES(
		{"parent", ETL_PARTITION_CHANGED},
		{"bound", ETL_PARTITION_CHANGED})};

/* An index of a partition that is attached to the index "parent".  See model/partition.h. */
const EtlPropertyKind etl_inherited_index_property = {
	"inherited_index", BY_ATTRIBUTES, ETL_ATTRIBUTES({"parent", ETL_REPRESENTATION_CHANGED})};

const EtlPropertyKind *const etl_relation_properties[] = {
	&etl_owner_property,
	&etl_privilege_property,
	&etl_system_column_privilege_property,
	&etl_operations_property,
	&etl_row_security_property,
	&etl_policy_property,
	&etl_trigger_property,
	&etl_rule_property,
	&etl_view_property,
	&etl_storage_property,
	&etl_parents_property,
	&etl_of_type_property,
	&etl_foreign_options_property,
	&etl_security_label_property,
	&etl_extension_dependence_property,
	&etl_column_property,
	&etl_not_null_property,
	&etl_owned_sequence_property,
	&etl_sequence_privilege_property,
	&etl_constraint_property,
	&etl_index_property,
	&etl_index_key_property,
	&etl_partition_key_property,
	&etl_statistics_property,
	&etl_partition_property,
	&etl_inherited_index_property,
	NULL};
/* clang-format on */
