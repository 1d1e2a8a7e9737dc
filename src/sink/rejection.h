/* Carrying on in the old shape. */
#ifndef ETL_SINK_REJECTION_H
#define ETL_SINK_REJECTION_H

#include "sink/ddl.h"

/*
 * Changes the step's options and the sink's kept columns, so that the source's
 * new rows fit the table as it is.  Gives NULL, or a sentence on why they cannot.
 */
extern const char *etl_keep_old_shape(EtlSink *sink, EtlStep *step, const EtlTable *table);

#endif
