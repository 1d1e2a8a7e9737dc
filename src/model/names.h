/* How subjects and paths are spelled and matched. */
#ifndef ETL_NAMES_H
#define ETL_NAMES_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

/* A subject is an index key, so it has to fit a B-tree page with room to spare. */
#define ETL_MAX_SUBJECT_BYTES 1024

extern void etl_append_name_part(StringInfo out, const char *part);
extern char *etl_subject_name(const char *schema, const char *relation);
extern bool etl_subject_is_uri(const char *subject);

/* The one or two parts of a local name, read as SQL would read them. */
extern List *etl_subject_parts(const char *subject);

/* The canonical spelling of a URI or of a schema-qualified name; an error for anything else. */
extern const char *etl_subject_canonical(const char *subject);

/* Patterns are matched against the unquoted name. */
extern const char *etl_subject_unquoted(const char *subject);

/* A pattern as it is stored.  Quotes are taken off, so a subject can serve as its own pattern. */
extern const char *etl_pattern_canonical(const char *pattern);
extern bool etl_pattern_can_match(const char *pattern);
extern bool etl_pattern_matches(const char *pattern, const char *unquoted);
extern bool etl_any_pattern_matches(const List *patterns, const char *unquoted);

/* The path of a top-level field. */
extern char *etl_path_of_name(const char *name);

#endif
