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

typedef struct EtlAnnouncement
{
	const char *subject;
	int32 number; /* counts the table's announcements */
	XLogRecPtr lsn;
	EtlObservation *schema; /* NULL if its rows cannot be replicated */
	const char *obstacle;	/* then, why not */
	const char *resync;		/* why the stream alone cannot bring a copy up to date, if so */
	bool only_adds;			/* that is for nothing but a new column's values */
	List *defaulted;		/* new columns that have one value in all old rows */
	List *values;			/* those values */
	List *omitted;			/* generated columns that a destination cannot compute */
} EtlAnnouncement;

extern EtlBytes etl_announcement_encode(const EtlAnnouncement *announcement);
extern EtlAnnouncement *etl_announcement_decode(EtlBytes in);

/* An error unless it can be part of a slot's name. */
extern void etl_require_replication_name(const char *name);

/* Of PostgreSQL's publications: the one for announcements, and a table's. */
extern const char *etl_control_publication(const char *name);
extern const char *etl_table_publication(const char *name, const char *subject);

#endif
