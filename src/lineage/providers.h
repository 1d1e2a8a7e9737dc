/*
 * The lineage graph around one subject, joined from its three providers: the catalogs,
 * the loaded sources, and the quality rules of contracts.
 *
 * The uses of a dataset are read when they are first asked for, and then stay as they
 * are for the life of the graph.
 */
#ifndef ETL_LINEAGE_PROVIDERS_H
#define ETL_LINEAGE_PROVIDERS_H

#include "lineage/graph.h"
#include "utils/snapshot.h"

typedef struct EtlGraph
{
	const char *subject;  /* the one that changed */
	Snapshot catalog;	  /* for reading the system catalogs */
	Snapshot loaded;	  /* for reading lineage_uses */
	MemoryContext memory; /* holds the uses */
	EtlMap *uses;		  /* from a dataset's key to a List ** of EtlUse */
} EtlGraph;

extern const List *etl_graph_uses(EtlGraph *graph, const char *dataset);
extern bool etl_graph_has_consumers(EtlGraph *graph);

#endif
