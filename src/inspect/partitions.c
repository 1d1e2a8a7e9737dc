/* Finding partitions and their roots, now or under a snapshot, and inspecting them. */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
#include "inspect/own_shape.h"
#include "inspect/partitions.h"
#include "inspect/property_parts.h"
#include "inspect/relation_properties.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

struct EtlPartitionReader
{
	const EtlRelation *root;
	bool may_wait;
	EtlIdMap *parents; /* their whole shapes, by OID */
};

/* Returns the parent of a partition, or InvalidOid if it has none.  A NULL snapshot is now. */
Oid
etl_partition_parent(Oid relid, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(InheritsRelationId, InheritsRelidSeqnoIndexId, snapshot,
								  (EtlOidKey){Anum_pg_inherits_inhrelid, relid}, (EtlOidKey){0});
	Oid parent = InvalidOid;
	Form_pg_inherits row;

	while ((row = etl_scan_next(&scan)) != NULL)
		parent = row->inhparent;
	return parent;
}

/*
 * Returns the root of a partition, and any other relation itself.  Returns NULL for NULL, or if
 * another transaction has just dropped an ancestor.  A NULL snapshot is now.
 */
const EtlRelation *
etl_partition_root(const EtlRelation *relation, Snapshot snapshot)
{
	while (relation != NULL && relation->is_partition)
		relation = etl_relation_describe(etl_partition_parent(relation->relid, snapshot), snapshot);
	return relation;
}

static List *
children_of(Oid relid)
{
	EtlScan scan =
		etl_scan(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent, relid);
	List *children = NIL;
	Form_pg_inherits row;

	while ((row = etl_scan_next(&scan)) != NULL)
		children = lappend_oid(children, row->inhrelid);
	return children;
}

/* Returns the OIDs of a partitioned table's partitions at every level, parents first. */
List *
etl_partitions_below(Oid relid)
{
	List *found = children_of(relid);

	for (int i = 0; i < list_length(found); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (get_rel_relkind(list_nth_oid(found, i)) == RELKIND_PARTITIONED_TABLE)
			found = list_concat(found, children_of(list_nth_oid(found, i)));
	}
	return found;
}

/* Returns the base type of the first part of a range or list key, or InvalidOid for no such key. */
Oid
etl_partition_key_type(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(relid));
	Oid type = InvalidOid;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	if (((Form_pg_partitioned_table) GETSTRUCT(tuple))->partstrat != PARTITION_STRATEGY_HASH)
	{
		Datum classes = etl_cached_datum(PARTRELID, tuple, Anum_pg_partitioned_table_partclass);

		type = get_opclass_input_type(((oidvector *) DatumGetPointer(classes))->values[0]);
	}
	ReleaseSysCache(tuple);
	return type;
}

/* Returns a partition's bound as SQL, or NULL if it is gone or is no partition. */
static const char *
bound_of(Oid relid, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(RelationRelationId, ClassOidIndexId, snapshot,
								  (EtlOidKey){Anum_pg_class_oid, relid}, (EtlOidKey){0});
	const char *tree = NULL;
	const char *sql;
	int level;

	while (etl_scan_next(&scan) != NULL)
		tree = etl_scan_text(&scan, Anum_pg_class_relpartbound);
	if (tree == NULL)
		return NULL;
	level = NewGUCNestLevel();
	etl_pin_printing_settings();
	sql = deparse_expression(stringToNode(tree), NIL, false, false);
	AtEOXact_GUC(true, level);
	return sql;
}

/* Returns a partition with only its name, parent and bound, or NULL if it is no longer one. */
static EtlPartition *
place_of(const char *root, const EtlRelation *relation, const EtlRelation *parent,
		 Snapshot snapshot)
{
	const char *bound = parent != NULL ? bound_of(relation->relid, snapshot) : NULL;
	EtlPartition *partition;

	if (bound == NULL)
		return NULL;
	partition = palloc(sizeof(EtlPartition));
	*partition = (EtlPartition){
		etl_partition_name(root, relation->subject),
		parent->is_partition ? etl_partition_name(root, parent->subject) : NULL, bound};
	return partition;
}

static const EtlRelation *
parent_of(const EtlRelation *relation, Snapshot snapshot)
{
	if (relation == NULL || !relation->is_partition)
		return NULL;
	return etl_relation_describe(etl_partition_parent(relation->relid, snapshot), snapshot);
}

/*
 * Returns a partition of the subject "root" with its name, parent and bound, but without a shape.
 * Returns NULL if the relation is no partition.  A NULL snapshot is now; with another, the types of
 * the parent's key must still exist.
 */
EtlPartition *
etl_inspect_partition_place(const char *root, Oid relid, Snapshot snapshot)
{
	const EtlRelation *relation = etl_relation_describe(relid, snapshot);

	return place_of(root, relation, parent_of(relation, snapshot), snapshot);
}

/*
 * Returns a reader for the partitions of a root, whose whole shape the caller has just inspected.
 * Without "may_wait", a lock that printing needs and that is not free raises ERRCODE_ETL_BUSY.
 */
EtlPartitionReader *
etl_partition_reader(const EtlRelation *root, const EtlShape *shape, bool may_wait)
{
	EtlPartitionReader *reader = palloc(sizeof(EtlPartitionReader));

	Assert(etl_shape_is_partitioned(shape));
	*reader = (EtlPartitionReader){root, may_wait, etl_id_map_create()};
	*etl_id_map_slot(reader->parents, root->relid) = unconstify(EtlShape *, shape);
	return reader;
}

/* Inspects a partition as a table, but prints names as if it were in the root's schema. */
static EtlShape *
whole_shape(const EtlPartitionReader *reader, EtlRelation relation)
{
	EtlShape *shape;

	relation.namespace = reader->root->namespace;
	relation.schema = reader->root->schema;
	shape = etl_inspect_shape(&relation, reader->may_wait);
	shape->revision = ETL_INSPECTOR_REVISION;
	shape->kind =
		relation.kind == RELKIND_FOREIGN_TABLE ? ETL_FOREIGN_TABLE_SUBJECT : ETL_TABLE_SUBJECT;
	etl_inspect_properties(&relation, shape, reader->may_wait);
	return shape;
}

static const EtlShape *
shape_of_parent(EtlPartitionReader *reader, const EtlRelation *parent)
{
	EtlShape *shape = etl_id_map_get(reader->parents, parent->relid);

	if (shape == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(reader));

		shape = whole_shape(reader, *parent);
		*etl_id_map_slot(reader->parents, parent->relid) = shape;
		MemoryContextSwitchTo(outer);
	}
	return shape;
}

/* Returns a partition of the reader's root, or NULL if the relation is gone or is no partition. */
EtlPartition *
etl_inspect_partition(EtlPartitionReader *reader, Oid relid)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic partition", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	const EtlRelation *relation = etl_relation_describe(relid, NULL);
	const EtlRelation *parent = parent_of(relation, NULL);
	EtlPartition *partition = place_of(reader->root->subject, relation, parent, NULL);

	if (partition != NULL)
	{
		EtlShape *shape = whole_shape(reader, *relation);

		etl_keep_own_parts(relid, shape, shape_of_parent(reader, parent));
		partition =
			etl_partition_create(partition->name, partition->parent, partition->bound, shape);
		MemoryContextSwitchTo(outer);
		partition =
			etl_partition_from_bytes(pstrdup(partition->name), etl_partition_bytes(partition));
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(scratch);
	return partition;
}

/*
 * Returns the partitions at every level below the reader's root, or below one of its partitions.
 * It keeps each from being dropped while it is read, if that needs no wait.
 */
List *
etl_inspect_partitions_below(EtlPartitionReader *reader, Oid relid)
{
	List *partitions = NIL;
	int level = NewGUCNestLevel();
	ListCell *cell;

	/* Each inspection then finds the settings as it needs them. */
	etl_pin_printing_settings();
	foreach(cell, etl_partitions_below(relid))
	{
		bool is_locked = ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock);
		EtlPartition *partition = etl_inspect_partition(reader, lfirst_oid(cell));

		if (is_locked)
			UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
		if (partition != NULL)
			partitions = lappend(partitions, partition);
	}
	AtEOXact_GUC(true, level);
	return partitions;
}

/*
 * Adds all partitions to a fresh observation, if that is of a partitioned table which is no
 * partition itself.  "relation" is NULL for other kinds of subject.  It may wait for locks.
 */
void
etl_observe_partitions(EtlObservation *observation, const EtlRelation *relation)
{
	EtlPartitionReader *reader;

	if (relation == NULL || relation->kind != RELKIND_PARTITIONED_TABLE || relation->is_partition)
		return;
	reader = etl_partition_reader(relation, etl_observation_shape(observation), true);
	etl_observation_set_partitions(observation,
								   etl_inspect_partitions_below(reader, relation->relid));
}
