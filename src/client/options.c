/* The command line.  Its errors never repeat a value that could hold a password. */
#include "postgres_fe.h"

#include <limits.h>

#include "client/options.h"
#include "client/terminal.h"
#include "client/values.h"
#include "getopt_long.h"

#define COMMON_OPTIONS                                                                             \
	" dbname host port username no-password store scratch format fail-on help version "
#define FIRST_LONG_ONLY 256

Options options;

static const struct
{
	const char *name;
	const char **value;
	int argument;
	char letter;
} known[] = {
	{"dbname", &options.dbname, required_argument, 'd'},
	{"host", &options.host, required_argument, 'h'},
	{"port", &options.port, required_argument, 'p'},
	{"username", &options.username, required_argument, 'U'},
	{"no-password", &options.no_password, no_argument, 'w'},
	{"store", &options.store, required_argument},
	{"scratch", &options.scratch, required_argument},
	{"format", &options.format_name, required_argument, 'f'},
	{"fail-on", &options.fail_on_name, required_argument},
	{"help", &options.help, no_argument},
	{"version", &options.version, no_argument, 'V'},
	{"all", &options.all, no_argument},
	{"out", &options.out, required_argument},
	{"against", &options.against, required_argument},
	{"from", &options.from, required_argument},
	{"to", &options.to, required_argument},
	{"allow-data-loss", &options.allow_data_loss, no_argument},
	{"no-owner", &options.no_owner, no_argument},
	{"no-privileges", &options.no_privileges, no_argument},
	{"migration", &options.migration, required_argument},
	{"submit", &options.submit, no_argument},
	{"in-place", &options.in_place, no_argument},
	{"single-transaction", &options.single_transaction, no_argument},
	{"with-data", &options.last_with_data, required_argument},
	{"contract", &options.contract, required_argument},
	{"schema", &options.schema, required_argument},
	{"lock-timeout", &options.lock_timeout, required_argument},
	{"allow-untried", &options.allow_untried, no_argument},
	{"as", &options.as, required_argument},
	{"run", &options.run, required_argument},
	{"context", &options.context, required_argument},
	{"limit", &options.limit, required_argument},
	{"state", &options.state, required_argument},
	{"note", &options.note, required_argument},
	{"link", &options.link, required_argument},
	{"risks", &options.risks, required_argument},
	{"expires", &options.expires, required_argument},
	{"seal", &options.seal, required_argument},
	{"drop-columns", &options.drop_columns, no_argument},
	{"allow-empty", &options.allow_empty, no_argument},
	{"delete-extra", &options.delete_extra, no_argument},
	{"every", &options.every, required_argument},
	{"exec", &options.exec, required_argument},
	{"cursor", &options.cursor, required_argument},
	{"listen", &options.listen, required_argument},
	{"origin", &options.origin, required_argument},
	{"tls-cert", &options.tls_cert, required_argument},
	{"tls-key", &options.tls_key, required_argument},
	{"notify", &options.notify, required_argument},
	{"source", &options.source, required_argument},
	{"source-name", &options.source_name, required_argument},
};

/* Returns what getopt_long() gives for an entry of "known": its letter, if it has one. */
static int
option_code(size_t index)
{
	return known[index].letter != '\0' ? known[index].letter : FIRST_LONG_ONLY + (int) index;
}

/* Exits with the error for an option that is unknown or lacks its value. */
static void
reject_option(int code, const char *argument)
{
	if (code == ':')
		fail("option %s needs a value", argument);
	if (optopt > 0 && optopt < FIRST_LONG_ONLY)
		fail("unknown option -%c; try --help", optopt);
	fail("unknown option %.*s; try --help", (int) strcspn(argument, "="), argument);
}

/* Stores each option's text in "options", and the other arguments as its operands. */
static void
read_options(int argc, char **argv)
{
	struct option table[lengthof(known) + 1] = {{0}};
	int code;

	for (size_t i = 0; i < lengthof(known); i++)
		table[i] = (struct option){known[i].name, known[i].argument, NULL, option_code(i)};
	options.with_data = pg_malloc(argc * sizeof(char *));
	opterr = 0;
	while ((code = getopt_long(argc, argv, ":d:h:p:U:wf:V", table, NULL)) != -1)
	{
		size_t i = 0;

		while (i < lengthof(known) && option_code(i) != code)
			i++;
		if (i < lengthof(known) && known[i].value == &options.last_with_data)
			options.with_data[options.nwith_data++] = optarg;
		else if (i < lengthof(known) && *known[i].value != NULL)
			fail("option --%s is given twice", known[i].name);
		if (i < lengthof(known))
			*known[i].value = optarg != NULL ? optarg : "";
		else if (strcmp(argv[optind - 1], "-?") == 0)
			options.help = "";
		else
			reject_option(code, argv[optind - 1]);
	}
	options.operands = argv + optind;
	options.noperands = argc - optind;
}

/* Sets options.format and options.fail_on from their names, or exits if one is invalid. */
static void
read_choices(void)
{
	static const char *const formats[] = {"text", "json", "markdown", "sarif", "html"};
	const char *fail_on = options.fail_on_name != NULL ? options.fail_on_name : "breaking";

	while (options.format_name != NULL &&
		   pg_strcasecmp(options.format_name, formats[options.format]) != 0)
	{
		if (++options.format == lengthof(formats))
			fail("--format must be text, json, markdown, sarif or html");
	}
	options.fail_on = pg_strcasecmp(fail_on, "never") == 0 ? INT_MAX : impact_rank(fail_on);
	if (options.fail_on == 0)
		fail("--fail-on must be informational, compatible, conditionally_compatible, unknown, "
			 "breaking or never");
}

/* Exits if the text holds a password, which would reach the server's log or history. */
static void
reject_password(const char *text, const char *what)
{
	const char *scheme_end = strstr(text, "://");
	const char *user = scheme_end != NULL ? scheme_end + 3 : "";
	const char *colon = user + strcspn(user, ":/@");

	if (strstr(text, "password=") != NULL || (*colon == ':' && colon[strcspn(colon, "/@")] == '@'))
		fail("%s holds a password; give a connection with --dbname or --source", what);
}

/*
 * Exits if an option was given that is neither common nor in "allowed", where each stands
 * between spaces.
 */
void
check_options(const char *command, const char *allowed)
{
	for (size_t i = 0; i < lengthof(known); i++)
	{
		char word[NAMEDATALEN];

		snprintf(word, sizeof(word), " %s ", known[i].name);
		if (*known[i].value != NULL && !strstr(COMMON_OPTIONS, word) && !strstr(allowed, word))
			fail("%s does not take --%s; try %s --help", command, known[i].name, command);
	}
}

/* Returns how many arguments follow the first "--". */
static int
count_after_dashes(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
	{
		if (strcmp(argv[i], "--") == 0)
			return argc - i - 1;
	}
	return 0;
}

/* For "check", moves that many of the last operands to options.command. */
static void
take_command_to_check(int nwords)
{
	int nbefore = options.noperands - nwords;
	int name = nbefore > 0 && strcmp(options.operands[0], "schema") == 0;

	if (nwords == 0 || nbefore <= name || strcmp(options.operands[name], "check") != 0)
		return;
	options.command = options.operands + nbefore;
	options.noperands = nbefore;
}

/*
 * Fills "options" from the command line, or exits.  The command's name is still among the
 * operands.
 */
void
parse_options(int argc, char **argv)
{
	int nwords = count_after_dashes(argc, argv);

	options.program = argv[0];
	read_options(argc, argv);
	take_command_to_check(nwords);
	read_choices();
	for (int i = 0; i < options.noperands; i++)
		reject_password(options.operands[i], "an argument");
	if (options.source_name != NULL)
		reject_password(options.source_name, "--source-name");
	if (options.host != NULL)
		reject_password(options.host, "--host");
}
