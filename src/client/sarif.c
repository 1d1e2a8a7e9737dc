/* Findings as SARIF 2.1.0.  A rule's id is the kind of change, or a problem's code. */
#include "postgres_fe.h"

#include "client/escape.h"
#include "client/findings.h"
#include "client/sarif.h"
#include "client/terminal.h"

static json_object *
put_object(json_object *parent, const char *key)
{
	return put(parent, key, json_object_new_object());
}

/*
 * Sets a member to a SARIF message.  It escapes braces, which mark a placeholder, and what
 * could be a link.
 */
static void
put_message(json_object *parent, const char *key, const char *text)
{
	PQExpBufferData shown;
	PQExpBufferData message;
	bool could_link = strstr(text, "](") != NULL;

	initPQExpBuffer(&shown);
	initPQExpBuffer(&message);
	append_visible(&shown, text);
	for (const char *c = shown.data; *c != '\0'; c++)
	{
		if (*c == '{' || *c == '}')
			appendPQExpBufferChar(&message, *c);
		else if (could_link && strchr("[]\\", *c) != NULL)
			appendPQExpBufferChar(&message, '\\');
		appendPQExpBufferChar(&message, *c);
	}
	put_text(put_object(parent, key), "text", message.data);
	termPQExpBuffer(&shown);
	termPQExpBuffer(&message);
}

/* Appends a finding's member if it has it, after "prefix" unless the buffer is empty. */
static void
append_member(PQExpBuffer out, const char *prefix, json_object *finding, const char *key)
{
	if (text_of(finding, key) != NULL)
		appendPQExpBuffer(out, "%s%s", out->len > 0 ? prefix : "", text_of(finding, key));
}

/* Appends the text of a finding's message. */
static void
describe(PQExpBuffer out, json_object *finding)
{
	append_member(out, "", finding, "subject");
	if (text_of(finding, "message") != NULL)
	{
		append_member(out, ": ", finding, "message");
		return;
	}
	append_member(out, ": ", finding, "kind");
	append_member(out, " at ", finding, "path");
	append_member(out, ", was ", finding, "before");
	append_member(out, ", now ", finding, "after");
	append_member(out, ". Impact: ", finding, "impact");
	append_member(out, ". Contract: ", finding, "verdict");
	append_member(out, ". Policy: ", finding, "action");
	append_member(out, ", request ", finding, "request");
	appendPQExpBufferChar(out, '.');
	append_member(out, " ", finding, "note");
	append_member(out, " ", finding, "remediation");
}

/*
 * Appends and returns a location with the finding's file and line, and "name" unless that is
 * NULL.  Code scanning rejects one without a file, so what has none is placed in "database/".
 */
static json_object *
add_location(json_object *locations, json_object *finding, const char *name)
{
	json_object *location = add_object(locations);
	json_object *physical = put_object(location, "physicalLocation");
	PQExpBufferData uri;

	initPQExpBuffer(&uri);
	if (text_of(finding, "file") != NULL)
		append_uri(&uri, text_of(finding, "file"));
	else
	{
		appendPQExpBufferStr(&uri, "database/");
		for (const char *c = or_else(text_of(finding, "subject"), text_of(finding, "kind"));
			 *c != '\0'; c++)
			append_uri(&uri, (char[]){*c == '/' ? '_' : *c, '\0'});
	}
	put_text(put_object(physical, "artifactLocation"), "uri", uri.data);
	put(put_object(physical, "region"), "startLine",
		json_object_new_int(Max(json_object_get_int(member(finding, "line")), 1)));
	termPQExpBuffer(&uri);
	if (name != NULL)
		put_text(add_object(put(location, "logicalLocations", json_object_new_array())),
				 "fullyQualifiedName", name);
	return location;
}

/* Sets a result's location and fingerprint, and a related location for each consumer. */
static void
put_locations(json_object *result, json_object *finding)
{
	json_object *related = json_object_new_array();
	PQExpBufferData name;

	initPQExpBuffer(&name);
	append_member(&name, "", finding, "subject");
	append_member(&name, ".", finding, "path");
	add_location(put(result, "locations", json_object_new_array()), finding,
				 name.len > 0 ? name.data : NULL);
	append_member(&name, ":", finding, "kind");
	append_member(&name, ":", finding, "basis");
	if (text_of(finding, "subject") != NULL)
		put_text(put_object(result, "partialFingerprints"), "etlantic/v1", name.data);
	foreach_item(consumer, member(finding, "consumers"))
	{
		json_object *location = add_location(related, finding, json_object_get_string(consumer));

		put(location, "id", json_object_new_int64((int64) length_of(related)));
		printfPQExpBuffer(&name, "Reaches %s", json_object_get_string(consumer));
		put_message(location, "message", name.data);
	}
	put(result, "relatedLocations", related);
	termPQExpBuffer(&name);
}

/*
 * Returns "error" for a finding that fails, "note" for a compatible or milder change, else
 * "warning".
 */
static const char *
level_of(json_object *finding)
{
	const char *impact = text_of(finding, "impact");

	if (finding_fails(finding))
		return "error";
	return impact == NULL || impact_rank(impact) > impact_rank("compatible") ? "warning" : "note";
}

/* Sets a rule's full description and its help, for a finding of its kind. */
static void
explain_rule(json_object *rule, json_object *finding)
{
	static const struct
	{
		const char *id;
		const char *description;
		const char *help;
	} problems[] = {
		{"statement_not_tried", "A statement of the migration could not be tried in place.",
		 "Check the migration without --in-place, which tries every statement."},
		{"table_rewrite", "A table is written anew under a lock that blocks writes.",
		 "Add a new column and fill it in batches. The result has the SQL."},
		{"validation_scan", "A table is read whole under a lock that blocks writes.",
		 "Add the constraint as NOT VALID, and validate it in a later transaction."},
		{"index_build", "An index is built under a lock that blocks writes.",
		 "Build it with CREATE INDEX CONCURRENTLY."},
		{"work_under_lock", "A table stays locked while a later statement changes rows.",
		 "Commit the change to the schema first, and change the rows afterwards."},
		{"lock_without_timeout", "A table is locked with no lock_timeout set.",
		 "Set lock_timeout, so that other sessions do not queue behind a long wait."},
		{"status_not_ok", "Something that capture needs is missing.",
		 "Run \"etlantic status\", which says what to do."},
		{"sink_differs", "A replicated sink's rows differ from its source's.",
		 "Run \"etlantic sink repair\" or \"etlantic sink recopy\"."},
		{"sink_pending", "A sink's proposal waits for a decision.",
		 "Run \"etlantic sink list\", then apply, reject or resync it."},
		{NULL, "The signed history does not verify.",
		 "Run \"etlantic verify\". The manual's page on evidence explains each code."}};
	const char *id = text_of(finding, "kind");
	size_t i = 0;

	if (text_of(finding, "message") == NULL)
	{
		char *description = psprintf("A schema has a change of the kind %s.", id);

		put_message(rule, "fullDescription", description);
		put_message(
			rule, "help",
			or_else(text_of(finding, "remediation"),
					"Confirm that the change is intended. The manual's page on changes says "
					"whom each kind affects."));
		free(description);
		return;
	}
	while (problems[i].id != NULL && strcmp(problems[i].id, id) != 0)
		i++;
	put_message(rule, "fullDescription", problems[i].description);
	put_message(rule, "help", problems[i].help);
}

/* Returns the index of the rule for a finding's kind, and adds the rule if it is new. */
static int
rule_index(json_object *rules, json_object *finding)
{
	const char *id = text_of(finding, "kind");
	json_object *rule;
	char *words;

	for (size_t i = 0; i < length_of(rules); i++)
	{
		if (has_text(item_at(rules, i), "id", id))
			return (int) i;
	}
	rule = add_object(rules);
	put_text(rule, "id", id);
	words = pg_strdup(id);
	for (char *c = words; *c != '\0'; c++)
		*c = *c == '_' ? ' ' : c == words ? (char) pg_ascii_toupper(*c) : *c;
	put_message(rule, "shortDescription", words);
	explain_rule(rule, finding);
	free(words);
	return (int) length_of(rules) - 1;
}

/* Returns a SARIF log with a result for each finding.  The caller releases it. */
json_object *
sarif_log(json_object *findings)
{
	json_object *log = json_object_new_object();
	json_object *run;
	json_object *driver;
	json_object *rules;
	json_object *results;

	put_text(log, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
	put_text(log, "version", "2.1.0");
	run = add_object(put(log, "runs", json_object_new_array()));
	driver = put_object(put_object(run, "tool"), "driver");
	put_text(driver, "name", "etlantic");
	put_text(driver, "version", ETL_VERSION);
	rules = put(driver, "rules", json_object_new_array());
	results = put(run, "results", json_object_new_array());
	foreach_item(finding, findings)
	{
		json_object *result = add_object(results);
		PQExpBufferData message;

		put_text(result, "ruleId", text_of(finding, "kind"));
		put(result, "ruleIndex", json_object_new_int(rule_index(rules, finding)));
		put_text(result, "level", level_of(finding));
		initPQExpBuffer(&message);
		describe(&message, finding);
		put_message(result, "message", message.data);
		termPQExpBuffer(&message);
		put_locations(result, finding);
		put(result, "properties", json_object_get(finding));
	}
	return log;
}
