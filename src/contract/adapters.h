/* Adapters: views that present a subject in an older shape. */
#ifndef ETL_ADAPTERS_H
#define ETL_ADAPTERS_H

#include "contract/promises.h"
#include "inspect/catalog.h"
#include "policy/policy.h"

typedef struct EtlAdapter
{
	const char *name;
	const char *presents; /* a reference */
	int32 since;		  /* the subject's latest version when it was registered */
	EtlObservation *older;
} EtlAdapter;

/* Whether a reader of the older shape needs an adapter for the newer one. */
extern bool etl_needs_adapter(EtlObservation *older, EtlObservation *newer);

/* Sets the adapter of each finding that one absorbs.  Safe just before commit. */
extern void etl_adapters_absorb(EtlEvaluation *evaluation, EtlObservation *before);

extern EtlAdapter *etl_adapter_create(const char *name, const char *presents, int32 since,
									  EtlObservation *older);
extern EtlAdapter *etl_adapter_named(const char *subject, const char *name);

/* Why a relation, which may be NULL, is no adapter whatever its shape; NULL if it can be one. */
extern const char *etl_adapter_unfitness(const EtlRelation *view, const char *subject);
extern EtlObservation *etl_observe_adapter(const EtlRelation *view);

/* The fields of the older shape that the view lacks or has with another type, as deviations. */
extern List *etl_gaps_in(EtlObservation *view, EtlObservation *older);
extern char *etl_gap_text(const EtlDeviation *gap);
extern const char *etl_gaps_text(const List *gaps);

/* Why it does not present its shape now; or NULL, and then "view" is what it shows. */
extern const char *etl_adapter_fault(const EtlAdapter *adapter, const char *subject,
									 EtlObservation **view);

#endif
