/* Making a bundle of this database's evidence.  It never holds imported history. */
#ifndef ETL_EXPORT_H
#define ETL_EXPORT_H

#include "exchange/bundle.h"

typedef struct EtlExport
{
	const EtlOrigin *origin;
	List *position; /* where to start, and afterwards where it ended */
	int max_bytes;	/* it ends with the row that reaches this */

	/*
	 * The bundle commits with this transaction, so it can hold the transaction's
	 * own rows.  It also carries tampered rows, for the hub to raise the alarm.
	 */
	bool for_feed;

	/* The results. */
	StringInfoData bundle;
	int64 rows;
	bool is_full; /* max_bytes left rows out */
} EtlExport;

extern void etl_export(EtlExport *export);

#endif
