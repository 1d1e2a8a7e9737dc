/*
 * What a source tells its destinations of one table, in the stream of its rows.
 *
 * docs/replication.md describes the whole.  In short: each table has a
 * publication of its own, and a destination's subscriptions list those.  So the
 * source only announces, and a destination alone decides which tables flow.
 */
#ifndef ETL_REPLICATION_ANNOUNCEMENT_H
#define ETL_REPLICATION_ANNOUNCEMENT_H

#include "access/xlogdefs.h"
#include "model/observation.h"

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

extern EtlBytes etl_announcement_encode(const EtlAnnouncement *announcement);
extern EtlAnnouncement *etl_announcement_decode(EtlBytes in);

/* From a bytea as a source prints it. */
extern EtlAnnouncement *etl_announcement_parse(const char *text);

/* An error unless it can be part of a slot's name. */
extern void etl_require_replication_name(const char *name);

/* Whether a slot or a subscription is named as those of streams are. */
extern bool etl_is_stream_name(const char *name);

/* Of PostgreSQL's publications: the one for announcements, and a table's. */
extern const char *etl_control_publication(const char *name);
extern const char *etl_table_publication(const char *name, const char *subject);

#endif
