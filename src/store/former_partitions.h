/*
 * The tables that release 0.1.0 knew as detached partitions, and did not watch.  They are subjects
 * now, so the list is only read.
 */
#ifndef ETL_FORMER_PARTITIONS_H
#define ETL_FORMER_PARTITIONS_H

extern bool etl_former_partition_is_listed(const char *subject);

#endif
