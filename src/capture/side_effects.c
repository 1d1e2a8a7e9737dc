/* Calls that become ambiguous, and published tables that can no longer be updated. */
#include "postgres.h"

#include "capture/parents.h"
#include "capture/side_effects.h"
#include "catalog/pg_index.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_namespace.h"
#include "catalog/pg_publication_rel.h"
#include "inspect/object_row.h"
#include "inspect/partitions.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define NO_IDENTITY_NOTE                                                                           \
	"A published table refuses every UPDATE or DELETE unless it has a replica identity, which "    \
	"the column list covers and which covers the row filter."

static EtlChange *
breaking_change(const char *what, const char *note)
{
	EtlChange *change = etl_subject_change(ETL_BEHAVIOR_CHANGED, NULL, what);

	etl_change_set_impact(change, ETL_BREAKING);
	change->note = note;
	return change;
}

/* Returns whether, through their defaults, some call fits two functions of one name equally. */
static bool
share_a_call(Form_pg_proc a, Form_pg_proc b)
{
	int given = Max(a->pronargs - a->pronargdefaults, b->pronargs - b->pronargdefaults);

	return a->pronamespace == b->pronamespace && !OidIsValid(a->provariadic) &&
		   !OidIsValid(b->provariadic) && given <= Min(a->pronargs, b->pronargs) &&
		   memcmp(a->proargtypes.values, b->proargtypes.values, given * sizeof(Oid)) == 0;
}

/* Adds a change for each older function whose calls a new one, or a new default, also fits. */
static List *
add_ambiguous_calls(EtlPlan *plan, Oid role, const EtlVersion *head, Oid oid, List *changes)
{
	Form_pg_proc function = etl_row_need(ProcedureRelationId, oid)->form;
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, NameGetDatum(&function->proname));
	List *rivals = NIL;
	ListCell *cell;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc other = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (other->oid != oid && share_a_call(function, other))
			rivals = lappend_oid(rivals, other->oid);
	}
	ReleaseSysCacheList(namesakes);
	foreach(cell, rivals)
	{
		const EtlRow *before = etl_row_find(ProcedureRelationId, oid, etl_plan_before(plan));
		const EtlRow *old =
			etl_row_find(ProcedureRelationId, lfirst_oid(cell), etl_plan_before(plan));
		const EtlObject *rival = etl_object_describe(ProcedureRelationId, lfirst_oid(cell), NULL);

		if (old == NULL || rival == NULL || !etl_object_is_older(plan, role, rival) ||
			(etl_version_is_present(head) &&
			 (before == NULL || share_a_call(before->form, old->form))))
			continue;
		changes = lappend(
			changes, breaking_change(psprintf("makes calls of %s ambiguous", rival->subject),
									 "Such a call fits both, and fails. Drop one, or a default."));
	}
	return changes;
}

/* Returns the columns of the index that is a table's replica identity, or NULL if none is. */
static Bitmapset *
identity_columns(Form_pg_class table, Snapshot snapshot)
{
	EtlScan scan = etl_scan_begin(IndexRelationId, IndexIndrelidIndexId, snapshot,
								  (EtlOidKey){Anum_pg_index_indrelid, table->oid}, (EtlOidKey){0});
	Bitmapset *columns = NULL;
	Form_pg_index index;

	while ((index = etl_scan_next(&scan)) != NULL)
	{
		if (!index->indisvalid || !index->indimmediate ||
			!(table->relreplident == REPLICA_IDENTITY_DEFAULT
				  ? index->indisprimary
				  : table->relreplident == REPLICA_IDENTITY_INDEX && index->indisreplident))
			continue;
		for (int i = 0; i < index->indnkeyatts; i++)
			columns = bms_add_member(columns, index->indkey.values[i]);
	}
	return columns;
}

static bool
has_row(Oid catalog, Oid index, Snapshot snapshot, EtlOidKey first, EtlOidKey second)
{
	EtlScan scan = etl_scan_begin(catalog, index, snapshot, first, second);

	if (etl_scan_next(&scan) == NULL)
		return false;
	etl_scan_end(&scan);
	return true;
}

/* Returns whether a publication lists a table or its schema, or those of a table above it. */
static bool
lists(Oid publication, Oid relid, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(RelationRelationId, relid, snapshot);

	check_stack_depth();
	return row != NULL &&
		   (has_row(PublicationRelRelationId, PublicationRelPrrelidPrpubidIndexId, snapshot,
					(EtlOidKey){Anum_pg_publication_rel_prrelid, relid},
					(EtlOidKey){Anum_pg_publication_rel_prpubid, publication}) ||
			has_row(PublicationNamespaceRelationId, PublicationNamespacePnnspidPnpubidIndexId,
					snapshot,
					(EtlOidKey){Anum_pg_publication_namespace_pnnspid, etl_row_namespace(row)},
					(EtlOidKey){Anum_pg_publication_namespace_pnpubid, publication}) ||
			(((Form_pg_class) row->form)->relispartition &&
			 lists(publication, etl_partition_parent(relid, snapshot), snapshot)));
}

/* Returns the row of pg_publication_rel that has a table's column list and filter, or NULL. */
static const EtlRow *
entry_of(Form_pg_publication publication, Oid relid, Snapshot snapshot)
{
	const EtlRow *table = etl_row_find(RelationRelationId, relid, snapshot);
	const EtlRow *entry = NULL;
	EtlScan scan;

	check_stack_depth();
	if (table != NULL && publication->pubviaroot && ((Form_pg_class) table->form)->relispartition &&
		(entry = entry_of(publication, etl_partition_parent(relid, snapshot), snapshot)) != NULL)
		return entry;
	scan = etl_scan_begin(PublicationRelRelationId, PublicationRelPrrelidPrpubidIndexId, snapshot,
						  (EtlOidKey){Anum_pg_publication_rel_prrelid, relid},
						  (EtlOidKey){Anum_pg_publication_rel_prpubid, publication->oid});
	while (etl_scan_next(&scan) != NULL)
		entry = etl_row_of_scan(&scan);
	return entry;
}

/* Adds a column that an entry names to a set, by its number in the table or partition "relid". */
static Bitmapset *
add_column(Bitmapset *columns, const EtlRow *entry, AttrNumber column, Oid relid)
{
	const char *name = get_attname(((Form_pg_publication_rel) entry->form)->prrelid, column, true);

	return bms_add_member(columns, name != NULL ? Max(get_attnum(relid, name), 0) : 0);
}

/* Returns whether an entry's list lacks a column of the identity, or its filter reads another. */
static bool
misses_identity(const EtlRow *entry, Form_pg_class table, const Bitmapset *identity)
{
	const int2vector *list =
		(int2vector *) DatumGetPointer(etl_row_attribute(entry, Anum_pg_publication_rel_prattrs));
	const char *filter = etl_row_text(entry, "prqual");
	Bitmapset *listed = NULL;
	Bitmapset *read = NULL;
	ListCell *cell;

	if (table->relreplident == REPLICA_IDENTITY_FULL)
		return list != NULL;
	if (list != NULL)
		list = (int2vector *) PG_DETOAST_DATUM(PointerGetDatum(list));
	for (int i = 0; list != NULL && i < list->dim1; i++)
		listed = add_column(listed, entry, list->values[i], table->oid);
	foreach(cell, filter != NULL ? pull_var_clause(stringToNode(filter), 0) : NIL)
		read = add_column(read, entry, lfirst_node(Var, cell)->varattno, table->oid);
	return (list != NULL && !bms_is_subset(identity, listed)) || !bms_is_subset(read, identity);
}

/* Returns whether a publication has a table in a way that its replica identity cannot serve. */
static bool
cannot_publish(Form_pg_publication publication, Form_pg_class table, Snapshot snapshot)
{
	const Bitmapset *identity;
	const EtlRow *entry;

	if (!publication->puballtables && !lists(publication->oid, table->oid, snapshot))
		return false;
	identity = identity_columns(table, snapshot);
	if (identity == NULL && table->relreplident != REPLICA_IDENTITY_FULL)
		return true;
	entry = entry_of(publication, table->oid, snapshot);
	return entry != NULL && misses_identity(entry, table, identity);
}

/* Returns whether a table's updates or deletes are published, and so fail.  NULL is now. */
static bool
refuses_updates(Oid relid, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(RelationRelationId, relid, snapshot);
	Form_pg_class table = row != NULL ? row->form : NULL;
	Form_pg_publication publication;
	bool found = false;
	EtlScan scan;

	if (table == NULL || table->relkind != RELKIND_RELATION ||
		table->relpersistence != RELPERSISTENCE_PERMANENT)
		return false;
	scan =
		etl_scan_begin(PublicationRelationId, InvalidOid, snapshot, (EtlOidKey){0}, (EtlOidKey){0});
	while ((publication = etl_scan_next(&scan)) != NULL)
		found |= (publication->pubupdate || publication->pubdelete) &&
				 cannot_publish(publication, table, snapshot);
	return found;
}

/* Returns whether this transaction stopped the updates of a watched table that is not new. */
static bool
stops_updates(EtlPlan *plan, Oid role, Oid relid)
{
	const EtlRelation *root;
	const EtlObject *table;

	CHECK_FOR_INTERRUPTS();
	if (!refuses_updates(relid, NULL) || refuses_updates(relid, etl_plan_before(plan)) ||
		(root = etl_partition_root(etl_relation_describe(relid, NULL), NULL)) == NULL)
		return false;
	table = etl_object_describe(RelationRelationId, root->relid, NULL);
	return etl_object_can_be_watched(table) &&
		   etl_name_is_watched(plan->settings, table->subject) &&
		   etl_object_is_older(plan, role, table);
}

/* Adds a change for each table whose updates fail since a publication came to have it. */
static List *
add_stopped_tables(EtlPlan *plan, Oid role, Oid oid, List *changes)
{
	Form_pg_publication publication = etl_row_need(PublicationRelationId, oid)->form;
	List *names = NIL;
	ListCell *cell;

	if (!publication->pubupdate && !publication->pubdelete)
		return changes;
	foreach(cell, publication->puballtables
					  ? GetAllTablesPublicationRelations(false)
					  : list_concat(GetPublicationRelations(oid, PUBLICATION_PART_LEAF),
									GetAllSchemaPublicationRelations(oid, PUBLICATION_PART_LEAF)))
	{
		const EtlRelation *table = etl_relation_describe(lfirst_oid(cell), NULL);

		if (table != NULL && stops_updates(plan, role, table->relid))
			names = etl_append_text(names, table->subject);
	}
	foreach(cell, etl_sorted_set(names))
		changes =
			lappend(changes, breaking_change(psprintf("stops updates of %s", (char *) lfirst(cell)),
											 NO_IDENTITY_NOTE));
	return changes;
}

static void
classify_lost_identity(EtlPlan *plan, Oid role, Oid relid, const List *changes)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		EtlChange *change = lfirst(cell);

		if (change->kind == ETL_IDENTITY_CHANGED && stops_updates(plan, role, relid))
		{
			etl_change_set_impact(change, ETL_BREAKING);
			change->breaks_writers = true;
			change->note = NO_IDENTITY_NOTE;
		}
	}
}

/* Corrects the changes of a present subject, and returns them with what they break elsewhere. */
List *
etl_add_side_effects(EtlPlan *plan, const EtlTarget *target, const EtlVersion *head,
					 const EtlObject *object, List *changes)
{
	Oid role;

	if (changes == NIL || target->attribution.cause != ETL_CAUSE_TRANSACTION)
		return changes;
	role = target->attribution.actor->role.oid;
	if (object->kind == ETL_FUNCTION_SUBJECT)
		return add_ambiguous_calls(plan, role, head, object->oid, changes);
	if (object->kind == ETL_PUBLICATION_SUBJECT)
		return add_stopped_tables(plan, role, object->oid, changes);
	if (object->kind == ETL_TABLE_SUBJECT)
		classify_lost_identity(plan, role, object->oid, changes);
	return changes;
}
