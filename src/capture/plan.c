/* From touched objects to the subjects that have to be looked at. */
#include "postgres.h"

#include "access/xlog.h"
#include "server/subtransaction.h"
#include "capture/notes.h"
#include "capture/plan.h"
#include "catalog/pg_type.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "store/installation.h"
#include "store/locks.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

static void touch_relation(Oid relid, void *context);

EtlPlan *
etl_plan_create(bool dry)
{
	EtlPlan *plan = palloc(sizeof(EtlPlan));

	*plan = (EtlPlan){.settings = etl_settings(),
					  .policy = etl_policy_in_force(),
					  .dry = dry,
					  .touches = etl_id_map_create(),
					  .dependents = etl_dependents_begin(touch_relation, plan),
					  .by_subject = etl_map_create(4)};
	return plan;
}

Snapshot
etl_plan_before(EtlPlan *plan)
{
	if (plan->before == NULL)
		plan->before = etl_snapshot_before_transaction();
	return plan->before;
}

void
etl_plan_end(EtlPlan *plan)
{
	UnregisterSnapshot(plan->before);
	plan->before = NULL;
}

EtlAccount
etl_account(EtlCause cause, Oid role)
{
	EtlActor *actor = palloc(sizeof(EtlActor));

	*actor = etl_actor(role);
	return (EtlAccount){cause, actor};
}

EtlAccount
etl_survey_account(void)
{
	return etl_account(ETL_CAUSE_SURVEY, GetUserId());
}

EtlTarget *
etl_plan_target(EtlPlan *plan, const char *subject)
{
	return etl_map_get(plan->by_subject, subject);
}

EtlTarget *
etl_plan_add_subject(EtlPlan *plan, const char *subject, EtlAccount account)
{
	EtlTarget *target = etl_plan_target(plan, subject);

	if (target == NULL && !etl_subject_is_uri(subject) &&
		etl_name_is_watched(plan->settings, subject))
	{
		*etl_map_slot(plan->by_subject, subject) = target = palloc0(sizeof(EtlTarget));
		target->subject = subject;
		plan->targets = lappend(plan->targets, target);
	}
	if (target != NULL && account.cause >= target->account.cause)
		target->account = account;
	return target;
}

const EtlVersion *
etl_plan_head(EtlPlan *plan, const char *subject)
{
	EtlTarget *target = etl_plan_target(plan, subject);
	const EtlVersion *head = etl_version_latest(subject);

	if (target != NULL && target->prepared != NULL &&
		(head == NULL || head->version < target->prepared->version))
		return target->prepared;
	return head;
}

const EtlTouch *
etl_plan_touch(const EtlPlan *plan, Oid relid)
{
	return etl_id_map_get(plan->touches, relid);
}

static EtlTouch *
enter_touch(EtlPlan *plan, Oid relid)
{
	void **slot = etl_id_map_slot(plan->touches, relid);

	if (*slot == NULL)
	{
		*slot = MemoryContextAllocZero(GetMemoryChunkContext(plan), sizeof(EtlTouch));
		((EtlTouch *) *slot)->relid = relid;
	}
	return *slot;
}

static bool
can_be_subject(const EtlRelation *relation)
{
	return relation != NULL && etl_relation_kind_has_shape(relation->kind) &&
		   relation->persistence != RELPERSISTENCE_TEMP;
}

/* Enters the name that a relation has, and the one that it had if that is another. */
static void
touch_relation(Oid relid, void *context)
{
	EtlPlan *plan = context;
	EtlTouch *touch = enter_touch(plan, relid);
	const EtlRelation *now;
	const EtlRelation *before;
	EtlTarget *target;

	if (touch->located && touch->account.cause >= plan->account.cause)
		return;
	touch->located = true;
	touch->account = plan->account;
	now = etl_relation_describe(relid, NULL);
	if (now != NULL && !can_be_subject(now))
		return;
	if (now != NULL && (target = etl_plan_add_subject(plan, now->subject, plan->account)) != NULL)
		target->holder = relid;
	if (plan->account.cause != ETL_CAUSE_TRANSACTION ||
		(now != NULL && !plan->renames && !touch->detached && !touch->created))
		return;

	before = etl_relation_describe(relid, etl_plan_before(plan));
	if (!can_be_subject(before))
		before = NULL;
	etl_plan_follow_partition(plan, touch, before, now);
	if (before == NULL || (now != NULL && strcmp(before->subject, now->subject) == 0))
		return;
	touch->old_subject = before->subject;
	touch->old_owner = before->owner;
	touch->is_view = before->kind == RELKIND_VIEW || before->kind == RELKIND_MATVIEW;
	if ((target = etl_plan_add_subject(plan, before->subject, plan->account)) != NULL)
		target->left = touch;
}

void
etl_plan_add_object(EtlPlan *plan, Oid class, Oid object, EtlReach reach, EtlAccount account)
{
	plan->account = account;
	etl_dependents_visit(plan->dependents, class, object, reach);
}

static void
absorb_note(EtlPlan *plan, const EtlNote *note)
{
	EtlTouch *touch;

	plan->refusable |= note->refusable;
	plan->renames |= note->renames;
	if (note->class != RelationRelationId)
		return;
	touch = enter_touch(plan, note->object);
	touch->with_scratch |= note->with_scratch;
	touch->detached |= note->detached;
	touch->created |= note->created;
	if (note->rewritten != InvalidAttrNumber)
		touch->rewritten = list_append_unique_int(touch->rewritten, note->rewritten);
}

void
etl_plan_absorb_notes(EtlPlan *plan)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
		absorb_note(plan, &notes[i]);
}

/* Backwards, so that a subject is put down to the last statement that reached it. */
void
etl_plan_add_notes(EtlPlan *plan)
{
	int count;
	const EtlNote *notes = etl_notes(&count);
	EtlAccount account = {0};

	etl_plan_absorb_notes(plan);
	for (int i = count - 1; i >= 0; i--)
	{
		CHECK_FOR_INTERRUPTS();
		if (account.actor == NULL || account.actor->role.oid != notes[i].role)
			account = etl_account(ETL_CAUSE_TRANSACTION, notes[i].role);
		etl_plan_add_object(plan, notes[i].class, notes[i].object, etl_note_reach(&notes[i]),
							account);
	}
	if (etl_session_has_temporary_schema())
		etl_plan_add_temporary_dependents(plan);
}

bool
etl_notes_matter(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);

	for (int i = 0; i < count; i++)
	{
		ObjectAddress whole = etl_whole_of(notes[i].class, notes[i].object);
		const EtlRelation *relation;

		if (notes[i].dropped || (OidIsValid(whole.classId) && whole.classId != RelationRelationId))
			return true;
		relation = etl_relation_describe(whole.objectId, NULL);
		if (relation != NULL && relation->persistence != RELPERSISTENCE_TEMP &&
			relation->relid >= FirstNormalObjectId && relation->kind != RELKIND_TOASTVALUE &&
			relation->namespace != etl_store_namespace())
			return true;
	}
	return false;
}

void
etl_plan_add_all(EtlPlan *plan, const List *patterns)
{
	EtlScan scan = etl_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	EtlAccount account = etl_survey_account();
	List *subjects = etl_recorded_subjects();
	Form_pg_class row;
	ListCell *cell;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		const char *schema;

		if (row->oid >= FirstNormalObjectId && etl_relation_kind_has_shape(row->relkind) &&
			!row->relispartition && row->relpersistence != RELPERSISTENCE_TEMP &&
			(schema = get_namespace_name(row->relnamespace)) != NULL)
			subjects = lappend(subjects, etl_subject_name(schema, NameStr(row->relname)));
	}
	foreach(cell, subjects)
	{
		if (etl_any_pattern_matches(patterns, etl_subject_unquoted(lfirst(cell))))
			etl_plan_add_subject(plan, lfirst(cell), account);
	}
}

typedef struct Drafting
{
	EtlPlan *plan;
	EtlTarget *target;
	EtlDraft *draft;
} Drafting;

static void
draft_target(void *argument)
{
	Drafting *drafting = argument;
	bool locks = drafting->plan->dry && !RecoveryInProgress();

	if (locks)
		etl_lock_capture(drafting->plan->careful);
	drafting->draft = etl_draft_subject(drafting->plan, drafting->target);
	if (drafting->draft != NULL)
		etl_judge(drafting->draft, drafting->plan->policy);
	if (locks)
		etl_unlock_capture();
}

static int
compare_targets(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlTarget *) lfirst(a))->subject, ((EtlTarget *) lfirst(b))->subject);
}

void
etl_plan_draft(EtlPlan *plan)
{
	ListCell *cell;

	list_sort(plan->targets, compare_targets);
	/* A snapshot has to be released by the subtransaction that took it. */
	if (plan->careful)
		etl_plan_before(plan);
	foreach(cell, plan->targets)
	{
		Drafting drafting = {plan, lfirst(cell)};
		const ErrorData *error = NULL;

		CHECK_FOR_INTERRUPTS();
		if (plan->careful)
			error = etl_try_subtransaction(draft_target, &drafting);
		else
			draft_target(&drafting);
		if (error != NULL && error->sqlerrcode == ERRCODE_ETL_BUSY)
			drafting.target->busy = true;
		else if (error != NULL)
			drafting.target->failure = error->message;
		else if (drafting.draft != NULL)
			plan->drafts = lappend(plan->drafts, drafting.draft);
	}
	etl_plan_end(plan);
}
