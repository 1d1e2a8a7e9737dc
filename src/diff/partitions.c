/* Pairing the partitions of two tables, and comparing each pair as two tables are compared. */
#include "postgres.h"

#include "diff/diff.h"
#include "diff/partitions.h"
#include "miscadmin.h"
#include "model/map.h"
#include "model/property_forms.h"
#include "model/property_privileges.h"
#include "model/relation_properties.h"

/* A partition before and after.  One of them may be NULL. */
typedef struct Pair
{
	const EtlPartition *before;
	const EtlPartition *after;
} Pair;

typedef struct Pairing
{
	const EtlPartitionDiff *diff;
	List *pairs;
	EtlMap *by_old_name; /* the pairs */
	EtlMap *by_new_name;
} Pairing;

/* Returns the key by which partitions are paired in one round, or NULL to leave one out. */
typedef const char *(*KeyOf)(const EtlPartition *partition);

static const char *
id_key(const EtlPartition *partition)
{
	EtlBytes identity = partition->identity;
	uint64 scope = identity.length > 0 ? etl_get_uint(&identity, PG_UINT64_MAX) : 0;

	return scope != 0 ? psprintf(UINT64_FORMAT, scope) : NULL;
}

static const char *
name_key(const EtlPartition *partition)
{
	return partition->name;
}

static void
pair_round(Pairing *pairing, KeyOf key_of)
{
	EtlMap *unpaired = etl_map_create(list_length(pairing->pairs));
	EtlMap *replaced = pairing->diff->replaced;
	ListCell *cell;

	foreach(cell, pairing->pairs)
	{
		Pair *pair = lfirst(cell);
		const char *key = pair->after == NULL ? key_of(pair->before) : NULL;

		if (key != NULL && (replaced == NULL || etl_map_get(replaced, pair->before->name) == NULL))
			*etl_map_slot(unpaired, key) = pair;
	}
	foreach(cell, pairing->diff->after)
	{
		const EtlPartition *partition = lfirst(cell);
		const char *key = key_of(partition);
		Pair *pair = key != NULL ? etl_map_get(unpaired, key) : NULL;

		CHECK_FOR_INTERRUPTS();
		if (pair != NULL && pair->after == NULL &&
			etl_map_get(pairing->by_new_name, partition->name) == NULL)
		{
			pair->after = partition;
			*etl_map_slot(pairing->by_new_name, partition->name) = pair;
		}
	}
}

static void
add_pair(Pairing *pairing, const EtlPartition *before, const EtlPartition *after)
{
	Pair *pair = palloc(sizeof(Pair));

	*pair = (Pair){before, after};
	pairing->pairs = lappend(pairing->pairs, pair);
	if (before != NULL)
		*etl_map_slot(pairing->by_old_name, before->name) = pair;
}

/* Pairs partitions by id, which follows a rename, and then by name. */
static Pairing
pair_partitions(const EtlPartitionDiff *diff)
{
	Pairing pairing = {diff, NIL, etl_map_create(list_length(diff->before)),
					   etl_map_create(list_length(diff->after))};
	ListCell *cell;

	foreach(cell, diff->before)
		add_pair(&pairing, lfirst(cell), NULL);
	pair_round(&pairing, id_key);
	pair_round(&pairing, name_key);
	foreach(cell, diff->after)
	{
		if (etl_map_get(pairing.by_new_name, ((EtlPartition *) lfirst(cell))->name) == NULL)
			add_pair(&pairing, NULL, lfirst(cell));
	}
	return pairing;
}

/* Gives a change that was found in a partition's shape the path and the kind that it has there. */
static EtlChange *
place_in(const EtlPartition *partition, EtlChange *change)
{
	change->path = change->path != NULL
					   ? psprintf("partition(%s).%s", partition->name, change->path)
					   : psprintf("partition(%s)", partition->name);

	/* The key of one partition is not the table's key, which consumers join on. */
	if (change->kind == ETL_KEY_CHANGED)
		return etl_change_create(change->before == NULL	 ? ETL_CONSTRAINT_ADDED
								 : change->after == NULL ? ETL_CONSTRAINT_REMOVED
														 : ETL_CONSTRAINT_CHANGED,
								 change->path, change->before, change->after);
	return change;
}

/*
 * Gives both shapes the same columns, so that none seems to come or go.  A column of the old one
 * first gets the name that it now has in the root.  One that the root has lost stays the old one's.
 */
static void
align_columns(const EtlMatch *roots, EtlShape *before, EtlShape *after)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, before->root.children)
	{
		EtlField *column = lfirst(cell);
		const EtlField *old = etl_field_child(&roots->before->root, column->name);
		const EtlField *new = old != NULL ? etl_successor(roots, old) : column;

		if (new == NULL)
			continue;
		column->name = new->name;
		kept = lappend(kept, column);
	}
	foreach(cell, after->root.children)
	{
		const char *name = ((EtlField *) lfirst(cell))->name;

		if (etl_field_child(&before->root, name) == NULL)
			etl_shape_add_field(before, &before->root, name);
	}
	foreach(cell, kept)
	{
		const char *name = ((EtlField *) lfirst(cell))->name;

		if (etl_field_child(&after->root, name) == NULL)
			etl_shape_add_field(after, &after->root, name);
	}
}

/* Returns whether the root has a constraint or an index, complete or not, with this definition. */
static bool
root_defines(const EtlShape *root, const EtlValue *wanted)
{
	const char *text = etl_value_spelling(wanted);
	ListCell *cell;

	foreach(cell, root->constraints)
	{
		if (strcmp(etl_expression_text(&((EtlConstraint *) lfirst(cell))->body), text) == 0)
			return true;
	}
	foreach(cell, etl_shape_properties(root, &etl_index_property))
	{
		if (etl_same_text(etl_property_get(lfirst(cell), "incomplete"), text))
			return true;
	}
	return false;
}

/* Returns whether a partition only lost something of its own that it now inherits. */
static bool
is_now_inherited(const EtlShape *root, const EtlChange *change)
{
	const EtlValue *lost = change->after == NULL ? change->before : NULL;
	ListCell *cell;

	if (lost != NULL && lost->kind == ETL_VALUE_CONSTRAINT)
		return lost->constraint_kind != ETL_REPLICA_IDENTITY &&
			   lost->constraint_kind != ETL_PARTITION_KEY && root_defines(root, lost);
	if (change->kind != ETL_NULLABILITY_CHANGED)
		return false;
	foreach(cell, root->root.children)
	{
		const EtlField *column = lfirst(cell);

		if (column->nullability == ETL_NOT_NULL &&
			strcmp(etl_field_path(column), change->path) == 0)
			return true;
	}
	return false;
}

/* Returns the changes between the shapes of a pair. */
static List *
diff_contents(const EtlPartitionDiff *diff, const Pair *pair)
{
	EtlShape *before = etl_partition_shape(pair->before);
	EtlShape *after = etl_partition_shape(pair->after);
	List *changes = NIL;
	ListCell *cell;

	align_columns(diff->roots, before, after);
	foreach(cell, etl_diff_shapes(before, after))
	{
		EtlChange *change = lfirst(cell);

		/* A partition's columns are those of the root. */
		if (change->kind == ETL_FIELD_REMOVED || change->kind == ETL_FIELD_REORDERED)
			continue;
		if (is_now_inherited(diff->roots->after, change))
		{
			change =
				etl_change_create(ETL_REPRESENTATION_CHANGED, change->path, change->before, NULL);
			change->note = "It now inherits this.";
		}
		if (!diff->root_changed || change->kind != ETL_REPRESENTATION_CHANGED)
			changes = lappend(changes, place_in(pair->after, change));
	}
	return changes;
}

/* Returns whether both partitions of a pair have the same parent, whatever that is called. */
static bool
keeps_parent(const Pairing *pairing, const Pair *pair)
{
	const Pair *parents = pair->before->parent != NULL
							  ? etl_map_get(pairing->by_old_name, pair->before->parent)
							  : NULL;

	if (parents != NULL && parents->after != NULL)
		return etl_same_text(parents->after->name, pair->after->parent);
	return etl_same_text(pair->before->parent, pair->after->parent);
}

static EtlChange *
change_of_place(EtlChangeKind kind, const Pair *pair, const char *note)
{
	EtlChange *change = etl_change_create(kind, NULL, etl_value_of_partition(pair->before),
										  etl_value_of_partition(pair->after));

	change->note = note;
	return change;
}

static List *
diff_pair(const Pairing *pairing, const Pair *pair)
{
	List *changes = NIL;

	if (!keeps_parent(pairing, pair) || strcmp(pair->before->bound, pair->after->bound) != 0)
		changes = list_make1(change_of_place(ETL_PARTITION_CHANGED, pair, NULL));
	else if (strcmp(pair->before->name, pair->after->name) != 0)
		changes = list_make1(
			change_of_place(ETL_REPRESENTATION_CHANGED, pair, "The partition has another name."));
	return list_concat(changes, diff_contents(pairing->diff, pair));
}

/* Returns the privileges that a grant gives to PUBLIC. */
static uint32
public_privileges(const EtlProperty *grant)
{
	if (!etl_same_text(etl_property_get(grant, "grantee"), ETL_PUBLIC))
		return 0;
	return etl_privileges_from_text(etl_property_get(grant, "privileges"));
}

/*
 * Returns the addition of a partition.  It holds rows of the table, so what PUBLIC may do to it and
 * not to the root follows as a change of its own.
 */
static List *
changes_of_addition(const EtlShape *root, const EtlPartition *partition)
{
	List *changes = list_make1(
		etl_change_create(ETL_PARTITION_ADDED, NULL, NULL, etl_value_of_partition(partition)));
	uint32 on_root = 0;
	ListCell *cell;

	foreach(cell, etl_shape_properties(root, &etl_privilege_property))
		on_root |=
			((EtlProperty *) lfirst(cell))->field == NULL ? public_privileges(lfirst(cell)) : 0;
	foreach(cell, etl_shape_properties(etl_partition_shape(partition), &etl_privilege_property))
	{
		const EtlProperty *grant = lfirst(cell);
		EtlChange *change;

		if ((public_privileges(grant) & ~on_root) == 0)
			continue;
		change = etl_change_create(ETL_PRIVILEGE_GRANTED,
								   grant->field != NULL ? etl_field_path(grant->field) : NULL, NULL,
								   etl_value_of_property(grant, ETL_ALL_ATTRIBUTES));
		etl_change_set_impact(change, ETL_CONDITIONAL);
		change->risks |= ETL_RISK_ACCESS_WIDENED;
		changes = lappend(changes, place_in(partition, change));
	}
	return changes;
}

/* Returns the removal of a partition, unless it went with its parent. */
static List *
changes_of_removal(const Pairing *pairing, const EtlPartition *partition)
{
	const Pair *parents =
		partition->parent != NULL ? etl_map_get(pairing->by_old_name, partition->parent) : NULL;
	EtlChange *change;

	if (parents != NULL && parents->after == NULL)
		return NIL;
	change =
		etl_change_create(ETL_PARTITION_REMOVED, NULL, etl_value_of_partition(partition), NULL);
	etl_change_set_impact(change, ETL_CONDITIONAL);
	change->breaks_readers = true;
	change->risks |= ETL_RISK_DATA_DESTRUCTIVE;
	change->note = "It may have had rows.";
	return list_make1(change);
}

/*
 * Returns the changes from some partitions to others.  Two schemas cannot tell what a partition
 * held, so each removal is classed as the drop of one that had rows.
 */
List *
etl_diff_partitions(const EtlPartitionDiff *diff)
{
	Pairing pairing = pair_partitions(diff);
	const EtlPartition *differing = NULL;
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, pairing.pairs)
	{
		const Pair *pair = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (pair->before == NULL)
			changes = list_concat(changes, changes_of_addition(diff->roots->after, pair->after));
		else if (pair->after == NULL)
			changes = list_concat(changes, changes_of_removal(&pairing, pair->before));
		else if (!etl_partitions_equal(pair->before, pair->after))
		{
			changes = list_concat(changes, diff_pair(&pairing, pair));
			differing = pair->after;
		}
	}
	if (changes == NIL && differing != NULL && !diff->root_changed)
	{
		changes = list_make1(
			place_in(differing, etl_change_create(ETL_REPRESENTATION_CHANGED, NULL, NULL, NULL)));
		((EtlChange *) linitial(changes))->note = "Only what it inherits has changed.";
	}
	return changes;
}
