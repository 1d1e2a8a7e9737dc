/*
 * Announcing what DDL did to published tables.
 *
 * An announcement is a row that is inserted and deleted at once, right after
 * the DDL, so it is decoded before the next row of its table.  The latest one
 * of each table is also kept, for backfills.  The table's lock orders them.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "capture/notes.h"
#include "catalog/pg_publication.h"
#include "diff/diff.h"
#include "inspect/catalog/scan.h"
#include "miscadmin.h"
#include "sink/naming.h"
#include "sink/replication/announce.h"
#include "sink/replication/describe.h"
#include "sink/replication/publish.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "store/installation.h"
#include "store/publication.h"
#include "store/settings.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static EtlCache publication_cache;
static bool announcing;

static void *
load_publications(void)
{
	EtlCursor *cursor = etl_cursor("sink_publications");
	List *publications = NIL;
	EtlRecord *record;

	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlPublication *publication = palloc(sizeof(EtlPublication));

		*publication =
			(EtlPublication){etl_text_of(record, "name"), etl_texts_of(record, "include"),
							 etl_texts_of(record, "exclude")};
		publications = lappend(publications, publication);
	}
	return publications;
}

List *
etl_publications(void)
{
	return etl_cached(&publication_cache, load_publications);
}

const EtlPublication *
etl_publication_require(const char *name)
{
	ListCell *cell;

	foreach(cell, etl_publications())
	{
		if (strcmp(((EtlPublication *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("nothing is published as \"%s\"", name),
			errhint("Call etl_sink_publish() at the source."));
}

EtlImpersonation
etl_become_publisher(int lock_timeout)
{
	return etl_become(etl_store_owner(), &(EtlSinkOptions){.lock_timeout = lock_timeout});
}

/* Unlike all our other rows, this one is meant to be decoded. */
void
etl_send_row(const char *name, int64 barrier, EtlBytes content)
{
	EtlRecord *record = etl_record_create("announcements");
	HeapTuple tuple;

	etl_set_text(record, "publication", name);
	etl_set_optional_number(record, "barrier", barrier);
	etl_set_bytes(record, "content", content);
	tuple = heap_form_tuple(RelationGetDescr(record->table), record->values, record->nulls);
	simple_heap_insert(record->table, tuple);
	table_close(record->table, NoLock);
	etl_delete_at("announcements", &tuple->t_self);
}

EtlCursor *
etl_published_tables(const char *name, const char *subject)
{
	EtlCursor *cursor = etl_cursor("published_tables_subject");

	etl_where_text(cursor, name);
	if (subject != NULL)
		etl_where_text(cursor, subject);
	return cursor;
}

EtlAnnouncement *
etl_last_announcement(const char *name, const char *subject, int32 *missed)
{
	EtlCursor *cursor = etl_published_tables(name, subject);
	EtlRecord *record = etl_cursor_next(cursor);
	EtlAnnouncement *last;

	if (record == NULL)
		return NULL;
	last = etl_announcement_decode(etl_bytes_in(record, "content"));
	*missed = (int32) etl_number_of(record, "missed");
	etl_cursor_close(cursor);
	return last;
}

void
etl_delete_rows(EtlCursor *cursor)
{
	while (etl_cursor_next(cursor) != NULL)
		etl_cursor_delete(cursor);
}

static void
store_announcement(const char *name, const EtlAnnouncement *next, const EtlRelation *table,
				   int32 missed)
{
	EtlBytes content = etl_announcement_encode(next);
	EtlRecord *record;

	etl_delete_rows(etl_published_tables(name, next->subject));
	record = etl_record_create("published_tables");
	etl_set_text(record, "publication", name);
	etl_set_text(record, "subject", next->subject);
	etl_set_optional_number(record, "relation", table != NULL ? table->relid : InvalidOid);
	etl_set_number(record, "number", next->number);
	etl_set_number(record, "missed", missed);
	etl_set_text(record, "obstacle", next->obstacle);
	etl_set_bytes(record, "content", content);
	etl_record_insert(record);
	etl_send_row(name, 0, content);
}

void
etl_run_unannounced(const char *statement)
{
	announcing = true;
	PG_TRY();
	{
		etl_execute(etl_append_text(NIL, statement));
	}
	PG_FINALLY();
	{
		announcing = false;
	}
	PG_END_TRY();
}

static List *
members_of(const char *publication)
{
	Oid oid = get_publication_oid(publication, true);

	return OidIsValid(oid) ? GetPublicationRelations(oid, PUBLICATION_PART_ROOT) : NIL;
}

/* One that exists may be a restore's, or have been made by someone who guessed its name. */
void
etl_publish_only(const char *publication, const char *table, const char *actions)
{
	if (!OidIsValid(get_publication_oid(publication, true)))
		etl_run_unannounced(psprintf("CREATE PUBLICATION %s", publication));
	etl_run_unannounced(psprintf("ALTER PUBLICATION %s OWNER TO CURRENT_USER", publication));
	etl_run_unannounced(
		psprintf("ALTER PUBLICATION %s SET (publish = '%s')", publication, actions));
	etl_run_unannounced(psprintf("ALTER PUBLICATION %s SET TABLE ONLY %s", publication, table));
	etl_publication_adopt(publication);
}

/* A publication is never dropped while it may be decoded, which would be an error. */
static void
set_member(const char *publication, const EtlRelation *table)
{
	const List *members = members_of(publication);
	ListCell *cell;

	if (table != NULL && !list_member_oid(members, table->relid))
		etl_publish_only(publication, etl_table_sql(table->subject),
						 "insert, update, delete, truncate");
	foreach(cell, table == NULL ? members : NIL)
		etl_run_unannounced(
			psprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s", publication,
					 etl_table_sql(etl_relation_describe(lfirst_oid(cell), NULL)->subject)));
}

/* The table that has the name now, if the publication includes it. */
static const EtlRelation *
included_table(const EtlPublication *publication, const char *subject)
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

static EtlImpact
impact_between(const EtlAnnouncement *last, const EtlAnnouncement *next)
{
	if (last == NULL || last->schema == NULL || next->schema == NULL)
		return ETL_UNKNOWN_IMPACT;
	return etl_overall_impact_of(etl_diff(last->schema, next->schema)->changes);
}

/* Most DDL changes nothing that a sink sees, and then takes no further lock. */
static void
announce(const EtlPublication *publication, const char *subject, EtlOccasion occasion, bool locked)
{
	const char *own_publication = etl_table_publication(publication->name, subject);
	const EtlRelation *table = included_table(publication, subject);
	int32 missed = 0;
	const EtlAnnouncement *last = etl_last_announcement(publication->name, subject, &missed);
	EtlAnnouncement *next = etl_describe_table(subject, table);
	bool was_left_out =
		next->schema != NULL && !list_member_oid(members_of(own_publication), table->relid);

	if (last == NULL ? table == NULL
					 : etl_announcements_agree(last, next) && !was_left_out &&
						   (occasion != ETL_ON_REWRITE || next->schema == NULL))
		return;
	if (table != NULL && !locked)
	{
		/* A row that was written with a label must not commit after the label's renaming. */
		LockRelationOid(table->relid, impact_between(last, next) == ETL_BREAKING
										  ? ShareRowExclusiveLock
										  : ShareUpdateExclusiveLock);
		announce(publication, subject, occasion, true);
		return;
	}
	next->number = last != NULL ? last->number + 1 : 1;
	next->lsn = GetXLogInsertRecPtr();
	if (last == NULL || next->schema == NULL)
		next->resync = next->obstacle;
	else if (last->schema == NULL || was_left_out ||
			 etl_observation_shape(last->schema)->source_scope !=
				 etl_observation_shape(next->schema)->source_scope)
		next->resync = "another table has taken its name, or some of its rows were not published";
	else if (occasion == ETL_ON_REWRITE)
		next->resync = "its values were rewritten";
	else if (occasion == ETL_ON_STATEMENT)
		etl_describe_rows(next, last, table);
	else if (impact_between(last, next) > ETL_INFORMATIONAL)
		next->resync = "it changed while nothing announced it";
	set_member(own_publication, next->schema != NULL ? table : NULL);
	store_announcement(publication->name, next, table,
					   (occasion == ETL_ON_SURVEY || occasion == ETL_ON_PUBLISHING) &&
							   next->resync != NULL
						   ? next->number
						   : missed);
}

static void
collect_relation(Oid relid, void *relations)
{
	*(List **) relations = lappend_oid(*(List **) relations, relid);
}

/* The name that it has, and any that it was announced under. */
static List *
names_of(Oid relid)
{
	const EtlRelation *table = etl_relation_describe(relid, NULL);
	EtlCursor *cursor = etl_cursor("published_tables_relation");
	List *names = NIL;
	EtlRecord *record;

	etl_where_number(cursor, BTEqualStrategyNumber, relid);
	while ((record = etl_cursor_next(cursor)) != NULL)
		names = etl_append_text(names, etl_text_of(record, "subject"));
	if (table != NULL && table->persistence != RELPERSISTENCE_TEMP)
		names = etl_append_text(etl_without_name(names, table->subject), table->subject);
	return names;
}

void
etl_announce_statement(int first_note)
{
	List *relations = NIL;
	List *rewritten = NIL;
	EtlImpersonation impersonation;
	EtlDependents *walk;
	const EtlNote *notes;
	ListCell *relation;
	ListCell *name;
	ListCell *cell;
	int count;

	if (announcing || !etl_installed() || etl_publications() == NIL)
		return;
	CommandCounterIncrement();
	walk = etl_dependents_begin(collect_relation, &relations);
	notes = etl_notes(&count);

	/* A note that repeats the one before it is not taken. */
	for (int i = Max(first_note - 1, 0); i < count; i++)
	{
		etl_dependents_visit(walk, notes[i].class, notes[i].object, etl_note_reach(&notes[i]));
		if (notes[i].rewritten != InvalidAttrNumber)
			rewritten = lappend_oid(rewritten, notes[i].object);
	}
	impersonation = etl_become_publisher(LockTimeout);
	foreach(relation, relations)
	{
		EtlOccasion occasion =
			list_member_oid(rewritten, lfirst_oid(relation)) ? ETL_ON_REWRITE : ETL_ON_STATEMENT;

		foreach(name, names_of(lfirst_oid(relation)))
		{
			foreach(cell, etl_publications())
				announce(lfirst(cell), lfirst(name), occasion, false);
		}
	}
	etl_unbecome(impersonation);
}

/* Each table is locked only while it is looked at, unless there is news of it. */
void
etl_announce_all(const EtlPublication *publication, EtlOccasion occasion)
{
	EtlScan scan =
		etl_scan_begin(RelationRelationId, ClassOidIndexId, NULL, (EtlOidKey){0}, (EtlOidKey){0});
	EtlCursor *cursor;
	List *relations = NIL;
	List *gone = NIL;
	Form_pg_class row;
	EtlRecord *record;
	ListCell *cell;

	while ((row = etl_scan_next(&scan)) != NULL)
	{
		if (row->relkind == RELKIND_RELATION || row->relkind == RELKIND_PARTITIONED_TABLE)
			relations = lappend_oid(relations, row->oid);
	}
	foreach(cell, relations)
	{
		const EtlRelation *table = etl_relation_describe(lfirst_oid(cell), NULL);

		if (table == NULL || included_table(publication, table->subject) == NULL)
			continue;
		if (occasion == ETL_ON_PUBLISHING)
			LockRelationOid(table->relid, AccessShareLock);
		else if (!ConditionalLockRelationOid(table->relid, AccessShareLock))
			continue;
		announce(publication, table->subject, occasion, false);
		UnlockRelationOid(table->relid, AccessShareLock);
	}

	cursor = etl_published_tables(publication->name, NULL);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *subject = etl_text_of(record, "subject");
		Oid relid = (Oid) etl_number_of(record, "relation");

		if (OidIsValid(relid) && included_table(publication, subject) == NULL &&
			ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
			gone = etl_append_text(gone, subject);
	}
	foreach(cell, gone)
		announce(publication, lfirst(cell), occasion, false);
}
