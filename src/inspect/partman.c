/* Reading the table part_config of the extension pg_partman. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "inspect/catalog.h"
#include "inspect/partman.h"
#include "inspect/scan.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* Returns the extension's own part_config, or InvalidOid. */
static Oid
find_configuration(void)
{
	Oid extension = get_extension_oid("pg_partman", true);
	EtlScan scan =
		etl_scan(ExtensionRelationId, ExtensionOidIndexId, Anum_pg_extension_oid, extension);
	Oid table = InvalidOid;
	Form_pg_extension row;

	while ((row = etl_scan_next(&scan)) != NULL)
		table = get_relname_relid("part_config", row->extnamespace);
	return OidIsValid(table) && get_rel_relkind(table) == RELKIND_RELATION &&
				   getExtensionOfObject(RelationRelationId, table) == extension
			   ? table
			   : InvalidOid;
}

/* Returns whether the locked configuration has a retention for the table of this name. */
static bool
has_retention(Relation configuration, const char *name)
{
	AttrNumber parent = get_attnum(RelationGetRelid(configuration), "parent_table");
	AttrNumber retention = get_attnum(RelationGetRelid(configuration), "retention");
	TupleTableSlot *slot;
	TableScanDesc scan;
	bool found = false;

	if (retention <= 0 || get_atttype(RelationGetRelid(configuration), parent) != TEXTOID)
		return false;
	slot = table_slot_create(configuration, NULL);
	scan = table_beginscan_strat(configuration, SnapshotSelf, 0, NULL, true, false);
	while (!found && table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		bool isnull;
		Datum value = slot_getattr(slot, parent, &isnull);

		found = !isnull && !slot_attisnull(slot, retention) &&
				strcmp(TextDatumGetCString(value), name) == 0;
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	return found;
}

/*
 * Returns whether pg_partman is set up to remove a table's lowest partitions.  It waits for no
 * lock, and returns false in doubt.
 */
bool
etl_partman_expires_partitions(Oid relid)
{
	const EtlRelation *relation = etl_relation_describe(relid, NULL);
	Oid table = find_configuration();
	Relation configuration;
	bool result = false;

	if (relation == NULL || !OidIsValid(table) ||
		!ConditionalLockRelationOid(table, AccessShareLock))
		return false;
	if ((configuration = try_table_open(table, NoLock)) != NULL)
	{
		/* It stores both parts of the name unquoted. */
		result =
			has_retention(configuration, psprintf("%s.%s", relation->schema, get_rel_name(relid)));
		table_close(configuration, NoLock);
	}
	UnlockRelationOid(table, AccessShareLock);
	return result;
}
