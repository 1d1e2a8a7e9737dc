/*
 * Defaults and generation rules.
 *
 * Most are constants or calls such as now(), and reading and printing those is a
 * third of an inspection.  A tree that mentions no column and nothing that a user
 * made always prints the same, so each connection remembers some.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "model/map.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define MAX_REMEMBERED_BYTES ((Size) 256 * 1024)

static MemoryContext memory;
static EtlMap *remembered;

static bool
is_users(Oid object, void *context)
{
	return object >= FirstNormalObjectId;
}

/* A constant of a type such as regclass prints the name of an object. */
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

static bool
can_print_otherwise(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, can_print_otherwise, context);
	if (!IsA(node, Const) && !IsA(node, FuncExpr) && !IsA(node, RelabelType) &&
		!IsA(node, SQLValueFunction))
		return true;
	return is_users(exprType(node), NULL) || check_functions_in_node(node, is_users, NULL) ||
		   (IsA(node, Const) && !is_plain_constant((Const *) node)) ||
		   expression_tree_walker(node, can_print_otherwise, context);
}

static void
remember(const char *tree, const EtlText *text)
{
	MemoryContext outer;
	EtlExpression *expression;

	if (memory == NULL)
		memory =
			AllocSetContextCreate(CacheMemoryContext, "etlantic defaults", ALLOCSET_SMALL_SIZES);
	if (MemoryContextMemAllocated(memory, false) > MAX_REMEMBERED_BYTES)
	{
		remembered = NULL;
		MemoryContextReset(memory);
	}
	outer = MemoryContextSwitchTo(memory);
	if (remembered == NULL)
		remembered = etl_map_create(16);
	expression = etl_expression(pstrdup(text->logical.data), pstrdup(text->printed.data));
	*etl_map_slot(remembered, pstrdup(tree)) = expression;
	MemoryContextSwitchTo(outer);
}

EtlExpression *
etl_inspect_default(EtlInspection *inspection, const char *tree, uint64 definition_id,
					HeapTuple definition)
{
	const EtlExpression *known = remembered != NULL ? etl_map_get(remembered, tree) : NULL;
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
		if (!can_print_otherwise(node, NULL))
			remember(tree, &text);
	}
	expression = palloc(sizeof(EtlExpression));
	*expression = etl_text_end(&text, definition_id, definition);
	return expression;
}
