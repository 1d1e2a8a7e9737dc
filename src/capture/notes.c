/* The object-access hook, and the notes that it takes. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "capture/notes.h"
#include "capture/values.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "inspect/catalog.h"
#include "inspect/dependents.h"
#include "capture/rows.h"
#include "inspect/subject_kind.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "storage/ipc.h"
#include "store/installation.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

typedef struct OpenStatement
{
	EtlStatement statement;
	SubTransactionId subtransaction;
	TimestampTz started;
	int first_note;
} OpenStatement;

static object_access_hook_type previous_hook;

/* Holds the next three, and is reset when they are no longer needed. */
static MemoryContext memory;
static List *open_statements;
static EtlNote *notes;
static int nnotes;
static int capacity;

/* How many of the notes a baseline has covered, unless its subtransaction is rolled back. */
static int nforgotten;
static SubTransactionId forgotten_in;

static int64 pages_left = ETL_MAX_SEARCHED_PAGES;

static const EtlStatement *
current_statement(void)
{
	return open_statements != NIL ? &((OpenStatement *) llast(open_statements))->statement : NULL;
}

/* Makes a copy of the statement the current one, whose facts the next notes get. */
void
etl_statement_begin(const EtlStatement *statement)
{
	MemoryContext outer = MemoryContextSwitchTo(memory);
	OpenStatement *open = palloc(sizeof(OpenStatement));
	ListCell *cell;

	*open = (OpenStatement){*statement, GetCurrentSubTransactionId(),
							GetCurrentStatementStartTimestamp(), nnotes};
	open->statement.rewritten_columns = NIL;
	foreach(cell, statement->rewritten_columns)
		open->statement.rewritten_columns =
			lappend(open->statement.rewritten_columns, pstrdup(lfirst(cell)));
	open_statements = lappend(open_statements, open);
	MemoryContextSwitchTo(outer);
}

static void
pop_statement(void)
{
	pfree(llast(open_statements));
	open_statements = list_delete_last(open_statements);
}

/* Ends the statement that has this parse tree.  Returns how many notes there were when it began. */
int
etl_statement_end(const void *tree)
{
	int first_note;

	if (open_statements == NIL || current_statement()->tree != tree)
		return 0;
	first_note = ((OpenStatement *) llast(open_statements))->first_note;
	pop_statement();
	return Max(first_note - nforgotten, 0);
}

static bool
repeats_last(const EtlNote *note)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): add_note() zeroes the padding */
	return nnotes > nforgotten && memcmp(&notes[nnotes - 1], note, sizeof(EtlNote)) == 0;
}

/* Adds a note with these facts and those of the current statement, unless it repeats the last. */
static void
add_note(const EtlNote *facts)
{
	const EtlStatement *statement = current_statement();
	EtlNote note;

	memset(&note, 0, sizeof(note));
	note.class = facts->class;
	note.object = facts->object;
	note.role = statement != NULL ? statement->role : GetUserId();
	note.subtransaction = GetCurrentSubTransactionId();
	note.gain = facts->gain;
	note.rewritten = facts->rewritten;
	note.refusable = statement != NULL && !statement->concurrent && !IsLogicalWorker();
	note.renames = statement != NULL && statement->renames;
	note.adds_columns = statement != NULL && statement->adds_columns;
	note.changes_columns = facts->changes_columns;
	note.alone = facts->alone;
	note.created = facts->created;
	note.dropped = facts->dropped;
	note.with_scratch = facts->dropped && statement != NULL && statement->drops_scratch;
	note.had_rows = facts->had_rows;
	note.from_scratch = facts->from_scratch;
	note.refilled = facts->refilled;
	note.loses_values = facts->loses_values;
	note.detached = facts->detached;
	note.tied_to_extension = facts->tied_to_extension;
	if (!OidIsValid(note.object) || repeats_last(&note))
		return;
	if (nnotes == capacity)
	{
		Size size = sizeof(EtlNote) * Max(capacity * 2, 16);

		notes = capacity > 0 ? repalloc(notes, size) : MemoryContextAlloc(memory, size);
		capacity = Max(capacity * 2, 16);
	}
	memcpy(&notes[nnotes++], &note, sizeof(note));
}

/* Notes a relation that a statement changed without telling the object-access hook. */
void
etl_note_relation(Oid relid)
{
	add_note(&(EtlNote){RelationRelationId, relid});
}

/* Notes a change that cannot alter the shape of what depends on the object, such as a GRANT. */
void
etl_note_object(Oid class, Oid object)
{
	add_note(&(EtlNote){class, object, .alone = true});
}

/* Notes a GRANT on a relation that names no column. */
void
etl_note_grant(Oid relid)
{
	add_note(&(EtlNote){RelationRelationId, relid, .gain = ETL_GAINED_PRIVILEGE, .alone = true});
}

/* Notes that a relation, or a column of it if one is given, is about to lose a scratch name. */
void
etl_note_rename_from_scratch(Oid relid, AttrNumber column)
{
	add_note(&(EtlNote){RelationRelationId, relid, .alone = true, .from_scratch = true,
						.refilled = column});
}

/* Returns whether this transaction called etl_note_rename_from_scratch() with these arguments. */
bool
etl_came_from_scratch(Oid relid, AttrNumber column)
{
	for (int i = nforgotten; i < nnotes; i++)
	{
		if (notes[i].from_scratch && notes[i].object == relid && notes[i].refilled == column)
			return true;
	}
	return false;
}

/* Returns whether this transaction dropped anything, watched or not, that may have held values. */
bool
etl_transaction_loses_values(void)
{
	for (int i = nforgotten; i < nnotes; i++)
	{
		if (notes[i].loses_values)
			return true;
	}
	return false;
}

/* Notes an object that is now dropped with an extension, which may be a temporary one. */
void
etl_note_tie_to_extension(Oid class, Oid object)
{
	add_note(&(EtlNote){class, object, .tied_to_extension = true});
}

/* Raises an error if a statement that did not name the extension cascades to one of our tables. */
static void
guard_history(Oid relid)
{
	const EtlStatement *statement = current_statement();

	if (statement != NULL && statement->guards_history &&
		list_member_oid(etl_store_tables(), relid))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("this statement would drop etlantic's schema history"),
				errdetail("It cascades to table " ETL_SCHEMA ".%s.", get_rel_name(relid)),
				errhint("To discard the history, use DROP EXTENSION etlantic."));
}

/*
 * Rewriting a table drops the copy that it was built in.  VACUUM FULL of a catalog must not
 * count as a drop: it would wait for the capture lock, whose holder may need that catalog.
 */
static bool
could_be_subject(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class row;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	row = (Form_pg_class) GETSTRUCT(tuple);
	result = (etl_relation_kind_has_shape(row->relkind) || row->relkind == RELKIND_SEQUENCE) &&
			 !OidIsValid(row->relrewrite);
	ReleaseSysCache(tuple);
	return result;
}

/*
 * Notes a relation that is about to go, while its storage can still be read.  Partitions go before
 * their parents, so each tells its ancestors of its rows.
 */
static void
note_dropped_relation(Oid relid)
{
	bool dropped = could_be_subject(relid);
	bool had_rows = dropped && (current_statement() == NULL || etl_relation_may_have_rows(relid));
	char kind = get_rel_relkind(relid);
	bool loses_values = kind == RELKIND_SEQUENCE ? etl_sequence_was_used(relid)
												 : had_rows && kind == RELKIND_RELATION;
	ListCell *cell;

	if (had_rows && get_rel_relispartition(relid))
	{
		foreach(cell, get_partition_ancestors(relid))
			add_note(
				&(EtlNote){RelationRelationId, lfirst_oid(cell), .alone = true, .had_rows = true});
	}
	add_note(&(EtlNote){RelationRelationId, relid, .dropped = dropped, .had_rows = had_rows,
						.loses_values = loses_values});
}

/* ALTER TABLE ONLY ... DROP COLUMN makes the children's column local, and tells no hook of that. */
static void
note_children(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		return;
	foreach(cell, find_inheritance_children(relid, NoLock))
		etl_note_object(RelationRelationId, lfirst_oid(cell));
}

/* Notes the object that goes, or that loses a part.  Only now do the catalogs say whose that is. */
static void
on_drop(Oid class, Oid object, int column)
{
	ObjectAddress whole = etl_whole_of(class, object);
	bool goes_whole = whole.classId == class && whole.objectId == object && column == 0;

	if (class == RelationRelationId)
		guard_history(object);
	if (whole.classId == RelationRelationId)
	{
		if (get_rel_persistence(whole.objectId) == RELPERSISTENCE_TEMP)
			return;
		etl_note_object(RelationRelationId, etl_table_owning(whole.objectId));
		if (column > 0)
			note_children(whole.objectId);
		if (goes_whole)
			note_dropped_relation(object);
		else
			add_note(&(EtlNote){whole.classId, whole.objectId, .changes_columns = column > 0,
								.loses_values =
									column > 0 && etl_column_may_hold_values(
													  object, (AttrNumber) column, &pages_left)});
	}
	else if (!goes_whole)
		add_note(
			&(EtlNote){whole.classId, whole.objectId, .alone = whole.classId != TypeRelationId});
	else if (etl_object_can_be_watched(etl_object_describe(class, object, NULL)))
		add_note(&(EtlNote){class, object, .alone = true, .dropped = true});
}

/* Asks the relation cache, which has a new relation before the catalogs show it. */
static bool
is_temporary(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);
	bool temporary = relation != NULL && RelationUsesLocalBuffers(relation);

	if (relation != NULL)
		RelationClose(relation);
	return temporary;
}

/* Returns whether this session has ever made a temporary object. */
bool
etl_session_has_temporary_schema(void)
{
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	return OidIsValid(schema);
}

/*
 * The new rows are not visible yet.  For a default, the hook is given the relation.  Every table
 * brings types along, and a temporary one a schema, so those two are left to the end trigger.
 */
static void
on_create(Oid class, Oid object, int column)
{
	const EtlStatement *statement = current_statement();
	EtlGain gain = column > 0 && statement != NULL && statement->adds_columns ? ETL_GAINED_COLUMN
																			  : ETL_NO_MERE_GAIN;

	if ((class == RelationRelationId || class == AttrDefaultRelationId) && is_temporary(object))
		return;
	if (class == RelationRelationId)
		add_note(&(EtlNote){class, object, .gain = gain, .changes_columns = column > 0,
							.created = column == 0});
	else if (class == AttrDefaultRelationId)
		add_note(&(EtlNote){RelationRelationId, object, .gain = gain});
	else if (etl_class_holds_parts(class))
		add_note(&(EtlNote){class, object});
	else if (class != TypeRelationId && class != NamespaceRelationId &&
			 etl_class_holds_subjects(class))
		etl_note_object(class, object);
}

/* Returns the column if the statement replaces its values with USING, and else 0. */
static AttrNumber
rewritten_column(const EtlStatement *statement, Oid relid, int column)
{
	ListCell *cell;

	if (statement == NULL || column <= 0)
		return InvalidAttrNumber;
	foreach(cell, statement->rewritten_columns)
	{
		if (get_attnum(relid, lfirst(cell)) == column)
			return (AttrNumber) column;
	}
	return InvalidAttrNumber;
}

static void
on_alter(Oid class, Oid object, int column)
{
	const EtlStatement *statement = current_statement();

	if (class == RelationRelationId)
		add_note(
			&(EtlNote){class, object, .rewritten = rewritten_column(statement, object, column)});
	else if (class == InheritsRelationId)
		add_note(
			&(EtlNote){RelationRelationId, object, .detached = get_rel_relispartition(object)});
	else if (class == IndexRelationId || class == ForeignTableRelationId)
		etl_note_relation(object);
	else if (class == TypeRelationId || etl_class_holds_parts(class) ||
			 (statement != NULL && statement->renames))
		add_note(&(EtlNote){class, object});
	else if (etl_class_holds_subjects(class))
		etl_note_object(class, object);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	if (previous_hook != NULL)
		previous_hook(access, class, object, column, argument);

	/* An exiting backend cannot recover from an error, and pg_upgrade restores no rows by SQL. */
	if (proc_exit_inprogress || IsBinaryUpgrade)
		return;
	if (access == OAT_POST_CREATE)
		on_create(class, object, column);
	else if (access == OAT_POST_ALTER)
		on_alter(class, object, column);
	else if (access == OAT_DROP)
		on_drop(class, object, column);
}

/*
 * Forgets the notes and statements of a subtransaction that is rolled back.  Ids rise, so all
 * that it and its children did is at the end.
 */
static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (nnotes > 0 && notes[nnotes - 1].subtransaction >= id)
		nnotes--;
	if (forgotten_in >= id)
		nforgotten = 0;
	while (open_statements != NIL &&
		   ((OpenStatement *) llast(open_statements))->subtransaction >= id)
		pop_statement();
}

/* Returns this transaction's notes, oldest first, and sets their count. */
const EtlNote *
etl_notes(int *count)
{
	*count = nnotes - nforgotten;
	return *count > 0 ? notes + nforgotten : NULL;
}

/* Hides the notes so far, which a baseline has covered.  They return if it is rolled back. */
void
etl_notes_forget(void)
{
	nforgotten = nnotes;
	forgotten_in = GetCurrentSubTransactionId();
}

/* Discards the notes.  Those of a CONCURRENTLY command outlive the commits that it makes itself. */
void
etl_notes_end_transaction(bool committed)
{
	const OpenStatement *open = open_statements != NIL ? linitial(open_statements) : NULL;

	if (committed && open != NULL && open->statement.concurrent &&
		open->started == GetCurrentStatementStartTimestamp())
	{
		for (int i = 0; i < nnotes; i++)
		{
			notes[i].subtransaction = TopSubTransactionId;
			notes[i].rewritten = InvalidAttrNumber;
			notes[i].refusable = false;
		}
		return;
	}
	MemoryContextReset(memory);
	open_statements = NIL;
	notes = NULL;
	nnotes = nforgotten = capacity = 0;
	pages_left = ETL_MAX_SEARCHED_PAGES;
}

/* Installs the object-access hook. */
void
etl_notes_init(void)
{
	memory = AllocSetContextCreate(TopMemoryContext, "etlantic notes", ALLOCSET_DEFAULT_SIZES);
	previous_hook = object_access_hook;
	object_access_hook = on_object_access;
	RegisterSubXactCallback(on_subtransaction, NULL);
}
