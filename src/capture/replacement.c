/*
 * Rows that do not follow their table's name.
 *
 * dbt builds a table or a column under a scratch name, and then gives it the real one.  What it
 * holds then is what dbt's user asked for, so nothing counts as lost.
 */
#include "postgres.h"

#include "capture/notes.h"
#include "capture/replacement.h"
#include "capture/values.h"
#include "catalog/pg_inherits.h"
#include "common/string.h"
#include "capture/rows.h"
#include "miscadmin.h"
#include "store/reviews.h"
#include "utils/lsyscache.h"

/* Stored removals are recognized by this note, so its words must stay. */
#define HAD_ROWS_NOTE "It had rows."

/* Returns whether the transaction took a table with rows away from the target's name. */
static bool
rows_left(const EtlTarget *target)
{
	const EtlTouch *left = target->left;

	if (left == NULL || left->before->kind != ETL_TABLE_SUBJECT)
		return false;
	return get_rel_relkind(left->oid) != '\0' ? etl_relation_may_have_rows(left->oid)
											  : left->had_rows;
}

/* Says in the note of a subject_removed if the table had rows, which its return is held against. */
void
etl_note_lost_rows(const EtlTarget *target, EtlChange *removal)
{
	if (rows_left(target))
		removal->note =
			removal->note != NULL ? psprintf("%s " HAD_ROWS_NOTE, removal->note) : HAD_ROWS_NOTE;
}

/* Returns whether a version removed a table with rows, and no person has agreed to that. */
static bool
removed_rows(const EtlVersion *version)
{
	const List *changes;
	const char *note;

	if (version == NULL || etl_version_is_present(version) || version->approval != 0 ||
		(changes = etl_version_changes(version)->changes) == NIL)
		return false;
	note = ((EtlChange *) linitial(changes))->note;
	return note != NULL && pg_str_endswith(note, HAD_ROWS_NOTE) &&
		   etl_version_status(version).state != ETL_ACKNOWLEDGED;
}

/* Returns whether a relation, or for a view anything that it reads, may have rows. */
static bool
may_give_rows(Oid relid, List **seen)
{
	ListCell *cell;

	check_stack_depth();
	if (list_member_oid(*seen, relid))
		return false;
	*seen = lappend_oid(*seen, relid);
	if (get_rel_relkind(relid) != RELKIND_VIEW)
		return etl_relation_may_have_rows(relid);
	foreach(cell, etl_relations_in_query(relid))
	{
		if (may_give_rows(lfirst_oid(cell), seen))
			return true;
	}
	return false;
}

/*
 * Returns a subject_emptied if a table with rows had the target's name, in this transaction or in
 * its last version, and "holder" has it now and is empty.  Otherwise returns NULL.
 */
EtlChange *
etl_change_of_emptying(const EtlTarget *target, const EtlVersion *head, const EtlObject *holder)
{
	List *seen = NIL;
	EtlChange *change;

	if (holder->relation == NULL ||
		!(etl_version_is_present(head) ? rows_left(target) : removed_rows(head)) ||
		etl_came_from_scratch(holder->oid, InvalidAttrNumber) || may_give_rows(holder->oid, &seen))
		return NULL;
	change = etl_subject_change(ETL_SUBJECT_EMPTIED, NULL, NULL);
	change->note = "The table that had this name had rows, and what has it now has none.";
	return change;
}

/* Returns whether a column that came from a scratch name may have got the values that were lost. */
static bool
was_filled(const EtlObject *table, AttrNumber column)
{
	int64 pages_left = ETL_MAX_SEARCHED_PAGES;

	return !etl_transaction_loses_values() || has_subclass(table->oid) ||
		   etl_column_may_hold_values(table->oid, column, &pages_left);
}

/* Takes data_destructive from each field_replaced whose column was filled under a scratch name. */
void
etl_classify_refilled_columns(const EtlObject *table, const EtlShape *shape, const List *changes)
{
	ListCell *cell;
	ListCell *item;

	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->kind != ETL_FIELD_REPLACED)
			continue;
		foreach(item, shape->root.children)
		{
			const EtlField *column = lfirst(item);

			if (strcmp(etl_field_path(column), change->path) == 0 &&
				etl_came_from_scratch(table->oid, (AttrNumber) column->source_id) &&
				was_filled(table, (AttrNumber) column->source_id))
				change->risks &= ~ETL_RISK_DATA_DESTRUCTIVE;
		}
	}
}

/* Returns whether a relation came from a scratch name, and lacks privileges that its name had. */
bool
etl_awaits_grants(const EtlObject *holder, const List *changes)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		if (((EtlChange *) lfirst(cell))->kind == ETL_PRIVILEGE_LOST)
			return holder->relation != NULL &&
				   etl_came_from_scratch(holder->oid, InvalidAttrNumber);
	}
	return false;
}
