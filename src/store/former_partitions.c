/* Reading and writing etlantic.former_partitions. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "store/former_partitions.h"
#include "store/record.h"

static EtlCursor *
entries_for(const char *subject)
{
	EtlCursor *cursor = etl_cursor("former_partitions_subject");

	etl_where_text(cursor, subject);
	return cursor;
}

/* Returns whether the name is that of a detached partition. */
bool
etl_former_partition_is_listed(const char *subject)
{
	return etl_cursor_finds(entries_for(subject));
}

/*
 * Returns whether an earlier transaction listed the name.  A restore in one transaction brings a
 * table together with its entry, which must not be taken for that of an earlier table.
 */
bool
etl_former_partition_was_listed(const char *subject)
{
	EtlCursor *cursor = entries_for(subject);
	bool found = false;
	bool isnull;

	while (etl_cursor_next(cursor) != NULL)
		found |= !TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
			slot_getsysattr(cursor->slot, MinTransactionIdAttributeNumber, &isnull)));
	return found;
}

/* Puts a name on the list, or takes it off. */
void
etl_former_partition_set(const char *subject, bool listed)
{
	EtlCursor *cursor = entries_for(subject);

	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
	if (listed)
	{
		EtlRecord *record = etl_record_create("former_partitions");

		etl_set_text(record, "subject", subject);
		etl_record_insert(record);
	}
}
