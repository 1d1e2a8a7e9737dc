/*
 * The kinds of subject, and one way to find and inspect an object of any of them.
 *
 * Tables and views have a table of functions, and the other kinds a row in the list of catalogs in
 * object_lookup.c.  Capture goes through the calls here, so a new kind needs no change there.
 *  Nothing here checks a right or locks the object.
 */
#ifndef ETL_SUBJECT_KIND_H
#define ETL_SUBJECT_KIND_H

#include "inspect/catalog.h"

/* An object of this database, under the name that it would have as a subject. */
typedef struct EtlObject
{
	EtlSubjectKind kind;
	Oid class; /* the catalog that holds it */
	Oid oid;
	Oid owner;
	bool is_temporary;
	const char *subject;
	const EtlRelation *relation; /* NULL unless it is in pg_class */
} EtlObject;

/* How to deal with the objects of one kind of subject. */
typedef struct EtlKindFunctions
{
	/* Returns false for the system's objects, an extension's, and parts of other subjects. */
	bool (*can_be_watched)(const EtlObject *object);

	/* Unless "may_wait" is set, a lock that is not free raises ERRCODE_ETL_BUSY. */
	EtlShape *(*inspect)(const EtlObject *object, bool may_wait);

	/* Wraps the inspected shape with its provenance. */
	EtlObservation *(*observe)(const EtlObject *object, EtlShape *shape);
} EtlKindFunctions;

extern bool etl_class_holds_subjects(Oid class);
extern EtlObject *etl_object_describe(Oid class, Oid oid, Snapshot snapshot);
extern EtlObject *etl_object_named(const char *subject);
extern List *etl_object_names(void);
extern bool etl_object_can_be_watched(const EtlObject *object);
extern EtlShape *etl_object_inspect(const EtlObject *object, bool may_wait);
extern EtlObservation *etl_object_observe(const EtlObject *object, EtlShape *shape);

#endif
