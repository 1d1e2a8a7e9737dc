/* What the files that compare properties share.  Private to this folder. */
#ifndef ETL_DIFF_PROPERTIES_H
#define ETL_DIFF_PROPERTIES_H

#include "diff/state.h"
#include "model/property_forms.h"
#include "model/relation_properties.h"

/* A property in the old shape and in the new one.  One of them may be NULL. */
typedef struct EtlPropertyPair
{
	const EtlProperty *before;
	const EtlProperty *after;
} EtlPropertyPair;

/* property_pairs.c */
extern bool etl_property_ids_comparable(const EtlMatch *match);
extern bool etl_object_was_made_again(const EtlMatch *match);
extern List *etl_pair_properties(const EtlMatch *match);
extern EtlChange *etl_property_change(EtlChangeKind kind, const EtlPropertyPair *pair,
									  uint64 chosen);
extern void etl_offer_echo(EtlDiffState *state, EtlChange *change, const char *note);

/* grants.c */
extern void etl_diff_grants(EtlDiffState *state, const List *pairs);
extern void etl_diff_owners_privileges(EtlDiffState *state, const EtlPropertyPair *pair);

/* access.c */
extern void etl_classify_access(const EtlMatch *match, const EtlPropertyPair *pair,
								EtlChange *change);
extern void etl_diff_kind(EtlDiffState *state);

/* Returns the old property of a pair, or the new one if there is no old. */
static inline const EtlProperty *
etl_either_property(const EtlPropertyPair *pair)
{
	return pair->before != NULL ? pair->before : pair->after;
}

#endif
