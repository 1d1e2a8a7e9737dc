/*
 * Which field of one shape is which field of another.  A field has at most one counterpart, and ids
 * are used only between shapes of the same scope.
 */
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

extern EtlMatch *etl_match_shapes(const EtlShape *before, const EtlShape *after);

/*
 * Returns the new field that matches an old one, or NULL if there is none.  The roots always match.
 */
static inline const EtlField *
etl_successor(const EtlMatch *match, const EtlField *field)
{
	return field->parent == NULL ? &match->after->root : match->successors[field->index];
}

/* Returns the old field that matches a new one, or NULL if there is none. */
static inline const EtlField *
etl_predecessor(const EtlMatch *match, const EtlField *field)
{
	return field->parent == NULL ? &match->before->root : match->predecessors[field->index];
}

extern bool etl_ids_comparable(const EtlMatch *match, const EtlField *a, const EtlField *b);
extern bool etl_field_replaced(const EtlMatch *match, const EtlField *a, const EtlField *b);
extern bool etl_continue_history(const EtlShape *previous, EtlShape *shape);

#endif
