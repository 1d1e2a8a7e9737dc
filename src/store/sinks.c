/* Reading and writing sink_log. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "store/sinks.h"
#include "utils/builtins.h"

/* The stored words for EtlReplicaPhase, in its order. */
static const char *const phase_words[] = {"wanted", "flowing", "held", "stranded"};
static const EtlVocabulary phases = ETL_VOCABULARY("phase", phase_words);

/* Opens an index on the rows of one sink, from the latest backwards. */
static EtlCursor *
newest_first(const char *index, const char *name)
{
	EtlCursor *cursor = etl_cursor(index);

	cursor->backward = true;
	etl_where_text(cursor, name);
	return cursor;
}

static EtlReplica
read_replica(EtlRecord *record)
{
	EtlBytes schema = etl_bytes_in(record, "schema");

	return (EtlReplica){etl_text_of(record, "feed"),
						etl_text_of(record, "stream"),
						(EtlReplicaPhase) etl_word_of(record, "phase", &phases, 0),
						schema.data != NULL ? etl_observation_from_bytes(schema) : NULL,
						etl_number_of(record, "position"),
						etl_texts_of(record, "verdicts"),
						etl_text_of(record, "note"),
						etl_number_of(record, "expected_rows")};
}

static void
set_replica(EtlRecord *record, const EtlReplica *replica)
{
	Assert(replica->phase < lengthof(phase_words));
	etl_set_text(record, "feed", replica->subscription);
	etl_set_text(record, "stream", replica->stream);
	etl_set_text(record, "phase", phase_words[replica->phase]);
	if (replica->schema != NULL)
		etl_set_datum(record, "schema", BYTEAOID, etl_observation_datum(replica->schema));
	etl_set_optional_number(record, "position", (int64) replica->position);
	etl_set_texts(record, "verdicts", replica->choices);
	etl_set_text(record, "note", replica->note);
	etl_set_optional_number(record, "expected_rows", replica->expected_rows);
}

/*
 * Returns the sink's latest state, or with "without_shadow" the latest in which it had no
 * shadow table.  Returns NULL if there is none, or the sink was removed in it.
 */
static EtlSink *
latest_state(const char *name, bool without_shadow)
{
	EtlCursor *cursor = newest_first("sink_log_sink", name);
	EtlRecord *record;
	EtlSink *sink;

	do
		record = etl_cursor_next(cursor);
	while (record != NULL && without_shadow && !etl_is_null(record, "shadow"));
	if (record == NULL)
		return NULL;
	sink = palloc(sizeof(EtlSink));
	sink->name = etl_text_of(record, "sink");
	sink->subject = etl_text_of(record, "subject");
	sink->options = etl_sink_options_parse(etl_jsonb_of(record, "options"));
	sink->removed = etl_bool_of(record, "removed");
	sink->relation = etl_number_of(record, "relation");
	sink->owner = etl_role_of(record, "owner");
	sink->version = (int32) etl_number_of(record, "version");
	sink->shape_version = (int32) etl_number_of(record, "shape_version");
	sink->storage = etl_number_of(record, "storage");
	sink->kept = etl_texts_of(record, "kept");
	sink->pending = etl_number_of(record, "pending");
	sink->shadow = etl_text_of(record, "shadow");
	sink->resync = etl_number_of(record, "resync");
	sink->requester =
		(EtlActor){etl_role_of(record, "sponsor"), etl_role_of(record, "sponsor_role")};
	sink->built = etl_hash_of(record, "built");
	sink->properties = etl_texts_of(record, "belongings");
	sink->parts = etl_texts_of(record, "parts");
	sink->naming = etl_texts_of(record, "naming");
	sink->replica = read_replica(record);
	sink->outside_table = etl_sink_is_outside(sink) ? sink->replica.schema : NULL;
	etl_cursor_close(cursor);
	return sink->removed ? NULL : sink;
}

/* Returns the named sink as it was last stored, or NULL if there is none. */
EtlSink *
etl_sink_find(const char *name)
{
	return latest_state(name, false);
}

/* Returns the named sink, or raises an error if there is none. */
EtlSink *
etl_sink_require(const char *name)
{
	EtlSink *sink = etl_sink_find(name);

	if (sink == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("%s is not a sink", name),
				errhint("The view etlantic.sinks lists them."));
	return sink;
}

/* Returns a sink that has a shadow table as it was before its resync began. */
EtlSink *
etl_sink_before_resync(const char *name)
{
	EtlSink *sink = latest_state(name, true);

	if (sink == NULL)
		etl_report_damage("A sink has a shadow table and no earlier state.");
	return sink;
}

/* Returns the sink whose shadow table has this name, or NULL. */
EtlSink *
etl_sink_of_shadow(const char *shadow)
{
	ListCell *cell;

	if (strstr(shadow, ETL_SHADOW_SUFFIX) == NULL)
		return NULL;
	foreach(cell, etl_sink_names())
	{
		EtlSink *sink = etl_sink_find(lfirst(cell));

		if (sink != NULL && etl_same_text(sink->shadow, shadow))
			return sink;
	}
	return NULL;
}

/*
 * Returns the names of all sinks, in order.  It takes one index look-up for each, however long
 * its log is.
 */
List *
etl_sink_names(void)
{
	const char *name = NULL;
	List *names = NIL;

	for (;;)
	{
		EtlCursor *cursor = etl_cursor("sink_log_sink");
		EtlRecord *record;

		cursor->backward = true;
		if (name != NULL)
			etl_where(cursor, BTLessStrategyNumber, TEXTOID, CStringGetTextDatum(name));
		if ((record = etl_cursor_next(cursor)) == NULL)
			break;
		name = etl_text_of(record, "sink");
		if (!etl_bool_of(record, "removed"))
			names = lcons(unconstify(char *, name), names);
		etl_cursor_close(cursor);
	}
	return names;
}

static uint32
lock_key(const char *name)
{
	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

/*
 * Takes the lock that orders all work on one sink, until the transaction ends.  Read the sink
 * again after taking it.
 */
void
etl_sink_lock(const char *name)
{
	etl_lock(ETL_LOCK_SINK, lock_key(name));
}

/* Takes the lock of etl_sink_lock() if it is free, and returns whether it was. */
bool
etl_try_sink_lock(const char *name)
{
	return etl_try_lock(ETL_LOCK_SINK, lock_key(name));
}

/*
 * Appends the sink's state to the log.  "decision" says what DDL led to it, and may be NULL.
 * The caller holds the sink's lock.
 */
void
etl_sink_store(const EtlSink *sink, const EtlSinkDecision *decision)
{
	EtlRecord *record = etl_record_create("sink_log");

	Assert(sink->name != NULL && sink->subject != NULL);
	Assert(sink->shape_version <= sink->version);
	etl_set_text(record, "sink", sink->name);
	etl_set_text(record, "subject", sink->subject);
	etl_set_jsonb(record, "options", etl_sink_options_json(&sink->options));
	etl_set_bool(record, "removed", sink->removed);
	etl_set_number(record, "relation", (int64) sink->relation);
	etl_set_role(record, "owner", &sink->owner);
	etl_set_number(record, "version", sink->version);
	etl_set_number(record, "shape_version", sink->shape_version);
	etl_set_optional_number(record, "storage", sink->storage);
	etl_set_texts(record, "kept", sink->kept);
	etl_set_optional_number(record, "pending", sink->pending);
	etl_set_text(record, "shadow", sink->shadow);
	etl_set_optional_number(record, "resync", sink->resync);
	etl_set_role(record, "sponsor", &sink->requester.login);
	etl_set_role(record, "sponsor_role", &sink->requester.role);
	etl_set_hash(record, "built", &sink->built);
	if (sink->shadow != NULL)
	{
		etl_set_texts(record, "belongings", sink->properties);
		etl_set_texts(record, "parts", sink->parts);
		etl_set_texts(record, "naming", sink->naming);
	}
	if (sink->replica.subscription != NULL)
		set_replica(record, &sink->replica);
	if (sink->outside_table != NULL)
		etl_set_datum(record, "schema", BYTEAOID, etl_observation_datum(sink->outside_table));
	if (decision != NULL)
	{
		etl_set_hash(record, "decided_from", &decision->before);
		etl_set_hash(record, "decided_to", &decision->after);
		etl_set_number(record, "decided_version", decision->version);
	}
	if (decision != NULL && decision->decider.role.name != NULL)
	{
		etl_set_role(record, "decider", &decision->decider.login);
		etl_set_role(record, "decider_role", &decision->decider.role);
	}
	etl_evidence_append(record);
}

static bool
is_of_this_transaction(const EtlCursor *cursor)
{
	return TransactionIdIsCurrentTransactionId(
		HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(cursor->slot, false, NULL)->t_data));
}

/*
 * Returns whether the role that made the row's decision could also have approved the sink's own
 * change under the policy.
 */
static bool
decider_may_approve(EtlRecord *row, const char *sink, const EtlPolicy *policy)
{
	const EtlVersion *cause =
		etl_version_get(etl_text_of(row, "subject"), (int32) etl_number_of(row, "decided_version"));

	if (!etl_has_right(etl_role_of(row, "decider_role").oid, ETL_RIGHT_REVIEW, sink))
		return false;
	return !policy->separate_approver || !etl_is_null(row, "feed") ||
		   (cause != NULL && cause->actor.login.oid != etl_role_of(row, "decider").oid);
}

/*
 * Returns whether the sink's table went from one digest to the other by nothing but this
 * transaction's decisions, each by a role that could have approved it, and the safe changes
 * that came with them.  The commit then counts that as an approval.
 */
bool
etl_sink_change_was_decided(const char *sink, const EtlHash *before, const EtlHash *after,
							const EtlPolicy *policy)
{
	EtlCursor *cursor = newest_first("sink_log_sink", sink);
	EtlHash reached = *after;
	bool decided = false;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlHash from = etl_hash_of(record, "decided_from");
		EtlHash to = etl_hash_of(record, "decided_to");

		if (!is_of_this_transaction(cursor))
			break;
		if (etl_hash_is_absent(&to) || !etl_hash_equal(&to, &reached))
			continue;
		if (!etl_is_null(record, "decider") && !decider_may_approve(record, sink, policy))
			break;
		decided |= !etl_is_null(record, "decider");
		reached = from;
	}
	if (record != NULL)
		etl_cursor_close(cursor);
	return decided && etl_hash_equal(&reached, before);
}

/* Notes that a sink needs a subject's versions from this one on. 0 stands for none. */
static void
note_needed(EtlMap *for_sinks, const char *subject, int64 version)
{
	void **slot = etl_map_slot(for_sinks, subject);

	if (*slot == NULL)
		*(int32 *) (*slot = palloc(sizeof(int32))) = PG_INT32_MAX;
	if (version > 0 && version < *(int32 *) *slot)
		*(int32 *) *slot = (int32) version;
}

/*
 * Returns a map from each subject that has a sink to an int32: the earliest version that its sinks
 * need.
 */
EtlMap *
etl_versions_needed_by_sinks(void)
{
	EtlMap *for_sinks = etl_map_create(8);
	const char *sink = NULL;
	EtlCursor *cursor = etl_cursor("sink_log_sink");
	EtlRecord *record;

	cursor->backward = true;
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *last = sink;

		sink = etl_text_of(record, "sink");
		if (etl_same_text(sink, last) || etl_bool_of(record, "removed"))
			continue;
		note_needed(for_sinks, etl_text_of(record, "subject"), etl_number_of(record, "version"));
		note_needed(for_sinks, etl_text_of(record, "subject"),
					etl_number_of(record, "shape_version"));
		note_needed(for_sinks, etl_text_of(record, "subject"),
					etl_number_of(record, "decided_version"));
	}
	return for_sinks;
}
