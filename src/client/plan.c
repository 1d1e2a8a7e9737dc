/* The command "schema plan": reading its two sides, and printing the steps as a script for psql. */
#include "postgres_fe.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/actions.h"
#include "client/copy.h"
#include "client/database.h"
#include "client/files.h"
#include "client/operand.h"
#include "client/options.h"
#include "client/page.h"
#include "client/scratch.h"
#include "client/source.h"
#include "client/sql_schema.h"
#include "client/terminal.h"
#include "client/whole_database.h"
#include "fe_utils/string_utils.h"

#define PLAN(sides, more)                                                                          \
	ROWS("SELECT * FROM @ext@.etl_schema_ddl(" sides ", 'postgresql', $3, $4, $5" more ")")
#define PLAN_OPTIONS (options.single_transaction ? "true" : "false"), STRIPPING

/* The local subjects that a pattern selects, and those of which it cannot tell. */
#define SELECTED(pattern)                                                                          \
	"SELECT coalesce(pg_catalog.array_agg(observation ORDER BY subject COLLATE \"C\")"             \
	" FILTER (WHERE observation IS NOT NULL), '{}') AS observations,"                              \
	" coalesce(pg_catalog.array_agg(subject) FILTER (WHERE observation IS NULL),"                  \
	" '{}') AS unstated"                                                                           \
	" FROM etlantic.selected_schemas(etlantic.patterns(ARRAY[" pattern "]))"                       \
	" WHERE " pattern " IS NOT NULL AND subject COLLATE \"C\" !~ '^[A-Za-z0-9+.-]+://'"

/* A side whose observations are NULL is what $13 selects here, so it need not travel as text. */
#define SELECTED_HERE SELECTED("$13::pg_catalog.text")
#define PLAN_OF_SETS                                                                               \
	ROWS("SELECT step.* FROM (" SELECTED_HERE ") here, @ext@.etl_schema_ddl("                      \
		 "coalesce($1, here.observations), coalesce($2, here.observations),"                       \
		 " 'postgresql', $3, $4, $5, $6, $7, $8,"                                                  \
		 " $9::pg_catalog.text[] || $10::pg_catalog.text[] || here.unstated, $11, $12) step")

typedef enum SideKind
{
	SIDE_DATABASE, /* a pattern in the connected one, which may have a time */
	SIDE_REFERENCE,
	SIDE_URI,
	SIDE_FOLDER,
	SIDE_SQL,
	SIDE_FILE /* of one table */
} SideKind;

typedef struct Side
{
	SideKind kind;
	const char *text;
	Operand operand;
	PGconn *connection;		  /* of a URI whose database has the extension */
	const char *user;		  /* of any URI */
	const char *observations; /* this and the next two are arrays */
	const char *patterns;
	const char *unstated;
	const char *subject;	   /* of its only observation */
	const char *local_pattern; /* instead of observations, in the database that plans */
	bool is_loaded;			   /* it ran in the scratch server */
} Side;

/* Returns whether a folder has snapshot files, and is no Delta table. */
static bool
is_snapshot_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
		   access(path_in(path, "_delta_log"), F_OK) != 0 && strstr(path, "_delta_log") == NULL;
}

static bool
is_connection(const char *text)
{
	return strncmp(text, "postgresql://", strlen("postgresql://")) == 0 ||
		   strncmp(text, "postgres://", strlen("postgres://")) == 0 ||
		   strstr(text, "dbname=") != NULL || strncmp(text, "service=", strlen("service=")) == 0;
}

static Side
side_of(const char *text)
{
	Side side = {SIDE_REFERENCE, text, .unstated = "{}"};

	if (*text == '@')
		side.text = psprintf("*%s", text);
	if (is_connection(text))
		side.kind = SIDE_URI;
	else if (*text != '@' && is_snapshot_folder(text))
		side.kind = SIDE_FOLDER;
	else if (*text != '@' && names_file(text))
	{
		side.operand = read_file_operand(text);
		side.kind = is_whole_sql_file(&side.operand) ? SIDE_SQL : SIDE_FILE;
	}
	else if (is_pattern(side.text))
		side.kind = SIDE_DATABASE;
	return side;
}

static void
read_database(Side *side, PGconn *connection)
{
	PGresult *result;

	execute_on(connection, "SET jit = off", NO_PARAMS);
	result = send_statement(connection, SELECTED("$1::pg_catalog.text"), PARAMS("*"));
	if (!succeeded(result))
	{
		report_result(connection, result, NULL);
		exit(EXIT_ERROR);
	}
	side->observations = PQgetvalue(result, 0, 0);
	side->unstated = PQgetvalue(result, 0, 1);
}

static void
read_sql(Side *side, const char *path, const char *text)
{
	PGconn *connection = load_sql(path, text);

	read_database(side, connection);
	side->is_loaded = true;
	PQfinish(connection);
}

/* A database without the extension is read from its catalogs, or else through its dump. */
static void
read_uri(Side *side, const char *option)
{
	PGconn *connection = require_connection(open_connection(side->text, option, false));

	side->user = pg_strdup(PQuser(connection));
	if (query_on(connection, "SELECT 1 FROM pg_catalog.pg_extension WHERE extname = 'etlantic'",
				 NO_PARAMS) != NULL)
	{
		side->connection = connection;
		return;
	}
	if (can_read_whole_source(connection))
		side->observations = read_source_observations(connection);
	else
		read_sql(side, psprintf("the dump of %s", PQdb(connection)),
				 dump_schema(connection, false));
	PQfinish(connection);
}

static void
read_folder(Side *side)
{
	const char *files;
	const char *documents;

	read_snapshot_folder(side->text, &files, &documents);
	side->observations = json_object_get_string(
		query("SELECT pg_catalog.to_json(coalesce(pg_catalog.array_agg(observation), '{}')"
			  "::pg_catalog.text) FROM etlantic.read_snapshot($1, $2)"
			  " WHERE subject COLLATE \"C\" !~ '^[A-Za-z0-9+.-]+://'",
			  PARAMS(files, documents)));
	side->patterns = patterns_of_folder(side->text);
}

/* Reads a side that needs the extension's functions, and is not read yet. */
static void
read_side(Side *side)
{
	json_object *observation;

	if (side->kind == SIDE_FOLDER)
		read_folder(side);
	else if (side->kind == SIDE_DATABASE)
	{
		side->local_pattern = side->text;
		side->patterns = array_of(pnstrdup(side->text, strcspn(side->text, "@")));
	}
	else if (side->connection == database)
		side->local_pattern = "*";
	else if (side->connection != NULL)
		read_database(side, side->connection);
	else if (side->observations == NULL)
	{
		if (side->kind == SIDE_REFERENCE)
			side->operand.reference = side->text;
		observation = observe_operand(&side->operand);
		side->observations = array_of(json_text(observation));
		side->subject = text_of(observation, "subject");
	}
}

/* Connects to the database that plans: the user's if a side needs it, and else any that can. */
static void
choose_database(const Side *from, const Side *to)
{
	PGconn *other = from->connection != NULL ? from->connection : to->connection;
	bool is_needed = from->kind <= SIDE_REFERENCE || to->kind <= SIDE_REFERENCE;

	if (!is_needed && other != NULL)
	{
		if (!use_database(other))
			exit(EXIT_ERROR);
	}
	else if (!is_needed &&
			 (from->observations != NULL || to->observations != NULL || options.scratch != NULL ||
			  (options.dbname == NULL && options.host == NULL && scratch_is_available() &&
			   !environment_names_database())))
		use_scratch_database();
	else if (!connect_database())
		exit(EXIT_ERROR);
}

static bool
is_one_table(const Side *side)
{
	return side->kind == SIDE_REFERENCE || side->kind == SIDE_FILE;
}

/* Returns the subjects to plan.  A side that is one table stands for one subject. */
static const char *
subjects_of(const Side *from, const Side *to)
{
	const Side *one = is_one_table(from) ? from : is_one_table(to) ? to : NULL;

	if (one != NULL &&
		(options.noperands > 1 ||
		 (options.noperands == 0 && (one->subject == NULL || strstr(one->subject, "://") != NULL))))
		fail("\"%s\" is one schema; name the one SUBJECT that it is for", one->text);
	return one != NULL && options.noperands == 0 ? array_of(one->subject) : subjects_parameter();
}

/* Returns the reference to the live subject that another reference is a version of. */
static const char *
live_reference(const char *reference)
{
	const char *at = strrchr(reference, '@');

	if (options.noperands > 1)
		fail("\"%s\" is one schema; name the one SUBJECT that it is for", reference);
	if (options.noperands == 1)
		return options.operands[0];
	return at != NULL && strpbrk(at, "\")") == NULL ? pnstrdup(reference, at - reference)
													: reference;
}

static json_object *
steps_between(Side *from, Side *to)
{
	const char *runner = from->kind == SIDE_DATABASE ? PQuser(database) : from->user;

	if (options.from == NULL && to->kind == SIDE_REFERENCE)
		*from = (Side){SIDE_REFERENCE, live_reference(to->text)};
	if (from->kind <= SIDE_REFERENCE && to->kind == from->kind)
		return query(PLAN("$1::pg_catalog.text, $2::pg_catalog.text", ", $6"),
					 PARAMS(from->text, to->text, PLAN_OPTIONS,
							options.noperands > 0 && to->kind == SIDE_DATABASE
								? subjects_parameter()
								: NULL));
	read_side(from);
	read_side(to);
	if (is_one_table(from) && is_one_table(to) && options.noperands == 0)
		return query(
			PLAN("($1::@ext@.schema_observation[])[1], ($2::@ext@.schema_observation[])[1]", ""),
			PARAMS(from->observations, to->observations, PLAN_OPTIONS));
	return query(PLAN_OF_SETS,
				 PARAMS(from->observations, to->observations, PLAN_OPTIONS, subjects_of(from, to),
						from->patterns, to->patterns, from->unstated, to->unstated,
						from->is_loaded || to->is_loaded ? scratch_role() : NULL, runner,
						or_else(from->local_pattern, to->local_pattern)));
}

/* Appends a step as comments.  psql also ends a comment at a carriage return. */
static void
append_commented(PQExpBuffer out, const char *sql)
{
	appendPQExpBufferStr(out, "-- ");
	for (; *sql != '\0'; sql++)
	{
		appendPQExpBufferChar(out, *sql);
		if (*sql == '\n' || *sql == '\r')
			appendPQExpBufferStr(out, "-- ");
	}
}

/* Returns the script, and counts the steps that it leaves out. */
static const char *
script_of(json_object *steps, int *left_out)
{
	PQExpBuffer out = createPQExpBuffer();

	if (length_of(steps) == 0)
		return "-- No changes.\n";
	appendPQExpBufferStr(out, "\\set ON_ERROR_STOP on\nSET client_encoding = 'UTF8';\n");
	if (options.single_transaction)
		appendPQExpBufferStr(out, "BEGIN;\n");
	foreach_item(step, steps)
	{
		bool destroys = is_true(step, "destroys_data");

		appendPQExpBufferChar(out, '\n');
		if (destroys)
			appendPQExpBufferStr(out, options.allow_data_loss
										  ? "-- This destroys data.\n"
										  : "-- This destroys data, or needs a step that does:\n");
		if (destroys && !options.allow_data_loss)
		{
			append_commented(out, text_of(step, "sql"));
			(*left_out)++;
		}
		else
			appendPQExpBufferStr(out, text_of(step, "sql"));
		appendPQExpBufferChar(out, '\n');
	}
	if (options.single_transaction)
		appendPQExpBufferStr(out, "\nCOMMIT;\n");
	return out->data;
}

/* Prints the SQL from --from to --to.  It connects by itself, as its sides decide where to. */
int
run_plan(void)
{
	Side sides[2];
	json_object *result = json_object_new_object();
	json_object *steps;
	const char *script;
	int left_out = 0;

	if (options.to == NULL)
		fail("plan needs --to; try plan --help");
	sides[0] = side_of(or_else(options.from, "*"));
	sides[1] = side_of(options.to);
	for (Side *side = sides; side < sides + 2; side++)
	{
		if (side->kind == SIDE_URI)
			read_uri(side, side == sides ? "--from" : "--to");
		else if (side->kind == SIDE_SQL)
			read_sql(side, side->operand.path, text_in(side->operand.contents, side->operand.path));
	}
	choose_database(&sides[0], &sides[1]);
	steps = steps_between(&sides[0], &sides[1]);
	script = script_of(steps, &left_out);
	put(result, "steps", steps);
	put_text(result, "script", script);
	if (options.format == FORMAT_TEXT)
		fputs(script, stdout);
	else if (page_begin("Plan", result, NULL))
	{
		page_code("sql", script);
		page_end();
	}
	flush_output();
	if (left_out == 0)
		return EXIT_CLEAR;
	complain("warning", "steps that are commented out, as they destroy data: %d", left_out);
	complain("hint", "Read them, and then give --allow-data-loss.");
	return EXIT_DRIFT;
}
