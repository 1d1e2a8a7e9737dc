/* The etlantic command: it parses arguments, calls SQL and renders the result. */
#ifndef ETL_CLIENT_H
#define ETL_CLIENT_H

#include <json-c/json.h>

#include "libpq-fe.h"
#include "model/version.h"
#include "pqexpbuffer.h"

#define EXIT_CLEAR 0
#define EXIT_DRIFT 1
#define EXIT_ERROR 2

typedef enum Format
{
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
	FORMAT_SARIF,
	FORMAT_HTML
} Format;

/* A flag that is set holds the empty string. */
typedef struct Options
{
	const char *dbname, *host, *port, *username, *no_password;
	const char *format_name, *fail_on_name, *help, *version;
	const char *all, *out, *against, *migration, *contract, *schema, *lock_timeout, *allow_untried;
	const char *limit, *state, *note, *link, *risks, *expires, *seal, *drop_columns, *allow_empty;
	const char *every, *exec, *cursor, *source, *source_name;

	Format format;
	int fail_on; /* a rank of impact */
	char **operands;
	int noperands;
} Options;

extern Options options;

typedef struct Command
{
	const char *group;
	const char *name;
	int (*run)(void); /* gives the exit status */
	int min_operands;
	int max_operands;
	const char *options; /* its own, each between spaces */
	const char *summary;
	const char *help;
} Command;

/* options.c.  NULL if the arguments name no command. */
extern const Command *parse_arguments(int argc, char **argv);

/* help.c */
extern const Command commands[];
extern void print_help(const Command *command);

/* main.c.  Messages go to standard error, with control characters escaped. */
extern void complain(const char *level, const char *format, ...) pg_attribute_printf(2, 3);
#define fail(...) (complain("error", __VA_ARGS__), exit(EXIT_ERROR))
extern void progress(const char *format, ...) pg_attribute_printf(1, 2);
extern void progress_clear(void);
extern bool wants_colour(FILE *stream);

/* The commands. */
extern int run_inspect(void), run_diff(void), run_impact(void), run_check(void);
extern int run_history(void), run_acknowledge(void), run_propose(void), run_approve(void);
extern int run_verify(void), run_seal(void), run_status(void), run_monitor(void);
extern int run_sink_list(void), run_sink_sync(void), run_sink_apply(void);
extern int run_sink_reject(void), run_sink_resync(void), run_sink_swap(void);
extern int check_migration(void), check_snapshot(void), write_snapshot(void);

/* These give false after an error that they have reported. */
extern bool sync_sinks(void);
extern bool observe_source(json_object *changes);

#endif
