/* From the name that a masked reader knows a subject by, back to the subject. */
#ifndef ETL_PSEUDONYMS_H
#define ETL_PSEUDONYMS_H

#include "exchange/mask.h"

extern const char *etl_pseudonym_issue(const EtlMask *mask, const char *subject);

extern const char *etl_subject_behind(const EtlMask *mask, const char *name);

#endif
