/* Storing and finding releases, and the steps that have passed. */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "store/installation.h"
#include "store/releases.h"
#include "store/signing.h"
#include "utils/timestamp.h"

static EtlCache presence_cache;

/* Signs, stores and audits a submission of a release. */
void
etl_release_store(const char *request, const List *steps)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, steps)
	{
		const EtlReleaseStep *step = lfirst(cell);
		EtlRecord *record = etl_record_create("release_log");

		CHECK_FOR_INTERRUPTS();
		etl_set_number(record, "recorded_at", now);
		etl_set_text(record, "request", request);
		etl_set_number(record, "step", step->number);
		etl_set_text(record, "subject", step->subject);
		etl_set_text(record, "before", etl_hash_text(&step->before));
		etl_set_text(record, "after", etl_hash_text(&step->after));
		etl_set_bytes(record, "changes", etl_changes_bytes(step->changes));
		etl_set_texts(record, "consumers", step->consumers);
		etl_evidence_append(record);
	}
	etl_store_changed();
	etl_audit("submit", NULL, 0, request, NULL);
}

static EtlReleaseStep *
read_step(EtlRecord *record)
{
	EtlReleaseStep *step = palloc(sizeof(EtlReleaseStep));

	step->number = (int32) etl_number_of(record, "step");
	step->subject = etl_text_of(record, "subject");
	if (!etl_hash_from_text(etl_text_of(record, "before"), &step->before) ||
		!etl_hash_from_text(etl_text_of(record, "after"), &step->after))
		etl_report_damage("A step of a release has no digest.");
	step->changes = etl_changes_decode(etl_bytes_in(record, "changes"));
	step->consumers = etl_texts_of(record, "consumers");
	return step;
}

static int
compare_steps(const ListCell *a, const ListCell *b)
{
	return ((EtlReleaseStep *) lfirst(a))->number - ((EtlReleaseStep *) lfirst(b))->number;
}

/* Returns the steps of a release's latest submission, in order; NIL if it had none here. */
List *
etl_release_steps(const char *request)
{
	EtlCursor *cursor = etl_cursor("release_log_request");
	TimestampTz latest = DT_NOBEGIN;
	List *steps = NIL;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, request);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		TimestampTz time = etl_number_of(record, "recorded_at");

		if (time > latest)
			steps = NIL;
		latest = Max(latest, time);
		if (time == latest)
			steps = lappend(steps, read_step(record));
	}
	list_sort(steps, compare_steps);
	return steps;
}

static void *
find_any_release(void)
{
	return etl_cursor_finds(etl_cursor("release_log_start")) ? &presence_cache : NULL;
}

/* Returns whether any release was submitted.  Each commit asks, so the answer is cached. */
bool
etl_releases_exist(void)
{
	return etl_cached(&presence_cache, find_any_release) != NULL;
}

/* Returns the ids of the releases that have a step from this state of a subject. */
List *
etl_releases_starting_at(const char *subject, const EtlHash *digest)
{
	EtlCursor *cursor = etl_cursor("release_log_start");
	List *requests = NIL;
	EtlRecord *record;

	etl_where_text(cursor, subject);
	etl_where_text(cursor, etl_hash_text(digest));
	while ((record = etl_cursor_next(cursor)) != NULL)
		requests = etl_append_text(requests, etl_text_of(record, "request"));
	return etl_distinct(requests);
}

/* Returns how far an approval has taken each subject, for etl_step_is_used(). */
EtlMap *
etl_release_progress(int64 approval)
{
	EtlCursor *cursor = etl_cursor("release_use_log_approval");
	EtlMap *progress = etl_map_create(8);
	EtlRecord *record;

	etl_where_number(cursor, BTEqualStrategyNumber, approval);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		void **last = etl_map_slot(progress, etl_text_of(record, "subject"));

		if (*last == NULL)
			*last = palloc0(sizeof(int64));
		*(int64 *) *last = Max(*(int64 *) *last, etl_number_of(record, "step"));
	}
	return progress;
}

/* Returns whether this step, or a later one of its subject, has passed. */
bool
etl_step_is_used(EtlMap *progress, const EtlReleaseStep *step)
{
	const int64 *last = etl_map_get(progress, step->subject);

	return last != NULL && *last >= step->number;
}

/* Records that a subject's steps up to "last" have passed.  The caller has claimed the approval. */
void
etl_release_use(int64 approval, const EtlReleaseStep *last)
{
	EtlRecord *record = etl_record_create("release_use_log");

	etl_set_number(record, "approval", approval);
	etl_set_text(record, "subject", last->subject);
	etl_set_number(record, "step", last->number);
	etl_evidence_append(record);
}
