/* The functions of the kinds of subject that are in pg_class. */
#ifndef ETL_INSPECT_RELATION_KINDS_H
#define ETL_INSPECT_RELATION_KINDS_H

#include "inspect/subject_kind.h"

extern const EtlKindFunctions etl_relation_functions;

#endif
