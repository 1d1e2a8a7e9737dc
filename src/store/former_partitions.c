/* Reading etlantic.former_partitions. */
#include "postgres.h"

#include "store/former_partitions.h"
#include "store/record.h"

/* Returns whether release 0.1.0 listed the name as that of a detached partition. */
bool
etl_former_partition_is_listed(const char *subject)
{
	EtlCursor *cursor = etl_cursor("former_partitions_subject");

	etl_where_text(cursor, subject);
	return etl_cursor_finds(cursor);
}
