/* Working out what DDL did to published tables, and announcing it. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "diff/diff.h"
#include "inspect/scan.h"
#include "miscadmin.h"
#include "sink_replication/announce.h"
#include "sink_replication/describe.h"
#include "sink_replication/partitions.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"

/* What prompts an announcement, and what the catalogs will not tell of it. */
typedef struct Event
{
	EtlOccasion occasion;
	List *rewritten; /* columns whose values USING replaced */
} Event;

static EtlImpact
impact_between(const EtlAnnouncement *last, const EtlAnnouncement *next)
{
	if (last == NULL || last->schema == NULL || next->schema == NULL)
		return ETL_UNKNOWN_IMPACT;
	return etl_overall_impact_of(etl_diff(last->schema, next->schema)->changes);
}

/*
 * Returns why no copy of the table can follow from the one announcement to the next, or NULL if
 * it can.
 */
static const char *
break_between(const EtlAnnouncement *last, const EtlAnnouncement *next, EtlOccasion occasion,
			  bool was_left_out)
{
	if (last == NULL || next->schema == NULL)
		return next->obstacle;
	if (last->schema == NULL || was_left_out ||
		etl_observation_shape(last->schema)->source_scope !=
			etl_observation_shape(next->schema)->source_scope)
		return "another table has taken its name, or some of its rows were not published";
	if (occasion != ETL_ON_STATEMENT && impact_between(last, next) > ETL_INFORMATIONAL)
		return "it changed while nothing announced it";
	return NULL;
}

/*
 * Announces one table if it differs from its last announcement.  Most DDL changes nothing that
 * a sink sees, so the lock that orders announcements is taken only once there is news; it then
 * looks again, with "locked".
 */
static void
announce(const EtlPublication *publication, const char *subject, const Event *event, bool locked)
{
	const char *own_publication = etl_table_publication(publication->name, subject);
	const EtlRelation *table = etl_included_table(publication, subject);
	int32 missed = 0;
	const EtlAnnouncement *last = etl_last_announcement(publication->name, subject, &missed);
	EtlAnnouncement *next = etl_describe_table(subject, table);
	const EtlRelation *member = next->schema != NULL ? table : NULL;
	bool was_left_out = member != NULL && !etl_is_member(own_publication, member);
	bool is_news = last == NULL ? table != NULL
								: !etl_announcements_agree(last, next) || was_left_out ||
									  (event->rewritten != NIL && member != NULL);
	EtlPartitionMoves moves =
		etl_partition_moves(publication->name, subject, member, event->occasion);

	if (!is_news && moves.came == NIL && moves.went == NIL)
		return;
	if (table != NULL && !locked)
	{
		/* A row that was written with a label must not commit after the label's renaming. */
		LockRelationOid(table->relid, impact_between(last, next) == ETL_BREAKING
										  ? ShareRowExclusiveLock
										  : ShareUpdateExclusiveLock);
		announce(publication, subject, event, true);
		return;
	}
	next->resync = break_between(last, next, event->occasion, was_left_out);
	if (last != NULL && member != NULL && next->resync == NULL)
	{
		next->rewritten = event->rewritten;
		etl_describe_moves(next, &moves, event->occasion);
		if (event->occasion == ETL_ON_STATEMENT)
			etl_describe_rows(next, last, member);
	}
	etl_store_moves(publication->name, subject, &moves);
	if (!is_news && next->resync == NULL && !next->lost_rows)
		return;
	next->number = last != NULL ? last->number + 1 : 1;
	next->lsn = GetXLogInsertRecPtr();
	if (event->occasion >= ETL_ON_PUBLISHING && next->resync != NULL)
		missed = next->number;
	etl_set_member(own_publication, member);
	etl_store_announcement(publication->name, next, table != NULL ? table->relid : InvalidOid,
						   missed);
}

static void
announce_everywhere(const char *subject, const Event *event)
{
	ListCell *cell;

	foreach(cell, etl_publications())
		announce(lfirst(cell), subject, event, false);
}

/*
 * Announces what the DDL statement that just ended did to the named tables, in each
 * publication.  It does nothing for our own statements on publications.
 */
void
etl_announce_statement(const Node *statement, const List *subjects)
{
	EtlSavedRole saved_role;
	EtlRewrite rewrite;
	ListCell *cell;

	if (etl_is_announcing())
		return;
	rewrite = etl_rewrite_of(statement);
	saved_role = etl_switch_to_extension_owner(LockTimeout);
	foreach(cell, subjects)
	{
		bool is_rewritten = rewrite.tables != NIL &&
							list_member_oid(rewrite.tables, etl_relation_by_subject(lfirst(cell)));

		announce_everywhere(lfirst(cell),
							&(Event){ETL_ON_STATEMENT, is_rewritten ? rewrite.columns : NIL});
	}
	etl_restore_role(saved_role);
}

/*
 * Returns whether we hold, or got without waiting, a lock that orders the table's
 * announcements.  A conditional request fails behind a waiter, even if we have a stronger lock.
 */
static bool
try_to_lock_table(Oid relid)
{
	return etl_relation_is_locked_by_me(relid, ShareRowExclusiveLock) ||
		   ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock);
}

/*
 * Announces that the table's gate has closed.  The caller holds the capture lock and so may not
 * wait: a table that another process has locked is skipped, and flows on.
 */
void
etl_announce_closed_gate(const char *subject)
{
	ListCell *cell;

	foreach(cell, etl_publications())
	{
		const EtlPublication *publication = lfirst(cell);
		const EtlRelation *table = etl_included_table(publication, subject);
		const EtlAnnouncement *last;
		int32 missed;

		if (table == NULL || !try_to_lock_table(table->relid))
			continue;
		last = etl_last_announcement(publication->name, subject, &missed);
		if (last != NULL && last->schema != NULL)
			etl_store_announcement(
				publication->name,
				&(EtlAnnouncement){subject, last->number + 1, GetXLogInsertRecPtr(), last->schema,
								   .omitted = last->omitted,
								   .sends_whole_rows = last->sends_whole_rows, .closes_gate = true},
				table->relid, missed);
	}
}

/*
 * Announces each table of the publication that is new, changed or gone.  A recheck skips the
 * tables that are busy.  Call it as the extension's owner.  Each table is locked only while it
 * is looked at, unless there is news of it.
 */
void
etl_announce_all(const EtlPublication *publication, EtlOccasion occasion)
{
	EtlScan scan =
		etl_scan_begin(RelationRelationId, ClassOidIndexId, NULL, (EtlOidKey){0}, (EtlOidKey){0});
	List *relations = NIL;
	List *gone = NIL;
	Form_pg_class row;
	ListCell *cell;

	Assert(occasion != ETL_ON_STATEMENT);
	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->relkind == RELKIND_RELATION || row->relkind == RELKIND_PARTITIONED_TABLE)
			relations = lappend_oid(relations, row->oid);
	}
	foreach(cell, relations)
	{
		const EtlRelation *table = etl_relation_describe(lfirst_oid(cell), NULL);

		if (table == NULL || etl_included_table(publication, table->subject) == NULL)
			continue;
		if (occasion == ETL_ON_PUBLISHING)
			LockRelationOid(table->relid, AccessShareLock);
		else if (!ConditionalLockRelationOid(table->relid, AccessShareLock))
			continue;
		announce(publication, table->subject, &(Event){occasion}, false);
		UnlockRelationOid(table->relid, AccessShareLock);
	}

	foreach(cell, etl_published_tables(publication->name))
	{
		const char *subject = ((EtlPublishedTable *) lfirst(cell))->subject;
		Oid relid = ((EtlPublishedTable *) lfirst(cell))->relation;

		if (OidIsValid(relid) && etl_included_table(publication, subject) == NULL &&
			ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
			gone = etl_append_text(gone, subject);
	}
	foreach(cell, gone)
		announce(publication, lfirst(cell), &(Event){occasion}, false);
}
