/*
 * A seal: for each signed table the last id of each lane, and one hash over the
 * signatures of the rows up to those.  A lane has one writer at a time, so
 * every row of it that has a lower id had committed, or never will.
 */
#ifndef ETL_SEAL_H
#define ETL_SEAL_H

#include "store/record.h"

typedef struct EtlSeal EtlSeal;

extern EtlSeal *etl_seal_begin(const char *text);

extern void etl_seal_enter(EtlSeal *seal, const char *table);
extern void etl_seal_enter_subject(EtlSeal *seal, const char *subject);
extern void etl_seal_add(EtlSeal *seal, int64 id, int64 lane, EtlHash signature);

extern char *etl_seal_text(EtlSeal *seal);

extern const char *etl_seal_mismatch(EtlSeal *seal);

#endif
