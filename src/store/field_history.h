/*
 * The history of single fields.  It is not stored, but worked out from the shapes of the
 * versions.
 */
#ifndef ETL_STORE_FIELD_HISTORY_H
#define ETL_STORE_FIELD_HISTORY_H

#include "server/call.h"
#include "store/visibility.h"

extern void etl_add_field_history(EtlRows *rows, EtlHistoryReader *reader, const char *subject);

#endif
