/*
 * OpenLineage's names for datasets, and which of them are relations of this database.
 *
 * All datasets of a document are read first.  Their keys and labels are final only after
 * etl_datasets_resolve().
 */
#ifndef ETL_DATASETS_H
#define ETL_DATASETS_H

#include "lineage/reader.h"

/* One dataset, with what all events have said about it. */
typedef struct EtlDataset
{
	const char *namespace;
	const char *name;
	const char *uri;
	const char *connection; /* from the dataSource facet; may be NULL */
	const char *owner;
	List *columns;	/* paths, from the latest schema facet */
	List *traced;	/* the paths that column lineage names as outputs */
	List *symlinks; /* each EtlDataset that is another name of it */

	/* From etl_datasets_resolve(). */
	const char *key;
	const char *label; /* the local name of a symlink, if it has one; else the key */
} EtlDataset;

/* The datasets of one document. */
typedef struct EtlDatasets
{
	EtlLineageLoad *load;
	EtlMap *by_uri;
	List *all;
} EtlDatasets;

extern EtlDataset *etl_dataset_read(EtlDatasets *datasets, const EtlJson *json);
extern const char *etl_ownership_facet(const EtlJson *facets);
extern char *etl_without_credentials(const char *namespace);
extern void etl_datasets_resolve(EtlDatasets *datasets);

#endif
