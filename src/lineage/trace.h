/*
 * Follows one relation's columns, or one function's result, through a stored query tree.
 *
 * It opens no user's relation and runs nothing.  It may report a flow that never changes a
 * value, but leaves out none that can.
 */
#ifndef ETL_TRACE_H
#define ETL_TRACE_H

#include "lineage/graph.h"
#include "nodes/parsenodes.h"
#include "utils/snapshot.h"

/* What is followed. */
typedef struct EtlTraced
{
	Oid relid; /* at most one of these two is valid */
	Oid function;
	List *columns; /* the relation's, as etl_lookup_columns() gives them */
	Snapshot snapshot;
} EtlTraced;

extern void etl_trace_view(const EtlTraced *traced, Query *query, EtlUse *use);
extern List *etl_trace_fields(const EtlTraced *traced, Node *tree, Oid relid);

#endif
