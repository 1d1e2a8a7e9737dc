/* Each route's position, its queue and its attempts. */
#include "postgres_fe.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/database.h"
#include "client/files.h"
#include "client/notifier.h"
#include "client/processes.h"
#include "client/route_message.h"
#include "client/terminal.h"

#define FIRST_PAUSE_MS 500
#define MAX_PAUSE_MS 300000
#define POLL_MS 500

/* A standby has no LISTEN, and a lost connection must be made again. */
#define RECHECK_MS 5000

/* A run without --every gives up on a route after this many failures in a row. */
#define ATTEMPTS_IN_ONE_RUN 3

/*
 * The notifications after the position $1, of which $2 filters what is "wanted".  A restore or a
 * failover can give old ids to new rows, so the position also has its row's time.
 */
static const char *const next_sql = ROWS(
	"WITH filter AS (SELECT * FROM pg_catalog.jsonb_to_record($2) AS (subjects text[],"
	"  events text[], owners text[], impact text)),"
	" seen AS (SELECT * FROM pg_catalog.jsonb_to_record($1) AS (id bigint, at timestamptz)),"
	" start AS (SELECT CASE WHEN n.notified_at <= seen.at THEN n.id ELSE"
	"  (SELECT min(id) - 1 FROM etlantic.notifications WHERE notified_at > seen.at) END AS id"
	"  FROM seen LEFT JOIN LATERAL (SELECT id, notified_at FROM etlantic.notifications"
	"   WHERE id <= seen.id ORDER BY id DESC LIMIT 1) n ON true)"
	" SELECT n.*, pg_catalog.current_database() AS database, c.consumers,"
	"  'etl_' || n.id || '_' || (extract(epoch FROM n.notified_at) * 1e6)::bigint AS delivery_id,"
	"  (f.subjects IS NULL OR etlantic.matches(n.subject, etlantic.patterns(f.subjects)))"
	"  AND (f.events IS NULL OR n.event = ANY (f.events))"
	"  AND coalesce(n.impact_rank >= etlantic.impact_rank(f.impact), true)"
	"  AND (f.owners IS NULL OR c.owners && f.owners) AS wanted"
	" FROM filter f, (SELECT * FROM etlantic.notifications WHERE id > (SELECT id FROM start)"
	"  ORDER BY id LIMIT 100) n,"
	"  LATERAL (SELECT coalesce(pg_catalog.json_agg(c ORDER BY name), '[]') AS consumers,"
	"   array_agg(owner) AS owners"
	"   FROM etlantic.notified_consumers(n.event, n.subject, n.version, n.request) c) c"
	" ORDER BY n.id");

static const char *const latest_sql =
	ROW("SELECT coalesce(id, 0) AS id, coalesce(notified_at, '-infinity') AS at FROM (SELECT) one"
		" LEFT JOIN (SELECT * FROM etlantic.notifications ORDER BY id DESC LIMIT 1) n ON true");

typedef struct Sender
{
	const Route *route;
	json_object *queue;
	size_t next;		/* the index in the queue of the first that is not delivered */
	bool may_have_more; /* the database may have notifications after the queue's */
	pid_t child;		/* the attempt that runs, or 0 */
	int child_pipe;		/* it closes when that child ends */
	int failures;		/* in a row */
	double retry_at;
} Sender;

static Routes routes;
static Sender *senders;
static pid_t parent_of_attempts;
static struct pollfd *descriptors; /* one for each sender, and one for the caller's socket */

/* Each route's position by its name, as the state file has it. */
static json_object *positions;

static void
save_positions(void)
{
	replace_file(routes.state_file, json_text(positions));
}

static void
load_positions(void)
{
	char *text;

	if (access(routes.state_file, F_OK) != 0)
	{
		positions = json_object_new_object();
		return;
	}
	text = read_text_file(routes.state_file);
	positions = parse_json(text, strlen(text));
	free(text);
	if (!json_object_is_type(positions, json_type_object))
		fail("\"%s\" is damaged; remove it to start from now", routes.state_file);
}

/* Reads the routes.  One that the state file does not know starts after the latest notification. */
void
start_routes(const char *path)
{
	json_object *latest;

	routes = read_routes(path);
	load_positions();
	latest = query(latest_sql, NO_PARAMS);
	senders = pg_malloc0(routes.count * sizeof(Sender));
	for (int i = 0; i < routes.count; i++)
	{
		const Route *route = senders[i].route = &routes.items[i];
		json_object *position = member(positions, route->name);

		if (position == NULL)
			put(positions, route->name, json_object_get(latest));
		else if (text_of(position, "id") == NULL || text_of(position, "at") == NULL)
			fail("\"%s\" is damaged; remove it to start from now", routes.state_file);
	}
	json_object_put(latest);
	save_positions();
}

/* Notes that the database may have new notifications. */
void
wake_routes(void)
{
	for (int i = 0; i < routes.count; i++)
		senders[i].may_have_more = true;
}

/* Moves a route past the next notification of its queue. */
static void
advance(Sender *sender)
{
	json_object *notification = item_at(sender->queue, sender->next++);
	json_object *position = put(positions, sender->route->name, json_object_new_object());

	put(position, "id", json_object_get(member(notification, "id")));
	put(position, "at", json_object_get(member(notification, "notified_at")));
}

static void
note_failure(Sender *sender)
{
	sender->retry_at =
		milliseconds() + Min(FIRST_PAUSE_MS << Min(sender->failures, 16), MAX_PAUSE_MS);
	sender->failures++;
}

/* Reads the next notifications.  Without a connection, they wait for the round that has one. */
static void
fill_queue(Sender *sender)
{
	json_object *position = member(positions, sender->route->name);

	json_object_put(sender->queue);
	sender->queue = NULL;
	sender->next = 0;
	if (try_query(&sender->queue, next_sql,
				  PARAMS(json_text(position), json_text(sender->route->filter))))
	{
		sender->may_have_more = length_of(sender->queue) > 0;
		sender->failures = 0;
	}
	else
		note_failure(sender);
}

/* The child must not run the command's exit handlers, nor touch its connection. */
static void
run_attempt(const Route *route, json_object *notification)
{
	const char *failure;

	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	json_object_object_del(notification, "wanted");
	if ((failure = send_along_route(route, notification)) != NULL)
		complain("error", "notification %s did not reach the route \"%s\": %s",
				 text_of(notification, "id"), route->name, failure);
	fflush(stderr);
	_exit(failure == NULL ? EXIT_CLEAR : EXIT_ERROR);
}

/* An error, or an interrupt during a query, ends the command without stop_routes(). */
static void
kill_attempts_at_exit(void)
{
	for (int i = 0; i < routes.count && getpid() == parent_of_attempts; i++)
	{
		if (senders[i].child != 0)
			kill(senders[i].child, SIGKILL);
	}
}

static void
start_attempt(Sender *sender)
{
	int ends[2];

	if (parent_of_attempts == 0)
	{
		parent_of_attempts = getpid();
		atexit(kill_attempts_at_exit);
	}
	if (pipe(ends) != 0)
		fail("could not create a pipe: %m");
	if ((sender->child = fork_or_fail()) == 0)
		run_attempt(sender->route, item_at(sender->queue, sender->next));
	close(ends[1]);
	(void) fcntl(sender->child_pipe = ends[0], F_SETFD, FD_CLOEXEC);
}

static void
finish_attempt(Sender *sender)
{
	int status = EXIT_ERROR;

	while (waitpid(sender->child, &status, 0) < 0 && errno == EINTR)
		continue;
	close(sender->child_pipe);
	sender->child = 0;
	if (status == EXIT_CLEAR)
	{
		sender->failures = 0;
		advance(sender);
		save_positions();
	}
	else
		note_failure(sender);
}

static bool
has_work(const Sender *sender)
{
	return sender->next < length_of(sender->queue) ||
		   (sender->may_have_more && PQstatus(database) == CONNECTION_OK);
}

/* Skips what a route does not want, and starts to send what it does. */
static void
go_on(Sender *sender)
{
	bool has_skipped = false;

	while (sender->child == 0 && has_work(sender) && sender->retry_at <= milliseconds() &&
		   !interrupted)
	{
		if (sender->next >= length_of(sender->queue))
			fill_queue(sender);
		else if (is_true(item_at(sender->queue, sender->next), "wanted"))
			start_attempt(sender);
		else
		{
			advance(sender);
			has_skipped = true;
		}
	}
	if (has_skipped)
		save_positions();
}

/*
 * Starts the attempts that are due, and waits until one ends, the socket is readable or the time is
 * over.  Returns whether the caller should read from the socket, which may be -1.
 */
bool
notify_until_readable(int socket, int timeout_ms)
{
	if (descriptors == NULL)
		descriptors = pg_malloc((routes.count + 1) * sizeof(struct pollfd));
	for (int i = 0; i < routes.count; i++)
	{
		go_on(&senders[i]);
		descriptors[i] =
			(struct pollfd){senders[i].child != 0 ? senders[i].child_pipe : -1, POLLIN};
	}
	descriptors[routes.count] = (struct pollfd){socket, POLLIN};
	if (poll(descriptors, routes.count + 1, timeout_ms) <= 0)
		return false;
	for (int i = 0; i < routes.count; i++)
	{
		if (descriptors[i].revents != 0)
			finish_attempt(&senders[i]);
	}
	return descriptors[routes.count].revents != 0;
}

/* Delivers until each route has nothing left or keeps failing.  Returns whether all arrived. */
bool
drain_routes(void)
{
	bool is_complete;
	bool is_busy;

	do
	{
		is_complete = true;
		is_busy = false;
		for (Sender *sender = senders; sender < senders + routes.count; sender++)
		{
			if (sender->failures < ATTEMPTS_IN_ONE_RUN)
				go_on(sender);
			else
				sender->retry_at = INFINITY;
			is_busy |= sender->failures < ATTEMPTS_IN_ONE_RUN && has_work(sender);
			is_complete &= !has_work(sender) && !sender->may_have_more;
		}
		if (is_busy)
			(void) notify_until_readable(-1, POLL_MS);
	} while (is_busy && !interrupted);
	stop_routes();
	return is_complete;
}

/* Connects, and delivers until an interrupt or until the parent process has gone. */
void
follow_routes(pid_t parent)
{
	double recheck_at = 0;

	follows_routes = true;
	while (!interrupted && getppid() == parent)
	{
		if (milliseconds() >= recheck_at)
		{
			if (PQstatus(database) != CONNECTION_OK && connect_database())
				PQclear(send_statement(database, "LISTEN etlantic", NO_PARAMS));
			wake_routes();
			recheck_at = milliseconds() + RECHECK_MS;
		}
		for (PGnotify *signal; (signal = PQnotifies(database)) != NULL; PQfreemem(signal))
			wake_routes();
		if (notify_until_readable(PQsocket(database), POLL_MS))
			PQconsumeInput(database);
	}
	stop_routes();
}

/* Ends the attempts that still run.  The next start repeats them. */
void
stop_routes(void)
{
	for (Sender *sender = senders; sender < senders + routes.count; sender++)
	{
		if (sender->child != 0)
		{
			kill(sender->child, SIGKILL);
			finish_attempt(sender);
		}
	}
}
