/* A feed is what etl_sink_subscribe() makes at a destination. */
#ifndef ETL_REPLICATION_FEED_H
#define ETL_REPLICATION_FEED_H

#include "catalog/pg_subscription.h"
#include "sink/sink.h"

typedef struct EtlFeed
{
	const char *name;
	const char *publication;
	const char *options; /* JSON, as they were given */
	int64 database;		 /* a restored copy must not touch the original's slots */
	const char *error;	 /* of the last look at the source */
} EtlFeed;

/* Orders all changes to a publication's feeds and streams.  It comes before a sink's lock. */
extern void etl_feed_lock(const char *publication);

extern List *etl_feeds(void);
extern EtlFeed *etl_feed_find(const char *name);
extern void etl_feed_store(const EtlFeed *feed);
extern void etl_feed_delete(const EtlFeed *feed);
extern List *etl_feed_sinks(const EtlFeed *feed);

/* feed_options.c.  Those of a new sink; with a NULL subject, what all sinks share. */
extern EtlSinkOptions etl_feed_options(const EtlFeed *feed, const char *subject);

/* Checks and sets the options, and the publication that they name. */
extern void etl_feed_read_options(EtlFeed *feed, const char *json);

/* A slip in "exclude" would leak.  These are all that the source has now. */
extern void etl_feed_warn_of_unknown_columns(const EtlFeed *feed, const List *announcements);

/* The subscription that never runs, and keeps the connection string from all but superusers. */
extern Subscription *etl_feed_anchor(const EtlFeed *feed);
extern void etl_create_subscription(const char *name, const char *conninfo, const EtlFeed *feed,
									bool has_slot);
extern void etl_set_connection(const char *subscription, const char *conninfo);
extern void etl_drop_subscription(const char *name);

/* Of this destination's slots. */
extern const char *etl_slot_prefix(const EtlFeed *feed);

/* For the tables of feeds and streams, which are small and have a column "name". */
extern List *etl_read_all(const char *table, void *(*read)(EtlRecord *record));
extern void etl_delete_named(const char *table, const char *name);

#endif
