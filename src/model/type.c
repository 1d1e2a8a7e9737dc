/* The rules and the spelling of logical types. */
#include "postgres.h"

#include "common/string.h"
#include "model/bytes.h"
#include "model/type.h"

typedef enum SizeStyle
{
	NO_SIZE,
	WIDTH,	  /* int32 */
	LENGTH,	  /* string(40) */
	DIGITS,	  /* timestamp(6) */
	ORDER,	  /* enum('a', 'b') in any order */
	PRECISION /* decimal(12,2) */
} SizeStyle;

typedef enum NameStyle
{
	NO_NAME,
	OPTIONAL_NAME, /* interval(6) day to second */
	REQUIRED_NAME  /* opaque(inet) */
} NameStyle;

typedef struct KindInfo
{
	const char *word;
	SizeStyle size;
	NameStyle name;
	EtlNesting nesting;
} KindInfo;

#define NO_ORDER ") in any order"
#define MAX_SECOND_DIGITS 12
#define MAX_DECIMAL_DIGITS 1000000

static const KindInfo kinds[ETL_LAST_TYPE_KIND + 1] = {
	[ETL_TYPE_ANY] = {"any"},
	[ETL_TYPE_NULL] = {"null"},
	[ETL_TYPE_BOOLEAN] = {"boolean"},
	[ETL_TYPE_INT] = {"int", WIDTH},
	[ETL_TYPE_UINT] = {"uint", WIDTH},
	[ETL_TYPE_FLOAT] = {"float", WIDTH},
	[ETL_TYPE_DECIMAL] = {"decimal", PRECISION},
	[ETL_TYPE_STRING] = {"string", LENGTH},
	[ETL_TYPE_CHAR] = {"char", LENGTH},
	[ETL_TYPE_BINARY] = {"binary", LENGTH},
	[ETL_TYPE_FIXED_BINARY] = {"fixed_binary", LENGTH},
	[ETL_TYPE_BITS] = {"bits", LENGTH},
	[ETL_TYPE_FIXED_BITS] = {"fixed_bits", LENGTH},
	[ETL_TYPE_DATE] = {"date"},
	[ETL_TYPE_TIME] = {"time", DIGITS},
	[ETL_TYPE_TIMETZ] = {"timetz", DIGITS},
	[ETL_TYPE_TIMESTAMP] = {"timestamp", DIGITS},
	[ETL_TYPE_TIMESTAMPTZ] = {"timestamptz", DIGITS},
	[ETL_TYPE_DATETIME] = {"datetime", DIGITS},
	[ETL_TYPE_INTERVAL] = {"interval", DIGITS, OPTIONAL_NAME},
	[ETL_TYPE_UUID] = {"uuid"},
	[ETL_TYPE_JSON] = {"json"},
	[ETL_TYPE_ENUM] = {"enum", ORDER},
	[ETL_TYPE_OPAQUE] = {"opaque", NO_SIZE, REQUIRED_NAME},
	[ETL_TYPE_REFERENCE] = {"reference", NO_SIZE, REQUIRED_NAME},
	[ETL_TYPE_LIST] = {"list", LENGTH, NO_NAME, ETL_HAS_ELEMENT},
	[ETL_TYPE_FIXED_LIST] = {"fixed_list", LENGTH, NO_NAME, ETL_HAS_ELEMENT},
	[ETL_TYPE_MAP] = {"map", NO_SIZE, NO_NAME, ETL_HAS_ENTRIES},
	[ETL_TYPE_STRUCT] = {"struct", NO_SIZE, NO_NAME, ETL_HAS_MEMBERS},
	[ETL_TYPE_UNION] = {"union", NO_SIZE, NO_NAME, ETL_HAS_MEMBERS},
	[ETL_TYPE_RANGE] = {"range", NO_SIZE, NO_NAME, ETL_HAS_ELEMENT},
	[ETL_TYPE_MULTIRANGE] = {"multirange", NO_SIZE, NO_NAME, ETL_HAS_ELEMENT},
};

/* Returns how a type holds other fields. */
EtlNesting
etl_type_nesting(const EtlType *type)
{
	Assert(type->kind <= ETL_LAST_TYPE_KIND);
	return kinds[type->kind].nesting;
}

/*
 * Returns whether two types are the same in every part.  The fields inside them are not compared.
 */
bool
etl_type_equal(const EtlType *a, const EtlType *b)
{
	ListCell *x;
	ListCell *y;

	if (a->kind != b->kind || a->size != b->size || a->scale != b->scale ||
		!etl_same_text(a->name, b->name) || list_length(a->labels) != list_length(b->labels))
		return false;
	forboth(x, a->labels, y, b->labels)
	{
		if (strcmp(lfirst(x), lfirst(y)) != 0)
			return false;
	}
	return true;
}

static bool
size_is_valid(SizeStyle style, int32 size)
{
	switch (style)
	{
		case NO_SIZE:
			return size == ETL_UNBOUNDED;
		case ORDER:
			return size == ETL_UNBOUNDED || size == ETL_UNSTATED;
		case WIDTH:
			return size == ETL_UNSTATED || (size >= 8 && size <= 256 && size % 8 == 0);
		case LENGTH:
			return size >= ETL_UNSTATED;
		case DIGITS:
			return size == ETL_UNSTATED || (size >= 0 && size <= MAX_SECOND_DIGITS);
		case PRECISION:
			return size >= ETL_UNSTATED && size != 0 && size <= MAX_DECIMAL_DIGITS;
	}
	return false;
}

/* Returns a sentence on why a type is invalid, or NULL if it is valid. */
const char *
etl_type_problem(const EtlType *type)
{
	const KindInfo *info = &kinds[type->kind];
	int32 max_scale = info->size == PRECISION && type->size > 0 ? MAX_DECIMAL_DIGITS : 0;

	if (!size_is_valid(info->size, type->size))
		return psprintf("Type %s cannot have size %d.", info->word, type->size);
	if (type->scale < -max_scale || type->scale > max_scale)
		return psprintf("Type %s cannot have scale %d.", info->word, type->scale);
	if (type->name == NULL ? info->name == REQUIRED_NAME : info->name == NO_NAME)
		return psprintf(type->name == NULL ? "Type %s needs a name." : "Type %s takes no name.",
						info->word);
	if (type->labels != NIL && type->kind != ETL_TYPE_ENUM)
		return psprintf("Type %s takes no labels.", info->word);
	return NULL;
}

/* Returns a string as a constant of standard SQL, whatever the session's settings. */
char *
etl_literal(const char *value)
{
	char *literal = palloc(2 * strlen(value) + 3);
	char *out = literal;

	*out++ = '\'';
	for (; *value != '\0'; value++)
	{
		if (*value == '\'')
			*out++ = '\'';
		*out++ = *value;
	}
	*out++ = '\'';
	*out = '\0';
	return literal;
}

static const char *
enum_text(const EtlType *type)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfoString(&out, "enum(");
	foreach(cell, type->labels)
		appendStringInfo(&out, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 etl_literal(lfirst(cell)));
	appendStringInfoString(&out, type->size == ETL_UNSTATED ? NO_ORDER : ")");
	return out.data;
}

static const char *
sized_text(const EtlType *type)
{
	const KindInfo *info = &kinds[type->kind];

	if (type->size == ETL_UNBOUNDED)
		return info->word;
	if (type->size == ETL_UNSTATED)
		return psprintf("%s(?)", info->word);
	if (info->size == WIDTH)
		return psprintf("%s%d", info->word, type->size);
	if (info->size == PRECISION)
		return psprintf("%s(%d,%d)", info->word, type->size, type->scale);
	return psprintf("%s(%d)", info->word, type->size);
}

/*
 * Returns the name of a type, such as int32, decimal(12,2), string(?) or opaque(inet).  This syntax
 * is dumped in observations and hashed in changes, so it must not change.
 */
const char *
etl_type_text(const EtlType *type)
{
	if (type->kind == ETL_TYPE_ENUM)
		return enum_text(type);
	if (type->name == NULL)
		return sized_text(type);
	if (kinds[type->kind].name == REQUIRED_NAME)
		return psprintf("%s(%s)", kinds[type->kind].word, type->name);
	return psprintf("%s %s", sized_text(type), type->name);
}

/* Collects what stands between quotes; the caller's round trip checks the punctuation. */
static List *
read_labels(const char *text)
{
	List *labels = NIL;
	char *out = palloc(strlen(text) + 1);

	while ((text = strchr(text, '\'')) != NULL)
	{
		labels = lappend(labels, out);
		for (text++; *text != '\0' && (*text != '\'' || *++text == '\''); text++)
			*out++ = *text;
		*out++ = '\0';
	}
	return labels;
}

static void
read_size_and_name(const char *text, EtlType *type)
{
	const char *blank = strchr(text, ' ');
	char *end;

	if (blank != NULL)
		type->name = blank + 1;
	text += *text == '(';
	if (*text == '?')
		type->size = ETL_UNSTATED;
	else if (*text >= '0' && *text <= '9')
	{
		type->size = (int32) strtol(text, &end, 10);
		if (*end == ',')
			type->scale = (int32) strtol(end + 1, NULL, 10);
	}
}

/*
 * Reads what etl_type_text() gives into *type, and returns false for any other text.  It reads
 * leniently, and then accepts only what prints back as it was written.
 */
bool
etl_type_from_text(const char *text, EtlType *type)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz_");
	const char *rest = text + length;

	for (int kind = 0; kind <= ETL_LAST_TYPE_KIND; kind++)
	{
		if (strncmp(kinds[kind].word, text, length) != 0 || kinds[kind].word[length] != '\0')
			continue;
		*type = etl_type(kind);
		if (kind == ETL_TYPE_ENUM)
		{
			type->labels = read_labels(rest);
			type->size = pg_str_endswith(rest, NO_ORDER) ? ETL_UNSTATED : ETL_UNBOUNDED;
		}
		else if (kinds[kind].name != REQUIRED_NAME)
			read_size_and_name(rest, type);
		else if (strlen(rest) >= 2)
			type->name = pnstrdup(rest + 1, strlen(rest) - 2);
		return etl_type_problem(type) == NULL && strcmp(etl_type_text(type), text) == 0;
	}
	return false;
}
