/*
 * The hazards of the open transaction.
 *
 * They are kept in memory until the transaction ends, and a savepoint that is rolled back takes its
 * own along.  They follow from what the server did: a parse tree only tells where to look, and how
 * to word the advice.  Nothing here knows of a policy, or of which tables are watched.
 */
#ifndef ETL_HAZARD_H
#define ETL_HAZARD_H

#include "model/hazard.h"
#include "nodes/nodes.h"
#include "storage/lockdefs.h"
#include "tcop/cmdtag.h"

/* One of the transaction's DDL statements.  They count from 1, also those that a function runs. */
typedef struct EtlStatementId
{
	int number;
	CommandTag command;
} EtlStatementId;

typedef struct EtlHazard
{
	EtlHazardKind kind;
	EtlStatementId statement; /* the one that did the work, or else that took the lock */
	Oid table;				  /* for a partition, its root */
	const char *subject;	  /* the table's name now, or else its last one */
	LOCKMODE lock;
	int64 bytes;		/* of the table, or of those partitions that were worked on */
	const char *advice; /* SQL with comments; NULL while the work is still to come */
} EtlHazard;

/* Work on less than this is over too soon to be worth foreseeing. */
#define ETL_LARGE_TABLE_BYTES ((int64) 64 * 1024 * 1024)

/* What is known of a statement that is about to work on tables. */
typedef struct EtlComingWork
{
	EtlStatementId statement;
	List *hazards; /* those that it will surely have; it may turn out to have more */

	/* The catalogs show all that the statement changes, and it is the transaction's last. */
	bool completes_transaction;
	List *retyped_columns; /* the names of those whose type it changes */
} EtlComingWork;

/*
 * Called before a statement rewrites, scans or indexes large tables, and when more of its work
 * becomes certain.  It may be in the middle of the statement: the catalogs are fit to be read after
 * CommandCounterIncrement(), but a table's rows may not match them.  It may raise an error.
 */
typedef void (*EtlComingWorkHook)(const EtlComingWork *work);
extern EtlComingWorkHook etl_coming_work_hook;

/* observe.c */
extern void etl_hazards_init(void);
extern void etl_hazards_statement_begin(const Node *tree);
extern void etl_hazards_statement_end(const Node *tree);

/* log.c */
extern List *etl_hazards(uint64 kinds, int64 least_bytes);

/* advice.c */
extern const char *etl_general_advice(EtlHazardKind kind);

#endif
