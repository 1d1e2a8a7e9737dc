/* Findings, and what they mean for the exit status. */
#include "postgres_fe.h"

#include "client/findings.h"
#include "client/options.h"

/* Returns a finding's member "fails" or, without one, whether its impact is --fail-on or worse. */
bool
finding_fails(json_object *finding)
{
	if (member(finding, "fails") != NULL)
		return is_true(finding, "fails");
	return impact_rank(text_of(finding, "impact")) >= options.fail_on;
}

/* Returns EXIT_DRIFT if any of the findings fails, and otherwise EXIT_CLEAR. */
int
status_of(json_object *findings)
{
	foreach_item(finding, findings)
	{
		if (finding_fails(finding))
			return EXIT_DRIFT;
	}
	return EXIT_CLEAR;
}

/* Appends a finding that is not a change, and returns it. */
json_object *
add_problem(json_object *findings, const char *kind, const char *subject, const char *message,
			bool fails)
{
	json_object *finding = add_object(findings);

	put_text(finding, "kind", kind);
	put_text(finding, "subject", subject);
	put_text(finding, "message", message);
	put(finding, "fails", json_object_new_boolean(fails));
	return finding;
}
