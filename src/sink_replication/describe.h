/*
 * What there is to announce about a source's table: its schema, and what DDL did to its rows
 * without sending them.
 */
#ifndef ETL_SINK_REPLICATION_DESCRIBE_H
#define ETL_SINK_REPLICATION_DESCRIBE_H

#include "inspect/catalog.h"
#include "store/announcements.h"

/* The columns whose values an ALTER TABLE replaced, and the tables that have them. */
typedef struct EtlRewrite
{
	List *tables; /* OIDs */
	List *columns;
} EtlRewrite;

extern EtlAnnouncement *etl_describe_table(const char *subject, const EtlRelation *table);
extern bool etl_announcements_agree(const EtlAnnouncement *a, const EtlAnnouncement *b);
extern void etl_describe_rows(EtlAnnouncement *next, const EtlAnnouncement *last,
							  const EtlRelation *table);
extern EtlRewrite etl_rewrite_of(const Node *statement);

#endif
