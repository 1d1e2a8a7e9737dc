/*
 * How a change is worded for people.  No hash and no stored form depends on etl_value_display()
 * or etl_change_summary(), so they can be improved freely.
 */
#include "postgres.h"

#include "model/change.h"
#include "model/property_forms.h"

/* Returns a text such as "policy own: using = (a > 0)".  A kind that is not known is all secret. */
static const char *
word_property(const EtlValue *value, bool shows_secrets)
{
	const EtlPropertyKind *kind = etl_property_kind_named(value->text);
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, value->text);
	if (value->name != NULL)
		appendStringInfo(&out, " %s", value->name);
	for (int i = 0; i + 1 < list_length(value->fields); i += 2)
	{
		const char *key = list_nth(value->fields, i);
		const EtlAttribute *attribute = kind != NULL ? etl_attribute_named(kind, key) : NULL;
		bool shows = shows_secrets || (attribute != NULL && (attribute->flags & ETL_SECRET) == 0);

		appendStringInfo(&out, "%s%s = %s", i == 0 ? ": " : ", ", key,
						 shows ? (char *) list_nth(value->fields, i + 1) : "(not shown)");
	}
	return out.data;
}

/*
 * Returns the text that people see for one side of a change, or NULL for NULL.  Most are the
 * spelling.  A type and a path should stay as the manual writes them: masking shows a type only if
 * it recognizes it, and queries join paths with those of other views.
 */
const char *
etl_value_display(const EtlValue *value)
{
	if (value != NULL && value->kind == ETL_VALUE_PROPERTY)
		return word_property(value, true);
	return etl_value_spelling(value);
}

/* Like etl_value_display(), for a message: it leaves out the attributes that can hold a secret. */
static const char *
display_without_secrets(const EtlValue *value)
{
	return value->kind == ETL_VALUE_PROPERTY ? word_property(value, false)
											 : etl_value_display(value);
}

/* Returns one line for a person, such as "type_narrowed total: int64 -> int32 (breaking)". */
char *
etl_change_summary(const EtlChange *change)
{
	return etl_change_line(change, display_without_secrets);
}
