/*
 * Announcing the changes of published tables, at a source.
 *
 * A table's announcements are numbered without gaps, and a lock on the table orders them.
 */
#ifndef ETL_SINK_REPLICATION_ANNOUNCE_H
#define ETL_SINK_REPLICATION_ANNOUNCE_H

#include "sink/owner.h"
#include "sink/replication.h"
#include "sink_replication/publication.h"

/* Why a table is being compared with its last announcement. */
typedef enum EtlOccasion
{
	ETL_ON_STATEMENT,

	/* These find only what no statement announced. */
	ETL_ON_PUBLISHING,
	ETL_ON_RECHECK
} EtlOccasion;

extern void etl_announce_statement(const Node *statement, const List *subjects);
extern void etl_announce_closed_gate(const char *subject);
extern void etl_announce_all(const EtlPublication *publication, EtlOccasion occasion);

#endif
