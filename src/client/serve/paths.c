/* What answers each path; and the paths that need no caller, which tell nothing of any schema. */
#include "postgres_fe.h"

#include <stdatomic.h>

#include "client/serve/exchange.h"
#include "client/serve/logins.h"
#include "client/serve/web_files.h"

#define MAX_STATUS 600

static atomic_ulong responses[MAX_STATUS];

/* Counts a response for /metrics. */
void
count_response(unsigned int status)
{
	responses[status % MAX_STATUS]++;
}

static void
answer_health(Exchange *exchange)
{
	if (database_answers())
		respond(exchange, 200, "{\"ok\":true}");
	else
		refuse(exchange, 503, "08001", "the database cannot be reached");
}

static void
append_gauge(PQExpBuffer out, const char *name, const char *help, int value)
{
	appendPQExpBuffer(out, "# HELP etlantic_%s %s\n# TYPE etlantic_%s gauge\netlantic_%s %d\n",
					  name, help, name, name, value);
}

/* Writes the text format of Prometheus. */
static void
answer_metrics(Exchange *exchange)
{
	PQExpBuffer out = &exchange->response;

	respond(exchange, 200,
			"# HELP etlantic_http_responses_total Responses, by status.\n"
			"# TYPE etlantic_http_responses_total counter\n");
	exchange->response_type = "text/plain; version=0.0.4";
	for (int status = 0; status < MAX_STATUS; status++)
	{
		unsigned long count = responses[status];

		if (count > 0)
			appendPQExpBuffer(out, "etlantic_http_responses_total{status=\"%d\"} %lu\n", status,
							  count);
	}
	append_gauge(out, "database_up", "Whether the database accepts connections.",
				 database_answers());
	append_gauge(out, "database_connections", "Open connections to the database.",
				 count_database_connections());
	append_gauge(out, "sessions", "Login sessions.", expire_login_sessions());
}

static void
answer_file(Exchange *exchange)
{
	static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
										   {".css", "text/css; charset=utf-8"},
										   {".js", "text/javascript; charset=utf-8"},
										   {".svg", "image/svg+xml"}};
	const char *name = strcmp(exchange->path, "/") == 0 ? "index.html" : exchange->path + 1;
	const WebFile *file = web_files;

	while (file->name != NULL && (exchange->path[0] != '/' || strcmp(file->name, name) != 0))
		file++;
	if (file->name == NULL)
		refuse(exchange, 404, "42704", "there is nothing at this path");
	else if (require_method(exchange, "GET"))
	{
		respond(exchange, 200, (const char *) file->text);
		for (size_t i = 0; i < lengthof(types); i++)
		{
			if (same_text(strrchr(name, '.'), types[i][0]))
				exchange->response_type = types[i][1];
		}
	}
}

/* Gives a whole request its response. */
void
answer(Exchange *exchange)
{
	static const struct
	{
		const char *path;
		const char *method;
		void (*answer)(Exchange *exchange);
	} paths[] = {{"/login", "POST", answer_login},
				 {"/logout", "POST", answer_logout},
				 {"/openapi.json", "GET", answer_openapi},
				 {"/healthz", "GET", answer_health},
				 {"/metrics", "GET", answer_metrics}};

	for (size_t i = 0; i < lengthof(paths); i++)
	{
		if (strcmp(exchange->path, paths[i].path) == 0)
		{
			if (require_method(exchange, paths[i].method))
				paths[i].answer(exchange);
			return;
		}
	}
	if (strncmp(exchange->path, API_PREFIX, strlen(API_PREFIX)) == 0)
		answer_operation(exchange);
	else
		answer_file(exchange);
}
