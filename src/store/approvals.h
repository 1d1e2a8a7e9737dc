/* Approvals, emergency windows, and the refusals that ask for them. */
#ifndef ETL_APPROVALS_H
#define ETL_APPROVALS_H

#include "store/versions.h"

/* Hexadecimal digits in a request id: 128 bits, so that nobody can make two changes collide. */
#define ETL_REQUEST_DIGITS 32

typedef struct EtlApproval
{
	int64 id;
	EtlActor approver;
	TimestampTz expires_at;
	bool of_this_database;
	bool of_this_policy;
	uint32 risks;
	bool knows_consumers;
	List *consumers;
	uint64 written; /* see etl_write_order() */

	/* A window's. */
	EtlRole grantee;
	const char *subjects;
} EtlApproval;

/* All that were ever given for a request, newest first. */
extern List *etl_approvals_of(const char *request);

/* The windows that are open now, in this database. */
extern List *etl_open_windows(void);

typedef enum EtlApprovalFate
{
	ETL_UNUSED,
	ETL_USED,
	ETL_REVOKED
} EtlApprovalFate;

extern EtlApprovalFate etl_approval_fate(int64 id);

/* Reserves it for this transaction.  False if it is spent, or another transaction has it. */
extern bool etl_approval_claim(int64 id);
extern void etl_approval_use(int64 id);

/* One subject of a refused transaction. */
typedef struct EtlRefusal
{
	const char *request;
	EtlActor actor;
	EtlChangeSet changes; /* the gated ones */
	EtlAction action;
	const char *profile;
	int32 policy_revision;
	const char *rule;
	List *blockers;
	List *consumers; /* as every reader of the subject may see them */
	List *names;	 /* the same without pseudonyms, for those who may read the guards too */
	List *guards;
} EtlRefusal;

extern void etl_refusal_encode(StringInfo out, const EtlRefusal *refusal);
extern EtlRefusal etl_refusal_decode(EtlBytes *in);
extern void etl_refusal_store(const EtlRefusal *refusal, TimestampTz time);

/* The subjects of a request's latest refusal; NIL if it was never refused here. */
extern List *etl_latest_refusal(const char *request);

#endif
