/*
 * The scratch copy in which "etlantic schema check" tries a migration.
 *
 * A database is such a copy if a superuser gave it the setting etlantic_copy.id.  Every
 * transaction commits there, and leaves an audit event "checked" that says what the policy would
 * have done.  The copy has few rows, so the command also gives it this table, which no other
 * database has:
 *
 *     etlantic.copied_tables (relation oid PRIMARY KEY, bytes bigint, lacks_rows boolean)
 *
 * It lists the tables and materialized views that have rows in the original, with their
 * pg_table_size() there, and whether those rows were left out.  Whatever asks whether a table has
 * rows, or for its size, must look there first if etl_is_scratch_copy().
 */
#ifndef ETL_CAPTURE_SCRATCH_COPY_H
#define ETL_CAPTURE_SCRATCH_COPY_H

extern void etl_scratch_copy_init(void);
extern bool etl_is_scratch_copy(void);
extern void etl_scratch_copy_ddl_started(void);

#endif
