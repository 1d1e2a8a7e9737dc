/*
 * The edges of the lineage graph, which every provider gives in the same form.
 *
 * A dataset is anything that can be read.  Its key is a subject where it has one, and
 * otherwise starts with a character that no subject starts with.  A use says that a
 * consumer reads a dataset.  Its flows say which of the consumer's outputs each field goes
 * into, and its basis says how complete they are.  The outputs may make up another
 * dataset, which is how the graph continues.
 */
#ifndef ETL_GRAPH_H
#define ETL_GRAPH_H

#include "model/bytes.h"
#include "model/map.h"
#include "model/names.h"
#include "store/lineage.h"

#define ETL_PRIVATE_KEY '#'	 /* known to one loaded source only */
#define ETL_FUNCTION_KEY '@' /* followed by the function's OID */

/* Special values in a flow.  No real path equals them: "*" would be quoted, and none is empty. */
#define ETL_EVERY "*"
#define ETL_NONE ""

/* Says that a field of the dataset goes into an output of the consumer. */
typedef struct EtlFlow
{
	const char *field;	/* a path; ETL_EVERY for whole rows; ETL_NONE for which rows there are */
	const char *output; /* a path; ETL_EVERY; or ETL_NONE if the field is named but not used */
} EtlFlow;

/* One consumer's use of one dataset. */
typedef struct EtlUse
{
	const char *dataset; /* the key of what is read */
	const char *consumer;
	const char *kind;	/* of consumer: "view", "job" and so on */
	const char *owner;	/* may be NULL */
	const char *source; /* the loaded source, "contract", or NULL for the catalog */
	const char *writes; /* the dataset that the outputs make up; NULL if nothing can read them */
	const char *note;	/* a sentence that says how the use is known; may be NULL */
	EtlBasis basis;
	List *flows;	  /* of EtlFlow */
	List *columns;	  /* the paths of all outputs, if known; NULL for a dropped one */
	uint64 written;	  /* etl_write_order() of the row that the use comes from */
	bool reads_child; /* it reads a partition or child table of the dataset */

	/* Loaded sources never set these. */
	bool follows_renames; /* it is bound to the relation and its columns, not to their names */
	bool is_part;		  /* it belongs to the dataset, as a constraint does */
	bool is_parent;		  /* the dataset inherits from it, or is its partition */
	bool is_gone;		  /* this transaction dropped it */
	bool is_stranded;	  /* it stays with a relation whose name another has taken */
} EtlUse;

extern void etl_use_add_flow(EtlUse *use, const char *field, const char *output);
extern void etl_use_set_fields(EtlUse *use, const List *paths);
extern void etl_uses_sort(List *uses);

/* Returns true if a dataset's key is a subject, and not a private key or a function's. */
static inline bool
etl_dataset_is_subject(const char *dataset)
{
	return dataset[0] != ETL_PRIVATE_KEY && dataset[0] != ETL_FUNCTION_KEY;
}

/* Returns true if the use stands for another name of the dataset, and not for a consumer. */
static inline bool
etl_use_is_symlink(const EtlUse *use)
{
	return use->basis == ETL_SYMLINK || use->basis == ETL_MAYBE_SYMLINK;
}

/* The flows of a use, by the column that each reads. */
typedef struct EtlFlowIndex
{
	const List *flows;
	EtlMap *positions;	 /* for each column's name, the list of its flows' positions */
	EtlFlow *into_every; /* the first flow into every output, or NULL */
} EtlFlowIndex;

extern EtlFlowIndex *etl_flow_index_create(const EtlUse *use);
extern List *etl_flows_near(const EtlFlowIndex *index, const List *paths);
extern bool etl_paths_overlap(const char *a, const char *b, bool loosely);

#endif
