/*
 * Row security: which versions a role sees.
 *
 * It sees what a grant covers, and the versions of what it owned at the time.
 * The present owner of an object of any kind also sees all of that object's
 * history, back to when the name last appeared.
 */
#include "postgres.h"

#include "access/xact.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "model/map.h"
#include "store/grants.h"
#include "store/visibility.h"
#include "utils/timestamp.h"

#define BY_GRANT 0
#define NO_VERSION PG_INT32_MAX

/* What a reader has found out about one subject. */
typedef struct SubjectAccess
{
	const char *subject;
	int32 readable_from; /* a version, BY_GRANT or NO_VERSION; see first_readable() */
	bool owns_latest;
	bool knows_latest;
	int32 predecessor;
	bool knows_predecessor;
} SubjectAccess;

struct EtlHistoryReader
{
	MemoryContext memory;
	Oid user;
	bool masked;
	TimestampTz statement;
	List *patterns;
	bool reads_all;
	EtlMap *subjects; /* a SubjectAccess for each name */
	EtlMap *notes;
	SubjectAccess *last;
	EtlRole last_owner;
	bool includes_last_owner;
};

/* Returns a new reader for the current role, in the current memory context. */
EtlHistoryReader *
etl_history_reader(void)
{
	return etl_history_reader_for(GetUserId());
}

/* Returns a new reader for any role, in the current memory context. */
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
	reader->subjects = etl_map_create(8);
	return reader;
}

/* Returns a map in which the caller may keep whatever is valid for as long as the reader is. */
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

/*
 * Returns true if the reader's role has the privileges of an owner.  It remembers the last
 * answer.
 */
static bool
has_privileges_of(EtlHistoryReader *reader, Oid owner)
{
	if (owner != reader->last_owner.oid)
	{
		reader->last_owner.oid = owner;
		reader->includes_last_owner = etl_role_includes(&reader->last_owner, reader->user);
	}
	return reader->includes_last_owner;
}

/*
 * Returns BY_GRANT if a grant covers the subject.  Else returns the first version that the
 * reader sees because it owns the object now, or NO_VERSION if it does not own it.
 */
static int32
first_readable(EtlHistoryReader *reader, const char *subject)
{
	const EtlObject *object;
	const EtlVersion *head;

	if (etl_any_pattern_matches(reader->patterns, etl_subject_unquoted(subject)))
		return BY_GRANT;
	object = etl_object_named(subject);
	if (object == NULL || object->kind == ETL_NO_SUBJECT ||
		!has_privileges_of(reader, object->owner))
		return NO_VERSION;
	head = etl_version_latest(subject);
	if (head == NULL)
		return 1;
	/* An object that has not been recorded yet is not the one that the history ends with. */
	return etl_version_is_present(head) ? head->since : head->version + 1;
}

/* Returns what the reader knows of a subject, and looks it up the first time. */
static SubjectAccess *
access_to(EtlHistoryReader *reader, const char *subject)
{
	SubjectAccess *access = reader->last;

	if (access == NULL || strcmp(access->subject, subject) != 0)
		access = etl_map_get(reader->subjects, subject);
	if (access == NULL)
	{
		int32 readable_from = first_readable(reader, subject);

		access = MemoryContextAllocZero(reader->memory, sizeof(SubjectAccess));
		access->subject = MemoryContextStrdup(reader->memory, subject);
		access->readable_from = readable_from;
		*etl_map_slot(reader->subjects, access->subject) = access;
	}
	return reader->last = access;
}

/* Returns true if the reader's role owned the subject at this version, which may be NULL. */
static bool
owned(EtlHistoryReader *reader, const EtlVersion *version)
{
	return version != NULL && has_privileges_of(reader, version->owner.oid);
}

/*
 * Returns true if the reader may see a version of a subject; 0 stands for the latest.
 * "owner" is that version's, or InvalidOid to have it looked up.
 */
bool
etl_may_read(EtlHistoryReader *reader, const char *subject, int32 version, Oid owner)
{
	SubjectAccess *access;

	if (reader->reads_all || (OidIsValid(owner) && has_privileges_of(reader, owner)))
		return true;
	access = access_to(reader, subject);
	if (version > 0)
		return (version >= access->readable_from && access->readable_from != NO_VERSION) ||
			   (!OidIsValid(owner) && owned(reader, etl_version_get(subject, version)));
	if (access->readable_from != NO_VERSION)
		return true;
	if (!access->knows_latest)
	{
		access->owns_latest = owned(reader, etl_version_latest(subject));
		access->knows_latest = true;
	}
	return access->owns_latest;
}

/* Returns true if the reader may see a subject: by a grant, or as its present or last owner. */
bool
etl_may_read_subject(EtlHistoryReader *reader, const char *subject)
{
	return etl_may_read(reader, subject, 0, InvalidOid);
}

/* Returns true if the reader may see this version. */
bool
etl_may_read_version(EtlHistoryReader *reader, const EtlVersion *version)
{
	return etl_may_read(reader, version->subject, version->version, version->owner.oid);
}

/*
 * For a reader who holds the name, returns the version with which another role's table of
 * that name last went.  Returns 0 if there was none, or a grant covers the subject.
 */
static int32
predecessor_of(EtlHistoryReader *reader, const char *subject)
{
	SubjectAccess *access = reader->reads_all ? NULL : access_to(reader, subject);

	if (access == NULL || access->readable_from == BY_GRANT)
		return 0;
	if (!access->knows_predecessor)
	{
		access->predecessor = etl_predecessor_for(etl_version_latest(subject), reader->user);
		access->knows_predecessor = true;
	}
	return access->predecessor;
}

/*
 * Contracts, adapters, sinks and checkpoints stay with a name.  Returns true if the reader
 * may see one that dates from this version.  Whoever holds the name sees them, but not those
 * from when it was the name of another role's table.
 */
bool
etl_holder_may_read(EtlHistoryReader *reader, const char *subject, int32 version)
{
	return etl_may_read_subject(reader, subject) &&
		   (predecessor_of(reader, subject) < Max(version, 1) ||
			owned(reader, etl_version_get(subject, version)));
}

/*
 * Does what etl_holder_may_read() does, for something that dates from a time.  A retirement
 * that was registered between two tables belongs to the earlier.
 */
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

/* Does what etl_holder_may_read_at() does, for the role that owns the subject, or last did. */
bool
etl_owner_may_read_at(const char *subject, TimestampTz time)
{
	const EtlObject *object = etl_object_named(subject);
	const EtlVersion *head = etl_version_latest(subject);
	Oid owner = object != NULL ? object->owner : head != NULL ? head->owner.oid : InvalidOid;

	return etl_predecessor_for(head, owner) == 0 ||
		   etl_holder_may_read_at(etl_history_reader_for(owner), subject, time, false);
}

/*
 * Returns a reader for the current role, which an SQL function keeps in fn_extra for all its
 * calls in a statement.
 */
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

/*
 * Returns true if the reader may see what was refused or announced under a name at some
 * time.  That belongs to whoever had the name then, and does not pass on with it.
 */
bool
etl_may_read_at(EtlHistoryReader *reader, const char *subject, TimestampTz time)
{
	const EtlVersion *then;

	if (access_to(reader, subject)->readable_from == BY_GRANT)
		return true;
	then = etl_version_at(subject, time);
	return etl_version_is_present(then) && etl_may_read_version(reader, then);
}

/* Returns true if a grant lets the reader see every subject. */
bool
etl_may_read_all(const EtlHistoryReader *reader)
{
	return reader->reads_all;
}
