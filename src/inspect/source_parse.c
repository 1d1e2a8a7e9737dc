/*
 * Parsing a source's definitions as the commands that made them do.  Their checks are left out: the
 * source has made those, and some would plan or run the expression.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "executor/functions.h"
#include "inspect/partitions.h"
#include "inspect/source_parse.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

/* Returns the one statement in a text, which must be of that kind. */
static void *
statement_in(const char *sql, NodeTag kind)
{
	List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);

	if (list_length(statements) != 1 || nodeTag(linitial_node(RawStmt, statements)->stmt) != kind)
		elog(ERROR, "the source printed a definition of another kind");
	return linitial_node(RawStmt, statements)->stmt;
}

static ParseState *
parser_of(const char *sql)
{
	ParseState *parser = make_parsestate(NULL);

	parser->p_sourcetext = sql;
	return parser;
}

/* Lets expressions use a relation's columns, under an alias unless that is NULL. */
static void
add_relation(ParseState *parser, Oid relid, const char *alias)
{
	Relation relation = relation_open(relid, AccessShareLock);
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(parser, relation, AccessShareLock,
									  alias != NULL ? makeAlias(alias, NIL) : NULL, false, false);

	addNSItemToQuery(parser, item, false, true, true);
	relation_close(relation, AccessShareLock);
}

/* Analyzes an expression and, if "type" is valid, adds the cast that printing left out. */
static Node *
analyze(ParseState *parser, Node *raw, Oid type, int32 typmod)
{
	Node *expression = transformExpr(parser, raw, EXPR_KIND_OTHER);

	if (OidIsValid(type))
		expression = coerce_to_target_type(parser, expression, exprType(expression), type, typmod,
										   COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	if (expression == NULL)
		elog(ERROR, "an expression of the source has another type here");
	assign_expr_collations(parser, expression);
	return expression;
}

/* Returns the unanalyzed expressions in the parser's text, which commas separate. */
static List *
raw_expressions(ParseState *parser)
{
	const SelectStmt *select;
	List *expressions = NIL;
	ListCell *cell;

	parser->p_sourcetext = psprintf("SELECT %s", parser->p_sourcetext);
	select = statement_in(parser->p_sourcetext, T_SelectStmt);
	foreach(cell, select->targetList)
		expressions = lappend(expressions, lfirst_node(ResTarget, cell)->val);
	if (expressions == NIL)
		elog(ERROR, "the source printed no expression");
	return expressions;
}

static Node *
parse_value(ParseState *parser, Oid type, int32 typmod)
{
	return analyze(parser, linitial(raw_expressions(parser)), type, typmod);
}

static Node *
parse_keys(ParseState *parser)
{
	List *keys = raw_expressions(parser);
	ListCell *cell;

	foreach(cell, keys)
		lfirst(cell) = analyze(parser, lfirst(cell), InvalidOid, -1);
	return (Node *) keys;
}

static Node *
parse_column_default(ParseState *parser, Form_pg_attrdef row)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(row->adrelid, row->adnum, &type, &typmod, &collation);
	add_relation(parser, row->adrelid, NULL);
	return parse_value(parser, type, typmod);
}

/* A domain's check can name nothing but VALUE. */
static Node *
domain_value(ParseState *parser, ColumnRef *reference)
{
	return copyObjectImpl(parser->p_ref_hook_state);
}

static Node *
parse_check(ParseState *parser, Form_pg_constraint row)
{
	if (OidIsValid(row->contypid))
	{
		Form_pg_type domain = etl_row_need(TypeRelationId, row->contypid)->form;
		CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

		value->typeId = domain->typbasetype;
		value->typeMod = domain->typtypmod;
		value->collation = get_typcollation(domain->typbasetype);
		value->location = -1;
		parser->p_pre_columnref_hook = domain_value;
		parser->p_ref_hook_state = value;
	}
	else
		add_relation(parser, row->conrelid, NULL);
	return parse_value(parser, BOOLOID, -1);
}

static Node *
parse_argument_defaults(ParseState *parser, Form_pg_proc row)
{
	List *defaults = raw_expressions(parser);
	int first = row->pronargs - row->pronargdefaults;
	ListCell *cell;

	if (list_length(defaults) != row->pronargdefaults || first < 0)
		elog(ERROR, "the source printed another number of defaults");
	foreach(cell, defaults)
		lfirst(cell) = analyze(parser, lfirst(cell),
							   row->proargtypes.values[first + foreach_current_index(cell)], -1);
	return (Node *) defaults;
}

static Node *
analyze_in_function(const char *sql, SQLFunctionParseInfoPtr arguments, Node *statement)
{
	ParseState *parser = parser_of(sql);
	Query *query;

	sql_fn_parser_setup(parser, arguments);
	query = transformStmt(parser, statement);
	free_parsestate(parser);
	return (Node *) query;
}

/* A body is one RETURN, or a list that holds the list of the statements of BEGIN ATOMIC. */
static Node *
parse_function_body(const EtlRow *row, const char *body)
{
	const char *sql = psprintf("CREATE FUNCTION f() %s", body);
	Node *raw = ((CreateFunctionStmt *) statement_in(sql, T_CreateFunctionStmt))->sql_body;
	SQLFunctionParseInfoPtr arguments = prepare_sql_fn_parse_info(row->tuple, NULL, InvalidOid);
	ListCell *cell;

	if (raw == NULL)
		elog(ERROR, "the source printed no body");
	if (!IsA(raw, List))
		return analyze_in_function(sql, arguments, raw);
	foreach(cell, (List *) linitial((List *) raw))
		lfirst(cell) = analyze_in_function(sql, arguments, lfirst(cell));
	return raw;
}

static Node *
parse_bound(Oid partition, const char *bound)
{
	const char *sql = psprintf("CREATE TABLE t PARTITION OF p %s", bound);
	Relation parent = relation_open(etl_partition_parent(partition, NULL), AccessShareLock);
	PartitionBoundSpec *parsed = transformPartitionBound(
		parser_of(sql), parent, ((CreateStmt *) statement_in(sql, T_CreateStmt))->partbound);

	relation_close(parent, AccessShareLock);
	return (Node *) parsed;
}

static Node *
parse_trigger_condition(ParseState *parser, Form_pg_trigger row)
{
	const CreateTrigStmt *trigger = statement_in(parser->p_sourcetext, T_CreateTrigStmt);

	add_relation(parser, row->tgrelid, "old");
	add_relation(parser, row->tgrelid, "new");
	return analyze(parser, trigger->whenClause, BOOLOID, -1);
}

static Query *
analyze_view(const char *sql, Oid view, Node *select)
{
	Query *query = transformStmt(parser_of(sql), select);

	if (ETL_VIEWS_HAVE_OLD_AND_NEW)
	{
		ParseState *parser = make_parsestate(NULL);

		add_relation(parser, view, "old");
		add_relation(parser, view, "new");
		query->rtable = list_concat(parser->p_rtable, query->rtable);
		OffsetVarNodes((Node *) query, 2, 0);
	}
	return query;
}

static Node *
parse_rule(const char *sql, Form_pg_rewrite row, bool wants_condition)
{
	RuleStmt *rule = statement_in(sql, T_RuleStmt);
	List *actions;
	Node *condition;

	if (rule->event == CMD_SELECT && list_length(rule->actions) == 1)
		return (Node *) list_make1(analyze_view(sql, row->ev_class, linitial(rule->actions)));
	transformRuleStmt(rule, sql, &actions, &condition);
	return wants_condition ? condition : (Node *) actions;
}

/* Parses a condition or a list of keys, over the relation that its row names. */
static Node *
parse_over_relation(ParseState *parser, const EtlRow *row, const char *column)
{
	static const struct
	{
		const char *column;
		const char *relation;
		bool is_list;
	} known[] = {
		{"indexprs", "indrelid", true}, {"indpred", "indrelid"}, {"partexprs", "partrelid", true},
		{"stxexprs", "stxrelid", true}, {"polqual", "polrelid"}, {"polwithcheck", "polrelid"},
		{"prqual", "prrelid"}};

	for (size_t i = 0; i < lengthof(known); i++)
	{
		if (strcmp(known[i].column, column) != 0)
			continue;
		add_relation(parser, DatumGetObjectId(etl_row_column(row, known[i].relation)), NULL);
		return known[i].is_list ? parse_keys(parser) : parse_value(parser, BOOLOID, -1);
	}
	elog(ERROR, "cannot parse the column %s", column);
}

/* Returns the tree for a column of a row.  A trigger or rule comes as its whole CREATE. */
Node *
etl_parse_source_sql(const EtlRow *row, const char *column, const char *sql)
{
	ParseState *parser = parser_of(sql);

	switch (row->class)
	{
		case AttrDefaultRelationId:
			return parse_column_default(parser, row->form);
		case ConstraintRelationId:
			return parse_check(parser, row->form);
		case ProcedureRelationId:
			return strcmp(column, "prosqlbody") == 0 ? parse_function_body(row, sql)
													 : parse_argument_defaults(parser, row->form);
		case RelationRelationId:
			return parse_bound(((Form_pg_class) row->form)->oid, sql);
		case RewriteRelationId:
			return parse_rule(sql, row->form, strcmp(column, "ev_qual") == 0);
		case TriggerRelationId:
			return parse_trigger_condition(parser, row->form);
		case TypeRelationId:
			return parse_value(parser, ((Form_pg_type) row->form)->typbasetype,
							   ((Form_pg_type) row->form)->typtypmod);
		default:
			return parse_over_relation(parser, row, column);
	}
}
