/* Reading the parts of a stored quality rule, whatever its form. */
#include "postgres.h"

#include "contract/promises.h"
#include "formats/reader.h"

/*
 * Returns a member that is absent unless it has the given type.  Authors write rules freely, and a
 * commit must not fail on one that has an odd form.
 */
EtlJson
etl_rule_member(const EtlJson *object, const char *key, json_type type)
{
	EtlJson member = {NULL, object, key};

	if (etl_json_is(object, json_type_object))
		member = etl_json_member(object, key);
	if (!etl_json_is(&member, type))
		member.value = NULL;
	return member;
}

/* Returns a value as text in the database's encoding, or NULL if it is absent. */
const char *
etl_rule_text(EtlJson json)
{
	const char *utf8 = json.value != NULL ? json_object_get_string(json.value) : NULL;

	return utf8 != NULL ? etl_from_utf8(utf8, strlen(utf8)) : NULL;
}

/* Returns what a quality rule is called in a message. */
const char *
etl_rule_title(const EtlJson *rule)
{
	static const char *const titles[] = {"name", "id", "metric", "rule", "type"};
	const char *title = NULL;

	for (size_t i = 0; i < lengthof(titles) && title == NULL; i++)
		title = etl_rule_text(etl_rule_member(rule, titles[i], json_type_string));
	return title != NULL ? title : "quality";
}

/* Returns whether a quality rule lists valid values. */
bool
etl_rule_has_values(const EtlJson *rule)
{
	EtlJson arguments = etl_rule_member(rule, "arguments", json_type_object);

	return etl_rule_member(&arguments, "validValues", json_type_array).value != NULL ||
		   etl_rule_member(rule, "validValues", json_type_array).value != NULL;
}
