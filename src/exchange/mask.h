/*
 * Masking, on rows as JSON.
 *
 * An object is sensitive if one of its own strings or keys mentions something
 * classified, or if its parent is sensitive.  In a sensitive object everything
 * is withheld but what is known to be harmless, so a column that a later release
 * adds is withheld too.
 */
#ifndef ETL_MASK_H
#define ETL_MASK_H

#include "model/json.h"

#define ETL_WITHHELD "[redacted]"
#define ETL_PSEUDONYM_PREFIX "redacted://"

typedef struct EtlMask EtlMask;

extern EtlMask *etl_mask_create(void);

extern void etl_classify_renamed(void);

extern char *etl_mask_row(const EtlMask *mask, const char *row, const List *about);

extern bool etl_mask_withholds(const EtlMask *mask, const char *text, const List *about);

extern const char *etl_mask_subject(const EtlMask *mask, const char *subject);

#endif
