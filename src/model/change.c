/*
 * What each kind of change means, and the stored form of a change_set.
 *
 * After the varlena header: a format version and both fingerprints at fixed
 * places, then the subject and the changes.  The set's own fingerprint follows
 * from these, so it is computed when asked for.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "model/change.h"

#define CHANGES_VERSION 1

/* A summary is one line of a message; a view's query or a long enum is cut short there. */
#define SUMMARY_VALUE_BYTES 120

enum
{
	READERS = 1 << 0,
	WRITERS = 1 << 1,
	INFERRED = 1 << 2,
	ALL_FLAGS = (1 << 3) - 1
};

typedef struct KindInfo
{
	EtlImpact impact;
	int breaks;
	uint32 risks;
	const char *remediation;
} KindInfo;

static const char *const kind_words[ETL_CHANGE_KINDS] = {
	[ETL_SUBJECT_ADDED] = "subject_added",
	[ETL_SUBJECT_REMOVED] = "subject_removed",
	[ETL_SUBJECT_RENAMED] = "subject_renamed",
	[ETL_FIELD_ADDED] = "field_added",
	[ETL_FIELD_REMOVED] = "field_removed",
	[ETL_FIELD_RENAMED] = "field_renamed",
	[ETL_FIELD_MOVED] = "field_moved",
	[ETL_FIELD_REPLACED] = "field_replaced",
	[ETL_FIELD_REORDERED] = "field_reordered",
	[ETL_DEFINITION_CHANGED] = "definition_changed",
	[ETL_REPRESENTATION_CHANGED] = "representation_changed",
	[ETL_TYPE_WIDENED] = "type_widened",
	[ETL_TYPE_NARROWED] = "type_narrowed",
	[ETL_TYPE_CHANGED] = "type_changed",
	[ETL_NESTED_CHANGED] = "nested_changed",
	[ETL_ENUM_CHANGED] = "enum_changed",
	[ETL_NULLABILITY_CHANGED] = "nullability_changed",
	[ETL_DEFAULT_CHANGED] = "default_changed",
	[ETL_GENERATION_CHANGED] = "generation_changed",
	[ETL_COLLATION_CHANGED] = "collation_changed",
	[ETL_PARTITION_CHANGED] = "partition_changed",
	[ETL_IDENTITY_CHANGED] = "identity_changed",
	[ETL_CONSTRAINT_ADDED] = "constraint_added",
	[ETL_CONSTRAINT_REMOVED] = "constraint_removed",
	[ETL_CONSTRAINT_CHANGED] = "constraint_changed",
	[ETL_KEY_CHANGED] = "key_changed",
	[ETL_UNKNOWN_CHANGE] = "unknown_change",
};

static const KindInfo kinds[ETL_CHANGE_KINDS] = {
	[ETL_SUBJECT_ADDED] = {ETL_COMPATIBLE},
	[ETL_SUBJECT_REMOVED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
							 "Move its consumers first, or leave a view under this name."},
	[ETL_SUBJECT_RENAMED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
							 "Leave a view under the old name until its consumers have moved."},
	[ETL_FIELD_ADDED] = {ETL_COMPATIBLE, 0, 0,
						 "Give the field a default, or update every writer first."},
	[ETL_FIELD_REMOVED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
						   "Stop reading and writing the field before it is dropped."},
	[ETL_FIELD_RENAMED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
						   "Offer both names, through a view or a second field, until consumers "
						   "have moved."},
	[ETL_FIELD_MOVED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
						 "Offer the field at both paths until consumers have moved."},
	[ETL_FIELD_REPLACED] = {ETL_CONDITIONAL, READERS, ETL_RISK_DATA_DESTRUCTIVE,
							"Check that consumers accept the new values, and reload copies of the "
							"old ones."},
	[ETL_FIELD_REORDERED] = {ETL_INFORMATIONAL},
	[ETL_DEFINITION_CHANGED] = {ETL_INFORMATIONAL},
	[ETL_REPRESENTATION_CHANGED] = {ETL_INFORMATIONAL},
	[ETL_TYPE_WIDENED] = {ETL_COMPATIBLE, READERS},
	[ETL_TYPE_NARROWED] = {ETL_BREAKING, WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
						   "Check that stored values, and those that writers send, fit the new "
						   "type."},
	[ETL_TYPE_CHANGED] = {ETL_BREAKING, READERS | WRITERS, 0,
						  "Add a field of the new type, fill it, move consumers, then drop the old "
						  "one."},
	[ETL_NESTED_CHANGED] = {ETL_BREAKING, READERS | WRITERS, 0,
							"Add a field of the new structure, fill it, move consumers, then drop "
							"the old one."},
	[ETL_ENUM_CHANGED] = {ETL_CONDITIONAL, READERS, 0,
						  "Update the consumers that list or compare the labels."},
	[ETL_NULLABILITY_CHANGED] = {ETL_CONDITIONAL, 0, 0,
								 "Check that readers handle the nulls that are allowed, and that "
								 "writers send no others."},
	[ETL_DEFAULT_CHANGED] = {ETL_CONDITIONAL, 0, 0, "Check the writers that leave this field out."},
	[ETL_GENERATION_CHANGED] = {ETL_CONDITIONAL, 0, 0,
								"Check which writers supply this field and which leave it out."},
	[ETL_COLLATION_CHANGED] = {ETL_CONDITIONAL, READERS, 0,
							   "Check the consumers that sort, compare or join on this field."},
	[ETL_PARTITION_CHANGED] =
		{ETL_CONDITIONAL, WRITERS, 0,
		 "Check that every row has a partition, and that queries still prune."},
	[ETL_IDENTITY_CHANGED] = {ETL_CONDITIONAL, READERS, 0,
							  "Check that change-data consumers can still match updates and "
							  "deletes."},
	[ETL_CONSTRAINT_ADDED] = {ETL_CONDITIONAL, WRITERS, 0,
							  "Check that every writer obeys the constraint."},
	[ETL_CONSTRAINT_REMOVED] = {ETL_CONDITIONAL, READERS, 0,
								"Check the consumers that rely on the constraint."},
	[ETL_CONSTRAINT_CHANGED] = {ETL_CONDITIONAL, READERS | WRITERS, 0,
								"Check writers against the new rule, and readers that rely on the "
								"old one."},
	[ETL_KEY_CHANGED] = {ETL_BREAKING, READERS | WRITERS, ETL_RISK_SHADOW_CUTOVER,
						 "Update upserts and joins on the key, and reload copies that use it."},
	[ETL_UNKNOWN_CHANGE] = {ETL_UNKNOWN_IMPACT, READERS | WRITERS, 0,
							"Have someone who knows both types review the change."},
};

static const char *const impact_words[] = {"informational", "compatible",
										   "conditionally_compatible", "unknown", "breaking"};
static const char *const risk_words[] = {"compatibility_breaking", "data_destructive",
										 "direct_rename", "shadow_cutover"};

const EtlVocabulary etl_change_kinds = ETL_VOCABULARY("kind", kind_words);
const EtlVocabulary etl_impacts = ETL_VOCABULARY("impact", impact_words);
const EtlVocabulary etl_risks = ETL_VOCABULARY("risk", risk_words);

EtlChange *
etl_change_create(EtlChangeKind kind, const char *path, const char *before, const char *after)
{
	EtlChange *change = palloc(sizeof(EtlChange));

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
	return etl_change_create(kind, NULL, before, after);
}

void
etl_change_set_impact(EtlChange *change, EtlImpact impact)
{
	change->impact = impact;
	change->risks &= ~ETL_RISK_COMPATIBILITY_BREAKING;
	if (impact == ETL_BREAKING)
		change->risks |= ETL_RISK_COMPATIBILITY_BREAKING;
}

const char *
etl_change_remediation(const EtlChange *change)
{
	return change->impact > ETL_COMPATIBLE ? kinds[change->kind].remediation : NULL;
}

static void
append_value(StringInfo out, const char *value)
{
	int length = (int) strcspn(value, "\r\n");
	int shown = pg_mbcliplen(value, length, SUMMARY_VALUE_BYTES);

	appendStringInfo(out, "%.*s%s", shown, value, value[shown] != '\0' ? "..." : "");
}

char *
etl_change_summary(const EtlChange *change)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, kind_words[change->kind]);
	if (change->path != NULL)
		appendStringInfo(&out, " %s", change->path);
	if (change->before != NULL || change->after != NULL)
		appendStringInfoString(&out, ": ");
	if (change->before != NULL)
		append_value(&out, change->before);
	if (change->before != NULL && change->after != NULL)
		appendStringInfoString(&out, " -> ");
	if (change->after != NULL)
		append_value(&out, change->after);
	appendStringInfo(&out, " (%s)", impact_words[change->impact]);
	return out.data;
}

EtlImpact
etl_overall_impact_of(const List *changes)
{
	EtlImpact highest = ETL_NO_IMPACT;
	ListCell *cell;

	foreach(cell, changes)
		highest = Max(highest, ((EtlChange *) lfirst(cell))->impact);
	return highest;
}

void
etl_change_put_identity(StringInfo out, const EtlChange *change)
{
	etl_put_uint(out, change->kind);
	etl_put_uint(out, change->impact);
	etl_put_uint(out, change->risks);
	etl_put_optional_string(out, change->path);
	etl_put_optional_string(out, change->before);
	etl_put_optional_string(out, change->after);
}

void
etl_changes_encode(StringInfo out, const List *changes)
{
	ListCell *cell;

	etl_put_uint(out, CHANGES_VERSION);
	etl_put_uint(out, list_length(changes));
	foreach(cell, changes)
	{
		const EtlChange *change = lfirst(cell);

		etl_change_put_identity(out, change);
		etl_put_uint(out, (change->breaks_readers ? READERS : 0) |
							  (change->breaks_writers ? WRITERS : 0) |
							  (change->confidence == ETL_INFERRED ? INFERRED : 0));
		etl_put_optional_string(out, change->note);
	}
}

EtlBytes
etl_changes_bytes(const List *changes)
{
	StringInfoData out;

	initStringInfo(&out);
	etl_changes_encode(&out, changes);
	return etl_bytes_of(&out);
}

List *
etl_changes_decode(EtlBytes bytes)
{
	List *changes = NIL;

	if (etl_get_uint(&bytes, PG_UINT64_MAX) != CHANGES_VERSION)
		etl_report_damage("The changes have a format version that this release does not know.");
	for (int left = etl_get_count(&bytes); left > 0; left--)
	{
		EtlChange *change = palloc(sizeof(EtlChange));
		uint64 flags;

		CHECK_FOR_INTERRUPTS();
		change->kind = (EtlChangeKind) etl_get_uint(&bytes, ETL_CHANGE_KINDS - 1);
		change->impact = (EtlImpact) etl_get_uint(&bytes, ETL_BREAKING);
		change->risks = (uint32) etl_get_uint(&bytes, ETL_ALL_RISKS);
		change->path = etl_get_optional_string(&bytes);
		change->before = etl_get_optional_string(&bytes);
		change->after = etl_get_optional_string(&bytes);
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

Datum
etl_change_set_datum(const EtlChangeSet *set)
{
	StringInfoData out;

	etl_begin_stored_value(&out, &set->baseline, &set->candidate);
	etl_put_optional_string(&out, set->subject);
	etl_changes_encode(&out, set->changes);
	return etl_end_stored_value(&out);
}

EtlChangeSet *
etl_change_set_from_bytes(EtlBytes bytes)
{
	EtlChangeSet *set = palloc(sizeof(EtlChangeSet));

	etl_open_stored_value(&bytes, &set->baseline, &set->candidate);
	set->subject = etl_get_optional_string(&bytes);
	set->changes = etl_changes_decode(bytes);
	return set;
}

EtlChangeSet *
etl_change_set_from_datum(Datum datum)
{
	return etl_change_set_from_bytes(etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(datum)));
}
