/* OpenLineage's names for datasets, and which of them are relations of this database. */
#ifndef ETL_DATASETS_H
#define ETL_DATASETS_H

#include "lineage/evidence.h"

typedef struct EtlDataset
{
	const char *namespace;
	const char *name;
	const char *uri;
	const char *connection; /* from the dataSource facet; may be NULL */
	const char *owner;
	List *columns; /* paths, from the latest schema facet */
	List *traced;  /* the paths that column lineage names as outputs */
	List *symlinks;

	/* From etl_datasets_resolve(). */
	const char *key;
	const char *label; /* the local name of a symlink, if it has one; else the key */
} EtlDataset;

typedef struct EtlDatasets
{
	EtlEvidence *evidence;
	EtlMap *by_uri;
	List *all;
} EtlDatasets;

/*
 * The dataset that an object's "namespace" and "name" mean, with what its facets
 * add.  If either is missing it warns, and gives NULL.  It keeps no pointer into
 * the document.
 */
extern EtlDataset *etl_dataset_read(EtlDatasets *datasets, const EtlJson *json);

/* The first owner in the ownership facet of a job or a dataset; may be NULL. */
extern const char *etl_ownership_facet(const EtlJson *facets);

/* A namespace without the user and password that a careless producer leaves in it. */
extern char *etl_without_credentials(const char *namespace);

/* Once all are read: gives each its key, and adds the symlinks to the evidence. */
extern void etl_datasets_resolve(EtlDatasets *datasets);

#endif
