/* Withholding what is classified from rows and messages.  mask.h has the rule. */
#include "postgres.h"

#include "access/xact.h"
#include "common/string.h"
#include "exchange/mask.h"
#include "lineage/impact.h"
#include "miscadmin.h"
#include "model/map.h"
#include "model/words.h"
#include "server/call.h"
#include "sink/sink.h"
#include "store/classifications.h"
#include "store/keys.h"
#include "store/renames.h"
#include "store/versions.h"
#include "utils/memutils.h"

#define PSEUDONYM_BYTES 6
#define HEX_DIGITS "0123456789abcdef"

/* A classification, as patterns that find a mention anywhere in a folded text. */
typedef struct Rule
{
	const char *subjects;
	const char *relations; /* the part after the schema; NULL if that is only a star */
	const char *schema;	   /* of "hr.*", which covers the schema itself; else NULL */
	const char *fields;
	EtlClassification origin;
	bool is_derived; /* from another rule and a rename */
} Rule;

struct EtlMask
{
	List *rules;
};

typedef struct Masking
{
	const EtlMask *mask;
	List *rules;		 /* those that concern this row */
	const char *subject; /* a name has another pseudonym in each */
	StringInfoData out;
} Masking;

/* What a key's value is.  Keys that are not listed hold free text. */
typedef enum Content
{
	FREE_TEXT,
	LABEL, /* shown unless it is itself a mention */
	SUBJECT,
	FIELD,
	TYPE,
	UNKNOWN_KEY
} Content;

static const char *const keys_of_content[] = {
	[FREE_TEXT] = "after before candidate changes comment constraints contract default detail"
				  " expression fields id logical note nullable physical_type provenance query"
				  " reason remediation text breaks_readers breaks_writers version"
				  " approvals consumer consumers depth notes owner register sql test via",
	[LABEL] = "action actor actor_role approved_by basis changed_by code confidence decided_by"
			  " deferred_action difference direction environment event evidence format generation"
			  " impact kind mode origin profile reference risks severity state status verdict"
			  " bump consumer_kind contract_status next_version right subject_kind",
	[SUBJECT] = "subject sink adapter",
	[FIELD] = "path name consumer_path source_column sink_column",
	[TYPE] = "type logical_type"};

static const EtlVocabulary *const vocabularies[] = {
	&etl_change_kinds,		&etl_impacts,	   &etl_risks,			&etl_confidences,
	&etl_actions,			&etl_modes,		   &etl_states,			&etl_verdicts,
	&etl_severities,		&etl_generations,  &etl_reach_verdicts, &etl_constraint_kinds,
	&etl_proposal_statuses, &etl_subject_kinds};

/* From each key to its place in keys_of_content. */
static EtlMap *
index_keys(void)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
	EtlMap *places = etl_map_create(128);

	for (int i = 0; i < UNKNOWN_KEY; i++)
	{
		const char *rest = keys_of_content[i];

		for (EtlBytes key = etl_next_word(&rest); key.length > 0; key = etl_next_word(&rest))
			*etl_map_slot(places, pnstrdup(key.data, key.length)) = (void *) &keys_of_content[i];
	}
	MemoryContextSwitchTo(outer);
	return places;
}

static Content
content_of(const char *key)
{
	static EtlMap *places;
	const char *const *place;

	if (places == NULL)
		places = index_keys();
	place = etl_map_get(places, key);
	return place != NULL ? (Content) (place - keys_of_content) : UNKNOWN_KEY;
}

/* However a name was quoted, escaped or wrapped, it folds to the same text. */
static char *
fold(const char *text)
{
	char *folded = palloc(strlen(text) + 1);
	char *end = folded;

	for (; *text != '\0'; text++)
	{
		char c = *text;

		if (c == ' ' || c == '\t' || c == '\r' || c == '\n')
		{
			if (end == folded || end[-1] != ' ')
				*end++ = ' ';
		}
		else if (c != '"' && c != '\'' && c != '`' && c != '\\')
			*end++ = (char) pg_ascii_tolower((unsigned char) c);
	}
	*end = '\0';
	return folded;
}

static const char *
anywhere(const char *pattern)
{
	return psprintf("*%s*", fold(pattern));
}

static Rule *
create_rule(EtlClassification classification)
{
	const char *subjects = classification.subjects;
	const char *last = strrchr(subjects, etl_subject_is_uri(subjects) ? '/' : '.');
	Rule *rule = palloc0(sizeof(Rule));

	rule->origin = classification;
	rule->subjects = anywhere(subjects);
	if (last != NULL && last[1 + strspn(last + 1, "*")] != '\0')
		rule->relations = anywhere(last + 1);
	else if (last != NULL && *last == '.')
		rule->schema = fold(pnstrdup(subjects, last - subjects));
	if (classification.fields != NULL)
		rule->fields = anywhere(classification.fields);
	return rule;
}

static bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || IS_HIGHBIT_SET(c);
}

/* A schema's name is often short, so it counts only as a whole word, unless it has a star. */
static bool
names_schema(const char *schema, const char *folded)
{
	size_t length = strlen(schema);

	if (strchr(schema, '*') != NULL)
		return etl_pattern_matches(psprintf("*%s*", schema), folded);
	for (const char *at = folded; length > 0 && (at = strstr(at, schema)) != NULL; at++)
	{
		if ((at == folded || !is_word_character(at[-1])) && !is_word_character(at[length]))
			return true;
	}
	return false;
}

static bool
names_subject(const Rule *rule, const char *folded)
{
	return etl_pattern_matches(rule->subjects, folded) ||
		   (rule->schema != NULL && rule->fields == NULL && names_schema(rule->schema, folded)) ||
		   (rule->relations != NULL && etl_pattern_matches(rule->relations, folded));
}

/* Returns the recorded renames.  They are read once for all the masks of a statement. */
static const List *
renames_of_statement(void)
{
	static MemoryContext memory;
	static List *renames;
	static TimestampTz statement;
	static int64 last_version;
	int64 latest = etl_last_version_id();

	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "etlantic renames", ALLOCSET_SMALL_SIZES);
	if (statement != GetCurrentStatementStartTimestamp() || last_version != latest)
	{
		MemoryContext outer = MemoryContextSwitchTo(memory);

		statement = 0;
		MemoryContextReset(memory);
		renames = etl_recorded_renames();
		MemoryContextSwitchTo(outer);
		statement = GetCurrentStatementStartTimestamp();
		last_version = latest;
	}
	return renames;
}

/* Returns the last name in a path, folded. */
static const char *
last_name_in(const char *path)
{
	const char *dot = strrchr(path, '.');

	return fold(dot != NULL && strchr(dot, '"') == NULL ? dot + 1 : path);
}

/*
 * Returns what a rule must also cover because of a rename: the field's other name, or the same
 * under the subject's new name.  Its subjects are NULL if there is nothing.
 */
static EtlClassification
extension_by(const Rule *rule, const EtlRename *rename)
{
	EtlClassification none = {0};
	bool covers_old;

	if (!names_subject(rule, fold(rename->subject)))
		return none;
	if (rename->path == NULL)
		return names_subject(rule, fold(rename->new_name))
				   ? none
				   : (EtlClassification){pstrdup(etl_subject_unquoted(rename->new_name)),
										 rule->origin.fields};
	if (rule->fields == NULL)
		return none;
	covers_old = etl_pattern_matches(rule->fields, fold(rename->path));
	if (covers_old == etl_pattern_matches(rule->fields, fold(rename->new_name)))
		return none;
	return (EtlClassification){pstrdup(etl_subject_unquoted(rename->subject)),
							   last_name_in(covers_old ? rename->new_name : rename->path)};
}

/* Appends rules until all that is classified is covered under all the names that it has had. */
static List *
follow_renames(List *rules)
{
	EtlMap *derived = etl_map_create(8);
	ListCell *cell;

	for (int i = 0; i < list_length(rules); i++)
	{
		const Rule *rule = list_nth(rules, i);

		foreach(cell, renames_of_statement())
		{
			EtlClassification more = extension_by(rule, lfirst(cell));

			CHECK_FOR_INTERRUPTS();
			if (more.subjects == NULL ||
				!etl_map_add(derived, psprintf("%s\n%s", more.subjects,
											   more.fields != NULL ? more.fields : "")))
				continue;
			rules = lappend(rules, create_rule(more));
			((Rule *) llast(rules))->is_derived = true;
		}
	}
	return rules;
}

/* Returns a mask for the classifications that are in force now. */
EtlMask *
etl_mask_create(void)
{
	EtlMask *mask = palloc0(sizeof(EtlMask));
	ListCell *cell;

	foreach(cell, etl_classifications())
		mask->rules = lappend(mask->rules, create_rule(*(EtlClassification *) lfirst(cell)));
	mask->rules = follow_renames(mask->rules);
	return mask;
}

/*
 * Stores a classification for each name that is masked only because of a rename.  Pruning calls
 * this first, since it may remove the rename.
 */
void
etl_classify_renamed(void)
{
	ListCell *cell;

	foreach(cell, etl_mask_create()->rules)
	{
		const Rule *rule = lfirst(cell);

		if (rule->is_derived)
			etl_classification_set(&rule->origin, true);
	}
}

static bool
mentions(const List *rules, const char *text, bool fields_count)
{
	const char *folded = fold(text);
	ListCell *cell;

	foreach(cell, rules)
	{
		const Rule *rule = lfirst(cell);

		if (rule->fields == NULL ? names_subject(rule, folded)
								 : fields_count && etl_pattern_matches(rule->fields, folded))
			return true;
	}
	return false;
}

/* Keyed, so that nobody can confirm a guess. */
static const char *
keyed_digits(const char *text, size_t nbytes)
{
	StringInfoData message;
	EtlHash hash;

	initStringInfo(&message);
	etl_put_string(&message, "pseudonym");
	etl_put_string(&message, text);
	if (!etl_key_sign(etl_key_current(), DatumGetByteaP(etl_bytea(etl_bytes_of(&message))), &hash))
		elog(ERROR, "the signing key vanished");
	return etl_hex(hash.bytes, nbytes);
}

static const char *
field_pseudonym(const Masking *masking, const char *name)
{
	return psprintf("redacted_%s",
					keyed_digits(psprintf("%s %s", masking->subject, name), PSEUDONYM_BYTES));
}

/*
 * Returns the subject itself, as the same pointer, or its pseudonym if it is classified as a whole.
 */
const char *
etl_mask_subject(const EtlMask *mask, const char *subject)
{
	if (!mentions(mask->rules, subject, false))
		return subject;
	return psprintf(ETL_PSEUDONYM_PREFIX "%s", keyed_digits(subject, PSEUDONYM_BYTES));
}

/* Our own words and the clock say nothing, even if a short pattern happens to match them. */
static bool
is_harmless(const char *key, const char *value)
{
	if (pg_str_endswith(key, "_at") || strncmp(key, "valid_", strlen("valid_")) == 0 ||
		strcmp(key, "lsn") == 0 || strcmp(key, "position") == 0)
		return value[strspn(value, "0123456789ABCDEFT:+-./ ")] == '\0' ||
			   pg_str_endswith(value, "infinity");
	if (strcmp(key, "lag") == 0)
		return value[strspn(value, "0123456789 days:.+-@hourminecPDTHMS")] == '\0';
	if (content_of(key) != LABEL)
		return false;
	for (size_t i = 0; i < lengthof(vocabularies); i++)
	{
		if (etl_word_index(vocabularies[i], value) >= 0)
			return true;
	}
	return false;
}

static bool
is_hash(const char *value)
{
	const char *digits = value + (strncmp(value, "v1:", 3) == 0 ? 3 : 0);

	return strlen(digits) == (size_t) ETL_HASH_LENGTH * 2 &&
		   digits[strspn(digits, HEX_DIGITS)] == '\0';
}

/*
 * Returns whether a text is a logical type without a name or labels, which tells nothing of the
 * data.  Whatever is not recognized is withheld.
 */
static bool
is_nameless_type(const char *text)
{
	EtlType type;

	return etl_type_from_text(text, &type) && type.name == NULL && type.labels == NIL;
}

/* Any digest can cover a secret, and so can the fingerprint of a function or a wrapper. */
static bool
may_cover_secret(const Masking *masking, const char *key)
{
	return strstr(key, "digest") != NULL ||
		   (!etl_subject_is_uri(masking->subject) && strpbrk(masking->subject, "(:") != NULL);
}

static const char *
masked_string(const Masking *masking, const char *key, Content content, const char *value,
			  bool sensitive)
{
	/* Stored changes hold secrets, whatever is classified. */
	if (strcmp(key, "changes") == 0 && strncmp(value, "\\x", 2) == 0)
		return ETL_WITHHELD;
	if (is_hash(value) && (masking->mask->rules != NIL || may_cover_secret(masking, key)))
		return etl_key_is_usable()
				   ? psprintf("redacted:%s", keyed_digits(value, ETL_HASH_LENGTH / 2))
				   : ETL_WITHHELD;
	if (masking->mask->rules == NIL || is_harmless(key, value))
		return value;

	/* Bytes can hold anything, and one contract's document can tell of many subjects. */
	if (strncmp(value, "\\x", 2) == 0 || strcmp(key, "document") == 0)
		return ETL_WITHHELD;
	if (!sensitive)
		return value;
	if (content == SUBJECT)
		return etl_mask_subject(masking->mask, value);
	if (content == FIELD)
		return field_pseudonym(masking, value);
	if (content == LABEL ? !mentions(masking->rules, value, true)
						 : content == TYPE && is_nameless_type(value))
		return value;
	return ETL_WITHHELD;
}

/* An object inside it is judged by itself. */
static bool
value_mentions(const Masking *masking, const char *key, const EtlJson *value)
{
	check_stack_depth();
	if (etl_json_is(value, json_type_string))
	{
		const char *text = etl_json_string(value);

		/* What was cut from a text may be the name that shows whose fields the rest tells of. */
		if (masking->mask->rules != NIL && strstr(text, "...") != NULL)
			return true;
		return !is_harmless(key, text) && !is_hash(text) &&
			   mentions(masking->rules, text, content_of(key) != SUBJECT);
	}
	for (int i = 0; etl_json_is(value, json_type_array) && i < etl_json_length(value); i++)
	{
		EtlJson item = etl_json_item(value, i);

		if (value_mentions(masking, key, &item))
			return true;
	}
	return false;
}

/* Such as a sink's renames, whose keys are names even where they look like ours. */
static bool
has_unknown_layout(const EtlJson *object)
{
	return object->parent != NULL && object->parent->parent != NULL && object->key != NULL &&
		   content_of(object->key) == UNKNOWN_KEY;
}

/* The keys of the row itself are the names of its columns. */
static bool
object_mentions(const Masking *masking, const EtlJson *object)
{
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		const char *key = m.member.key;

		if (value_mentions(masking, key, &m.member) ||
			(object->parent != NULL &&
			 (content_of(key) == UNKNOWN_KEY || has_unknown_layout(object)) &&
			 mentions(masking->rules, key, true)))
			return true;
	}
	return false;
}

/*
 * Returns what a member holds.  Rows of changes have their sides as text, which is a type for the
 * type_ kinds.
 */
static Content
content_in(const EtlJson *object, const char *key)
{
	EtlJson kind = etl_json_member(object, "kind");

	if ((strcmp(key, "before") == 0 || strcmp(key, "after") == 0) &&
		etl_json_is(&kind, json_type_string) &&
		strncmp(etl_json_string(&kind), "type_", strlen("type_")) == 0)
		return TYPE;
	return content_of(key);
}

static void put_object(Masking *masking, const char *label, const EtlJson *object, bool sensitive);

/* "label" is the key to write, and NULL inside an array. */
static void
put_value(Masking *masking, const char *label, const EtlJson *value, const EtlJson *member,
		  bool sensitive)
{
	StringInfo out = &masking->out;
	bool is_column = member->parent->parent == NULL;

	check_stack_depth();

	/* A stored proposal is anyone's text, and may hold functions' bodies. */
	if (is_column && etl_json_is(value, json_type_object) && strcmp(member->key, "proposal") == 0)
		etl_json_put_string(out, label, ETL_WITHHELD);
	else if (etl_json_is(value, json_type_object))
		put_object(masking, label, value, sensitive);
	else if (etl_json_is(value, json_type_array))
	{
		etl_json_open(out, label, '[');
		for (int i = 0; i < etl_json_length(value); i++)
		{
			EtlJson item = etl_json_item(value, i);

			put_value(masking, NULL, &item, member, sensitive);
		}
		appendStringInfoChar(out, ']');
	}
	else if (etl_json_is(value, json_type_string))
		etl_json_put_string(out, label,
							masked_string(masking, member->key,
										  content_in(member->parent, member->key),
										  etl_json_string(value), sensitive));
	else if (sensitive && !is_column && value->value != NULL &&
			 !etl_json_is(value, json_type_boolean))
		etl_json_put_string(out, label, ETL_WITHHELD);
	else
		etl_json_put_raw(out, label, json_object_to_json_string(value->value));
}

static void
put_object(Masking *masking, const char *label, const EtlJson *object, bool sensitive)
{
	sensitive = sensitive || object_mentions(masking, object);
	if (sensitive && has_unknown_layout(object))
	{
		etl_json_put_string(&masking->out, label, ETL_WITHHELD);
		return;
	}
	etl_json_open(&masking->out, label, '{');
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		const char *key = m.member.key;

		if (sensitive && object->parent != NULL && content_of(key) == UNKNOWN_KEY)
			key = field_pseudonym(masking, key);
		put_value(masking, key, &m.member, &m.member, sensitive);
	}
	appendStringInfoChar(&masking->out, '}');
}

/* A rule for fields concerns a row that names one of its subjects, or has no subject at all. */
static List *
rules_for(const EtlMask *mask, const char *text, bool has_subject)
{
	const char *folded = fold(text);
	List *rules = NIL;
	ListCell *cell;

	foreach(cell, mask->rules)
	{
		Rule *rule = lfirst(cell);

		if (rule->fields == NULL || !has_subject || names_subject(rule, folded))
			rules = lappend(rules, rule);
	}
	return rules;
}

/*
 * Returns the JSON of a row with all that is classified withheld or given a pseudonym.  "about"
 * lists the subjects that the row tells of, whether or not it names them.
 */
char *
etl_mask_row(const EtlMask *mask, const char *row, const List *about)
{
	EtlJson json = etl_json_parse_text(row, "row", ERRCODE_DATA_EXCEPTION);
	const char *subject = etl_json_get_string(&json, "subject");
	const char *subjects = psprintf("%s %s", subject != NULL ? subject : "", etl_join(about, " "));
	Masking masking = {.mask = mask,
					   .rules = rules_for(mask, psprintf("%s %s", subjects, row),
										  subject != NULL || about != NIL)};

	masking.subject = about != NIL ? linitial(about) : subject != NULL ? subject : "";
	initStringInfo(&masking.out);
	put_object(&masking, NULL, &json, about != NIL && mentions(masking.rules, subjects, false));
	return masking.out.data;
}

/* Returns whether a message about these subjects has to be withheld.  It reads no table. */
bool
etl_mask_withholds(const EtlMask *mask, const char *text, const List *about)
{
	return (mask->rules != NIL && strstr(text, "...") != NULL) ||
		   mentions(mask->rules, text, true) || mentions(mask->rules, etl_join(about, " "), false);
}
