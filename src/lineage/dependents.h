/* What each kind of dependent object reads.  Only catalog.c needs this. */
#ifndef ETL_DEPENDENTS_H
#define ETL_DEPENDENTS_H

#include "lineage/lookup.h"
#include "lineage/trace.h"

/* The relation or function that is read. */
typedef struct EtlReadObject
{
	const char *dataset;
	EtlTraced traced;
	bool is_child; /* a partition or an heir, which stands in for the dataset */
} EtlReadObject;

/* An object that depends on it. */
typedef struct EtlDependent
{
	Oid catalog;
	Oid oid;
	int column;			/* of the dependent, if that is a relation */
	Bitmapset *numbers; /* the target's columns that pg_depend names */
	bool uses_row_type;
	bool in_text; /* a function whose body mentions the target */
} EtlDependent;

/* NULL for an object that is no consumer. */
extern EtlUse *etl_dependent_use(const EtlReadObject *target, const EtlDependent *dependent);

/* Of a publication that takes every column. */
extern EtlUse *etl_publication_use(const EtlReadObject *target, Oid publication);

/* Of a table whose readers also get the target's rows. */
extern EtlUse *etl_parent_use(const EtlReadObject *target, Oid parent);

#endif
