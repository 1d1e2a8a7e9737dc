/*
 * The evidence that every provider gives: which consumer reads which dataset,
 * and which of its outputs each field flows into.  Nothing here judges.
 *
 * A dataset is anything that can be read.  Its key is a subject where it has
 * one, and else starts with a character that no subject starts with.
 */
#ifndef ETL_GRAPH_H
#define ETL_GRAPH_H

#include "model/bytes.h"
#include "model/map.h"
#include "model/names.h"
#include "model/vocabulary.h"

#define ETL_PRIVATE_KEY '#'	 /* known to one loaded source only */
#define ETL_FUNCTION_KEY '@' /* followed by the function's OID */

/* Neither can be a path, which would quote the first and is never empty. */
#define ETL_EVERY "*"
#define ETL_NONE ""

typedef struct EtlFlow
{
	const char *field;	/* a path; ETL_EVERY for whole rows; ETL_NONE for which rows there are */
	const char *output; /* a path; ETL_EVERY; or ETL_NONE if the field is named but not used */
} EtlFlow;

typedef enum EtlBasis
{
	ETL_BY_COLUMN,	  /* the flows are all that it reads */
	ETL_BY_DATASET,	  /* it reads the dataset; which fields is not known */
	ETL_OPAQUE,		  /* beyond the flows, it may or may not read the dataset */
	ETL_SYMLINK,	  /* no consumer: "writes" is another name of the dataset */
	ETL_MAYBE_SYMLINK /* the same, but it may also be another dataset */
} EtlBasis;

extern const EtlVocabulary etl_bases;

/* One consumer's use of one dataset. */
typedef struct EtlUse
{
	const char *dataset;
	const char *consumer;
	const char *kind;
	const char *owner;	/* may be NULL */
	const char *source; /* NULL for the catalog */
	const char *writes; /* the dataset that the outputs make up; NULL if nothing can read them */
	const char *note;	/* a sentence that explains the evidence; may be NULL */
	EtlBasis basis;
	List *flows;
	List *columns;	  /* every output, where they are known */
	uint64 written;	  /* etl_write_order() of the row that says so */
	bool reads_child; /* and not the dataset itself: one of its partitions or heirs */

	/* Loaded evidence never sets these. */
	bool follows_renames; /* it is bound to the relation and its columns, not to their names */
	bool is_part;		  /* it belongs to the dataset, as a constraint does */
	bool is_parent;		  /* the dataset inherits from it, or is its partition */
	bool is_gone;		  /* this transaction dropped it */
	bool is_stranded;	  /* it stays with a relation whose name another has taken */
} EtlUse;

extern void etl_use_add_flow(EtlUse *use, const char *field, const char *output);

/* Orders a list of uses in the same way on every server. */
extern void etl_uses_sort(List *uses);

static inline bool
etl_dataset_is_subject(const char *dataset)
{
	return dataset[0] != ETL_PRIVATE_KEY && dataset[0] != ETL_FUNCTION_KEY;
}

static inline bool
etl_use_is_symlink(const EtlUse *use)
{
	return use->basis == ETL_SYMLINK || use->basis == ETL_MAYBE_SYMLINK;
}

/*
 * Whether two paths are the same, or one lies inside the other.  Other tools
 * spell names freely, so "loosely" ignores case, quotes and brackets.
 */
extern bool etl_paths_overlap(const char *a, const char *b, bool loosely);

#endif
