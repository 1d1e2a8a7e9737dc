/*
 * The names of the subjects of this database, of any kind.
 *
 *   sales                     a schema
 *   sales.orders              a relation, a sequence or a type
 *   sales.total(integer)      a function, procedure or aggregate
 *   sales.collation:german    any other object, with a word for what it is
 *
 * A name is stored and hashed, so it depends on no setting and no server version.
 */
#ifndef ETL_OBJECT_NAMES_H
#define ETL_OBJECT_NAMES_H

#include "nodes/pg_list.h"

/* It starts the name of a role's default privileges for the whole database. */
#define ETL_DEFAULT_PRIVILEGES_WORD "default_privileges"

/* The subject that has what was granted and revoked on the server's own objects. */
#define ETL_CATALOG_PRIVILEGES "privileges:pg_catalog"

/* A name in its parts, which have no quotes. */
typedef struct EtlName
{
	const char *schema; /* NULL if it has none, or none was typed */
	const char *word;	/* before the colon, or NULL */
	const char *name;	/* NULL for a cast */
	bool has_arguments;
	List *arguments; /* each in its canonical spelling */
} EtlName;

/* Returns the schema of the user's type that has this name, or NULL. */
typedef const char *(*EtlTypeFinder)(const char *name);

extern const char *etl_argument_type_name(const char *schema, const char *name);
extern const char *etl_name_text(const EtlName *name);
extern bool etl_is_only_privileges(const char *subject);
extern bool etl_name_needs_schema(const EtlName *name);
extern bool etl_object_name_parse(const char *text, EtlTypeFinder find_type, EtlName *name);

#endif
