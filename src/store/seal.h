/*
 * A seal: for each signed table the last id of each lane, and one hash over the
 * signatures of the rows up to those.  A lane has one writer at a time, so
 * every row of it that has a lower id had committed, or never will.
 */
#ifndef ETL_SEAL_H
#define ETL_SEAL_H

#include "store/record.h"

typedef struct EtlSeal EtlSeal;

/* Without a text, a seal that will cover every row that it is shown. */
extern EtlSeal *etl_seal_begin(const char *text);

/* Tables must come in the order of their names, and rows in the order of their chains. */
extern void etl_seal_enter(EtlSeal *seal, const char *table);
extern void etl_seal_add(EtlSeal *seal, int64 id, int64 lane, EtlHash signature);

extern char *etl_seal_text(EtlSeal *seal);

/* NULL if the rows shown are those that the given text sealed; else a sentence. */
extern const char *etl_seal_mismatch(EtlSeal *seal);

#endif
