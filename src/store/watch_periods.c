/* When the database was watched, according to setting_log. */
#include "postgres.h"

#include "store/record.h"
#include "store/watch_periods.h"

/* Returns true if the settings that were in force at a time had capture on. */
bool
etl_was_watching_at(TimestampTz time)
{
	EtlCursor *cursor = etl_cursor("setting_log_pkey");
	bool watching = false;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (etl_number_of(record, "recorded_at") <= time)
			watching = etl_bool_of(record, "watching");
	}
	return watching;
}
