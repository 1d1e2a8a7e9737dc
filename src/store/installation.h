/*
 * The extension's tables in this database, and caches of what they hold.
 *
 * A cache is emptied by the server's invalidation messages, so it follows commits and rollbacks.
 */
#ifndef ETL_INSTALLATION_H
#define ETL_INSTALLATION_H

#include "access/stratnum.h"
#include "nodes/pg_list.h"

#define ETL_SCHEMA "etlantic"
#define ETL_START_TRIGGER "etlantic_start"

#define ETL_UPDATE_COMMAND "ALTER EXTENSION etlantic UPDATE"
#define ETL_UPDATE_HINT                                                                            \
	"Have a superuser run " ETL_UPDATE_COMMAND ".  If that was done, restart the server."

#define ETL_MAX_KEYS 3

typedef struct EtlStoreRelation
{
	Oid relid;
	Oid table; /* the same, unless it is an index */

	/* By column and strategy.  Cursors fill these in as they need them. */
	RegProcedure operators[ETL_MAX_KEYS][BTMaxStrategyNumber + 1];
} EtlStoreRelation;

/* Something that is read from our tables once, and again after etl_store_changed(). */
typedef struct EtlCache
{
	uint64 generation;
	MemoryContext memory;
	void *value;
} EtlCache;

extern void etl_store_init(void);
extern void *etl_cached(EtlCache *cache, void *(*load)(void) );
extern bool etl_installed(void);
extern const char *etl_version_mismatch(void);
extern void etl_require_current_version(void);
extern Oid etl_store_namespace(void);
extern Oid etl_store_owner(void);
extern Oid etl_store_type(const char *name);
extern uint32 etl_store_stamp(void);
extern List *etl_store_tables(void);
extern EtlStoreRelation *etl_store_lookup(const char *name);
extern Oid etl_store_relation(const char *name);
extern void etl_store_changed(void);

#endif
