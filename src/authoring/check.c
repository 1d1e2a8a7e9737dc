/* Comparing a subject as it is now with its contract, its baseline and its previous version. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "capture/reference.h"
#include "contract/registry.h"
#include "diff/diff.h"
#include "store/rights.h"

static void
add_row(List **rows, const char *basis, const EtlChange *change, const char *verdict)
{
	EtlCheckedChange *row = palloc(sizeof(EtlCheckedChange));

	*row = (EtlCheckedChange){change, basis, verdict};
	*rows = lappend(*rows, row);
}

/* Of a contract that the current role may not see, this adds only a verdict other than "holds". */
static void
add_deviations(List **rows, const EtlContract *contract, EtlObservation *live)
{
	const EtlComparison *comparison = etl_contract_compare(contract, live);
	EtlVerdict verdict = etl_comparison_verdict(comparison);
	ListCell *cell;

	if (etl_contract_is_visible(contract))
	{
		foreach(cell, comparison->deviations)
		{
			const EtlDeviation *deviation = lfirst(cell);

			add_row(rows, "contract", deviation->change, etl_verdicts.words[deviation->verdict]);
		}
	}
	else if (verdict != ETL_HOLDS)
	{
		EtlChange *change = etl_change_create(ETL_UNKNOWN_CHANGE, NULL, NULL, NULL);

		change->note = ETL_HIDDEN_CONTRACT;
		add_row(rows, "contract", change, etl_verdicts.words[verdict]);
	}
}

/* Adds the changes since a version, if it exists and the current role may read it. */
static void
add_changes_since(List **rows, const char *basis, const char *subject, int32 number,
				  EtlObservation *live)
{
	const EtlVersion *version = number > 0 ? etl_version_get(subject, number) : NULL;
	ListCell *cell;

	if (version == NULL || !etl_may_read_version(etl_history_reader(), version))
		return;
	foreach(cell, etl_diff(etl_version_observation(version), live)->changes)
		add_row(rows, basis, lfirst(cell), NULL);
}

/*
 * Returns an EtlCheckedChange for each way in which a subject now differs from its contract, its
 * baseline and its previous version.  Raises an error if it has neither a history nor a contract.
 */
List *
etl_check_subject(const char *subject)
{
	EtlObservation *live = etl_observe_live(subject);
	const EtlContract *contract = etl_contract_in_force(subject);
	int32 latest = etl_latest_number(subject);
	List *rows = NIL;

	/* No rows would read as a pass. */
	if (contract == NULL && latest == 0)
		etl_reject_unknown_subject(subject);
	if (contract != NULL)
		add_deviations(&rows, contract, live);
	add_changes_since(&rows, "baseline", subject, etl_baseline_number(subject), live);
	add_changes_since(&rows, "previous", subject, Max(etl_previous_number(subject), 1), live);
	return rows;
}
