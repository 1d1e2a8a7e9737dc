/*
 * Reads Thrift's compact protocol.  Every field and item takes at least one byte, so the work
 * is bounded by the input, whatever counts it claims.
 */
#include "postgres.h"

#include "formats/thrift.h"
#include "miscadmin.h"

#define MAX_SKIP_DEPTH 64
#define LONG_LIST 15

typedef enum WireType
{
	WIRE_STOP,
	WIRE_TRUE,
	WIRE_FALSE,
	WIRE_BYTE,
	WIRE_I16,
	WIRE_I32,
	WIRE_I64,
	WIRE_DOUBLE,
	WIRE_BINARY,
	WIRE_LIST,
	WIRE_SET,
	WIRE_MAP,
	WIRE_STRUCT,
	WIRE_UUID
} WireType;

/* Reads a signed zigzag integer, whose encoded value must not be above "max". */
static int32
take_zigzag(EtlInput *thrift, uint32 max)
{
	uint32 value = (uint32) etl_input_varint(thrift, max);

	return (int32) (value >> 1) ^ -(int32) (value & 1);
}

/* Raises the error "expected <noun>" unless the value's wire type is from "first" to "last". */
static void
require_wire_type(const EtlThriftValue *value, WireType first, WireType last, const char *noun)
{
	if (value->type < (int) first || value->type > (int) last)
		etl_input_error(value->thrift, psprintf("expected %s", noun));
}

/* Returns the struct that the bytes start with, as a value that is yet to be read. */
EtlThriftValue
etl_thrift_root(EtlInput *thrift)
{
	return (EtlThriftValue){thrift, WIRE_STRUCT};
}

/* Returns an iterator over a struct's fields, for etl_thrift_next_field(). */
EtlThriftValue
etl_thrift_struct(const EtlThriftValue *value)
{
	require_wire_type(value, WIRE_STRUCT, WIRE_STRUCT, "a struct");
	return (EtlThriftValue){value->thrift};
}

/*
 * Reads the header of the struct's next field into the iterator, and returns true; the caller
 * must then read or skip the value.  Returns false at the struct's end.
 */
bool
etl_thrift_next_field(EtlThriftValue *field)
{
	uint8 header = etl_input_byte(field->thrift);

	CHECK_FOR_INTERRUPTS();
	field->type = header & 0x0F;
	if (field->type == WIRE_STOP)
		return false;
	field->id =
		header >> 4 != 0 ? field->id + (header >> 4) : take_zigzag(field->thrift, PG_UINT16_MAX);
	if (field->id > PG_INT16_MAX)
		etl_input_error(field->thrift, "a field's number is out of range");
	return true;
}

/* Reads the header of a list or set, and returns an iterator for etl_thrift_next_item(). */
EtlThriftValue
etl_thrift_list(const EtlThriftValue *value)
{
	EtlThriftValue item = {value->thrift};
	uint8 header;

	require_wire_type(value, WIRE_LIST, WIRE_SET, "a list");
	header = etl_input_byte(value->thrift);
	item.type = header & 0x0F;
	item.left = header >> 4 == LONG_LIST ? (int64) etl_input_varint(value->thrift, PG_INT32_MAX)
										 : header >> 4;
	return item;
}

/* Returns true if the list has another item, which the caller must then read or skip. */
bool
etl_thrift_next_item(EtlThriftValue *item)
{
	CHECK_FOR_INTERRUPTS();
	return item->left-- > 0;
}

/*
 * Returns the value of a boolean field.  It cannot read a list's item, which is encoded
 * otherwise.
 */
bool
etl_thrift_bool(const EtlThriftValue *field)
{
	require_wire_type(field, WIRE_TRUE, WIRE_FALSE, "a boolean");
	return field->type == WIRE_TRUE;
}

/* Reads an integer of any wire width that fits in 32 bits.  A single byte is read as unsigned. */
int32
etl_thrift_int(const EtlThriftValue *value)
{
	require_wire_type(value, WIRE_BYTE, WIRE_I64, "an integer");
	return value->type == WIRE_BYTE ? etl_input_byte(value->thrift)
									: take_zigzag(value->thrift, PG_UINT32_MAX);
}

/* Reads an integer that counts something, and so cannot be negative.  It is below 2^62. */
int64
etl_thrift_size(const EtlThriftValue *value)
{
	uint64 zigzag;

	require_wire_type(value, WIRE_I16, WIRE_I64, "an integer");
	zigzag = etl_input_varint(value->thrift, PG_INT64_MAX);
	if (zigzag % 2 != 0)
		etl_input_error(value->thrift, "a size is negative");
	return (int64) (zigzag / 2);
}

/*
 * Reads a string or binary value, and returns its bytes, which are not copied or checked as
 * text.
 */
EtlRegion
etl_thrift_bytes(const EtlThriftValue *value)
{
	require_wire_type(value, WIRE_BINARY, WIRE_BINARY, "a string");
	return etl_input_take(value->thrift, (int64) etl_input_varint(value->thrift, PG_INT32_MAX));
}

/* Reads a string, which must be UTF-8, and returns it in the database's encoding. */
const char *
etl_thrift_text(const EtlThriftValue *value)
{
	EtlRegion bytes = etl_thrift_bytes(value);

	return etl_region_text(&bytes);
}

/* Skips one item of a list or map.  A boolean item takes a byte, unlike a boolean field. */
static void
skip_item(EtlInput *thrift, int type)
{
	EtlThriftValue item = {thrift, type == WIRE_TRUE || type == WIRE_FALSE ? WIRE_BYTE : type};

	etl_thrift_skip(&item);
}

/* Skips a map: its size, the types of its keys and values, and its entries. */
static void
skip_map(EtlInput *thrift)
{
	EtlThriftValue entry = {thrift, .left = (int64) etl_input_varint(thrift, PG_INT32_MAX)};
	uint8 types = entry.left > 0 ? etl_input_byte(thrift) : 0;

	while (etl_thrift_next_item(&entry))
	{
		skip_item(thrift, types >> 4);
		skip_item(thrift, types & 0x0F);
	}
}

/* Moves past a value of any type and all that it holds.  Nesting that is too deep is an error. */
void
etl_thrift_skip(const EtlThriftValue *field)
{
	EtlInput *thrift = field->thrift;

	if (++thrift->depth > MAX_SKIP_DEPTH)
		etl_input_error(thrift, "values are nested too deeply");
	switch (field->type)
	{
		case WIRE_TRUE:
		case WIRE_FALSE:
			break;
		case WIRE_BYTE:
			etl_input_byte(thrift);
			break;
		case WIRE_I16:
		case WIRE_I32:
		case WIRE_I64:
			etl_input_varint(thrift, PG_UINT64_MAX);
			break;
		case WIRE_DOUBLE:
			etl_input_take(thrift, 8);
			break;
		case WIRE_UUID:
			etl_input_take(thrift, 16);
			break;
		case WIRE_BINARY:
			etl_thrift_bytes(field);
			break;
		case WIRE_LIST:
		case WIRE_SET:
			for (EtlThriftValue item = etl_thrift_list(field); etl_thrift_next_item(&item);)
				skip_item(thrift, item.type);
			break;
		case WIRE_MAP:
			skip_map(thrift);
			break;
		case WIRE_STRUCT:
			for (EtlThriftValue f = etl_thrift_struct(field); etl_thrift_next_field(&f);)
				etl_thrift_skip(&f);
			break;
		default:
			etl_input_error(thrift, "a value has an unknown type");
	}
	thrift->depth--;
}
