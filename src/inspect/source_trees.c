/* Storing the trees of a source's catalogs, in an order in which each can be parsed. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "inspect/source_parse.h"
#include "inspect/source_trees.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#define EMPTY_TREE "<>"
#define UNREAD_TREE "{" ETL_UNREAD_TREE_MARK "}"

typedef struct Tree
{
	EtlRowWithTrees *row;
	AttrNumber column;
	const char *stored;	 /* NULL until it is parsed */
	const char *problem; /* why it is not */
} Tree;

/*
 * Returns what a column holds until its tree is parsed.  The empty tree lets a relation be opened,
 * and a domain check nothing.  What the parser itself reads must be an error.
 */
const char *
etl_tree_until_parsed(const char *column)
{
	return strcmp(column, "proargdefaults") == 0 || strcmp(column, "partexprs") == 0 ? UNREAD_TREE
																					 : EMPTY_TREE;
}

/* The reader of trees ignores the source's hash after one.  etl_tree_identity() finds it there. */
static void
parse_tree(void *argument)
{
	Tree *tree = argument;
	const char *text = tree->row->trees[tree->column - 1];
	int digits = (int) strspn(text, "-0123456789");
	EtlRow row = {tree->row->catalog, tree->row->tuple, GETSTRUCT(tree->row->tuple)};

	if (text[digits] != ' ')
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("%s", text + digits + (text[digits] != '\0')));
	tree->stored =
		psprintf("%s %.*s",
				 nodeToString(etl_parse_source_sql(
					 &row, get_attname(row.class, tree->column, false), text + digits + 1)),
				 digits, text);
}

static void
try_to_parse(Tree *tree)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic tree", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const ErrorData *error = etl_try_subtransaction(parse_tree, tree);

	MemoryContextSwitchTo(outer);
	tree->stored = error == NULL ? pstrdup(tree->stored) : NULL;
	tree->problem = error == NULL ? NULL : pstrdup(error->message);
	MemoryContextDelete(scratch);
	CHECK_FOR_INTERRUPTS();
}

static void
store_tree(const Tree *tree)
{
	EtlRowWithTrees *row = tree->row;
	Relation catalog = table_open(row->catalog, RowExclusiveLock);
	Datum value = CStringGetTextDatum(tree->stored != NULL ? tree->stored : UNREAD_TREE);
	HeapTuple tuple = heap_modify_tuple_by_cols(row->tuple, RelationGetDescr(catalog), 1,
												(int[]){tree->column}, &value, (bool[]){false});

	CatalogTupleDelete(catalog, &row->tuple->t_self);
	CatalogTupleInsert(catalog, tuple);
	heap_freetuple(row->tuple);
	row->tuple = tuple;
	table_close(catalog, NoLock);
	CommandCounterIncrement();
}

/* Parses and stores trees that may need each other, and returns those that cannot be parsed. */
static List *
store_when_parsed(List *trees)
{
	int count;

	do
	{
		List *left = NIL;
		ListCell *cell;

		count = list_length(trees);
		foreach(cell, trees)
		{
			try_to_parse(lfirst(cell));
			if (((Tree *) lfirst(cell))->stored != NULL)
				store_tree(lfirst(cell));
			else
				left = lappend(left, lfirst(cell));
		}
		trees = left;
	} while (list_length(trees) < count);
	return trees;
}

/*
 * Parses and stores the trees of these rows, and returns a sentence for each that it could not
 * make.  Only the defaults of arguments and the keys of partitioning are stored before the others
 * are parsed.  In particular, reading a constant then checks no domain.
 */
List *
etl_parse_source_trees(const List *rows)
{
	List *first = NIL;
	List *others = NIL;
	List *problems = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		EtlRowWithTrees *row = lfirst(cell);

		for (int i = 0; i < HeapTupleHeaderGetNatts(row->tuple->t_data); i++)
		{
			Tree *tree;

			if (row->trees[i] == NULL || strcmp(row->trees[i], EMPTY_TREE) == 0)
				continue;
			*(tree = palloc(sizeof(Tree))) = (Tree){row, (AttrNumber) (i + 1)};
			if (strcmp(etl_tree_until_parsed(get_attname(row->catalog, tree->column, false)),
					   EMPTY_TREE) != 0)
				first = lappend(first, tree);
			else
				others = lappend(others, tree);
		}
	}
	first = store_when_parsed(first);
	foreach(cell, others)
		try_to_parse(lfirst(cell));
	foreach(cell, list_concat(first, others))
	{
		const Tree *tree = lfirst(cell);

		store_tree(tree);
		if (tree->problem != NULL)
			problems = lappend(
				problems, psprintf("In %s: %s.", get_rel_name(tree->row->catalog), tree->problem));
	}
	return problems;
}
