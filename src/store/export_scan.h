/*
 * Rows of evidence, in the form in which they leave this database.  Nothing here checks a
 * right, or takes a predicate lock.
 */
#ifndef ETL_STORE_EXPORT_SCAN_H
#define ETL_STORE_EXPORT_SCAN_H

#include "store/signature.h"

#define ETL_VERSION_EVIDENCE "version_log"

/* A row of any signed table, as a bundle carries it and a hub stores it. */
typedef struct EtlExportedRow
{
	const char *evidence; /* its table */
	int64 id;
	const char *chain;	 /* the table, a blank, and the subject or lane */
	int64 place;		 /* in its chain: the version, or the id */
	const char *subject; /* NULL if it has none */
	int32 version;		 /* 0 if it has none */
	EtlHash previous;	 /* the signature before it in its chain */
	EtlHash signature;
	bool after_checkpoint;	 /* the row before it was pruned */
	EtlRowValidity validity; /* what its origin found when it checked the signature */
	EtlHash digest;			 /* of a version's shape */
	const char *content;	 /* its signed columns and its signature, as jsonb prints them */
} EtlExportedRow;

typedef struct EtlExportScan EtlExportScan;

extern EtlExportScan *etl_export_scan_begin(const char *table, int64 after, Snapshot snapshot,
											bool with_own_rows);
extern bool etl_export_scan_next(EtlExportScan *scan);
extern EtlExportedRow etl_export_scan_row(const EtlExportScan *scan);
extern void etl_export_scan_end(EtlExportScan *scan);
extern int64 etl_export_first_row(const char *table, int64 id, Snapshot snapshot,
								  EtlHash *signature);

#endif
