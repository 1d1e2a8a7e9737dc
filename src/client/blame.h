/* Finds the statement that made a change. */
#ifndef ETL_CLIENT_BLAME_H
#define ETL_CLIENT_BLAME_H

#include "client/script.h"
#include "client/values.h"

/* Blames each row of a transaction's report on the statement after which it was first seen. */
typedef struct Blame
{
	json_object *places;			/* by a row's key, the statement that it is blamed on */
	json_object *recent_statements; /* those run since the last report: file, line and text */
	double started;
	double reading_seconds;
} Blame;

extern Blame blame_begin(void);
extern void blame_note_statement(Blame *blame, const char *path, const Statement *statement);
extern void blame_read_pending(Blame *blame, PGconn *connection);
extern void blame_report(Blame *blame, json_object *report);
extern void blame_end_transaction(Blame *blame);

extern bool mentions(const char *text, const char *name);
extern void locate_in_sql(json_object *change, const char *path, const char *text);

#endif
