/*
 * Reading FlatBuffers from untrusted bytes.  Damage raises an error, and never a read outside
 * the buffer.
 *
 * A field is addressed by its slot, which is its place in the table's declaration, counted from
 * 0.  A union takes two slots: its type, then its value.
 */
#ifndef ETL_FLATBUFFER_H
#define ETL_FLATBUFFER_H

#include "formats/binary.h"

typedef struct EtlFlatBuffer EtlFlatBuffer;

/* An absent table has no slots, so each of its fields has its default. */
typedef struct EtlFlatTable
{
	EtlFlatBuffer *buffer;
	int64 position; /* 0 if absent */
	int64 vtable;
	int slots;
} EtlFlatTable;

/* A vector of tables.  An absent one is empty. */
typedef struct EtlFlatVector
{
	EtlFlatBuffer *buffer;
	int64 position; /* of the first item */
	int length;
} EtlFlatVector;

extern EtlFlatTable etl_flat_root(EtlRegion region);
extern int32 etl_flat_number(const EtlFlatTable *table, int slot, int width, int32 otherwise);
extern EtlRegion etl_flat_string(const EtlFlatTable *table, int slot);
extern EtlFlatTable etl_flat_table(const EtlFlatTable *table, int slot);
extern EtlFlatVector etl_flat_vector(const EtlFlatTable *table, int slot);
extern EtlFlatTable etl_flat_item(const EtlFlatVector *vector, int index);
extern void etl_flat_error(const EtlFlatTable *table, const char *cause) pg_attribute_noreturn();

#endif
