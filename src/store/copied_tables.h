/*
 * The table copied_tables, which only the copy that a migration is checked on has.  It gives the
 * size that each table with rows has in the original.
 */
#ifndef ETL_STORE_COPIED_TABLES_H
#define ETL_STORE_COPIED_TABLES_H

extern bool etl_has_copied_tables(void);
extern bool etl_copied_table_lacks_rows(Oid relid);
extern int64 etl_copied_table_bytes(Oid relid);

#endif
