/* The destination's side of replication. */
#ifndef ETL_REPLICATION_SUBSCRIBE_H
#define ETL_REPLICATION_SUBSCRIBE_H

#include "sink/replication.h"

/* subscribe.c */
extern void etl_subscribe(const char *name, const char *conninfo, const char *options);
extern void etl_unsubscribe(EtlSubscription *subscription);

/* sync.c */
extern void etl_sync_subscriptions(const List *subscriptions, EtlSubscriptionSync *work);

#endif
