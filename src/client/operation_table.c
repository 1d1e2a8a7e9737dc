/* The operations.  None runs a caller's SQL, or reads a file. */
#include "postgres_fe.h"

#include "client/operations.h"

const char required_parameter[] = "required";

/* clang-format off */

#define TEXT(name, description) {name, PARAMETER_TEXT, description}
#define NEEDED(name, description) {name, PARAMETER_TEXT, description, required_parameter}
#define FLAG(name, description) {name, PARAMETER_BOOLEAN, description, "false"}
#define ID(description) {"id", PARAMETER_INTEGER, description, required_parameter}
#define NOTE TEXT("note", "Why.")
#define SUBJECTS {"subjects", PARAMETER_LIST, "Names or patterns, such as sales.*.", "{*}"}
#define SUBJECT NEEDED("subject", "A subject's full name, as lists give it.")
#define ONLY_SUBJECT TEXT("subject", "Only the subject that has this full name.")
#define ONLY_VERSION {"version", PARAMETER_INTEGER, "Only this version."}
#define SEARCH TEXT("search", "Only names that contain this, in any letter case.")
#define REFERENCE NEEDED("reference", "A reference, such as orders, orders@3 or orders@previous.")
#define SIDES NEEDED("baseline", "The reference to start from."), NEEDED("candidate", "The reference to end at.")
#define SINK NEEDED("sink", "The sink's name.")
#define SINK_PROPOSAL_ID ID("The id of a sink's proposal.")

#define IS(column, value) "(" value " IS NULL OR " column " = " value ")"
#define CONTAINS(column, value) "(" value " IS NULL OR strpos(lower(" column " COLLATE \"default\"), lower(" value ")) > 0)"
#define NAMED_SINK "SELECT * FROM etlantic.sinks WHERE etlantic.matches(sink, etlantic.patterns(ARRAY[$1]))"
#define SINK_PROPOSAL "SELECT * FROM etlantic.sink_proposals WHERE id = $1"

/* A row for each subject in "drift".  Its consumers are looked up only for the rows of the page. */
#define DRIFT_BY_SUBJECT(drift) \
	"SELECT s.*, etlantic.reference(s.subject) AS reference, count(*) OVER () AS subject_count," \
	" ARRAY(SELECT DISTINCT consumer FROM @views@.impacts i WHERE i.subject = s.subject" \
	" AND i.version = ANY (s.versions) AND verdict <> 'unaffected' AND consumer <> s.subject ORDER BY 1) AS consumers" \
	" FROM (SELECT d.subject, array_agg(DISTINCT version ORDER BY version) AS versions," \
	" max(impact_rank) AS impact_rank, bool_or(risks && '{data_destructive,access_widened}') AS risky," \
	" json_agg(d.* ORDER BY impact_rank DESC, version DESC, path, kind) AS changes FROM " drift " d GROUP BY 1) s" \
	" ORDER BY impact_rank DESC, risky DESC NULLS LAST, subject"

/* The view looks at every subject.  This looks only at those that have ever had an open version. */
#define DRIFT_OF_SUSPECTS \
	"(SELECT d.* FROM (SELECT subject FROM etlantic.version_log WHERE state IN ('observed', 'reviewed')" \
	" OR grace_until IS NOT NULL UNION SELECT subject FROM etlantic.review_log" \
	" WHERE state IN ('observed', 'reviewed')) o," \
	" LATERAL (SELECT * FROM etlantic.drift WHERE subject = o.subject OFFSET 0) d)"

const Operation operations[] = {
	/* The database, and its health. */
	{"session", "The caller's role and database", RESULT_ROW, {{NULL}},
	 "SELECT current_user AS role, pg_catalog.current_database() AS database,"
	 " etlantic.reads_masked() AS masked, pg_catalog.pg_is_in_recovery() AS standby"},
	{"status", "Whether capture works, and what it needs if not", RESULT_ROWS, {{NULL}},
	 "SELECT * FROM @ext@.etl_status()"},
	{"verify", "The problems of the signed history", RESULT_PAGE,
	 {TEXT("seal", "Also check that all that this seal pinned is still there.")},
	 "SELECT * FROM @ext@.etl_history_verify($1)"},
	{"seal", "A text that pins the history so far", RESULT_ROW, {{NULL}},
	 "SELECT @ext@.etl_history_seal() AS seal"},

	/* Subjects, and their history. */
	{"subjects", "Subjects as they stand now, by name", RESULT_PAGE,
	 {SEARCH, ONLY_SUBJECT, TEXT("kind", "Only this kind, such as table or function.")},
	 "SELECT * FROM @views@.subjects WHERE " CONTAINS("subject", "$1") " AND " IS("subject", "$2")
	 " AND " IS("subject_kind", "$3") " ORDER BY subject"},
	{"fields", "Fields as they stand now, by subject and path", RESULT_PAGE, {SEARCH, ONLY_SUBJECT},
	 "SELECT * FROM @views@.fields WHERE valid_to IS NULL AND " CONTAINS("path", "$1")
	 " AND " IS("subject", "$2") " ORDER BY subject, path"},
	{"inspect", "The schema that a reference names", RESULT_VALUE, {REFERENCE},
	 "SELECT @functions@.etl_schema($1)"},
	{"export", "A schema in another format, or as a dialect's CREATE TABLE", RESULT_ROW,
	 {REFERENCE, NEEDED("as", "The format, such as avro or snowflake.")},
	 "SELECT $2 AS format, @ext@.etl_schema_render(s, $2) AS text FROM @ext@.etl_schema($1) s"
	 " WHERE s IS NOT NULL"},
	{"history", "Versions with their changes, newest first", RESULT_PAGE, {SUBJECTS},
	 "SELECT * FROM @ext@.etl_schema_history($1, (coalesce($2, 100) + $3)::integer)"},
	{"timeline", "A subject's versions with their changes, decisions and reviews, newest first",
	 RESULT_PAGE, {SUBJECT},
	 "SELECT h.*, etlantic.reference(h.subject) AS reference, d.rule, d.reason, d.profile, d.approved_by,"
	 " a.note AS approval_note, coalesce(c.list, '[]') AS changes, coalesce(r.list, '[]') AS reviews"
	 " FROM @views@.history h"
	 " LEFT JOIN (SELECT * FROM @views@.decisions WHERE subject = $1) d USING (version)"
	 " LEFT JOIN (SELECT version, json_agg(c.* ORDER BY impact_rank DESC, path, kind) AS list"
	 " FROM @views@.changes c WHERE subject = $1 GROUP BY 1) c USING (version)"
	 " LEFT JOIN (SELECT version, json_agg(r.* ORDER BY reviewed_at, id) AS list"
	 " FROM @views@.reviews r WHERE subject = $1 GROUP BY 1) r USING (version)"
	 " LEFT JOIN @views@.approvals a ON a.id = d.approval WHERE h.subject = $1 ORDER BY version DESC"},
	{"changes", "A subject's recorded changes, newest first", RESULT_PAGE, {SUBJECT, ONLY_VERSION},
	 "SELECT * FROM @views@.changes WHERE subject = $1 AND " IS("version", "$2")
	 " ORDER BY version DESC, impact_rank DESC, path, kind, before, after"},
	{"impacts", "The consumers that a subject's recorded changes reached", RESULT_PAGE,
	 {SUBJECT, ONLY_VERSION},
	 "SELECT * FROM @views@.impacts WHERE subject = $1 AND " IS("version", "$2")
	 " ORDER BY version DESC, severity_rank DESC, depth, consumer, path, consumer_path, kind"},
	{"decisions", "What the policy decided for a subject's versions", RESULT_PAGE, {SUBJECT},
	 "SELECT * FROM @views@.decisions WHERE subject = $1 ORDER BY version DESC"},
	{"reviews", "What people decided for a subject's versions", RESULT_PAGE, {SUBJECT},
	 "SELECT * FROM @views@.reviews WHERE subject = $1 ORDER BY reviewed_at DESC, id DESC"},
	{"notifications", "The feed of alerts, oldest first", RESULT_PAGE,
	 {{"after", PARAMETER_INTEGER, "The last id that the caller has handled.", "0"}},
	 "SELECT * FROM @views@.notifications WHERE id > $1 ORDER BY id"},

	/* Comparisons. */
	{"diff", "The changes from one reference to another", RESULT_ROWS, {SIDES},
	 "SELECT s ->> 'subject' AS subject, c.* FROM @ext@.etl_schema_diff($1, $2) d,"
	 " CAST(d AS pg_catalog.jsonb) s, @ext@.etl_changes(d) c",
	 "SELECT (SELECT coalesce(@functions@.etl_schema($1), @functions@.etl_schema($2)) ->> 'subject')"
	 " AS subject, * FROM @functions@.etl_changes($1, $2)"},
	{"database_diff", "The changes between two patterns, each now or with @TIME", RESULT_PAGE,
	 {NEEDED("baseline", "The pattern to start from, such as *@2027-01-31 12:00+00."),
	  {"candidate", PARAMETER_TEXT, "The pattern to end at.", "*"},
	  FLAG("no_owner", "Leave out owners."), FLAG("no_privileges", "Leave out privileges.")},
	 "SELECT * FROM @ext@.etl_database_diff($1, $2, $3, $4)"},
	{"impact", "The consumers that the changes between two references reach", RESULT_PAGE, {SIDES},
	 "SELECT * FROM @functions@.etl_schema_impact($1, $2)"},
	{"plan", "The SQL from one reference, or pattern with a time, to another; it is not run",
	 RESULT_ROWS, {SIDES, {"dialect", PARAMETER_TEXT, "Such as duckdb or snowflake.", "postgresql"}},
	 "SELECT * FROM @ext@.etl_schema_ddl($1, $2, $3)"},
	{"check", "How a subject differs from its contract, its baseline and its previous version",
	 RESULT_ROWS, {SUBJECT},
	 "SELECT $1 AS subject, * FROM @functions@.etl_schema_check(etlantic.reference($1))"},

	/* Drift and requests. */
	{"drift", "The changes that are still open, worst first", RESULT_PAGE, {ONLY_SUBJECT},
	 "SELECT * FROM @views@.drift WHERE " IS("subject", "$1")
	 " ORDER BY impact_rank DESC, subject, version, path, kind, before, after"},
	{"drift_by_subject", "Each subject that has open drift, with its changes and consumers, worst first",
	 RESULT_PAGE, {{NULL}}, DRIFT_BY_SUBJECT(DRIFT_OF_SUSPECTS), DRIFT_BY_SUBJECT("@views@.drift")},
	{"acknowledge", "Sets the state of a version's drift", RESULT_ROW,
	 {REFERENCE,
	  {"state", PARAMETER_TEXT, "One of reviewed, acknowledged, accepted, incorporated and resolved.", "acknowledged"},
	  NOTE, TEXT("link", "A ticket or a pull request.")},
	 "SELECT @ext@.etl_schema_acknowledge($1, $2, $3, $4) AS versions", .changes = true},
	{"requests", "The refusals and releases whose approval has not been used, oldest first", RESULT_PAGE,
	 {TEXT("request", "Only the one that has this id, even if it was used.")},
	 "SELECT * FROM @views@.requests WHERE coalesce(request = $1, status <> 'used')"
	 " ORDER BY requested_at, request"},
	{"refusals", "Each subject of each refused transaction, newest first", RESULT_PAGE,
	 {ONLY_SUBJECT, TEXT("request", "Only those of this request.")},
	 "SELECT * FROM @views@.refusals WHERE " IS("subject", "$1") " AND " IS("request", "$2")
	 " ORDER BY id DESC"},
	{"approvals", "Approvals and emergency windows, newest first", RESULT_PAGE,
	 {TEXT("request", "Only those of this request.")},
	 "SELECT * FROM @views@.approvals WHERE " IS("request", "$1") " ORDER BY id DESC"},
	{"approve", "Lets a refused change or a release commit once", RESULT_ROW,
	 {NEEDED("request", "The request's id."), {"risks", PARAMETER_LIST, "Only these risks, and not all."},
	  {"expires", PARAMETER_TEXT, "How long the approval lasts.", "24 hours"}, NOTE},
	 "SELECT a.*, (SELECT r.changes FROM etlantic.requests r WHERE r.request = a.request) AS changes"
	 " FROM etlantic.approvals a WHERE id = $5::bigint",
	 .action = "SELECT @ext@.etl_schema_approve($1, $2, $3::interval, $4)", .changes = true},
	{"revoke", "Withdraws an approval, or closes a window", RESULT_ROW, {ID("The approval's id.")},
	 "SELECT @ext@.etl_schema_approval_revoke($1) AS revoked", .changes = true},

	/* Proposals. */
	{"propose", "A draft of a subject's next contract, an adapter and a migration", RESULT_VALUE,
	 {NEEDED("subject", "A subject's name.")}, "SELECT @functions@.etl_schema_propose($1)"},
	{"proposals", "Stored proposals, newest first", RESULT_PAGE,
	 {TEXT("status", "Only those that are pending, accepted or rejected."), ONLY_SUBJECT},
	 "SELECT * FROM @views@.proposals WHERE " IS("status", "$1") " AND " IS("subject", "$2")
	 " ORDER BY id DESC"},
	{"proposal_add", "Stores a proposal for a person to decide", RESULT_ROW,
	 {NEEDED("subject", "A subject's name."),
	  {"proposal", PARAMETER_JSON, "An object with contract, adapter or migration.", required_parameter}},
	 "SELECT @ext@.etl_proposal_add($1, $2) AS id", .changes = true},
	{"proposal_decide", "Accepts or rejects a stored proposal", RESULT_ROW,
	 {ID("The proposal's id."), {"accept", PARAMETER_BOOLEAN, "False rejects it.", required_parameter}, NOTE},
	 "SELECT * FROM etlantic.proposals WHERE id = $1",
	 .action = "SELECT @ext@.etl_proposal_decide($1, $2, $3)", .changes = true},

	/* Sinks. */
	{"sinks", "Sinks, with their status and lag", RESULT_PAGE, {{NULL}},
	 "SELECT * FROM @views@.sinks ORDER BY sink"},
	{"sink_proposals", "The proposals of sinks that are pending or due", RESULT_PAGE, {{NULL}},
	 "SELECT * FROM @views@.sink_proposals WHERE status IN ('pending', 'due') ORDER BY id"},
	{"sink_apply", "Runs the DDL of a sink's proposal", RESULT_ROW,
	 {SINK_PROPOSAL_ID, FLAG("drop_columns", "Also drop the columns that the source lost.")},
	 SINK_PROPOSAL, .action = "SELECT @ext@.etl_sink_apply($1, $2)", .changes = true},
	{"sink_reject", "Keeps a sink in its old shape", RESULT_ROW, {SINK_PROPOSAL_ID},
	 SINK_PROPOSAL, .action = "SELECT @ext@.etl_sink_reject($1)", .changes = true},
	{"sink_resync", "Starts to rebuild a sink in a shadow table", RESULT_ROW, {SINK_PROPOSAL_ID},
	 "SELECT *, $2 AS shadow FROM etlantic.sink_proposals WHERE id = $1",
	 .action = "SELECT @ext@.etl_sink_resync($1)", .changes = true},
	{"sink_swap", "Puts a filled shadow table in its sink's place", RESULT_ROW,
	 {SINK, FLAG("allow_empty", "Even if the shadow table has no rows.")},
	 NAMED_SINK, .action = "SELECT @ext@.etl_sink_swap($1, $2)", .changes = true},
	{"sink_verify", "The ranges of keys in which a replicated sink differs from its source", RESULT_ROWS,
	 {SINK}, "SELECT * FROM @ext@.etl_sink_verify($1)", .changes = true},
	{"sink_repair", "Copies again the rows in which a replicated sink differs", RESULT_ROW,
	 {SINK, FLAG("delete_extra", "Also delete the rows that only the sink has.")},
	 NAMED_SINK, .action = "SELECT @ext@.etl_sink_repair($1, $2)", .changes = true},
	{"sink_recopy", "Starts to rebuild a sink, even a live one", RESULT_ROW, {SINK},
	 NAMED_SINK, .action = "SELECT @ext@.etl_sink_recopy($1)", .changes = true},
	{"sink_ran", "Records that a due statement of an outside sink has run", RESULT_ROW,
	 {SINK_PROPOSAL_ID, {"number", PARAMETER_INTEGER, "The statement's number.", required_parameter}},
	 SINK_PROPOSAL, .action = "SELECT @ext@.etl_sink_end($1, $2::integer)", .changes = true},

	/* Pipelines. */
	{"record", "Records the schema of an outside subject", RESULT_ROW,
	 {NEEDED("subject", "The subject's URI."), NEEDED("document", "The schema, as text."),
	  NEEDED("format", "Its format, such as avro or jsonschema."), TEXT("object", "One of the document's schemas."),
	  {"context", PARAMETER_JSON, "The run, the pipeline and the like.", "{}"}},
	 "SELECT * FROM @ext@.etl_schema_record($1, @ext@.etl_schema_parse($2, $3, $4), $5)", .changes = true},
	{"gate", "Fails with YE002 while a subject's gate is closed", RESULT_ROW,
	 {NEEDED("subject", "A subject's or a sink's name."), TEXT("run", "Also fail while this run is blocked.")},
	 "SELECT $1 AS subject, true AS open FROM @ext@.etl_schema_gate($1, $2)", .must_be_complete = true,
	 .changes = true},
	{"report", "What a pipeline's run recorded", RESULT_VALUE, {NEEDED("run", "The run's id.")},
	 "SELECT @ext@.etl_run_report($1)"},

	/* An event replaces only the last one of its job and type, since each may tell a part. */
	{"lineage", "Takes an OpenLineage event, and gives the warnings about it", RESULT_ROWS,
	 {{"event", PARAMETER_JSON, "The event. Over HTTP it is the whole body.", required_parameter},
	  TEXT("namespace", "The OpenLineage namespace of this database.")},
	 "SELECT * FROM @ext@.etl_lineage_load($1::text, 'openlineage', concat_ws(' ', 'openlineage',"
	 " coalesce($1 -> 'job', $1 -> 'dataset') ->> 'namespace', coalesce($1 -> 'job', $1 -> 'dataset') ->> 'name',"
	 " $1 ->> 'eventType'), $2)", .body = "event", .changes = true},

	/* A hub. */
	{"origins", "The databases whose history is gathered here", RESULT_PAGE, {{NULL}},
	 "SELECT * FROM @views@.origins ORDER BY origin"},
	{"hub_drift", "The imported changes that are still open, worst first", RESULT_PAGE,
	 {TEXT("origin", "Only those of this origin.")},
	 "SELECT * FROM @views@.hub_drift WHERE " IS("origin", "$1")
	 " ORDER BY impact_rank DESC, origin, subject, version, path, kind, before, after"},
	{"hub_differences", "The subjects in which other origins differ from one", RESULT_PAGE,
	 {NEEDED("reference", "The origin to compare with.")},
	 "SELECT * FROM @views@.hub_differences WHERE reference = $1 ORDER BY origin, subject"},
	{NULL},
};

/* clang-format on */
