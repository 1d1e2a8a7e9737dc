/* Classifications: which subjects and fields are masked. */
#include "postgres.h"

#include "exchange/mask.h"
#include "server/call.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"

static bool
is_same(const EtlClassification *a, const EtlClassification *b)
{
	return strcmp(a->subjects, b->subjects) == 0 && etl_same_text(a->fields, b->fields);
}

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

static void
change(FunctionCallInfo fcinfo, const char *function, bool classified)
{
	EtlClassification wanted = {etl_pattern_canonical(etl_text_arg(fcinfo, 0, "subjects")),
								etl_optional_text_arg(fcinfo, 1)};
	EtlRecord *record;

	/* A classification masks mentions in every subject's rows. */
	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (wanted.fields != NULL && wanted.fields[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the pattern of fields must not be empty"),
				errhint("Pass NULL to classify whole subjects."));

	/* Observations name a nested field by its last part alone. */
	if (wanted.fields != NULL && strpbrk(wanted.fields, ".[{") != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the pattern of fields must match names, and not paths"),
				errhint("Write zip for address.zip, and * for a dot or bracket inside a name."));
	etl_prepare_to_write(function);
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	if ((find(etl_classifications(), &wanted) >= 0) == classified)
	{
		if (!classified)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("there is no such classification"),
					errhint("The view etlantic.classifications lists them."));
		return;
	}
	record = etl_record_create("classification_log");
	etl_set_text(record, "subjects", wanted.subjects);
	etl_set_text(record, "fields", wanted.fields);
	etl_set_bool(record, "classified", classified);
	etl_evidence_append(record);
	etl_audit(classified ? "classify" : "declassify", NULL, 0, NULL,
			  etl_detail("subjects", wanted.subjects, "fields", wanted.fields, NULL));
}

PG_FUNCTION_INFO_V1(etl_classify);
Datum
etl_classify(PG_FUNCTION_ARGS)
{
	change(fcinfo, "etl_classify", true);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_declassify);
Datum
etl_declassify(PG_FUNCTION_ARGS)
{
	change(fcinfo, "etl_declassify", false);
	PG_RETURN_VOID();
}
