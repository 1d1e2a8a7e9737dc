/* The functions of the kinds of subject that are in pg_class. */
#ifndef ETL_INSPECT_RELATION_KINDS_H
#define ETL_INSPECT_RELATION_KINDS_H

#include "inspect/subject_kind.h"

extern const EtlKindFunctions etl_relation_functions;

extern EtlObject *etl_describe_relation_object(Oid relid, Snapshot snapshot);
extern List *etl_relation_names(void);

#endif
