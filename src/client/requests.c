/* Requests: submitting a release, listing what waits, and approving. */
#include "postgres_fe.h"

#include "client/actions.h"
#include "client/call.h"
#include "client/database.h"
#include "client/files.h"
#include "client/options.h"
#include "client/page.h"
#include "client/terminal.h"

/* Writes a row of etlantic.requests, with its changes. */
static void
page_request(json_object *request)
{
	static const Column columns[] = {{"subject", STYLE_NAME},
									 {"impact", STYLE_WORD},
									 {"kind", STYLE_WORD, "change"},
									 {"path", STYLE_NAME, "field"},
									 {"before", STYLE_NAME},
									 {"after", STYLE_NAME},
									 {"risks"},
									 {NULL}};

	page_line("Request %s, a %s by %s: %s.", text_of(request, "request"),
			  has_text(request, "origin", "release") ? "release" : "refused transaction",
			  text_of(request, "requested_by"), text_of(request, "status"));
	page_table(member(request, "changes"), columns);
	foreach_item(consumer, member(request, "consumers"))
		page_line("It affects %s.", json_object_get_string(consumer));
}

static json_object *
find_request(const char *id)
{
	return item_at(CALL("requests", "request", id), 0);
}

/* Runs "requests": lists the refusals and releases whose approval has not been used. */
int
run_requests(void)
{
	json_object *requests = CALL("requests");

	if (page_begin("Requests", requests, NULL))
	{
		foreach_item(request, requests)
			page_request(request);
		if (length_of(requests) == 0)
			page_line("No requests.");
		page_end();
	}
	return EXIT_CLEAR;
}

/* Stores the release of a check's outcome in the connected database.  It must have one. */
void
submit_release(json_object *outcome)
{
	execute("SELECT @ext@.etl_schema_submit($1::pg_catalog.jsonb)",
			PARAMS(json_text(member(outcome, "steps"))));
	put(outcome, "submitted", json_object_new_boolean(true));
}

/* Runs "submit": stores the release in a check's JSON, and shows it as the approver will see it. */
int
run_submit(void)
{
	const char *path = options.operands[0];
	const char *text = read_text_file(path);
	json_object *outcome = parse_json(text, strlen(text));
	const char *id;
	json_object *request;

	if (length_of(member(outcome, "steps")) == 0)
		fail("\"%s\" has no release; give the output of check --format json", path);
	id = json_object_get_string(
		query("SELECT pg_catalog.to_json(etlantic.release_id($1::pg_catalog.jsonb))",
			  PARAMS(json_text(member(outcome, "steps")))));
	if (!has_text(outcome, "release", id))
		fail("the steps in \"%s\" are not those of the release that it names", path);
	submit_release(outcome);
	if (page_begin("Release", request = find_request(id), NULL))
	{
		page_request(request);
		page_line("To let it pass: etlantic schema approve %s", id);
		page_end();
	}
	return EXIT_CLEAR;
}

/* Runs "approve": approves a request, and says what it has and until when that may pass. */
int
run_approve(void)
{
	json_object *arguments = json_object_new_object();
	json_object *approval;
	json_object *request;

	put_text(arguments, "request", options.operands[0]);
	put_text(arguments, "expires", options.expires);
	put_text(arguments, "note", options.note);
	if (options.risks != NULL)
		put(arguments, "risks",
			query("SELECT pg_catalog.to_json(pg_catalog.regexp_split_to_array($1, ' *, *'))",
				  PARAMS(options.risks)));
	approval = call("approve", arguments);
	request = find_request(text_of(approval, "request"));
	if (request == NULL)
		complain("warning",
				 "this database has no refusal or release %s, so its changes cannot be shown",
				 text_of(approval, "request"));
	if (page_begin("Approval", approval, NULL))
	{
		if (request != NULL)
			page_request(request);
		page_line("Approval %s lets request %s commit once, until %s.", text_of(approval, "id"),
				  text_of(approval, "request"), text_of(approval, "expires_at"));
		page_end();
	}
	return EXIT_CLEAR;
}
