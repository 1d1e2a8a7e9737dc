/*
 * Making the values of changes, and their binary and JSON forms.
 *
 * Each kind of value uses some of EtlValue's members, which are called its parts here.  Both forms
 * hold the kind, and then those parts in the order of their bits.
 */
#include "postgres.h"

#include "model/value.h"

enum
{
	TYPE = 1 << 0,
	NULLABILITY = 1 << 1,
	GENERATION = 1 << 2,
	CONSTRAINT = 1 << 3,
	NAME = 1 << 4,
	TEXT = 1 << 5,
	FIELDS = 1 << 6
};

/* The JSON key of each part, in the order of the bits. */
static const char *const part_keys[] = {"type", "nullability", "generation", "constraint",
										"name", "text",		   "fields"};

/* The parts of a kind are stored, so a kind that needs another part is a new kind. */
static const struct
{
	const char *word;
	int parts;
	int required;
} kinds[] = {
	[ETL_VALUE_TEXT] = {"text", TEXT, TEXT},
	[ETL_VALUE_SUBJECT] = {"subject", TEXT, TEXT},
	[ETL_VALUE_PATH] = {"path", TEXT, TEXT},
	[ETL_VALUE_TYPE] = {"type", TYPE, TYPE},
	[ETL_VALUE_FIELD] = {"field", TYPE | NULLABILITY | GENERATION | TEXT | FIELDS,
						 TYPE | NULLABILITY},
	[ETL_VALUE_NULLABILITY] = {"nullability", NULLABILITY, NULLABILITY},
	[ETL_VALUE_EXPRESSION] = {"expression", TEXT | FIELDS, TEXT},
	[ETL_VALUE_GENERATION] = {"generation", GENERATION | TEXT | FIELDS, GENERATION},
	[ETL_VALUE_CONSTRAINT] = {"constraint", CONSTRAINT | NAME | TEXT | FIELDS, CONSTRAINT | TEXT},
	[ETL_VALUE_ORDER] = {"order", FIELDS, 0},
	[ETL_VALUE_PROPERTY] = {"property", NAME | TEXT | FIELDS, TEXT},
};

/* Returns whether the value lacks a part that its kind cannot do without. */
static bool
is_incomplete(const EtlValue *value)
{
	int required = kinds[value->kind].required;

	return ((required & TEXT) && value->text == NULL) ||
		   ((required & GENERATION) && value->generation == ETL_NOT_GENERATED);
}

/* Returns an allocated copy of a value, which must have the parts that its kind requires. */
const EtlValue *
etl_value_create(EtlValue value)
{
	EtlValue *copy = palloc(sizeof(EtlValue));

	Assert(value.kind < lengthof(kinds) && !is_incomplete(&value));
	*copy = value;
	return copy;
}

/* Returns a value of a kind that needs only a text, or NULL for a NULL text. */
const EtlValue *
etl_value_of_string(EtlValueKind kind, const char *text)
{
	Assert(kinds[kind].required == TEXT);
	return text != NULL ? etl_value_create((EtlValue){kind, .text = text}) : NULL;
}

/* Returns a text without structure as a value, or NULL for NULL. */
const EtlValue *
etl_value_of_text(const char *text)
{
	return etl_value_of_string(ETL_VALUE_TEXT, text);
}

/* Returns the path of a field as a value. */
const EtlValue *
etl_value_of_path(const EtlField *field)
{
	return etl_value_of_string(ETL_VALUE_PATH, etl_field_path(field));
}

/* Returns a logical type, without the fields inside it, as a value. */
const EtlValue *
etl_value_of_type(const EtlType *type)
{
	return etl_value_create((EtlValue){ETL_VALUE_TYPE, .type = *type});
}

/* Completes a value with the text and the paths of an expression, which may be NULL. */
static const EtlValue *
with_expression(EtlValue value, const EtlExpression *expression)
{
	ListCell *cell;

	if (expression != NULL)
	{
		value.text = expression->printed;
		foreach(cell, expression->fields)
			value.fields = lappend(value.fields, etl_field_path(lfirst(cell)));
	}
	return etl_value_create(value);
}

/* Returns a field's definition as a value: its type, its nullability, and what fills it. */
const EtlValue *
etl_value_of_field(const EtlField *field)
{
	return with_expression((EtlValue){ETL_VALUE_FIELD, .type = field->type,
									  .nullability = field->nullability,
									  .generation = field->generation},
						   field->expression);
}

/* Returns the value that says whether a field can be null. */
const EtlValue *
etl_value_of_nullability(EtlNullability nullability)
{
	return etl_value_create((EtlValue){ETL_VALUE_NULLABILITY, .nullability = nullability});
}

/* Returns a default or a query as a value, or NULL for NULL. */
const EtlValue *
etl_value_of_expression(const EtlExpression *expression)
{
	if (expression == NULL)
		return NULL;
	return with_expression((EtlValue){ETL_VALUE_EXPRESSION}, expression);
}

/* Returns how a field is generated, or NULL if it is neither an identity nor generated. */
const EtlValue *
etl_value_of_generation(const EtlField *field)
{
	if (field->generation == ETL_NOT_GENERATED)
		return NULL;
	return with_expression((EtlValue){ETL_VALUE_GENERATION, .generation = field->generation},
						   field->expression);
}

/* Returns a constraint, key or index as a value, or NULL for NULL. */
const EtlValue *
etl_value_of_constraint(const EtlConstraint *constraint)
{
	if (constraint == NULL)
		return NULL;
	return with_expression((EtlValue){ETL_VALUE_CONSTRAINT, .constraint_kind = constraint->kind,
									  .name = constraint->name},
						   &constraint->body);
}

/* Returns the order of some sibling fields as a value, given their unquoted names. */
const EtlValue *
etl_value_of_order(const List *names)
{
	EtlValue value = {ETL_VALUE_ORDER};
	ListCell *cell;

	foreach(cell, names)
		value.fields = lappend(value.fields, etl_path_of_name(lfirst(cell)));
	return etl_value_create(value);
}

/* Returns the path that a value is, or NULL if it is NULL or of another kind. */
const char *
etl_value_path(const EtlValue *value)
{
	return value != NULL && value->kind == ETL_VALUE_PATH ? value->text : NULL;
}

/* Returns the type that a value is, or NULL if it is NULL or of another kind. */
const EtlType *
etl_value_type(const EtlValue *value)
{
	return value != NULL && value->kind == ETL_VALUE_TYPE ? &value->type : NULL;
}

static void
put_type(StringInfo out, const EtlType *type)
{
	etl_put_uint(out, type->kind);
	etl_put_int(out, type->size);
	etl_put_optional_string(out, type->name);
	if (type->kind == ETL_TYPE_DECIMAL)
		etl_put_int(out, type->scale);
	if (type->kind == ETL_TYPE_ENUM)
		etl_put_strings(out, type->labels);
}

static EtlType
get_type(EtlBytes *in)
{
	EtlType type = {(EtlTypeKind) etl_get_uint(in, ETL_LAST_TYPE_KIND)};
	const char *problem;

	type.size = (int32) etl_get_int(in);
	type.name = etl_get_optional_string(in);
	if (type.kind == ETL_TYPE_DECIMAL)
		type.scale = (int32) etl_get_int(in);
	if (type.kind == ETL_TYPE_ENUM)
		type.labels = etl_get_strings(in);
	if ((problem = etl_type_problem(&type)) != NULL)
		etl_report_damage(problem);
	return type;
}

/* Appends the binary form of a value, which may be NULL. */
void
etl_put_value(StringInfo out, const EtlValue *value)
{
	int parts = value != NULL ? kinds[value->kind].parts : 0;

	etl_put_uint(out, value != NULL ? value->kind + 1 : 0);
	if (parts & TYPE)
		put_type(out, &value->type);
	if (parts & NULLABILITY)
		etl_put_uint(out, value->nullability);
	if (parts & GENERATION)
		etl_put_uint(out, value->generation);
	if (parts & CONSTRAINT)
		etl_put_uint(out, value->constraint_kind);
	if (parts & NAME)
		etl_put_optional_string(out, value->name);
	if (parts & TEXT)
		etl_put_optional_string(out, value->text);
	if (parts & FIELDS)
		etl_put_strings(out, value->fields);
}

/* Reads what etl_put_value() wrote, and raises an error if it is damaged.  Strings are shared. */
const EtlValue *
etl_get_value(EtlBytes *in)
{
	uint64 tag = etl_get_uint(in, lengthof(kinds));
	EtlValue value = {0};
	int parts;

	if (tag == 0)
		return NULL;
	value.kind = (EtlValueKind) (tag - 1);
	parts = kinds[value.kind].parts;
	if (parts & TYPE)
		value.type = get_type(in);
	if (parts & NULLABILITY)
		value.nullability = (EtlNullability) etl_get_uint(in, etl_nullabilities.nwords - 1);
	if (parts & GENERATION)
		value.generation = (EtlGeneration) etl_get_uint(in, etl_generations.nwords - 1);
	if (parts & CONSTRAINT)
		value.constraint_kind =
			(EtlConstraintKind) etl_get_uint(in, etl_constraint_kinds.nwords - 1);
	if (parts & NAME)
		value.name = etl_get_optional_string(in);
	if (parts & TEXT)
		value.text = etl_get_optional_string(in);
	if (parts & FIELDS)
		value.fields = etl_get_strings(in);
	if (is_incomplete(&value))
		etl_report_damage("A value of a change lacks a part.");
	return etl_value_create(value);
}

/* Writes a value as a member of the open JSON object.  A NULL value writes nothing. */
void
etl_json_put_value(StringInfo out, const char *key, const EtlValue *value)
{
	int parts;

	if (value == NULL)
		return;
	parts = kinds[value->kind].parts;
	etl_json_open(out, key, '{');
	etl_json_put_string(out, "kind", kinds[value->kind].word);
	if (parts & TYPE)
		etl_json_put_string(out, "type", etl_type_text(&value->type));
	if (parts & NULLABILITY)
		etl_json_put_string(out, "nullability", etl_nullabilities.words[value->nullability]);
	if (parts & GENERATION)
		etl_json_put_string(out, "generation", etl_generations.words[value->generation]);
	if (parts & CONSTRAINT)
		etl_json_put_string(out, "constraint", etl_constraint_kinds.words[value->constraint_kind]);
	etl_json_put_string(out, "name", value->name);
	etl_json_put_string(out, "text", value->text);
	etl_json_put_strings(out, "fields", value->fields);
	appendStringInfoChar(out, '}');
}

/* Returns the kind of a JSON value, after checking that its keys are those of that kind. */
static EtlValueKind
read_kind(const EtlJson *json)
{
	const char *words[lengthof(kinds)];
	const EtlVocabulary vocabulary = ETL_VOCABULARY("kind of value", words);
	const char *keys[lengthof(part_keys) + 2] = {"kind"};
	EtlJson word = etl_json_require(json, "kind");
	int nkeys = 1;
	int kind;

	for (size_t i = 0; i < lengthof(kinds); i++)
		words[i] = kinds[i].word;
	kind = etl_json_word(&word, &vocabulary);
	for (size_t i = 0; i < lengthof(part_keys); i++)
	{
		if (kinds[kind].required & (1 << i))
			etl_json_require(json, part_keys[i]);
		if (kinds[kind].parts & (1 << i))
			keys[nkeys++] = part_keys[i];
	}
	etl_json_allow_keys(json, keys);
	return (EtlValueKind) kind;
}

/* Reads and validates a member that etl_json_put_value() wrote.  Returns NULL if it is absent. */
const EtlValue *
etl_json_get_value(const EtlJson *object, const char *key)
{
	EtlJson json = etl_json_member(object, key);
	EtlValue value = {0};
	const char *type;

	if (json.value == NULL)
		return NULL;
	value.kind = read_kind(&json);
	type = etl_json_get_string(&json, "type");
	if (type != NULL && !etl_type_from_text(type, &value.type))
		etl_json_error(&json, "\"%s\" is not a logical type", type);
	value.nullability = etl_json_get_word(&json, "nullability", &etl_nullabilities, 0);
	value.generation = etl_json_get_word(&json, "generation", &etl_generations, 0);
	value.constraint_kind = etl_json_get_word(&json, "constraint", &etl_constraint_kinds, 0);
	value.name = etl_json_get_string(&json, "name");
	value.text = etl_json_get_string(&json, "text");
	value.fields = etl_json_get_strings(&json, "fields");
	return etl_value_create(value);
}
