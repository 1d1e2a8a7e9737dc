/* What the commit asks of sinks. */
#ifndef ETL_SINK_CLEARANCE_H
#define ETL_SINK_CLEARANCE_H

#include "policy/policy.h"

/*
 * Whether the table went from one digest to the other by nothing but this
 * transaction's sink decisions, each by a role that could have approved it,
 * and the safe changes that came with them.
 */
extern bool etl_sink_decided(const char *sink, const EtlHash *before, const EtlHash *after,
							 const EtlPolicy *policy);

#endif
