/* The table etlantic.feed, and its publication. */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "executor/spi.h"
#include "store/feed.h"
#include "store/locks.h"
#include "store/publication.h"
#include "store/record.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define PUBLICATION "etlantic_feed"

/*
 * Returns true if the table is in the feed's publication.  It is safe where the extension is
 * absent.
 */
bool
etl_feed_is_on(void)
{
	Oid publication = get_publication_oid(PUBLICATION, true);

	return OidIsValid(publication) && etl_installed() &&
		   SearchSysCacheExists2(PUBLICATIONRELMAP, ObjectIdGetDatum(etl_store_relation("feed")),
								 ObjectIdGetDatum(publication));
}

/* Runs a utility command as the current role. */
static void
execute(const char *command)
{
	if (SPI_connect() != SPI_OK_CONNECT || SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run %s", command);
	SPI_finish();
}

/* Puts the table into the publication, and creates that if need be.  The caller is a superuser. */
void
etl_feed_publish(void)
{
	if (OidIsValid(get_publication_oid(PUBLICATION, true)))
		execute("ALTER PUBLICATION " PUBLICATION " SET TABLE " ETL_SCHEMA ".feed");
	else
		execute("CREATE PUBLICATION " PUBLICATION " FOR TABLE " ETL_SCHEMA
				".feed WITH (publish = 'insert')");
	etl_publication_adopt(PUBLICATION);
}

/*
 * Takes the table out of the publication.  The publication stays, because a subscription to one
 * that is gone fails for ever.  The feed must be on, and the caller a superuser.
 */
void
etl_feed_unpublish(void)
{
	execute("ALTER PUBLICATION " PUBLICATION " DROP TABLE " ETL_SCHEMA ".feed");
}

/*
 * Returns the sequence number of the feed's last bundle, or 0.  Sets the position after it, or
 * NULL unless it is of this origin: under a new name, the feed starts again from the beginning.
 */
static int64
last_bundle(const char *origin, const char **position)
{
	EtlCursor *cursor = etl_cursor("feed_sequence");
	EtlRecord *record;
	int64 sequence;

	*position = NULL;
	cursor->backward = true;
	if ((record = etl_cursor_next(cursor)) == NULL)
		return 0;
	sequence = etl_number_of(record, "sequence");
	if (origin != NULL && strcmp(etl_text_of(record, "origin"), origin) == 0)
		*position = etl_text_of(record, "position");
	etl_cursor_close(cursor);
	return sequence;
}

/* Returns the text of the position up to which an origin has been fed, or NULL for the start. */
const char *
etl_feed_position(const char *origin)
{
	const char *position;

	last_bundle(origin, &position);
	return position;
}

/* Appends an encrypted bundle, which ends at "position".  The caller holds the feed lock. */
void
etl_feed_append(const char *origin, const char *position, EtlBytes bundle)
{
	const char *unused;
	int64 sequence = last_bundle(NULL, &unused) + 1;
	EtlRecord *record = etl_record_create("feed");

	Assert(etl_holds_lock(ETL_LOCK_FEED, 0));
	etl_set_text(record, "origin", origin);
	etl_set_number(record, "sequence", sequence);
	etl_set_number(record, "written_at", GetCurrentTimestamp());
	etl_set_text(record, "position", position);
	etl_set_bytes(record, "bundle", bundle);
	etl_record_insert_replicated(record);
}

/* Deletes the bundles that were written before a time, except the last, which has the position. */
void
etl_feed_trim(TimestampTz before)
{
	const char *unused;
	int64 last = last_bundle(NULL, &unused);
	EtlCursor *cursor = etl_cursor("feed_sequence");
	EtlRecord *record;

	etl_where_number(cursor, BTLessStrategyNumber, last);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		if (etl_number_of(record, "written_at") < before)
			etl_cursor_delete(cursor);
	}
}
