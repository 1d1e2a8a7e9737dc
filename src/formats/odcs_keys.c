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
#define QUALITY_KEYS                                                                               \
	" arguments authoritativeDefinitions businessImpact customProperties description dimension"    \
	" engine id implementation method metric mustBe mustBeBetween mustBeGreaterOrEqualTo"          \
	" mustBeGreaterThan mustBeLessOrEqualTo mustBeLessThan mustNotBe mustNotBeBetween name query"  \
	" rule schedule scheduler severity tags type unit validValues "
#define SERVER_KEYS                                                                                \
	" account catalog customProperties database dataset delimiter description endpointUrl"         \
	" environment format host id location path port project region regionName roles schema server" \
	" serviceName stagingDir stream type warehouse "
#define TEAM_KEYS                                                                                  \
	" authoritativeDefinitions customProperties dateIn dateOut description id members name"        \
	" replacedByUsername role tags username "

/* What stands under a key: one object with these keys, or a list of them. */
typedef struct Section
{
	const char *name;
	const char *keys;
	bool was_open; /* version 3.0 allows other keys */
} Section;

static const Section sections[] = {
	{"properties", PROPERTY_KEYS},
	{"items", PROPERTY_KEYS},
	{"logicalTypeOptions", OPTION_KEYS},
	{"relationships", " customProperties from id to type "},
	{"quality", QUALITY_KEYS, true},
	{"servers", SERVER_KEYS, true},
	{"team", TEAM_KEYS, true},
	{"members", TEAM_KEYS, true},
	{"authoritativeDefinitions", " description id type url ", true},
	{"customProperties", " description id property value ", true},
	{"price", " id priceAmount priceCurrency priceUnit ", true},
	{"roles",
	 " access customProperties description firstLevelApprovers id role secondLevelApprovers ",
	 true},
	{"slaProperties",
	 " description driver element id property schedule scheduler unit value valueExt ", true},
	{"support", " channel customProperties description id invitationUrl scope tool url ", true}};

static bool
is_listed(const char *key, const char *keys)
{
	char *word = psprintf(" %s ", key);
	bool found = strchr(key, ' ') == NULL && strstr(keys, word) != NULL;

	pfree(word);
	return found;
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
 * Checks an object or a list of them, and the sections inside.  Where other keys are allowed, only
 * one that resembles a known key is an error.  The reader reports values of the wrong type.
 */
static void
check_keys(const EtlJson *json, const char *keys, bool allows_others, bool is_3_1)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; etl_json_is(json, json_type_array) && i < etl_json_length(json); i++)
	{
		EtlJson item = etl_json_item(json, i);

		check_keys(&item, keys, allows_others, is_3_1);
	}
	if (!etl_json_is(json, json_type_object))
		return;
	for (EtlJsonMembers m = etl_json_members(json); etl_json_next(&m);)
	{
		const char *key = m.member.key;

		if (!is_listed(key, keys))
		{
			if (!allows_others || resembles_key(key, keys))
				etl_json_error(json, "the standard has no key \"%s\" here", key);
			continue;
		}
		for (const Section *inner = sections; inner < sections + lengthof(sections); inner++)
		{
			if (strcmp(key, inner->name) == 0)
				check_keys(&m.member, inner->keys, inner->was_open && !is_3_1, is_3_1);
		}
	}
}

/* Returns false if a text surely has no YAML anchor. */
static bool
may_have_anchor(EtlBytes text)
{
	for (size_t i = 1; i + 1 < text.length; i++)
	{
		if (text.data[i] == '&' && strchr(" \t\n[{,", text.data[i - 1]) != NULL &&
			!isspace((unsigned char) text.data[i + 1]))
			return true;
	}
	return false;
}

/* Returns the 1 of version 3.1 of the standard, or 0 if a contract names no version. */
static long
minor_version(const EtlJson *contract)
{
	const char *version = etl_yaml_get_text(contract, "apiVersion");
	const char *dot = version != NULL ? strchr(version, '.') : NULL;

	return dot != NULL ? strtol(dot + 1, NULL, 10) : 0;
}

/*
 * Raises an error that names the first unknown key of a contract, or of those tables of it.  Its
 * top may have other keys to hold YAML anchors.  A later version than 3.1 may have any keys.
 */
void
etl_odcs_check_keys(const EtlJson *contract, EtlBytes text, const List *tables)
{
	long minor = minor_version(contract);
	ListCell *cell;

	if (minor > 1)
		return;
	check_keys(contract, CONTRACT_KEYS, may_have_anchor(text), minor == 1);
	foreach(cell, tables)
		check_keys(&((EtlOdcsTable *) lfirst(cell))->json, TABLE_KEYS, false, minor == 1);
}

/* Returns the keys at the top of a contract that are only allowed because it has YAML anchors. */
List *
etl_odcs_anchor_keys(const EtlJson *contract, EtlBytes text)
{
	List *keys = NIL;

	if (minor_version(contract) > 1 || !may_have_anchor(text))
		return NIL;
	for (EtlJsonMembers m = etl_json_members(contract); etl_json_next(&m);)
	{
		if (!is_listed(m.member.key, CONTRACT_KEYS))
			keys = lappend(keys, pstrdup(m.member.key));
	}
	return keys;
}
