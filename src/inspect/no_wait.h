/*
 * Spans of code that do not wait for a lock, whichever routine of the server asks for it.
 *
 * Within a span, a lock that is not free raises ERRCODE_ETL_BUSY.  Only system catalogs are
 * waited for, as every statement waits for them.  Spans nest, and an abort ends those that
 * began in its transaction or subtransaction.
 */
#ifndef ETL_NO_WAIT_H
#define ETL_NO_WAIT_H

/* One span.  It must stay in place until the span ends. */
typedef struct EtlNoWait
{
	ErrorContextCallback callback;
	bool is_outermost;
	uint64 invalidations; /* how many the backend had processed when it began */
} EtlNoWait;

extern void etl_no_wait_begin(EtlNoWait *span);
extern void etl_no_wait_end(EtlNoWait *span);

#endif
