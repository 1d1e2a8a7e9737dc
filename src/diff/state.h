/* What the parts of the diff share.  Private to this folder. */
#ifndef ETL_DIFF_STATE_H
#define ETL_DIFF_STATE_H

#include "diff/diff.h"
#include "diff/resolve.h"

typedef struct EtlDiffState
{
	EtlMatch *match;
	List *changes;
	size_t path_bytes; /* the length of all their paths */

	/*
	 * A difference that is usually the echo of another change, as a view's text
	 * is of a renamed column.  It is reported only if nothing else is.
	 */
	EtlChange *echo;
} EtlDiffState;

/* state.c */
extern EtlChange *etl_diff_report(EtlDiffState *state, EtlChange *change);

/* Returns whether the sources of both shapes can state this facet. */
static inline bool
etl_diff_states(const EtlDiffState *state, EtlFacet facet)
{
	return ((state->match->before->unstated | state->match->after->unstated) & ETL_FACET(facet)) ==
		   0;
}

/* attributes.c */
extern EtlChange *etl_representation_change(const char *path, const EtlValue *before,
											const EtlValue *after, const char *note);
extern bool etl_same_fields(const EtlMatch *match, const EtlExpression *a, const EtlExpression *b);
extern bool etl_same_definition(const EtlMatch *match, const EtlExpression *a,
								const EtlExpression *b);
extern void etl_classify_unlogged(EtlChange *change);
extern void etl_diff_attributes(EtlDiffState *state, const EtlField *a, const EtlField *b);
extern void etl_diff_annotations(EtlDiffState *state, const EtlField *a, const EtlField *b);

/* format_rules.c */
extern void etl_diff_by_format_rules(EtlDiffState *state, EtlFormatRules rules);

/* diff.c */
extern List *etl_diff_shapes_by(const EtlShape *before, const EtlShape *after,
								EtlFormatRules rules);

/* constraints.c */
extern void etl_diff_constraints(EtlDiffState *state);

/* properties.c */
extern void etl_diff_properties(EtlDiffState *state);

#endif
