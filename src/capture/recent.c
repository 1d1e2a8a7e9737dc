/* Reading the last hour of a subject's history. */
#include "postgres.h"

#include "capture/recent.h"
#include "model/property_privileges.h"
#include "utils/timestamp.h"

/* How many versions may lie between the loss of a privilege and the GRANT that restores it. */
#define MAX_VERSIONS_SINCE_LOSS 100

static bool
is_recent(const EtlVersion *version)
{
	return version != NULL && version->recorded_at > GetCurrentTimestamp() - USECS_PER_HOUR;
}

/* Returns whether a version passed as an undo.  Its reason tells it from a user's rule. */
bool
etl_version_is_undo(const EtlVersion *version)
{
	return etl_same_text(version->rule, ETL_UNDO_RULE) && version->reason != NULL &&
		   strncmp(version->reason, ETL_UNDO_REASON, strlen(ETL_UNDO_REASON)) == 0;
}

/*
 * Returns whether a version records that its object was created.  That is not so if the object came
 * from another name or was only found, nor if it is the second half of a rebuild.
 */
bool
etl_version_is_creation(const EtlVersion *version)
{
	const List *changes;
	const EtlChange *first;
	const EtlVersion *removal;

	if (version->mode != ETL_MODE_DDL || (changes = etl_version_changes(version)->changes) == NIL)
		return false;
	first = linitial(changes);
	if (first->kind != ETL_SUBJECT_ADDED || first->note != NULL)
		return false;
	if (version->version == 1)
		return true;
	removal = etl_version_get(version->subject, version->version - 1);
	return removal != NULL && removal->grace_until == 0;
}

/* Returns the version that created a present subject within the last hour, or NULL. */
const EtlVersion *
etl_recent_creation(const EtlVersion *head)
{
	const EtlVersion *start = head;

	if (!etl_version_is_present(head) || !is_recent(head))
		return NULL;

	/* A pending version does not say where its subject's life began. */
	while (start->since == 0 && !etl_hash_is_absent(&start->prior))
	{
		if ((start = etl_version_get(head->subject, start->version - 1)) == NULL)
			return NULL;
	}
	if (start->since != 0 && start->since != start->version)
		start = etl_version_get(head->subject, start->since);
	return is_recent(start) && etl_version_is_creation(start) ? start : NULL;
}

/* Returns whether a role created the subject within the last hour.  "head" may be NULL. */
bool
etl_subject_is_new(const EtlVersion *head, Oid role)
{
	const EtlVersion *creation = etl_recent_creation(head);

	return creation != NULL && creation->actor.role.oid == role;
}

/* Returns whether a loss took from the same role, on the same thing, all that a grant gives. */
static bool
covers(const EtlChange *loss, const EtlChange *grant)
{
	EtlGrantChange lost;
	EtlGrantChange gained;

	return loss->kind == ETL_PRIVILEGE_LOST && etl_same_text(loss->path, grant->path) &&
		   etl_change_of_grant(loss, &lost) && etl_change_of_grant(grant, &gained) &&
		   etl_same_text(lost.role, gained.role) && lost.on_subject == gained.on_subject &&
		   (gained.privileges & ~lost.privileges) == 0 &&
		   (gained.grant_options & ~lost.grant_options) == 0;
}

/*
 * Returns whether a privilege_granted only gives back what was lost when the subject was made again
 * within the last hour.  The loss must not have been approved, and no later version may have
 * revoked anything or changed what the subject shows.
 */
bool
etl_grant_restores(const EtlVersion *head, const EtlChange *change)
{
	const EtlVersion *version = head;

	for (int i = 0; i < MAX_VERSIONS_SINCE_LOSS && is_recent(version); i++)
	{
		bool ends_search = !etl_version_is_present(version);
		ListCell *cell;

		foreach(cell, etl_version_changes(version)->changes)
		{
			const EtlChange *earlier = lfirst(cell);

			if (covers(earlier, change))
				return version->approval == 0;
			ends_search |= earlier->kind == ETL_PRIVILEGE_REVOKED ||
						   earlier->kind == ETL_DEFINITION_CHANGED ||
						   earlier->kind == ETL_OWNER_CHANGED || earlier->kind == ETL_KIND_CHANGED;
		}
		if (ends_search)
			break;
		version = etl_version_get(head->subject, version->version - 1);
	}
	return false;
}
