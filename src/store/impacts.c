/* Writes impact_log. */
#include "postgres.h"

#include "store/impacts.h"
#include "store/signing.h"

/*
 * Signs and appends a row for a version that has been appended itself.  "results" is
 * the text of a JSON array.  "guards" names the subjects, besides the version's own,
 * that a role must be allowed to read to see the row.
 */
void
etl_impact_append(const EtlVersion *version, const List *guards, const char *results)
{
	EtlRecord *record = etl_record_create("impact_log");

	etl_set_number(record, "recorded_at", version->recorded_at);
	etl_set_actor(record, &version->actor);
	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	if (guards != NIL)
		etl_set_texts(record, "guards", guards);
	etl_set_jsonb(record, "results", results);
	etl_evidence_append(record);
}
