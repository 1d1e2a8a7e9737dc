/*
 * Stored expressions as text that survives a dump and a restore.
 *
 * A restore parses the printed text again, and that gives another tree in two
 * cases: nested AND or OR is flattened, and a cast of ARRAY[...] moves to its
 * elements.  We do both beforehand.  Columns become parameters, which also lets
 * the server print the tree without opening the relation.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

EtlText
etl_text_begin(EtlInspection *inspection)
{
	EtlText text = {.inspection = inspection};

	initStringInfo(&text.logical);
	initStringInfo(&text.printed);
	return text;
}

void
etl_text_add(EtlText *text, const char *words)
{
	appendStringInfoString(&text->logical, words);
	appendStringInfoString(&text->printed, words);
}

static int
placeholder(EtlText *text, EtlField *field)
{
	ListCell *cell;

	if (field == NULL)
		elog(ERROR, "expression of %s uses a column that it lacks",
			 text->inspection->relation->subject);
	foreach(cell, text->fields)
	{
		if (lfirst(cell) == field)
			return foreach_current_index(cell) + 1;
	}
	text->fields = lappend(text->fields, field);
	return list_length(text->fields);
}

void
etl_text_add_column(EtlText *text, AttrNumber attnum)
{
	etl_text_add(text, psprintf("$%d", placeholder(text, etl_column(text->inspection, attnum))));
}

static Node *
parameter_for(EtlText *text, EtlField *field, Node *original)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = placeholder(text, field);
	parameter->paramtype = exprType(original);
	parameter->paramtypmod = exprTypmod(original);
	parameter->paramcollid = exprCollation(original);
	return (Node *) parameter;
}

/* A system column or the whole row is no field, so it prints as a quoted word. */
static Node *
stand_in_for(const Var *var)
{
	const char *word =
		var->varattno == 0 ? "*" : NameStr(SystemAttributeDefinition(var->varattno)->attname);

	return (Node *) makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(word), false, false);
}

static Node *
flatten(BoolExpr *expression)
{
	List *arguments = NIL;
	ListCell *cell;

	if (expression->boolop == NOT_EXPR)
		return (Node *) expression;
	foreach(cell, expression->args)
	{
		BoolExpr *inner = lfirst(cell);

		if (IsA(inner, BoolExpr) && inner->boolop == expression->boolop)
			arguments = list_concat(arguments, inner->args);
		else
			arguments = lappend(arguments, inner);
	}
	expression->args = arguments;
	return (Node *) expression;
}

static Node *
put_element(Node *node, void *element)
{
	if (node != NULL && IsA(node, CaseTestExpr))
		return element;
	return expression_tree_mutator(node, put_element, element);
}

static Node *
cast_elements(ArrayCoerceExpr *cast)
{
	ArrayExpr *array = (ArrayExpr *) cast->arg;
	ListCell *cell;

	if (!IsA(array, ArrayExpr) || array->multidims)
		return (Node *) cast;
	foreach(cell, array->elements)
		lfirst(cell) = put_element((Node *) cast->elemexpr, lfirst(cell));
	array->array_typeid = cast->resulttype;
	array->element_typeid = exprType((Node *) cast->elemexpr);
	return (Node *) array;
}

static Node *
as_restored(Node *node)
{
	if (IsA(node, BoolExpr))
		return flatten((BoolExpr *) node);
	if (IsA(node, ArrayCoerceExpr))
		return cast_elements((ArrayCoerceExpr *) node);
	return node;
}

static Node *
normalize(Node *node, void *context)
{
	EtlText *text = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
	{
		const Var *var = (Var *) node;

		return var->varattno <= 0
				   ? stand_in_for(var)
				   : parameter_for(text, etl_column(text->inspection, var->varattno), node);
	}
	if (IsA(node, CoerceToDomainValue))
		return parameter_for(text, text->domain_value, node);

	return as_restored(expression_tree_mutator(node, normalize, context));
}

static Node *
normalize_in_query(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, normalize_in_query, context, 0);
	return as_restored(expression_tree_mutator(node, normalize_in_query, context));
}

Query *
etl_query_as_restored(Query *query)
{
	return (Query *) normalize_in_query((Node *) query, NULL);
}

void
etl_text_add_node(EtlText *text, Node *node)
{
	etl_prepare_to_print(text->inspection, node);
	node = normalize(node, text);
	appendStringInfoString(
		&text->printed,
		etl_without_own_schema(text->inspection, deparse_expression(node, NIL, false, false)));
	etl_append_logical(&text->logical, text->inspection, node);
}

/* "definition" is the catalog row that holds the expression, if it has one of its own. */
EtlExpression
etl_text_end(EtlText *text, uint64 definition_id, HeapTuple definition)
{
	EtlExpression expression = {.logical = pstrdup(text->logical.data),
								.printed = pstrdup(text->printed.data),
								.fields = text->fields,
								.definition_id = definition_id};

	expression.predates_transaction = definition != NULL &&
									  !text->inspection->in_altered_attribute &&
									  !etl_written_by_us(definition);
	pfree(text->logical.data);
	pfree(text->printed.data);
	return expression;
}

/* 52 bits, which a JSON reader that has only doubles keeps exactly. */
uint64
etl_definition_id_of_tree(const char *tree)
{
	EtlHash hash = etl_hash((EtlBytes){tree, strlen(tree)});
	uint64 id;

	memcpy(&id, hash.bytes, sizeof(id));
	return id >> 12;
}
