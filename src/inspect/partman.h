/* What pg_partman's configuration says about a table.  Reading it runs no function of anyone's. */
#ifndef ETL_INSPECT_PARTMAN_H
#define ETL_INSPECT_PARTMAN_H

extern bool etl_partman_expires_partitions(Oid relid);

#endif
