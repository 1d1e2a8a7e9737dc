/* Owners and access control lists as properties. */
#include "postgres.h"

#include "common/hashfn.h"
#include "compat.h"
#include "inspect/catalog.h"
#include "inspect/privileges.h"
#include "miscadmin.h"
#include "model/property_privileges.h"
#include "model/relation_properties.h"

/* Returns a role's name as SQL takes it, or PUBLIC.  A role that is gone is its OID. */
const char *
etl_role_sql(Oid role)
{
	const char *name;

	if (role == ACL_ID_PUBLIC)
		return ETL_PUBLIC;
	name = GetUserNameFromId(role, true);
	return name != NULL ? etl_name_sql(name) : psprintf("%u", role);
}

/* Adds the owner of an object that has no privileges. */
void
etl_inspect_owner(EtlShape *shape, Oid owner)
{
	EtlProperty *property = etl_shape_add_property(shape, &etl_owner_property, NULL, NULL);

	etl_property_set(property, "role", etl_role_sql(owner));
	property->id = etl_database_identity();
	property->definition_id = owner;
}

/* Returns the privileges that an object's list gives its owner, granted by the owner. */
static uint32
own_privileges(const Acl *acl, Oid owner)
{
	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];

		if (item->ai_grantee == owner && item->ai_grantor == owner)
			return (uint32) ACLITEM_GET_PRIVS(*item);
	}
	return 0;
}

/* Returns the privileges that an owner has by default and lacks in a list, or NULL for none. */
const char *
etl_revoked_from_owner(Oid owner, const Acl *acl, ObjectType type)
{
	uint32 revoked;

	if (acl == NULL)
		return NULL;
	revoked = own_privileges(acldefault(type, owner), owner) & ~own_privileges(acl, owner);

	/* After pg_upgrade, an owner who gave up anything before version 17 lacks MAINTAIN too. */
	return etl_privileges_text(revoked == ETL_MAINTAIN ? revoked : revoked & ~ETL_MAINTAIN);
}

static bool
is_all_but_maintain(uint32 privileges)
{
	return ETL_SERVER_HAS_MAINTAIN && privileges == ETL_ALL_ON_TABLE;
}

/* Sets the attributes of a grant that say what it gives. */
void
etl_set_granted(EtlProperty *grant, uint32 privileges, uint32 grantable)
{
	etl_property_set(grant, "privileges", etl_privileges_text(privileges));
	etl_property_set(grant, "grantable", etl_privileges_text(grantable));
	etl_property_set(grant, "except",
					 is_all_but_maintain(privileges)  ? "MAINTAIN"
					 : is_all_but_maintain(grantable) ? "GRANT OPTION FOR MAINTAIN"
													  : NULL);
}

/*
 * Adds a property for each entry of a list, and returns those.  "kind" must have the attributes of
 * etl_privilege_property.  "field" is the column that they belong to, or NULL.  A NULL list stands
 * for the default one of that type of object.
 */
List *
etl_inspect_grants(EtlShape *shape, const EtlPropertyKind *kind, EtlField *field, Oid owner,
				   const Acl *acl, ObjectType type)
{
	const Acl *initial = acldefault(type, owner);
	List *properties = NIL;

	if (acl == NULL)
		acl = initial;
	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];
		uint32 privileges = (uint32) ACLITEM_GET_PRIVS(*item);
		uint32 grantable = (uint32) ACLITEM_GET_GOPTIONS(*item);
		const char *grantee;
		EtlProperty *property;

		if (item->ai_grantee == owner && item->ai_grantor == owner)
			privileges = (privileges & ~own_privileges(initial, owner)) | grantable;
		if (privileges == 0)
			continue;
		grantee = etl_role_sql(item->ai_grantee);
		property = etl_shape_add_property(shape, kind, field, grantee);
		etl_property_set(property, "grantee", grantee);
		etl_set_granted(property, privileges, grantable);
		property->id = item->ai_grantee;
		property->definition_id = item->ai_grantee;
		if (item->ai_grantor != owner)
		{
			const char *grantor = etl_role_sql(item->ai_grantor);

			etl_property_set(property, "grantor", grantor);
			property->name = psprintf("%s GRANTED BY %s", grantee, grantor);
			property->id = hash_combine(murmurhash32(item->ai_grantor), item->ai_grantee);
		}
		properties = lappend(properties, property);
	}
	return properties;
}

/*
 * Adds an object's owner and privileges to a shape.  A NULL list stands for the default one of that
 * type of object, so PUBLIC's right to execute a new function is a property too.
 */
void
etl_inspect_access(EtlShape *shape, Oid owner, const Acl *acl, ObjectType type)
{
	etl_inspect_owner(shape, owner);
	etl_property_set(llast(shape->properties), "revoked", etl_revoked_from_owner(owner, acl, type));
	if (acl != NULL || type != OBJECT_TABLE)
		etl_inspect_grants(shape, &etl_privilege_property, NULL, owner, acl, type);
}
