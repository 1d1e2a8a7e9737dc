/* The SQL functions that store proposals and decide them. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "capture/reference.h"
#include "exchange/pseudonyms.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/rights.h"
#include "utils/jsonb.h"

/*
 * Returns the subject that a name stands for.  Who may not read it gives its masked name, and no
 * error tells the real one.
 */
static const char *
proposed_subject(const char *name)
{
	const char *subject = etl_reference_subject(name);
	const char *unmasked;

	if (!etl_has_redacted_grant(GetUserId()) || etl_has_right(GetUserId(), ETL_RIGHT_READ, subject))
		return subject;
	unmasked = etl_subject_behind(etl_mask_create(), subject);
	if (unmasked == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pseudonym \"%s\" names no subject", name),
				errhint("Pseudonyms change when the signing key is rotated."));
	if (strcmp(unmasked, subject) != 0 && !etl_has_right(GetUserId(), ETL_RIGHT_PROPOSE, unmasked))
		etl_require_right_discreetly(ETL_RIGHT_PROPOSE, unmasked);
	return unmasked;
}

/* Stores a proposal for a subject, and returns its id. */
PG_FUNCTION_INFO_V1(etl_proposal_add);
Datum
etl_proposal_add(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "subject");
	const char *subject;
	Jsonb *proposal;

	etl_require_arg(fcinfo, 1, "proposal");
	etl_require_some_right(ETL_RIGHT_PROPOSE);
	subject = proposed_subject(name);
	etl_require_right(ETL_RIGHT_PROPOSE, subject);
	proposal = PG_GETARG_JSONB_P(1);
	PG_RETURN_INT64(etl_add_stored_proposal(
		subject, JsonbToCString(NULL, &proposal->root, (int) VARSIZE(proposal))));
}

/* Accepts or rejects a stored proposal. */
PG_FUNCTION_INFO_V1(etl_proposal_decide);
Datum
etl_proposal_decide(PG_FUNCTION_ARGS)
{
	const EtlStoredProposal *proposal;

	etl_require_arg(fcinfo, 0, "id");
	etl_require_arg(fcinfo, 1, "accept");
	etl_require_some_right(ETL_RIGHT_REVIEW);
	if ((proposal = etl_stored_proposal_get(PG_GETARG_INT64(0))) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("proposal " INT64_FORMAT " does not exist", PG_GETARG_INT64(0)),
				errhint("The view etlantic.proposals lists them."));
	etl_require_right_discreetly(proposal->kind == ETL_PROPOSED_CONTRACT ? ETL_RIGHT_ADMIN
																		 : ETL_RIGHT_REVIEW,
								 proposal->subject);
	etl_decide_stored_proposal(proposal, PG_GETARG_BOOL(1), etl_optional_text_arg(fcinfo, 2));
	PG_RETURN_VOID();
}
