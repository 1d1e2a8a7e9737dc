/*
 * Follows one relation's columns, or one function's result, through a stored
 * query tree.  It opens no relation and runs nothing.
 *
 * For each query it finds the inputs that each output depends on, and those
 * that decide which rows there are, or their order.  The invariant: if an
 * input is in neither set, no value of it can change that output.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lineage/lookup.h"
#include "lineage/trace.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

/* An input is a position in Tracer.fields.  These come first, and then each column's. */
enum
{
	INPUT_ROWS, /* or the function's result */
	INPUT_WHOLE_ROW,
	INPUT_FIRST_COLUMN
};

typedef struct Tracer
{
	const EtlTraced *traced;
	List *fields;
	Bitmapset *read; /* every input that was met */
} Tracer;

/* What a query or an item of FROM depends on.  Sets are never changed once they are here. */
typedef struct Outputs
{
	int count;
	Bitmapset **columns;
	Bitmapset *rows;
	Bitmapset *others; /* for columns past "count" */
} Outputs;

typedef struct Scope
{
	Tracer *tracer;
	Query *query;
	struct Scope *outer;
	Outputs **ranges; /* these are filled on demand */
	Outputs **ctes;
	Bitmapset ***targets;
} Scope;

typedef struct Walk
{
	Scope *scope;
	Bitmapset *inputs;
} Walk;

static Outputs *trace_query(Tracer *tracer, Query *query, Scope *outer);
static Bitmapset *inputs_of(Scope *scope, const void *expression);

static Outputs *
create_outputs(int count)
{
	Outputs *outputs = palloc0(sizeof(Outputs));

	outputs->count = count;
	outputs->columns = palloc0(sizeof(Bitmapset *) * count);
	return outputs;
}

static Bitmapset *
every_column(const Outputs *outputs)
{
	Bitmapset *inputs = bms_copy(outputs->others);

	for (int i = 0; i < outputs->count; i++)
		inputs = bms_add_members(inputs, outputs->columns[i]);
	return inputs;
}

static Scope *
open_scope(Tracer *tracer, Query *query, Scope *outer)
{
	Scope *scope = palloc(sizeof(Scope));

	*scope = (Scope){tracer,
					 query,
					 outer,
					 palloc0(sizeof(Outputs *) * list_length(query->rtable)),
					 palloc0(sizeof(Outputs *) * list_length(query->cteList)),
					 palloc0(sizeof(Bitmapset **) * list_length(query->targetList))};
	return scope;
}

static Scope *
scope_above(Scope *scope, Index levels)
{
	for (; levels > 0; levels--)
	{
		scope = scope->outer;
		if (scope == NULL)
			elog(ERROR, "stored query refers to a level that it does not have");
	}
	return scope;
}

static bool
same_outputs(const Outputs *a, const Outputs *b)
{
	bool same = a->count == b->count && bms_equal(a->rows, b->rows);

	for (int i = 0; same && i < a->count; i++)
		same = bms_equal(a->columns[i], b->columns[i]);
	return same;
}

/* A recursive one sees its own outputs of the round before, until they stop growing. */
static Outputs *
trace_cte(Scope *scope, int index)
{
	CommonTableExpr *cte = list_nth_node(CommonTableExpr, scope->query->cteList, index);
	Outputs *previous;

	if (scope->ctes[index] != NULL)
		return scope->ctes[index];
	scope->ctes[index] = create_outputs(0);
	do
	{
		Outputs *outputs = trace_query(scope->tracer, castNode(Query, cte->ctequery), scope);

		/* SEARCH and CYCLE add columns that are made of the others, and CYCLE cuts rows. */
		outputs->others = every_column(outputs);
		if (cte->cycle_clause != NULL)
			outputs->rows = bms_union(outputs->rows, outputs->others);
		previous = scope->ctes[index];
		scope->ctes[index] = outputs;
	} while (cte->cterecursive && !same_outputs(previous, scope->ctes[index]));
	return scope->ctes[index];
}

static Outputs *
find_cte(Scope *scope, const char *name)
{
	ListCell *cell;

	foreach(cell, scope->query->cteList)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, name) == 0)
			return trace_cte(scope, foreach_current_index(cell));
	}
	elog(ERROR, "stored query has no WITH query \"%s\"", name);
}

static Outputs *
trace_range(Scope *scope, int index)
{
	RangeTblEntry *range = rt_fetch(index, scope->query->rtable);
	Outputs *outputs = scope->ranges[index - 1];

	if (outputs != NULL)
		return outputs;
	if (range->rtekind == RTE_SUBQUERY)
		outputs = trace_query(scope->tracer, range->subquery, scope);
	else if (range->rtekind == RTE_CTE)
		outputs = find_cte(scope_above(scope, range->ctelevelsup), range->ctename);
	else if (list_length(etl_range_group_expressions(range)) > 0)
	{
		List *expressions = etl_range_group_expressions(range);

		outputs = create_outputs(list_length(expressions));
		for (int i = 0; i < outputs->count; i++)
			outputs->columns[i] = inputs_of(scope, list_nth(expressions, i));
	}
	else
	{
		/* A function's arguments decide both its rows and their values. */
		outputs = create_outputs(0);
		outputs->rows =
			inputs_of(scope, list_make3(range->functions, range->tablefunc, range->tablesample));
		outputs->others = bms_union(outputs->rows, inputs_of(scope, range->values_lists));
		if (range->rtekind == RTE_RELATION && range->relid == scope->tracer->traced->relid)
			outputs->rows = bms_add_member(outputs->rows, INPUT_ROWS);
	}
	return scope->ranges[index - 1] = outputs;
}

static void
add_input(Walk *walk, int input)
{
	walk->inputs = bms_add_member(walk->inputs, input);
	walk->scope->tracer->read = bms_add_member(walk->scope->tracer->read, input);
}

static bool
is_traced_relation(Scope *scope, const Var *var)
{
	RangeTblEntry *range =
		rt_fetch(var->varno, scope_above(scope, var->varlevelsup)->query->rtable);

	return range->rtekind == RTE_RELATION && range->relid == scope->tracer->traced->relid;
}

static void
add_variable(Walk *walk, const Var *var)
{
	Scope *scope = scope_above(walk->scope, var->varlevelsup);
	RangeTblEntry *range = rt_fetch(var->varno, scope->query->rtable);
	int number = var->varattno;
	const Outputs *outputs;

	if (is_traced_relation(walk->scope, var))
	{
		if (number == InvalidAttrNumber)
			add_input(walk, INPUT_WHOLE_ROW);
		else if (etl_column_path(scope->tracer->traced->columns, number) != NULL)
			add_input(walk, INPUT_FIRST_COLUMN + number - 1);
	}
	else if (range->rtekind == RTE_JOIN)
		walk->inputs = bms_join(
			walk->inputs, inputs_of(scope, number > 0 ? list_nth(range->joinaliasvars, number - 1)
													  : range->joinaliasvars));
	else if (range->rtekind != RTE_RELATION)
	{
		outputs = trace_range(scope, var->varno);
		walk->inputs =
			bms_add_members(walk->inputs, number <= 0				 ? every_column(outputs)
										  : number <= outputs->count ? outputs->columns[number - 1]
																	 : outputs->others);
	}
}

/* The path of "(column).member.member"; NULL for anything else. */
static const char *
member_path(Scope *scope, const Node *node)
{
	const EtlTraced *traced = scope->tracer->traced;
	const FieldSelect *select = (const FieldSelect *) node;
	const char *parent;
	const char *member;
	Form_pg_type type;

	check_stack_depth();
	if (IsA(node, Var) && is_traced_relation(scope, (const Var *) node))
		return etl_column_path(traced->columns, ((const Var *) node)->varattno);
	if (!IsA(node, FieldSelect) || (parent = member_path(scope, (Node *) select->arg)) == NULL)
		return NULL;
	type = etl_lookup(TypeRelationId, exprType((Node *) select->arg), traced->snapshot).form;
	if (type == NULL || !OidIsValid(type->typrelid))
		return NULL;
	member =
		etl_column_path(etl_lookup_columns(type->typrelid, traced->snapshot), select->fieldnum);
	return member != NULL ? psprintf("%s.%s", parent, member) : NULL;
}

static bool
add_member(Walk *walk, const Node *select)
{
	Tracer *tracer = walk->scope->tracer;
	const char *path = member_path(walk->scope, select);
	int input = INPUT_FIRST_COLUMN + list_length(tracer->traced->columns);

	if (path == NULL)
		return false;
	while (input < list_length(tracer->fields) &&
		   strcmp(list_nth(tracer->fields, input), path) != 0)
		input++;
	if (input == list_length(tracer->fields))
		tracer->fields = etl_append_text(tracer->fields, path);
	add_input(walk, input);
	return true;
}

/* An entry is needed again by each clause that sorts or groups by it. */
static Bitmapset *
target_inputs(Scope *scope, int index)
{
	if (scope->targets[index] == NULL)
	{
		Bitmapset *inputs = inputs_of(scope, list_nth(scope->query->targetList, index));

		scope->targets[index] = palloc(sizeof(Bitmapset *));
		*scope->targets[index] = inputs;
	}
	return *scope->targets[index];
}

static Bitmapset *
add_clause(Bitmapset *inputs, Scope *scope, const List *clause)
{
	Bitmapset *keys = NULL;
	ListCell *cell;

	foreach(cell, clause)
		keys = bms_add_member(keys, (int) lfirst_node(SortGroupClause, cell)->tleSortGroupRef);
	foreach(cell, scope->query->targetList)
	{
		if (bms_is_member((int) lfirst_node(TargetEntry, cell)->ressortgroupref, keys))
			inputs = bms_add_members(inputs, target_inputs(scope, foreach_current_index(cell)));
	}
	return inputs;
}

static void
add_window(Walk *walk, Index reference)
{
	ListCell *cell;

	foreach(cell, walk->scope->query->windowClause)
	{
		WindowClause *window = lfirst_node(WindowClause, cell);

		if (window->winref != reference)
			continue;
		walk->inputs = add_clause(walk->inputs, walk->scope, window->partitionClause);
		walk->inputs = add_clause(walk->inputs, walk->scope, window->orderClause);
		walk->inputs =
			bms_join(walk->inputs,
					 inputs_of(walk->scope, list_make2(window->startOffset, window->endOffset)));
	}
}

static void
add_subquery(Walk *walk, Query *query, bool only_rows)
{
	const Outputs *outputs = trace_query(walk->scope->tracer, query, walk->scope);

	walk->inputs = bms_add_members(walk->inputs, outputs->rows);
	if (!only_rows)
		walk->inputs = bms_join(walk->inputs, every_column(outputs));
}

static Oid
function_called_by(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return ((const FuncExpr *) node)->funcid;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return ((const OpExpr *) node)->opfuncid;
		case T_ScalarArrayOpExpr:
			return ((const ScalarArrayOpExpr *) node)->opfuncid;
		case T_Aggref:
			return ((const Aggref *) node)->aggfnoid;
		case T_WindowFunc:
			return ((const WindowFunc *) node)->winfnoid;
		default:
			return InvalidOid;
	}
}

static bool
walk_expression(Node *node, Walk *walk)
{
	Oid function = walk->scope->tracer->traced->function;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (OidIsValid(function) && function_called_by(node) == function)
		add_input(walk, INPUT_ROWS);
	switch (nodeTag(node))
	{
		case T_Var:
			add_variable(walk, (Var *) node);
			return false;
		case T_FieldSelect:
			if (add_member(walk, node))
				return false;
			break;
		case T_RangeTblRef:
			walk->inputs = bms_add_members(
				walk->inputs, trace_range(walk->scope, ((RangeTblRef *) node)->rtindex)->rows);
			return false;
		case T_Query:
			add_subquery(walk, (Query *) node, false);
			return false;
		case T_SubLink:
			if (((SubLink *) node)->subLinkType != EXISTS_SUBLINK)
				break;
			add_subquery(walk, castNode(Query, ((SubLink *) node)->subselect), true);
			return false;
		case T_WindowFunc:
			add_window(walk, ((WindowFunc *) node)->winref);
			break;
		default:
			break;
	}
	return expression_tree_walker(node, walk_expression, walk);
}

/* A new set. */
static Bitmapset *
inputs_of(Scope *scope, const void *expression)
{
	Walk walk = {scope};

	check_stack_depth();
	walk_expression(unconstify(void *, expression), &walk);
	return walk.inputs;
}

/* All but UNION ALL compare whole rows, so each column decides which rows are left. */
static Outputs *
trace_set_operation(Scope *scope, Node *node)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;
	const Outputs *left;
	const Outputs *right;
	Outputs *outputs;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return trace_range(scope, ((RangeTblRef *) node)->rtindex);
	left = trace_set_operation(scope, operation->larg);
	right = trace_set_operation(scope, operation->rarg);
	outputs = create_outputs(Min(left->count, right->count));
	for (int i = 0; i < outputs->count; i++)
		outputs->columns[i] = bms_union(left->columns[i], right->columns[i]);
	outputs->rows = bms_union(left->rows, right->rows);
	if (operation->op != SETOP_UNION || !operation->all)
		outputs->rows = bms_join(outputs->rows, every_column(outputs));
	return outputs;
}

/* The query's own target list refers to the leftmost arm, and means the whole operation. */
static Bitmapset *
bind_set_operation(Scope *scope)
{
	Node *leftmost = scope->query->setOperations;
	Outputs *outputs = trace_set_operation(scope, leftmost);

	while (IsA(leftmost, SetOperationStmt))
		leftmost = ((SetOperationStmt *) leftmost)->larg;
	scope->ranges[castNode(RangeTblRef, leftmost)->rtindex - 1] = outputs;
	return bms_copy(outputs->rows);
}

/* A statement that writes, in a function or a rule: all that it reads counts for everything. */
static Outputs *
trace_command(Scope *scope)
{
	Outputs *outputs = create_outputs(0);
	Walk walk = {scope};

	query_tree_walker(scope->query, walk_expression, &walk, QTW_IGNORE_RANGE_TABLE);
	outputs->rows = outputs->others = walk.inputs;
	return outputs;
}

static Outputs *
trace_query(Tracer *tracer, Query *query, Scope *outer)
{
	Scope *scope = open_scope(tracer, query, outer);
	Outputs *outputs = create_outputs(list_length(query->targetList));
	Bitmapset *rows;
	ListCell *cell;

	check_stack_depth();
	if (query->commandType != CMD_SELECT)
		return trace_command(scope);
	rows = query->setOperations != NULL ? bind_set_operation(scope) : NULL;
	rows = bms_join(rows, inputs_of(scope, list_make4(query->jointree, query->havingQual,
													  query->limitOffset, query->limitCount)));
	rows = add_clause(rows, scope, query->groupClause);
	rows = add_clause(rows, scope, query->distinctClause);
	rows = add_clause(rows, scope, query->sortClause);

	outputs->count = 0;
	foreach(cell, query->targetList)
	{
		TargetEntry *target = lfirst_node(TargetEntry, cell);
		Bitmapset *inputs = target_inputs(scope, foreach_current_index(cell));

		if (!target->resjunk)
			outputs->columns[outputs->count++] = inputs;
		if (query->hasTargetSRFs && expression_returns_set((Node *) target->expr))
			rows = bms_add_members(rows, inputs);
	}
	foreach(cell, query->cteList)
	{
		if (query->hasModifyingCTE)
			trace_cte(scope, foreach_current_index(cell));
	}
	outputs->rows = rows;
	return outputs;
}

static Tracer
create_tracer(const EtlTraced *traced)
{
	return (Tracer){traced, list_concat(list_make2(ETL_NONE, ETL_EVERY), traced->columns)};
}

static void
add_flows(EtlUse *use, const Tracer *tracer, const Bitmapset *inputs, const char *output)
{
	for (int i = bms_next_member(inputs, -1); i >= 0; i = bms_next_member(inputs, i))
		etl_use_add_flow(use, list_nth(tracer->fields, i), output);
}

void
etl_trace_view(const EtlTraced *traced, Query *query, EtlUse *use)
{
	Tracer tracer = create_tracer(traced);
	const Outputs *outputs = trace_query(&tracer, query, NULL);

	for (int i = 0; i < Min(outputs->count, list_length(use->columns)); i++)
		add_flows(use, &tracer, outputs->columns[i], list_nth(use->columns, i));
	add_flows(use, &tracer, outputs->rows, ETL_EVERY);
	add_flows(use, &tracer,
			  bms_del_members(bms_difference(tracer.read, outputs->rows), every_column(outputs)),
			  ETL_NONE);
}

List *
etl_trace_fields(const EtlTraced *traced, Node *tree, Oid relid)
{
	Tracer tracer = create_tracer(traced);
	RangeTblEntry *range = makeNode(RangeTblEntry);
	Query *query = makeNode(Query);
	List *fields = NIL;

	/* A trigger's condition has two: OLD and NEW. */
	range->rtekind = RTE_RELATION;
	range->relid = relid;
	query->rtable = list_make2(range, range);
	inputs_of(open_scope(&tracer, query, NULL), tree);
	for (int i = bms_next_member(tracer.read, INPUT_ROWS); i >= 0;
		 i = bms_next_member(tracer.read, i))
		fields = lappend(fields, list_nth(tracer.fields, i));
	return fields;
}
