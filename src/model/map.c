/* A string-keyed instance of PostgreSQL's simplehash. */
#include "postgres.h"

#include "common/hashfn.h"
#include "model/map.h"

typedef struct Slot
{
	const char *key;
	void *value;
	uint32 hash;
	char status;
} Slot;

#define SH_PREFIX etl_slots
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE const char *
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

EtlMap *
etl_map_create(int expected)
{
	return etl_slots_create(CurrentMemoryContext, expected, NULL);
}

void *
etl_map_get(EtlMap *map, const char *key)
{
	Slot *slot = etl_slots_lookup(map, key);

	return slot != NULL ? slot->value : NULL;
}

void **
etl_map_slot(EtlMap *map, const char *key)
{
	bool found;
	Slot *slot = etl_slots_insert(map, key, &found);

	if (!found)
		slot->value = NULL;
	return &slot->value;
}
