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

/* Inputs are numbered by their position in Tracer.fields: these, columns, then members. */
enum
{
	INPUT_ROWS, /* which rows the relation has, or the function's result */
	INPUT_WHOLE_ROW,
	INPUT_FIRST_COLUMN
};

/* The state of one trace.  An input is something that can be read of what is traced. */
typedef struct Tracer
{
	const EtlTraced *traced;
	List *fields;	 /* the path of each input */
	Bitmapset *read; /* every input that was met */
} Tracer;

/*
 * The inputs that a query or an item of FROM depends on.  The sets are shared, so none may
 * be modified.
 */
typedef struct Outputs
{
	int count;
	Bitmapset **columns; /* the inputs of each output column */
	Bitmapset *rows;	 /* those that decide which rows there are, or their order */
	Bitmapset *others;	 /* for columns past "count" */
} Outputs;

/* One level of a query, with the results for its range table, WITH queries and target list. */
typedef struct Scope
{
	Tracer *tracer;
	Query *query;
	struct Scope *outer;
	Outputs **ranges; /* these are filled on demand */
	Outputs **ctes;
	Bitmapset ***targets;
} Scope;

/* The inputs that have been found in one expression so far. */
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

/* Returns a new set of the inputs that any output column depends on. */
static Bitmapset *
every_column(const Outputs *outputs)
{
	Bitmapset *inputs = bms_copy(outputs->others);

	for (int i = 0; i < outputs->count; i++)
		inputs = bms_add_members(inputs, outputs->columns[i]);
	return inputs;
}

static Scope *
create_scope(Tracer *tracer, Query *query, Scope *outer)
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

/* Returns the scope of the query that is "levels" further out. */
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

/*
 * Returns the outputs of the query's WITH query at that position.  A recursive one is
 * traced repeatedly, each time with its own outputs of the round before, until they stop
 * growing.
 */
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

/* Returns the outputs of the query's WITH query with that name. */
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

/* Returns the outputs of a range table entry, by its index from 1.  Each is traced only once. */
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

/* Notes that the expression reads an input. */
static void
add_input(Walk *walk, int input)
{
	walk->inputs = bms_add_member(walk->inputs, input);
	walk->scope->tracer->read = bms_add_member(walk->scope->tracer->read, input);
}

/* Returns true if a Var refers directly to the relation that is traced. */
static bool
is_traced_relation(Scope *scope, const Var *var)
{
	RangeTblEntry *range =
		rt_fetch(var->varno, scope_above(scope, var->varlevelsup)->query->rtable);

	return range->rtekind == RTE_RELATION && range->relid == scope->tracer->traced->relid;
}

/* Adds the inputs behind a Var, looking through joins, subqueries and the like. */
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

/* Returns the path of a traced column or of "(column).member.member"; NULL for any other node. */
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

/* If the node selects a member of a traced column, adds that as an input and returns true. */
static bool
add_member_input(Walk *walk, const Node *select)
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

/*
 * Returns the inputs of the target list's entry at that position.  The set is cached,
 * because each clause that sorts or groups by the entry needs it again; do not modify it.
 */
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

/*
 * Returns "inputs" with those of the keys of a GROUP BY, DISTINCT, ORDER BY or PARTITION
 * BY added.
 */
static Bitmapset *
add_sort_group_inputs(Bitmapset *inputs, Scope *scope, const List *clause)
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

/* Adds the inputs of a window's partitioning, order and frame. */
static void
add_window(Walk *walk, Index reference)
{
	ListCell *cell;

	foreach(cell, walk->scope->query->windowClause)
	{
		WindowClause *window = lfirst_node(WindowClause, cell);

		if (window->winref != reference)
			continue;
		walk->inputs = add_sort_group_inputs(walk->inputs, walk->scope, window->partitionClause);
		walk->inputs = add_sort_group_inputs(walk->inputs, walk->scope, window->orderClause);
		walk->inputs =
			bms_join(walk->inputs,
					 inputs_of(walk->scope, list_make2(window->startOffset, window->endOffset)));
	}
}

/* Adds the inputs that decide a subquery's rows and, unless "only_rows" is set, their values. */
static void
add_subquery(Walk *walk, Query *query, bool only_rows)
{
	const Outputs *outputs = trace_query(walk->scope->tracer, query, walk->scope);

	walk->inputs = bms_add_members(walk->inputs, outputs->rows);
	if (!only_rows)
		walk->inputs = bms_join(walk->inputs, every_column(outputs));
}

/* Returns the function that a call, operator or aggregate runs; InvalidOid for other nodes. */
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

/* Adds the inputs of an expression or a join tree.  It is a tree walker that never stops early. */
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
			if (add_member_input(walk, node))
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

/* Returns a new set of the inputs that an expression, or a list of them, depends on. */
static Bitmapset *
inputs_of(Scope *scope, const void *expression)
{
	Walk walk = {scope};

	check_stack_depth();
	walk_expression(unconstify(void *, expression), &walk);
	return walk.inputs;
}

/*
 * Returns the outputs of a UNION, INTERSECT or EXCEPT, or of one of its arms.  All but
 * UNION ALL compare whole rows, so each column then decides which rows are left.
 */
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

/*
 * Traces the query's set operation, and returns the inputs that decide its rows.  The
 * query's target list refers to the leftmost arm but means the whole operation, so that
 * arm is given its outputs.
 */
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

/*
 * Traces a statement other than SELECT, in a function or a rule.  All that it reads counts
 * for its rows and for every output.
 */
static Outputs *
trace_command(Scope *scope)
{
	Outputs *outputs = create_outputs(0);
	Walk walk = {scope};

	query_tree_walker(scope->query, walk_expression, &walk, QTW_IGNORE_RANGE_TABLE);
	outputs->rows = outputs->others = walk.inputs;
	return outputs;
}

/* Returns the inputs of each output column of a query, and those that decide its rows. */
static Outputs *
trace_query(Tracer *tracer, Query *query, Scope *outer)
{
	Scope *scope = create_scope(tracer, query, outer);
	Outputs *outputs = create_outputs(list_length(query->targetList));
	Bitmapset *rows;
	ListCell *cell;

	check_stack_depth();
	if (query->commandType != CMD_SELECT)
		return trace_command(scope);
	rows = query->setOperations != NULL ? bind_set_operation(scope) : NULL;
	rows = bms_join(rows, inputs_of(scope, list_make4(query->jointree, query->havingQual,
													  query->limitOffset, query->limitCount)));
	rows = add_sort_group_inputs(rows, scope, query->groupClause);
	rows = add_sort_group_inputs(rows, scope, query->distinctClause);
	rows = add_sort_group_inputs(rows, scope, query->sortClause);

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

/* Returns a tracer whose inputs are the set of rows, the whole row, and each column. */
static Tracer
create_tracer(const EtlTraced *traced)
{
	Assert(!OidIsValid(traced->relid) || !OidIsValid(traced->function));
	return (Tracer){traced, list_concat(list_make2(ETL_NONE, ETL_EVERY), traced->columns)};
}

/* Adds to the use a flow from each of the inputs into "output". */
static void
add_flows(EtlUse *use, const Tracer *tracer, const Bitmapset *inputs, const char *output)
{
	for (int i = bms_next_member(inputs, -1); i >= 0; i = bms_next_member(inputs, i))
		etl_use_add_flow(use, list_nth(tracer->fields, i), output);
}

/*
 * Adds to "use" the flows into the columns of a view, whose paths must be in use->columns.
 * An input that decides the rows flows into ETL_EVERY, and one that is named but not used
 * into ETL_NONE.
 */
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

/*
 * Returns the paths that an expression, a statement or a list of them reads, with
 * ETL_EVERY for whole rows.  Columns outside any query belong to "relid".
 */
List *
etl_trace_fields(const EtlTraced *traced, Node *tree, Oid relid)
{
	Tracer tracer = create_tracer(traced);
	RangeTblEntry *range = makeNode(RangeTblEntry);
	Query *query = makeNode(Query);
	List *fields = NIL;

	/* List the relation twice, because a trigger's condition refers to OLD and NEW. */
	range->rtekind = RTE_RELATION;
	range->relid = relid;
	query->rtable = list_make2(range, range);
	inputs_of(create_scope(&tracer, query, NULL), tree);
	for (int i = bms_next_member(tracer.read, INPUT_ROWS); i >= 0;
		 i = bms_next_member(tracer.read, i))
		fields = lappend(fields, list_nth(tracer.fields, i));
	return fields;
}
