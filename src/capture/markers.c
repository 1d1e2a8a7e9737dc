/*
 * Markers, and the versions of prepared transactions.
 *
 * A prepared transaction can stay open for days, so it cannot hold the capture
 * lock or extend a subject's chain.  It is judged like any other, and leaves its
 * versions in a side table.  They become visible with its changes, and the next
 * capture chains them before it looks at anything else.
 */
#include "postgres.h"

#include "capture/commit.h"
#include "capture/markers.h"
#include "capture/notes.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "store/signing.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

static EtlCache presence_cache;

static void *
find_any_marker(void)
{
	return etl_cursor_finds(etl_cursor("markers")) ? &presence_cache : NULL;
}

static EtlRecord *
begin_marker(const EtlActor *actor)
{
	EtlRecord *record = etl_record_create("markers");

	CacheInvalidateRelcache(record->table);
	etl_set_number(record, "recorded_at", GetCurrentTimestamp());
	etl_set_actor(record, actor);
	etl_set_text(record, "application", actor->application);
	return record;
}

static void
mark_subject(const char *subject, const EtlActor *actor, int64 approval, const char *failure)
{
	EtlRecord *record = begin_marker(actor);

	etl_set_text(record, "subject", subject);
	etl_set_optional_number(record, "approval", approval);
	etl_set_text(record, "failure", failure);
	etl_record_insert(record);
}

void
etl_mark_failure(const char *failure)
{
	EtlActor actor = etl_actor(GetUserId());

	mark_subject(NULL, &actor, 0, failure);
}

void
etl_mark_notification(const EtlNotification *notification)
{
	EtlActor actor = etl_actor(GetUserId());
	EtlRecord *record = begin_marker(&actor);
	StringInfoData out;

	initStringInfo(&out);
	etl_notification_encode(&out, notification);
	etl_set_bytes(record, "notification", etl_bytes_of(&out));
	etl_record_insert(record);
}

static void
mark_undrafted(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->targets)
	{
		const EtlTarget *target = lfirst(cell);

		/* What only a survey wanted is no work in hand: nothing says that it changed. */
		if ((target->busy || target->failure != NULL) &&
			(target->account.cause > ETL_CAUSE_SURVEY || plan->baseline))
			mark_subject(target->subject, target->account.actor, target->account.approval,
						 target->failure);
	}
}

void
etl_update_markers(const EtlPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->markers)
		etl_delete_at("markers", lfirst(cell));
	if (plan->markers != NIL)
		etl_store_changed();
	mark_undrafted(plan);
}

/* Until it commits, others can make tables that use what it changed. */
static void
mark_notes(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
	{
		EtlActor actor = etl_actor(notes[i].role);
		EtlRecord *record = begin_marker(&actor);

		etl_set_number(record, "class", notes[i].class);
		etl_set_number(record, "object", notes[i].object);
		etl_record_insert(record);
	}
}

void
etl_mark_prepared(const EtlPlan *plan)
{
	ListCell *cell;

	mark_notes();
	foreach(cell, plan->drafts)
	{
		const EtlDraft *draft = lfirst(cell);
		const EtlVersion *version = &draft->version;
		EtlRecord *record;

		if (draft->cause != ETL_CAUSE_TRANSACTION)
			continue;
		record = etl_record_create("prepared_versions");
		etl_version_fill(record, version);
		etl_record_insert(record);
		mark_subject(version->subject, &version->actor, version->approval, NULL);
	}
	mark_undrafted(plan);
}

static int
compare_versions(const ListCell *a, const ListCell *b)
{
	return ((EtlVersion *) lfirst(a))->version - ((EtlVersion *) lfirst(b))->version;
}

static List *
take_prepared_versions(const EtlPlan *plan)
{
	EtlCursor *cursor = etl_cursor("prepared_versions");
	List *versions = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		versions = lappend(versions, etl_version_read(record));
		if (!plan->dry)
			etl_cursor_delete(cursor);
	}
	list_sort(versions, compare_versions);
	return versions;
}

/*
 * Renaming a schema locks none of its tables.  So while a transaction is
 * prepared, others can record names that it never saw and that its commit ends.
 */
static void
add_vanished_subjects(EtlPlan *plan, EtlAccount account)
{
	ListCell *cell;

	foreach(cell, etl_recorded_subjects())
	{
		const char *subject = lfirst(cell);

		if (!OidIsValid(etl_relation_by_subject(subject)) &&
			etl_version_is_present(etl_version_latest(subject)))
			etl_plan_add_subject(plan, subject, account);
	}
}

/*
 * If another version came between, these changes are not relative to the head.
 * The subject's marker then has it compared afresh.
 */
static bool
chain_prepared_version(EtlPlan *plan, EtlVersion *version)
{
	const EtlVersion *head = etl_plan_head(plan, version->subject);
	EtlTarget *target = etl_plan_target(plan, version->subject);
	EtlDraft draft = {.version = *version, .head = head};

	if (version->version != (head != NULL ? head->version + 1 : 1))
		return false;
	if (target != NULL)
		target->account.approval = 0;
	plan->prepared = lappend(plan->prepared, version);
	if (!plan->dry)
	{
		draft.standing = etl_recorded_open_drift(head);
		etl_record_draft(&draft);
	}
	else if (target != NULL)
		target->prepared = version;
	return true;
}

/* Gives the author of one that was overtaken, if any was. */
static const EtlActor *
chain_prepared_versions(EtlPlan *plan, const List *versions)
{
	EtlMap *overtaken = etl_map_create(4);
	const EtlActor *author = NULL;
	ListCell *cell;

	foreach(cell, versions)
	{
		EtlVersion *version = lfirst(cell);
		const EtlVersion *head = etl_version_latest(version->subject);

		if (head != NULL && head->version >= version->version)
			*etl_map_slot(overtaken, version->subject) = version;
	}
	foreach(cell, versions)
	{
		EtlVersion *version = lfirst(cell);

		/* Half of a rename could record a name that no relation ever had. */
		if ((version->link != NULL && etl_map_get(overtaken, version->link) != NULL) ||
			!chain_prepared_version(plan, version))
			author = &version->actor;
	}
	return author;
}

static EtlAccount
account_of(EtlRecord *record)
{
	EtlActor *actor = palloc(sizeof(EtlActor));

	*actor = (EtlActor){etl_role_of(record, "actor"), etl_role_of(record, "actor_role"),
						etl_text_of(record, "application")};
	return (EtlAccount){ETL_CAUSE_MARKER, actor, etl_number_of(record, "approval")};
}

/* False if the marker is left for another plan. */
static bool
take_marker(EtlPlan *plan, EtlRecord *record, bool surveys_all)
{
	const char *subject = etl_text_of(record, "subject");
	EtlBytes notification = etl_bytes_in(record, "notification");

	if (!etl_is_null(record, "failure") && !surveys_all &&
		(subject == NULL || etl_plan_target(plan, subject) == NULL))
		return false;
	if (subject != NULL)
		etl_plan_add_subject(plan, subject, account_of(record));
	else if (!etl_is_null(record, "object"))
		etl_plan_add_object(plan, (Oid) etl_number_of(record, "class"),
							(Oid) etl_number_of(record, "object"), ETL_REACH_MENTIONS,
							account_of(record));
	else if (notification.data != NULL && !plan->dry)
	{
		EtlNotification news = etl_notification_decode(&notification);

		etl_notify_at_commit(&news);
	}
	return true;
}

void
etl_plan_add_markers(EtlPlan *plan, bool surveys_all)
{
	EtlCursor *cursor;
	EtlRecord *record;
	const EtlActor *overtaken = NULL;
	const EtlActor *author;
	bool wants_survey = false;

	AcceptInvalidationMessages();
	if (etl_cached(&presence_cache, find_any_marker) == NULL)
		return;
	cursor = etl_cursor("markers");
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		ItemPointer place;

		if (!take_marker(plan, record, surveys_all))
			continue;
		place = palloc(sizeof(ItemPointerData));
		*place = cursor->slot->tts_tid;
		plan->markers = lappend(plan->markers, place);
		wants_survey |= etl_is_null(record, "subject") && !etl_is_null(record, "failure");
		if (etl_number_of(record, "class") == NamespaceRelationId)
			overtaken = account_of(record).actor;
	}

	/* The failure may be later than the monitor's own look at everything. */
	if (wants_survey)
		etl_plan_add_all(plan, list_make1("*"));
	if (plan->markers != NIL &&
		(author = chain_prepared_versions(plan, take_prepared_versions(plan))) != NULL)
		overtaken = author;
	if (overtaken != NULL)
		add_vanished_subjects(plan, (EtlAccount){ETL_CAUSE_MARKER, overtaken});
}
