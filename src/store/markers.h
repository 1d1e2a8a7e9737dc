/*
 * The table etlantic.markers: work that a transaction left for the next capture.
 *
 * Markers are not signed.  One commits with the change that it stands for, so no change is lost.
 */
#ifndef ETL_STORE_MARKERS_H
#define ETL_STORE_MARKERS_H

#include "model/bytes.h"
#include "storage/itemptr.h"
#include "store/role.h"

/*
 * It names a subject, an object, a notification or an impact.  With none of them it stands for all
 * subjects: with a failure they are to be compared, with the class of schemas those that have
 * vanished are to be found, and else they need a baseline.
 */
typedef struct EtlMarker
{
	EtlActor actor;
	const char *subject;
	Oid class; /* with "object": look at all that depends on it */
	Oid object;
	int64 approval;		   /* the one that let the change commit, or 0 */
	const char *failure;   /* the error that kept it from being recorded, if any */
	EtlBytes notification; /* from etl_notification_encode() */
	EtlBytes impact;	   /* a row for impact_log, which could not be signed yet */
	ItemPointerData place; /* set when it is read */
} EtlMarker;

extern bool etl_markers_exist(void);
extern int64 etl_marker_count(void);
extern List *etl_markers(void);
extern void etl_marker_store(const EtlMarker *marker);
extern void etl_markers_delete(const List *markers);

#endif
