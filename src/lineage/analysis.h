/*
 * Follows one change through the lineage graph, to find what it means for each consumer.
 *
 * It reads only through the graph, and leaves the finding as it is.
 */
#ifndef ETL_ANALYSIS_H
#define ETL_ANALYSIS_H

#include "lineage/impact.h"
#include "lineage/providers.h"

extern List *etl_analyze(EtlGraph *graph, const EtlFinding *finding);

#endif
