/* Reads the file of --notify.  Anything that it does not understand ends the command. */
#include "postgres_fe.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#include "client/files.h"
#include "client/routes.h"
#include "client/terminal.h"

#define MAX_ROUTES 1000
#define SECRET_PREFIX "whsec_"
#define COMMON_KEYS " name login ca_file subjects events owners impact "

/* Each kind has its URL under the key of its name.  A list of words has a space around each. */
static const struct
{
	const char *name;
	const char *schemes;
	const char *keys;
} kinds[] = {[ROUTE_WEBHOOK] = {"webhook", " http https ", COMMON_KEYS "webhook secret "},
			 [ROUTE_SLACK] = {"slack", " http https ", COMMON_KEYS "slack "},
			 [ROUTE_EMAIL] = {"smtp", " smtp smtps ", COMMON_KEYS "smtp from to "}};

static const char events[] = " schema_drift schema_refused schema_grace_ended"
							 " schema_auto_applied schema_pending_review ";

static bool
is_listed(const char *word, const char *list)
{
	char *spaced = psprintf(" %s ", word);
	bool found = strchr(word, ' ') == NULL && strstr(list, spaced) != NULL;

	free(spaced);
	return found;
}

/* In this and the functions below, "place" is the start of an error's text. */
static void
check_keys(json_object *object, const char *keys, const char *place)
{
	json_object_iter entry;

	json_object_object_foreachC(object, entry)
	{
		if (!is_listed(entry.key, keys))
			fail("%s has the unknown key \"%s\"; it takes%.*s", place, entry.key,
				 (int) strlen(keys) - 1, keys);
	}
}

/* Returns a text, which may be written as {"env": NAME}; or NULL if the key is absent. */
static const char *
optional_text(json_object *object, const char *key, const char *place)
{
	json_object *value = member(object, key);
	const char *variable = text_of(value, "env");
	const char *text = variable != NULL ? getenv(variable) : json_object_get_string(value);

	if (value == NULL)
		return NULL;
	if (variable == NULL && !json_object_is_type(value, json_type_string))
		fail("%s: \"%s\" must be a text, or {\"env\": NAME}", place, key);
	if (variable != NULL && (text == NULL || *text == '\0'))
		fail("%s: \"%s\" needs the variable %s, which is not set", place, key, variable);
	return text;
}

static const char *
required_text(json_object *object, const char *key, const char *place)
{
	const char *text = optional_text(object, key, place);

	if (text == NULL || *text == '\0')
		fail("%s needs \"%s\"", place, key);
	return text;
}

/* Returns a list of texts, of which one alone needs no brackets; or NULL if the key is absent. */
static json_object *
optional_list(json_object *object, const char *key, const char *place)
{
	json_object *value = member(object, key);
	json_object *list = value;
	size_t texts = 0;

	if (value == NULL)
		return NULL;
	if (json_object_is_type(value, json_type_string))
		add_shared(list = json_object_new_array(), value);
	foreach_item(item, list)
		texts += json_object_is_type(item, json_type_string);
	if (texts == 0 || texts < length_of(list))
		fail("%s: \"%s\" must be a text, or a list of at least one", place, key);
	return list;
}

static json_object *
read_filter(json_object *object, const char *place)
{
	static const char *const lists[] = {"subjects", "events", "owners"};
	json_object *filter = json_object_new_object();
	const char *impact = optional_text(object, "impact", place);

	for (size_t i = 0; i < lengthof(lists); i++)
		put(filter, lists[i], optional_list(object, lists[i], place));
	foreach_item(event, member(filter, "events"))
	{
		if (!is_listed(json_object_get_string(event), events))
			fail("%s has the unknown event \"%s\"; the events are%.*s", place,
				 json_object_get_string(event), (int) strlen(events) - 1, events);
	}
	if (impact != NULL && impact_rank(impact) == 0)
		fail("%s: \"impact\" must be informational, compatible, conditionally_compatible, unknown "
			 "or breaking",
			 place);
	put_text(filter, "impact", impact != NULL ? impact_words[impact_rank(impact) - 1] : NULL);
	return filter;
}

static void
read_url(Route *route, json_object *object, const char *place)
{
	const char *key = kinds[route->kind].name;
	CURLU *url = curl_url();
	char *scheme = NULL;
	char *host = NULL;

	route->url = required_text(object, key, place);
	if (curl_url_set(url, CURLUPART_URL, route->url, 0) != CURLUE_OK ||
		curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) != CURLUE_OK ||
		curl_url_get(url, CURLUPART_HOST, &host, 0) != CURLUE_OK ||
		!is_listed(scheme, kinds[route->kind].schemes))
		fail("%s: \"%s\" must be a URL that starts with %s", place, key,
			 route->kind == ROUTE_EMAIL ? "smtp:// or smtps://" : "https:// or http://");
	route->is_loopback = is_listed(host, " localhost 127.0.0.1 [::1] ");
	curl_free(scheme);
	curl_free(host);
	curl_url_cleanup(url);
}

/* The secret has the form of Standard Webhooks, so that their libraries can verify with it. */
static void
read_secret(Route *route, json_object *object, const char *place)
{
	const char *text = required_text(object, "secret", place);
	size_t length;

	if (strncmp(text, SECRET_PREFIX, strlen(SECRET_PREFIX)) == 0)
		text += strlen(SECRET_PREFIX);
	length = strlen(text);
	if (length <= sizeof(route->secret) / 3 * 4)
		route->secret_length =
			EVP_DecodeBlock(route->secret, (const unsigned char *) text, (int) length);
	route->secret_length -= (int) (length - strcspn(text, "="));
	if (route->secret_length < MIN_SECRET_BYTES || route->secret_length > MAX_SECRET_BYTES)
		fail("%s: \"secret\" must be " SECRET_PREFIX " and then %d to %d bytes in base64", place,
			 MIN_SECRET_BYTES, MAX_SECRET_BYTES);
}

static void
check_address(const char *address, const char *place)
{
	bool is_plain = strchr(address, '@') != NULL;

	for (const char *c = address; *c != '\0'; c++)
		is_plain &= *c > ' ' && *c <= '~' && strchr("<>,;\"", *c) == NULL;
	if (!is_plain)
		fail("%s: \"%s\" is no plain address, such as data@example.com", place, address);
}

static void
read_addresses(Route *route, json_object *object, const char *place)
{
	check_address(route->from = required_text(object, "from", place), place);
	if ((route->to = optional_list(object, "to", place)) == NULL)
		fail("%s needs \"to\"", place);
	foreach_item(address, route->to)
		check_address(json_object_get_string(address), place);
}

static Route
read_route(json_object *object, const char *place)
{
	Route route = {.kind = ROUTE_WEBHOOK};

	while (member(object, kinds[route.kind].name) == NULL)
	{
		if (++route.kind == lengthof(kinds))
			fail("%s must be an object with \"webhook\", \"slack\" or \"smtp\"", place);
	}
	check_keys(object, kinds[route.kind].keys, place);
	route.name = required_text(object, "name", place);
	route.login = optional_text(object, "login", place);
	route.ca_file = optional_text(object, "ca_file", place);
	route.filter = read_filter(object, place);
	read_url(&route, object, place);
	if (route.kind == ROUTE_WEBHOOK)
		read_secret(&route, object, place);
	if (route.kind == ROUTE_EMAIL)
		read_addresses(&route, object, place);
	return route;
}

/* A strict parser refuses what follows the first value, which might be a misplaced route. */
static json_object *
read_json_file(const char *path)
{
	char *text = read_text_file(path);
	json_tokener *tokener = json_tokener_new();
	json_object *value;
	int line = 1;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	value = json_tokener_parse_ex(tokener, text, (int) strlen(text) + 1);
	for (size_t i = 0; i < json_tokener_get_parse_end(tokener) && text[i] != '\0'; i++)
		line += text[i] == '\n';
	if (json_tokener_get_error(tokener) != json_tokener_success)
		fail("\"%s\" is not JSON at line %d: %s", path, line,
			 json_tokener_error_desc(json_tokener_get_error(tokener)));
	json_tokener_free(tokener);
	free(text);
	return value;
}

/* Returns the routes of a file, which last as long as the command. */
Routes
read_routes(const char *path)
{
	json_object *root = read_json_file(path);
	json_object *list = member(root, "routes");
	char *file = psprintf("\"%s\"", path);
	Routes routes = {pg_malloc0((length_of(list) + 1) * sizeof(Route))};

	if (length_of(list) == 0 || length_of(list) > MAX_ROUTES)
		fail("%s must be an object with a list of 1 to %d \"routes\"", file, MAX_ROUTES);
	check_keys(root, " routes state ", file);
	if ((routes.state_file = optional_text(root, "state", file)) == NULL)
		routes.state_file = psprintf("%s.state", path);
	for (; routes.count < (int) length_of(list); routes.count++)
	{
		char *place = psprintf("route %d of %s", routes.count + 1, file);
		Route *route = &routes.items[routes.count];

		*route = read_route(item_at(list, routes.count), place);
		for (const Route *earlier = routes.items; earlier < route; earlier++)
		{
			if (same_text(earlier->name, route->name))
				fail("%s has the name \"%s\" of an earlier one", place, route->name);
		}
		free(place);
	}
	free(file);
	return routes;
}
