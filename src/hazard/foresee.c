/* Work that is about to start, and the calls of etl_coming_work_hook. */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "compat.h"
#include "hazard/foresee.h"
#include "hazard/sizes.h"
#include "hazard/tables.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

EtlComingWorkHook etl_coming_work_hook;

static List *
subcommands_of(const EtlStatementWork *statement)
{
	return IsA(statement->tree, AlterTableStmt) ? ((AlterTableStmt *) statement->tree)->cmds : NIL;
}

/*
 * Returns whether the statement only adds, drops or validates constraints and the like.  Any other
 * may yet rewrite the table, which then includes the rest, or may skip the check of a constraint.
 */
static bool
does_what_catalogs_say(const EtlStatementWork *statement)
{
	ListCell *cell;

	foreach(cell, subcommands_of(statement))
	{
		switch (((AlterTableCmd *) lfirst(cell))->subtype)
		{
			case AT_AddConstraint:
			case AT_ColumnDefault:
			case AT_DropColumn:
			case AT_DropConstraint:
			case AT_DropNotNull:
			case AT_SetNotNull:
			case AT_ValidateConstraint:
				break;
			default:
				return false;
		}
	}
	return IsA(statement->tree, AlterTableStmt) || IsA(statement->tree, IndexStmt);
}

/* Returns whether the statement adds a constraint that gets an index of its own. */
static bool
adds_index(const EtlStatementWork *statement)
{
	ListCell *cell;

	foreach(cell, subcommands_of(statement))
	{
		const AlterTableCmd *command = lfirst(cell);
		const Constraint *constraint = (const Constraint *) command->def;

		if (command->subtype == AT_AddConstraint && constraint->indexname == NULL &&
			(constraint->contype == CONSTR_PRIMARY || constraint->contype == CONSTR_UNIQUE ||
			 constraint->contype == CONSTR_EXCLUSION))
			return true;
	}
	return false;
}

/* Returns whether the client sent the statement outside any transaction block. */
static bool
commits_by_itself(const EtlStatementWork *statement)
{
	return statement->id.number == 1 && !IsTransactionBlock() && !IsSubTransaction() &&
		   ActivePortal != NULL && ActivePortal->commandTag == statement->id.command;
}

/*
 * Calls the hook, if the work is large enough.  Partitions come one by one, so more work of a known
 * kind has to add an eighth.  "is_complete" says that the statement has made all of its changes to
 * the catalogs.
 */
static void
announce(EtlStatementWork *statement, bool is_complete)
{
	MemoryContext scratch;
	EtlComingWork work = {statement->id};
	ListCell *cell;

	if (etl_coming_work_hook == NULL || statement->coming_bytes < ETL_LARGE_TABLE_BYTES ||
		(statement->coming_kinds == statement->announced_kinds &&
		 statement->coming_bytes < statement->announced_bytes + statement->announced_bytes / 8))
		return;
	statement->announced_kinds = statement->coming_kinds;
	statement->announced_bytes = statement->coming_bytes;
	scratch =
		AllocSetContextCreate(statement->memory, "etlantic coming work", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	work.hazards = etl_coming_hazards(statement);
	work.completes_transaction = is_complete && commits_by_itself(statement);
	foreach(cell, subcommands_of(statement))
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AlterColumnType)
			work.retyped_columns = lappend(work.retyped_columns, command->name);
	}
	if (work.hazards != NIL)
		etl_coming_work_hook(&work);
	MemoryContextSwitchTo(statement->memory);
	MemoryContextDelete(scratch);
}

/* Notes that some work is certain.  Returns false if that was known. */
static bool
expect(EtlStatementWork *statement, EtlTableWork *table, EtlHazardKind kind)
{
	if (table->coming & ETL_WORD_BIT(kind))
		return false;
	if (table->coming == 0)
	{
		table->bytes = etl_table_bytes(table->relid);
		statement->coming_bytes += table->bytes;
	}
	table->coming |= ETL_WORD_BIT(kind);
	statement->coming_kinds |= ETL_WORD_BIT(kind);
	return true;
}

/*
 * Takes note that the server has created the copy into which it rewrites a table.  By then it has
 * altered all partitions, and what rewrites one of them rewrites them all.
 */
void
etl_foresee_rewrite(EtlStatementWork *statement, EtlTableWork *table)
{
	Oid root = etl_hazard_root(table->relid);
	ListCell *cell;

	if (!expect(statement, table, ETL_TABLE_REWRITE))
		return;
	foreach(cell, statement->tables)
	{
		EtlTableWork *other = lfirst(cell);

		if (root != table->relid && etl_hazard_root(other->relid) == root)
			expect(statement, other, ETL_TABLE_REWRITE);
	}
	announce(statement, true);
}

/* Returns whether the statement has one thing to do, on a table without partitions or children. */
static bool
has_one_step(const EtlStatementWork *statement, const EtlTableWork *table)
{
	return list_length(subcommands_of(statement)) <= 1 && list_length(statement->tables) == 1 &&
		   !get_rel_relispartition(table->relid) && !has_subclass(table->relid);
}

/* Takes note that the server has created an index, which it builds next unless it rewrites. */
void
etl_foresee_index_build(EtlStatementWork *statement, EtlTableWork *table)
{
	if (does_what_catalogs_say(statement) && expect(statement, table, ETL_INDEX_BUILD))
		announce(statement, has_one_step(statement, table));
}

/* The server scans after it has built its indexes, so an index that is still to come tells of both.
 */
static void
foresee_scan(EtlStatementWork *statement, EtlTableWork *table, bool is_complete)
{
	if (expect(statement, table, ETL_VALIDATION_SCAN) &&
		(table->indexes != NIL || !adds_index(statement)))
		announce(statement, is_complete && has_one_step(statement, table));
}

/* Takes note that a CHECK or FOREIGN KEY constraint was created as valid, or has become so. */
void
etl_foresee_constraint_scan(EtlStatementWork *statement, EtlTableWork *table, char constraint_type)
{
	if (does_what_catalogs_say(statement))
		foresee_scan(statement, table, true);
	else if (constraint_type == CONSTRAINT_CHECK && table->added_columns != NIL)
		expect(statement, table, ETL_VALIDATION_SCAN);
}

/*
 * Takes note that a column is becoming NOT NULL, which the server checks unless a constraint proves
 * it.  The relation cache must not show the change yet.
 */
void
etl_foresee_not_null_scan(EtlStatementWork *statement, EtlTableWork *table, AttrNumber column)
{
	Relation relation;
	Form_pg_attribute attribute;
	NullTest *test = makeNode(NullTest);
	bool is_proven;

	if (!does_what_catalogs_say(statement))
		return;
	relation = relation_open(table->relid, NoLock);
	attribute = TupleDescAttr(RelationGetDescr(relation), column - 1);
	test->arg = (Expr *) makeVar(1, column, attribute->atttypid, attribute->atttypmod,
								 attribute->attcollation, 0);
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	is_proven =
		attribute->attnotnull || PartConstraintImpliedByRelConstraint(relation, list_make1(test));
	relation_close(relation, NoLock);
	if (!is_proven)
		foresee_scan(statement, table, !ETL_NOT_NULL_IS_A_CONSTRAINT);
}

/* Returns whether a check's columns, in "table", are none at all or bear on the parent's key. */
static bool
bears_on_key(const ConstrCheck *check, Oid table, Relation parent)
{
	Bitmapset *columns = NULL;
	Bitmapset *in_parent = NULL;
	int member = -1;

	pull_varattnos(stringToNode(check->ccbin), 1, &columns);
	while ((member = bms_next_member(columns, member)) >= 0)
	{
		const char *name =
			get_attname(table, (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber), true);
		AttrNumber column = name != NULL ? get_attnum(RelationGetRelid(parent), name) : 0;

		in_parent = bms_add_member(in_parent, column - FirstLowInvalidHeapAttributeNumber);
	}
	return columns == NULL || has_partition_attrs(parent, in_parent, NULL);
}

/* Returns whether a table has a CHECK constraint that might prove a bound.  Both must be locked. */
static bool
may_prove_bound(Oid relid, Oid parent_relid)
{
	Relation relation = relation_open(relid, NoLock);
	Relation parent = relation_open(parent_relid, NoLock);
	const TupleConstr *constraints = RelationGetDescr(relation)->constr;
	bool result = false;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		result |= bears_on_key(&constraints->check[i], relid, parent);
	relation_close(parent, NoLock);
	relation_close(relation, NoLock);
	return result;
}

/* Returns whether a bound surely excludes some values, so that NOT NULL alone cannot prove it. */
static bool
excludes_values(const PartitionBoundSpec *bound)
{
	/* Before it is transformed, MINVALUE or MAXVALUE looks like a column. */
	return !bound->is_default &&
		   (bound->lowerdatums == NIL || !IsA(linitial(bound->lowerdatums), ColumnRef) ||
			!IsA(linitial(bound->upperdatums), ColumnRef));
}

/* Locks a table as the server is about to, and expects a scan of it unless a check may avoid one.
 */
static void
expect_bound_scan(EtlStatementWork *statement, Oid relid, Oid parent)
{
	EtlTableWork *table;

	if (!OidIsValid(relid) || get_rel_relkind(relid) != RELKIND_RELATION)
		return;
	LockRelationOid(relid, AccessExclusiveLock);
	if ((table = etl_table_work(statement, relid)) == NULL || may_prove_bound(relid, parent))
		return;
	if (etl_table_can_have_hazards(parent))
		table->future_parent = parent;
	expect(statement, table, ETL_VALIDATION_SCAN);
}

/* Checks the rights for ALTER TABLE and locks its table, just as the server does next. */
static Oid
lock_target(const EtlStatementWork *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) unconstify(Node *, statement->tree);

	return AlterTableLookupRelation(alter, AlterTableGetLockLevel(alter->cmds));
}

/* The order of the locks is that of ATExecAttachPartition(). */
static void
foresee_attach(EtlStatementWork *statement, const PartitionCmd *attach)
{
	Oid parent = lock_target(statement);
	Oid partition;

	if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE || !excludes_values(attach->bound))
		return;
	expect_bound_scan(statement, get_default_partition_oid(parent), parent);
	partition = RangeVarGetRelidExtended(attach->name, AccessExclusiveLock, RVR_MISSING_OK,
										 RangeVarCallbackOwnsRelation, NULL);
	if (OidIsValid(partition) && !get_rel_relispartition(partition))
		expect_bound_scan(statement, partition, parent);
	announce(statement, false);
}

/* The order of the locks is that of DefineRelation(). */
static void
foresee_new_partition(EtlStatementWork *statement, const CreateStmt *create)
{
	Oid parent;

	if (create->if_not_exists || !excludes_values(create->partbound))
		return;
	parent = RangeVarGetRelidExtended(linitial(create->inhRelations), AccessExclusiveLock,
									  RVR_MISSING_OK, RangeVarCallbackOwnsRelation, NULL);
	if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE)
		return;
	expect_bound_scan(statement, get_default_partition_oid(parent), parent);
	announce(statement, false);
}

static void
foresee_move(EtlStatementWork *statement, const char *name)
{
	EtlTableWork *table = etl_table_work(statement, lock_target(statement));
	Oid tablespace = get_tablespace_oid(name, true);

	if (table != NULL && OidIsValid(tablespace) &&
		table->tablespace != (tablespace == MyDatabaseTableSpace ? InvalidOid : tablespace) &&
		expect(statement, table, ETL_TABLE_REWRITE))
		announce(statement, false);
}

/*
 * Foresees, at the start of a statement, the work of which no hook tells while the catalogs are
 * whole: checking a partition's bound, and moving a table to another tablespace.  For those it
 * takes the statement's locks a moment before the server does.
 */
void
etl_foresee_from_tree(EtlStatementWork *statement)
{
	const List *commands = subcommands_of(statement);
	const AlterTableCmd *command = list_length(commands) == 1 ? linitial(commands) : NULL;

	if (IsA(statement->tree, CreateStmt) && ((CreateStmt *) statement->tree)->partbound != NULL)
		foresee_new_partition(statement, (CreateStmt *) statement->tree);
	if (command == NULL || ((AlterTableStmt *) statement->tree)->objtype != OBJECT_TABLE)
		return;
	if (command->subtype == AT_AttachPartition)
		foresee_attach(statement, (PartitionCmd *) command->def);
	else if (command->subtype == AT_SetTableSpace)
		foresee_move(statement, command->name);
}
