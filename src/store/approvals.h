/*
 * Approvals and emergency windows, in approval_log, and their use or revocation, in
 * approval_use_log.  An approval is used at most once, and holds only in the database that
 * gave it.  Nothing here checks a right.
 */
#ifndef ETL_STORE_APPROVALS_H
#define ETL_STORE_APPROVALS_H

#include "store/versions.h"

/* Hexadecimal digits in a request id: 128 bits, so that nobody can make two changes collide. */
#define ETL_REQUEST_DIGITS 32

/* What a window has in place of a request. */
#define ETL_WINDOW_REQUEST ""

typedef struct EtlApproval
{
	int64 id;
	const char *request;
	EtlActor approver;
	TimestampTz expires_at;
	bool of_this_database;
	bool of_this_policy;
	bool of_first_release; /* it was given before the update from 0.1.0 */
	uint32 risks;		   /* a mask of those that it accepts */
	bool knows_consumers;  /* false if no refusal was stored when it was given */
	List *consumers;
	uint64 written; /* see etl_write_order() */

	/* Only a window has these. */
	EtlRole grantee;
	const char *subjects;
} EtlApproval;

typedef enum EtlApprovalFate
{
	ETL_UNUSED,
	ETL_USED,
	ETL_REVOKED
} EtlApprovalFate;

extern uint32 etl_risk_mask_of_words(const List *words);
extern List *etl_approvals_of(const char *request);
extern List *etl_unused_approvals(void);
extern List *etl_open_windows(void);
extern EtlApprovalFate etl_approval_fate(int64 id);
extern bool etl_approval_claim(int64 id);
extern void etl_approval_use(int64 id);
extern int64 etl_approval_store(const char *request, const EtlApproval *approval, bool limits_risks,
								const char *note);
extern int64 etl_window_store(const EtlRole *grantee, const char *subjects, TimestampTz expiry,
							  const char *note);
extern const EtlApproval *etl_approval_find(int64 id);
extern bool etl_approval_revoke(int64 id);

#endif
