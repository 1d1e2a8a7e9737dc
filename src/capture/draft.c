/* Making drafts, for local and outside subjects alike. */
#include "postgres.h"

#include "access/xlog.h"
#include "capture/draft.h"
#include "store/settings.h"
#include "utils/timestamp.h"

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
							 etl_bytes_copy(observation->content)};
	}
	if (changes != NIL)
	{
		StringInfoData encoded;

		initStringInfo(&encoded);
		etl_changes_encode(&encoded, changes);
		version->changes = etl_bytes_copy(etl_bytes_of(&encoded));
		pfree(encoded.data);
	}
	draft->changes = etl_version_changes(version);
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
