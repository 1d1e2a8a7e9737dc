/*
 * The work of etl_sink_publish() and etl_sink_unpublish(), and of two calls that destinations
 * make.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "sink/wal_guard.h"
#include "sink_replication/announce.h"
#include "sink_replication/partitions.h"
#include "sink_replication/publish.h"
#include "store/locks.h"
#include "store/settings.h"
#include "store/signing.h"
#include "utils/lsyscache.h"

#define PUBLISH_LOCK_TIMEOUT_MS 5000
#define RECHECK_LOCK_TIMEOUT_MS 500

static void
warn_of_other_subscribers(void)
{
	const List *others = GetAllTablesPublications();

	if (others != NIL)
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" is FOR ALL TABLES, and will carry announcements too",
					   get_publication_name(linitial_oid(others), false)),
				errhint("Create the extension at its subscribers, which then ignore them."));
}

/* A publication that exists can still be changed, because refusing that would bound nothing. */
static void
require_bounded_wal(const char *name, int64 max_wal)
{
	int level = ERROR;
	ListCell *cell;

	if (etl_wal_is_bounded_after_restart(max_wal))
		return;
	foreach(cell, etl_publications())
	{
		if (strcmp(((EtlPublication *) lfirst(cell))->name, name) == 0)
			level = WARNING;
	}
	ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("after a restart, nothing would keep the slots of \"%s\" within max_wal", name),
			errhint(ETL_WAL_BOUND_HINT));
}

/*
 * Stores a new or changed publication, and announces its tables.  "max_wal" is in bytes.  The
 * caller holds the administration lock.
 */
void
etl_publish(const EtlPublication *publication, int64 max_wal)
{
	const char *name = publication->name;
	EtlSavedRole saved_role;

	if (!etl_settings()->watching || wal_level < WAL_LEVEL_LOGICAL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publishing needs etl_watch(), and wal_level = logical"));

	require_bounded_wal(name, max_wal);
	warn_of_other_subscribers();

	etl_publication_store(publication, max_wal);

	saved_role = etl_switch_to_extension_owner(PUBLISH_LOCK_TIMEOUT_MS);
	etl_publish_only(etl_control_publication(name),
					 psprintf("etlantic.announcements WHERE (publication = '%s')", name), "insert");
	etl_announce_all(etl_publication_require(name), ETL_ON_PUBLISHING);
	etl_restore_role(saved_role);
	etl_audit("sink_published", NULL, 0, NULL, etl_detail("name", name, NULL));
}

/*
 * Drops a publication, with PostgreSQL's publications and the slots that belong to it.  Raises
 * an error if a destination is reading one.  The caller holds the administration lock.
 */
void
etl_unpublish(const char *name)
{
	List *names = etl_append_text(NIL, etl_control_publication(name));
	EtlSavedRole saved_role;
	ListCell *cell;

	saved_role = etl_switch_to_extension_owner(PUBLISH_LOCK_TIMEOUT_MS);
	if (etl_query_texts("SELECT slot_name FROM etlantic.sink_slots($1) WHERE active",
						etl_append_text(NIL, name)) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("a destination is reading \"%s\"", name),
				errhint("Call etl_sink_unsubscribe() there first."));
	foreach(cell, etl_published_tables(name))
		names = etl_append_text(
			names, etl_table_publication(name, ((EtlPublishedTable *) lfirst(cell))->subject));
	foreach(cell, names)
	{
		if (OidIsValid(get_publication_oid(lfirst(cell), true)))
			etl_run_unannounced(psprintf("DROP PUBLICATION %s", (char *) lfirst(cell)));
	}
	etl_query_texts("SELECT pg_drop_replication_slot(slot_name) FROM etlantic.sink_slots($1)",
					etl_append_text(NIL, name));
	etl_publication_delete(name);
	if (etl_publications() == NIL)
		etl_drop_truncate_triggers();
	etl_restore_role(saved_role);
	etl_audit("sink_unpublished", NULL, 0, NULL, etl_detail("name", name, NULL));
}

/*
 * Announces what changed in the publication's tables while the event triggers were off.  It
 * does nothing if the administration lock is taken.
 */
void
etl_announce_missed_changes(const EtlPublication *publication)
{
	EtlSavedRole saved_role = etl_switch_to_extension_owner(RECHECK_LOCK_TIMEOUT_MS);

	if (etl_try_lock(ETL_LOCK_ADMINISTRATION, 0))
		etl_announce_all(publication, ETL_ON_RECHECK);
	etl_restore_role(saved_role);
}

static bool
slot_exists(const char *name)
{
	return SearchNamedReplicationSlot(name, true) != NULL;
}

/*
 * Stores how far a destination has applied a slot's stream, and discards the receipts of slots
 * that are gone.
 */
void
etl_record_receipt(const char *slot, int64 applied)
{
	etl_slot_receipt_store(slot, applied, slot_exists);
}
