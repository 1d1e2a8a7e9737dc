/* Noticing the statements that change rows while the transaction blocks a table's writers. */
#ifndef ETL_HAZARD_CHANGED_ROWS_H
#define ETL_HAZARD_CHANGED_ROWS_H

/* Set between DDL statements.  What one of those changes, as by a trigger, is its own work. */
extern bool etl_count_changed_rows;

extern void etl_changed_rows_init(void);

#endif
