/* Requests to one server, each tried again while its failure may pass. */
#include "postgres_fe.h"

#include <curl/curl.h>

#include "client/database.h"
#include "client/http.h"
#include "client/options.h"
#include "client/terminal.h"

#define MAX_ANSWER_MB 64
#define CONNECT_SECONDS 30L
#define REQUEST_SECONDS 120L
#define RETRIES 3
#define FIRST_PAUSE_MS 250
#define MAX_PAUSE_SECONDS 60
#define PAUSE_STEP_MS 50

struct Http
{
	CURL *curl;
	char *base; /* the URL without credentials, and with a slash at its end */
	struct curl_slist *headers;
	PQExpBufferData body;
	char error[CURL_ERROR_SIZE];
};

static size_t
receive(char *bytes, size_t size, size_t count, void *argument)
{
	PQExpBuffer body = argument;

	if (body->len + count > (size_t) MAX_ANSWER_MB << 20)
		return 0;
	appendBinaryPQExpBuffer(body, bytes, count);
	return PQExpBufferBroken(body) ? 0 : count;
}

static int
is_interrupted(void *argument, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
			   curl_off_t sent)
{
	return interrupted;
}

/* Moves a part of a URL into an option of the handle. */
static void
take_credential(CURL *curl, CURLU *url, CURLUPart part, CURLoption option)
{
	char *text = NULL;

	if (curl_url_get(url, part, &text, CURLU_URLDECODE) == CURLUE_OK)
		curl_easy_setopt(curl, option, text);
	curl_url_set(url, part, NULL, 0);
	curl_free(text);
}

/* Sets the base.  An "@" that is left belongs to a password, which the error must not show. */
static void
use_url(Http *http, const char *text)
{
	CURLU *url = curl_url();
	char *base = NULL;

	if (curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
	{
		take_credential(http->curl, url, CURLUPART_USER, CURLOPT_USERNAME);
		take_credential(http->curl, url, CURLUPART_PASSWORD, CURLOPT_PASSWORD);
		curl_url_get(url, CURLUPART_URL, &base, 0);
	}
	if (base == NULL || strpbrk(base, "@?#") != NULL)
	{
		complain("error", "the URL is not valid, or has a query or a fragment");
		complain("hint", "In a password, write \"@\" as %%40, \"/\" as %%2F and \"%%\" as %%25.");
		exit(EXIT_ERROR);
	}
	http->base = psprintf("%s%s", base, base[strlen(base) - 1] == '/' ? "" : "/");
	curl_free(base);
	curl_url_cleanup(url);
}

/* Prepares for requests below an http:// or https:// URL.  Exits if that is malformed. */
Http *
http_open(const char *url, const HttpSettings *settings)
{
	Http *http = pg_malloc0(sizeof(Http));
	CURL *curl = http->curl = curl_easy_init();

	if (curl == NULL)
		fail("could not start libcurl");
	initPQExpBuffer(&http->body);
	curl_easy_setopt(curl, CURLOPT_USERPWD, settings->login);
	use_url(http, url);
	if (settings->token != NULL)
	{
		char *value = psprintf("Bearer %s", settings->token);

		http_add_header(http, "Authorization", value);
		free(value);
	}
	if (settings->ca_file != NULL)
		curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, settings->certificate_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, settings->key_file);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "etlantic/" ETL_VERSION);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->error);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &http->body);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_interrupted);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
	return http;
}

/* Returns the URL that paths follow, which is safe to show. */
const char *
http_base(const Http *http)
{
	return http->base;
}

/* Sends a header with every request, unless its value is NULL. */
void
http_add_header(Http *http, const char *name, const char *value)
{
	char *line;

	if (value == NULL)
		return;
	if (strpbrk(value, "\r\n") != NULL)
		fail("the value for the header %s has a line break", name);
	line = psprintf("%s: %s", name, value);
	if ((http->headers = curl_slist_append(http->headers, line)) == NULL)
		fail("out of memory");
	curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, http->headers);
	free(line);
}

/* Returns a text as one segment of a path.  The caller frees it. */
char *
http_escape(const Http *http, const char *text)
{
	char *escaped = curl_easy_escape(http->curl, text, 0);
	char *copy = pg_strdup(escaped);

	curl_free(escaped);
	return copy;
}

static bool
may_pass(CURLcode code, long status)
{
	if (code == CURLE_OK)
		return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
	return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT ||
		   code == CURLE_OPERATION_TIMEDOUT || code == CURLE_GOT_NOTHING ||
		   code == CURLE_PARTIAL_FILE || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
		   code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
}

/* Waits as long as Retry-After asks, or else twice as long as the last time. */
static void
pause_before_retry(const Http *http, int retry)
{
	curl_off_t asked = 0;
	long pause;

	curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &asked);
	pause = asked > 0 ? (long) Min(asked, MAX_PAUSE_SECONDS) * 1000 : FIRST_PAUSE_MS << retry;
	progress("waiting to ask %s again", http->base);
	for (; pause > 0 && !interrupted; pause -= PAUSE_STEP_MS)
		pg_usleep(PAUSE_STEP_MS * 1000L);
}

/*
 * Gets a path below the base, and returns the status; or 0 after reporting that there was no
 * answer.  "answer" gets the body, or NULL if that is no JSON.  It exits if it is interrupted.
 */
long
http_get(Http *http, const char *path, json_object **answer)
{
	char *url = psprintf("%s%s", http->base, path);
	CURLcode code;
	long status = 0;

	curl_easy_setopt(http->curl, CURLOPT_URL, url);
	for (int retry = 0;; retry++)
	{
		resetPQExpBuffer(&http->body);
		code = curl_easy_perform(http->curl);
		if (interrupted && options.every != NULL)
			exit(EXIT_CLEAR);
		if (interrupted)
			fail("interrupted");
		curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
		if (retry == RETRIES || !may_pass(code, status))
			break;
		pause_before_retry(http, retry);
	}
	*answer = code == CURLE_OK ? parse_json(http->body.data, http->body.len) : NULL;
	if (code == CURLE_WRITE_ERROR)
		complain("error", "the answer of %s is larger than %d MB", url, MAX_ANSWER_MB);
	else if (code != CURLE_OK)
		complain("error", "could not get %s: %s", url,
				 http->error[0] != '\0' ? http->error : curl_easy_strerror(code));
	free(url);
	return code == CURLE_OK ? status : 0;
}

/* Closes the connection, and frees what http_open() gave. */
void
http_close(Http *http)
{
	curl_easy_cleanup(http->curl);
	curl_slist_free_all(http->headers);
	termPQExpBuffer(&http->body);
	free(http->base);
	free(http);
}
