/*
 * Reads FlatBuffers.  Every read is checked against the buffer, and assumes no alignment.
 *
 * Offsets to tables only lead forward, so there are no cycles.  But many may lead to one place,
 * and a few hundred bytes can then describe a tree of any size.  So each vector and string that
 * is read is charged to a budget, which a buffer without such sharing cannot exhaust.
 */
#include "postgres.h"

#include "formats/flatbuffer.h"
#include "miscadmin.h"

#define OFFSET_BYTES 4
#define SLOT_BYTES 2
#define VTABLE_HEADER_BYTES 4

#define BASE_BUDGET ((int64) 8 << 20)
#define BUDGET_PER_BYTE 16
#define COST_OF_AN_ITEM (OFFSET_BYTES * BUDGET_PER_BYTE)

struct EtlFlatBuffer
{
	EtlRegion region;
	int64 budget;
};

/* Charges the buffer's budget.  Raises an error that names "position" if it runs out. */
static void
charge_budget(EtlFlatBuffer *buffer, int64 position, int64 cost)
{
	buffer->budget -= cost;
	if (buffer->budget < 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is too large once its shared parts are written out"),
				errdetail("The limit is passed at byte %zu of the %s.",
						  buffer->region.start + (size_t) position, buffer->region.what));
}

/* Reads the forward offset at "position", and returns the position that it points to. */
static int64
follow_offset(const EtlFlatBuffer *buffer, int64 position)
{
	int64 offset = etl_region_number(&buffer->region, position, OFFSET_BYTES);

	if (offset < OFFSET_BYTES || position + offset > (int64) buffer->region.bytes.length)
		etl_region_error(&buffer->region, position, "an offset is out of range");
	return position + offset;
}

/* Returns the table that starts at "position", after checking that its vtable is in the buffer. */
static EtlFlatTable
open_table(EtlFlatBuffer *buffer, int64 position)
{
	const EtlRegion *region = &buffer->region;
	int64 vtable = position - (int32) etl_region_number(region, position, OFFSET_BYTES);
	int size;

	CHECK_FOR_INTERRUPTS();
	if (vtable < 0 || vtable > (int64) region->bytes.length)
		etl_region_error(region, position, "an offset is out of range");
	size = (int) etl_region_number(region, vtable, SLOT_BYTES);
	if (size < VTABLE_HEADER_BYTES || vtable + size > (int64) region->bytes.length)
		etl_region_error(region, vtable, "the size of a table is out of range");
	return (EtlFlatTable){buffer, position, vtable, (size - VTABLE_HEADER_BYTES) / SLOT_BYTES};
}

/* Starts to read the FlatBuffer that fills the region, and returns its root table. */
EtlFlatTable
etl_flat_root(EtlRegion region)
{
	EtlFlatBuffer *buffer = palloc(sizeof(EtlFlatBuffer));

	*buffer = (EtlFlatBuffer){region, BASE_BUDGET + BUDGET_PER_BYTE * (int64) region.bytes.length};
	return open_table(buffer, follow_offset(buffer, 0));
}

/* Returns where the field in this slot lies in the buffer, or 0 if it is absent. */
static int64
field_position(const EtlFlatTable *table, int slot)
{
	uint32 offset;

	Assert(slot >= 0);
	if (slot >= table->slots)
		return 0;
	offset = etl_region_number(&table->buffer->region,
							   table->vtable + VTABLE_HEADER_BYTES + slot * SLOT_BYTES, SLOT_BYTES);
	return offset != 0 ? table->position + offset : 0;
}

/*
 * Returns the scalar of "width" bytes in a slot, or "otherwise" if it is absent.  One of fewer
 * than four bytes is read as unsigned.
 */
int32
etl_flat_number(const EtlFlatTable *table, int slot, int width, int32 otherwise)
{
	int64 position = field_position(table, slot);

	return position != 0 ? (int32) etl_region_number(&table->buffer->region, position, width)
						 : otherwise;
}

/*
 * Returns the bytes of the items of the string or vector in a slot, and charges "item_cost" for
 * each.  The region is empty if the field is absent.
 */
static EtlRegion
open_items(const EtlFlatTable *table, int slot, int item_bytes, int item_cost)
{
	const EtlRegion *region = &table->buffer->region;
	int64 position = field_position(table, slot);
	EtlRegion items;
	int64 count;

	if (position == 0)
		return etl_region_part(region, 0, 0);
	position = follow_offset(table->buffer, position);
	count = etl_region_number(region, position, OFFSET_BYTES);
	items = etl_region_part(region, position + OFFSET_BYTES, count * item_bytes);
	charge_budget(table->buffer, position, count * item_cost);
	return items;
}

/* Returns the bytes of the string in a slot, not checked as text.  An absent string is empty. */
EtlRegion
etl_flat_string(const EtlFlatTable *table, int slot)
{
	return open_items(table, slot, 1, 1);
}

/* Returns the table in a slot.  Its position is 0 if it is absent. */
EtlFlatTable
etl_flat_table(const EtlFlatTable *table, int slot)
{
	int64 position = field_position(table, slot);

	return position != 0 ? open_table(table->buffer, follow_offset(table->buffer, position))
						 : (EtlFlatTable){table->buffer};
}

/* Returns the vector of tables in a slot.  An absent vector is empty. */
EtlFlatVector
etl_flat_vector(const EtlFlatTable *table, int slot)
{
	EtlRegion items = open_items(table, slot, OFFSET_BYTES, COST_OF_AN_ITEM);

	return (EtlFlatVector){table->buffer, (int64) (items.start - table->buffer->region.start),
						   (int) (items.bytes.length / OFFSET_BYTES)};
}

/* Returns the table at this index of a vector.  The index must be below the vector's length. */
EtlFlatTable
etl_flat_item(const EtlFlatVector *vector, int index)
{
	Assert(index >= 0 && index < vector->length);
	return open_table(
		vector->buffer,
		follow_offset(vector->buffer, vector->position + (int64) index * OFFSET_BYTES));
}

/* Raises the error for a damaged document, at the position of the table. */
void
etl_flat_error(const EtlFlatTable *table, const char *cause)
{
	etl_region_error(&table->buffer->region, table->position, "%s", cause);
}
