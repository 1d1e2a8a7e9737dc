/*
 * Decodes a FileDescriptorSet from Protobuf's wire format.
 *
 * A descriptor's fields may come in any order, and its parts inherit its name and features.  So
 * each descriptor is passed over twice: for those, and then for its parts.
 */
#include "postgres.h"

#include "formats/protobuf.h"
#include "miscadmin.h"

#define MAX_FIELD_NUMBER 536870911
#define MAX_NAME_BYTES 1024
#define MAX_DEFINITIONS (2 * ETL_MAX_FIELDS)

typedef enum WireType
{
	WIRE_VARINT,
	WIRE_FIXED64,
	WIRE_BYTES,
	WIRE_FIXED32 = 5
} WireType;

/* The numbers of the fields in descriptor.proto, after the message that has them. */
enum
{
	SET_FILE = 1,
	ANY_NAME = 1,

	FILE_PACKAGE = 2,
	FILE_MESSAGE = 4,
	FILE_ENUM = 5,
	FILE_EXTENSION = 7,
	FILE_OPTIONS = 8,
	FILE_SYNTAX = 12,
	FILE_OPTIONS_FEATURES = 50,

	MESSAGE_FIELD = 2,
	MESSAGE_NESTED = 3,
	MESSAGE_ENUM = 4,
	MESSAGE_EXTENSION = 6,
	MESSAGE_OPTIONS = 7,
	MESSAGE_ONEOF = 8,
	MESSAGE_RESERVED = 9,
	MESSAGE_RESERVED_NAME = 10,
	MESSAGE_OPTIONS_MAP_ENTRY = 7,
	MESSAGE_OPTIONS_FEATURES = 12,

	FIELD_EXTENDEE = 2,
	FIELD_NUMBER = 3,
	FIELD_LABEL = 4,
	FIELD_TYPE = 5,
	FIELD_TYPE_NAME = 6,
	FIELD_DEFAULT = 7,
	FIELD_OPTIONS = 8,
	FIELD_ONEOF = 9,
	FIELD_PROTO3_OPTIONAL = 17,
	FIELD_OPTIONS_FEATURES = 21,

	ENUM_VALUE = 2,
	ENUM_OPTIONS = 3,
	ENUM_RESERVED = 4,
	ENUM_RESERVED_NAME = 5,
	ENUM_OPTIONS_FEATURES = 7,
	VALUE_NUMBER = 2,

	RANGE_START = 1,
	RANGE_END = 2,

	FEATURE_PRESENCE = 1,
	FEATURE_ENUM_TYPE = 2,
	FEATURE_MESSAGE_ENCODING = 5
};

/* The values of the features enum_type and message_encoding that are not the default. */
#define CLOSED 2
#define DELIMITED 2

/* A field of an encoded message.  It also serves as the iterator over those. */
typedef struct Item
{
	EtlInput in;
	int number;
	WireType wire_type;
	int32 value;
	EtlRegion bytes;
} Item;

/* Where definitions stand. */
typedef struct Scope
{
	EtlProtoSet *set;
	const char *name;
	EtlProtoFeatures features;
	int depth;
} Scope;

/* Reads the next field into the iterator.  Returns false at the message's end. */
static bool
next_item(Item *item)
{
	uint64 tag;

	CHECK_FOR_INTERRUPTS();
	if (etl_input_left(&item->in) == 0)
		return false;
	tag = etl_input_varint(&item->in, PG_UINT32_MAX);
	item->number = (int) (tag >> 3);
	item->wire_type = tag & 7;
	if (item->wire_type == WIRE_VARINT)
		item->value = (int32) etl_input_varint(&item->in, PG_UINT64_MAX);
	else if (item->wire_type == WIRE_BYTES)
		item->bytes = etl_input_take(&item->in, (int64) etl_input_varint(&item->in, PG_INT32_MAX));
	else if (item->wire_type == WIRE_FIXED64 || item->wire_type == WIRE_FIXED32)
		etl_input_take(&item->in, item->wire_type == WIRE_FIXED64 ? 8 : 4);
	else
		etl_input_error(&item->in, "a field has an unknown wire type");
	return true;
}

static int32
number_in(const Item *item)
{
	if (item->wire_type != WIRE_VARINT)
		etl_input_error(&item->in, "expected a number");
	return item->value;
}

static const EtlRegion *
bytes_in(const Item *item)
{
	if (item->wire_type != WIRE_BYTES)
		etl_input_error(&item->in, "expected a string or a message");
	return &item->bytes;
}

/* Returns an iterator over the fields of the message that an item holds. */
static Item
items_in(const Item *item)
{
	return (Item){{*bytes_in(item)}};
}

/* Returns the last string of this number in a message, or NULL. */
static const char *
find_text(const Item *message, int number)
{
	EtlRegion found = {0};

	for (Item item = items_in(message); next_item(&item);)
		found = item.number == number ? *bytes_in(&item) : found;
	return found.what != NULL ? etl_region_text(&found) : NULL;
}

/* Returns the last integer of this number in a message, or "otherwise". */
static int32
find_number(const Item *message, int number, int32 otherwise)
{
	for (Item item = items_in(message); next_item(&item);)
		otherwise = item.number == number ? number_in(&item) : otherwise;
	return otherwise;
}

static const char *
checked_name(const Item *at, const char *name)
{
	if (name == NULL || *name == '\0')
		etl_region_error(&at->bytes, 0, "a definition has no name");
	if (strlen(name) > MAX_NAME_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a name in a " ETL_DESCRIPTOR_SET " is longer than %d bytes", MAX_NAME_BYTES));
	return name;
}

static const char *
name_of(const Item *descriptor)
{
	return checked_name(descriptor, find_text(descriptor, ANY_NAME));
}

static const char *
qualified(const Scope *scope, const Item *at, const char *name)
{
	return checked_name(at, *scope->name != '\0' ? psprintf("%s.%s", scope->name, name) : name);
}

/* Counts one more definition or reservation, each of which takes far more memory than input. */
static void
count_definition(const Scope *scope)
{
	if (++scope->set->nmembers > MAX_DEFINITIONS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg(ETL_DESCRIPTOR_SET " has more than %d definitions", MAX_DEFINITIONS));
}

/* Returns the inherited features, with those that a descriptor's options set in their place. */
static EtlProtoFeatures
features_of(const Item *descriptor, int options, int features, EtlProtoFeatures result)
{
	for (Item item = items_in(descriptor); next_item(&item);)
	{
		if (item.number != options)
			continue;
		for (Item option = items_in(&item); next_item(&option);)
		{
			if (option.number != features)
				continue;
			result.presence = find_number(&option, FEATURE_PRESENCE, result.presence);
			result.enums_are_closed =
				find_number(&option, FEATURE_ENUM_TYPE, result.enums_are_closed * CLOSED) == CLOSED;
			result.messages_are_delimited =
				find_number(&option, FEATURE_MESSAGE_ENCODING,
							result.messages_are_delimited * DELIMITED) == DELIMITED;
		}
	}
	return result;
}

static EtlProtoMember *
read_field(const Scope *scope, const Item *item, const List *oneofs)
{
	EtlProtoMember *field = palloc(sizeof(EtlProtoMember));
	int32 oneof = find_number(item, FIELD_ONEOF, -1);

	count_definition(scope);
	*field = (EtlProtoMember){
		.name = name_of(item),
		.scope = scope->name,
		.number = find_number(item, FIELD_NUMBER, 0),
		.label = find_number(item, FIELD_LABEL, 0),
		.type = find_number(item, FIELD_TYPE, 0),
		.type_name = find_text(item, FIELD_TYPE_NAME),
		.default_value = find_text(item, FIELD_DEFAULT),
		.features = features_of(item, FIELD_OPTIONS, FIELD_OPTIONS_FEATURES, scope->features)};
	if (field->number < 1 || field->number > MAX_FIELD_NUMBER || field->type < 0 ||
		field->type > ETL_PROTO_LAST_TYPE || oneof < -1 || oneof >= list_length(oneofs))
		etl_region_error(&item->bytes, 0, "a field's number, type or oneof is out of range");
	if (field->type_name != NULL)
		checked_name(item, field->type_name);
	if (field->features.presence == ETL_PROTO_LEGACY_REQUIRED && field->label != ETL_PROTO_REPEATED)
		field->label = ETL_PROTO_REQUIRED;
	if (oneof >= 0)
		field->features.presence = ETL_PROTO_EXPLICIT;
	if (oneof >= 0 && oneofs != NIL && find_number(item, FIELD_PROTO3_OPTIONAL, 0) == 0)
		field->oneof = list_nth(oneofs, oneof);
	return field;
}

static void
read_extension(const Scope *scope, const Item *item)
{
	EtlProtoMember *field = read_field(scope, item, NIL);

	field->name = qualified(scope, item, field->name);
	field->extendee = checked_name(item, find_text(item, FIELD_EXTENDEE));
	field->features.presence = ETL_PROTO_EXPLICIT;
	scope->set->extensions = lappend(scope->set->extensions, field);
}

static int
compare_ranges(const ListCell *a, const ListCell *b)
{
	int64 x = *(int64 *) lfirst(a);
	int64 y = *(int64 *) lfirst(b);

	return (x > y) - (x < y);
}

/* Returns ranges, each an array of its first and last number, as text: in order, and merged. */
static const char *
ranges_text(List *ranges)
{
	List *texts = NIL;

	list_sort(ranges, compare_ranges);
	for (int i = 0; i < list_length(ranges);)
	{
		int64 *merged = list_nth(ranges, i++);

		for (; i < list_length(ranges) && *(int64 *) list_nth(ranges, i) <= merged[1] + 1; i++)
			merged[1] = Max(merged[1], ((int64 *) list_nth(ranges, i))[1]);
		texts = lappend(texts, psprintf(INT64_FORMAT ":" INT64_FORMAT, merged[0], merged[1]));
	}
	return texts != NIL ? etl_join(texts, " ") : NULL;
}

/* Reads what a type reserves.  An enum's range includes its end, and a message's does not. */
static void
read_reservations(const Scope *scope, EtlProtoType *type, const Item *descriptor)
{
	List *ranges = NIL;
	List *names = NIL;

	for (Item item = items_in(descriptor); next_item(&item);)
	{
		if (item.number == (type->is_enum ? ENUM_RESERVED : MESSAGE_RESERVED))
		{
			int64 *range = palloc(2 * sizeof(int64));

			range[0] = find_number(&item, RANGE_START, 0);
			range[1] = (int64) find_number(&item, RANGE_END, 0) - (type->is_enum ? 0 : 1);
			ranges = lappend(ranges, range);
		}
		else if (item.number == (type->is_enum ? ENUM_RESERVED_NAME : MESSAGE_RESERVED_NAME))
			names = etl_append_text(names, etl_region_text(bytes_in(&item)));
		else
			continue;
		count_definition(scope);
	}
	type->reserved = ranges_text(ranges);
	type->reserved_names = names != NIL ? etl_join(etl_sorted_set(names), " ") : NULL;
}

/* Makes a type without members.  Joined sets repeat files, so the first of a name is the one used.
 */
static EtlProtoType *
define_type(const Scope *scope, const Item *descriptor, bool is_enum)
{
	EtlProtoType *type = palloc0(sizeof(EtlProtoType));
	void **slot;

	count_definition(scope);
	type->name = name_of(descriptor);
	type->full_name = qualified(scope, descriptor, type->name);
	type->is_enum = is_enum;
	type->features =
		features_of(descriptor, is_enum ? ENUM_OPTIONS : MESSAGE_OPTIONS,
					is_enum ? ENUM_OPTIONS_FEATURES : MESSAGE_OPTIONS_FEATURES, scope->features);
	read_reservations(scope, type, descriptor);
	slot = etl_map_slot(scope->set->by_full_name, type->full_name);
	if (*slot == NULL)
		scope->set->types = lappend(scope->set->types, *slot = type);
	return type;
}

static void
read_enum(const Scope *scope, const Item *descriptor)
{
	EtlProtoType *type = define_type(scope, descriptor, true);

	for (Item item = items_in(descriptor); next_item(&item);)
	{
		EtlProtoMember *value;

		if (item.number != ENUM_VALUE)
			continue;
		count_definition(scope);
		value = palloc(sizeof(EtlProtoMember));
		*value = (EtlProtoMember){name_of(&item), .number = find_number(&item, VALUE_NUMBER, 0)};
		type->members = lappend(type->members, value);
	}
	if (type->members == NIL)
		etl_region_error(&descriptor->bytes, 0, "an enum has no value");
}

/* Reads a message and the types in it, and returns the one that has its name in the set. */
static EtlProtoType *
read_message(const Scope *outer, const Item *descriptor)
{
	EtlProtoType *type = define_type(outer, descriptor, false);
	Scope scope = {outer->set, type->full_name, type->features, outer->depth + 1};
	List *oneofs = NIL;

	check_stack_depth();
	if (scope.depth > ETL_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("messages are nested more than %d levels deep", ETL_MAX_DEPTH));
	for (Item item = items_in(descriptor); next_item(&item);)
	{
		if (item.number == MESSAGE_ONEOF)
		{
			count_definition(&scope);
			oneofs = etl_append_text(oneofs, name_of(&item));
		}
		else if (item.number == MESSAGE_OPTIONS)
			type->is_map_entry = find_number(&item, MESSAGE_OPTIONS_MAP_ENTRY, 0) != 0;
	}
	for (Item item = items_in(descriptor); next_item(&item);)
	{
		if (item.number == MESSAGE_FIELD)
			type->members = lappend(type->members, read_field(&scope, &item, oneofs));
		else if (item.number == MESSAGE_NESTED)
			read_message(&scope, &item);
		else if (item.number == MESSAGE_ENUM)
			read_enum(&scope, &item);
		else if (item.number == MESSAGE_EXTENSION)
			read_extension(&scope, &item);
	}
	return etl_map_get(scope.set->by_full_name, type->full_name);
}

static void
read_file(EtlProtoSet *set, const Item *file)
{
	const char *package = find_text(file, FILE_PACKAGE);
	const char *syntax = find_text(file, FILE_SYNTAX);
	bool is_proto3 = etl_same_text(syntax, "proto3");
	EtlProtoFeatures features = {is_proto3 ? ETL_PROTO_IMPLICIT : ETL_PROTO_EXPLICIT,
								 !is_proto3 && !etl_same_text(syntax, "editions")};
	Scope scope = {set, package != NULL && *package != '\0' ? checked_name(file, package) : "",
				   features_of(file, FILE_OPTIONS, FILE_OPTIONS_FEATURES, features)};

	set->top_messages = NIL;
	for (Item item = items_in(file); next_item(&item);)
	{
		if (item.number == FILE_MESSAGE)
			set->top_messages = lappend(set->top_messages, read_message(&scope, &item));
		else if (item.number == FILE_ENUM)
			read_enum(&scope, &item);
		else if (item.number == FILE_EXTENSION)
			read_extension(&scope, &item);
	}
}

/* Returns the messages, enums and extensions of all the files in a descriptor set. */
EtlProtoSet
etl_protobuf_read_descriptors(EtlBytes document)
{
	EtlProtoSet set = {etl_map_create(64)};

	if (document.length == 0 || document.data[0] != (SET_FILE << 3 | WIRE_BYTES))
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT), errmsg("protobuf document is no descriptor set"),
				errhint("Make one of a .proto file with protoc --include_imports "
						"--descriptor_set_out, and pass it as bytea."));
	for (Item item = {{{ETL_DESCRIPTOR_SET, document}}}; next_item(&item);)
	{
		if (item.number == SET_FILE)
			read_file(&set, &item);
	}
	return set;
}
