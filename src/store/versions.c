/* Reading and appending versions. */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "server/call.h"
#include "store/checkpoints.h"
#include "store/signing.h"
#include "store/versions.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#define SHORT_HISTORY 16

/* The pending versions that count as appended.  See etl_assume_versions(). */
static const List *assumed;

static const char *const state_words[] = {"observed", "reviewed",	  "acknowledged",
										  "accepted", "incorporated", "resolved"};

const EtlVocabulary etl_states = ETL_VOCABULARY("state", state_words);

/* Returns a copy of a row of version_log or prepared_versions. */
EtlVersion *
etl_version_read(EtlRecord *record)
{
	EtlVersion *v = palloc(sizeof(EtlVersion));

	v->id = etl_number_of(record, "id");
	v->recorded_at = etl_number_of(record, "recorded_at");
	v->signature = etl_hash_of(record, "signature");
	v->actor.login = etl_role_of(record, "actor");
	v->actor.role = etl_role_of(record, "actor_role");
	v->subject = etl_text_of(record, "subject");
	v->version = (int32) etl_number_of(record, "version");
	v->lsn = etl_number_of(record, "lsn");
	v->since = (int32) etl_number_of(record, "since");
	v->predecessor = (int32) etl_number_of(record, "predecessor");
	v->open_from = (int32) etl_number_of(record, "open_from");
	v->gated_from = (int32) etl_number_of(record, "gated_from");
	v->policy_revision = (int32) etl_number_of(record, "policy_revision");
	v->starts_ownership = etl_bool_of(record, "starts_tenure");
	v->owner = etl_role_of(record, "owner");
	v->actor.application = etl_text_of(record, "application");
	v->mode = (EtlMode) etl_word_of(record, "mode", &etl_modes, ETL_MODE_DDL);
	v->environment = etl_text_of(record, "environment");
	v->context = etl_jsonb_of(record, "context");
	v->link = etl_text_of(record, "link");
	v->prior = etl_hash_of(record, "prior");
	v->fingerprint = etl_hash_of(record, "fingerprint");
	v->digest = etl_hash_of(record, "digest");
	v->provenance = etl_bytes_in(record, "provenance");
	v->identity = etl_bytes_in(record, "identity");
	v->changes = etl_bytes_in(record, "changes");
	v->impact = (EtlImpact) etl_word_of(record, "impact", &etl_impacts, ETL_NO_IMPACT);
	v->state = (EtlState) etl_word_of(record, "state", &etl_states, ETL_OBSERVED);
	v->action = (EtlAction) etl_word_of(record, "action", &etl_actions, ETL_RECORD);
	v->profile = etl_text_of(record, "profile");
	v->rule = etl_text_of(record, "rule");
	v->reason = etl_text_of(record, "reason");
	v->request = etl_text_of(record, "request");
	v->approval = etl_number_of(record, "approval");
	v->grace_until = etl_number_of(record, "grace_until");
	v->deferred_action =
		(EtlAction) etl_word_of(record, "deferred_action", &etl_actions, ETL_RECORD);
	return v;
}

/* Sets the columns that say what happened: all but those that signing fills in. */
void
etl_version_fill(EtlRecord *record, const EtlVersion *v)
{
	etl_set_number(record, "recorded_at", v->recorded_at);
	etl_set_actor(record, &v->actor);
	etl_set_text(record, "subject", v->subject);
	etl_set_number(record, "version", v->version);
	etl_set_number(record, "lsn", (int64) v->lsn);
	etl_set_number(record, "since", v->since);
	etl_set_optional_number(record, "predecessor", v->predecessor);
	etl_set_optional_number(record, "open_from", v->open_from);
	etl_set_optional_number(record, "gated_from", v->gated_from);
	etl_set_number(record, "policy_revision", v->policy_revision);
	etl_set_bool(record, "starts_tenure", v->starts_ownership);
	etl_set_role(record, "owner", &v->owner);
	etl_set_text(record, "application", v->actor.application);
	etl_set_text(record, "mode", etl_modes.words[v->mode]);
	etl_set_text(record, "environment", v->environment);
	etl_set_jsonb(record, "context", v->context);
	etl_set_text(record, "link", v->link);
	etl_set_hash(record, "prior", &v->prior);
	etl_set_hash(record, "fingerprint", &v->fingerprint);
	etl_set_hash(record, "digest", &v->digest);
	etl_set_bytes(record, "provenance", v->provenance);
	etl_set_bytes(record, "identity", v->identity);
	etl_set_bytes(record, "changes", v->changes);
	etl_set_text(record, "impact", etl_impact_word(v->impact));
	etl_set_text(record, "state", etl_states.words[v->state]);
	etl_set_text(record, "action", etl_actions.words[v->action]);
	etl_set_text(record, "profile", v->profile);
	etl_set_text(record, "rule", v->rule);
	etl_set_text(record, "reason", v->reason);
	etl_set_text(record, "request", v->request);
	etl_set_optional_number(record, "approval", v->approval);
	etl_set_optional_number(record, "grace_until", v->grace_until);
	if (v->grace_until != 0)
		etl_set_text(record, "deferred_action", etl_actions.words[v->deferred_action]);
}

/* Sets the number of a version that follows "head", and what follows from its place. */
void
etl_version_place(EtlVersion *version, const EtlVersion *head)
{
	bool appears =
		head == NULL || (!etl_version_is_present(head) && etl_version_is_present(version));

	Assert(head == NULL || strcmp(head->subject, version->subject) == 0);
	version->version = head != NULL ? head->version + 1 : 1;
	version->since = appears ? version->version : head->since;
	version->starts_ownership = appears || head->owner.oid != version->owner.oid;
}

/*
 * Signs and stores a version after "head", which is NULL for the first, and sets its number, id
 * and signature.  The caller holds the locks that store/locks.h names for a local subject, and
 * the subject's lock for an outside one.
 */
void
etl_version_append(EtlVersion *version, const EtlVersion *head)
{
	EtlRecord *record = etl_record_create("version_log");

	etl_version_place(version, head);
	etl_version_fill(record, version);
	version->id = etl_evidence_append_after(record, head != NULL ? &head->signature : &(EtlHash){0},
											&version->signature);
}

/*
 * Returns the "predecessor" of a version after "head" that has this owner: the number of the
 * version with which another role's table last left the name, or 0.  "head" may be NULL.
 *
 * Being a superuser does not make one the same owner, as the table may be handed to anyone next.
 */
int32
etl_predecessor_for(const EtlVersion *head, Oid owner)
{
	if (head == NULL)
		return 0;
	if (etl_version_is_present(head) ||
		(etl_role_has_member(&head->owner, owner) && etl_role_includes(&head->owner, owner)))
		return head->predecessor;
	return head->version;
}

/* Opens a cursor over a subject's versions from number "first" on, for etl_version_next(). */
EtlCursor *
etl_version_cursor(const char *subject, int32 first)
{
	EtlCursor *cursor = etl_cursor("version_log_chain");

	etl_where_text(cursor, subject);
	if (first > 1)
		etl_where_number(cursor, BTGreaterEqualStrategyNumber, first);
	return cursor;
}

static EtlVersion *
first_of(EtlCursor *cursor)
{
	EtlRecord *record = etl_cursor_next(cursor);
	EtlVersion *version;

	if (record == NULL)
		return NULL;
	version = etl_version_read(record);
	etl_cursor_close(cursor);
	return version;
}

static EtlVersion *
last_from(const char *subject, int32 first)
{
	EtlCursor *cursor = etl_version_cursor(subject, first);

	cursor->backward = true;
	return first_of(cursor);
}

/*
 * Returns what stands for the version with which a subject was forgotten: a settled removal with
 * its number, time and signature, and no owner.  "number" is that version's, or 0 for the last
 * that was pruned.  Returns NULL if the subject was not forgotten with that version.
 */
static EtlVersion *
forgotten_version(const char *subject, int32 number)
{
	const EtlRole nobody = {InvalidOid, ""};
	EtlForgotten forgotten;
	EtlVersion *version;

	if (!etl_find_forgotten(subject, number, &forgotten))
		return NULL;
	version = palloc(sizeof(EtlVersion));
	*version = (EtlVersion){.id = forgotten.last.id,
							.recorded_at = forgotten.absent_since,
							.signature = forgotten.last.signature,
							.actor = {nobody, nobody},
							.subject = pstrdup(subject),
							.version = forgotten.version,
							.since = forgotten.version,
							.predecessor = forgotten.version,
							.owner = nobody,
							.mode = ETL_MODE_DDL,
							.environment = "",
							.impact = ETL_NO_IMPACT,
							.state = ETL_ACKNOWLEDGED,
							.action = ETL_RECORD,
							.profile = ""};
	return version;
}

/*
 * Returns a subject's latest version, or NULL if it never had one.  For a forgotten subject that is
 * a removal without an owner, so that a name that returns continues its chain.
 *
 * An index scan tests every entry of a page that matches.  Starting at the number that we saw
 * last makes that one or two, and a wrong guess only costs a retry.
 */
EtlVersion *
etl_version_latest(const char *subject)
{
	static int32 guesses[256];
	int32 *guess = &guesses[hash_bytes((const unsigned char *) subject, (int) strlen(subject)) %
							lengthof(guesses)];
	EtlVersion *head = last_from(subject, *guess);

	if (head == NULL && *guess > 1)
		head = last_from(subject, 1);
	*guess = head != NULL && head->version > SHORT_HISTORY ? head->version : 1;
	return head != NULL ? head : forgotten_version(subject, 0);
}

/*
 * Calls "work", during which etl_version_get() and etl_assumed_versions() also find these pending
 * versions.  A plan that cannot append them judges as if it had.
 */
void
etl_assume_versions(const List *pending, void (*work)(void *argument), void *argument)
{
	const List *outer = assumed;

	assumed = pending;
	PG_TRY();
	{
		work(argument);
	}
	PG_FINALLY();
	{
		assumed = outer;
	}
	PG_END_TRY();
}

/* Returns a subject's assumed versions from number "first" on, which no cursor finds. */
List *
etl_assumed_versions(const char *subject, int32 first)
{
	List *versions = NIL;
	ListCell *cell;

	foreach(cell, assumed)
	{
		EtlVersion *version = lfirst(cell);

		if (version->version >= first && strcmp(version->subject, subject) == 0)
			versions = lappend(versions, version);
	}
	return versions;
}

/*
 * Returns one version of a subject, or NULL if there is none or it was pruned.  The one with which
 * it was forgotten is returned as etl_version_latest() returned it then.
 */
EtlVersion *
etl_version_get(const char *subject, int32 version)
{
	EtlCursor *cursor = etl_version_cursor(subject, 1);
	EtlVersion *found;
	const List *pending;

	etl_where_number(cursor, BTEqualStrategyNumber, version);
	if ((found = first_of(cursor)) != NULL || version <= 0)
		return found;
	pending = etl_assumed_versions(subject, version);
	if (pending != NIL && ((EtlVersion *) linitial(pending))->version == version)
		return linitial(pending);
	return forgotten_version(subject, version);
}

/*
 * Returns the number of the version before a subject's latest, or 0 if there is none.  A baseline
 * that a new release took changed nothing, so it counts as one with the version before it.
 */
int32
etl_previous_number(const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);

	if (head == NULL)
		return 0;
	return head->version - (head->mode == ETL_MODE_BASELINE && head->version > 1 ? 2 : 1);
}

/* Returns the version that was the latest at that time, or NULL.  It bisects the history. */
EtlVersion *
etl_version_at(const char *subject, TimestampTz time)
{
	EtlVersion *found = etl_version_latest(subject);
	int32 low = 1;
	int32 high;

	if (found == NULL || found->recorded_at <= time)
		return found;
	high = found->version - 1;
	found = NULL;
	while (low <= high)
	{
		int32 middle = low + (high - low) / 2;
		EtlVersion *version = etl_version_get(subject, middle);

		if (version != NULL && version->recorded_at > time)
			high = middle - 1;
		else
		{
			found = version;
			low = middle + 1;
		}
	}
	return found;
}

/* Returns the names of all subjects that have a version, in order. */
List *
etl_recorded_subjects(void)
{
	EtlCursor *cursor = etl_cursor("version_log_tenures");
	List *subjects = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *subject = etl_text_of(record, "subject");

		if (subjects == NIL || strcmp(llast(subjects), subject) != 0)
			subjects = etl_append_text(subjects, subject);
	}
	return subjects;
}

static EtlBytes
shape_of(const EtlVersion *version)
{
	EtlBytes content = etl_shape_content(&version->digest, SnapshotSelf);

	if (content.length == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the shape of %s@%d is missing", version->subject, version->version),
				errhint("Run etl_history_verify()."));
	return content;
}

/* Returns the schema that a version records: NULL if the version is NULL or the subject absent. */
EtlObservation *
etl_version_observation(const EtlVersion *version)
{
	EtlObservation *observation;

	if (!etl_version_is_present(version))
		return NULL;
	observation = palloc(sizeof(EtlObservation));
	*observation = (EtlObservation){.subject = version->subject,
									.fingerprint = version->fingerprint,
									.digest = version->digest,
									.provenance = version->provenance,
									.identity = version->identity,
									.content = shape_of(version)};
	return observation;
}

/* Returns the changes that a version records. */
EtlChangeSet *
etl_version_changes(const EtlVersion *version)
{
	EtlChangeSet *set = palloc(sizeof(EtlChangeSet));

	*set = (EtlChangeSet){version->subject, version->prior, version->fingerprint,
						  version->changes.data ? etl_changes_decode(version->changes) : NIL};
	return set;
}

/* Returns the next version of etl_version_cursor().  At the end it closes that and returns NULL. */
EtlVersion *
etl_version_next(EtlCursor *cursor)
{
	EtlRecord *record = etl_cursor_next(cursor);

	return record != NULL ? etl_version_read(record) : NULL;
}

/* Returns whether a subject has any version.  One that was forgotten has none. */
bool
etl_subject_has_history(const char *subject)
{
	return etl_cursor_finds(etl_version_cursor(subject, 1));
}

/* Returns whether this transaction appended the version, which a rollback would then undo. */
bool
etl_version_is_uncommitted(const EtlVersion *version)
{
	EtlCursor *cursor = etl_version_cursor(version->subject, version->version);
	bool is_ours;

	if (etl_cursor_next(cursor) == NULL)
		return false;
	is_ours = TransactionIdIsCurrentTransactionId(etl_cursor_xmin(cursor));
	etl_cursor_close(cursor);
	return is_ours;
}

/*
 * Returns an EtlOwnership for each time that a subject appeared or got another owner, for the
 * subjects that begin with "prefix".
 */
List *
etl_ownership_starts(const char *prefix)
{
	EtlCursor *cursor = etl_cursor("version_log_tenures");
	List *starts = NIL;
	EtlRecord *record;

	etl_where(cursor, BTGreaterEqualStrategyNumber, TEXTOID, CStringGetTextDatum(prefix));
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *subject = etl_text_of(record, "subject");
		EtlOwnership *start;

		if (strncmp(subject, prefix, strlen(prefix)) != 0)
		{
			etl_cursor_close(cursor);
			break;
		}
		start = palloc(sizeof(EtlOwnership));
		*start = (EtlOwnership){subject, (int32) etl_number_of(record, "version"),
								etl_role_of(record, "owner").oid};
		starts = lappend(starts, start);
	}
	return starts;
}

/* Returns the highest id that a version has, or 0. */
int64
etl_last_version_id(void)
{
	EtlCursor *cursor = etl_cursor("version_log_pkey");
	const EtlVersion *last;

	cursor->backward = true;
	last = first_of(cursor);
	return last != NULL ? last->id : 0;
}
