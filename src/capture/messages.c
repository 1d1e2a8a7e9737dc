/* Changes as lines of a message. */
#include "postgres.h"

#include "capture/messages.h"
#include "model/kind_of_subject.h"
#include "server/call.h"

#define MAX_LINES 20

/*
 * The search for an earlier approved change stops at a version that is a multiple of this.  So a
 * change that is refused on both sides of such a version notifies twice.
 */
#define SEARCH_PERIOD 16

/* Returns the first few lines joined by the separator, and a count of the rest. */
char *
etl_clip_lines(const List *lines, const char *separator)
{
	List *shown = list_truncate(list_copy(lines), MAX_LINES);

	if (list_length(lines) > MAX_LINES)
		shown = lappend(shown, psprintf("and %d more", list_length(lines) - MAX_LINES));
	return etl_join(shown, separator);
}

/* Returns a quoted reference to a version.  A schema's bare name could be taken for a table's. */
const char *
etl_version_literal(const EtlVersion *version)
{
	bool is_shared;
	bool is_schema = etl_kind_by_name(version->subject, &is_shared) == ETL_SCHEMA_SUBJECT;

	return etl_literal(
		psprintf("%s%s@%d", is_schema ? "schema:" : "", version->subject, version->version));
}

/* Returns the notification of a change set, without its version and request. */
EtlNotification
etl_notification_of(const char *event, const EtlChangeSet *changes, EtlAction action)
{
	List *lines = NIL;
	ListCell *cell;

	foreach(cell, changes->changes)
		lines = lappend(lines, etl_change_summary(lfirst(cell)));
	return (EtlNotification){.event = event,
							 .subject = changes->subject,
							 .action = etl_actions.words[action],
							 .impact = etl_impact_word(etl_overall_impact_of(changes->changes)),
							 .message =
								 psprintf("%s: %s", changes->subject, etl_clip_lines(lines, "; ")),
							 .identity = etl_change_set_fingerprint(changes)};
}

/*
 * Makes the notification of a refused or approved change, which is or would be "version", differ
 * from those sent before the same change last passed on an approval.
 */
void
etl_set_repetition(EtlNotification *notification, int32 version)
{
	int32 last = version - 1;
	StringInfoData out;

	for (; last % SEARCH_PERIOD > 0; last--)
	{
		const EtlVersion *earlier = etl_version_get(notification->subject, last);
		EtlHash identity;

		/* What was pruned may have been the same change. */
		if (earlier == NULL)
			break;
		if (earlier->approval == 0)
			continue;
		identity = etl_change_set_fingerprint(etl_version_changes(earlier));
		if (memcmp(&identity, &notification->identity, sizeof(EtlHash)) == 0)
			break;
	}
	if (last <= 0)
		return;
	initStringInfo(&out);
	etl_put_string(&out, "approved");
	etl_put_hash(&out, &notification->identity);
	etl_put_uint(&out, last);
	notification->identity = etl_hash(etl_bytes_of(&out));
}
