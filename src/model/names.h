/*
 * How subjects, their patterns and the paths of fields are spelled and matched.  A spelling is
 * stored and hashed, so it depends on no setting and no server version.
 */
#ifndef ETL_NAMES_H
#define ETL_NAMES_H

#include "lib/stringinfo.h"
#include "model/object_names.h"

/* A subject is an index key, so it has to fit a B-tree page with room to spare. */
#define ETL_MAX_SUBJECT_BYTES 1024

/* names.c */
extern void etl_append_name_part(StringInfo out, const char *part);
extern char *etl_subject_name(const char *schema, const char *relation);
extern bool etl_subject_is_uri(const char *subject);
extern char *etl_path_of_name(const char *name);

/* subjects.c */
extern EtlName etl_name_parse(const char *subject, EtlTypeFinder find_type);
extern List *etl_subject_parts(const char *subject);
extern const char *etl_subject_canonical(const char *subject);

/* patterns.c */
extern const char *etl_subject_unquoted(const char *subject);
extern const char *etl_pattern_canonical(const char *pattern);
extern bool etl_pattern_can_match(const char *pattern);
extern bool etl_pattern_matches(const char *pattern, const char *unquoted);
extern bool etl_any_pattern_matches(const List *patterns, const char *unquoted);

#endif
