/* Which of a schema's constraints keep a contract's keys, uniqueness and checks. */
#include "postgres.h"

#include "contract/promises.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"

static Bitmapset *
field_set(const List *fields)
{
	Bitmapset *set = NULL;
	ListCell *cell;

	foreach(cell, fields)
		set = bms_add_member(set, ((EtlField *) lfirst(cell))->index);
	return set;
}

/* NIL if one of them is missing, which is reported as that alone. */
static List *
actual_fields(const EtlMatch *match, const EtlConstraint *promised)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, promised->body.fields)
	{
		const EtlField *field = etl_successor(match, lfirst(cell));

		if (field == NULL)
			return NIL;
		fields = lappend(fields, unconstify(EtlField *, field));
	}
	return fields;
}

/* A partial index, or a key over periods, lets some values repeat. */
static bool
makes_unique(const EtlConstraint *constraint)
{
	return (constraint->kind == ETL_PRIMARY_KEY || constraint->kind == ETL_UNIQUE) &&
		   strstr(constraint->body.logical, " WHERE ") == NULL &&
		   strstr(constraint->body.logical, " PERIOD") == NULL;
}

/* Returns whether a field of the actual schema has a key or unique constraint of its own. */
bool
etl_is_unique(const EtlComparison *comparison, const EtlField *field)
{
	ListCell *cell;

	foreach(cell, comparison->constraints[field->index])
	{
		const EtlConstraint *constraint = lfirst(cell);

		if (makes_unique(constraint) && list_length(constraint->body.fields) == 1)
			return true;
	}
	return false;
}

static bool
keeps(const EtlConstraint *actual, const EtlConstraint *promised, bool is_uniqueness,
	  const Bitmapset *fields)
{
	Bitmapset *covered;
	bool kept;

	if (is_uniqueness
			? !makes_unique(actual)
			: actual->kind != promised->kind ||
				  (promised->kind != ETL_PRIMARY_KEY && promised->kind != ETL_PARTITION_KEY &&
				   strcmp(actual->body.logical, promised->body.logical) != 0))
		return false;
	covered = field_set(actual->body.fields);
	kept = is_uniqueness ? bms_is_subset(covered, fields) : bms_equal(covered, fields);
	bms_free(covered);
	return kept;
}

/* Returns the constraint of the actual schema that keeps a promised one, or NULL if none does. */
const EtlConstraint *
etl_enforcing_constraint(const EtlComparison *comparison, const EtlConstraint *promised)
{
	List *fields = actual_fields(comparison->match, promised);
	Bitmapset *set = field_set(fields);
	bool is_uniqueness = promised->kind == ETL_UNIQUE && makes_unique(promised);
	EtlVerdict verdict;
	ListCell *field;
	ListCell *cell;

	/* Only a relationship is a foreign key without a name. */
	if (promised->kind == ETL_FOREIGN_KEY && promised->name == NULL)
		return etl_foreign_key_for(comparison, promised, fields, &verdict);
	foreach(field, fields)
	{
		foreach(cell, comparison->constraints[((EtlField *) lfirst(field))->index])
		{
			CHECK_FOR_INTERRUPTS();
			if (keeps(lfirst(cell), promised, is_uniqueness, set))
				return lfirst(cell);
		}
	}
	return NULL;
}

static void
compare_constraint(EtlComparison *comparison, const EtlConstraint *promised)
{
	const EtlShape *shape = comparison->match->after;
	const List *fields = promised->body.fields;
	bool is_key = promised->kind == ETL_PRIMARY_KEY;
	bool is_partitioning = promised->kind == ETL_PARTITION_KEY;
	const EtlConstraint *other = is_key			   ? comparison->key
								 : is_partitioning ? comparison->partitioning
												   : NULL;
	EtlFacet facet = is_key			   ? ETL_FACET_KEY
					 : is_partitioning ? ETL_FACET_PARTITIONING
									   : ETL_FACET_CONSTRAINTS;
	bool is_stated = !(shape->unstated & ETL_FACET(facet));
	EtlDeviation deviation = {.aspect = ETL_OF_CONSTRAINT, .constraint = promised};

	if (promised->kind >= ETL_REPLICA_IDENTITY || (is_partitioning && !is_stated) ||
		actual_fields(comparison->match, promised) == NIL ||
		etl_enforcing_constraint(comparison, promised) != NULL)
		return;
	deviation.change =
		etl_change_create(is_key			? ETL_KEY_CHANGED
						  : is_partitioning ? ETL_PARTITION_CHANGED
											: ETL_CONSTRAINT_REMOVED,
						  list_length(fields) == 1 ? etl_field_path(linitial(fields)) : NULL,
						  etl_value_of_constraint(promised), etl_value_of_constraint(other));
	if (is_partitioning)
		etl_add_deviation(comparison, deviation, NULL);
	else if (is_stated && (is_key || promised->kind == ETL_UNIQUE))
	{
		deviation.verdict = ETL_VIOLATED;
		etl_add_deviation(
			comparison, deviation,
			psprintf("The contract promises %s.", etl_value_display(deviation.change->before)));
	}
	else
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		etl_add_deviation(comparison, deviation, "The source shows no such constraint.");
	}
}

static void
compare_relationship(EtlComparison *comparison, const EtlConstraint *promised)
{
	const EtlShape *shape = comparison->match->after;
	const List *fields = actual_fields(comparison->match, promised);
	EtlDeviation deviation = {.aspect = ETL_OF_CONSTRAINT, .constraint = promised};
	const char *note = "Its foreign key does not check every row.";

	if (fields == NIL)
		return;
	etl_foreign_key_for(comparison, promised, fields, &deviation.verdict);
	if (deviation.verdict == ETL_HOLDS)
		return;
	deviation.change = etl_change_create(
		ETL_CONSTRAINT_REMOVED,
		list_length(fields) == 1 ? etl_field_path(linitial(promised->body.fields)) : NULL,
		etl_value_of_constraint(promised), NULL);
	if (!comparison->is_postgresql || shape->kind == ETL_FOREIGN_TABLE_SUBJECT ||
		(shape->unstated & ETL_FACET(ETL_FACET_CONSTRAINTS)))
	{
		deviation.verdict = ETL_UNVERIFIABLE;
		note = "The source shows no foreign keys.";
	}
	else if (deviation.verdict == ETL_VIOLATED)
		note = psprintf("The contract promises %s.", etl_value_display(deviation.change->before));
	etl_add_deviation(comparison, deviation, note);
}

/*
 * Adds a deviation for each promised constraint that the actual schema does not keep.
 * etl_index_constraints() must have been called.
 */
void
etl_compare_constraints(EtlComparison *comparison)
{
	ListCell *cell;

	Assert(comparison->constraints != NULL);
	foreach(cell, comparison->match->before->constraints)
		compare_constraint(comparison, lfirst(cell));
	foreach(cell, etl_promised_relationships(comparison->match->before))
		compare_relationship(comparison, lfirst(cell));
}

/*
 * Sets the comparison's key, partitioning and constraints from the actual schema.  Its match must
 * be set.
 */
void
etl_index_constraints(EtlComparison *comparison)
{
	const EtlShape *shape = comparison->match->after;
	List **by_field = palloc0(sizeof(List *) * list_length(shape->fields));
	ListCell *cell;

	foreach(cell, shape->constraints)
	{
		const List *fields = ((EtlConstraint *) lfirst(cell))->body.fields;
		int index = fields != NIL ? ((EtlField *) linitial(fields))->index : -1;

		if (index >= 0)
			by_field[index] = lappend(by_field[index], lfirst(cell));
	}
	comparison->constraints = by_field;
	comparison->key = etl_shape_constraint(shape, ETL_PRIMARY_KEY);
	comparison->partitioning = etl_shape_constraint(shape, ETL_PARTITION_KEY);
}
