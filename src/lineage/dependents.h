/*
 * Turns an object that depends on a relation or function into a use of it.  Only catalog.c
 * needs this.
 *
 * Objects are read under the snapshot of the target.  The present catalogs are consulted
 * only to see what this transaction has dropped or replaced.
 */
#ifndef ETL_LINEAGE_DEPENDENTS_H
#define ETL_LINEAGE_DEPENDENTS_H

#include "lineage/lookup.h"
#include "lineage/trace.h"

/* The target: the relation, function, sequence or type that is used. */
typedef struct EtlReadObject
{
	const char *dataset;
	EtlTraced traced;
	bool is_child; /* it is a partition or child table of the dataset */

	/* A sequence or type, which no query tree is traced for.  Then "traced" follows nothing. */
	const EtlObject *untraced;
} EtlReadObject;

/* An object that depends on the target. */
typedef struct EtlDependent
{
	Oid catalog;
	Oid oid;
	int column;			/* of the dependent, if that is a relation */
	Bitmapset *numbers; /* the target's columns that pg_depend names */
	bool uses_row_type; /* it depends on the target's row type */
	bool in_text;		/* a function whose body mentions the target */
} EtlDependent;

extern EtlUse *etl_dependent_use(const EtlReadObject *target, const EtlDependent *dependent);
extern EtlUse *etl_publication_use(const EtlReadObject *target, Oid publication);
extern EtlUse *etl_parent_use(const EtlReadObject *target, Oid parent);

#endif
