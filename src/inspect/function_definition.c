/* The definition of a function, procedure or aggregate. */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "inspect/definition.h"
#include "inspect/inspection.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

static const EtlClause aggregate_clauses[] = {
	{"SFUNC = ", "aggtransfn", ProcedureRelationId},
	{"STYPE = ", "aggtranstype", TypeRelationId},
	{"SSPACE = ", "aggtransspace", ETL_CLAUSE_NUMBER},
	{"INITCOND = ", "agginitval", ETL_CLAUSE_TEXT},
	{"FINALFUNC = ", "aggfinalfn", ProcedureRelationId},
	{"FINALFUNC_EXTRA", "aggfinalextra", ETL_CLAUSE_FLAG},
	{"COMBINEFUNC = ", "aggcombinefn", ProcedureRelationId},
	{"SERIALFUNC = ", "aggserialfn", ProcedureRelationId},
	{"DESERIALFUNC = ", "aggdeserialfn", ProcedureRelationId},
	{"MSFUNC = ", "aggmtransfn", ProcedureRelationId},
	{"MINVFUNC = ", "aggminvtransfn", ProcedureRelationId},
	{"MSTYPE = ", "aggmtranstype", TypeRelationId},
	{"MSSPACE = ", "aggmtransspace", ETL_CLAUSE_NUMBER},
	{"MINITCOND = ", "aggminitval", ETL_CLAUSE_TEXT},
	{"MFINALFUNC = ", "aggmfinalfn", ProcedureRelationId},
	{"MFINALFUNC_EXTRA", "aggmfinalextra", ETL_CLAUSE_FLAG},
	{"SORTOP = ", "aggsortop", OperatorRelationId},
	{NULL}};

/* A function's arguments, each as SQL. */
typedef struct Arguments
{
	List *declared; /* what stands in the parentheses of CREATE */
	List *outputs;	/* OUT and INOUT */
	List *columns;	/* of RETURNS TABLE */
} Arguments;

static const char *
mode_sql(char mode)
{
	return mode == PROARGMODE_OUT		 ? "OUT "
		   : mode == PROARGMODE_INOUT	 ? "INOUT "
		   : mode == PROARGMODE_VARIADIC ? "VARIADIC "
										 : "";
}

/* Returns the arguments, and adds a property for each name and default of an input. */
static Arguments
define_arguments(EtlDefinition *definition)
{
	const EtlRow *row = definition->row;
	Form_pg_proc function = row->form;
	const char *tree = etl_row_text(row, "proargdefaults");
	List *defaults = tree != NULL ? castNode(List, stringToNode(tree)) : NIL;
	int first_default = function->pronargs - list_length(defaults);
	Arguments arguments = {0};
	Oid *types;
	char **names;
	char *modes;
	int count = get_func_arg_info(row->tuple, &types, &names, &modes);
	int input = 0;

	for (int i = 0; i < count; i++)
	{
		char mode = modes != NULL ? modes[i] : PROARGMODE_IN;
		const char *name = names != NULL && *names[i] != '\0' ? etl_name_sql(names[i]) : NULL;
		const char *sql = psprintf("%s%s%s%s", mode_sql(mode), name ? name : "", name ? " " : "",
								   etl_mention(definition, TypeRelationId, types[i]));

		if (mode == PROARGMODE_TABLE)
		{
			arguments.columns = etl_append_text(arguments.columns, sql);
			continue;
		}
		if (mode == PROARGMODE_OUT || mode == PROARGMODE_INOUT)
			arguments.outputs = etl_append_text(arguments.outputs, sql);
		if (mode != PROARGMODE_OUT)
		{
			const char *position = psprintf("%d", ++input);

			if (name != NULL)
				etl_property_set(etl_define(definition, &etl_argument_name_property, position, row),
								 "name", name);
			if (input > first_default)
			{
				const char *value = etl_expression_sql(
					definition, list_nth(defaults, input - first_default - 1), NIL);

				etl_property_set(
					etl_define(definition, &etl_argument_default_property, position, row),
					"default", value);
				sql = psprintf("%s DEFAULT %s", sql, value);
			}
		}
		arguments.declared = etl_append_text(arguments.declared, sql);
	}
	return arguments;
}

/* Drops the names of a statement's outputs.  They mean nothing, and a restore gives other ones. */
static void
forget_output_names(Query *query)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->commandType == CMD_SELECT ? query->targetList : query->returningList)
		lfirst_node(TargetEntry, cell)->resname = NULL;
	if (query->setOperations == NULL)
		return;
	foreach(cell, query->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			forget_output_names(lfirst_node(RangeTblEntry, cell)->subquery);
	}
}

static const char *
statement_sql(Query *query)
{
	const char *sql;

	forget_output_names(query);
	sql = pg_get_querydef(etl_query_as_restored(query), false);
	return sql + strspn(sql, " ");
}

/* Returns a body in the style of the SQL standard, in which the arguments are $1, $2 and so on. */
static const char *
parsed_body_sql(const EtlDefinition *definition, const char *tree)
{
	Node *body = stringToNode(tree);
	StringInfoData out;
	ListCell *cell;

	if (definition->by_oid)
		return etl_source_identity != NULL ? etl_tree_identity(tree) : nodeToString(body);
	if (IsA(body, Query))
		return statement_sql((Query *) body);
	initStringInfo(&out);
	appendStringInfoString(&out, "BEGIN ATOMIC\n");
	foreach(cell, (List *) linitial(castNode(List, body)))
		appendStringInfo(&out, "%s;\n", statement_sql(lfirst_node(Query, cell)));
	appendStringInfoString(&out, "END");
	return out.data;
}

/* Returns the SET clause for "name=value".  Each item of a list such as search_path has quotes. */
static char *
setting_sql(char *setting)
{
	char *value = strchr(setting, '=');
	List *items = NIL;
	ListCell *cell;

	if (value == NULL)
		elog(ERROR, "a function has a setting without a value");
	*value++ = '\0';
	if ((GetConfigOptionFlags(setting, true) & GUC_LIST_QUOTE) == 0 ||
		!SplitGUCList(pstrdup(value), ',', &items) || items == NIL)
		items = list_make1(value);
	foreach(cell, items)
		lfirst(cell) = quote_literal_cstr(lfirst(cell));
	return psprintf("SET %s TO %s", etl_name_sql(setting), etl_list_sql(items));
}

/* Sets the attributes that an aggregate lacks. */
static void
define_routine(EtlDefinition *definition, EtlProperty *property)
{
	const EtlRow *row = definition->row;
	Form_pg_proc function = row->form;
	const char *tree = etl_row_text(row, "prosqlbody");
	const char *library = etl_row_text(row, "probin");
	List *settings = etl_row_texts(row, "proconfig");
	List *transforms = NIL;
	Oid *types;
	int ntransforms = get_func_trftypes(row->tuple, &types);
	ListCell *cell;

	etl_property_set(property, "language",
					 etl_mention(definition, LanguageRelationId, function->prolang));
	if (tree != NULL)
		etl_property_set(property, "sql_body", parsed_body_sql(definition, tree));
	else
		etl_property_set(property, "body", etl_row_text(row, "prosrc"));
	etl_property_set(property, "library", library != NULL ? quote_literal_cstr(library) : NULL);

	foreach(cell, settings)
		lfirst(cell) = setting_sql(lfirst(cell));
	etl_property_set(property, "settings", settings != NIL ? etl_join(settings, " ") : NULL);
	for (int i = 0; i < ntransforms; i++)
		transforms = lappend(
			transforms, psprintf("FOR TYPE %s", etl_mention(definition, TypeRelationId, types[i])));
	etl_property_set(property, "transforms", etl_list_sql(transforms));

	if (function->provolatile != PROVOLATILE_VOLATILE)
		etl_property_set(property, "volatility",
						 function->provolatile == PROVOLATILE_STABLE ? "STABLE" : "IMMUTABLE");
	etl_property_set_flag(property, "window", function->prokind == PROKIND_WINDOW);
	etl_property_set_flag(property, "strict", function->proisstrict);
	etl_property_set_flag(property, "leakproof", function->proleakproof);
	etl_property_set_flag(property, "security_definer", function->prosecdef);
	etl_property_set(property, "support",
					 etl_mention(definition, ProcedureRelationId, function->prosupport));
	if (function->procost !=
		(function->prolang == INTERNALlanguageId || function->prolang == ClanguageId ? 1 : 100))
		etl_property_set(property, "cost", psprintf("%g", function->procost));
	if (function->proretset && function->prorows != 1000)
		etl_property_set(property, "rows", psprintf("%g", function->prorows));
}

static const char *
modify_sql(char modify)
{
	return modify == AGGMODIFY_READ_ONLY   ? "READ_ONLY"
		   : modify == AGGMODIFY_SHAREABLE ? "SHAREABLE"
										   : "READ_WRITE";
}

/* Sets an aggregate's options, and for an ordered set the arguments with their ORDER BY. */
static void
define_aggregate(EtlDefinition *definition, EtlProperty *property, List *arguments)
{
	const EtlRow *row =
		linitial(etl_rows_with(AggregateRelationId, AggregateFnoidIndexId,
							   Anum_pg_aggregate_aggfnoid, definition->object->oid));
	Form_pg_aggregate aggregate = row->form;
	List *options = etl_add_clauses(NIL, definition, row, aggregate_clauses);

	if (OidIsValid(aggregate->aggfinalfn))
		options = lappend(options,
						  psprintf("FINALFUNC_MODIFY = %s", modify_sql(aggregate->aggfinalmodify)));
	if (OidIsValid(aggregate->aggmfinalfn))
		options = lappend(
			options, psprintf("MFINALFUNC_MODIFY = %s", modify_sql(aggregate->aggmfinalmodify)));
	if (aggregate->aggkind == AGGKIND_HYPOTHETICAL)
		options = etl_append_text(options, "HYPOTHETICAL");
	etl_property_set(property, "aggregate", etl_list_sql(options));
	property->predates_transaction &= !etl_written_by_us(row->tuple);

	if (arguments == NIL)
		etl_property_set(property, "arguments", "*");
	else if (AGGKIND_IS_ORDERED_SET(aggregate->aggkind))
	{
		/* A last VARIADIC argument can be on both sides, and is then stored once. */
		int direct = aggregate->aggnumdirectargs;
		List *ordered = list_copy_tail(arguments, Min(direct, list_length(arguments) - 1));

		etl_property_set(property, "arguments",
						 psprintf("%s%sORDER BY %s",
								  etl_join(list_truncate(arguments, direct), ", "),
								  direct > 0 ? " " : "", etl_list_sql(ordered)));
	}
}

/* Adds the properties of a function, procedure or aggregate. */
void
etl_define_function(EtlDefinition *definition)
{
	Form_pg_proc function = definition->row->form;
	EtlProperty *property = etl_define(definition, &etl_function_property, NULL, definition->row);
	Arguments arguments = define_arguments(definition);

	etl_property_set(property, "kind",
					 function->prokind == PROKIND_PROCEDURE	  ? "PROCEDURE"
					 : function->prokind == PROKIND_AGGREGATE ? "AGGREGATE"
															  : "FUNCTION");
	etl_property_set(property, "arguments", etl_list_sql(arguments.declared));
	etl_property_set(property, "outputs", etl_list_sql(arguments.outputs));
	etl_property_set_flag(property, "variadic", OidIsValid(function->provariadic));
	if (arguments.columns != NIL)
		etl_property_set(property, "result",
						 psprintf("TABLE(%s)", etl_list_sql(arguments.columns)));
	else if (function->prokind != PROKIND_PROCEDURE)
		etl_property_set(property, "result",
						 psprintf("%s%s", function->proretset ? "SETOF " : "",
								  etl_mention(definition, TypeRelationId, function->prorettype)));
	if (function->proparallel != PROPARALLEL_UNSAFE)
		etl_property_set(property, "parallel",
						 function->proparallel == PROPARALLEL_SAFE ? "SAFE" : "RESTRICTED");
	if (function->prokind == PROKIND_AGGREGATE)
		define_aggregate(definition, property, arguments.declared);
	else
		define_routine(definition, property);
}
