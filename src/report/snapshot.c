/*
 * Observations as files for version control.
 *
 * A file is an observation's JSON with one line for each field and constraint.
 * It leaves out whatever differs between two databases of one shape, and the
 * hashes, which would make any two branches conflict.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "formats/reader.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/map.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"

#define INDENT 2

/* A source outside, such as Iceberg, gives ids that are the same for everyone. */
static bool
is_left_out(const char *key, bool keeps_source_ids)
{
	static const char *const always[] = {"fingerprint",	   "digest",	 "provenance",
										 "history_scope",  "history_id", "rewrites",
										 "last_history_id"};
	static const char *const ids[] = {"scope", "container", "id"};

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
	bool is_details = !is_root && etl_same_text(json->key, "details");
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

PG_FUNCTION_INFO_V1(etl_snapshot_text);
Datum
etl_snapshot_text(PG_FUNCTION_ARGS)
{
	EtlObservation *observation = ETL_GETARG_OBSERVATION(0);
	EtlJson json = etl_json_parse_text(etl_observation_json(observation), "observation",
									   ERRCODE_INTERNAL_ERROR);
	Writer writer = {.keeps_source_ids =
						 observation->subject == NULL || etl_subject_is_uri(observation->subject)};

	initStringInfo(&writer.out);
	write_value(&writer, &json, 0);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(writer.out.data, writer.out.len));
}

static void
name_file(void *file)
{
	errcontext("file \"%s\"", (const char *) file);
}

static EtlObservation *
read_file(char *file, Datum document)
{
	ErrorContextCallback context = {error_context_stack, name_file, file};
	EtlReading reading = {"etlantic", etl_bytes_of_varlena(DatumGetByteaPP(document))};
	EtlObservation *observation;
	EtlJson json;

	error_context_stack = &context;
	etl_reading_require_text(&reading);
	json = etl_reading_json(&reading);
	etl_json_require(&json, "subject");
	observation = etl_observation_from_json(&json);
	error_context_stack = context.previous;
	return observation;
}

PG_FUNCTION_INFO_V1(etl_read_snapshot);
Datum
etl_read_snapshot(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	List *files = etl_text_list(PG_GETARG_DATUM(0));
	EtlMap *by_subject = etl_map_create(list_length(files));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic snapshot", ALLOCSET_DEFAULT_SIZES);
	Datum *documents;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), BYTEAOID, -1, false, TYPALIGN_INT, &documents, NULL,
					  &count);
	if (count != list_length(files))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d files but %d documents", list_length(files), count));
	for (int i = 0; i < count; i++)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		char *file = list_nth(files, i);
		const EtlObservation *observation = read_file(file, documents[i]);
		void **other;

		etl_rows_add_text(rows, file);
		etl_rows_add_text(rows, observation->subject);
		etl_rows_add(rows, etl_observation_datum(observation), false);
		etl_rows_emit(rows);
		MemoryContextSwitchTo(outer);

		other = etl_map_slot(by_subject, pstrdup(observation->subject));
		if (*other != NULL)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("files \"%s\" and \"%s\" both describe %s", (char *) *other, file,
						   observation->subject));
		*other = file;
		MemoryContextReset(scratch);
	}
	return (Datum) 0;
}
