/*
 * The reader of the format "protobuf": one message of a descriptor set.
 *
 * A message is expanded at each use, under a budget.  A use inside its own definition becomes a
 * reference type.  What the wire rules need is kept in physical types and in details.
 */
#include "postgres.h"

#include "formats/budget.h"
#include "formats/formats.h"
#include "formats/protobuf.h"
#include "formats/schema_parts.h"
#include "miscadmin.h"
#include "model/format_details.h"

/* The object that asks for every message of the file, each as a field. */
#define EVERY_MESSAGE "*"

/* Numbers compare only among the fields of one message, so their container is not 0. */
#define SIBLINGS 1

/* The state of reading one document. */
typedef struct Protobuf
{
	EtlProtoSet set;
	EtlShape *shape;
	EtlBudget budget;
} Protobuf;

/* The place that the budget's error names. */
static const EtlJson whole_set = {.key = ETL_DESCRIPTOR_SET};

/* By the numbers of FieldDescriptorProto.Type. */
static const EtlNamedType scalars[ETL_PROTO_LAST_TYPE + 1] = {
	[1] = {"double", ETL_TYPE_FLOAT, 64},
	{"float", ETL_TYPE_FLOAT, 32},
	{"int64", ETL_TYPE_INT, 64},
	{"uint64", ETL_TYPE_UINT, 64},
	{"int32", ETL_TYPE_INT, 32},
	{"fixed64", ETL_TYPE_UINT, 64},
	{"fixed32", ETL_TYPE_UINT, 32},
	{"bool", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
	{"string", ETL_TYPE_STRING, ETL_UNBOUNDED},
	[12] = {"bytes", ETL_TYPE_BINARY, ETL_UNBOUNDED},
	{"uint32", ETL_TYPE_UINT, 32},
	[15] = {"sfixed32", ETL_TYPE_INT, 32},
	{"sfixed64", ETL_TYPE_INT, 64},
	{"sint32", ETL_TYPE_INT, 32},
	{"sint64", ETL_TYPE_INT, 64}};

/* The messages of the package google.protobuf that stand for one value. */
static const EtlNamedType well_known[] = {{"Timestamp", ETL_TYPE_TIMESTAMPTZ, 9},
										  {"Duration", ETL_TYPE_INTERVAL, 9},
										  {"Struct", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {"Value", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {"ListValue", ETL_TYPE_JSON, ETL_UNBOUNDED},
										  {"DoubleValue", ETL_TYPE_FLOAT, 64},
										  {"FloatValue", ETL_TYPE_FLOAT, 32},
										  {"Int64Value", ETL_TYPE_INT, 64},
										  {"UInt64Value", ETL_TYPE_UINT, 64},
										  {"Int32Value", ETL_TYPE_INT, 32},
										  {"UInt32Value", ETL_TYPE_UINT, 32},
										  {"BoolValue", ETL_TYPE_BOOLEAN, ETL_UNBOUNDED},
										  {"StringValue", ETL_TYPE_STRING, ETL_UNBOUNDED},
										  {"BytesValue", ETL_TYPE_BINARY, ETL_UNBOUNDED},
										  {NULL}};

static void read_message(Protobuf *state, EtlField *field, EtlProtoType *message);

/* Returns the type that a name means in a scope, or NULL.  The innermost scope is tried first. */
static EtlProtoType *
find_type(const EtlProtoSet *set, const char *scope, const char *name)
{
	char *prefix;

	if (name == NULL || *name == '.')
		return name != NULL ? etl_map_get(set->by_full_name, name + 1) : NULL;
	for (prefix = psprintf(".%s", scope); *prefix != '\0'; *strrchr(prefix, '.') = '\0')
	{
		char *full_name = psprintf("%s.%s", prefix + 1, name);
		EtlProtoType *type = etl_map_get(set->by_full_name, full_name);

		pfree(full_name);
		if (type != NULL)
			break;
	}
	name = *prefix != '\0' ? psprintf("%s.%s", prefix + 1, name) : name;
	pfree(prefix);
	return etl_map_get(set->by_full_name, name);
}

static void
keep_reservations(EtlField *field, const EtlProtoType *type)
{
	etl_field_set_detail(field, ETL_PROTOBUF_RESERVED, type->reserved);
	etl_field_set_detail(field, ETL_PROTOBUF_RESERVED_NAMES, type->reserved_names);
}

static int
compare_values(const ListCell *a, const ListCell *b)
{
	const EtlProtoMember *x = lfirst(a);
	const EtlProtoMember *y = lfirst(b);

	CHECK_FOR_INTERRUPTS();
	return x->number != y->number ? (x->number > y->number ? 1 : -1) : strcmp(x->name, y->name);
}

/* Makes the field an enum, whose labels are in the order of their numbers. */
static void
read_enum(EtlField *field, const EtlProtoType *type)
{
	List *values = list_copy(type->members);
	StringInfoData numbers;
	ListCell *cell;

	list_sort(values, compare_values);
	initStringInfo(&numbers);
	field->type = etl_type(ETL_TYPE_ENUM);
	field->physical_type = psprintf("enum %s", type->full_name);
	foreach(cell, values)
	{
		const EtlProtoMember *value = lfirst(cell);

		field->type.labels = etl_append_text(field->type.labels, value->name);
		appendStringInfo(&numbers, numbers.len > 0 ? " %d" : "%d", value->number);
	}
	etl_field_set_detail(field, ETL_PROTOBUF_ENUM_NUMBERS, pstrdup(numbers.data));
	pfree(numbers.data);
	list_free(values);
	if (type->features.enums_are_closed)
		etl_field_set_detail(field, ETL_PROTOBUF_CLOSED, "true");
	keep_reservations(field, type);
}

/* Gives the field the type of one of a member's values.  "type" is what its type name means. */
static void
read_value(Protobuf *state, EtlField *field, const EtlProtoMember *member, EtlProtoType *type)
{
	const EtlNamedType *scalar = &scalars[member->type];
	const char *name = type != NULL ? type->full_name : member->type_name;
	const char *short_name;

	if (scalar->name != NULL)
	{
		field->type = etl_type_sized(scalar->kind, scalar->size);
		field->physical_type = scalar->name;
		return;
	}
	if (name == NULL)
		etl_field_error(ETL_DESCRIPTOR_SET, field, "it has no type");
	name += *name == '.';
	short_name = etl_after_prefix(name, "google.protobuf.");
	field->physical_type = psprintf(
		member->type == ETL_PROTO_GROUP || member->features.messages_are_delimited ? "group %s"
																				   : "message %s",
		name);
	if (short_name != NULL && etl_find_named_type(well_known, short_name, &field->type) != NULL)
		return;
	if (type == NULL)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg(ETL_DESCRIPTOR_SET " lacks the type \"%s\" of field %s", name,
					   etl_field_path(field)),
				errhint("Run protoc with --include_imports."));
	if (type->is_enum)
		read_enum(field, type);
	else if (type->is_open)
		field->type = etl_type_named(ETL_TYPE_REFERENCE, type->name);
	else
		read_message(state, field, type);
}

/* Adds an element, a key or a value to a list or a map. */
static void
read_part(Protobuf *state, EtlField *parent, const EtlProtoMember *member)
{
	EtlField *field = etl_add_stated_field(state->shape, parent, NULL, false);

	read_value(state, field, member, find_type(&state->set, member->scope, member->type_name));
	etl_budget_charge_field(&state->budget, &whole_set, field);
}

static void
read_repeated(Protobuf *state, EtlField *field, const EtlProtoMember *member,
			  const EtlProtoType *type)
{
	bool is_map = type != NULL && type->is_map_entry && list_length(type->members) == 2;
	ListCell *cell;

	field->type = etl_type(is_map ? ETL_TYPE_MAP : ETL_TYPE_LIST);
	field->physical_type = is_map ? "map" : "repeated";
	field->expression = etl_constant("{}", true);
	if (!is_map)
	{
		read_part(state, field, member);
		return;
	}
	foreach(cell, type->members)
	{
		EtlProtoMember part = *(EtlProtoMember *) lfirst(cell);

		/* No feature changes how a map is written. */
		part.features.messages_are_delimited = false;
		read_part(state, field, &part);
	}
}

/* Returns the value that a field of an enum has when it is absent. */
static const EtlProtoMember *
default_of_enum(const EtlField *field, const EtlProtoMember *member, const EtlProtoType *type)
{
	ListCell *cell;

	foreach(cell, type->members)
	{
		const EtlProtoMember *value = lfirst(cell);

		if (member->default_value == NULL || strcmp(value->name, member->default_value) == 0)
			return value;
	}
	etl_field_error(ETL_DESCRIPTOR_SET, field, "its default is no value of its enum");
}

/*
 * Gives a scalar or an enum its default.  One with implicit presence is never null: absent, it is
 * zero.  "type" is NULL for a scalar.
 */
static void
read_default(EtlField *field, const EtlProtoMember *member, const EtlProtoType *type)
{
	EtlTypeKind kind = field->type.kind;
	bool is_text = kind == ETL_TYPE_STRING || kind == ETL_TYPE_BINARY;
	const char *zero = is_text ? "" : kind == ETL_TYPE_BOOLEAN ? "false" : "0";
	const char *shown = member->default_value != NULL ? member->default_value : zero;
	const char *on_wire = kind == ETL_TYPE_BOOLEAN && strcmp(shown, "true") == 0 ? "1" : shown;

	if (type != NULL)
	{
		const EtlProtoMember *value = default_of_enum(field, member, type);

		shown = value->name;
		on_wire = psprintf("%d", value->number);
	}
	if (strcmp(on_wire, zero) != 0)
		etl_field_set_detail(field, ETL_PROTOBUF_DEFAULT, on_wire);
	if (member->features.presence == ETL_PROTO_IMPLICIT)
		field->nullability = ETL_NOT_NULL;
	if (member->default_value != NULL || field->nullability == ETL_NOT_NULL)
		field->expression = etl_constant(shown, is_text || type != NULL);
}

static void
read_field(Protobuf *state, EtlField *parent, const EtlProtoMember *member)
{
	bool is_required = member->label == ETL_PROTO_REQUIRED;
	bool is_repeated = member->label == ETL_PROTO_REPEATED;
	EtlField *field =
		etl_add_stated_field(state->shape, parent, member->name, !is_required && !is_repeated);
	EtlProtoType *type = scalars[member->type].name == NULL
							 ? find_type(&state->set, member->scope, member->type_name)
							 : NULL;

	field->source_container = SIBLINGS;
	field->source_id = member->number;
	etl_field_set_detail(field, ETL_PROTOBUF_NUMBER, psprintf("%d", member->number));
	etl_field_set_detail(field, ETL_PROTOBUF_ONEOF, member->oneof);
	if (is_repeated)
		read_repeated(state, field, member, type);
	else
		read_value(state, field, member, type);
	if (!is_required && !is_repeated &&
		(scalars[member->type].name != NULL || field->type.kind == ETL_TYPE_ENUM))
		read_default(field, member, type);
	etl_budget_charge_field(&state->budget, &whole_set, field);
}

/* Makes the field a struct of the message's fields. */
static void
read_message(Protobuf *state, EtlField *field, EtlProtoType *message)
{
	ListCell *cell;

	check_stack_depth();
	field->type = etl_type(ETL_TYPE_STRUCT);
	keep_reservations(field, message);
	message->is_open = true;
	foreach(cell, message->members)
		read_field(state, field, lfirst(cell));
	message->is_open = false;
}

/* Adds each extension to its message.  A set that repeats a file has its extensions twice. */
static void
attach_extensions(const EtlProtoSet *set)
{
	EtlMap *seen = etl_map_create(8);
	ListCell *cell;

	foreach(cell, set->extensions)
	{
		EtlProtoMember *extension = lfirst(cell);
		EtlProtoType *message = find_type(set, extension->scope, extension->extendee);

		CHECK_FOR_INTERRUPTS();
		if (message != NULL && !message->is_enum && etl_map_add(seen, extension->name))
			message->members = lappend(message->members, extension);
	}
}

/* Refuses a type in which two members have one name, or two fields one number. */
static void
check_members(const EtlProtoType *type)
{
	EtlMap *seen = etl_map_create(2 * list_length(type->members));
	ListCell *cell;

	foreach(cell, type->members)
	{
		const EtlProtoMember *member = lfirst(cell);

		if (!etl_map_add(seen, member->name) ||
			(!type->is_enum && !etl_map_add(seen, psprintf("%d", member->number))))
			ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
					errmsg("invalid " ETL_DESCRIPTOR_SET ": the name or number of \"%s\" stands "
						   "twice in \"%s\"",
						   member->name, type->full_name));
	}
}

/* Checks each type, and marks those that a message outside of them has a field of. */
static void
survey_types(const EtlProtoSet *set)
{
	ListCell *cell;
	ListCell *member_cell;

	foreach(cell, set->types)
	{
		const EtlProtoType *user = lfirst(cell);

		if (list_length(user->members) > 1)
			check_members(user);
		foreach(member_cell, user->members)
		{
			const EtlProtoMember *member = lfirst(member_cell);
			EtlProtoType *type = find_type(set, member->scope, member->type_name);
			const char *rest = type ? etl_after_prefix(user->full_name, type->full_name) : "";

			CHECK_FOR_INTERRUPTS();
			if (rest == NULL || (*rest != '\0' && *rest != '.'))
				type->is_used = true;
		}
	}
}

/*
 * Returns the message that the object names: by its full name, by a short name that only it has, or
 * by its place in the file.  Without an object, it is the file's one message that no other uses.
 */
static EtlProtoType *
pick_message(const EtlProtoSet *set, const EtlReading *reading)
{
	const char *object = reading->object;
	bool is_place = object != NULL && isdigit((unsigned char) *object);
	List *found = NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, object != NULL && !is_place ? set->types : set->top_messages)
	{
		EtlProtoType *type = lfirst(cell);

		if (type->is_enum || type->is_map_entry)
			continue;
		if (etl_same_text(type->full_name, object))
			return type;
		if (object == NULL ? !type->is_used
						   : strcmp(object, is_place ? psprintf("%d", foreach_current_index(cell))
													 : type->name) == 0)
			found = lappend(found, type);
		names = etl_append_text(names, type->full_name);
	}
	if (list_length(found) != 1)
		etl_reading_reject_object(reading, names);
	return linitial(found);
}

static void
read_every_message(Protobuf *state)
{
	EtlMap *seen = etl_map_create(8);
	ListCell *cell;

	etl_field_set_detail(&state->shape->root, ETL_PROTOBUF_NAME, "");
	foreach(cell, state->set.top_messages)
	{
		EtlProtoType *type = lfirst(cell);
		EtlProtoMember member = {.type = ETL_PROTO_MESSAGE};

		if (etl_map_add(seen, type->name))
			read_value(state,
					   etl_add_stated_field(state->shape, &state->shape->root, type->name, true),
					   &member, type);
	}
}

/* Reads a descriptor set, and adds one schema to the reading. */
void
etl_read_protobuf(EtlReading *reading)
{
	EtlParsedSchema *schema =
		etl_reading_add_schema(reading, NULL, ETL_ALL_FACETS & ~ETL_FACET(ETL_FACET_DEFAULTS));
	Protobuf state = {etl_protobuf_read_descriptors(reading->document), schema->shape,
					  etl_budget_for(reading)};
	EtlProtoType *message;

	attach_extensions(&state.set);
	survey_types(&state.set);

	/* On the wire a number is all that tells a field, whatever the message is called. */
	schema->shape->source_scope = etl_scope_of_table(ETL_DESCRIPTOR_SET);
	if (etl_same_text(reading->object, EVERY_MESSAGE))
	{
		read_every_message(&state);
		return;
	}
	message = pick_message(&state.set, reading);
	schema->name = schema->relation = message->name;
	etl_field_set_detail(&schema->shape->root, ETL_PROTOBUF_NAME, message->full_name);
	read_message(&state, &schema->shape->root, message);
}
