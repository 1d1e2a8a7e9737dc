/* The advice for each hazard: how to scan and index without blocking writers. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_collation.h"
#include "compat.h"
#include "hazard/advice.h"
#include "hazard/tables.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "model/text.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* Returns advice that holds for any statement with a hazard. */
const char *
etl_general_advice(EtlHazardKind kind)
{
	static const char *const advice[] = {
		[ETL_TABLE_REWRITE] = ("-- Fill a new column or table in short transactions, and then "
							   "switch to it; or run this when writers can wait."),
		[ETL_VALIDATION_SCAN] = "-- Add a constraint as NOT VALID, commit, and then validate it.",
		[ETL_INDEX_BUILD] = "-- Build the index with CREATE INDEX CONCURRENTLY.",
		[ETL_WORK_UNDER_LOCK] = "COMMIT;\n-- Change the rows after that, in short transactions.",
		[ETL_LOCK_WITHOUT_TIMEOUT] =
			"SET lock_timeout = '5s';\n-- Run the statement after that, and again if it times out."};

	Assert(kind < lengthof(advice));
	return advice[kind];
}

/* Returns the table to alter for what a child or partition only inherits. */
static Oid
altered_table(const EtlAdvice *advice, Oid relid)
{
	return OidIsValid(advice->target) ? advice->target : relid;
}

/* Returns whether the statement changes a type, and so creates anew what depends on the column. */
static bool
changes_type(const EtlAdvice *advice)
{
	return etl_has_subcommand(advice->statement, AT_AlterColumnType, NULL);
}

/* Returns the clause that drops a constraint, if the statement replaces it, and else "". */
static const char *
drop_clause(const EtlAdvice *advice, const char *name)
{
	return etl_has_subcommand(advice->statement, AT_DropConstraint, name)
			   ? psprintf("DROP CONSTRAINT IF EXISTS %s, ", quote_identifier(name))
			   : "";
}

static void
advise_on_index(EtlAdvice *advice, Oid relid, Oid index)
{
	Form_pg_constraint constraint = etl_advice_constraint(get_index_constraint(index));
	const char *built;
	const char *drop;

	if (get_rel_relkind(index) != RELKIND_INDEX)
		return;
	if (constraint != NULL &&
		(constraint->contype == CONSTRAINT_EXCLUSION || etl_constraint_has_period(constraint)))
	{
		etl_advise(advice, "-- An exclusion constraint cannot be built concurrently. Add it when "
						   "writers can wait.");
		return;
	}
	built = quote_identifier(get_rel_name(index));
	drop = constraint != NULL ? drop_clause(advice, NameStr(constraint->conname)) : "";

	/* The old index keeps the name until its constraint is dropped. */
	if (drop[0] != '\0')
		built = etl_advice_helper_name(get_rel_name(index), "new");
	etl_advise(advice, "%s", etl_advice_build_index(pg_get_indexdef_string(index), index, built));
	if (changes_type(advice))
		advice->drops =
			lappend(advice->drops, constraint != NULL
									   ? psprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;",
												  etl_advice_relation(relid),
												  quote_identifier(NameStr(constraint->conname)))
									   : psprintf("DROP INDEX CONCURRENTLY IF EXISTS %s;",
												  etl_advice_relation(index)));
	if (constraint != NULL)
		etl_advise(advice, "ALTER TABLE %s %s%s;", etl_advice_relation(relid), drop,
				   etl_advice_key_from_index(constraint, built));
	advice->repeats_statement |= get_rel_relispartition(index);
}

static void
advise_on_new_constraint(EtlAdvice *advice, Oid oid)
{
	Form_pg_constraint constraint = etl_advice_constraint(oid);
	Form_pg_constraint parent =
		constraint != NULL ? etl_advice_constraint(constraint->conparentid) : NULL;
	const char *name;
	Oid table;

	/* A key that refers to a partitioned table has a row for each of that one's partitions. */
	if (constraint == NULL || (parent != NULL && parent->conrelid == constraint->conrelid))
		return;
	table = constraint->contype == CONSTRAINT_CHECK && !constraint->conislocal
				? altered_table(advice, constraint->conrelid)
				: constraint->conrelid;
	while (parent != NULL && OidIsValid(parent->conparentid))
		parent = etl_advice_constraint(parent->conparentid);

	/* A partition's foreign key can only be dropped with that of its root. */
	name = parent != NULL ? NameStr(parent->conname) : NameStr(constraint->conname);
	if (changes_type(advice) || drop_clause(advice, name)[0] != '\0')
		advice->drops = lappend(
			advice->drops, psprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;",
									etl_advice_relation(parent != NULL ? parent->conrelid : table),
									quote_identifier(name)));
	etl_advise(advice, "%s",
			   etl_advice_add_then_validate(etl_advice_relation(table),
											quote_identifier(NameStr(constraint->conname)),
											etl_advice_constraint_sql(oid)));

	/* The root's key adopts those of the partitions, without a scan. */
	if (parent != NULL)
		advice->last_steps = lappend(
			advice->last_steps,
			psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s;", etl_advice_relation(parent->conrelid),
					 quote_identifier(name), etl_advice_constraint_sql(parent->oid)));
}

/* Returns a check that proves a partition's bound, or NULL if it has none. */
static const char *
bound_check(Oid relid)
{
	LOCAL_FCINFO(fcinfo, 1);
	Datum bound;
	ListCell *cell;

	InitFunctionCallInfoData(*fcinfo, NULL, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){ObjectIdGetDatum(relid), false};
	bound = pg_get_partition_constraintdef(fcinfo);
	if (fcinfo->isnull)
		return NULL;

	/* A hash bound has its parent's OID, which is another in each database. */
	foreach(cell, get_partition_ancestors(relid))
		bound = DirectFunctionCall3Coll(
			replace_text, C_COLLATION_OID, bound,
			CStringGetTextDatum(psprintf("satisfies_hash_partition('%u'::oid", lfirst_oid(cell))),
			CStringGetTextDatum(
				psprintf("satisfies_hash_partition(%s::regclass",
						 quote_literal_cstr(etl_advice_relation(lfirst_oid(cell))))));
	return psprintf("CHECK (%s)", TextDatumGetCString(bound));
}

static void
advise_on_scan(EtlAdvice *advice, const EtlTableWork *table)
{
	const char *altered = etl_advice_relation(altered_table(advice, table->relid));
	const char *check =
		table->is_attached || table->is_default_partition ? bound_check(table->relid) : NULL;
	ListCell *cell;

	foreach(cell, etl_required_columns(table->relid, table->added_columns))
	{
		etl_advise(advice,
				   "-- Fill the new column in short transactions. Or add it with a constant "
				   "default, which needs no check.");
		etl_advise(advice, "%s", etl_advice_prove_not_null(altered, lfirst(cell)));
	}
	foreach(cell, table->not_null_columns)
		etl_advise(advice, "%s",
				   etl_advice_prove_not_null(
					   altered, get_attname(table->relid, (int16) lfirst_int(cell), false)));
	foreach(cell, table->new_constraints)
		advise_on_new_constraint(advice, lfirst_oid(cell));
	foreach(cell, table->validated_constraints)
	{
		const char *name = get_constraint_name(lfirst_oid(cell));

		if (name != NULL)
			etl_advise(advice, "COMMIT;\nALTER TABLE %s VALIDATE CONSTRAINT %s;", altered,
					   quote_identifier(name));
	}
	if (check != NULL)
	{
		etl_advise(advice, "%s",
				   etl_advice_add_then_validate(
					   etl_advice_relation(table->relid),
					   etl_advice_helper_name(get_rel_name(table->relid), "bound_check"), check));
		etl_advise(advice, "-- That check can be dropped once the statement has run.");
		advice->repeats_statement = true;
	}
	if (table->uses_altered_domain)
		etl_advise(advice,
				   "-- Add the domain's constraint as NOT VALID. To check the old rows, add it "
				   "to each table as a CHECK that is NOT VALID, and validate that.");
}

static void
advise_on_rewrite(EtlAdvice *advice, const EtlTableWork *table)
{
	ListCell *cell;

	if (!OidIsValid(advice->target))
		return;
	foreach(cell, ((const AlterTableStmt *) advice->statement->tree)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		const char *name =
			command->subtype == AT_AddColumn ? ((const ColumnDef *) command->def)->colname : NULL;
		Form_pg_attribute column;

		if (name != NULL && list_member_int(table->added_columns, get_attnum(table->relid, name)) &&
			(column = etl_advice_column(advice->target, name)) != NULL)
			etl_advise_on_new_column(advice, column);
	}
	etl_advise_on_new_types(advice);
	if (advice->steps == NIL || (table->new_constraints == NIL && table->indexes == NIL))
		return;

	/* After a change of type, these lists also have what the table had before. */
	if (changes_type(advice) || table->relid != advice->target)
	{
		if (etl_has_subcommand(advice->statement, AT_AddColumn, NULL))
			etl_advise(advice, "-- Add any constraint of a new column by itself.");
		return;
	}
	foreach(cell, table->new_constraints)
		advise_on_new_constraint(advice, lfirst_oid(cell));
	foreach(cell, table->indexes)
		advise_on_index(advice, table->relid, lfirst_oid(cell));
	advice->steps = list_concat(advice->drops, advice->steps);
}

/* Returns the steps that add and retype columns as a statement without a rewrite did. */
static List *
column_steps(const EtlAdvice *advice)
{
	List *steps = NIL;
	ListCell *cell;

	if (!OidIsValid(advice->target))
		return NIL;
	foreach(cell, ((const AlterTableStmt *) advice->statement->tree)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		const char *table = etl_advice_relation(advice->target);
		Form_pg_attribute column;

		if (command->subtype == AT_AlterColumnType &&
			(column = etl_advice_column(advice->target, command->name)) != NULL)
			steps =
				lappend(steps, psprintf("ALTER TABLE %s ALTER %s TYPE %s;", table,
										quote_identifier(command->name), etl_advice_type(column)));
		else if (command->subtype == AT_AddColumn &&
				 (column = etl_advice_column(advice->target,
											 ((const ColumnDef *) command->def)->colname)) != NULL)
			steps = etl_append_text(
				steps, column->attgenerated != '\0'
						   ? "-- First add the generated column, without its constraints."
						   : etl_advice_add_column(table, column));
	}
	return steps;
}

/*
 * Puts before the steps what they rely on.  When a change of type reaches other tables, what it
 * creates anew there cannot be dropped one by one, so the advice is only in words.
 */
static void
add_first_steps(EtlAdvice *advice, const List *tables)
{
	if (changes_type(advice) &&
		(list_length(tables) > 1 ||
		 ((const EtlTableWork *) linitial(tables))->relid != advice->target))
	{
		advice->steps = list_make1(pstrdup(
			"-- Drop the constraints and indexes that use the column, and change its type.\n"
			"-- Then add the constraints as NOT VALID and validate them, and build the indexes "
			"concurrently."));
		advice->repeats_statement = false;
		return;
	}
	if (advice->drops != NIL)
		advice->drops = lcons(
			pstrdup(
				"-- What is dropped here neither checks rows nor serves queries until it is back."),
			advice->drops);
	advice->steps = list_concat(list_concat(advice->drops, column_steps(advice)), advice->steps);
}

static Oid
target_of(const Node *tree)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) tree;

	if (!IsA(tree, AlterTableStmt) || alter->objtype != OBJECT_TABLE)
		return InvalidOid;
	return RangeVarGetRelid(alter->relation, NoLock, true);
}

/*
 * Returns the advice for one hazard of a statement that is ending.  "tables" are the EtlTableWorks
 * that count for the hazard.
 */
const char *
etl_advice(const EtlStatementWork *statement, EtlHazardKind kind, const List *tables)
{
	EtlAdvice advice = {statement, target_of(statement->tree)};
	int guc_level = NewGUCNestLevel();
	ListCell *cell;
	ListCell *index;

	Assert(kind <= ETL_INDEX_BUILD && tables != NIL);
	etl_pin_printing_settings();
	if (kind == ETL_TABLE_REWRITE)
		advise_on_rewrite(&advice, linitial(tables));
	foreach(cell, tables)
	{
		const EtlTableWork *table = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (kind == ETL_VALIDATION_SCAN)
			advise_on_scan(&advice, table);
		else if (kind == ETL_INDEX_BUILD)
		{
			foreach(index, table->indexes)
				advise_on_index(&advice, table->relid, lfirst_oid(index));
		}
	}
	advice.steps = list_concat(advice.steps, advice.last_steps);
	if (kind != ETL_TABLE_REWRITE && advice.steps != NIL)
		add_first_steps(&advice, tables);
	AtEOXact_GUC(true, guc_level);
	if (advice.repeats_statement && etl_has_subcommand(statement, AT_AddColumn, NULL))
		etl_advise(&advice,
				   "-- Then add the constraint to the parent, which finds this work done.");
	else if (advice.repeats_statement)
		etl_advise(&advice, "-- Then run the statement, which finds this work done.");
	else if (advice.steps != NIL && OidIsValid(advice.target) &&
			 list_length(((const AlterTableStmt *) statement->tree)->cmds) > 1)
		etl_advise(&advice, "-- Run by itself each subcommand that no advice has.");

	/* The partitions of a table all give the same steps for what they inherit. */
	if (kind != ETL_TABLE_REWRITE)
		advice.steps = etl_distinct(advice.steps);
	return advice.steps != NIL ? etl_join(advice.steps, "\n") : etl_general_advice(kind);
}
