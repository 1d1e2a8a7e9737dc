/* Verification of this database's own evidence. */
#ifndef ETL_VERIFY_H
#define ETL_VERIFY_H

#include "server/call.h"

/* Adds a row of etl_history_verify() for each problem.  "seal" may be NULL.  Checks no right. */
extern void etl_evidence_verify(EtlRows *problems, const char *seal);

#endif
