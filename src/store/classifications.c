/* Reading and changing classifications. */
#include "postgres.h"

#include "store/classifications.h"
#include "store/locks.h"
#include "store/signing.h"

static bool
is_same(const EtlClassification *a, const EtlClassification *b)
{
	return strcmp(a->subjects, b->subjects) == 0 && etl_same_text(a->fields, b->fields);
}

/* Returns the place in a list of the classification that has the same patterns, or -1. */
static int
find(const List *classifications, const EtlClassification *wanted)
{
	ListCell *cell;

	foreach(cell, classifications)
	{
		if (is_same(lfirst(cell), wanted))
			return foreach_current_index(cell);
	}
	return -1;
}

/* Returns a list of the EtlClassification that are in force, oldest first. */
List *
etl_classifications(void)
{
	EtlCursor *cursor = etl_cursor("classification_log_pkey");
	List *in_force = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlClassification *classification = palloc(sizeof(EtlClassification));
		int position;

		classification->subjects = etl_text_of(record, "subjects");
		classification->fields = etl_text_of(record, "fields");
		if ((position = find(in_force, classification)) >= 0)
			in_force = list_delete_nth_cell(in_force, position);
		if (etl_bool_of(record, "classified"))
			in_force = lappend(in_force, classification);
	}
	return in_force;
}

/*
 * Puts a classification in force or takes it back, and audits that.  Repeating one does
 * nothing, and taking back one that is not in force is an error.  Takes the administration
 * lock.
 */
void
etl_classification_set(const EtlClassification *wanted, bool classified)
{
	EtlRecord *record;

	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	if ((find(etl_classifications(), wanted) >= 0) == classified)
	{
		if (!classified)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("there is no such classification"),
					errhint("The view etlantic.classifications lists them."));
		return;
	}
	record = etl_record_create("classification_log");
	etl_set_text(record, "subjects", wanted->subjects);
	etl_set_text(record, "fields", wanted->fields);
	etl_set_bool(record, "classified", classified);
	etl_evidence_append(record);
	etl_audit(classified ? "classify" : "declassify", NULL, 0, NULL,
			  etl_detail("subjects", wanted->subjects, "fields", wanted->fields, NULL));
}
