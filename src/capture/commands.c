/*
 * Notes for the statements that change an object without telling the object-access hook, such as
 * GRANT, COMMENT and DROP OWNED.
 */
#include "postgres.h"

#include "access/transam.h"
#include "capture/commands.h"
#include "capture/notes.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_init_privs.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_shdepend.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "server/collected_commands.h"
#include "utils/acl.h"

/* Returns the catalog of the objects in a GRANT, or InvalidOid if they are never subjects. */
static Oid
class_of_granted(ObjectType type)
{
	switch (type)
	{
		case OBJECT_TABLE:
		case OBJECT_SEQUENCE:
			return RelationRelationId;
		case OBJECT_FUNCTION:
		case OBJECT_PROCEDURE:
		case OBJECT_ROUTINE:
			return ProcedureRelationId;
		case OBJECT_TYPE:
		case OBJECT_DOMAIN:
			return TypeRelationId;
		case OBJECT_SCHEMA:
			return NamespaceRelationId;
		case OBJECT_LANGUAGE:
			return LanguageRelationId;
		case OBJECT_FDW:
			return ForeignDataWrapperRelationId;
		case OBJECT_FOREIGN_SERVER:
			return ForeignServerRelationId;
		default:
			return InvalidOid;
	}
}

/* Notes the subject that records an object's privileges, if that is not the object itself. */
static void
note_holder_of_privileges(Oid class, Oid object)
{
	Oid extension = creating_extension ? InvalidOid : getExtensionOfObject(class, object);

	if (object < FirstNormalObjectId && object != PG_PUBLIC_NAMESPACE)
		etl_note_object(InitPrivsRelationId, PG_CATALOG_NAMESPACE);
	else if (OidIsValid(extension) && extension != get_extension_oid("etlantic", true))
		etl_note_object(ExtensionRelationId, extension);
}

static void
note_grant(const InternalGrant *grant)
{
	Oid class = class_of_granted(grant->objtype);
	ListCell *cell;

	if (!OidIsValid(class))
		return;
	foreach(cell, grant->objects)
	{
		if (class == RelationRelationId && grant->is_grant && grant->col_privs == NIL)
			etl_note_grant(lfirst_oid(cell));
		else
			etl_note_object(class, lfirst_oid(cell));
		note_holder_of_privileges(class, lfirst_oid(cell));
	}
}

static void
note_address(ObjectAddress address)
{
	etl_note_object(address.classId, address.objectId);
}

static void
note_tie_to_extension(ObjectAddress address)
{
	etl_note_tie_to_extension(address.classId, address.objectId);
}

static void
note_command(const CollectedCommand *command)
{
	switch (command->type)
	{
		case SCT_Simple:
			note_address(command->d.simple.address);
			if (IsA(command->parsetree, AlterExtensionContentsStmt))
				note_tie_to_extension(command->d.simple.secondaryObject);
			else if (IsA(command->parsetree, AlterObjectDependsStmt))
				note_tie_to_extension(command->d.simple.address);
			break;
		case SCT_Grant:
			note_grant(command->d.grant.istmt);
			break;
		case SCT_AlterOpFamily:
			note_address(command->d.opfam.address);
			break;
		case SCT_CreateOpClass:
			note_address(command->d.createopc.address);
			break;
		case SCT_AlterTSConfig:
			note_address(command->d.atscfg.address);
			break;
		default:
			/* ALTER TABLE and ALTER DEFAULT PRIVILEGES are noted in other ways. */
			break;
	}
}

/* Notes each object that the ending statement names.  Only ddl_command_end may call it. */
void
etl_note_collected_commands(void)
{
	ListCell *cell;

	foreach(cell, etl_collected_commands())
		note_command(lfirst(cell));
}

/* Notes the objects whose privileges or policies name one of these RoleSpecs. */
void
etl_note_objects_of_roles(const List *roles)
{
	ListCell *cell;

	foreach(cell, roles)
	{
		const RoleSpec *role = lfirst(cell);
		Form_pg_shdepend row;
		EtlScan scan;

		if (role->roletype == ROLESPEC_PUBLIC)
			continue;
		scan = etl_scan_begin(SharedDependRelationId, SharedDependReferenceIndexId, NULL,
							  (EtlOidKey){Anum_pg_shdepend_refclassid, AuthIdRelationId},
							  (EtlOidKey){Anum_pg_shdepend_refobjid, get_rolespec_oid(role, true)});
		while ((row = etl_scan_next(&scan)) != NULL)
		{
			if (row->dbid != MyDatabaseId || row->deptype == SHARED_DEPENDENCY_OWNER)
				continue;
			etl_note_object(row->classid, row->objid);
			note_holder_of_privileges(row->classid, row->objid);
		}
	}
}
