/* The extension's tables in this database, and caches of what they hold. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "common/hashfn.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "model/map.h"
#include "model/version.h"
#include "store/installation.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* Invalidating this table empties the caches of every connection. */
#define SIGNAL_TABLE "setting_log"

typedef struct Installation
{
	Oid namespace;
	Oid owner;
	Oid role_type;
	uint32 stamp;
	const char *version; /* of the installed SQL */
	EtlMap *relations;	 /* those that were asked for, by name */
	List *tables;		 /* the OIDs of their tables, from which all that is cached has come */
	bool is_looking;	 /* for a relation whose table is not yet in that list */
} Installation;

static uint64 generation = 1;
static EtlCache installation_cache;
static EtlCache tables_cache;
static uint32 schema_name_hash;

/* Empties the caches when one of our tables is invalidated. */
static void
on_relation_change(Datum argument, Oid relid)
{
	const Installation *installation = installation_cache.value;

	/* While the list is out of date, any relation may be one of ours. */
	if (!OidIsValid(relid) || installation_cache.generation != generation ||
		(installation != NULL &&
		 (installation->is_looking || list_member_oid(installation->tables, relid))))
		generation++;
}

/* Empties the caches when our schema or any event trigger changes. */
static void
on_catalog_change(Datum argument, int cache, uint32 hash)
{
	if (cache != NAMESPACENAME || hash == 0 || hash == schema_name_hash)
		generation++;
}

/* Registers the callbacks that keep the caches fresh. */
void
etl_store_init(void)
{
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACENAME, on_catalog_change, (Datum) 0);
	CacheRegisterSyscacheCallback(EVENTTRIGGEROID, on_catalog_change, (Datum) 0);
}

/*
 * Returns the cached value, and first calls "load" if it is out of date.  "load" runs in the
 * cache's own memory, and its result lasts at least until the transaction ends.
 */
void *
etl_cached(EtlCache *cache, void *(*load)(void) )
{
	uint64 as_of = generation;
	MemoryContext memory;
	MemoryContext outer;
	void *value;

	if (cache->generation == as_of)
		return cache->value;
	memory = AllocSetContextCreate(CurrentMemoryContext, "etlantic cache", ALLOCSET_SMALL_SIZES);
	outer = MemoryContextSwitchTo(memory);
	value = load();
	MemoryContextSwitchTo(outer);

	if (cache->memory != NULL)
		MemoryContextSetParent(cache->memory, TopTransactionContext);
	MemoryContextSetParent(memory, CacheMemoryContext);
	*cache = (EtlCache){.generation = as_of, .memory = memory, .value = value};
	return value;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(get_rel_name(lfirst_oid(a)), get_rel_name(lfirst_oid(b)));
}

static Oid
find_type(const char *name, Oid namespace)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
						   ObjectIdGetDatum(namespace));
}

static const char *
installed_version(Oid extension)
{
	EtlScan scan =
		etl_scan(ExtensionRelationId, ExtensionOidIndexId, Anum_pg_extension_oid, extension);
	const char *version = "unknown";

	while (etl_scan_next(&scan) != NULL)
		version = etl_scan_text(&scan, Anum_pg_extension_extversion);
	return version;
}

/* Only the extension's own schema counts: where it is absent, anyone could make one. */
static void *
load_installation(void)
{
	Oid extension = get_extension_oid("etlantic", true);
	Installation *installation;
	Oid namespace;

	schema_name_hash = GetSysCacheHashValue1(NAMESPACENAME, CStringGetDatum(ETL_SCHEMA));
	namespace = get_namespace_oid(ETL_SCHEMA, true);
	if (!OidIsValid(extension) || !OidIsValid(namespace) ||
		getExtensionOfObject(NamespaceRelationId, namespace) != extension)
		return NULL;

	installation = palloc0(sizeof(Installation));
	installation->namespace = namespace;
	installation->version = installed_version(extension);
	installation->relations = etl_map_create(16);
	installation->owner =
		GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner, ObjectIdGetDatum(namespace));
	installation->role_type = find_type("role", namespace);
	installation->stamp = hash_combine(etl_database_identity(), murmurhash32(extension));
	installation->tables = list_make1_oid(get_relname_relid(SIGNAL_TABLE, namespace));
	return installation;
}

/*
 * Returns whether the extension exists in this database.  The library can be loaded where it
 * does not.
 */
bool
etl_installed(void)
{
	return etl_cached(&installation_cache, load_installation) != NULL;
}

static const Installation *
require_installation(void)
{
	const Installation *installation = etl_cached(&installation_cache, load_installation);

	if (installation == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"etlantic\" has no schema \"" ETL_SCHEMA "\" in this database"),
				errhint("If the schema was renamed, give it its name back."));
	return installation;
}

/*
 * Returns NULL if the installed SQL is of this library's release, and else a phrase that names
 * both.  After a package upgrade they differ until ALTER EXTENSION etlantic UPDATE is run.
 */
const char *
etl_version_mismatch(void)
{
	const char *version = require_installation()->version;

	if (strcmp(version, ETL_VERSION) == 0)
		return NULL;
	return psprintf("the library is of etlantic %s, but this database has %s", ETL_VERSION,
					version);
}

/* Raises an error that names the update command, unless the installed SQL is of this release. */
void
etl_require_current_version(void)
{
	const char *mismatch = etl_version_mismatch();

	if (mismatch != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("etlantic needs " ETL_UPDATE_COMMAND " in this database"),
				errdetail("Nothing can be signed while %s.", mismatch), errhint(ETL_UPDATE_HINT));
}

/* Returns the OID of the schema "etlantic". */
Oid
etl_store_namespace(void)
{
	return require_installation()->namespace;
}

/* Returns the superuser who owns the schema "etlantic". */
Oid
etl_store_owner(void)
{
	return require_installation()->owner;
}

/* Returns the OID of one of our types, or InvalidOid if there is none of that name. */
Oid
etl_store_type(const char *name)
{
	const Installation *installation = require_installation();

	return strcmp(name, "role") == 0 ? installation->role_type
									 : find_type(name, installation->namespace);
}

/* Returns a number that tells this installation from those that are copied or restored from it. */
uint32
etl_store_stamp(void)
{
	return require_installation()->stamp;
}

static void *
load_tables(void)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, NamespaceRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, etl_store_namespace()});
	List *tables = NIL;
	Form_pg_depend member;

	while ((member = etl_scan_next(&scan)) != NULL)
	{
		if (member->classid == RelationRelationId &&
			get_rel_relkind(member->objid) == RELKIND_RELATION)
			tables = lappend_oid(tables, member->objid);
	}
	list_sort(tables, compare_names);
	return tables;
}

/* Returns the OIDs of our tables, in the order of their names. */
List *
etl_store_tables(void)
{
	return etl_cached(&tables_cache, load_tables);
}

/*
 * Returns one of our tables or indexes by name, and raises an error if it is missing.  Replacing
 * an index invalidates its table, and so all that is remembered here.
 */
EtlStoreRelation *
etl_store_lookup(const char *name)
{
	Installation *installation = unconstify(Installation *, require_installation());
	EtlStoreRelation *relation = etl_map_get(installation->relations, name);
	MemoryContext memory;
	Oid relid;
	Oid indexed;

	if (relation != NULL)
		return relation;
	installation->is_looking = true;
	relid = get_relname_relid(name, installation->namespace);
	indexed = IndexGetRelation(relid, true);
	installation->is_looking = false;
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"" ETL_SCHEMA ".%s\" does not exist", name),
				errhint("Run ALTER EXTENSION etlantic UPDATE, or undo what renamed it."));
	memory = GetMemoryChunkContext(installation->relations);
	relation = MemoryContextAlloc(memory, sizeof(EtlStoreRelation));
	*relation = (EtlStoreRelation){relid, OidIsValid(indexed) ? indexed : relid};
	*etl_map_slot(installation->relations, MemoryContextStrdup(memory, name)) = relation;
	installation->tables = list_append_unique_oid(installation->tables, relation->table);
	return relation;
}

/* Returns the OID of one of our tables or indexes, and raises an error if it is missing. */
Oid
etl_store_relation(const char *name)
{
	return etl_store_lookup(name)->relid;
}

/* Empties every cache: in this connection at once, and in the others when this one commits. */
void
etl_store_changed(void)
{
	CacheInvalidateRelcacheByRelid(etl_store_relation(SIGNAL_TABLE));
	CommandCounterIncrement();
}
