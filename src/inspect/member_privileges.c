/*
 * What was granted and revoked on an extension's members since its scripts ran.  The members are no
 * subjects, so these are properties of the extension.  As in pg_dump, they are the differences from
 * pg_init_privs.  The objects in pg_catalog and the built-in languages are read in the same way.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_init_privs.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "inspect/definition.h"
#include "inspect/member_privileges.h"
#include "inspect/privileges.h"
#include "model/property_privileges.h"
#include "utils/lsyscache.h"

/* A member, or one of its columns, that has a list of privileges. */
typedef struct Member
{
	ObjectAddress address;
	ObjectType type;
	Oid owner;
	const char *sql; /* such as "function f(integer)" */
} Member;

/* Returns the list that a member had when the extension's scripts had run. */
static const Acl *
initial_privileges(const Member *member)
{
	EtlScan scan =
		etl_scan_begin(InitPrivsRelationId, InitPrivsObjIndexId, NULL,
					   (EtlOidKey){Anum_pg_init_privs_objoid, member->address.objectId},
					   (EtlOidKey){Anum_pg_init_privs_classoid, member->address.classId});
	const Acl *acl = acldefault(member->type, member->owner);
	Form_pg_init_privs row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->objsubid == member->address.objectSubId)
			acl = DatumGetAclPCopy(etl_scan_datum(&scan, Anum_pg_init_privs_initprivs));
	}
	return acl;
}

/*
 * Returns a role's privileges in a list, or its grant options, from all grantors.  What an owner
 * has from itself does not count, since a restore can give an extension another owner.
 */
static uint32
held_by(const Acl *acl, Oid role, bool options)
{
	uint32 held = 0;

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];

		if (item->ai_grantee == role && item->ai_grantor != role)
			held |= (uint32) (options ? ACLITEM_GET_GOPTIONS(*item) : ACLITEM_GET_PRIVS(*item));
	}
	return held;
}

static EtlProperty *
add_difference(EtlShape *shape, const EtlPropertyKind *kind, const Member *member, Oid role,
			   uint32 privileges)
{
	const char *grantee = etl_role_sql(role);
	bool is_grant = kind == &etl_member_privilege_property;
	EtlProperty *property = etl_shape_add_property(
		shape, kind, NULL,
		is_grant
			? psprintf("%s ON %s", grantee, member->sql)
			: psprintf("%s ON %s FROM %s", etl_privileges_text(privileges), member->sql, grantee));

	etl_property_set(property, "on", member->sql);
	etl_property_set(property, "grantee", grantee);
	etl_property_set(property, "privileges", etl_privileges_text(privileges));
	property->id = etl_property_id(
		member->address.objectId, etl_property_id(role, (uint32) member->address.objectSubId << 16 |
															(is_grant ? 0 : privileges)));
	property->definition_id = property->id;
	return property;
}

/* Adds a property for each role that gained privileges, and for each privilege that one lost. */
static void
add_differences(EtlShape *shape, const Member *member, const Acl *acl)
{
	const Acl *initial = initial_privileges(member);
	const Acl *both = aclconcat(initial, acl);
	List *roles = NIL;
	ListCell *cell;

	for (int i = 0; i < ACL_NUM(both); i++)
		roles = list_append_unique_oid(roles, ACL_DAT(both)[i].ai_grantee);
	foreach(cell, roles)
	{
		Oid role = lfirst_oid(cell);
		uint32 gained = held_by(acl, role, false) & ~held_by(initial, role, false);
		uint32 options = held_by(acl, role, true) & ~held_by(initial, role, true);
		uint32 lost = held_by(initial, role, false) & ~held_by(acl, role, false);

		if ((gained | options) != 0)
			etl_set_granted(add_difference(shape, &etl_member_privilege_property, member, role,
										   gained | options),
							gained | options, options);
		for (; lost != 0; lost &= lost - 1)
			add_difference(shape, &etl_member_revocation_property, member, role, lost & -lost);
	}
}

/* Adds the differences of one list.  Names leave out the schema, as an extension can be moved. */
static void
inspect_list(EtlShape *shape, const char *schema, Member member, Datum acl)
{
	EtlInspection in_schema = {.relation = &(EtlRelation){.schema = schema}};
	const char *identity;

	if (acl == (Datum) 0 || aclequal(DatumGetAclP(acl), initial_privileges(&member)) ||
		(identity = getObjectIdentity(&member.address, true)) == NULL)
		return;
	member.sql = psprintf("%s %s", getObjectTypeDescription(&member.address, true),
						  etl_without_own_schema(&in_schema, identity));
	add_differences(shape, &member, DatumGetAclP(acl));
}

static void
inspect_member(EtlShape *shape, const char *schema, const EtlRow *row, Snapshot snapshot)
{
	Oid oid = *(Oid *) row->form;
	Member member = {{row->class, oid},
					 get_object_type(row->class, oid),
					 DatumGetObjectId(etl_row_attribute(row, get_object_attnum_owner(row->class)))};
	Form_pg_attribute column;
	EtlScan scan;

	if (row->class == RelationRelationId && member.type != OBJECT_SEQUENCE)
		member.type = OBJECT_TABLE;
	inspect_list(shape, schema, member, etl_row_attribute(row, get_object_attnum_acl(row->class)));
	if (member.type != OBJECT_TABLE)
		return;
	member.type = OBJECT_COLUMN;
	scan = etl_scan_begin(AttributeRelationId, AttributeRelidNumIndexId, snapshot,
						  (EtlOidKey){Anum_pg_attribute_attrelid, oid}, (EtlOidKey){0});
	while ((column = etl_scan_next(&scan)) != NULL)
	{
		member.address.objectSubId = column->attnum;
		if (!column->attisdropped)
			inspect_list(shape, schema, member, etl_scan_datum(&scan, Anum_pg_attribute_attacl));
	}
}

/* Adds the properties for all members of an extension.  The printing settings must be pinned. */
void
etl_inspect_member_privileges(EtlShape *shape, const EtlRow *extension)
{
	Form_pg_extension form = extension->form;
	const char *schema = get_namespace_name(form->extnamespace);
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, ExtensionRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, form->oid});
	Form_pg_depend dependency;

	while ((dependency = etl_scan_next(&scan)) != NULL)
	{
		const EtlRow *row;

		if (schema != NULL && dependency->deptype == DEPENDENCY_EXTENSION &&
			is_objectclass_supported(dependency->classid) &&
			get_object_attnum_acl(dependency->classid) != InvalidAttrNumber &&
			(row = etl_row_find(dependency->classid, dependency->objid, NULL)) != NULL)
			inspect_member(shape, schema, row, NULL);
	}
}

/* Adds the properties for what came with the server, and is in pg_catalog or is a language. */
static void
inspect_catalog(EtlShape *shape, Snapshot snapshot)
{
	static const struct
	{
		Oid class;
		AttrNumber schema;
	} catalogs[] = {{NamespaceRelationId, Anum_pg_namespace_oid},
					{RelationRelationId, Anum_pg_class_relnamespace},
					{ProcedureRelationId, Anum_pg_proc_pronamespace},
					{TypeRelationId, Anum_pg_type_typnamespace},
					{LanguageRelationId}};

	for (size_t i = 0; i < lengthof(catalogs); i++)
	{
		Oid class = catalogs[i].class;
		EtlScan scan =
			etl_scan_begin(class, InvalidOid, snapshot,
						   (EtlOidKey){catalogs[i].schema, PG_CATALOG_NAMESPACE}, (EtlOidKey){0});
		const Oid *oid;

		while ((oid = etl_scan_next(&scan)) != NULL)
		{
			if (*oid < FirstNormalObjectId &&
				(class == RelationRelationId
					 ? ((Form_pg_class) oid)->relkind != RELKIND_INDEX
					 : etl_scan_datum(&scan, get_object_attnum_acl(class)) != (Datum) 0))
				inspect_member(shape, "pg_catalog", etl_row_of_scan(&scan), snapshot);
		}
	}
}

/* Adds the properties for the server's own objects.  The printing settings must be pinned. */
void
etl_inspect_catalog_privileges(EtlShape *shape)
{
	inspect_catalog(shape, NULL);
}

/* Returns whether any of those has other privileges than it came with.  A NULL snapshot is now. */
bool
etl_catalog_privileges_differ(Snapshot snapshot)
{
	EtlShape *shape = etl_shape_create();

	shape->revision = ETL_INSPECTOR_REVISION;
	inspect_catalog(shape, snapshot);
	return shape->properties != NIL;
}
