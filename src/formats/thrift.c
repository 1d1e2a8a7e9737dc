/*
 * Thrift's compact protocol.  Every field and item takes at least one byte, so the
 * work is bounded by the input, whatever counts it claims.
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

void
etl_thrift_error(const EtlThrift *thrift, const char *cause)
{
	etl_region_error(&thrift->region, thrift->position, "%s", cause);
}

static EtlRegion
take(EtlThrift *thrift, int64 length)
{
	EtlRegion part = etl_region_part(&thrift->region, thrift->position, length);

	thrift->position += length;
	return part;
}

static uint8
take_byte(EtlThrift *thrift)
{
	if (thrift->position >= (int64) thrift->region.bytes.length)
		etl_thrift_error(thrift, "the footer ends inside a value");
	return (uint8) thrift->region.bytes.data[thrift->position++];
}

static uint64
take_varint(EtlThrift *thrift, uint64 max)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = take_byte(thrift);

		value |= (uint64) (byte & 0x7F) << shift;
		if (value > max)
			break;
		if (!IS_HIGHBIT_SET(byte))
			return value;
	}
	etl_thrift_error(thrift, "a number is out of range");
}

static int32
take_zigzag(EtlThrift *thrift, uint32 max)
{
	uint32 value = (uint32) take_varint(thrift, max);

	return (int32) (value >> 1) ^ -(int32) (value & 1);
}

static void
expect(const EtlThriftValue *value, WireType first, WireType last, const char *noun)
{
	if (value->type < (int) first || value->type > (int) last)
		etl_thrift_error(value->thrift, psprintf("expected %s", noun));
}

EtlThriftValue
etl_thrift_root(EtlThrift *thrift)
{
	return (EtlThriftValue){thrift, WIRE_STRUCT};
}

EtlThriftValue
etl_thrift_struct(const EtlThriftValue *value)
{
	expect(value, WIRE_STRUCT, WIRE_STRUCT, "a struct");
	return (EtlThriftValue){value->thrift};
}

bool
etl_thrift_next_field(EtlThriftValue *field)
{
	uint8 header = take_byte(field->thrift);

	CHECK_FOR_INTERRUPTS();
	field->type = header & 0x0F;
	if (field->type == WIRE_STOP)
		return false;
	field->id =
		header >> 4 != 0 ? field->id + (header >> 4) : take_zigzag(field->thrift, PG_UINT16_MAX);
	if (field->id > PG_INT16_MAX)
		etl_thrift_error(field->thrift, "a field's number is out of range");
	return true;
}

EtlThriftValue
etl_thrift_list(const EtlThriftValue *value)
{
	EtlThriftValue item = {value->thrift};
	uint8 header;

	expect(value, WIRE_LIST, WIRE_SET, "a list");
	header = take_byte(value->thrift);
	item.type = header & 0x0F;
	item.left =
		header >> 4 == LONG_LIST ? (int64) take_varint(value->thrift, PG_INT32_MAX) : header >> 4;
	return item;
}

bool
etl_thrift_next_item(EtlThriftValue *item)
{
	CHECK_FOR_INTERRUPTS();
	return item->left-- > 0;
}

bool
etl_thrift_bool(const EtlThriftValue *field)
{
	expect(field, WIRE_TRUE, WIRE_FALSE, "a boolean");
	return field->type == WIRE_TRUE;
}

int32
etl_thrift_int(const EtlThriftValue *value)
{
	expect(value, WIRE_BYTE, WIRE_I64, "an integer");
	return value->type == WIRE_BYTE ? take_byte(value->thrift)
									: take_zigzag(value->thrift, PG_UINT32_MAX);
}

EtlRegion
etl_thrift_bytes(const EtlThriftValue *value)
{
	expect(value, WIRE_BINARY, WIRE_BINARY, "a string");
	return take(value->thrift, (int64) take_varint(value->thrift, PG_INT32_MAX));
}

const char *
etl_thrift_text(const EtlThriftValue *value)
{
	EtlRegion bytes = etl_thrift_bytes(value);

	return etl_region_text(&bytes);
}

/* A field's header holds a boolean, but an item needs a byte for it. */
static void
skip_item(EtlThrift *thrift, int type)
{
	EtlThriftValue item = {thrift, type == WIRE_TRUE || type == WIRE_FALSE ? WIRE_BYTE : type};

	etl_thrift_skip(&item);
}

static void
skip_map(EtlThrift *thrift)
{
	EtlThriftValue entry = {thrift, .left = (int64) take_varint(thrift, PG_INT32_MAX)};
	uint8 types = entry.left > 0 ? take_byte(thrift) : 0;

	while (etl_thrift_next_item(&entry))
	{
		skip_item(thrift, types >> 4);
		skip_item(thrift, types & 0x0F);
	}
}

void
etl_thrift_skip(const EtlThriftValue *field)
{
	EtlThrift *thrift = field->thrift;

	if (++thrift->depth > MAX_SKIP_DEPTH)
		etl_thrift_error(thrift, "values are nested too deeply");
	switch (field->type)
	{
		case WIRE_TRUE:
		case WIRE_FALSE:
			break;
		case WIRE_BYTE:
			take_byte(thrift);
			break;
		case WIRE_I16:
		case WIRE_I32:
		case WIRE_I64:
			take_varint(thrift, PG_UINT64_MAX);
			break;
		case WIRE_DOUBLE:
			take(thrift, 8);
			break;
		case WIRE_UUID:
			take(thrift, 16);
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
			etl_thrift_error(thrift, "a value has an unknown type");
	}
	thrift->depth--;
}
