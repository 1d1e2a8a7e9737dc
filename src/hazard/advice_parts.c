/* The names, definitions and usual steps that advice is made of. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attrdef.h"
#include "commands/defrem.h"
#include "hazard/advice.h"
#include "inspect/scan.h"
#include "model/text.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

/* Appends a step. */
void
etl_advise(EtlAdvice *advice, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	advice->steps = lappend(advice->steps, etl_vformat(format, arguments));
	va_end(arguments);
}

/* Returns a relation's quoted name, with its schema. */
const char *
etl_advice_relation(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

/* Returns the quoted name for something that the advice makes for a while. */
const char *
etl_advice_helper_name(const char *name, const char *suffix)
{
	return quote_identifier(makeObjectName(name, NULL, suffix));
}

/* Returns a copy of a constraint's row, or NULL if there is none. */
Form_pg_constraint
etl_advice_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	return HeapTupleIsValid(tuple) ? (Form_pg_constraint) GETSTRUCT(tuple) : NULL;
}

/* Returns a constraint's definition. */
const char *
etl_advice_constraint_sql(Oid constraint)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_get_constraintdef, ObjectIdGetDatum(constraint)));
}

/* Returns a copy of a column's row, or NULL if there is none. */
Form_pg_attribute
etl_advice_column(Oid relid, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relid, name);

	return HeapTupleIsValid(tuple) ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;
}

/* Returns a column's type, with its collation unless that is the type's own. */
const char *
etl_advice_type(Form_pg_attribute column)
{
	const char *type = format_type_with_typemod(column->atttypid, column->atttypmod);

	if (column->attcollation == get_typcollation(column->atttypid))
		return type;
	return psprintf("%s COLLATE %s", type, generate_collation_name(column->attcollation));
}

/* Returns a column's default or generation expression, or NULL. */
Node *
etl_advice_default(Form_pg_attribute column)
{
	EtlScan scan = etl_scan(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid,
							column->attrelid);
	Form_pg_attrdef row;
	const char *stored = NULL;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->adnum == column->attnum)
			stored = etl_scan_text(&scan, Anum_pg_attrdef_adbin);
	}
	return stored != NULL ? stringToNode(stored) : NULL;
}

/* Returns an expression over a table's columns.  It takes them from "row" unless that is NULL. */
const char *
etl_advice_expression(Node *expression, Oid relid, const char *row)
{
	return deparse_expression(expression,
							  deparse_context_for(row != NULL ? row : get_rel_name(relid), relid),
							  row != NULL, false);
}

/* Returns the step that adds a column whose default, if it has one, needs no rewrite. */
const char *
etl_advice_add_column(const char *table, Form_pg_attribute column)
{
	Node *value = etl_advice_default(column);

	return psprintf(
		"ALTER TABLE %s ADD IF NOT EXISTS %s %s%s%s;", table,
		quote_identifier(NameStr(column->attname)), etl_advice_type(column),
		value != NULL
			? psprintf(" DEFAULT (%s)", etl_advice_expression(value, column->attrelid, NULL))
			: "",
		column->attnotnull && (value != NULL || column->atthasmissing) ? " NOT NULL" : "");
}

/* Returns the steps that add a constraint without a check, and check it under a weak lock. */
const char *
etl_advice_add_then_validate(const char *table, const char *name, const char *definition)
{
	return psprintf("ALTER TABLE %s ADD CONSTRAINT %s %s NOT VALID;\n"
					"ALTER TABLE %s VALIDATE CONSTRAINT %s;",
					table, name, definition, table, name);
}

/* Returns the steps that make a column NOT NULL once a constraint has proven it. */
const char *
etl_advice_prove_not_null(const char *table, const char *column)
{
	const char *check = etl_advice_helper_name(column, "not_null_check");
	const char *quoted = quote_identifier(column);

	return psprintf(
		"%s\nALTER TABLE %s ALTER %s SET NOT NULL;\nALTER TABLE %s DROP CONSTRAINT %s;",
		etl_advice_add_then_validate(table, check, psprintf("CHECK (%s IS NOT NULL)", quoted)),
		table, quoted, table, check);
}

/* Returns the step that builds an index concurrently, by its definition and under a quoted name. */
const char *
etl_advice_build_index(const char *definition, Oid index, const char *name)
{
	const char *old_name = strstr(definition, "INDEX ") + strlen("INDEX ");

	return psprintf("%.*sCONCURRENTLY %s%s;", (int) (old_name - definition), definition, name,
					old_name + strlen(quote_identifier(get_rel_name(index))));
}

/* Returns the subcommand that adds a primary or unique key, whose index is built already. */
const char *
etl_advice_key_from_index(Form_pg_constraint key, const char *index)
{
	return psprintf(
		"ADD CONSTRAINT %s %s USING INDEX %s%s%s", quote_identifier(NameStr(key->conname)),
		key->contype == CONSTRAINT_PRIMARY ? "PRIMARY KEY" : "UNIQUE", index,
		key->condeferrable ? " DEFERRABLE" : "", key->condeferred ? " INITIALLY DEFERRED" : "");
}
