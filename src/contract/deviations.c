/* Collecting the deviations of a comparison, and its overall verdict. */
#include "postgres.h"

#include "contract/promises.h"

/*
 * Adds a deviation, and gives its change the note and the impact that go with its verdict.  The
 * change of an unverifiable one becomes an unknown_change.
 */
void
etl_add_deviation(EtlComparison *comparison, EtlDeviation deviation, const char *note)
{
	EtlDeviation *copy = palloc(sizeof(EtlDeviation));
	EtlChange *change = deviation.change;

	Assert(change != NULL && deviation.verdict != ETL_NO_CONTRACT);
	Assert(note != NULL || deviation.verdict == ETL_HOLDS);
	if (deviation.verdict == ETL_UNVERIFIABLE)
		change = etl_change_create(ETL_UNKNOWN_CHANGE, change->path, change->before, change->after);
	else if (deviation.verdict == ETL_VIOLATED)
		etl_change_set_impact(change,
							  change->kind == ETL_TYPE_WIDENED ? ETL_CONDITIONAL : ETL_BREAKING);
	change->note = note;
	*copy = deviation;
	copy->change = change;
	comparison->deviations = lappend(comparison->deviations, copy);
}

/* Returns the worst verdict of a comparison: violated, then unverifiable, then holds. */
EtlVerdict
etl_comparison_verdict(const EtlComparison *comparison)
{
	EtlVerdict worst = ETL_HOLDS;
	ListCell *cell;

	foreach(cell, comparison->deviations)
	{
		EtlVerdict verdict = ((EtlDeviation *) lfirst(cell))->verdict;

		if (verdict != ETL_HOLDS && worst != ETL_VIOLATED)
			worst = verdict;
	}
	return worst;
}
