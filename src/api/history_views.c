/*
 * The SQL functions that the views of the history call.  Each shows only what the current
 * role may see.
 */
#include "postgres.h"

#include "server/call.h"
#include "store/field_history.h"
#include "store/reviews.h"
#include "utils/builtins.h"

#define VERSIONS_PER_BLOCK 64

/* Returns the version that the arguments name, or NULL if there is none that this role may see. */
static const EtlVersion *
readable_version(FunctionCallInfo fcinfo)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");
	const EtlVersion *version = etl_version_get(subject, PG_GETARG_INT32(1));

	return version != NULL && etl_may_read_version(etl_reader_of_call(fcinfo), version) ? version
																						: NULL;
}

/*
 * Given a subject and its latest version, returns its state, its baseline and whether its
 * gate is open.  The state is that of the first open version, or else of the latest.
 */
PG_FUNCTION_INFO_V1(etl_subject_standing);
Datum
etl_subject_standing(PG_FUNCTION_ARGS)
{
	const EtlVersion *head = readable_version(fcinfo);
	EtlOpenDrift drift;
	EtlRows *row;

	if (head == NULL)
		PG_RETURN_NULL();
	drift = etl_open_drift(head);
	row = etl_row_begin(fcinfo);
	etl_rows_add_text(
		row, etl_states.words[etl_status_due(drift.first_open ? drift.first_open : head).state]);
	etl_rows_add(row, Int32GetDatum(drift.baseline), drift.baseline == 0);
	etl_rows_add_bool(row, drift.first_gated == NULL);
	return etl_row_datum(row);
}

/* Returns true if a version is a removal whose grace period is over, but has not been acted on. */
PG_FUNCTION_INFO_V1(etl_overdue);
Datum
etl_overdue(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_grace_is_overdue(readable_version(fcinfo)));
}

/* Returns the latest reviews of a block of versions.  Most have none, and share one block. */
static EtlVersionStatus *
read_block(const char *subject, int32 first, MemoryContext memory)
{
	static EtlVersionStatus unreviewed[VERSIONS_PER_BLOCK];
	EtlVersionStatus block[VERSIONS_PER_BLOCK] = {0};

	etl_read_reviews(subject, first, VERSIONS_PER_BLOCK, block);
	for (int i = 0; i < VERSIONS_PER_BLOCK; i++)
	{
		if (block[i].reviewed)
			return memcpy(MemoryContextAlloc(memory, sizeof(block)), block, sizeof(block));
	}
	return unreviewed;
}

/*
 * Returns the latest review of the version that the arguments name, or NULL if it has none or
 * the current role may not see it.
 *
 * A subquery would do, but its estimate for each row has the server spend a second on compiling
 * queries that run in less.  Reviews are read for a block of versions at a time, and kept for
 * the statement.
 */
static const EtlVersionStatus *
latest_review(FunctionCallInfo fcinfo)
{
	const char *subject = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int32 version = PG_GETARG_INT32(1);
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);
	EtlMap *blocks = etl_reader_notes(reader);
	char *key = palloc(strlen(subject) + sizeof("2147483647 "));
	EtlVersionStatus *block;
	int length;

	if (version < 1)
		return NULL;
	length = pg_ltoa(version / VERSIONS_PER_BLOCK, key);
	key[length] = ' ';
	memcpy(key + length + 1, subject, strlen(subject) + 1);
	if ((block = etl_map_get(blocks, key)) == NULL)
	{
		block =
			read_block(subject, version - version % VERSIONS_PER_BLOCK, fcinfo->flinfo->fn_mcxt);
		*etl_map_slot(blocks, MemoryContextStrdup(fcinfo->flinfo->fn_mcxt, key)) = block;
	}
	if (!block[version % VERSIONS_PER_BLOCK].reviewed ||
		!etl_may_read(reader, subject, version, InvalidOid))
		return NULL;
	return &block[version % VERSIONS_PER_BLOCK];
}

/* Returns the state that a version's latest review gave it, or NULL if it has no review. */
PG_FUNCTION_INFO_V1(etl_reviewed_state);
Datum
etl_reviewed_state(PG_FUNCTION_ARGS)
{
	const EtlVersionStatus *review = latest_review(fcinfo);

	if (review == NULL)
		PG_RETURN_NULL();
	return CStringGetTextDatum(etl_states.words[review->state]);
}

/* Returns the action that a version's latest review gave it, or NULL if it has no review. */
PG_FUNCTION_INFO_V1(etl_reviewed_action);
Datum
etl_reviewed_action(PG_FUNCTION_ARGS)
{
	const EtlVersionStatus *review = latest_review(fcinfo);

	if (review == NULL)
		PG_RETURN_NULL();
	return CStringGetTextDatum(etl_actions.words[review->action]);
}

/* Returns a row for each definition that each field of a subject has had. */
PG_FUNCTION_INFO_V1(etl_field_history);
Datum
etl_field_history(PG_FUNCTION_ARGS)
{
	const char *subject = etl_text_arg(fcinfo, 0, "subject");

	etl_add_field_history(etl_rows_begin(fcinfo), etl_reader_of_call(fcinfo), subject);
	return (Datum) 0;
}
