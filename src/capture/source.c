/* Comparing a source's subjects with their history, as compare.c does for this database's. */
#include "postgres.h"

#include "capture/access.h"
#include "capture/compare.h"
#include "capture/outside.h"
#include "capture/partition_expiry.h"
#include "capture/record.h"
#include "capture/source.h"
#include "diff/diff.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "store/locks.h"
#include "store/partitions.h"
#include "utils/memutils.h"

/* The records of one round, by name. */
static EtlMap *by_name;

typedef struct Comparison
{
	const EtlSourceRecord *record;
	const EtlVersion *head;
	EtlObservation *previous;
	EtlObservation *observation;
	List *changes;
	bool needs_baseline;
	const char *link;
} Comparison;

/* Returns a key for the object that was observed, or NULL if it has no id. */
static const char *
object_key(EtlObservation *observation)
{
	const EtlShape *shape = observation != NULL ? etl_observation_shape(observation) : NULL;

	if (shape == NULL || shape->source_scope == 0)
		return NULL;
	return psprintf("%d " UINT64_FORMAT, shape->kind, shape->source_scope);
}

/* Links each name that is gone with the one that its object has now. */
static void
find_renames(const List *records)
{
	EtlMap *gone = etl_map_create(16);
	bool has_gone = false;
	ListCell *cell;

	foreach(cell, records)
	{
		EtlSourceRecord *record = lfirst(cell);
		const char *key =
			record->observation == NULL
				? object_key(etl_version_observation(etl_version_latest(record->subject)))
				: NULL;

		if (key != NULL)
			*etl_map_slot(gone, key) = record;
		has_gone |= key != NULL;
	}
	if (!has_gone)
		return;
	foreach(cell, records)
	{
		EtlSourceRecord *record = lfirst(cell);
		const char *key = object_key(record->observation);

		if (key != NULL && (record->predecessor = etl_map_get(gone, key)) != NULL)
			record->predecessor->successor = record;
	}
}

/* Returns the record's observation under a name, with fields that continue those of "previous". */
static EtlObservation *
continued(const EtlSourceRecord *record, const char *subject, EtlObservation *previous)
{
	EtlObservation given = *record->observation;
	EtlProvenance provenance = etl_observation_provenance(&given);
	EtlObservation *observation;

	given.shape = NULL;
	etl_continue_history(previous != NULL ? etl_observation_shape(previous) : NULL,
						 etl_observation_shape(&given));
	observation = etl_observe(subject, given.shape, &provenance);
	observation->partitions = given.partitions;
	return observation;
}

static EtlMap *
partitions_by_name(const EtlObservation *observation)
{
	EtlMap *partitions = etl_map_create(16);
	ListCell *cell;

	foreach(cell, etl_observation_partitions(observation))
		*etl_map_slot(partitions, ((EtlPartition *) lfirst(cell))->name) = lfirst(cell);
	return partitions;
}

/* Returns whether a table, or one of its partitions, is partitioned by a column of times. */
static bool
is_partitioned_by_time(const EtlShape *root, const EtlPartition *partition)
{
	const EtlConstraint *key = etl_shape_constraint(
		partition != NULL ? etl_partition_shape(partition) : root, ETL_PARTITION_KEY);
	const EtlField *column =
		key != NULL && key->body.fields != NIL
			? etl_field_child(&root->root, ((EtlField *) linitial(key->body.fields))->name)
			: NULL;

	return column != NULL &&
		   (column->type.kind == ETL_TYPE_DATE || column->type.kind == ETL_TYPE_TIMESTAMP ||
			column->type.kind == ETL_TYPE_TIMESTAMPTZ);
}

/* The catalogs do not tell whether a partition had rows, only whether it expired or still exists.
 */
static void
classify_lost_partitions(const Comparison *c)
{
	EtlMap *before = partitions_by_name(c->previous);
	List *kept = etl_observation_partitions(c->observation);
	ListCell *cell;

	foreach(cell, c->changes)
	{
		EtlChange *change = lfirst(cell);
		const EtlPartition *lost = change->kind == ETL_PARTITION_REMOVED
									   ? etl_map_get(before, change->before->name)
									   : NULL;
		const EtlSourceRecord *table;
		bool exists;

		if (lost == NULL)
			continue;
		table = etl_map_get(by_name, etl_partition_subject(c->record->name, lost->name));
		exists = table != NULL && table->observation != NULL;
		if (is_partitioned_by_time(c->previous->shape,
								   lost->parent ? etl_map_get(before, lost->parent) : NULL) &&
			etl_time_partition_has_expired(lost, kept))
		{
			*change = *etl_change_create(ETL_PARTITION_EXPIRED, NULL, change->before, NULL);
			change->note = exists ? "It was detached." : "It was dropped.";
		}
		else if (exists)
		{
			change->risks &= ~ETL_RISK_DATA_DESTRUCTIVE;
			change->note = "It was detached.";
		}
	}
}

/* Returns the edits that lead to the observation's partitions. */
static EtlBytes
partition_edits(const Comparison *c)
{
	EtlMap *before = etl_map_create(1);
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	if (!etl_observation_states_partitions(c->previous))
		etl_put_partition_edit(&out, ETL_ALL_PARTITIONS, NULL);
	else
	{
		EtlMap *after = partitions_by_name(c->observation);

		before = partitions_by_name(c->previous);
		foreach(cell, etl_observation_partitions(c->previous))
		{
			if (etl_map_get(after, ((EtlPartition *) lfirst(cell))->name) == NULL)
				etl_put_partition_edit(&out, ((EtlPartition *) lfirst(cell))->name, NULL);
		}
	}
	foreach(cell, etl_observation_partitions(c->observation))
	{
		const EtlPartition *partition = lfirst(cell);
		const EtlPartition *old = etl_map_get(before, partition->name);

		if (old == NULL || !etl_partitions_equal(old, partition))
			etl_put_partition_edit(&out, partition->name, partition);
	}
	return etl_bytes_of(&out);
}

static void
compare_absent(Comparison *c)
{
	const EtlSourceRecord *successor = c->record->successor;
	EtlChange *rename;

	if (successor == NULL)
	{
		c->changes = etl_diff(c->previous, NULL)->changes;
		return;
	}
	rename = etl_subject_change(ETL_SUBJECT_RENAMED, c->record->subject, successor->subject);
	c->link = successor->subject;
	c->changes =
		lcons(rename,
			  etl_note_losses(
				  rename, etl_diff(c->previous, continued(successor, NULL, c->previous))->changes));
}

/* A name that returns also gets the changes from the last shape that it had. */
static void
compare_new(Comparison *c)
{
	EtlChange *added = etl_subject_change(ETL_SUBJECT_ADDED, NULL, NULL);
	EtlObservation *last =
		c->head != NULL
			? etl_version_observation(etl_version_get(c->head->subject, c->head->version - 1))
			: NULL;

	if (c->record->predecessor != NULL)
	{
		c->link = c->record->predecessor->subject;
		added->note = psprintf("It was renamed from %s.", c->link);
	}
	c->changes = list_make1(added);
	if (last == NULL)
		return;

	/* Its ids start anew, and say nothing about the old ones. */
	etl_observation_shape(last)->history_scope = 0;
	c->changes = list_concat(c->changes, etl_diff(last, c->observation)->changes);
}

static void
compare_present(Comparison *c)
{
	const EtlShape *before = etl_observation_shape(c->previous);
	const EtlShape *after = etl_observation_shape(c->observation);

	c->changes = etl_diff(c->previous, c->observation)->changes;
	if (etl_observation_states_partitions(c->previous) &&
		etl_observation_states_partitions(c->observation))
		classify_lost_partitions(c);

	/* After a restore, only a version with the new ids lets the next rename be seen. */
	c->needs_baseline = before->revision < after->revision ||
						before->source_scope >> 32 != after->source_scope >> 32;
}

static Comparison
compare(const EtlSourceRecord *record)
{
	Comparison c = {record, etl_version_latest(record->subject)};

	c.previous = etl_version_whole_observation(c.head);
	if (record->observation == NULL)
	{
		if (c.previous != NULL)
			compare_absent(&c);
		return c;
	}
	c.observation = continued(record, record->subject, c.previous);
	if (record->is_baseline)
		c.needs_baseline = true;
	else if (c.previous == NULL)
		compare_new(&c);
	else
		compare_present(&c);
	return c;
}

static bool
needs_version(const Comparison *c)
{
	return c->changes != NIL || c->needs_baseline;
}

static void
record_if_changed(void *argument)
{
	EtlSourceRecord *record = argument;
	Comparison c = compare(record);
	EtlActor actor = etl_actor(GetUserId());
	EtlDraft *draft;

	if (!needs_version(&c) && !etl_grace_is_overdue(c.head))
		return;
	etl_lock_subject(record->subject);
	c = compare(record);
	if (!needs_version(&c))
	{
		if (etl_grace_is_overdue(c.head))
			etl_end_grace(c.head);
		return;
	}
	etl_classify_public_roles(etl_policy_in_force(), c.changes);
	draft = etl_draft_create(record->subject, c.head, c.observation, c.changes,
							 c.changes != NIL ? ETL_MODE_MONITOR : ETL_MODE_BASELINE, &actor);
	draft->version.link = c.link;
	if (etl_observation_states_partitions(c.observation))
		draft->version.partitions = partition_edits(&c);
	etl_record_outside_draft(draft);
	record->version = draft->version.version;
}

/* Records what changed in each of these EtlSourceRecords.  An error in one stops no other. */
void
etl_record_source(const List *records)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic source", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	by_name = etl_map_create(list_length(records));
	foreach(cell, records)
		*etl_map_slot(by_name, ((EtlSourceRecord *) lfirst(cell))->name) = lfirst(cell);
	find_renames(records);
	foreach(cell, records)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		const ErrorData *error = etl_try_subtransaction(record_if_changed, lfirst(cell));

		MemoryContextSwitchTo(outer);
		if (error != NULL)
			((EtlSourceRecord *) lfirst(cell))->problem = pstrdup(error->message);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(scratch);
}
