/*
 * Findings, and what they mean for the exit status.
 *
 * A finding is a JSON object: a row of etl_changes(), or a problem from add_problem().  It
 * has a "kind", and may have an impact, a subject, consumers, a file and a line.
 */
#ifndef ETL_CLIENT_FINDINGS_H
#define ETL_CLIENT_FINDINGS_H

#include "client/values.h"

extern bool finding_fails(json_object *finding);
extern int status_of(json_object *findings);
extern json_object *add_problem(json_object *findings, const char *kind, const char *subject,
								const char *message, bool fails);

#endif
