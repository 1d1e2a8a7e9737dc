/* Naming and finding the subjects that are not tables or views. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_parser.h"
#include "catalog/pg_ts_template.h"
#include "catalog/pg_type.h"
#include "inspect/member_privileges.h"
#include "inspect/object_lookup.h"
#include "inspect/object_row.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

/* As store/feed.c and etl_table_publication() name their publications. */
#define FEED_PUBLICATION "etlantic_feed"
#define TABLE_HASH_DIGITS 20

/* A catalog whose rows are subjects. */
typedef struct Catalog
{
	Oid class;
	EtlSubjectKind kind;
	const char *word; /* in its subjects' names */
	Oid name_index;	  /* has the name and then the schema; InvalidOid if the rows have no name */
} Catalog;

static const Catalog catalogs[] = {
	{ProcedureRelationId, ETL_FUNCTION_SUBJECT, NULL, ProcedureNameArgsNspIndexId},
	{TypeRelationId, ETL_TYPE_SUBJECT, NULL, TypeNameNspIndexId},
	{NamespaceRelationId, ETL_SCHEMA_SUBJECT, NULL, NamespaceNameIndexId},
	{ExtensionRelationId, ETL_EXTENSION_SUBJECT, "extension", ExtensionNameIndexId},
	{PublicationRelationId, ETL_PUBLICATION_SUBJECT, "publication", PublicationNameIndexId},
	{AccessMethodRelationId, ETL_OTHER_SUBJECT, "access_method", AmNameIndexId},
	{CastRelationId, ETL_OTHER_SUBJECT, "cast", InvalidOid},
	{CollationRelationId, ETL_OTHER_SUBJECT, "collation", CollationNameEncNspIndexId},
	{ConversionRelationId, ETL_OTHER_SUBJECT, "conversion", ConversionNameNspIndexId},
	{EventTriggerRelationId, ETL_OTHER_SUBJECT, "event_trigger", EventTriggerNameIndexId},
	{ForeignDataWrapperRelationId, ETL_OTHER_SUBJECT, "foreign_data_wrapper",
	 ForeignDataWrapperNameIndexId},
	{ForeignServerRelationId, ETL_OTHER_SUBJECT, "server", ForeignServerNameIndexId},
	{LanguageRelationId, ETL_OTHER_SUBJECT, "language", LanguageNameIndexId},
	{OperatorRelationId, ETL_OTHER_SUBJECT, "operator", OperatorNameNspIndexId},
	{OperatorClassRelationId, ETL_OTHER_SUBJECT, "operator_class", OpclassAmNameNspIndexId},
	{OperatorFamilyRelationId, ETL_OTHER_SUBJECT, "operator_family", OpfamilyAmNameNspIndexId},
	{TransformRelationId, ETL_OTHER_SUBJECT, "transform", InvalidOid},
	{TSConfigRelationId, ETL_OTHER_SUBJECT, "text_search_configuration", TSConfigNameNspIndexId},
	{TSDictionaryRelationId, ETL_OTHER_SUBJECT, "text_search_dictionary",
	 TSDictionaryNameNspIndexId},
	{TSParserRelationId, ETL_OTHER_SUBJECT, "text_search_parser", TSParserNameNspIndexId},
	{TSTemplateRelationId, ETL_OTHER_SUBJECT, "text_search_template", TSTemplateNameNspIndexId},
};

static const Catalog *
catalog_of(Oid class)
{
	for (size_t i = 0; i < lengthof(catalogs); i++)
	{
		if (catalogs[i].class == class)
			return &catalogs[i];
	}
	return NULL;
}

/* Returns whether etl_describe_other_object() can find a subject for a row of this catalog. */
bool
etl_is_object_catalog(Oid class)
{
	return class == DefaultAclRelationId || catalog_of(class) != NULL;
}

/* Returns an object's own name under the snapshot, or NULL if there is no such object. */
static const char *
name_of(Oid class, Oid oid, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(class, oid, snapshot);

	return row != NULL ? etl_row_name(row) : NULL;
}

/* Returns how a type is written among arguments, or NULL if it is gone. */
static const char *
argument_type(Oid oid, Snapshot snapshot)
{
	/* The server's own types never change, so the cache will do for them. */
	const EtlRow *row =
		etl_row_find(TypeRelationId, oid, oid < FirstGenbkiObjectId ? NULL : snapshot);
	Form_pg_type type;
	const char *text;

	if (row == NULL)
		return OidIsValid(oid) ? NULL : "none";
	type = row->form;
	if (IsTrueArrayType(type) && type->typstorage != TYPSTORAGE_PLAIN)
		return (text = argument_type(type->typelem, snapshot)) ? psprintf("%s[]", text) : NULL;
	if (type->typnamespace == PG_CATALOG_NAMESPACE)
		return etl_argument_type_name(NULL, NameStr(type->typname));
	text = name_of(NamespaceRelationId, type->typnamespace, snapshot);
	return text != NULL ? etl_argument_type_name(text, NameStr(type->typname)) : NULL;
}

/* Gives a name these types as its arguments.  Returns false if one of them is gone. */
static bool
set_argument_types(EtlName *name, const Oid *types, int count, Snapshot snapshot)
{
	name->has_arguments = true;
	for (int i = 0; i < count; i++)
	{
		const char *type = argument_type(types[i], snapshot);

		if (type == NULL)
			return false;
		name->arguments = etl_append_text(name->arguments, type);
	}
	return true;
}

/* Gives a name an access method as its argument.  Returns false if that is gone. */
static bool
set_access_method(EtlName *name, Oid method, Snapshot snapshot)
{
	const char *text = name_of(AccessMethodRelationId, method, snapshot);

	name->has_arguments = true;
	name->arguments = text != NULL ? list_make1(etl_path_of_name(text)) : NIL;
	return text != NULL;
}

/* Returns whether a sequence that is a subject has the same name as a type. */
static bool
sequence_has_name_of(Form_pg_type type, Snapshot snapshot)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Oid sequence = InvalidOid;

	ScanKeyInit(&keys[0], Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ,
				NameGetDatum(&type->typname));
	ScanKeyInit(&keys[1], Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type->typnamespace));
	scan = systable_beginscan(catalog, ClassNameNspIndexId, true, snapshot, lengthof(keys), keys);
	if ((tuple = systable_getnext(scan)) != NULL &&
		((Form_pg_class) GETSTRUCT(tuple))->relkind == RELKIND_SEQUENCE)
		sequence = ((Form_pg_class) GETSTRUCT(tuple))->oid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return OidIsValid(sequence) && !OidIsValid(etl_table_of_sequence(sequence, snapshot));
}

/* Completes a type's name.  Returns false for one that comes with a table or another type. */
static bool
complete_type_name(EtlName *name, Form_pg_type type, Snapshot snapshot)
{
	if (OidIsValid(type->typrelid))
	{
		const EtlRelation *relation = etl_relation_describe(type->typrelid, snapshot);

		/* A composite type that is being dropped loses its relation first; a table its type. */
		return relation == NULL || relation->kind == RELKIND_COMPOSITE_TYPE;
	}
	if (IsTrueArrayType(type) || type->typtype == TYPTYPE_MULTIRANGE)
		return false;
	if (sequence_has_name_of(type, snapshot))
		name->word = "type";
	return true;
}

/* Adds what tells objects of one name apart.  Returns false if the row is no subject. */
static bool
complete_name(EtlName *name, const EtlRow *row, Snapshot snapshot)
{
	Form_pg_proc function = row->form;
	Form_pg_operator operator= row->form;
	Form_pg_cast cast = row->form;
	Form_pg_transform transform = row->form;

	switch (row->class)
	{
		case ProcedureRelationId:
			return set_argument_types(name, function->proargtypes.values, function->pronargs,
									  snapshot);
		case TypeRelationId:
			return complete_type_name(name, row->form, snapshot);
		case OperatorRelationId:
			/* One without a function only stands in for a commutator or negator to come. */
			return OidIsValid(operator->oprcode) &&
				   set_argument_types(name, (Oid[]){operator->oprleft, operator->oprright}, 2, snapshot);
		case CastRelationId:
			return set_argument_types(name, (Oid[]){cast->castsource, cast->casttarget}, 2,
									  snapshot);
		case TransformRelationId:
			name->name = name_of(LanguageRelationId, transform->trflang, snapshot);
			return name->name != NULL && set_argument_types(name, &transform->trftype, 1, snapshot);
		case OperatorClassRelationId:
			return set_access_method(name, ((Form_pg_opclass) row->form)->opcmethod, snapshot);
		case OperatorFamilyRelationId:
			return set_access_method(name, ((Form_pg_opfamily) row->form)->opfmethod, snapshot);
		default:
			return true;
	}
}

static EtlObject *
create_object(EtlSubjectKind kind, Oid class, Oid oid, Oid owner, const EtlName *name)
{
	EtlObject *object = palloc(sizeof(EtlObject));

	*object = (EtlObject){
		.kind = kind, .class = class, .oid = oid, .owner = owner, .subject = etl_name_text(name)};
	return object;
}

/* Returns the subject of a role's default privileges for the whole database, if it has any. */
static EtlObject *
describe_default_privileges(Oid role, Snapshot snapshot)
{
	EtlName name = {.word = ETL_DEFAULT_PRIVILEGES_WORD};
	EtlScan scan = etl_scan_begin(DefaultAclRelationId, DefaultAclRoleNspObjIndexId, snapshot,
								  (EtlOidKey){Anum_pg_default_acl_defaclrole, role},
								  (EtlOidKey){Anum_pg_default_acl_defaclnamespace, InvalidOid});

	if (etl_scan_next(&scan) == NULL)
		return NULL;
	etl_scan_end(&scan);
	if ((name.name = name_of(AuthIdRelationId, role, snapshot)) == NULL)
		return NULL;
	return create_object(ETL_OTHER_SUBJECT, AuthIdRelationId, role, role, &name);
}

/* Returns the subject of the privileges on the server's own objects, if any of them was changed. */
static EtlObject *
describe_catalog_privileges(Snapshot snapshot)
{
	EtlName name = {.word = "privileges", .name = "pg_catalog"};

	if (!etl_catalog_privileges_differ(snapshot))
		return NULL;
	return create_object(ETL_OTHER_SUBJECT, InitPrivsRelationId, PG_CATALOG_NAMESPACE,
						 BOOTSTRAP_SUPERUSERID, &name);
}

/* Returns the object for a row of one of the catalogs, or NULL if it is no subject. */
static EtlObject *
describe_row(const Catalog *catalog, const EtlRow *row, Snapshot snapshot)
{
	Oid schema = etl_row_namespace(row);
	EtlName name = {.word = catalog->word, .name = etl_row_name(row)};
	Datum owner = etl_row_attribute(row, get_object_attnum_owner(row->class));
	Oid oid = *(Oid *) row->form;
	EtlObject *object;

	if (OidIsValid(schema) &&
		(name.schema = name_of(NamespaceRelationId, schema, snapshot)) == NULL)
		return NULL;
	if (!complete_name(&name, row, snapshot))
		return NULL;

	/* Casts, access methods and the like have no owner. */
	object =
		create_object(catalog->kind, row->class, oid,
					  owner != (Datum) 0 ? DatumGetObjectId(owner) : BOOTSTRAP_SUPERUSERID, &name);
	if (row->class == NamespaceRelationId)
		schema = oid;
	object->is_temporary = OidIsValid(schema) && isAnyTempNamespace(schema);
	return object;
}

/*
 * Returns an object that is not in pg_class, or NULL if it does not exist or can be no subject.
 * For a row of pg_default_acl it returns the subject that the row is part of.  A NULL snapshot
 * reads the catalogs as they are now.
 */
EtlObject *
etl_describe_other_object(Oid class, Oid oid, Snapshot snapshot)
{
	const EtlRow *row;
	Form_pg_default_acl defaults;

	if (class == AuthIdRelationId)
		return describe_default_privileges(oid, snapshot);
	if (class == InitPrivsRelationId)
		return describe_catalog_privileges(snapshot);
	if (!etl_is_object_catalog(class) || (row = etl_row_find(class, oid, snapshot)) == NULL)
		return NULL;
	if (class != DefaultAclRelationId)
		return describe_row(catalog_of(class), row, snapshot);
	defaults = row->form;
	return OidIsValid(defaults->defaclnamespace)
			   ? etl_describe_other_object(NamespaceRelationId, defaults->defaclnamespace, snapshot)
			   : describe_default_privileges(defaults->defaclrole, snapshot);
}

/* Returns the table whose column owns a sequence, or InvalidOid. */
Oid
etl_table_of_sequence(Oid sequence, Snapshot snapshot)
{
	ListCell *cell;

	foreach(cell, etl_dependencies_of(RelationRelationId, sequence, snapshot))
	{
		Form_pg_depend dependency = lfirst(cell);

		if (dependency->refclassid == RelationRelationId)
			return dependency->refobjid;
	}
	return InvalidOid;
}

/* Makes a described sequence a subject, and returns it.  Returns NULL if a column owns it. */
EtlObject *
etl_describe_sequence(EtlObject *relation, Snapshot snapshot)
{
	Assert(relation->relation->kind == RELKIND_SEQUENCE);
	if (OidIsValid(etl_table_of_sequence(relation->oid, snapshot)))
		return NULL;
	relation->kind = ETL_SEQUENCE_SUBJECT;
	return relation;
}

/* Returns the catalog that holds objects with a name of this form, or NULL. */
static const Catalog *
catalog_for_name(const EtlName *name)
{
	if (name->word == NULL && name->has_arguments)
		return catalog_of(ProcedureRelationId);
	if (name->word == NULL || strcmp(name->word, "type") == 0)
		return catalog_of(name->schema != NULL ? TypeRelationId : NamespaceRelationId);
	for (size_t i = 0; i < lengthof(catalogs); i++)
	{
		if (etl_same_text(catalogs[i].word, name->word))
			return &catalogs[i];
	}
	return NULL;
}

/* Returns the rows that have a name, whatever their arguments. */
static List *
rows_named(const Catalog *catalog, const EtlName *name)
{
	EtlScan scan = {.catalog = table_open(catalog->class, AccessShareLock)};
	ScanKeyData keys[2];
	List *rows = NIL;
	int nkeys = 0;

	if (OidIsValid(catalog->name_index))
		ScanKeyInit(&keys[nkeys++], get_object_attnum_name(catalog->class), BTEqualStrategyNumber,
					F_NAMEEQ, CStringGetDatum(name->name));
	if (name->schema != NULL)
		ScanKeyInit(&keys[nkeys++], get_object_attnum_namespace(catalog->class),
					BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(get_namespace_oid(name->schema, true)));
	scan.scan = systable_beginscan(scan.catalog, catalog->name_index,
								   OidIsValid(catalog->name_index), NULL, nkeys, keys);
	while (etl_scan_next(&scan) != NULL)
		rows = lappend(rows, etl_row_of_scan(&scan));
	return rows;
}

/* Returns the object outside pg_class that has a canonical name now, or NULL. */
EtlObject *
etl_find_other_object(const EtlName *name, const char *subject)
{
	const Catalog *catalog = catalog_for_name(name);
	ListCell *cell;

	if (etl_same_text(name->word, ETL_DEFAULT_PRIVILEGES_WORD))
		return describe_default_privileges(get_role_oid(name->name, true), NULL);
	if (strcmp(subject, ETL_CATALOG_PRIVILEGES) == 0)
		return describe_catalog_privileges(NULL);
	if (catalog == NULL)
		return NULL;
	foreach(cell, rows_named(catalog, name))
	{
		EtlObject *object = describe_row(catalog, lfirst(cell), NULL);

		if (object != NULL && strcmp(object->subject, subject) == 0)
			return object;
	}
	return NULL;
}

/* Returns false for the OID of an object that came with the server, but for the schema public. */
static bool
is_users_oid(Oid oid)
{
	return oid >= FirstNormalObjectId || oid == PG_PUBLIC_NAMESPACE;
}

/* Returns the objects outside pg_class that did not come with the server. */
List *
etl_other_objects(void)
{
	EtlScan scan;
	List *objects = NIL;
	List *roles = NIL;
	Form_pg_default_acl defaults;
	EtlObject *object;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(catalogs); i++)
	{
		const Oid *oid;

		scan = etl_scan(catalogs[i].class, InvalidOid, 0, InvalidOid);
		while ((oid = etl_scan_next(&scan)) != NULL)
		{
			EtlRow row = {catalogs[i].class, scan.tuple, GETSTRUCT(scan.tuple)};

			if (is_users_oid(*oid) && (object = describe_row(&catalogs[i], &row, NULL)) != NULL)
				objects = lappend(objects, object);
		}
	}
	scan =
		etl_scan(DefaultAclRelationId, InvalidOid, Anum_pg_default_acl_defaclnamespace, InvalidOid);
	while ((defaults = etl_scan_next(&scan)) != NULL)
		roles = list_append_unique_oid(roles, defaults->defaclrole);
	foreach(cell, roles)
	{
		if ((object = describe_default_privileges(lfirst_oid(cell), NULL)) != NULL)
			objects = lappend(objects, object);
	}
	if ((object = describe_catalog_privileges(NULL)) != NULL)
		objects = lappend(objects, object);
	return objects;
}

/* Returns whether a publication exists, has only inserts, and has no table but etlantic's. */
static bool
carries_only_our_inserts(const char *name)
{
	Oid oid = get_publication_oid(name, true);
	const EtlRow *row = etl_row_find(PublicationRelationId, oid, NULL);
	Form_pg_publication publication = row != NULL ? row->form : NULL;
	ListCell *cell;

	if (publication == NULL || publication->puballtables || !publication->pubinsert ||
		publication->pubupdate || publication->pubdelete || publication->pubtruncate ||
		GetPublicationSchemas(oid) != NIL)
		return false;

	/* Those of sinks go through a partition's root, and the feed's does not. */
	if (publication->pubviaroot == (strcmp(name, FEED_PUBLICATION) == 0))
		return false;
	foreach(cell, GetPublicationRelations(oid, PUBLICATION_PART_ROOT))
	{
		if (!etl_same_text(get_namespace_name(get_rel_namespace(lfirst_oid(cell))), "etlantic"))
			return false;
	}
	return true;
}

/*
 * Recognizes etlantic's own publications after a restore, which loses their dependency on the
 * extension.  They are the feed's, a sink's etl_NAME for its announcements, and beside that an
 * etl_NAME_HASH for each table.  Users' names often start with etl_ too, so a name is not enough.
 */
static bool
is_our_publication(const char *name)
{
	const char *last = strrchr(name, '_');

	if (strcmp(name, FEED_PUBLICATION) != 0 && strncmp(name, "etl_", strlen("etl_")) != 0)
		return false;
	if (strlen(last + 1) == TABLE_HASH_DIGITS &&
		strspn(last + 1, "0123456789abcdef") == TABLE_HASH_DIGITS &&
		carries_only_our_inserts(pnstrdup(name, last - name)))
		return true;
	return carries_only_our_inserts(name);
}

/*
 * Returns whether an object other than a table or view belongs to a user.  It does not if it is
 * the server's or etlantic's own, a member of an extension, or an internal part of another object.
 */
bool
etl_other_object_is_users(const EtlObject *object)
{
	static const char *const our_own[] = {"extension:etlantic", "event_trigger:etlantic_start",
										  "event_trigger:etlantic_end"};
	const char *schema = linitial(etl_subject_parts(object->subject));
	ListCell *cell;

	if (etl_class_is_only_privileges(object->class))
		return true;
	if (!is_users_oid(object->oid) || IsReservedName(schema) ||
		strcmp(schema, "information_schema") == 0)
		return false;
	for (size_t i = 0; i < lengthof(our_own); i++)
	{
		if (strcmp(object->subject, our_own[i]) == 0)
			return false;
	}
	foreach(cell, etl_dependencies_of(object->class, object->oid, NULL))
	{
		Form_pg_depend dependency = lfirst(cell);

		if (dependency->deptype == DEPENDENCY_EXTENSION ||
			dependency->deptype == DEPENDENCY_INTERNAL)
			return false;

		/* Only etl_publication_adopt() makes a publication depend on an extension. */
		if (object->class == PublicationRelationId && dependency->refclassid == ExtensionRelationId)
			return false;
	}
	return object->class != PublicationRelationId ||
		   !is_our_publication(etl_name_parse(object->subject, NULL).name);
}
