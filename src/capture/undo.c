/* Deciding whether refused drafts are an undo.  In doubt they are not. */
#include "postgres.h"

#include "capture/correction.h"
#include "capture/messages.h"
#include "capture/notes.h"
#include "capture/recent.h"
#include "capture/undo.h"
#include "common/string.h"
#include "contract/contract.h"
#include "inspect/catalog.h"
#include "capture/rows.h"
#include "lineage/impact.h"
#include "miscadmin.h"
#include "model/map.h"
#include "store/copied_tables.h"

/* How many versions of one subject an undo can take back. */
#define MAX_UNDONE_VERSIONS 100

/* Returns whether the draft's role made a version recently, under this policy and without help. */
static bool
may_be_undone(const EtlVersion *version, const EtlDraft *draft, const EtlPolicy *policy)
{
	return version != NULL && version->mode == ETL_MODE_DDL &&
		   version->actor.role.oid == draft->version.actor.role.oid &&
		   version->recorded_at > draft->version.recorded_at - policy->undo_within &&
		   etl_same_text(version->profile, policy->profile) &&
		   version->policy_revision == policy->revision && version->approval == 0 &&
		   !etl_action_refuses(version->action);
}

/* Returns the number of the first version that the draft takes back, or 0 if it is no return. */
static int32
first_undone(const EtlDraft *draft, const EtlPolicy *policy)
{
	const EtlVersion *version = draft->head;

	/* The digest does not tell whether partitions return to what they were. */
	if (!etl_version_is_present(version) || draft->version.partitions.length > 0)
		return 0;
	for (int i = 0; i < MAX_UNDONE_VERSIONS && may_be_undone(version, draft, policy); i++)
	{
		const EtlVersion *earlier = etl_version_get(version->subject, version->version - 1);

		if (!etl_version_is_present(earlier))
			return draft->observation == NULL && etl_version_is_creation(version) ? version->version
																				  : 0;
		if (etl_hash_equal(&earlier->digest, &draft->version.digest))
			return version->version;
		version = earlier;
	}
	return 0;
}

static bool
is_integer(const EtlValue *value)
{
	return value != NULL && value->type.kind == ETL_TYPE_INT;
}

/*
 * Returns whether a change surely loses no value.  What was dropped is not its matter: the notes
 * tell of that.  A conversion can round or cut a value, except between integers, where it fails.
 */
static bool
keeps_values(const EtlDraft *draft, const EtlChange *change)
{
	const EtlRelation *relation;

	switch (change->kind)
	{
		case ETL_SUBJECT_REMOVED:
			/* With a note, the object lives on under another name, or had rows. */
			return change->note == NULL;
		case ETL_FIELD_REMOVED:
		case ETL_ENUM_CHANGED:
			return true;
		case ETL_SUBJECT_RENAMED:
		case ETL_UNKNOWN_CHANGE:
			return false;
		default:
			break;
	}
	if (!etl_kind_is(change->kind, ETL_KIND_TYPE) && change->kind != ETL_FIELD_REPLACED)
		return (change->risks & ETL_RISK_DATA_DESTRUCTIVE) == 0;
	if (change->kind == ETL_TYPE_WIDENED ||
		(change->kind == ETL_TYPE_NARROWED && is_integer(change->before) &&
		 is_integer(change->after)))
		return true;
	relation = etl_relation_named(draft->version.subject);
	return relation != NULL && !etl_relation_may_have_rows(relation->relid);
}

/*
 * Returns whether a finding affects a consumer that is neither one of the undone subjects nor a
 * part of its own, such as an index.  A subject that goes must have no unknown consumer either.
 */
static bool
affects_others(const EtlDraft *draft, const EtlFinding *finding, EtlMap *undone)
{
	const char *own_part = psprintf(" on %s", draft->version.subject);
	ListCell *cell;

	if (draft->observation == NULL && finding->unknown_dependency)
		return true;
	foreach(cell, finding->affected)
	{
		const EtlConsequence *consequence = lfirst(cell);

		if (consequence->source != NULL || (etl_map_get(undone, consequence->consumer) == NULL &&
											!pg_str_endswith(consequence->consumer, own_part)))
			return true;
	}
	return false;
}

static bool
is_harmless(const EtlDraft *draft, EtlMap *undone)
{
	ListCell *cell;

	if (draft->observation == NULL && etl_contract_concerns(draft->version.subject))
		return false;
	foreach(cell, draft->evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		/* Taking a change back blocks writers for as long as making it did. */
		if (finding->change->kind == ETL_HAZARD && etl_action_refuses(finding->action))
			return false;
		if (finding->verdict == ETL_VIOLATED || finding->verdict == ETL_UNVERIFIABLE ||
			(finding->change->risks & ETL_RISK_ACCESS_WIDENED) != 0 ||
			!keeps_values(draft, finding->change) ||
			(etl_action_refuses(finding->action) && affects_others(draft, finding, undone)))
			return false;
	}
	return true;
}

/* Replaces the draft's refusal with "record".  A milder action stays, unless it is a correction. */
static void
pass(EtlDraft *draft, int32 first)
{
	EtlVersion *version = &draft->version;
	const char *reason =
		first == draft->head->version
			? psprintf(ETL_UNDO_REASON " version %d", first)
			: psprintf(ETL_UNDO_REASON " versions %d to %d", first, draft->head->version);
	bool corrects = etl_returns_to_baseline(draft);
	ListCell *cell;

	draft->decision.action = ETL_RECORD;
	foreach(cell, draft->evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);

		if (corrects || etl_action_refuses(finding->action))
		{
			finding->action = ETL_RECORD;
			finding->rule = ETL_UNDO_RULE;
			finding->reason = reason;
		}
		draft->decision.action = Max(draft->decision.action, finding->action);
	}
	version->action = draft->decision.action;
	version->state = etl_state_after(version->action);
	version->rule = ETL_UNDO_RULE;
	version->reason = reason;
	version->request = NULL;
}

/*
 * If the drafts that would refuse this transaction are all an undo, lets them pass and returns
 * true. The list may have other drafts too.  Those that were approved must not be in it.
 */
bool
etl_pass_as_undo(const List *drafts, const EtlPolicy *policy)
{
	List *refused = NIL;
	List *firsts = NIL;
	EtlMap *undone;
	ListCell *cell;
	ListCell *first;

	/* A scratch copy cannot tell which values the real deploy would lose, nor how long it takes. */
	if (policy->undo_within == 0 || etl_transaction_loses_values() || etl_has_copied_tables())
		return false;
	undone = etl_map_create(4);
	foreach(cell, drafts)
	{
		EtlDraft *draft = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!draft->refusable || !etl_action_refuses(draft->decision.action))
			continue;
		refused = lappend(refused, draft);
		firsts = lappend_int(firsts, first_undone(draft, policy));
		if (draft->decision.action > ETL_REQUIRE_APPROVAL || llast_int(firsts) == 0)
			return false;
		etl_map_add(undone, draft->version.subject);
	}
	foreach(cell, refused)
	{
		if (!is_harmless(lfirst(cell), undone))
			return false;
	}
	forboth(cell, refused, first, firsts)
		pass(lfirst(cell), lfirst_int(first));
	return refused != NIL;
}

/* Tells the client which of a stored plan's drafts passed as an undo, if any did. */
void
etl_report_undo(const List *drafts)
{
	List *lines = NIL;
	ListCell *cell;

	foreach(cell, drafts)
	{
		const EtlVersion *version = &((EtlDraft *) lfirst(cell))->version;

		if (etl_version_is_undo(version))
			lines = lappend(lines, psprintf("%s: %s", version->subject, version->reason));
	}
	if (lines != NIL)
		ereport(NOTICE, errmsg("this change needs no approval, because it is an undo"),
				errdetail("%s", etl_clip_lines(lines, "\n")));
}
