/* What there is to announce of a source's table. */
#ifndef ETL_REPLICATION_DESCRIBE_H
#define ETL_REPLICATION_DESCRIBE_H

#include "inspect/catalog.h"
#include "sink_replication/announcement.h"

/* Fills in the subject, and the schema or the obstacle.  NULL is a table that is gone. */
extern EtlAnnouncement *etl_describe_table(const char *subject, const EtlRelation *table);

extern bool etl_announcements_agree(const EtlAnnouncement *a, const EtlAnnouncement *b);

/* Adds what the statement that just ended did to the rows.  Both must have a schema. */
extern void etl_describe_rows(EtlAnnouncement *next, const EtlAnnouncement *last,
							  const EtlRelation *table);

#endif
