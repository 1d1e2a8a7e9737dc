/* The versions that a pipeline's run made or confirmed. */
#ifndef ETL_STORE_RUNS_H
#define ETL_STORE_RUNS_H

#include "store/versions.h"

#define ETL_RUN_EVIDENCE "run_log"

typedef struct EtlRunEntry
{
	const char *run;
	const EtlVersion *version;
	bool changed;			/* this run made the version */
	EtlHash declared;		/* zeros without a contract */
	const char *context;	/* JSON */
	const char *provenance; /* JSON, of what this run observed */
} EtlRunEntry;

extern void etl_run_append(const EtlRunEntry *entry);

#endif
