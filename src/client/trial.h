/*
 * Runs a migration's statements in a transaction that cannot commit.  These functions exit
 * after an error, which rolls everything back.
 */
#ifndef ETL_CLIENT_TRIAL_H
#define ETL_CLIENT_TRIAL_H

#include "client/migration_file.h"
#include "client/script.h"
#include "client/values.h"

typedef struct Trial
{
	const MigrationFile *file;
	Script script;
	json_object *untried; /* each has a file, line, statement, reason and may_hide_changes */
	json_object *locals;  /* what SET LOCAL did in this block: name, before and after */
	bool in_block;		  /* between the file's own BEGIN and its end */
	int commits;		  /* those of the file's that were passed over */
	int transactions;	  /* how many the deploy would have */
} Trial;

extern Trial trial_begin(json_object *untried);
extern void trial_open(Trial *trial, const MigrationFile *file);
extern bool trial_next(Trial *trial, Statement *statement);
extern bool trial_run(Trial *trial, const Statement *statement);
extern void trial_finish(void);

#endif
