/* The change set from one observation to another: of their shapes, and of their partitions. */
#include "postgres.h"

#include "diff/partitions.h"
#include "diff/resolve.h"
#include "diff/state.h"
#include "model/codec.h"

/* Gives every change the risk shadow_cutover if another relation has taken the subject's name. */
static void
flag_cutover(const EtlShape *before, const EtlShape *after, const List *changes)
{
	ListCell *cell;

	if (before->history_scope == 0 || after->history_scope == 0 ||
		before->history_scope == after->history_scope ||
		before->source_scope == after->source_scope)
		return;
	foreach(cell, changes)
		((EtlChange *) lfirst(cell))->risks |= ETL_RISK_SHADOW_CUTOVER;
}

static bool
reorders_the_top(const List *changes)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		const EtlChange *change = lfirst(cell);

		if (change->kind == ETL_FIELD_REORDERED && change->path == NULL)
			return true;
	}
	return false;
}

/* Also gives the shapes that it compared. */
static List *
diff_observations(EtlObservation *baseline, EtlObservation *candidate, EtlShape *shapes[2])
{
	EtlFormatRules rules = etl_table_format_rules(baseline, candidate);

	/* A decoded shape may have been given new ids, which its bytes lack. */
	if (baseline->shape == NULL && candidate->shape == NULL && rules == ETL_GENERAL_RULES)
	{
		etl_shapes_decode_abridged(baseline, candidate, shapes);

		/* In a oneof, the fields that stay the same bear on those that change. */
		if (etl_shared_rules(shapes[0], shapes[1]) != ETL_PROTOBUF_RULES)
		{
			List *changes = etl_diff_shapes(shapes[0], shapes[1]);

			if (!reorders_the_top(changes))
				return changes;
		}
	}
	shapes[0] = etl_observation_shape(baseline);
	shapes[1] = etl_observation_shape(candidate);
	return rules == ETL_GENERAL_RULES ? etl_diff_shapes(shapes[0], shapes[1])
									  : etl_diff_shapes_by(shapes[0], shapes[1], rules);
}

/* Returns the changes to the partitions.  There are none unless both sides state them. */
static List *
diff_partitions(EtlObservation *baseline, EtlObservation *candidate, bool root_changed)
{
	if (!etl_observation_states_partitions(baseline) ||
		!etl_observation_states_partitions(candidate))
		return NIL;
	return etl_diff_partitions(&(EtlPartitionDiff){
		etl_match_shapes(etl_observation_shape(baseline), etl_observation_shape(candidate)),
		root_changed, etl_observation_partitions(baseline), etl_observation_partitions(candidate)});
}

/*
 * Returns the change that removes a subject of this shape.  Only relations, sequences and
 * extensions can take data along.
 */
EtlChange *
etl_subject_removal(const EtlShape *shape)
{
	EtlChange *change = etl_change_create(ETL_SUBJECT_REMOVED, NULL, NULL, NULL);

	if (shape->kind == ETL_FUNCTION_SUBJECT || shape->kind == ETL_TYPE_SUBJECT ||
		shape->kind == ETL_SCHEMA_SUBJECT || shape->kind == ETL_PUBLICATION_SUBJECT ||
		shape->kind == ETL_OTHER_SUBJECT)
		change->risks &= ~ETL_RISK_DATA_DESTRUCTIVE;
	return change;
}

/*
 * Returns the change set from one observation to another, for the baseline's subject.  NULL on
 * either side means that the subject does not exist there.
 */
EtlChangeSet *
etl_diff(EtlObservation *baseline, EtlObservation *candidate)
{
	EtlChangeSet *set = palloc0(sizeof(EtlChangeSet));
	EtlShape *shapes[2];

	if (candidate != NULL)
	{
		set->subject = candidate->subject;
		set->candidate = candidate->fingerprint;
	}
	if (baseline != NULL)
	{
		set->subject = baseline->subject != NULL ? baseline->subject : set->subject;
		set->baseline = baseline->fingerprint;
	}
	if (baseline == NULL || candidate == NULL)
	{
		if (baseline != NULL)
			set->changes = list_make1(etl_subject_removal(etl_observation_shape(baseline)));
		else if (candidate != NULL)
			set->changes = list_make1(etl_change_create(ETL_SUBJECT_ADDED, NULL, NULL, NULL));
		return set;
	}

	set->changes = diff_observations(baseline, candidate, shapes);

	/* What one inspector records and the other does not is no difference. */
	if (set->changes == NIL && shapes[0]->revision == shapes[1]->revision &&
		!etl_hash_equal(&baseline->digest, &candidate->digest))
		set->changes = list_make1(etl_representation_change(
			NULL, NULL, NULL, "The schemas differ only in how the source describes them."));
	set->changes =
		list_concat(set->changes, diff_partitions(baseline, candidate, set->changes != NIL));
	if (etl_same_text(baseline->subject, candidate->subject))
		flag_cutover(shapes[0], shapes[1], set->changes);
	return set;
}
