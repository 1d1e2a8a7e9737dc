/* Whether a relation holds rows.  The answer takes bounded work, and runs no user's code. */
#ifndef ETL_CAPTURE_ROWS_H
#define ETL_CAPTURE_ROWS_H

extern bool etl_relation_may_have_rows(Oid relid);

#endif
