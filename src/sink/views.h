/*
 * The views that stand in the way of a change to a sink's table.
 *
 * They are dropped before it and made again after it, in the same transaction, by the plans of
 * src/ddl.  Call both functions as the sink's owner.
 */
#ifndef ETL_SINK_VIEWS_H
#define ETL_SINK_VIEWS_H

#include "sink/owner.h"

extern List *etl_drop_views(const EtlSink *sink, Oid relid, const List *columns, bool is_replaced);
extern void etl_make_views_again(const EtlSink *sink, const List *views);

#endif
