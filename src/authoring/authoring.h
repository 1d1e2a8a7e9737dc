/*
 * What people do with contracts and adapters: register them, check a subject against them, and ask
 * for a proposal.  The caller has checked the right on the subject, unless a function says that it
 * does so itself.
 */
#ifndef ETL_AUTHORING_AUTHORING_H
#define ETL_AUTHORING_AUTHORING_H

#include "inspect/catalog.h"
#include "model/change.h"
#include "store/proposals.h"

/* A row of etl_schema_check(). */
typedef struct EtlCheckedChange
{
	const EtlChange *change;
	const char *basis;	 /* "contract", "baseline" or "previous" */
	const char *verdict; /* NULL unless the basis is the contract */
} EtlCheckedChange;

/* Takes one row of etl_schema_incompatibilities().  The strings last only for the call. */
typedef void (*EtlIncompatibilityCallback)(void *argument, int32 version, const char *direction,
										   const char *path, const char *problem);

extern const EtlVocabulary etl_compatibility_modes;

extern List *etl_register_contract(EtlBytes document, const char *format, const char *place,
								   const char *subject, const char *object);
extern const char *etl_register_adapter(const char *subject, const EtlRelation *relation);
extern void etl_remove_adapter(const char *subject, const char *name);
extern List *etl_check_subject(const char *subject);
extern void etl_find_incompatibilities(const char *subject, EtlObservation *candidate, int mode,
									   EtlIncompatibilityCallback report, void *argument);
extern char *etl_propose(const char *subject);
extern int64 etl_add_stored_proposal(const char *subject, const char *json);
extern void etl_decide_stored_proposal(const EtlStoredProposal *proposal, bool accept,
									   const char *note);

#endif
