/* Names, options and expressions as the SQL that a property's attributes hold. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "inspect/property_parts.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "access/reloptions.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

/* Some builds of version 15 keep a counter among a column's options.  No dump has it. */
#define ATTRIBUTE_VERSION_OPTION "pg_attver"

/* The state of renumber_system_columns(). */
typedef struct Renumbering
{
	int ncolumns;
	Index level;
} Renumbering;

/* Adds a property to the inspected shape, unless all its attributes have their defaults. */
void
etl_keep_property(EtlInspection *inspection, EtlProperty *property)
{
	for (int i = 0; property->kind->attributes[i].key != NULL; i++)
	{
		if (property->values[i] != NULL)
		{
			inspection->shape->properties = lappend(inspection->shape->properties, property);
			return;
		}
	}
}

/* Returns strings with commas between them, or NULL if there are none. */
const char *
etl_list_sql(const List *items)
{
	return items != NIL ? etl_join(items, ", ") : NULL;
}

/* Returns whether etl_option_items() would find any in an array, without taking that apart. */
bool
etl_has_options(Datum array)
{
	const char *const counter = ATTRIBUTE_VERSION_OPTION "=";
	ArrayType *options;
	const text *first;

	if (array == (Datum) 0)
		return false;
	options = DatumGetArrayTypeP(array);
	if (ARR_NDIM(options) != 1 || ARR_DIMS(options)[0] != 1 || ARR_HASNULL(options))
		return ARR_NDIM(options) > 0;
	first = (text *) ARR_DATA_PTR(options);
	return VARSIZE_ANY_EXHDR(first) < strlen(counter) ||
		   memcmp(VARDATA_ANY(first), counter, strlen(counter)) != 0;
}

/*
 * Returns a catalog's array of options, which may be (Datum) 0, as a list of texts.  Each has the
 * prefix, the name, the separator and the quoted value.  They are sorted, as their order means
 * nothing.
 */
List *
etl_option_items(Datum array, const char *prefix, const char *separator)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, untransformRelOptions(array))
	{
		const DefElem *option = lfirst(cell);

		if (strcmp(option->defname, ATTRIBUTE_VERSION_OPTION) != 0)
			items = lappend(items,
							psprintf("%s%s%s%s", prefix, etl_name_sql(option->defname), separator,
									 etl_literal(option->arg ? strVal(option->arg) : "")));
	}
	return items != NIL ? etl_sorted_set(items) : NIL;
}

/* Returns the items of etl_option_items() as one text, or NULL if there are none. */
const char *
etl_options_sql(Datum array, const char *separator)
{
	return etl_list_sql(etl_option_items(array, "", separator));
}

/*
 * Returns the name of an object in a schema.  It is qualified unless that is pg_catalog or the
 * inspected relation's.  A NULL name, of an object that is gone, is an error.
 */
const char *
etl_member_name_sql(const EtlInspection *inspection, Oid namespace, const char *name)
{
	const char *schema;

	if (name != NULL &&
		(namespace == PG_CATALOG_NAMESPACE || namespace == inspection->relation->namespace))
		return etl_name_sql(name);
	if (name == NULL || (schema = get_namespace_name_or_temp(namespace)) == NULL)
		elog(ERROR, "cache lookup failed for an object that %s uses",
			 inspection->relation->subject);
	return psprintf("%s.%s", etl_name_sql(schema), etl_name_sql(name));
}

/* Returns the name of a relation, as etl_member_name_sql() writes it. */
const char *
etl_relation_name_sql(const EtlInspection *inspection, Oid relid)
{
	return etl_member_name_sql(inspection, get_rel_namespace(relid), get_rel_name(relid));
}

/* Returns the name of a column of the inspected relation. */
const char *
etl_column_sql(const EtlInspection *inspection, int attnum)
{
	const EtlField *column = etl_column(inspection, attnum);

	if (column == NULL)
		elog(ERROR, "a property of %s uses a column that it lacks", inspection->relation->subject);
	return etl_name_sql(column->name);
}

/* Gives the outermost relations' system columns the numbers after their last column, in place. */
static bool
renumber_system_columns(Node *node, Renumbering *renumbering)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		renumbering->level++;
		query_tree_walker((Query *) node, renumber_system_columns, renumbering, 0);
		renumbering->level--;
		return false;
	}
	if (IsA(node, Var))
	{
		Var *var = (Var *) node;

		if (var->varlevelsup == renumbering->level && var->varattno < 0)
			var->varattno = var->varattnosyn = (AttrNumber) (renumbering->ncolumns - var->varattno);
		return false;
	}
	return expression_tree_walker(node, renumber_system_columns, renumbering);
}

/*
 * Returns a context in which the inspected relation's columns print under each of the aliases.  It
 * presents the relation as a list of values, because the server would lock a real one.
 */
static List *
context_without_lock(const EtlInspection *inspection, List *aliases)
{
	PlannedStmt *statement = makeNode(PlannedStmt);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, inspection->columns)
	{
		const EtlField *column = lfirst(cell);

		names = lappend(names, makeString(pstrdup(column != NULL ? column->name : "")));
	}
	for (AttrNumber attnum = -1; attnum > FirstLowInvalidHeapAttributeNumber; attnum--)
		names = lappend(names,
						makeString(pstrdup(NameStr(SystemAttributeDefinition(attnum)->attname))));
	foreach(cell, aliases)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);

		entry->rtekind = RTE_VALUES;
		entry->eref = makeAlias(lfirst(cell), names);
		statement->rtable = lappend(statement->rtable, entry);
	}
	return deparse_context_for_plan_tree(statement, aliases);
}

/*
 * Returns what "print" makes of a tree.  Where that needs a lock which is not free, it raises
 * ERRCODE_ETL_BUSY, or returns ETL_UNPRINTED if the inspection skips busy expressions.
 */
const char *
etl_tree_sql(EtlInspection *inspection, void (*print)(EtlText *text, Node *node), Node *node)
{
	EtlText text = etl_text_begin(inspection);

	etl_print(&text, print, node);
	return text.is_unprinted ? ETL_UNPRINTED : text.printed.data;
}

static void
print_over_rows(EtlText *text, Node *node, List *aliases)
{
	const EtlInspection *inspection = text->inspection;
	Renumbering renumbering = {list_length(inspection->columns)};
	const char *schema = inspection->relation->schema;
	bool qualifies = list_length(aliases) > 1;
	Query *holder = makeNode(Query);
	const char *sql;

	holder->havingQual = node;
	node = etl_query_as_restored(holder)->havingQual;
	renumber_system_columns(node, &renumbering);
	sql = deparse_expression(node, context_without_lock(inspection, aliases), qualifies, false);

	/* Where columns are qualified, their table's name could be taken for the schema's. */
	if (!checkExprHasSubLink(node) && strstr(sql, ".*") == NULL &&
		!(qualifies && (strcmp(schema, "old") == 0 || strcmp(schema, "new") == 0)))
		sql = etl_without_own_schema(inspection, sql);
	appendStringInfoString(&text->printed, sql);
}

static void
print_over_own_row(EtlText *text, Node *node)
{
	print_over_rows(text, node,
					list_make1(llast(etl_subject_parts(text->inspection->relation->subject))));
}

static void
print_over_old_and_new(EtlText *text, Node *node)
{
	print_over_rows(text, node, list_make2("old", "new"));
}

/*
 * Returns an expression over a row of the inspected relation, or NULL for NULL.  With "old_and_new"
 * it is over the two rows of a trigger.  A subquery or a row type needs locks; see
 * etl_tree_sql().
 */
const char *
etl_row_expression_sql(EtlInspection *inspection, Node *node, bool old_and_new)
{
	if (node == NULL)
		return NULL;
	return etl_tree_sql(inspection, old_and_new ? print_over_old_and_new : print_over_own_row,
						node);
}

/* Prints the first item of a list, which is a condition, for the action that is the second. */
static void
print_rule_condition(EtlText *text, Node *pair)
{
	List *rtable = getInsertSelectQuery(lsecond_node(Query, (List *) pair), NULL)->rtable;
	List *aliases = list_make2("old", "new");
	ListCell *cell;

	/* As in a dump, a subquery's tables get other aliases than those of the action. */
	foreach(cell,
			select_rtable_names_for_explain(rtable, bms_add_range(NULL, 1, list_length(rtable))))
	{
		if (foreach_current_index(cell) >= PRS2_NEW_VARNO && lfirst(cell) != NULL)
			aliases = lappend(aliases, lfirst(cell));
	}
	print_over_rows(text, linitial((List *) pair), aliases);
}

/* Is like etl_row_expression_sql() for a rule's condition, given the rule's list of actions. */
const char *
etl_rule_condition_sql(EtlInspection *inspection, Node *condition, const List *actions)
{
	if (condition == NULL)
		return NULL;
	return etl_tree_sql(inspection, print_rule_condition,
						(Node *) list_make2(condition, linitial(actions)));
}

/* Returns a statistics target in the current row, or NULL if it is the default. */
const char *
etl_statistics_target(const EtlScan *scan, AttrNumber column)
{
	bool isnull;
	int target =
		DatumGetInt16(heap_getattr(scan->tuple, column, RelationGetDescr(scan->catalog), &isnull));

	/* The default is -1 before version 17, and null from then on. */
	return isnull || target < 0 ? NULL : psprintf("%d", target);
}

/* Returns the extensions that an object DEPENDS ON, or NULL if there are none. */
const char *
etl_extensions_depended_on(Oid class, Oid oid)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, getAutoExtensionsOfObject(class, oid))
	{
		const char *name = get_extension_name(lfirst_oid(cell));

		if (name != NULL)
			names = etl_append_text(names, etl_name_sql(name));
	}
	return names != NIL ? etl_list_sql(etl_sorted_set(names)) : NULL;
}

/* Returns a column of a row of a system cache, or (Datum) 0 if it is null. */
Datum
etl_cached_datum(int cache, HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, column, &isnull);

	return isnull ? (Datum) 0 : value;
}
