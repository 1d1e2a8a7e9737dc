/*
 * Classifications: which subjects and fields are masked.  In classification_log, the latest
 * row of each pair of patterns counts.  Nothing here checks a right.
 */
#ifndef ETL_STORE_CLASSIFICATIONS_H
#define ETL_STORE_CLASSIFICATIONS_H

#include "nodes/pg_list.h"

typedef struct EtlClassification
{
	const char *subjects;
	const char *fields; /* NULL for the whole subject */
} EtlClassification;

extern List *etl_classifications(void);
extern void etl_classification_set(const EtlClassification *wanted, bool classified);

#endif
