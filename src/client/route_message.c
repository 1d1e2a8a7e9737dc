/* A notification as a signed webhook, as a message for Slack, and as an e-mail. */
#include "postgres_fe.h"

#include <curl/curl.h>
#include <openssl/hmac.h>
#include <time.h>

#include "client/route_message.h"
#include "client/terminal.h"

#define REQUEST_SECONDS 30L
#define MAX_TEXT_BYTES 3000

/* With these, no line of an e-mail is longer than RFC 2045 and RFC 2047 allow. */
#define BYTES_IN_A_LINE 57
#define BYTES_IN_A_WORD 39

typedef struct Message
{
	const Route *route;
	CURL *curl;
	struct curl_slist *lines; /* HTTP's headers, or an e-mail's recipients */
	PQExpBufferData body;
	size_t bytes_sent;
} Message;

static void
append_base64(PQExpBuffer out, const void *bytes, size_t length)
{
	if (!enlargePQExpBuffer(out, (length / 3 + 1) * 4))
		fail("out of memory");
	out->len += EVP_EncodeBlock((unsigned char *) out->data + out->len, bytes, (int) length);
}

/* Returns how many bytes of a text make whole characters, up to a limit. */
static size_t
whole_characters(const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	while (length > 1 && (text[length] & 0xC0) == 0x80)
		length--;
	return length;
}

static void
add_line(Message *message, const char *prefix, const char *text)
{
	char *line = psprintf("%s%s", prefix, text);

	if ((message->lines = curl_slist_append(message->lines, line)) == NULL)
		fail("out of memory");
	free(line);
}

/* Writes what happened, to what, and where. */
static void
append_title(PQExpBuffer out, json_object *notification)
{
	appendPQExpBuffer(out, "%s: ", text_of(notification, "event"));
	append_visible(out, text_of(notification, "subject"));
	appendPQExpBufferStr(out, " in ");
	append_visible(out, text_of(notification, "database"));
	appendPQExpBufferStr(out, ", ");
	append_visible(out, text_of(notification, "environment"));
}

/* Writes a line.  A long one is cut, so that those after it still arrive. */
static void
append_fact(PQExpBuffer out, const char *label, const char *text, const char *line_end)
{
	char *start;

	if (text == NULL || *text == '\0')
		return;
	start = pnstrdup(text, whole_characters(text, MAX_TEXT_BYTES));
	appendPQExpBufferStr(out, label);
	append_visible(out, start);
	appendPQExpBuffer(out, "%s%s", text[strlen(start)] != '\0' ? "..." : "", line_end);
	free(start);
}

/* Writes a notification for people. */
static void
append_facts(PQExpBuffer out, json_object *notification, const char *line_end)
{
	PQExpBufferData names;

	initPQExpBuffer(&names);
	foreach_item(consumer, member(notification, "consumers"))
	{
		appendPQExpBuffer(&names, "%s%s", names.len > 0 ? ", " : "", text_of(consumer, "name"));
		if (text_of(consumer, "owner") != NULL)
			appendPQExpBuffer(&names, " (%s)", text_of(consumer, "owner"));
	}
	append_fact(out, "", text_of(notification, "message"), line_end);
	append_fact(out, "Action: ", text_of(notification, "action"), line_end);
	append_fact(out, "Affects: ", names.data, line_end);
	append_fact(out, "Request: ", text_of(notification, "request"), line_end);
	termPQExpBuffer(&names);
}

/* Signs the body as Standard Webhooks 1.0 says.  The time is that of this attempt. */
static void
write_webhook(Message *message, json_object *notification)
{
	const char *id = text_of(notification, "delivery_id");
	char *now = psprintf("%lld", (long long) time(NULL));
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned int length;
	PQExpBufferData text;

	appendPQExpBufferStr(&message->body, json_text(notification));
	initPQExpBuffer(&text);
	appendPQExpBuffer(&text, "%s.%s.%s", id, now, message->body.data);
	if (HMAC(EVP_sha256(), message->route->secret, message->route->secret_length,
			 (unsigned char *) text.data, text.len, digest, &length) == NULL)
		fail("could not sign a webhook");
	resetPQExpBuffer(&text);
	append_base64(&text, digest, length);
	add_line(message, "webhook-id: ", id);
	add_line(message, "webhook-timestamp: ", now);
	add_line(message, "webhook-signature: v1,", text.data);
	termPQExpBuffer(&text);
	free(now);
}

/* Slack reads "<!channel>" and links even without its markup, unless three signs are escaped. */
static void
write_slack(Message *message, json_object *notification)
{
	json_object *payload = json_object_new_object();
	PQExpBufferData text;
	PQExpBufferData escaped;

	initPQExpBuffer(&text);
	initPQExpBuffer(&escaped);
	append_title(&text, notification);
	appendPQExpBufferChar(&text, '\n');
	append_facts(&text, notification, "\n");
	for (const char *c = text.data; *c != '\0'; c++)
	{
		if (strchr("&<>", *c) != NULL)
			appendPQExpBufferStr(&escaped, *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : "&gt;");
		else
			appendPQExpBufferChar(&escaped, *c);
	}
	put_text(payload, "text", escaped.data);
	put(payload, "mrkdwn", json_object_new_boolean(false));
	put(payload, "unfurl_links", json_object_new_boolean(false));
	put(payload, "unfurl_media", json_object_new_boolean(false));
	appendPQExpBufferStr(&message->body, json_text(payload));
	json_object_put(payload);
	termPQExpBuffer(&escaped);
	termPQExpBuffer(&text);
}

/* The subject and the body are in base64, so that no name can add a header or end the message. */
static void
write_email(Message *message, json_object *notification)
{
	PQExpBuffer out = &message->body;
	time_t now = time(NULL);
	char date[sizeof("Mon, 31 Jan 2027 12:00:00 +0000")];
	const char *before = "To: ";
	PQExpBufferData text;

	strftime(date, sizeof(date), "%a, %d %b %Y %H:%M:%S +0000", gmtime(&now));
	appendPQExpBuffer(out, "Date: %s\r\nFrom: %s\r\nMessage-ID: <%s%s>\r\n", date,
					  message->route->from, text_of(notification, "delivery_id"),
					  strrchr(message->route->from, '@'));
	foreach_item(address, message->route->to)
	{
		add_line(message, "", json_object_get_string(address));
		appendPQExpBuffer(out, "%s%s", before, json_object_get_string(address));
		before = ",\r\n ";
	}
	initPQExpBuffer(&text);
	append_title(&text, notification);
	appendPQExpBufferStr(out, "\r\nSubject:");
	for (size_t at = 0, length; at < text.len; at += length)
	{
		length = whole_characters(text.data + at, BYTES_IN_A_WORD);
		appendPQExpBufferStr(out, " =?UTF-8?B?");
		append_base64(out, text.data + at, length);
		appendPQExpBufferStr(out, "?=\r\n");
	}
	appendPQExpBufferStr(out, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
							  "Content-Type: text/plain; charset=utf-8\r\n"
							  "Content-Transfer-Encoding: base64\r\n\r\n");
	resetPQExpBuffer(&text);
	append_facts(&text, notification, "\r\n");
	for (size_t at = 0; at < text.len; at += BYTES_IN_A_LINE)
	{
		append_base64(out, text.data + at, Min(text.len - at, BYTES_IN_A_LINE));
		appendPQExpBufferStr(out, "\r\n");
	}
	termPQExpBuffer(&text);
}

static size_t
send_body(char *bytes, size_t size, size_t count, void *argument)
{
	Message *message = argument;
	size_t length = Min(size * count, message->body.len - message->bytes_sent);

	memcpy(bytes, message->body.data + message->bytes_sent, length);
	message->bytes_sent += length;
	return length;
}

static size_t
ignore_answer(char *bytes, size_t size, size_t count, void *argument)
{
	return size * count;
}

/* Mail leaves this machine only under TLS. */
static void
prepare_smtp(Message *message)
{
	CURL *curl = message->curl;

	curl_easy_setopt(curl, CURLOPT_USE_SSL,
					 (long) (message->route->is_loopback ? CURLUSESSL_NONE : CURLUSESSL_ALL));
	curl_easy_setopt(curl, CURLOPT_MAIL_FROM, message->route->from);
	curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, message->lines);
	curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, send_body);
	curl_easy_setopt(curl, CURLOPT_READDATA, message);
}

static void
prepare_post(Message *message)
{
	add_line(message, "Content-Type: ", "application/json");
	curl_easy_setopt(message->curl, CURLOPT_HTTPHEADER, message->lines);
	curl_easy_setopt(message->curl, CURLOPT_POSTFIELDS, message->body.data);
	curl_easy_setopt(message->curl, CURLOPT_USERAGENT, "etlantic/" ETL_VERSION);
}

/*
 * Sends a notification, and returns NULL or the cause of a failure, which lasts until the next
 * call.  It checks certificates, and follows no redirect.
 */
const char *
send_along_route(const Route *route, json_object *notification)
{
	static void (*const writers[])(Message *, json_object *) = {
		[ROUTE_WEBHOOK] = write_webhook, [ROUTE_SLACK] = write_slack, [ROUTE_EMAIL] = write_email};
	static char error[CURL_ERROR_SIZE];
	Message message = {route, curl_easy_init()};
	CURLcode code;
	long status = 0;

	if (message.curl == NULL)
		return "could not start libcurl";
	initPQExpBuffer(&message.body);
	writers[route->kind](&message, notification);
	if (route->kind == ROUTE_EMAIL)
		prepare_smtp(&message);
	else
		prepare_post(&message);
	curl_easy_setopt(message.curl, CURLOPT_URL, route->url);
	curl_easy_setopt(message.curl, CURLOPT_USERPWD, route->login);
	if (route->ca_file != NULL)
		curl_easy_setopt(message.curl, CURLOPT_CAINFO, route->ca_file);
	curl_easy_setopt(message.curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	curl_easy_setopt(message.curl, CURLOPT_ERRORBUFFER, error);
	curl_easy_setopt(message.curl, CURLOPT_WRITEFUNCTION, ignore_answer);

	code = curl_easy_perform(message.curl);
	curl_easy_getinfo(message.curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_cleanup(message.curl);
	curl_slist_free_all(message.lines);
	termPQExpBuffer(&message.body);
	if (code != CURLE_OK)
		return error[0] != '\0' ? error : curl_easy_strerror(code);
	snprintf(error, sizeof(error), "the receiver answered with status %ld", status);
	return status >= 200 && status <= 299 ? NULL : error;
}
