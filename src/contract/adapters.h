/* Adapters: views that present a subject in an older shape. */
#ifndef ETL_ADAPTERS_H
#define ETL_ADAPTERS_H

#include "policy/policy.h"

/* Whether a view could keep a change of this kind from its readers. */
static inline bool
etl_kind_is_adaptable(EtlChangeKind kind)
{
	return kind == ETL_FIELD_REMOVED || kind == ETL_FIELD_RENAMED || kind == ETL_FIELD_MOVED ||
		   (kind >= ETL_TYPE_WIDENED && kind <= ETL_ENUM_CHANGED) || kind == ETL_UNKNOWN_CHANGE;
}

/* Whether a reader of the older shape needs an adapter for the newer one. */
extern bool etl_needs_adapter(EtlObservation *older, EtlObservation *newer);

/* Sets the adapter of each finding that one absorbs.  Safe just before commit. */
extern void etl_adapters_absorb(EtlCase *matter, EtlObservation *before);

#endif
