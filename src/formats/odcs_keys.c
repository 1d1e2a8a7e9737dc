/*
 * The keys that an ODCS contract may have.  A misspelt key would silently promise nothing, so it
 * is an error.  The lists join versions 3.0 and 3.1 with the few other keys that the reader takes.
 */
#include "postgres.h"

#include "common/string.h"
#include "formats/odcs.h"
#include "formats/yaml.h"
#include "miscadmin.h"
#include "utils/varlena.h"

/* Each list has a blank on both sides of every key. */
#define CONTRACT_KEYS                                                                              \
	" apiVersion authoritativeDefinitions contractCreatedTs customProperties dataProduct"          \
	" description domain id kind name price roles schema servers slaDefaultElement slaProperties"  \
	" status support tags team tenant version "
#define ELEMENT_KEYS                                                                               \
	" authoritativeDefinitions businessName customProperties description id logicalType"           \
	" logicalTypeOptions name physicalName physicalType properties quality relationships tags "
#define TABLE_KEYS ELEMENT_KEYS "dataGranularityDescription "
#define PROPERTY_KEYS                                                                              \
	ELEMENT_KEYS                                                                                   \
	"classification criticalDataElement encryptedName enum examples isNullable isPrimaryKey"       \
	" isUnique items partitionKeyPosition partitioned primaryKey primaryKeyPosition required"      \
	" transformDescription transformLogic transformSourceObjects unique "
#define OPTION_KEYS                                                                                \
	" defaultTimezone enum exclusiveMaximum exclusiveMinimum format maxItems maxLength"            \
	" maxProperties maximum minItems minLength minProperties minimum multipleOf pattern required"  \
	" timezone uniqueItems "
#define RELATIONSHIP_KEYS " customProperties from id to type "

static bool
is_listed(const char *key, const char *keys)
{
	char *word = psprintf(" %s ", key);
	bool found = strchr(key, ' ') == NULL && strstr(keys, word) != NULL;

	pfree(word);
	return found;
}

static void
reject_key(const EtlJson *object, const char *key)
{
	etl_json_error(object, "the standard has no key \"%s\" here", key);
}

static void
allow_keys(const EtlJson *object, const char *keys)
{
	if (!etl_json_is(object, json_type_object))
		return;
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		if (!is_listed(m.member.key, keys))
			reject_key(object, m.member.key);
	}
}

/* Checks a table or a property, and all inside it.  The reader reports values of the wrong type. */
static void
check_element(const EtlJson *element, const char *keys)
{
	EtlJson member;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!etl_json_is(element, json_type_object))
		return;
	allow_keys(element, keys);
	member = etl_json_member(element, "logicalTypeOptions");
	allow_keys(&member, OPTION_KEYS);
	member = etl_json_member(element, "items");
	check_element(&member, PROPERTY_KEYS);
	member = etl_json_member(element, "relationships");
	for (int i = 0; i < etl_json_length(&member); i++)
	{
		EtlJson relationship = etl_json_item(&member, i);

		allow_keys(&relationship, RELATIONSHIP_KEYS);
	}
	member = etl_json_member(element, "properties");
	for (int i = 0; i < etl_json_length(&member); i++)
	{
		EtlJson property = etl_json_item(&member, i);

		check_element(&property, PROPERTY_KEYS);
	}
}

/* Returns whether a key is one edit away from one in the list, or two if it is long. */
static bool
resembles_key(const char *key, const char *keys)
{
	int length = (int) strnlen(key, NAMEDATALEN);
	int most = length >= 6 ? 2 : 1;

	if (length == NAMEDATALEN || !pg_is_ascii(key))
		return false;
	for (const char *word = keys + 1; *word != '\0'; word = strchr(word, ' ') + 1)
	{
		if (varstr_levenshtein(key, length, word, (int) strcspn(word, " "), 1, 1, 1, true) <= most)
			return true;
	}
	return false;
}

/*
 * Raises an error that names the first unknown key in a table.  At the top of the contract, where
 * authors keep their YAML anchors, only a key that resembles a known one is an error.  A contract
 * of a later version than 3.1 may have any keys.
 */
void
etl_odcs_check_keys(const EtlJson *contract, const EtlOdcsTable *table)
{
	const char *version = etl_yaml_get_text(contract, "apiVersion");
	const char *dot = version != NULL ? strchr(version, '.') : NULL;

	if (dot != NULL && strtol(dot + 1, NULL, 10) > 1)
		return;
	for (EtlJsonMembers m = etl_json_members(contract); etl_json_next(&m);)
	{
		if (!is_listed(m.member.key, CONTRACT_KEYS) && resembles_key(m.member.key, CONTRACT_KEYS))
			reject_key(contract, m.member.key);
	}
	check_element(&table->json, TABLE_KEYS);
}
