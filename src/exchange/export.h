/* Packing this database's evidence into a bundle. */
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

	StringInfoData bundle;
	int64 rows;
	bool is_full;

} EtlExport;

extern void etl_export(EtlExport *export);

#endif
