/* The stored contracts.  Nothing here checks a right, unless it says so. */
#ifndef ETL_REGISTRY_H
#define ETL_REGISTRY_H

#include "contract/promises.h"
#include "store/reviews.h"

#define ETL_HIDDEN_CONTRACT "The contract dates from another role's table, and is not shown."

typedef struct EtlContract
{
	const char *subject;
	int32 revision;
	TimestampTz registered_at;
	int64 document; /* its id in contract_document_log */
	EtlHash document_hash;
	const char *format;
	const char *object;	 /* what the document calls this schema; may be NULL */
	const char *version; /* the document's own; may be NULL */
	bool retired;
	EtlObservation *promise;
} EtlContract;

/* The latest revision, even a retired one; and the one in force.  NULL if there is none. */
extern EtlContract *etl_contract_latest(const char *subject);
extern EtlContract *etl_contract_in_force(const char *subject);

/* Whether the current role may see a contract.  One that it may not is in force all the same. */
extern bool etl_contract_is_visible(const EtlContract *contract);

/* What the contract in force promises; NULL if there is none that the current role may see. */
extern EtlObservation *etl_visible_promise(const char *subject);

/* A contract's text, and the subjects that it tells of; NIL if it may tell of any. */
extern EtlBytes etl_contract_document(const EtlContract *contract, List **subjects);

extern int64 etl_document_append(EtlBytes utf8, const List *subjects);
extern void etl_contract_append(const EtlContract *contract);

/* As etl_compare(); but of an outside subject that was never recorded, nothing is known. */
extern EtlComparison *etl_contract_compare(const EtlContract *contract, EtlObservation *actual);

/* A version's shape, or NULL if it has none or the current role may not see it. */
extern EtlObservation *etl_visible_version(const char *subject, int32 number);
extern int32 etl_latest_number(const char *subject);

extern void etl_reject_unknown_subject(const char *subject) pg_attribute_noreturn();

/* A copy whose fields match others by name and alias alone, and which can be edited. */
extern EtlObservation *etl_without_identity(const EtlObservation *observation);

#endif
