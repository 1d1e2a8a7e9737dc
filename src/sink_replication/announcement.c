/* An announcement's stored form, and the names that both servers derive. */
#include "postgres.h"

#include "sink_replication/announcement.h"
#include "utils/fmgrprotos.h"

#define FORMAT_VERSION 1
#define MAX_NAME_BYTES 30
#define SUBJECT_HASH_BYTES 10
#define STREAM_DIGITS 18

EtlBytes
etl_announcement_encode(const EtlAnnouncement *announcement)
{
	EtlBytes schema = {"", 0};
	StringInfoData out;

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

EtlAnnouncement *
etl_announcement_parse(const char *text)
{
	Datum content = DirectFunctionCall1(byteain, CStringGetDatum(text));

	return etl_announcement_decode(
		etl_bytes_of_varlena((struct varlena *) DatumGetPointer(content)));
}

void
etl_require_replication_name(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

	if (length == 0 || length > MAX_NAME_BYTES || name[length] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a name must have 1 to %d lower-case letters, digits or underscores",
					   MAX_NAME_BYTES));
}

bool
etl_is_stream_name(const char *name)
{
	const char *last = strrchr(name, '_');

	return strncmp(name, "etl_", strlen("etl_")) == 0 && strlen(last + 1) == STREAM_DIGITS &&
		   strspn(last + 1, "0123456789abcdef") == STREAM_DIGITS;
}

const char *
etl_control_publication(const char *name)
{
	return psprintf("etl_%s", name);
}

const char *
etl_table_publication(const char *name, const char *subject)
{
	const char *utf8 = etl_to_utf8(subject);
	EtlHash hash = etl_hash((EtlBytes){utf8, strlen(utf8)});

	return psprintf("etl_%s_%s", name, etl_hex(hash.bytes, SUBJECT_HASH_BYTES));
}
