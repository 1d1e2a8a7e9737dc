/* etl_schema_check(), and a contract's status. */
#include "postgres.h"

#include "capture/reference.h"
#include "contract/registry.h"
#include "diff/diff.h"
#include "miscadmin.h"
#include "server/call.h"
#include "store/rights.h"
#include "utils/builtins.h"

static void
emit(EtlRows *rows, const char *basis, const EtlChange *change, const char *verdict)
{
	etl_rows_add_change(rows, change);
	etl_rows_add_text(rows, basis);
	etl_rows_add_text(rows, verdict);
	etl_rows_emit(rows);
}

static void
emit_deviations(EtlRows *rows, const EtlContract *contract, EtlObservation *live)
{
	const EtlComparison *comparison = etl_contract_compare(contract, live);
	EtlVerdict verdict = etl_comparison_verdict(comparison);
	ListCell *cell;

	if (etl_contract_is_visible(contract))
	{
		foreach(cell, comparison->deviations)
		{
			const EtlDeviation *deviation = lfirst(cell);

			emit(rows, "contract", deviation->change, etl_verdicts.words[deviation->verdict]);
		}
	}
	else if (verdict != ETL_HOLDS)
	{
		EtlChange *change = etl_change_create(ETL_UNKNOWN_CHANGE, NULL, NULL, NULL);

		change->note = ETL_HIDDEN_CONTRACT;
		emit(rows, "contract", change, etl_verdicts.words[verdict]);
	}
}

static void
emit_since(EtlRows *rows, const char *basis, const char *subject, int32 number,
		   EtlObservation *live)
{
	const EtlVersion *version = number > 0 ? etl_version_get(subject, number) : NULL;
	ListCell *cell;

	if (version == NULL || !etl_may_read_version(etl_history_reader(), version))
		return;
	foreach(cell, etl_diff(etl_version_observation(version), live)->changes)
		emit(rows, basis, lfirst(cell), NULL);
}

PG_FUNCTION_INFO_V1(etl_schema_check);
Datum
etl_schema_check(PG_FUNCTION_ARGS)
{
	const char *subject = etl_subject_resolve(etl_text_arg(fcinfo, 0, "subject"));
	EtlRows *rows = etl_rows_begin(fcinfo);
	const EtlContract *contract;
	EtlObservation *live;
	int32 latest;

	etl_require_right(ETL_RIGHT_READ, subject);
	live = etl_observe_live(subject);
	contract = etl_contract_in_force(subject);
	latest = etl_latest_number(subject);

	/* No rows would read as a pass. */
	if (contract == NULL && latest == 0)
		etl_reject_unknown_subject(subject);
	if (contract != NULL)
		emit_deviations(rows, contract, live);
	emit_since(rows, "baseline", subject, etl_baseline_number(subject), live);
	emit_since(rows, "previous", subject, Max(latest - 1, 1), live);
	return (Datum) 0;
}

/* By the latest version, so that a list of all subjects locks no table. */
PG_FUNCTION_INFO_V1(etl_contract_status);
Datum
etl_contract_status(PG_FUNCTION_ARGS)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");
	const EtlContract *contract = etl_contract_in_force(subject);
	const EtlVersion *head;

	if (contract == NULL || !etl_may_read_subject(etl_reader_of_call(fcinfo), subject))
		PG_RETURN_NULL();
	head = etl_version_latest(subject);
	PG_RETURN_TEXT_P(cstring_to_text(
		etl_verdicts.words[head == NULL ? ETL_UNVERIFIABLE
										: etl_comparison_verdict(etl_compare(
											  contract->promise, etl_version_observation(head)))]));
}
