/*
 * Making, starting and stopping the server of a store.
 *
 * Three locks on files tell the state, and the system releases them however a process ends.  Each
 * command has a watcher, which outlives it and stops the server if no other command uses that.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/options.h"
#include "client/private_server.h"
#include "client/processes.h"
#include "client/store.h"
#include "client/terminal.h"
#include "utils/pidfile.h"

#define TURN_LOCK "turn.lock"	  /* held to start or stop the server */
#define USERS_LOCK "users.lock"	  /* shared by the commands that use it */
#define SERVER_LOCK "server.lock" /* held by its processes, until the last has ended */

#define SUPERUSER "etlantic"
#define POLL_US 2000
#define STOP_POLLS 30000

/* Nothing of an outside subject is ever refused, so this profile only closes gates. */
#define PREPARE                                                                                    \
	"DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'etlantic') THEN"         \
	"  CREATE EXTENSION etlantic CASCADE; PERFORM etl_watch(profile => 'production');"             \
	" ELSIF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'etlantic'"                   \
	"  AND installed_version <> default_version) THEN ALTER EXTENSION etlantic UPDATE;"            \
	" END IF; END $$"

static char *folder;
static char *data_folder;
static int turn;
static int users;
static int server;
static pid_t command;
static pid_t watcher;
static int watcher_pipe;

static int
open_in_store(const char *name, int flags)
{
	int file = open(path_in(folder, name), O_RDWR | O_CREAT | O_NOFOLLOW | flags, 0600);

	if (file < 0)
		fail("could not open \"%s\": %m", path_in(folder, name));
	return file;
}

static void
lock(int file, int mode)
{
	if (flock(file, mode) != 0)
		fail("could not lock the store \"%s\": %m", folder);
}

static bool
server_runs(void)
{
	return flock(server, LOCK_EX | LOCK_NB) != 0 || flock(server, LOCK_UN) != 0;
}

/* Returns a line of the postmaster's file, or an empty text. */
static const char *
postmaster_line(int number)
{
	static char line[MAXPGPATH];
	FILE *file = fdopen(open(path_in(data_folder, "postmaster.pid"), O_RDONLY | O_NOFOLLOW), "r");

	while (number > 0 && file != NULL && fgets(line, sizeof(line), file) != NULL)
		number--;
	if (file != NULL)
		fclose(file);
	line[number == 0 ? strcspn(line, "\n") : 0] = '\0';
	return line;
}

/* A server whose socket is not here runs in another container, where its pid is another's. */
static void
stop_server(void)
{
	char *sockets = NULL;

	for (int i = 0; i < STOP_POLLS && server_runs(); i++)
	{
		pid_t postmaster = (pid_t) strtol(postmaster_line(LOCK_FILE_LINE_PID), NULL, 10);

		if (sockets == NULL && postmaster > 1 &&
			access(postmaster_line(LOCK_FILE_LINE_SOCKET_DIR), F_OK) == 0)
		{
			sockets = pg_strdup(postmaster_line(LOCK_FILE_LINE_SOCKET_DIR));
			kill(postmaster, SIGINT);
		}
		pg_usleep(POLL_US);
	}
	if (sockets != NULL)
		(void) rmdir(sockets);
}

static void
run_watcher(int from_command)
{
	char byte;

	setsid();
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	detach_streams();
	drop_privileges();
	while (read(from_command, &byte, 1) < 0 && errno == EINTR)
		;
	if (flock(turn, LOCK_EX) == 0 && flock(users, LOCK_EX | LOCK_NB) == 0)
		stop_server();
	flock(users, LOCK_UN);
	flock(turn, LOCK_UN);
	_exit(EXIT_CLEAR);
}

/* Sets the watcher off and waits, so that the folder can be copied once the command has returned.
 */
static void
await_watcher(void)
{
	if (getpid() != command)
		return;
	close(watcher_pipe);
	while (waitpid(watcher, NULL, 0) < 0 && errno == EINTR)
		;
}

static void
start_watcher(void)
{
	int ends[2];

	if (pipe(ends) != 0)
		fail("could not create a pipe: %m");
	command = getpid();
	if ((watcher = fork_or_fail()) == 0)
	{
		close(ends[1]);
		run_watcher(ends[0]);
	}
	close(ends[0]);
	(void) fcntl(watcher_pipe = ends[1], F_SETFD, FD_CLOEXEC);
	atexit(await_watcher);
}

/* Starts a program that holds the server's lock, after it has made a private folder. */
static pid_t
start_program(const char *const *arguments, const char *needed_folder)
{
	int held = open_in_store(SERVER_LOCK, 0);
	int log = open_in_store("log", O_TRUNC | O_APPEND | O_CLOEXEC);
	pid_t child;

	lock(held, LOCK_EX);
	if ((child = fork_or_fail()) != 0)
	{
		close(held);
		close(log);
		return child;
	}
	setsid();
	detach_streams();
	drop_privileges();
	environ = environment_without_pg();
	setenv("LC_ALL", "C", 1);
	if (dup2(log, STDERR_FILENO) >= 0 && chdir("/") == 0 &&
		(needed_folder == NULL || mkdir(needed_folder, S_IRWXU) == 0))
		execv(arguments[0], (char *const *) arguments);
	fprintf(stderr, "could not run %s: %m\n", arguments[0]);
	_exit(EXIT_ERROR);
}

static void
fail_with_log(const char *message)
{
	complain("error", "%s \"%s\"", message, folder);
	report_server_log(path_in(folder, "log"));
	if (geteuid() == 0)
		complain("hint", "Root's server runs as \"nobody\", who must be able to reach the folder.");
	exit(EXIT_ERROR);
}

/* Makes the cluster under another name, so that half of one is never taken for a store. */
static void
create_cluster(void)
{
	char *draft = path_in(folder, "data.new");

	progress("creating the store");
	if (access(draft, F_OK) == 0)
		rmtree(draft, true);
	if (mkdir(draft, S_IRWXU) != 0 || !give_to_unprivileged_user(draft))
		fail("could not create the folder \"%s\": %m", draft);
	if (wait_for_child(start_program((const char *[]){beside_server("initdb"), "-D", draft,
													  "--username", SUPERUSER, "--auth-local=trust",
													  "--auth-host=reject", "--encoding=UTF8",
													  "--locale=C", "--wal-segsize=1", NULL},
									 NULL)) != 0)
		fail_with_log("could not create the store");
	if (rename(draft, data_folder) != 0)
		fail("could not rename \"%s\": %m", draft);
}

/* Its socket is not in the store, whose path may be too long for one. */
static void
start_server(void)
{
	char *sockets = path_in(temporary_folder(), psprintf("etlantic-store-%s", random_hex(6)));
	pid_t postmaster;

	/* The lock says that no server runs, though another process may have its pid by now. */
	(void) unlink(path_in(data_folder, "postmaster.pid"));
	postmaster = start_program(
		(const char *[]){beside_server("postgres"), "-D", data_folder, "-k", sockets, "-p", "5432",
						 "-h", "", "--jit=off", "--shared_buffers=32MB", "--max_connections=30",
						 "--max_locks_per_transaction=1024", "--dynamic_shared_memory_type=mmap",
						 "--log_min_messages=fatal", "--log_min_error_statement=panic", NULL},
		sockets);
	while (!server_is_ready(data_folder))
	{
		if (waitpid(postmaster, NULL, WNOHANG) != 0)
		{
			(void) rmdir(sockets);
			fail_with_log("could not start the server of the store");
		}
		pg_usleep(POLL_US);
	}
}

/* Root's server is another user's, who must pass through the folder. */
static void
check_folder(bool may_create)
{
	struct stat status;

	if (may_create && mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
		fail("could not create the folder \"%s\": %m", folder);
	if (!(may_create && pg_check_dir(folder) == 1) && access(path_in(folder, TURN_LOCK), F_OK) != 0)
		fail("\"%s\" is no store; monitor makes one in a new or empty folder", folder);
	if (stat(folder, &status) != 0 || status.st_uid != geteuid())
		fail("the store \"%s\" is another user's", folder);
	if (chmod(folder, geteuid() == 0 ? S_IRWXU | S_IXGRP | S_IXOTH : S_IRWXU) != 0)
		fail("could not make the store \"%s\" private: %m", folder);
}

/* Returns the connection string of the store's database, whose server runs until the command ends.
 */
const char *
open_store(const char *path, bool may_create)
{
	const char *conninfo;
	PGconn *connection;

	if (options.dbname || options.host || options.port || options.username)
		fail("--store takes the place of --dbname, --host, --port and --username");
	if (!private_server_is_installed())
		fail("--store needs PostgreSQL's server package: the program \"postgres\" is missing");
	if ((folder = make_absolute_path(path)) == NULL)
		exit(EXIT_ERROR);
	data_folder = path_in(folder, "data");
	check_folder(may_create);
	find_unprivileged_user();
	turn = open_in_store(TURN_LOCK, O_CLOEXEC);
	users = open_in_store(USERS_LOCK, O_CLOEXEC);
	server = open_in_store(SERVER_LOCK, O_CLOEXEC);
	lock(turn, LOCK_EX);
	lock(users, LOCK_SH);
	start_watcher();
	if (!server_runs())
	{
		if (access(data_folder, F_OK) != 0)
			create_cluster();
		start_server();
	}
	if (access(postmaster_line(LOCK_FILE_LINE_SOCKET_DIR), F_OK) != 0)
		fail("the server of the store \"%s\" runs where this command cannot reach it", folder);

	/* The empty values keep PG* variables from leading elsewhere. */
	conninfo =
		psprintf("host=%s port=5432 dbname=postgres user=" SUPERUSER " hostaddr='' options=''"
				 " requirepeer='' channel_binding=disable target_session_attrs=any",
				 postmaster_line(LOCK_FILE_LINE_SOCKET_DIR));
	connection = require_connection(PQconnectdb(conninfo));
	execute_on(connection, PREPARE, NO_PARAMS);
	PQfinish(connection);
	lock(turn, LOCK_UN);
	return conninfo;
}

/* Runs "psql": becomes that program, connected to the store.  The watcher then waits for it. */
int
run_psql(void)
{
	const char **arguments = pg_malloc0((options.noperands + 3) * sizeof(char *));

	if (options.store == NULL)
		fail("psql needs --store");
	arguments[0] = or_else(find_program("psql"), "psql");
	arguments[1] = psprintf("--dbname=%s", options.dbname);
	memcpy(arguments + 2, options.operands, options.noperands * sizeof(char *));
	(void) fcntl(watcher_pipe, F_SETFD, 0);
	execvp(arguments[0], (char *const *) arguments);
	fail("could not run psql: %m");
}
