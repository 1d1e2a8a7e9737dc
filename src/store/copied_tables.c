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

/* Returns a table's size in the original.  It is 0 if that has no rows, or this is no copy. */
int64
etl_copied_table_bytes(Oid relid)
{
	EtlCursor *cursor;
	EtlRecord *record;
	int64 bytes = 0;

	if (!etl_has_copied_tables())
		return 0;
	cursor = etl_cursor("copied_tables_pkey");
	etl_where(cursor, BTEqualStrategyNumber, OIDOID, ObjectIdGetDatum(relid));
	while ((record = etl_cursor_next(cursor)) != NULL)
		bytes = etl_number_of(record, "bytes");
	return bytes;
}
