/* The table of commands: finding the one that the operands name, and its help. */
#ifndef ETL_CLIENT_COMMANDS_H
#define ETL_CLIENT_COMMANDS_H

#include "client/client.h"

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

extern const Command *take_command(void);
extern void check_usage(const Command *command);
extern void print_help(const Command *command);

#endif
