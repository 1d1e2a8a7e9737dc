/* The trigger on a replicated sink's table. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"
#include "inspect/catalog.h"
#include "sink/internal_trigger.h"
#include "sink/local_writes.h"
#include "storage/lmgr.h"
#include "store/installation.h"
#include "store/unverified_sinks.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define FUNCTION "note_local_write"

/* Gives the sink's table the trigger, unless it has one.  A busy table is left for the next call.
 */
void
etl_notice_local_writes(const EtlSink *sink)
{
	Oid relid = etl_relation_by_subject(sink->name);
	Oid function;

	if (etl_version_mismatch() != NULL || !OidIsValid(relid))
		return;
	function = etl_trigger_function(FUNCTION);
	if (!OidIsValid(etl_find_trigger(relid, function)) &&
		(etl_relation_is_locked_by_me(relid, ShareRowExclusiveLock) ||
		 ConditionalLockRelationOid(relid, ShareRowExclusiveLock)))
		etl_add_internal_trigger(relid, function,
								 TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE |
									 TRIGGER_TYPE_TRUNCATE,
								 TRIGGER_FIRES_ON_ORIGIN);
}

/* Forgets the writes and findings so far, because the sink's rows are new or no longer matter. */
void
etl_forget_local_writes(const EtlSink *sink)
{
	EtlUnverified state = etl_unverified(sink->name);

	etl_store_verification(sink->name, &state, NULL);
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
		OidIsValid(trigger = etl_find_trigger(relid, etl_trigger_function(FUNCTION))))
		performDeletion(&(ObjectAddress){TriggerRelationId, trigger}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
}

/*
 * Has triggers and foreign keys behave as they do for the rows of the stream, until the next
 * etl_restore_role().
 */
void
etl_write_as_stream(void)
{
	set_config_option("session_replication_role", "replica", PGC_SUSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

/* Returns whether an UPDATE sets a column that the source fills. */
static bool
sets_followed_column(const EtlSink *sink, const TriggerData *trigger)
{
	ListCell *cell;

	foreach(cell, etl_project(sink->replica.schema, &sink->options)->shape->root.children)
	{
		AttrNumber number =
			get_attnum(RelationGetRelid(trigger->tg_relation), ((EtlField *) lfirst(cell))->name);

		if (bms_is_member(number - FirstLowInvalidHeapAttributeNumber, trigger->tg_updatedcols))
			return true;
	}
	return false;
}

/* Makes the trigger's sink unverified, unless the statement sets only the owner's own columns. */
void
etl_note_local_write(const TriggerData *trigger)
{
	const EtlRelation *table = etl_relation_describe(RelationGetRelid(trigger->tg_relation), NULL);
	const EtlSink *sink =
		table != NULL && etl_version_mismatch() == NULL ? etl_sink_find(table->subject) : NULL;

	if (sink != NULL && sink->replica.schema != NULL &&
		(!TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) || sets_followed_column(sink, trigger)))
		etl_store_local_write(sink->name);
}
