/*
 * Defaults and the expressions of generated columns.
 *
 * Most are constants or calls such as now(), and reading and printing those is a third of
 * an inspection.  A tree that mentions no column and nothing that a user made always
 * prints the same, so each connection caches its text, keyed by the stored tree.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "model/map.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define MAX_CACHE_BYTES ((Size) 256 * 1024)

static MemoryContext cache_context;
static EtlMap *cache;

static bool
is_user_object(Oid object, void *context)
{
	return object >= FirstNormalObjectId;
}

/*
 * Returns true if the constant's text depends on its value alone.  That is not so for a
 * type such as regclass, which prints the name of an object.
 */
static bool
is_plain_constant(const Const *constant)
{
	Oid element = get_element_type(constant->consttype);
	char category;
	bool preferred;

	get_type_category_preferred(OidIsValid(element) ? element : constant->consttype, &category,
								&preferred);
	return constant->consttype == NUMERICOID || constant->consttype == JSONBOID ||
		   constant->consttype == INT2OID || constant->consttype == INT4OID ||
		   constant->consttype == INT8OID || category == TYPCATEGORY_STRING ||
		   category == TYPCATEGORY_BOOLEAN || category == TYPCATEGORY_DATETIME ||
		   category == TYPCATEGORY_TIMESPAN;
}

/*
 * Returns true unless the tree has only built-in functions, types and plain constants, so
 * that its text can be cached.
 */
static bool
text_can_change(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, text_can_change, context);
	if (!IsA(node, Const) && !IsA(node, FuncExpr) && !IsA(node, RelabelType) &&
		!IsA(node, SQLValueFunction))
		return true;
	return is_user_object(exprType(node), NULL) ||
		   check_functions_in_node(node, is_user_object, NULL) ||
		   (IsA(node, Const) && !is_plain_constant((Const *) node)) ||
		   expression_tree_walker(node, text_can_change, context);
}

/* Caches the texts of a stored tree.  A cache that is full is emptied first. */
static void
cache_default(const char *tree, const EtlText *text)
{
	MemoryContext outer;
	EtlExpression *expression;

	if (cache_context == NULL)
		cache_context =
			AllocSetContextCreate(CacheMemoryContext, "etlantic defaults", ALLOCSET_SMALL_SIZES);
	if (MemoryContextMemAllocated(cache_context, false) > MAX_CACHE_BYTES)
	{
		cache = NULL;
		MemoryContextReset(cache_context);
	}
	outer = MemoryContextSwitchTo(cache_context);
	if (cache == NULL)
		cache = etl_map_create(16);
	expression = etl_expression(pstrdup(text->logical.data), pstrdup(text->printed.data));
	*etl_map_slot(cache, pstrdup(tree)) = expression;
	MemoryContextSwitchTo(outer);
}

/*
 * Returns the expression for a stored tree, or NULL if that is just the constant NULL.
 * The last two arguments are those of etl_text_end().
 */
EtlExpression *
etl_inspect_default(EtlInspection *inspection, const char *tree, uint64 definition_id,
					HeapTuple definition)
{
	const EtlExpression *known = cache != NULL ? etl_map_get(cache, tree) : NULL;
	EtlText text = etl_text_begin(inspection);
	EtlExpression *expression;

	if (known != NULL)
	{
		appendStringInfoString(&text.logical, known->logical);
		appendStringInfoString(&text.printed, known->printed);
	}
	else
	{
		Node *node = stringToNode(tree);
		Node *bare = strip_implicit_coercions(node);

		if (IsA(bare, Const) && ((Const *) bare)->constisnull)
			return NULL;
		etl_text_add_node(&text, node);
		if (!text.is_unprinted && !text_can_change(node, NULL))
			cache_default(tree, &text);
	}
	expression = palloc(sizeof(EtlExpression));
	*expression = etl_text_end(&text, definition_id, definition);
	return expression;
}
