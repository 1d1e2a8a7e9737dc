/*
 * Changes between two shapes, and the set of them that is a change_set.
 *
 * A change holds its two sides as typed values.  Code decides by those values and by the
 * categories of the kind; it never parses what is displayed, nor relies on the order of the kinds.
 */
#ifndef ETL_CHANGE_H
#define ETL_CHANGE_H

#include "model/observation.h"
#include "model/value.h"

typedef enum EtlChangeKind
{
#define ETL_CHANGE_KIND(symbol, ...) symbol,
#include "model/change_kinds.h"
#undef ETL_CHANGE_KIND
} EtlChangeKind;

/* What kinds of change have in common.  Test these bits with etl_kind_is(). */
typedef enum EtlChangeCategory
{
	ETL_KIND_VACATES_SUBJECT = 1 << 0, /* the subject is no longer under its name */
	ETL_KIND_VACATES_PATH = 1 << 1,	   /* the field is no longer at its path */
	ETL_KIND_NEW_PATH = 1 << 2,		   /* the field lives on, at the path in "after" */
	ETL_KIND_RENAME = 1 << 3,		   /* only a name changed, which PostgreSQL's views follow */
	ETL_KIND_NEW_VALUES = 1 << 4,	   /* the path holds values that it did not hold before */
	ETL_KIND_TYPE = 1 << 5,			   /* the field's logical type changed, or may have */
	ETL_KIND_OTHER_TYPE = 1 << 6,	   /* it is known to have changed, and not only in labels */
	ETL_KIND_CONSTRAINT = 1 << 7,	   /* a constraint, key, partition key or replica identity */
	ETL_KIND_ROW_RULE = 1 << 8,		   /* of those, a constraint or the primary key */
	ETL_KIND_ENDS_RULE = 1 << 9,	   /* the rule in "before" is no longer enforced */
	ETL_KIND_ADAPTABLE = 1 << 10	   /* a view could keep it from the field's readers */
} EtlChangeCategory;

/* Mildest first.  The numbers of impacts and risks are stored. */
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
	ETL_RISK_ACCESS_WIDENED = 1 << 4,
	ETL_RISK_ACCESS_NARROWED = 1 << 5,
	ETL_ALL_RISKS = (1 << 6) - 1
};

extern const EtlVocabulary etl_change_kinds;
extern const EtlVocabulary etl_impacts;
extern const EtlVocabulary etl_risks;

/*
 * The note of a representation_changed that is no more than that because a source cannot state the
 * matter.  Stored changes are recognized by it, so its words must stay.
 */
#define ETL_UNSTATED_NOTE "One side does not state this."

typedef struct EtlChange
{
	EtlChangeKind kind;
	EtlImpact impact;
	bool breaks_readers;
	bool breaks_writers;
	uint32 risks;
	EtlConfidence confidence;
	const char *path; /* NULL for the subject as a whole; the old one after a rename or move */
	const EtlValue *before; /* NULL if that side has nothing */
	const EtlValue *after;
	const char *note;
} EtlChange;

typedef struct EtlChangeSet
{
	const char *subject; /* may be NULL */

	/* Fingerprints; all zeros for a side on which the subject does not exist. */
	EtlHash baseline;
	EtlHash candidate;
	List *changes;

	/* It was read in version 1, whose sides are only spellings, and is written in it again. */
	bool is_version_1;
} EtlChangeSet;

/* change.c */
extern bool etl_kind_is(EtlChangeKind kind, uint32 categories);
extern EtlChange *etl_change_create(EtlChangeKind kind, const char *path, const EtlValue *before,
									const EtlValue *after);
extern EtlChange *etl_subject_change(EtlChangeKind kind, const char *before, const char *after);
extern const EtlValue *etl_side_from_spelling(EtlChangeKind kind, const char *spelling);
extern void etl_change_set_impact(EtlChange *change, EtlImpact impact);
extern const char *etl_change_remediation(const EtlChange *change);
extern char *etl_change_line(const EtlChange *change, const char *(*side_text)(const EtlValue *) );
extern char *etl_change_spelling(const EtlChange *change);
extern EtlImpact etl_overall_impact_of(const List *changes);

extern void etl_change_put_identity(StringInfo out, const EtlChange *change);
extern void etl_changes_encode(StringInfo out, const List *changes);
extern EtlBytes etl_changes_bytes(const List *changes);
extern List *etl_changes_decode(EtlBytes bytes);

extern EtlHash etl_change_set_fingerprint(const EtlChangeSet *set);
extern Datum etl_change_set_datum(const EtlChangeSet *set);
extern EtlChangeSet *etl_change_set_from_datum(Datum datum);
extern EtlChangeSet *etl_change_set_from_bytes(EtlBytes bytes);

#define ETL_GETARG_CHANGE_SET(n) etl_change_set_from_datum(PG_GETARG_DATUM(n))

/* change_json.c */
extern char *etl_change_set_json(const EtlChangeSet *set);
extern EtlChangeSet *etl_change_set_from_json(const EtlJson *json);

/* wording.c */
extern char *etl_change_summary(const EtlChange *change);

#endif
