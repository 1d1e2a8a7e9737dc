/* The definition of a type or domain. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "inspect/definition.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static const EtlClause range_clauses[] = {
	{"SUBTYPE = ", "rngsubtype", TypeRelationId},
	{"SUBTYPE_OPCLASS = ", "rngsubopc", OperatorClassRelationId},
	{"COLLATION = ", "rngcollation", CollationRelationId},
	{"CANONICAL = ", "rngcanonical", ProcedureRelationId},
	{"SUBTYPE_DIFF = ", "rngsubdiff", ProcedureRelationId},
	{"MULTIRANGE_TYPE_NAME = ", "rngmultitypid", TypeRelationId},
	{NULL}};

static const EtlClause base_clauses[] = {{"INPUT = ", "typinput", ProcedureRelationId},
										 {"OUTPUT = ", "typoutput", ProcedureRelationId},
										 {"RECEIVE = ", "typreceive", ProcedureRelationId},
										 {"SEND = ", "typsend", ProcedureRelationId},
										 {"TYPMOD_IN = ", "typmodin", ProcedureRelationId},
										 {"TYPMOD_OUT = ", "typmodout", ProcedureRelationId},
										 {"ANALYZE = ", "typanalyze", ProcedureRelationId},
										 {"SUBSCRIPT = ", "typsubscript", ProcedureRelationId},
										 {"ELEMENT = ", "typelem", TypeRelationId},
										 {"DEFAULT = ", "typdefault", ETL_CLAUSE_TEXT},
										 {"PASSEDBYVALUE", "typbyval", ETL_CLAUSE_FLAG},
										 {"PREFERRED", "typispreferred", ETL_CLAUSE_FLAG},
										 {NULL}};

/* Returns a collation, or NULL if it is the one that the type has anyway. */
static const char *
own_collation(const EtlDefinition *definition, Oid collation, Oid type)
{
	return collation != get_typcollation(type)
			   ? etl_mention(definition, CollationRelationId, collation)
			   : NULL;
}

static int
compare_labels(const ListCell *left, const ListCell *right)
{
	float4 a = ((Form_pg_enum) ((EtlRow *) lfirst(left))->form)->enumsortorder;
	float4 b = ((Form_pg_enum) ((EtlRow *) lfirst(right))->form)->enumsortorder;

	return (a > b) - (a < b);
}

static void
define_enum(EtlDefinition *definition, EtlProperty *type)
{
	List *rows = etl_rows_with(EnumRelationId, EnumTypIdLabelIndexId, Anum_pg_enum_enumtypid,
							   definition->object->oid);
	List *order = NIL;
	ListCell *cell;

	list_sort(rows, compare_labels);
	foreach(cell, rows)
	{
		Form_pg_enum label = ((EtlRow *) lfirst(cell))->form;
		EtlProperty *property = etl_define(definition, &etl_enum_label_property,
										   NameStr(label->enumlabel), lfirst(cell));

		property->id = etl_property_id(label->oid, 0);
		order = lappend(order, quote_literal_cstr(property->name));
		etl_property_set(property, "label", llast(order));
	}
	etl_property_set(type, "form", "enum");
	etl_property_set(type, "order", etl_list_sql(order));
}

static void
define_composite(EtlDefinition *definition, EtlProperty *type, Oid relid)
{
	EtlScan scan = etl_scan_attributes(relid, NULL);
	List *order = NIL;

	while (etl_scan_next(&scan) != NULL)
	{
		const EtlRow *row = etl_row_of_scan(&scan);
		Form_pg_attribute attribute = row->form;
		EtlProperty *property;

		if (attribute->attisdropped)
			continue;
		property =
			etl_define(definition, &etl_type_attribute_property, NameStr(attribute->attname), row);
		property->id = etl_property_id(relid, attribute->attnum);
		order = etl_append_text(order, etl_name_sql(property->name));
		etl_property_set(property, "name", llast(order));
		etl_property_set(property, "type",
						 etl_mention_type(definition, attribute->atttypid, attribute->atttypmod));
		etl_property_set(property, "collation",
						 own_collation(definition, attribute->attcollation, attribute->atttypid));
		etl_property_set(property, "comment",
						 GetComment(relid, RelationRelationId, attribute->attnum));
	}
	etl_define_part(definition, RelationRelationId, relid);
	etl_property_set(type, "form", "composite");
	etl_property_set(type, "order", etl_list_sql(order));
}

static void
define_domain_check(EtlDefinition *definition, const EtlRow *row)
{
	Form_pg_constraint check = row->form;
	EtlProperty *property =
		etl_define(definition, &etl_domain_constraint_property, NameStr(check->conname), row);

	property->id = etl_property_id(check->oid, 0);
	etl_property_set(
		property, "check",
		etl_expression_sql(definition, stringToNode(etl_row_text(row, "conbin")), NIL));
	etl_property_set_flag(property, "not_valid", !check->convalidated);
	etl_property_set(property, "comment", GetComment(check->oid, ConstraintRelationId, 0));
	etl_define_part(definition, ConstraintRelationId, check->oid);
}

static void
define_domain(EtlDefinition *definition, EtlProperty *type)
{
	Form_pg_type domain = definition->row->form;
	const char *tree = etl_row_text(definition->row, "typdefaultbin");
	const char *usual_name = makeObjectName(NameStr(domain->typname), NULL, "not_null");
	ListCell *cell;

	etl_property_set(type, "form", "domain");
	etl_property_set(type, "base_type",
					 etl_mention_type(definition, domain->typbasetype, domain->typtypmod));
	etl_property_set(type, "collation",
					 own_collation(definition, domain->typcollation, domain->typbasetype));
	etl_property_set_flag(type, "not_null", domain->typnotnull);
	if (tree != NULL)
		etl_property_set(type, "default", etl_expression_sql(definition, stringToNode(tree), NIL));
	foreach(cell, etl_rows_with(ConstraintRelationId, ConstraintTypidIndexId,
								Anum_pg_constraint_contypid, domain->oid))
	{
		Form_pg_constraint constraint = ((EtlRow *) lfirst(cell))->form;

		/* From version 17, NOT NULL has a row here too. */
		if (constraint->contype == CONSTRAINT_CHECK)
			define_domain_check(definition, lfirst(cell));
		else
		{
			if (strcmp(NameStr(constraint->conname), usual_name) != 0)
				etl_property_set(type, "not_null_name", etl_name_sql(NameStr(constraint->conname)));
			etl_property_set(type, "not_null_comment",
							 GetComment(constraint->oid, ConstraintRelationId, 0));
		}
	}
}

static void
define_range(EtlDefinition *definition, EtlProperty *type)
{
	const EtlRow *row = linitial(etl_rows_with(RangeRelationId, RangeTypidIndexId,
											   Anum_pg_range_rngtypid, definition->object->oid));

	etl_property_set(type, "form", "range");
	etl_property_set(type, "options",
					 etl_list_sql(etl_add_clauses(NIL, definition, row, range_clauses)));
}

static void
define_base(EtlDefinition *definition, EtlProperty *type)
{
	Form_pg_type base = definition->row->form;
	List *options = etl_add_clauses(NIL, definition, definition->row, base_clauses);
	const char *alignment = base->typalign == TYPALIGN_CHAR	   ? "char"
							: base->typalign == TYPALIGN_SHORT ? "int2"
							: base->typalign == TYPALIGN_INT   ? "int4"
															   : "double";
	const char *storage = base->typstorage == TYPSTORAGE_PLAIN		? "plain"
						  : base->typstorage == TYPSTORAGE_MAIN		? "main"
						  : base->typstorage == TYPSTORAGE_EXTERNAL ? "external"
																	: "extended";

	options = lappend(
		options,
		psprintf("INTERNALLENGTH = %d, ALIGNMENT = %s, STORAGE = %s, CATEGORY = %s, DELIMITER = %s",
				 base->typlen, alignment, storage,
				 quote_literal_cstr(psprintf("%c", base->typcategory)),
				 quote_literal_cstr(psprintf("%c", base->typdelim))));
	if (OidIsValid(base->typcollation))
		options = etl_append_text(options, "COLLATABLE");
	etl_property_set(type, "form", "base");
	etl_property_set(type, "options", etl_list_sql(options));
}

/* Adds the properties of a type or domain. */
void
etl_define_type(EtlDefinition *definition)
{
	Form_pg_type row = definition->row->form;
	EtlProperty *type = etl_define(definition, &etl_type_property, NULL, definition->row);

	if (!row->typisdefined)
		etl_property_set(type, "form", "shell");
	else if (row->typtype == TYPTYPE_ENUM)
		define_enum(definition, type);
	else if (row->typtype == TYPTYPE_COMPOSITE)
		define_composite(definition, type, row->typrelid);
	else if (row->typtype == TYPTYPE_DOMAIN)
		define_domain(definition, type);
	else if (row->typtype == TYPTYPE_RANGE)
		define_range(definition, type);
	else
		define_base(definition, type);
}
