/*
 * Our tables in a dump.
 *
 * pg_dump refuses to read a table through row security, so none of ours is dumped directly.
 * Two empty tables stand in for them: backup_keys for those that hold a secret, and backup_rows
 * for the rest.  Their dump condition reads an EtlBackup, and their trigger restores each row.
 * A third, in another schema, repeats the policy, so that a dump without our schema's data has it.
 *
 * A row travels as its table's name and its columns' names and texts, so nothing here lists
 * the tables or their columns.
 */
#ifndef ETL_STORE_BACKUP_H
#define ETL_STORE_BACKUP_H

#include "nodes/parsenodes.h"

typedef struct EtlBackupRow
{
	const char *table;
	Datum columns; /* text[] */
	Datum texts;   /* text[] of the same length, with a null for each null */
} EtlBackupRow;

typedef struct EtlBackup EtlBackup;

extern EtlBackup *etl_backup_begin(bool keys, bool only_policy);
extern bool etl_backup_next(EtlBackup *backup, EtlBackupRow *row);
extern void etl_backup_end(EtlBackup *backup);

extern bool etl_table_holds_policy(const char *name);
extern bool etl_table_is_backed_up(Oid table);
extern void etl_backup_restore(const EtlBackupRow *row);
extern void etl_keep_restore_trigger(const AlterTableStmt *alter);

#endif
