/* The destination's side of replication. */
#ifndef ETL_REPLICATION_SUBSCRIBE_H
#define ETL_REPLICATION_SUBSCRIBE_H

#include "server/call.h"
#include "sink_replication/tend.h"

typedef struct EtlFeedWork
{
	EtlTransact transact;
	bool thorough;	   /* retries failed DDL, and has the source look for what it missed */
	bool may_backfill; /* which can take hours */

	bool wants_backfill;
	bool is_unsettled; /* some feed has a hold, or streams to merge */
} EtlFeedWork;

/* A feed that fails gets a warning, and its error is kept for the views. */
extern void etl_sync_feeds(const List *feeds, EtlFeedWork *work);

#endif
