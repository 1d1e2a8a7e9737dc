/*
 * Imported history, once it is stored.  Each row has an attestation, made with its origin's
 * secret, so a changed or invented row shows.  The count in import_log, which this database
 * signs, shows a removed one.  Nothing here checks a right.
 */
#ifndef ETL_IMPORTED_H
#define ETL_IMPORTED_H

#include "exchange/bundle.h"
#include "model/observation.h"
#include "server/call.h"
#include "store/imported.h"

extern EtlHash etl_attest(const EtlOrigin *origin, const EtlExportedRow *row, bool starts_subject);
extern void etl_imported_verify(EtlRows *problems);
extern int64 etl_imported_remove(const char *origin);
extern EtlObservation *etl_imported_observation(const char *origin, const EtlExportedRow *row);

#endif
