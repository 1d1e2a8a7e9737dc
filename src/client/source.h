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
extern bool observe_registry(const char *url, json_object *changes);
extern bool observe_folder(const char *folder, json_object *changes);

/* source_postgresql.c, for a command that reads a server and records nothing */
extern bool can_read_whole_source(PGconn *source);
extern const char *read_source_observations(PGconn *source);

/* A schema as etl_schema_parse() takes it, and what the history says of where it was seen. */
typedef struct SourceDocument
{
	PQExpBuffer contents;
	const char *format;
	const char *object;
	const char *mode;
	json_object *revision;
} SourceDocument;

/* source_documents.c */
extern json_object *choose_documents(const char *prefix, json_object *names, const char *mode);
extern bool record_document(json_object *row, const SourceDocument *document, json_object *changes);
extern bool record_removal(const char *prefix, json_object *row, json_object *changes);

/* source_upgrade.c */
extern bool continue_old_history(PGconn *source, const char *prefix, json_object *chosen,
								 json_object *changes);

#endif
