/*
 * Two commits that share the capture lock do not see each other.  That is sound as long as neither
 * changes the shape of a subject that it does not know of, as ADD VALUE does to the table of a
 * concurrent CREATE TABLE.  So one of every such pair has to take the lock exclusively.
 */
#include "postgres.h"

#include "capture/commit_scope.h"
#include "capture/notes.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "inspect/catalog.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

/* Returns whether a type may be, or contain, the row type of a relation. */
static bool
may_hold_rows(Oid type)
{
	Oid element;
	char kind;

	/* These look-ups do not fail for a type that is being dropped. */
	if (OidIsValid(element = get_element_type(type)))
		type = element;
	kind = get_typtype(type);
	return kind != TYPTYPE_BASE && kind != TYPTYPE_ENUM;
}

/* Returns whether a relation's shape may follow that of another relation, which it does not lock.
 */
static bool
may_use_row_type(Oid relid)
{
	bool found = false;
	Form_pg_depend row;
	EtlScan scan;

	if (etl_has_only_builtin_columns(relid, 0, false))
		return false;
	scan = etl_scan_begin(DependRelationId, DependDependerIndexId, NULL,
						  (EtlOidKey){Anum_pg_depend_classid, RelationRelationId},
						  (EtlOidKey){Anum_pg_depend_objid, relid});
	while ((row = etl_scan_next(&scan)) != NULL)
		found |= row->refclassid == TypeRelationId && may_hold_rows(row->refobjid);
	return found;
}

/*
 * Returns whether a note is of a grant, or of a function or schema that stays.  Other subjects'
 * shapes hold only their names, and their own shapes hold only the names of others.
 */
static bool
concerns_only_itself(const EtlNote *note)
{
	return note->gain == ETL_GAINED_PRIVILEGE ||
		   (note->alone && !note->dropped &&
			(note->class == ProcedureRelationId || note->class == NamespaceRelationId));
}

/*
 * Returns true if the transaction changed only relations, functions and schemas, renamed and
 * detached nothing, dropped no function or schema, defined no view, and made no relation depend on
 * the row type of another.
 */
bool
etl_notes_are_confined(void)
{
	int count;
	const EtlNote *notes = etl_notes(&count);
	Oid checked = InvalidOid;

	for (int i = 0; i < count; i++)
	{
		ObjectAddress whole;

		CHECK_FOR_INTERRUPTS();
		if (notes[i].renames || notes[i].detached || notes[i].class == RewriteRelationId)
			return false;
		if (concerns_only_itself(&notes[i]))
			continue;
		whole = etl_whole_of(notes[i].class, notes[i].object);
		if (!OidIsValid(whole.classId))
			continue;
		if (whole.classId != RelationRelationId ||
			(whole.objectId != checked && may_use_row_type(whole.objectId)))
			return false;
		checked = whole.objectId;
	}
	return true;
}
