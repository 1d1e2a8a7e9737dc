/* Constant defaults as JSON, as far as the formats agree on them. */
#include "postgres.h"

#include "authoring/render.h"
#include "formats/reader.h"
#include "utils/json.h"

/* Returns a text as a JSON string. */
const char *
etl_json_of_string(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	escape_json(&out, text);
	return out.data;
}

/* Returns a number, true or false as it is, and NULL for any other text.  JSON has no 007. */
static const char *
bare_value(const char *value)
{
	const char *digits = value + (*value == '-');

	if (etl_is_number(value))
		return digits[0] == '0' && isdigit((unsigned char) digits[1]) ? NULL : value;
	return strcmp(value, "true") == 0 || strcmp(value, "false") == 0 ? value : NULL;
}

/*
 * Returns a field's default as JSON; or NULL if it has none, it is no constant, or its type is
 * spelled differently by each format.  An array or an object is kept only if "format" is the one
 * that the schema was read from.
 */
const char *
etl_json_default(const EtlDdlTable *table, const EtlField *field, const char *format)
{
	const char *value = etl_constant_value(etl_field_default(field));
	EtlTypeKind kind = field->type.kind;
	EtlJson json;

	if (value == NULL)
		return NULL;
	if (kind >= ETL_TYPE_BOOLEAN && kind <= ETL_TYPE_DECIMAL)
		return bare_value(value);
	if (kind == ETL_TYPE_STRING || kind == ETL_TYPE_CHAR || kind == ETL_TYPE_ENUM ||
		kind == ETL_TYPE_UUID)
		return etl_json_of_string(value);
	if (kind == ETL_TYPE_LIST && strcmp(value, "{}") == 0)
		return "[]";
	if (strcmp(table->inspector, format) != 0 ||
		(field->children == NIL && kind != ETL_TYPE_JSON && kind != ETL_TYPE_ANY &&
		 kind != ETL_TYPE_REFERENCE))
		return NULL;
	if (field->expression->printed[0] != '\'')
		return bare_value(value);
	if (*value != '[' && *value != '{')
		return etl_json_of_string(value);
	json = etl_json_parse_text(value, "default", ETL_BAD_DOCUMENT);
	return etl_json_text(&json);
}
