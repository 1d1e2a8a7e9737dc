/* The commands, and what --help says of them. */
#include "postgres_fe.h"

#include <limits.h>

#include "client/actions.h"
#include "client/commands.h"
#include "client/options.h"
#include "client/store.h"
#include "client/terminal.h"
#include "client/values.h"

#define ANY INT_MAX

#define SCHEMA_HELP                                                                                \
	"A SCHEMA is a reference (orders, orders@3, orders@previous, kafka://orders) or a\n"           \
	"file, written [FORMAT:]PATH[#OBJECT]. Most formats are told from the contents.\n"             \
	"A file of SQL DDL is one too. Files alone need no database.\n"

static const Command commands[] = {
	{"schema", "inspect", run_inspect, 0, ANY, " all out ", "show a schema, or write all to files",
	 "SCHEMA\n"
	 "  etlantic schema inspect --all [--out DIR] [PATTERN...]\n\n" SCHEMA_HELP "\n"
	 "  --all      every subject, or those that match a pattern\n"
	 "  --out DIR  write one file for each, and remove the files of subjects that are gone\n\n"
	 "Examples:\n"
	 "  etlantic schema inspect orders@previous\n"
	 "  etlantic schema inspect avro:events.json\n"
	 "  etlantic schema inspect --all --out schema/\n"},
	{"schema", "check", run_check, 0, ANY,
	 " migration with-data single-transaction in-place lock-timeout allow-untried against contract"
	 " no-owner no-privileges schema submit ",
	 "find drift, or try a migration",
	 "[SUBJECT...]\n"
	 "  etlantic schema check --migration FILE...\n"
	 "  etlantic schema check -- COMMAND...\n\n"
	 "Compares subjects with their contracts and baselines. A subject may be a pattern.\n"
	 "Or runs a migration in a scratch copy of the database, and says what the policy makes\n"
	 "of it. A COMMAND gets DATABASE_URL and the PG* variables of the copy.\n\n"
	 "  --migration FILE... run these files of SQL; - is standard input\n"
	 "  --submit            store the release as a request, for one approval\n"
	 "  --with-data PATTERN also copy the rows of these tables; may be repeated\n"
	 "  --single-transaction  run each file in one transaction\n"
	 "  --in-place          try the files on the database itself, and roll them back\n"
	 "  --lock-timeout TIME how long to wait for each lock there (default 5s)\n"
	 "  --allow-untried     pass although changes may hide in what --in-place did not try\n"
	 "  --against DIR       compare with the files that inspect --all --out wrote\n"
	 "  --no-owner, --no-privileges  leave those out of --against, as pg_dump does\n"
	 "  --contract FILE     compare with this contract, without storing it\n"
	 "  --schema NAME       the schema of the contract's tables, if it names none\n\n"
	 "Examples:\n"
	 "  etlantic schema check 'sales.*' --fail-on conditionally_compatible\n"
	 "  etlantic schema check --migration 042_orders.sql --format sarif\n"
	 "  etlantic schema check -- python manage.py migrate\n"
	 "  etlantic schema check --against schema/\n"},
	{"schema", "diff", run_diff, 2, 2, " no-owner no-privileges ",
	 "classify the changes between two schemas",
	 "SCHEMA SCHEMA\n\n" SCHEMA_HELP "\n"
	 "Two patterns, each now or with @TIME, compare all the subjects that they match.\n\n"
	 "  --no-owner, --no-privileges  leave those out, as pg_dump does\n\n"
	 "Examples:\n"
	 "  etlantic schema diff orders@baseline orders\n"
	 "  etlantic schema diff '*@2027-01-31 12:00+00' '*'\n"
	 "  etlantic schema diff contract.yaml#orders export.parquet\n"},
	{"schema", "plan", run_plan, 0, ANY,
	 " to from allow-data-loss single-transaction no-owner no-privileges ",
	 "print the SQL from one schema to another",
	 "--to TARGET [--from SOURCE] [SUBJECT...]\n\n"
	 "Each side is @TIME, a reference, a folder of inspect --out, a file of SQL or of any\n"
	 "format, or a connection URI. The output is a script for psql; nothing is run.\n\n"
	 "  --from SOURCE         where the script starts (default the live database)\n"
	 "  --allow-data-loss     do not comment out the steps that destroy data\n"
	 "  --single-transaction  use the plain forms, which block more, in one transaction\n"
	 "  --no-owner, --no-privileges  leave those as they are\n\n"
	 "Examples:\n"
	 "  etlantic schema plan --to '@2027-01-31 12:00+00' > revert.sql\n"
	 "  etlantic schema plan --to schema.sql 'sales.*'\n"
	 "  etlantic schema plan --from old.sql --to new.sql\n"},
	{"schema", "impact", run_impact, 2, 2, "", "list the consumers that those changes reach",
	 "SCHEMA SCHEMA\n\n" SCHEMA_HELP "\n"
	 "Examples:\n"
	 "  etlantic schema impact orders schema/public.orders.json\n"},
	{"schema", "export", run_export, 1, 1, " as ", "write a schema in another format, or as SQL",
	 "SCHEMA --as FORMAT\n\n" SCHEMA_HELP "\n"
	 "  --as FORMAT  avro, jsonschema, spark, dbt or odcs; or, for CREATE TABLE, postgresql,\n"
	 "               duckdb, mysql, clickhouse, snowflake or bigquery\n\n"
	 "Examples:\n"
	 "  etlantic schema export orders --as avro > orders.avsc\n"
	 "  etlantic schema export events.parquet --as snowflake\n"},
	{"schema", "history", run_history, 0, ANY, " limit ", "list versions, or write the HTML report",
	 "[SUBJECT...]\n\n"
	 "  --limit N  the latest N versions (default 100); in HTML, of each subject (default 20)\n\n"
	 "Examples:\n"
	 "  etlantic schema history orders --limit 5\n"
	 "  etlantic schema history --format html > report.html\n"},
	{"schema", "record", run_record, 2, 2, " run context ",
	 "record the schema of an outside subject",
	 "SUBJECT SCHEMA\n\n"
	 "SUBJECT is a URI, and SCHEMA a reference or a file, written [FORMAT:]PATH[#OBJECT].\n"
	 "Drift makes this fail only with --fail-on: ask the gate whether to go on.\n\n"
	 "  --run ID        the pipeline's run, for its report\n"
	 "  --context JSON  more about it, such as its pipeline, mode or environment\n\n"
	 "Examples:\n"
	 "  etlantic schema record s3://lake/orders orders.parquet --run 2027-01-31\n"},
	{NULL, "gate", run_gate, 1, 1, " run ", "fail while a subject's gate is closed",
	 "SUBJECT\n\n"
	 "  --run ID  also fail while this run is blocked\n\n"
	 "Examples:\n"
	 "  etlantic gate s3://lake/orders --run 2027-01-31 && ./load-orders\n"},
	{NULL, "report", run_report, 1, 1, "", "show what a pipeline's run recorded",
	 "RUN\n\nExamples:\n  etlantic report 2027-01-31 --format markdown\n"},
	{"schema", "acknowledge", run_acknowledge, 1, 1, " state note link ",
	 "set the state of a version's drift",
	 "REFERENCE\n\n"
	 "  --state STATE  reviewed, acknowledged (default), accepted, incorporated or resolved\n"
	 "  --note TEXT    why\n"
	 "  --link URL     a ticket or a pull request\n\n"
	 "Examples:\n"
	 "  etlantic schema acknowledge orders@4 --note 'Finance has moved to net_total.'\n"},
	{"schema", "propose", run_propose, 1, 1, "", "draft the next contract and an adapter view",
	 "SUBJECT\n\n"
	 "Examples:\n"
	 "  etlantic schema propose orders --format markdown\n"},
	{"schema", "submit", run_submit, 1, 1, "", "store a checked release as a request",
	 "FILE\n\n"
	 "FILE is what check --format json gave for a migration, here or in another database.\n\n"
	 "Examples:\n"
	 "  etlantic schema submit release.json -d service=production\n"},
	{"schema", "requests", run_requests, 0, 0, "", "list the refusals and releases that wait",
	 "\n\nExamples:\n  etlantic schema requests --format markdown\n"},
	{"schema", "approve", run_approve, 1, 1, " risks expires note ",
	 "let a refused change or a release commit once",
	 "REQUEST\n\n"
	 "  --risks LIST        only these risks, separated by commas (default all)\n"
	 "  --expires INTERVAL  default 24 hours\n"
	 "  --note TEXT         why\n\n"
	 "Examples:\n"
	 "  etlantic schema approve 660b3256d407bc2c9cc9db2102c2a506 --expires '2 hours'\n"},
	{"schema", "monitor", run_monitor, 0, ANY, " every exec cursor notify source source-name ",
	 "reconcile, sync sinks and deliver notifications",
	 "[--source URI [PATTERN...]]\n\n"
	 "  --every INTERVAL   go on until interrupted, and outlast lost connections\n"
	 "  --exec COMMAND     give each notification to a shell command, as JSON on its input\n"
	 "  --cursor FILE      keep the last delivered id here, and start after it\n"
	 "  --notify FILE      send notifications to the webhooks, Slack and e-mail in this file\n"
	 "  --source URI       also record a PostgreSQL server without the extension, a schema\n"
	 "                     registry, or a folder of Delta, Iceberg and Parquet tables\n"
	 "  --source-name URI  what its subjects start with (default: the source's URI)\n\n"
	 "Examples:\n"
	 "  etlantic schema monitor --every 1min --cursor last-id --exec ./page-on-call\n"
	 "  etlantic schema monitor --source service=billing --store history/\n"
	 "  etlantic schema monitor --source https://registry.example.com --source-name kafka://\n"},
	{NULL, "serve", run_serve, 0, 0, " listen origin tls-cert tls-key notify ",
	 "serve the web app and the HTTP API",
	 "\n\n"
	 "Prints the URL, and runs until it is interrupted. Callers log in as PostgreSQL roles.\n\n"
	 "  --listen [HOST:]PORT  default 127.0.0.1:8432; port 0 takes any that is free\n"
	 "  --tls-cert FILE, --tls-key FILE  speak HTTPS, with these PEM files\n"
	 "  --origin URL          the https:// URL of a proxy in front of this server\n"
	 "  --notify FILE         send notifications to the webhooks, Slack and e-mail in this file\n\n"
	 "Examples:\n"
	 "  etlantic serve -d shop\n"
	 "  etlantic serve --listen 0.0.0.0:8432 --tls-cert cert.pem --tls-key key.pem\n"},
	{NULL, "call", run_call, 1, ANY, "", "print the JSON of any operation of the HTTP API",
	 "OPERATION [NAME=VALUE...]\n\n"
	 "Examples:\n"
	 "  etlantic call subjects search=order kind=table\n"
	 "  etlantic call proposal_decide id=7 accept=true\n\n"
	 "Operations:\n"},
	{NULL, "psql", run_psql, 0, ANY, "", "run psql in a store",
	 "--store FOLDER [-- ARGUMENT...]\n\n"
	 "Examples:\n  etlantic psql --store history/ -- -f policy.sql\n"},
	{NULL, "status", run_status, 0, 0, "", "say whether capture works",
	 "\n\nExamples:\n  etlantic status -d postgresql://ci@db.example.com/shop\n"},
	{NULL, "verify", run_verify, 0, 0, " seal ", "check the signatures of the history",
	 "\n\n"
	 "  --seal TEXT  also check that all that this seal pinned is still there\n\n"
	 "Examples:\n"
	 "  etlantic verify --seal \"$(cat yesterday.seal)\"\n"},
	{NULL, "seal", run_seal, 0, 0, "", "print a text that pins the history so far",
	 "\n\nExamples:\n  etlantic seal > today.seal\n"},
	{"sink", "list", run_sink_list, 0, 0, "", "show sinks, and the proposals that wait",
	 "\n\nExamples:\n  etlantic sink list --format json\n"},
	{"sink", "sync", run_sink_sync, 0, ANY, " exec ", "apply safe changes, and propose the others",
	 "[--exec COMMAND [SINK...]]\n\n"
	 "  --exec COMMAND  give each statement that is due for an outside sink to a shell\n"
	 "                  command, on its input; a SINK may be a pattern\n\n"
	 "Examples:\n  etlantic sink sync\n"
	 "  etlantic sink sync --exec 'duckdb -bail warehouse.db' 'duckdb://*'\n"},
	{"sink", "ran", run_sink_ran, 2, 2, "", "record that a due statement has run",
	 "ID NUMBER\n\nExamples:\n  etlantic sink ran 7 1\n"},
	{"sink", "apply", run_sink_apply, 1, 1, " drop-columns ", "run a proposal's DDL",
	 "ID\n\n"
	 "  --drop-columns  also drop the columns that the source lost\n\n"
	 "Examples:\n  etlantic sink apply 7\n"},
	{"sink", "reject", run_sink_reject, 1, 1, "", "keep the sink in its old shape",
	 "ID\n\nExamples:\n  etlantic sink reject 7\n"},
	{"sink", "resync", run_sink_resync, 1, 1, "", "rebuild the sink in a shadow table",
	 "ID\n\nExamples:\n  etlantic sink resync 7\n"},
	{"sink", "swap", run_sink_swap, 1, 1, " allow-empty ", "put a filled shadow table in place",
	 "SINK\n\n"
	 "  --allow-empty  even if the shadow table has no rows\n\n"
	 "Examples:\n  etlantic sink swap dw.orders\n"},
	{"sink", "verify", run_sink_verify, 1, 1, "",
	 "compare a replicated sink's rows with its source's",
	 "SINK\n\nExamples:\n  etlantic sink verify sales.orders\n"},
	{"sink", "repair", run_sink_repair, 1, 1, " delete-extra ", "copy the rows that differ again",
	 "SINK\n\n"
	 "  --delete-extra  also delete the rows that only the sink has\n\n"
	 "Examples:\n  etlantic sink repair sales.orders\n"},
	{"sink", "recopy", run_sink_recopy, 1, 1, "", "rebuild a sink, even a live one",
	 "SINK\n\nExamples:\n  etlantic sink recopy sales.orders\n"},
	{NULL},
};

/*
 * Returns the command that the first operands name, and removes them.  Returns NULL if
 * they name none, and exits if it is unknown.  The group "schema" may be left out, and may
 * stand before a command that has no group.
 */
const Command *
take_command(void)
{
	char **words = options.operands;
	bool grouped =
		options.noperands > 0 && (strcmp(words[0], "schema") == 0 || strcmp(words[0], "sink") == 0);
	bool is_sink = grouped && strcmp(words[0], "sink") == 0;

	if (options.noperands <= grouped)
		return NULL;
	for (const Command *command = commands; command->name != NULL; command++)
	{
		if (same_text(command->group, "sink") != is_sink ||
			strcmp(command->name, words[grouped]) != 0)
			continue;
		options.operands += grouped + 1;
		options.noperands -= grouped + 1;
		return command;
	}
	fail("unknown command \"%s\"; try --help", words[grouped]);
}

/* Exits unless the command takes the given options and that number of operands. */
void
check_usage(const Command *command)
{
	check_options(command->name, command->options);
	if (options.noperands < command->min_operands || options.noperands > command->max_operands)
		fail("too %s arguments; try %s --help",
			 options.noperands < command->min_operands ? "few" : "many", command->name);
}

static const char *
full_name(const Command *command)
{
	return command->group != NULL ? psprintf("%s %s", command->group, command->name)
								  : command->name;
}

static void
print_overview(void)
{
	printf("etlantic checks, explains and reviews schema changes in PostgreSQL.\n\n"
		   "Usage:\n  etlantic COMMAND [OPTION...]\n\nCommands:\n");
	for (const Command *command = commands; command->name != NULL; command++)
		printf("  %-19s %s\n", full_name(command), command->summary);
	printf("\nExamples:\n"
		   "  etlantic schema check --migration 042_orders.sql\n"
		   "  etlantic schema diff orders@previous orders\n"
		   "  etlantic schema history --format html > report.html\n"
		   "  etlantic schema monitor --help\n");
}

/* Prints the help of a command, or the overview if it is NULL, and then the common options. */
void
print_help(const Command *command)
{
	if (command == NULL)
		print_overview();
	else
		printf("%s: %s.\n\nUsage:\n  etlantic %s%s%s", command->name, command->summary,
			   full_name(command), command->help[0] != '\n' ? " " : "", command->help);
	if (command != NULL && command->run == run_call)
		print_operations();
	printf(
		"\nOptions of every command:\n"
		"  -f, --format FORMAT  text (default), json, markdown, sarif or html\n"
		"  --fail-on IMPACT     informational, compatible, conditionally_compatible,\n"
		"                       unknown, breaking (default) or never\n"
		"  -d, --dbname DB      a name, connection string or URI; PG* variables, service\n"
		"                       files and password files work as they do for psql\n"
		"  -h, --host HOST   -p, --port PORT   -U, --username NAME   -w, --no-password\n"
		"  --store FOLDER       a folder that holds the history, in place of a database\n"
		"  --scratch URI        a server to use in place of a private one, for files and copies\n"
		"  -V, --version     --help\n\n"
		"Exit status: 0 clear, 1 refused or drift at --fail-on or above, 2 error.\n");
}
