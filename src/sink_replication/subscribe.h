/* Setting up, syncing and removing a subscription at a destination.  The caller checks rights. */
#ifndef ETL_SINK_REPLICATION_SUBSCRIBE_H
#define ETL_SINK_REPLICATION_SUBSCRIBE_H

#include "sink/replication.h"

/* subscribe.c */
extern void etl_subscribe(const char *name, const char *conninfo, const char *options);
extern void etl_unsubscribe(EtlSubscription *subscription);

/* sync.c */
extern void etl_sync_subscriptions(const List *subscriptions, EtlSubscriptionSync *work);

#endif
