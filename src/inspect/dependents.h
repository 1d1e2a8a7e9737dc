/* Which relations can have another shape after an object changed. */
#ifndef ETL_DEPENDENTS_H
#define ETL_DEPENDENTS_H

#include "catalog/objectaddress.h"

/*
 * The relation or domain that an index, constraint, default or rule is a part
 * of.  Anything else is its own whole.  The class is invalid for a part that is
 * gone.
 */
extern ObjectAddress etl_whole_of(Oid class, Oid object);

/* The relations that a view's query names, some more than once. */
extern List *etl_relations_in_query(Oid view);

typedef enum EtlReach
{
	ETL_REACH_CONTENTS, /* what holds values of its type */
	ETL_REACH_JOINS,	/* also views whose text depends on all of its column names */
	ETL_REACH_MENTIONS	/* also everything that names it */
} EtlReach;

typedef void (*EtlRelationVisitor)(Oid relid, void *context);
typedef struct EtlDependents EtlDependents;

extern EtlDependents *etl_dependents_begin(EtlRelationVisitor visit, void *context);

/* Visits the relations that the object reaches, itself included, unless an earlier call did. */
extern void etl_dependents_visit(EtlDependents *walk, Oid class, Oid object, EtlReach reach);

#endif
