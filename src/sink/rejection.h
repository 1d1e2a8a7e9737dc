/* Carrying on in the old shape, when a person rejects a change.  Nothing here runs DDL. */
#ifndef ETL_SINK_REJECTION_H
#define ETL_SINK_REJECTION_H

#include "sink/ddl.h"

extern const char *etl_keep_old_shape(EtlSink *sink, EtlStep *step, const EtlTable *table);

#endif
