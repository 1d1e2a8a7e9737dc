/* Reads requests within their limits, turns away those of other sites, and sends responses. */
#include "postgres_fe.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>

#include "client/serve/daemon.h"
#include "client/serve/exchange.h"
#include "client/terminal.h"

#define MAX_CONNECTIONS 200
#define MAX_BODY_MB 8
#define MAX_LOGIN_BODY_BYTES 32768
#define MAX_HEADER_KB 64
#define IDLE_SECONDS 30U

/* This many more are accepted, only to be told that the server is full. */
#define SPARE_CONNECTIONS 50

/* It holds a request's headers, an entry for each parameter, and the response's headers. */
#define CONNECTION_MEMORY_BYTES ((size_t) 256 << 10)

#define FORBIDDEN "42501"
#define TOO_LARGE "54000"

static const char *const common_headers[][2] = {
	{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none';"
								" frame-ancestors 'none'; require-trusted-types-for 'script'"},
	{"X-Content-Type-Options", "nosniff"},
	{"Referrer-Policy", "no-referrer"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Cache-Control", "no-store"}};

static DaemonSettings settings;
static struct MHD_Daemon *http_daemon;
static _Atomic int open_connections;

typedef struct Request
{
	Exchange exchange;
	char address[INET6_ADDRSTRLEN + 16];
	size_t max_body_bytes;
} Request;

static const char *
header_of(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/*
 * Another site can make its own name resolve to this machine, and is then of our origin.  It cannot
 * do that with an address or with localhost, and it has no certificate of ours.
 */
static bool
is_own_host(const char *host)
{
	bool is_bracketed = host[0] == '[';
	char *name =
		pnstrdup(host + is_bracketed, strcspn(host + is_bracketed, is_bracketed ? "]" : ":"));
	struct in6_addr address;
	bool is_own =
		settings.certificate != NULL || pg_strcasecmp(name, "localhost") == 0 ||
		inet_pton(is_bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
		(settings.origin != NULL && pg_strcasecmp(host, strstr(settings.origin, "://") + 3) == 0);

	free(name);
	return is_own;
}

static bool
is_own_origin(const char *origin, const char *host)
{
	const char *scheme = settings.certificate != NULL ? "https://" : "http://";

	return (settings.origin != NULL && pg_strcasecmp(origin, settings.origin) == 0) ||
		   (strncmp(origin, scheme, strlen(scheme)) == 0 &&
			pg_strcasecmp(origin + strlen(scheme), host) == 0);
}

/* A link from elsewhere may open the app, but may call nothing with a password that was saved. */
static bool
is_from_other_site(struct MHD_Connection *connection, const char *path, const char *host)
{
	const char *origin = header_of(connection, "Origin");
	const char *site = or_else(header_of(connection, "Sec-Fetch-Site"), "none");

	return (origin != NULL && !is_own_origin(origin, host)) ||
		   (strncmp(path, API_PREFIX, strlen(API_PREFIX)) == 0 && strcmp(site, "none") != 0 &&
			strcmp(site, "same-origin") != 0);
}

static void
refuse_body(Exchange *exchange)
{
	refuse(exchange, 413, TOO_LARGE,
		   "the body is too large; that of an operation may have " CppAsString2(MAX_BODY_MB) " MB");
}

/* Refuses what the headers alone rule out. */
static void
check_headers(Request *request, struct MHD_Connection *connection)
{
	Exchange *exchange = &request->exchange;
	const char *host = or_else(header_of(connection, "Host"), "localhost");

	if (open_connections > MAX_CONNECTIONS)
	{
		refuse(exchange, 503, "53300",
			   "the server has more than " CppAsString2(MAX_CONNECTIONS) " connections");
		exchange->header_name = "Connection";
		exchange->header_value = "close";
	}
	else if (MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
				 ->header_size > (size_t) MAX_HEADER_KB << 10)
		refuse(exchange, 431, TOO_LARGE,
			   "the URL and the headers may have " CppAsString2(MAX_HEADER_KB) " kB");
	else if (!is_own_host(host))
		refuse(exchange, 421, FORBIDDEN, "this is not the server's name; give that with --origin");
	else if (is_from_other_site(connection, exchange->path, host))
		refuse(exchange, 403, FORBIDDEN, "a request from another site is not allowed");
	else if (strtoull(or_else(header_of(connection, "Content-Length"), "0"), NULL, 10) >
			 request->max_body_bytes)
		refuse_body(exchange);
	else if (pg_strcasecmp(or_else(header_of(connection, "Content-Encoding"), "identity"),
						   "identity") != 0)
		refuse(exchange, 415, "0A000", "the body must not be compressed");
}

static enum MHD_Result
add_parameter(void *argument, enum MHD_ValueKind kind, const char *name, size_t name_length,
			  const char *value, size_t length)
{
	Exchange *exchange = argument;

	value = or_else(value, "");
	if (valid_utf8_length(name) != name_length || valid_utf8_length(value) != length)
		refuse(exchange, 400, "22021", "a parameter is not text in UTF-8");
	json_object_array_add(exchange->query, json_object_new_string(name));
	json_object_array_add(exchange->query, json_object_new_string(value));
	return MHD_YES;
}

static Request *
begin_request(struct MHD_Connection *connection, const char *path, const char *method)
{
	Request *request = pg_malloc0(sizeof(Request));
	Exchange *exchange = &request->exchange;
	const struct sockaddr *peer =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;

	*exchange = (Exchange){method,
						   path,
						   request->address,
						   header_of(connection, "Authorization"),
						   header_of(connection, "Content-Type"),
						   json_object_new_array()};
	initPQExpBuffer(&exchange->body);
	initPQExpBuffer(&exchange->response);
	getnameinfo(
		peer, peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6),
		request->address, sizeof(request->address), NULL, 0, NI_NUMERICHOST);
	request->max_body_bytes = strncmp(path, API_PREFIX, strlen(API_PREFIX)) == 0
								  ? (size_t) MAX_BODY_MB << 20
								  : MAX_LOGIN_BODY_BYTES;
	MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, exchange);
	check_headers(request, connection);
	return request;
}

static enum MHD_Result
send_response(struct MHD_Connection *connection, Exchange *exchange)
{
	struct MHD_Response *response;
	enum MHD_Result result;

	if (PQExpBufferBroken(&exchange->response) ||
		(response = MHD_create_response_from_buffer(exchange->response.len, exchange->response.data,
													MHD_RESPMEM_PERSISTENT)) == NULL)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", exchange->response_type);
	for (size_t i = 0; i < lengthof(common_headers); i++)
		MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
	if (exchange->header_name != NULL)
		MHD_add_response_header(response, exchange->header_name, exchange->header_value);
	count_response(exchange->status);
	result = MHD_queue_response(connection, exchange->status, response);
	MHD_destroy_response(response);
	return result;
}

/* The library calls this once for the headers, once for each part of the body, and once at its end.
 */
static enum MHD_Result
handle_request(void *argument, struct MHD_Connection *connection, const char *path,
			   const char *method, const char *version, const char *bytes, size_t *length,
			   void **state)
{
	Request *request = *state;
	Exchange *exchange;

	if (request == NULL)
	{
		request = *state = begin_request(connection, path, method);
		return request->exchange.status != 0 ? send_response(connection, &request->exchange)
											 : MHD_YES;
	}
	exchange = &request->exchange;
	if (*length > 0)
	{
		if (exchange->body.len + *length > request->max_body_bytes)
			refuse_body(exchange);
		if (exchange->status == 0)
			appendBinaryPQExpBuffer(&exchange->body, bytes, *length);
		*length = 0;
		return PQExpBufferBroken(&exchange->body) ? MHD_NO : MHD_YES;
	}
	if (exchange->status == 0)
		answer(exchange);
	return send_response(connection, exchange);
}

static void
end_request(void *argument, struct MHD_Connection *connection, void **state,
			enum MHD_RequestTerminationCode reason)
{
	Request *request = *state;

	if (request == NULL)
		return;
	json_object_put(request->exchange.query);
	termPQExpBuffer(&request->exchange.body);
	termPQExpBuffer(&request->exchange.response);
	free(request);
	*state = NULL;
}

static void
count_connection(void *argument, struct MHD_Connection *connection, void **state,
				 enum MHD_ConnectionNotificationCode event)
{
	open_connections += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

/* Starts to answer requests, in threads of their own. */
void
start_daemon(const DaemonSettings *given)
{
	bool has_tls = given->certificate != NULL;
	struct MHD_OptionItem tls[] = {
		{has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
		 unconstify(char *, given->certificate)},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, unconstify(char *, given->key)},
		{MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
		{MHD_OPTION_END}};

	settings = *given;
	http_daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			(has_tls ? MHD_USE_TLS : 0),
		0, NULL, NULL, handle_request, NULL, MHD_OPTION_LISTEN_SOCKET, settings.socket,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int) (MAX_CONNECTIONS + SPARE_CONNECTIONS),
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		CONNECTION_MEMORY_BYTES, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
		MHD_OPTION_NOTIFY_CONNECTION, count_connection, NULL, MHD_OPTION_ARRAY, tls,
		MHD_OPTION_END);
	if (http_daemon == NULL)
		fail(
			has_tls
				? "could not start the server; --tls-cert and --tls-key must be a pair of PEM files"
				: "could not start the server");
}

/* Closes the socket, and waits for the requests that run. */
void
stop_daemon(void)
{
	MHD_stop_daemon(http_daemon);
}
