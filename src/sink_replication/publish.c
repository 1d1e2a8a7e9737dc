/* etl_sink_publish(), etl_sink_unpublish(), and what destinations call at a source. */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "server/call.h"
#include "replication/slot.h"
#include "sink_replication/announce.h"
#include "sink_replication/partitions.h"
#include "sink_replication/publish.h"
#include "sink_replication/retention.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/reviews.h"
#include "store/rights.h"
#include "store/settings.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#define DEFAULT_MAX_WAL_MB 4096
#define MEGABYTE INT64CONST(1048576)
#define PUBLISH_LOCK_TIMEOUT_MS 5000
#define SURVEY_LOCK_TIMEOUT_MS 500

static List *
canonical_patterns(const List *patterns)
{
	List *canonical = NIL;
	ListCell *cell;

	foreach(cell, patterns)
		canonical = etl_append_text(canonical, etl_pattern_canonical(lfirst(cell)));
	return canonical;
}

static const char *
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");
	EtlCursor *cursor;

	etl_require_superuser(function);
	etl_require_replication_name(name);
	etl_prepare_to_write(function);
	etl_lock(ETL_LOCK_ADMINISTRATION, 0);
	cursor = etl_cursor("sink_publications_name");
	etl_where_text(cursor, name);
	etl_delete_rows(cursor);
	return name;
}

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

PG_FUNCTION_INFO_V1(etl_sink_publish);
Datum
etl_sink_publish(PG_FUNCTION_ARGS)
{
	static const char *const keys[] = {"exclude_tables", "max_wal", NULL};
	const char *name = begin_change(fcinfo, "etl_sink_publish");
	int megabytes = DEFAULT_MAX_WAL_MB;
	EtlImpersonation impersonation;
	const char *max_wal;
	EtlRecord *record;
	EtlJson options;

	etl_require_arg(fcinfo, 1, "include");
	etl_require_arg(fcinfo, 2, "options");
	options = etl_json_parse_jsonb(PG_GETARG_DATUM(2), "publication options",
								   ERRCODE_INVALID_PARAMETER_VALUE);
	etl_json_allow_keys(&options, keys);
	if ((max_wal = etl_json_get_string(&options, "max_wal")) != NULL &&
		(!parse_int(max_wal, &megabytes, GUC_UNIT_MB, NULL) || megabytes < 1))
		etl_json_error(&options, "max_wal must be a size of at least 1 MB, such as \"10GB\"");
	if (!etl_settings()->watching || wal_level < WAL_LEVEL_LOGICAL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publishing needs etl_watch(), and wal_level = logical"));

	warn_of_other_subscribers();

	record = etl_record_create("sink_publications");
	etl_set_text(record, "name", name);
	etl_set_texts(record, "include", canonical_patterns(etl_text_list(PG_GETARG_DATUM(1))));
	etl_set_texts(record, "exclude",
				  canonical_patterns(etl_json_get_strings(&options, "exclude_tables")));
	etl_set_number(record, "max_wal", megabytes * MEGABYTE);
	etl_record_insert(record);
	etl_store_changed();

	impersonation = etl_become_publisher(PUBLISH_LOCK_TIMEOUT_MS);
	etl_publish_only(etl_control_publication(name),
					 psprintf("etlantic.announcements WHERE (publication = '%s')", name), "insert");
	etl_announce_all(etl_publication_require(name), ETL_ON_PUBLISHING);
	etl_unbecome(impersonation);
	etl_audit("sink_published", NULL, 0, NULL, etl_detail("name", name, NULL));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_sink_unpublish);
Datum
etl_sink_unpublish(PG_FUNCTION_ARGS)
{
	const char *name = etl_publication_require(etl_text_arg(fcinfo, 0, "name"))->name;
	List *names = etl_append_text(NIL, etl_control_publication(name));
	EtlImpersonation impersonation;
	EtlCursor *cursor;
	EtlRecord *record;
	ListCell *cell;

	name = begin_change(fcinfo, "etl_sink_unpublish");
	impersonation = etl_become_publisher(PUBLISH_LOCK_TIMEOUT_MS);
	if (etl_query_texts("SELECT slot_name FROM etlantic.sink_slots($1) WHERE active",
						etl_append_text(NIL, name)) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("a destination is reading \"%s\"", name),
				errhint("Call etl_sink_unsubscribe() there first."));
	cursor = etl_published_tables(name, NULL);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		names = etl_append_text(names, etl_table_publication(name, etl_text_of(record, "subject")));
		etl_cursor_delete(cursor);
	}
	foreach(cell, names)
	{
		if (OidIsValid(get_publication_oid(lfirst(cell), true)))
			etl_run_unannounced(psprintf("DROP PUBLICATION %s", (char *) lfirst(cell)));
	}
	etl_query_texts("SELECT pg_drop_replication_slot(slot_name) FROM etlantic.sink_slots($1)",
					etl_append_text(NIL, name));
	etl_store_changed();
	etl_forget_partitions(name);
	etl_unbecome(impersonation);
	etl_audit("sink_unpublished", NULL, 0, NULL, etl_detail("name", name, NULL));
	PG_RETURN_VOID();
}

bool
etl_tend_publications(void)
{
	EtlImpersonation impersonation;

	if (etl_publications() == NIL)
		return false;
	if (etl_start_wal_guard())
		return true;
	impersonation = etl_become_publisher(SURVEY_LOCK_TIMEOUT_MS);
	etl_execute(list_make1("SELECT etlantic.drop_overdue_slots('{}')"));
	etl_unbecome(impersonation);
	return true;
}

/* The rest is what destinations call. */
static const EtlPublication *
publication_arg(FunctionCallInfo fcinfo)
{
	if (!superuser() && !has_rolreplication(GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: this needs a role with REPLICATION"));
	PreventCommandDuringRecovery(psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	return etl_publication_require(etl_text_arg(fcinfo, 0, "name"));
}

PG_FUNCTION_INFO_V1(etl_publication_survey);
Datum
etl_publication_survey(PG_FUNCTION_ARGS)
{
	const EtlPublication *publication = publication_arg(fcinfo);
	EtlImpersonation impersonation = etl_become_publisher(SURVEY_LOCK_TIMEOUT_MS);

	if (etl_try_lock(ETL_LOCK_ADMINISTRATION, 0))
		etl_announce_all(publication, ETL_ON_SURVEY);
	etl_unbecome(impersonation);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_publication_barrier);
Datum
etl_publication_barrier(PG_FUNCTION_ARGS)
{
	etl_send_row(publication_arg(fcinfo)->name, PG_GETARG_INT64(1), (EtlBytes){NULL, 0});
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(etl_publication_gate_is_open);
Datum
etl_publication_gate_is_open(PG_FUNCTION_ARGS)
{
	const EtlVersion *head;

	publication_arg(fcinfo);
	head = etl_version_latest(etl_text_arg(fcinfo, 1, "subject"));
	PG_RETURN_BOOL(etl_open_drift(head).first_gated == NULL);
}

/* Also discards the receipts of slots that are gone. */
PG_FUNCTION_INFO_V1(etl_publication_receipt);
Datum
etl_publication_receipt(PG_FUNCTION_ARGS)
{
	const char *slot = etl_text_arg(fcinfo, 1, "slot");
	EtlCursor *cursor;
	EtlRecord *record;

	publication_arg(fcinfo);
	cursor = etl_cursor("slot_receipts");
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		const char *name = etl_text_of(record, "slot");

		if (strcmp(name, slot) == 0 || SearchNamedReplicationSlot(name, true) == NULL)
			etl_cursor_delete(cursor);
	}
	record = etl_record_create("slot_receipts");
	etl_set_text(record, "slot", slot);
	etl_set_number(record, "applied", PG_GETARG_INT64(2));
	etl_record_insert(record);
	PG_RETURN_VOID();
}

/* Whatever the caller's snapshot is. */
PG_FUNCTION_INFO_V1(etl_publication_number);
Datum
etl_publication_number(PG_FUNCTION_ARGS)
{
	int32 missed;
	const EtlAnnouncement *last = etl_last_announcement(
		publication_arg(fcinfo)->name, etl_text_arg(fcinfo, 1, "subject"), &missed);

	PG_RETURN_INT32(last != NULL ? last->number : 0);
}
