/* From the name that a masked reader knows a subject by, back to the subject. */
#ifndef ETL_PSEUDONYMS_H
#define ETL_PSEUDONYMS_H

#include "exchange/mask.h"

/* As etl_mask_subject(), and this backend remembers the way back. */
extern const char *etl_pseudonym_issue(const EtlMask *mask, const char *subject);

/* A classified name is an error.  NULL for a pseudonym that is neither issued nor a local
 * subject's. */
extern const char *etl_subject_behind(const EtlMask *mask, const char *name);

#endif
