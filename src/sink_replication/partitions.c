/*
 * Noticing rows that come or go with a partition, which no stream carries.
 *
 * TRUNCATE fires no event trigger, so each partition gets a trigger of its own.
 * It is an internal one, which no dump has.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/map.h"
#include "sink/internal_trigger.h"
#include "sink_replication/partitions.h"
#include "storage/lmgr.h"
#include "store/installation.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/*
 * Returns the OIDs of the tables that hold a table's rows: its own, unless it is partitioned.
 * It takes no lock.
 */
List *
etl_leaf_partitions(const EtlRelation *table)
{
	List *leaves = NIL;
	ListCell *cell;

	if (table->kind != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(table->relid);
	foreach(cell, find_all_inheritors(table->relid, NoLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

static Oid
trigger_function(void)
{
	return etl_trigger_function("announce_truncation");
}

/*
 * Makes our TRUNCATE trigger on the table fire always again, if it has one, after DISABLE or
 * ENABLE TRIGGER ALL.  That statement has the table locked.
 */
void
etl_keep_truncate_trigger_enabled(Oid relid)
{
	etl_enable_internal_trigger(relid, trigger_function());
}

/*
 * Returns the partitions that came and went since they were last stored.  A NULL table is one
 * that is not published.  pg_upgrade keeps a partition's OID and loses its trigger, so that one
 * counts as new.
 */
EtlPartitionMoves
etl_partition_moves(const char *name, const char *subject, const EtlRelation *table,
					EtlOccasion occasion)
{
	List *leaves = table != NULL && table->kind == RELKIND_PARTITIONED_TABLE
					   ? etl_leaf_partitions(table)
					   : NIL;
	Oid function = leaves != NIL && occasion >= ETL_ON_PUBLISHING ? trigger_function() : InvalidOid;
	EtlIdMap *unlisted = etl_id_map_create();
	EtlPartitionMoves moves = {NIL};
	ListCell *cell;

	foreach(cell, leaves)
		*etl_id_map_slot(unlisted, lfirst_oid(cell)) = cell;
	foreach(cell, etl_published_partitions(name, subject))
	{
		Oid relid = lfirst_oid(cell);

		if (etl_id_map_get(unlisted, relid) != NULL &&
			(!OidIsValid(function) || OidIsValid(etl_find_trigger(relid, function).oid)))
			*etl_id_map_slot(unlisted, relid) = NULL;
		else
			moves.went = lappend_oid(moves.went, relid);
	}
	foreach(cell, leaves)
	{
		if (etl_id_map_get(unlisted, lfirst_oid(cell)) != NULL)
			moves.came = lappend_oid(moves.came, lfirst_oid(cell));
	}
	return moves;
}

/* Returns whether any of the partitions has a row, or was dropped and so may have had one. */
static bool
any_has_rows(const List *partitions)
{
	ListCell *cell;

	foreach(cell, partitions)
	{
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION || etl_has_rows(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* Adds to the announcement whether rows came or went with the partitions. */
void
etl_describe_moves(EtlAnnouncement *next, const EtlPartitionMoves *moves, EtlOccasion occasion)
{
	if (any_has_rows(moves->came))
		next->resync = "a partition was attached with its rows";
	next->lost_rows |=
		occasion == ETL_ON_STATEMENT ? any_has_rows(moves->went) : moves->went != NIL;
}

/*
 * Stores which partitions came and went, and gives the new ones the TRUNCATE trigger.  A
 * partition that has left keeps its trigger, which then does nothing.
 */
void
etl_store_moves(const char *name, const char *subject, const EtlPartitionMoves *moves)
{
	ListCell *cell;

	foreach(cell, moves->went)
		etl_published_partition_delete(name, subject, lfirst_oid(cell));
	foreach(cell, moves->came)
	{
		etl_add_internal_trigger(lfirst_oid(cell), trigger_function(), TRIGGER_TYPE_TRUNCATE);
		etl_published_partition_add(name, subject, lfirst_oid(cell));
	}
}

/* Drops all our TRUNCATE triggers.  Call it once the last publication is gone. */
void
etl_drop_truncate_triggers(void)
{
	ObjectAddresses *triggers = new_object_addresses();
	Form_pg_depend dependency;
	EtlScan scan;

	Assert(etl_publications() == NIL);
	scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
						  (EtlOidKey){Anum_pg_depend_refclassid, ProcedureRelationId},
						  (EtlOidKey){Anum_pg_depend_refobjid, trigger_function()});
	while ((dependency = etl_scan_next(&scan)) != NULL)
	{
		if (dependency->classid == TriggerRelationId && dependency->deptype == DEPENDENCY_AUTO)
			add_exact_object_address(&(ObjectAddress){TriggerRelationId, dependency->objid},
									 triggers);
	}
	performMultipleDeletions(triggers, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/*
 * Returns whether the running TRUNCATE includes this table.  TRUNCATE has all its tables locked
 * and open before it fires a trigger.
 */
static bool
is_being_truncated(Oid relid)
{
	Relation relation;
	LOCKTAG tag;
	bool is_open;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	if (!etl_lock_held_by_me(&tag, AccessExclusiveLock))
		return false;
	relation = RelationIdGetRelation(relid);
	is_open = relation->rd_refcnt > 1;
	RelationClose(relation);
	return is_open;
}

/*
 * Announces that a partition with rows is being truncated, unless its whole table is, which the
 * stream itself carries.  The announcement has no number: that would take a lock on the root,
 * on which loaders of its partitions could deadlock.
 */
void
etl_announce_truncation(Oid partition)
{
	const List *ancestors = get_partition_ancestors(partition);
	EtlAnnouncement notice = {.number = ETL_UNNUMBERED, .resync = "a partition was truncated"};
	ListCell *cell;

	if (ancestors == NIL || is_being_truncated(llast_oid(ancestors)) || !etl_has_rows(partition))
		return;
	notice.subject = etl_relation_describe(llast_oid(ancestors), NULL)->subject;

	foreach(cell, etl_publications())
	{
		const EtlPublication *publication = lfirst(cell);

		if (etl_included_table(publication, notice.subject) != NULL)
			etl_send_announcement(publication->name, etl_announcement_encode(&notice));
	}
}
