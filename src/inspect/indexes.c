/*
 * Indexes, the replica identity and the partition key, as constraints.
 *
 * The functions named print_* append only to the printed text, and so do not affect the
 * fingerprint of a key or an exclusion constraint.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_partitioned_table.h"
#include "commands/defrem.h"
#include "inspect/inspection.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

/* Returns an oidvector or int2vector column of a cached pg_index row. */
static const void *
index_vector(HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, tuple, column, &isnull);

	if (isnull)
		elog(ERROR, "column %d of pg_index is null", column);
	return DatumGetPointer(value);
}

/* Returns a pg_node_tree column of a cached row as nodes, or NULL if it is null. */
static void *
cached_tree(int cache, HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(value));
}

/*
 * Appends one column of a key.  For attribute number 0, it appends the first of
 * "expressions" instead, and removes that from the list.
 */
static void
add_key_part(EtlText *text, AttrNumber attnum, List **expressions)
{
	if (attnum != 0)
	{
		etl_text_add_column(text, attnum);
		return;
	}
	if (*expressions == NIL)
		elog(ERROR, "a key of %s has too few expressions", text->inspection->relation->subject);
	etl_text_add_node(text, linitial(*expressions));
	*expressions = list_delete_first(*expressions);
}

/* Appends the name of an operator class, unless it is a default one. */
static void
print_operator_class(EtlText *text, Oid opclass)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(opclass));
	Form_pg_opclass row;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator class %u", opclass);
	row = (Form_pg_opclass) GETSTRUCT(tuple);
	if (!row->opcdefault)
		appendStringInfo(
			&text->printed, " %s",
			etl_printed_name(text->inspection, row->opcnamespace, NameStr(row->opcname)));
	ReleaseSysCache(tuple);
}

/*
 * Appends COLLATE if a key has a collation of its own.  It goes into the logical text only
 * if it is nondeterministic, since no other changes which values are equal.
 */
static void
add_collation(EtlText *text, AttrNumber attnum, Oid collation)
{
	const EtlField *column = etl_column(text->inspection, attnum);
	const char *name;

	if (!OidIsValid(collation) || collation == DEFAULT_COLLATION_OID)
		return;
	name = etl_collation_name(text->inspection, collation);
	if (column != NULL && (column->children != NIL || etl_same_text(column->collation, name)))
		return;
	name = psprintf(" COLLATE %s", etl_printed_name(text->inspection, PG_CATALOG_NAMESPACE, name));
	appendStringInfoString(&text->printed, name);
	if (!get_collation_isdeterministic(collation))
		appendStringInfoString(&text->logical, name);
}

/* Appends DESC and NULLS FIRST or LAST, where they are not the default. */
static void
print_sort_options(EtlText *text, int16 options)
{
	bool descending = (options & INDOPTION_DESC) != 0;

	if (descending)
		appendStringInfoString(&text->printed, " DESC");
	if (descending != ((options & INDOPTION_NULLS_FIRST) != 0))
		appendStringInfoString(&text->printed, descending ? " NULLS LAST" : " NULLS FIRST");
}

static void
print_included_columns(EtlText *text, Form_pg_index index)
{
	for (int i = index->indnkeyatts; i < index->indnatts; i++)
	{
		appendStringInfoString(&text->printed, i == index->indnkeyatts ? " INCLUDE (" : ", ");
		etl_append_name_part(&text->printed,
							 get_attname(index->indrelid, index->indkey.values[i], false));
	}
	if (index->indnatts > index->indnkeyatts)
		appendStringInfoChar(&text->printed, ')');
}

static void
print_access_method(EtlText *text, Oid index)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	appendStringInfo(&text->printed, "USING %s ",
					 get_am_name(((Form_pg_class) GETSTRUCT(tuple))->relam));
	ReleaseSysCache(tuple);
}

/*
 * Appends the definition of the index whose pg_index row is "tuple", worded as a
 * constraint of the given kind.  "operators" are those of an exclusion constraint, and
 * otherwise NULL.
 */
void
etl_text_add_index(EtlText *text, HeapTuple tuple, EtlConstraintKind kind, const Oid *operators)
{
	static const char *const heads[] = {[ETL_PRIMARY_KEY] = "PRIMARY KEY ",
										[ETL_UNIQUE] = "UNIQUE ",
										[ETL_EXCLUSION] = "EXCLUDE ",
										[ETL_INDEX] = "INDEX "};
	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
	const oidvector *collations = index_vector(tuple, Anum_pg_index_indcollation);
	const oidvector *classes = index_vector(tuple, Anum_pg_index_indclass);
	const int2vector *options = index_vector(tuple, Anum_pg_index_indoption);
	List *expressions = cached_tree(INDEXRELID, tuple, Anum_pg_index_indexprs);
	Node *predicate = cached_tree(INDEXRELID, tuple, Anum_pg_index_indpred);

	Assert((size_t) kind < lengthof(heads) && heads[kind] != NULL);
	Assert((kind == ETL_EXCLUSION) == (operators != NULL));
	etl_text_add(text, heads[kind]);
	if (kind == ETL_INDEX || kind == ETL_EXCLUSION)
		print_access_method(text, index->indexrelid);
	if (index->indnullsnotdistinct)
		etl_text_add(text, "NULLS NOT DISTINCT ");
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		etl_text_add(text, i == 0 ? "(" : ", ");
		add_key_part(text, index->indkey.values[i], &expressions);
		add_collation(text, index->indkey.values[i], collations->values[i]);
		print_operator_class(text, classes->values[i]);
		print_sort_options(text, options->values[i]);
		if (operators != NULL)
			etl_text_add(text, psprintf(" WITH %s", get_opname(operators[i])));
	}
	etl_text_add(text, ")");
	print_included_columns(text, index);
	if (predicate != NULL)
	{
		etl_text_add(text, " WHERE ");
		etl_text_add_node(text, predicate);
	}
}

/* Adds an index that supports no constraint to the shape.  A unique one counts as UNIQUE. */
static void
add_plain_index(EtlInspection *inspection, HeapTuple tuple)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
	EtlConstraintKind kind = index->indisunique ? ETL_UNIQUE : ETL_INDEX;
	EtlText text = etl_text_begin(inspection);
	HeapTuple named = SearchSysCache1(RELOID, ObjectIdGetDatum(index->indexrelid));
	EtlExpression body;

	if (!HeapTupleIsValid(named))
		elog(ERROR, "cache lookup failed for index %u", index->indexrelid);
	etl_text_add_index(&text, tuple, kind, NULL);

	/* Pass the pg_class row: only that shows that this transaction renamed the index. */
	body = etl_text_end(&text, index->indexrelid, named);
	ReleaseSysCache(named);
	if (kind == ETL_INDEX)
		body.logical = body.printed;
	etl_shape_add_constraint(inspection->shape, kind, get_rel_name(index->indexrelid), body);
}

/*
 * Adds a replica identity other than DEFAULT to the shape.  "index" is NULL for FULL and
 * NOTHING, and for USING INDEX after the index was dropped, which acts as NOTHING.
 */
static void
add_replica_identity(EtlInspection *inspection, Form_pg_index index)
{
	EtlText text = etl_text_begin(inspection);

	etl_text_add(&text, "REPLICA IDENTITY ");
	if (index == NULL)
		etl_text_add(&text, inspection->relation->replica_identity == REPLICA_IDENTITY_FULL
								? "FULL"
								: "NOTHING");
	else
	{
		for (int i = 0; i < index->indnkeyatts; i++)
		{
			etl_text_add(&text, i == 0 ? "USING INDEX (" : ", ");
			etl_text_add_column(&text, index->indkey.values[i]);
		}
		etl_text_add(&text, ")");
	}
	etl_shape_add_constraint(inspection->shape, ETL_REPLICA_IDENTITY, NULL,
							 etl_text_end(&text, 0, NULL));
}

/*
 * Returns true for a temporary index of pg_repack, which builds a copy of an index under
 * the name "index_<OID>", swaps the files and drops the copy.
 */
static bool
is_repack_copy(Form_pg_index index)
{
	const char *const prefix = "index_";
	const char *name = get_rel_name(index->indexrelid);
	Form_pg_index original;
	HeapTuple tuple;
	bool is_copy;

	if (name == NULL || strncmp(name, prefix, strlen(prefix)) != 0)
		return false;
	tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(atooid(name + strlen(prefix))));
	if (!HeapTupleIsValid(tuple))
		return false;
	original = (Form_pg_index) GETSTRUCT(tuple);
	is_copy =
		original->indrelid == index->indrelid && original->indexrelid != index->indexrelid &&
		original->indisunique == index->indisunique && original->indnatts == index->indnatts &&
		memcmp(original->indkey.values, index->indkey.values, sizeof(int16) * index->indnatts) == 0;
	ReleaseSysCache(tuple);
	return is_copy;
}

/*
 * Adds the relation's valid indexes and its replica identity to the shape.  It skips the
 * indexes whose OIDs are in "of_constraints", which are there already as constraints.
 */
void
etl_inspect_indexes(EtlInspection *inspection, const List *of_constraints)
{
	const EtlRelation *relation = inspection->relation;
	EtlScan scan =
		etl_scan(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relation->relid);
	bool identity_pending =
		relation->replica_identity != REPLICA_IDENTITY_DEFAULT &&
		(relation->kind == RELKIND_RELATION || relation->kind == RELKIND_PARTITIONED_TABLE);
	Form_pg_index index;

	while ((index = etl_scan_next(&scan)) != NULL)
	{
		if (!index->indisvalid)
			continue;
		if (!list_member_oid(of_constraints, index->indexrelid) && !is_repack_copy(index))
			add_plain_index(inspection, scan.tuple);
		if (identity_pending && index->indisreplident &&
			relation->replica_identity == REPLICA_IDENTITY_INDEX)
		{
			add_replica_identity(inspection, index);
			identity_pending = false;
		}
	}
	if (identity_pending)
		add_replica_identity(inspection, NULL);
}

/* Adds the partition key of the inspected table, which must be partitioned, to the shape. */
void
etl_inspect_partition_key(EtlInspection *inspection)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(inspection->relation->relid));
	EtlText text = etl_text_begin(inspection);
	Form_pg_partitioned_table key;
	List *expressions;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for the partition key of %s",
			 inspection->relation->subject);
	key = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	expressions = cached_tree(PARTRELID, tuple, Anum_pg_partitioned_table_partexprs);
	etl_text_add(&text, key->partstrat == PARTITION_STRATEGY_RANGE	? "PARTITION BY RANGE "
						: key->partstrat == PARTITION_STRATEGY_LIST ? "PARTITION BY LIST "
																	: "PARTITION BY HASH ");
	for (int i = 0; i < key->partnatts; i++)
	{
		etl_text_add(&text, i == 0 ? "(" : ", ");
		add_key_part(&text, key->partattrs.values[i], &expressions);
	}
	etl_text_add(&text, ")");
	etl_shape_add_constraint(inspection->shape, ETL_PARTITION_KEY, NULL,
							 etl_text_end(&text, key->partrelid, tuple));
	ReleaseSysCache(tuple);
}
