/* The definition of a publication. */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_namespace.h"
#include "catalog/pg_publication_rel.h"
#include "inspect/definition.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

static const EtlClause actions[] = {{"insert", "pubinsert", ETL_CLAUSE_FLAG},
									{"update", "pubupdate", ETL_CLAUSE_FLAG},
									{"delete", "pubdelete", ETL_CLAUSE_FLAG},
									{"truncate", "pubtruncate", ETL_CLAUSE_FLAG},
									{NULL}};

/* Returns the list of a table's published columns, or NULL if it has none. */
static const char *
columns_sql(const EtlDefinition *definition, const EtlRow *row, Oid relid)
{
	Datum value = etl_row_column(row, "prattrs");
	ArrayType *array;
	List *columns = NIL;

	if (value == (Datum) 0)
		return NULL;
	array = DatumGetArrayTypeP(value);
	for (int i = 0; i < ARR_DIMS(array)[0]; i++)
	{
		AttrNumber column = ((int16 *) ARR_DATA_PTR(array))[i];

		columns = etl_append_text(columns, definition->by_oid
											   ? psprintf("%d", column)
											   : etl_name_sql(get_attname(relid, column, false)));
	}
	return etl_list_sql(columns);
}

static void
define_table(EtlDefinition *definition, const EtlRow *row)
{
	Form_pg_publication_rel member = row->form;
	const char *table = etl_mention(definition, RelationRelationId, member->prrelid);
	const char *filter = etl_row_text(row, "prqual");
	EtlProperty *property = etl_define(definition, &etl_published_table_property, table, row);

	property->id = etl_property_id(member->prrelid, 0);
	etl_property_set(property, "table", table);
	etl_property_set(property, "columns", columns_sql(definition, row, member->prrelid));
	if (filter != NULL)
		etl_property_set(property, "where",
						 etl_expression_sql(definition, stringToNode(filter),
											deparse_context_for("published", member->prrelid)));
	etl_define_part(definition, PublicationRelRelationId, member->oid);
}

static void
define_schema(EtlDefinition *definition, const EtlRow *row)
{
	Form_pg_publication_namespace member = row->form;
	const char *schema = etl_mention(definition, NamespaceRelationId, member->pnnspid);
	EtlProperty *property = etl_define(definition, &etl_published_schema_property, schema, row);

	property->id = etl_property_id(member->pnnspid, 0);
	etl_property_set(property, "schema", schema);
	etl_define_part(definition, PublicationNamespaceRelationId, member->oid);
}

/* Adds the properties of a publication, with one for each table and schema that it lists. */
void
etl_define_publication(EtlDefinition *definition)
{
	const EtlRow *row = definition->row;
	Form_pg_publication publication = row->form;
	EtlProperty *property = etl_define(definition, &etl_publication_property, NULL, row);
	ListCell *cell;

	etl_property_set_flag(property, "all_tables", publication->puballtables);
	etl_property_set(
		property, "publish",
		quote_literal_cstr(etl_join(etl_add_clauses(NIL, definition, row, actions), ", ")));
	etl_property_set_flag(property, "publish_via_partition_root", publication->pubviaroot);
	if (DatumGetChar(etl_row_column(row, "pubgencols")) == 's')
		etl_property_set(property, "publish_generated_columns", "stored");
	foreach(cell, etl_rows_with(PublicationRelRelationId, PublicationRelPrpubidIndexId,
								Anum_pg_publication_rel_prpubid, publication->oid))
		define_table(definition, lfirst(cell));
	foreach(cell,
			etl_rows_with(PublicationNamespaceRelationId, PublicationNamespacePnnspidPnpubidIndexId,
						  Anum_pg_publication_namespace_pnpubid, publication->oid))
		define_schema(definition, lfirst(cell));
}
