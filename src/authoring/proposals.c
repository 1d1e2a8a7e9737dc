/* Checking a proposal that is to be stored, and carrying out the decision on one. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "contract/registry.h"
#include "formats/formats.h"
#include "formats/reader.h"
#include "model/json.h"
#include "store/locks.h"
#include "store/proposals.h"
#include "store/signing.h"
#include "utils/builtins.h"

/* A role that may only propose can store this much at a time. */
#define MAX_PROPOSAL_BYTES (4 * 1024 * 1024)

typedef struct ProposedContract
{
	EtlBytes document;
	const char *format;
	const char *object; /* may be NULL */
	List *schemas;
} ProposedContract;

static EtlJson
parse_proposal(const char *json)
{
	return etl_json_parse_text(json, "proposal", ERRCODE_INVALID_PARAMETER_VALUE);
}

/* Reads a proposal's contract, which is a text or an object.  Raises an error if it is none. */
static ProposedContract
read_contract(const EtlJson *proposal)
{
	EtlJson part = etl_json_require(proposal, "contract");
	bool is_text = etl_json_is(&part, json_type_string);
	const char *format = is_text ? NULL : etl_json_get_string(&part, "format");
	ProposedContract contract = {
		etl_document_of_text(cstring_to_text(is_text ? etl_json_string(&part)
													 : etl_json_need_string(&part, "text"))),
		format != NULL ? format : "odcs", is_text ? NULL : etl_json_get_string(&part, "object")};

	contract.schemas = etl_read_document(contract.document, contract.format, contract.object,
										 contract.object == NULL);
	return contract;
}

static EtlProposedKind
kind_of(const EtlJson *proposal)
{
	for (int kind = 0; kind < etl_proposed_kinds.nwords; kind++)
	{
		EtlJson part = etl_json_member(proposal, etl_proposed_kinds.words[kind]);

		if (part.value == NULL)
			continue;
		if (!etl_json_is(&part, json_type_string) && !etl_json_is(&part, json_type_object))
			etl_json_error(&part, "expected a string or an object");
		return (EtlProposedKind) kind;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("proposal has none of the keys \"contract\", \"adapter\" and \"migration\""),
			errhint("Pass the result of etl_schema_propose(), or an object with one of them."));
}

static int32
contract_revision(const char *subject)
{
	const EtlContract *latest = etl_contract_latest(subject);

	return latest != NULL ? latest->revision : 0;
}

/* Checks and stores a proposal, which is JSON.  Returns its id. */
int64
etl_add_stored_proposal(const char *subject, const char *json)
{
	EtlStoredProposal proposal = {.subject = subject, .json = json};
	EtlJson root;

	if (strlen(json) > (size_t) MAX_PROPOSAL_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("proposal has %zu bytes, and the limit is %d", strlen(json),
					   MAX_PROPOSAL_BYTES));
	root = parse_proposal(json);
	if ((proposal.kind = kind_of(&root)) == ETL_PROPOSED_CONTRACT)
		(void) read_contract(&root);
	etl_prepare_to_write("etl_proposal_add");
	proposal.contract_revision = contract_revision(subject);
	return etl_stored_proposal_append(&proposal);
}

/* Registers a proposal's contract for its subject alone, whatever else the document names. */
static void
register_proposed(const EtlStoredProposal *proposal)
{
	EtlJson root = parse_proposal(proposal->json);
	ProposedContract contract = read_contract(&root);
	const EtlContract *in_force = etl_contract_in_force(proposal->subject);

	if (contract_revision(proposal->subject) != proposal->contract_revision)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the contract of %s has changed since proposal " INT64_FORMAT " was made",
					   proposal->subject, proposal->id),
				errdetail("Accepting the proposal would undo that change."),
				errhint("Reject it, and propose again."));
	if (contract.object == NULL && list_length(contract.schemas) > 1 && in_force != NULL)
		contract.object = in_force->object;
	etl_register_contract(contract.document, contract.format, NULL, proposal->subject,
						  contract.object);
}

/* Accepts or rejects a proposal that is pending.  "note" may be NULL. */
void
etl_decide_stored_proposal(const EtlStoredProposal *proposal, bool accept, const char *note)
{
	etl_prepare_to_write("etl_proposal_decide");
	etl_lock_subject(proposal->subject);
	if (etl_stored_proposal_is_decided(proposal->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("proposal " INT64_FORMAT " is already decided", proposal->id));
	if (accept && proposal->kind == ETL_PROPOSED_CONTRACT)
		register_proposed(proposal);
	etl_stored_proposal_decide(proposal, accept, note);
}
