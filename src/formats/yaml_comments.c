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

/* Where a scalar lies, or an item starts, in bytes.  Only a key or an item has an owner. */
typedef struct Token
{
	Owner owner;
	yaml_mark_t mark;
	size_t start, end;
	bool is_block; /* a block scalar, which can have a comment only on its first line */
} Token;

/* The state of parsing a text to find its tokens. */
typedef struct Walker
{
	MemoryContextCallback callback;
	yaml_parser_t parser;
	yaml_event_t event;
	EtlBytes text;
	size_t characters, offset; /* one place, in libyaml's unit and in bytes */
	List *tokens;
} Walker;

/* The comments of one key or item: on the lines above it, and at the end of its own line. */
typedef struct OwnedComments
{
	List *above;
	List *beside;
} OwnedComments;

struct EtlYamlComments
{
	EtlMap *by_owner;
	List *unowned; /* waiting for the next owner; at last, those that end the document */
};

/* Frees what libyaml holds for a walker.  It is also a reset callback, and safe to call twice. */
static void
release_walker(void *argument)
{
	Walker *walker = argument;

	yaml_event_delete(&walker->event);
	yaml_parser_delete(&walker->parser);
}

/*
 * Moves to the next event, and returns its type.  The text is known to be valid YAML, so only a
 * lack of memory can fail.
 */
static yaml_event_type_t
next_event(Walker *walker)
{
	CHECK_FOR_INTERRUPTS();
	yaml_event_delete(&walker->event);
	etl_check_allocated(yaml_parser_parse(&walker->parser, &walker->event));
	return walker->event.type;
}

/*
 * Returns the byte offset of a mark, which libyaml counts in characters.  Marks must be asked
 * for in the order of the text.
 */
static size_t
offset_of(Walker *walker, yaml_mark_t mark)
{
	for (; walker->characters < mark.index && walker->offset < walker->text.length;
		 walker->characters++)
		walker->offset += pg_utf_mblen((const unsigned char *) walker->text.data + walker->offset);
	return walker->offset;
}

/* Appends the place of the current event, with this owner, to the walker's tokens. */
static void
add_token(Walker *walker, Owner owner)
{
	const yaml_event_t *event = &walker->event;
	bool is_scalar = event->type == YAML_SCALAR_EVENT;
	Token *token = palloc(sizeof(Token));

	*token = (Token){owner, event->start_mark, offset_of(walker, event->start_mark)};
	token->end = is_scalar ? offset_of(walker, event->end_mark) : token->start;
	token->is_block = is_scalar && (event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE ||
									event->data.scalar.style == YAML_FOLDED_SCALAR_STYLE);
	walker->tokens = lappend(walker->tokens, token);
}

/*
 * Returns a value's address as an Owner, or 0 for NULL.  It also takes a reference to the
 * value, so that no later value gets the same address if an edit removes this one.
 */
static Owner
owner_by_address(EtlJsonValue *value)
{
	if (value != NULL)
		etl_json_adopt(json_object_get(value), NULL, 0);
	return (uintptr_t) value;
}

/* Returns the Owner of the current scalar as a key or item of "parent": a hash of the two. */
static Owner
owner_by_text(const Walker *walker, Owner parent)
{
	return hash_bytes_extended(walker->event.data.scalar.value,
							   (int) walker->event.data.scalar.length, parent);
}

static void walk_value(Walker *walker, EtlJsonValue *value, Owner owner);

/* Adds a token for each key of the mapping that starts at the current event, and walks its value.
 */
static void
walk_mapping(Walker *walker, EtlJsonValue *mapping)
{
	Owner parent = owner_by_address(mapping);

	while (next_event(walker) != YAML_MAPPING_END_EVENT)
	{
		EtlJsonValue *member = NULL;
		bool is_in_tree = walker->event.type == YAML_SCALAR_EVENT &&
						  json_object_object_get_ex(
							  mapping, (const char *) walker->event.data.scalar.value, &member);
		Owner key = is_in_tree ? owner_by_text(walker, parent) : 0;

		add_token(walker, key);
		next_event(walker);
		walk_value(walker, member, key);
	}
}

/*
 * Adds a token for each item of the sequence that starts at the current event, and walks it.  A
 * scalar item is identified by its text, so that it keeps its comment when its list is rebuilt.
 */
static void
walk_sequence(Walker *walker, EtlJsonValue *sequence, Owner parent)
{
	bool is_in_tree = json_object_is_type(sequence, json_type_array);

	for (size_t i = 0; next_event(walker) != YAML_SEQUENCE_END_EVENT; i++)
	{
		EtlJsonValue *item = is_in_tree ? json_object_array_get_idx(sequence, i) : NULL;
		bool is_scalar = walker->event.type == YAML_SCALAR_EVENT;
		Owner owner =
			is_scalar && is_in_tree ? owner_by_text(walker, parent) : owner_by_address(item);

		add_token(walker, owner);
		if (!is_scalar)
			walk_value(walker, item, owner);
	}
}

/*
 * Adds the tokens of the value that starts at the current event.  "value" is the same value in
 * the tree, or NULL within what a merge key brings in; "owner" is the key or item that holds
 * it.
 */
static void
walk_value(Walker *walker, EtlJsonValue *value, Owner owner)
{
	check_stack_depth();
	if (walker->event.type == YAML_MAPPING_START_EVENT)
		walk_mapping(walker, value);
	else if (walker->event.type == YAML_SEQUENCE_START_EVENT)
		walk_sequence(walker, value, owner);
	else if (walker->event.type == YAML_SCALAR_EVENT)
		add_token(walker, 0);
}

/*
 * Parses the text alongside its tree, and returns its Tokens in order, with a last one at its
 * end.
 */
static List *
find_tokens(EtlBytes utf8, EtlJsonValue *tree)
{
	Walker *walker = palloc0(sizeof(Walker));

	walker->text = utf8;
	walker->offset = etl_byte_order_mark_length(utf8);
	walker->callback = (MemoryContextCallback){.func = release_walker, .arg = walker};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &walker->callback);
	etl_check_allocated(yaml_parser_initialize(&walker->parser));
	yaml_parser_set_input_string(&walker->parser, (const unsigned char *) utf8.data, utf8.length);
	while (next_event(walker) != YAML_STREAM_END_EVENT)
		walk_value(walker, tree, 0);
	add_token(walker, 0);
	release_walker(walker);
	return walker->tokens;
}

/*
 * Returns true if a line or the text ends at this offset.  libyaml also ends a line at U+0085,
 * U+2028 and U+2029.
 */
static bool
ends_line(EtlBytes text, size_t at)
{
	EtlBytes rest = {text.data + at, text.length - at};

	return rest.length == 0 || *rest.data == '\n' || *rest.data == '\r' ||
		   (IS_HIGHBIT_SET(*rest.data) &&
			(etl_bytes_start_with(rest, "\xC2\x85") || etl_bytes_start_with(rest, "\xE2\x80\xA8") ||
			 etl_bytes_start_with(rest, "\xE2\x80\xA9")));
}

/* Returns the offset at which the line that holds "at" ends. */
static size_t
end_of_line(EtlBytes text, size_t at)
{
	while (!ends_line(text, at))
		at++;
	return at;
}

/* Returns the slot for an owner's comments in the map, and adds it if it is new. */
static void **
slot_of(EtlYamlComments *comments, Owner owner)
{
	return etl_map_slot(comments->by_owner, psprintf(UINT64_FORMAT, owner));
}

/* Returns the comments that belong to an owner, which are empty at first. */
static OwnedComments *
comments_of(EtlYamlComments *comments, Owner owner)
{
	void **slot = slot_of(comments, owner);

	if (*slot == NULL)
		*slot = palloc0(sizeof(OwnedComments));
	return *slot;
}

/*
 * Collects the comments from "at" to "end", a stretch of text without a scalar.  One on the
 * first line goes beside "line_owner", unless that is 0; the others wait in "unowned".  Returns
 * "line_owner" if the stretch ends on that same line, and else 0.
 */
static Owner
collect_comments(EtlYamlComments *comments, EtlBytes text, size_t at, size_t end, Owner line_owner)
{
	for (; at < end; at++)
	{
		if (text.data[at] == '#')
		{
			size_t length = end_of_line(text, at) - at;
			List **list =
				line_owner != 0 ? &comments_of(comments, line_owner)->beside : &comments->unowned;

			CHECK_FOR_INTERRUPTS();
			*list = lappend(*list, pnstrdup(text.data + at, length));
			at += length;
		}
		if (ends_line(text, at))
			line_owner = 0;
	}
	return line_owner;
}

/*
 * Returns the comments of a YAML text, each tied to a key or item of the tree that was parsed
 * from it.  Returns NULL for JSON, or text without a "#".  The tree must not use any value in
 * two places, as aliases do.  It can be edited afterwards.
 */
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
	foreach(cell, find_tokens(utf8, tree))
	{
		const Token *token = lfirst(cell);

		line_owner = collect_comments(comments, utf8, at, token->start, line_owner);
		if (token->owner != 0 && comments->unowned != NIL)
		{
			OwnedComments *owned = comments_of(comments, token->owner);

			owned->above = list_concat(owned->above, comments->unowned);
			comments->unowned = NIL;
		}
		if (line_owner == 0)
			line_owner = token->owner;
		if (token->is_block)
		{
			collect_comments(comments, utf8, token->start, end_of_line(utf8, token->start),
							 line_owner);
			line_owner = 0;
		}
		at = token->end;
	}
	return comments;
}

/* Appends the text from *copied to "end" to the output, and advances *copied. */
static void
copy_up_to(StringInfo out, EtlBytes text, size_t *copied, size_t end)
{
	Assert(*copied <= end && end <= text.length);
	appendBinaryStringInfo(out, text.data + *copied, (int) (end - *copied));
	*copied = end;
}

/* Appends each comment as a line of its own, with this indentation. */
static void
put_lines(StringInfo out, const List *comments, int indent)
{
	ListCell *cell;

	foreach(cell, comments)
		appendStringInfo(out, "%*s%s\n", indent, "", (const char *) lfirst(cell));
}

/*
 * Returns the tree as etl_yaml_write() does, with the comments of the keys and items that are
 * still in it.  "comments" must not be NULL, and cannot be used again.
 *
 * A comment above a key or item gets that line's indentation.  It is then less indented than
 * any block scalar before it, so it never becomes part of one.
 */
const char *
etl_yaml_write_commented(EtlJsonValue *tree, EtlYamlComments *comments)
{
	const char *utf8 = etl_to_utf8(etl_yaml_write(tree));
	EtlBytes text = {utf8, strlen(utf8)};
	const Token *previous = NULL;
	List *beside = NIL;
	size_t copied = 0;
	StringInfoData out;
	ListCell *cell;

	Assert(comments != NULL);
	initStringInfo(&out);
	foreach(cell, find_tokens(text, tree))
	{
		const Token *token = lfirst(cell);
		OwnedComments *owned =
			token->owner != 0 ? comments_of(comments, token->owner) : &(OwnedComments){0};

		if (beside != NIL && token->mark.line > previous->mark.line)
		{
			copy_up_to(&out, text, &copied,
					   end_of_line(text, previous->is_block ? previous->start : previous->end));
			appendStringInfo(&out, "  %s", etl_join(beside, " "));
			beside = NIL;
		}
		if (owned->above != NIL)
		{
			copy_up_to(&out, text, &copied, token->start - token->mark.column);
			put_lines(&out, owned->above, (int) strspn(utf8 + copied, " "));
		}
		beside = list_concat(beside, owned->beside);
		*owned = (OwnedComments){0};
		previous = token;
	}
	copy_up_to(&out, text, &copied, text.length);
	put_lines(&out, comments->unowned, 0);
	return etl_from_utf8(out.data, out.len);
}
