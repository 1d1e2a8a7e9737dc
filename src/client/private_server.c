/* Making, starting and removing the private PostgreSQL. */
#include "postgres_fe.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/options.h"
#include "client/private_server.h"
#include "client/processes.h"
#include "client/scratch_cache.h"
#include "client/terminal.h"

#define FOLDER_PREFIX "etlantic-scratch-"
#define PLAIN_PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

/* A socket's whole path has about 100 bytes at most. */
#define MAX_TMPDIR_LENGTH 50
#define MEMORY_FOLDER "/dev/shm"
#define MIN_FREE_MEMORY ((uint64) 1 << 30)
#define ABANDONED_SECONDS 60
#define START_ATTEMPTS 3
#define START_POLL_US 2000

static const char *postgres;
static const char *installation; /* what the cache's entries depend on */
static char *folder;
static char *data_folder;
static char *log_path;
static char port[8] = "5432";
static bool listens_on_tcp;
static pid_t postmaster;

/* Returns true if PostgreSQL's server programs are there to start one from. */
bool
private_server_is_installed(void)
{
	if (postgres == NULL)
		postgres = find_program("postgres");
	return postgres != NULL;
}

/* Returns the path of a program that lies beside the server's. */
char *
beside_server(const char *name)
{
	char *path = pg_strdup(postgres);

	get_parent_directory(path);
	return path_in(path, name);
}

/* Appends the name, size and time of each file that matches.  Returns false if none does. */
static bool
describe_files(PQExpBuffer out, const char *pattern)
{
	glob_t found;
	struct stat status;

	if (glob(pattern, 0, NULL, &found) != 0)
		return false;
	for (size_t i = 0; i < found.gl_pathc; i++)
	{
		if (stat(found.gl_pathv[i], &status) == 0)
			appendPQExpBuffer(out, "%s %lld %lld %lld %lld\n", found.gl_pathv[i],
							  (long long) status.st_size, (long long) status.st_mtime,
							  (long long) status.st_ctime, (long long) status.st_ino);
	}
	globfree(&found);
	return true;
}

/* Returns a text that changes whenever the server or any extension is installed anew. */
static char *
describe_installation(void)
{
	const char *pg_config = beside_server("pg_config");
	char *folders = output_of((const char *[]){pg_config, "--sharedir", "--pkglibdir", NULL});
	PQExpBuffer description = createPQExpBuffer();
	char share[MAXPGPATH];
	char libraries[MAXPGPATH];

	get_share_path(postgres, share);
	get_pkglib_path(postgres, libraries);
	if (folders != NULL)
		(void) sscanf(folders, "%1023[^\n]\n%1023[^\n]", share, libraries);
	appendPQExpBufferStr(description, ETL_VERSION "\n");
	describe_files(description, postgres);
	describe_files(description, psprintf("%s/extension/*.control", share));
	describe_files(description, psprintf("%s/extension/etlantic--*.sql", share));
	describe_files(description, psprintf("%s/etlantic.*", libraries));
	return description->data;
}

/* Removes the folder, and any that was left because a command's cleaner was killed with it. */
static void
remove_folders(void)
{
	glob_t found;
	struct stat status;

	drop_privileges();
	if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
		rmtree(folder, true);
	get_parent_directory(folder);
	if (glob(path_in(folder, FOLDER_PREFIX "*"), 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
	{
		int other = open(found.gl_pathv[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

		if (other < 0)
			continue;
		if (fstat(other, &status) == 0 && status.st_uid == geteuid() &&
			time(NULL) - status.st_mtime > ABANDONED_SECONDS &&
			flock(other, LOCK_EX | LOCK_NB) == 0)
			rmtree(found.gl_pathv[i], true);
		close(other);
	}
}

/*
 * Returns the folder to use without a TMPDIR.  Most of a run's time goes on making and removing
 * files, which is much faster in memory.  Users' rows could fill that.
 */
static const char *
default_folder(void)
{
	struct statvfs memory;
	struct stat status;

	if (options.nwith_data == 0 && stat(MEMORY_FOLDER, &status) == 0 &&
		(status.st_mode & S_IWOTH) != 0 && (status.st_mode & S_ISVTX) != 0 &&
		statvfs(MEMORY_FOLDER, &memory) == 0 && (memory.f_flag & ST_RDONLY) == 0 &&
		(uint64) memory.f_bavail * memory.f_frsize >= MIN_FREE_MEMORY)
		return MEMORY_FOLDER;
	return "/tmp";
}

/* Returns TMPDIR if a socket's path can start with it and the server can write there. */
const char *
temporary_folder(void)
{
	const char *wanted = getenv("TMPDIR");
	struct stat status;
	char *path;

	if (wanted == NULL || !is_absolute_path(wanted) || strlen(wanted) > MAX_TMPDIR_LENGTH ||
		wanted[strspn(wanted, PLAIN_PATH_CHARACTERS)] != '\0' || access(wanted, W_OK | X_OK) != 0)
		return default_folder();
	if (geteuid() != 0)
		return wanted;

	/* Root's server is another user's, who has only the permissions of everyone. */
	path = pg_strdup(wanted);
	for (mode_t needed = S_IWOTH | S_IXOTH; strlen(path) > 1; needed = S_IXOTH)
	{
		if (stat(path, &status) != 0 || (status.st_mode & needed) != needed)
			return default_folder();
		get_parent_directory(path);
	}
	return wanted;
}

/* Makes the private folder, once its removal is arranged, and locks it for the command's life. */
static void
make_folder(void)
{
	pid_t child;
	int status;

	folder = path_in(temporary_folder(), psprintf(FOLDER_PREFIX "%s", random_hex(6)));
	data_folder = path_in(folder, "data");
	log_path = path_in(folder, "log");
	start_cleaner(remove_folders);
	if ((child = fork_unprivileged()) == 0)
		_exit(mkdir(folder, S_IRWXU) == 0 ? 0 : errno);
	if ((status = wait_for_child(child)) != 0)
		fail("could not create the folder \"%s\": %s", folder, strerror(WEXITSTATUS(status)));
	(void) flock(open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), LOCK_EX);
}

/* Starts one of the server's programs, whose messages replace the log. */
static pid_t
start_program(const char *const *arguments)
{
	pid_t child = fork_unprivileged();

	if (child != 0)
		return child;
	redirect(STDERR_FILENO, log_path, O_WRONLY | O_CREAT | O_TRUNC);

	/* With a service that is defined nowhere, dblink and postgres_fdw can connect to nothing. */
	setenv("PGSERVICE", "the scratch server connects to no other", 1);
	setenv("PGSYSCONFDIR", folder, 1);
	setenv("PGSERVICEFILE", DEVNULL, 1);
	setenv("LC_ALL", "C", 1);
	execv(arguments[0], (char *const *) arguments);
	fprintf(stderr, "could not run %s: %m\n", arguments[0]);
	_exit(EXIT_ERROR);
}

/* Reports each line of a log as a detail. */
void
report_server_log(const char *path)
{
	FILE *log = fdopen(open(path, O_RDONLY | O_NOFOLLOW), "r");
	char line[1024];

	while (log != NULL && fgets(line, sizeof(line), log) != NULL)
		complain("detail", "%.*s", (int) strcspn(line, "\n"), line);
}

/* Reports an error with the server's log, and exits. */
static void
fail_with_log(const char *message)
{
	complain("error", "%s", message);
	report_server_log(log_path);
	complain("hint", "--scratch URI uses a server of yours instead.");
	exit(EXIT_ERROR);
}

/* Sets "port" to one that is free on loopback now. */
static void
choose_port(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t length = sizeof(address);
	int probe = socket(AF_INET, SOCK_STREAM, 0);

	if (probe < 0 || bind(probe, (struct sockaddr *) &address, length) != 0 ||
		getsockname(probe, (struct sockaddr *) &address, &length) != 0)
		fail("could not find a free port for the scratch server: %m");
	close(probe);
	snprintf(port, sizeof(port), "%d", ntohs(address.sin_port));
}

/* Returns a connection, which may have failed.  No PG* variable bears on it. */
PGconn *
private_server_connect(const char *dbname, const char *user)
{
	const char *const keys[] = {
		"host", "port", "dbname", "user", "client_encoding", "application_name", "passfile", NULL};
	const char *const values[] = {
		folder, port, dbname, user, "UTF8", "etlantic", path_in(folder, "no-passwords"), NULL};
	char **own_environment = environ;
	PGconn *connection;

	Assert(postmaster != 0);
	environ = environment_without_pg();
	connection = PQconnectdbParams(keys, values, false);
	free(environ);
	environ = own_environment;
	return connection;
}

/* Returns true once the postmaster's file says that it takes connections, as pg_ctl finds out. */
bool
server_is_ready(const char *data)
{
	char *path = path_in(data, "postmaster.pid");
	int file = open(path, O_RDONLY | O_NOFOLLOW);
	char text[MAXPGPATH] = "";

	free(path);
	if (file < 0)
		return false;
	if (read(file, text, sizeof(text) - 1) < 0)
		text[0] = '\0';
	close(file);
	return strstr(text, "\nready") != NULL;
}

/* Starts the server and waits until it is ready.  Returns false if it exits instead. */
static bool
try_start(void)
{
	if (listens_on_tcp)
		choose_port();
	postmaster = start_program((const char *[]){postgres,
												"-D",
												data_folder,
												"-k",
												folder,
												"-p",
												port,
												"-h",
												listens_on_tcp ? "127.0.0.1" : "",
												"--fsync=off",
												"--full_page_writes=off",
												"--synchronous_commit=off",
												"--wal_level=minimal",
												"--max_wal_senders=0",
												"--wal_init_zero=off",
												"--wal_recycle=off",
												"--autovacuum=off",
												"--jit=off",
												"--shared_buffers=64MB",
												"--max_connections=30",
												"--max_locks_per_transaction=1024",
												"--max_logical_replication_workers=0",
												"--dynamic_shared_memory_type=mmap",
												"--log_min_messages=fatal",
												"--log_min_error_statement=panic",
												"--log_checkpoints=off",
												"--checkpoint_flush_after=0",
												"--bgwriter_flush_after=0",
												NULL});
	while (!server_is_ready(data_folder))
	{
		if (interrupted)
			fail("interrupted");
		if (waitpid(postmaster, NULL, WNOHANG) != 0)
			return false;
		pg_usleep(START_POLL_US);
	}
	return true;
}

/* Is try_start(), several times over: another program may take the port first. */
static bool
start(void)
{
	for (int i = 0; i < (listens_on_tcp ? START_ATTEMPTS : 1); i++)
	{
		if (try_start())
			return true;
	}
	return false;
}

static char *
entry_name(const char *state)
{
	return cache_name(state != NULL ? "copy" : "empty",
					  psprintf("%s\n%s", installation, or_else(state, "")));
}

/* Starts the server from the cache.  Returns false if that has no entry, or one that is damaged. */
static bool
start_from_cache(const char *state)
{
	int file = cache_open(entry_name(state));
	pid_t child;

	if (file < 0)
		return false;
	if ((child = fork_unprivileged()) == 0)
		_exit(!unpack_folder(file, data_folder));
	close(file);
	if (wait_for_child(child) == 0 && start())
		return true;
	cache_remove(entry_name(state));
	if ((child = fork_unprivileged()) == 0)
		_exit(!rmtree(data_folder, true));
	wait_for_child(child);
	return false;
}

/*
 * Keeps the server as it is now in the cache, for a later private_server_start() with the same
 * "state".  It restarts the server, so close every connection first.
 */
void
private_server_save(const char *state)
{
	int file = cache_create(entry_name(state));
	pid_t child;
	bool stopped;

	if (file < 0)
		return;
	kill(postmaster, SIGINT);
	stopped = wait_for_child(postmaster) == 0;
	if ((child = fork_unprivileged()) == 0)
		_exit(!stopped || !pack_folder(data_folder, file));
	if (wait_for_child(child) != 0)
		stopped = false;
	cache_finish(entry_name(state), file, stopped);
	if (!start())
		fail_with_log("the scratch server did not start again");
}

/* Makes a new cluster with the extension, starts it, and keeps it in the cache. */
static void
start_anew(void)
{
	PGconn *connection;

	progress("preparing the scratch server; later runs find it in the cache");
	if (wait_for_child(start_program((const char *[]){
			beside_server("initdb"), "-D", data_folder, "--username", PRIVATE_SUPERUSER,
			"--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8", "--locale=C",
			"--wal-segsize=1", "--no-sync", NULL})) != 0)
		fail_with_log("could not create the scratch server");
	if (!start())
		fail_with_log("the scratch server did not start");
	connection = require_connection(private_server_connect(PRIVATE_TEMPLATE, PRIVATE_SUPERUSER));
	execute_on(connection, "CREATE EXTENSION etlantic CASCADE", NO_PARAMS);

	/* Each start copies every database. */
	execute_on(connection, "DROP DATABASE postgres", NO_PARAMS);
	PQfinish(connection);
	private_server_save(NULL);
}

/*
 * Starts the server.  Returns true if it is as private_server_save() kept it for "state", which
 * may be NULL; otherwise it is empty.  "with_tcp" has it listen on loopback too.
 */
bool
private_server_start(const char *state, bool with_tcp)
{
	Assert(folder == NULL);
	if (!private_server_is_installed())
	{
		complain("error", "this needs a scratch server, and the program \"postgres\" is missing");
		complain("hint", "Install PostgreSQL's server package, or give --scratch URI.");
		exit(EXIT_ERROR);
	}
	listens_on_tcp = with_tcp;
	installation = describe_installation();
	make_folder();
	if (state != NULL && start_from_cache(state))
		return true;
	if (!start_from_cache(NULL))
		start_anew();
	return false;
}
