/* The values that an ALTER TABLE has replaced, without sending a row. */
#ifndef ETL_REPLICATION_REWRITE_H
#define ETL_REPLICATION_REWRITE_H

#include "nodes/pg_list.h"

typedef struct EtlRewrite
{
	List *tables; /* OIDs */
	List *columns;
} EtlRewrite;

/* Call it when the statement has just ended, with that statement's search path. */
extern EtlRewrite etl_rewrite_of(const Node *statement);

#endif
