/*
 * Advice for a change of type that rewrites a table.
 *
 * A trigger and a backfill fill a second column, whose indexes are built concurrently.  One short
 * transaction then puts it in the place of the first.  Where that would lose anything but comments
 * and tuning, the advice is only in words.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "compat.h"
#include "ddl/sql_text.h"
#include "hazard/advice.h"
#include "inspect/scan.h"
#include "model/text.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "server/collected_commands.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

typedef struct Column
{
	Form_pg_attribute row;
	const char *name; /* quoted, as is the next */
	const char *new_name;
	Node *value; /* what the statement converted to the new type */
} Column;

/* The columns of a table that are swapped, and what dropping the old ones takes along. */
typedef struct Swap
{
	Oid relid;
	const char *table;
	List *columns;
	List *indexes;
	List *constraints; /* checks, and foreign keys from or to the columns */
	List *statistics;
	bool is_impossible;
} Swap;

/* Returns a column's USING expression, as the server has analysed it, or else the column. */
static Node *
converted_value(Form_pg_attribute column)
{
	ListCell *cell;
	ListCell *item;

	foreach(cell, etl_collected_commands())
	{
		const CollectedCommand *command = lfirst(cell);

		foreach(item, command->type == SCT_AlterTable ? command->d.alterTable.subcmds : NIL)
		{
			const CollectedATSubcmd *part = lfirst(item);
			const AlterTableCmd *subcommand = (const AlterTableCmd *) part->parsetree;

			if (subcommand->subtype == AT_AlterColumnType &&
				part->address.objectId == column->attrelid &&
				part->address.objectSubId == column->attnum &&
				((ColumnDef *) subcommand->def)->cooked_default != NULL)
				return ((ColumnDef *) subcommand->def)->cooked_default;
		}
	}
	return (Node *) makeVar(1, column->attnum, column->atttypid, -1, InvalidOid, 0);
}

/* Returns whether an expression reads only columns that the table still has. */
static bool
reads_plain_columns(Node *value, Oid relid)
{
	Bitmapset *columns = NULL;
	int member = -1;

	pull_varattnos(value, 1, &columns);
	while ((member = bms_next_member(columns, member)) >= 0)
	{
		AttrNumber number = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if (number <= 0 || !OidIsValid(get_atttype(relid, number)))
			return false;
	}
	return true;
}

static bool
has_column_privileges(Form_pg_attribute column)
{
	HeapTuple tuple = SearchSysCacheCopyAttNum(column->attrelid, column->attnum);

	return !heap_attisnull(tuple, Anum_pg_attribute_attacl, NULL);
}

static void
note_constraint(Swap *swap, Oid oid)
{
	Form_pg_constraint row = etl_advice_constraint(oid);

	if (row->contype == ETL_CONSTRAINT_NOT_NULL)
		return;
	if (OidIsValid(row->conparentid) || get_rel_relkind(row->conrelid) != RELKIND_RELATION ||
		row->contype == CONSTRAINT_EXCLUSION || etl_constraint_has_period(row))
		swap->is_impossible = true;
	else if (row->contype == CONSTRAINT_PRIMARY || row->contype == CONSTRAINT_UNIQUE)
		swap->indexes = list_append_unique_oid(swap->indexes, row->conindid);
	else
		swap->constraints = list_append_unique_oid(swap->constraints, oid);
}

static void
note_dependents(Swap *swap, Form_pg_attribute column)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, RelationRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, swap->relid});
	Form_pg_depend row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		char kind = row->classid == RelationRelationId ? get_rel_relkind(row->objid) : '\0';

		if (row->refobjsubid != column->attnum)
			continue;
		if (row->classid == ConstraintRelationId)
			note_constraint(swap, row->objid);
		else if (row->classid == StatisticExtRelationId)
			swap->statistics = list_append_unique_oid(swap->statistics, row->objid);
		else if (kind == RELKIND_INDEX)
			swap->indexes = list_append_unique_oid(swap->indexes, row->objid);
		else if (kind != RELKIND_SEQUENCE &&
				 (row->classid != AttrDefaultRelationId || row->deptype != DEPENDENCY_AUTO))
			swap->is_impossible = true;
	}
}

static void
add_column(Swap *swap, Form_pg_attribute row)
{
	Column *column = palloc(sizeof(Column));
	const char *new_name = makeObjectName(NameStr(row->attname), NULL, "new");

	for (int n = 2; get_attnum(swap->relid, new_name) != InvalidAttrNumber; n++)
		new_name = makeObjectName(NameStr(row->attname), NULL, psprintf("new%d", n));
	*column = (Column){row, quote_identifier(NameStr(row->attname)), quote_identifier(new_name),
					   converted_value(row)};
	swap->columns = lappend(swap->columns, column);

	/* Adding a column of a domain can itself rewrite the table. */
	swap->is_impossible |= row->attgenerated != '\0' || has_column_privileges(row) ||
						   get_typtype(row->atttypid) == TYPTYPE_DOMAIN ||
						   !reads_plain_columns(column->value, swap->relid);
	note_dependents(swap, row);
}

/* Returns whether a name in an index's definition stands where a column's can. */
static bool
is_place_of_column(const EtlSqlToken *token)
{
	return token->depth > 0 && token[-1].end[-1] != ':' && !etl_sql_is(token - 1, ".") &&
		   !etl_sql_is(token - 1, "COLLATE") && !etl_sql_is(token - 2, "EXTRACT") &&
		   strchr("(.=", *token->end != '\0' ? *token->end : ' ') == NULL;
}

/* Returns an index's definition with the new columns in place of the old. */
static const char *
on_new_columns(const Swap *swap, const char *definition)
{
	const char *copied = definition;
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	for (const EtlSqlToken *token = etl_sql_tokens(definition) + 2; token->kind != ETL_SQL_END;
		 token++)
	{
		/* The predicate may be one column, outside any brackets. */
		bool fits = is_place_of_column(token) ||
					(etl_sql_is(token - 1, "WHERE") && token[1].kind == ETL_SQL_END);

		foreach(cell, fits ? swap->columns : NIL)
		{
			const Column *column = lfirst(cell);

			if (strcmp(pnstrdup(token->start, token->end - token->start), column->name) != 0)
				continue;
			appendStringInfo(&out, "%.*s%s", (int) (token->start - copied), copied,
							 column->new_name);
			copied = token->end;
		}
	}
	appendStringInfoString(&out, copied);
	return out.data;
}

static const char *
helper_in_schema(Oid relid, const char *name, const char *suffix)
{
	return psprintf("%s.%s", quote_identifier(get_namespace_name(get_rel_namespace(relid))),
					etl_advice_helper_name(name, suffix));
}

static const char *
new_index_name(Oid index)
{
	return etl_advice_helper_name(get_rel_name(index), "new");
}

/* Adds the steps that make the new columns, and keep them and their indexes up to date. */
static void
prepare(EtlAdvice *advice, const Swap *swap, const char *function, const char *trigger)
{
	List *settings = NIL;
	List *assignments = NIL;
	List *unfilled = NIL;
	bool has_times = false;
	ListCell *cell;

	foreach(cell, swap->columns)
	{
		const Column *column = lfirst(cell);

		etl_advise(advice, "ALTER TABLE %s ADD %s %s;", swap->table, column->new_name,
				   etl_advice_type(column->row));
		settings =
			lappend(settings, psprintf("new.%s := %s;", column->new_name,
									   etl_advice_expression(column->value, swap->relid, "new")));
		assignments =
			lappend(assignments, psprintf("%s = %s", column->new_name,
										  etl_advice_expression(column->value, swap->relid, NULL)));
		unfilled = lappend(unfilled, psprintf("%s IS NULL", column->new_name));
		has_times |= TypeCategory(column->row->atttypid) == TYPCATEGORY_DATETIME;
	}

	/* Each writer has a time zone of its own. */
	etl_advise(advice, "CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql%s\n  AS %s;",
			   function, has_times ? " SET TimeZone FROM CURRENT" : "",
			   etl_dollar_quote(psprintf("BEGIN %s RETURN new; END", etl_join(settings, " "))));
	etl_advise(
		advice,
		"CREATE TRIGGER %s BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION %s();\n"
		"ALTER TABLE %s ENABLE ALWAYS TRIGGER %s;",
		trigger, swap->table, function, swap->table, trigger);
	etl_advise(
		advice, "%s",
		etl_advice_backfill(swap->relid, etl_join(assignments, ", "), etl_join(unfilled, " AND ")));
	foreach(cell, swap->columns)
	{
		const Column *column = lfirst(cell);

		if (column->row->attnotnull)
			etl_advise(advice, "%s",
					   etl_advice_prove_not_null(swap->table, etl_sql_unquote(column->new_name)));
	}
	foreach(cell, swap->indexes)
	{
		Oid index = lfirst_oid(cell);

		etl_advise(advice, "%s",
				   etl_advice_build_index(on_new_columns(swap, pg_get_indexdef_string(index)),
										  index, new_index_name(index)));
	}
}

/* Adds the steps that put one new column in the place of the old, with its default or identity. */
static void
swap_column(EtlAdvice *advice, const Swap *swap, const Column *column)
{
	Oid sequence = etl_advice_sequence(column->row);
	Node *value = etl_advice_default(column->row);

	if (column->row->attidentity != '\0')
		etl_advise(
			advice, "ALTER SEQUENCE %s RENAME TO %s;\n%s", etl_advice_relation(sequence),
			etl_advice_helper_name(get_rel_name(sequence), "old"),
			etl_advice_take_identity(swap->table, column->new_name, column->row,
									 helper_in_schema(sequence, get_rel_name(sequence), "old")));
	else if (OidIsValid(sequence))
		etl_advise(advice, "ALTER SEQUENCE %s OWNED BY %s.%s;", etl_advice_relation(sequence),
				   swap->table, column->new_name);
	etl_advise(advice, "ALTER TABLE %s DROP %s;\nALTER TABLE %s RENAME %s TO %s;", swap->table,
			   column->name, swap->table, column->new_name, column->name);
	if (value != NULL)
		etl_advise(advice, "ALTER TABLE %s ALTER %s SET DEFAULT %s;", swap->table, column->name,
				   etl_advice_expression(value, swap->relid, NULL));
}

/* Adds the steps that give a new index the name and the duties of the old. */
static void
swap_index(EtlAdvice *advice, const Swap *swap, Oid index)
{
	Form_pg_constraint key = etl_advice_constraint(get_index_constraint(index));
	const char *name = quote_identifier(get_rel_name(index));

	if (key != NULL)
		etl_advise(advice, "ALTER TABLE %s %s;", swap->table,
				   etl_advice_key_from_index(key, new_index_name(index)));
	else
		etl_advise(advice, "ALTER INDEX %s RENAME TO %s;",
				   helper_in_schema(index, get_rel_name(index), "new"), name);
	if (get_index_isreplident(index))
		etl_advise(advice, "ALTER TABLE %s REPLICA IDENTITY USING INDEX %s;", swap->table, name);
	if (get_index_isclustered(index))
		etl_advise(advice, "ALTER TABLE %s CLUSTER ON %s;", swap->table, name);
}

/* Adds the transaction that swaps the columns, and then the validation of their constraints. */
static void
finish(EtlAdvice *advice, const Swap *swap, const char *function, const char *trigger)
{
	List *additions = NIL;
	List *validations = NIL;
	ListCell *cell;

	etl_advise(advice, "-- This leaves the new column last, and without comments or tuning.");
	etl_advise(advice, "BEGIN;\nDROP TRIGGER %s ON %s;\nDROP FUNCTION %s();", trigger, swap->table,
			   function);
	foreach(cell, swap->constraints)
	{
		Form_pg_constraint row = etl_advice_constraint(lfirst_oid(cell));
		const char *alter = psprintf("ALTER TABLE %s", etl_advice_relation(row->conrelid));
		const char *name = quote_identifier(NameStr(row->conname));

		if (row->contype == CONSTRAINT_FOREIGN)
			etl_advise(advice, "%s DROP CONSTRAINT IF EXISTS %s;", alter, name);
		additions = lappend(additions, psprintf("%s ADD CONSTRAINT %s %s%s;", alter, name,
												etl_advice_constraint_sql(row->oid),
												row->convalidated ? " NOT VALID" : ""));
		if (row->convalidated)
			validations = lappend(validations, psprintf("%s VALIDATE CONSTRAINT %s;", alter, name));
	}
	foreach(cell, swap->columns)
		swap_column(advice, swap, lfirst(cell));
	foreach(cell, swap->indexes)
		swap_index(advice, swap, lfirst_oid(cell));
	advice->steps = list_concat(advice->steps, additions);
	foreach(cell, swap->statistics)
		etl_advise(advice, "%s;", pg_get_statisticsobjdef_string(lfirst_oid(cell)));
	etl_advise(advice, "COMMIT;");
	advice->steps = list_concat(advice->steps, validations);
}

/* Advises on the columns whose type an ALTER TABLE with a rewrite has changed in its target. */
void
etl_advise_on_new_types(EtlAdvice *advice)
{
	Swap swap = {advice->target, etl_advice_relation(advice->target)};
	const char *name = get_rel_name(swap.relid);
	const char *function = helper_in_schema(swap.relid, name, "fill_new");
	ListCell *cell;

	/* Triggers fire in the order of their names, and this one must see what others have set. */
	const char *trigger = "zz_fill_new";

	foreach(cell, ((const AlterTableStmt *) advice->statement->tree)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		Form_pg_attribute column;

		if (command->subtype == AT_AlterColumnType &&
			(column = etl_advice_column(swap.relid, command->name)) != NULL)
			add_column(&swap, column);
	}
	if (swap.columns == NIL)
		return;
	if (swap.is_impossible || get_rel_relkind(swap.relid) != RELKIND_RELATION ||
		find_inheritance_children(swap.relid, NoLock) != NIL)
	{
		etl_advise(advice,
				   "-- Add a column of the new type, which a trigger sets. Fill it in short "
				   "transactions.\n"
				   "-- Give it the default, constraints, indexes and privileges of the old one. "
				   "Then, in one transaction, drop that and rename the new one.");
		return;
	}
	prepare(advice, &swap, function, trigger);
	finish(advice, &swap, function, trigger);
}
