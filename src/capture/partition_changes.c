/* Choosing the partitions to compare, classifying those that are gone, and making the edits. */
#include "postgres.h"

#include "capture/partition_changes.h"
#include "capture/partition_expiry.h"
#include "diff/partitions.h"
#include "inspect/partitions.h"
#include "capture/rows.h"
#include "miscadmin.h"
#include "model/property_forms.h"
#include "model/relation_properties.h"
#include "store/markers.h"
#include "store/partitions.h"

/* A partition as it was before the transaction that touched it. */
typedef struct Former
{
	const char *name;
	Oid relid;
	Oid parent;
	bool has_left;	/* it is no longer a partition of this root */
	bool lost_rows; /* it, or one below it, was dropped with rows */
} Former;

/* Some partitions, on one side of a comparison. */
typedef struct Side
{
	List *list;
	EtlMap *by_name;
} Side;

typedef struct Comparison
{
	EtlPlan *plan;
	const EtlTarget *target;
	const EtlRelation *root;
	EtlPartitionReader *reader;
	const EtlRecordedPartitions *recorded; /* NULL if the latest version does not state them */
	List *formers;
	EtlMap *former_by_name;
	Side before;
	Side after;
	EtlMap *replaced;
} Comparison;

static Comparison
begin_comparison(EtlPlan *plan, const EtlTarget *target, const EtlRelation *root)
{
	return (Comparison){.plan = plan,
						.target = target,
						.root = root,
						.former_by_name = etl_map_create(4),
						.before = {NIL, etl_map_create(4)},
						.after = {NIL, etl_map_create(4)},
						.replaced = etl_map_create(4)};
}

/* Adds a partition to a side, unless it is NULL or the side has one of its name. */
static void
add_to(Side *side, EtlPartition *partition)
{
	if (partition == NULL || etl_map_get(side->by_name, partition->name) != NULL)
		return;
	*etl_map_slot(side->by_name, partition->name) = partition;
	side->list = lappend(side->list, partition);
}

static void
add_all_to(Side *side, const List *partitions)
{
	ListCell *cell;

	foreach(cell, partitions)
		add_to(side, lfirst(cell));
}

/* Describes a relation if it is a partition of the root, and else returns NULL. */
static const EtlRelation *
member(const Comparison *c, Oid relid, Snapshot snapshot)
{
	const EtlRelation *relation = etl_relation_describe(relid, snapshot);
	const EtlRelation *root = etl_partition_root(relation, snapshot);

	return root != NULL && root != relation && root->relid == c->root->relid ? relation : NULL;
}

static Oid
relation_named(const Comparison *c, const char *name)
{
	return etl_relation_by_subject(etl_partition_subject(c->target->subject, name));
}

/* Returns what a relation was before the transaction, or NULL if it was no partition of the root.
 */
static Former *
former_of(Comparison *c, Oid relid)
{
	Snapshot before = etl_plan_before(c->plan);
	const EtlRelation *relation = member(c, relid, before);
	const char *name;
	void **slot;

	if (relation == NULL)
		return NULL;
	name = etl_partition_name(c->target->subject, relation->subject);
	if (*(slot = etl_map_slot(c->former_by_name, name)) == NULL)
	{
		Former *former = *slot = palloc(sizeof(Former));

		*former = (Former){name, relid, etl_partition_parent(relid, before),
						   .has_left = member(c, relid, NULL) == NULL};
		c->formers = lappend(c->formers, former);
	}
	return *slot;
}

/* Finds what the touched partitions were.  Dropping a foreign table destroys no rows. */
static void
find_formers(Comparison *c)
{
	ListCell *cell;

	foreach(cell, c->target->partitions)
	{
		const EtlTouch *touch = lfirst(cell);
		Former *former = touch->created ? NULL : former_of(c, touch->oid);

		CHECK_FOR_INTERRUPTS();
		if (former == NULL || !touch->had_rows ||
			member(c, touch->oid, etl_plan_before(c->plan))->kind != RELKIND_RELATION)
			continue;
		for (; former != NULL && !former->lost_rows; former = former_of(c, former->parent))
			former->lost_rows = true;
	}
}

/*
 * Gives each recorded partition that was touched the id of the relation that had its name, which
 * a restore changes.  One that left with rows is gone even if another has taken its name.
 */
static void
identify_formers(Comparison *c)
{
	ListCell *cell;

	foreach(cell, c->formers)
	{
		const Former *former = lfirst(cell);
		EtlPartition *partition = etl_map_get(c->before.by_name, former->name);
		EtlShape *shape = partition != NULL ? etl_partition_shape(partition) : NULL;

		if (shape != NULL && shape->source_scope != etl_scope_of_relation(former->relid))
		{
			shape->source_scope = etl_scope_of_relation(former->relid);
			*partition =
				*etl_partition_create(former->name, partition->parent, partition->bound, shape);
		}
		if (former->has_left && (former->lost_rows || etl_relation_may_have_rows(former->relid)))
			etl_map_add(c->replaced, former->name);
	}
}

/* Adds a relation to the new side if it is a partition of the root, and its name's last record. */
static void
add_live(Comparison *c, Oid relid)
{
	const EtlRelation *relation = member(c, relid, NULL);
	const char *name;

	if (relation == NULL)
		return;
	name = etl_partition_name(c->root->subject, relation->subject);
	if (etl_map_get(c->after.by_name, name) == NULL)
		add_to(&c->after, etl_inspect_partition(c->reader, relid));
	if (c->recorded != NULL && etl_map_get(c->before.by_name, name) == NULL)
		add_to(&c->before, etl_recorded_partition(c->recorded, name));
}

/* Adds a recorded partition to the old side, and what has its name now to the new one. */
static void
add_recorded(Comparison *c, EtlPartition *partition)
{
	add_to(&c->before, partition);
	add_live(c, relation_named(c, partition->name));
}

/* Returns whether a partition has partitions of its own, and is not the same on the other side. */
static bool
is_changed_parent(const EtlPartition *partition, const Side *other)
{
	const EtlPartition *namesake = etl_map_get(other->by_name, partition->name);

	return (namesake == NULL || !etl_partitions_equal(partition, namesake)) &&
		   etl_shape_is_partitioned(etl_partition_shape(partition));
}

/* Adds the recorded partitions below those whose names are in "parents", at every level. */
static void
add_recorded_below(Comparison *c, EtlMap *parents)
{
	List *all = etl_recorded_partitions(c->recorded);
	bool found = true;
	ListCell *cell;

	while (found)
	{
		found = false;
		foreach(cell, all)
		{
			EtlPartition *partition = lfirst(cell);

			if (partition->parent == NULL || etl_map_get(parents, partition->parent) == NULL ||
				!etl_map_add(parents, partition->name))
				continue;
			add_recorded(c, partition);
			found = true;
		}
	}
}

/* Adds what lies below the partitions that came, went or changed, though it was not touched. */
static void
add_subtrees(Comparison *c)
{
	EtlMap *old_parents = etl_map_create(4);
	List *below = NIL;
	bool has_old_parents = false;
	ListCell *cell;

	foreach(cell, c->before.list)
	{
		const EtlPartition *partition = lfirst(cell);
		const Former *former = etl_map_get(c->former_by_name, partition->name);

		if (is_changed_parent(partition, &c->after) ||
			(former != NULL && former->has_left &&
			 etl_shape_is_partitioned(etl_partition_shape(partition))))
			has_old_parents |= etl_map_add(old_parents, partition->name);
	}
	foreach(cell, c->after.list)
	{
		const EtlPartition *partition = lfirst(cell);

		if (is_changed_parent(partition, &c->before) ||
			etl_map_get(old_parents, partition->name) != NULL)
			below = list_concat(below, etl_partitions_below(relation_named(c, partition->name)));
	}
	foreach(cell, below)
		add_live(c, lfirst_oid(cell));
	if (has_old_parents)
		add_recorded_below(c, old_parents);
}

/* Adds the recorded partitions that say something of their own about columns or indexes. */
static void
add_customized(Comparison *c)
{
	ListCell *cell;

	foreach(cell, etl_recorded_partitions(c->recorded))
	{
		const EtlShape *shape = etl_partition_shape(lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		if (shape->fields != NIL || shape->constraints != NIL ||
			etl_shape_properties(shape, &etl_inherited_index_property) != NIL)
			add_recorded(c, lfirst(cell));
	}
}

/* Returns whether one side of a change has a setting that partitions take from their parent. */
static bool
has_inherited_setting(const EtlValue *value)
{
	static const char *const keys[] = {"storage", "compression", "options", "tablespace",
									   "statistics"};
	const EtlPropertyKind *kind = value != NULL && value->kind == ETL_VALUE_PROPERTY
									  ? etl_property_kind_named(value->text)
									  : NULL;

	if (kind != &etl_column_property && kind != &etl_index_property &&
		kind != &etl_index_key_property)
		return false;
	for (size_t i = 0; i < lengthof(keys); i++)
	{
		if (etl_value_attribute(value, keys[i]) != NULL)
			return true;
	}
	return false;
}

/* Returns whether a change to the root can leave any partition different from it, as ONLY does. */
static bool
concerns_all(const EtlChange *change)
{
	return change->kind == ETL_DEFAULT_CHANGED || change->kind == ETL_GENERATION_CHANGED ||
		   change->kind == ETL_NULLABILITY_CHANGED || change->kind == ETL_TRIGGER_CHANGED ||
		   has_inherited_setting(change->before) || has_inherited_setting(change->after);
}

/* Returns whether a change to the root can take over or end what partitions have of their own. */
static bool
concerns_customized(const EtlChange *change)
{
	return change->kind == ETL_FIELD_REMOVED || change->kind == ETL_FIELD_REPLACED ||
		   (change->after != NULL && change->after->kind == ETL_VALUE_CONSTRAINT) ||
		   etl_value_attribute(change->after, "incomplete") != NULL;
}

static bool
any_change(const List *changes, bool (*test)(const EtlChange *change))
{
	ListCell *cell;

	foreach(cell, changes)
	{
		if (test(lfirst(cell)))
			return true;
	}
	return false;
}

/* Returns whether partitions may have changed that the plan has no touch of. */
static bool
may_have_missed_changes(const Comparison *c)
{
	ListCell *cell;

	foreach(cell, c->plan->markers)
	{
		if (etl_same_text(((EtlMarker *) lfirst(cell))->subject, c->target->subject))
			return true;
	}
	return c->target->is_monitored;
}

/* Fills both sides with the partitions that were touched, and those that may change with them. */
static void
add_touched(Comparison *c, const List *root_changes)
{
	ListCell *cell;

	foreach(cell, c->formers)
		add_to(&c->before, etl_recorded_partition(c->recorded, ((Former *) lfirst(cell))->name));
	foreach(cell, c->target->partitions)
		add_live(c, ((EtlTouch *) lfirst(cell))->oid);
	if (root_changes != NIL && (c->plan->renames || any_change(root_changes, concerns_customized)))
		add_customized(c);
	add_subtrees(c);
}

/* Fills the old side, from the catalogs, with the partitions that left a parent which remains. */
static void
add_departures(Comparison *c)
{
	ListCell *cell;

	foreach(cell, c->formers)
	{
		const Former *former = lfirst(cell);

		if (!former->has_left ||
			(former->parent != c->root->relid && member(c, former->parent, NULL) == NULL))
			continue;
		add_to(&c->before, etl_inspect_partition_place(c->target->subject, former->relid,
													   etl_plan_before(c->plan)));
		etl_map_add(c->replaced, former->name);
	}
}

/* Fills the new side with the touched partitions that the root did not have before. */
static void
add_arrivals(Comparison *c)
{
	ListCell *cell;

	foreach(cell, c->target->partitions)
	{
		if (former_of(c, ((EtlTouch *) lfirst(cell))->oid) == NULL)
			add_live(c, ((EtlTouch *) lfirst(cell))->oid);
	}
}

static void
make_harmless(EtlChange *change, EtlChangeKind kind, const char *note)
{
	*change = *etl_change_create(kind, NULL, change->before, NULL);
	change->note = note;
}

/* Returns whether a table is a subject or a part of one, so that dropping it would be judged. */
static bool
stays_watched(const Comparison *c, Oid relid)
{
	const EtlRelation *root = etl_partition_root(etl_relation_describe(relid, NULL), NULL);
	const EtlObject *object =
		root != NULL ? etl_object_describe(RelationRelationId, root->relid, NULL) : NULL;

	return object != NULL && etl_object_can_be_watched(object) &&
		   etl_name_is_watched(c->plan->settings, object->subject);
}

/*
 * Classifies a removal by what became of the partition.  Without a touch, one that still exists
 * was detached, and any other may have had rows.
 */
static void
classify_removal(Comparison *c, EtlChange *change)
{
	const EtlPartition *partition = etl_map_get(c->before.by_name, change->before->name);
	const Former *former = etl_map_get(c->former_by_name, partition->name);
	Oid relid = former != NULL ? former->relid : relation_named(c, partition->name);
	Oid parent = former != NULL ? former->parent : relation_named(c, partition->parent);
	bool exists = etl_relation_describe(relid, NULL) != NULL;

	if (etl_partition_has_expired(c->plan, c->target->subject, parent, partition))
		make_harmless(change, ETL_PARTITION_EXPIRED,
					  exists ? "It was detached." : "It was dropped.");
	else if (former != NULL && former->lost_rows)
		change->note = "It was dropped with its rows.";
	else if (exists && etl_relation_may_have_rows(relid) && !stays_watched(c, relid))
		change->note = "It was detached with its rows, and is no longer watched.";
	else if (exists && etl_relation_may_have_rows(relid))
	{
		change->risks &= ~ETL_RISK_DATA_DESTRUCTIVE;
		change->note = "It was detached with its rows.";
	}
	else if (exists || former != NULL)
		make_harmless(change, ETL_PARTITION_REMOVED, "No stored row went with it.");
}

/* Returns the changes between the sides.  "roots" may be NULL if the new side is empty. */
static List *
diff_sides(Comparison *c, const EtlMatch *roots, bool root_changed)
{
	bool made_again = roots != NULL && roots->before->source_scope != roots->after->source_scope;
	List *changes = etl_diff_partitions(
		&(EtlPartitionDiff){roots, root_changed, c->before.list, c->after.list, c->replaced});
	ListCell *cell;

	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);

		/* Whether the new table has the old one's rows is judged for the table as a whole. */
		if (change->kind == ETL_PARTITION_REMOVED && made_again)
			make_harmless(change, change->kind, "The table that took this name does not have it.");
		else if (change->kind == ETL_PARTITION_REMOVED)
			classify_removal(c, change);
	}
	return changes;
}

/* Returns the edits that lead from the old side to the new one. */
static EtlBytes
edits_between_sides(const Comparison *c)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, c->before.list)
	{
		const char *name = ((EtlPartition *) lfirst(cell))->name;

		if (etl_map_get(c->after.by_name, name) == NULL)
			etl_put_partition_edit(&out, name, NULL);
	}
	foreach(cell, c->after.list)
	{
		const EtlPartition *partition = lfirst(cell);
		const EtlPartition *old = etl_map_get(c->before.by_name, partition->name);

		if (old == NULL || !etl_partitions_equal(old, partition) ||
			etl_map_get(c->replaced, old->name) != NULL)
			etl_put_partition_edit(&out, partition->name, partition);
	}
	return etl_bytes_of(&out);
}

/* Returns the edits that record all of the root's partitions anew, if they can be stored. */
static EtlBytes
edits_for_all(const Comparison *c)
{
	StringInfoData out;
	ListCell *cell;

	if (!etl_can_store_partitions())
		return (EtlBytes){NULL, 0};
	initStringInfo(&out);
	etl_put_partition_edit(&out, ETL_ALL_PARTITIONS, NULL);
	foreach(cell, etl_inspect_partitions_below(c->reader, c->root->relid))
		etl_put_partition_edit(&out, ((EtlPartition *) lfirst(cell))->name, lfirst(cell));
	return etl_bytes_of(&out);
}

/*
 * Compares the partitions of a subject, if it has any, with those of its latest version.  "shape"
 * is its shape now, and "recorded" is what "head" has, or NULL if the subject was absent there.
 * "changes" has the changes between those two, and gains those of the partitions.
 *
 * Returns the edits that the next version has to store.  If there are edits but no changes, the
 * latest version does not state the partitions, and the subject needs a new baseline.
 */
EtlBytes
etl_compare_partitions(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
					   EtlObservation *recorded, const EtlObject *object, const EtlShape *shape,
					   List **changes)
{
	const EtlShape *previous;
	Comparison c;

	if (object->relation == NULL || !etl_shape_is_partitioned(shape))
		return (EtlBytes){NULL, 0};
	c = begin_comparison(plan, target, object->relation);
	c.reader = etl_partition_reader(c.root, shape, false);
	if (recorded == NULL)
		return edits_for_all(&c);
	previous = etl_observation_shape(recorded);
	if (previous->revision == shape->revision && etl_shape_is_partitioned(previous))
		c.recorded = etl_partitions_of_version(head, plan->pending);
	find_formers(&c);
	if (c.recorded == NULL)
	{
		/* What this transaction did can be judged all the same. */
		add_departures(&c);
		if (previous->source_scope == shape->source_scope)
			add_arrivals(&c);
	}
	else if (previous->source_scope != shape->source_scope || may_have_missed_changes(&c) ||
			 any_change(*changes, concerns_all))
	{
		add_all_to(&c.before, etl_recorded_partitions(c.recorded));
		add_all_to(&c.after, etl_inspect_partitions_below(c.reader, c.root->relid));
	}
	else
		add_touched(&c, *changes);
	if (c.recorded != NULL)
		identify_formers(&c);
	if (c.before.list != NIL || c.after.list != NIL)
		*changes = list_concat(*changes,
							   diff_sides(&c, etl_match_shapes(previous, shape), *changes != NIL));
	return c.recorded != NULL ? edits_between_sides(&c) : edits_for_all(&c);
}

/* Returns the removals of partitions from "object", which had the target's name and was renamed. */
List *
etl_partitions_lost(EtlPlan *plan, const EtlTarget *target, const EtlObject *object)
{
	Comparison c;

	if (target->partitions == NIL || object->relation == NULL)
		return NIL;
	c = begin_comparison(plan, target, object->relation);
	find_formers(&c);
	add_departures(&c);
	return diff_sides(&c, NULL, true);
}
