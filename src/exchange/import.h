/* Importing a bundle.  Importing it again adds nothing.  Nothing here checks a right. */
#ifndef ETL_IMPORT_H
#define ETL_IMPORT_H

#include "store/origins.h"

typedef struct EtlImport
{
	int64 added;
	int64 known;		  /* rows that were here already */
	const char *position; /* the text of how far the origin's history now reaches */
} EtlImport;

extern EtlImport etl_import(const EtlOrigin *origin, EtlBytes bytes);

#endif
