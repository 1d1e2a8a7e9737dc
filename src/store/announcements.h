/*
 * What a source tells its destinations about one table, in the stream of its rows.
 *
 * An announcement travels as a row of etlantic.announcements that is inserted and deleted right
 * after the DDL, so it is decoded before the table's next row.  The two ends may run different
 * releases, so its encoding must stay readable by both.
 */
#ifndef ETL_STORE_ANNOUNCEMENTS_H
#define ETL_STORE_ANNOUNCEMENTS_H

#include "access/xlogdefs.h"
#include "executor/tuptable.h"
#include "model/observation.h"
#include "utils/relcache.h"

/* Such an announcement has no place among the others, and says only why a resync is due. */
#define ETL_UNNUMBERED 0

typedef struct EtlAnnouncement
{
	const char *subject;
	int32 number; /* counts the table's announcements */
	XLogRecPtr lsn;

	/* Its primary key is what the stream finds rows by.  NULL if they cannot be replicated. */
	EtlObservation *schema;
	const char *obstacle;  /* then, why not */
	List *omitted;		   /* generated columns that a destination cannot compute */
	bool sends_whole_rows; /* an update or a delete comes with all the old values */
	bool closes_gate;	   /* then it says nothing else */

	/* What happened to the rows, without their being sent. */
	const char *resync; /* why no copy can follow, whatever columns it has */
	bool lost_rows;		/* some left with a partition */
	List *rewritten;	/* columns that got other values */
	List *filled;		/* new columns whose values differ among the old rows */
	List *defaulted;	/* new columns that have one value in all of them */
	List *values;		/* those values */
} EtlAnnouncement;

/* A row of the table, as an apply worker receives it. */
typedef struct EtlAnnouncementRow
{
	const char *publication;
	int64 barrier;
	EtlAnnouncement *announcement; /* NULL if the row is a barrier */
} EtlAnnouncementRow;

extern EtlBytes etl_announcement_encode(const EtlAnnouncement *announcement);
extern EtlAnnouncement *etl_announcement_decode(EtlBytes in);
extern EtlAnnouncement *etl_announcement_parse(const char *text);
extern void etl_send_announcement(const char *publication, EtlBytes content);
extern void etl_send_barrier(const char *publication, int64 barrier);
extern Oid etl_announcements_table(void);
extern EtlAnnouncementRow etl_read_announcement_row(Relation table, TupleTableSlot *slot);

#endif
