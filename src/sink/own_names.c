/* Renaming a sink's enum or key, when another sink's table needs its name. */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "ddl/postgresql.h"
#include "miscadmin.h"
#include "sink/naming.h"
#include "sink/own_names.h"
#include "sink/owner.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* Returns the SQL that renames an index, or NULL unless that is the primary key of a sink. */
static const char *
key_renaming(Oid index, const char *name)
{
	const EtlRelation *table = get_rel_relkind(index) == RELKIND_INDEX
								   ? etl_relation_describe(IndexGetRelation(index, false), NULL)
								   : NULL;
	EtlOperation rename = {ETL_OP_RENAME_CONSTRAINT};
	const EtlConstraint *key;
	const EtlShape *shape;
	EtlConstraint renamed;

	if (table == NULL ||
		(etl_sink_find(table->subject) == NULL && etl_sink_of_shadow(table->subject) == NULL))
		return NULL;
	shape = etl_table_open(table->subject)->shape;
	key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);
	if (key == NULL || !etl_same_text(key->name, get_rel_name(index)))
		return NULL;
	renamed = *key;
	renamed.name = name;
	rename.change = etl_change_of_table(table->subject, shape);
	rename.old_constraint = key;
	rename.constraint = &renamed;
	return linitial(etl_combined_statements(list_make1(&rename)));
}

/* Renames one enum or key of a sink that has the table's name, and returns whether there was one.
 */
static bool
rename_namesake(const char *table)
{
	List *parts = etl_subject_parts(table);
	const char *name = llast(parts);
	Oid namespace = get_namespace_oid(linitial(parts), true);
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
							   ObjectIdGetDatum(namespace));
	const char *other = etl_derive_name(name, "", etl_object_name_is_taken, &namespace);
	bool is_enum = etl_is_own_enum(type);
	const char *statement = is_enum ? etl_postgresql_rename_type(etl_table_sql(table), other)
									: key_renaming(get_relname_relid(name, namespace), other);

	if (statement == NULL)
		return false;
	etl_execute(etl_append_text(NIL, statement));
	ereport(WARNING, errmsg("another sink's %s is renamed to %s, because sink %s needs its name",
							is_enum ? "enum" : "primary key", quote_identifier(other), table));
	return true;
}

/*
 * Renames, as the role, any enum and primary key of another sink that has the name of this one's
 * table, and warns of that.  Any other object keeps its name.
 */
void
etl_free_sink_name(const EtlSink *sink, Oid role)
{
	EtlSavedRole saved_role = etl_switch_role(role, &sink->options);

	while (!etl_sink_is_outside(sink) && rename_namesake(sink->name))
		CHECK_FOR_INTERRUPTS();
	etl_restore_role(saved_role);
}
