/* Follows one relation's columns, or one function's result, through a stored query tree. */
#ifndef ETL_TRACE_H
#define ETL_TRACE_H

#include "lineage/graph.h"
#include "nodes/parsenodes.h"
#include "utils/snapshot.h"

/* What is followed. */
typedef struct EtlTraced
{
	Oid relid; /* one of these two is valid */
	Oid function;
	List *columns; /* the relation's, as etl_lookup_columns() gives them */
	Snapshot snapshot;
} EtlTraced;

/* Adds the flows into a view's outputs, whose paths are use->columns. */
extern void etl_trace_view(const EtlTraced *traced, Query *query, EtlUse *use);

/*
 * The fields that an expression, a statement or a list of them reads; ETL_EVERY
 * if it reads whole rows.  Columns outside any query belong to "relid".
 */
extern List *etl_trace_fields(const EtlTraced *traced, Node *tree, Oid relid);

#endif
