/* The commands that only read: inspect, diff, impact, check, history and propose. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/blame.h"
#include "client/call.h"
#include "client/changes.h"
#include "client/database.h"
#include "client/definitions.h"
#include "client/files.h"
#include "client/findings.h"
#include "client/operand.h"
#include "client/options.h"
#include "client/page.h"
#include "client/sql_schema.h"
#include "client/terminal.h"
#include "client/whole_database.h"

#define CHECK_EACH(functions, subjects)                                                            \
	ROWS("SELECT s.subject, c.* FROM (" subjects ") s (subject), " functions                       \
		 ".etl_schema_check(etlantic.reference(s.subject)) c")

/* A contract may bind a subject that does not exist yet. */
#define KNOWN_SUBJECTS(recorded, views)                                                            \
	recorded " UNION SELECT subject FROM " views ".contracts"                                      \
			 " WHERE in_force AND etlantic.matches(subject, (SELECT etlantic.patterns($1)))"
#define PLAIN_SUBJECTS                                                                             \
	KNOWN_SUBJECTS("SELECT pg_catalog.unnest(etlantic.matching_subjects(etlantic.patterns($1)))",  \
				   "etlantic")
#define MASKED_SUBJECTS                                                                                \
	KNOWN_SUBJECTS(                                                                                    \
		"SELECT r ->> 'subject' FROM etlantic.redacted_matching('subjects', etlantic.patterns($1)) r", \
		MASKED)
#define ANY_OF(subjects) "SELECT pg_catalog.to_json(EXISTS (" subjects "))"

/* What a page shows of the "observation" of the enclosing query. */
#define DESCRIPTION                                                                                \
	"SELECT observation::text::json AS observation,"                                               \
	" (" ROWS(                                                                                     \
		"SELECT * FROM @ext@.etl_schema_fields(observation)") ") AS fields,"                       \
															  " (" ROWS(                           \
																  "SELECT * FROM etlantic.constraints(observation)") ") AS constraints"

/* A masked schema cannot be handed back to the server, so it is read again by its reference. */
#define MASKED_PART(source)                                                                        \
	"(SELECT coalesce(pg_catalog.json_agg(r), '[]') FROM etlantic.redacted('" source               \
	"', ARRAY[$2]) r)"

/* The consumers of each change between two references, for put_consumers(). */
#define REACH(source)                                                                              \
	ROWS("SELECT r -> 'item' AS item, pg_catalog.jsonb_agg(DISTINCT r -> 'consumer') AS consumers" \
		 " FROM " source " r GROUP BY 1")

#define PRESENT_SCHEMAS " FROM etlantic.present_schemas(etlantic.patterns($1))"

/*
 * Returns an observation with its fields and constraints.  "masked" is its reference for a
 * role that reads masked, and otherwise NULL.
 */
static json_object *
describe(json_object *observation, const char *masked)
{
	if (masked == NULL)
		return query(ROW(DESCRIPTION " FROM (SELECT $1::@ext@.schema_observation) o (observation)"),
					 PARAMS(json_text(observation)));
	return query(ROW("SELECT $1::json AS observation, " MASKED_PART(
					 "schema_fields") " AS fields, " MASKED_PART("constraints") " AS constraints"),
				 PARAMS(json_text(observation), masked));
}

/* Writes one result of describe(): the fields, constraints, fingerprint and limitations. */
static void
page_description(json_object *description)
{
	json_object *observation = member(description, "observation");
	static const Column fields[] = {{"path", STYLE_NAME, "field"},
									{"logical_type", STYLE_NAME, "type"},
									{"physical_type", STYLE_NAME, "stored as"},
									{"nullable"},
									{"default_value", STYLE_NAME, "default"},
									{NULL}};
	static const Column constraints[] = {{"kind", STYLE_PROSE, "constraint"},
										 {"name", STYLE_NAME},
										 {"definition", STYLE_NAME},
										 {NULL}};

	if (text_of(observation, "subject") != NULL)
		page_heading(text_of(observation, "subject"));
	page_table(member(description, "fields"), fields);
	page_table(member(description, "constraints"), constraints);
	page_properties(observation);
	page_line("Fingerprint: %s", text_of(observation, "fingerprint"));
	foreach_item(limitation, member(member(observation, "provenance"), "limitations"))
		page_line("Limitation: %s", json_object_get_string(limitation));
}

/* Runs "inspect": shows one schema or all of them, or writes snapshot files. */
int
run_inspect(void)
{
	const char *masked = NULL;
	json_object *result;

	if (options.noperands == 1 && !names_file(options.operands[0]) &&
		is_pattern(options.operands[0]))
		options.all = "";
	if (options.out != NULL && !options.all)
		fail("--out needs --all");
	if (options.out != NULL)
		return write_snapshot();
	if (options.all && options.format != FORMAT_JSON)
		result = query(ROWS(DESCRIPTION PRESENT_SCHEMAS " ORDER BY subject COLLATE \"C\""),
					   PARAMS(subjects_parameter()));
	else if (options.all)
		result = query("SELECT coalesce(pg_catalog.json_agg(observation::text::json"
					   " ORDER BY subject COLLATE \"C\"), '[]')" PRESENT_SCHEMAS,
					   PARAMS(subjects_parameter()));
	else if (options.noperands != 1)
		fail("inspect takes one schema, or --all; try inspect --help");
	else
	{
		Operand operand = read_operand(options.operands[0]);

		masked = reads_masked() ? operand.reference : NULL;
		result = masked != NULL ? CALL("inspect", "reference", masked) : observe_operand(&operand);
		if (result == NULL)
			fail(NO_SCHEMA, masked);
	}
	if (!page_begin("Schema", result, NULL))
		return EXIT_CLEAR;
	if (!options.all)
		page_description(describe(result, masked));
	else if (length_of(result) == 0)
		page_line("No subjects.");
	foreach_item(description, result)
		page_description(description);
	page_end();
	return EXIT_CLEAR;
}

/* Is compare_operands() for two references.  A masked change set cannot be handed back to the
 * server. */
static void
compare_references(const char *baseline, const char *candidate, json_object **changes,
				   json_object **impacts)
{
	bool masked = reads_masked();

	*changes = CALL("diff", "baseline", baseline, "candidate", candidate);
	if (impacts != NULL)
		*impacts = CALL("impact", "baseline", baseline, "candidate", candidate);
	if (impacts != NULL || (masked && options.format != FORMAT_JSON))
		put_consumers(*changes, query(masked ? REACH("etlantic.redacted('reach', ARRAY[$1, $2])")
											 : REACH("etlantic.unmasked_reach(ARRAY[$1, $2], 0)"),
									  PARAMS(baseline, candidate)));
}

/* Returns the changes from all that one file of SQL makes to all that another does. */
static json_object *
compare_sql_files(const Operand *baseline, const Operand *candidate)
{
	PGconn *before = load_sql(baseline->path, text_in(baseline->contents, baseline->path));
	PGconn *after = load_sql(candidate->path, text_in(candidate->contents, candidate->path));
	json_object *changes = compare_sql(before, after);

	foreach_item(change, changes)
	{
		json_object_object_del(change, "file");
		if (options.format == FORMAT_SARIF)
			locate_in_sql(change, candidate->path, candidate->contents->data);
	}
	PQfinish(before);
	PQfinish(after);
	return changes;
}

/* Gives the changes between the two operands and, if they are wanted, their impacts. */
static void
compare_operands(json_object **changes, json_object **impacts)
{
	Operand baseline = read_operand(options.operands[0]);
	Operand candidate = read_operand(options.operands[1]);
	const Operand *file = candidate.reference == NULL ? &candidate : &baseline;
	bool is_of_references = file->reference != NULL && !options.no_owner && !options.no_privileges;
	json_object *set;

	if (impacts == NULL && is_whole_sql_file(&baseline) && is_whole_sql_file(&candidate))
	{
		*changes = compare_sql_files(&baseline, &candidate);
		return;
	}
	if (impacts == NULL && file->reference != NULL &&
		(is_pattern(baseline.reference) || is_pattern(candidate.reference)))
	{
		*changes = compare_patterns(baseline.reference, candidate.reference);
		return;
	}
	if (is_of_references)
	{
		compare_references(baseline.reference, candidate.reference, changes, impacts);
		return;
	}
	set = query("SELECT @ext@.etl_schema_diff(@ext@.etl_schema_strip($1, $3, $4),"
				" @ext@.etl_schema_strip($2, $3, $4))",
				PARAMS(json_text(observe_operand(&baseline)),
					   json_text(observe_operand(&candidate)), STRIPPING));
	*changes = query(ROWS("SELECT $2::text AS subject, * FROM @ext@.etl_changes($1)"),
					 PARAMS(json_text(set), text_of(set, "subject")));
	foreach_item(change, options.format == FORMAT_SARIF && file->path != NULL ? *changes : NULL)
		(same_text(file->format, SQL_FORMAT) ? locate_in_sql : locate_change)(change, file->path,
																			  file->contents->data);
	if (impacts != NULL)
	{
		*impacts = query(ROWS("SELECT * FROM @ext@.etl_schema_impact($1)"), PARAMS(json_text(set)));
		if (!add_consumers(*changes))
			exit(EXIT_ERROR);
	}
}

/* Runs "diff": reports the changes between two schemas. */
int
run_diff(void)
{
	json_object *changes;

	compare_operands(&changes, NULL);
	return report_changes("Schema changes", changes, changes);
}

/* Runs "impact": lists the consumers of each change.  A change that affects none does not fail. */
int
run_impact(void)
{
	static const Column columns[] = {{"severity", STYLE_WORD},
									 {"verdict", STYLE_WORD},
									 {"consumer", STYLE_NAME},
									 {"consumer_path", STYLE_NAME, "its field"},
									 {"consumer_kind", STYLE_PROSE, "kind"},
									 {"owner", STYLE_NAME},
									 {"kind", STYLE_WORD, "change"},
									 {"path", STYLE_NAME, "field"},
									 {"reason"},
									 {NULL}};
	json_object *changes;
	json_object *rows;
	json_object *reaching = json_object_new_array();

	compare_operands(&changes, &rows);
	foreach_item(change, changes)
	{
		if (member(change, "consumers") != NULL)
			add_shared(reaching, change);
	}
	if (page_begin("Impact", rows, reaching))
	{
		if (text_of(item_at(changes, 0), "subject") != NULL)
			page_heading(text_of(item_at(changes, 0), "subject"));
		page_table(rows, columns);
		page_line("Changes that reach a known consumer: %zu of %zu.", length_of(reaching),
				  length_of(changes));
		page_end();
	}
	return status_of(reaching);
}

/*
 * Returns the rows that differ from a contract or, unless "of_contract_only" is set, from
 * a baseline.  What changed since the previous version may long be accepted.
 */
static json_object *
open_drift(json_object *rows, bool of_contract_only)
{
	json_object *drift = json_object_new_array();

	foreach_item(row, rows)
	{
		if (has_text(row, "basis", "contract") ||
			(!of_contract_only && has_text(row, "basis", "baseline")))
			add_shared(drift, row);
	}
	return drift;
}

/*
 * Runs "check --contract".  The server compares only with a registered contract, so this
 * registers the file in a transaction that it rolls back.
 */
static int
check_contract(void)
{
	Operand file = read_file_operand(options.contract);
	json_object *drift;

	execute("BEGIN", NO_PARAMS);
	execute("SELECT etlantic.forbid_commit()", NO_PARAMS);
	if (options.noperands > 1)
		fail("--contract takes at most one subject");
	drift = open_drift(
		query(CHECK_EACH("@ext@", "SELECT pg_catalog.unnest(pg_catalog.array_agg(subject))"
								  " FROM @ext@.etl_contract_register($1, $2, $3, $4, $5)"),
			  PARAMS(file.contents->data, file.format, options.schema,
					 options.noperands > 0 ? options.operands[0] : NULL, file.object)),
		true);
	execute("ROLLBACK", NO_PARAMS);
	foreach_item(change, drift)
		locate_change(change, file.path, file.contents->data);
	return report_changes("Contract check", drift, drift);
}

/*
 * Runs "check": compares subjects with their contracts and baselines, or does what its
 * options ask.
 */
int
run_check(void)
{
	bool is_migration = options.migration != NULL || options.command != NULL;
	json_object *rows;
	bool masked;

	if ((options.migration != NULL) + (options.against != NULL) + (options.contract != NULL) +
			(options.command != NULL) >
		1)
		fail("give only one of --migration, --against, --contract and a command after \"--\"");
	if (!is_migration && (options.lock_timeout != NULL || options.allow_untried ||
						  options.in_place || options.single_transaction || options.nwith_data > 0))
		fail("--lock-timeout, --with-data, --in-place, --single-transaction and --allow-untried "
			 "need --migration");
	if (options.submit && (!is_migration || options.in_place))
		fail("--submit needs --migration or a command after \"--\", and no --in-place");
	if (options.against == NULL && (options.no_owner || options.no_privileges))
		fail("--no-owner and --no-privileges need --against");
	if (options.contract == NULL && options.schema != NULL)
		fail("--schema needs --contract");
	if (is_migration)
		return check_migration();
	if (options.against != NULL)
		return check_snapshot();
	if (options.contract != NULL)
		return check_contract();

	masked = reads_masked();

	/* Checking nothing must not read as a pass. */
	for (int i = 0; i < Max(options.noperands, 1); i++)
	{
		const char *name = options.noperands > 0 ? options.operands[i] : "*";

		if (!json_object_get_boolean(query(
				masked ? ANY_OF(MASKED_SUBJECTS) : ANY_OF(PLAIN_SUBJECTS), PARAMS(array_of(name)))))
			fail("no subject that you may read matches \"%s\"", name);
	}
	rows = query(masked ? CHECK_EACH(MASKED, MASKED_SUBJECTS " ORDER BY 1")
						: CHECK_EACH("@ext@", PLAIN_SUBJECTS " ORDER BY 1"),
				 PARAMS(subjects_parameter()));
	return report_changes("Schema check", rows, open_drift(rows, false));
}

/* Returns a row for each change of each version, and one for a version that has none. */
static json_object *
flatten_history(json_object *versions)
{
	json_object *rows = json_object_new_array();

	foreach_item(version, versions)
	{
		json_object *changes = member(version, "changes");

		for (size_t i = 0; i < Max(length_of(changes), 1); i++)
		{
			json_object *row = add_object(rows);
			char *time = pnstrdup(text_of(version, "observed_at"), strlen("2027-01-31T12:00:00"));

			*strchr(time, 'T') = ' ';
			put_text(row, "time", time);
			free(time);
			for (int side = 0; side < 1 + (i < length_of(changes)); side++)
			{
				json_object_object_foreach(side == 0 ? version : item_at(changes, i), key, value)
					put(row, key, json_object_get(value));
			}
			json_object_object_del(row, "changes");
			put(row, "fails", json_object_new_boolean(false));
		}
	}
	return rows;
}

/* Runs "history": lists versions and their changes or, as HTML, writes the server's report. */
int
run_history(void)
{
	static const Column columns[] = {{"time"},
									 {"subject", STYLE_NAME},
									 {"version"},
									 {"actor", STYLE_NAME},
									 {"impact", STYLE_WORD},
									 {"kind", STYLE_WORD, "change"},
									 {"path", STYLE_NAME, "field"},
									 {"before", STYLE_NAME},
									 {"after", STYLE_NAME},
									 {"action", STYLE_WORD},
									 {"state", STYLE_WORD},
									 {NULL}};
	json_object *request;
	json_object *versions;
	json_object *rows;
	json_object *changes = json_object_new_array();

	if (options.format == FORMAT_HTML)
	{
		json_object *page = query("SELECT pg_catalog.to_json(@ext@.etl_history_report($1, $2))",
								  PARAMS(subjects_parameter(), or_else(options.limit, "20")));

		progress_clear();
		fputs(json_object_get_string(page), stdout);
		return EXIT_CLEAR;
	}
	request = json_object_new_object();
	put(request, "subjects", operands_as_list());
	put_text(request, "limit", options.limit);
	versions = call("history", request);
	rows = flatten_history(versions);
	foreach_item(row, rows)
	{
		if (member(row, "kind") != NULL)
			add_shared(changes, row);
	}
	if (page_begin("Schema history", versions, changes))
	{
		add_line_diffs(rows);
		page_table(rows, columns);
		page_line_diffs(rows);
		if (length_of(rows) == 0)
			page_line("No history.");
		page_end();
	}
	return EXIT_CLEAR;
}

/* Writes a caption and a block of code, unless the text is NULL. */
static void
page_document(const char *caption, const char *language, const char *text)
{
	if (text == NULL)
		return;
	page_line("%s", caption);
	page_code(language, text);
}

/* Runs "propose": shows the draft of a subject's next contract and adapter. */
int
run_propose(void)
{
	static const Column consumers[] = {{"severity", STYLE_WORD},	  {"verdict", STYLE_WORD},
									   {"consumer", STYLE_NAME},	  {"owner", STYLE_NAME},
									   {"path", STYLE_NAME, "field"}, {NULL}};
	static const Column approvals[] = {{"right", STYLE_PROSE, "needs the right"},
									   {"owner", STYLE_NAME, "ask"},
									   {"reason"},
									   {NULL}};
	json_object *proposal = CALL("propose", "subject", options.operands[0]);
	json_object *changes = member(proposal, "changes");
	json_object *adapter = member(proposal, "adapter");
	json_object *migration = member(proposal, "migration");

	foreach_item(change, options.format != FORMAT_JSON ? changes : NULL)
	{
		put_text(change, "subject", text_of(proposal, "subject"));
		put(change, "fails", json_object_new_boolean(false));
	}
	if (options.format == FORMAT_SARIF && !add_consumers(changes))
		return EXIT_ERROR;
	if (!page_begin("Proposal", proposal, changes))
		return EXIT_CLEAR;
	page_changes(changes);
	page_table(member(proposal, "consumers"), consumers);
	page_table(member(proposal, "approvals"), approvals);
	page_document("The next contract:", "yaml", text_of(member(proposal, "contract"), "text"));
	page_document("An adapter that keeps the older shape:", "sql", text_of(adapter, "sql"));
	page_document("Its test:", "sql", text_of(adapter, "test"));
	page_document("To register it:", "sql", text_of(adapter, "register"));
	page_document("The migration:", "sql", text_of(member(migration, "forward"), "sql"));
	page_document("To revert it:", "sql", text_of(member(migration, "revert"), "sql"));
	foreach_item(note, member(proposal, "notes"))
		page_line("Note: %s", json_object_get_string(note));
	page_end();
	return EXIT_CLEAR;
}
