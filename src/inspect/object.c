/* Putting together the shape of a subject that is not a table or view. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "inspect/definition.h"
#include "inspect/member_privileges.h"
#include "inspect/object.h"
#include "inspect/object_lookup.h"
#include "inspect/privileges.h"
#include "inspect/relation_kinds.h"
#include "utils/builtins.h"

/* The catalogs whose objects have privileges. */
static const struct
{
	Oid class;
	ObjectType type;
} with_privileges[] = {{ProcedureRelationId, OBJECT_FUNCTION},
					   {RelationRelationId, OBJECT_SEQUENCE},
					   {TypeRelationId, OBJECT_TYPE},
					   {NamespaceRelationId, OBJECT_SCHEMA},
					   {LanguageRelationId, OBJECT_LANGUAGE},
					   {ForeignDataWrapperRelationId, OBJECT_FDW},
					   {ForeignServerRelationId, OBJECT_FOREIGN_SERVER}};

/* The value that a sequence has reached is data, and is left out. */
static void
define_sequence(EtlDefinition *definition)
{
	const EtlRow *row = linitial(etl_rows_with(SequenceRelationId, SequenceRelidIndexId,
											   Anum_pg_sequence_seqrelid, definition->object->oid));
	Form_pg_sequence sequence = row->form;
	EtlProperty *property = etl_define(definition, &etl_sequence_property, NULL, row);

	etl_property_set(property, "type", format_type_be(sequence->seqtypid));
	etl_property_set(property, "start", psprintf(INT64_FORMAT, sequence->seqstart));
	etl_property_set(property, "increment", psprintf(INT64_FORMAT, sequence->seqincrement));
	etl_property_set(property, "minimum", psprintf(INT64_FORMAT, sequence->seqmin));
	etl_property_set(property, "maximum", psprintf(INT64_FORMAT, sequence->seqmax));
	etl_property_set(property, "cache", psprintf(INT64_FORMAT, sequence->seqcache));
	etl_property_set_flag(property, "cycle", sequence->seqcycle);
	etl_property_set_flag(property, "unlogged",
						  definition->object->relation->persistence == RELPERSISTENCE_UNLOGGED);
}

static void
define_extension(EtlDefinition *definition)
{
	const EtlRow *row = definition->row;
	EtlProperty *property = etl_define(definition, &etl_extension_property, NULL, row);

	etl_property_set(property, "version", quote_literal_cstr(etl_row_text(row, "extversion")));
	etl_property_set(property, "schema",
					 etl_mention(definition, NamespaceRelationId,
								 ((Form_pg_extension) row->form)->extnamespace));
}

/*
 * Returns the subject that makes an object: the object itself, or the table, type or extension
 * that it comes with.  Returns NULL if there is none.
 */
static const EtlObject *
subject_that_makes(Oid class, Oid oid)
{
	ListCell *cell;

	foreach(cell, etl_dependencies_of(class, oid, NULL))
	{
		Form_pg_depend dependency = lfirst(cell);
		bool is_owned = class == RelationRelationId && dependency->refobjsubid != 0 &&
						dependency->deptype == DEPENDENCY_AUTO;

		/* A partitioned table's key columns depend internally on the table itself. */
		if (dependency->objsubid == 0 && (is_owned || dependency->deptype == DEPENDENCY_INTERNAL ||
										  dependency->deptype == DEPENDENCY_EXTENSION))
			return subject_that_makes(dependency->refclassid, dependency->refobjid);
	}
	return class == RelationRelationId ? etl_describe_relation_object(oid, NULL)
									   : etl_describe_other_object(class, oid, NULL);
}

/* Adds the subjects that the object and its parts depend on.  It needs no second pass. */
static void
define_dependencies(EtlDefinition *definition)
{
	const EtlObject *object = definition->object;
	EtlProperty *property;
	List *subjects = NIL;
	List *oids = NIL;
	ListCell *part;
	ListCell *cell;

	etl_define_part(definition, object->class, object->oid);
	foreach(part, definition->parts)
	{
		const ObjectAddress *address = lfirst(part);

		foreach(cell, etl_dependencies_of(address->classId, address->objectId, NULL))
		{
			Form_pg_depend dependency = lfirst(cell);
			const EtlObject *other;

			/* A function depends on the transforms that exist when it is made, used or not. */
			if (dependency->refclassid == TransformRelationId)
				continue;
			other = subject_that_makes(dependency->refclassid, dependency->refobjid);
			if (other == NULL || (other->class == object->class && other->oid == object->oid))
				continue;
			subjects = etl_append_text(subjects, other->subject);
			oids = lappend(oids, psprintf("%u", other->oid));
		}
	}
	if (subjects == NIL)
		return;
	property = etl_define(definition, &etl_dependencies_property, NULL, definition->row);
	etl_property_set(property, "subjects", etl_list_sql(etl_sorted_set(subjects)));
	property->definition_id = etl_definition_id_of_tree(etl_list_sql(etl_sorted_set(oids)));
}

/* Makes one pass over the definition, and returns it with a new shape that has its properties. */
static EtlDefinition
write_definition(const EtlObject *object, const EtlRow *row, bool by_oid)
{
	static void (*const definers[])(EtlDefinition *) = {
		[ETL_FUNCTION_SUBJECT] = etl_define_function,
		[ETL_SEQUENCE_SUBJECT] = define_sequence,
		[ETL_TYPE_SUBJECT] = etl_define_type,
		[ETL_EXTENSION_SUBJECT] = define_extension,
		[ETL_PUBLICATION_SUBJECT] = etl_define_publication,
		[ETL_OTHER_SUBJECT] = etl_define_other};
	EtlDefinition definition = {object, row, etl_shape_create(), by_oid};

	Assert(object->kind >= ETL_FUNCTION_SUBJECT && object->kind <= ETL_OTHER_SUBJECT);
	definition.shape->revision = ETL_INSPECTOR_REVISION;
	definition.shape->kind = object->kind;
	definition.shape->source_scope = etl_scope_of_relation(object->oid);
	if (row != NULL && definers[object->kind] != NULL)
		definers[object->kind](&definition);
	return definition;
}

/* Gives each property the hash of what it mentions in "by_oid", the shape of the second pass. */
static void
set_definition_ids(EtlShape *shape, const EtlShape *by_oid)
{
	ListCell *named;
	ListCell *numbered;

	Assert(list_length(shape->properties) == list_length(by_oid->properties));
	forboth(named, shape->properties, numbered, by_oid->properties)
	{
		const EtlProperty *property = lfirst(numbered);
		List *mentions = NIL;

		for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		{
			if (property->kind->attributes[i].flags & ETL_MENTIONS)
				mentions =
					etl_append_text(mentions, property->values[i] ? property->values[i] : "");
		}
		if (mentions != NIL)
			((EtlProperty *) lfirst(named))->definition_id =
				etl_definition_id_of_tree(etl_join(mentions, "\n"));
	}
}

/* Adds the owner and the privileges.  A dump keeps no owner of an extension, so that has none. */
static void
inspect_access(EtlShape *shape, const EtlObject *object, const EtlRow *row)
{
	for (size_t i = 0; i < lengthof(with_privileges); i++)
	{
		Datum acl;

		if (with_privileges[i].class != object->class)
			continue;
		acl = etl_row_attribute(row, get_object_attnum_acl(object->class));
		etl_inspect_access(shape, object->owner, acl != (Datum) 0 ? DatumGetAclP(acl) : NULL,
						   with_privileges[i].type);
		return;
	}
	if (get_object_attnum_owner(object->class) != InvalidAttrNumber &&
		object->class != ExtensionRelationId)
		etl_inspect_owner(shape, object->owner);
}

static void
inspect_labels(EtlShape *shape, const EtlObject *object)
{
	EtlScan scan = etl_scan_begin(SecLabelRelationId, SecLabelObjectIndexId, NULL,
								  (EtlOidKey){Anum_pg_seclabel_objoid, object->oid},
								  (EtlOidKey){Anum_pg_seclabel_classoid, object->class});

	while (etl_scan_next(&scan) != NULL)
	{
		if (DatumGetInt32(etl_scan_datum(&scan, Anum_pg_seclabel_objsubid)) == 0)
			etl_property_set(etl_shape_add_property(
								 shape, &etl_security_label_property, NULL,
								 etl_name_sql(etl_scan_text(&scan, Anum_pg_seclabel_provider))),
							 "label", etl_scan_text(&scan, Anum_pg_seclabel_label));
	}
}

static void
inspect_extension_dependence(EtlShape *shape, const EtlObject *object)
{
	const char *extensions = etl_extensions_depended_on(object->class, object->oid);

	if (extensions != NULL)
		etl_property_set(
			etl_shape_add_property(shape, &etl_extension_dependence_property, NULL, NULL),
			"depends_on", extensions);
}

/*
 * Reads the shape of a subject that is not a table or view.  Printing an expression briefly locks
 * the relations that it mentions.  Unless "may_wait" is set, a lock that is not free raises
 * ERRCODE_ETL_BUSY.
 */
EtlShape *
etl_inspect_other_object(const EtlObject *object, bool may_wait)
{
	EtlInspection printing = {.may_wait = may_wait};
	bool has_no_row = etl_class_is_only_privileges(object->class);
	const EtlRow *row = has_no_row ? NULL : etl_row_need(object->class, object->oid);
	EtlDefinition definition;
	EtlShape *shape;

	etl_printing_begin(&printing);
	etl_prepare_to_print(&printing, NULL);
	definition = write_definition(object, row, false);
	shape = definition.shape;
	set_definition_ids(shape, write_definition(object, row, true).shape);
	if (object->class == AuthIdRelationId || object->kind == ETL_SCHEMA_SUBJECT)
		etl_inspect_default_privileges(shape, object);
	if (object->kind == ETL_EXTENSION_SUBJECT)
		etl_inspect_member_privileges(shape, row);
	if (object->class == InitPrivsRelationId)
		etl_inspect_catalog_privileges(shape);
	if (!has_no_row)
	{
		define_dependencies(&definition);
		inspect_access(shape, object, row);
		inspect_labels(shape, object);
		inspect_extension_dependence(shape, object);
		shape->root.comment = GetComment(object->oid, object->class, 0);
	}
	etl_printing_end(&printing);
	return shape;
}

/* Returns an observation of the object with that shape, and the catalog as its provenance. */
EtlObservation *
etl_observe_other_object(const EtlObject *object, EtlShape *shape)
{
	EtlProvenance provenance = {"postgresql", ETL_VERSION, "catalog", ETL_EXACT};

	if (object->class == ForeignServerRelationId)
		provenance.limitations = list_make1("A server's options are not recorded.");
	return etl_observe(object->subject, shape, &provenance);
}
