/*
 * PostgreSQL's publications that carry one of ours: one for its announcements, and one for each
 * table.
 *
 * A destination's subscriptions list them by name, so the source only announces, and a
 * destination alone decides which tables flow.  Both ends derive the names, which must
 * therefore never change.
 */
#ifndef ETL_SINK_REPLICATION_PUBLICATION_H
#define ETL_SINK_REPLICATION_PUBLICATION_H

#include "inspect/catalog.h"

extern bool etl_is_announcing(void);
extern void etl_run_unannounced(const char *statement);
extern void etl_publish_only(const char *publication, const char *table, const char *actions);
extern bool etl_is_member(const char *publication, const EtlRelation *table);
extern void etl_set_member(const char *publication, const EtlRelation *table);
extern const char *etl_control_publication(const char *name);
extern const char *etl_table_publication(const char *name, const char *subject);

#endif
