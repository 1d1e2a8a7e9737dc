/*
 * The description of each kind of property that defines a subject other than a table or view.
 *
 * A change inside a type is conditional: the tables that use it report what breaks.
 */
#include "postgres.h"

#include "model/object_properties.h"
#include "model/relation_properties.h"

/* It defines the object, and may name others. */
#define DEFINES (ETL_LOGICAL | ETL_MENTIONS)

/* clang-format off */
const EtlPropertyKind etl_function_property = {
	"function", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"kind", ETL_RESULT_CHANGED, ETL_LOGICAL}, /* FUNCTION, PROCEDURE or AGGREGATE */
		{"arguments", ETL_REPRESENTATION_CHANGED, DEFINES}, /* the whole list, for CREATE */
		{"result", ETL_RESULT_CHANGED, DEFINES},
		{"outputs", ETL_RESULT_CHANGED, DEFINES}, /* the OUT and INOUT arguments */
		{"variadic", ETL_RESULT_CHANGED, ETL_LOGICAL},
		{"window", ETL_RESULT_CHANGED, ETL_LOGICAL},
		{"language", ETL_DEFINITION_CHANGED, DEFINES},
		{"body", ETL_DEFINITION_CHANGED, ETL_LOGICAL | ETL_SECRET}, /* without its quotes */
		{"sql_body", ETL_DEFINITION_CHANGED, DEFINES | ETL_SECRET}, /* RETURN or BEGIN ATOMIC */
		{"library", ETL_DEFINITION_CHANGED, ETL_LOGICAL},
		{"aggregate", ETL_BEHAVIOR_CHANGED, DEFINES}, /* the options of CREATE AGGREGATE */
		{"volatility", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"strict", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"leakproof", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"parallel", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"settings", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL | ETL_SECRET},
		{"transforms", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"security_definer", ETL_SECURITY_CHANGED, ETL_LOGICAL},
		{"support", ETL_OPTION_CHANGED, ETL_MENTIONS},
		{"cost", ETL_OPTION_CHANGED},
		{"rows", ETL_OPTION_CHANGED})};

/* These two are named by the input's position.  Gaining one breaks no caller; losing one does. */
const EtlPropertyKind etl_argument_name_property = {
	"argument_name", ETL_OPTION_CHANGED, ETL_RESULT_CHANGED, ETL_ATTRIBUTES(
		{"name", ETL_RESULT_CHANGED})};

const EtlPropertyKind etl_argument_default_property = {
	"argument_default", ETL_OPTION_CHANGED, ETL_RESULT_CHANGED, ETL_ATTRIBUTES(
		{"default", ETL_BEHAVIOR_CHANGED, ETL_MENTIONS})};

const EtlPropertyKind etl_sequence_property = {
	"sequence", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"type", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"start", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"increment", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"minimum", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"maximum", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"cache", ETL_SEQUENCE_CHANGED},
		{"cycle", ETL_SEQUENCE_CHANGED, ETL_LOGICAL},
		{"unlogged", ETL_SEQUENCE_CHANGED})};

const EtlPropertyKind etl_type_property = {
	"type", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		/* enum, composite, domain, range, base or shell */
		{"form", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"order", ETL_REPRESENTATION_CHANGED, ETL_LOGICAL}, /* of its labels or attributes */
		{"options", ETL_BEHAVIOR_CHANGED, DEFINES}, /* of a range or a base type */
		{"base_type", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"collation", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"default", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"not_null", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"not_null_name", ETL_REPRESENTATION_CHANGED},
		{"not_null_comment", ETL_REPRESENTATION_CHANGED})}; /* without its quotes */

const EtlPropertyKind etl_enum_label_property = {
	"enum_label", ETL_BEHAVIOR_CHANGED, ETL_BEHAVIOR_CHANGED, ETL_ATTRIBUTES(
		{"label", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL})};

const EtlPropertyKind etl_type_attribute_property = {
	"type_attribute", ETL_BEHAVIOR_CHANGED, ETL_BEHAVIOR_CHANGED, ETL_ATTRIBUTES(
		{"name", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"type", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"collation", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"comment", ETL_REPRESENTATION_CHANGED})}; /* without its quotes */

const EtlPropertyKind etl_domain_constraint_property = {
	"domain_constraint", ETL_BEHAVIOR_CHANGED, ETL_BEHAVIOR_CHANGED, ETL_ATTRIBUTES(
		{"check", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"not_valid", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"comment", ETL_REPRESENTATION_CHANGED})}; /* without its quotes */

/* What a grantee gets on the "objects", such as TABLES, that "role" will create. */
const EtlPropertyKind etl_default_privilege_property = {
	"default_privilege", ETL_PRIVILEGE_GRANTED, ETL_PRIVILEGE_REVOKED, ETL_ATTRIBUTES(
		{"role", ETL_REPRESENTATION_CHANGED, ETL_ROLES},
		{"objects", ETL_REPRESENTATION_CHANGED},
		ETL_GRANT_ATTRIBUTES)};

const EtlPropertyKind etl_extension_property = {
	"extension", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"version", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"schema", ETL_BEHAVIOR_CHANGED, DEFINES})};

/* What a role has on a member of an extension, beyond what the extension's scripts gave it. */
const EtlPropertyKind etl_member_privilege_property = {
	"member_privilege", ETL_PRIVILEGE_GRANTED, ETL_PRIVILEGE_REVOKED, ETL_ATTRIBUTES(
		{"on", ETL_REPRESENTATION_CHANGED}, /* such as "function f(integer)" */
		ETL_GRANT_ATTRIBUTES)};

/* One privilege that those scripts gave a role, and that it no longer has. */
const EtlPropertyKind etl_member_revocation_property = {
	"member_revocation", ETL_SECURITY_CHANGED, ETL_SECURITY_CHANGED, ETL_ATTRIBUTES(
		{"on", ETL_REPRESENTATION_CHANGED},
		{"grantee", ETL_REPRESENTATION_CHANGED, ETL_ROLES},
		{"privileges", ETL_SECURITY_CHANGED})};

const EtlPropertyKind etl_publication_property = {
	"publication", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"all_tables", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"publish", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"publish_via_partition_root", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL},
		{"publish_generated_columns", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL})};

const EtlPropertyKind etl_published_table_property = {
	"published_table", ETL_BEHAVIOR_CHANGED, ETL_BEHAVIOR_CHANGED, ETL_ATTRIBUTES(
		{"table", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"columns", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"where", ETL_BEHAVIOR_CHANGED, DEFINES})};

const EtlPropertyKind etl_published_schema_property = {
	"published_schema", ETL_BEHAVIOR_CHANGED, ETL_BEHAVIOR_CHANGED, ETL_ATTRIBUTES(
		{"schema", ETL_BEHAVIOR_CHANGED, DEFINES})};

/* Of any other object: the statements that make it, and a wrapper's OPTIONS for their end. */
const EtlPropertyKind etl_definition_property = {
	"definition", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		{"sql", ETL_BEHAVIOR_CHANGED, DEFINES},
		{"options", ETL_BEHAVIOR_CHANGED, ETL_LOGICAL | ETL_SECRET})};

const EtlPropertyKind etl_dependencies_property = {
	"dependencies", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES, ETL_ATTRIBUTES(
		/* What must exist first: sorted subjects, with ", " between them. */
		{"subjects", ETL_REPRESENTATION_CHANGED, ETL_MENTIONS})};
/* clang-format on */

const EtlPropertyKind *const etl_object_properties[] = {&etl_function_property,
														&etl_argument_name_property,
														&etl_argument_default_property,
														&etl_sequence_property,
														&etl_type_property,
														&etl_enum_label_property,
														&etl_type_attribute_property,
														&etl_domain_constraint_property,
														&etl_default_privilege_property,
														&etl_extension_property,
														&etl_member_privilege_property,
														&etl_member_revocation_property,
														&etl_publication_property,
														&etl_published_table_property,
														&etl_published_schema_property,
														&etl_definition_property,
														&etl_dependencies_property,
														NULL};
