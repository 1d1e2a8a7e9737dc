/* Putting the rows of a dump back into our tables. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "rewrite/rewriteHandler.h"
#include "store/backup.h"
#include "store/locks.h"
#include "store/record.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* The elements of a text[]. */
typedef struct Texts
{
	Datum *values;
	bool *nulls;
	int count;
} Texts;

/* Returns true for the name of a table that stands in for the others in a dump. */
static bool
is_backup_table(const char *name)
{
	return strcmp(name, "backup_rows") == 0 || strcmp(name, "backup_keys") == 0 ||
		   strcmp(name, "backup_policy") == 0;
}

/* Returns true for the tables that a copy needs to enforce the same policy for the same people. */
bool
etl_table_holds_policy(const char *name)
{
	return etl_same_text(name, "classification_log") || etl_same_text(name, "grant_log") ||
		   etl_same_text(name, "policy_log") || etl_same_text(name, "setting_log");
}

/*
 * Returns true if a table's rows travel through backup_rows or backup_keys.  pg_dump itself dumps a
 * table that a superuser has added to our schema.
 */
bool
etl_table_is_backed_up(Oid table)
{
	const char *name = list_member_oid(etl_store_tables(), table) ? get_rel_name(table) : NULL;

	return name != NULL && !is_backup_table(name) &&
		   OidIsValid(getExtensionOfObject(RelationRelationId, table));
}

static Texts
texts_of(Datum array)
{
	Texts texts;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &texts.values,
					  &texts.nulls, &texts.count);
	return texts;
}

/* Sets a column from its text, which may be NULL, and returns its index in the record's arrays. */
static int
set_from_text(EtlRecord *record, const char *name, char *text)
{
	AttrNumber number = get_attnum(RelationGetRelid(record->table), name);
	Form_pg_attribute column;
	Oid input;
	Oid parameter;

	if (number <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the dump has a column \"%s\" that table \"" ETL_SCHEMA ".%s\" lacks", name,
					   RelationGetRelationName(record->table)),
				errhint("Restore it with the release of etlantic that made it, or a later one."));
	column = TupleDescAttr(RelationGetDescr(record->table), number - 1);
	getTypeInputInfo(column->atttypid, &input, &parameter);
	record->values[number - 1] = OidInputFunctionCall(input, text, parameter, column->atttypmod);
	record->nulls[number - 1] = text == NULL;
	return number - 1;
}

/* Gives its default to a column that was added after the dump was made. */
static void
set_to_default(EtlRecord *record, int position)
{
	Expr *expression = (Expr *) build_column_default(record->table, position + 1);
	EState *estate;

	if (expression == NULL)
		return;
	/* The value lives in the executor's memory, which goes with the caller's. */
	estate = CreateExecutorState();
	record->values[position] =
		ExecEvalExpr(ExecPrepareExpr(expression, estate), GetPerTupleExprContext(estate),
					 &record->nulls[position]);
}

/*
 * Returns whether a row of the policy is there already, since a dump can have it twice.  The lock
 * makes one job of a parallel restore wait for the other's rows.
 */
static bool
is_restored(EtlRecord *record, const char *table)
{
	EtlHash signature = etl_hash_of(record, "signature");
	EtlCursor *cursor;
	EtlRecord *stored;
	bool found = false;

	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	cursor = etl_cursor(psprintf("%s_pkey", table));
	etl_where_number(cursor, BTEqualStrategyNumber, etl_number_of(record, "id"));
	while ((stored = etl_cursor_next(cursor)) != NULL)
	{
		EtlHash other = etl_hash_of(stored, "signature");

		found |= etl_hash_equal(&signature, &other);
	}
	return found;
}

/* Here such a marker would name another object.  The monitor finds what it stood for. */
static bool
names_object_by_oid(EtlRecord *record, const char *table)
{
	return strcmp(table, "markers") == 0 && etl_number_of(record, "object") != InvalidOid;
}

/*
 * Inserts a dumped row into its table, unseen by logical decoding.  The caller has checked that the
 * current role is a superuser, and resets the current memory context after each row.
 */
void
etl_backup_restore(const EtlBackupRow *row)
{
	Texts names = texts_of(row->columns);
	Texts texts = texts_of(row->texts);
	Bitmapset *given = NULL;
	EtlRecord *record;

	if (!etl_table_is_backed_up(get_relname_relid(row->table, etl_store_namespace())))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the dump has rows of a table \"%s\" that etlantic lacks", row->table),
				errhint("Restore it with the release of etlantic that made it, or a later one."));
	if (names.count != texts.count || array_contains_nulls(DatumGetArrayTypeP(row->columns)))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("a dumped row of table \"" ETL_SCHEMA ".%s\" does not name each value",
					   row->table));

	record = etl_record_create(row->table);
	for (int i = 0; i < names.count; i++)
		given = bms_add_member(
			given, set_from_text(record, TextDatumGetCString(names.values[i]),
								 texts.nulls[i] ? NULL : TextDatumGetCString(texts.values[i])));
	for (int i = 0; i < RelationGetNumberOfAttributes(record->table); i++)
	{
		if (!bms_is_member(i, given) &&
			!TupleDescAttr(RelationGetDescr(record->table), i)->attisdropped)
			set_to_default(record, i);
	}
	if (names_object_by_oid(record, row->table))
		table_close(record->table, NoLock);
	else if (!etl_table_holds_policy(row->table))
		etl_record_insert(record);
	else if (is_restored(record, row->table))
		table_close(record->table, NoLock);
	else
	{
		etl_record_insert(record);
		etl_store_changed();
	}
}

/*
 * Switches the triggers of a table that stands in for ours back on, after a statement that set all
 * of them.  A restore with --disable-triggers does that before and after each table's data.
 */
void
etl_keep_restore_trigger(const AlterTableStmt *alter)
{
	AlterTableType command = linitial_node(AlterTableCmd, alter->cmds)->subtype;
	const char *name = alter->relation->relname;
	Oid table;

	if ((command != AT_DisableTrigAll && command != AT_EnableTrigAll) || !is_backup_table(name) ||
		!etl_installed())
		return;
	table = RangeVarGetRelid(alter->relation, NoLock, true);
	if (getExtensionOfObject(RelationRelationId, table) != get_extension_oid("etlantic", false))
		return;
	SPI_connect();
	if (SPI_execute(
			psprintf(
				"ALTER TABLE %s ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER restore",
				quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)), name)),
			false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not enable the triggers of table \"%s\"", name);
	SPI_finish();
}
