/* A sink's options, to and from JSON. */
#include "postgres.h"

#include "catalog/heap.h"
#include "model/json.h"
#include "store/sink_options.h"
#include "utils/guc.h"

#define DEFAULT_LOCK_TIMEOUT_MS 2000
#define MAX_LISTED_COLUMNS 10000

static const char *const column_words[] = {"pause", "keep", "drop"};
static const char *const partition_words[] = {"pause", "keep", "delete"};
static const char *const rename_words[] = {"pause", "follow"};

static const EtlVocabulary column_decisions = ETL_VOCABULARY("decision", column_words);
static const EtlVocabulary partition_decisions = ETL_VOCABULARY("decision", partition_words);
static const EtlVocabulary rename_decisions = ETL_VOCABULARY("decision", rename_words);

static int
read_lock_timeout(const EtlJson *document)
{
	EtlJson value = etl_json_member(document, "lock_timeout");
	int milliseconds;

	if (value.value == NULL)
		return DEFAULT_LOCK_TIMEOUT_MS;
	if (!etl_json_is(&value, json_type_string))
		return (int) etl_json_int(&value, 1, PG_INT32_MAX);
	if (!parse_int(etl_json_string(&value), &milliseconds, GUC_UNIT_MS, NULL) || milliseconds < 1)
		etl_json_error(&value, "expected a time of at least 1 ms, such as \"5s\"");
	return milliseconds;
}

static void
read_renames(const EtlJson *document, EtlSinkOptions *options)
{
	EtlJson renames = etl_json_member(document, "rename");

	for (EtlJsonMembers m = etl_json_members(&renames); etl_json_next(&m);)
	{
		const char *name = etl_json_string(&m.member);

		if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
			etl_json_error(&m.member, "a column's name must have 1 to %d bytes", NAMEDATALEN - 1);
		if (SystemAttributeByName(name) != NULL)
			etl_json_error(&m.member, "\"%s\" is the name of a system column", name);
		if (list_length(options->rename_to) >= MAX_LISTED_COLUMNS)
			etl_json_error(&renames, "more than %d columns are listed", MAX_LISTED_COLUMNS);
		options->rename_from = etl_append_text(options->rename_from, m.member.key);
		options->rename_to = etl_append_text(options->rename_to, name);
	}
}

/*
 * Reads options from a JSON object, with defaults for those that it lacks.  Raises an error for
 * an unknown key or a bad value.
 */
EtlSinkOptions
etl_sink_options_parse(const char *json)
{
	static const char *const keys[] = {"exclude",	   "rename",		 "auto_apply",
									   "auto_resync",  "enums_as_text",	 "load_generated",
									   "lock_timeout", "on_column_drop", "on_partition_drop",
									   "on_rename",	   "uncomputed",	 NULL};
	EtlJson document = etl_json_parse_text(json, "sink options", ERRCODE_INVALID_PARAMETER_VALUE);
	EtlSinkOptions options = {NIL};

	if (!etl_json_is(&document, json_type_object))
		etl_json_error(&document, "expected an object");
	etl_json_allow_keys(&document, keys);
	options.exclude = etl_json_get_strings(&document, "exclude");
	if (list_length(options.exclude) > MAX_LISTED_COLUMNS)
		etl_json_error(&document, "more than %d columns are excluded", MAX_LISTED_COLUMNS);
	read_renames(&document, &options);
	options.auto_apply = etl_json_get_bool(&document, "auto_apply", true);
	options.auto_resync = etl_json_get_bool(&document, "auto_resync", false);
	options.enums_as_text = etl_json_get_bool(&document, "enums_as_text", false);
	options.load_generated = etl_json_get_bool(&document, "load_generated", false);
	options.uncomputed = etl_json_get_strings(&document, "uncomputed");
	options.on_column_drop =
		(EtlOnDrop) etl_json_get_word(&document, "on_column_drop", &column_decisions, 0);
	options.on_partition_drop =
		(EtlOnDrop) etl_json_get_word(&document, "on_partition_drop", &partition_decisions, 0);
	options.on_rename =
		(EtlOnRename) etl_json_get_word(&document, "on_rename", &rename_decisions, 0);
	options.lock_timeout = read_lock_timeout(&document);
	return options;
}

/* Returns the options as a JSON object, without those that have their default value. */
const char *
etl_sink_options_json(const EtlSinkOptions *options)
{
	StringInfoData out;
	ListCell *from;
	ListCell *to;

	Assert(list_length(options->rename_from) == list_length(options->rename_to));
	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_put_strings(&out, "exclude", options->exclude);
	etl_json_put_strings(&out, "uncomputed", options->uncomputed);
	if (options->rename_from != NIL)
	{
		etl_json_open(&out, "rename", '{');
		forboth(from, options->rename_from, to, options->rename_to)
			etl_json_put_string(&out, lfirst(from), lfirst(to));
		appendStringInfoChar(&out, '}');
	}
	if (!options->auto_apply)
		etl_json_put_bool(&out, "auto_apply", false);
	if (options->auto_resync)
		etl_json_put_bool(&out, "auto_resync", true);
	if (options->enums_as_text)
		etl_json_put_bool(&out, "enums_as_text", true);
	if (options->load_generated)
		etl_json_put_bool(&out, "load_generated", true);
	if (options->on_column_drop != ETL_ON_DROP_PAUSE)
		etl_json_put_string(&out, "on_column_drop", column_words[options->on_column_drop]);
	if (options->on_partition_drop != ETL_ON_DROP_PAUSE)
		etl_json_put_string(&out, "on_partition_drop", partition_words[options->on_partition_drop]);
	if (options->on_rename != ETL_ON_RENAME_PAUSE)
		etl_json_put_string(&out, "on_rename", rename_words[options->on_rename]);
	if (options->lock_timeout != DEFAULT_LOCK_TIMEOUT_MS)
		etl_json_put_int(&out, "lock_timeout", options->lock_timeout);
	appendStringInfoChar(&out, '}');
	return out.data;
}
