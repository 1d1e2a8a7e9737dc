/* The entry point of the etlantic command. */
#include "postgres_fe.h"

#include "client/commands.h"
#include "client/database.h"
#include "client/options.h"
#include "client/page.h"

/* Prints the version or help, or else connects and runs the command.  Returns the exit status. */
int
main(int argc, char **argv)
{
	const Command *command;
	int status = EXIT_CLEAR;

	parse_options(argc, argv);
	command = take_command();
	if (command != NULL && !options.help)
		check_usage(command);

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
