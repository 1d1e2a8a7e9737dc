/* The keywords of JSON Schema that limit a value itself.  Private to this folder. */
#ifndef ETL_INCLUSION_LIMITS_H
#define ETL_INCLUSION_LIMITS_H

#include "diff/assertions.h"

/* Whether all of some values are valid.  Of several answers that must all hold, the highest wins.
 */
typedef enum EtlInclusion
{
	ETL_INCLUDED,
	ETL_MAYBE_INCLUDED,
	ETL_NOT_INCLUDED /* certain for a single value that is no array or object */
} EtlInclusion;

/* The values of one kind that a conjunction allows, or just one of them. */
typedef struct EtlValueSet
{
	const EtlAllOf *all;
	uint32 kind;
	bool is_single;
	EtlJsonValue *value;
} EtlValueSet;

extern long double etl_size_limit(const EtlValueSet *set, const char *keyword);
extern bool etl_set_requires(EtlSchemaPair *pair, const EtlValueSet *set, EtlJsonValue *name);
extern EtlInclusion etl_within_limit(EtlSchemaPair *pair, const EtlValueSet *set,
									 const char *keyword, EtlJsonValue *limit);

#endif
