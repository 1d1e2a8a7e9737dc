/* How GRANT names a member of an extension, or one of the server's own objects. */
#include "postgres.h"

#include "ddl/plan_item.h"

/* How the server describes a member, and what GRANT calls it.  The first that fits counts. */
static const struct
{
	const char *description;
	const char *noun;
	bool is_column;
} sorts[] = {{"table column ", "TABLE", true},
			 {"view column ", "TABLE", true},
			 {"materialized view column ", "TABLE", true},
			 {"foreign table column ", "TABLE", true},
			 {"table ", "TABLE"},
			 {"view ", "TABLE"},
			 {"materialized view ", "TABLE"},
			 {"foreign table ", "TABLE"},
			 {"sequence ", "SEQUENCE"},
			 {"function ", "FUNCTION"},
			 {"aggregate ", "FUNCTION"},
			 {"procedure ", "PROCEDURE"},
			 {"type ", "TYPE"},
			 {"schema ", "SCHEMA"},
			 {"language ", "LANGUAGE"},
			 {"foreign-data wrapper ", "FOREIGN DATA WRAPPER"},
			 {"server ", "FOREIGN SERVER"}};

/* Returns what follows ON for the member of a property, and sets its column or NULL. */
const char *
etl_member_target(const EtlItem *item, const EtlProperty *property, const char **column)
{
	const char *on = etl_property_get(property, "on");

	*column = NULL;
	for (size_t i = 0; on != NULL && i < lengthof(sorts); i++)
	{
		size_t length = strlen(sorts[i].description);
		const char *name = on + length;
		const char *dot = NULL;

		if (strncmp(on, sorts[i].description, length) != 0)
			continue;
		for (const EtlSqlToken *token = etl_sql_tokens(name); token->kind != ETL_SQL_END; token++)
			dot = sorts[i].is_column && etl_sql_is(token, ".") ? token->start : dot;
		if (dot != NULL)
		{
			*column = dot + 1;
			name = pnstrdup(name, dot - name);
		}
		return psprintf("%s %s", sorts[i].noun, name);
	}
	etl_cannot_plan(item, "It has a privilege on an unknown sort of object.");
}
