/*
 * The kinds of property that define the subjects other than tables and views.
 *
 * Unless its comment says otherwise, a value is SQL, with every name of a user's object qualified.
 * A flag is "true" or absent.
 */
#ifndef ETL_OBJECT_PROPERTIES_H
#define ETL_OBJECT_PROPERTIES_H

#include "model/property.h"

extern const EtlPropertyKind etl_function_property;
extern const EtlPropertyKind etl_argument_name_property;
extern const EtlPropertyKind etl_argument_default_property;
extern const EtlPropertyKind etl_sequence_property;
extern const EtlPropertyKind etl_type_property;
extern const EtlPropertyKind etl_enum_label_property;
extern const EtlPropertyKind etl_type_attribute_property;
extern const EtlPropertyKind etl_domain_constraint_property;
extern const EtlPropertyKind etl_default_privilege_property;
extern const EtlPropertyKind etl_extension_property;
extern const EtlPropertyKind etl_member_privilege_property;
extern const EtlPropertyKind etl_member_revocation_property;
extern const EtlPropertyKind etl_publication_property;
extern const EtlPropertyKind etl_published_table_property;
extern const EtlPropertyKind etl_published_schema_property;
extern const EtlPropertyKind etl_definition_property;
extern const EtlPropertyKind etl_dependencies_property;

/* All of the above, and then NULL. */
extern const EtlPropertyKind *const etl_object_properties[];

#endif
