/* Finding the renames of fields and subjects among the stored changes. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "model/change.h"
#include "store/record.h"
#include "store/renames.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

/* Returns the stored changes of a row of version_log, or of a table that is like it. */
static EtlBytes
local_changes(EtlRecord *record)
{
	return etl_bytes_in(record, "changes");
}

/* Returns the stored changes of a row of imported_rows.  They are empty if it is no version. */
static EtlBytes
imported_changes(EtlRecord *record)
{
	const char *key = "changes";
	const JsonbValue *hex;

	if (strcmp(etl_text_of(record, "evidence"), "version_log") != 0)
		return (EtlBytes){0};
	hex = getKeyJsonValueFromContainer(
		&DatumGetJsonbP(etl_field_datum(record, "content", JSONBOID))->root, key, (int) strlen(key),
		NULL);
	if (hex == NULL || hex->type != jbvString)
		return (EtlBytes){0};
	return etl_bytes_of_datum(DirectFunctionCall1(
		byteain, CStringGetDatum(pnstrdup(hex->val.string.val, hex->val.string.len))));
}

/* Appends a copy of the rename that a change is, if it is one. */
static List *
add_rename(List *renames, const char *subject, const EtlChange *change)
{
	bool of_field = etl_kind_is(change->kind, ETL_KIND_NEW_PATH) && change->path != NULL;
	EtlRename *rename;

	if ((!of_field && change->kind != ETL_SUBJECT_RENAMED) || change->after == NULL ||
		change->after->text == NULL)
		return renames;
	rename = palloc(sizeof(EtlRename));
	*rename = (EtlRename){pstrdup(subject), of_field ? pstrdup(change->path) : NULL,
						  pstrdup(change->after->text)};
	return lappend(renames, rename);
}

static List *
add_renames_in(List *renames, const char *table, EtlBytes (*changes_of)(EtlRecord *record))
{
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(outer, "etlantic renames", ALLOCSET_DEFAULT_SIZES);
	EtlCursor *cursor = etl_cursor(table);
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *subject;
		EtlBytes stored;
		List *changes;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		subject = etl_text_of(record, "subject");
		stored = changes_of(record);
		changes = stored.length > 0 ? etl_changes_decode(stored) : NIL;
		MemoryContextSwitchTo(outer);
		foreach(cell, changes)
			renames = add_rename(renames, subject, lfirst(cell));
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return renames;
}

/* Returns an EtlRename for each that is stored, pending or imported.  It reads all versions. */
List *
etl_recorded_renames(void)
{
	List *renames = add_renames_in(NIL, "prepared_versions", local_changes);

	renames = add_renames_in(renames, "version_log", local_changes);
	return add_renames_in(renames, "imported_rows", imported_changes);
}
