/* Login sessions, and the count of failed logins.  Both are in memory only, and have a fixed size.
 */
#include "postgres_fe.h"

#include <openssl/crypto.h>
#include <pthread.h>

#include "client/database.h"
#include "client/processes.h"
#include "client/serve/logins.h"
#include "common/hashfn.h"

#define MAX_SESSIONS 1000
#define MAX_SESSIONS_OF_A_ROLE 20
#define MAX_IDLE_MS (30 * 60 * 1000.0)
#define MAX_SESSION_MS (12 * 60 * 60 * 1000.0)

#define MAX_FAILURES_OF_A_ROLE 10
#define MAX_FAILURES_OF_AN_ADDRESS 100
#define FAILURE_COUNTERS 65536

/* It keeps the password, with which the pool logs in again and the server checks it again. */
typedef struct LoginSession
{
	Token token;
	Login login;
	double started_at;
	double used_at;
} LoginSession;

/* Keys that hash alike share a counter, which can only make a limit stricter. */
typedef struct Failures
{
	double since;
	int count;
} Failures;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LoginSession *sessions[MAX_SESSIONS];
static Failures failures[FAILURE_COUNTERS];
static Token own_token;

/* Fills in a role's login.  Returns false if the role is empty, or either part too long. */
bool
set_login(Login *login, const char *role, size_t role_length, const char *password)
{
	*login = (Login){0};
	if (role_length == 0 || role_length > MAX_ROLE_BYTES || strlen(password) > MAX_PASSWORD_BYTES)
		return false;
	memcpy(login->role, role, role_length);
	strlcpy(login->password, password, sizeof(login->password));
	return login->role[0] != '\0';
}

static Token
create_token(void)
{
	char *digits = random_hex(TOKEN_BYTES);
	Token token;

	strlcpy(token.text, digits, sizeof(token.text));
	free(digits);
	return token;
}

static bool
is_token(const Token *token, const char *text)
{
	return strlen(text) == sizeof(token->text) - 1 &&
		   CRYPTO_memcmp(token->text, text, sizeof(token->text)) == 0;
}

/* Returns the token that acts as the command's own connection.  Without this call there is none. */
const char *
create_own_token(void)
{
	own_token = create_token();
	return own_token.text;
}

static void
forget(LoginSession **place)
{
	if (*place != NULL)
		explicit_bzero(*place, sizeof(LoginSession));
	free(*place);
	*place = NULL;
}

static bool
has_expired(const LoginSession *session, double now)
{
	return now - session->used_at > MAX_IDLE_MS || now - session->started_at > MAX_SESSION_MS;
}

static LoginSession **
less_recent(LoginSession **a, LoginSession **b)
{
	return a == NULL || *b == NULL || (*a != NULL && (*b)->used_at < (*a)->used_at) ? b : a;
}

/* Starts a session.  Past a limit, it takes the place of the role's or anyone's least recent one.
 */
Token
start_login_session(const Login *login)
{
	LoginSession *session = pg_malloc(sizeof(LoginSession));
	Token token = create_token();
	LoginSession **of_anyone = sessions;
	LoginSession **of_role = NULL;
	LoginSession **place;
	int count = 0;

	*session = (LoginSession){token, *login, milliseconds(), milliseconds()};
	pthread_mutex_lock(&mutex);
	for (place = sessions; place < sessions + MAX_SESSIONS; place++)
	{
		of_anyone = less_recent(of_anyone, place);
		if (*place != NULL && strcmp((*place)->login.role, login->role) == 0)
		{
			of_role = less_recent(of_role, place);
			count++;
		}
	}
	place = count >= MAX_SESSIONS_OF_A_ROLE ? of_role : of_anyone;
	forget(place);
	*place = session;
	pthread_mutex_unlock(&mutex);
	return token;
}

static LoginSession **
place_of(const char *token)
{
	for (LoginSession **place = sessions; place < sessions + MAX_SESSIONS; place++)
	{
		if (*place != NULL && is_token(&(*place)->token, token))
			return place;
	}
	return NULL;
}

/* Gives the login that a token stands for, or returns false if it is unknown or has expired. */
bool
find_login_session(const char *token, Login *login)
{
	LoginSession **place;
	bool found;

	*login = (Login){0};
	if (is_token(&own_token, token))
		return true;
	pthread_mutex_lock(&mutex);
	place = place_of(token);
	if ((found = place != NULL && !has_expired(*place, milliseconds())))
	{
		(*place)->used_at = milliseconds();
		*login = (*place)->login;
	}
	pthread_mutex_unlock(&mutex);
	return found;
}

/* Ends the session that has this token, if there is one. */
void
end_login_session(const char *token)
{
	LoginSession **place;

	pthread_mutex_lock(&mutex);
	if ((place = place_of(token)) != NULL)
		forget(place);
	pthread_mutex_unlock(&mutex);
}

/* Erases the sessions that have expired, and returns how many are left. */
int
expire_login_sessions(void)
{
	double now = milliseconds();
	int count = 0;

	pthread_mutex_lock(&mutex);
	for (LoginSession **place = sessions; place < sessions + MAX_SESSIONS; place++)
	{
		if (*place != NULL && has_expired(*place, now))
			forget(place);
		count += *place != NULL;
	}
	pthread_mutex_unlock(&mutex);
	return count;
}

/* Returns the count of an address and a role.  The empty role stands for all. */
static Failures *
failures_of(const char *address, const char *role)
{
	uint32 hash = hash_combine(hash_bytes((const unsigned char *) address, (int) strlen(address)),
							   hash_bytes((const unsigned char *) role, (int) strlen(role)));
	Failures *counter = &failures[hash % FAILURE_COUNTERS];
	double now = milliseconds();

	if (counter->count == 0 || now - counter->since > FAILURE_WINDOW_SECONDS * 1000)
		*counter = (Failures){now};
	return counter;
}

/*
 * Returns whether a caller may still try passwords, and if so counts one that "has_failed".  It is
 * one step, so that the limits also hold for guesses that are made at the same time.
 */
bool
may_try_password(const char *address, const char *role, bool has_failed)
{
	Failures *of_role;
	Failures *of_address;
	bool may;

	pthread_mutex_lock(&mutex);
	of_role = failures_of(address, role);
	of_address = failures_of(address, "");
	may = of_role->count < MAX_FAILURES_OF_A_ROLE && of_address->count < MAX_FAILURES_OF_AN_ADDRESS;
	if (may && has_failed)
	{
		of_role->count++;
		of_address->count++;
	}
	pthread_mutex_unlock(&mutex);
	return may;
}
