/* The names of tables that were detached from their root.  These rows are not signed. */
#ifndef ETL_STORE_FORMER_PARTITIONS_H
#define ETL_STORE_FORMER_PARTITIONS_H

extern bool etl_former_partition_is_listed(const char *subject);
extern bool etl_former_partition_was_listed(const char *subject);
extern void etl_former_partition_set(const char *subject, bool listed);

#endif
