/*
 * The signature of one row of evidence.  It is the same on every server and in every
 * encoding, so it holds after a dump and restore. signing.h chains the rows.
 */
#ifndef ETL_STORE_SIGNATURE_H
#define ETL_STORE_SIGNATURE_H

#include "store/schemes.h"

/* An impact's results are signed by their hash, which can so replace them when they are pruned. */
#define ETL_RESULTS "results"
#define ETL_RESULTS_HASH "results_hash"

/* Bundles store these numbers. */
typedef enum EtlRowValidity
{
	ETL_ROW_VALID,
	ETL_ROW_KEY_MISSING,
	ETL_ROW_TAMPERED
} EtlRowValidity;

extern EtlHash etl_row_sign(EtlRecord *record, const EtlHash *previous);
extern EtlRowValidity etl_row_check(EtlRecord *record, const EtlHash *previous);
extern EtlHash etl_row_results_hash(EtlRecord *record, const EtlHash *previous);

#endif
