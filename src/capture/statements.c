/* What the event triggers read from a statement: only what the catalogs will not tell. */
#include "postgres.h"

#include "capture/hooks.h"
#include "capture/notes.h"
#include "capture/triggers.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "store/installation.h"
#include "utils/syscache.h"

EtlStatementEndHook etl_statement_end_hook;

static Node *
statement_of(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by an event trigger"));
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

/* The operand of x::t, x COLLATE c or t(x); NULL for anything else. */
static const Node *
cast_operand(const Node *expression)
{
	const FuncCall *call = (const FuncCall *) expression;

	if (IsA(expression, TypeCast))
		return ((TypeCast *) expression)->arg;
	if (IsA(expression, CollateClause))
		return ((CollateClause *) expression)->arg;
	if (IsA(expression, FuncCall) && list_length(call->args) == 1 &&
		OidIsValid(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
								   CStringGetDatum(strVal(llast(call->funcname))),
								   ObjectIdGetDatum(PG_CATALOG_NAMESPACE))))
		return linitial(call->args);
	return NULL;
}

static bool
only_casts(const Node *expression, const char *column)
{
	const Node *last;

	while (cast_operand(expression) != NULL)
		expression = cast_operand(expression);
	if (!IsA(expression, ColumnRef))
		return false;
	last = llast(((ColumnRef *) expression)->fields);
	return IsA(last, String) && strcmp(strVal(last), column) == 0;
}

static void
read_alter_table(EtlStatement *statement, const AlterTableStmt *alter)
{
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DetachPartition)
			statement->concurrent = ((PartitionCmd *) command->def)->concurrent;
		else if (command->subtype == AT_AlterColumnType)
		{
			const Node *using = ((ColumnDef *) command->def)->raw_default;

			if (using != NULL && !only_casts(using, command->name))
				statement->rewritten_columns = lappend(statement->rewritten_columns, command->name);
		}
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

PG_FUNCTION_INFO_V1(etl_on_ddl_command_start);
Datum
etl_on_ddl_command_start(PG_FUNCTION_ARGS)
{
	Node *tree = statement_of(fcinfo);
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
	PG_RETURN_NULL();
}

static void
note_target(ObjectType type, Node *object)
{
	if (is_relation(type))
		etl_note_relation(relation_named((List *) object));
	else if (type == OBJECT_COLUMN)
		etl_note_relation(relation_named(list_delete_last(list_copy((List *) object))));
}

/* These name the table to the hook whenever they change it. */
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

/* These have subcommands that call no hook.  The statement still holds its lock on the name. */
PG_FUNCTION_INFO_V1(etl_on_ddl_command_end);
Datum
etl_on_ddl_command_end(PG_FUNCTION_ARGS)
{
	Node *tree = statement_of(fcinfo);

	if (IsA(tree, AlterTableStmt) && !only_alters_columns((AlterTableStmt *) tree))
		etl_note_relation(RangeVarGetRelid(((AlterTableStmt *) tree)->relation, NoLock, true));
	else if (IsA(tree, ReindexStmt) && ((ReindexStmt *) tree)->relation != NULL)
		etl_note_relation(RangeVarGetRelid(((ReindexStmt *) tree)->relation, NoLock, true));
	else if (IsA(tree, CommentStmt))
		note_target(((CommentStmt *) tree)->objtype, ((CommentStmt *) tree)->object);
	else if (IsA(tree, AlterExtensionContentsStmt))
		note_target(((AlterExtensionContentsStmt *) tree)->objtype,
					((AlterExtensionContentsStmt *) tree)->object);
	etl_statement_end_hook(tree, etl_statement_end(tree));
	PG_RETURN_NULL();
}
