/*
 * Observations as files for version control.
 *
 * A file is an observation's JSON with one line for each field and constraint.
 * It leaves out whatever differs between two databases of one shape, and the
 * hashes, which would make any two branches conflict.
 */
#include "postgres.h"

#include "formats/reader.h"
#include "formats/snapshot.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"

#define INDENT 2

/* In a file from SQL_ASCII, a byte that is not UTF-8 is this code point plus the byte. */
#define ESCAPE_BASE 0x10FE00
#define ESCAPE_LENGTH 4

/*
 * Returns whether a key stays out of the file.  A source outside, such as Iceberg, gives ids
 * that are the same for everyone, so those stay in.
 */
static bool
is_left_out(const char *key, bool keeps_source_ids)
{
	static const char *const always[] = {"fingerprint",	   "digest",	 "provenance",
										 "history_scope",  "history_id", "rewrites",
										 "last_history_id"};
	static const char *const ids[] = {"scope", "container", "id", "definition_id"};

	return etl_word_index(&(EtlVocabulary) ETL_VOCABULARY("key", always), key) >= 0 ||
		   (!keeps_source_ids &&
			etl_word_index(&(EtlVocabulary) ETL_VOCABULARY("key", ids), key) >= 0);
}

typedef struct Writer
{
	StringInfoData out;
	bool keeps_source_ids;
} Writer;

static void
separate(Writer *writer, bool first, bool new_line, int depth)
{
	if (!first)
		appendStringInfoString(&writer->out, new_line ? "," : ", ");
	if (new_line)
		appendStringInfo(&writer->out, "\n%*s", depth * INDENT, "");
}

static void write_value(Writer *writer, const EtlJson *json, int depth);

static void
write_object(Writer *writer, const EtlJson *json, int depth)
{
	bool is_root = json->parent == NULL;
	bool is_details =
		!is_root && (etl_same_text(json->key, "details") || etl_same_text(json->key, "attributes"));
	bool first = true;

	appendStringInfoChar(&writer->out, '{');
	for (EtlJsonMembers m = etl_json_members(json); etl_json_next(&m);)
	{
		if (!is_details && is_left_out(m.member.key, writer->keeps_source_ids))
			continue;
		separate(writer, first, is_root, 1);
		escape_json(&writer->out, m.member.key);
		appendStringInfoString(&writer->out, ": ");
		write_value(writer, &m.member, depth + is_root);
		first = false;
	}
	appendStringInfoString(&writer->out, is_root ? "\n}\n" : "}");
}

static void
write_array(Writer *writer, const EtlJson *json, int depth)
{
	bool of_objects = false;

	appendStringInfoChar(&writer->out, '[');
	for (int i = 0; i < etl_json_length(json); i++)
	{
		EtlJson item = etl_json_item(json, i);

		of_objects = etl_json_is(&item, json_type_object);
		separate(writer, i == 0, of_objects, depth + 1);
		write_value(writer, &item, depth + 1);
	}
	separate(writer, true, of_objects, depth);
	appendStringInfoChar(&writer->out, ']');
}

static void
write_value(Writer *writer, const EtlJson *json, int depth)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (etl_json_is(json, json_type_object))
		write_object(writer, json, depth);
	else if (etl_json_is(json, json_type_array))
		write_array(writer, json, depth);
	else if (etl_json_is(json, json_type_string))
		escape_json(&writer->out, etl_json_string(json));
	else
		appendStringInfoString(&writer->out, json_object_get_string(json->value));
}

/* Returns the byte that the UTF-8 at this place is an escape for, or 0. */
static int
escaped_byte(const char *at, size_t left)
{
	const unsigned char *bytes = (const unsigned char *) at;
	pg_wchar code;

	if (left < ESCAPE_LENGTH || pg_utf_mblen(bytes) != ESCAPE_LENGTH)
		return 0;
	code = utf8_to_unicode(bytes);
	return code >= ESCAPE_BASE + 0x80 && code <= ESCAPE_BASE + 0xFF ? (int) (code - ESCAPE_BASE)
																	: 0;
}

/* Returns any bytes as valid UTF-8.  What looks like an escape is escaped too, so nothing is lost.
 */
static char *
escape_bytes(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *end = text + strlen(text); text < end;)
	{
		int length = pg_encoding_verifymbchar(PG_UTF8, text, (int) (end - text));
		unsigned char escape[ESCAPE_LENGTH];

		if (length > 0 && escaped_byte(text, length) == 0)
		{
			appendBinaryStringInfo(&out, text, length);
			text += length;
		}
		else
			appendBinaryStringInfo(&out,
								   (char *) unicode_to_utf8(ESCAPE_BASE + (uint8) *text++, escape),
								   ESCAPE_LENGTH);
	}
	return out.data;
}

/* Undoes escape_bytes(). */
static EtlBytes
unescape_bytes(EtlBytes utf8)
{
	StringInfoData out;

	initStringInfo(&out);
	for (size_t i = 0; i < utf8.length;)
	{
		int byte = escaped_byte(utf8.data + i, utf8.length - i);

		appendStringInfoChar(&out, (char) (byte != 0 ? byte : utf8.data[i]));
		i += byte != 0 ? ESCAPE_LENGTH : 1;
	}
	return etl_bytes_of(&out);
}

static void
name_file(void *file)
{
	errcontext("file \"%s\"", (const char *) file);
}

/* Returns the observation in a snapshot file.  Errors name the file. */
EtlObservation *
etl_snapshot_read(char *file, EtlBytes document)
{
	ErrorContextCallback context = {error_context_stack, name_file, file};
	EtlReading reading = {"etlantic", document};
	EtlObservation *observation;
	EtlJson json;

	error_context_stack = &context;
	etl_reading_require_text(&reading);
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		reading.document = unescape_bytes(document);
	json = etl_reading_json(&reading);
	etl_json_require(&json, "subject");
	observation = etl_observation_from_json(&json);
	error_context_stack = context.previous;
	return observation;
}

/* Returns the text of an observation's snapshot file. */
char *
etl_snapshot_write(EtlObservation *observation)
{
	EtlJson json = etl_json_parse_text(etl_observation_json(observation), "observation",
									   ERRCODE_INTERNAL_ERROR);
	Writer writer = {.keeps_source_ids =
						 observation->subject == NULL || etl_subject_is_uri(observation->subject)};

	initStringInfo(&writer.out);
	write_value(&writer, &json, 0);
	return GetDatabaseEncoding() == PG_SQL_ASCII ? escape_bytes(writer.out.data) : writer.out.data;
}
