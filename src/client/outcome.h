/*
 * The outcome of checking a migration, and how it is shown.
 *
 * It is the JSON that --format json gives; docs/checking.md lists its members.
 */
#ifndef ETL_CLIENT_OUTCOME_H
#define ETL_CLIENT_OUTCOME_H

#include "client/migration_file.h"
#include "client/values.h"

extern json_object *outcome_create(void);
extern void outcome_add_file(json_object *outcome, const MigrationFile *file);
extern void outcome_add_remark(json_object *outcome, const char *remark);
extern void outcome_add_transaction(json_object *outcome, json_object *transaction);
extern int report_outcome(json_object *outcome);

#endif
