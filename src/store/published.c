/* Reading and writing the tables that say what a source publishes. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/published.h"
#include "store/record.h"

static EtlCache publication_cache;

/* Opens an index on a publication's rows for one subject, or with NULL for all of them. */
static EtlCursor *
rows_of(const char *index, const char *name, const char *subject)
{
	EtlCursor *cursor = etl_cursor(index);

	etl_where_text(cursor, name);
	if (subject != NULL)
		etl_where_text(cursor, subject);
	return cursor;
}

static void
delete_rows(EtlCursor *cursor)
{
	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
}

static void *
load_publications(void)
{
	EtlCursor *cursor = etl_cursor("sink_publications");
	List *publications = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlPublication *publication = palloc(sizeof(EtlPublication));

		*publication =
			(EtlPublication){etl_text_of(record, "name"), etl_texts_of(record, "include"),
							 etl_texts_of(record, "exclude")};
		publications = lappend(publications, publication);
	}
	return publications;
}

/*
 * Returns this database's publications, as a cached list of EtlPublication that lasts until the
 * transaction ends.
 */
List *
etl_publications(void)
{
	return etl_cached(&publication_cache, load_publications);
}

/* Returns the named publication, or raises an error if there is none. */
const EtlPublication *
etl_publication_require(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_publications())
	{
		if (strcmp(((EtlPublication *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("nothing is published as \"%s\"", name),
			errhint("Call etl_sink_publish() at the source."));
}

/*
 * Inserts or replaces a publication.  "max_wal" is in bytes.  The caller holds the
 * administration lock.
 */
void
etl_publication_store(const EtlPublication *publication, int64 max_wal)
{
	EtlRecord *record;

	Assert(max_wal > 0);
	delete_rows(rows_of("sink_publications_name", publication->name, NULL));
	record = etl_record_create("sink_publications");
	etl_set_text(record, "name", publication->name);
	etl_set_texts(record, "include", publication->include);
	etl_set_texts(record, "exclude", publication->exclude);
	etl_set_number(record, "max_wal", max_wal);
	etl_record_insert(record);
	etl_store_changed();
}

/*
 * Deletes a publication with all that is stored of its tables.  The caller holds the
 * administration lock.
 */
void
etl_publication_delete(const char *name)
{
	delete_rows(rows_of("sink_publications_name", name, NULL));
	delete_rows(rows_of("published_tables_subject", name, NULL));
	delete_rows(rows_of("published_partitions_subject", name, NULL));
	etl_store_changed();
}

/* Returns each name that the publication has ever announced, as a list of EtlPublishedTable. */
List *
etl_published_tables(const char *name)
{
	EtlCursor *cursor = rows_of("published_tables_subject", name, NULL);
	List *tables = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlPublishedTable *table = palloc(sizeof(EtlPublishedTable));

		*table = (EtlPublishedTable){etl_text_of(record, "subject"),
									 (Oid) etl_number_of(record, "relation")};
		tables = lappend(tables, table);
	}
	return tables;
}

/* Returns whether the publication has ever announced a table of this name. */
bool
etl_was_announced(const char *name, const char *subject)
{
	return etl_cursor_finds(rows_of("published_tables_subject", name, subject));
}

/*
 * Returns the table's latest announcement, or NULL if it has none.  If it has one, sets
 * "missed" to the last number that was announced late, and not by its own statement.
 */
EtlAnnouncement *
etl_last_announcement(const char *name, const char *subject, int32 *missed)
{
	EtlCursor *cursor = rows_of("published_tables_subject", name, subject);
	EtlRecord *record = etl_cursor_next(cursor);
	EtlAnnouncement *last;

	if (record == NULL)
		return NULL;
	last = etl_announcement_decode(etl_bytes_in(record, "content"));
	*missed = (int32) etl_number_of(record, "missed");
	etl_cursor_close(cursor);
	return last;
}

/*
 * Keeps an announcement as its table's latest, for backfills, and sends it.  "relid" is
 * InvalidOid for a table that is gone.
 */
void
etl_store_announcement(const char *name, const EtlAnnouncement *next, Oid relid, int32 missed)
{
	EtlBytes content = etl_announcement_encode(next);
	EtlRecord *record;

	Assert(next->number != ETL_UNNUMBERED && missed <= next->number);
	delete_rows(rows_of("published_tables_subject", name, next->subject));
	record = etl_record_create("published_tables");
	etl_set_text(record, "publication", name);
	etl_set_text(record, "subject", next->subject);
	etl_set_optional_number(record, "relation", relid);
	etl_set_number(record, "number", next->number);
	etl_set_number(record, "missed", missed);
	etl_set_text(record, "obstacle", next->obstacle);
	etl_set_bytes(record, "content", content);
	etl_record_insert(record);
	etl_send_announcement(name, content);
}

/* Appends the subject of each row that the index has for the relation. */
static List *
add_listed_names(List *names, const char *index, Oid relid)
{
	EtlCursor *cursor = etl_cursor(index);
	EtlRecord *record;

	etl_where_number(cursor, BTEqualStrategyNumber, relid);
	while ((record = etl_cursor_next(cursor)) != NULL)
		names = etl_append_text(names, etl_text_of(record, "subject"));
	return names;
}

/* Returns the names under which a table or partition was last published, which may repeat. */
List *
etl_published_names_of(Oid relid)
{
	return add_listed_names(add_listed_names(NIL, "published_tables_relation", relid),
							"published_partitions_relation", relid);
}

/* Returns the OIDs of a published table's partitions, as they were last stored. */
List *
etl_published_partitions(const char *name, const char *subject)
{
	EtlCursor *cursor = rows_of("published_partitions_subject", name, subject);
	List *partitions = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
		partitions = lappend_oid(partitions, (Oid) etl_number_of(record, "relation"));
	return partitions;
}

/* Records that a partition belongs to a published table. */
void
etl_published_partition_add(const char *name, const char *subject, Oid relid)
{
	EtlRecord *record = etl_record_create("published_partitions");

	etl_set_text(record, "publication", name);
	etl_set_text(record, "subject", subject);
	etl_set_number(record, "relation", relid);
	etl_record_insert(record);
}

/* Records that a partition has left a published table. */
void
etl_published_partition_delete(const char *name, const char *subject, Oid relid)
{
	EtlCursor *cursor = rows_of("published_partitions_subject", name, subject);

	etl_where_number(cursor, BTEqualStrategyNumber, relid);
	delete_rows(cursor);
}

/* Replaces a slot's receipt, and deletes the receipts of slots that no longer exist. */
void
etl_slot_receipt_store(const char *slot, int64 applied, bool (*slot_exists)(const char *name))
{
	EtlCursor *cursor = etl_cursor("slot_receipts");
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *name = etl_text_of(record, "slot");

		if (strcmp(name, slot) == 0 || !slot_exists(name))
			etl_cursor_delete(cursor);
	}
	record = etl_record_create("slot_receipts");
	etl_set_text(record, "slot", slot);
	etl_set_number(record, "applied", applied);
	etl_record_insert(record);
}
