/* From a policy's JSON to rules that are quick to try. */
#include "postgres.h"

#include "model/hazard.h"
#include "model/map.h"
#include "policy/rule.h"
#include "utils/datetime.h"

#define MAX_INTERVAL_DAYS 3660

static const char *const action_words[] = {"record",	 "warn",	   "notify",
										   "adapt",		 "quarantine", "require_approval",
										   "block_step", "block_run"};
static const char *const mode_words[] = {"baseline",	"ddl",	   "monitor",
										 "preflight",	"runtime", "output",
										 "pre_publish", "ci",	   "registry"};
static const char *const verdict_words[] = {"holds", "violated", "unverifiable"};
static const char *const severity_words[] = {"none", "low", "medium", "high", "critical"};
static const char *const stance_words[] = {"allow", "warn", "block"};

const EtlVocabulary etl_actions = ETL_VOCABULARY("action", action_words);
const EtlVocabulary etl_modes = ETL_VOCABULARY("mode", mode_words);
const EtlVocabulary etl_verdicts = ETL_VOCABULARY("verdict", verdict_words);
const EtlVocabulary etl_severities = ETL_VOCABULARY("severity", severity_words);
static const EtlVocabulary stances = ETL_VOCABULARY("value", stance_words);

/* Returns the JSON of a built-in profile, or NULL for any other name. */
const char *
etl_policy_builtin(const char *profile)
{
	if (strcmp(profile, "development") == 0)
		return "{\"production\": false, \"default\": \"record\", \"rules\": ["
			   "{\"name\": \"breaking\", \"impact\": \"breaking\", \"action\": \"warn\"},"
			   "{\"name\": \"unknown\", \"impact\": \"unknown\", \"action\": \"warn\"}]}";
	if (strcmp(profile, "production") == 0)
		return "{\"production\": true, \"default\": \"record\", \"undo_within\": \"1 hour\","
			   " \"rules\": ["
			   "{\"name\": \"breaking\", \"impact\": \"breaking\","
			   " \"action\": \"require_approval\"},"
			   "{\"name\": \"unknown\", \"impact\": \"unknown\", \"action\": \"require_approval\"},"
			   "{\"name\": \"destructive\", \"risk\": \"data_destructive\","
			   " \"action\": \"require_approval\"},"
			   "{\"name\": \"access\", \"risk\": \"access_widened\","
			   " \"action\": \"require_approval\"},"
			   "{\"name\": \"conditional\", \"impact\": \"conditionally_compatible\","
			   " \"action\": \"notify\"},"
			   "{\"name\": \"hazard\", \"min_bytes\": 1073741824, \"new\": false,"
			   " \"hazard\": [\"table_rewrite\", \"validation_scan\", \"index_build\"],"
			   " \"action\": \"require_approval\"},"
			   "{\"name\": \"advice\", \"min_bytes\": 67108864, \"new\": false,"
			   " \"action\": \"warn\"}]}";
	return NULL;
}

/* A null or an empty list would match everything, which cannot be what its author meant. */
static void
reject_blank_members(const EtlJson *object)
{
	for (EtlJsonMembers m = etl_json_members(object); etl_json_next(&m);)
	{
		if (m.member.value == NULL)
			etl_json_error(&m.member, "must not be null");
		if (object->parent != NULL && etl_json_is(&m.member, json_type_array) &&
			etl_json_length(&m.member) == 0)
			etl_json_error(&m.member, "must not be an empty list");
	}
}

static const char *
read_pattern(const EtlJson *json)
{
	const char *pattern = etl_json_string(json);

	if (!etl_pattern_can_match(pattern))
		etl_json_error(json, "\"%s\" cannot match any subject; write it as schema.name", pattern);
	return etl_pattern_canonical(pattern);
}

static List *
read_patterns(const EtlJson *rule)
{
	EtlJson subject = etl_json_member(rule, "subject");
	List *patterns = NIL;

	if (subject.value != NULL && !etl_json_is(&subject, json_type_array))
		return etl_append_text(NIL, read_pattern(&subject));
	for (int i = 0; i < etl_json_length(&subject); i++)
	{
		EtlJson item = etl_json_item(&subject, i);

		patterns = etl_append_text(patterns, read_pattern(&item));
	}
	return patterns;
}

/* interval_in() would raise an error that does not name the place. */
static int64
read_interval(const EtlJson *json)
{
	const char *text = etl_json_string(json);
	char work[256];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	struct pg_itm_in span = {0};
	int nfields;
	int kind;
	double days;

	if ((ParseDateTime(text, work, sizeof(work), fields, types, MAXDATEFIELDS, &nfields) != 0 ||
		 DecodeInterval(fields, types, nfields, INTERVAL_FULL_RANGE, &kind, &span) != 0) &&
		DecodeISO8601Interval(pstrdup(text), &kind, &span) != 0)
		etl_json_error(json, "\"%s\" is not an interval, such as \"1 hour\"", text);
	days = ((double) span.tm_year * MONTHS_PER_YEAR + span.tm_mon) * DAYS_PER_MONTH + span.tm_mday +
		   (double) span.tm_usec / USECS_PER_DAY;
	if (kind != DTK_DELTA || days <= 0 || days > MAX_INTERVAL_DAYS)
		etl_json_error(json, "must be more than zero and at most %d days", MAX_INTERVAL_DAYS);
	return (int64) (days * USECS_PER_DAY + 0.5);
}

/* Reads the conditions on hazards.  "min_bytes" without "hazard" is for all of them. */
static void
read_hazard_conditions(const EtlJson *json, EtlRule *rule)
{
	static const char *const keys[] = {"name",		"subject", "mode",	 "hazard",
									   "min_bytes", "new",	   "action", NULL};
	EtlJson is_new = etl_json_member(json, "new");

	if (rule->kinds & ETL_WORD_BIT(ETL_HAZARD))
		etl_json_error(json, "hazards are matched by the key \"hazard\", and not by \"kind\"");
	rule->hazards = etl_json_get_mask(json, "hazard", &etl_hazard_kinds);
	rule->min_bytes = etl_json_get_int(json, "min_bytes", 0, PG_INT64_MAX, 0);
	if (rule->hazards == 0 && etl_json_member(json, "min_bytes").value != NULL)
		rule->hazards = ETL_WORD_BIT(etl_hazard_kinds.nwords) - 1;
	if (is_new.value != NULL)
	{
		if (rule->hazards == 0)
			etl_json_error(&is_new, "applies to hazards, which this rule does not match");
		rule->newness = ETL_WORD_BIT(etl_json_bool(&is_new));
	}
	if (rule->hazards == 0)
		return;
	etl_json_allow_keys(json, keys);
	if (rule->action == ETL_ADAPT)
		etl_json_error(json, "no adapter absorbs a hazard");
}

static EtlRule *
read_rule(const EtlJson *json)
{
	static const char *const keys[] = {"name",	 "subject",	  "kind",	  "impact", "risk",
									   "mode",	 "verdict",	  "severity", "action", "grace",
									   "hazard", "min_bytes", "new",	  NULL};
	EtlRule *rule = palloc0(sizeof(EtlRule));
	EtlJson action = etl_json_require(json, "action");
	EtlJson grace = etl_json_member(json, "grace");

	etl_json_allow_keys(json, keys);
	reject_blank_members(json);
	rule->name = etl_json_get_string(json, "name");
	if (rule->name == NULL)
		rule->name = psprintf("rules[%d]", json->index);
	rule->subjects = read_patterns(json);
	rule->kinds = etl_json_get_mask(json, "kind", &etl_change_kinds);
	rule->impacts = etl_json_get_mask(json, "impact", &etl_impacts);
	rule->risks = etl_json_get_mask(json, "risk", &etl_risks);
	rule->modes = etl_json_get_mask(json, "mode", &etl_modes);
	rule->verdicts = etl_json_get_mask(json, "verdict", &etl_verdicts);
	rule->severities = etl_json_get_mask(json, "severity", &etl_severities);
	rule->action = (EtlAction) etl_json_word(&action, &etl_actions);
	read_hazard_conditions(json, rule);
	if (grace.value == NULL)
		return rule;
	if (rule->kinds != 0 && (rule->kinds & ETL_WORD_BIT(ETL_SUBJECT_REMOVED)) == 0)
		etl_json_error(&grace, "applies to subject_removed, which this rule does not match");
	rule->grace = read_interval(&grace);
	return rule;
}

static EtlAction
read_stance(const EtlJson *document, const char *key)
{
	static const EtlAction actions[] = {ETL_RECORD, ETL_WARN, ETL_BLOCK_STEP};

	return actions[etl_json_get_word(document, key, &stances, 0)];
}

/*
 * Validates a policy's JSON and returns its rules, whose strings point into the document.  An error
 * names the place and the cause.
 */
EtlPolicy *
etl_policy_compile(const EtlJson *document)
{
	static const char *const keys[] = {"production",		 "default",		"separate_approver",
									   "unknown_dependency", "empty_graph", "rules",
									   "public_roles",		 "undo_within", NULL};
	EtlPolicy *policy = palloc0(sizeof(EtlPolicy));
	EtlMap *names = etl_map_create(8);
	EtlJson undo_within;
	EtlJson rules;

	if (!etl_json_is(document, json_type_object))
		etl_json_error(document, "must be an object");
	etl_json_allow_keys(document, keys);
	reject_blank_members(document);
	policy->production = etl_json_get_bool(document, "production", false);
	policy->separate_approver = etl_json_get_bool(document, "separate_approver", false);
	policy->default_action =
		(EtlAction) etl_json_get_word(document, "default", &etl_actions, ETL_RECORD);
	policy->judges_unknown = etl_json_member(document, "unknown_dependency").value != NULL;
	policy->on_unknown_dependency = read_stance(document, "unknown_dependency");
	policy->on_empty_graph = read_stance(document, "empty_graph");
	policy->public_roles = etl_json_get_strings(document, "public_roles");
	undo_within = etl_json_member(document, "undo_within");
	if (undo_within.value != NULL)
		policy->undo_within = read_interval(&undo_within);

	rules = etl_json_member(document, "rules");
	if (etl_json_length(&rules) > ETL_MAX_RULES)
		etl_json_error(&rules, "has more than %d rules", ETL_MAX_RULES);
	for (int i = 0; i < etl_json_length(&rules); i++)
	{
		EtlJson item = etl_json_item(&rules, i);
		EtlRule *rule = read_rule(&item);
		void **namesake = etl_map_slot(names, rule->name);

		if (*namesake != NULL)
			etl_json_error(&item, "another rule is also named \"%s\"", rule->name);
		*namesake = rule;
		policy->rules = lappend(policy->rules, rule);
		if (rule->hazards != 0 &&
			(policy->hazards == 0 || rule->min_bytes < policy->least_hazard_bytes))
			policy->least_hazard_bytes = rule->min_bytes;
		policy->hazards |= rule->hazards;
		if (rule->severities != 0)
			policy->severity_rules = lappend(policy->severity_rules, rule);
	}
	return policy;
}
