/*
 * Copying tables as of the snapshot at which a new slot starts.
 *
 * Each table commits on its own, and belongs to the new stream from then on.
 * So after a crash the finished ones go live, and only the others are copied again.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "sink/follow.h"
#include "sink/local_writes.h"
#include "sink/naming.h"
#include "sink/own_names.h"
#include "sink/resync.h"
#include "sink/source.h"
#include "sink_replication/fit.h"
#include "sink_replication/reconcile.h"
#include "sink_replication/remote.h"
#include "sink_replication/replica.h"
#include "store/installation.h"
#include "store/unverified_sinks.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* A long copy is not thrown away for one long reader. */
#define SWAP_ATTEMPTS 30

/* One backfill, and how far it has got with its current table. */
typedef struct Backfill
{
	const EtlSubscription *subscription;
	EtlStream *stream;

	/* Of the current table. */
	const char *name;
	const EtlAnnouncement *announcement;
	const char *rows_sql; /* what to select them from */
	bool is_partitioned;
	int64 expected_rows;
	bool prepared;
	bool source_failed;
	const char *failure;
} Backfill;

/* Returns the key of the subscription's ETL_LOCK_BACKFILL. */
uint32
etl_backfill_lock_key(const EtlSubscription *subscription)
{
	return hash_bytes((const unsigned char *) subscription->name, (int) strlen(subscription->name));
}

/*
 * Stores the backfill's stream.  The row comes first, so that the slot is not taken for an
 * orphan.
 */
static void
store_stream(void *argument)
{
	Backfill *backfill = argument;

	/* Otherwise each sync until the update would make a slot, and then fail to store a sink. */
	etl_require_current_version();
	etl_lock_streams(backfill->subscription->publication);
	if (etl_subscription_find(backfill->subscription->name) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("the subscription was removed"));
	etl_stream_store(backfill->stream);
}

/*
 * Creates the stream's slot, and leaves the connection in a transaction with the snapshot at
 * which the slot starts.
 */
static void
create_slot(void *argument)
{
	const Backfill *backfill = argument;

	etl_remote_query(0, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ");
	etl_remote_query(4, psprintf("CREATE_REPLICATION_SLOT %s LOGICAL pgoutput (SNAPSHOT 'use')",
								 backfill->stream->name));
	etl_remote_query(1, "SELECT etlantic.guard_slots()");
	etl_remote_query(0, "SET LOCAL lock_timeout = '2s'; SAVEPOINT unlocked");
}

/*
 * Locks the table at the source, and reads its announcement.  DDL since the snapshot can make a
 * table look empty to it, or unlike its announcement.  Such a table waits for the next
 * backfill, as does one that is busy or that the connection's role may not read.
 */
static void
lock_unchanged(Backfill *backfill, const char *subject)
{
	const char *table = etl_table_sql(subject);
	const List *row;
	List *rows;

	etl_remote_query(0, "ROLLBACK TO unlocked");
	if (etl_remote_try(psprintf("LOCK TABLE %s IN ACCESS SHARE MODE", table), 0, NULL) != NULL)
		return;
	rows = etl_remote_query(3, psprintf("SELECT * FROM etlantic.unchanged_table('%s', %s)",
										backfill->subscription->publication,
										quote_literal_cstr(subject)));
	if (rows == NIL)
		return;
	row = linitial(rows);
	backfill->is_partitioned = etl_same_text(lthird(row), "t");
	backfill->rows_sql = backfill->is_partitioned ? table : psprintf("ONLY %s", table);
	backfill->failure =
		etl_remote_try(psprintf("SELECT FROM %s LIMIT 0", backfill->rows_sql), 0, NULL);
	if (backfill->failure != NULL)
		return;
	backfill->announcement = etl_announcement_parse(linitial(row));
	backfill->expected_rows = pg_strtoint64(lsecond(row));
}

static void
look_at_source(void *argument)
{
	Backfill *backfill = argument;
	const EtlSink *sink = etl_sink_find(backfill->name);

	if (sink == NULL)
		return;
	backfill->source_failed = true;
	lock_unchanged(backfill, sink->subject);
	backfill->source_failed = false;
}

/* Locks the sink, and returns it if it still waits for this subscription's backfill; or NULL. */
static EtlSink *
lock_sink_to_backfill(const Backfill *backfill)
{
	EtlSink *sink;

	etl_sink_lock(backfill->name);
	sink = etl_sink_find(backfill->name);
	return sink != NULL &&
				   etl_same_text(sink->replica.subscription, backfill->subscription->name) &&
				   sink->replica.phase == ETL_REPLICA_AWAITS_BACKFILL
			   ? sink
			   : NULL;
}

static void
create_table(const Backfill *backfill, EtlSink *sink, const EtlStep *step)
{
	EtlSavedRole saved_role =
		etl_switch_role(etl_connection_subscription(backfill->subscription)->owner, &sink->options);
	const char *schema = linitial(etl_subject_parts(sink->name));

	if (sink->shadow != NULL)
		etl_drop_table(sink->shadow);
	sink->shadow = NULL;
	sink->kept = NIL;
	if (!OidIsValid(get_namespace_oid(schema, true)))
		etl_execute(list_make1(psprintf("CREATE SCHEMA %s", quote_identifier(schema))));
	etl_execute(etl_sink_create_ddl(sink, step).statements);
	sink->options = step->options;
	sink->replica.schema = backfill->announcement->schema;
	etl_restore_role(saved_role);
}

/* Raises the problem as an error, unless it is NULL. */
static void
raise_problem(const char *problem)
{
	if (problem != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", problem));
}

/* Whoever has a table of the right name waiting must not get the apply worker's rights by that. */
static void
require_trusted_owner(const EtlSink *sink, const EtlRelation *table)
{
	bool resynced_by_superuser = sink->resync != 0 && superuser_arg(sink->requester.role.oid);

	if (!ETL_APPLIES_ROWS_AS_TABLE_OWNER && !superuser_arg(table->owner) && !resynced_by_superuser)
		raise_problem(
			psprintf("this server would run the triggers of the table's owner, \"%s\", as a "
					 "superuser; if that role is trusted, have a superuser resync the sink",
					 GetUserNameFromId(table->owner, false)));
}

/*
 * Pauses a resync that nobody asked for, if it would lose what only the sink holds, and returns
 * whether it did.  The source may have changed again since the resync became due.
 */
static bool
pause_before_loss(const Backfill *backfill, EtlSink *sink, const EtlStep *step)
{
	EtlProposal *proposal = sink->resync != 0 ? etl_proposal_find(sink->resync) : NULL;
	const char *loss;

	if (proposal == NULL || proposal->decider.name != NULL)
		return false;
	loss = etl_resync_loss(sink, step);
	if (loss == NULL && backfill->is_partitioned &&
		step->announced->number > proposal->to_version + 1 &&
		sink->options.on_partition_drop != ETL_ON_DROP_FOLLOW)
		loss = "the rows of any partition that the source has dropped since";
	if (loss != NULL)
		etl_replica_require_resync(sink, proposal,
								   psprintf(ETL_REASON_LOSS, proposal->reason, loss), false);
	return loss != NULL;
}

/*
 * Makes the table or shadow table that the rows are copied into.  This commits before the copy,
 * so that new enum labels can be used, and progress can be seen.
 */
static void
prepare_table(void *argument)
{
	Backfill *backfill = argument;
	EtlSink *sink = lock_sink_to_backfill(backfill);
	const EtlRelation *table;
	const EtlStep *step;
	bool exists;

	if (sink == NULL)
		return;
	step = etl_replica_step(sink, backfill->announcement);
	raise_problem(etl_key_problem(step));
	if (step->before == NULL && step->after->clash != NULL)
		raise_problem(
			psprintf("option \"rename\" gives two columns the name \"%s\"", step->after->clash));
	etl_free_sink_name(sink, etl_connection_subscription(backfill->subscription)->owner);
	exists = OidIsValid(etl_relation_by_subject(sink->name));
	if (!exists)
		create_table(backfill, sink, step);
	table = etl_relation_open(etl_relation_by_subject(sink->name));
	if (!etl_relation_is_users(table))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot be a sink", sink->name));
	if (exists && sink->relation == 0)
		require_trusted_owner(sink, table);
	if (!exists || sink->relation == 0)
	{
		sink->relation = etl_scope_of_relation(table->relid);
		sink->owner = etl_role(table->owner);
	}
	if (exists && sink->resync == 0 && table->kind == RELKIND_RELATION &&
		etl_has_rows(table->relid))
	{
		etl_replica_require_resync(sink, etl_replica_proposal(sink, NULL),
								   "the table here has rows, which a backfill would replace",
								   false);
		return;
	}
	if (exists && pause_before_loss(backfill, sink, step))
		return;
	if (exists)
	{
		List *kept = sink->kept;

		etl_shadow_build(sink, step, sink->shadow);
		sink->kept = kept;
	}
	raise_problem(etl_replica_table_problem(sink, step->after));
	sink->replica.expected_rows = backfill->expected_rows;
	etl_sink_store(sink, NULL);
	backfill->prepared = true;
}

/* Empties the table, and copies the source's rows into it as its owner. */
static void
copy_rows(Backfill *backfill, EtlSink *sink, const EtlProjection *projection)
{
	EtlSavedRole saved_role = etl_switch_to_sink_owner(sink);
	const EtlTable *table = etl_table_open(etl_sink_working_table(sink));
	List *columns = NIL;
	List *quoted = NIL;
	ListCell *cell;

	foreach(cell, projection->shape->root.children)
	{
		const EtlField *column = lfirst(cell);

		if (etl_is_computed(column))
			continue;
		columns = lappend(columns, makeString(pstrdup(column->name)));
		quoted = etl_append_text(quoted, quote_identifier(etl_origin(projection, column)->name));
	}

	etl_write_as_stream();
	etl_execute(list_make1(psprintf("TRUNCATE %s", etl_table_sql(table->relation->subject))));
	etl_remote_copy(
		psprintf("COPY (SELECT %s FROM %s) TO STDOUT", etl_join(quoted, ", "), backfill->rows_sql),
		table->relation->relid, columns, &backfill->source_failed);
	etl_restore_role(saved_role);
}

/* The old table may have been written to during the copy.  The swap waits for all such writers. */
static void
swap(void *sink)
{
	EtlSink copy = *(EtlSink *) sink;
	bool by_itself = copy.resync != 0 && etl_proposal_find(copy.resync)->decider.name == NULL;

	etl_resync_swap(&copy, true);
	if (by_itself && etl_sink_may_have_own_rows(copy.name))
		raise_problem("it would lose " ETL_LOSS_OF_OWN_ROWS);
}

static void
swap_patiently(EtlSink *sink)
{
	ErrorData *error;
	int attempts = 0;

	do
		error = etl_try_subtransaction(swap, sink);
	while (error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE &&
		   ++attempts < SWAP_ATTEMPTS);
	if (error != NULL)
		ReThrowError(error);
}

/*
 * Copies the rows, swaps in the shadow table if there is one, and makes the sink a member of
 * the new stream.
 */
static void
fill_table(void *argument)
{
	Backfill *backfill = argument;
	EtlSink *sink = lock_sink_to_backfill(backfill);
	const EtlStep *step;

	if (sink == NULL)
		return;
	step = etl_replica_step(sink, backfill->announcement);
	copy_rows(backfill, sink, step->after);
	etl_replica_take_step(sink, step);
	sink->replica.phase = ETL_REPLICA_FLOWING;
	sink->replica.stream = backfill->stream->name;
	sink->replica.expected_rows = 0;
	sink->kept = NIL;
	if (sink->shadow == NULL)
	{
		etl_proposal_close(sink->resync, ETL_PROPOSAL_RESYNCED);
		sink->resync = 0;
		etl_sink_store(sink, NULL);
	}
	else
		swap_patiently(sink);
	etl_notice_local_writes(sink);
	etl_forget_local_writes(sink);
}

static void
record_failure(void *argument)
{
	const Backfill *backfill = argument;
	EtlSink *sink = lock_sink_to_backfill(backfill);
	EtlProposal *proposal;

	if (sink == NULL)
		return;
	proposal = etl_replica_proposal(sink, NULL);
	proposal->error = backfill->failure;
	etl_replica_require_resync(sink, proposal, "its backfill failed", false);
}

static void
require_success(const ErrorData *error)
{
	if (error != NULL)
		ReThrowError(unconstify(ErrorData *, error));
}

/*
 * Backfills one sink, or pauses it with the cause.  Returns false if the connection was left in
 * the middle of a copy.
 */
static bool
backfill_table(Backfill *backfill, EtlTransact transact)
{
	const ErrorData *error = transact(look_at_source, backfill);

	if (error == NULL && backfill->announcement != NULL)
		error = transact(prepare_table, backfill);
	if (error == NULL && backfill->prepared)
		error = transact(fill_table, backfill);
	if (backfill->source_failed)
		require_success(error);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		backfill->failure = etl_describe_error(error);
	if (backfill->failure != NULL)
		require_success(transact(record_failure, backfill));
	return error == NULL || !backfill->prepared;
}

/*
 * Copies the named sinks' rows as of the start of a new stream.  The caller holds the backfill
 * lock and has the connection to the source open, which it must open anew afterwards.
 */
void
etl_backfill(const EtlSubscription *subscription, const List *names, EtlTransact transact)
{
	Backfill batch = {subscription, etl_stream_create(subscription, ETL_STREAM_COPYING)};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic backfill", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	require_success(transact(store_stream, &batch));
	require_success(transact(create_slot, &batch));
	foreach(cell, names)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		bool go_on =
			backfill_table(&(Backfill){subscription, batch.stream, lfirst(cell)}, transact);

		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
		if (!go_on)
			break;
	}
	MemoryContextDelete(scratch);
}
