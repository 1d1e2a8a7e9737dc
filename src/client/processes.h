/*
 * The child processes of a scratch server, and the one that cleans up after them.
 *
 * The cleaner is in a process group of its own, and reads a pipe that only the command writes.
 * So it learns of the command's end however that came, even by SIGKILL to the command's group.
 */
#ifndef ETL_CLIENT_PROCESSES_H
#define ETL_CLIENT_PROCESSES_H

#include <sys/types.h>

#include "client/client.h"

/* The exit status of a child whose program could not be run, as in a shell. */
#define EXIT_NOT_FOUND 127

/* With _GNU_SOURCE, unistd.h declares it. */
#ifndef _GNU_SOURCE
extern char **environ;
#endif

extern void start_cleaner(void (*clean)(void));
extern void find_unprivileged_user(void);
extern bool give_to_unprivileged_user(const char *path);
extern void drop_privileges(void);
extern void detach_streams(void);
extern double milliseconds(void);
extern pid_t fork_or_fail(void);
extern pid_t fork_unprivileged(void);
extern int wait_for_child(pid_t child);
extern void redirect(int descriptor, const char *path, int flags);
extern char **environment_without_pg(void);
extern const char *find_program(const char *name);
extern int append_output(PQExpBuffer output, const char *const *arguments);
extern char *output_of(const char *const *arguments);
extern const char *pipe_to_command(const char *command, const char *text);
extern int run_with_variables(char *const *arguments, const char *const *variables);

#endif
