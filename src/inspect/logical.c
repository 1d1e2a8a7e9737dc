/*
 * The logical text of an expression: what it means, for the fingerprint.
 *
 * Each node is written as "operation(arguments)".  The text leaves out the names of users'
 * types and of sequences, and the casts that only follow from a column's type, so that
 * widening a column does not also change its checks.  It does not tell implicit casts from
 * explicit ones, because a restore turns the former into the latter.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

typedef struct Printer
{
	StringInfo out;
	const EtlInspection *inspection;
	bool in_comparison;
} Printer;

static bool print_node(Node *node, void *context);

/* Returns the value that a cast converts, or NULL if the node is not a cast. */
static Node *
cast_input(Node *node)
{
	switch (nodeTag(node))
	{
		case T_RelabelType:
			return (Node *) ((RelabelType *) node)->arg;
		case T_CoerceToDomain:
			return (Node *) ((CoerceToDomain *) node)->arg;
		case T_CoerceViaIO:
			return (Node *) ((CoerceViaIO *) node)->arg;
		case T_ArrayCoerceExpr:
			return (Node *) ((ArrayCoerceExpr *) node)->arg;
		case T_ConvertRowtypeExpr:
			return (Node *) ((ConvertRowtypeExpr *) node)->arg;
		case T_FuncExpr:
		{
			const FuncExpr *call = (FuncExpr *) node;

			return call->funcformat == COERCE_EXPLICIT_CAST ||
						   call->funcformat == COERCE_IMPLICIT_CAST
					   ? linitial(call->args)
					   : NULL;
		}
		default:
			return NULL;
	}
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/*
 * Returns true for the widening casts that change no value: an integer to a wider one or
 * to numeric, and character to text or varchar.
 */
static bool
keeps_value(Oid from, Oid to)
{
	if (is_integer(from))
		return to == NUMERICOID || (is_integer(to) && get_typlen(to) > get_typlen(from));
	return from == BPCHAROID && (to == TEXTOID || to == VARCHAROID);
}

static const char *
value_text(const Const *constant)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(constant->consttype, &output, &is_varlena);
	return OidOutputFunctionCall(output, constant->constvalue);
}

/*
 * Returns true if the cast would round a number or truncate a string.  It looks at the
 * constant and does not run the cast, which could raise an error.
 */
static bool
cast_changes_constant(const Node *cast, const Const *constant)
{
	Oid to = exprType(cast);
	int32 typmod = exprTypmod(cast);

	if (constant->constisnull)
		return false;
	if ((to == VARCHAROID || to == BPCHAROID) && typmod >= 0)
		return pg_mbstrlen(value_text(constant)) > typmod - VARHDRSZ;
	if (constant->consttype != NUMERICOID || !(is_integer(to) || (to == NUMERICOID && typmod >= 0)))
		return false;
	return !DatumGetBool(DirectFunctionCall2(
		numeric_eq, constant->constvalue,
		DirectFunctionCall2(numeric_trunc, constant->constvalue,
							Int32GetDatum(is_integer(to) ? 0 : etl_numeric_scale(typmod)))));
}

/* Returns true if a cast can change the expression's result, and so belongs in the text. */
static bool
cast_matters(const Printer *printer, Node *cast, Node *input)
{
	Oid from = exprType(input);
	Oid to = exprType(cast);
	Node *core = input;

	if (IsA(cast, RelabelType) || IsA(cast, CoerceToDomain))
		return false;
	while (cast_input(core) != NULL)
		core = cast_input(core);
	if (IsA(core, Const))
		return cast_changes_constant(cast, (Const *) core);
	if (exprTypmod(cast) >= 0)
		return true;
	return !keeps_value(getBaseType(from), to) &&
		   !(printer->in_comparison && can_coerce_type(1, &from, &to, COERCION_IMPLICIT));
}

/* Returns a constant as a quoted literal without its type, or as the word NULL. */
static const char *
constant_text(const Printer *printer, const Const *constant)
{
	if (constant->constisnull)
		return "NULL";
	if (constant->consttype == BOOLOID)
		return DatumGetBool(constant->constvalue) ? "'true'" : "'false'";
	if (constant->consttype == REGCLASSOID && get_rel_name(DatumGetObjectId(constant->constvalue)))
	{
		Oid relid = DatumGetObjectId(constant->constvalue);

		return etl_literal(
			etl_logical_name(printer->inspection, get_rel_namespace(relid), get_rel_name(relid)));
	}
	return etl_literal(value_text(constant));
}

/*
 * Returns the operator's name, but "quotient" for integer division.  With the casts of the
 * operands left out, nothing else tells 1 / 2 from 1::numeric / 2.
 */
static const char *
operator_name(const OpExpr *call)
{
	const char *name = get_opname(call->opno);

	return is_integer(call->opresulttype) && etl_same_text(name, "/") ? "quotient" : name;
}

/*
 * Returns the name to write before a node's arguments.  Returns NULL for a kind of node
 * that a name and arguments do not describe fully, which the server then prints.
 */
static const char *
operation_name(const Printer *printer, Node *node)
{
	static const char *const boolean_words[] = {
		[AND_EXPR] = "and", [OR_EXPR] = "or", [NOT_EXPR] = "not"};

	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return etl_logical_name(printer->inspection,
									get_func_namespace(((FuncExpr *) node)->funcid),
									get_func_name(((FuncExpr *) node)->funcid));
		case T_OpExpr:
			return operator_name((OpExpr *) node);
		case T_ScalarArrayOpExpr:
			return psprintf("%s %s", get_opname(((ScalarArrayOpExpr *) node)->opno),
							((ScalarArrayOpExpr *) node)->useOr ? "any" : "all");
		case T_BoolExpr:
			return boolean_words[((BoolExpr *) node)->boolop];
		case T_NullTest:
			return ((NullTest *) node)->nulltesttype == IS_NULL ? "is null" : "is not null";
		case T_BooleanTest:
			return psprintf("is %d", (int) ((BooleanTest *) node)->booltesttype);
		case T_MinMaxExpr:
			return ((MinMaxExpr *) node)->op == IS_GREATEST ? "greatest" : "least";
		case T_CollateExpr:
			return psprintf("collate %s",
							etl_literal(etl_collation_name(printer->inspection,
														   ((CollateExpr *) node)->collOid)));
		case T_DistinctExpr:
			return "is distinct";
		case T_NullIfExpr:
			return "nullif";
		case T_CoalesceExpr:
			return "coalesce";
		case T_CaseExpr:
			return "case";
		case T_CaseTestExpr:
			return "case value";
		case T_ArrayExpr:
			return "array";
		case T_RowExpr:
			return "row";
		default:
			return NULL;
	}
}

/* Appends "as TYPE(input)", or only the input if the cast does not matter. */
static void
print_cast(Printer *printer, Node *cast, Node *input)
{
	Printer inner = {printer->out, printer->inspection};
	Oid type = exprType(cast);

	if (!cast_matters(printer, cast, input))
	{
		print_node(input, printer);
		return;
	}
	appendStringInfo(printer->out, "as %s(",
					 type < FirstGenbkiObjectId ? format_type_with_typemod(type, exprTypmod(cast))
												: "type");
	print_node(input, &inner);
	appendStringInfoChar(printer->out, ')');
}

/* Appends "head(arguments)".  The sequence of nextval() is left out. */
static void
print_call(Printer *printer, Node *node, const char *head)
{
	Printer inner = {printer->out, printer->inspection,
					 (IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr)) &&
						 exprType(node) == BOOLOID};

	appendStringInfo(printer->out, "%s(", head);
	if (!IsA(node, FuncExpr) || ((FuncExpr *) node)->funcid != F_NEXTVAL)
		expression_tree_walker(node, print_node, &inner);
	appendStringInfoChar(printer->out, ')');
}

/* Appends any node, after a comma if it follows another.  It is a tree walker that never stops. */
static bool
print_node(Node *node, void *context)
{
	Printer *printer = context;
	StringInfo out = printer->out;
	const char *head;

	check_stack_depth();
	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, print_node, context);
	if (out->len > 0 && strchr("( ", out->data[out->len - 1]) == NULL)
		appendStringInfoString(out, ", ");

	if (IsA(node, Const))
		appendStringInfoString(out, constant_text(printer, (Const *) node));
	else if (cast_input(node) != NULL)
		print_cast(printer, node, cast_input(node));
	else if ((head = operation_name(printer, node)) != NULL)
		print_call(printer, node, head);
	else
		appendStringInfoString(out,
							   etl_without_own_schema(printer->inspection,
													  deparse_expression(node, NIL, false, false)));
	return false;
}

/*
 * Appends the logical text of an expression whose columns are already parameters.  An
 * implicit cast at the top, to the column's own type, is left out: a dump never prints it,
 * so it stays implicit through a restore.
 */
void
etl_append_logical(StringInfo out, const EtlInspection *inspection, Node *node)
{
	Printer printer = {out, inspection};

	print_node(strip_implicit_coercions(node), &printer);
}
