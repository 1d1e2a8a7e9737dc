/* JSON input and output. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/json.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* json-c cannot be interrupted, so it gets its input in pieces. */
#define CHUNK_BYTES ((size_t) 1 << 20)

/* Up to so many, going through the members is faster than hashing the key. */
#define FEW_MEMBERS 8

typedef struct Owner
{
	MemoryContextCallback callback;
	json_tokener *tokener;
	EtlJsonValue *value;
} Owner;

static void
release(void *argument)
{
	Owner *owner = argument;

	if (owner->tokener != NULL)
		json_tokener_free(owner->tokener);
	json_object_put(owner->value);
}

static Owner *
create_owner(void)
{
	Owner *owner = palloc0(sizeof(Owner));

	owner->callback = (MemoryContextCallback){.func = release, .arg = owner};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &owner->callback);
	return owner;
}

EtlJson
etl_json_adopt(EtlJsonValue *value, const char *what, int sqlstate)
{
	create_owner()->value = value;
	return (EtlJson){.value = value, .key = what, .index = sqlstate};
}

void
etl_json_syntax_error(EtlBytes text, size_t offset, const char *what, int sqlstate,
					  const char *cause)
{
	size_t line = 1;
	size_t column = 1;

	for (size_t i = 0; i < Min(offset, text.length); i++)
	{
		line += text.data[i] == '\n';
		column = text.data[i] == '\n' ? 1 : column + 1;
	}
	ereport(ERROR, errcode(sqlstate),
			errmsg("invalid %s at line %zu, column %zu: %s", what, line, column, cause));
}

EtlJson
etl_json_parse_next(EtlBytes utf8, size_t *offset, const char *what, int sqlstate)
{
	const size_t mark_length = strlen(BYTE_ORDER_MARK);
	Owner *owner = create_owner();
	enum json_tokener_error status = json_tokener_continue;

	if (*offset == 0 && utf8.length >= mark_length &&
		memcmp(utf8.data, BYTE_ORDER_MARK, mark_length) == 0)
		*offset = mark_length;
	owner->tokener = json_tokener_new_ex(ETL_MAX_JSON_DEPTH);
	if (owner->tokener == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	json_tokener_set_flags(owner->tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);

	while (status == json_tokener_continue && *offset < utf8.length)
	{
		CHECK_FOR_INTERRUPTS();
		owner->value = json_tokener_parse_ex(owner->tokener, utf8.data + *offset,
											 (int) Min(utf8.length - *offset, CHUNK_BYTES));
		status = json_tokener_get_error(owner->tokener);
		*offset += json_tokener_get_parse_end(owner->tokener);
	}
	if (status == json_tokener_continue)
	{
		/* Only a terminator tells json-c that a bare number or word has ended. */
		owner->value = json_tokener_parse_ex(owner->tokener, "", 1);
		status = json_tokener_get_error(owner->tokener);
	}
	if (status == json_tokener_error_depth)
		etl_json_syntax_error(utf8, *offset, what, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
							  "nested more than " CppAsString2(ETL_MAX_JSON_DEPTH) " levels deep");
	if (status != json_tokener_success)
		etl_json_syntax_error(utf8, *offset, what, sqlstate, json_tokener_error_desc(status));
	json_tokener_free(owner->tokener);
	owner->tokener = NULL;

	while (*offset < utf8.length && isspace((unsigned char) utf8.data[*offset]))
		(*offset)++;
	return (EtlJson){.value = owner->value, .key = what, .index = sqlstate};
}

EtlJson
etl_json_parse(EtlBytes utf8, const char *what, int sqlstate)
{
	size_t offset = 0;
	EtlJson json = etl_json_parse_next(utf8, &offset, what, sqlstate);

	if (offset < utf8.length)
		etl_json_syntax_error(utf8, offset, what, sqlstate, "text follows the end of the document");
	return json;
}

EtlJson
etl_json_parse_text(const char *text, const char *what, int sqlstate)
{
	const char *utf8 = etl_to_utf8(text);

	return etl_json_parse((EtlBytes){utf8, strlen(utf8)}, what, sqlstate);
}

EtlJson
etl_json_parse_jsonb(Datum jsonb, const char *what, int sqlstate)
{
	Jsonb *value = DatumGetJsonbP(jsonb);

	return etl_json_parse_text(JsonbToCString(NULL, &value->root, (int) VARSIZE(value)), what,
							   sqlstate);
}

static void
append_place(StringInfo out, const EtlJson *at)
{
	check_stack_depth();
	if (at->parent == NULL)
	{
		appendStringInfoChar(out, '$');
		return;
	}
	append_place(out, at->parent);
	if (at->key != NULL)
		appendStringInfo(out, ".%s", at->key);
	else
		appendStringInfo(out, "[%d]", at->index);
}

char *
etl_json_place(const EtlJson *at)
{
	StringInfoData out;

	initStringInfo(&out);
	append_place(&out, at);
	return out.data;
}

void
etl_json_error(const EtlJson *at, const char *format, ...)
{
	const EtlJson *root = at;
	StringInfoData cause;
	int needed = 0;

	initStringInfo(&cause);
	do
	{
		va_list arguments;

		enlargeStringInfo(&cause, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(&cause, format, arguments);
		va_end(arguments);
	} while (needed > 0);

	while (root->parent != NULL)
		root = root->parent;
	ereport(ERROR, errcode(root->index),
			errmsg("invalid %s at %s: %s", root->key, etl_json_place(at), cause.data));
}

static void
expect(const EtlJson *json, json_type type)
{
	static const char *const nouns[] = {
		[json_type_null] = "nothing",	  [json_type_boolean] = "a boolean",
		[json_type_double] = "a number",  [json_type_int] = "an integer",
		[json_type_object] = "an object", [json_type_array] = "an array",
		[json_type_string] = "a string"};

	if (!etl_json_is(json, type))
		etl_json_error(json, "expected %s, found %s", nouns[type],
					   nouns[json_object_get_type(json->value)]);
}

EtlJson
etl_json_member(const EtlJson *object, const char *key)
{
	EtlJson member = {.parent = object, .key = key};
	const struct lh_table *table;
	const char *utf8;

	if (object->value == NULL)
		return member;
	expect(object, json_type_object);
	table = json_object_get_object(object->value);
	utf8 = etl_to_utf8(key);
	if (table->count > FEW_MEMBERS)
		json_object_object_get_ex(object->value, utf8, &member.value);
	else
	{
		for (struct lh_entry *entry = table->head; entry != NULL; entry = entry->next)
		{
			const char *name = lh_entry_k(entry);

			if (*name == *utf8 && strcmp(name, utf8) == 0)
			{
				member.value = lh_entry_v(entry);
				break;
			}
		}
	}
	return member;
}

EtlJson
etl_json_require(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	if (member.value == NULL)
		etl_json_error(object, "\"%s\" is missing", key);
	return member;
}

int
etl_json_length(const EtlJson *array)
{
	if (array->value == NULL)
		return 0;
	expect(array, json_type_array);
	return (int) json_object_array_length(array->value);
}

EtlJson
etl_json_item(const EtlJson *array, int index)
{
	CHECK_FOR_INTERRUPTS();
	expect(array, json_type_array);
	return (EtlJson){
		.value = json_object_array_get_idx(array->value, index), .parent = array, .index = index};
}

EtlJsonMembers
etl_json_members(const EtlJson *object)
{
	EtlJsonMembers members = {.member = {.parent = object}};

	if (object->value != NULL)
	{
		expect(object, json_type_object);
		members.next = json_object_get_object(object->value)->head;
	}
	return members;
}

bool
etl_json_next(EtlJsonMembers *members)
{
	struct lh_entry *entry = members->next;
	const char *key;

	CHECK_FOR_INTERRUPTS();
	if (entry == NULL)
		return false;
	key = lh_entry_k(entry);
	members->member.key = etl_from_utf8(key, strlen(key));
	members->member.value = lh_entry_v(entry);
	members->next = entry->next;
	return true;
}

void
etl_json_allow_keys(const EtlJson *object, const char *const *keys)
{
	EtlVocabulary allowed = {"key", keys, 0};

	while (keys[allowed.nwords] != NULL)
		allowed.nwords++;
	expect(object, json_type_object);
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		if (etl_word_index(&allowed, m.member.key) < 0)
			etl_json_error(object, "unknown key \"%s\"; the keys are %s", m.member.key,
						   etl_word_choices(&allowed));
	}
}

const char *
etl_json_string(const EtlJson *json)
{
	const char *utf8;
	size_t length;

	expect(json, json_type_string);
	utf8 = json_object_get_string(json->value);
	length = json_object_get_string_len(json->value);
	if (strlen(utf8) != length)
		etl_json_error(json, "a string cannot hold the character U+0000");
	return etl_from_utf8(utf8, length);
}

int64
etl_json_int(const EtlJson *json, int64 min, int64 max)
{
	int64 value;

	expect(json, json_type_int);
	value = json_object_get_int64(json->value);
	if (value < min || value > max)
		etl_json_error(json, "expected an integer from " INT64_FORMAT " to " INT64_FORMAT, min,
					   max);
	return value;
}

bool
etl_json_bool(const EtlJson *json)
{
	expect(json, json_type_boolean);
	return json_object_get_boolean(json->value);
}

int
etl_json_word(const EtlJson *json, const EtlVocabulary *vocabulary)
{
	const char *word = etl_json_string(json);
	int index = etl_word_index(vocabulary, word);

	if (index < 0)
		etl_json_error(json, "unknown %s \"%s\"; use one of %s", vocabulary->noun, word,
					   etl_word_choices(vocabulary));
	return index;
}

const char *
etl_json_get_string(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_string(&member) : NULL;
}

const char *
etl_json_need_string(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_require(object, key);

	return etl_json_string(&member);
}

int64
etl_json_get_int(const EtlJson *object, const char *key, int64 min, int64 max, int64 otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_int(&member, min, max) : otherwise;
}

bool
etl_json_get_bool(const EtlJson *object, const char *key, bool otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_bool(&member) : otherwise;
}

int
etl_json_get_word(const EtlJson *object, const char *key, const EtlVocabulary *vocabulary,
				  int otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_json_word(&member, vocabulary) : otherwise;
}

List *
etl_json_get_strings(const EtlJson *object, const char *key)
{
	EtlJson array = etl_json_member(object, key);
	List *strings = NIL;

	for (int i = 0; i < etl_json_length(&array); i++)
	{
		EtlJson item = etl_json_item(&array, i);

		strings = etl_append_text(strings, etl_json_string(&item));
	}
	return strings;
}

uint32
etl_json_get_mask(const EtlJson *object, const char *key, const EtlVocabulary *vocabulary)
{
	EtlJson member = etl_json_member(object, key);
	uint32 mask = 0;

	if (member.value != NULL && !etl_json_is(&member, json_type_array))
		return 1U << etl_json_word(&member, vocabulary);
	for (int i = 0; i < etl_json_length(&member); i++)
	{
		EtlJson item = etl_json_item(&member, i);

		mask |= 1U << etl_json_word(&item, vocabulary);
	}
	return mask;
}

void
etl_json_check_hash(const EtlJson *object, const char *key, const EtlHash *actual)
{
	const char *claimed = etl_json_get_string(object, key);

	if (claimed != NULL && strcmp(claimed, etl_hash_text(actual)) != 0)
		etl_json_error(object, "\"%s\" does not match the content; leave it out of an edited copy",
					   key);
}

static void
begin_value(StringInfo out, const char *key)
{
	if (out->len > 0 && out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[')
		appendStringInfoChar(out, ',');
	if (key != NULL)
	{
		escape_json(out, key);
		appendStringInfoChar(out, ':');
	}
}

void
etl_json_open(StringInfo out, const char *key, char bracket)
{
	begin_value(out, key);
	appendStringInfoChar(out, bracket);
}

void
etl_json_put_raw(StringInfo out, const char *key, const char *json)
{
	begin_value(out, key);
	appendStringInfoString(out, json);
}

void
etl_json_put_string(StringInfo out, const char *key, const char *value)
{
	if (value == NULL)
		return;
	begin_value(out, key);
	escape_json(out, value);
}

void
etl_json_put_strings(StringInfo out, const char *key, const List *values)
{
	ListCell *cell;

	if (values == NIL)
		return;
	etl_json_open(out, key, '[');
	foreach(cell, values)
		etl_json_put_string(out, NULL, lfirst(cell));
	appendStringInfoChar(out, ']');
}

void
etl_json_put_int(StringInfo out, const char *key, int64 value)
{
	begin_value(out, key);
	appendStringInfo(out, INT64_FORMAT, value);
}

void
etl_json_put_bool(StringInfo out, const char *key, bool value)
{
	etl_json_put_raw(out, key, value ? "true" : "false");
}
