/* Making drafts, for local and outside subjects alike. */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/draft.h"
#include "model/map.h"
#include "store/settings.h"
#include "utils/timestamp.h"

/* Smaller things are not worth sharing. */
#define MIN_SHARED_BYTES 512
#define MIN_SHARED_LABELS 16

/*
 * What the drafts in one memory context share, by its hash.  A change to a type gives each table
 * that uses it much the same changes.
 */
static MemoryContext sharing_context;
static EtlMap *shared;

static void
forget_shared(void *context)
{
	if (sharing_context == context)
		sharing_context = NULL;
}

/* Returns the slot for what has this hash, among what the current memory context shares. */
static void **
shared_slot(char kind, EtlHash hash)
{
	if (sharing_context != CurrentMemoryContext)
	{
		MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

		*callback = (MemoryContextCallback){forget_shared, CurrentMemoryContext};
		MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
		shared = etl_map_create(16);
		sharing_context = CurrentMemoryContext;
	}
	return etl_map_slot(shared, psprintf("%c%s", kind, etl_hex(hash.bytes, ETL_HASH_LENGTH)));
}

/* Returns a copy of the bytes, which other drafts may have too.  Their hash may be NULL. */
static EtlBytes
shared_copy(EtlBytes bytes, const EtlHash *hash)
{
	void **slot;

	if (bytes.length < MIN_SHARED_BYTES)
		return etl_bytes_copy(bytes);
	slot = shared_slot('b', hash != NULL ? *hash : etl_hash(bytes));
	if (*slot == NULL)
		*slot = unconstify(char *, etl_bytes_copy(bytes).data);
	return (EtlBytes){*slot, bytes.length};
}

/* Replaces the labels of a freshly decoded value, which may be NULL, with an equal shared list. */
static void
share_labels(const EtlValue *value)
{
	StringInfoData labels;
	void **slot;

	if (value == NULL || list_length(value->type.labels) < MIN_SHARED_LABELS)
		return;
	initStringInfo(&labels);
	etl_put_strings(&labels, value->type.labels);
	slot = shared_slot('l', etl_hash(etl_bytes_of(&labels)));
	pfree(labels.data);
	if (*slot == NULL)
		*slot = value->type.labels;
	else
		list_free(value->type.labels);
	unconstify(EtlValue *, value)->type.labels = *slot;
}

/*
 * Returns a draft of the version after "head".  The observation is NULL if the subject is
 * absent.  It keeps compact copies of that and of the changes, so that a transaction can draft a
 * great many.
 */
EtlDraft *
etl_draft_create(const char *subject, const EtlVersion *head, EtlObservation *observation,
				 const List *changes, EtlMode mode, const EtlActor *actor)
{
	EtlDraft *draft = palloc0(sizeof(EtlDraft));
	EtlVersion *version = &draft->version;
	ListCell *cell;

	draft->head = head;
	*version = (EtlVersion){.subject = subject,
							.version = head != NULL ? head->version + 1 : 1,
							.recorded_at = Max(GetCurrentTimestamp(), head ? head->recorded_at : 0),
							.lsn = RecoveryInProgress() ? InvalidXLogRecPtr : GetXLogInsertRecPtr(),
							.actor = *actor,
							.owner = head != NULL ? head->owner : actor->role,
							.mode = mode,
							.environment = etl_settings()->environment,
							.impact = etl_overall_impact_of(changes)};
	if (head != NULL)
		version->prior = head->fingerprint;
	if (observation != NULL)
	{
		draft->observation = palloc(sizeof(EtlObservation));
		*draft->observation =
			(EtlObservation){subject,
							 version->fingerprint = observation->fingerprint,
							 version->digest = observation->digest,
							 version->provenance = etl_bytes_copy(observation->provenance),
							 version->identity = etl_bytes_copy(observation->identity),
							 shared_copy(observation->content, &observation->digest)};
	}
	if (changes != NIL)
	{
		StringInfoData encoded;

		initStringInfo(&encoded);
		etl_changes_encode(&encoded, changes);
		version->changes = shared_copy(etl_bytes_of(&encoded), NULL);
		pfree(encoded.data);
	}
	draft->changes = etl_version_changes(version);
	foreach(cell, draft->changes->changes)
	{
		share_labels(((EtlChange *) lfirst(cell))->before);
		share_labels(((EtlChange *) lfirst(cell))->after);
	}
	return draft;
}

/* Replaces the draft's changes, and with them its version's stored changes and impact. */
void
etl_draft_set_changes(EtlDraft *draft, List *changes)
{
	draft->changes->changes = changes;
	draft->version.changes = etl_changes_bytes(changes);
	draft->version.impact = etl_overall_impact_of(changes);
}
