/*
 * Proposed contracts, adapters and migrations, in proposal_log.  Each has at most one row in
 * proposal_decision_log.  Whoever writes that holds the lock of the proposal's subject.
 */
#ifndef ETL_STORE_PROPOSALS_H
#define ETL_STORE_PROPOSALS_H

#include "model/vocabulary.h"

/* A proposal that has several of these parts is of the first one's kind. */
typedef enum EtlProposedKind
{
	ETL_PROPOSED_CONTRACT,
	ETL_PROPOSED_ADAPTER,
	ETL_PROPOSED_MIGRATION
} EtlProposedKind;

extern const EtlVocabulary etl_proposed_kinds;

typedef struct EtlStoredProposal
{
	int64 id;
	const char *subject;
	EtlProposedKind kind;
	const char *json;
	int32 contract_revision; /* the subject's latest when this was proposed, or 0 */
} EtlStoredProposal;

extern int64 etl_stored_proposal_append(const EtlStoredProposal *proposal);
extern EtlStoredProposal *etl_stored_proposal_get(int64 id);
extern bool etl_stored_proposal_is_decided(int64 id);
extern void etl_stored_proposal_decide(const EtlStoredProposal *proposal, bool accepted,
									   const char *note);

#endif
