/*
 * The safer SQL for a statement that has just done its work.
 *
 * Advice is a script for psql, in which each statement commits by itself.  What SQL cannot say is
 * in comments.  Definitions are printed from the catalogs, which have the statement's result.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "compat.h"
#include "hazard/work.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/text.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#define BACKFILL "-- Repeat this in short transactions, each for a range of rows:"

/* A script that is being written. */
typedef struct Advice
{
	const EtlStatementWork *statement;
	Oid target;	 /* the table that ALTER TABLE names; InvalidOid for another statement */
	List *drops; /* the steps that first remove what the statement creates anew */
	List *steps;
	bool repeats_statement; /* the steps only prepare for the statement, which is then quick */
} Advice;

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

static void pg_attribute_printf(2, 3) add_step(Advice *advice, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	advice->steps = lappend(advice->steps, etl_vformat(format, arguments));
	va_end(arguments);
}

static const char *
table_sql(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* Returns the quoted name for something that the advice makes for a while. */
static const char *
helper_name(const char *name, const char *suffix)
{
	return quote_identifier(makeObjectName(name, NULL, suffix));
}

/* Returns the table to alter for what a child or partition only inherits. */
static Oid
altered_table(const Advice *advice, Oid relid)
{
	return OidIsValid(advice->target) ? advice->target : relid;
}

static Form_pg_constraint
copy_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	return HeapTupleIsValid(tuple) ? (Form_pg_constraint) GETSTRUCT(tuple) : NULL;
}

static const char *
constraint_sql(Oid constraint)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_get_constraintdef, ObjectIdGetDatum(constraint)));
}

/* Returns the steps that add a constraint without a check, and check it under a weak lock. */
static const char *
add_then_validate(const char *table, const char *name, const char *definition)
{
	return psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s NOT VALID;\n"
					"ALTER TABLE %s VALIDATE CONSTRAINT %s;",
					table, name, definition, table, name);
}

/* Returns the steps that make a column NOT NULL once a constraint has proven it. */
static const char *
prove_not_null(const char *table, const char *column)
{
	const char *check = helper_name(column, "not_null_check");
	const char *quoted = quote_identifier(column);

	return psprintf("%s\nALTER TABLE %s ALTER %s SET NOT NULL;\nALTER TABLE %s DROP CONSTRAINT %s;",
					add_then_validate(table, check, psprintf("CHECK (%s IS NOT NULL)", quoted)),
					table, quoted, table, check);
}

/* Returns whether the statement changes a type, and so creates anew what depends on the column. */
static bool
changes_type(const Advice *advice)
{
	return etl_has_subcommand(advice->statement, AT_AlterColumnType, NULL);
}

/* Returns the clause that drops a constraint, if the statement replaces it, and else "". */
static const char *
drop_clause(const Advice *advice, const char *name)
{
	return etl_has_subcommand(advice->statement, AT_DropConstraint, name)
			   ? psprintf("DROP CONSTRAINT IF EXISTS %s, ", quote_identifier(name))
			   : "";
}

static void
advise_on_index(Advice *advice, Oid relid, Oid index)
{
	Form_pg_constraint constraint = copy_constraint(get_index_constraint(index));
	const char *definition;
	const char *name;
	const char *built;
	const char *drop;

	if (get_rel_relkind(index) != RELKIND_INDEX)
		return;
	if (constraint != NULL &&
		(constraint->contype == CONSTRAINT_EXCLUSION || etl_constraint_has_period(constraint)))
	{
		add_step(advice, "-- An exclusion constraint cannot be built concurrently. Add it when "
						 "writers can wait.");
		return;
	}
	definition = pg_get_indexdef_string(index);
	name = strstr(definition, "INDEX ") + strlen("INDEX ");
	built = quote_identifier(get_rel_name(index));
	drop = constraint != NULL ? drop_clause(advice, NameStr(constraint->conname)) : "";

	/* The old index keeps the name until its constraint is dropped. */
	if (drop[0] != '\0')
	{
		const char *rest = name + strlen(built);

		built = helper_name(get_rel_name(index), "new");
		add_step(advice, "%.*sCONCURRENTLY %s%s;", (int) (name - definition), definition, built,
				 rest);
	}
	else
		add_step(advice, "%.*sCONCURRENTLY %s;", (int) (name - definition), definition, name);
	if (changes_type(advice))
		advice->drops =
			lappend(advice->drops,
					constraint != NULL
						? psprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;", table_sql(relid),
								   quote_identifier(NameStr(constraint->conname)))
						: psprintf("DROP INDEX CONCURRENTLY IF EXISTS %s;", table_sql(index)));
	if (constraint != NULL)
		add_step(advice, "ALTER TABLE %s %sADD CONSTRAINT %s %s USING INDEX %s%s%s;",
				 table_sql(relid), drop, quote_identifier(NameStr(constraint->conname)),
				 constraint->contype == CONSTRAINT_PRIMARY ? "PRIMARY KEY" : "UNIQUE", built,
				 constraint->condeferrable ? " DEFERRABLE" : "",
				 constraint->condeferred ? " INITIALLY DEFERRED" : "");
	advice->repeats_statement |= get_rel_relispartition(index);
}

static void
advise_on_new_constraint(Advice *advice, Oid oid)
{
	Form_pg_constraint constraint = copy_constraint(oid);
	Form_pg_constraint parent =
		constraint != NULL ? copy_constraint(constraint->conparentid) : NULL;
	Oid table;

	/* A key that refers to a partitioned table has a row for each of that one's partitions. */
	if (constraint == NULL || (parent != NULL && parent->conrelid == constraint->conrelid))
		return;
	table = constraint->contype == CONSTRAINT_CHECK && !constraint->conislocal
				? altered_table(advice, constraint->conrelid)
				: constraint->conrelid;
	if (changes_type(advice) || drop_clause(advice, NameStr(constraint->conname))[0] != '\0')
		advice->drops =
			lappend(advice->drops,
					psprintf("ALTER TABLE %s DROP CONSTRAINT IF EXISTS %s;", table_sql(table),
							 quote_identifier(NameStr(constraint->conname))));
	add_step(advice, "%s",
			 add_then_validate(table_sql(table), quote_identifier(NameStr(constraint->conname)),
							   constraint_sql(oid)));
	advice->repeats_statement |= parent != NULL;
}

/* Returns a check that proves a partition's bound, or NULL if it has none. */
static const char *
bound_check(Oid relid)
{
	LOCAL_FCINFO(fcinfo, 1);
	Datum bound;

	InitFunctionCallInfoData(*fcinfo, NULL, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){ObjectIdGetDatum(relid), false};
	bound = pg_get_partition_constraintdef(fcinfo);
	return fcinfo->isnull ? NULL : psprintf("CHECK (%s)", TextDatumGetCString(bound));
}

static void
advise_on_scan(Advice *advice, const EtlTableWork *table)
{
	const char *altered = table_sql(altered_table(advice, table->relid));
	const char *check =
		table->is_attached || table->is_default_partition ? bound_check(table->relid) : NULL;
	ListCell *cell;

	foreach(cell, table->not_null_columns)
		add_step(
			advice, "%s",
			prove_not_null(altered, get_attname(table->relid, (int16) lfirst_int(cell), false)));
	foreach(cell, table->new_constraints)
		advise_on_new_constraint(advice, lfirst_oid(cell));
	foreach(cell, table->validated_constraints)
	{
		const char *name = get_constraint_name(lfirst_oid(cell));

		if (name != NULL)
			add_step(advice, "COMMIT;\nALTER TABLE %s VALIDATE CONSTRAINT %s;", altered,
					 quote_identifier(name));
	}
	if (check != NULL)
	{
		add_step(advice, "%s",
				 add_then_validate(table_sql(table->relid),
								   helper_name(get_rel_name(table->relid), "bound_check"), check));
		add_step(advice, "-- That check can be dropped once the statement has run.");
		advice->repeats_statement = true;
	}
	if (table->uses_altered_domain)
		add_step(advice,
				 "-- Add the domain's constraint as NOT VALID. To check the old rows, add it "
				 "to each table as a CHECK that is NOT VALID, and validate that.");
	if (advice->steps == NIL && table->added_columns != NIL)
		add_step(advice, "-- Give the new column a constant default, which needs no check.");
}

static Form_pg_attribute
copy_column(Oid relid, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relid, name);

	return HeapTupleIsValid(tuple) ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;
}

static const char *
type_sql(Form_pg_attribute column)
{
	return format_type_with_typemod(column->atttypid, column->atttypmod);
}

/* Returns a column's type, with its collation unless that is the type's own. */
static const char *
collated_type_sql(Form_pg_attribute column)
{
	if (column->attcollation == get_typcollation(column->atttypid))
		return type_sql(column);
	return psprintf("%s COLLATE %s", type_sql(column),
					generate_collation_name(column->attcollation));
}

/* Returns a column's default or generation expression, or NULL. */
static const char *
default_sql(Form_pg_attribute column)
{
	EtlScan scan = etl_scan(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid,
							column->attrelid);
	Form_pg_attrdef row;
	const char *stored = NULL;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->adnum == column->attnum)
			stored = etl_scan_text(&scan, Anum_pg_attrdef_adbin);
	}
	if (stored == NULL)
		return NULL;
	return deparse_expression(stringToNode(stored),
							  deparse_context_for(get_rel_name(column->attrelid), column->attrelid),
							  false, false);
}

/* Returns whether a USING expression is absent, or only casts the column. */
static bool
only_casts(const Node *using, const char *column)
{
	const Node *field;

	if (using == NULL)
		return true;
	if (!IsA(using, TypeCast) || !IsA(((const TypeCast *) using)->arg, ColumnRef))
		return false;
	field = llast(((const ColumnRef *) ((const TypeCast *) using)->arg)->fields);
	return IsA(field, String) && strcmp(strVal(field), column) == 0;
}

static void
advise_on_new_type(Advice *advice, const char *table, Form_pg_attribute column, const Node *using)
{
	const char *old = quote_identifier(NameStr(column->attname));
	const char *new = helper_name(NameStr(column->attname), "new");

	add_step(advice, "ALTER TABLE %s ADD %s %s;", table, new, collated_type_sql(column));

	/* A cast would give other values, so no step that runs may drop the old ones. */
	if (!only_casts(using, NameStr(column->attname)))
	{
		add_step(
			advice,
			"-- Have writers, or a trigger, set both columns. Fill the new one with the USING expression, in short transactions.\n"
			"-- Give it the default, constraints and indexes of the old one. Then, in one transaction, drop that and rename the new one.");
		return;
	}
	add_step(advice,
			 "-- Have writers, or a trigger, set both columns.%s\n" BACKFILL
			 "\nUPDATE %s SET %s = %s::%s WHERE %s IS NULL;",
			 using != NULL ? " Use the USING expression in place of this cast." : "", table, new,
			 old, type_sql(column), new);
	add_step(advice,
			 "-- Give the new column the default, constraints and indexes of the old one.\n"
			 "BEGIN;\nALTER TABLE %s DROP %s;\nALTER TABLE %s RENAME %s TO %s;\nCOMMIT;",
			 table, old, table, new, old);
}

static bool
is_serial(Form_pg_attribute column)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, RelationRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, column->attrelid});
	Form_pg_depend row;
	bool found = false;

	while ((row = etl_scan_next(&scan)) != NULL)
		found |= row->refobjsubid == column->attnum && row->classid == RelationRelationId &&
				 get_rel_relkind(row->objid) == RELKIND_SEQUENCE;
	return found;
}

static void
advise_on_new_column(Advice *advice, const char *table, Form_pg_attribute column)
{
	const char *name = quote_identifier(NameStr(column->attname));
	const char *value = default_sql(column);

	if (column->attidentity != '\0' || column->attgenerated != '\0' || is_serial(column))
	{
		add_step(advice, "ALTER TABLE %s ADD %s %s;", table, name, type_sql(column));
		add_step(advice, "-- Have a sequence or a trigger set it for new rows, and fill the old "
						 "ones in short transactions.");
	}
	else
	{
		bool is_checked = DomainHasConstraints(column->atttypid);
		int32 typmod = column->atttypmod;
		Oid base = getBaseTypeAndTypmod(column->atttypid, &typmod);

		/* Any new column of a domain that has constraints rewrites the table. */
		add_step(advice, "ALTER TABLE %s ADD %s %s;", table, name,
				 is_checked ? format_type_with_typemod(base, typmod) : collated_type_sql(column));
		if (value != NULL)
			add_step(advice,
					 "ALTER TABLE %s ALTER %s SET DEFAULT %s;\n" BACKFILL
					 "\nUPDATE %s SET %s = DEFAULT WHERE %s IS NULL;",
					 table, name, value, table, name, name);
		if (is_checked)
			add_step(advice,
					 "-- Add the domain's constraints as NOT VALID checks, and validate them.");
	}
	if (column->attnotnull)
		add_step(advice, "%s", prove_not_null(table, NameStr(column->attname)));
}

static void
advise_on_rewrite(Advice *advice, const EtlTableWork *table)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) advice->statement->tree;
	const char *altered = table_sql(altered_table(advice, table->relid));
	ListCell *cell;

	if (!IsA(alter, AlterTableStmt) || alter->objtype != OBJECT_TABLE)
		return;
	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		const ColumnDef *definition = (const ColumnDef *) command->def;
		Form_pg_attribute column;

		if (command->subtype == AT_AlterColumnType &&
			(column = copy_column(table->relid, command->name)) != NULL)
			advise_on_new_type(advice, altered, column, definition->raw_default);
		else if (command->subtype == AT_AddColumn &&
				 (column = copy_column(table->relid, definition->colname)) != NULL &&
				 list_member_int(table->added_columns, column->attnum))
			advise_on_new_column(advice, altered, column);
	}

	/* After a change of type, these lists also have what the table had before. */
	if (advice->steps == NIL || changes_type(advice) || table->relid != advice->target)
		return;
	foreach(cell, table->new_constraints)
		advise_on_new_constraint(advice, lfirst_oid(cell));
	foreach(cell, table->indexes)
		advise_on_index(advice, table->relid, lfirst_oid(cell));
	advice->steps = list_concat(advice->drops, advice->steps);
}

/* Returns the steps that add and retype columns as the statement did, which was without a rewrite.
 */
static List *
column_steps(const Advice *advice)
{
	List *steps = NIL;
	ListCell *cell;

	if (!OidIsValid(advice->target))
		return NIL;
	foreach(cell, ((const AlterTableStmt *) advice->statement->tree)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);
		const char *table = table_sql(advice->target);
		Form_pg_attribute column;

		if (command->subtype == AT_AlterColumnType &&
			(column = copy_column(advice->target, command->name)) != NULL)
			steps = lappend(steps,
							psprintf("ALTER TABLE %s ALTER %s TYPE %s;", table,
									 quote_identifier(command->name), collated_type_sql(column)));
		else if (command->subtype == AT_AddColumn &&
				 (column = copy_column(advice->target,
									   ((const ColumnDef *) command->def)->colname)) != NULL)
		{
			const char *value = column->attgenerated == '\0' ? default_sql(column) : NULL;

			if (column->attgenerated != '\0')
				steps = lappend(
					steps, pstrdup("-- First add the generated column, without its constraints."));
			else
				steps = lappend(steps,
								psprintf("ALTER TABLE %s ADD IF NOT EXISTS %s %s%s%s;", table,
										 quote_identifier(NameStr(column->attname)),
										 collated_type_sql(column),
										 value != NULL ? psprintf(" DEFAULT (%s)", value) : "",
										 column->attnotnull && value != NULL ? " NOT NULL" : ""));
		}
	}
	return steps;
}

/*
 * Puts before the steps what they rely on.  When a change of type reaches other tables, what it
 * creates anew there cannot be dropped one by one, so the advice is only in words.
 */
static void
add_first_steps(Advice *advice, const List *tables)
{
	if (changes_type(advice) &&
		(list_length(tables) > 1 ||
		 ((const EtlTableWork *) linitial(tables))->relid != advice->target))
	{
		advice->steps = list_make1(pstrdup(
			"-- Drop the constraints and indexes that use the column, and change its type. Then add the constraints as NOT VALID and validate them, and build the indexes concurrently."));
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
	Advice advice = {statement, target_of(statement->tree)};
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
	if (kind != ETL_TABLE_REWRITE && advice.steps != NIL)
		add_first_steps(&advice, tables);
	AtEOXact_GUC(true, guc_level);
	if (advice.repeats_statement)
		add_step(&advice, "-- Then run the statement, which finds this work done.");

	/* The partitions of a table all give the same steps for what they inherit. */
	return advice.steps != NIL ? etl_join(etl_distinct(advice.steps), "\n")
							   : etl_general_advice(kind);
}
