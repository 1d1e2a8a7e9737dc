/* Reading the rows of our tables that the current role's dump gets, one at a time. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "store/backup.h"
#include "store/record.h"
#include "store/rights.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

/* How much a role's dump gets.  Each includes the ones before it. */
typedef enum Extent
{
	VISIBLE_HISTORY, /* what row security shows it */
	CONFIGURATION,	 /* also what a copy needs to enforce the same policy for the same people */
	EVERYTHING		 /* but a secret prints only for a superuser */
} Extent;

struct EtlBackup
{
	MemoryContext memory;
	Extent extent;
	List *tables; /* those that are still to be read */

	/* The table that is being read: directly, or by a query under row security. */
	const char *table;
	EtlCursor *cursor;
	const char *portal;
};

/* Returns true if the database has tables of its own, and the current role can read all of them. */
static bool
can_dump_database(void)
{
	const char *query =
		psprintf("SELECT HAVING (SELECT bool_and(has_table_privilege(c.oid, 'SELECT'))"
				 " FROM pg_class c"
				 " WHERE c.oid >= %u AND relkind IN ('r', 'p') AND relpersistence <> 't'"
				 " AND NOT EXISTS (SELECT FROM pg_depend"
				 " WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'))",
				 FirstNormalObjectId);
	bool result;

	SPI_connect();
	if (SPI_execute(query, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not list the tables of the database");
	result = SPI_processed > 0;
	SPI_finish();
	return result;
}

static Extent
extent_of_current_role(void)
{
	Oid role = GetUserId();

	if (etl_has_right_over(role, ETL_RIGHT_READ, "*"))
		return EVERYTHING;
	/* Whoever gave it that right wants names kept from it, and a dump cannot be masked. */
	if (etl_has_redacted_grant(role) && !has_bypassrls_privilege(role))
		return VISIBLE_HISTORY;
	if (has_privs_of_role(role, ROLE_PG_DATABASE_OWNER) ||
		has_privs_of_role(role, ROLE_PG_READ_ALL_DATA))
		return EVERYTHING;
	return can_dump_database() ? CONFIGURATION : VISIBLE_HISTORY;
}

/* Returns true if a table has a column of the type etlantic.secret. */
static bool
holds_secret(Oid table)
{
	Oid secret = etl_store_type("secret");

	for (AttrNumber column = 1; get_attname(table, column, true) != NULL; column++)
	{
		if (get_atttype(table, column) == secret)
			return true;
	}
	return false;
}

/*
 * Returns true for the policy's tables, and for those that list what a source publishes.  These go
 * whole or not at all.  A part could have a grant without its revocation, or the right "redacted"
 * without what is classified.
 */
static bool
is_configuration(Oid table, const char *name)
{
	return etl_table_holds_policy(name) || check_enable_rls(table, InvalidOid, true) == RLS_NONE;
}

/*
 * Starts to read the tables that hold a secret, or the others, as of the active snapshot.  The
 * state lives in the current memory context.  During this call and each later one, row_security
 * must be on and the search path safe.
 */
EtlBackup *
etl_backup_begin(bool keys, bool only_policy)
{
	EtlBackup *backup = palloc0(sizeof(EtlBackup));
	ListCell *cell;

	backup->memory = CurrentMemoryContext;
	backup->extent = extent_of_current_role();
	foreach(cell, list_copy(etl_store_tables()))
	{
		Oid table = lfirst_oid(cell);

		if (etl_table_is_backed_up(table) && holds_secret(table) == keys &&
			(!only_policy || etl_table_holds_policy(get_rel_name(table))))
			backup->tables = lappend_oid(backup->tables, table);
	}
	return backup;
}

/* Returns true if each row of a table belongs to a version of a subject of this database. */
static bool
refers_to_versions(Oid table)
{
	return get_attnum(table, "subject") != InvalidAttrNumber &&
		   get_atttype(table, get_attnum(table, "version")) == INT4OID &&
		   get_attnum(table, "origin") == InvalidAttrNumber;
}

/*
 * Opens a query for the rows that the role sees.  It leaves out a subject whose latest version the
 * role does not see: the copy would take an older one for the latest, and report false drift.
 */
static void
open_visible_rows(EtlBackup *backup, Oid table)
{
	bool by_subject =
		check_enable_rls(table, InvalidOid, true) == RLS_ENABLED && refers_to_versions(table);
	const char *query =
		psprintf("SELECT * FROM " ETL_SCHEMA ".%s%s", quote_identifier(backup->table),
				 by_subject ? " WHERE subject IS NULL OR " ETL_SCHEMA ".readable(subject)" : "");
	Portal portal;

	SPI_connect();
	portal =
		SPI_cursor_open_with_args(NULL, query, 0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
	backup->portal = MemoryContextStrdup(backup->memory, portal->name);
	SPI_finish();
}

/* Starts on the next table, unless the role gets nothing of it. */
static void
open_next_table(EtlBackup *backup)
{
	MemoryContext outer = MemoryContextSwitchTo(backup->memory);
	Oid table = linitial_oid(backup->tables);
	bool configures;

	backup->tables = list_delete_first(backup->tables);
	backup->table = get_rel_name(table);
	if (backup->table == NULL)
		elog(ERROR, "cache lookup failed for relation %u", table);
	configures = is_configuration(table, backup->table);
	if (backup->extent >= (configures ? CONFIGURATION : EVERYTHING))
	{
		backup->cursor = etl_cursor(backup->table);
		backup->cursor->snapshot = RegisterSnapshot(GetActiveSnapshot());
	}
	else if (!configures && pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
		open_visible_rows(backup, table);
	MemoryContextSwitchTo(outer);
}

/* Prints each column of a row with its type's output function, as COPY would. */
static void
print_row(EtlBackupRow *row, TupleDesc columns, const Datum *values, const bool *nulls)
{
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ArrayBuildState *texts = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Datum printed = (Datum) 0;
		Oid output;
		bool is_varlena;

		if (column->attisdropped)
			continue;
		if (!nulls[i])
		{
			getTypeOutputInfo(column->atttypid, &output, &is_varlena);
			printed = CStringGetTextDatum(OidOutputFunctionCall(output, values[i]));
		}
		accumArrayResult(names, CStringGetTextDatum(NameStr(column->attname)), false, TEXTOID,
						 CurrentMemoryContext);
		accumArrayResult(texts, printed, nulls[i], TEXTOID, CurrentMemoryContext);
	}
	row->columns = makeArrayResult(names, CurrentMemoryContext);
	row->texts = makeArrayResult(texts, CurrentMemoryContext);
}

/* Prints the cursor's next row.  At the end it closes the cursor and returns false. */
static bool
next_of_cursor(EtlBackup *backup, EtlBackupRow *row)
{
	MemoryContext outer = MemoryContextSwitchTo(backup->memory);
	Snapshot snapshot = backup->cursor->snapshot;
	const EtlRecord *record = etl_cursor_next(backup->cursor);

	MemoryContextSwitchTo(outer);
	if (record == NULL)
	{
		backup->cursor = NULL;
		UnregisterSnapshot(snapshot);
		return false;
	}
	print_row(row, RelationGetDescr(record->table), record->values, record->nulls);
	return true;
}

/* Prints the query's next row.  At the end it closes the query and returns false. */
static bool
next_of_query(EtlBackup *backup, EtlBackupRow *row)
{
	MemoryContext caller = CurrentMemoryContext;
	Portal portal = SPI_cursor_find(backup->portal);
	bool found;

	if (portal == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_CURSOR),
				errmsg("cursor \"%s\" was closed during the dump", backup->portal));
	SPI_connect();
	SPI_cursor_fetch(portal, true, 1);
	found = SPI_processed > 0;
	if (found)
	{
		TupleDesc columns = SPI_tuptable->tupdesc;
		Datum *values = palloc(sizeof(Datum) * columns->natts);
		bool *nulls = palloc(sizeof(bool) * columns->natts);

		heap_deform_tuple(SPI_tuptable->vals[0], columns, values, nulls);
		MemoryContextSwitchTo(caller);
		print_row(row, columns, values, nulls);
	}
	else
	{
		SPI_cursor_close(portal);
		backup->portal = NULL;
	}
	SPI_finish();
	return found;
}

/* Sets "row" to the next row, in the current memory context.  Returns false after the last. */
bool
etl_backup_next(EtlBackup *backup, EtlBackupRow *row)
{
	for (;;)
	{
		Assert(backup->cursor == NULL || backup->portal == NULL);
		if ((backup->cursor != NULL && next_of_cursor(backup, row)) ||
			(backup->portal != NULL && next_of_query(backup, row)))
		{
			row->table = backup->table;
			return true;
		}
		if (backup->tables == NIL)
			return false;
		open_next_table(backup);
	}
}

/* Closes the table that is being read, for a caller that stops before the last row. */
void
etl_backup_end(EtlBackup *backup)
{
	Portal portal = backup->portal != NULL ? SPI_cursor_find(backup->portal) : NULL;

	if (portal != NULL)
		SPI_cursor_close(portal);
	if (backup->cursor != NULL)
	{
		Snapshot snapshot = backup->cursor->snapshot;

		etl_cursor_close(backup->cursor);
		UnregisterSnapshot(snapshot);
	}
	backup->portal = NULL;
	backup->cursor = NULL;
}
