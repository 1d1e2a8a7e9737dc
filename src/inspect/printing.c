/*
 * Makes the server's printing routines give the same text in every session, and keeps them
 * from waiting for a lock.  It also decides which names are printed with their schema.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "inspect/inspection.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "server/subtransaction.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"DateStyle", "ISO, MDY"},
	{"IntervalStyle", "postgres"},
	{"TimeZone", "UTC"},
	{"extra_float_digits", "1"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
	{"standard_conforming_strings", "on"},
	{"quote_all_identifiers", "off"},
};

/*
 * Switches to a new resource owner, which collects the locks that printing takes.  No scan
 * or cache reference may span this call or etl_printing_end().  Until then, unless the
 * inspection may wait, a lock that is not free raises ERRCODE_ETL_BUSY.  After an error, the
 * abort cleans up.
 */
void
etl_printing_begin(EtlInspection *inspection)
{
	Assert(inspection->outer_owner == NULL && inspection->guc_level == 0);
	inspection->outer_owner = CurrentResourceOwner;
	CurrentResourceOwner = ResourceOwnerCreate(CurrentResourceOwner, "etlantic inspection");
	if (!inspection->may_wait)
		etl_no_wait_begin(&inspection->no_wait);
}

/*
 * Sets search_path, DateStyle and the like to fixed values, so that values print and read
 * alike in every session.  The caller must have opened a GUC nest level, whose end undoes
 * this.
 */
void
etl_pin_printing_settings(void)
{
	for (size_t i = 0; i < lengthof(pinned_settings); i++)
	{
		const char *name = pinned_settings[i].name;

		if (strcmp(GetConfigOption(name, false, false), pinned_settings[i].value) != 0)
			set_config_option(name, pinned_settings[i].value, PGC_USERSET, PGC_S_SESSION,
							  GUC_ACTION_SAVE, true, 0, false);
	}
}

/* Returns a script that pins the same settings for a session at another server. */
const char *
etl_printing_settings_sql(void)
{
	StringInfoData script;

	initStringInfo(&script);
	for (size_t i = 0; i < lengthof(pinned_settings); i++)
		appendStringInfo(&script, "SELECT FROM pg_catalog.set_config('%s', '%s', false);",
						 pinned_settings[i].name, pinned_settings[i].value);
	return script.data;
}

/* Pins the settings for the rest of the inspection, unless that is done already. */
static void
pin_settings(EtlInspection *inspection)
{
	if (inspection->guc_level != 0)
		return;
	inspection->guc_level = NewGUCNestLevel();
	etl_pin_printing_settings();
}

/* Releases all that the current resource owner holds, locks too, and returns to its parent. */
static void
release_resource_owner(void)
{
	ResourceOwner owner = CurrentResourceOwner;

	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	CurrentResourceOwner = ResourceOwnerGetParent(owner);
	ResourceOwnerDelete(owner);
}

/*
 * Restores the settings and the resource owner.  It releases the locks that printing took,
 * or a transaction that touches many views would run out of them.
 */
void
etl_printing_end(EtlInspection *inspection)
{
	if (!inspection->may_wait)
		etl_no_wait_end(&inspection->no_wait);
	release_resource_owner();
	Assert(CurrentResourceOwner == inspection->outer_owner);
	if (inspection->guc_level != 0)
		AtEOXact_GUC(true, inspection->guc_level);
}

/* Returns true if this backend holds a lock on the relation in mode "weakest" or a stronger one. */
bool
etl_relation_is_locked_by_me(Oid relid, LOCKMODE weakest)
{
	LOCKTAG tag;

	Assert(weakest >= AccessShareLock && weakest <= AccessExclusiveLock);
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (LOCKMODE mode = weakest; mode <= AccessExclusiveLock; mode++)
	{
		if (etl_lock_held_by_me(&tag, mode))
			return true;
	}
	return false;
}

/* Pins the settings.  It must be called before the server prints "node". */
void
etl_prepare_to_print(EtlInspection *inspection, Node *node)
{
	pin_settings(inspection);
}

/* The arguments of etl_print(). */
typedef struct Printing
{
	EtlText *text;
	void (*print)(EtlText *text, Node *node);
	Node *node;
} Printing;

/* Prints under a resource owner of its own, as a subtransaction would pass its locks upwards. */
static void
print_and_unlock(void *argument)
{
	const Printing *printing = argument;

	CurrentResourceOwner = ResourceOwnerCreate(CurrentResourceOwner, "etlantic printing");
	printing->print(printing->text, printing->node);
	release_resource_owner();
}

/*
 * Calls "print", which appends a tree to the text, under the pinned settings.  If that raises
 * ERRCODE_ETL_BUSY and the inspection skips busy expressions, it marks the text as unprinted.
 */
void
etl_print(EtlText *text, void (*print)(EtlText *text, Node *node), Node *node)
{
	ErrorData *error;

	etl_prepare_to_print(text->inspection, node);
	if (!text->inspection->skips_busy)
	{
		print(text, node);
		return;
	}
	error = etl_try_subtransaction(print_and_unlock, &(Printing){text, print, node});
	if (error != NULL && error->sqlerrcode != ERRCODE_ETL_BUSY)
		ReThrowError(error);
	text->is_unprinted |= error != NULL;
}

/* Returns the name, quoted where necessary, and qualified unless "schema" is NULL. */
static const char *
name_in_schema(const char *schema, const char *name)
{
	StringInfoData out;

	if (schema != NULL)
		return etl_subject_name(schema, name);
	initStringInfo(&out);
	etl_append_name_part(&out, name);
	return out.data;
}

/* Returns a schema's name, or NULL for pg_catalog and the inspected relation's own schema. */
static const char *
printed_schema(const EtlInspection *inspection, Oid namespace)
{
	if (namespace == PG_CATALOG_NAMESPACE || namespace == inspection->relation->namespace)
		return NULL;
	return get_namespace_name_or_temp(namespace);
}

/*
 * Returns an object's name for the printed text.  It is qualified unless the object is in
 * pg_catalog or in the inspected relation's own schema.
 */
const char *
etl_printed_name(const EtlInspection *inspection, Oid namespace, const char *name)
{
	return name_in_schema(printed_schema(inspection, namespace), name);
}

/* Is like printed_schema(), but also returns NULL for "public". */
static const char *
logical_schema(const EtlInspection *inspection, Oid namespace)
{
	const char *schema = printed_schema(inspection, namespace);

	return etl_same_text(schema, "public") ? NULL : schema;
}

/*
 * Returns an object's name for the logical text.  It is like etl_printed_name(), but also
 * leaves out "public", which the schemas of all tenants share.
 */
const char *
etl_logical_name(const EtlInspection *inspection, Oid namespace, const char *name)
{
	return name_in_schema(logical_schema(inspection, namespace), name);
}

/*
 * Returns a collation's name: qualified where etl_logical_name() would be, and otherwise
 * bare and unquoted, as outside sources give it.
 */
const char *
etl_collation_name(const EtlInspection *inspection, Oid collation)
{
	HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation row;
	const char *schema;
	const char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	row = (Form_pg_collation) GETSTRUCT(tuple);
	schema = logical_schema(inspection, row->collnamespace);
	name = schema != NULL ? etl_subject_name(schema, NameStr(row->collname))
						  : pstrdup(NameStr(row->collname));
	ReleaseSysCache(tuple);
	return name;
}

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * Returns "sql" without the inspected relation's schema before its names, so that tenants'
 * copies read alike.  Putting the schema on the search path would not do: the path leaves
 * out schemas that the current role cannot use.
 */
const char *
etl_without_own_schema(const EtlInspection *inspection, const char *sql)
{
	const char *prefix = psprintf("%s.", quote_identifier(inspection->relation->schema));
	bool at_word_start = true;
	StringInfoData out;

	if (strstr(sql, prefix) == NULL)
		return sql;
	initStringInfo(&out);
	while (*sql != '\0')
	{
		const char *next = Max(etl_skip_quoted(sql), sql + 1);

		if (at_word_start && starts_with(sql, prefix))
			next = sql + strlen(prefix);
		else if (*sql == '\'' && starts_with(sql + 1, prefix) && starts_with(next, "::regclass"))
			appendStringInfo(&out, "'%.*s", (int) (next - sql - 1 - strlen(prefix)),
							 sql + 1 + strlen(prefix));
		else
			appendBinaryStringInfo(&out, sql, (int) (next - sql));
		at_word_start = strchr(" (,[:", next[-1]) != NULL;
		sql = next;
	}
	return out.data;
}
