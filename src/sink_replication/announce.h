/* What the files of a source's side share. */
#ifndef ETL_REPLICATION_ANNOUNCE_H
#define ETL_REPLICATION_ANNOUNCE_H

#include "sink/owner.h"
#include "sink/replication.h"
#include "sink_replication/publication.h"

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
