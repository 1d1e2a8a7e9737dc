/*
 * Stored expressions as text that survives a dump and a restore.
 *
 * A restore parses the printed text again, and that can give another tree: nested
 * AND or OR is flattened, a cast of ARRAY[...] moves to its elements, and ROW(...)
 * gets the attributes that its type has now.  We do all that beforehand.  Columns
 * become parameters, which also lets the server print the tree without opening the
 * relation.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* A tree that was appended to an expression, and its place in the logical text. */
typedef struct Part
{
	Node *tree;
	int start;
	int end;
} Part;

/* Returns an empty expression, to be appended to and then given to etl_text_end(). */
EtlText
etl_text_begin(EtlInspection *inspection)
{
	EtlText text = {.inspection = inspection};

	initStringInfo(&text.logical);
	initStringInfo(&text.printed);
	return text;
}

/* Appends the same words to the logical and the printed text. */
void
etl_text_add(EtlText *text, const char *words)
{
	appendStringInfoString(&text->logical, words);
	appendStringInfoString(&text->printed, words);
}

/* Returns the N of the $N that stands for a field, and assigns the next one on first use. */
static int
placeholder_number(EtlText *text, EtlField *field)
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

/* Appends the placeholder for a column of the inspected relation. */
void
etl_text_add_column(EtlText *text, AttrNumber attnum)
{
	etl_text_add(text,
				 psprintf("$%d", placeholder_number(text, etl_column(text->inspection, attnum))));
}

/* Returns a Param that prints as the field's placeholder and has the type of "original". */
static Node *
parameter_for(EtlText *text, EtlField *field, Node *original)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = placeholder_number(text, field);
	parameter->paramtype = exprType(original);
	parameter->paramtypmod = exprTypmod(original);
	parameter->paramcollid = exprCollation(original);
	return (Node *) parameter;
}

/*
 * Returns a constant that prints as the quoted name of a system column, or as '*' for the
 * whole row.  Those are not fields, so they have no placeholder.
 */
static Node *
system_column_constant(const Var *var)
{
	const char *word =
		var->varattno == 0 ? "*" : NameStr(SystemAttributeDefinition(var->varattno)->attname);

	return (Node *) makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(word), false, false);
}

/* Turns (a AND b) AND c into one AND of three arguments, in place, and likewise for OR. */
static Node *
flatten_and_or(BoolExpr *expression)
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

/* Copies an array cast's per-element expression, with "element" as its input. */
static Node *
substitute_element(Node *node, void *element)
{
	if (node != NULL && IsA(node, CaseTestExpr))
		return element;
	return expression_tree_mutator(node, substitute_element, element);
}

/* Turns ARRAY[a, b]::t[] into ARRAY[a::t, b::t]. Any other array cast is returned unchanged. */
static Node *
cast_elements(ArrayCoerceExpr *cast)
{
	ArrayExpr *array = (ArrayExpr *) cast->arg;
	ListCell *cell;

	if (!IsA(array, ArrayExpr) || array->multidims)
		return (Node *) cast;
	foreach(cell, array->elements)
		lfirst(cell) = substitute_element((Node *) cast->elemexpr, lfirst(cell));
	array->array_typeid = cast->resulttype;
	array->element_typeid = exprType((Node *) cast->elemexpr);
	return (Node *) array;
}

/* Returns NULL as the parser makes it for a member of ROW(...) that stands for this attribute. */
static Node *
null_member(Form_pg_attribute attribute)
{
	Const *null = makeConst(UNKNOWNOID, -1, InvalidOid, -2, (Datum) 0, true, false);

	return coerce_to_target_type(NULL, (Node *) null, UNKNOWNOID, attribute->atttypid,
								 attribute->atttypmod, COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
}

/*
 * Returns a copy of a ROW(...) whose named type has gained or lost attributes, with
 * the members that the type has now.  The place of a dropped attribute holds a null pointer,
 * because the server prints by position.  Any other node is returned as it is.
 */
static Node *
with_present_attributes(Node *node)
{
	const RowExpr *row = (RowExpr *) node;
	Form_pg_attribute attribute;
	List *members = NIL;
	bool is_stale = false;
	RowExpr *copy;
	EtlScan scan;

	if (!IsA(node, RowExpr) || row->row_typeid == RECORDOID)
		return node;
	scan = etl_scan_attributes(etl_members_relation(row->row_typeid), NULL);
	while ((attribute = etl_scan_next(&scan)) != NULL)
	{
		int position = list_length(members);
		Node *stored = position < list_length(row->args) ? list_nth(row->args, position) : NULL;

		if (attribute->attisdropped)
			members = lappend(members, NULL);
		else
			members = lappend(members, stored != NULL ? stored : null_member(attribute));
		is_stale |= llast(members) != stored;
	}
	if (!is_stale)
		return node;
	copy = makeNode(RowExpr);
	*copy = *row;
	copy->args = members;
	return (Node *) copy;
}

/* Rewrites one node as parsing its printed text would.  Its children must be rewritten already. */
static Node *
as_restored(Node *node)
{
	if (IsA(node, BoolExpr))
		return flatten_and_or((BoolExpr *) node);
	if (IsA(node, ArrayCoerceExpr))
		return cast_elements((ArrayCoerceExpr *) node);
	return node;
}

/*
 * Copies an expression with as_restored() applied throughout, and with parameters in place
 * of columns and of a domain's VALUE.  "context" is the EtlText.
 */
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
				   ? system_column_constant(var)
				   : parameter_for(text, etl_column(text->inspection, var->varattno), node);
	}
	if (IsA(node, CoerceToDomainValue))
		return parameter_for(text, text->domain_value, node);
	if (!text->is_former)
	{
		Node *present = with_present_attributes(node);

		text->has_stale_row |= present != node;
		node = present;
	}
	return as_restored(expression_tree_mutator(node, normalize, context));
}

/* Copies a query tree with as_restored() applied throughout.  Columns stay as they are. */
static Node *
normalize_in_query(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, normalize_in_query, context, 0);
	return as_restored(
		expression_tree_mutator(with_present_attributes(node), normalize_in_query, context));
}

/* Returns a copy of the query that prints the same before and after a dump and restore. */
Query *
etl_query_as_restored(Query *query)
{
	return (Query *) normalize_in_query((Node *) query, NULL);
}

static void
print_normalized(EtlText *text, Node *node)
{
	appendStringInfoString(
		&text->printed,
		etl_without_own_schema(text->inspection, deparse_expression(node, NIL, false, false)));
	etl_append_logical(&text->logical, text->inspection, node);
}

/* Appends an expression tree to both texts.  It can raise ERRCODE_ETL_BUSY. */
void
etl_text_add_node(EtlText *text, Node *node)
{
	Part *part = palloc(sizeof(Part));

	*part = (Part){node, text->logical.len};
	etl_print(text, print_normalized, normalize(node, text));
	part->end = text->logical.len;
	text->parts = lappend(text->parts, part);
}

/* Appends a stretch of another expression's logical text, with its placeholders numbered anew. */
static void
copy_logical(EtlText *to, const EtlText *from, int start, int end)
{
	const char *rest = pnstrdup(from->logical.data + start, end - start);
	int number;

	while ((number = etl_copy_to_placeholder(&to->logical, &rest, list_length(from->fields))) > 0)
		appendStringInfo(&to->logical, "$%d",
						 placeholder_number(to, list_nth(from->fields, number - 1)));
}

/*
 * Returns the logical text and the fields that release 0.1.0 recorded for an expression with a
 * stale ROW(...), or NULL if they cannot be printed now.
 */
static EtlExpression *
former_wording(const EtlText *text)
{
	EtlText former = etl_text_begin(text->inspection);
	EtlExpression *expression;
	int copied = 0;
	ListCell *cell;

	former.is_former = true;
	former.domain_value = text->domain_value;
	if (text->domain_value != NULL)
		former.fields = list_make1(text->domain_value);
	foreach(cell, text->parts)
	{
		const Part *part = lfirst(cell);

		copy_logical(&former, text, copied, part->start);
		etl_text_add_node(&former, part->tree);
		copied = part->end;
	}
	copy_logical(&former, text, copied, text->logical.len);
	expression = etl_expression(former.logical.data, former.logical.data);
	expression->fields = former.fields;
	return former.is_unprinted ? NULL : expression;
}

/*
 * Returns the finished expression, and frees the buffers of "text".  "definition_id" stays
 * the same for as long as the definition does, whatever is renamed.  "definition" is the
 * catalog row that holds the expression, or NULL; it tells whether the expression is older
 * than this transaction.
 */
EtlExpression
etl_text_end(EtlText *text, uint64 definition_id, HeapTuple definition)
{
	EtlExpression expression = {.logical = pstrdup(text->logical.data),
								.printed = pstrdup(text->printed.data),
								.fields = text->fields,
								.definition_id = definition_id,
								.is_unprinted = text->is_unprinted};

	if (text->has_stale_row && !text->is_unprinted)
		expression.former = former_wording(text);
	expression.predates_transaction = definition != NULL &&
									  !text->inspection->in_altered_attribute &&
									  !etl_written_by_us(definition);
	pfree(text->logical.data);
	pfree(text->printed.data);
	return expression;
}

/*
 * Returns what identifies a stored tree, which may be NULL.  That is its text, unless it is a
 * source's: then it was parsed from today's names, and ends in a hash of the source's own tree.
 */
const char *
etl_tree_identity(const char *tree)
{
	if (tree == NULL)
		return "";
	return etl_source_identity != NULL && strchr(tree, ' ') != NULL ? strrchr(tree, ' ') : tree;
}

/*
 * Returns a definition id for something that keeps its OID when it is replaced, such as a
 * view's query.  It is 52 bits of the tree's hash, which a JSON reader that has only
 * doubles keeps exactly.
 */
uint64
etl_definition_id_of_tree(const char *tree)
{
	EtlHash hash = etl_hash((EtlBytes){tree, strlen(tree)});
	uint64 id;

	memcpy(&id, hash.bytes, sizeof(id));
	return id >> 12;
}
