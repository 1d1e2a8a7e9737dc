/* Instances of PostgreSQL's simplehash, keyed by strings and by numbers. */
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

/*
 * Returns an empty map with string keys, in the current memory context.  It grows past "expected"
 * as needed.
 */
EtlMap *
etl_map_create(int expected)
{
	return etl_slots_create(CurrentMemoryContext, expected, NULL);
}

/* Returns the value of a key, or NULL if the key is absent. */
void *
etl_map_get(EtlMap *map, const char *key)
{
	Slot *slot = etl_slots_lookup(map, key);

	return slot != NULL ? slot->value : NULL;
}

/*
 * Returns the place of a key's value, which holds NULL if the key is new.  The place is valid until
 * the next key is added.  The key is not copied.
 */
void **
etl_map_slot(EtlMap *map, const char *key)
{
	bool found;
	Slot *slot = etl_slots_insert(map, key, &found);

	if (!found)
		slot->value = NULL;
	return &slot->value;
}

/*
 * Adds a key to a map that is used as a set, and returns whether it is new.  The key is not copied.
 */
bool
etl_map_add(EtlMap *map, const char *key)
{
	bool found;

	etl_slots_insert(map, key, &found)->value = unconstify(char *, key);
	return !found;
}

typedef struct IdSlot
{
	uint64 key;
	void *value;
	char status;
} IdSlot;

#define SH_PREFIX etl_id_slots
#define SH_ELEMENT_TYPE IdSlot
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) murmurhash32((uint32) (key) ^ murmurhash32((uint32) ((key) >> 32)))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Returns an empty map with numbers for keys, in the current memory context. */
EtlIdMap *
etl_id_map_create(void)
{
	return etl_id_slots_create(CurrentMemoryContext, 4, NULL);
}

/* Returns the value of a number, or NULL if it is absent. */
void *
etl_id_map_get(EtlIdMap *map, uint64 key)
{
	IdSlot *slot = etl_id_slots_lookup(map, key);

	return slot != NULL ? slot->value : NULL;
}

/*
 * Returns the place of a number's value, which holds NULL if it is new.  The place is valid until
 * the next key is added.
 */
void **
etl_id_map_slot(EtlIdMap *map, uint64 key)
{
	bool found;
	IdSlot *slot = etl_id_slots_insert(map, key, &found);

	if (!found)
		slot->value = NULL;
	return &slot->value;
}
