/*
 * Parses Arrow types as pyarrow prints them, such as "struct<zip: int32 not null>".
 *
 * Each parse function takes a pointer to the current position and moves it past what it has
 * read.  It returns false or NULL if the text does not fit, and the position is then undefined.
 */
#include "postgres.h"

#include "formats/arrow.h"
#include "miscadmin.h"

#define MAX_NUMBER_DIGITS 9

static bool parse_type(const char **text, EtlArrowField *field);

/* If the text starts with the token, moves past it and returns true. */
static bool
accept_text(const char **text, const char *token)
{
	const char *rest = etl_after_prefix(*text, token);

	if (rest != NULL)
		*text = rest;
	return rest != NULL;
}

/* Parses an integer of up to nine digits, which may have a minus sign. */
static bool
parse_number(const char **text, int32 *number)
{
	size_t sign = **text == '-';
	size_t digits = strspn(*text + sign, "0123456789");

	*number = (int32) strtol(*text, NULL, 10);
	*text += sign + digits;
	return digits > 0 && digits <= MAX_NUMBER_DIGITS;
}

/* Parses a fixed length such as "[16]" into the field's size. */
static bool
parse_length(const char **text, EtlArrowField *field)
{
	return accept_text(text, "[") && parse_number(text, &field->size) && accept_text(text, "]");
}

/* Returns a copy of the text up to the first of the characters in "ends", and moves there. */
static const char *
take_until(const char **text, const char *ends)
{
	const char *start = *text;

	*text += strcspn(start, ends);
	return pnstrdup(start, *text - start);
}

/* If the whole name of a type starts here, moves past it and returns the type; else NULL. */
static const EtlArrowType *
parse_name(const char **text)
{
	for (const EtlArrowType *type = etl_arrow_types; type->name != NULL; type++)
	{
		const char *rest = **text == *type->name ? etl_after_prefix(*text, type->name) : NULL;

		if (rest != NULL && strchr("<>[](,= ", *rest) != NULL)
		{
			*text = rest;
			return type;
		}
	}
	return NULL;
}

/* Returns true if a type starts at this text. */
static bool
starts_type(const char *text)
{
	return parse_name(&text) != NULL || accept_text(&text, "dictionary<") ||
		   accept_text(&text, "extension<");
}

/*
 * Parses "name: type", with any " not null" and union code, into a new child of "parent".
 * Names are not quoted, so a name ends at the first colon that a type follows.
 */
static bool
parse_child(const char **text, EtlArrowField *parent)
{
	const char *colon = *text;
	EtlArrowField *child;
	int32 type_id;

	while ((colon = strchr(colon, ':')) != NULL && (colon[1] != ' ' || !starts_type(colon + 2)))
	{
		CHECK_FOR_INTERRUPTS();
		colon++;
	}
	if (colon == NULL)
		return false;
	child = etl_arrow_add_child(parent, pnstrdup(*text, colon - *text), true);
	*text = colon + 2;
	if (!parse_type(text, child))
		return false;
	if (accept_text(text, " not null"))
		child->nullability = ETL_NOT_NULL;
	return !accept_text(text, "=") || parse_number(text, &type_id);
}

/* Parses "<child, child, ...>" into the field's children. */
static bool
parse_children(const char **text, EtlArrowField *field)
{
	if (accept_text(text, "<>"))
		return true;
	if (!accept_text(text, "<"))
		return false;
	do
	{
		if (!parse_child(text, field))
			return false;
	} while (accept_text(text, ", "));
	return accept_text(text, ">");
}

/*
 * Skips " ('name')" if it comes next.  A map prints that for its key, value or entries where
 * they do not have their usual names.
 */
static bool
skip_part_name(const char **text)
{
	if (!accept_text(text, " ('"))
		return true;
	*text += strcspn(*text, "'");
	return accept_text(text, "')");
}

/* Parses "<key type, value type>" into the struct of entries that an Arrow map holds. */
static bool
parse_map(const char **text, EtlArrowField *field)
{
	EtlArrowField *entries = etl_arrow_add_child(field, "entries", false);
	EtlArrowField *key = etl_arrow_add_child(entries, "key", false);
	EtlArrowField *value = etl_arrow_add_child(entries, "value", true);

	entries->type = etl_arrow_type(ETL_ARROW_STRUCT, 0);
	value->nullability = ETL_NULLABILITY_UNSTATED;
	if (!accept_text(text, "<") || !parse_type(text, key) || !skip_part_name(text) ||
		!accept_text(text, ", ") || !parse_type(text, value) || !skip_part_name(text))
		return false;
	accept_text(text, ", keys_sorted");
	return skip_part_name(text) && accept_text(text, ">");
}

/* Parses what follows "dictionary<values=".  The field takes the type of the values. */
static bool
parse_dictionary(const char **text, EtlArrowField *field)
{
	int32 ordered;

	if (etl_after_prefix(*text, "dictionary<") != NULL || !parse_type(text, field) ||
		!accept_text(text, ", indices=") || (field->index_type = parse_name(text)) == NULL ||
		!accept_text(text, ", ordered=") || !parse_number(text, &ordered))
		return false;
	field->is_ordered = ordered != 0;
	return accept_text(text, ">");
}

/*
 * Parses what follows "extension<" into the field's extension name.  The text does not show the
 * storage type.  Arguments in square brackets stay in the name, so that a change to them is
 * seen; a Python class in angle brackets is dropped.
 */
static bool
parse_extension(const char **text, EtlArrowField *field)
{
	const char *start = *text;
	size_t name_length = strcspn(start, "<>[");
	const char *rest;

	for (int open = 0; **text != '\0' && (open > 0 || **text != '>'); (*text)++)
		open += (**text == '<') - (**text == '>');
	field->extension = pnstrdup(start, start[name_length] == '[' ? *text - start : name_length);
	if (etl_after_prefix(field->extension, "arrow.opaque[") != NULL &&
		(rest = strstr(field->extension, ", type_name=")) != NULL)
	{
		accept_text(&rest, ", type_name=");
		field->opaque_name = take_until(&rest, ",");
		field->extension = "arrow.opaque";
	}
	return accept_text(text, ">");
}

/* Parses one type, with its arguments and children, into the field. */
static bool
parse_type(const char **text, EtlArrowField *field)
{
	if (accept_text(text, "dictionary<values="))
		return parse_dictionary(text, field);
	if (accept_text(text, "extension<"))
		return parse_extension(text, field);
	if ((field->type = parse_name(text)) == NULL)
		return false;
	switch (field->type->kind)
	{
		case ETL_ARROW_DECIMAL:
			return accept_text(text, "(") && parse_number(text, &field->size) &&
				   accept_text(text, ", ") && parse_number(text, &field->scale) &&
				   accept_text(text, ")");
		case ETL_ARROW_TIMESTAMP:
			if (accept_text(text, ", tz="))
				field->zone = take_until(text, "]");
			return accept_text(text, "]");
		case ETL_ARROW_FIXED_BINARY:
			return parse_length(text, field);
		case ETL_ARROW_FIXED_LIST:
			return parse_children(text, field) && parse_length(text, field);
		case ETL_ARROW_MAP:
			return parse_map(text, field);
		default:
			return **text != '<' || parse_children(text, field);
	}
}

/*
 * Returns a nameless field of the type that text such as "list<item: int32>" spells, or NULL if
 * the whole text is not one type.
 */
EtlArrowField *
etl_arrow_parse_type(const char *text)
{
	EtlArrowField *field = etl_arrow_root();

	return parse_type(&text, field) && *text == '\0' ? field : NULL;
}
