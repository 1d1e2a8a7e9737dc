/*
 * A name that returns is judged against its last shape, whoever owned that, or a second role
 * would be a way round the policy.  But the new owner reads the result, so once the policy has
 * decided, only how grave the differences are is kept.
 */
#include "postgres.h"

#include "capture/successor.h"
#include "store/rights.h"

/* Returns whether a change tells of the new table alone, and nothing of the old one. */
static bool
tells_nothing(const EtlChange *change)
{
	return change->path == NULL &&
		   (change->kind == ETL_SUBJECT_ADDED || change->kind == ETL_UNKNOWN_CHANGE);
}

static EtlChange *
create_summary(const EtlVersion *version)
{
	/* With the fingerprint, an approval is for this shape only. */
	EtlChange *change = etl_subject_change(ETL_UNKNOWN_CHANGE, "another role's table",
										   etl_hash_text(&version->fingerprint));

	change->impact = ETL_INFORMATIONAL;
	change->breaks_readers = change->breaks_writers = false;
	change->note =
		psprintf("It differs from %s@%d or its contract, which the new owner may not read.",
				 version->subject, version->predecessor - 1);
	return change;
}

static void
merge(EtlFinding *summary, const EtlFinding *finding)
{
	EtlChange *change = unconstify(EtlChange *, summary->change);

	change->impact = Max(change->impact, finding->change->impact);
	change->risks |= finding->change->risks;
	change->breaks_readers |= finding->change->breaks_readers;
	change->breaks_writers |= finding->change->breaks_writers;
	if (finding->verdict == ETL_VIOLATED)
		summary->verdict = ETL_VIOLATED;
	summary->affected = list_concat(summary->affected, finding->affected);
	summary->consumers = etl_sorted_set(list_concat(summary->consumers, finding->consumers));
}

/*
 * Replaces the findings of a judged draft that brings a name back with one summary for each
 * action, unless the new owner may read the old table's history.
 */
void
etl_conceal_predecessor(EtlDraft *draft)
{
	const EtlVersion *version = &draft->version;
	EtlFinding *by_action[ETL_BLOCK_RUN + 1] = {NULL};
	List *findings = NIL;
	ListCell *cell;

	Assert(draft->head != NULL && !etl_version_is_present(draft->head));
	if (etl_may_read_version(etl_history_reader_for(version->owner.oid), draft->head))
		return;
	foreach(cell, draft->evaluation->findings)
	{
		EtlFinding *finding = lfirst(cell);
		EtlFinding **summary = &by_action[finding->action];

		if (tells_nothing(finding->change))
		{
			findings = lappend(findings, finding);
			continue;
		}
		if (*summary == NULL)
		{
			*summary = palloc(sizeof(EtlFinding));
			**summary = (EtlFinding){.change = create_summary(version),
									 .verdict = finding->verdict,
									 .action = finding->action,
									 .rule = finding->rule,
									 .reason = finding->reason};
			findings = lappend(findings, *summary);
		}
		merge(*summary, finding);
	}
	draft->evaluation->findings = findings;
	etl_draft_set_changes(draft, etl_evaluation_changes(draft->evaluation));

	/* Its results name the fields. */
	draft->assessment = NULL;
}
