/* The trigger on a replicated sink's table, and the hook that sees DDL on it. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "sink/internal_trigger.h"
#include "sink/local_writes.h"
#include "sink/replication.h"
#include "storage/lmgr.h"
#include "store/installation.h"
#include "store/unverified_sinks.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define FUNCTION "note_local_write"

static ProcessUtility_hook_type previous_process_utility;

/* Returns whether the sink's trigger was switched off, so that a write may have gone unnoticed. */
bool
etl_may_miss_local_writes(const EtlSink *sink)
{
	return etl_version_mismatch() == NULL &&
		   etl_find_trigger(etl_relation_by_subject(sink->name), etl_trigger_function(FUNCTION))
			   .was_switched;
}

/*
 * Gives the sink's table the trigger, or switches that on again, which counts as a write.  A busy
 * table is left for the next call.
 */
void
etl_notice_local_writes(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	EtlInternalTrigger trigger;
	Oid function;

	if (etl_version_mismatch() != NULL || !OidIsValid(relid))
		return;
	function = etl_trigger_function(FUNCTION);
	trigger = etl_find_trigger(relid, function);
	if ((OidIsValid(trigger.oid) && !trigger.was_switched) ||
		!(etl_relation_is_locked_by_me(relid, ShareRowExclusiveLock) ||
		  ConditionalLockRelationOid(relid, ShareRowExclusiveLock)))
		return;
	etl_add_internal_trigger(relid, function,
							 TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE |
								 TRIGGER_TYPE_TRUNCATE);
	if (trigger.was_switched)
	{
		etl_store_local_write(sink->name);
		etl_enable_internal_trigger(relid, function);
	}
}

/* Forgets the writes and findings so far, because the sink's rows are new or no longer matter. */
void
etl_forget_local_writes(const EtlSink *sink)
{
	EtlUnverified state = etl_unverified(sink->name);

	etl_store_verification(sink->name, &state, (EtlRowFinding){NULL});
}

/*
 * Drops the trigger of a sink that is being removed.  A table that is in use keeps it, and it then
 * does nothing.
 */
void
etl_ignore_local_writes(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	Oid trigger;

	etl_forget_local_writes(sink);
	if (OidIsValid(relid) && ConditionalLockRelationOid(relid, AccessExclusiveLock) &&
		OidIsValid(trigger = etl_find_trigger(relid, etl_trigger_function(FUNCTION)).oid))
		performDeletion(&(ObjectAddress){TriggerRelationId, trigger}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
}

/*
 * Has triggers and foreign keys behave as they do for the rows of the stream, until the next
 * etl_restore_role().  Such writes leave the sink verified.
 */
void
etl_write_as_stream(void)
{
	set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

/* Returns the replicated sink that has this table, unless the change is our own; or NULL. */
static const EtlSink *
changed_sink(Oid relid)
{
	const EtlRelation *table;
	const EtlSink *sink;

	if (etl_is_stream_worker() ||
		(SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA &&
		 InSecurityRestrictedOperation()) ||
		!etl_installed() || etl_version_mismatch() != NULL ||
		!OidIsValid(etl_find_trigger(relid, etl_trigger_function(FUNCTION)).oid) ||
		(table = etl_relation_describe(relid, NULL)) == NULL)
		return NULL;
	sink = etl_sink_find(table->subject);
	return sink != NULL && sink->replica.schema != NULL ? sink : NULL;
}

/* Makes the sink unverified if the source fills one of the named columns. */
static void
note_changed_columns(const EtlSink *sink, const List *names)
{
	const EtlField *root = &etl_project(sink->replica.schema, &sink->options)->shape->root;
	ListCell *cell;

	foreach(cell, names)
	{
		if (etl_field_child(root, lfirst(cell)) != NULL)
		{
			etl_store_local_write(sink->name);
			return;
		}
	}
}

/* Makes the trigger's sink unverified, unless the statement sets only the owner's own columns. */
void
etl_note_local_write(const TriggerData *trigger)
{
	Oid relid = RelationGetRelid(trigger->tg_relation);
	const EtlSink *sink = changed_sink(relid);
	List *names = NIL;

	if (sink == NULL)
		return;
	if (!TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
	{
		etl_store_local_write(sink->name);
		return;
	}
	for (int i = -1; (i = bms_next_member(trigger->tg_updatedcols, i)) >= 0;)
		names = lappend(names, get_attname(relid, i + FirstLowInvalidHeapAttributeNumber, false));
	note_changed_columns(sink, names);
}

/* Returns the columns whose values the statement drops, converts or moves, and sets their table. */
static List *
altered_columns(const Node *statement, const RangeVar **table)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	const RenameStmt *rename = (const RenameStmt *) statement;
	List *names = NIL;
	ListCell *cell;

	if (IsA(statement, RenameStmt) && rename->renameType == OBJECT_COLUMN)
	{
		*table = rename->relation;
		return list_make2(rename->subname, rename->newname);
	}
	if (!IsA(statement, AlterTableStmt))
		return NIL;
	*table = alter->relation;
	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType)
			names = lappend(names, command->name);
	}
	return names;
}

/*
 * Notices DDL that changes a sink's values, because a destination need not have our event triggers.
 * Our own DDL runs in a security-restricted operation.
 */
static void
on_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	const RangeVar *table = NULL;
	const List *names = altered_columns(plan->utilityStmt, &table);
	const EtlSink *sink;

	(previous_process_utility != NULL ? previous_process_utility : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, destination, completion);
	if (names != NIL && !IsBinaryUpgrade && !creating_extension &&
		!InSecurityRestrictedOperation() &&
		(sink = changed_sink(RangeVarGetRelid(table, NoLock, true))) != NULL)
		note_changed_columns(sink, names);
}

/* Installs the hook. */
void
etl_local_writes_init(void)
{
	previous_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
