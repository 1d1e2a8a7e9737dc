/* Which field of one shape is which field of another. */
#ifndef ETL_MATCH_H
#define ETL_MATCH_H

#include "model/shape.h"

typedef enum EtlIdentityBasis
{
	ETL_BY_NAME_ONLY,
	ETL_BY_SOURCE_ID,
	ETL_BY_HISTORY_ID
} EtlIdentityBasis;

typedef struct EtlMatch
{
	const EtlShape *before;
	const EtlShape *after;
	EtlIdentityBasis basis;
	const EtlField **successors;   /* by index in "before" */
	const EtlField **predecessors; /* by index in "after" */
} EtlMatch;

/* By name first; then by id or alias among siblings; then by id anywhere. */
extern EtlMatch *etl_match_shapes(const EtlShape *before, const EtlShape *after);

/* NULL for a field that has no counterpart.  The roots always correspond. */
static inline const EtlField *
etl_successor(const EtlMatch *match, const EtlField *field)
{
	return field->parent == NULL ? &match->after->root : match->successors[field->index];
}

static inline const EtlField *
etl_predecessor(const EtlMatch *match, const EtlField *field)
{
	return field->parent == NULL ? &match->before->root : match->predecessors[field->index];
}

/* Whether the ids of the two fields can tell if they are the same field. */
extern bool etl_ids_comparable(const EtlMatch *match, const EtlField *a, const EtlField *b);

/* Whether a matched field is known to hold other values than it did. */
extern bool etl_field_replaced(const EtlMatch *match, const EtlField *a, const EtlField *b);

/*
 * Gives a freshly inspected shape its history ids.  If it has the source scope
 * of "previous", which may be NULL, it continues that one's history.
 */
extern void etl_continue_history(const EtlShape *previous, EtlShape *shape);

#endif
