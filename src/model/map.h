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

/* For a map that is used as a set: whether the key is new.  It is not copied. */
extern bool etl_map_add(EtlMap *map, const char *key);

/* The same, with numbers for keys. */
typedef struct etl_id_slots_hash EtlIdMap;

extern EtlIdMap *etl_id_map_create(void);
extern void *etl_id_map_get(EtlIdMap *map, uint64 key);
extern void **etl_id_map_slot(EtlIdMap *map, uint64 key);

static inline uint64
etl_id_pair(uint32 first, uint32 second)
{
	return (uint64) first << 32 | second;
}

#endif
