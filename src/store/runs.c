/* Writing etlantic.run_log. */
#include "postgres.h"

#include "store/runs.h"
#include "store/signing.h"

/* Stores that a run recorded a version, unless an earlier try of that run did. */
void
etl_run_append(const EtlRunEntry *entry)
{
	const EtlVersion *version = entry->version;
	EtlCursor *cursor = etl_cursor("run_log_run");
	EtlRecord *record;

	etl_where_text(cursor, entry->run);
	etl_where_text(cursor, version->subject);
	etl_where_number(cursor, BTEqualStrategyNumber, version->version);
	if (etl_cursor_finds(cursor))
		return;
	record = etl_record_create(ETL_RUN_EVIDENCE);
	etl_set_text(record, "run", entry->run);
	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	etl_set_bool(record, "changed", entry->changed);
	etl_set_hash(record, "declared", &entry->declared);
	etl_set_hash(record, "previous", entry->changed ? &version->prior : &version->fingerprint);
	etl_set_hash(record, "observed", &version->fingerprint);
	etl_set_jsonb(record, "context", entry->context);
	etl_set_jsonb(record, "provenance", entry->provenance);
	etl_evidence_append(record);
}
