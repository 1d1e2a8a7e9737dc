/* Reading and writing etlantic.markers. */
#include "postgres.h"

#include "store/markers.h"
#include "store/record.h"

/* Returns whether any work waits for the next capture. */
bool
etl_markers_exist(void)
{
	return etl_cursor_finds(etl_cursor("markers"));
}

/* Returns the number of markers. */
int64
etl_marker_count(void)
{
	return etl_cursor_count(etl_cursor("markers"));
}
