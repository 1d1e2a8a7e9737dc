/*
 * Noticing rows that come or go with a partition, which no stream carries.
 *
 * TRUNCATE fires no event trigger, so each partition gets a trigger of its own.
 * It is an internal one, which no dump has.
 */
#include "postgres.h"

#include "access/stratnum.h"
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
#include "parser/parse_func.h"
#include "sink_replication/partitions.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

List *
etl_leaves_of(const EtlRelation *table)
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
	return LookupFuncName(list_make2(makeString(ETL_SCHEMA), makeString("announce_truncation")), 0,
						  NULL, false);
}

static bool
has_trigger(Oid relid, Oid function)
{
	EtlScan scan =
		etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
	Form_pg_trigger trigger;
	bool found = false;

	while ((trigger = etl_scan_next(&scan)) != NULL)
		found |= trigger->tgfoid == function;
	return found;
}

/* The second dependency lets it go with the extension. */
static void
add_trigger(Oid relid)
{
	ObjectAddress function = {ProcedureRelationId, trigger_function()};
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ObjectAddress trigger;

	if (has_trigger(relid, function.objectId))
		return;
	statement->trigname = "etlantic_truncation";
	statement->timing = TRIGGER_TYPE_BEFORE;
	statement->events = TRIGGER_TYPE_TRUNCATE;
	trigger = CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
									function.objectId, InvalidOid, NULL, true, false,
									TRIGGER_FIRES_ALWAYS);
	recordDependencyOn(&trigger, &function, DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

/* Under the lock that the statement took. */
static void
enable_trigger(Oid relid)
{
	Oid function = trigger_function();
	EtlScan scan =
		etl_scan(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
	Form_pg_trigger trigger;

	while ((trigger = etl_scan_next(&scan)) != NULL)
	{
		HeapTuple copy;

		if (trigger->tgfoid != function || trigger->tgenabled == TRIGGER_FIRES_ALWAYS)
			continue;
		copy = heap_copytuple(scan.tuple);
		((Form_pg_trigger) GETSTRUCT(copy))->tgenabled = TRIGGER_FIRES_ALWAYS;
		LockRelationOid(TriggerRelationId, RowExclusiveLock);
		CatalogTupleUpdate(scan.catalog, &copy->t_self, copy);
		CacheInvalidateRelcacheByRelid(relid);
	}
	CommandCounterIncrement();
}

/* A bulk load often disables all triggers, and then truncates. */
void
etl_keep_trigger_enabled(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;
	ListCell *cell;

	foreach(cell, IsA(statement, AlterTableStmt) ? alter->cmds : NIL)
	{
		AlterTableType type = ((AlterTableCmd *) lfirst(cell))->subtype;

		if (type == AT_DisableTrigAll || type == AT_EnableTrigAll)
			enable_trigger(RangeVarGetRelid(alter->relation, NoLock, true));
	}
}

/* A NULL subject gives all of a publication's. */
static EtlCursor *
stored_partitions(const char *name, const char *subject)
{
	EtlCursor *cursor = etl_cursor("published_partitions_subject");

	etl_where_text(cursor, name);
	if (subject != NULL)
		etl_where_text(cursor, subject);
	return cursor;
}

/* pg_upgrade keeps a partition's OID and loses its trigger, so that one counts as new. */
EtlPartitionMoves
etl_partition_moves(const char *name, const char *subject, const EtlRelation *table,
					EtlOccasion occasion)
{
	List *leaves =
		table != NULL && table->kind == RELKIND_PARTITIONED_TABLE ? etl_leaves_of(table) : NIL;
	Oid function = leaves != NIL && occasion >= ETL_ON_PUBLISHING ? trigger_function() : InvalidOid;
	EtlCursor *cursor = stored_partitions(name, subject);
	EtlIdMap *unlisted = etl_id_map_create();
	EtlPartitionMoves moves = {NIL};
	EtlRecord *record;
	ListCell *cell;

	foreach(cell, leaves)
		*etl_id_map_slot(unlisted, lfirst_oid(cell)) = cell;
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		Oid relid = (Oid) etl_number_of(record, "relation");

		if (etl_id_map_get(unlisted, relid) != NULL &&
			(!OidIsValid(function) || has_trigger(relid, function)))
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

/* One that was dropped may have had any. */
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

void
etl_describe_moves(EtlAnnouncement *next, const EtlPartitionMoves *moves, EtlOccasion occasion)
{
	if (any_has_rows(moves->came))
		next->resync = "a partition was attached with its rows";
	next->lost_rows |=
		occasion == ETL_ON_STATEMENT ? any_has_rows(moves->went) : moves->went != NIL;
}

/* A partition that has left keeps its trigger, which then does nothing. */
void
etl_store_moves(const char *name, const char *subject, const EtlPartitionMoves *moves)
{
	EtlRecord *record;
	ListCell *cell;

	foreach(cell, moves->went)
	{
		EtlCursor *cursor = stored_partitions(name, subject);

		etl_where_number(cursor, BTEqualStrategyNumber, lfirst_oid(cell));
		etl_delete_rows(cursor);
	}
	foreach(cell, moves->came)
	{
		add_trigger(lfirst_oid(cell));
		record = etl_record_create("published_partitions");
		etl_set_text(record, "publication", name);
		etl_set_text(record, "subject", subject);
		etl_set_number(record, "relation", lfirst_oid(cell));
		etl_record_insert(record);
	}
}

void
etl_forget_partitions(const char *name)
{
	ObjectAddresses *triggers = new_object_addresses();
	Form_pg_depend dependency;
	EtlScan scan;

	etl_delete_rows(stored_partitions(name, NULL));
	if (etl_publications() != NIL)
		return;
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

/* TRUNCATE has all its tables locked and open before it fires a trigger. */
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

/* The stream itself carries the truncation of a whole table. */
PG_FUNCTION_INFO_V1(etl_on_truncation);
Datum
etl_on_truncation(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	const List *ancestors;
	Oid relid;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a TRUNCATE trigger"));
	relid = RelationGetRelid(trigger->tg_relation);
	ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	if (ancestors != NIL && !is_being_truncated(llast_oid(ancestors)) && etl_has_rows(relid))
		etl_announce_truncation(llast_oid(ancestors));
	return PointerGetDatum(NULL);
}
