/*
 * Adapters: views that present a subject in an older shape.
 *
 * A gap is a field of that shape which the view lacks, or has with another type.  An adapter
 * without gaps absorbs the changes that it keeps from its readers.
 */
#ifndef ETL_ADAPTERS_H
#define ETL_ADAPTERS_H

#include "contract/promises.h"
#include "inspect/catalog.h"
#include "policy/policy.h"
#include "store/adapters.h"

extern bool etl_needs_adapter(EtlObservation *older, EtlObservation *newer);
extern void etl_adapters_absorb(EtlEvaluation *evaluation, EtlObservation *before);
extern const char *etl_adapter_view_problem(const EtlRelation *view, const char *subject);
extern EtlObservation *etl_observe_adapter(const EtlRelation *view);
extern List *etl_gaps_in(EtlObservation *view, EtlObservation *older);
extern char *etl_gap_text(const EtlDeviation *gap);
extern const char *etl_gaps_text(const List *gaps);
extern const char *etl_adapter_current_problem(const EtlAdapter *adapter, const char *subject,
											   EtlObservation **view);

#endif
