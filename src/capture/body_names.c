/* Looks up each word of a body in the catalogs.  In doubt, an object counts as named. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "capture/body_names.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "inspect/scan.h"
#include "lineage/bodies.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

typedef struct Search
{
	const EtlBody *body;
	List *found;
} Search;

static void
add(Search *search, Oid class, Oid object)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*address, class, object);
	search->found = lappend(search->found, address);
}

/* Adds the users' relations or functions of a name, in each schema that the body can mean. */
static void
add_named(Search *search, Oid class, const char *name)
{
	bool is_relation = class == RelationRelationId;
	EtlScan scan = {.catalog = table_open(class, AccessShareLock)};
	ScanKeyData key;
	NameData wanted;
	const Oid *oid;

	namestrcpy(&wanted, name);
	ScanKeyInit(&key, get_object_attnum_name(class), BTEqualStrategyNumber, F_NAMEEQ,
				NameGetDatum(&wanted));
	scan.scan = systable_beginscan(scan.catalog,
								   is_relation ? ClassNameNspIndexId : ProcedureNameArgsNspIndexId,
								   true, NULL, 1, &key);
	while ((oid = etl_scan_next(&scan)) != NULL)
	{
		const char *schema = get_namespace_name(
			DatumGetObjectId(etl_scan_datum(&scan, get_object_attnum_namespace(class))));

		CHECK_FOR_INTERRUPTS();
		if (*oid >= FirstNormalObjectId && schema != NULL &&
			etl_body_mentions(search->body, schema, name,
							  is_relation ? ETL_NAME_OF_RELATION : ETL_NAME_OF_FUNCTION))
			add(search, class, *oid);
	}
}

/* Returns whether a word, in lower case, runs SQL that is put together at run time. */
static bool
runs_any_sql(const char *word)
{
	return strcmp(word, "execute") == 0 || strstr(word, "_to_xml") != NULL;
}

static void
add_tables_with_row_security(Search *search)
{
	EtlScan scan = etl_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	Form_pg_class row;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->relrowsecurity)
			add(search, RelationRelationId, row->oid);
	}
}

/*
 * Returns the ObjectAddress of each relation and function that a function's quoted body names.  One
 * that puts SQL together at run time counts as naming every table that has row security.
 */
List *
etl_objects_named_in_body(Oid function)
{
	Search search = {etl_quoted_body(function, NULL)};
	bool is_dynamic = false;
	ListCell *cell;

	if (search.body == NULL)
		return NIL;
	foreach(cell, etl_names_in_code(search.body->text))
	{
		const char *word = lfirst(cell);
		const char *folded = downcase_truncate_identifier(word, (int) strlen(word), false);

		is_dynamic |= runs_any_sql(folded);
		add_named(&search, RelationRelationId, folded);
		add_named(&search, ProcedureRelationId, folded);
		if (strcmp(word, folded) == 0)
			continue;
		add_named(&search, RelationRelationId, word);
		add_named(&search, ProcedureRelationId, word);
	}

	/* A name with Unicode escapes can be any name. */
	if (is_dynamic || strstr(search.body->text, "&\"") != NULL)
		add_tables_with_row_security(&search);
	return search.found;
}
