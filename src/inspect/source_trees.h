/*
 * The trees in a source's catalogs: its defaults, checks, views and the like.
 *
 * Their stored form belongs to one major version, so they come as SQL and are parsed here.  Nothing
 * is planned or run.  A tree's text is a hash of the source's own tree, and then either a space and
 * the SQL, or "!" and why there is none.  The empty tree "<>" comes as it is.
 *
 * A tree that cannot be made is stored as one that cannot be read.  So exactly the subjects that
 * depend on it fail to be inspected.
 */
#ifndef ETL_INSPECT_SOURCE_TREES_H
#define ETL_INSPECT_SOURCE_TREES_H

#include "access/htup.h"
#include "nodes/pg_list.h"

/* What the error of reading a tree that could not be made contains. */
#define ETL_UNREAD_TREE_MARK "UNREAD"

/* A catalog's row as it was inserted, with stand-ins for its trees. */
typedef struct EtlRowWithTrees
{
	Oid catalog;
	HeapTuple tuple;
	const char **trees; /* a text or NULL for each column */
} EtlRowWithTrees;

extern const char *etl_tree_until_parsed(const char *column);
extern List *etl_parse_source_trees(const List *rows);

#endif
