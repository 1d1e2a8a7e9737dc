/* Reading and writing etlantic.run_block_log. */
#include "postgres.h"

#include "store/run_blocks.h"
#include "store/signing.h"

/* Returns the EtlRunBlocks that were ever stored for a run. */
List *
etl_run_blocks(const char *run)
{
	EtlCursor *cursor = etl_cursor("run_block_log_run");
	List *blocks = NIL;
	EtlRecord *record;

	etl_where_text(cursor, run);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlRunBlock *block = palloc(sizeof(EtlRunBlock));

		block->subject = etl_text_of(record, "subject");
		block->version = (int32) etl_number_of(record, "version");
		blocks = lappend(blocks, block);
	}
	return blocks;
}

/* Closes every gate for a run while this version is open.  Doing it twice stores one row. */
void
etl_block_run(const char *run, const char *subject, int32 version)
{
	EtlRecord *record;
	ListCell *cell;

	foreach(cell, etl_run_blocks(run))
	{
		const EtlRunBlock *block = lfirst(cell);

		if (block->version == version && strcmp(block->subject, subject) == 0)
			return;
	}
	record = etl_record_create("run_block_log");
	etl_set_text(record, "run", run);
	etl_set_text(record, "subject", subject);
	etl_set_number(record, "version", version);
	etl_evidence_append(record);
}
