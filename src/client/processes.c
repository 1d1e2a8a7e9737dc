/* Starting programs, and cleaning up after them however the command ends. */
#include "postgres_fe.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "client/database.h"
#include "client/files.h"
#include "client/options.h"
#include "client/page.h"
#include "client/processes.h"
#include "client/terminal.h"

/* The account that root's server runs under.  "postgres" could read the real servers' files. */
#define UNPRIVILEGED_USER "nobody"

/* A postmaster gives its children five seconds before it kills them. */
#define EXIT_WAIT_MS 10000

/* What a shell gives for a program that it cannot run. */
#define EXIT_NOT_RUN 127

static pid_t cleaner;
static pid_t command;
static int command_pipe = -1;  /* only the command holds this end open */
static int children_pipe = -1; /* every child holds this end open, until it exits */
static uid_t unprivileged_user;
static gid_t unprivileged_group;

/* Makes a descriptor stand for a file.  It is for a child process, which it ends on an error. */
void
redirect(int descriptor, const char *path, int flags)
{
	int file = open(path, flags, 0600);

	if (file < 0 || dup2(file, descriptor) < 0)
		_exit(EXIT_ERROR);
	if (file != descriptor)
		close(file);
}

/* Lets go of the command's streams and connection, whose other ends wait for them to close. */
void
detach_streams(void)
{
	redirect(STDIN_FILENO, DEVNULL, O_RDONLY);
	redirect(STDOUT_FILENO, DEVNULL, O_WRONLY);
	redirect(STDERR_FILENO, DEVNULL, O_WRONLY);
	if (PQsocket(database) >= 0)
		close(PQsocket(database));
}

/* Looks up the account that drop_privileges() needs. */
void
find_unprivileged_user(void)
{
	const struct passwd *account;

	if (geteuid() != 0)
		return;
	if ((account = getpwnam(UNPRIVILEGED_USER)) == NULL || account->pw_uid == 0)
		fail("there is no user \"" UNPRIVILEGED_USER "\" to run a server");
	unprivileged_user = account->pw_uid;
	unprivileged_group = account->pw_gid;
}

/* If this process is root's, gives a file to that account.  Returns false if it could not. */
bool
give_to_unprivileged_user(const char *path)
{
	return geteuid() != 0 || lchown(path, unprivileged_user, unprivileged_group) == 0;
}

/* If this process is root's, makes it an unprivileged user's for good.  Ends it if that fails. */
void
drop_privileges(void)
{
	if (geteuid() == 0 && (setgroups(1, &unprivileged_group) != 0 ||
						   setgid(unprivileged_group) != 0 || setuid(unprivileged_user) != 0))
		_exit(EXIT_ERROR);
}

/* Is the cleaner: waits for the command to end, stops its children, and calls "clean". */
static void
run_cleaner(int from_command, int from_children, void (*clean)(void))
{
	static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
	struct pollfd children = {from_children, POLLIN};
	char byte;

	for (size_t i = 0; i < lengthof(ignored); i++)
		signal(ignored[i], SIG_IGN);
	if (setpgid(0, 0) != 0)
		_exit(EXIT_ERROR);
	detach_streams();
	while (read(from_command, &byte, 1) < 0 && errno == EINTR)
		;

	/* To a server this means: stop at once, and release the shared memory. */
	kill(-getpid(), SIGQUIT);
	(void) poll(&children, 1, EXIT_WAIT_MS);
	interrupted = false;
	clean();
	_exit(EXIT_CLEAR);
}

/* Sets the cleaner off and waits for it, so that nothing is left once the command has returned. */
static void
await_cleaner(void)
{
	if (getpid() != command)
		return;
	progress_clear();
	close(children_pipe);
	close(command_pipe);
	while (waitpid(-cleaner, NULL, 0) != cleaner && (errno == EINTR || kill(cleaner, 0) == 0))
		;
	while (waitpid(-cleaner, NULL, WNOHANG) > 0)
		;
}

/* Has this child get a signal when the command ends, where the system can do that. */
static void
signal_at_parents_end(int signal_number)
{
#ifdef PR_SET_PDEATHSIG
	prctl(PR_SET_PDEATHSIG, signal_number);
#endif
}

/* Returns a monotonic time in milliseconds. */
double
milliseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec * 1e3 + (double) time.tv_nsec / 1e6;
}

/* Is fork(), but exits if that fails. */
pid_t
fork_or_fail(void)
{
	pid_t child;

	fflush(NULL);
	if ((child = fork()) < 0)
		fail("could not start a process: %m");
	return child;
}

/*
 * Starts the process that calls "clean" when the command has ended, and so have the children of
 * fork_unprivileged().  That function sees memory as it is now.  Call this only once.
 */
void
start_cleaner(void (*clean)(void))
{
	int from_command[2];
	int from_children[2];

	Assert(cleaner == 0);
	find_unprivileged_user();
	if (pipe(from_command) != 0 || pipe(from_children) != 0)
		fail("could not create a pipe: %m");
	command = getpid();
	if ((cleaner = fork_or_fail()) == 0)
	{
		close(from_command[1]);
		close(from_children[1]);
		run_cleaner(from_command[0], from_children[0], clean);
	}
	(void) setpgid(cleaner, cleaner);
	close(from_command[0]);
	close(from_children[0]);
	(void) fcntl(command_pipe = from_command[1], F_SETFD, FD_CLOEXEC);
	(void) fcntl(children_pipe = from_children[1], F_SETFD, FD_CLOEXEC);
	atexit(await_cleaner);
}

/*
 * Is fork(), for a child that the cleaner stops and that is not root's.  The child has no PG*
 * variables, its streams lead nowhere, and it must end with _exit() or exec.
 */
pid_t
fork_unprivileged(void)
{
	pid_t child = fork_or_fail();

	Assert(cleaner != 0);
	if (child != 0)
		return child;
	signal(SIGQUIT, SIG_DFL);
	if (setpgid(0, cleaner) != 0 || chdir("/") != 0)
		_exit(EXIT_ERROR);
	drop_privileges();

	/* The cleaner may be killed together with the command. */
	signal_at_parents_end(SIGQUIT);
	if (getppid() != command)
		_exit(EXIT_ERROR);
	close(command_pipe);
	(void) fcntl(children_pipe, F_SETFD, 0);
	detach_streams();
	environ = environment_without_pg();
	return 0;
}

/* Waits for a child, and returns its status as waitpid() gives it.  Exits if it is interrupted. */
int
wait_for_child(pid_t child)
{
	int status = 0;

	while (!interrupted && waitpid(child, &status, 0) < 0)
	{
		if (errno != EINTR)
			fail("could not wait for a process: %m");
	}
	if (interrupted)
	{
		kill(child, SIGTERM);
		fail("interrupted");
	}
	return status;
}

/* Returns the environment without the variables that could lead libpq to another server. */
char **
environment_without_pg(void)
{
	size_t count = 0;
	char **kept;

	while (environ[count] != NULL)
		count++;
	kept = pg_malloc0((count + 1) * sizeof(char *));
	count = 0;
	for (char **variable = environ; *variable != NULL; variable++)
	{
		if (strncmp(*variable, "PG", 2) != 0 || (*variable)[2] == '_')
			kept[count++] = *variable;
	}
	return kept;
}

/*
 * Runs a program, which is looked up on the PATH, appends what it prints, and returns its wait
 * status.  Its messages go to our standard error.
 */
int
append_output(PQExpBuffer output, const char *const *arguments)
{
	char block[BLCKSZ];
	ssize_t length;
	int ends[2];
	pid_t child;

	if (pipe(ends) != 0)
		fail("could not create a pipe: %m");
	if ((child = fork_or_fail()) == 0)
	{
		close(ends[0]);
		if (dup2(ends[1], STDOUT_FILENO) >= 0)
			execvp(arguments[0], (char *const *) arguments);
		_exit(EXIT_NOT_FOUND);
	}
	close(ends[1]);
	while (!interrupted && (length = read(ends[0], block, sizeof(block))) != 0)
	{
		if (length > 0)
			appendBinaryPQExpBuffer(output, block, length);
		else if (errno != EINTR)
			fail("could not read the output of %s: %m", arguments[0]);
	}
	close(ends[0]);
	if (PQExpBufferBroken(output))
		fail("out of memory");
	return wait_for_child(child);
}

/* Runs a program as append_output() does, and returns what it prints; NULL if it fails. */
char *
output_of(const char *const *arguments)
{
	PQExpBuffer output = createPQExpBuffer();

	return append_output(output, arguments) == 0 ? output->data : NULL;
}

/*
 * Runs a program of the user's, and returns its status as waitpid() gives it.  In place of our PG*
 * variables it gets "variables": names and values in turn, and NULL.  What it prints goes to our
 * standard error, so that it does not mix with the result.
 */
int
run_with_variables(char *const *arguments, const char *const *variables)
{
	pid_t child;

	progress_clear();
	if ((child = fork_or_fail()) != 0)
		return wait_for_child(child);
	signal_at_parents_end(SIGTERM);
	environ = environment_without_pg();
	for (; *variables != NULL; variables += 2)
		setenv(variables[0], variables[1], 1);
	if (dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
		execvp(arguments[0], arguments);
	complain("error", "could not run %s: %m", arguments[0]);
	_exit(EXIT_NOT_RUN);
}

/*
 * Returns the path of one of PostgreSQL's programs, or NULL.  It looks beside the command, where
 * "make install" put that, and then in the folder that the pg_config on the PATH names.
 */
const char *
find_program(const char *name)
{
	char own[MAXPGPATH];
	char *folder;

	if (find_my_exec(options.program, own) == 0)
	{
		get_parent_directory(own);
		if (access(path_in(own, name), X_OK) == 0)
			return path_in(own, name);
	}
	if ((folder = output_of((const char *[]){"pg_config", "--bindir", NULL})) == NULL)
		return NULL;
	folder[strcspn(folder, "\n")] = '\0';
	return access(path_in(folder, name), X_OK) == 0 ? path_in(folder, name) : NULL;
}

/*
 * Gives a text and a newline to a user's shell command, only as input.  Returns NULL, or how the
 * command failed; that text lasts until the next call.
 */
const char *
pipe_to_command(const char *command, const char *text)
{
	static char *failure;
	struct sigaction ignore = {.sa_handler = SIG_IGN};
	struct sigaction usual;
	FILE *pipe;
	int status;

	flush_output();
	if ((pipe = popen(command, "w")) == NULL) /* NOLINT(cert-env33-c) */
		fail("could not start the command of --exec: %m");
	sigaction(SIGPIPE, &ignore, &usual);
	fprintf(pipe, "%s\n", text);
	status = pclose(pipe);
	sigaction(SIGPIPE, &usual, NULL);
	free(failure);
	failure = status != 0 ? wait_result_to_str(status) : NULL;
	return failure;
}
