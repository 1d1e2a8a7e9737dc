/*
 * Following DDL statements through the object-access hook.
 *
 * The server calls that hook when it has changed a catalog row and before it does the work that
 * follows from it.  At that moment the system caches still have the old row, and SnapshotSelf sees
 * the new one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "hazard/changed_rows.h"
#include "hazard/foresee.h"
#include "hazard/log.h"
#include "hazard/omitted_rows.h"
#include "inspect/dependents.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

static object_access_hook_type previous_hook;

/* The statements that have started and not ended, outermost first, in the transaction's memory. */
static List *open_statements;
static int nstatements;

/* Keeps an object until the statement ends, when the catalogs tell which table it belongs to. */
static void
touch(EtlStatementWork *statement, Oid class, Oid object)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*address, class, object);
	statement->touched = lappend(statement->touched, address);
}

static EtlScan
scan_new_row(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	return etl_scan_begin(catalog, index, SnapshotSelf, (EtlOidKey){column, value}, (EtlOidKey){0});
}

static void
on_new_index(EtlStatementWork *statement, Oid index)
{
	EtlScan scan =
		scan_new_row(IndexRelationId, IndexRelidIndexId, Anum_pg_index_indexrelid, index);
	Form_pg_index row;
	Oid relid = InvalidOid;
	EtlTableWork *table;

	while ((row = etl_scan_next(&scan)) != NULL)
		relid = row->indrelid;
	if ((table = etl_table_work(statement, relid)) == NULL)
		return;
	table->indexes = lappend_oid(table->indexes, index);
	etl_foresee_index_build(statement, table);
}

/* Notes that the default partition of a table, if there is one, may be checked for misplaced rows.
 */
static void
note_default_partition(EtlStatementWork *statement, Oid parent)
{
	Oid partition = get_default_partition_oid(parent);
	ListCell *cell;

	if (!OidIsValid(partition))
		return;
	foreach(cell, find_all_inheritors(partition, NoLock, NULL))
	{
		EtlTableWork *table = etl_table_work(statement, lfirst_oid(cell));

		if (table != NULL)
			table->is_default_partition = true;
	}
}

/* The relation cache has a new relation before the catalogs show it. */
static void
on_new_relation(EtlStatementWork *statement, Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);
	const CreateStmt *create = (const CreateStmt *) statement->tree;
	EtlTableWork *table;
	Oid rewritten;
	bool needs_build;

	if (relation == NULL)
		return;
	rewritten = relation->rd_rel->relrewrite;

	/* An index that outlives a change of type is created anew on its old storage. */
	needs_build =
		relation->rd_rel->relkind == RELKIND_INDEX && RelationGetNumberOfBlocks(relation) == 0;
	RelationClose(relation);

	if (needs_build)
		on_new_index(statement, relid);
	else if (OidIsValid(rewritten) && (table = etl_table_work(statement, rewritten)) != NULL)
		etl_foresee_rewrite(statement, table);
	else if (IsA(create, CreateStmt) && create->partbound != NULL)
		note_default_partition(statement,
							   RangeVarGetRelid(linitial(create->inhRelations), NoLock, true));
}

static void
on_not_null(EtlStatementWork *statement, EtlTableWork *table, AttrNumber column)
{
	if (list_member_int(table->not_null_columns, column))
		return;

	/* A new column's default spares the scan only if NOT NULL is part of its definition. */
	if (list_member_int(table->added_columns, column))
	{
		const char *name = get_attname(table->relid, column, true);

		if (name == NULL || !etl_has_subcommand(statement, AT_SetNotNull, name))
			return;
	}
	table->not_null_columns = lappend_int(table->not_null_columns, column);
	etl_foresee_not_null_scan(statement, table, column);
}

static bool
was_not_null(Oid relid, AttrNumber column)
{
	HeapTuple tuple = SearchSysCacheAttNum(relid, column);
	bool result = !HeapTupleIsValid(tuple) || ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
}

static void
on_altered_column(EtlStatementWork *statement, EtlTableWork *table, AttrNumber column)
{
	EtlScan scan;
	Form_pg_attribute row;
	bool is_not_null = false;

	if (ETL_NOT_NULL_IS_A_CONSTRAINT || was_not_null(table->relid, column))
		return;
	scan = etl_scan_attributes(table->relid, SnapshotSelf);
	while ((row = etl_scan_next(&scan)) != NULL)
		is_not_null |= row->attnum == column && row->attnotnull;
	if (is_not_null)
		on_not_null(statement, table, column);
}

static bool
was_valid(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	bool result = !HeapTupleIsValid(tuple) || ((Form_pg_constraint) GETSTRUCT(tuple))->convalidated;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return result;
}

static void
on_constraint(EtlStatementWork *statement, Oid constraint, bool is_new)
{
	EtlScan scan;
	Form_pg_constraint row;
	EtlTableWork *table = NULL;
	AttrNumber column = InvalidAttrNumber;
	char type = '\0';

	if (!is_new && was_valid(constraint))
		return;
	scan = scan_new_row(ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid,
						constraint);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		type = row->contype;
		if (type == CONSTRAINT_FOREIGN)
			touch(statement, RelationRelationId, row->confrelid);
		if (!row->convalidated || (table = etl_table_work(statement, row->conrelid)) == NULL)
			continue;
		if (type == ETL_CONSTRAINT_NOT_NULL)
			column = *(int16 *) ARR_DATA_PTR(
				DatumGetArrayTypeP(etl_scan_datum(&scan, Anum_pg_constraint_conkey)));
	}
	if (table == NULL)
		return;
	if (!is_new)
		table->validated_constraints = lappend_oid(table->validated_constraints, constraint);
	else if (type == ETL_CONSTRAINT_NOT_NULL)
		on_not_null(statement, table, column);
	else if (type == CONSTRAINT_CHECK || type == CONSTRAINT_FOREIGN)
		table->new_constraints = lappend_oid(table->new_constraints, constraint);
	if (type == CONSTRAINT_FOREIGN)
		etl_count_index_scans(table);
	if (type == CONSTRAINT_CHECK || type == CONSTRAINT_FOREIGN)
		etl_foresee_constraint_scan(statement, table, type);
}

/* The hook is also told when a partition is detached, and the caches then still show it as one. */
static void
on_new_parent(EtlStatementWork *statement, Oid child, Oid parent)
{
	ListCell *cell;

	if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE || get_rel_relispartition(child))
		return;
	foreach(cell, find_all_inheritors(child, NoLock, NULL))
	{
		EtlTableWork *table = etl_table_work(statement, lfirst_oid(cell));

		if (table != NULL)
			table->is_attached = true;
	}
	note_default_partition(statement, parent);
}

static void
on_relation(EtlStatementWork *statement, Oid relid, AttrNumber column, bool is_new)
{
	EtlTableWork *table;

	if (is_new && column == 0)
		on_new_relation(statement, relid);
	else if ((table = etl_table_work(statement, relid)) == NULL || column <= 0)
		return;
	else if (is_new)
		table->added_columns = lappend_int(table->added_columns, column);
	else
		on_altered_column(statement, table, column);
}

static void
log_lock_of(const EtlStatementWork *statement, Oid class, Oid object)
{
	ObjectAddress whole = {class, object};

	if (class != RelationRelationId || get_rel_relkind(object) == RELKIND_INDEX)
		whole = etl_whole_of(class, object);
	if (whole.classId == RelationRelationId)
		etl_log_lock(whole.objectId, statement->id);
}

static void
observe(EtlStatementWork *statement, ObjectAccessType access, Oid class, Oid object, int column,
		const void *argument)
{
	bool is_new = access == OAT_POST_CREATE;

	if (class == InheritsRelationId && access == OAT_POST_ALTER)
	{
		Oid parent = ((const ObjectAccessPostAlter *) argument)->auxiliary_id;

		touch(statement, RelationRelationId, parent);
		touch(statement, RelationRelationId, object);
		on_new_parent(statement, object, parent);
	}
	else if (class != RelationRelationId && !etl_class_holds_parts(class))
		return;
	else if (access == OAT_DROP)
	{
		log_lock_of(statement, class, object);
		if (class == RelationRelationId && column == 0)
			etl_log_drop(object);
	}
	else
	{
		/* For a default, the hook is given the relation. */
		touch(statement, class == AttrDefaultRelationId ? RelationRelationId : class, object);
		if (class == RelationRelationId)
			on_relation(statement, object, (AttrNumber) column, is_new);
		else if (class == ConstraintRelationId)
			on_constraint(statement, object, is_new);
	}
}

/* VACUUM FULL and CLUSTER fire no event trigger, so they are never an open statement. */
static bool
is_maintenance(const Node *tree)
{
	return IsA(tree, ReindexStmt) || IsA(tree, RefreshMatViewStmt);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	EtlStatementWork *statement;
	MemoryContext outer;

	if (previous_hook != NULL)
		previous_hook(access, class, object, column, argument);
	if (access == OAT_TRUNCATE && etl_rows_are_omitted)
		etl_note_deletion(object);
	if (open_statements == NIL || proc_exit_inprogress ||
		(access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP))
		return;
	statement = llast(open_statements);
	if (is_maintenance(statement->tree))
		return;
	outer = MemoryContextSwitchTo(statement->memory);
	observe(statement, access, class, object, column, argument);
	MemoryContextSwitchTo(outer);
}

static void
note_user_of_domain(Oid relid, void *statement)
{
	EtlTableWork *table = etl_table_work(statement, relid);

	if (table == NULL)
		return;
	table->uses_altered_domain = true;
	touch(statement, RelationRelationId, relid);
}

/* ALTER DOMAIN checks the tables that use the domain, and tells no hook of them. */
static void
note_users_of_domain(EtlStatementWork *statement, const AlterDomainStmt *alter)
{
	Oid domain = LookupTypeNameOid(NULL, makeTypeNameFromNameList(alter->typeName), true);

	if (OidIsValid(domain))
		etl_dependents_visit(etl_dependents_begin(note_user_of_domain, statement), TypeRelationId,
							 domain, ETL_REACH_CONTENTS);
}

/* Starts to follow a DDL statement.  The parse tree must last until the statement ends. */
void
etl_hazards_statement_begin(const Node *tree)
{
	MemoryContext memory =
		AllocSetContextCreate(CurTransactionContext, "etlantic statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	EtlStatementWork *statement = MemoryContextAlloc(memory, sizeof(EtlStatementWork));

	*statement = (EtlStatementWork){tree,
									{++nstatements, CreateCommandTag(unconstify(Node *, tree))},
									GetCurrentSubTransactionId(),
									memory};
	open_statements = lappend(open_statements, statement);
	etl_count_changed_rows = false;

	MemoryContextSwitchTo(memory);
	if (IsA(tree, AlterDomainStmt))
		note_users_of_domain(statement, (const AlterDomainStmt *) tree);
	etl_foresee_from_tree(statement);
	MemoryContextSwitchTo(outer);
}

/* Returns the table that a statement names and may have locked without telling the hook, or NULL.
 */
static const RangeVar *
named_table(const Node *tree)
{
	if (IsA(tree, AlterTableStmt))
		return ((const AlterTableStmt *) tree)->relation;
	if (IsA(tree, IndexStmt))
		return ((const IndexStmt *) tree)->relation;
	return NULL;
}

/*
 * Ends the statement that has this parse tree, and keeps its hazards.  A CONCURRENTLY command has
 * committed since it began, and has none.
 */
void
etl_hazards_statement_end(const Node *tree)
{
	EtlStatementWork *statement = open_statements != NIL ? llast(open_statements) : NULL;
	MemoryContext outer;
	ListCell *cell;

	if (statement == NULL || statement->tree != tree)
		return;
	outer = MemoryContextSwitchTo(statement->memory);
	foreach(cell, statement->touched)
	{
		const ObjectAddress *address = lfirst(cell);

		log_lock_of(statement, address->classId, address->objectId);
	}
	if (statement->tables == NIL && named_table(tree) != NULL)
		etl_log_lock(RangeVarGetRelid(named_table(tree), NoLock, true), statement->id);
	foreach(cell, etl_finished_hazards(statement))
		etl_log_work(lfirst(cell));
	MemoryContextSwitchTo(outer);

	open_statements = list_delete_last(open_statements);
	etl_count_changed_rows = open_statements == NIL;
	MemoryContextDelete(statement->memory);
}

static void
on_transaction(XactEvent event, void *argument)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_PREPARE && event != XACT_EVENT_ABORT)
		return;
	open_statements = NIL;
	nstatements = 0;
	etl_count_changed_rows = false;
	etl_log_forget();
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (open_statements != NIL &&
		   ((EtlStatementWork *) llast(open_statements))->subtransaction >= id)
		open_statements = list_delete_last(open_statements);
	etl_count_changed_rows = open_statements == NIL;
	etl_log_roll_back(id);
}

/*
 * Installs the hooks.  Call it after etl_notes_init(), so that a change has its note by the time
 * etl_coming_work_hook hears of it.
 */
void
etl_hazards_init(void)
{
	previous_hook = object_access_hook;
	object_access_hook = on_object_access;
	etl_changed_rows_init();
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
