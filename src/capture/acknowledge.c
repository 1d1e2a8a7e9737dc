/* etl_schema_acknowledge(): a person's word on drift. */
#include "postgres.h"

#include "capture/reference.h"
#include "server/call.h"
#include "store/locks.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "store/signing.h"

PG_FUNCTION_INFO_V1(etl_schema_acknowledge);
Datum
etl_schema_acknowledge(PG_FUNCTION_ARGS)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, 0, "reference"));
	EtlState state = (EtlState) etl_word_require(&etl_states, etl_text_arg(fcinfo, 1, "state"));
	EtlReview review = {.status.state = state,
						.note = etl_optional_text_arg(fcinfo, 2),
						.link = etl_optional_text_arg(fcinfo, 3)};
	const char *subject = reference.subject;
	const EtlVersion *version;
	const EtlVersion *first_open;
	int32 baseline;
	int count = 1;

	etl_require_right(ETL_RIGHT_REVIEW, subject);
	etl_prepare_to_write("etl_schema_acknowledge");
	etl_lock_subject(subject);
	version = etl_reference_version(&reference);
	baseline = etl_baseline_number(subject);
	first_open = etl_version_get(subject, baseline + 1);
	if (first_open != NULL)
		count += etl_review_open_versions(first_open, version->version - 1, review);
	review.status.action = etl_version_status(version).action;
	etl_review_append(version, &review);

	etl_audit("acknowledge", subject, version->version, version->request,
			  etl_detail("state", etl_states.words[state], "note", review.note, "link", review.link,
						 NULL));
	etl_audit_baseline(subject, baseline, etl_baseline_number(subject), etl_states.words[state]);
	PG_RETURN_INT32(count);
}
