/*
 * The text form of a change set: JSON with its keys in a fixed order and no white space.
 *
 * "before" and "after" hold the spellings of a change's sides.  Version 2 adds their values.
 */
#include "postgres.h"

#include "model/change.h"

#define TEXT_VERSION 2

static void
write_fingerprint(StringInfo out, const char *key, const EtlHash *fingerprint)
{
	if (!etl_hash_is_absent(fingerprint))
		etl_json_put_string(out, key, etl_hash_text(fingerprint));
}

static void
write_change(StringInfo out, const EtlChange *change, bool with_values)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "kind", etl_change_kinds.words[change->kind]);
	etl_json_put_string(out, "path", change->path);
	etl_json_put_string(out, "before", etl_value_spelling(change->before));
	etl_json_put_string(out, "after", etl_value_spelling(change->after));
	if (with_values)
	{
		etl_json_put_value(out, "before_value", change->before);
		etl_json_put_value(out, "after_value", change->after);
	}
	etl_json_put_string(out, "impact", etl_impacts.words[change->impact]);
	etl_json_put_bool(out, "breaks_readers", change->breaks_readers);
	etl_json_put_bool(out, "breaks_writers", change->breaks_writers);
	etl_json_put_strings(out, "risks", etl_words_of_mask(&etl_risks, change->risks));
	etl_json_put_string(out, "confidence", etl_confidences.words[change->confidence]);
	etl_json_put_string(out, "note", change->note);
	appendStringInfoChar(out, '}');
}

/* Returns the canonical JSON of a set, which is the text form of change_set. */
char *
etl_change_set_json(const EtlChangeSet *set)
{
	EtlHash fingerprint = etl_change_set_fingerprint(set);
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	etl_json_put_int(&out, "version", set->is_version_1 ? 1 : TEXT_VERSION);
	etl_json_put_string(&out, "subject", set->subject);
	etl_json_put_string(&out, "fingerprint", etl_hash_text(&fingerprint));
	write_fingerprint(&out, "baseline", &set->baseline);
	write_fingerprint(&out, "candidate", &set->candidate);
	etl_json_open(&out, "changes", '[');
	foreach(cell, set->changes)
		write_change(&out, lfirst(cell), !set->is_version_1);
	appendStringInfoString(&out, "]}");
	return out.data;
}

static void
read_fingerprint(const EtlJson *json, const char *key, EtlHash *fingerprint)
{
	const char *text = etl_json_get_string(json, key);

	if (text != NULL && !etl_hash_from_text(text, fingerprint))
		etl_json_error(json, "\"%s\" is not a fingerprint", key);
}

/* Where the spelling is not that of the value, someone has edited it, and so it counts. */
static const EtlValue *
read_side(const EtlJson *json, EtlChangeKind kind, const char *key, const char *value_key)
{
	const char *spelling = etl_json_get_string(json, key);
	const EtlValue *value = etl_json_get_value(json, value_key);

	if (spelling == NULL || etl_same_text(spelling, etl_value_spelling(value)))
		return value;
	return etl_side_from_spelling(kind, spelling);
}

/* What is left out takes the value that is usual for the kind. */
static EtlChange *
read_change(const EtlJson *json)
{
	static const char *const keys[] = {
		"kind",	  "path",			"before",		  "after", "before_value", "after_value",
		"impact", "breaks_readers", "breaks_writers", "risks", "confidence",   "note",
		NULL};
	EtlJson word = etl_json_require(json, "kind");
	bool states_impact = etl_json_member(json, "impact").value != NULL;
	EtlChangeKind kind;
	EtlChange *change;

	etl_json_allow_keys(json, keys);
	kind = etl_json_word(&word, &etl_change_kinds);
	change = etl_change_create(kind, etl_json_get_string(json, "path"),
							   read_side(json, kind, "before", "before_value"),
							   read_side(json, kind, "after", "after_value"));
	if (states_impact || etl_json_member(json, "risks").value != NULL)
		change->risks = etl_json_get_mask(json, "risks", &etl_risks);
	etl_change_set_impact(change, etl_json_get_word(json, "impact", &etl_impacts, change->impact));
	change->breaks_readers = etl_json_get_bool(json, "breaks_readers", change->breaks_readers);
	change->breaks_writers = etl_json_get_bool(json, "breaks_writers", change->breaks_writers);
	change->confidence = etl_json_get_word(json, "confidence", &etl_confidences, ETL_EXACT);
	change->note = etl_json_get_string(json, "note");
	return change;
}

/*
 * Reads and validates the JSON of a change set, of either version.  Strings point into the
 * document.
 */
EtlChangeSet *
etl_change_set_from_json(const EtlJson *json)
{
	static const char *const keys[] = {"version",	"subject", "fingerprint", "baseline",
									   "candidate", "changes", NULL};
	EtlChangeSet *set = palloc0(sizeof(EtlChangeSet));
	EtlJson changes;
	EtlHash fingerprint;

	etl_json_allow_keys(json, keys);
	set->is_version_1 = etl_json_get_int(json, "version", 1, TEXT_VERSION, TEXT_VERSION) == 1;
	changes = etl_json_require(json, "changes");
	set->subject = etl_json_get_string(json, "subject");
	if (set->subject != NULL)
		set->subject = etl_subject_canonical(set->subject);
	read_fingerprint(json, "baseline", &set->baseline);
	read_fingerprint(json, "candidate", &set->candidate);
	for (int i = 0; i < etl_json_length(&changes); i++)
	{
		EtlJson change = etl_json_item(&changes, i);

		set->changes = lappend(set->changes, read_change(&change));
	}
	fingerprint = etl_change_set_fingerprint(set);
	etl_json_check_hash(json, "fingerprint", &fingerprint);
	return set;
}
