/* The sizes of the original's tables, in a copy. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "store/copied_tables.h"
#include "store/record.h"
#include "utils/lsyscache.h"

/* Returns whether this database is a copy that has the table, and its index to read it by. */
bool
etl_has_copied_tables(void)
{
	return etl_installed() &&
		   OidIsValid(get_relname_relid("copied_tables_pkey", etl_store_namespace()));
}

/* Returns a cursor for a table's row, which it has only if the original has rows. */
static EtlCursor *
cursor_for(Oid relid)
{
	EtlCursor *cursor = etl_cursor("copied_tables_pkey");

	etl_where(cursor, BTEqualStrategyNumber, OIDOID, ObjectIdGetDatum(relid));
	return cursor;
}

/* Returns a table's size in the original.  It is 0 if that has no rows, or this is no copy. */
int64
etl_copied_table_bytes(Oid relid)
{
	EtlCursor *cursor = etl_has_copied_tables() ? cursor_for(relid) : NULL;
	EtlRecord *record;
	int64 bytes = 0;

	while (cursor != NULL && (record = etl_cursor_next(cursor)) != NULL)
		bytes = etl_number_of(record, "bytes");
	return bytes;
}

/* Returns whether the original of a table has rows that the copy was not given. */
bool
etl_copied_table_lacks_rows(Oid relid)
{
	EtlCursor *cursor = etl_has_copied_tables() ? cursor_for(relid) : NULL;
	EtlRecord *record;
	bool lacks_rows = false;

	while (cursor != NULL && (record = etl_cursor_next(cursor)) != NULL)
		lacks_rows = etl_bool_of(record, "lacks_rows");
	return lacks_rows;
}
