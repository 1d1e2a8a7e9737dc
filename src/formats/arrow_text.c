/* Types as pyarrow prints them, such as "struct<zip: int32 not null>". */
#include "postgres.h"

#include "formats/arrow.h"
#include "miscadmin.h"

#define MAX_NUMBER_DIGITS 9

static bool parse_type(const char **text, EtlArrowField *field);

static bool
accept_text(const char **text, const char *token)
{
	const char *rest = etl_after_prefix(*text, token);

	if (rest != NULL)
		*text = rest;
	return rest != NULL;
}

static bool
parse_number(const char **text, int32 *number)
{
	size_t sign = **text == '-';
	size_t digits = strspn(*text + sign, "0123456789");

	*number = (int32) strtol(*text, NULL, 10);
	*text += sign + digits;
	return digits > 0 && digits <= MAX_NUMBER_DIGITS;
}

static bool
parse_length(const char **text, EtlArrowField *field)
{
	return accept_text(text, "[") && parse_number(text, &field->size) && accept_text(text, "]");
}

static const char *
take_until(const char **text, const char *ends)
{
	const char *start = *text;

	*text += strcspn(start, ends);
	return pnstrdup(start, *text - start);
}

/* Takes the name of a type, if a whole one starts here. */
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

static bool
starts_type(const char *text)
{
	return parse_name(&text) != NULL || accept_text(&text, "dictionary<") ||
		   accept_text(&text, "extension<");
}

/* Names are not quoted, so one ends at the first colon that a type follows. */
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

/* A map shows the names of its parts only where they are not the usual ones. */
static bool
skip_part_name(const char **text)
{
	if (!accept_text(text, " ('"))
		return true;
	*text += strcspn(*text, "'");
	return accept_text(text, "')");
}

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
 * An extension does not show its storage type.  Its arguments stay in its name, so
 * that a change to them is seen; a Python class, in angle brackets, does not.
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

EtlArrowField *
etl_arrow_parse_type(const char *text)
{
	EtlArrowField *field = etl_arrow_root();

	return parse_type(&text, field) && *text == '\0' ? field : NULL;
}
