/* The entry point, and what goes to standard error. */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/database.h"
#include "client/escape.h"
#include "client/page.h"

#define MAX_MESSAGE_BYTES 8192

static bool shows_progress;

static bool
is_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && !same_text(getenv("TERM"), "dumb");
}

bool
wants_colour(FILE *stream)
{
	const char *refusal = getenv("NO_COLOR");

	return is_terminal(stream) && (refusal == NULL || *refusal == '\0');
}

void
progress_clear(void)
{
	if (shows_progress)
		fputs("\r\033[K", stderr);
	shows_progress = false;
}

void
progress(const char *format, ...)
{
	va_list arguments;

	if (!is_terminal(stderr))
		return;
	progress_clear();
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	shows_progress = true;
}

void
complain(const char *level, const char *format, ...)
{
	char message[MAX_MESSAGE_BYTES];
	PQExpBufferData line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	initPQExpBuffer(&line);
	append_visible(&line, message);
	progress_clear();
	fflush(stdout);
	fprintf(stderr,
			wants_colour(stderr) ? "etlantic: \033[1m%s:\033[0m %s\n" : "etlantic: %s: %s\n", level,
			line.data);
	termPQExpBuffer(&line);
}

int
main(int argc, char **argv)
{
	const Command *command = parse_arguments(argc, argv);
	int status = EXIT_CLEAR;

	if (options.version)
		puts("etlantic " ETL_VERSION);
	else if (options.help || command == NULL)
	{
		print_help(command);
		status = options.help ? EXIT_CLEAR : EXIT_ERROR;
	}
	else if (!connect_database())
		status = EXIT_ERROR;
	else
		status = command->run();
	flush_output();
	PQfinish(database);
	return status;
}
