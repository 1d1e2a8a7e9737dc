/*
 * pg_constraint as constraints.  The text is put together here because
 * pg_get_constraintdef() locks the table.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "inspect/inspection.h"
#include "nodes/parsenodes.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* pg_constraint lists NOT NULL from version 17 for domains, and from 18 for tables. */
#define NOT_NULL_CONSTRAINT 'n'

/* Returns a smallint[] column of the current row as a list of integers; NIL if it is null. */
static List *
attribute_numbers(const EtlScan *scan, AttrNumber column)
{
	Datum value = etl_scan_datum(scan, column);
	List *numbers = NIL;
	ArrayType *array;

	if (value == (Datum) 0)
		return NIL;
	array = DatumGetArrayTypeP(value);
	Assert(ARR_ELEMTYPE(array) == INT2OID && !ARR_HASNULL(array));
	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
		numbers = lappend_int(numbers, ((int16 *) ARR_DATA_PTR(array))[i]);
	return numbers;
}

/*
 * Appends a list of columns in parentheses: as placeholders if they belong to the
 * inspected relation, and by name otherwise.
 */
static void
add_columns(EtlText *text, Oid relid, const List *numbers)
{
	ListCell *cell;

	etl_text_add(text, "(");
	foreach(cell, numbers)
	{
		AttrNumber attnum = (AttrNumber) lfirst_int(cell);

		if (foreach_current_index(cell) > 0)
			etl_text_add(text, ", ");
		if (relid == text->inspection->relation->relid)
			etl_text_add_column(text, attnum);
		else
		{
			etl_append_name_part(&text->logical, get_attname(relid, attnum, false));
			etl_append_name_part(&text->printed, get_attname(relid, attnum, false));
		}
	}
	etl_text_add(text, ")");
}

/* Appends an ON UPDATE or ON DELETE clause, unless it is the default, NO ACTION. */
static void
add_referential_action(EtlText *text, const char *event, char action)
{
	if (action == FKCONSTR_ACTION_NOACTION)
		return;
	etl_text_add(text, event);
	etl_text_add(text, action == FKCONSTR_ACTION_RESTRICT  ? "RESTRICT"
					   : action == FKCONSTR_ACTION_CASCADE ? "CASCADE"
					   : action == FKCONSTR_ACTION_SETNULL ? "SET NULL"
														   : "SET DEFAULT");
}

/* Appends a FOREIGN KEY clause.  A table that references itself is written as SELF. */
static void
add_foreign_key(EtlText *text, const EtlScan *scan, Form_pg_constraint key)
{
	List *cleared = attribute_numbers(scan, Anum_pg_constraint_confdelsetcols);

	etl_text_add(text, "FOREIGN KEY ");
	add_columns(text, key->conrelid, attribute_numbers(scan, Anum_pg_constraint_conkey));
	etl_text_add(text, " REFERENCES ");
	if (key->confrelid == key->conrelid)
		etl_text_add(text, "SELF");
	else
	{
		Oid namespace = get_rel_namespace(key->confrelid);
		const char *name = get_rel_name(key->confrelid);

		if (name == NULL)
			elog(ERROR, "cache lookup failed for relation %u", key->confrelid);
		appendStringInfoString(&text->logical, etl_logical_name(text->inspection, namespace, name));
		appendStringInfoString(&text->printed, etl_printed_name(text->inspection, namespace, name));
	}
	add_columns(text, key->confrelid, attribute_numbers(scan, Anum_pg_constraint_confkey));
	if (key->confmatchtype == FKCONSTR_MATCH_FULL)
		etl_text_add(text, " MATCH FULL");
	add_referential_action(text, " ON UPDATE ", key->confupdtype);
	add_referential_action(text, " ON DELETE ", key->confdeltype);
	if (cleared != NIL)
	{
		etl_text_add(text, " ");
		add_columns(text, key->conrelid, cleared);
	}
}

/* Appends the CHECK clause of the scan's current row. */
static void
add_check(EtlText *text, const EtlScan *scan)
{
	etl_text_add(text, "CHECK (");
	etl_text_add_node(text, stringToNode(etl_scan_text(scan, Anum_pg_constraint_conbin)));
	etl_text_add(text, ")");
}

/* Appends a primary key, unique or exclusion constraint, as its index defines it. */
static void
add_supporting_index(EtlText *text, const EtlScan *scan, Form_pg_constraint row,
					 EtlConstraintKind kind)
{
	HeapTuple index = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(row->conindid));
	Datum operators = etl_scan_datum(scan, Anum_pg_constraint_conexclop);

	if (!HeapTupleIsValid(index))
		elog(ERROR, "cache lookup failed for index %u", row->conindid);
	etl_text_add_index(text, index, kind,
					   kind == ETL_EXCLUSION ? (Oid *) ARR_DATA_PTR(DatumGetArrayTypeP(operators))
											 : NULL);
	ReleaseSysCache(index);
}

/*
 * Appends flags such as DEFERRABLE and NOT VALID, adds the constraint to the shape and
 * returns it.  The flags can change while the OID stays, so they are also part of the
 * definition id.
 */
static EtlConstraint *
finish_constraint(EtlText *text, const EtlScan *scan, Form_pg_constraint row,
				  EtlConstraintKind kind)
{
	const struct
	{
		bool set;
		const char *words;
	} flags[] = {
		{etl_constraint_has_period(row), " PERIOD"},
		{row->condeferrable, " DEFERRABLE"},
		{row->condeferred, " INITIALLY DEFERRED"},
		{!etl_constraint_is_enforced(row), " NOT ENFORCED"},
		{!row->convalidated && etl_constraint_is_enforced(row), " NOT VALID"},
	};
	uint64 id = row->oid;

	for (size_t i = 0; i < lengthof(flags); i++)
	{
		id = id << 1 | flags[i].set;
		if (flags[i].set)
			etl_text_add(text, flags[i].words);
	}
	return etl_shape_add_constraint(text->inspection->shape, kind, pstrdup(NameStr(row->conname)),
									etl_text_end(text, id, scan->tuple));
}

/*
 * Appends a NOT NULL constraint that is NOT VALID, and marks its column as nullable: old
 * rows may still hold nulls, so the constraint is only a check on new ones.
 */
static void
add_unvalidated_not_null(EtlText *text, const EtlScan *scan)
{
	AttrNumber attnum =
		(AttrNumber) linitial_int(attribute_numbers(scan, Anum_pg_constraint_conkey));

	etl_text_add(text, "NOT NULL ");
	etl_text_add_column(text, attnum);
	etl_column(text->inspection, attnum)->nullability = ETL_NULLABLE;
}

/*
 * Returns false for the rows that a shape does not list as constraints: a valid NOT NULL,
 * which is the field's nullability, a constraint trigger, and the server's own copies of a
 * foreign key.
 */
static bool
is_part_of_shape(Form_pg_constraint row)
{
	if (row->contype == NOT_NULL_CONSTRAINT)
		return !row->convalidated;

	/* A foreign key to a partitioned table has a further row for each partition. */
	if (row->contype == CONSTRAINT_FOREIGN && OidIsValid(row->conparentid))
		return !get_rel_relispartition(row->confrelid) || get_rel_relispartition(row->conrelid);
	return row->contype != CONSTRAINT_TRIGGER;
}

/* Adds the relation's constraints, its other indexes and its replica identity to the shape. */
void
etl_inspect_constraints(EtlInspection *inspection)
{
	EtlScan scan = etl_scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
							Anum_pg_constraint_conrelid, inspection->relation->relid);
	List *indexes = NIL;
	Form_pg_constraint row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlConstraintKind kind = row->contype == CONSTRAINT_PRIMARY		? ETL_PRIMARY_KEY
								 : row->contype == CONSTRAINT_UNIQUE	? ETL_UNIQUE
								 : row->contype == CONSTRAINT_EXCLUSION ? ETL_EXCLUSION
								 : row->contype == CONSTRAINT_FOREIGN	? ETL_FOREIGN_KEY
																		: ETL_CHECK;
		EtlText text;

		if (!is_part_of_shape(row))
			continue;
		text = etl_text_begin(inspection);
		if (row->contype == NOT_NULL_CONSTRAINT)
			add_unvalidated_not_null(&text, &scan);
		else if (kind == ETL_CHECK)
			add_check(&text, &scan);
		else if (kind == ETL_FOREIGN_KEY)
			add_foreign_key(&text, &scan, row);
		else
		{
			add_supporting_index(&text, &scan, row, kind);
			indexes = lappend_oid(indexes, row->conindid);
		}
		finish_constraint(&text, &scan, row, kind);
	}
	etl_inspect_indexes(inspection, indexes);
}

/* Adds a domain's CHECK constraints to the shape, as constraints on "field". */
void
etl_inspect_domain_checks(EtlInspection *inspection, Oid domain, EtlField *field)
{
	EtlScan scan =
		etl_scan(ConstraintRelationId, ConstraintTypidIndexId, Anum_pg_constraint_contypid, domain);
	Form_pg_constraint row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		EtlText text;

		if (row->contype != CONSTRAINT_CHECK)
			continue;
		text = etl_text_begin(inspection);
		text.domain_value = field;
		text.fields = list_make1(field);
		add_check(&text, &scan);
		finish_constraint(&text, &scan, row, ETL_CHECK)->of_type = true;
	}
}
