/*
 * The hub's end of the feeds.  An error in an apply worker would stall its subscription and
 * fill the source's disk, so a bundle that cannot be imported waits in the inbox instead.
 */
#ifndef ETL_INBOX_H
#define ETL_INBOX_H

#include "store/imported.h"

extern int etl_inbox_retry(const char *origin, bool all);
extern void etl_inbox_receive(EtlReceivedBundle *received);

#endif
