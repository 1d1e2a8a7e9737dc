/*
 * The spelling of a value: the text by which release 0.1.0 stored it.
 *
 * Request ids and the fingerprints of change sets hash the spelling, and version 1 of the stored
 * changes holds nothing else.  So the spelling of an existing kind must never change, and
 * sql/model_identity.sql pins it.  What people read is in wording.c.
 *
 * This is the only place where a change's text is turned into a value.
 */
#include "postgres.h"

#include "model/value.h"
#include "utils/varlena.h"

#define NOT_NULL " NOT NULL"
#define BEFORE_DEFAULT " DEFAULT "
#define BEFORE_GENERATION ", "
#define BEFORE_EXPRESSION " as "

/* Returns the value's expression with the paths in place of $1, $2, ... */
static const char *
spell_expression(const EtlValue *value)
{
	const char *rest = value->text;
	StringInfoData out;
	int number;

	if (value->fields == NIL)
		return rest;
	initStringInfo(&out);
	while ((number = etl_copy_to_placeholder(&out, &rest, list_length(value->fields))) > 0)
		appendStringInfoString(&out, list_nth(value->fields, number - 1));
	return out.data;
}

static const char *
spell_generation(const EtlValue *value)
{
	const char *word = etl_generations.words[value->generation];

	Assert(word != NULL);
	if (value->text == NULL)
		return word;
	return psprintf("%s" BEFORE_EXPRESSION "%s", word, spell_expression(value));
}

static const char *
spell_field(const EtlValue *value)
{
	const char *type = etl_type_text(&value->type);
	const char *null = value->nullability == ETL_NOT_NULL ? NOT_NULL : "";

	if (value->generation != ETL_NOT_GENERATED)
		return psprintf("%s%s" BEFORE_GENERATION "%s", type, null, spell_generation(value));
	if (value->text != NULL)
		return psprintf("%s%s" BEFORE_DEFAULT "%s", type, null, spell_expression(value));
	return psprintf("%s%s", type, null);
}

static const char *
spell_property(const EtlValue *value)
{
	List *words = etl_append_text(NIL, value->text);
	ListCell *cell;

	if (value->name != NULL)
		words = lappend(words, etl_literal(value->name));
	foreach(cell, value->fields)
		words = lappend(words, etl_literal(lfirst(cell)));
	return etl_join(words, " ");
}

/*
 * Returns the frozen text of a value, or NULL for NULL.  It is the same for a value that was read
 * from version 1 as for the one that was written there, so it also serves to compare values.
 */
const char *
etl_value_spelling(const EtlValue *value)
{
	if (value == NULL)
		return NULL;
	switch (value->kind)
	{
		case ETL_VALUE_TEXT:
		case ETL_VALUE_SUBJECT:
		case ETL_VALUE_PATH:
			return value->text;
		case ETL_VALUE_TYPE:
			return etl_type_text(&value->type);
		case ETL_VALUE_FIELD:
			return spell_field(value);
		case ETL_VALUE_NULLABILITY:
			return etl_nullabilities.words[value->nullability];
		case ETL_VALUE_EXPRESSION:
		case ETL_VALUE_CONSTRAINT:
			return spell_expression(value);
		case ETL_VALUE_GENERATION:
			return spell_generation(value);
		case ETL_VALUE_ORDER:
			return etl_join(value->fields, ", ");
		case ETL_VALUE_PROPERTY:
			return spell_property(value);
	}
	elog(ERROR, "unrecognized kind of value: %d", (int) value->kind);
}

/* Moves past the prefix if the text starts with it, and returns whether it did. */
static bool
skip(const char **text, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(*text, prefix, length) != 0)
		return false;
	*text += length;
	return true;
}

static bool
read_generation(const char *text, EtlValue *value)
{
	for (int i = ETL_NOT_GENERATED + 1; i < etl_generations.nwords; i++)
	{
		if (skip(&text, etl_generations.words[i]))
		{
			value->generation = (EtlGeneration) i;
			value->text = skip(&text, BEFORE_EXPRESSION) ? text : NULL;
			return true;
		}
	}
	return false;
}

/* Returns where the type ends in the spelling of a field. */
static const char *
end_of_type(const char *text)
{
	for (int depth = 0; *text != '\0'; text = Max(etl_skip_quoted(text), text + 1))
	{
		const char *at = text;

		if (depth == 0 &&
			(skip(&at, NOT_NULL) || skip(&at, BEFORE_DEFAULT) || skip(&at, BEFORE_GENERATION)))
			break;
		depth += (*text == '(') - (*text == ')');
	}
	return text;
}

/* The spelling does not tell a nullable field from one whose source does not say. */
static bool
read_field(const char *text, EtlValue *value)
{
	const char *rest = end_of_type(text);

	if (!etl_type_from_text(pnstrdup(text, rest - text), &value->type))
		return false;
	value->nullability = skip(&rest, NOT_NULL) ? ETL_NOT_NULL : ETL_NULLABILITY_UNSTATED;
	if (skip(&rest, BEFORE_GENERATION))
		return read_generation(rest, value);
	value->text = skip(&rest, BEFORE_DEFAULT) ? rest : NULL;
	return true;
}

/* The spelling has no name, and shows the kind only by its first words. */
static bool
read_constraint(const char *text, EtlValue *value)
{
	static const char *const openings[] = {[ETL_PRIMARY_KEY] = "PRIMARY KEY",
										   [ETL_UNIQUE] = "UNIQUE",
										   [ETL_FOREIGN_KEY] = "FOREIGN KEY",
										   [ETL_CHECK] = "NOT NULL",
										   [ETL_EXCLUSION] = "EXCLUDE",
										   [ETL_PARTITION_KEY] = "PARTITION BY",
										   [ETL_REPLICA_IDENTITY] = "REPLICA IDENTITY"};

	value->text = text;
	for (size_t i = 0; i < lengthof(openings); i++)
	{
		value->constraint_kind = (EtlConstraintKind) i;
		if (skip(&text, openings[i]))
			return true;
	}
	value->constraint_kind = ETL_CHECK;
	return strstr(text, "CHECK") != NULL;
}

static bool
read_order(const char *text, EtlValue *value)
{
	List *names;

	if (!SplitGUCList(pstrdup(text), ',', &names))
		return false;
	*value = *etl_value_of_order(names);
	return true;
}

/* Fills in a value of the kind that it has already.  Reads leniently, as the caller checks. */
static bool
read_value(const char *text, EtlValue *value)
{
	int index;

	switch (value->kind)
	{
		case ETL_VALUE_SUBJECT:
		case ETL_VALUE_PATH:
		case ETL_VALUE_EXPRESSION:
			value->text = text;
			return true;
		case ETL_VALUE_TYPE:
			return etl_type_from_text(text, &value->type);
		case ETL_VALUE_FIELD:
			return read_field(text, value);
		case ETL_VALUE_NULLABILITY:
			index = etl_word_index(&etl_nullabilities, text);
			value->nullability = (EtlNullability) Max(index, 0);
			return index >= 0;
		case ETL_VALUE_GENERATION:
			return read_generation(text, value);
		case ETL_VALUE_CONSTRAINT:
			return read_constraint(text, value);
		case ETL_VALUE_ORDER:
			return read_order(text, value);
		default:
			return false;
	}
}

/*
 * Returns a value that has exactly this spelling, or NULL for NULL.  It is of the expected kind if
 * the text can be read as that, and otherwise plain text: no spelling is an error.
 */
const EtlValue *
etl_value_from_spelling(EtlValueKind expected, const char *spelling)
{
	EtlValue value = {expected};

	if (spelling != NULL && read_value(spelling, &value) &&
		strcmp(etl_value_spelling(&value), spelling) == 0)
		return etl_value_create(value);
	return etl_value_of_text(spelling);
}
