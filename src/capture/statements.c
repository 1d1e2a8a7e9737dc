/* What the event triggers read from a statement: only what the catalogs will not tell. */
#include "postgres.h"

#include "capture/commands.h"
#include "capture/conversions.h"
#include "capture/hooks.h"
#include "capture/notes.h"
#include "capture/statements.h"
#include "capture/triggers.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "common/string.h"
#include "hazard/hazard.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "store/installation.h"
#include "utils/lsyscache.h"

/* dbt changes a column's type by copying it into one whose name ends so. */
#define SCRATCH_COLUMN_SUFFIX "__dbt_alter"

EtlStatementEndHook etl_statement_end_hook;

static void
read_alter_table(EtlStatement *statement, const AlterTableStmt *alter)
{
	ListCell *cell;

	statement->adds_columns = true;
	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		statement->adds_columns &= command->subtype == AT_AddColumn;
		if (command->subtype == AT_DetachPartition)
			statement->concurrent = ((PartitionCmd *) command->def)->concurrent;
		else if (command->subtype == AT_AlterColumnType &&
				 etl_conversion_replaces_values(alter->relation, command))
			statement->rewritten_columns = lappend(statement->rewritten_columns, command->name);
	}
}

static bool
is_relation(ObjectType type)
{
	return type == OBJECT_TABLE || type == OBJECT_VIEW || type == OBJECT_MATVIEW ||
		   type == OBJECT_FOREIGN_TABLE;
}

static Oid
relation_named(List *names)
{
	return RangeVarGetRelid(makeRangeVarFromNameList(names), NoLock, true);
}

/* Returns whether it is a DROP ... CASCADE that names only scratch relations, as dbt's is. */
static bool
drops_only_scratch(const DropStmt *drop)
{
	ListCell *cell;

	if (!is_relation(drop->removeType) || drop->behavior != DROP_CASCADE)
		return false;
	foreach(cell, drop->objects)
	{
		const EtlRelation *relation = etl_relation_describe(relation_named(lfirst(cell)), NULL);

		if (relation != NULL && !etl_name_is_scratch(etl_subject_unquoted(relation->subject)))
			return false;
	}
	return true;
}

static bool
drops_etlantic(const DropStmt *drop)
{
	return drop->removeType == OBJECT_EXTENSION &&
		   list_member(drop->objects, makeString("etlantic"));
}

static bool
has_history_to_guard(void)
{
	return etl_installed() && etl_settings()->watching;
}

static void
read_drop(EtlStatement *statement, const DropStmt *drop)
{
	statement->concurrent = drop->concurrent;
	statement->drops_scratch = drops_only_scratch(drop);

	/* The triggers depend on the extension.  If this role may not drop that, they come back. */
	if (drops_etlantic(drop))
		etl_triggers_drop();
	else
		statement->guards_history = drop->behavior == DROP_CASCADE && has_history_to_guard();
}

/* Notes a rename from a scratch name.  No catalog has that name if this transaction gave it. */
static void
read_rename(const RenameStmt *rename)
{
	const EtlRelation *relation;
	AttrNumber column;

	if ((!is_relation(rename->renameType) && rename->renameType != OBJECT_COLUMN) ||
		(relation =
			 etl_relation_describe(RangeVarGetRelid(rename->relation, NoLock, true), NULL)) == NULL)
		return;
	if (rename->renameType != OBJECT_COLUMN)
	{
		if (etl_name_is_scratch(etl_subject_unquoted(relation->subject)))
			etl_note_rename_from_scratch(relation->relid, InvalidAttrNumber);
	}
	else if (pg_str_endswith(rename->subname, SCRATCH_COLUMN_SUFFIX) &&
			 (column = get_attnum(relation->relid, rename->subname)) > 0)
		etl_note_rename_from_scratch(relation->relid, column);
}

/* Tells the notes what the parse tree says of a statement that is about to run. */
void
etl_ddl_started(Node *tree)
{
	EtlStatement statement = {.tree = tree, .role = GetUserId()};

	switch (nodeTag(tree))
	{
		case T_AlterTableStmt:
			read_alter_table(&statement, (AlterTableStmt *) tree);
			break;
		case T_DropStmt:
			read_drop(&statement, (DropStmt *) tree);
			break;
		case T_DropOwnedStmt:
			statement.guards_history = has_history_to_guard();
			break;
		case T_IndexStmt:
			statement.concurrent = ((IndexStmt *) tree)->concurrent;
			break;
		case T_ReindexStmt:
			statement.concurrent = true;
			break;
		case T_RenameStmt:
		case T_AlterObjectSchemaStmt:
		case T_AlterExtensionContentsStmt:
			statement.renames = true;
			break;
		case T_AlterEnumStmt:
			statement.renames = ((AlterEnumStmt *) tree)->oldVal != NULL;
			break;
		default:
			break;
	}
	etl_statement_begin(&statement);
	etl_hazards_statement_begin(tree);

	/* Afterwards the catalogs no longer tell what these took something from. */
	if (IsA(tree, DropOwnedStmt))
		etl_note_objects_of_roles(((DropOwnedStmt *) tree)->roles);
	else if (IsA(tree, RenameStmt))
		read_rename((RenameStmt *) tree);
	else if (IsA(tree, AlterSeqStmt))
		etl_note_object(RelationRelationId, etl_table_owning(RangeVarGetRelid(
												((AlterSeqStmt *) tree)->sequence, NoLock, true)));
}

/* Returns whether all subcommands are ones that name the table to the object-access hook. */
static bool
only_alters_columns(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		AlterTableType command = ((AlterTableCmd *) lfirst(cell))->subtype;

		if (command != AT_AddColumn && command != AT_DropColumn && command != AT_AlterColumnType)
			return false;
	}
	return true;
}

/* Returns whether a subcommand can change how often a child inherits a constraint. */
static bool
changes_inherited_constraints(const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		AlterTableType command = ((AlterTableCmd *) lfirst(cell))->subtype;

		if (command == AT_AddConstraint || command == AT_DropConstraint ||
			command == AT_AlterConstraint || command == AT_SetNotNull || command == AT_DropNotNull)
			return true;
	}
	return false;
}

/* Notes the children of a table that ALTER TABLE changes without calling the hook. */
static void
note_children(const AlterTableStmt *alter, Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE || !OidIsValid(relid) ||
		!changes_inherited_constraints(alter) || !has_subclass(relid))
		return;
	for_each_from(cell, find_all_inheritors(relid, NoLock, NULL), 1)
		etl_note_object(RelationRelationId, lfirst_oid(cell));
}

/* Returns true for the frequent statements that name all they change to the object-access hook. */
static bool
is_told_to_hook(const Node *tree)
{
	switch (nodeTag(tree))
	{
		case T_AlterTableStmt:
		case T_CreateFunctionStmt:
		case T_CreateStmt:
		case T_CreateTableAsStmt:
		case T_DropStmt:
		case T_IndexStmt:
		case T_RefreshMatViewStmt:
		case T_ReindexStmt:
		case T_RenameStmt:
			return true;
		default:
			return false;
	}
}

/* Notes the table or index that ALTER names, and the index that ALTER INDEX attaches to it. */
static void
note_altered(const AlterTableStmt *alter)
{
	const AlterTableCmd *first = alter->cmds != NIL ? linitial(alter->cmds) : NULL;
	Oid relid = RangeVarGetRelid(alter->relation, NoLock, true);

	etl_note_relation(relid);
	note_children(alter, relid);
	if (first != NULL && first->subtype == AT_AttachPartition)
		etl_note_relation(RangeVarGetRelid(((PartitionCmd *) first->def)->name, NoLock, true));
}

/*
 * Notes the target of a statement that may have called no hook, and ends the statement.  It
 * still holds its lock on that name.
 */
void
etl_ddl_ended(Node *tree)
{
	if (IsA(tree, AlterTableStmt) && !only_alters_columns((AlterTableStmt *) tree))
		note_altered((AlterTableStmt *) tree);
	else if (IsA(tree, ReindexStmt) && ((ReindexStmt *) tree)->relation != NULL)
		etl_note_relation(RangeVarGetRelid(((ReindexStmt *) tree)->relation, NoLock, true));
	else if (!is_told_to_hook(tree))
		etl_note_collected_commands();
	etl_hazards_statement_end(tree);
	etl_statement_end_hook(tree, etl_statement_end(tree));
}
