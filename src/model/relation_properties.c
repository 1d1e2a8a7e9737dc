/* The description of each kind of property that tables and views have. */
#include "postgres.h"

#include "model/relation_properties.h"

const EtlPropertyKind etl_owner_property = {
	"owner", ETL_BY_ATTRIBUTES, ETL_BY_ATTRIBUTES,
	ETL_ATTRIBUTES({"role", ETL_OWNER_CHANGED, ETL_ROLES}, {"revoked", ETL_PRIVILEGE_REVOKED})};

const EtlPropertyKind etl_privilege_property = {"privilege", ETL_PRIVILEGE_GRANTED,
												ETL_PRIVILEGE_REVOKED,
												ETL_ATTRIBUTES(ETL_GRANT_ATTRIBUTES)};

const EtlPropertyKind *const etl_relation_properties[] = {&etl_owner_property,
														  &etl_privilege_property, NULL};
