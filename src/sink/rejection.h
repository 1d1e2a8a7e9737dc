/* Carrying on in the old shape. */
#ifndef ETL_SINK_REJECTION_H
#define ETL_SINK_REJECTION_H

#include "sink/ddl.h"

extern const char *etl_keep_old_shape(EtlSink *sink, EtlStep *step, const EtlTable *table);

#endif
