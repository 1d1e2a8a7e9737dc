/*
 * Pending versions: those that a transaction judged, but could not add to their subject's chain.
 *
 * They become visible with that transaction's changes, and are not signed until they are
 * appended.
 */
#ifndef ETL_STORE_PENDING_VERSIONS_H
#define ETL_STORE_PENDING_VERSIONS_H

#include "model/map.h"
#include "store/versions.h"

extern void etl_pending_versions_lock(void);
extern void etl_pending_version_store(const EtlVersion *version);
extern List *etl_pending_versions(EtlMap *subjects, bool remove);

#endif
