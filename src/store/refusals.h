/* The record of transactions that the policy refused.  A background worker stores it. */
#ifndef ETL_REFUSALS_H
#define ETL_REFUSALS_H

#include "store/versions.h"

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
extern List *etl_latest_refusal(const char *request);

#endif
