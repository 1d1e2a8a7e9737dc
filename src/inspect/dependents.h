/*
 * Finds the objects whose shape may be different after a catalog object has changed.
 *
 * A walk follows pg_depend in the catalogs as they are now, and locks no user's object.  It may
 * report an object more than once, and may report one whose shape is unchanged.
 */
#ifndef ETL_DEPENDENTS_H
#define ETL_DEPENDENTS_H

#include "catalog/objectaddress.h"

extern bool etl_class_holds_parts(Oid class);
extern ObjectAddress etl_whole_of(Oid class, Oid object);

extern Oid etl_table_owning(Oid relid);
extern List *etl_relations_in_query(Oid view);

/* How far a change of an object is followed.  Each value includes those before it. */
typedef enum EtlReach
{
	ETL_REACH_SELF,		/* to nothing else */
	ETL_REACH_CONTENTS, /* also to whatever holds values of its type */
	ETL_REACH_JOINS,	/* also to views whose text depends on all of its column names */
	ETL_REACH_MENTIONS	/* also to everything that names it */
} EtlReach;

typedef void (*EtlRelationVisitor)(Oid relid, void *context);
typedef void (*EtlObjectCallback)(Oid class, Oid object, void *context);
typedef struct EtlDependents EtlDependents;

extern EtlDependents *etl_dependents_begin(EtlRelationVisitor visit, void *context);

extern void etl_dependents_report_objects(EtlDependents *walk, EtlObjectCallback report);
extern void etl_dependents_visit(EtlDependents *walk, Oid class, Oid object, EtlReach reach);
extern bool etl_dependents_led_to(const EtlDependents *walk, Oid relid);

#endif
