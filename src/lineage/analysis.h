/*
 * Follows one change through the lineage graph, to find what it means for each consumer.
 *
 * It reads only through the graph, and leaves the finding as it is.
 */
#ifndef ETL_ANALYSIS_H
#define ETL_ANALYSIS_H

#include "lineage/impact.h"
#include "lineage/providers.h"

/* One or more EtlConsequence for each consumer that reads the subject, or something that is
 * affected. */
extern List *etl_analyze(EtlGraph *graph, const EtlFinding *finding);

#endif
