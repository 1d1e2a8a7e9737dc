/*
 * What each kind of change means, and the stored form of a change_set.
 *
 * After the varlena header: a format version and both fingerprints at fixed
 * places, then the subject and the changes.  The set's own fingerprint follows
 * from these, so it is computed when asked for.
 *
 * A list of changes starts with a version of its own.  Version 1, which release 0.1.0 wrote, has
 * the spelling of each side.  Version 2 has its value, and is otherwise the same.  But where both
 * sides are enums, the second leaves out the first and last labels that they share.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "model/change.h"

#define SPELLED_VERSION 1
#define TYPED_VERSION 2

/* A summary is one line of a message; a view's query or a long enum is cut short there. */
#define LINE_SIDE_BYTES 120

enum
{
	READERS = 1 << 0,
	WRITERS = 1 << 1,
	INFERRED = 1 << 2,
	ALL_FLAGS = (1 << 3) - 1
};

typedef struct KindInfo
{
	EtlValueKind sides;
	uint32 categories;
	EtlImpact impact;
	int breaks;
	uint32 risks;
	const char *remediation;
} KindInfo;

static const char *const kind_words[] = {
#define ETL_CHANGE_KIND(symbol, word, ...) word,
#include "model/change_kinds.h"
#undef ETL_CHANGE_KIND
};

static const KindInfo kinds[] = {
#define ETL_CHANGE_KIND(symbol, word, ...) {__VA_ARGS__},
#include "model/change_kinds.h"
#undef ETL_CHANGE_KIND
};

StaticAssertDecl(lengthof(kinds) <= ETL_MAX_WORDS, "a rule's mask needs a bit for each kind");

static const char *const impact_words[] = {"informational", "compatible",
										   "conditionally_compatible", "unknown", "breaking"};
static const char *const risk_words[] = {"compatibility_breaking", "data_destructive",
										 "direct_rename",		   "shadow_cutover",
										 "access_widened",		   "access_narrowed"};

const EtlVocabulary etl_change_kinds = ETL_VOCABULARY("kind", kind_words);
const EtlVocabulary etl_impacts = ETL_VOCABULARY("impact", impact_words);
const EtlVocabulary etl_risks = ETL_VOCABULARY("risk", risk_words);

/* Returns whether a kind of change is in any of the given categories, which are ETL_KIND bits. */
bool
etl_kind_is(EtlChangeKind kind, uint32 categories)
{
	Assert(kind < lengthof(kinds));
	return (kinds[kind].categories & categories) != 0;
}

/* Returns a change with the impact, effects and risks that are usual for its kind. */
EtlChange *
etl_change_create(EtlChangeKind kind, const char *path, const EtlValue *before,
				  const EtlValue *after)
{
	EtlChange *change = palloc(sizeof(EtlChange));

	Assert(kind < lengthof(kinds));
	*change = (EtlChange){.kind = kind,
						  .breaks_readers = (kinds[kind].breaks & READERS) != 0,
						  .breaks_writers = (kinds[kind].breaks & WRITERS) != 0,
						  .risks = kinds[kind].risks,
						  .path = path,
						  .before = before,
						  .after = after};
	etl_change_set_impact(change, kinds[kind].impact);
	return change;
}

/* Returns a change to a subject as a whole.  Each side is a name, a phrase or NULL. */
EtlChange *
etl_subject_change(EtlChangeKind kind, const char *before, const char *after)
{
	EtlValueKind sides =
		kinds[kind].sides == ETL_VALUE_SUBJECT ? ETL_VALUE_SUBJECT : ETL_VALUE_TEXT;

	return etl_change_create(kind, NULL, etl_value_of_string(sides, before),
							 etl_value_of_string(sides, after));
}

/* Returns a side of a change of this kind from its spelling, or NULL for NULL. */
const EtlValue *
etl_side_from_spelling(EtlChangeKind kind, const char *spelling)
{
	return etl_value_from_spelling(kinds[kind].sides, spelling);
}

/*
 * Sets a change's impact, and gives it the risk compatibility_breaking exactly if that is breaking.
 */
void
etl_change_set_impact(EtlChange *change, EtlImpact impact)
{
	Assert(impact >= ETL_INFORMATIONAL && impact <= ETL_BREAKING);
	change->impact = impact;
	change->risks &= ~ETL_RISK_COMPATIBILITY_BREAKING;
	if (impact == ETL_BREAKING)
		change->risks |= ETL_RISK_COMPATIBILITY_BREAKING;
}

/*
 * Returns a sentence on what to do about a change.  Returns NULL if its kind has none, or its
 * impact is at most compatible.
 */
const char *
etl_change_remediation(const EtlChange *change)
{
	return change->impact > ETL_COMPATIBLE ? kinds[change->kind].remediation : NULL;
}

/* Appends the first line of a text, cut short if it is long. */
static void
append_side(StringInfo out, const char *text)
{
	int length = (int) strcspn(text, "\r\n");
	int shown = pg_mbcliplen(text, length, LINE_SIDE_BYTES);

	appendStringInfo(out, "%.*s%s", shown, text, text[shown] != '\0' ? "..." : "");
}

/*
 * Returns a change on one line, with each side as "side_text" gives it.  The layout is frozen, as
 * etl_change_spelling() uses it.
 */
char *
etl_change_line(const EtlChange *change, const char *(*side_text)(const EtlValue *) )
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, kind_words[change->kind]);
	if (change->path != NULL)
		appendStringInfo(&out, " %s", change->path);
	if (change->before != NULL || change->after != NULL)
		appendStringInfoString(&out, ": ");
	if (change->before != NULL)
		append_side(&out, side_text(change->before));
	if (change->before != NULL && change->after != NULL)
		appendStringInfoString(&out, " -> ");
	if (change->after != NULL)
		append_side(&out, side_text(change->after));
	appendStringInfo(&out, " (%s)", impact_words[change->impact]);
	return out.data;
}

/* Returns a summary whose words never change, for a text that goes into a request id. */
char *
etl_change_spelling(const EtlChange *change)
{
	return etl_change_line(change, etl_value_spelling);
}

/* Returns the highest impact among the changes, or ETL_NO_IMPACT if there are none. */
EtlImpact
etl_overall_impact_of(const List *changes)
{
	EtlImpact highest = ETL_NO_IMPACT;
	ListCell *cell;

	foreach(cell, changes)
		highest = Max(highest, ((EtlChange *) lfirst(cell))->impact);
	return highest;
}

static bool
is_enum(const EtlValue *value)
{
	const EtlType *type = etl_value_type(value);

	return type != NULL && type->kind == ETL_TYPE_ENUM;
}

/* Appends an enum without the labels that it shares with "before", and their numbers at each end.
 */
static void
put_changed_enum(StringInfo out, const EtlValue *before, const EtlValue *after)
{
	const List *old = before->type.labels;
	const List *new = after->type.labels;
	int most = Min(list_length(old), list_length(new));
	EtlValue middle = *after;
	int head = 0;
	int tail = 0;

	while (head < most && strcmp(list_nth(old, head), list_nth(new, head)) == 0)
		head++;
	while (head + tail < most && strcmp(list_nth(old, list_length(old) - 1 - tail),
										list_nth(new, list_length(new) - 1 - tail)) == 0)
		tail++;
	middle.type.labels = list_truncate(list_copy_tail(new, head), list_length(new) - head - tail);
	etl_put_value(out, &middle);
	etl_put_uint(out, head);
	etl_put_uint(out, tail);
}

/* Reads the numbers that put_changed_enum() wrote after "middle", and returns the whole enum. */
static const EtlValue *
get_changed_enum(EtlBytes *in, const EtlValue *before, const EtlValue *middle)
{
	const List *old = before->type.labels;
	int head = (int) etl_get_uint(in, list_length(old));
	int tail = (int) etl_get_uint(in, list_length(old) - head);
	EtlType type = middle->type;

	type.labels = list_concat(list_concat(list_truncate(list_copy(old), head), type.labels),
							  list_copy_tail(old, list_length(old) - tail));
	return etl_value_of_type(&type);
}

/* Appends what a change is, in the given version of the stored form. */
static void
put_change(StringInfo out, const EtlChange *change, int version)
{
	etl_put_uint(out, change->kind);
	etl_put_uint(out, change->impact);
	etl_put_uint(out, change->risks);
	etl_put_optional_string(out, change->path);
	if (version == SPELLED_VERSION)
	{
		etl_put_optional_string(out, etl_value_spelling(change->before));
		etl_put_optional_string(out, etl_value_spelling(change->after));
	}
	else
	{
		etl_put_value(out, change->before);
		if (is_enum(change->before) && is_enum(change->after))
			put_changed_enum(out, change->before, change->after);
		else
			etl_put_value(out, change->after);
	}
}

/*
 * Appends the bytes by which a change is hashed into request ids and fingerprints.  They are
 * frozen, since approvals that people have written down must keep matching.
 */
void
etl_change_put_identity(StringInfo out, const EtlChange *change)
{
	put_change(out, change, SPELLED_VERSION);
}

static void
put_changes(StringInfo out, const List *changes, int version)
{
	ListCell *cell;

	etl_put_uint(out, version);
	etl_put_uint(out, list_length(changes));
	foreach(cell, changes)
	{
		const EtlChange *change = lfirst(cell);

		put_change(out, change, version);
		etl_put_uint(out, (change->breaks_readers ? READERS : 0) |
							  (change->breaks_writers ? WRITERS : 0) |
							  (change->confidence == ETL_INFERRED ? INFERRED : 0));
		etl_put_optional_string(out, change->note);
	}
}

/* Appends the stored form of a list of changes, in the current version. */
void
etl_changes_encode(StringInfo out, const List *changes)
{
	put_changes(out, changes, TYPED_VERSION);
}

/* Returns the stored form of a list of changes, in the current version. */
EtlBytes
etl_changes_bytes(const List *changes)
{
	StringInfoData out;

	initStringInfo(&out);
	etl_changes_encode(&out, changes);
	return etl_bytes_of(&out);
}

static const EtlValue *
get_side(EtlBytes *in, EtlChangeKind kind, uint64 version)
{
	if (version == SPELLED_VERSION)
		return etl_side_from_spelling(kind, etl_get_optional_string(in));
	return etl_get_value(in);
}

/*
 * Returns the list of changes that is stored in the bytes, in either version.  Raises an error if
 * they are damaged.  Strings may point into the bytes.
 */
List *
etl_changes_decode(EtlBytes bytes)
{
	uint64 version = etl_get_uint(&bytes, PG_UINT64_MAX);
	List *changes = NIL;

	if (version != SPELLED_VERSION && version != TYPED_VERSION)
		etl_report_damage("The changes have a format version that this release does not know.");
	for (int left = etl_get_count(&bytes); left > 0; left--)
	{
		EtlChange *change = palloc(sizeof(EtlChange));
		uint64 flags;

		CHECK_FOR_INTERRUPTS();
		change->kind = (EtlChangeKind) etl_get_uint(&bytes, lengthof(kinds) - 1);
		change->impact = (EtlImpact) etl_get_uint(&bytes, ETL_BREAKING);
		change->risks = (uint32) etl_get_uint(&bytes, ETL_ALL_RISKS);
		change->path = etl_get_optional_string(&bytes);
		change->before = get_side(&bytes, change->kind, version);
		change->after = get_side(&bytes, change->kind, version);
		if (version == TYPED_VERSION && is_enum(change->before) && is_enum(change->after))
			change->after = get_changed_enum(&bytes, change->before, change->after);
		flags = etl_get_uint(&bytes, ALL_FLAGS);
		change->breaks_readers = (flags & READERS) != 0;
		change->breaks_writers = (flags & WRITERS) != 0;
		change->confidence = flags & INFERRED ? ETL_INFERRED : ETL_EXACT;
		change->note = etl_get_optional_string(&bytes);
		changes = lappend(changes, change);
	}
	etl_get_end(&bytes);
	return changes;
}

/*
 * Returns the hash of a set's subject, its two fingerprints and the identity of each change.  Notes
 * and wording are not covered.
 */
EtlHash
etl_change_set_fingerprint(const EtlChangeSet *set)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	etl_put_optional_string(&out, set->subject);
	etl_put_hash(&out, &set->baseline);
	etl_put_hash(&out, &set->candidate);
	foreach(cell, set->changes)
		etl_change_put_identity(&out, lfirst(cell));
	return etl_hash(etl_bytes_of(&out));
}

/* Returns a set as a value of the type change_set. */
Datum
etl_change_set_datum(const EtlChangeSet *set)
{
	StringInfoData out;

	etl_begin_stored_value(&out, &set->baseline, &set->candidate);
	etl_put_optional_string(&out, set->subject);
	put_changes(&out, set->changes, set->is_version_1 ? SPELLED_VERSION : TYPED_VERSION);
	return etl_end_stored_value(&out);
}

/* Decodes the data of a change_set.  Strings may point into the bytes. */
EtlChangeSet *
etl_change_set_from_bytes(EtlBytes bytes)
{
	EtlChangeSet *set = palloc(sizeof(EtlChangeSet));

	etl_open_stored_value(&bytes, &set->baseline, &set->candidate);
	set->subject = etl_get_optional_string(&bytes);
	set->changes = etl_changes_decode(bytes);
	set->is_version_1 = etl_get_uint(&bytes, TYPED_VERSION) == SPELLED_VERSION;
	return set;
}

/* Detoasts and decodes a change_set. */
EtlChangeSet *
etl_change_set_from_datum(Datum datum)
{
	return etl_change_set_from_bytes(etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(datum)));
}
