/* The versions that block a pipeline's run, for as long as they are open. */
#ifndef ETL_STORE_RUN_BLOCKS_H
#define ETL_STORE_RUN_BLOCKS_H

#include "nodes/pg_list.h"

typedef struct EtlRunBlock
{
	const char *subject;
	int32 version;
} EtlRunBlock;

extern List *etl_run_blocks(const char *run);
extern void etl_block_run(const char *run, const char *subject, int32 version);

#endif
