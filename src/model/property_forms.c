/* Properties as stored bytes, as JSON, and as the sides of a change. */
#include "postgres.h"

#include "model/object_properties.h"
#include "model/property_forms.h"
#include "model/relation_properties.h"

/* Returns the kind of property that has this word, or NULL. */
const EtlPropertyKind *
etl_property_kind_named(const char *word)
{
	static const EtlPropertyKind *const *const lists[] = {etl_relation_properties,
														  etl_object_properties};

	for (size_t i = 0; i < lengthof(lists); i++)
	{
		for (const EtlPropertyKind *const *kind = lists[i]; *kind != NULL; kind++)
		{
			if (strcmp((*kind)->word, word) == 0)
				return *kind;
		}
	}
	return NULL;
}

/*
 * Appends a property, but for its field, to a shape's content and identity.  Only the attributes
 * that have a value are written, so a kind can gain attributes without changing any digest.
 */
void
etl_property_encode(const EtlProperty *property, StringInfo content, StringInfo identity)
{
	etl_put_string(content, property->kind->word);
	etl_put_optional_string(content, property->name);
	for (int i = 0; property->kind->attributes[i].key != NULL; i++)
	{
		if (property->values[i] == NULL)
			continue;
		etl_put_uint(content, i + 1);
		etl_put_string(content, property->values[i]);
	}
	etl_put_uint(content, 0);
	etl_put_uint(identity, property->id);
	etl_put_uint(identity, property->definition_id);
}

/* Reads what etl_property_encode() wrote.  With a NULL "identity" its ids are unknown. */
EtlProperty *
etl_property_decode(EtlBytes *content, EtlBytes *identity)
{
	const EtlPropertyKind *kind = etl_property_kind_named(etl_get_string(content));
	EtlProperty *property;
	uint64 position;
	int count;

	if (kind == NULL)
		etl_report_damage("The shape has a kind of property that this release does not know.");
	property = etl_property_create(kind, NULL, etl_get_optional_string(content));
	count = etl_attribute_count(kind);
	while ((position = etl_get_uint(content, count)) > 0)
		property->values[position - 1] = etl_get_string(content);
	if (identity != NULL)
	{
		property->id = (uint32) etl_get_uint(identity, PG_UINT32_MAX);
		property->definition_id = etl_get_uint(identity, PG_INT64_MAX);
	}
	return property;
}

/* Writes a property as the next item of an open JSON array. */
void
etl_json_put_property(StringInfo out, const EtlProperty *property)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "kind", property->kind->word);
	etl_json_put_string(out, "field", property->field ? etl_field_path(property->field) : NULL);
	etl_json_put_string(out, "name", property->name);
	if (property->id != 0)
		etl_json_put_int(out, "id", property->id);
	if (property->definition_id != 0)
		etl_json_put_int(out, "definition_id", (int64) property->definition_id);
	etl_json_open(out, "attributes", '{');
	for (int i = 0; property->kind->attributes[i].key != NULL; i++)
		etl_json_put_string(out, property->kind->attributes[i].key, property->values[i]);
	appendStringInfoString(out, "}}");
}

/* Reads and validates what etl_json_put_property() wrote.  The caller finds its field. */
EtlProperty *
etl_json_get_property(const EtlJson *json)
{
	static const char *const keys[] = {"kind",			"field",	  "name", "id",
									   "definition_id", "attributes", NULL};
	const char *word = etl_json_need_string(json, "kind");
	const EtlPropertyKind *kind = etl_property_kind_named(word);
	EtlJson attributes = etl_json_member(json, "attributes");
	EtlProperty *property;

	etl_json_allow_keys(json, keys);
	if (kind == NULL)
		etl_json_error(json, "\"%s\" is not a kind of property", word);
	property = etl_property_create(kind, NULL, etl_json_get_string(json, "name"));
	property->id = (uint32) etl_json_get_int(json, "id", 1, PG_UINT32_MAX, 0);
	property->definition_id = etl_json_get_int(json, "definition_id", 1, PG_INT64_MAX, 0);
	for (EtlJsonMembers m = etl_json_members(&attributes); etl_json_next(&m);)
	{
		if (etl_attribute_named(kind, m.member.key) == NULL)
			etl_json_error(&m.member, "is not an attribute of the kind \"%s\"", word);
		etl_property_set(property, m.member.key, etl_json_string(&m.member));
	}
	return property;
}

/*
 * Returns a property as one side of a change, with those of the chosen attributes that have a
 * value.  "chosen" has a bit for each attribute's position.  A NULL property gives NULL.
 */
const EtlValue *
etl_value_of_property(const EtlProperty *property, uint64 chosen)
{
	EtlValue value = {ETL_VALUE_PROPERTY};

	if (property == NULL)
		return NULL;
	value.text = property->kind->word;
	value.name = property->name;
	for (int i = 0; property->kind->attributes[i].key != NULL; i++)
	{
		Assert(i < 64);
		if ((chosen & UINT64CONST(1) << i) == 0 || property->values[i] == NULL)
			continue;
		value.fields = etl_append_text(value.fields, property->kind->attributes[i].key);
		value.fields = etl_append_text(value.fields, property->values[i]);
	}
	return etl_value_create(value);
}

/* Returns an attribute from one side of a change, or NULL if that is no property or lacks it. */
const char *
etl_value_attribute(const EtlValue *value, const char *key)
{
	if (value == NULL || value->kind != ETL_VALUE_PROPERTY)
		return NULL;
	for (int i = 0; i + 1 < list_length(value->fields); i += 2)
	{
		if (strcmp(list_nth(value->fields, i), key) == 0)
			return list_nth(value->fields, i + 1);
	}
	return NULL;
}
