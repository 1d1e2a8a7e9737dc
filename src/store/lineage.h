/*
 * The tables of loaded lineage: lineage_loads has one row for each source, and
 * lineage_uses one for each use of a dataset that the source told of.
 *
 * They are not signed, because each load replaces all rows of its source.  No unique
 * index keeps two loads of one source apart, so a writer must hold a lock
 * on the name of the source.  Nothing here checks a right.
 */
#ifndef ETL_STORE_LINEAGE_H
#define ETL_STORE_LINEAGE_H

#include "model/bytes.h"
#include "model/vocabulary.h"
#include "store/role.h"
#include "utils/snapshot.h"

/* How much is known of a use.  The words of etl_bases are stored. */
typedef enum EtlBasis
{
	ETL_BY_COLUMN,	  /* the listed fields are all that the consumer reads */
	ETL_BY_DATASET,	  /* it reads the dataset; which fields is not known */
	ETL_OPAQUE,		  /* beyond the listed fields, it may or may not read the dataset */
	ETL_SYMLINK,	  /* there is no consumer: "writes" is another name of the dataset */
	ETL_MAYBE_SYMLINK /* the same, but "writes" may also be a different dataset */
} EtlBasis;

extern const EtlVocabulary etl_bases;

/* A row of lineage_uses.  EtlUse, in lineage/graph.h, explains the members. */
typedef struct EtlUseRow
{
	const char *dataset;
	const char *source;
	const char *consumer;
	const char *kind;
	EtlBasis basis;
	const char *owner;
	const char *writes;
	const char *note;
	List *fields; /* each flows into the item of "outputs" at the same position */
	List *outputs;
	List *columns;
	TransactionId xmin; /* of a row that was read */
} EtlUseRow;

extern List *etl_use_rows_read(const char *dataset, Snapshot snapshot);
extern void etl_use_row_insert(const EtlUseRow *row);

extern List *etl_lineage_source_owners(const char *source);
extern void etl_lineage_source_delete(const char *source);
extern void etl_lineage_source_insert(const char *source, const char *format, const EtlRole *owner,
									  const EtlHash *digest, int uses);

#endif
