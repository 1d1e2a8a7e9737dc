/* Commands that compare or list a whole database: its patterns, and what a folder was written for.
 */
#ifndef ETL_CLIENT_WHOLE_DATABASE_H
#define ETL_CLIENT_WHOLE_DATABASE_H

#include "client/options.h"
#include "client/values.h"

/* The options --no-owner and --no-privileges, as two parameters of a query. */
#define STRIPPING (options.no_owner ? "true" : "false"), (options.no_privileges ? "true" : "false")

extern bool is_pattern(const char *argument);
extern bool starts_with_kind_of_object(const char *argument);
extern json_object *compare_patterns(const char *baseline, const char *candidate);
extern const char *patterns_of_folder(const char *folder);
extern void note_patterns_of_folder(const char *folder);

#endif
