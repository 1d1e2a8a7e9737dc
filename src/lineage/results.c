/* The results of an analysis: who may see them, as rows, and as stored evidence. */
#include "postgres.h"

#include "lineage/results.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/map.h"
#include "store/keys.h"
#include "store/signing.h"
#include "utils/memutils.h"

#define HIDDEN "(hidden)"
#define PSEUDONYM_BYTES 8

/* Keeps a stored row far below the size that a jsonb can have. */
#define MAX_RESULTS_IN_ROW 1000

static const char *const verdict_words[] = {"unaffected", "unknown", "affected"};

const EtlVocabulary etl_reach_verdicts = ETL_VOCABULARY("verdict", verdict_words);

static bool
is_visible(const EtlConsequence *reach, EtlHistoryReader *reader)
{
	ListCell *cell;

	foreach(cell, reach->guards)
	{
		if (!etl_may_read_subject(reader, lfirst(cell)))
			return false;
	}
	return true;
}

/* An approval has to tell a new consumer from those it knew.  The key keeps names from guesses. */
const char *
etl_reach_stored_name(const EtlConsequence *reach)
{
	const char *message;
	EtlHash hash;

	if (reach->guards == NIL)
		return reach->consumer;
	message =
		psprintf("pseudonym of %s in %s", reach->consumer, reach->source ? reach->source : "");
	if (!etl_key_is_usable() ||
		!etl_key_sign(etl_key_current(),
					  DatumGetByteaP(etl_bytea((EtlBytes){message, strlen(message)})), &hash))
		return HIDDEN;
	return psprintf("(hidden %s)", etl_hex(hash.bytes, PSEUDONYM_BYTES));
}

const char *
etl_reach_name(const EtlConsequence *reach, EtlHistoryReader *reader)
{
	return is_visible(reach, reader) ? reach->consumer : etl_reach_stored_name(reach);
}

List *
etl_reaches_visible(const List *reaches)
{
	EtlHistoryReader *reader = etl_history_reader();
	EtlConsequence *hidden = NULL;
	List *visible = NIL;
	ListCell *cell;

	foreach(cell, reaches)
	{
		EtlConsequence *reach = lfirst(cell);

		if (is_visible(reach, reader))
			visible = lappend(visible, reach);
		else if (reach->verdict != ETL_UNAFFECTED)
		{
			if (hidden == NULL || hidden->change != reach->change)
			{
				hidden = palloc(sizeof(EtlConsequence));
				*hidden =
					(EtlConsequence){reach->change,
									 HIDDEN,
									 "hidden",
									 .depth = reach->depth,
									 .via = list_make1(linitial(reach->via)),
									 .reason = "It takes the right to read other subjects to see "
											   "these consumers."};
				visible = lappend(visible, hidden);
			}
			hidden->verdict = Max(hidden->verdict, reach->verdict);
			hidden->severity = Max(hidden->severity, reach->severity);
		}
	}
	return visible;
}

PG_FUNCTION_INFO_V1(etl_schema_impact);
Datum
etl_schema_impact(PG_FUNCTION_ARGS)
{
	const EtlChangeSet *set = ETL_GETARG_CHANGE_SET(0);
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	if (set->subject == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("change set has no subject, so its consumers cannot be found"),
				errhint("Compare with a baseline that has one, such as etl_schema('orders')."));
	etl_require_right(ETL_RIGHT_READ, set->subject);
	foreach(cell, etl_lineage_impact(set))
	{
		const EtlConsequence *reach = lfirst(cell);

		etl_rows_add_text(rows, reach->consumer);
		etl_rows_add_text(rows, reach->kind);
		etl_rows_add_text(rows, reach->change->path);
		etl_rows_add_text(rows, reach->consumer_path);
		etl_rows_add_int(rows, reach->depth);
		etl_rows_add(rows, etl_text_array(reach->via), false);
		etl_rows_add_text(rows, etl_reach_verdicts.words[reach->verdict]);
		etl_rows_add_text(rows, etl_severities.words[reach->severity]);
		etl_rows_add_text(rows, reach->reason);
		etl_rows_add_text(rows, etl_change_kinds.words[reach->change->kind]);
		etl_rows_add_text(rows, reach->owner);
		etl_rows_add_text(rows, reach->source);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

static void
put_reach(StringInfo out, const EtlConsequence *reach)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "kind", etl_change_kinds.words[reach->change->kind]);
	etl_json_put_string(out, "path", reach->change->path);
	etl_json_put_string(out, "consumer", reach->consumer);
	etl_json_put_string(out, "consumer_kind", reach->kind);
	etl_json_put_string(out, "consumer_path", reach->consumer_path);
	etl_json_put_string(out, "owner", reach->owner);
	etl_json_put_string(out, "source", reach->source);
	etl_json_put_int(out, "depth", reach->depth);
	etl_json_put_strings(out, "via", reach->via);
	etl_json_put_string(out, "verdict", etl_reach_verdicts.words[reach->verdict]);
	etl_json_put_string(out, "severity", etl_severities.words[reach->severity]);
	etl_json_put_string(out, "reason", reach->reason);
	appendStringInfoChar(out, '}');
}

static void
store_row(const List *reaches, const EtlVersion *version)
{
	const List *guards = ((EtlConsequence *) linitial(reaches))->guards;
	EtlRecord *record = etl_record_create("impact_log");
	StringInfoData results;
	ListCell *cell;

	initStringInfo(&results);
	etl_json_open(&results, NULL, '[');
	foreach(cell, reaches)
		put_reach(&results, lfirst(cell));
	appendStringInfoChar(&results, ']');

	etl_set_number(record, "recorded_at", version->recorded_at);
	etl_set_actor(record, &version->actor);
	etl_set_text(record, "subject", version->subject);
	etl_set_number(record, "version", version->version);
	if (guards != NIL)
		etl_set_texts(record, "guards", guards);
	etl_set_jsonb(record, "results", results.data);
	etl_evidence_append(record);
}

/* Lists of results that need the same rights, in the order of their first members. */
static List *
group_by_guards(const List *reaches)
{
	EtlMap *open = etl_map_create(8);
	List *groups = NIL;
	StringInfoData key;
	ListCell *cell;

	initStringInfo(&key);
	foreach(cell, reaches)
	{
		List **group;

		resetStringInfo(&key);
		etl_json_put_strings(&key, NULL, ((EtlConsequence *) lfirst(cell))->guards);
		group = etl_map_get(open, key.data);
		if (group == NULL || list_length(*group) == MAX_RESULTS_IN_ROW)
		{
			group = palloc0(sizeof(List *));
			*etl_map_slot(open, pstrdup(key.data)) = group;
			groups = lappend(groups, group);
		}
		*group = lappend(*group, lfirst(cell));
	}
	return groups;
}

void
etl_assessment_store(const EtlAssessment *assessment, const EtlVersion *version)
{
	MemoryContext scratch;
	ListCell *cell;

	if (assessment == NULL || assessment->reaches == NIL)
		return;
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic impact", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, group_by_guards(assessment->reaches))
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		store_row(*(List **) lfirst(cell), version);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
