/*
 * A version's latest review, for the views.  A subquery would do, but its
 * estimate for each row has the server spend a second on compiling queries that
 * run in less.  Reviews are read for a block of versions at a time.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "server/call.h"
#include "model/map.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#define VERSIONS_PER_BLOCK 64

/* For each version, one more than the index of its word; 0 if it has no review. */
typedef uint8 Block[VERSIONS_PER_BLOCK];

static void
read_block(Block block, const char *subject, int32 first, const char *column,
		   const EtlVocabulary *words)
{
	EtlCursor *cursor = etl_cursor("review_log_version");
	EtlRecord *record;

	cursor->snapshot = GetActiveSnapshot();
	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTGreaterEqualStrategyNumber, first);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		int64 place = etl_number_of(record, "version") - first;

		if (place < 0 || place >= VERSIONS_PER_BLOCK)
		{
			etl_cursor_close(cursor);
			break;
		}
		block[place] = etl_word_of(record, column, words, 0) + 1;
	}
}

static Datum
reviewed(FunctionCallInfo fcinfo, const char *column, const EtlVocabulary *words)
{
	const char *subject = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int32 version = PG_GETARG_INT32(1);
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);
	EtlMap *blocks = etl_reader_notes(reader);
	char *key = palloc(strlen(subject) + sizeof("2147483647 "));
	uint8 *block;
	int length;
	int word;

	if (version < 1)
		PG_RETURN_NULL();
	length = pg_ltoa(version / VERSIONS_PER_BLOCK, key);
	key[length] = ' ';
	memcpy(key + length + 1, subject, strlen(subject) + 1);
	if ((block = etl_map_get(blocks, key)) == NULL)
	{
		block = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Block));
		read_block(block, subject, version - version % VERSIONS_PER_BLOCK, column, words);
		*etl_map_slot(blocks, MemoryContextStrdup(fcinfo->flinfo->fn_mcxt, key)) = block;
	}
	word = block[version % VERSIONS_PER_BLOCK];
	if (word == 0 || !etl_may_read(reader, subject, version, InvalidOid))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(words->words[word - 1]));
}

PG_FUNCTION_INFO_V1(etl_reviewed_state);
Datum
etl_reviewed_state(PG_FUNCTION_ARGS)
{
	return reviewed(fcinfo, "state", &etl_states);
}

PG_FUNCTION_INFO_V1(etl_reviewed_action);
Datum
etl_reviewed_action(PG_FUNCTION_ARGS)
{
	return reviewed(fcinfo, "action", &etl_actions);
}
