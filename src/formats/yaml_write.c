/* Writes a json-c tree through libyaml's emitter. */
#include "postgres.h"

#include <yaml.h>

#include "formats/yaml.h"
#include "miscadmin.h"

typedef struct Writer
{
	MemoryContextCallback callback;
	yaml_emitter_t emitter;
	yaml_event_t event;
	StringInfoData out;
} Writer;

/* Frees what libyaml holds for a writer.  It is also a reset callback, and safe to call twice. */
static void
release_writer(void *argument)
{
	yaml_emitter_delete(&((Writer *) argument)->emitter);
}

/*
 * Appends the emitter's output to a StringInfo; this is libyaml's write handler.  An error
 * raised here leaks nothing, as the emitter owns all that libyaml has allocated.
 */
static int
append_output(void *out, unsigned char *bytes, size_t length)
{
	appendBinaryStringInfo(out, (const char *) bytes, (int) length);
	return 1;
}

/* Emits the writer's event.  "event_is_ready" is the result of the call that initialized it. */
static void
emit(Writer *writer, int event_is_ready)
{
	if (!event_is_ready || !yaml_emitter_emit(&writer->emitter, &writer->event))
		elog(ERROR, "could not write YAML: %s",
			 writer->emitter.problem ? writer->emitter.problem : "out of memory, or not UTF-8");
}

/* Emits a scalar in this style, unless libyaml finds that the syntax requires quotes. */
static void
emit_scalar(Writer *writer, const char *text, size_t length, yaml_scalar_style_t style)
{
	emit(writer, yaml_scalar_event_initialize(&writer->event, NULL, NULL,
											  (yaml_char_t *) unconstify(char *, text),
											  (int) length, true, true, style));
}

/*
 * Returns true if every YAML reader takes this text, unquoted, as a string.  It must be no word
 * for a boolean or null, and start with a letter, which numbers, dates and the merge key do
 * not.
 */
static bool
reads_as_text(const char *text)
{
	static const char *const keywords[] = {"y",	  "n",	  "yes",   "no",  "on",
										   "off", "true", "false", "null"};

	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (pg_strcasecmp(text, keywords[i]) == 0)
			return false;
	}
	return IS_HIGHBIT_SET(*text) || isalpha((unsigned char) *text);
}

/*
 * Emits a string: as a literal block if it has several lines, plain if that is safe, else
 * quoted.
 */
static void
emit_text(Writer *writer, const char *text, size_t length)
{
	emit_scalar(writer, text, length,
				strchr(text, '\n') != NULL ? YAML_LITERAL_SCALAR_STYLE
				: reads_as_text(text)	   ? YAML_PLAIN_SCALAR_STYLE
										   : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

/* Emits a value of any type and all that it holds, in block style. */
static void
emit_value(Writer *writer, EtlJsonValue *value)
{
	yaml_event_t *event = &writer->event;
	const char *word;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	switch (json_object_get_type(value))
	{
		case json_type_object:
			emit(writer, yaml_mapping_start_event_initialize(event, NULL, NULL, true,
															 YAML_BLOCK_MAPPING_STYLE));
			for (struct lh_entry *at = json_object_get_object(value)->head; at; at = at->next)
			{
				emit_text(writer, lh_entry_k(at), strlen(lh_entry_k(at)));
				emit_value(writer, lh_entry_v(at));
			}
			emit(writer, yaml_mapping_end_event_initialize(event));
			break;
		case json_type_array:
			emit(writer, yaml_sequence_start_event_initialize(event, NULL, NULL, true,
															  YAML_BLOCK_SEQUENCE_STYLE));
			for (size_t i = 0; i < json_object_array_length(value); i++)
				emit_value(writer, json_object_array_get_idx(value, i));
			emit(writer, yaml_sequence_end_event_initialize(event));
			break;
		case json_type_string:
			emit_text(writer, json_object_get_string(value), json_object_get_string_len(value));
			break;
		default:
			word = value != NULL ? etl_yaml_text(&(EtlJson){.value = value}) : "null";
			emit_scalar(writer, word, strlen(word), YAML_PLAIN_SCALAR_STYLE);
	}
}

/*
 * Returns a tree as block-style YAML in the database's encoding, which YAML 1.1 and 1.2 read
 * back the same.
 */
const char *
etl_yaml_write(EtlJsonValue *value)
{
	Writer *writer = palloc0(sizeof(Writer));

	initStringInfo(&writer->out);
	writer->callback = (MemoryContextCallback){.func = release_writer, .arg = writer};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &writer->callback);
	etl_check_allocated(yaml_emitter_initialize(&writer->emitter));
	yaml_emitter_set_output(&writer->emitter, append_output, &writer->out);
	yaml_emitter_set_unicode(&writer->emitter, true);
	yaml_emitter_set_width(&writer->emitter, -1);

	emit(writer, yaml_stream_start_event_initialize(&writer->event, YAML_UTF8_ENCODING));
	emit(writer, yaml_document_start_event_initialize(&writer->event, NULL, NULL, NULL, true));
	emit_value(writer, value);
	emit(writer, yaml_document_end_event_initialize(&writer->event, true));
	emit(writer, yaml_stream_end_event_initialize(&writer->event));
	release_writer(writer);
	return etl_from_utf8(writer->out.data, writer->out.len);
}
