/* From JSON text to a tree that a memory context owns. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/json.h"
#include "utils/jsonb.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* json-c cannot be interrupted, so it gets its input in pieces. */
#define CHUNK_BYTES ((size_t) 1 << 20)

/* A tokener's buffer stays as large as the longest string that it has read. */
#define MAX_BYTES_FOR_REUSE 16384

/* Making a tokener costs more than reading a small value, so one is kept. */
static json_tokener *spare_tokener;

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

/*
 * Makes the current memory context own a tree that was built by other means, and returns it as a
 * document.
 */
EtlJson
etl_json_adopt(EtlJsonValue *value, const char *what, int sqlstate)
{
	create_owner()->value = value;
	return (EtlJson){.value = value, .key = what, .index = sqlstate};
}

/* Raises an error that gives the line and column of an offset in the text. */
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

/* Returns the length of the byte order mark that the text starts with, or 0. */
size_t
etl_byte_order_mark_length(EtlBytes utf8)
{
	const size_t length = strlen(BYTE_ORDER_MARK);

	return utf8.length >= length && memcmp(utf8.data, BYTE_ORDER_MARK, length) == 0 ? length : 0;
}

/*
 * Parses the value that starts at *offset, and moves past it and the white space after it.  The
 * current memory context owns the result.
 */
EtlJson
etl_json_parse_next(EtlBytes utf8, size_t *offset, const char *what, int sqlstate)
{
	const size_t start = *offset;
	Owner *owner = create_owner();
	enum json_tokener_error status = json_tokener_continue;

	if (*offset == 0)
		*offset = etl_byte_order_mark_length(utf8);
	owner->tokener =
		spare_tokener != NULL ? spare_tokener : json_tokener_new_ex(ETL_MAX_JSON_DEPTH);
	spare_tokener = NULL;
	etl_check_allocated(owner->tokener != NULL);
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
	if (spare_tokener == NULL && *offset - start <= MAX_BYTES_FOR_REUSE)
	{
		json_tokener_reset(owner->tokener);
		spare_tokener = owner->tokener;
	}
	else
		json_tokener_free(owner->tokener);
	owner->tokener = NULL;

	while (*offset < utf8.length && isspace((unsigned char) utf8.data[*offset]))
		(*offset)++;
	return (EtlJson){.value = owner->value, .key = what, .index = sqlstate};
}

/*
 * Parses a whole document in UTF-8, which the current memory context then owns.  Errors in it, now
 * or later, have this SQLSTATE, and "what" completes "invalid ..." in them.
 */
EtlJson
etl_json_parse(EtlBytes utf8, const char *what, int sqlstate)
{
	size_t offset = 0;
	EtlJson json = etl_json_parse_next(utf8, &offset, what, sqlstate);

	if (offset < utf8.length)
		etl_json_syntax_error(utf8, offset, what, sqlstate, "text follows the end of the document");
	return json;
}

/* Parses a document in the database's encoding, as etl_json_parse() does. */
EtlJson
etl_json_parse_text(const char *text, const char *what, int sqlstate)
{
	const char *utf8 = etl_to_utf8(text);

	return etl_json_parse((EtlBytes){utf8, strlen(utf8)}, what, sqlstate);
}

/* Returns a jsonb datum as a document, as etl_json_parse() would. */
EtlJson
etl_json_parse_jsonb(Datum jsonb, const char *what, int sqlstate)
{
	Jsonb *value = DatumGetJsonbP(jsonb);

	return etl_json_parse_text(JsonbToCString(NULL, &value->root, (int) VARSIZE(value)), what,
							   sqlstate);
}
