/*
 * Comparing a schema with a contract.  A promise is anything that the contract states, and a
 * deviation is a difference from one.  Nothing here reads a table.
 */
#ifndef ETL_PROMISES_H
#define ETL_PROMISES_H

#include "diff/match.h"
#include "model/json.h"
#include "policy/policy.h"

/* Which promise a deviation is about. */
typedef enum EtlAspect
{
	ETL_OF_SUBJECT,
	ETL_OF_PRESENCE,
	ETL_OF_TYPE,
	ETL_OF_LABELS,
	ETL_OF_NULLS,
	ETL_OF_CONSTRAINT,
	ETL_OF_ROWS,   /* what no schema can show, so no change of one is to blame */
	ETL_OF_NOTHING /* drift that no promise covers */
} EtlAspect;

typedef struct EtlDeviation
{
	EtlChange *change; /* from the contract to the schema */
	EtlVerdict verdict;
	EtlAspect aspect;
	const EtlField *promised;
	const EtlField *actual; /* for a promise that cannot be seen, the field that hides it */
	const EtlConstraint *constraint;
	List *labels; /* those outside the promised list */
} EtlDeviation;

typedef struct EtlComparison
{
	EtlMatch *match; /* NULL if the subject is absent */
	List *deviations;
	bool promises_sql; /* the contract's physical types are SQL's */
	bool is_postgresql;
	const EtlConstraint *key; /* the actual schema's, as is the next; either may be NULL */
	const EtlConstraint *partitioning;
	List **constraints; /* of the actual schema, by the index of their first field */
} EtlComparison;

/* promises.c */
extern EtlComparison *etl_compare(EtlObservation *contract, EtlObservation *actual);
extern List *etl_closed_values(const EtlComparison *comparison, const EtlField *field);
extern List *etl_promised_values(const EtlField *field);

/* deviations.c */
extern EtlVerdict etl_comparison_verdict(const EtlComparison *comparison);
extern void etl_add_deviation(EtlComparison *comparison, EtlDeviation deviation, const char *note);

/* promised_keys.c */
extern void etl_index_constraints(EtlComparison *comparison);
extern void etl_compare_constraints(EtlComparison *comparison);
extern const EtlConstraint *etl_enforcing_constraint(const EtlComparison *comparison,
													 const EtlConstraint *promised);
extern bool etl_is_unique(const EtlComparison *comparison, const EtlField *field);

/* rule_parts.c */
extern EtlJson etl_rule_member(const EtlJson *object, const char *key, json_type type);
extern const char *etl_rule_text(EtlJson json);
extern const char *etl_rule_title(const EtlJson *rule);
extern bool etl_rule_has_values(const EtlJson *rule);

/* relationships.c */
extern List *etl_promised_relationships(const EtlShape *shape);
extern const EtlConstraint *etl_foreign_key_for(const EtlComparison *comparison,
												const EtlConstraint *relationship,
												const List *fields, EtlVerdict *verdict);

/* What a field's own type, apart from labels and members, makes of a promise. */
typedef enum EtlTypeOutcome
{
	ETL_TYPE_KEPT,
	ETL_TYPE_UNSEEN,
	ETL_TYPE_HIDES_MEMBERS,
	ETL_TYPE_BROKEN
} EtlTypeOutcome;

/* promised_types.c */
extern EtlTypeOutcome etl_judge_type(const EtlField *promised, const EtlField *actual,
									 bool promises_sql);
extern bool etl_swaps_json_type(const EtlField *promised, const EtlField *actual);

/* Returns whether a type is an integer, a float or a decimal. */
static inline bool
etl_type_is_number(const EtlType *type)
{
	return type->kind >= ETL_TYPE_INT && type->kind <= ETL_TYPE_DECIMAL;
}

/* Returns whether a type is a string, padded or not. */
static inline bool
etl_type_is_text(const EtlType *type)
{
	return type->kind == ETL_TYPE_STRING || type->kind == ETL_TYPE_CHAR;
}

/*
 * Returns whether a deviation is a violation by which the subject or a field is missing, or a field
 * has another name, type or set of labels.
 */
static inline bool
etl_breaks_form(const EtlDeviation *deviation)
{
	return deviation->verdict == ETL_VIOLATED && deviation->aspect <= ETL_OF_LABELS;
}

#endif
