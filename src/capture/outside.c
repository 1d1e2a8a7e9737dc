/* etl_schema_record(): versions of subjects that live outside this database. */
#include "postgres.h"

#include "capture/requests.h"
#include "capture/gate.h"
#include "capture/warnings.h"
#include "diff/diff.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"

#define MAX_CONTEXT_BYTES 8192
#define MAX_RUN_BYTES 1024

typedef struct Context
{
	const char *json; /* NULL if it is empty */
	EtlMode mode;
	const char *run;
} Context;

static Context
read_context(Datum jsonb)
{
	static const char *const keys[] = {
		"mode",		"workspace",	   "pipeline", "plan",			 "run",
		"artifact", "source_revision", "sampling", "classification", NULL};
	const char *text = DatumGetCString(DirectFunctionCall1(jsonb_out, jsonb));
	EtlJson json = etl_json_parse_text(text, "context", ERRCODE_INVALID_PARAMETER_VALUE);
	EtlJson mode = etl_json_member(&json, "mode");
	EtlJson run = etl_json_member(&json, "run");
	Context context = {strcmp(text, "{}") != 0 && json.value != NULL ? text : NULL,
					   ETL_MODE_RUNTIME};

	if (strlen(text) > MAX_CONTEXT_BYTES)
		etl_json_error(&json, "is longer than %d bytes", MAX_CONTEXT_BYTES);
	etl_json_allow_keys(&json, keys);
	if (mode.value != NULL)
		context.mode = (EtlMode) etl_json_word(&mode, &etl_modes);
	if (run.value != NULL)
		context.run = etl_json_is(&run, json_type_int) ? json_object_get_string(run.value)
													   : etl_json_string(&run);
	if (context.run != NULL && strlen(context.run) > MAX_RUN_BYTES)
		etl_json_error(&run, "is longer than %d bytes", MAX_RUN_BYTES);
	return context;
}

static const char *
outside_subject(const char *name)
{
	if (!etl_subject_is_uri(name))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot record \"%s\", which is not a URI", name),
				errdetail("Only capture records the relations of this database."),
				errhint("Name an outside subject like kafka://orders."));
	return etl_subject_canonical(name);
}

/* History ids belong to the history that gave them, and this observation may come from any. */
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

static const EtlVersion *
record(const char *subject, EtlObservation *observation, Context context)
{
	const EtlVersion *head = etl_version_latest(subject);
	EtlActor actor = etl_actor(GetUserId());
	const EtlPolicy *policy;
	EtlDraft *draft;
	List *changes;

	/* Loads that only confirm the shape may run long, and must not queue behind each other. */
	if (head != NULL && etl_hash_equal(&head->digest, &observation->digest) &&
		changes_since(head, observation) == NIL)
		return head;
	etl_lock_subject(subject);
	head = etl_version_latest(subject);
	if ((changes = changes_since(head, observation)) == NIL)
		return head;
	policy = etl_policy_in_force();
	draft = etl_draft_create(subject, head, observation, changes, context.mode, &actor);
	draft->version.context = context.json;

	/* Nobody owns it, so only grants let a role see it. */
	draft->version.owner = etl_role(etl_store_owner());
	etl_judge(draft, policy);
	etl_check_approvals(list_make1(draft), policy);
	etl_record_draft(draft);
	etl_store_evidence(draft);
	etl_spend_approvals(draft);
	etl_warn_of_drift(list_make1(draft));
	return &draft->version;
}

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

/* A retry gets the answer that the first call got. */
PG_FUNCTION_INFO_V1(etl_schema_record);
Datum
etl_schema_record(PG_FUNCTION_ARGS)
{
	const char *subject = outside_subject(etl_text_arg(fcinfo, 0, "subject"));
	Context context = read_context(PG_ARGISNULL(2) ? etl_jsonb("{}") : PG_GETARG_DATUM(2));
	EtlRows *row = etl_row_begin(fcinfo);
	EtlObservation *observation;
	const EtlVersion *version;

	etl_require_arg(fcinfo, 1, "observation");
	etl_require_right(ETL_RIGHT_RECORD, subject);
	etl_prepare_to_write("etl_schema_record");
	observation = without_history(subject, ETL_GETARG_OBSERVATION(1));
	version = record(subject, observation, context);
	if (context.run != NULL)
		block_run_if_due(version, context.run);

	etl_rows_add_int(row, version->version);
	etl_rows_add_text(row, etl_impact_word(version->impact));
	etl_rows_add_text(row, etl_actions.words[version->action]);
	return etl_row_datum(row);
}
