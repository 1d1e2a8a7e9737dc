/* Reading and writing sink_proposal_log. */
#include "postgres.h"

#include "model/strip.h"
#include "access/stratnum.h"
#include "model/change.h"
#include "store/record.h"
#include "store/signing.h"
#include "store/sink_proposals.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static const char *const status_words[] = {"pending",  "auto_applied", "applied", "rejected",
										   "resynced", "superseded",   "due"};

const EtlVocabulary etl_proposal_statuses = ETL_VOCABULARY("status", status_words);

/*
 * Returns the proposal in the cursor's first row, or NULL if there is none or the row belongs
 * to another proposal.  It closes the cursor.
 */
static EtlProposal *
read_proposal(EtlCursor *cursor, int64 id)
{
	EtlRecord *record = etl_cursor_next(cursor);
	EtlProposal *proposal;
	int64 first;

	if (record == NULL)
		return NULL;
	proposal = palloc0(sizeof(EtlProposal));
	proposal->id = id;
	first = etl_number_of(record, "proposal");
	proposal->sink = etl_text_of(record, "sink");
	proposal->subject = etl_text_of(record, "subject");
	proposal->from_version = (int32) etl_number_of(record, "from_version");
	proposal->to_version = (int32) etl_number_of(record, "to_version");
	proposal->status = (EtlProposalStatus) etl_word_of(record, "status", &etl_proposal_statuses, 0);
	proposal->needs_resync = etl_bool_of(record, "needs_resync");
	proposal->refused = etl_bool_of(record, "refused");
	proposal->reason = etl_text_of(record, "reason");
	proposal->error = etl_text_of(record, "error");
	proposal->ddl = etl_text_of(record, "ddl");

	/* Until the update from 0.1.0, the table lacks these. */
	if (get_attnum(RelationGetRelid(record->table), "decider") != InvalidAttrNumber)
	{
		if (!etl_is_null(record, "decider"))
			proposal->decider = etl_role_of(record, "decider");
		proposal->statements = etl_texts_of(record, "statements");
		proposal->ran = (int32) etl_number_of(record, "ran");
	}
	etl_cursor_close(cursor);
	return first == 0 || first == id ? proposal : NULL;
}

/*
 * Returns the proposal's latest state, without its changes and schemas; or NULL if there is no
 * such proposal.
 */
EtlProposal *
etl_proposal_find(int64 id)
{
	static const char *const indexes[] = {"sink_proposal_log_proposal", "sink_proposal_log_pkey"};
	EtlProposal *proposal = NULL;

	for (size_t i = 0; i < lengthof(indexes) && proposal == NULL; i++)
	{
		EtlCursor *cursor = etl_cursor(indexes[i]);

		cursor->backward = true;
		etl_where_number(cursor, BTEqualStrategyNumber, id);
		proposal = read_proposal(cursor, id);
	}
	return proposal;
}

/*
 * Returns whether the sink has kept rows that left its source with a partition, since it was last
 * resynced.
 */
bool
etl_sink_keeps_rows(const char *sink)
{
	EtlCursor *cursor = etl_cursor("sink_proposal_log_sink");
	int64 kept = 0;
	int64 resynced = 0;
	EtlRecord *record;

	etl_where_text(cursor, sink);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		int status = etl_word_of(record, "status", &etl_proposal_statuses, 0);
		int64 id = etl_number_of(record, "id");
		const char *reason = etl_text_of(record, "reason");

		if (status == ETL_PROPOSAL_RESYNCED)
			resynced = Max(resynced, id);
		else if ((status == ETL_PROPOSAL_REJECTED || status == ETL_PROPOSAL_AUTO_APPLIED) &&
				 reason != NULL && strstr(reason, ETL_REASON_LOST_PARTITION) != NULL)
			kept = Max(kept, id);
	}
	return kept > resynced;
}

static void
set_schema(EtlRecord *record, const char *column, EtlObservation *schema)
{
	if (schema != NULL)
		etl_set_jsonb(record, column,
					  etl_observation_json(etl_observation_without_secrets(schema, ETL_NOT_SHOWN)));
}

/*
 * Appends the proposal's state to the log.  A new one also has its changes and schemas stored,
 * and gets its id.
 */
void
etl_proposal_store(EtlProposal *proposal)
{
	EtlRecord *record = etl_record_create("sink_proposal_log");
	int64 id;

	Assert(proposal->status < lengthof(status_words));
	etl_set_optional_number(record, "proposal", proposal->id);
	etl_set_text(record, "sink", proposal->sink);
	etl_set_text(record, "subject", proposal->subject);
	etl_set_number(record, "from_version", proposal->from_version);
	etl_set_number(record, "to_version", proposal->to_version);
	etl_set_text(record, "status", status_words[proposal->status]);
	etl_set_bool(record, "needs_resync", proposal->needs_resync);
	etl_set_bool(record, "refused", proposal->refused);
	etl_set_text(record, "reason", proposal->reason);
	etl_set_text(record, "error", proposal->error);
	etl_set_text(record, "ddl", proposal->ddl);
	if (proposal->decider.name != NULL)
		etl_set_role(record, "decider", &proposal->decider);
	if (proposal->status == ETL_PROPOSAL_DUE)
	{
		etl_set_texts(record, "statements", proposal->statements);
		etl_set_number(record, "ran", proposal->ran);
	}
	if (proposal->id == 0)
	{
		StringInfoData changes;

		initStringInfo(&changes);
		etl_changes_encode(&changes, etl_changes_without_secrets(proposal->changes));
		etl_set_bytes(record, "changes", etl_bytes_of(&changes));
		set_schema(record, "old_schema", proposal->before);
		set_schema(record, "new_schema", proposal->after);
	}
	id = etl_evidence_append(record);
	if (proposal->id == 0)
		proposal->id = id;
}

/* Gives a proposal its last status.  An id of 0, for no proposal, does nothing. */
void
etl_proposal_close(int64 id, EtlProposalStatus status)
{
	EtlProposal *proposal = id != 0 ? etl_proposal_find(id) : NULL;

	Assert(status != ETL_PROPOSAL_PENDING);
	if (proposal == NULL)
		return;
	proposal->status = status;
	etl_proposal_store(proposal);
}
