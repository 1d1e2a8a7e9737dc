/* Snapshot files, which the command's inspect --out writes for version control. */
#ifndef ETL_FORMATS_SNAPSHOT_H
#define ETL_FORMATS_SNAPSHOT_H

#include "model/observation.h"

extern EtlObservation *etl_snapshot_read(char *file, EtlBytes document);
extern char *etl_snapshot_write(EtlObservation *observation);

#endif
