/*
 * What one running DDL statement does to existing tables.
 *
 * A table's entry is made before the server works on it, and holds its storage and its count of
 * scans at that time.  Comparing those when the statement ends tells what the server did.
 */
#ifndef ETL_HAZARD_WORK_H
#define ETL_HAZARD_WORK_H

#include "hazard/hazard.h"
#include "model/map.h"
#include "nodes/parsenodes.h"

/* One table that has storage. */
typedef struct EtlTableWork
{
	Oid relid;

	/* As they were before the work. */
	Oid filenode;
	Oid tablespace;
	int64 scans;
	int64 index_scans; /* counted only once a foreign key is to be validated; else -1 */
	int64 bytes;	   /* -1 until they are needed */

	Oid future_parent; /* the existing table that it is about to be attached to, if known */
	uint64 coming;	   /* a mask of the hazards that it will surely have */

	/* The indexes that were created without storage to reuse. */
	List *indexes;

	/* The reasons that the server may have to scan it. */
	List *new_constraints;		 /* CHECK and FOREIGN KEY constraints that were created as valid */
	List *validated_constraints; /* constraints of any kind that became valid */
	List *not_null_columns;		 /* attribute numbers */
	List *added_columns;		 /* attribute numbers */
	bool is_attached;
	bool is_default_partition; /* of a table that gains another */
	bool uses_altered_domain;
} EtlTableWork;

typedef struct EtlStatementWork
{
	const Node *tree;
	EtlStatementId id;
	SubTransactionId subtransaction;
	MemoryContext memory; /* holds all of this */

	List *tables; /* EtlTableWorks */
	EtlIdMap *by_relid;
	List *touched; /* the ObjectAddresses of relations, and of their parts */

	/* The sums of the work that is certain: now, and when etl_coming_work_hook was last called. */
	uint64 coming_kinds;
	int64 coming_bytes;
	uint64 announced_kinds;
	int64 announced_bytes;
} EtlStatementWork;

/* subcommands.c */
extern bool etl_has_subcommand(const EtlStatementWork *statement, AlterTableType type,
							   const char *name);

/* work.c */
extern EtlTableWork *etl_table_work(EtlStatementWork *statement, Oid relid);
extern void etl_count_index_scans(EtlTableWork *table);
extern List *etl_coming_hazards(const EtlStatementWork *statement);
extern List *etl_finished_hazards(const EtlStatementWork *statement);

/* advice.c */
extern const char *etl_advice(const EtlStatementWork *statement, EtlHazardKind kind,
							  const List *tables);

#endif
