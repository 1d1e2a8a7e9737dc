/*
 * Proposals: what a sink did, or asks to do, about one change of its source.
 *
 * A proposal's id is that of its first row in sink_proposal_log.  Later rows name that id, and
 * the latest counts.  Whoever stores one holds its sink's lock.
 */
#ifndef ETL_STORE_SINK_PROPOSALS_H
#define ETL_STORE_SINK_PROPOSALS_H

#include "model/observation.h"
#include "model/vocabulary.h"

typedef enum EtlProposalStatus
{
	ETL_PROPOSAL_PENDING,
	ETL_PROPOSAL_AUTO_APPLIED,
	ETL_PROPOSAL_APPLIED,
	ETL_PROPOSAL_REJECTED,
	ETL_PROPOSAL_RESYNCED,
	ETL_PROPOSAL_SUPERSEDED
} EtlProposalStatus;

extern const EtlVocabulary etl_proposal_statuses;

/* What a person decided.  The numbers are stored, in a replicated sink's choices. */
typedef enum EtlProposalChoice
{
	ETL_CHOICE_NONE,
	ETL_CHOICE_APPLY,
	ETL_CHOICE_APPLY_AND_DROP,
	ETL_CHOICE_REJECT
} EtlProposalChoice;

/* A proposal's state. */
typedef struct EtlProposal
{
	int64 id; /* 0 until it is stored */
	const char *sink;
	const char *subject;
	int32 from_version;
	int32 to_version;
	EtlProposalStatus status;
	bool needs_resync;
	bool refused;		/* by the policy, so that trying again is no use */
	const char *reason; /* why it waits; NULL if it never did */
	const char *error;	/* why its DDL failed, if it did */
	const char *ddl;	/* may be NULL */

	/* Stored with its first row alone, and not read back. */
	EtlObservation *before;
	EtlObservation *after;
	List *changes;
} EtlProposal;

extern EtlProposal *etl_proposal_find(int64 id);
extern void etl_proposal_store(EtlProposal *proposal);
extern void etl_proposal_close(int64 id, EtlProposalStatus status);

#endif
