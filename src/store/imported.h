/*
 * Other databases' history.  It has tables of its own, which capture, gates, references and
 * approvals never read, so none of it can act here.
 *
 * Whoever writes for an origin holds etl_origin_lock().  A NULL snapshot stands for all that
 * has committed.  Nothing here checks a right.
 */
#ifndef ETL_STORE_IMPORTED_H
#define ETL_STORE_IMPORTED_H

#include "store/export_scan.h"

/* How much of an origin's history is here. */
typedef struct EtlImportProgress
{
	const char *position; /* its text; NULL before the first import */
	int64 rows;
} EtlImportProgress;

typedef struct EtlImportedRow
{
	EtlExportedRow row;
	bool starts_subject; /* it is the first version of its subject that was imported */
	EtlHash attestation; /* the signature of the other two under the origin's secret */
} EtlImportedRow;

/* A bundle of another database's feed, still encrypted. */
typedef struct EtlReceivedBundle
{
	const char *origin;
	int64 sequence;
	EtlBytes bundle;
	TimestampTz received_at;
} EtlReceivedBundle;

extern EtlImportProgress etl_import_progress(const char *origin, Snapshot snapshot);
extern void etl_import_progress_store(const char *origin, EtlImportProgress progress);
extern void etl_imported_insert(const char *origin, const EtlImportedRow *imported);
extern EtlHash etl_imported_signature(const char *origin, const char *evidence, int64 id);
extern int64 etl_imported_place_up_to(const char *origin, const char *chain, int64 place,
									  EtlHash *signature);
extern bool etl_imported_version(const char *origin, const char *subject, const int32 *version,
								 EtlExportedRow *row);
extern int64 etl_imported_walk(const char *origin,
							   void (*callback)(const EtlImportedRow *imported, void *argument),
							   void *argument);
extern List *etl_imported_rows_of(const char *origin, const char *evidence, const char *subject,
								  int32 version);
extern List *etl_imported_origins(void);
extern int64 etl_imported_delete(const char *origin);
extern EtlBytes etl_imported_shape(const EtlHash *digest, Snapshot snapshot);
extern void etl_imported_shape_store(const EtlHash *digest, EtlBytes shape);
extern void etl_imported_shapes_keep(void);
extern void etl_imported_shapes_drop_unused(void);
extern EtlReceivedBundle etl_received_bundle_read(EtlRecord *record, TimestampTz received_at);
extern void etl_inbox_add(const EtlReceivedBundle *received, const char *code, const char *problem);
extern const char *etl_inbox_problem(const char *origin, Snapshot snapshot);
extern void etl_inbox_take(const char *origin, const char *code,
						   bool (*take)(EtlReceivedBundle *received, void *argument),
						   void *argument);
extern int64 etl_inbox_delete(const char *origin);

#endif
