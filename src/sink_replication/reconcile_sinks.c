/* Keeping one sink for each table that the source publishes, as a part of each round. */
#include "postgres.h"

#include "miscadmin.h"
#include "model/map.h"
#include "sink/follow.h"
#include "sink_replication/remote.h"
#include "sink_replication/replica.h"
#include "sink_replication/stream_set.h"
#include "store/signing.h"
#include "utils/builtins.h"

#define REASON_REPUBLISHED                                                                         \
	"the source publishes it again, but as another table or after rows that it did not send"

#define TABLES_QUERY                                                                               \
	"SELECT subject, relation IS NOT NULL, obstacle, number, missed, "                             \
	"CASE WHEN NOT (has_table_privilege(c.oid, 'SELECT') AND "                                     \
	"has_schema_privilege(c.relnamespace, 'USAGE')) THEN 'may not read the table' "                \
	"WHEN row_security_active(c.oid) THEN 'needs BYPASSRLS to read all rows' END "                 \
	"FROM etlantic.published_tables LEFT JOIN pg_class c ON c.oid = relation "                     \
	"WHERE publication = '%s' ORDER BY 1"

/* A row of TABLES_QUERY. */
typedef struct SourceTable
{
	const char *subject;
	bool exists;
	const char *obstacle;	  /* to publishing it, or NULL */
	int32 number;			  /* of its last announcement */
	int32 missed;			  /* the last announcement that came late */
	const char *role_problem; /* what keeps the connection's role from copying it, or NULL */
} SourceTable;

/*
 * Stores a sink of the source's table that waits for its backfill.  Returns false if its name is
 * another sink's.
 */
static bool
add_sink(EtlStreamSet *set, const char *subject)
{
	const char *name = etl_subscription_sink_name(set->subscription, subject);
	EtlSink sink = {
		.name = name,
		.subject = subject,
		.options = etl_subscription_options(set->subscription, subject),
		.owner = etl_role(GetUserId()),
		.replica = {.subscription = set->subscription->name, .phase = ETL_REPLICA_AWAITS_BACKFILL}};

	if (etl_sink_find(name) == NULL)
		etl_sink_lock(name);
	if (etl_sink_find(name) != NULL)
		return false;
	sink.requester = (EtlActor){sink.owner, sink.owner};
	etl_sink_store(&sink, NULL);
	etl_audit("sink_added", subject, 0, NULL,
			  etl_detail("sink", name, "feed", sink.replica.subscription, NULL));
	set->round->changed = true;
	return true;
}

/* Stores which tables the subscription leaves out, if that is news. */
static void
record_left_out(const EtlStreamSet *set, List *subjects)
{
	EtlSubscription subscription = *set->subscription;

	if (strcmp(etl_join(subjects, ", "), etl_join(subscription.left_out, ", ")) == 0)
		return;
	if (subjects != NIL)
		ereport(WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" leaves out %s, because another sink has the name here",
					   subscription.name, etl_join(subjects, ", ")),
				errhint("Subscribe again with the option \"schemas\"."));
	subscription.left_out = subjects;
	etl_subscription_store(&subscription);
}

/* Returns whether the source has a slot for a backfill, or one that runs has taken it. */
static bool
has_slot_for_backfill(const EtlStreamSet *set)
{
	ListCell *cell;

	foreach(cell, set->streams)
	{
		if (((EtlStream *) lfirst(cell))->state == ETL_STREAM_COPYING)
			return true;
	}
	return set->free_slots > (set->streams != NIL ? ETL_SLOTS_LEFT_FREE : 0);
}

/*
 * Lists a sink for the next backfill if the source can publish its table.  Otherwise it notes
 * the obstacle, or removes a new sink whose table is gone.
 */
static void
reconcile_unfilled_sink(EtlStreamSet *set, EtlSink *sink, const SourceTable *table)
{
	const char *obstacle = table->obstacle;
	bool exists = table->exists;

	if (obstacle == NULL && table->role_problem != NULL)
		obstacle = psprintf("the connection's role %s", table->role_problem);
	if (exists && obstacle == NULL && !has_slot_for_backfill(set))
		obstacle = "it has no replication slot to spare for the backfill";
	if (exists && obstacle == NULL)
		set->round->to_backfill = etl_append_text(set->round->to_backfill, sink->name);
	if ((etl_same_text(obstacle, sink->replica.note) && (exists || sink->resync != 0)) ||
		!etl_lock_member(set, sink) || sink->replica.phase != ETL_REPLICA_AWAITS_BACKFILL)
		return;
	sink->replica.note = obstacle;
	sink->removed = !exists && sink->resync == 0;
	etl_sink_store(sink, NULL);
}

/*
 * Returns the sink's proposal with a new reason, if it paused for an obstacle that the source no
 * longer has; or NULL.  The stream can carry an announcement before the source's queries see it.
 */
static EtlProposal *
with_new_reason(const EtlSink *sink, const SourceTable *table)
{
	const char *reason = table->obstacle != NULL
							 ? psprintf(ETL_REASON_OBSTACLE "%s", table->obstacle)
							 : REASON_REPUBLISHED;
	EtlProposal *proposal;

	if (sink->replica.phase != ETL_REPLICA_NEEDS_RESYNC)
		return NULL;
	proposal = etl_proposal_find(sink->pending);
	if (table->number < proposal->to_version || etl_same_text(reason, proposal->reason) ||
		!(etl_same_text(proposal->reason, REASON_REPUBLISHED) ||
		  strncmp(proposal->reason, ETL_REASON_OBSTACLE, strlen(ETL_REASON_OBSTACLE)) == 0))
		return NULL;
	proposal->reason = reason;
	return proposal;
}

static void
reconcile_sink(EtlStreamSet *set, EtlSink *sink, const SourceTable *table)
{
	EtlProposal *proposal;

	if (sink->replica.phase == ETL_REPLICA_AWAITS_BACKFILL)
		reconcile_unfilled_sink(set, sink, table);

	/* The stream may be failing on rows that come before the late announcement. */
	else if (sink->replica.stream != NULL && table->missed > sink->version)
		etl_require_member_resync(set, sink,
								  table->obstacle != NULL
									  ? psprintf(ETL_REASON_OBSTACLE "%s", table->obstacle)
									  : "it changed while nothing announced it");
	else if (with_new_reason(sink, table) != NULL && etl_lock_member(set, sink) &&
			 (proposal = with_new_reason(sink, table)) != NULL)
		etl_proposal_store(proposal);
}

/*
 * Adds a sink for each table that the source has begun to publish, and brings the others in line
 * with what the source says of their tables.
 */
void
etl_reconcile_sinks(EtlStreamSet *set)
{
	EtlMap *sinks = etl_map_create(list_length(set->sinks));
	List *left_out = NIL;
	ListCell *cell;

	foreach(cell, set->sinks)
		*etl_map_slot(sinks, ((EtlSink *) lfirst(cell))->subject) = lfirst(cell);
	foreach(cell, etl_remote_query(6, psprintf(TABLES_QUERY, set->subscription->publication)))
	{
		const List *row = lfirst(cell);
		SourceTable table = {
			etl_subject_canonical(linitial(row)), etl_same_text(lsecond(row), "t"), lthird(row),
			pg_strtoint32(lfourth(row)),		  pg_strtoint32(list_nth(row, 4)),	llast(row)};
		EtlSink *sink = etl_map_get(sinks, table.subject);

		if (sink != NULL)
			reconcile_sink(set, sink, &table);
		else if (table.exists && !etl_subject_is_uri(table.subject) &&
				 !add_sink(set, table.subject))
			left_out = etl_append_text(left_out, table.subject);
	}
	record_left_out(set, left_out);
}
