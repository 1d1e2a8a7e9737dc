/* serve: its options, its socket, and the process that sends notifications beside it. */
#include "postgres_fe.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/actions.h"
#include "client/database.h"
#include "client/files.h"
#include "client/notifier.h"
#include "client/options.h"
#include "client/processes.h"
#include "client/serve/daemon.h"
#include "client/serve/logins.h"
#include "client/terminal.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "8432"
#define TICK_MICROSECONDS 500000L

static bool
is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *) address)->sin6_addr);
	return ntohl(((const struct sockaddr_in *) address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool
is_port(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	return digits > 0 && text[digits] == '\0' && strtol(text, NULL, 10) <= PG_UINT16_MAX;
}

/* Returns the address of --listen, which is [HOST:]PORT. */
static struct addrinfo *
address_to_listen_on(void)
{
	const char *text = or_else(options.listen, DEFAULT_PORT);
	const char *colon = strrchr(text, ':');
	const char *port = colon != NULL ? colon + 1 : text;
	const char *host = DEFAULT_HOST;
	struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
	struct addrinfo *address;
	int error;

	if (!is_port(port) || colon == text)
		fail("--listen takes PORT or HOST:PORT, such as 127.0.0.1:" DEFAULT_PORT);
	if (colon != NULL)
	{
		size_t bracket = text[0] == '[' && colon[-1] == ']';

		host = pnstrdup(text + bracket, colon - text - 2 * bracket);
	}
	if ((error = getaddrinfo(host, port, &hints, &address)) != 0)
		fail("could not find the address \"%s\": %s", host, gai_strerror(error));
	return address;
}

static int
listen_on(const struct addrinfo *address)
{
	int listener = socket(address->ai_family, SOCK_STREAM, 0);
	int on = 1;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
		bind(listener, address->ai_addr, address->ai_addrlen) != 0 ||
		listen(listener, SOMAXCONN) != 0)
		fail("could not listen on %s: %m", or_else(options.listen, DEFAULT_HOST ":" DEFAULT_PORT));
	return listener;
}

/* Returns the URL of a socket that listens.  Its port may have been chosen by the system. */
static char *
url_of(int listener)
{
	struct sockaddr_storage address = {0};
	socklen_t length = sizeof(address);
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];

	if (getsockname(listener, (struct sockaddr *) &address, &length) != 0 ||
		getnameinfo((struct sockaddr *) &address, length, host, sizeof(host), port, sizeof(port),
					NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		fail("could not find the server's own address");
	return psprintf(address.ss_family == AF_INET6 ? "%s://[%s]:%s/" : "%s://%s:%s/",
					options.tls_cert != NULL ? "https" : "http", host, port);
}

/* Returns --origin as a browser sends it, or NULL. */
static const char *
origin_of_proxy(void)
{
	const char *scheme = "https://";
	const char *default_port = ":443";
	const char *name;
	size_t length;

	if (options.origin == NULL)
		return NULL;
	name =
		strncmp(options.origin, scheme, strlen(scheme)) == 0 ? options.origin + strlen(scheme) : "";
	length = strcspn(name, "/?#@");
	if (length == 0 || (name[length] != '\0' && strcmp(name + length, "/") != 0))
		fail("--origin takes the URL of a proxy, with https:// and without a path");
	if (length > strlen(default_port) &&
		strncmp(name + length - strlen(default_port), default_port, strlen(default_port)) == 0)
		length -= strlen(default_port);
	return pnstrdup(options.origin, strlen(scheme) + length);
}

/* Routes fork for each attempt, which is safe only without threads.  So they get a process. */
static pid_t
start_notifier(int listener)
{
	pid_t parent = getpid();
	pid_t child;

	start_routes(options.notify);
	if ((child = fork_or_fail()) == 0)
	{
		close(listener);
		close(PQsocket(database));
		database = NULL;
		follow_routes(parent);
		exit(EXIT_CLEAR);
	}
	return child;
}

/* Tidies up until an interrupt.  Returns false if the notifier, which may be 0, has failed. */
static bool
wait_for_interrupt(pid_t notifier)
{
	while (!interrupted)
	{
		if (notifier != 0 && waitpid(notifier, NULL, WNOHANG) == notifier)
			return interrupted;
		close_idle_connections(false);
		(void) expire_login_sessions();
		pg_usleep(TICK_MICROSECONDS);
	}
	if (notifier != 0 && kill(notifier, SIGTERM) == 0)
		waitpid(notifier, NULL, 0);
	return true;
}

/* Runs "serve": answers HTTP requests until it is interrupted. */
int
run_serve(void)
{
	struct addrinfo *address = address_to_listen_on();
	DaemonSettings settings = {.origin = origin_of_proxy()};
	bool is_private = is_loopback(address->ai_addr) && settings.origin == NULL;
	pid_t notifier = 0;
	char *url;
	bool ok;

	if ((options.tls_cert == NULL) != (options.tls_key == NULL))
		fail("--tls-cert and --tls-key need each other");
	if (!is_private && options.tls_cert == NULL && settings.origin == NULL)
		fail("passwords would cross the network unencrypted; give --tls-cert and --tls-key, or the "
			 "--origin of a proxy that has TLS");
	if (options.tls_cert != NULL)
	{
		settings.certificate = read_text_file(options.tls_cert);
		settings.key = read_text_file(options.tls_key);
	}
	settings.socket = listen_on(address);
	freeaddrinfo(address);
	if (options.notify != NULL)
		notifier = start_notifier(settings.socket);
	start_pool(database);

	/* The token is made before any thread can ask for it. */
	url = url_of(settings.socket);
	if (is_private)
		url = psprintf("%s#token=%s", url, create_own_token());
	signal(SIGPIPE, SIG_IGN);
	start_daemon(&settings);
	printf("%s\n", url);
	fflush(stdout);
	if (is_private)
		complain("note", "whoever has that URL acts as the role %s", PQuser(database));
	PQfinish(database);
	database = NULL;

	if (!(ok = wait_for_interrupt(notifier)))
		complain("error", "notifications are no longer sent, so the server stops");
	interrupt_pool();
	stop_daemon();
	close_idle_connections(true);
	return ok ? EXIT_CLEAR : EXIT_ERROR;
}
