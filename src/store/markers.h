/* The table etlantic.markers: work that a transaction left for the next capture. */
#ifndef ETL_STORE_MARKERS_H
#define ETL_STORE_MARKERS_H

extern bool etl_markers_exist(void);
extern int64 etl_marker_count(void);

#endif
