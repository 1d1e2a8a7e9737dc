/*
 * Sending announcements, and keeping the latest of each table for backfills.
 *
 * An announcement is a row that is inserted and deleted at once, right after
 * the DDL, so it is decoded before the next row of its table.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "sink_replication/announce.h"

/* Unlike all our other rows, this one is meant to be decoded. */
void
etl_send_row(const char *name, int64 barrier, EtlBytes content)
{
	EtlRecord *record = etl_record_create("announcements");
	HeapTuple tuple;

	etl_set_text(record, "publication", name);
	etl_set_optional_number(record, "barrier", barrier);
	etl_set_bytes(record, "content", content);
	tuple = heap_form_tuple(RelationGetDescr(record->table), record->values, record->nulls);
	simple_heap_insert(record->table, tuple);
	table_close(record->table, NoLock);
	etl_delete_at("announcements", &tuple->t_self);
}

EtlCursor *
etl_published_tables(const char *name, const char *subject)
{
	EtlCursor *cursor = etl_cursor("published_tables_subject");

	etl_where_text(cursor, name);
	if (subject != NULL)
		etl_where_text(cursor, subject);
	return cursor;
}

EtlAnnouncement *
etl_last_announcement(const char *name, const char *subject, int32 *missed)
{
	EtlCursor *cursor = etl_published_tables(name, subject);
	EtlRecord *record = etl_cursor_next(cursor);
	EtlAnnouncement *last;

	if (record == NULL)
		return NULL;
	last = etl_announcement_decode(etl_bytes_in(record, "content"));
	*missed = (int32) etl_number_of(record, "missed");
	etl_cursor_close(cursor);
	return last;
}

void
etl_delete_rows(EtlCursor *cursor)
{
	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
}

void
etl_store_announcement(const char *name, const EtlAnnouncement *next, const EtlRelation *table,
					   int32 missed)
{
	EtlBytes content = etl_announcement_encode(next);
	EtlRecord *record;

	etl_delete_rows(etl_published_tables(name, next->subject));
	record = etl_record_create("published_tables");
	etl_set_text(record, "publication", name);
	etl_set_text(record, "subject", next->subject);
	etl_set_optional_number(record, "relation", table != NULL ? table->relid : InvalidOid);
	etl_set_number(record, "number", next->number);
	etl_set_number(record, "missed", missed);
	etl_set_text(record, "obstacle", next->obstacle);
	etl_set_bytes(record, "content", content);
	etl_record_insert(record);
	etl_send_row(name, 0, content);
}
