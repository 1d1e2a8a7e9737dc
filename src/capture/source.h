/*
 * Recording the subjects of a PostgreSQL server that has no extension.
 *
 * They are outside subjects, whose names start with one prefix.  Unlike others they can be removed
 * and renamed, and they have partitions.
 */
#ifndef ETL_CAPTURE_SOURCE_H
#define ETL_CAPTURE_SOURCE_H

#include "store/versions.h"

/* A name that a source has, or had. */
typedef struct EtlSourceRecord
{
	const char *subject;
	const char *name;			 /* the subject without the prefix */
	EtlObservation *observation; /* NULL if it is absent */
	bool is_baseline;			 /* it is recorded as it is found, without changes */

	int32 version;		 /* the one that was recorded, or 0 */
	const char *problem; /* why it could not be */

	struct EtlSourceRecord *successor;	 /* the name that its object has now */
	struct EtlSourceRecord *predecessor; /* the name that its object had */
} EtlSourceRecord;

extern void etl_record_source(const List *records);

#endif
