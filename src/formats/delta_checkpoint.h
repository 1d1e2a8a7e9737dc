/*
 * The "metaData" action of a Delta checkpoint in Parquet.
 *
 * A checkpoint lists every file of its table, and may be too large to pass whole.  So a caller can
 * ask which parts of it are needed, and pass only those with the file's tail.
 */
#ifndef ETL_DELTA_CHECKPOINT_H
#define ETL_DELTA_CHECKPOINT_H

#include "formats/reader.h"

extern char *etl_checkpoint_parts(EtlBytes tail);
extern char *etl_checkpoint_action(EtlBytes file, const EtlBytes *parts);

#endif
