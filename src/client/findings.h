/*
 * Findings: rows of etl_changes(), or others that have a "kind" and an "impact".
 * They may also have a subject, consumers, a file and a line.
 */
#ifndef ETL_CLIENT_FINDINGS_H
#define ETL_CLIENT_FINDINGS_H

#include <limits.h>

#include "client/values.h"

/* From 1, the mildest; 0 for NULL or any other word. */
extern int impact_rank(const char *impact);

/* Whether it gives exit status 1.  Its member "fails", if it has one, decides. */
extern bool finding_fails(json_object *finding);
extern int status_of(json_object *findings);

/* A finding that is no change. */
extern json_object *add_problem(json_object *findings, const char *kind, const char *subject,
								const char *message, bool fails);

/* Asks the server whom each change affects.  False after an error that it has reported. */
extern bool add_consumers(json_object *changes);

/* The same from rows of "item", a change's place, and "consumers".  Frees the rows. */
extern void put_consumers(json_object *changes, json_object *rows);

/* The table of changes, with what to do about them, and a line that counts them. */
extern void page_changes(json_object *changes);

/* The whole output of a command that gives changes.  Returns its exit status. */
extern int report_changes(const char *title, json_object *result, json_object *changes);

/* sarif.c */
extern json_object *sarif_log(json_object *findings);

#endif
