/* Storing and finding proposals and their decisions. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/proposals.h"
#include "store/signing.h"

static const char *const kind_words[] = {"contract", "adapter", "migration"};

const EtlVocabulary etl_proposed_kinds = ETL_VOCABULARY("kind of proposal", kind_words);

static void
audit(const char *event, const EtlStoredProposal *proposal, int64 id)
{
	etl_audit(event, proposal->subject, 0, NULL,
			  etl_detail("proposal", psprintf(INT64_FORMAT, id), "kind", kind_words[proposal->kind],
						 NULL));
}

/* Signs, stores and audits a proposal.  Returns its id. */
int64
etl_stored_proposal_append(const EtlStoredProposal *proposal)
{
	EtlRecord *record = etl_record_create("proposal_log");
	int64 id;

	etl_set_text(record, "subject", proposal->subject);
	etl_set_text(record, "kind", kind_words[proposal->kind]);
	etl_set_jsonb(record, "proposal", proposal->json);
	etl_set_number(record, "contract_revision", proposal->contract_revision);
	id = etl_evidence_append(record);
	audit("proposal_added", proposal, id);
	return id;
}

/* Returns the proposal that has this id, or NULL. */
EtlStoredProposal *
etl_stored_proposal_get(int64 id)
{
	EtlCursor *cursor = etl_cursor("proposal_log_pkey");
	EtlStoredProposal *proposal;
	EtlRecord *record;

	etl_where_number(cursor, BTEqualStrategyNumber, id);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return NULL;
	proposal = palloc(sizeof(EtlStoredProposal));
	proposal->id = id;
	proposal->subject = etl_text_of(record, "subject");
	proposal->kind =
		(EtlProposedKind) etl_word_of(record, "kind", &etl_proposed_kinds, ETL_PROPOSED_CONTRACT);
	proposal->json = etl_jsonb_of(record, "proposal");
	proposal->contract_revision = (int32) etl_number_of(record, "contract_revision");
	etl_cursor_close(cursor);
	return proposal;
}

/* Returns whether a proposal was accepted or rejected. */
bool
etl_stored_proposal_is_decided(int64 id)
{
	EtlCursor *cursor = etl_cursor("proposal_decision_log_proposal");

	etl_where_number(cursor, BTEqualStrategyNumber, id);
	return etl_cursor_finds(cursor);
}

/* Signs, stores and audits the decision on a proposal.  "note" may be NULL. */
void
etl_stored_proposal_decide(const EtlStoredProposal *proposal, bool accepted, const char *note)
{
	EtlRecord *record = etl_record_create("proposal_decision_log");

	etl_set_number(record, "proposal", proposal->id);
	etl_set_bool(record, "accepted", accepted);
	etl_set_text(record, "note", note);
	etl_evidence_append(record);
	audit(accepted ? "proposal_accepted" : "proposal_rejected", proposal, proposal->id);
}
