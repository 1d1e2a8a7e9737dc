/* Advice that fills a new column in short transactions, in place of a rewrite. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_sequence.h"
#include "ddl/sql_text.h"
#include "hazard/advice.h"
#include "inspect/scan.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

/* How many pages one transaction of a backfill updates. */
#define BATCH_PAGES 1000

/* Returns the sequence of a serial or identity column, or InvalidOid. */
Oid
etl_advice_sequence(Form_pg_attribute column)
{
	EtlScan scan = etl_scan_begin(DependRelationId, DependReferenceIndexId, NULL,
								  (EtlOidKey){Anum_pg_depend_refclassid, RelationRelationId},
								  (EtlOidKey){Anum_pg_depend_refobjid, column->attrelid});
	Form_pg_depend row;
	Oid sequence = InvalidOid;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->refobjsubid == column->attnum && row->classid == RelationRelationId &&
			get_rel_relkind(row->objid) == RELKIND_SEQUENCE)
			sequence = row->objid;
	}
	return sequence;
}

static const char *
sequence_options(Oid sequence)
{
	HeapTuple tuple = SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence));
	Form_pg_sequence row;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", sequence);
	row = (Form_pg_sequence) GETSTRUCT(tuple);
	return psprintf("INCREMENT %lld MINVALUE %lld MAXVALUE %lld START %lld CACHE %lld%s",
					(long long) row->seqincrement, (long long) row->seqmin, (long long) row->seqmax,
					(long long) row->seqstart, (long long) row->seqcache,
					row->seqcycle ? " CYCLE" : "");
}

/*
 * Returns the steps that update the rows which meet the condition "unfilled", some pages at a time.
 * A last UPDATE finds those that moved meanwhile.
 */
const char *
etl_advice_backfill(Oid table, const char *assignments, const char *unfilled)
{
	const char *name = etl_advice_relation(table);
	const char *update = psprintf("UPDATE %s SET %s WHERE %s", name, assignments, unfilled);
	const char *size =
		get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE
			? psprintf("(SELECT max(pg_relation_size(relid)) FROM pg_partition_tree(%s))",
					   quote_literal_cstr(name))
			: psprintf("pg_relation_size(%s)", quote_literal_cstr(name));
	const char *loop = psprintf("BEGIN\n"
								"  FOR first_page IN 0 .. %s / %d BY %d LOOP\n"
								"    %s\n"
								"      AND ctid >= (first_page, 0)::text::tid"
								" AND ctid < (first_page + %d, 0)::text::tid;\n"
								"    COMMIT;\n"
								"  END LOOP;\n"
								"END",
								size, BLCKSZ, BATCH_PAGES, update, BATCH_PAGES);

	return psprintf("DO %s;\n%s;", etl_dollar_quote(loop), update);
}

/* Returns the steps that give the column "name" the identity of "column", where a sequence is. */
const char *
etl_advice_take_identity(const char *table, const char *name, Form_pg_attribute column,
						 const char *from_sequence)
{
	Oid sequence = etl_advice_sequence(column);

	return psprintf("ALTER TABLE %s ALTER %s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s);\n"
					"SELECT setval(%s, last_value, is_called) FROM %s;",
					table, name,
					column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? "ALWAYS" : "BY DEFAULT",
					etl_advice_relation(sequence), sequence_options(sequence),
					quote_literal_cstr(etl_advice_relation(sequence)), from_sequence);
}

/* Adds the steps that give a column, which has just been added, a default for all of its rows. */
static void
fill_by_default(EtlAdvice *advice, const char *name, const char *value)
{
	etl_advise(advice, "ALTER TABLE %s ALTER %s SET DEFAULT %s;",
			   etl_advice_relation(advice->target), name, value);
	etl_advise(advice, "%s",
			   etl_advice_backfill(advice->target, psprintf("%s = DEFAULT", name),
								   psprintf("%s IS NULL", name)));
}

/* An identity can only be given to a column that is filled, so a plain sequence does that first. */
static void
advise_on_numbered_column(EtlAdvice *advice, Form_pg_attribute column, Oid sequence)
{
	const char *table = etl_advice_relation(advice->target);
	const char *name = quote_identifier(NameStr(column->attname));
	const char *first = etl_advice_relation(sequence);

	if (column->attidentity != '\0')
		first = psprintf("%s.%s", quote_identifier(get_namespace_name(get_rel_namespace(sequence))),
						 etl_advice_helper_name(get_rel_name(sequence), "fill"));
	etl_advise(advice, "ALTER TABLE %s ADD %s %s;", table, name, etl_advice_type(column));
	etl_advise(advice, "CREATE SEQUENCE %s AS %s %s OWNED BY %s.%s;", first,
			   etl_advice_type(column), sequence_options(sequence), table, name);
	fill_by_default(advice, name, psprintf("nextval(%s)", quote_literal_cstr(first)));
	etl_advise(advice, "%s", etl_advice_prove_not_null(table, NameStr(column->attname)));
	if (column->attidentity != '\0')
		etl_advise(advice,
				   "BEGIN;\nALTER TABLE %s ALTER %s DROP DEFAULT;\n%s\nDROP SEQUENCE %s;\nCOMMIT;",
				   table, name, etl_advice_take_identity(table, name, column, first), first);
}

/* Advises on a column that an ALTER TABLE with a rewrite has added to its target. */
void
etl_advise_on_new_column(EtlAdvice *advice, Form_pg_attribute column)
{
	const char *table = etl_advice_relation(advice->target);
	const char *name = quote_identifier(NameStr(column->attname));
	Node *value = etl_advice_default(column);
	Oid sequence = etl_advice_sequence(column);
	bool is_checked = DomainHasConstraints(column->atttypid);
	int32 typmod = column->atttypmod;
	Oid base = getBaseTypeAndTypmod(column->atttypid, &typmod);

	if (OidIsValid(sequence))
	{
		advise_on_numbered_column(advice, column, sequence);
		return;
	}
	if (column->attgenerated != '\0')
	{
		etl_advise(advice, "ALTER TABLE %s ADD %s %s;", table, name, etl_advice_type(column));
		etl_advise(advice, "-- Only a rewrite can make that a generated column. Have a trigger set "
						   "it instead, and fill the old rows in short transactions.");
		return;
	}
	if (value == NULL)
		value = get_typdefault(column->atttypid);
	if (!is_checked && !contain_volatile_functions(value))
	{
		etl_advise(advice, "%s", etl_advice_add_column(table, column));
		return;
	}

	/* Any new column of a domain that has constraints rewrites the table. */
	etl_advise(advice, "ALTER TABLE %s ADD %s %s%s;", table, name,
			   is_checked ? format_type_with_typemod(base, typmod) : etl_advice_type(column),
			   !is_checked && base != column->atttypid ? " DEFAULT NULL" : "");
	if (value != NULL)
		fill_by_default(advice, name, etl_advice_expression(value, column->attrelid, NULL));
	if (is_checked)
		etl_advise(advice,
				   "-- Add the domain's constraints as NOT VALID checks, and validate them.");
	if (column->attnotnull)
		etl_advise(advice, "%s", etl_advice_prove_not_null(table, NameStr(column->attname)));
}
