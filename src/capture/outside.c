/* Versions of subjects that live outside this database. */
#include "postgres.h"

#include "capture/judge.h"
#include "capture/outside.h"
#include "capture/record.h"
#include "capture/requests.h"
#include "capture/warnings.h"
#include "diff/diff.h"
#include "miscadmin.h"
#include "store/audit_counts.h"
#include "store/contracts.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/run_blocks.h"
#include "store/runs.h"
#include "store/settings.h"

/* Returns the observation without its history ids, which may come from any database's history. */
static EtlObservation *
without_history(const char *subject, EtlObservation *given)
{
	EtlShape *shape = etl_observation_shape(given);
	EtlProvenance provenance = etl_observation_provenance(given);
	ListCell *cell;

	shape->history_scope = shape->last_history_id = 0;
	foreach(cell, shape->fields)
		((EtlField *) lfirst(cell))->history_id = ((EtlField *) lfirst(cell))->rewrites = 0;
	return etl_observe(subject, shape, &provenance);
}

static List *
changes_since(const EtlVersion *head, EtlObservation *observation)
{
	return etl_diff(etl_version_observation(head), observation)->changes;
}

static EtlObservation *
with_known_types(const EtlVersion *head, EtlObservation *given)
{
	return etl_keep_known_types(etl_version_observation(head), given);
}

/* Judges and stores the draft of an outside subject, whose lock the caller holds. */
void
etl_record_outside_draft(EtlDraft *draft)
{
	const EtlPolicy *policy = etl_policy_in_force();

	/* Nobody owns it, so only grants let a role see it. */
	draft->version.owner = etl_role(etl_store_owner());
	etl_judge_draft(draft, policy);
	etl_check_approvals(list_make1(draft), policy);
	etl_record_draft(draft);
	etl_store_shape_and_impact(draft);
	etl_spend_approvals(draft);
	etl_warn_of_drift(list_make1(draft));
}

/*
 * Returns a subject's environment.  It keeps the first that has a name, so that a job in staging
 * cannot record over production.  Raises an error if the caller names another; "given" may be NULL.
 */
static const char *
environment_of(const EtlVersion *head, const char *given)
{
	const char *own = head != NULL && strcmp(head->environment, ETL_DEFAULT_ENVIRONMENT) != 0
						  ? head->environment
						  : etl_settings()->environment;

	if (given != NULL && head != NULL && strcmp(given, own) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s belongs to the environment \"%s\", not to \"%s\"", head->subject, own,
					   given),
				errhint("Give each environment a subject of its own."));
	return given != NULL ? given : own;
}

/*
 * Judges and stores the next version if there are changes, and then sets "changed".  Returns the
 * latest version.
 */
static const EtlVersion *
record_if_changed(const char *subject, EtlObservation *given, EtlRecordContext context,
				  bool *changed)
{
	const EtlVersion *head = etl_version_latest(subject);
	EtlObservation *observation = with_known_types(head, given);
	EtlActor actor = etl_actor(GetUserId());
	EtlDraft *draft;
	List *changes;
	const char *environment;

	environment_of(head, context.environment);

	/* Loads that only confirm the shape may run long, and must not queue behind each other. */
	if (head != NULL && etl_hash_equal(&head->digest, &observation->digest) &&
		changes_since(head, observation) == NIL)
		return head;
	etl_lock_subject(subject);
	head = etl_version_latest(subject);
	environment = environment_of(head, context.environment);
	observation = with_known_types(head, given);
	if ((changes = changes_since(head, observation)) == NIL)
		return head;
	draft = etl_draft_create(subject, head, observation, changes, context.mode, &actor);
	draft->version.context = context.json;
	draft->version.environment = environment;
	etl_record_outside_draft(draft);
	*changed = true;
	return &draft->version;
}

/* Blocks the run for each open version whose action is block_run. */
static void
block_run_if_due(const EtlVersion *head, const char *run)
{
	const EtlVersion *first = etl_open_drift(head).first_gated;

	for (int32 number = first != NULL ? first->version : PG_INT32_MAX; number <= head->version;
		 number++)
	{
		const EtlVersion *version = etl_version_get(head->subject, number);
		EtlVersionStatus status =
			version != NULL ? etl_version_status(version) : (EtlVersionStatus){ETL_RESOLVED};

		if (etl_status_closes_gate(status) && status.action == ETL_BLOCK_RUN)
			etl_block_run(run, head->subject, number);
	}
}

/*
 * Records an observation of an outside subject if it differs from the latest version, and returns
 * the version that is then the latest.  So a retry gets the answer that the first call got.
 */
const EtlVersion *
etl_record_outside(const char *subject, EtlObservation *observation, EtlRecordContext context)
{
	bool changed = false;
	const EtlVersion *version =
		record_if_changed(subject, without_history(subject, observation), context, &changed);

	Assert(etl_subject_is_uri(subject));
	etl_audit_counted("schema_recorded", subject, version->version);
	if (context.run != NULL)
	{
		const EtlContract *contract = etl_contract_in_force(subject);
		EtlRunEntry entry = {.run = context.run,
							 .version = version,
							 .changed = changed,
							 .context = context.json,
							 .provenance = etl_provenance_json(observation)};

		if (contract != NULL)
			entry.declared = contract->promise->fingerprint;
		etl_run_append(&entry);
		block_run_if_due(version, context.run);
	}
	return version;
}
