/*
 * What depends on a temporary object is dropped with it when the session ends, and
 * nothing can refuse that.  So the policy has to judge the transaction that makes
 * the dependency, even if that changes no shape.
 */
#include "postgres.h"

#include "capture/notes.h"
#include "capture/temporary.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "inspect/scan.h"
#include "miscadmin.h"

#define ANY_COLUMN (-1)

/* Dropping the one drops the other. */
typedef struct Cascade
{
	ObjectAddress from;
	ObjectAddress to;
} Cascade;

static List *
add_cascade(List *cascades, Cascade cascade, ObjectAddress object, bool inward)
{
	int column = object.objectSubId;
	bool applies = inward ? column == ANY_COLUMN || cascade.to.objectSubId == 0 ||
								cascade.to.objectSubId == column
						  : column == 0 || cascade.from.objectSubId == column;

	return applies ? lappend(cascades, memcpy(palloc(sizeof(Cascade)), &cascade, sizeof(Cascade)))
				   : cascades;
}

/*
 * Returns the cascades that lead to an object if "inward" is set, and else those that lead from
 * it.  An internal part, such as a view's rule, takes its owner along, and a member its
 * extension.
 */
static List *
cascades_of(ObjectAddress object, bool inward)
{
	EtlScan scans[] = {etl_scan_begin(DependRelationId, DependDependerIndexId, NULL,
									  (EtlOidKey){Anum_pg_depend_classid, object.classId},
									  (EtlOidKey){Anum_pg_depend_objid, object.objectId}),
					   etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
									  (EtlOidKey){Anum_pg_depend_refclassid, object.classId},
									  (EtlOidKey){Anum_pg_depend_refobjid, object.objectId})};
	List *cascades = NIL;
	Form_pg_depend row;

	for (size_t i = 0; i < lengthof(scans); i++)
	{
		while ((row = etl_scan_next(&scans[i])) != NULL)
		{
			ObjectAddress dependent = {row->classid, row->objid, row->objsubid};
			ObjectAddress needed = {row->refclassid, row->refobjid, row->refobjsubid};

			if ((i == 0) == inward)
				cascades = add_cascade(cascades, (Cascade){needed, dependent}, object, inward);
			else if (row->deptype == DEPENDENCY_INTERNAL || row->deptype == DEPENDENCY_EXTENSION)
				cascades = add_cascade(cascades, (Cascade){dependent, needed}, object, inward);
		}
	}
	return cascades;
}

static bool
is_new(EtlMap *seen, ObjectAddress object)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	return etl_map_add(seen,
					   psprintf("%u %u %d", object.classId, object.objectId, object.objectSubId));
}

/* Returns whether the object depends, at any distance, on a temporary schema. */
static bool
is_dropped_with_session(EtlMap *seen, ObjectAddress object)
{
	ListCell *cell;

	if (object.classId == NamespaceRelationId)
		return isAnyTempNamespace(object.objectId);
	if (!is_new(seen, object))
		return false;
	foreach(cell, cascades_of(object, true))
	{
		if (is_dropped_with_session(seen, ((Cascade *) lfirst(cell))->from))
			return true;
	}
	return false;
}

/*
 * Adds the subjects that dropping the object changes.  A relation that loses a default or a
 * constraint changes, and so does one whose domain does.
 */
static void
add_cascading_subjects(EtlPlan *plan, EtlMap *seen, ObjectAddress object,
					   EtlAttribution attribution)
{
	ObjectAddress whole;
	const EtlObject *subject;
	EtlTarget *target;
	ListCell *cell;

	if (!is_new(seen, object))
		return;
	whole = etl_whole_of(object.classId, object.objectId);
	if (whole.classId == TypeRelationId)
		add_cascading_subjects(plan, seen, whole, attribution);
	subject = etl_object_describe(whole.classId, whole.objectId, NULL);
	if (etl_object_can_be_watched(subject) &&
		(target = etl_plan_add_subject(plan, subject->subject, attribution)) != NULL)
		target->needs_temporary = true;
	foreach(cell, cascades_of(object, false))
		add_cascading_subjects(plan, seen, ((Cascade *) lfirst(cell))->to, attribution);
}

/* Adds and flags the subjects that a noted object will take along when the session ends. */
void
etl_plan_add_temporary_dependents(EtlPlan *plan)
{
	int count;
	const EtlNote *notes = etl_notes(&count);
	EtlMap *lasting = etl_map_create(16);
	EtlMap *falling = etl_map_create(16);
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		foreach(cell,
				cascades_of((ObjectAddress){notes[i].class, notes[i].object, ANY_COLUMN}, true))
		{
			const Cascade *cascade = lfirst(cell);

			if (!is_dropped_with_session(lasting, cascade->from))
				continue;

			/* Only a search that found nothing vouches for all that it saw. */
			lasting = etl_map_create(16);
			add_cascading_subjects(plan, falling, cascade->to,
								   etl_attribution(ETL_CAUSE_TRANSACTION, notes[i].role));
		}
	}
}

/* Returns the change that reports such a subject to the policy. */
EtlChange *
etl_temporary_dependence(void)
{
	EtlChange *change =
		etl_subject_change(ETL_UNKNOWN_CHANGE, NULL, "depends on a temporary object");

	change->note = "What depends on it is dropped when the session ends.";
	return change;
}
