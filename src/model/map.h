/*
 * Hash tables from strings or numbers to pointers.  A table lives in the memory context that made
 * it, and copies neither keys nor values.
 */
#ifndef ETL_MAP_H
#define ETL_MAP_H

typedef struct etl_slots_hash EtlMap;

extern EtlMap *etl_map_create(int expected);
extern void *etl_map_get(EtlMap *map, const char *key);
extern void **etl_map_slot(EtlMap *map, const char *key);
extern bool etl_map_add(EtlMap *map, const char *key);

/* The same, with numbers for keys. */
typedef struct etl_id_slots_hash EtlIdMap;

extern EtlIdMap *etl_id_map_create(void);
extern void *etl_id_map_get(EtlIdMap *map, uint64 key);
extern void **etl_id_map_slot(EtlIdMap *map, uint64 key);

/* Returns one key for an EtlIdMap that is made of two numbers. */
static inline uint64
etl_id_pair(uint32 first, uint32 second)
{
	return (uint64) first << 32 | second;
}

#endif
