/* Adding this database's evidence to its feed, as each transaction that wrote some commits. */
#ifndef ETL_FEED_H
#define ETL_FEED_H

extern void etl_feed_init(void);
extern void etl_feed_at_commit(const char *since);

#endif
