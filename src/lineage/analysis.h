/* From a change and the evidence to the consumers that it reaches. */
#ifndef ETL_ANALYSIS_H
#define ETL_ANALYSIS_H

#include "lineage/graph.h"
#include "lineage/impact.h"

/* The uses that have been looked up so far, of every provider. */
typedef struct EtlGraph
{
	const char *subject;
	Snapshot catalog;
	Snapshot loaded;
	MemoryContext memory;
	EtlMap *uses;
} EtlGraph;

/* Sorted, and read once. */
extern const List *etl_graph_uses(EtlGraph *graph, const char *dataset);

/* One or more EtlConsequence for each consumer that reads the subject, or something that is
 * affected. */
extern List *etl_analyze(EtlGraph *graph, const EtlFinding *finding);

#endif
