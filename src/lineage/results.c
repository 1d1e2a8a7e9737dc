/* Hides consequences from the roles that may not see them, and stores them in impact_log. */
#include "postgres.h"

#include "lineage/results.h"
#include "miscadmin.h"
#include "model/map.h"
#include "server/call.h"
#include "store/copied_tables.h"
#include "store/impacts.h"
#include "store/keys.h"
#include "utils/memutils.h"

#define HIDDEN "(hidden)"
#define PSEUDONYM_PREFIX "(hidden "
#define PSEUDONYM_BYTES 8

/* Keeps a stored row far below the size that a jsonb can have. */
#define MAX_RESULTS_IN_ROW 1000

static const char *const verdict_words[] = {"unaffected", "unknown", "affected"};

const EtlVocabulary etl_reach_verdicts = ETL_VOCABULARY("verdict", verdict_words);

/* Returns true if the reader may read every subject among the consequence's guards. */
static bool
is_visible(const EtlConsequence *consequence, EtlHistoryReader *reader)
{
	ListCell *cell;

	foreach(cell, consequence->guards)
	{
		if (!etl_may_read_subject(reader, lfirst(cell)))
			return false;
	}
	return true;
}

/*
 * Returns a consumer's pseudonym.  That is stable, so that an approval can tell a new consumer from
 * those it knew.  It is made with the signing key, so that nobody can test guesses; without a
 * usable key it is just "(hidden)".
 */
const char *
etl_reach_pseudonym(const EtlConsequence *consequence)
{
	const char *message = psprintf("pseudonym of %s in %s", consequence->consumer,
								   consequence->source ? consequence->source : "");
	EtlHash hash;

	if (!etl_key_is_usable() ||
		!etl_key_sign(etl_key_current(),
					  DatumGetByteaP(etl_bytea((EtlBytes){message, strlen(message)})), &hash))
		return HIDDEN;
	return psprintf(PSEUDONYM_PREFIX "%s)", etl_hex(hash.bytes, PSEUDONYM_BYTES));
}

/* Returns the consumer's name if every reader of the subject may see it, and else its pseudonym. */
const char *
etl_reach_stored_name(const EtlConsequence *consequence)
{
	return consequence->guards == NIL ? consequence->consumer : etl_reach_pseudonym(consequence);
}

/*
 * Returns the names of a subject's consumers for a reader, or with NULL the stored ones.  If the
 * current role may not read the subject, those that were loaded get pseudonyms.
 */
List *
etl_names_to_show(const char *subject, const List *consequences, EtlHistoryReader *reader)
{
	bool is_readable = consequences == NIL || etl_has_right(GetUserId(), ETL_RIGHT_READ, subject);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, consequences)
	{
		const EtlConsequence *consequence = lfirst(cell);

		if (!is_readable && consequence->source != NULL)
			names = etl_append_text(names, etl_reach_pseudonym(consequence));
		else
			names = etl_append_text(names, reader != NULL ? etl_reach_name(consequence, reader)
														  : etl_reach_stored_name(consequence));
	}
	return etl_sorted_set(names);
}

/*
 * Returns a consequence whose consumer is not among these names and pseudonyms, or NULL.  A scratch
 * copy has another key than its original, so there the pseudonyms can only be counted.
 */
static const EtlConsequence *
find_unlisted(const List *names, const List *consequences)
{
	EtlMap *listed = etl_map_create(list_length(names));
	int spare_pseudonyms = 0;
	ListCell *cell;

	foreach(cell, names)
	{
		if (etl_map_add(listed, lfirst(cell)) &&
			strncmp(lfirst(cell), PSEUDONYM_PREFIX, strlen(PSEUDONYM_PREFIX)) == 0 &&
			etl_has_copied_tables())
			spare_pseudonyms++;
	}
	foreach(cell, consequences)
	{
		const EtlConsequence *consequence = lfirst(cell);
		bool may_be_hidden = consequence->guards != NIL || consequence->source != NULL;

		CHECK_FOR_INTERRUPTS();
		if (consequence->guards == NIL && etl_map_get(listed, consequence->consumer) != NULL)
			continue;
		if (etl_map_add(listed, etl_reach_pseudonym(consequence)) &&
			(!may_be_hidden || --spare_pseudonyms < 0))
			return consequence;
	}
	return NULL;
}

/*
 * Returns a consequence whose consumer the approver cannot have known of, or NULL.  An approval
 * that came before any refusal or submission lists none, and knows those that are older than it.
 */
const EtlConsequence *
etl_unapproved_consequence(const EtlApproval *approval, const List *consequences)
{
	ListCell *cell;

	if (approval->knows_consumers)
		return find_unlisted(approval->consumers, consequences);
	foreach(cell, consequences)
	{
		if (((EtlConsequence *) lfirst(cell))->written > approval->written)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns the consumer's name if this reader may see it, and otherwise its pseudonym. */
const char *
etl_reach_name(const EtlConsequence *consequence, EtlHistoryReader *reader)
{
	return is_visible(consequence, reader) ? consequence->consumer
										   : etl_reach_stored_name(consequence);
}

/*
 * Returns the consequences that the current role may see.  Those of a change that it may
 * not see become a single unnamed one with their worst verdict and severity, unless all
 * are unaffected.  The list must be grouped by change.
 */
List *
etl_visible_consequences(const List *consequences)
{
	EtlHistoryReader *reader = etl_history_reader();
	EtlConsequence *hidden = NULL;
	List *visible = NIL;
	ListCell *cell;

	foreach(cell, consequences)
	{
		EtlConsequence *consequence = lfirst(cell);

		if (is_visible(consequence, reader))
			visible = lappend(visible, consequence);
		else if (consequence->verdict != ETL_UNAFFECTED)
		{
			if (hidden == NULL || hidden->change != consequence->change)
			{
				hidden = palloc(sizeof(EtlConsequence));
				*hidden =
					(EtlConsequence){consequence->change,
									 HIDDEN,
									 "hidden",
									 .depth = consequence->depth,
									 .via = list_make1(linitial(consequence->via)),
									 .reason = "It takes the right to read other subjects to see "
											   "these consumers."};
				visible = lappend(visible, hidden);
			}
			hidden->verdict = Max(hidden->verdict, consequence->verdict);
			hidden->severity = Max(hidden->severity, consequence->severity);
		}
	}
	return visible;
}

/* Appends a consequence as the JSON object that impact_log stores. */
static void
put_consequence(StringInfo out, const EtlConsequence *consequence)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "kind", etl_change_kinds.words[consequence->change->kind]);
	etl_json_put_string(out, "path", consequence->change->path);
	etl_json_put_string(out, "consumer", consequence->consumer);
	etl_json_put_string(out, "consumer_kind", consequence->kind);
	etl_json_put_string(out, "consumer_path", consequence->consumer_path);
	etl_json_put_string(out, "owner", consequence->owner);
	etl_json_put_string(out, "source", consequence->source);
	etl_json_put_int(out, "depth", consequence->depth);
	etl_json_put_strings(out, "via", consequence->via);
	etl_json_put_string(out, "verdict", etl_reach_verdicts.words[consequence->verdict]);
	etl_json_put_string(out, "severity", etl_severities.words[consequence->severity]);
	etl_json_put_string(out, "reason", consequence->reason);
	appendStringInfoChar(out, '}');
}

/* Stores consequences that have the same guards as one row of impact_log. */
static void
store_row(const List *consequences, const EtlVersion *version)
{
	const List *guards = ((EtlConsequence *) linitial(consequences))->guards;
	StringInfoData results;
	ListCell *cell;

	initStringInfo(&results);
	etl_json_open(&results, NULL, '[');
	foreach(cell, consequences)
		put_consequence(&results, lfirst(cell));
	appendStringInfoChar(&results, ']');
	etl_impact_append(version, guards, results.data);
}

/*
 * Splits consequences into groups that have the same guards and fit in a row.  Returns a
 * List ** for each group, in the order of their first members.
 */
static List *
group_by_guards(const List *consequences)
{
	EtlMap *open = etl_map_create(8);
	List *groups = NIL;
	StringInfoData key;
	ListCell *cell;

	initStringInfo(&key);
	foreach(cell, consequences)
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

/*
 * Stores an assessment in impact_log, for a version that has been appended.  It does
 * nothing if the assessment is NULL or empty.
 */
void
etl_assessment_store(const EtlAssessment *assessment, const EtlVersion *version)
{
	MemoryContext scratch;
	ListCell *cell;

	if (assessment == NULL || assessment->consequences == NIL)
		return;
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic impact", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, group_by_guards(assessment->consequences))
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		store_row(*(List **) lfirst(cell), version);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
