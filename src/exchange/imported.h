/*
 * Other databases' history.  It has tables of its own, which capture, gates,
 * references and approvals never read, so none of it can act here.
 */
#ifndef ETL_IMPORTED_H
#define ETL_IMPORTED_H

#include "exchange/bundle.h"
#include "funcapi.h"
#include "server/call.h"
#include "store/record.h"

typedef struct EtlImport
{
	int64 added;
	int64 known;
	const char *position;
} EtlImport;

/* import.c.  All of the bundle or an error.  Checks no right. */
extern EtlImport etl_import(const EtlOrigin *origin, EtlBytes bytes);

/* imported.c.  What import_log last said of an origin. */
typedef struct EtlHolding
{
	List *position;
	int64 rows;
} EtlHolding;

/* "snapshot" may be NULL, for all that has committed. */
extern EtlHolding etl_holding_of(const char *origin, Snapshot snapshot);
extern void etl_holding_store(const char *origin, const EtlHolding *holding);

extern void etl_imported_insert(const EtlOrigin *origin, const EtlParcel *parcel, bool is_first);

/* Empty if it is not stored. */
extern EtlBytes etl_imported_shape(const EtlHash *digest);

/* Adds the problems of imported history to the result of etl_history_verify(). */
extern void etl_imported_verify(EtlRows *problems);

/* inbox.c.  Imports an origin's waiting bundles: all, or those that only lacked an earlier one. */
extern int etl_inbox_retry(const char *origin, bool all);

#endif
