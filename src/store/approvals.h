/* Approvals and emergency windows. */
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

#endif
