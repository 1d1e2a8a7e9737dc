/* Pseudonyms are keyed hashes, so the only way back is to have made them. */
#include "postgres.h"

#include "exchange/pseudonyms.h"
#include "model/map.h"
#include "store/versions.h"
#include "utils/memutils.h"

/* An entry is only a hint, because keys and classifications change. */
static EtlMap *issued;
static MemoryContext memory;

static bool
is_pseudonym(const char *name)
{
	return strncmp(name, ETL_PSEUDONYM_PREFIX, strlen(ETL_PSEUDONYM_PREFIX)) == 0;
}

/* Returns what etl_mask_subject() does, and has this backend remember the way back. */
const char *
etl_pseudonym_issue(const EtlMask *mask, const char *subject)
{
	const char *name = etl_mask_subject(mask, subject);
	MemoryContext outer;
	char *copy;

	if (!is_pseudonym(name) ||
		(issued != NULL && etl_same_text(etl_map_get(issued, name), subject)))
		return name;
	if (memory == NULL)
		memory =
			AllocSetContextCreate(TopMemoryContext, "etlantic pseudonyms", ALLOCSET_SMALL_SIZES);
	outer = MemoryContextSwitchTo(memory);
	if (issued == NULL)
		issued = etl_map_create(8);
	copy = pstrdup(subject);
	*etl_map_slot(issued, pstrdup(name)) = copy;
	MemoryContextSwitchTo(outer);
	return name;
}

/*
 * Returns the subject for which this backend issued a pseudonym, or NULL if that no longer
 * holds.
 */
static const char *
recall(const EtlMask *mask, const char *pseudonym)
{
	const char *subject = issued != NULL ? etl_map_get(issued, pseudonym) : NULL;

	return subject != NULL && strcmp(etl_mask_subject(mask, subject), pseudonym) == 0 ? subject
																					  : NULL;
}

/*
 * Returns the subject that a masked reader knows by this name.  A classified name is an
 * error.  Returns NULL for a pseudonym that was not issued here and is no local subject's.
 */
const char *
etl_subject_behind(const EtlMask *mask, const char *name)
{
	const char *subject;
	ListCell *cell;

	/* Else a right guess of the name would show whose pseudonym it is. */
	if (!is_pseudonym(name))
	{
		if (etl_mask_subject(mask, name) != name)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied: that name is classified"),
					errhint("Use a pseudonym from the view etlantic_redacted.subjects."));
		return name;
	}
	if ((subject = recall(mask, name)) != NULL)
		return subject;
	foreach(cell, etl_recorded_subjects())
		etl_pseudonym_issue(mask, lfirst(cell));
	return recall(mask, name);
}
