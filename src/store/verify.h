/*
 * Verifying and sealing this database's own evidence, as the active snapshot has it.
 * Nothing here checks a right.
 */
#ifndef ETL_STORE_VERIFY_H
#define ETL_STORE_VERIFY_H

#include "server/call.h"

extern void etl_evidence_verify(EtlRows *problems, const char *seal);
extern char *etl_evidence_seal(void);

#endif
