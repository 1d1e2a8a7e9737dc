/* A hash table from strings to pointers, in the memory context that made it. */
#ifndef ETL_MAP_H
#define ETL_MAP_H

typedef struct etl_slots_hash EtlMap;

extern EtlMap *etl_map_create(int expected);

/* NULL when the key is absent. */
extern void *etl_map_get(EtlMap *map, const char *key);

/*
 * The place of a key's value, which holds NULL if the key is new.  It is valid
 * until the next call.  The key is not copied.
 */
extern void **etl_map_slot(EtlMap *map, const char *key);

#endif
