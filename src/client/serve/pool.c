/* Opens connections as callers, checks that the server asked for their passwords, and reuses them.
 */
#include "postgres_fe.h"

#include <openssl/crypto.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <time.h>

#include "client/database.h"
#include "client/processes.h"
#include "client/serve/pool.h"
#include "client/terminal.h"

#define CONNECT_SECONDS 10
#define WAIT_SECONDS 30

/* A changed password or a dropped login takes effect after this long at most. */
#define MAX_AGE_MS 60000

/* Finds the extension's schema.  Compiling these short queries would take longer than running them.
 */
#define SETUP                                                                                      \
	"SELECT extnamespace::pg_catalog.regnamespace, pg_catalog.set_config('jit', 'off', false),"    \
	" pg_catalog.set_config('statement_timeout', '5min', false)"                                   \
	" FROM pg_catalog.pg_extension WHERE extname = 'etlantic'"

typedef struct Slot
{
	Session session; /* first, so that a session leads back to its slot */
	Login login;
	bool is_taken;
	int socket; /* of a connection that is open, or -1 */
	double opened_at;
} Slot;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t slot_returned = PTHREAD_COND_INITIALIZER;
static Slot slots[MAX_DATABASE_CONNECTIONS];
static bool is_stopping;

/* The settings of the command's own connection.  They do not change once threads run. */
static PQconninfoOption *own_settings;
static int nsettings;

/* Notes how a connection was made, so that later ones reach the same database. */
void
start_pool(PGconn *own)
{
	if ((own_settings = PQconninfo(own)) == NULL)
		fail("out of memory");
	while (own_settings[nsettings].keyword != NULL)
		nsettings++;
	for (size_t i = 0; i < lengthof(slots); i++)
		slots[i].socket = -1;
}

/* Returns keywords, and after their NULL the values.  The caller frees the array. */
static const char **
settings_of(const Login *login)
{
	const char **keys = pg_malloc0(sizeof(char *) * 2 * (nsettings + 1));
	const char **values = keys + nsettings + 1;

	for (int i = 0; i < nsettings; i++)
	{
		keys[i] = own_settings[i].keyword;
		values[i] = own_settings[i].val;
		if (strcmp(keys[i], "connect_timeout") == 0)
			values[i] = or_else(values[i], CppAsString2(CONNECT_SECONDS));
		else if (login->role[0] != '\0' && strcmp(keys[i], "user") == 0)
			values[i] = login->role;
		else if (login->role[0] != '\0' && strcmp(keys[i], "password") == 0)
			values[i] = login->password;
		else if (login->role[0] != '\0' && strncmp(keys[i], "scram_", 6) == 0)
			values[i] = NULL;
	}
	return keys;
}

/*
 * Returns whether the database's server accepts connections.  Anyone may ask, and a ping takes one
 * of those connections.  So only one runs at a time, and those who waited share its answer.
 */
bool
database_answers(void)
{
	static pthread_mutex_t ping_mutex = PTHREAD_MUTEX_INITIALIZER;
	static const Login own;
	static double answered_at;
	static PGPing ping;
	double asked_at = milliseconds();
	bool answers;

	pthread_mutex_lock(&ping_mutex);
	if (answered_at <= asked_at)
	{
		const char **keys = settings_of(&own);

		ping = PQpingParams(keys, keys + nsettings + 1, false);
		answered_at = milliseconds();
		free(keys);
	}
	answers = ping == PQPING_OK;
	pthread_mutex_unlock(&ping_mutex);
	return answers;
}

static PGresult *
send_and_wait(PGconn *connection, const char *sql, int nparams, const char *const *params)
{
	return PQexecParams(connection, sql, nparams, NULL, params, NULL, NULL, 0);
}

static void
keep_warning(void *argument, const PGresult *result)
{
	Session *session = argument;

	if (session->warning == NULL && leaves_work_undone(result))
		session->warning =
			pg_strdup(or_else(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), ""));
}

static void
close_slot(Slot *slot)
{
	PQfinish(slot->session.connection);
	free(unconstify(char *, slot->session.extension_schema));
	slot->session = (Session){0};
	slot->socket = -1;
	explicit_bzero(&slot->login, sizeof(Login));
}

/* Is PQconnectdbParams(), but with a SQLSTATE in the message of a failure. */
static PGconn *
connect_as(const Login *login)
{
	const char **keys = settings_of(login);
	PGconn *connection = PQconnectStartParams(keys, keys + nsettings + 1, false);
	PostgresPollingStatusType next = PGRES_POLLING_WRITING;

	free(keys);
	PQsetErrorVerbosity(connection, PQERRORS_SQLSTATE);
	while (PQstatus(connection) != CONNECTION_BAD && next != PGRES_POLLING_OK)
	{
		struct pollfd socket = {PQsocket(connection),
								next == PGRES_POLLING_READING ? POLLIN : POLLOUT};

		if (poll(&socket, 1, CONNECT_SECONDS * 1000) <= 0)
			break;
		next = PQconnectPoll(connection);
	}
	return connection;
}

/* A server that is full or is shutting down says nothing of the password. */
static bool
was_refused(const PGconn *connection)
{
	const char *message = PQerrorMessage(connection);

	return PQstatus(connection) == CONNECTION_BAD && strstr(message, ":  53") == NULL &&
		   strstr(message, ":  57") == NULL && database_answers();
}

/*
 * Only a password that the server has checked admits a caller.  Under "trust", "peer" or a
 * certificate, it would let anyone be any role.
 */
static Admission
open_session(const Login *login, Session *session)
{
	bool is_own = login->role[0] == '\0';
	PGconn *connection = session->connection = connect_as(login);
	PGresult *setup;

	if (PQstatus(connection) != CONNECTION_OK)
		return !is_own && was_refused(connection) ? LOGIN_REFUSED : DATABASE_UNAVAILABLE;
	if (!is_own && !PQconnectionUsedPassword(connection))
		return LOGIN_REFUSED;
	PQsetNoticeReceiver(connection, keep_warning, session);
	setup = PQexec(connection, SETUP);
	if (PQntuples(setup) == 1)
		session->extension_schema = pg_strdup(PQgetvalue(setup, 0, 0));
	PQclear(setup);
	session->send = send_and_wait;
	return session->extension_schema != NULL ? ADMITTED : DATABASE_UNAVAILABLE;
}

/* An idle connection has something to read only if the server is ending it. */
static bool
is_usable(const Slot *slot)
{
	struct pollfd socket = {slot->socket, POLLIN};

	return slot->socket >= 0 && milliseconds() - slot->opened_at < MAX_AGE_MS &&
		   poll(&socket, 1, 0) == 0;
}

/* Returns a free slot that has the login's connection, or else an empty one, or else the oldest. */
static Slot *
choose_slot(const Login *login)
{
	Slot *best = NULL;

	for (Slot *slot = slots; slot < slots + lengthof(slots); slot++)
	{
		if (slot->is_taken)
			continue;
		if (slot->socket >= 0 && CRYPTO_memcmp(&slot->login, login, sizeof(Login)) == 0)
		{
			if (is_usable(slot))
				return slot;
			close_slot(slot);
		}
		if (best == NULL ||
			(best->socket >= 0 && (slot->socket < 0 || slot->opened_at < best->opened_at)))
			best = slot;
	}
	if (best != NULL)
		close_slot(best);
	return best;
}

/* Gives a session of a login, after waiting for a free one if need be.  Return it when done. */
Admission
take_session(const Login *login, Session **session)
{
	struct timespec deadline;
	Slot *slot = NULL;
	Admission admission = ADMITTED;

	/* With an empty password, libpq would use that of the command's own user. */
	if (login->role[0] != '\0' && login->password[0] == '\0')
		return LOGIN_REFUSED;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += WAIT_SECONDS;
	pthread_mutex_lock(&mutex);
	while (!is_stopping && (slot = choose_slot(login)) == NULL &&
		   pthread_cond_timedwait(&slot_returned, &mutex, &deadline) == 0)
		continue;
	if (slot != NULL)
		slot->is_taken = true;
	pthread_mutex_unlock(&mutex);
	if (slot == NULL)
		return DATABASE_UNAVAILABLE;

	*session = &slot->session;
	if (slot->socket < 0 && (admission = open_session(login, *session)) == ADMITTED)
	{
		pthread_mutex_lock(&mutex);
		slot->login = *login;
		slot->socket = PQsocket(slot->session.connection);
		slot->opened_at = milliseconds();

		/* An interrupt could not end this connection while it was being made. */
		if (is_stopping)
			admission = DATABASE_UNAVAILABLE;
		pthread_mutex_unlock(&mutex);
	}
	if (admission != ADMITTED)
		return_session(*session);
	return admission;
}

/* Lets another request use a session, or closes it if it is broken. */
void
return_session(Session *session)
{
	Slot *slot = (Slot *) session;

	free(session->warning);
	session->warning = NULL;
	pthread_mutex_lock(&mutex);
	if (slot->socket < 0 || PQtransactionStatus(session->connection) != PQTRANS_IDLE)
		close_slot(slot);
	slot->is_taken = false;
	pthread_cond_signal(&slot_returned);
	pthread_mutex_unlock(&mutex);
}

/* Returns how many connections are open. */
int
count_database_connections(void)
{
	int count = 0;

	pthread_mutex_lock(&mutex);
	for (size_t i = 0; i < lengthof(slots); i++)
		count += slots[i].socket >= 0;
	pthread_mutex_unlock(&mutex);
	return count;
}

/* Closes the idle connections that can no longer be used, or all idle ones. */
void
close_idle_connections(bool all)
{
	pthread_mutex_lock(&mutex);
	for (Slot *slot = slots; slot < slots + lengthof(slots); slot++)
	{
		if (!slot->is_taken && slot->socket >= 0 && (all || !is_usable(slot)))
			close_slot(slot);
	}
	pthread_mutex_unlock(&mutex);
}

/* Ends each wait for the database or for a session, and gives out no more. */
void
interrupt_pool(void)
{
	pthread_mutex_lock(&mutex);
	is_stopping = true;
	for (Slot *slot = slots; slot < slots + lengthof(slots); slot++)
	{
		if (slot->is_taken && slot->socket >= 0)
			shutdown(slot->socket, SHUT_RDWR);
	}
	pthread_cond_broadcast(&slot_returned);
	pthread_mutex_unlock(&mutex);
}
