/* Sequences that start again or go, results that lose a part, and rows that a crash would lose. */
#include "postgres.h"

#include "capture/losses.h"
#include "capture/notes.h"
#include "capture/recent.h"
#include "capture/row_security.h"
#include "capture/rows.h"
#include "capture/values.h"
#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "diff/diff.h"
#include "funcapi.h"
#include "inspect/object_row.h"
#include "model/object_properties.h"
#include "model/partition.h"
#include "model/property_forms.h"
#include "utils/lsyscache.h"

#define STARTS_AGAIN_NOTE                                                                          \
	"The sequence was used, and the one in its place gives the same values again."

/* Returns whether a sequence stands where another one started. */
static bool
stands_at_start_of(EtlPlan *plan, Oid old, Oid new)
{
	EtlScan scan = etl_scan_begin(SequenceRelationId, SequenceRelidIndexId, etl_plan_before(plan),
								  (EtlOidKey){Anum_pg_sequence_seqrelid, old}, (EtlOidKey){0});
	Form_pg_sequence row;
	bool result = false;

	while ((row = etl_scan_next(&scan)) != NULL)
		result = etl_sequence_will_give(new, row->seqstart);
	return result;
}

/* Returns whether a used sequence was dropped, and another stands where that one started. */
static bool
starts_again(EtlPlan *plan, Oid old, Oid new)
{
	const EtlTouch *touch = etl_id_map_get(plan->touches, etl_id_pair(RelationRelationId, old));

	return touch != NULL && touch->had_rows && stands_at_start_of(plan, old, new);
}

/* Returns whether an identity starts again in a table with rows, whose serial's sequence stays. */
static bool
identity_starts_again(EtlPlan *plan, Form_pg_depend old, Form_pg_depend new)
{
	return old->deptype == DEPENDENCY_AUTO &&
		   new->deptype ==
			   DEPENDENCY_INTERNAL &&etl_row_find(RelationRelationId, new->objid,
												  etl_plan_before(plan)) ==
			   NULL &&stands_at_start_of(plan, old->objid, new->objid) &&
		   etl_relation_may_have_rows(new->refobjid);
}

/* Returns the pg_depend rows of the sequences that a table's columns own.  NULL is now. */
static List *
owned_sequences(Oid relid, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, snapshot,
								  (EtlOidKey){Anum_pg_depend_refclassid, RelationRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, relid});
	Form_pg_depend row;
	List *rows = NIL;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		const EtlRelation *sequence = row->classid == RelationRelationId && row->refobjsubid > 0
										  ? etl_relation_describe(row->objid, snapshot)
										  : NULL;

		if (sequence != NULL && sequence->kind == RELKIND_SEQUENCE)
			rows = lappend(rows, etl_row_of_scan(&scan)->form);
	}
	return rows;
}

/* Adds a change for each column whose used sequence gave way to one that starts again. */
static List *
add_restarted_columns(EtlPlan *plan, Oid relid, List *changes)
{
	ListCell *cell;
	ListCell *item;

	foreach(cell, owned_sequences(relid, NULL))
	{
		Form_pg_depend new = lfirst(cell);
		const EtlTouch *touch =
			etl_id_map_get(plan->touches, etl_id_pair(RelationRelationId, new->objid));

		foreach(item, touch != NULL ? owned_sequences(relid, etl_plan_before(plan)) : NIL)
		{
			Form_pg_depend old = lfirst(item);
			EtlChange *change;

			if (old->refobjsubid != new->refobjsubid ||
				!(starts_again(plan, old->objid, new->objid) ||
				  identity_starts_again(plan, old, new)))
				continue;
			change = etl_change_create(
				ETL_SEQUENCE_CHANGED,
				etl_path_of_name(get_attname(relid, (AttrNumber) new->refobjsubid, false)), NULL,
				etl_value_of_text("starts again"));
			change->risks |= ETL_RISK_DATA_DESTRUCTIVE;
			change->note = STARTS_AGAIN_NOTE;
			changes = lappend(changes, change);
		}
	}
	return changes;
}

/* Returns whether a change takes a sequence from a column, and that sequence no longer exists. */
static bool
drops_sequence(EtlPlan *plan, Oid relid, const EtlChange *change)
{
	const char *name = etl_value_attribute(change->before, "name");
	ListCell *cell;

	if (change->kind != ETL_SEQUENCE_CHANGED || change->after != NULL || name == NULL)
		return false;
	foreach(cell, owned_sequences(relid, etl_plan_before(plan)))
	{
		Oid sequence = ((Form_pg_depend) lfirst(cell))->objid;
		const EtlRow *row = etl_row_find(RelationRelationId, sequence, etl_plan_before(plan));

		if (get_rel_relkind(sequence) == '\0' && strcmp(etl_name_sql(etl_row_name(row)), name) == 0)
			return true;
	}
	return false;
}

static bool
function_returns(Oid function, Oid type)
{
	const EtlRow *row = etl_row_find(ProcedureRelationId, function, NULL);
	Oid *types;
	char **names;
	char *modes;
	int count = row != NULL ? get_func_arg_info(row->tuple, &types, &names, &modes) : 0;

	for (int i = 0; i < count && modes != NULL; i++)
	{
		if (types[i] == type && modes[i] != PROARGMODE_IN && modes[i] != PROARGMODE_VARIADIC)
			return true;
	}
	return row != NULL && ((Form_pg_proc) row->form)->prorettype == type;
}

/* Returns a function whose result has a type in it, at any depth, or InvalidOid. */
static Oid
function_with_result(EtlIdMap *seen, Oid type)
{
	Oid function = InvalidOid;
	ListCell *cell;

	if (!etl_first_visit(seen, type, 0))
		return InvalidOid;
	foreach(cell, etl_direct_dependents(TypeRelationId, type))
	{
		const ObjectAddress *user = lfirst(cell);

		if (user->classId == ProcedureRelationId && function_returns(user->objectId, type))
			function = user->objectId;
		else if (user->classId == TypeRelationId)
			function = function_with_result(seen, user->objectId);
		else if (user->classId == RelationRelationId &&
				 get_rel_relkind(user->objectId) == RELKIND_COMPOSITE_TYPE)
			function = function_with_result(seen, get_rel_type_id(user->objectId));
		if (OidIsValid(function))
			break;
	}
	return function;
}

/* Returns whether a change removes or renames an attribute of a type, or gives it another type. */
static bool
alters_attribute(const EtlChange *change)
{
	return change->kind == ETL_BEHAVIOR_CHANGED && change->before != NULL &&
		   etl_same_text(change->before->text, etl_type_attribute_property.word) &&
		   (etl_value_attribute(change->before, "name") != NULL ||
			etl_value_attribute(change->before, "type") != NULL);
}

static void
classify_attribute(const EtlObject *type, EtlChange *change)
{
	const EtlObject *function = etl_object_describe(
		ProcedureRelationId, function_with_result(etl_id_map_create(), type->oid), NULL);

	if (function == NULL)
		return;
	etl_change_set_impact(change, ETL_BREAKING);
	change->note = psprintf("That changes the result of %s.", function->subject);
}

static bool
is_unreadable(Oid relid, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(RelationRelationId, relid, snapshot);

	return row != NULL && !((Form_pg_class) row->form)->relispopulated;
}

/* Returns the change for a sequence or materialized view that lacks what its forerunner held. */
static EtlChange *
change_of_remaking(EtlPlan *plan, const EtlTouch *left, const EtlObject *object)
{
	EtlChange *change = etl_subject_change(ETL_SUBJECT_EMPTIED, NULL, NULL);

	if (object->kind == ETL_SEQUENCE_SUBJECT && starts_again(plan, left->oid, object->oid))
		change->note = STARTS_AGAIN_NOTE;
	else if (object->kind == ETL_MATERIALIZED_VIEW_SUBJECT && is_unreadable(object->oid, NULL) &&
			 !is_unreadable(left->oid, etl_plan_before(plan)))
	{
		etl_change_set_impact(change, ETL_BREAKING);
		change->note = "It was made again WITH NO DATA, and cannot be read until it is refreshed.";
	}
	else
		return NULL;
	return change;
}

/* Returns whether a relation is still being set up, so that its rows are whatever its maker wants.
 */
static bool
is_being_built(const EtlTarget *target, const EtlVersion *head, const EtlObject *object)
{
	return etl_came_from_scratch(object->oid, InvalidAttrNumber) ||
		   (target->attribution.cause != ETL_CAUSE_MONITOR &&
			etl_subject_is_new(head, target->attribution.actor->role.oid));
}

/*
 * A partition cannot be altered by itself, but it can once it is detached, and whether or not it is
 * attached again it then has no version to be compared with.  Adds a change for each column that
 * lost its values so.
 */
static List *
add_columns_lost_while_detached(EtlPlan *plan, const EtlObject *root, const EtlTouch *touch,
								List *changes)
{
	const EtlRelation *partition = etl_relation_describe(touch->oid, etl_plan_before(plan));
	Form_pg_attribute old;
	EtlScan scan;

	if (!touch->detached || partition == NULL || !partition->is_partition ||
		!etl_relation_may_have_rows(touch->oid))
		return changes;
	scan = etl_scan_attributes(touch->oid, etl_plan_before(plan));
	while ((old = etl_scan_next(&scan)) != NULL)
	{
		AttrNumber in_root = get_attnum(root->oid, NameStr(old->attname));
		Oid type = get_atttype(touch->oid, old->attnum);
		EtlChange *change;

		/* What the root has lost or changed too is a change of the root. */
		if (old->attnum <= 0 || old->attisdropped || in_root <= 0 ||
			(type == get_atttype(root->oid, in_root) &&
			 !list_member_int(touch->rewritten, old->attnum)))
			continue;
		change = etl_change_create(ETL_FIELD_REPLACED,
								   psprintf("partition(%s).%s",
											etl_partition_name(root->subject, partition->subject),
											etl_path_of_name(NameStr(old->attname))),
								   NULL, NULL);
		change->note = "It was dropped or converted while the partition was detached.";
		changes = lappend(changes, change);
	}
	return changes;
}

static bool
is_computed(const EtlValue *column)
{
	return column != NULL && (column->generation == ETL_GENERATED_STORED ||
							  column->generation == ETL_GENERATED_VIRTUAL);
}

static bool
owns_sequence(Oid relid, int column)
{
	ListCell *cell;

	foreach(cell, owned_sequences(relid, NULL))
	{
		if (((Form_pg_depend) lfirst(cell))->refobjsubid == column)
			return true;
	}
	return false;
}

/* Returns whether a column lost its identity with a used sequence, and nothing fills it now. */
static bool
drops_used_identity(EtlPlan *plan, const EtlObject *table, const EtlChange *change)
{
	ListCell *cell;

	if (change->kind != ETL_GENERATION_CHANGED || !plan->loses_values || !change->breaks_writers)
		return false;
	foreach(cell, owned_sequences(table->oid, etl_plan_before(plan)))
	{
		Form_pg_depend old = lfirst(cell);
		const EtlTouch *touch =
			etl_id_map_get(plan->touches, etl_id_pair(RelationRelationId, old->objid));
		const char *column = get_attname(table->oid, (AttrNumber) old->refobjsubid, true);

		if (old->deptype == DEPENDENCY_INTERNAL && touch != NULL && touch->had_rows &&
			column != NULL && strcmp(etl_path_of_name(column), change->path) == 0 &&
			!owns_sequence(table->oid, old->refobjsubid))
			return true;
	}
	return false;
}

/* Corrects the changes of a present subject, and returns them with those that no shape shows. */
List *
etl_add_losses(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
			   const EtlObject *object, List *changes)
{
	bool may_restart = plan->loses_values;
	EtlChange *change;
	ListCell *cell;

	foreach(cell, changes)
	{
		change = lfirst(cell);
		may_restart |= change->kind == ETL_GENERATION_CHANGED &&
					   target->attribution.cause == ETL_CAUSE_TRANSACTION;
		if (object->kind == ETL_TYPE_SUBJECT && alters_attribute(change))
			classify_attribute(object, change);
		else if (drops_sequence(plan, object->oid, change))
		{
			etl_change_set_impact(change, ETL_BREAKING);
			change->note = "The column's sequence was dropped.";
		}
		else if (drops_used_identity(plan, object, change))
		{
			change->risks |= ETL_RISK_DATA_DESTRUCTIVE;
			change->note = "The column's sequence was used, and was dropped with its identity.";
		}
		else if ((change->kind == ETL_FIELD_REPLACED && is_computed(change->before) &&
				  is_computed(change->after)) ||
				 (etl_same_text(change->note, ETL_UNLOGGED_NOTE) &&
				  is_being_built(target, head, object)))
			change->risks &= ~ETL_RISK_DATA_DESTRUCTIVE;
	}
	if (target->left != NULL && target->left->before->kind == object->kind &&
		(change = change_of_remaking(plan, target->left, object)) != NULL)
		changes = lappend(changes, change);
	foreach(cell, object->relation != NULL ? target->partitions : NIL)
		changes = add_columns_lost_while_detached(plan, object, lfirst(cell), changes);
	if (may_restart && object->kind == ETL_TABLE_SUBJECT)
		changes = add_restarted_columns(plan, object->oid, changes);
	return changes;
}
