/* Changes between two shapes, and the set of them that is a change_set. */
#ifndef ETL_CHANGE_H
#define ETL_CHANGE_H

#include "model/observation.h"

/* The numbers of kinds, impacts and risks are stored: add new ones at the end. */
typedef enum EtlChangeKind
{
	ETL_SUBJECT_ADDED,
	ETL_SUBJECT_REMOVED,
	ETL_SUBJECT_RENAMED,
	ETL_FIELD_ADDED,
	ETL_FIELD_REMOVED,
	ETL_FIELD_RENAMED,
	ETL_FIELD_MOVED,
	ETL_FIELD_REPLACED,
	ETL_FIELD_REORDERED,
	ETL_DEFINITION_CHANGED,
	ETL_REPRESENTATION_CHANGED,
	ETL_TYPE_WIDENED,
	ETL_TYPE_NARROWED,
	ETL_TYPE_CHANGED,
	ETL_NESTED_CHANGED,
	ETL_ENUM_CHANGED,
	ETL_NULLABILITY_CHANGED,
	ETL_DEFAULT_CHANGED,
	ETL_GENERATION_CHANGED,
	ETL_COLLATION_CHANGED,
	ETL_PARTITION_CHANGED,
	ETL_IDENTITY_CHANGED,
	ETL_CONSTRAINT_ADDED,
	ETL_CONSTRAINT_REMOVED,
	ETL_CONSTRAINT_CHANGED,
	ETL_KEY_CHANGED,
	ETL_UNKNOWN_CHANGE
} EtlChangeKind;

#define ETL_CHANGE_KINDS (ETL_UNKNOWN_CHANGE + 1)

typedef enum EtlImpact
{
	ETL_NO_IMPACT = -1, /* of a set without changes */
	ETL_INFORMATIONAL,
	ETL_COMPATIBLE,
	ETL_CONDITIONAL,
	ETL_UNKNOWN_IMPACT,
	ETL_BREAKING
} EtlImpact;

/* Bits, in the order of etl_risks. */
enum
{
	ETL_RISK_COMPATIBILITY_BREAKING = 1 << 0,
	ETL_RISK_DATA_DESTRUCTIVE = 1 << 1,
	ETL_RISK_DIRECT_RENAME = 1 << 2,
	ETL_RISK_SHADOW_CUTOVER = 1 << 3,
	ETL_ALL_RISKS = (1 << 4) - 1
};

extern const EtlVocabulary etl_change_kinds;
extern const EtlVocabulary etl_impacts;
extern const EtlVocabulary etl_risks;

typedef struct EtlChange
{
	EtlChangeKind kind;
	EtlImpact impact;
	bool breaks_readers;
	bool breaks_writers;
	uint32 risks;
	EtlConfidence confidence;
	const char *path; /* NULL for the subject as a whole; the old one after a rename or move */
	const char *before;
	const char *after;
	const char *note;
} EtlChange;

typedef struct EtlChangeSet
{
	const char *subject; /* may be NULL */

	/* Fingerprints; all zeros for a side on which the subject does not exist. */
	EtlHash baseline;
	EtlHash candidate;
	List *changes;
} EtlChangeSet;

/* A change with the impact, effects and risks that are usual for its kind. */
extern EtlChange *etl_change_create(EtlChangeKind kind, const char *path, const char *before,
									const char *after);

extern EtlChange *etl_subject_change(EtlChangeKind kind, const char *before, const char *after);

/* Also keeps the compatibility_breaking risk in step. */
extern void etl_change_set_impact(EtlChange *change, EtlImpact impact);
extern const char *etl_change_remediation(const EtlChange *change);

/* One line for a person: "type_narrowed total: int64 -> int32 (breaking)". */
extern char *etl_change_summary(const EtlChange *change);

extern EtlImpact etl_overall_impact_of(const List *changes);
extern void etl_changes_encode(StringInfo out, const List *changes);
extern EtlBytes etl_changes_bytes(const List *changes);
extern List *etl_changes_decode(EtlBytes bytes);

/* Covers the subject, both fingerprints and what each change is; not how it is worded. */
extern EtlHash etl_change_set_fingerprint(const EtlChangeSet *set);
extern void etl_change_put_identity(StringInfo out, const EtlChange *change);

/* To and from a change_set. */
extern Datum etl_change_set_datum(const EtlChangeSet *set);
extern EtlChangeSet *etl_change_set_from_datum(Datum datum);
extern EtlChangeSet *etl_change_set_from_bytes(EtlBytes bytes);

#define ETL_GETARG_CHANGE_SET(n) etl_change_set_from_datum(PG_GETARG_DATUM(n))

/* To and from canonical JSON. */
extern char *etl_change_set_json(const EtlChangeSet *set);
extern EtlChangeSet *etl_change_set_from_json(const EtlJson *json);

#endif
