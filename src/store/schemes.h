/*
 * Signature schemes.  A scheme is a number and, for each signed table, a fixed list of
 * columns.  Each scheme has all the columns of the one before it.
 *
 * Scheme 1 is that of release 0.1.0, whose tables have no column "scheme".  Scheme 2 signs
 * that column too, so nobody can change or remove a row's scheme, and signs jsonb in a form
 * that does not depend on the database's encoding.
 *
 * To sign a new column or table, list it in schemes.c under a new scheme.  The column must
 * be null in older rows.  A column that no scheme lists may hold anything: it is neither
 * signed nor exported, and nothing may trust it.
 */
#ifndef ETL_STORE_SCHEMES_H
#define ETL_STORE_SCHEMES_H

#include "store/record.h"

#define ETL_EVIDENCE_SUFFIX "_log"
#define ETL_SCHEME_COLUMN "scheme"

#define ETL_FIRST_SCHEME 1
#define ETL_CURRENT_SCHEME 2

typedef struct EtlSignedColumn
{
	int position; /* in EtlRecord's arrays */
	int32 scheme; /* the first that signs it */
} EtlSignedColumn;

/* A table's signed columns, in the order in which they are signed.  Their schemes never fall. */
typedef struct EtlSignedLayout
{
	int natts;			 /* how many columns the table has in all */
	int scheme_position; /* -1 until the extension is updated from 0.1.0 */
	int ncolumns;
	EtlSignedColumn columns[FLEXIBLE_ARRAY_MEMBER];
} EtlSignedLayout;

extern const EtlSignedLayout *etl_signed_layout(Relation table);
extern int32 etl_scheme_of(const EtlRecord *record, const EtlSignedLayout *layout);
extern bool etl_row_fits_scheme(const EtlRecord *record, const EtlSignedLayout *layout);
extern List *etl_evidence_tables(void);

#endif
