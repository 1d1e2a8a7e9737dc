/*
 * Parses YAML into a json-c tree, by recursive descent over libyaml's events.
 *
 * Each load function starts at the first event of a value and ends at its last.  It leaves the
 * value in the loader's open[depth], from where its caller takes it, and returns its Extent.
 */
#include "postgres.h"

#include <yaml.h>

#include "formats/binary.h"
#include "formats/json_cursor.h"
#include "formats/yaml.h"
#include "miscadmin.h"
#include "model/map.h"

/* How much aliases and merge keys may add.  A value weighs its text and a fixed amount. */
#define MAX_EXPANSION_MB 64
#define VALUE_WEIGHT 16
#define MERGED_KEY_WEIGHT 64

/* For each token libyaml goes over every open bracket, so deeply nested values are limited. */
#define DEEP_BRACKETS 100
#define MAX_DEEP_VALUES 10000

/* libyaml compares each %TAG with all the others, and copies one into every tag that uses it. */
#define MAX_TAG_DIRECTIVE_BYTES 1000

/* How large a value would be with its aliases written out. */
typedef struct Extent
{
	size_t weight;
	int height;
} Extent;

/* A value that aliases can name.  It is not complete while it is still being loaded. */
typedef struct Anchor
{
	EtlJsonValue *value;
	Extent extent;
	bool complete;
} Anchor;

/* The size of the tree that the events so far describe, for checking the limits. */
typedef struct EventCounts
{
	size_t objects, values, deep_values;
	int depth;
} EventCounts;

/* The state of parsing one text. */
typedef struct Loader
{
	MemoryContextCallback callback;
	yaml_parser_t parser;
	yaml_event_t event;
	const char *what;
	int sqlstate;
	EtlMap *anchors;
	size_t expansion;
	EventCounts counts;

	/* Every value has an owner at all times, so that an error leaks none. */
	EtlJsonValue *kept;							/* anchored and merged values */
	EtlJsonValue *open[ETL_MAX_JSON_DEPTH + 1]; /* the value being read at each depth */
} Loader;

static Extent load_value(Loader *loader, int depth);
static void report_error(const Loader *loader, yaml_mark_t mark, int sqlstate, const char *cause)
	pg_attribute_noreturn();

/* Raises the error for an invalid document, at the line and column of "mark". */
static void
report_error(const Loader *loader, yaml_mark_t mark, int sqlstate, const char *cause)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("invalid %s at line %zu, column %zu: %s", loader->what, mark.line + 1,
				   mark.column + 1, cause));
}

/*
 * Frees what libyaml and json-c hold for a loader.  It is also the memory context's reset
 * callback, so it must be safe to call twice.
 */
static void
release_loader(void *argument)
{
	Loader *loader = argument;

	yaml_event_delete(&loader->event);
	yaml_parser_delete(&loader->parser);
	json_object_put(loader->kept);
	loader->kept = NULL;
	for (size_t i = 0; i < lengthof(loader->open); i++)
	{
		json_object_put(loader->open[i]);
		loader->open[i] = NULL;
	}
}

/*
 * Returns the line and column of the parser's error.  For a character that it refuses, libyaml
 * gives only a byte offset, so they are counted here.
 */
static yaml_mark_t
problem_mark(const yaml_parser_t *parser)
{
	yaml_mark_t mark = {0};

	if (parser->error != YAML_READER_ERROR)
		return parser->problem_mark;
	for (size_t i = 0; i < parser->problem_offset; i++)
	{
		bool ends_line = parser->input.string.start[i] == '\n';

		mark.line += ends_line;
		mark.column = ends_line ? 0 : mark.column + 1;
	}
	return mark;
}

/* Raises an error at the current event if this depth is over the limit. */
static void
check_depth(const Loader *loader, int depth)
{
	if (depth > ETL_MAX_JSON_DEPTH)
		report_error(loader, loader->event.start_mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 psprintf("nested more than %d levels deep", ETL_MAX_JSON_DEPTH));
}

/* Adds the current event to the counts, and raises an error if the tree is now too large or deep.
 */
static void
count_event(Loader *loader)
{
	yaml_event_type_t type = loader->event.type;
	EventCounts *counts = &loader->counts;
	const char *problem;

	if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT)
		check_depth(loader, ++counts->depth);
	else if (type != YAML_SCALAR_EVENT && type != YAML_ALIAS_EVENT)
	{
		counts->depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		return;
	}
	problem =
		etl_tree_problem(counts->objects += type == YAML_MAPPING_START_EVENT, ++counts->values);
	if (loader->parser.flow_level > DEEP_BRACKETS && ++counts->deep_values > MAX_DEEP_VALUES)
		problem = psprintf("more than %d values are nested more than %d brackets deep",
						   MAX_DEEP_VALUES, DEEP_BRACKETS);
	if (problem != NULL)
		report_error(loader, loader->event.start_mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED, problem);
}

/* Moves to the next event, and returns its type.  Raises an error for invalid YAML. */
static yaml_event_type_t
next_event(Loader *loader)
{
	const yaml_parser_t *parser = &loader->parser;

	CHECK_FOR_INTERRUPTS();
	yaml_event_delete(&loader->event);
	if (yaml_parser_parse(&loader->parser, &loader->event))
	{
		count_event(loader);
		return loader->event.type;
	}
	etl_check_allocated(parser->error != YAML_MEMORY_ERROR);
	if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
		report_error(loader, parser->problem_mark, loader->sqlstate,
					 "a tab cannot stand here; use spaces");
	report_error(loader, problem_mark(parser), loader->sqlstate,
				 parser->context == NULL
					 ? parser->problem
					 : psprintf("%s %s that starts at line %zu", parser->problem, parser->context,
								parser->context_mark.line + 1));
}

/* Returns a UTF-8 string in the database's encoding, for an error message. */
static const char *
to_server_encoding(const void *utf8)
{
	return etl_from_utf8(utf8, strlen(utf8));
}

/* Returns true if the text is exactly one of the three spellings. */
static bool
is_one_of(const char *text, const char *lower, const char *title, const char *upper)
{
	return strcmp(text, lower) == 0 || strcmp(text, title) == 0 || strcmp(text, upper) == 0;
}

/* Returns what follows the digits that the text starts with, or NULL if it starts with none. */
static const char *
skip_digits(const char *text)
{
	size_t count = strspn(text, "0123456789");

	return count > 0 ? text + count : NULL;
}

/* Returns true if the whole text is a number in JSON's syntax. */
static bool
is_json_number(const char *text)
{
	text += *text == '-';
	text = *text == '0' ? text + 1 : skip_digits(text);
	if (text != NULL && *text == '.')
		text = skip_digits(text + 1);
	if (text != NULL && (*text == 'e' || *text == 'E'))
		text = skip_digits(text + 1 + (text[1] == '+' || text[1] == '-'));
	return text != NULL && *text == '\0';
}

/*
 * Returns a new boolean, number or string for a plain scalar, or NULL if memory ran out.  A
 * boolean or a number that is no plain integer keeps its spelling as json-c's user data.
 */
static EtlJsonValue *
typed_scalar(const char *text, int length)
{
	bool is_true = is_one_of(text, "true", "True", "TRUE");
	int64 integer;
	char *end;

	if (is_true || is_one_of(text, "false", "False", "FALSE"))
	{
		EtlJsonValue *value = json_object_new_boolean(is_true);

		if (value != NULL)
			json_object_set_userdata(value, strdup(text), json_object_free_userdata);
		return value;
	}
	if (!is_json_number(text))
		return json_object_new_string_len(text, length);
	errno = 0;
	integer = strtoll(text, &end, 10);
	if (errno == 0 && *end == '\0' && strcmp(text, "-0") != 0)
		return json_object_new_int64(integer);
	return json_object_new_double_s(strtod(text, NULL), text);
}

/* Loads a scalar.  A null leaves open[depth] NULL, as json-c represents it so. */
static Extent
load_scalar(Loader *loader, int depth)
{
	const char *text = (const char *) loader->event.data.scalar.value;
	const char *tag = (const char *) loader->event.data.scalar.tag;
	int length = (int) loader->event.data.scalar.length;
	bool is_text = tag != NULL ? strcmp(tag, YAML_STR_TAG) == 0 || strcmp(tag, "!") == 0
							   : loader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;

	if (is_text ||
		!(length == 0 || strcmp(text, "~") == 0 || is_one_of(text, "null", "Null", "NULL")))
	{
		loader->open[depth] =
			is_text ? json_object_new_string_len(text, length) : typed_scalar(text, length);
		etl_check_allocated(loader->open[depth] != NULL);
	}
	return (Extent){.weight = VALUE_WEIGHT + (size_t) length};
}

/*
 * Counts "weight" toward what aliases and merge keys may add to the document, and raises an
 * error over the limit.  "means" names which of the two it was.
 */
static void
charge_expansion(Loader *loader, yaml_mark_t mark, size_t weight, const char *means)
{
	loader->expansion += weight;
	if (loader->expansion > (size_t) MAX_EXPANSION_MB << 20)
		report_error(loader, mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 psprintf("%s expand to more than %d MB", means, MAX_EXPANSION_MB));
}

/* Loads an alias as one more reference to its anchor's value. */
static Extent
load_alias(Loader *loader, int depth)
{
	const char *name = (const char *) loader->event.data.alias.anchor;
	const Anchor *anchor = etl_map_get(loader->anchors, name);

	if (anchor == NULL || !anchor->complete)
		report_error(loader, loader->event.start_mark, loader->sqlstate,
					 psprintf(anchor == NULL ? "alias *%s has no anchor before it"
											 : "alias *%s is inside the value that it names",
							  to_server_encoding(name)));
	check_depth(loader, depth + anchor->extent.height);
	charge_expansion(loader, loader->event.start_mark, anchor->extent.weight, "aliases");
	loader->open[depth] = json_object_get(anchor->value);
	return anchor->extent;
}

/* Loads a value into open[depth + 1], and adds its extent to that of its container. */
static void
load_child(Loader *loader, int depth, Extent *extent)
{
	Extent child = load_value(loader, depth + 1);

	extent->weight += child.weight;
	extent->height = Max(extent->height, child.height + 1);
}

/* Appends the value in open[depth] to an array, which then owns it. */
static void
move_to_array(Loader *loader, int depth, EtlJsonValue *array)
{
	etl_check_allocated(json_object_array_add(array, loader->open[depth]) == 0);
	loader->open[depth] = NULL;
}

/* Loads a sequence as an array. */
static Extent
load_sequence(Loader *loader, int depth)
{
	Extent extent = {VALUE_WEIGHT, 1};

	loader->open[depth] = json_object_new_array_ext(4);
	etl_check_allocated(loader->open[depth] != NULL);
	while (next_event(loader) != YAML_SEQUENCE_END_EVENT)
	{
		load_child(loader, depth, &extent);
		move_to_array(loader, depth + 1, loader->open[depth]);
	}
	return extent;
}

/*
 * Adds to "target" the members of the value of a "<<" key, which is a mapping or a list of
 * them.  A mapping's own keys win over merged ones, and an earlier source over a later one.
 */
static void
apply_merge_key(Loader *loader, yaml_mark_t mark, EtlJsonValue *target, EtlJsonValue *sources)
{
	bool is_list = json_object_is_type(sources, json_type_array);

	for (size_t i = 0; i < (is_list ? json_object_array_length(sources) : 1); i++)
	{
		EtlJsonValue *source = is_list ? json_object_array_get_idx(sources, i) : sources;

		if (!json_object_is_type(source, json_type_object))
			report_error(loader, mark, loader->sqlstate,
						 "<< takes a mapping or a list of mappings");
		for (struct lh_entry *at = json_object_get_object(source)->head; at != NULL; at = at->next)
		{
			CHECK_FOR_INTERRUPTS();
			charge_expansion(loader, mark, MERGED_KEY_WEIGHT + strlen(lh_entry_k(at)),
							 "merge keys");
			if (json_object_object_get_ex(target, lh_entry_k(at), NULL))
				continue;
			etl_check_allocated(json_object_object_add(target, lh_entry_k(at), lh_entry_v(at)) ==
								0);
			json_object_get(lh_entry_v(at));
		}
	}
}

/*
 * Loads the key of a mapping at this depth, and returns a copy of its text.  It must be a
 * scalar, or an alias of a string.
 */
static char *
load_key(Loader *loader, int depth, Extent *extent)
{
	yaml_mark_t mark = loader->event.start_mark;
	EtlJsonValue *value;
	char *key = NULL;

	if (loader->event.type == YAML_SCALAR_EVENT)
	{
		key = pstrdup((const char *) loader->event.data.scalar.value);
		if (strlen(key) != loader->event.data.scalar.length)
			report_error(loader, mark, loader->sqlstate, "a key cannot hold the character U+0000");
	}
	load_child(loader, depth, extent);
	value = loader->open[depth + 1];
	if (key == NULL && !json_object_is_type(value, json_type_string))
		report_error(loader, mark, loader->sqlstate,
					 "a key must be text; quote a value that starts with \"{{\"");
	if (key == NULL)
		key = pstrdup(json_object_get_string(value));
	json_object_put(value);
	loader->open[depth + 1] = NULL;
	return key;
}

/* Loads a mapping as an object, and then applies its merge keys.  A repeated key is an error. */
static Extent
load_mapping(Loader *loader, int depth)
{
	Extent extent = {VALUE_WEIGHT, 1};
	yaml_mark_t start = loader->event.start_mark;
	EtlJsonValue *mapping;
	List *merged = NIL;
	ListCell *cell;

	mapping = loader->open[depth] = json_object_new_object();
	etl_check_allocated(mapping != NULL);
	while (next_event(loader) != YAML_MAPPING_END_EVENT)
	{
		yaml_mark_t mark = loader->event.start_mark;
		bool is_plain =
			loader->event.type == YAML_SCALAR_EVENT && loader->event.data.scalar.plain_implicit;
		char *key = load_key(loader, depth, &extent);
		bool merges = is_plain && strcmp(key, "<<") == 0;

		if (!merges && json_object_object_get_ex(mapping, key, NULL))
			report_error(loader, mark, loader->sqlstate,
						 psprintf("key \"%s\" stands twice", to_server_encoding(key)));
		next_event(loader);
		load_child(loader, depth, &extent);
		if (merges)
			merged = lappend(merged, loader->open[depth + 1]);
		etl_check_allocated(
			(merges ? json_object_array_add(loader->kept, loader->open[depth + 1])
					: json_object_object_add(mapping, key, loader->open[depth + 1])) == 0);
		loader->open[depth + 1] = NULL;
		pfree(key);
	}
	foreach(cell, merged)
		apply_merge_key(loader, start, mapping, lfirst(cell));
	list_free(merged);
	return extent;
}

/*
 * Registers and returns the anchor on the current event, not yet complete, or NULL if it has
 * none.
 */
static Anchor *
begin_anchor(Loader *loader)
{
	const yaml_event_t *event = &loader->event;
	const yaml_char_t *name = event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
							  : event->type == YAML_SEQUENCE_START_EVENT
								  ? event->data.sequence_start.anchor
								  : event->data.mapping_start.anchor;
	Anchor *anchor;

	if (name == NULL)
		return NULL;
	anchor = palloc0(sizeof(Anchor));
	*etl_map_slot(loader->anchors, pstrdup((const char *) name)) = anchor;
	return anchor;
}

/*
 * Loads the value of any kind that starts at the current event, and completes its anchor, if
 * any.
 */
static Extent
load_value(Loader *loader, int depth)
{
	yaml_event_type_t type = loader->event.type;
	Anchor *anchor;
	Extent extent;

	Assert(depth >= 0 && depth <= ETL_MAX_JSON_DEPTH);
	Assert(loader->open[depth] == NULL);
	check_stack_depth();
	if (type == YAML_ALIAS_EVENT)
		return load_alias(loader, depth);
	anchor = begin_anchor(loader);
	extent = type == YAML_SCALAR_EVENT			 ? load_scalar(loader, depth)
			 : type == YAML_SEQUENCE_START_EVENT ? load_sequence(loader, depth)
												 : load_mapping(loader, depth);
	if (anchor != NULL)
	{
		etl_check_allocated(json_object_array_add(loader->kept, loader->open[depth]) == 0);
		*anchor = (Anchor){json_object_get(loader->open[depth]), extent, true};
	}
	return extent;
}

/*
 * Raises an error if the %TAG directives are so long that libyaml would be slow.  A directive
 * starts a line, so it follows a line feed, a carriage return, or the high byte that ends one
 * of Unicode's line breaks or a byte order mark.
 */
static void
check_tag_directives(EtlBytes utf8, const char *what)
{
	const char *end = utf8.data + utf8.length;
	size_t bytes = 0;

	for (const char *at = utf8.data; at < end && (at = memchr(at, '%', end - at)) != NULL; at++)
	{
		if (!etl_bytes_start_with((EtlBytes){at, end - at}, "%TAG") ||
			(at > utf8.data && at[-1] != '\n' && at[-1] != '\r' && !IS_HIGHBIT_SET(at[-1])))
			continue;
		for (const char *c = at; c < end && *c != '\n' && *c != '\r'; c++)
			bytes++;
		if (bytes > MAX_TAG_DIRECTIVE_BYTES)
			etl_json_syntax_error(
				utf8, at - utf8.data, what, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
				psprintf("%%TAG directives take more than %d bytes", MAX_TAG_DIRECTIVE_BYTES));
	}
}

/*
 * Returns false if a count of the punctuation shows that the tree is within the size limits.
 * One character brings at most one mapping and three values, as the colon in "[a: b]" does.
 */
static bool
may_be_too_large(EtlBytes utf8)
{
	size_t marks = 0;

	for (size_t i = 0; i < utf8.length && marks <= ETL_MAX_TREE_OBJECTS; i++)
	{
		char c = utf8.data[i];

		marks += c == ':' || c == '?' || c == '-' || c == ',' || c == '[' || c == '{';
	}
	return etl_tree_problem(marks, 3 * marks + 1) != NULL;
}

/* Starts libyaml's parser, and the counts, at the beginning of the text. */
static void
start_parser(Loader *loader, EtlBytes utf8)
{
	yaml_parser_delete(&loader->parser);
	etl_check_allocated(yaml_parser_initialize(&loader->parser));
	yaml_parser_set_input_string(&loader->parser, (const unsigned char *) utf8.data, utf8.length);
	loader->counts = (EventCounts){0};
}

/*
 * Returns true if the text opens with a brace and a quoted key, perhaps inside arrays, as in
 * practice only JSON does.  Such text goes to json-c, because libyaml refuses the surrogate
 * pairs that JSON writers emit.
 */
bool
etl_opens_as_json(EtlBytes utf8)
{
	bool in_object = false;

	for (size_t i = 0; i < utf8.length; i++)
	{
		if (utf8.data[i] == '{')
			in_object = true;
		else if (strchr("[ \t\r\n\xEF\xBB\xBF", utf8.data[i]) == NULL)
			return in_object && utf8.data[i] == '"';
	}
	return false;
}

/*
 * Parses one YAML or JSON document, and returns the root of a tree that lives until the current
 * memory context is reset.  Errors call the document "what", and have this SQLSTATE unless a
 * limit is passed.  The root of an empty document is absent.
 */
EtlJson
etl_yaml_parse(EtlBytes utf8, const char *what, int sqlstate)
{
	EtlJson root = {.key = what, .index = sqlstate};
	Loader *loader;

	if (etl_opens_as_json(utf8))
		return etl_json_parse_bounded(utf8, what, sqlstate);

	check_tag_directives(utf8, what);
	loader = palloc0(sizeof(Loader));
	loader->what = what;
	loader->sqlstate = sqlstate;
	loader->anchors = etl_map_create(8);
	loader->callback = (MemoryContextCallback){.func = release_loader, .arg = loader};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &loader->callback);
	loader->kept = json_object_new_array();
	etl_check_allocated(loader->kept != NULL);

	/* Counting first refuses a tree before it takes gigabytes. */
	if (may_be_too_large(utf8))
	{
		start_parser(loader, utf8);
		while (next_event(loader) != YAML_STREAM_END_EVENT)
			continue;
	}
	start_parser(loader, utf8);

	/* A stray "---" makes an empty document, which does not count. */
	next_event(loader);
	while (next_event(loader) == YAML_DOCUMENT_START_EVENT)
	{
		yaml_mark_t start = loader->event.start_mark;

		next_event(loader);
		load_value(loader, 0);
		if (loader->open[0] != NULL)
		{
			if (root.value != NULL)
				report_error(loader, start, sqlstate, "a second document starts here");
			root = etl_json_adopt(loader->open[0], what, sqlstate);
			loader->open[0] = NULL;
		}
		next_event(loader);
	}
	release_loader(loader);
	return root;
}
