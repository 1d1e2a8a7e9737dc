/*
 * monitor --source: recording what another system holds as outside subjects.
 *
 * A subject's name is the source's prefix, and then the name that it has in the source.  Functions
 * that return a bool give false after reporting an error, so that a monitor can go on.
 */
#ifndef ETL_CLIENT_SOURCE_H
#define ETL_CLIENT_SOURCE_H

#include "client/values.h"

/* source.c, for every kind of source */
extern char *source_prefix(const char *usual);
extern bool try_source_lock(const char *prefix, bool takes);
extern bool append_changes(json_object *changes, json_object *versions);
extern void warn_of_source(const char *format, ...) pg_attribute_printf(1, 2);

/* The kinds, each of which appends the changes that it records. */
extern bool observe_postgresql(json_object *changes);

/* source_upgrade.c */
extern bool continue_old_history(PGconn *source, const char *prefix, json_object *chosen,
								 json_object *changes);

#endif
