/*
 * Carrying a YAML document's comments over to the text of its edited tree.
 *
 * libyaml drops comments, but tells where each scalar is, and any "#" between
 * two scalars starts one.  A comment belongs to the first key or item on its
 * line, or else to the next one, and is lost only with that.
 */
#include "postgres.h"

#include <yaml.h>

#include "common/hashfn.h"
#include "formats/binary.h"
#include "formats/yaml.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "model/map.h"

/* Identifies a key or an item of the tree through any edits.  0 is none. */
typedef uint64 Owner;

/* A scalar, or the start of an item, in bytes. */
typedef struct Spot
{
	Owner owner;
	yaml_mark_t mark;
	size_t start, end;
	bool is_block; /* so its first line has room for a comment, and its last has none */
} Spot;

typedef struct Walker
{
	MemoryContextCallback callback;
	yaml_parser_t parser;
	yaml_event_t event;
	EtlBytes text;
	size_t characters, offset; /* one place, in libyaml's unit and in bytes */
	List *spots;
} Walker;

typedef struct Remarks
{
	List *above;
	List *beside;
} Remarks;

struct EtlYamlComments
{
	EtlMap *by_owner;
	List *unowned; /* so far; in the end, those that close the document */
};

static void
release_walker(void *argument)
{
	Walker *walker = argument;

	yaml_event_delete(&walker->event);
	yaml_parser_delete(&walker->parser);
}

/* The text is known to be valid. */
static yaml_event_type_t
advance(Walker *walker)
{
	CHECK_FOR_INTERRUPTS();
	yaml_event_delete(&walker->event);
	etl_check_allocated(yaml_parser_parse(&walker->parser, &walker->event));
	return walker->event.type;
}

static size_t
offset_of(Walker *walker, yaml_mark_t mark)
{
	for (; walker->characters < mark.index && walker->offset < walker->text.length;
		 walker->characters++)
		walker->offset += pg_utf_mblen((const unsigned char *) walker->text.data + walker->offset);
	return walker->offset;
}

static void
add_spot(Walker *walker, Owner owner)
{
	const yaml_event_t *event = &walker->event;
	bool is_scalar = event->type == YAML_SCALAR_EVENT;
	Spot *spot = palloc(sizeof(Spot));

	*spot = (Spot){owner, event->start_mark, offset_of(walker, event->start_mark)};
	spot->end = is_scalar ? offset_of(walker, event->end_mark) : spot->start;
	spot->is_block = is_scalar && (event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE ||
								   event->data.scalar.style == YAML_FOLDED_SCALAR_STYLE);
	walker->spots = lappend(walker->spots, spot);
}

/* The reference keeps a later value from getting the address of one that an edit removes. */
static Owner
owner_by_address(EtlJsonValue *value)
{
	if (value != NULL)
		etl_json_adopt(json_object_get(value), NULL, 0);
	return (uintptr_t) value;
}

static Owner
owner_by_text(const Walker *walker, Owner parent)
{
	return hash_bytes_extended(walker->event.data.scalar.value,
							   (int) walker->event.data.scalar.length, parent);
}

static void walk(Walker *walker, EtlJsonValue *value, Owner owner);

static void
walk_mapping(Walker *walker, EtlJsonValue *mapping)
{
	Owner parent = owner_by_address(mapping);

	while (advance(walker) != YAML_MAPPING_END_EVENT)
	{
		EtlJsonValue *member = NULL;
		bool is_in_tree = walker->event.type == YAML_SCALAR_EVENT &&
						  json_object_object_get_ex(
							  mapping, (const char *) walker->event.data.scalar.value, &member);
		Owner key = is_in_tree ? owner_by_text(walker, parent) : 0;

		add_spot(walker, key);
		advance(walker);
		walk(walker, member, key);
	}
}

/* A scalar is known by its text, so that it keeps its comment when its list is written anew. */
static void
walk_sequence(Walker *walker, EtlJsonValue *sequence, Owner parent)
{
	bool is_in_tree = json_object_is_type(sequence, json_type_array);

	for (size_t i = 0; advance(walker) != YAML_SEQUENCE_END_EVENT; i++)
	{
		EtlJsonValue *item = is_in_tree ? json_object_array_get_idx(sequence, i) : NULL;
		bool is_scalar = walker->event.type == YAML_SCALAR_EVENT;
		Owner owner =
			is_scalar && is_in_tree ? owner_by_text(walker, parent) : owner_by_address(item);

		add_spot(walker, owner);
		if (!is_scalar)
			walk(walker, item, owner);
	}
}

/* The value is NULL within what a merge key brings in. */
static void
walk(Walker *walker, EtlJsonValue *value, Owner owner)
{
	check_stack_depth();
	if (walker->event.type == YAML_MAPPING_START_EVENT)
		walk_mapping(walker, value);
	else if (walker->event.type == YAML_SEQUENCE_START_EVENT)
		walk_sequence(walker, value, owner);
	else if (walker->event.type == YAML_SCALAR_EVENT)
		add_spot(walker, 0);
}

/* In the order of the text, which ends with a spot of its own. */
static List *
find_spots(EtlBytes utf8, EtlJsonValue *tree)
{
	Walker *walker = palloc0(sizeof(Walker));

	walker->text = utf8;
	walker->offset = etl_byte_order_mark_length(utf8);
	walker->callback = (MemoryContextCallback){.func = release_walker, .arg = walker};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &walker->callback);
	etl_check_allocated(yaml_parser_initialize(&walker->parser));
	yaml_parser_set_input_string(&walker->parser, (const unsigned char *) utf8.data, utf8.length);
	while (advance(walker) != YAML_STREAM_END_EVENT)
		walk(walker, tree, 0);
	add_spot(walker, 0);
	release_walker(walker);
	return walker->spots;
}

/* libyaml also ends a line at U+0085, U+2028 and U+2029. */
static bool
ends_line(EtlBytes text, size_t at)
{
	EtlBytes rest = {text.data + at, text.length - at};

	return rest.length == 0 || *rest.data == '\n' || *rest.data == '\r' ||
		   (IS_HIGHBIT_SET(*rest.data) &&
			(etl_bytes_start_with(rest, "\xC2\x85") || etl_bytes_start_with(rest, "\xE2\x80\xA8") ||
			 etl_bytes_start_with(rest, "\xE2\x80\xA9")));
}

static size_t
end_of_line(EtlBytes text, size_t at)
{
	while (!ends_line(text, at))
		at++;
	return at;
}

static void **
slot_of(EtlYamlComments *comments, Owner owner)
{
	return etl_map_slot(comments->by_owner, psprintf(UINT64_FORMAT, owner));
}

static Remarks *
remarks_of(EtlYamlComments *comments, Owner owner)
{
	void **slot = slot_of(comments, owner);

	if (*slot == NULL)
		*slot = palloc0(sizeof(Remarks));
	return *slot;
}

/* Takes the comments in a stretch that has no scalar, and gives the owner of its last line. */
static Owner
collect(EtlYamlComments *comments, EtlBytes text, size_t at, size_t end, Owner line_owner)
{
	for (; at < end; at++)
	{
		if (text.data[at] == '#')
		{
			size_t length = end_of_line(text, at) - at;
			List **list =
				line_owner != 0 ? &remarks_of(comments, line_owner)->beside : &comments->unowned;

			CHECK_FOR_INTERRUPTS();
			*list = lappend(*list, pnstrdup(text.data + at, length));
			at += length;
		}
		if (ends_line(text, at))
			line_owner = 0;
	}
	return line_owner;
}

EtlYamlComments *
etl_yaml_comments(EtlBytes utf8, EtlJsonValue *tree)
{
	EtlYamlComments *comments;
	Owner line_owner = 0;
	size_t at = 0;
	ListCell *cell;

	if (etl_opens_as_json(utf8) || memchr(utf8.data, '#', utf8.length) == NULL)
		return NULL;
	comments = palloc0(sizeof(EtlYamlComments));
	comments->by_owner = etl_map_create(16);
	foreach(cell, find_spots(utf8, tree))
	{
		const Spot *spot = lfirst(cell);

		line_owner = collect(comments, utf8, at, spot->start, line_owner);
		if (spot->owner != 0 && comments->unowned != NIL)
		{
			Remarks *remarks = remarks_of(comments, spot->owner);

			remarks->above = list_concat(remarks->above, comments->unowned);
			comments->unowned = NIL;
		}
		if (line_owner == 0)
			line_owner = spot->owner;
		if (spot->is_block)
		{
			collect(comments, utf8, spot->start, end_of_line(utf8, spot->start), line_owner);
			line_owner = 0;
		}
		at = spot->end;
	}
	return comments;
}

static void
copy_up_to(StringInfo out, EtlBytes text, size_t *copied, size_t end)
{
	appendBinaryStringInfo(out, text.data + *copied, (int) (end - *copied));
	*copied = end;
}

static void
put_lines(StringInfo out, const List *comments, int indent)
{
	ListCell *cell;

	foreach(cell, comments)
		appendStringInfo(out, "%*s%s\n", indent, "", (const char *) lfirst(cell));
}

/*
 * In block style only spaces and indicators stand before a key or an item.  A comment with that
 * line's indentation is less indented than any block scalar before it, so it never joins one.
 */
const char *
etl_yaml_write_commented(EtlJsonValue *tree, EtlYamlComments *comments)
{
	const char *utf8 = etl_to_utf8(etl_yaml_write(tree));
	EtlBytes text = {utf8, strlen(utf8)};
	const Spot *previous = NULL;
	List *beside = NIL;
	size_t copied = 0;
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, find_spots(text, tree))
	{
		const Spot *spot = lfirst(cell);
		Remarks *remarks = spot->owner != 0 ? remarks_of(comments, spot->owner) : &(Remarks){0};

		if (beside != NIL && spot->mark.line > previous->mark.line)
		{
			copy_up_to(&out, text, &copied,
					   end_of_line(text, previous->is_block ? previous->start : previous->end));
			appendStringInfo(&out, "  %s", etl_join(beside, " "));
			beside = NIL;
		}
		if (remarks->above != NIL)
		{
			copy_up_to(&out, text, &copied, spot->start - spot->mark.column);
			put_lines(&out, remarks->above, (int) strspn(utf8 + copied, " "));
		}
		beside = list_concat(beside, remarks->beside);
		*remarks = (Remarks){0};
		previous = spot;
	}
	copy_up_to(&out, text, &copied, text.length);
	put_lines(&out, comments->unowned, 0);
	return etl_from_utf8(out.data, out.len);
}
