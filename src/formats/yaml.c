/* Builds a json-c tree from libyaml's events. */
#include "postgres.h"

#include <yaml.h>

#include "formats/binary.h"
#include "formats/json_cursor.h"
#include "formats/yaml.h"
#include "miscadmin.h"
#include "model/map.h"

/* What aliases and merges may add to a document, where a value weighs its text and a fixed amount.
 */
#define MAX_EXPANSION_MB 64
#define VALUE_WEIGHT 16
#define MERGED_KEY_WEIGHT 64

/* For each token, libyaml goes over every bracket that is open. */
#define DEEP_BRACKETS 100
#define MAX_DEEP_VALUES 10000

/* It compares each %TAG with all the others, and copies one into every tag that uses it. */
#define MAX_TAG_DIRECTIVE_BYTES 1000

/* How large a value would be with its aliases written out. */
typedef struct Extent
{
	size_t weight;
	int height;
} Extent;

typedef struct Anchor
{
	EtlJsonValue *value;
	Extent extent;
	bool complete;
} Anchor;

/* Of the events so far. */
typedef struct Tally
{
	size_t objects, values, deep_values;
	int depth;
} Tally;

typedef struct Loader
{
	MemoryContextCallback callback;
	yaml_parser_t parser;
	yaml_event_t event;
	const char *what;
	int sqlstate;
	EtlMap *anchors;
	size_t expansion;
	Tally tally;

	/* Every value has an owner at all times, so that an error leaks none. */
	EtlJsonValue *kept;							/* anchored and merged values */
	EtlJsonValue *open[ETL_MAX_JSON_DEPTH + 1]; /* the value being read at each depth */
} Loader;

static Extent load_value(Loader *loader, int depth);
static void reject(const Loader *loader, yaml_mark_t mark, int sqlstate, const char *cause)
	pg_attribute_noreturn();

static void
reject(const Loader *loader, yaml_mark_t mark, int sqlstate, const char *cause)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("invalid %s at line %zu, column %zu: %s", loader->what, mark.line + 1,
				   mark.column + 1, cause));
}

/* Safe to call twice. */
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

/* libyaml gives only a byte offset for a character that it refuses. */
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

static void
check_depth(const Loader *loader, int depth)
{
	if (depth > ETL_MAX_JSON_DEPTH)
		reject(loader, loader->event.start_mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			   psprintf("nested more than %d levels deep", ETL_MAX_JSON_DEPTH));
}

static void
count_event(Loader *loader)
{
	yaml_event_type_t type = loader->event.type;
	Tally *tally = &loader->tally;
	const char *problem;

	if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT)
		check_depth(loader, ++tally->depth);
	else if (type != YAML_SCALAR_EVENT && type != YAML_ALIAS_EVENT)
	{
		tally->depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
		return;
	}
	problem = etl_tree_problem(tally->objects += type == YAML_MAPPING_START_EVENT, ++tally->values);
	if (loader->parser.flow_level > DEEP_BRACKETS && ++tally->deep_values > MAX_DEEP_VALUES)
		problem = psprintf("more than %d values are nested more than %d brackets deep",
						   MAX_DEEP_VALUES, DEEP_BRACKETS);
	if (problem != NULL)
		reject(loader, loader->event.start_mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED, problem);
}

static yaml_event_type_t
advance(Loader *loader)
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
		reject(loader, parser->problem_mark, loader->sqlstate,
			   "a tab cannot stand here; use spaces");
	reject(loader, problem_mark(parser), loader->sqlstate,
		   parser->context == NULL ? parser->problem
								   : psprintf("%s %s that starts at line %zu", parser->problem,
											  parser->context, parser->context_mark.line + 1));
}

static const char *
shown(const void *utf8)
{
	return etl_from_utf8(utf8, strlen(utf8));
}

static bool
is_spelled(const char *text, const char *lower, const char *title, const char *upper)
{
	return strcmp(text, lower) == 0 || strcmp(text, title) == 0 || strcmp(text, upper) == 0;
}

static const char *
skip_digits(const char *text)
{
	size_t count = strspn(text, "0123456789");

	return count > 0 ? text + count : NULL;
}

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

/* Numbers and booleans keep their spelling as json-c's user data. */
static EtlJsonValue *
typed_scalar(const char *text, int length)
{
	bool is_true = is_spelled(text, "true", "True", "TRUE");
	int64 integer;
	char *end;

	if (is_true || is_spelled(text, "false", "False", "FALSE"))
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

static Extent
load_scalar(Loader *loader, int depth)
{
	const char *text = (const char *) loader->event.data.scalar.value;
	const char *tag = (const char *) loader->event.data.scalar.tag;
	int length = (int) loader->event.data.scalar.length;
	bool is_text = tag != NULL ? strcmp(tag, YAML_STR_TAG) == 0 || strcmp(tag, "!") == 0
							   : loader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;

	if (is_text ||
		!(length == 0 || strcmp(text, "~") == 0 || is_spelled(text, "null", "Null", "NULL")))
	{
		loader->open[depth] =
			is_text ? json_object_new_string_len(text, length) : typed_scalar(text, length);
		etl_check_allocated(loader->open[depth] != NULL);
	}
	return (Extent){.weight = VALUE_WEIGHT + (size_t) length};
}

static void
expand(Loader *loader, yaml_mark_t mark, size_t weight, const char *means)
{
	loader->expansion += weight;
	if (loader->expansion > (size_t) MAX_EXPANSION_MB << 20)
		reject(loader, mark, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
			   psprintf("%s expand to more than %d MB", means, MAX_EXPANSION_MB));
}

static Extent
load_alias(Loader *loader, int depth)
{
	const char *name = (const char *) loader->event.data.alias.anchor;
	const Anchor *anchor = etl_map_get(loader->anchors, name);

	if (anchor == NULL || !anchor->complete)
		reject(loader, loader->event.start_mark, loader->sqlstate,
			   psprintf(anchor == NULL ? "alias *%s has no anchor before it"
									   : "alias *%s is inside the value that it names",
						shown(name)));
	check_depth(loader, depth + anchor->extent.height);
	expand(loader, loader->event.start_mark, anchor->extent.weight, "aliases");
	loader->open[depth] = json_object_get(anchor->value);
	return anchor->extent;
}

static void
load_child(Loader *loader, int depth, Extent *extent)
{
	Extent child = load_value(loader, depth + 1);

	extent->weight += child.weight;
	extent->height = Max(extent->height, child.height + 1);
}

/* Hands the value that was just read at this depth over to an array. */
static void
move_to_array(Loader *loader, int depth, EtlJsonValue *array)
{
	etl_check_allocated(json_object_array_add(array, loader->open[depth]) == 0);
	loader->open[depth] = NULL;
}

static Extent
load_sequence(Loader *loader, int depth)
{
	Extent extent = {VALUE_WEIGHT, 1};

	loader->open[depth] = json_object_new_array_ext(4);
	etl_check_allocated(loader->open[depth] != NULL);
	while (advance(loader) != YAML_SEQUENCE_END_EVENT)
	{
		load_child(loader, depth, &extent);
		move_to_array(loader, depth + 1, loader->open[depth]);
	}
	return extent;
}

/* A mapping's own keys win over merged ones, and an earlier source over a later one. */
static void
merge(Loader *loader, yaml_mark_t mark, EtlJsonValue *target, EtlJsonValue *sources)
{
	bool is_list = json_object_is_type(sources, json_type_array);

	for (size_t i = 0; i < (is_list ? json_object_array_length(sources) : 1); i++)
	{
		EtlJsonValue *source = is_list ? json_object_array_get_idx(sources, i) : sources;

		if (!json_object_is_type(source, json_type_object))
			reject(loader, mark, loader->sqlstate, "<< takes a mapping or a list of mappings");
		for (struct lh_entry *at = json_object_get_object(source)->head; at != NULL; at = at->next)
		{
			CHECK_FOR_INTERRUPTS();
			expand(loader, mark, MERGED_KEY_WEIGHT + strlen(lh_entry_k(at)), "merge keys");
			if (json_object_object_get_ex(target, lh_entry_k(at), NULL))
				continue;
			etl_check_allocated(json_object_object_add(target, lh_entry_k(at), lh_entry_v(at)) ==
								0);
			json_object_get(lh_entry_v(at));
		}
	}
}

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
			reject(loader, mark, loader->sqlstate, "a key cannot hold the character U+0000");
	}
	load_child(loader, depth, extent);
	value = loader->open[depth + 1];
	if (key == NULL && !json_object_is_type(value, json_type_string))
		reject(loader, mark, loader->sqlstate,
			   "a key must be text; quote a value that starts with \"{{\"");
	if (key == NULL)
		key = pstrdup(json_object_get_string(value));
	json_object_put(value);
	loader->open[depth + 1] = NULL;
	return key;
}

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
	while (advance(loader) != YAML_MAPPING_END_EVENT)
	{
		yaml_mark_t mark = loader->event.start_mark;
		bool is_plain =
			loader->event.type == YAML_SCALAR_EVENT && loader->event.data.scalar.plain_implicit;
		char *key = load_key(loader, depth, &extent);
		bool merges = is_plain && strcmp(key, "<<") == 0;

		if (!merges && json_object_object_get_ex(mapping, key, NULL))
			reject(loader, mark, loader->sqlstate, psprintf("key \"%s\" stands twice", shown(key)));
		advance(loader);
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
		merge(loader, start, mapping, lfirst(cell));
	list_free(merged);
	return extent;
}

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

/* Reads the value that starts at the current event into open[depth]. */
static Extent
load_value(Loader *loader, int depth)
{
	yaml_event_type_t type = loader->event.type;
	Anchor *anchor;
	Extent extent;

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

/* A directive starts a line.  Unicode's line breaks and byte order mark end in a high byte. */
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

/* A mark brings one mapping and three values at most, as the colon in "[a: b]" does. */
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

static void
start_parser(Loader *loader, EtlBytes utf8)
{
	yaml_parser_delete(&loader->parser);
	etl_check_allocated(yaml_parser_initialize(&loader->parser));
	yaml_parser_set_input_string(&loader->parser, (const unsigned char *) utf8.data, utf8.length);
	loader->tally = (Tally){0};
}

/* Such text goes to json-c, as libyaml refuses the surrogate pairs that JSON writers emit. */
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
		while (advance(loader) != YAML_STREAM_END_EVENT)
			continue;
	}
	start_parser(loader, utf8);

	/* A stray "---" makes an empty document, which does not count. */
	advance(loader);
	while (advance(loader) == YAML_DOCUMENT_START_EVENT)
	{
		yaml_mark_t start = loader->event.start_mark;

		advance(loader);
		load_value(loader, 0);
		if (loader->open[0] != NULL)
		{
			if (root.value != NULL)
				reject(loader, start, sqlstate, "a second document starts here");
			root = etl_json_adopt(loader->open[0], what, sqlstate);
			loader->open[0] = NULL;
		}
		advance(loader);
	}
	release_loader(loader);
	return root;
}
