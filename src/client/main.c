/* The entry point of the etlantic command. */
#include "postgres_fe.h"

#include "client/commands.h"
#include "client/database.h"
#include "client/operand.h"
#include "client/options.h"
#include "client/page.h"
#include "client/scratch.h"
#include "client/store.h"

/*
 * Returns true if the command is given only files, and no database to read them in.  One that
 * the user has is preferred, because it knows the consumers.
 */
static bool
runs_on_scratch_server(const Command *command)
{
	if (!same_text(command->name, "diff") && !same_text(command->name, "inspect") &&
		!same_text(command->name, "export"))
		return false;
	if (options.noperands == 0 || options.all || options.dbname || options.host || options.port)
		return false;
	for (int i = 0; i < options.noperands; i++)
	{
		if (!names_file(options.operands[i]))
			return false;
	}
	return options.scratch != NULL || (scratch_is_available() && !environment_names_database());
}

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
	if (command != NULL && !options.help && !options.version && options.store != NULL)
		options.dbname = open_store(options.store, same_text(command->name, "monitor") ||
													   same_text(command->name, "record"));

	if (options.version)
		puts("etlantic " ETL_VERSION);
	else if (options.help || command == NULL)
	{
		print_help(command);
		status = options.help ? EXIT_CLEAR : EXIT_ERROR;
	}
	else if (same_text(command->name, "plan") || same_text(command->name, "psql"))
		status = command->run();
	else if (runs_on_scratch_server(command))
	{
		use_scratch_database();
		status = command->run();
	}
	else if (!connect_database())
		status = EXIT_ERROR;
	else
		status = command->run();
	flush_output();
	PQfinish(database);
	return status;
}
