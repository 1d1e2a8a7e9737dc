/* The default privileges of a schema, and those of a role for the whole database. */
#include "postgres.h"

#include "catalog/pg_default_acl.h"
#include "catalog/pg_namespace.h"
#include "inspect/definition.h"
#include "inspect/object.h"
#include "inspect/privileges.h"

typedef struct Objects
{
	char code; /* in pg_default_acl */
	const char *sql;
	ObjectType type;
} Objects;

static const Objects all_objects[] = {
	{DEFACLOBJ_RELATION, "TABLES", OBJECT_TABLE},
	{DEFACLOBJ_SEQUENCE, "SEQUENCES", OBJECT_SEQUENCE},
	{DEFACLOBJ_FUNCTION, "FUNCTIONS", OBJECT_FUNCTION},
	{DEFACLOBJ_TYPE, "TYPES", OBJECT_TYPE},
	{DEFACLOBJ_NAMESPACE, "SCHEMAS", OBJECT_SCHEMA},
	{'L', "LARGE OBJECTS", OBJECT_LARGEOBJECT}, /* from version 18 */
};

/* Adds a property for each grantee of a list, in which the role is the only grantor. */
static void
add_grants(EtlShape *shape, Oid role, const Objects *objects, const Acl *acl)
{
	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];
		const char *grantee = etl_role_sql(item->ai_grantee);
		EtlProperty *property = etl_shape_add_property(
			shape, &etl_default_privilege_property, NULL,
			psprintf("%s ON %s FOR ROLE %s", grantee, objects->sql, etl_role_sql(role)));

		etl_property_set(property, "role", etl_role_sql(role));
		etl_property_set(property, "objects", objects->sql);
		etl_property_set(property, "grantee", grantee);
		etl_set_granted(property, (uint32) ACLITEM_GET_PRIVS(*item),
						(uint32) ACLITEM_GET_GOPTIONS(*item));
		property->id = etl_property_id(role, etl_property_id(item->ai_grantee, objects->code));
		property->definition_id = property->id;
	}
}

/*
 * Adds the default privileges of a schema, or of a role.  A schema's add to a role's, whereas a
 * role's replace the built-in ones.  So for a role, the built-in ones that still apply are listed.
 */
void
etl_inspect_default_privileges(EtlShape *shape, const EtlObject *object)
{
	bool of_schema = object->class == NamespaceRelationId;
	List *rows =
		etl_rows_with(DefaultAclRelationId, DefaultAclRoleNspObjIndexId,
					  Anum_pg_default_acl_defaclnamespace, of_schema ? object->oid : InvalidOid);

	for (size_t i = 0; i < lengthof(all_objects); i++)
	{
		bool is_built_in = !of_schema;
		ListCell *cell;

		foreach(cell, rows)
		{
			Form_pg_default_acl row = ((EtlRow *) lfirst(cell))->form;

			if (row->defaclobjtype != all_objects[i].code ||
				(!of_schema && row->defaclrole != object->oid))
				continue;
			add_grants(shape, row->defaclrole, &all_objects[i],
					   DatumGetAclP(etl_row_column(lfirst(cell), "defaclacl")));
			is_built_in = false;
		}
		if (is_built_in)
			add_grants(shape, object->oid, &all_objects[i],
					   acldefault(all_objects[i].type, object->oid));
	}
}

/* Returns the shape that a role's default privileges would have if all were the built-in ones. */
EtlShape *
etl_built_in_default_privileges(Oid role)
{
	EtlShape *shape = etl_shape_create();

	shape->revision = ETL_INSPECTOR_REVISION;
	shape->kind = ETL_OTHER_SUBJECT;
	shape->source_scope = etl_scope_of_relation(role);
	for (size_t i = 0; i < lengthof(all_objects); i++)
		add_grants(shape, role, &all_objects[i], acldefault(all_objects[i].type, role));
	etl_shape_sort_properties(shape);
	return shape;
}
