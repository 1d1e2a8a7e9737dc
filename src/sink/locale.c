/* Noting a source's locale on its generated columns, and applying it at a destination. */
#include "postgres.h"

#include "catalog/pg_attrdef.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "ddl/postgresql.h"
#include "ddl/sql_text.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "sink/locale.h"
#include "sink/owner.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* The details of an announced column: the options of CREATE COLLATION, and its expression. */
#define LOCALE_PREFIX "postgresql.locale."
#define COLLATED "postgresql.collated"

#define HASH_BYTES 4

static const char *const locale_options[] = {"provider", "lc_collate", "lc_ctype", "locale",
											 "rules"};

/* Common functions of text that give the same result in every database's locale. */
#define LOCALE_FREE_FUNCTIONS                                                                      \
	" textcat texteq textne bpchareq bpcharne textlike textnlike text varchar bpchar length"       \
	" char_length character_length octet_length md5 left right substr btrim ltrim rtrim lpad"      \
	" rpad replace split_part reverse repeat strpos position starts_with translate encode decode"  \
	" json_object_field json_object_field_text json_extract_path json_extract_path_text"           \
	" jsonb_object_field jsonb_object_field_text jsonb_extract_path jsonb_extract_path_text"       \
	" jsonb_exists timezone date_trunc date_part extract array_length cardinality "

/* What mark_locale() has found in a column's expression. */
typedef struct Marking
{
	const EtlField *column;
	bool uses_locale;
	bool is_unmarked; /* it uses the locale in a way that no COLLATE changes */
} Marking;

/* Returns this database's values for locale_options, with "" for those that do not apply. */
static List *
own_locale(void)
{
	return etl_query_texts(
		"SELECT unnest(CASE datlocprovider WHEN 'c' THEN ARRAY['libc', datcollate::text, "
		"datctype::text, '', ''] ELSE ARRAY[CASE datlocprovider WHEN 'i' THEN 'icu' ELSE 'builtin' "
		"END, '', datctype::text, coalesce(j->>'datlocale', j->>'daticulocale'), "
		"coalesce(j->>'daticurules', '')] END) FROM pg_database d, to_jsonb(d) j "
		"WHERE datname = current_database()",
		NIL);
}

static bool
depends_on_locale(Oid function, void *context)
{
	return strstr(LOCALE_FREE_FUNCTIONS, psprintf(" %s ", get_func_name(function))) == NULL;
}

/* Returns the arguments of a call whose result depends on the database's collation, or NIL. */
static List *
collated_arguments(Node *node)
{
	if (exprInputCollation(node) != DEFAULT_COLLATION_OID)
		return NIL;
	if (IsA(node, MinMaxExpr))
		return ((MinMaxExpr *) node)->args;
	if (!check_functions_in_node(node, depends_on_locale, NULL))
		return NIL;
	if (IsA(node, FuncExpr))
		return ((FuncExpr *) node)->args;
	return IsA(node, ScalarArrayOpExpr) ? ((ScalarArrayOpExpr *) node)->args
										: ((OpExpr *) node)->args;
}

/* Returns a Param that prints as a shape's expression writes the column. */
static Node *
placeholder(const Var *var, const EtlExpression *expression)
{
	Param *parameter = makeNode(Param);
	ListCell *cell;

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramtype = var->vartype;
	parameter->paramtypmod = var->vartypmod;
	parameter->paramcollid = var->varcollid;
	foreach(cell, expression->fields)
	{
		if (((EtlField *) lfirst(cell))->source_id == (uint32) var->varattno)
			parameter->paramid = foreach_current_index(cell) + 1;
	}
	return (Node *) parameter;
}

/* Returns a copy of an expression, with COLLATE "default" wherever that collation counts. */
static Node *
mark_locale(Node *node, void *context)
{
	Marking *marking = context;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var))
		return placeholder((Var *) node, marking->column->expression);
	node = expression_tree_mutator(node, mark_locale, context);

	/* The parser of text search goes by the database's LC_CTYPE alone. */
	if ((IsA(node, FuncExpr) && (exprType(node) == TSVECTOROID || exprType(node) == TSQUERYOID)) ||
		(IsA(node, RowCompareExpr) &&
		 list_member_oid(((RowCompareExpr *) node)->inputcollids, DEFAULT_COLLATION_OID)))
		marking->uses_locale = marking->is_unmarked = true;
	foreach(cell, collated_arguments(node))
	{
		CollateExpr *collated;

		if (exprCollation(lfirst(cell)) != DEFAULT_COLLATION_OID)
			continue;
		collated = makeNode(CollateExpr);
		collated->arg = lfirst(cell);
		collated->collOid = DEFAULT_COLLATION_OID;
		lfirst(cell) = collated;
		marking->uses_locale = true;
		break;
	}
	return node;
}

/* Notes this database's locale on a generated column of a table, if its values depend on that. */
void
etl_note_locale(EtlField *column, Oid relid)
{
	EtlScan scan = etl_scan(AttrDefaultRelationId, AttrDefaultOidIndexId, Anum_pg_attrdef_oid,
							GetAttrDefaultOid(relid, (AttrNumber) column->source_id));
	Marking marking = {column};
	Node *expression;
	ListCell *cell;

	if (etl_scan_next(&scan) == NULL)
		return;
	expression = stringToNode(etl_scan_text(&scan, Anum_pg_attrdef_adbin));
	etl_scan_end(&scan);
	expression = mark_locale(expression, &marking);
	if (!marking.uses_locale)
		return;
	foreach(cell, own_locale())
		etl_field_set_detail(
			column, psprintf(LOCALE_PREFIX "%s", locale_options[foreach_current_index(cell)]),
			*(char *) lfirst(cell) != '\0' ? lfirst(cell) : NULL);
	if (!marking.is_unmarked)
		etl_field_set_detail(column, COLLATED, deparse_expression(expression, NIL, false, false));
}

static const char *
noted_option(const EtlField *origin, int index)
{
	const char *value =
		etl_field_detail(origin, psprintf(LOCALE_PREFIX "%s", locale_options[index]));

	return value != NULL ? value : "";
}

/* Returns whether a source's column has values that this database's locale might not give. */
bool
etl_has_other_locale(const EtlField *origin)
{
	ListCell *cell;

	if (*noted_option(origin, 0) == '\0')
		return false;
	foreach(cell, own_locale())
	{
		if (strcmp(lfirst(cell), noted_option(origin, foreach_current_index(cell))) != 0)
			return true;
	}
	return false;
}

/* Returns whether it has, and no collation makes up for that. */
bool
etl_locale_is_out_of_reach(const EtlField *origin)
{
	return etl_field_detail(origin, COLLATED) == NULL && etl_has_other_locale(origin);
}

/* Returns the options of CREATE COLLATION for the noted locale.  Only libc's take LC_CTYPE. */
static const char *
collation_options(const EtlField *origin)
{
	bool is_libc = strcmp(noted_option(origin, 0), "libc") == 0;
	List *options = NIL;

	for (int i = 0; i < (int) lengthof(locale_options); i++)
	{
		if (*noted_option(origin, i) != '\0' &&
			(is_libc || strcmp(locale_options[i], "lc_ctype") != 0))
			options = lappend(options, psprintf("%s = %s", locale_options[i],
												etl_postgresql_literal(noted_option(origin, i))));
	}
	return etl_join(options, ", ");
}

/*
 * Returns the expression with which a sink's column gets the values of "origin", its source's.  If
 * that names a collation, "statement" is set to what creates it in the schema, and else to NULL.
 */
const EtlExpression *
etl_in_source_locale(const EtlField *column, const EtlField *origin, const char *schema,
					 const char **statement)
{
	const char *rest = etl_field_detail(origin, COLLATED);
	EtlExpression *expression;
	const char *options;
	const char *name;
	StringInfoData text;
	EtlHash hash;

	*statement = NULL;
	if (rest == NULL || !etl_has_other_locale(origin))
		return column->expression;
	options = collation_options(origin);
	hash = etl_hash((EtlBytes){options, strlen(options)});
	name = quote_qualified_identifier(schema,
									  psprintf("etl_locale_%s", etl_hex(hash.bytes, HASH_BYTES)));
	*statement = psprintf("CREATE COLLATION IF NOT EXISTS %s (%s)", name, options);

	initStringInfo(&text);
	for (const EtlSqlToken *token = etl_sql_tokens(rest); token->kind != ETL_SQL_END; token++)
	{
		if (!etl_sql_is(token, "COLLATE") || token[1].kind != ETL_SQL_QUOTED_NAME ||
			strcmp(token[1].text, "default") != 0)
			continue;
		appendStringInfo(&text, "%.*s%s", (int) (token[1].start - rest), rest, name);
		rest = token[1].end;
	}
	appendStringInfoString(&text, rest);
	expression = etl_expression(text.data, text.data);
	expression->fields = column->expression->fields;
	return expression;
}
