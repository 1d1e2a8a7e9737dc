/* How two logical types relate.  Everything that judges a type change asks here. */
#ifndef ETL_LATTICE_H
#define ETL_LATTICE_H

#include "model/shape.h"

typedef enum EtlTypeRelation
{
	ETL_TYPES_SAME,
	ETL_TYPES_UNSTATED, /* they differ only in what one side does not state */
	ETL_TYPES_WIDER,	/* every old value fits the new type exactly */
	ETL_TYPES_NARROWER,
	ETL_TYPES_LABELS_ADDED,
	ETL_TYPES_LABELS_CHANGED,
	ETL_TYPES_DIFFERENT,
	ETL_TYPES_RESTRUCTURED, /* a scalar, list, map or struct became another of these */
	ETL_TYPES_UNKNOWN
} EtlTypeRelation;

extern EtlTypeRelation etl_type_relation(const EtlType *before, const EtlType *after);
extern EtlTypeRelation etl_field_type_relation(const EtlField *before, const EtlField *after);
extern List *etl_labels_outside(const List *labels, const List *allowed);
extern bool etl_types_nest_alike(const EtlType *a, const EtlType *b);

#endif
