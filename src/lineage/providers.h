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
	const char *subject;	/* the one that changed */
	Snapshot catalog;		/* for reading the system catalogs */
	Snapshot loaded;		/* for reading lineage_uses */
	MemoryContext memory;	/* holds the uses */
	EtlMap *uses;			/* from a dataset's key to a List ** of EtlUse */
	EtlIdMap *flow_indexes; /* by the address of the use */

	bool is_of_object; /* the subject is a function, sequence or type */

	/* A plan's results are stored at commit, so their number is kept in bounds. */
	struct EtlPlanWork *work; /* NULL if all results are wanted */
	bool was_cut_short;		  /* something was left to another subject's results */
} EtlGraph;

/* What the assessments of one plan have done so far. */
typedef struct EtlPlanWork
{
	MemoryContext memory;
	EtlMap *followed;	  /* for each effect on a view, the subject that first followed it */
	int64 repeats;		  /* how often another followed one again */
	int64 column_results; /* how many results were for single columns */
	bool found_unknown;	  /* some finding has an unknown dependency */
} EtlPlanWork;

extern const EtlFlowIndex *etl_graph_flow_index(EtlGraph *graph, const EtlUse *use);
extern bool etl_graph_is_brief(const EtlGraph *graph);
extern bool etl_graph_should_follow(EtlGraph *graph, const char *effect);

extern const List *etl_graph_uses(EtlGraph *graph, const char *dataset);
extern bool etl_graph_has_consumers(EtlGraph *graph);

#endif
