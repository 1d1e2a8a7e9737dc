/* Members of a YAML or JSON tree, read as leniently as people write them. */
#include "postgres.h"

#include <math.h>

#include "formats/yaml.h"
#include "utils/builtins.h"

/*
 * Returns a scalar of any type as the text that was typed, such as 2024 or 1.10, or NULL if it
 * is null or absent.  A list or mapping is an error.
 */
const char *
etl_yaml_text(const EtlJson *scalar)
{
	json_type type = json_object_get_type(scalar->value);
	const char *spelling;

	if (type == json_type_null)
		return NULL;
	if (type != json_type_boolean && type != json_type_int && type != json_type_double)
		return etl_json_string(scalar);
	spelling = json_object_get_userdata(scalar->value);
	return pstrdup(spelling != NULL ? spelling : json_object_get_string(scalar->value));
}

/* Returns the member "key" as etl_yaml_text() does, but raises an error if it is absent. */
const char *
etl_yaml_need_text(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_require(object, key);

	return etl_yaml_text(&member);
}

/* Returns the member "key" as etl_yaml_texts() does, or NIL if it is absent. */
List *
etl_yaml_get_texts(const EtlJson *object, const char *key)
{
	EtlJson member = etl_json_member(object, key);

	return member.value != NULL ? etl_yaml_texts(&member) : NIL;
}

/* Returns a list of scalars, or a single scalar, as a list of strings.  Nulls are left out. */
List *
etl_yaml_texts(const EtlJson *json)
{
	bool is_list = etl_json_is(json, json_type_array);
	List *texts = NIL;

	for (int i = 0; i < (is_list ? etl_json_length(json) : 1); i++)
	{
		EtlJson item = is_list ? etl_json_item(json, i) : *json;

		if (item.value != NULL)
			texts = etl_append_text(texts, etl_yaml_text(&item));
	}
	return texts;
}

/*
 * Returns a scalar as a boolean.  It accepts, quoted or not, what PostgreSQL does, such as yes,
 * no, on and off.  Anything else is an error.
 */
bool
etl_yaml_bool(const EtlJson *scalar)
{
	bool value;

	if (etl_json_is(scalar, json_type_boolean))
		return json_object_get_boolean(scalar->value);
	if (scalar->value == NULL || !parse_bool(etl_yaml_text(scalar), &value))
		etl_json_error(scalar, "expected true or false");
	return value;
}

/* Returns a scalar that is not null as a number, or NaN if its text is none. */
static double
number_of(const EtlJson *scalar)
{
	const char *text;
	double value;
	char *end;

	if (etl_json_is(scalar, json_type_int))
		return json_object_get_double(scalar->value);
	text = etl_yaml_text(scalar);
	value = strtod(text, &end);
	return end != text && *end == '\0' ? value : NAN;
}

/*
 * Returns a scalar, quoted or not, as an integer capped at PG_INT32_MAX, or "otherwise" if it
 * is absent.  A value below "min", or one that is no integer, is an error.
 */
int32
etl_yaml_int(const EtlJson *scalar, int32 min, int32 otherwise)
{
	double value;

	if (scalar->value == NULL)
		return otherwise;

	/* A data frame writes 12.0 in a column that also holds nulls. */
	value = number_of(scalar);
	if (!(value >= min) || (value < PG_INT32_MAX && value != (int32) value))
		etl_json_error(scalar, "expected an integer of at least %d", min);
	return (int32) Min(value, PG_INT32_MAX);
}

/* Returns the member "key" as etl_yaml_int() does. */
int32
etl_yaml_get_int(const EtlJson *object, const char *key, int32 min, int32 otherwise)
{
	EtlJson member = etl_json_member(object, key);

	return etl_yaml_int(&member, min, otherwise);
}
