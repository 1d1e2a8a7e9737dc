/* Inspecting a server that has no extension, from the rows of its catalogs. */
#ifndef ETL_INSPECT_SOURCE_H
#define ETL_INSPECT_SOURCE_H

#include "nodes/pg_list.h"

/* A subject of a source: its name there, and its observation or why there is none. */
typedef struct EtlSourceSubject
{
	const char *name;
	const char *observation; /* as JSON */
	const char *problem;
} EtlSourceSubject;

extern List *etl_inspect_source(char **catalogs, int count, uint32 identity);

#endif
