/* The encoding of announcements, and the table through which they are sent. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "store/announcements.h"
#include "store/record.h"
#include "utils/fmgrprotos.h"

#define FORMAT_VERSION 1

/*
 * Returns the announcement in the form that is sent to destinations and kept in
 * published_tables.
 */
EtlBytes
etl_announcement_encode(const EtlAnnouncement *announcement)
{
	EtlBytes schema = {"", 0};
	StringInfoData out;

	Assert(list_length(announcement->defaulted) == list_length(announcement->values));
	if (announcement->schema != NULL)
		schema = etl_bytes_of_varlena(
			(struct varlena *) DatumGetPointer(etl_observation_datum(announcement->schema)));
	initStringInfo(&out);
	etl_put_uint(&out, FORMAT_VERSION);
	etl_put_string(&out, announcement->subject);
	etl_put_uint(&out, announcement->number);
	etl_put_uint(&out, announcement->lsn);
	etl_put_section(&out, schema);
	etl_put_optional_string(&out, announcement->obstacle);
	etl_put_strings(&out, announcement->omitted);
	etl_put_uint(&out, announcement->sends_whole_rows);
	etl_put_uint(&out, announcement->closes_gate);
	etl_put_optional_string(&out, announcement->resync);
	etl_put_uint(&out, announcement->lost_rows);
	etl_put_strings(&out, announcement->rewritten);
	etl_put_strings(&out, announcement->filled);
	etl_put_strings(&out, announcement->defaulted);
	etl_put_strings(&out, announcement->values);
	return etl_bytes_of(&out);
}

/*
 * Reads what etl_announcement_encode() wrote.  Raises an error if it is damaged or of an
 * unknown format.
 */
EtlAnnouncement *
etl_announcement_decode(EtlBytes in)
{
	EtlAnnouncement *announcement = palloc(sizeof(EtlAnnouncement));
	EtlBytes schema;

	if (etl_get_uint(&in, PG_UINT64_MAX) != FORMAT_VERSION)
		etl_report_damage("The source announces in a format that this release does not know.");
	announcement->subject = etl_get_string(&in);
	announcement->number = (int32) etl_get_uint(&in, PG_INT32_MAX);
	announcement->lsn = etl_get_uint(&in, PG_UINT64_MAX);
	schema = etl_get_section(&in);
	announcement->schema = schema.length > 0 ? etl_observation_from_bytes(schema) : NULL;
	announcement->obstacle = etl_get_optional_string(&in);
	announcement->omitted = etl_get_strings(&in);
	announcement->sends_whole_rows = etl_get_uint(&in, 1);
	announcement->closes_gate = etl_get_uint(&in, 1);
	announcement->resync = etl_get_optional_string(&in);
	announcement->lost_rows = etl_get_uint(&in, 1);
	announcement->rewritten = etl_get_strings(&in);
	announcement->filled = etl_get_strings(&in);
	announcement->defaulted = etl_get_strings(&in);
	announcement->values = etl_get_strings(&in);
	etl_get_end(&in);
	return announcement;
}

/* Reads an announcement from the text of a bytea, as a query at the source returns it. */
EtlAnnouncement *
etl_announcement_parse(const char *text)
{
	Datum content = DirectFunctionCall1(byteain, CStringGetDatum(text));

	return etl_announcement_decode(
		etl_bytes_of_varlena((struct varlena *) DatumGetPointer(content)));
}

/*
 * Inserts a row and deletes it again.  Unlike all our other rows, this one is meant to be
 * logically decoded.
 */
static void
send_row(const char *name, int64 barrier, EtlBytes content)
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

/* Writes an encoded announcement into the publication's stream, in the current transaction. */
void
etl_send_announcement(const char *publication, EtlBytes content)
{
	Assert(content.data != NULL);
	send_row(publication, 0, content);
}

/* Writes a barrier into the publication's stream, in the current transaction. */
void
etl_send_barrier(const char *publication, int64 barrier)
{
	send_row(publication, barrier, (EtlBytes){NULL, 0});
}

/* Returns the OID of etlantic.announcements. */
Oid
etl_announcements_table(void)
{
	return etl_store_relation("announcements");
}

/*
 * Returns the announcement or barrier in a row that is being inserted into
 * etlantic.announcements.
 */
EtlAnnouncementRow
etl_read_announcement_row(Relation table, TupleTableSlot *slot)
{
	EtlRecord record = {table, slot->tts_values, slot->tts_isnull};

	slot_getallattrs(slot);
	return (EtlAnnouncementRow){etl_text_of(&record, "publication"),
								etl_number_of(&record, "barrier"),
								etl_is_null(&record, "content")
									? NULL
									: etl_announcement_decode(etl_bytes_in(&record, "content"))};
}
