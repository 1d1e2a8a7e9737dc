/*
 * The transaction's hazards so far.
 *
 * Work on a table is kept as a finished hazard.  A lock is kept as a few numbers, and gets its
 * name, size and advice only when someone asks, because nearly every ALTER TABLE takes one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "hazard/log.h"
#include "hazard/sizes.h"
#include "hazard/tables.h"
#include "inspect/catalog.h"
#include "model/map.h"
#include "storage/proc.h"
#include "utils/memutils.h"

/*
 * Migration tools note their progress with a statement that changes one row of a table of their
 * own.  Up to so many such statements are no work under the locks on other tables.
 */
#define MAX_BOOKKEEPING_ROWS 100

typedef struct LoggedWork
{
	EtlHazard hazard;
	SubTransactionId subtransaction;
} LoggedWork;

/* The first lock that the transaction took on a table, of those that block its writers. */
typedef struct LoggedLock
{
	Oid table;
	EtlStatementId statement;
	LOCKMODE mode;
	bool had_timeout;
	SubTransactionId subtransaction;
	SubTransactionId rows_changed_in; /* the first subtransaction to change rows since, if any */
} LoggedLock;

/* All of it is in the transaction's memory.  The lists are oldest first. */
static List *work;
static List *locks;
static EtlIdMap *lock_of_table;
static EtlIdMap *last_names; /* of the dropped tables that have a lock */
static int nlocks_with_rows; /* so many of the first locks surely have rows_changed_in set */
static uint64 bookkeeping_rows;

/* Keeps a copy of a hazard of the statement that is ending. */
void
etl_log_work(const EtlHazard *hazard)
{
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	LoggedWork *entry = palloc(sizeof(LoggedWork));

	*entry = (LoggedWork){*hazard, GetCurrentSubTransactionId()};
	entry->hazard.subject = pstrdup(hazard->subject);
	entry->hazard.advice = pstrdup(hazard->advice);
	work = lappend(work, entry);
	MemoryContextSwitchTo(outer);
}

static LoggedLock *
lock_of(Oid table)
{
	return lock_of_table != NULL ? etl_id_map_get(lock_of_table, table) : NULL;
}

/* Notes that a statement touched a relation, if that is a table whose writers it now blocks. */
void
etl_log_lock(Oid relid, EtlStatementId statement)
{
	LOCKMODE mode;
	Oid table;
	MemoryContext outer;
	LoggedLock *lock;

	if (lock_of(relid) != NULL || !etl_table_can_have_hazards(relid) ||
		(mode = etl_blocking_lock(relid)) == NoLock || lock_of(table = etl_hazard_root(relid)))
		return;
	outer = MemoryContextSwitchTo(TopTransactionContext);
	lock = palloc(sizeof(LoggedLock));
	*lock = (LoggedLock){table, statement, mode, LockTimeout > 0, GetCurrentSubTransactionId()};
	if (lock_of_table == NULL)
		lock_of_table = etl_id_map_create();
	locks = lappend(locks, lock);
	*etl_id_map_slot(lock_of_table, table) = lock;
	MemoryContextSwitchTo(outer);
}

/* Keeps the name of a table that is about to be dropped, if it has hazards. */
void
etl_log_drop(Oid relid)
{
	MemoryContext outer;

	if (lock_of(relid) == NULL)
		return;
	outer = MemoryContextSwitchTo(TopTransactionContext);
	if (last_names == NULL)
		last_names = etl_id_map_create();
	*etl_id_map_slot(last_names, relid) =
		unconstify(char *, etl_relation_describe(relid, NULL)->subject);
	MemoryContextSwitchTo(outer);
}

/* Returns whether changing rows now could give the transaction another hazard. */
bool
etl_log_has_locks(void)
{
	return nlocks_with_rows < list_length(locks);
}

static void
mark_rows_changed(LoggedLock *lock)
{
	if (lock != NULL && lock->rows_changed_in == InvalidSubTransactionId)
		lock->rows_changed_in = GetCurrentSubTransactionId();
}

/* Notes that a statement has changed so many rows, in all, of these relations. */
void
etl_log_changed_rows(const List *relids, uint64 rows)
{
	ListCell *cell;

	Assert(rows > 0);
	if (rows > 1 || ++bookkeeping_rows > MAX_BOOKKEEPING_ROWS)
	{
		for (; nlocks_with_rows < list_length(locks); nlocks_with_rows++)
			mark_rows_changed(list_nth(locks, nlocks_with_rows));
		return;
	}
	foreach(cell, relids)
		mark_rows_changed(lock_of(etl_hazard_root(lfirst_oid(cell))));
}

/* Forgets what a subtransaction and its children did.  Their ids are the highest so far. */
void
etl_log_roll_back(SubTransactionId subtransaction)
{
	ListCell *cell;

	while (work != NIL && ((LoggedWork *) llast(work))->subtransaction >= subtransaction)
		work = list_delete_last(work);
	while (locks != NIL && ((LoggedLock *) llast(locks))->subtransaction >= subtransaction)
	{
		/* The key is there, so this allocates nothing. */
		*etl_id_map_slot(lock_of_table, ((LoggedLock *) llast(locks))->table) = NULL;
		locks = list_delete_last(locks);
	}
	nlocks_with_rows = 0;
	foreach(cell, locks)
	{
		LoggedLock *lock = lfirst(cell);

		if (lock->rows_changed_in >= subtransaction)
			lock->rows_changed_in = InvalidSubTransactionId;
	}
}

/* Forgets everything, when the transaction's memory is about to go. */
void
etl_log_forget(void)
{
	work = locks = NIL;
	lock_of_table = last_names = NULL;
	nlocks_with_rows = 0;
	bookkeeping_rows = 0;
}

/* Returns the name that a table has, or had when it was dropped; NULL if neither is known. */
static const char *
name_of(Oid table)
{
	const EtlRelation *relation = etl_relation_describe(table, NULL);

	if (relation != NULL)
		return relation->subject;
	return last_names != NULL ? etl_id_map_get(last_names, table) : NULL;
}

static List *
append_hazard(List *hazards, EtlHazard hazard)
{
	return lappend(hazards, memcpy(palloc(sizeof(EtlHazard)), &hazard, sizeof(EtlHazard)));
}

/* Appends a lock's hazards of the wanted kinds, unless its table is far below "least_bytes". */
static List *
append_hazards_of_lock(List *hazards, const LoggedLock *lock, uint64 kinds, int64 least_bytes)
{
	EtlHazard hazard = {.statement = lock->statement, .table = lock->table};
	LOCKMODE now;

	if (lock->had_timeout)
		kinds &= ~ETL_WORD_BIT(ETL_LOCK_WITHOUT_TIMEOUT);
	if (lock->rows_changed_in == InvalidSubTransactionId)
		kinds &= ~ETL_WORD_BIT(ETL_WORK_UNDER_LOCK);
	if (kinds >> ETL_WORK_UNDER_LOCK == 0 || etl_table_is_far_below(lock->table, least_bytes) ||
		(hazard.subject = name_of(lock->table)) == NULL)
		return hazards;
	now = etl_blocking_lock(lock->table);
	hazard.lock = Max(lock->mode, now);
	hazard.bytes = etl_table_bytes(lock->table);
	for (hazard.kind = ETL_WORK_UNDER_LOCK; hazard.kind <= ETL_LOCK_WITHOUT_TIMEOUT; hazard.kind++)
	{
		hazard.advice = etl_general_advice(hazard.kind);
		if (kinds & ETL_WORD_BIT(hazard.kind))
			hazards = append_hazard(hazards, hazard);
	}
	return hazards;
}

static int
compare_hazards(const ListCell *a, const ListCell *b)
{
	const EtlHazard *first = lfirst(a);
	const EtlHazard *second = lfirst(b);

	if (first->statement.number != second->statement.number)
		return first->statement.number - second->statement.number;
	if (first->kind != second->kind)
		return (int) first->kind - (int) second->kind;
	return strcmp(first->subject, second->subject);
}

/*
 * Returns the hazards of the transaction's finished statements, in the order of those.  "kinds" is
 * a mask of the wanted ones.  Those of tables below "least_bytes" may be left out.
 */
List *
etl_hazards(uint64 kinds, int64 least_bytes)
{
	List *hazards = NIL;
	ListCell *cell;

	kinds &= ETL_WORD_BIT(etl_hazard_kinds.nwords) - 1;
	foreach(cell, work)
	{
		EtlHazard hazard = ((LoggedWork *) lfirst(cell))->hazard;
		const char *name = name_of(hazard.table);

		if (name != NULL)
			hazard.subject = name;
		if (kinds & ETL_WORD_BIT(hazard.kind))
			hazards = append_hazard(hazards, hazard);
	}
	foreach(cell, locks)
		hazards = append_hazards_of_lock(hazards, lfirst(cell), kinds, least_bytes);
	list_sort(hazards, compare_hazards);
	return hazards;
}
