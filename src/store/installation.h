/* The extension's tables in this database, and caches of what they hold. */
#ifndef ETL_INSTALLATION_H
#define ETL_INSTALLATION_H

#include "access/stratnum.h"
#include "nodes/pg_list.h"

#define ETL_SCHEMA "etlantic"

/* Registers the callbacks that keep the caches fresh. */
extern void etl_store_init(void);

/* Whether the extension exists here.  The library can be loaded where it does not. */
extern bool etl_installed(void);

/* The schema "etlantic", and the superuser who owns it. */
extern Oid etl_store_namespace(void);
extern Oid etl_store_owner(void);

/* Tells this installation from those that are copied or restored from it. */
extern uint32 etl_store_stamp(void);

#define ETL_MAX_KEYS 3

typedef struct EtlStoreRelation
{
	Oid relid;
	Oid table; /* the same, unless it is an index */

	/* By column and strategy.  Cursors fill these in as they need them. */
	RegProcedure operators[ETL_MAX_KEYS][BTMaxStrategyNumber + 1];
} EtlStoreRelation;

/* A table or index of that schema; an error if it is missing. */
extern EtlStoreRelation *etl_store_lookup(const char *name);
extern Oid etl_store_relation(const char *name);

extern Oid etl_store_type(const char *name);

/* The OIDs of its tables, in the order of their names. */
extern List *etl_store_tables(void);

/* Something that is read from our tables once, and again after etl_store_changed(). */
typedef struct EtlCache
{
	uint64 generation;
	MemoryContext memory;
	void *value;
} EtlCache;

/* "load" runs in the cache's own memory.  Its result lasts until the transaction ends at least. */
extern void *etl_cached(EtlCache *cache, void *(*load)(void) );

/* Empties every cache: here at once, and in other connections when we commit. */
extern void etl_store_changed(void);

#endif
