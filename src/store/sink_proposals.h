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
#include "store/role.h"

typedef enum EtlProposalStatus
{
	ETL_PROPOSAL_PENDING,
	ETL_PROPOSAL_AUTO_APPLIED,
	ETL_PROPOSAL_APPLIED,
	ETL_PROPOSAL_REJECTED,
	ETL_PROPOSAL_RESYNCED,
	ETL_PROPOSAL_SUPERSEDED,
	ETL_PROPOSAL_DUE /* an outside sink's DDL waits for the user's client */
} EtlProposalStatus;

extern const EtlVocabulary etl_proposal_statuses;

/* If a proposal with this in its reason is rejected or auto_applied, its sink has kept the rows. */
#define ETL_REASON_LOST_PARTITION "a partition was dropped or detached with its rows"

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
	EtlRole decider;  /* who applied or rejected it, or asked for its resync; else without a name */
	List *statements; /* while it is due, those that have yet to run */
	int32 ran;		  /* and how many have */

	/* Stored with its first row alone, and not read back. */
	EtlObservation *before;
	EtlObservation *after;
	List *changes;
} EtlProposal;

extern EtlProposal *etl_proposal_find(int64 id);
extern bool etl_sink_keeps_rows(const char *sink);
extern void etl_proposal_store(EtlProposal *proposal);
extern void etl_proposal_close(int64 id, EtlProposalStatus status);

#endif
