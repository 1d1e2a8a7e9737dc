/* The functions that record an outside schema, try a policy on changes, and acknowledge drift. */
#include "postgres.h"

#include "capture/access.h"
#include "capture/judge.h"
#include "capture/outside.h"
#include "capture/reference.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#define MAX_CONTEXT_BYTES 8192
#define MAX_RUN_BYTES 1024

static EtlRecordContext
read_context(Datum jsonb)
{
	static const char *const keys[] = {"mode",
									   "workspace",
									   "pipeline",
									   "plan",
									   "run",
									   "artifact",
									   "source_revision",
									   "sampling",
									   "classification",
									   "contract",
									   "environment",
									   NULL};
	const char *text = DatumGetCString(DirectFunctionCall1(jsonb_out, jsonb));
	EtlJson json = etl_json_parse_text(text, "context", ERRCODE_INVALID_PARAMETER_VALUE);
	EtlJson mode = etl_json_member(&json, "mode");
	EtlJson run = etl_json_member(&json, "run");
	EtlRecordContext context = {strcmp(text, "{}") != 0 && json.value != NULL ? text : NULL,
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
	context.environment = etl_json_get_string(&json, "environment");
	if (context.environment != NULL && *context.environment == '\0')
		etl_json_error(&json, "the environment is empty");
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

/* etl_schema_record(): records an outside subject, and returns its version, impact and action. */
PG_FUNCTION_INFO_V1(etl_schema_record);
Datum
etl_schema_record(PG_FUNCTION_ARGS)
{
	const char *subject = outside_subject(etl_text_arg(fcinfo, 0, "subject"));
	EtlRecordContext context = read_context(PG_ARGISNULL(2) ? etl_jsonb("{}") : PG_GETARG_DATUM(2));
	EtlRows *row = etl_row_begin(fcinfo);
	const EtlVersion *version;

	etl_require_arg(fcinfo, 1, "observation");
	etl_require_right(ETL_RIGHT_RECORD, subject);
	etl_prepare_to_write("etl_schema_record");
	version = etl_record_outside(subject, ETL_GETARG_OBSERVATION(1), context);

	etl_rows_add_int(row, version->version);
	etl_rows_add_text(row, etl_impact_word(version->impact));
	etl_rows_add_text(row, etl_actions.words[version->action]);
	return etl_row_datum(row);
}

static const EtlPolicy *
policy_arg(FunctionCallInfo fcinfo)
{
	EtlJson document;

	if (PG_ARGISNULL(1))
		return etl_policy_in_force();
	document = etl_json_parse_jsonb(PG_GETARG_DATUM(1), "policy", ERRCODE_INVALID_PARAMETER_VALUE);
	return etl_policy_compile(&document);
}

/* etl_policy_evaluate(): returns the decision on any change set, by the code that a commit uses. */
PG_FUNCTION_INFO_V1(etl_policy_evaluate);
Datum
etl_policy_evaluate(PG_FUNCTION_ARGS)
{
	const EtlPolicy *policy = policy_arg(fcinfo);
	EtlMode mode = (EtlMode) etl_word_require(&etl_modes, etl_text_arg(fcinfo, 2, "mode"));
	EtlRows *row = etl_row_begin(fcinfo);
	EtlDraft draft = {0};
	const EtlFinding *cause;
	const char *subject;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	draft.changes = ETL_GETARG_CHANGE_SET(0);
	draft.version.subject = subject = draft.changes->subject;
	etl_classify_public_roles(policy, draft.changes->changes);
	draft.evaluation = etl_evaluation_create(subject, mode, draft.changes->changes);

	/* For anyone else the answer depends on the arguments alone. */
	if (subject != NULL && etl_has_right(GetUserId(), ETL_RIGHT_READ, subject))
		etl_add_contract_and_lineage(&draft, policy);
	draft.decision = etl_policy_decide(policy, draft.evaluation);
	cause = draft.decision.cause;

	etl_rows_add_text(row, etl_actions.words[draft.decision.action]);
	etl_rows_add_text(row, cause != NULL ? cause->rule : NULL);
	etl_rows_add(row, Int32GetDatum(policy->revision), policy->profile == NULL);
	etl_rows_add_text(row, cause != NULL ? etl_finding_summary(cause) : "nothing changed");
	return etl_row_datum(row);
}

/*
 * Reviews a version and the open ones before it, and returns how many that were.  The caller holds
 * the subject's lock.
 */
static int
acknowledge(const EtlVersion *version, EtlReview review)
{
	const char *subject = version->subject;
	const char *state = etl_states.words[review.status.state];
	int32 baseline = etl_baseline_number(subject);
	const EtlVersion *first_open = etl_version_get(subject, baseline + 1);
	int count = 1;

	if (first_open != NULL)
		count += etl_review_open_versions(first_open, version->version - 1, review);
	review.status.action = etl_version_status(version).action;
	etl_review_append(version, &review);

	etl_audit("acknowledge", subject, version->version, version->request,
			  etl_detail("state", state, "note", review.note, "link", review.link, NULL));
	etl_audit_baseline(subject, baseline, etl_baseline_number(subject), state);
	return count;
}

/* Returns a subject's latest open version, or NULL if it has no open drift. */
static const EtlVersion *
last_open_version(const char *subject)
{
	const EtlVersion *version = etl_version_latest(subject);

	if (etl_open_drift(version).first_open == NULL)
		return NULL;
	while (version != NULL && !etl_state_is_open(etl_status_due(version).state))
		version = etl_version_get(subject, version->version - 1);
	return version;
}

/* Reviews the open versions of the matching subjects that the caller may review, and counts them.
 */
static int
acknowledge_all(const char *pattern, EtlReview review)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic acknowledge", ALLOCSET_DEFAULT_SIZES);
	int count = 0;
	ListCell *cell;

	foreach(cell, etl_recorded_subjects())
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		const char *subject = lfirst(cell);
		const EtlVersion *version;

		CHECK_FOR_INTERRUPTS();
		if (etl_pattern_matches(pattern, etl_subject_unquoted(subject)) &&
			etl_has_right(GetUserId(), ETL_RIGHT_REVIEW, subject) &&
			last_open_version(subject) != NULL)
		{
			etl_lock_subject(subject);
			if ((version = last_open_version(subject)) != NULL)
				count += acknowledge(version, review);
		}
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return count;
}

/* A star is also a character of some subjects' names, such as an operator's. */
static bool
is_pattern(const char *text)
{
	const char *at = strrchr(text, '@');

	return strchr(text, '*') != NULL && !etl_subject_has_history(text) &&
		   (at == NULL || !etl_subject_has_history(pnstrdup(text, at - text)));
}

/*
 * etl_schema_acknowledge(): sets the state of a version and of the open ones before it, or of all
 * open versions of the subjects that match a pattern.  Returns how many that were.
 */
PG_FUNCTION_INFO_V1(etl_schema_acknowledge);
Datum
etl_schema_acknowledge(PG_FUNCTION_ARGS)
{
	const char *text = etl_text_arg(fcinfo, 0, "reference");
	EtlState state = (EtlState) etl_word_require(&etl_states, etl_text_arg(fcinfo, 1, "state"));
	EtlReview review = {.status.state = state,
						.note = etl_optional_text_arg(fcinfo, 2),
						.link = etl_optional_text_arg(fcinfo, 3)};
	EtlReference reference;

	if (is_pattern(text))
	{
		etl_require_some_right(ETL_RIGHT_REVIEW);
		etl_prepare_to_write("etl_schema_acknowledge");
		PG_RETURN_INT32(acknowledge_all(etl_pattern_canonical(text), review));
	}
	reference = etl_reference_parse(text);
	etl_require_right(ETL_RIGHT_REVIEW, reference.subject);
	etl_prepare_to_write("etl_schema_acknowledge");
	etl_lock_subject(reference.subject);
	PG_RETURN_INT32(acknowledge(etl_reference_version(&reference), review));
}
