/* The SQL functions of origins, bundles and the feed. */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "commands/trigger.h"
#include "exchange/export.h"
#include "exchange/feed.h"
#include "exchange/import.h"
#include "exchange/imported.h"
#include "exchange/inbox.h"
#include "replication/logicalworker.h"
#include "store/feed.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#define MAX_BUNDLE_BYTES (256 * 1024 * 1024)

/*
 * etl_origin_create(name) names this database's history, and returns the token that
 * importers need.
 */
PG_FUNCTION_INFO_V1(etl_origin_create);
Datum
etl_origin_create(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "name");

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	if (!etl_origin_name_is_valid(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid origin name \"%s\"", name),
				errhint("Use up to %d letters, digits, dots, hyphens and underscores.",
						ETL_MAX_ORIGIN_NAME));
	etl_prepare_to_write("etl_origin_create");
	return CStringGetTextDatum(etl_origin_set_own(name));
}

/* etl_origin_add(token) accepts an origin, imports its waiting bundles, and returns its name. */
PG_FUNCTION_INFO_V1(etl_origin_add);
Datum
etl_origin_add(PG_FUNCTION_ARGS)
{
	EtlHash secret;
	const char *name = etl_origin_parse_token(etl_text_arg(fcinfo, 0, "token"), &secret);

	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_origin_add");
	etl_origin_store(name, &secret);
	etl_inbox_retry(name, true);
	return CStringGetTextDatum(name);
}

/* etl_origin_remove(origin) forgets an origin, and returns how many of its rows it deleted. */
PG_FUNCTION_INFO_V1(etl_origin_remove);
Datum
etl_origin_remove(PG_FUNCTION_ARGS)
{
	const char *name = etl_text_arg(fcinfo, 0, "origin");
	int64 rows;

	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_origin_remove");
	rows = etl_imported_remove(name);
	etl_audit("origin_removed", NULL, 0, NULL,
			  etl_detail("origin", name, "rows", psprintf(INT64_FORMAT, rows), NULL));
	PG_RETURN_INT64(rows);
}

/*
 * etl_origin_retry(origin, discard) tries an origin's waiting bundles again, and returns how
 * many it imported.  With "discard" it deletes the others.
 */
PG_FUNCTION_INFO_V1(etl_origin_retry);
Datum
etl_origin_retry(PG_FUNCTION_ARGS)
{
	const char *origin = etl_text_arg(fcinfo, 0, "origin");
	int64 discarded = 0;
	int imported;

	etl_require_arg(fcinfo, 1, "discard");
	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(origin));
	etl_prepare_to_write("etl_origin_retry");
	etl_origin_lock(origin);
	if (etl_inbox_problem(origin, NULL) == NULL)
		etl_origin_get(origin);
	imported = etl_inbox_retry(origin, true);
	if (PG_GETARG_BOOL(1))
		discarded = etl_inbox_delete(origin);
	etl_audit("bundles_retried", NULL, 0, NULL,
			  etl_detail("origin", origin, "imported", psprintf("%d", imported), "discarded",
						 psprintf(INT64_FORMAT, discarded), NULL));
	PG_RETURN_INT32(imported);
}

/*
 * etl_origin_schema(origin, subject, version) returns an imported schema, by default the
 * latest.  It is NULL for a version in which the subject is absent.
 */
PG_FUNCTION_INFO_V1(etl_origin_schema);
Datum
etl_origin_schema(PG_FUNCTION_ARGS)
{
	int32 version = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT32(2);
	const char *origin;
	const char *subject;
	EtlExportedRow row;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();
	origin = etl_text_arg(fcinfo, 0, "origin");
	subject = etl_subject_canonical(etl_text_arg(fcinfo, 1, "subject"));
	etl_require_right_over(ETL_RIGHT_READ, etl_origin_subject(origin));
	if (!etl_imported_version(origin, subject, PG_ARGISNULL(2) ? NULL : &version, &row))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("no such version of %s was imported from origin \"%s\"", subject, origin),
				errhint("The view etlantic.hub_history lists what was."));
	if (etl_hash_is_absent(&row.digest))
		PG_RETURN_NULL();
	return etl_observation_datum(etl_imported_observation(origin, &row));
}

/*
 * etl_history_export(since, passphrase, max_bytes) returns a bundle, the position after it,
 * its number of rows, and whether there are more.
 */
PG_FUNCTION_INFO_V1(etl_history_export);
Datum
etl_history_export(PG_FUNCTION_ARGS)
{
	const char *since = etl_optional_text_arg(fcinfo, 0);
	const char *passphrase = etl_optional_text_arg(fcinfo, 1);
	EtlRows *row = etl_row_begin(fcinfo);
	EtlExport export = {.max_bytes = PG_GETARG_INT32(2)};
	const char *position;
	EtlBytes bundle;

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	etl_require_arg(fcinfo, 2, "max_bytes");
	if (export.max_bytes < 1 || export.max_bytes > MAX_BUNDLE_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_bytes must be between 1 and %d", MAX_BUNDLE_BYTES));
	if (passphrase != NULL && passphrase[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the passphrase must not be empty"),
				errhint("Pass NULL for a bundle that is not encrypted."));
	export.origin = etl_origin_own(false);
	export.position = etl_position_parse(since, export.origin->name);
	etl_prepare_to_write("etl_history_export");
	etl_export(&export);

	bundle = etl_bytes_of(&export.bundle);
	if (passphrase != NULL)
		bundle = etl_bundle_encrypt(bundle, passphrase, false);
	position = etl_position_text(export.position, export.origin->name);
	etl_audit("history_exported", NULL, 0, NULL,
			  etl_detail("since", since, "position", position, "rows",
						 psprintf(INT64_FORMAT, export.rows), "encrypted",
						 passphrase != NULL ? "true" : "false", NULL));
	etl_rows_add(row, etl_bytea(bundle), false);
	etl_rows_add_text(row, position);
	etl_rows_add(row, Int64GetDatum(export.rows), false);
	etl_rows_add_bool(row, export.is_full);
	return etl_row_datum(row);
}

/*
 * etl_history_import(bundle, passphrase) imports a bundle.  It returns the origin, how many
 * rows were new and how many known, and the position that is reached.
 */
PG_FUNCTION_INFO_V1(etl_history_import);
Datum
etl_history_import(PG_FUNCTION_ARGS)
{
	const char *passphrase = etl_optional_text_arg(fcinfo, 1);
	EtlRows *row = etl_row_begin(fcinfo);
	const char *name;
	EtlImport result;
	EtlBytes bytes;

	etl_require_arg(fcinfo, 0, "bundle");
	etl_require_some_right(ETL_RIGHT_ADMIN);
	bytes = etl_bytes_of_varlena(PG_GETARG_VARLENA_PP(0));
	if (passphrase != NULL && !etl_bundle_is_plain(bytes))
		bytes = etl_bundle_decrypt(bytes, passphrase);
	name = etl_bundle_origin(bytes);
	etl_require_right_over(ETL_RIGHT_ADMIN, etl_origin_subject(name));
	etl_prepare_to_write("etl_history_import");
	etl_origin_lock(name);
	result = etl_import(etl_origin_get(name), bytes);
	etl_audit("history_imported", NULL, 0, NULL,
			  etl_detail("origin", name, "position", result.position, "rows",
						 psprintf(INT64_FORMAT, result.added), NULL));
	etl_inbox_retry(name, false);

	etl_rows_add_text(row, name);
	etl_rows_add(row, Int64GetDatum(result.added), false);
	etl_rows_add(row, Int64GetDatum(result.known), false);
	etl_rows_add_text(row, result.position);
	return etl_row_datum(row);
}

/* etl_feed_start(force) publishes the feed, and has the commit add the history so far to it. */
PG_FUNCTION_INFO_V1(etl_feed_start);
Datum
etl_feed_start(PG_FUNCTION_ARGS)
{
	List *others = GetAllTablesPublications();

	etl_require_superuser("etl_feed_start");
	etl_require_arg(fcinfo, 0, "force");
	etl_prepare_to_write("etl_feed_start");
	etl_origin_own(false);
	if (others != NIL && !PG_GETARG_BOOL(0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("publication \"%s\" would carry the feed too",
					   get_publication_name(linitial_oid(others), false)),
				errdetail("It is for all tables, and a subscriber that lacks etlantic would stop."),
				errhint("Once each of its subscribers has the extension, pass force => true."));
	etl_feed_publish();
	etl_audit("feed_started", NULL, 0, NULL, NULL);
	etl_feed_at_commit(NULL);
	PG_RETURN_VOID();
}

/* etl_feed_stop() stops adding to the feed.  It does nothing if the feed is off. */
PG_FUNCTION_INFO_V1(etl_feed_stop);
Datum
etl_feed_stop(PG_FUNCTION_ARGS)
{
	etl_require_superuser("etl_feed_stop");
	etl_prepare_to_write("etl_feed_stop");
	if (etl_feed_is_on())
	{
		etl_feed_unpublish();
		etl_audit("feed_stopped", NULL, 0, NULL, NULL);
	}
	PG_RETURN_VOID();
}

/* etl_feed_sync(since) has the commit feed what is left over, or all after a position. */
PG_FUNCTION_INFO_V1(etl_feed_sync);
Datum
etl_feed_sync(PG_FUNCTION_ARGS)
{
	const char *since = etl_optional_text_arg(fcinfo, 0);

	etl_require_right_over(ETL_RIGHT_ADMIN, "*");
	etl_prepare_to_write("etl_feed_sync");
	if (!etl_feed_is_on())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database has no feed"),
				errhint("A superuser can start one with SELECT etl_feed_start()."));
	etl_position_parse(since, etl_origin_own(false)->name);
	if (since != NULL)
		etl_audit("feed_resent", NULL, 0, NULL, etl_detail("since", since, NULL));
	etl_feed_at_commit(since);
	PG_RETURN_VOID();
}

/*
 * The row trigger on etlantic.feed.  A row that a subscription brings is imported, and never
 * enters this database's own feed.  Any other row is let through.
 */
PG_FUNCTION_INFO_V1(etl_feed_receive);
Datum
etl_feed_receive(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	EtlRecord record;
	EtlReceivedBundle received;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called by a row trigger"));
	if (!IsLogicalWorker())
		return PointerGetDatum(trigger->tg_trigtuple);
	slot_getallattrs(trigger->tg_trigslot);
	record = (EtlRecord){trigger->tg_relation, trigger->tg_trigslot->tts_values,
						 trigger->tg_trigslot->tts_isnull};
	received = etl_received_bundle_read(&record, GetCurrentTimestamp());
	if (received.origin != NULL && received.bundle.data != NULL)
		etl_inbox_receive(&received);
	return PointerGetDatum(NULL);
}
