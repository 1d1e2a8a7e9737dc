/* One local subject: what it is now, and how that differs from its latest version. */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/plan.h"
#include "diff/diff.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* Kept between transactions, and enough for a usual table. */
#define SCRATCH_BYTES ((Size) 64 * 1024)

static MemoryContext scratch;

typedef struct Comparison
{
	EtlPlan *plan;
	const EtlTarget *target;
	const EtlVersion *head;
	const EtlRelation *relation; /* what has the name, even if that is no subject */
	EtlObservation *observation;
	List *changes;
	const char *link;
	bool joins_its_root;
} Comparison;

/* Whether the relation had this name when the transaction began. */
static bool
kept_its_name(EtlPlan *plan, const EtlRelation *relation)
{
	const EtlRelation *before = etl_relation_describe(relation->relid, etl_plan_before(plan));

	return before != NULL && strcmp(before->subject, relation->subject) == 0;
}

static void
count_rewrites(EtlShape *shape, const EtlTouch *touch)
{
	ListCell *cell;

	foreach(cell, touch != NULL && touch->rewritten != NIL ? shape->root.children : NIL)
	{
		EtlField *column = lfirst(cell);

		column->rewrites = list_member_int(touch->rewritten, (int) column->source_id);
	}
}

/*
 * Whether an old definition that reads differently can be put down to this
 * transaction's renames, and not to a change that is yet to be recorded.
 */
static bool
renames_explain(EtlPlan *plan, const EtlRelation *relation)
{
	const EtlTarget *target = plan->renames ? etl_plan_target(plan, relation->subject) : NULL;

	return plan->renames && plan->markers == NIL &&
		   (target == NULL || target->account.cause == ETL_CAUSE_TRANSACTION);
}

EtlObservation *
etl_observe_in_history(EtlPlan *plan, const EtlRelation *relation, EtlObservation *previous,
					   bool may_wait)
{
	EtlShape *shape = etl_inspect_shape(relation, may_wait);
	EtlShape *recorded = previous != NULL ? etl_observation_shape(previous) : NULL;

	/* After a restore or a rebuild in the same shape, the recorded ids are another relation's. */
	if (recorded != NULL && recorded->source_scope != shape->source_scope &&
		kept_its_name(plan, relation))
		etl_rebind_fields(recorded, shape, etl_plan_before(plan));
	if (recorded != NULL && recorded->source_scope == shape->source_scope &&
		renames_explain(plan, relation))
		etl_rebind_expressions(recorded, shape);
	count_rewrites(shape, etl_plan_touch(plan, relation->relid));
	etl_continue_history(recorded, shape);
	return etl_observe_relation(relation, shape);
}

static bool
is_subject(const EtlPlan *plan, const EtlRelation *relation, const EtlVersion *head)
{
	return relation != NULL && !relation->is_partition && etl_relation_is_users(relation) &&
		   etl_name_is_watched(plan->settings, relation->subject) &&
		   (etl_version_is_present(head) || !etl_is_former_partition(plan, relation->subject));
}

/* What became of the relation that the latest version describes; NULL if it is gone. */
static const EtlRelation *
former_holder(const Comparison *c, EtlObservation *previous)
{
	const EtlTouch *left = c->target->left;

	return etl_relation_describe(
		left != NULL ? left->relid
					 : etl_relation_of_scope(etl_observation_shape(previous)->source_scope),
		NULL);
}

/* The new name starts a history of its own, so an approver has to learn here what else broke. */
static void
add_losses(const Comparison *c, EtlChange *rename, const EtlRelation *moved,
		   EtlObservation *previous)
{
	EtlShape *recorded = etl_observation_shape(previous);
	EtlShape *shape = etl_inspect_shape(moved, false);
	List *lost = NIL;
	List *broken = NIL;
	List *notes = NIL;
	ListCell *cell;

	if (recorded->source_scope != shape->source_scope)
		etl_rebind_fields(recorded, shape, etl_plan_before(c->plan));
	count_rewrites(shape, etl_plan_touch(c->plan, moved->relid));
	etl_continue_history(recorded, shape);
	foreach(cell, etl_diff_shapes(recorded, shape))
	{
		const EtlChange *change = lfirst(cell);

		if (change->risks & ETL_RISK_DATA_DESTRUCTIVE)
			lost = lappend(lost, etl_change_summary(change));
		else if (change->impact >= ETL_UNKNOWN_IMPACT)
			broken = lappend(broken, etl_change_summary(change));
		rename->risks |= change->risks;
	}
	if (lost != NIL)
		notes = lappend(notes, psprintf("It also lost values: %s.", etl_join(lost, "; ")));
	if (broken != NIL)
		notes = lappend(notes, psprintf("It also changed: %s.", etl_join(broken, "; ")));
	if (notes != NIL)
		rename->note = etl_join(notes, " ");
}

static EtlChange *
departure(Comparison *c)
{
	EtlObservation *previous = etl_version_observation(c->head);
	const EtlRelation *moved = c->relation != NULL ? c->relation : former_holder(c, previous);
	EtlChange *change = etl_subject_change(ETL_SUBJECT_REMOVED, NULL, NULL);

	if (moved == NULL)
		return change;
	if (moved->is_partition)
	{
		const char *root = etl_root_of(moved)->subject;

		c->joins_its_root = etl_was_made_for_root(c->head, etl_plan_head(c->plan, root));
		change->note = psprintf("It became a partition of %s.", root);
	}
	else if (moved == c->relation)
		change->note = "What has this name now is not a table or view that can be watched.";
	else if (!is_subject(c->plan, moved, etl_plan_head(c->plan, moved->subject)))
		change->note = psprintf("It was renamed to %s, which is not watched.", moved->subject);
	else
	{
		change = etl_subject_change(ETL_SUBJECT_RENAMED, c->head->subject, moved->subject);
		add_losses(c, change, moved, previous);
		c->link = moved->subject;
	}
	return change;
}

static List *
arrival(Comparison *c)
{
	EtlChange *added = etl_subject_change(ETL_SUBJECT_ADDED, NULL, NULL);
	const EtlTouch *touch = etl_plan_touch(c->plan, c->relation->relid);
	EtlObservation *last = NULL;

	c->observation = etl_observe_in_history(c->plan, c->relation, NULL, false);
	if (touch != NULL && touch->old_subject != NULL &&
		etl_plan_target(c->plan, touch->old_subject) != NULL)
	{
		c->link = touch->old_subject;
		added->note = psprintf("It was renamed from %s.", c->link);
	}
	if (c->head != NULL)
		last = etl_version_observation(etl_version_get(c->head->subject, c->head->version - 1));
	if (last == NULL)
		return list_make1(added);

	/* Its ids start anew, and say nothing about the old ones even if the relation is the same. */
	if (etl_observation_shape(last)->source_scope == c->observation->shape->source_scope)
		last->shape->source_scope = last->shape->history_scope = 0;
	else if (last->shape->history_scope == c->observation->shape->history_scope)
		last->shape->history_scope = 0;
	return lcons(added, etl_diff(last, c->observation)->changes);
}

/* A subject that this transaction only altered is one still, which saves asking. */
static bool
stays_a_subject(const Comparison *c)
{
	const EtlTouch *touch =
		c->relation != NULL ? etl_plan_touch(c->plan, c->relation->relid) : NULL;

	return touch != NULL && !touch->created && !c->plan->renames && !c->relation->is_partition &&
		   c->target->account.cause == ETL_CAUSE_TRANSACTION && etl_version_is_present(c->head) &&
		   etl_relation_kind_has_shape(c->relation->kind);
}

/*
 * dbt renames a table to a scratch name just before it drops it.  The views over
 * it read differently for that moment, which would be news twice in every run.
 */
static bool
only_follows_scratch(const Comparison *c)
{
	const EtlExpression *query = c->observation->shape->query;
	ListCell *cell;

	if (query == NULL || !query->predates_transaction || list_length(c->changes) != 1 ||
		((EtlChange *) linitial(c->changes))->kind != ETL_DEFINITION_CHANGED)
		return false;
	foreach(cell, etl_relations_in_query(c->relation->relid))
	{
		const EtlRelation *read = etl_relation_describe(lfirst_oid(cell), NULL);

		if (read != NULL && etl_name_is_scratch(etl_subject_unquoted(read->subject)))
			return true;
	}
	return false;
}

/* After DDL, a search by name would have to read the catalog again. */
static const EtlRelation *
holder_of(const EtlTarget *target)
{
	const EtlRelation *known =
		OidIsValid(target->holder) ? etl_relation_describe(target->holder, NULL) : NULL;

	if (known != NULL && strcmp(known->subject, target->subject) == 0)
		return known;
	return etl_relation_named(target->subject);
}

static void
compare(Comparison *c)
{
	bool was_present = etl_version_is_present(c->head);
	EtlObservation *previous;

	c->relation = holder_of(c->target);
	if (!stays_a_subject(c) && !is_subject(c->plan, c->relation, c->head))
		c->changes = was_present ? list_make1(departure(c)) : NIL;
	else if (!was_present)
		c->changes = arrival(c);
	else
	{
		previous = etl_version_observation(c->head);
		c->observation = etl_observe_in_history(c->plan, c->relation, previous, false);
		c->changes = etl_diff(previous, c->observation)->changes;
		if (only_follows_scratch(c))
			c->changes = NIL;
	}
	if (c->target->needs_temporary && c->observation != NULL)
		c->changes = lappend(c->changes, etl_temporary_dependence());
}

/* It keeps compact copies, so that a transaction can draft a great many. */
EtlDraft *
etl_draft_create(const char *subject, const EtlVersion *head, EtlObservation *observation,
				 const List *changes, EtlMode mode, const EtlActor *actor)
{
	EtlDraft *draft = palloc0(sizeof(EtlDraft));
	EtlVersion *version = &draft->version;

	draft->head = head;
	*version = (EtlVersion){.subject = subject,
							.version = head != NULL ? head->version + 1 : 1,
							.recorded_at = Max(GetCurrentTimestamp(), head ? head->recorded_at : 0),
							.lsn = RecoveryInProgress() ? InvalidXLogRecPtr : GetXLogInsertRecPtr(),
							.actor = *actor,
							.owner = head != NULL ? head->owner : actor->role,
							.mode = mode,
							.environment = etl_settings()->environment,
							.impact = etl_overall_impact_of(changes)};
	if (head != NULL)
		version->prior = head->fingerprint;
	if (observation != NULL)
	{
		draft->observation = palloc(sizeof(EtlObservation));
		*draft->observation =
			(EtlObservation){subject,
							 version->fingerprint = observation->fingerprint,
							 version->digest = observation->digest,
							 version->provenance = etl_bytes_copy(observation->provenance),
							 version->identity = etl_bytes_copy(observation->identity),
							 etl_bytes_copy(observation->content)};
	}
	if (changes != NIL)
	{
		StringInfoData encoded;

		initStringInfo(&encoded);
		etl_changes_encode(&encoded, changes);
		version->changes = etl_bytes_copy(etl_bytes_of(&encoded));
		pfree(encoded.data);
	}
	draft->changes = etl_version_changes(version);
	return draft;
}

static EtlDraft *
create_local_draft(const Comparison *c)
{
	const EtlVersion *head = c->head;
	const EtlTarget *target = c->target;
	EtlCause cause = target->account.cause;
	bool is_baseline = c->plan->baseline && cause == ETL_CAUSE_SURVEY && head == NULL;
	EtlMode mode = cause != ETL_CAUSE_SURVEY ? ETL_MODE_DDL : ETL_MODE_MONITOR;
	EtlDraft *draft =
		etl_draft_create(target->subject, head, c->observation, is_baseline ? NIL : c->changes,
						 is_baseline ? ETL_MODE_BASELINE : mode, target->account.actor);

	draft->cause = cause;
	draft->joins_its_root = c->joins_its_root;
	draft->refusable = cause == ETL_CAUSE_TRANSACTION && c->plan->refusable;
	draft->with_scratch =
		target->left != NULL && target->left->with_scratch && target->left->is_view;
	draft->version.approval = target->account.approval;
	draft->version.link = c->link != NULL ? pstrdup(c->link) : NULL;
	if (c->observation != NULL)
		draft->version.owner = etl_role(c->relation->owner);
	else if (target->left != NULL)
		draft->version.owner = etl_role(target->left->old_owner);
	return draft;
}

EtlDraft *
etl_draft_subject(EtlPlan *plan, EtlTarget *target)
{
	MemoryContext outer = CurrentMemoryContext;
	Comparison c = {.plan = plan, .target = target, .head = etl_plan_head(plan, target->subject)};
	EtlDraft *draft = NULL;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "etlantic draft", SCRATCH_BYTES,
										SCRATCH_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	MemoryContextReset(scratch);
	MemoryContextSwitchTo(scratch);
	compare(&c);
	MemoryContextSwitchTo(outer);
	if (c.changes != NIL)
		draft = create_local_draft(&c);
	else
		target->overdue = etl_grace_is_overdue(c.head);
	MemoryContextReset(scratch);
	return draft;
}
