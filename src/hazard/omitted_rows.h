/* What the rows that a scratch copy was not given would have meant for a migration. */
#ifndef ETL_HAZARD_OMITTED_ROWS_H
#define ETL_HAZARD_OMITTED_ROWS_H

#include "nodes/plannodes.h"

/* Set in the sessions that a migration has in a scratch copy. */
extern bool etl_rows_are_omitted;

extern void etl_note_deletion(Oid relid);
extern uint64 etl_guess_changed_rows(const PlannedStmt *plan);
extern void etl_refuse_nulls_in_omitted_rows(Oid relid, const char *column);

#endif
