/* The calls that find and inspect a subject of any kind. */
#include "postgres.h"

#include "catalog/pg_sequence.h"
#include "inspect/object.h"
#include "inspect/object_lookup.h"
#include "inspect/relation_kinds.h"
#include "inspect/scan.h"
#include "inspect/subject_kind.h"

/* These choose further by the object's catalog. */
static const EtlKindFunctions object_functions = {
	etl_other_object_is_users, etl_inspect_other_object, etl_observe_other_object};

/* An outside subject has no object to inspect. */
static const EtlKindFunctions *const kinds[ETL_OUTSIDE_SUBJECT] = {
	[ETL_TABLE_SUBJECT] = &etl_relation_functions,
	[ETL_VIEW_SUBJECT] = &etl_relation_functions,
	[ETL_MATERIALIZED_VIEW_SUBJECT] = &etl_relation_functions,
	[ETL_FOREIGN_TABLE_SUBJECT] = &etl_relation_functions,
	[ETL_FUNCTION_SUBJECT] = &object_functions,
	[ETL_SEQUENCE_SUBJECT] = &object_functions,
	[ETL_TYPE_SUBJECT] = &object_functions,
	[ETL_SCHEMA_SUBJECT] = &object_functions,
	[ETL_EXTENSION_SUBJECT] = &object_functions,
	[ETL_PUBLICATION_SUBJECT] = &object_functions,
	[ETL_OTHER_SUBJECT] = &object_functions,
};

static const EtlKindFunctions *
functions_of(const EtlObject *object)
{
	Assert(object->kind > ETL_NO_SUBJECT && object->kind < ETL_OUTSIDE_SUBJECT);
	return kinds[object->kind];
}

/*
 * Returns whether etl_object_describe() can find a subject for a row of this catalog.  That
 * includes pg_class, and pg_default_acl, whose rows are parts of subjects.
 */
bool
etl_class_holds_subjects(Oid class)
{
	return class == RelationRelationId || etl_is_object_catalog(class);
}

/*
 * Returns the object, or NULL if it does not exist or its catalog holds no subjects.  What comes
 * with another object, such as an array type or a column's sequence, is NULL too.  A NULL snapshot
 * reads the catalogs as they are now.
 */
EtlObject *
etl_object_describe(Oid class, Oid oid, Snapshot snapshot)
{
	EtlObject *object;

	if (class != RelationRelationId)
		return etl_describe_other_object(class, oid, snapshot);
	object = etl_describe_relation_object(oid, snapshot);
	if (object != NULL && object->relation->kind == RELKIND_SEQUENCE)
		return etl_describe_sequence(object, snapshot);
	return object;
}

/*
 * Returns the object that has a canonical name now, or NULL.  A relation that is no subject, such
 * as an index, is returned only if no type has the name.
 */
EtlObject *
etl_object_named(const char *subject)
{
	EtlObject *relation = NULL;
	EtlObject *other;
	EtlName name;

	if (etl_subject_is_uri(subject))
		return NULL;
	name = etl_name_parse(subject, NULL);
	if (name.schema != NULL && name.word == NULL && !name.has_arguments)
		relation = etl_object_describe(RelationRelationId, etl_relation_by_subject(subject), NULL);
	if (relation != NULL && relation->kind != ETL_NO_SUBJECT)
		return relation;
	other = etl_find_other_object(&name, subject);
	return other != NULL ? other : relation;
}

/* Returns the names of all objects that may be subjects, whatever the settings say. */
List *
etl_object_names(void)
{
	List *names = etl_relation_names();
	List *objects = etl_other_objects();
	EtlScan scan = etl_scan(SequenceRelationId, InvalidOid, 0, InvalidOid);
	Form_pg_sequence sequence;
	ListCell *cell;

	while ((sequence = etl_scan_next(&scan)) != NULL)
		objects =
			lappend(objects, etl_object_describe(RelationRelationId, sequence->seqrelid, NULL));
	foreach(cell, objects)
	{
		if (etl_object_can_be_watched(lfirst(cell)))
			names = etl_append_text(names, ((EtlObject *) lfirst(cell))->subject);
	}
	return names;
}

/* Returns whether the object is a subject if the settings include its name.  It may be NULL. */
bool
etl_object_can_be_watched(const EtlObject *object)
{
	if (object == NULL || object->kind == ETL_NO_SUBJECT)
		return false;
	return functions_of(object)->can_be_watched(object);
}

/* Reads the object's shape from the catalogs.  Only with "may_wait" does it wait for a lock. */
EtlShape *
etl_object_inspect(const EtlObject *object, bool may_wait)
{
	return functions_of(object)->inspect(object, may_wait);
}

/* Returns the observation of a shape that etl_object_inspect() read. */
EtlObservation *
etl_object_observe(const EtlObject *object, EtlShape *shape)
{
	return functions_of(object)->observe(object, shape);
}
