/* The table of the kinds of subject, and the calls that go through it. */
#include "postgres.h"

#include "inspect/object_lookup.h"
#include "inspect/relation_kinds.h"
#include "inspect/subject_kind.h"

/* Kinds that share their functions stand together.  An outside subject has no object to inspect. */
static const EtlKindFunctions *const kinds[] = {
	[ETL_TABLE_SUBJECT] = &etl_relation_functions,
	[ETL_VIEW_SUBJECT] = &etl_relation_functions,
	[ETL_MATERIALIZED_VIEW_SUBJECT] = &etl_relation_functions,
	[ETL_FOREIGN_TABLE_SUBJECT] = &etl_relation_functions,
};

static const EtlKindFunctions *
functions_of(const EtlObject *object)
{
	Assert(object->kind > ETL_NO_SUBJECT && object->kind < (int) lengthof(kinds));
	return kinds[object->kind];
}

/* Returns whether the kind before this one has the same functions, which were then just called. */
static bool
repeats_functions(size_t kind)
{
	return kind > 0 && kinds[kind] == kinds[kind - 1];
}

/*
 * Returns the object, or NULL if it does not exist or its catalog holds no subjects.  A NULL
 * snapshot reads the catalogs as they are now.
 */
EtlObject *
etl_object_describe(Oid class, Oid oid, Snapshot snapshot)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (kinds[i]->class == class)
			return kinds[i]->describe(oid, snapshot);
	}
	return NULL;
}

/* Returns the object that has a canonical name now, or NULL. */
EtlObject *
etl_object_named(const char *subject)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		Oid oid = repeats_functions(i) ? InvalidOid : kinds[i]->find(subject);

		if (OidIsValid(oid))
			return kinds[i]->describe(oid, NULL);
	}
	return NULL;
}

/* Returns the names of all objects that may be subjects, whatever the settings say. */
List *
etl_object_names(void)
{
	List *names = NIL;

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (!repeats_functions(i))
			names = list_concat(names, kinds[i]->list_names());
	}
	return names;
}

/* Returns whether the object is a subject if the settings include its name.  It may be NULL. */
bool
etl_object_can_be_watched(const EtlObject *object)
{
	return object != NULL && object->kind != ETL_NO_SUBJECT &&
		   functions_of(object)->can_be_watched(object);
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

/*
 * Returns whether etl_object_describe() can find a subject for a row of this catalog.  That
 * includes pg_class, and pg_default_acl, whose rows are parts of subjects.
 */
bool
etl_class_holds_subjects(Oid class)
{
	return class == RelationRelationId || etl_is_object_catalog(class);
}
