/*
 * The tables contract_log and contract_document_log.
 *
 * Both only grow: a subject's contract is its revision with the highest number, and one document
 * can serve several subjects.  Nothing here checks a right.
 */
#ifndef ETL_STORE_CONTRACTS_H
#define ETL_STORE_CONTRACTS_H

#include "model/observation.h"
#include "store/record.h"

/* One revision of a subject's contract. */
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

extern bool etl_any_contract_stored(const char *subject);
extern EtlContract *etl_contract_latest(const char *subject);
extern EtlContract *etl_contract_in_force(const char *subject);
extern void etl_contract_append(const EtlContract *contract);
extern int64 etl_document_append(EtlBytes utf8, const List *subjects);
extern EtlBytes etl_contract_document(const EtlContract *contract, List **subjects);

#endif
