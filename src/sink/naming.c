/* Names that a sink derives. */
#include "postgres.h"

#include "catalog/heap.h"
#include "ddl/dialect.h"
#include "mb/pg_wchar.h"
#include "model/bytes.h"
#include "model/names.h"
#include "sink/naming.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define HASH_BYTES 4

/*
 * Returns the stem with the suffix, if that fits an identifier and is free.  Otherwise returns
 * as much of the stem as fits, a hash of all of it, and the suffix.
 */
const char *
etl_derive_name(const char *stem, const char *suffix, EtlNameIsTaken is_taken, void *context)
{
	const char *name = psprintf("%s%s", stem, suffix);
	int room = NAMEDATALEN - 1 - (int) strlen(suffix) - (1 + 2 * HASH_BYTES);
	int kept = pg_mbcliplen(stem, (int) strlen(stem), room);

	Assert(room >= 0);
	for (int attempt = 0; name[0] == '\0' || strlen(name) >= NAMEDATALEN || is_taken(name, context);
		 attempt++)
	{
		const char *seed = psprintf("%d %s", attempt, etl_to_utf8(stem));
		EtlHash hash = etl_hash((EtlBytes){seed, strlen(seed)});

		name = psprintf("%.*s_%s%s", kept, stem, etl_hex(hash.bytes, HASH_BYTES), suffix);
	}
	return name;
}

/*
 * For etl_derive_name(): returns whether the name is a system column's, or is in the EtlMap
 * "columns".
 */
bool
etl_column_name_is_taken(const char *name, void *columns)
{
	return etl_map_get(columns, name) != NULL || SystemAttributeByName(name) != NULL;
}

/*
 * For etl_derive_name(): returns whether a relation or type has the name, in the schema whose
 * OID "namespace" points to.
 */
bool
etl_object_name_is_taken(const char *name, void *namespace)
{
	return OidIsValid(get_relname_relid(name, *(Oid *) namespace)) ||
		   SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name),
								 ObjectIdGetDatum(*(Oid *) namespace));
}

/* Returns a local subject's name as SQL needs it, which is with keywords quoted too. */
const char *
etl_table_sql(const char *subject)
{
	List *parts = etl_subject_parts(subject);

	return quote_qualified_identifier(linitial(parts), llast(parts));
}

/* Returns what operations on a table of this database need, to be spelled in its dialect. */
EtlTableChange *
etl_change_of_table(const char *subject, const EtlShape *shape)
{
	List *parts = etl_subject_parts(subject);
	EtlDdlTable *table = palloc(sizeof(EtlDdlTable));
	EtlTableChange *change = palloc(sizeof(EtlTableChange));

	*table = (EtlDdlTable){subject, linitial(parts), llast(parts), shape, "postgresql"};
	*change = (EtlTableChange){&etl_postgresql_dialect, table, table, .caller_makes_types = true};
	return change;
}

/* Returns whether a list of strings has the name. */
bool
etl_lists_name(const List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

/* Returns a new list with all of the strings but that name. */
List *
etl_without_name(const List *names, const char *name)
{
	List *others = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) != 0)
			others = lappend(others, lfirst(cell));
	}
	return others;
}
