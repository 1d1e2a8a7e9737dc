/* What a subject's latest versions say: whether it is new, and what it has just lost. */
#ifndef ETL_CAPTURE_RECENT_H
#define ETL_CAPTURE_RECENT_H

#include "store/versions.h"

/* The rule and the start of the reason of a version that passed as an undo. */
#define ETL_UNDO_RULE "undo"
#define ETL_UNDO_REASON "it undoes"

extern bool etl_version_is_undo(const EtlVersion *version);
extern bool etl_version_is_creation(const EtlVersion *version);
extern const EtlVersion *etl_recent_creation(const EtlVersion *head);
extern bool etl_subject_is_new(const EtlVersion *head, Oid role);
extern bool etl_grant_restores(const EtlVersion *head, const EtlChange *change);

#endif
