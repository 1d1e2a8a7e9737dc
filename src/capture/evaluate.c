/* etl_policy_evaluate(): the decision on any change set, by the code that a commit uses. */
#include "postgres.h"

#include "capture/plan.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/rights.h"

static const EtlPolicy *
policy_arg(FunctionCallInfo fcinfo)
{
	EtlJson document;

	if (PG_ARGISNULL(1))
		return etl_policy_in_force();
	document = etl_json_parse_jsonb(PG_GETARG_DATUM(1), "policy", ERRCODE_INVALID_PARAMETER_VALUE);
	return etl_policy_compile(&document);
}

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
	draft.evaluation = etl_evaluation_create(subject, mode, draft.changes->changes);

	/* For anyone else the answer depends on the arguments alone. */
	if (subject != NULL && etl_has_right(GetUserId(), ETL_RIGHT_READ, subject))
		etl_gather_evidence(&draft, policy);
	draft.decision = etl_policy_decide(policy, draft.evaluation);
	cause = draft.decision.cause;

	etl_rows_add_text(row, etl_actions.words[draft.decision.action]);
	etl_rows_add_text(row, cause != NULL ? cause->rule : NULL);
	etl_rows_add(row, Int32GetDatum(policy->revision), policy->profile == NULL);
	etl_rows_add_text(row, cause != NULL ? etl_finding_summary(cause) : "nothing changed");
	return etl_row_datum(row);
}
