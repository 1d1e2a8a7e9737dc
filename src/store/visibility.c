/*
 * Row security: which versions a role sees.
 *
 * It sees what a grant covers, and the versions of what it owned at the time.
 * Handing a table over makes no version, so the present owner also sees all of
 * that table's history, back to when the name last appeared.
 */
#include "postgres.h"

#include "access/xact.h"
#include "inspect/catalog.h"
#include "miscadmin.h"
#include "model/map.h"
#include "store/rights.h"
#include "store/versions.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#define BY_GRANT 0
#define NO_VERSION PG_INT32_MAX

typedef struct Verdict
{
	const char *subject;
	int32 readable_from; /* through a grant or present ownership */
	bool owns_latest;
	bool knows_latest;
	int32 predecessor;
	bool knows_predecessor;
} Verdict;

struct EtlHistoryReader
{
	MemoryContext memory;
	Oid user;
	bool masked;
	TimestampTz statement;
	List *patterns;
	bool reads_all;
	EtlMap *verdicts;
	EtlMap *notes;
	Verdict *last;
	EtlRole last_owner;
	bool includes_last_owner;
};

EtlHistoryReader *
etl_history_reader(void)
{
	return etl_history_reader_for(GetUserId());
}

EtlHistoryReader *
etl_history_reader_for(Oid role)
{
	EtlHistoryReader *reader = palloc0(sizeof(EtlHistoryReader));

	reader->memory = CurrentMemoryContext;
	reader->user = role;
	reader->masked = etl_output_is_masked;
	reader->statement = GetCurrentStatementStartTimestamp();
	reader->patterns = etl_granted_patterns(reader->user, ETL_RIGHT_READ);
	reader->reads_all = etl_any_pattern_matches(reader->patterns, "*");
	reader->verdicts = etl_map_create(8);
	return reader;
}

EtlMap *
etl_reader_notes(EtlHistoryReader *reader)
{
	if (reader->notes == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(reader->memory);

		reader->notes = etl_map_create(8);
		MemoryContextSwitchTo(outer);
	}
	return reader->notes;
}

static bool
includes(EtlHistoryReader *reader, Oid owner)
{
	if (owner != reader->last_owner.oid)
	{
		reader->last_owner.oid = owner;
		reader->includes_last_owner = etl_role_includes(&reader->last_owner, reader->user);
	}
	return reader->includes_last_owner;
}

static int32
first_readable(EtlHistoryReader *reader, const char *subject)
{
	const EtlRelation *relation;
	const EtlVersion *head;

	if (etl_any_pattern_matches(reader->patterns, etl_subject_unquoted(subject)))
		return BY_GRANT;
	relation = etl_relation_named(subject);
	if (relation == NULL || !etl_relation_kind_has_shape(relation->kind) ||
		!includes(reader, relation->owner))
		return NO_VERSION;
	head = etl_version_latest(subject);
	if (head == NULL)
		return 1;
	/* A relation that has not been recorded yet is not the one that the history ends with. */
	return etl_version_is_present(head) ? head->since : head->version + 1;
}

static Verdict *
verdict_for(EtlHistoryReader *reader, const char *subject)
{
	Verdict *verdict = reader->last;

	if (verdict == NULL || strcmp(verdict->subject, subject) != 0)
		verdict = etl_map_get(reader->verdicts, subject);
	if (verdict == NULL)
	{
		int32 readable_from = first_readable(reader, subject);

		verdict = MemoryContextAllocZero(reader->memory, sizeof(Verdict));
		verdict->subject = MemoryContextStrdup(reader->memory, subject);
		verdict->readable_from = readable_from;
		*etl_map_slot(reader->verdicts, verdict->subject) = verdict;
	}
	return reader->last = verdict;
}

static bool
owned(EtlHistoryReader *reader, const EtlVersion *version)
{
	return version != NULL && includes(reader, version->owner.oid);
}

bool
etl_may_read(EtlHistoryReader *reader, const char *subject, int32 version, Oid owner)
{
	Verdict *verdict;

	if (reader->reads_all || (OidIsValid(owner) && includes(reader, owner)))
		return true;
	verdict = verdict_for(reader, subject);
	if (version > 0)
		return (version >= verdict->readable_from && verdict->readable_from != NO_VERSION) ||
			   (!OidIsValid(owner) && owned(reader, etl_version_get(subject, version)));
	if (verdict->readable_from != NO_VERSION)
		return true;
	if (!verdict->knows_latest)
	{
		verdict->owns_latest = owned(reader, etl_version_latest(subject));
		verdict->knows_latest = true;
	}
	return verdict->owns_latest;
}

bool
etl_may_read_subject(EtlHistoryReader *reader, const char *subject)
{
	return etl_may_read(reader, subject, 0, InvalidOid);
}

bool
etl_may_read_version(EtlHistoryReader *reader, const EtlVersion *version)
{
	return etl_may_read(reader, version->subject, version->version, version->owner.oid);
}

/* For a reader who holds the name.  0 if nothing of its past is another role's. */
static int32
predecessor_of(EtlHistoryReader *reader, const char *subject)
{
	Verdict *verdict = reader->reads_all ? NULL : verdict_for(reader, subject);

	if (verdict == NULL || verdict->readable_from == BY_GRANT)
		return 0;
	if (!verdict->knows_predecessor)
	{
		verdict->predecessor = etl_predecessor_for(etl_version_latest(subject), reader->user);
		verdict->knows_predecessor = true;
	}
	return verdict->predecessor;
}

bool
etl_holder_may_read(EtlHistoryReader *reader, const char *subject, int32 version)
{
	return etl_may_read_subject(reader, subject) &&
		   (predecessor_of(reader, subject) < Max(version, 1) ||
			owned(reader, etl_version_get(subject, version)));
}

bool
etl_holder_may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time,
					   bool is_retirement)
{
	const EtlVersion *removal;
	const EtlVersion *then;

	if (!etl_may_read_subject(reader, subject))
		return false;
	if (predecessor_of(reader, subject) == 0)
		return true;
	then = etl_version_at(subject, time);
	if (owned(reader, then))
		return true;
	removal = etl_version_get(subject, predecessor_of(reader, subject));
	return removal != NULL && time > removal->recorded_at &&
		   (!is_retirement || (then != NULL && then->version > removal->version));
}

bool
etl_owner_may_read_at(const char *subject, TimestampTz time)
{
	const EtlRelation *relation = etl_relation_named(subject);
	const EtlVersion *head = etl_version_latest(subject);
	Oid owner = relation != NULL ? relation->owner : head != NULL ? head->owner.oid : InvalidOid;

	return etl_predecessor_for(head, owner) == 0 ||
		   etl_holder_may_read_at(etl_history_reader_for(owner), subject, time, false);
}

EtlHistoryReader *
etl_reader_of_call(FunctionCallInfo fcinfo)
{
	EtlHistoryReader *reader = fcinfo->flinfo->fn_extra;

	if (reader == NULL || reader->user != GetUserId() || reader->masked != etl_output_is_masked ||
		reader->statement != GetCurrentStatementStartTimestamp())
	{
		MemoryContext outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		fcinfo->flinfo->fn_extra = reader = etl_history_reader();
		MemoryContextSwitchTo(outer);
	}
	return reader;
}

PG_FUNCTION_INFO_V1(etl_readable);
Datum
etl_readable(PG_FUNCTION_ARGS)
{
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);

	if (PG_ARGISNULL(0) || reader->reads_all)
		PG_RETURN_BOOL(!PG_ARGISNULL(0));
	PG_RETURN_BOOL(etl_may_read(
		reader, text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_ARGISNULL(1) ? 0 : PG_GETARG_INT32(1),
		PG_ARGISNULL(2) ? InvalidOid : etl_role_link(PG_GETARG_DATUM(2)).oid));
}

/* A name passes from owner to owner, and what was refused or announced under it does not. */
static bool
may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time)
{
	const EtlVersion *then;

	if (verdict_for(reader, subject)->readable_from == BY_GRANT)
		return true;
	then = etl_version_at(subject, time);
	return etl_version_is_present(then) && etl_may_read_version(reader, then);
}

PG_FUNCTION_INFO_V1(etl_readable_at);
Datum
etl_readable_at(PG_FUNCTION_ARGS)
{
	EtlHistoryReader *reader = etl_reader_of_call(fcinfo);
	const char *subject;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
		PG_RETURN_BOOL(false);
	if (reader->reads_all)
		PG_RETURN_BOOL(true);
	subject = text_to_cstring(PG_GETARG_TEXT_PP(0));
	PG_RETURN_BOOL(PG_ARGISNULL(1) ? may_read_at(reader, subject, PG_GETARG_TIMESTAMPTZ(2))
								   : etl_may_read(reader, subject, PG_GETARG_INT32(1), InvalidOid));
}

PG_FUNCTION_INFO_V1(etl_held);
Datum
etl_held(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_holder_may_read(etl_reader_of_call(fcinfo),
									   text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_INT32(1)));
}

PG_FUNCTION_INFO_V1(etl_held_at);
Datum
etl_held_at(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_holder_may_read_at(etl_reader_of_call(fcinfo),
										  text_to_cstring(PG_GETARG_TEXT_PP(0)),
										  PG_GETARG_TIMESTAMPTZ(1), PG_GETARG_BOOL(2)));
}
