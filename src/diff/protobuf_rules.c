/*
 * What a Protobuf reader makes of another schema's data, by the wire format.
 *
 * Fields are found by number.  The physical type is a scalar's word, "repeated", "map", or one of
 * "enum", "message" and "group" with a full name.  Shapes can be written by hand, so any detail may
 * be missing.
 */
#include "postgres.h"

#include "diff/lattice.h"
#include "diff/resolve.h"
#include "miscadmin.h"
#include "model/format_details.h"
#include "utils/formatting.h"

/* For each type, the others that read all of its values as they were meant. */
static const char *const widenings[][2] = {{"bool", " int32 uint32 int64 uint64 "},
										   {"int32", " int64 "},
										   {"uint32", " int64 uint64 "},
										   {"sint32", " sint64 "},
										   {"enum", " int32 int64 "},
										   {"string", " bytes "}};

/* The numbers that a message or an enum reserves. */
typedef struct Ranges
{
	int count;
	long (*bounds)[2];
} Ranges;

static void resolve_value(EtlResolution *state, const EtlField *written, const EtlField *read);

static const char *
detail_or_empty(const EtlField *field, const char *key)
{
	const char *value = etl_field_detail(field, key);

	return value != NULL ? value : "";
}

static const char *
physical_type(const EtlField *field)
{
	return field->physical_type != NULL ? field->physical_type : "";
}

static const char *
wire_word(const EtlField *field)
{
	return pnstrdup(physical_type(field), strcspn(physical_type(field), " "));
}

/* Returns the full name of a message or an enum, and "" for any other type. */
static const char *
full_name(const EtlField *field)
{
	const char *blank = strchr(physical_type(field), ' ');

	if (field->parent == NULL)
		return detail_or_empty(field, ETL_PROTOBUF_NAME);
	return blank != NULL ? blank + 1 : "";
}

static const char *
short_name(const EtlField *field)
{
	const char *dot = strrchr(full_name(field), '.');

	return dot != NULL ? dot + 1 : full_name(field);
}

static bool
is_message(const EtlField *field)
{
	return field->type.kind == ETL_TYPE_STRUCT || field->type.kind == ETL_TYPE_REFERENCE;
}

/* Returns the enclosing message that a reference stands for, and any other field itself. */
static const EtlField *
definition_of(const EtlField *field)
{
	const EtlField *above = field;

	if (field->type.kind != ETL_TYPE_REFERENCE)
		return field;
	while (above->parent != NULL &&
		   (above->type.kind != ETL_TYPE_STRUCT || strcmp(full_name(above), full_name(field)) != 0))
		above = above->parent;
	return above;
}

/* Returns a field's number; or its name, for one that stands for a message of a whole file. */
static const char *
key_of(const EtlField *field)
{
	const char *number = etl_field_detail(field, ETL_PROTOBUF_NUMBER);

	return number != NULL ? number : field->name;
}

/* Returns whether a field of a Protobuf message is required.  Any other has a default, or is null.
 */
bool
etl_protobuf_is_required(const EtlField *field)
{
	return field->nullability == ETL_NOT_NULL && field->expression == NULL;
}

/* Adds a problem with a change of its own, since the general diff shows none for it. */
static void
add_change(EtlResolution *state, EtlProblemKind kind, const EtlField *written, const EtlField *read,
		   EtlChangeKind change_kind, const char *before, const char *after, const char *sentence)
{
	EtlReadProblem *problem = etl_add_read_problem(state, kind, written, read, sentence);

	problem->change = etl_change_create(
		change_kind, *problem->written_path != '\0' ? problem->written_path : NULL,
		before != NULL ? etl_side_from_spelling(change_kind, before) : NULL,
		after != NULL ? etl_side_from_spelling(change_kind, after) : NULL);
}

static Ranges
reserved_by(const EtlField *type)
{
	char *text = unconstify(char *, detail_or_empty(type, ETL_PROTOBUF_RESERVED));
	Ranges ranges = {0, palloc((strlen(text) / 2 + 1) * sizeof(long[2]))};

	for (char *end; *text != '\0'; ranges.count++)
	{
		ranges.bounds[ranges.count][0] = strtol(text, &end, 10);
		if (end == text || *end != ':')
			break;
		ranges.bounds[ranges.count][1] = strtol(end + 1, &text, 10);
	}
	return ranges;
}

static bool
ranges_cover(const Ranges *ranges, long first, long last)
{
	int low = 0;
	int high = ranges->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (ranges->bounds[middle][1] < first)
			low = middle + 1;
		else
			high = middle;
	}
	return low < ranges->count && ranges->bounds[low][0] <= first && ranges->bounds[low][1] >= last;
}

static bool
is_reserved(const Ranges *ranges, const char *number)
{
	return isdigit((unsigned char) number[*number == '-']) &&
		   ranges_cover(ranges, strtol(number, NULL, 10), strtol(number, NULL, 10));
}

static List *
words_of(const EtlField *field, const char *key)
{
	List *words = NIL;

	for (const char *at = detail_or_empty(field, key); *(at += strspn(at, " ")) != '\0';
		 at += strcspn(at, " "))
		words = lappend(words, pnstrdup(at, strcspn(at, " ")));
	return words;
}

/* Notes the numbers and names that the older type reserved, and the newer one does not. */
static void
compare_reservations(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	Ranges before = reserved_by(written);
	Ranges after = reserved_by(read);
	List *freed = etl_labels_outside(words_of(written, ETL_PROTOBUF_RESERVED_NAMES),
									 words_of(read, ETL_PROTOBUF_RESERVED_NAMES));

	for (int i = 0; i < before.count; i++)
	{
		const long *range = before.bounds[i];

		if (!ranges_cover(&after, range[0], range[1]))
			freed =
				lappend(freed, range[0] == range[1] ? psprintf("%ld", range[0])
													: psprintf("%ld to %ld", range[0], range[1]));
	}
	if (freed != NIL)
		add_change(state, ETL_DATA_AT_RISK, written, read, ETL_CONSTRAINT_REMOVED,
				   psprintf("reserved %s", etl_join(freed, ", ")), NULL,
				   "Nothing keeps these from being used again with another meaning.");
}

static void
add_reuse(EtlResolution *state, const EtlField *written, const EtlField *read, const char *number)
{
	etl_add_read_problem(
		state, ETL_DATA_MISREAD, written, read,
		psprintf("The number %s was reserved, so old data may give it another meaning.", number))
		->needs_older_writer = true;
}

static void
resolve_enum(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	List *old_numbers = words_of(written, ETL_PROTOBUF_ENUM_NUMBERS);
	List *new_numbers = words_of(read, ETL_PROTOBUF_ENUM_NUMBERS);
	EtlMap *known = etl_map_create(list_length(new_numbers));
	EtlMap *by_label = etl_map_create(list_length(new_numbers));
	Ranges was_reserved = reserved_by(written);
	Ranges reserved = reserved_by(read);
	bool is_closed = etl_field_detail(read, ETL_PROTOBUF_CLOSED) != NULL;
	ListCell *label;
	ListCell *cell;

	forboth(label, read->type.labels, cell, new_numbers)
	{
		*etl_map_slot(by_label, lfirst(label)) = lfirst(cell);
		if (etl_map_add(known, lfirst(cell)) && is_reserved(&was_reserved, lfirst(cell)))
			add_reuse(state, written, read, lfirst(cell));
	}
	forboth(label, written->type.labels, cell, old_numbers)
	{
		const char *number = lfirst(cell);
		const char *moved = etl_map_get(by_label, lfirst(label));

		if (moved != NULL && strcmp(moved, number) != 0)
			etl_add_read_problem(state, ETL_DATA_MISREAD, written, read,
								 psprintf("%s is %s in the data, and %s to the reader.",
										  (char *) lfirst(label), number, moved));

		/* An open enum keeps a number that it does not know, so it may be added to. */
		else if (etl_map_get(known, number) == NULL &&
				 (is_closed || !is_reserved(&reserved, number)))
			etl_add_read_problem(
				state, ETL_DATA_REFUSED, written, read,
				psprintf("The data can have %s = %s, which the reader does not know.",
						 (char *) lfirst(label), number))
				->needs_older_writer = !is_closed;
	}
	compare_reservations(state, written, read);
}

static const char *
oneof_text(const char *name)
{
	return name != NULL ? psprintf("oneof %s", name) : NULL;
}

/* Checks a field's oneof.  "firsts" maps each oneof of the reader to its first field in the data.
 */
static void
compare_oneofs(EtlResolution *state, const EtlField *written, const EtlField *read, EtlMap *firsts)
{
	const char *from = etl_field_detail(written, ETL_PROTOBUF_ONEOF);
	const char *to = etl_field_detail(read, ETL_PROTOBUF_ONEOF);
	EtlChangeKind kind = from == NULL ? ETL_CONSTRAINT_ADDED
						 : to == NULL ? ETL_CONSTRAINT_REMOVED
									  : ETL_CONSTRAINT_CHANGED;
	const EtlField *first = to != NULL ? etl_map_get(firsts, to) : NULL;

	if (to != NULL && first == NULL)
		*etl_map_slot(firsts, to) = unconstify(EtlField *, written);
	if (first != NULL &&
		(from == NULL || !etl_same_text(from, etl_field_detail(first, ETL_PROTOBUF_ONEOF))))
		add_change(state, ETL_DATA_MISREAD, written, read, kind, oneof_text(from), oneof_text(to),
				   psprintf("The data can also have %s, and the reader keeps only one of them.",
							etl_field_path(first)));
	else if (!etl_same_text(from, to))
		add_change(
			state, ETL_DATA_AT_RISK, written, read, kind, oneof_text(from), oneof_text(to),
			"A reader keeps only one field of a oneof, so old and new may keep different ones.");
}

static void
resolve_field(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	int problems = list_length(state->problems);
	EtlReadProblem *problem;

	resolve_value(state, written, read);
	if (list_length(state->problems) > problems && written->type.kind != read->type.kind)
		return;
	if (etl_protobuf_is_required(written) || etl_protobuf_is_required(read) ||
		etl_same_text(etl_field_detail(written, ETL_PROTOBUF_DEFAULT),
					  etl_field_detail(read, ETL_PROTOBUF_DEFAULT)))
		return;
	problem =
		etl_add_read_problem(state, ETL_DATA_MISREAD, written, read,
							 "Where the data lacks this field, the reader takes another value "
							 "than the writer meant.");
	problem->change = etl_change_create(ETL_DEFAULT_CHANGED, problem->written_path,
										etl_value_of_expression(written->expression),
										etl_value_of_expression(read->expression));
}

static void
resolve_message(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	EtlMap *by_number = etl_map_create(list_length(written->children));
	EtlMap *by_name = etl_map_create(list_length(written->children));
	EtlMap *firsts = etl_map_create(8);
	Ranges reserved = reserved_by(written);
	ListCell *cell;

	foreach(cell, written->children)
	{
		*etl_map_slot(by_number, key_of(lfirst(cell))) = lfirst(cell);
		*etl_map_slot(by_name, ((EtlField *) lfirst(cell))->name) = lfirst(cell);
	}
	foreach(cell, read->children)
	{
		const EtlField *field = lfirst(cell);
		const EtlField *source = etl_map_get(by_number, key_of(field));
		const EtlField *namesake = etl_map_get(by_name, field->name);

		if (namesake != NULL && namesake != source)
			etl_add_read_problem(state, ETL_DATA_MISREAD, namesake, field,
								 psprintf("It has the number %s in the data, and %s to the reader.",
										  key_of(namesake), key_of(field)));
		else if (source == NULL && is_reserved(&reserved, key_of(field)))
			add_reuse(state, NULL, field, key_of(field));
		if (etl_protobuf_is_required(field) &&
			(source == NULL || !etl_protobuf_is_required(source)))
			etl_add_read_problem(state, ETL_DATA_REFUSED, source, field,
								 "The data can lack this field, and the reader requires it.");
		if (source == NULL)
			continue;
		compare_oneofs(state, source, field, firsts);
		resolve_field(state, source, field);
	}
	compare_reservations(state, written, read);
}

static bool
is_widening(const char *from, const char *to)
{
	for (size_t i = 0; i < lengthof(widenings); i++)
	{
		if (strcmp(widenings[i][0], from) == 0)
			return strstr(widenings[i][1], psprintf(" %s ", to)) != NULL;
	}
	return false;
}

/* Returns the scalar that a wrapper such as Int32Value holds, and any other name as it is. */
static const char *
wrapped_word(const EtlField *field)
{
	const char *name = short_name(field);
	const char *end = strstr(name, "Value");

	return end != NULL ? asc_tolower(name, end - name) : name;
}

/* Returns whether the reader's type takes the written one, apart from what is inside them. */
static bool
types_match(const EtlField *written, const EtlField *read)
{
	const char *word = wire_word(written);

	if (strcmp(word, wire_word(read)) != 0)
		return is_widening(word, wire_word(read));
	if (strcmp(word, "message") != 0 && strcmp(word, "group") != 0)
		return written->type.kind == read->type.kind;
	if (is_message(written) || is_message(read))
		return is_message(written) && is_message(read);
	return strcmp(full_name(written), full_name(read)) == 0 ||
		   is_widening(wrapped_word(written), wrapped_word(read));
}

static void
compare_names(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	const char *from = full_name(written);
	const char *to = full_name(read);

	if (written->type.kind == ETL_TYPE_ENUM
			? read->type.kind == ETL_TYPE_ENUM && strcmp(short_name(written), short_name(read)) != 0
			: strcmp(from, to) != 0)
		add_change(state, ETL_DATA_AT_RISK, written, read, ETL_DEFINITION_CHANGED, from, to,
				   "The type has another name, which matters to generated code and inside an Any.");
}

static void
resolve_value(EtlResolution *state, const EtlField *written, const EtlField *read)
{
	ListCell *a;
	ListCell *b;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!types_match(written, read))
	{
		etl_add_read_problem(state, ETL_DATA_MISREAD, written, read,
							 psprintf("The data has %s, and the reader takes %s.",
									  physical_type(written), physical_type(read)));
		return;
	}
	compare_names(state, written, read);
	if (is_message(written) && is_message(read))
	{
		if (etl_reach_pair(state, definition_of(written), definition_of(read)))
			resolve_message(state, definition_of(written), definition_of(read));
	}
	else if (written->type.kind == ETL_TYPE_ENUM && read->type.kind == ETL_TYPE_ENUM)
		resolve_enum(state, written, read);
	else
	{
		forboth(a, written->children, b, read->children)
			resolve_value(state, lfirst(a), lfirst(b));
	}
}

/* Adds the problems that a reader with one Protobuf schema has with the data of another. */
void
etl_resolve_protobuf(EtlResolution *state, const EtlShape *written, const EtlShape *read)
{
	resolve_value(state, &written->root, &read->root);
}
