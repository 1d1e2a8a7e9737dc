/* The pieces of a definition that name other objects: as SQL, or by OID. */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "inspect/definition.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"

/* Adds a property, and returns it.  "source" is the one row that holds all of it, or NULL. */
EtlProperty *
etl_define(EtlDefinition *definition, const EtlPropertyKind *kind, const char *name,
		   const EtlRow *source)
{
	EtlProperty *property = etl_shape_add_property(definition->shape, kind, NULL, name);

	property->predates_transaction = source != NULL && !etl_written_by_us(source->tuple);
	return property;
}

/*
 * Returns the id of a property from the two numbers that identify it in this database.  After a
 * restore, recorded ids are compared with new ones.  Bare OIDs could then pair the wrong labels.
 */
uint32
etl_property_id(Oid object, uint32 number)
{
	const uint32 key[] = {etl_database_identity(), object, number};

	return hash_bytes((const unsigned char *) key, sizeof(key));
}

/* Notes a part of the object that has rows of its own in pg_depend. */
void
etl_define_part(EtlDefinition *definition, Oid class, Oid oid)
{
	ObjectAddress *part = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*part, class, oid);
	definition->parts = lappend(definition->parts, part);
}

/* Returns a type with its modifier, which is -1 for none. */
const char *
etl_mention_type(const EtlDefinition *definition, Oid type, int32 typmod)
{
	if (definition->by_oid)
		return psprintf("%u(%d)", type, typmod);
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_ALLOW_INVALID);
}

/* Returns an object's name, with its schema unless that is pg_catalog; NULL for InvalidOid. */
const char *
etl_mention(const EtlDefinition *definition, Oid class, Oid oid)
{
	const EtlRow *row;
	const char *name;
	Oid namespace;

	if (!OidIsValid(oid))
		return NULL;
	if (definition->by_oid)
		return psprintf("%u", oid);
	if (class == TypeRelationId)
		return format_type_extended(oid, -1, FORMAT_TYPE_ALLOW_INVALID);
	row = etl_row_need(class, oid);
	namespace = etl_row_namespace(row);
	name = class == OperatorRelationId ? etl_row_name(row) : etl_name_sql(etl_row_name(row));
	if (OidIsValid(namespace) && namespace != PG_CATALOG_NAMESPACE)
		name = psprintf("%s.%s", etl_mention(definition, NamespaceRelationId, namespace), name);
	return name;
}

/* Returns a function's name with the types of its arguments. */
const char *
etl_mention_signature(const EtlDefinition *definition, Oid function)
{
	return definition->by_oid ? psprintf("%u", function) : format_procedure(function);
}

/*
 * Returns an expression as it reads after a dump and restore too.  "context" is for its columns,
 * as deparse_expression() takes it.  It can raise ERRCODE_ETL_BUSY.
 */
const char *
etl_expression_sql(const EtlDefinition *definition, Node *node, List *context)
{
	Query holder = {.type = T_Query, .havingQual = node};

	if (definition->by_oid)
		return nodeToString(node);
	return deparse_expression(etl_query_as_restored(&holder)->havingQual, context, false, false);
}

static const char *
value_of_clause(const EtlDefinition *definition, Oid holds, Datum value)
{
	switch (holds)
	{
		case ETL_CLAUSE_FLAG:
			return "";
		case ETL_CLAUSE_NUMBER:
			return psprintf("%d", DatumGetInt32(value));
		case ETL_CLAUSE_TEXT:
			return quote_literal_cstr(TextDatumGetCString(value));
		case OperatorRelationId:
			return psprintf("OPERATOR(%s)",
							etl_mention(definition, holds, DatumGetObjectId(value)));
		default:
			return etl_mention(definition, holds, DatumGetObjectId(value));
	}
}

/* Appends to a list each of the clauses that a row has a value for, and returns the list. */
List *
etl_add_clauses(List *list, const EtlDefinition *definition, const EtlRow *row,
				const EtlClause *clauses)
{
	for (; clauses->words != NULL; clauses++)
	{
		Datum value = etl_row_column(row, clauses->column);

		/* A commutator or negator that did not link back can have been dropped. */
		if (clauses->holds == OperatorRelationId &&
			etl_row_find(OperatorRelationId, DatumGetObjectId(value), NULL) == NULL)
			continue;
		if (value != (Datum) 0)
			list = lappend(list, psprintf("%s%s", clauses->words,
										  value_of_clause(definition, clauses->holds, value)));
	}
	return list;
}
