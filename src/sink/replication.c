/* Loading the replication library, and finding out without it whether it has work to do. */
#include "postgres.h"

#include "access/xact.h"
#include "capture/notes.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "model/version.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "server/subtransaction.h"
#include "sink/replication.h"
#include "store/installation.h"
#include "store/settings.h"
#include "utils/snapmgr.h"

#define MAX_NAME_BYTES 30

typedef const EtlReplicationFunctions *(*GetFunctions)(void);

static const EtlReplicationFunctions *functions;
static bool preloaded;

/* Loads the library.  An error says what it is for, and what to do. */
static GetFunctions
open_library(void)
{
	MemoryContext memory = CurrentMemoryContext;
	void *volatile symbol = NULL;

	PG_TRY();
	{
		symbol = (void *) load_external_function("$libdir/" ETL_REPLICATION_LIBRARY,
												 "etl_replication_functions", true, NULL);
	}
	PG_CATCH();
	{
		const ErrorData *error;

		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		ereport(
			ERROR, errcode(error->sqlerrcode),
			errmsg("replication needs the library \"%s\", which cannot be loaded",
				   ETL_REPLICATION_LIBRARY),
			errdetail("%s", error->message),
			errhint(
				"Install it with the same release of etlantic. After an upgrade, restart the server."));
	}
	PG_END_TRY();
	return (GetFunctions) symbol;
}

/*
 * Returns the replication library's functions, and loads it on first use.  Raises an error that
 * names the library if it is missing or of another release.
 */
const EtlReplicationFunctions *
etl_replication(void)
{
	const EtlReplicationFunctions *found;

	if (functions != NULL)
		return functions;
	found = open_library()();

	/* A package upgrade replaces the file while this process still runs the old main library. */
	if (strcmp(found->release, ETL_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("library \"%s\" is of release %s, and the loaded etlantic is of %s",
					   ETL_REPLICATION_LIBRARY, found->release, ETL_VERSION),
				errhint("Install both from one release, and restart the server."));
	functions = found;
	return functions;
}

static void
load_library(void *argument)
{
	etl_replication();
}

/*
 * Loads the replication library, for a caller that can go on without it.  Returns NULL, or the
 * error that etl_replication() would raise.
 */
const ErrorData *
etl_replication_load_error(void)
{
	return functions != NULL ? NULL : etl_try_subtransaction(load_library, NULL);
}

/* Sets the lag of the sink's stream.  Returns false if it has no stream, or that cannot be told. */
bool
etl_sink_lag(const EtlSink *sink, EtlLag *lag)
{
	const EtlStream *stream =
		sink->replica.stream != NULL ? etl_stream_find(sink->replica.stream) : NULL;
	const EtlSubscription *subscription =
		stream != NULL ? etl_subscription_find(stream->subscription) : NULL;

	if (subscription == NULL || etl_replication_load_error() != NULL)
		return false;
	*lag = etl_replication()->stream_lag(subscription, stream);
	return true;
}

/*
 * Returns whether etlantic is in shared_preload_libraries.  Only then is it in an apply worker
 * before the first row, as excluding and renaming columns need.
 */
bool
etl_is_preloaded(void)
{
	return preloaded;
}

/*
 * Returns whether this process is the apply worker of one of our streams.  Call it in a
 * transaction.
 */
bool
etl_is_stream_worker(void)
{
	return IsLogicalWorker() && MySubscription != NULL &&
		   etl_is_stream_name(MySubscription->name) && etl_installed() &&
		   etl_stream_find(MySubscription->name) != NULL;
}

/*
 * An apply worker reads its subscription in a transaction of its own before it connects, so
 * hooks that are set at that commit see its first row.  If the library is missing, the worker
 * fails here, and its slot keeps the rows.
 */
static void
on_transaction(XactEvent event, void *argument)
{
	static bool looked;

	if (event != XACT_EVENT_PRE_COMMIT || looked || !IsLogicalWorker() || MySubscription == NULL)
		return;
	looked = true;
	if (etl_is_stream_worker())
		etl_replication()->install_apply_hooks();
}

/*
 * Has each apply worker of ours load the replication library as it starts, if this library is
 * being preloaded.
 */
void
etl_replication_init(void)
{
	preloaded = process_shared_preload_libraries_in_progress;
	if (preloaded)
		RegisterXactCallback(on_transaction, NULL);
}

/* Raises an error unless the name of a publication or subscription can be part of a slot's name. */
void
etl_require_replication_name(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

	if (length == 0 || length > MAX_NAME_BYTES || name[length] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a name must have 1 to %d lower-case letters, digits or underscores",
					   MAX_NAME_BYTES));
}

/*
 * Returns the table that has the name now, if the publication includes it; or NULL.  It takes
 * no lock.
 */
const EtlRelation *
etl_included_table(const EtlPublication *publication, const char *subject)
{
	const EtlRelation *table = etl_relation_describe(etl_relation_by_subject(subject), NULL);
	const char *unquoted = etl_subject_unquoted(subject);

	if (table == NULL || table->is_partition ||
		(table->kind != RELKIND_RELATION && table->kind != RELKIND_PARTITIONED_TABLE) ||
		!etl_any_pattern_matches(publication->include, unquoted) ||
		etl_any_pattern_matches(publication->exclude, unquoted) || etl_name_is_scratch(unquoted))
		return NULL;
	return etl_relation_is_users(table) ? table : NULL;
}

/* Returns whether any publication includes the table of this name, or has announced one. */
static bool
is_published(const char *subject)
{
	ListCell *cell;

	foreach(cell, etl_publications())
	{
		const EtlPublication *publication = lfirst(cell);

		if (etl_included_table(publication, subject) != NULL ||
			etl_was_announced(publication->name, subject))
			return true;
	}
	return false;
}

static void
collect_relation(Oid relid, void *relations)
{
	*(List **) relations = lappend_oid(*(List **) relations, relid);
}

/*
 * Returns the names that the relations' rows were published under, and those that they have
 * now; each once.
 */
static List *
names_of(const List *relations)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, relations)
	{
		const EtlRelation *table = etl_relation_describe(lfirst_oid(cell), NULL);

		names = list_concat(names, etl_published_names_of(lfirst_oid(cell)));
		if (table != NULL && table->persistence != RELPERSISTENCE_TEMP)
			names = etl_append_text(names, table->subject);
	}
	return etl_distinct(names);
}

/* Returns the published names that the transaction's notes from "first_note" on can bear on. */
static List *
published_subjects_since(int first_note)
{
	List *relations = NIL;
	List *subjects = NIL;
	EtlDependents *walk = etl_dependents_begin(collect_relation, &relations);
	int count;
	const EtlNote *notes = etl_notes(&count);
	ListCell *cell;

	/* A note that repeats the one before it is not taken, so that one counts too. */
	for (int i = Max(first_note - 1, 0); i < count; i++)
		etl_dependents_visit(walk, notes[i].class, notes[i].object, etl_note_reach(&notes[i]));
	foreach(cell, names_of(relations))
	{
		if (is_published(lfirst(cell)))
			subjects = lappend(subjects, lfirst(cell));
	}
	return subjects;
}

/* A bulk load often disables all triggers, and then truncates a partition. */
static void
keep_truncate_trigger(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableType type = ((AlterTableCmd *) lfirst(cell))->subtype;

		if (type == AT_DisableTrigAll || type == AT_EnableTrigAll)
			etl_replication()->keep_truncate_trigger_enabled(
				RangeVarGetRelid(statement->relation, NoLock, true));
	}
}

/*
 * Announces what the DDL statement that just ended did to published tables.  The transaction
 * had "first_note" notes when it began.  If that needs the replication library and it is
 * missing, the statement fails.
 */
void
etl_replicate_statement(const Node *statement, int first_note)
{
	const List *subjects;

	if (!etl_installed() || etl_publications() == NIL)
		return;
	CommandCounterIncrement();
	if (IsA(statement, AlterTableStmt))
		keep_truncate_trigger((const AlterTableStmt *) statement);
	if ((subjects = published_subjects_since(first_note)) == NIL)
		return;

	/* A CONCURRENTLY command ends without a snapshot, and changing a row that has TOAST needs one.
	 */
	PushActiveSnapshot(GetTransactionSnapshot());
	etl_replication()->announce_statement(statement, subjects);
	PopActiveSnapshot();
}

/*
 * Has the destinations of a published table hold it from this transaction on, until its gate
 * opens.  The caller holds the capture lock.
 */
void
etl_replicate_closed_gate(const char *subject)
{
	if (!etl_subject_is_uri(subject) && is_published(subject))
		etl_replication()->announce_closed_gate(subject);
}
