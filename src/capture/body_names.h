/* What a function's body in quotes may use, of which pg_depend knows nothing. */
#ifndef ETL_CAPTURE_BODY_NAMES_H
#define ETL_CAPTURE_BODY_NAMES_H

#include "nodes/pg_list.h"

extern List *etl_objects_named_in_body(Oid function);

#endif
