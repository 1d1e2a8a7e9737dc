/* Measuring a statement's work on each table, and turning that into hazards. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "hazard/omitted_rows.h"
#include "hazard/sizes.h"
#include "hazard/tables.h"
#include "hazard/work.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* Returns how often this session has scanned a table or index, since it last reported that. */
static int64
scans_of(Oid relid)
{
	return DatumGetInt64(DirectFunctionCall1(pg_stat_get_xact_numscans, ObjectIdGetDatum(relid)));
}

static int64
index_scans_of(Oid relid)
{
	EtlScan scan = etl_scan(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relid);
	Form_pg_index row;
	int64 scans = 0;

	while ((row = etl_scan_next(&scan)) != NULL)
		scans += scans_of(row->indexrelid);
	return scans;
}

/* Tells where a table's rows are.  Returns false if it is gone, or is no table with storage. */
static bool
get_storage(Oid relid, Oid *filenode, Oid *tablespace)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class row;
	bool has_storage;

	if (!HeapTupleIsValid(tuple))
		return false;
	row = (Form_pg_class) GETSTRUCT(tuple);
	has_storage = row->relkind == RELKIND_RELATION;
	*filenode = row->relfilenode;
	*tablespace = row->reltablespace;
	ReleaseSysCache(tuple);
	return has_storage;
}

/*
 * Returns the statement's entry for a relation, and first makes one if there is none.  Returns NULL
 * for a relation that has no storage or can have no hazards.  The caller must be in the statement's
 * memory context.
 */
EtlTableWork *
etl_table_work(EtlStatementWork *statement, Oid relid)
{
	EtlTableWork *table = statement->by_relid ? etl_id_map_get(statement->by_relid, relid) : NULL;
	Oid filenode;
	Oid tablespace;

	Assert(CurrentMemoryContext == statement->memory);
	if (table != NULL || !get_storage(relid, &filenode, &tablespace) ||
		!etl_table_can_have_hazards(relid))
		return table;
	table = palloc(sizeof(EtlTableWork));
	*table = (EtlTableWork){relid,			 filenode,			tablespace,
							scans_of(relid), .index_scans = -1, .bytes = -1};
	if (statement->by_relid == NULL)
		statement->by_relid = etl_id_map_create();
	*etl_id_map_slot(statement->by_relid, relid) = table;
	statement->tables = lappend(statement->tables, table);
	return table;
}

/* Has scans of a table's indexes count as its own from now on.  A foreign key's check is a query.
 */
void
etl_count_index_scans(EtlTableWork *table)
{
	if (table->index_scans < 0)
		table->index_scans = index_scans_of(table->relid);
}

/* Returns how many scans building these indexes takes.  An exclusion constraint needs a second. */
static int64
scans_to_build(const List *indexes)
{
	int64 scans = 0;
	ListCell *cell;

	foreach(cell, indexes)
	{
		HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			continue;
		scans += ((Form_pg_index) GETSTRUCT(tuple))->indisexclusion ? 2 : 1;
		ReleaseSysCache(tuple);
	}
	return scans;
}

/*
 * Returns whether the server scanned a table for a check.  It often proves that it need not, so a
 * reason alone is not enough; nor is a scan alone, which a user's function may have made.  Where
 * scans are not counted, it goes by those that were certain.
 */
static bool
was_validated(const EtlTableWork *table)
{
	int64 scans;

	if (!pgstat_track_counts)
		return (table->coming & ETL_WORD_BIT(ETL_VALIDATION_SCAN)) != 0;
	scans = scans_of(table->relid) - table->scans;
	if (table->index_scans >= 0)
		scans += index_scans_of(table->relid) - table->index_scans;
	return scans > scans_to_build(table->indexes) &&
		   (table->new_constraints != NIL || table->validated_constraints != NIL ||
			table->not_null_columns != NIL || table->is_attached || table->is_default_partition ||
			table->uses_altered_domain ||
			etl_required_columns(table->relid, table->added_columns) != NIL);
}

/* Returns a mask of the hazards that the statement gave a table, whatever the lock was. */
static uint64
finished_work(const EtlTableWork *table)
{
	Oid filenode;
	Oid tablespace;

	if (!get_storage(table->relid, &filenode, &tablespace))
		return 0;

	/* Only the statement's own rewrite counts: an event trigger may have run TRUNCATE. */
	if (tablespace != table->tablespace ||
		(filenode != table->filenode && (table->coming & ETL_WORD_BIT(ETL_TABLE_REWRITE))))
		return ETL_WORD_BIT(ETL_TABLE_REWRITE);
	return (table->indexes != NIL ? ETL_WORD_BIT(ETL_INDEX_BUILD) : 0) |
		   (was_validated(table) ? ETL_WORD_BIT(ETL_VALIDATION_SCAN) : 0);
}

/* One hazard, and the tables that count for it. */
typedef struct HazardGroup
{
	EtlHazard hazard; /* first, so that a group can stand for it */
	List *tables;
} HazardGroup;

/* Adds a table's work of one kind to the hazard of its root, which it creates if need be. */
static List *
add_to_group(List *groups, const EtlStatementWork *statement, EtlTableWork *table,
			 EtlHazardKind kind, LOCKMODE lock)
{
	Oid root =
		etl_hazard_root(OidIsValid(table->future_parent) ? table->future_parent : table->relid);
	HazardGroup *group = NULL;
	ListCell *cell;

	foreach(cell, groups)
	{
		if (((EtlHazard *) lfirst(cell))->table == root &&
			((EtlHazard *) lfirst(cell))->kind == kind)
			group = lfirst(cell);
	}
	if (group == NULL)
	{
		group = palloc(sizeof(HazardGroup));
		*group =
			(HazardGroup){{kind, statement->id, root, etl_relation_describe(root, NULL)->subject}};
		groups = lappend(groups, group);
	}
	if (table->bytes < 0)
		table->bytes = etl_table_bytes(table->relid);
	group->hazard.bytes += table->bytes;
	group->hazard.lock = Max(group->hazard.lock, lock);
	group->tables = lappend(group->tables, table);
	return groups;
}

static List *
group_work(const EtlStatementWork *statement, bool is_finished)
{
	List *groups = NIL;
	ListCell *cell;

	foreach(cell, statement->tables)
	{
		EtlTableWork *table = lfirst(cell);
		uint64 kinds = is_finished ? finished_work(table) : table->coming;
		LOCKMODE lock;

		if (kinds == 0 || (lock = etl_blocking_lock(table->relid)) == NoLock)
			continue;
		if (kinds & ETL_WORD_BIT(ETL_TABLE_REWRITE))
			kinds = ETL_WORD_BIT(ETL_TABLE_REWRITE);
		for (EtlHazardKind kind = ETL_TABLE_REWRITE; kind <= ETL_INDEX_BUILD; kind++)
		{
			if (kinds & ETL_WORD_BIT(kind))
				groups = add_to_group(groups, statement, table, kind, lock);
		}
	}
	return groups;
}

/* Returns the hazards that a running statement will surely have.  They have no advice. */
List *
etl_coming_hazards(const EtlStatementWork *statement)
{
	return group_work(statement, false);
}

/* In a scratch copy, fails as the original would if a scan finds a new column without values. */
static void
check_omitted_rows(const HazardGroup *group)
{
	ListCell *cell;
	ListCell *name;

	foreach(cell, group->hazard.kind == ETL_VALIDATION_SCAN ? group->tables : NIL)
	{
		const EtlTableWork *table = lfirst(cell);

		foreach(name, etl_required_columns(table->relid, table->added_columns))
		{
			if (get_attgenerated(table->relid, get_attnum(table->relid, lfirst(name))) == '\0')
				etl_refuse_nulls_in_omitted_rows(table->relid, lfirst(name));
		}
	}
}

/* Returns the hazards of a statement that has done its work. */
List *
etl_finished_hazards(const EtlStatementWork *statement)
{
	List *groups = group_work(statement, true);
	ListCell *cell;

	foreach(cell, groups)
	{
		HazardGroup *group = lfirst(cell);

		if (etl_rows_are_omitted)
			check_omitted_rows(group);
		group->hazard.advice = etl_advice(statement, group->hazard.kind, group->tables);
	}
	return groups;
}
