/*
 * The one door for roles that have the right "redacted".  Everywhere else that
 * right gives nothing.  Here it counts as "read" while one of our own queries
 * runs, and each row and error is masked before the caller, or any condition
 * that the caller wrote, gets to see it.
 */
#include "postgres.h"

#include "capture/reference.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "exchange/pseudonyms.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "server/call.h"
#include "model/map.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define ROWS_PER_FETCH 100

typedef struct Reading
{
	const EtlMask *mask;
	const char *query;
	List *references;
	bool of_all; /* then the query gets NULL for them */
	List *subjects;
	int32 most;
	bool gives_subjects; /* and not rows as JSON */
	EtlRows *rows;
} Reading;

/* Resolved with the caller's search path, which the query does not have. */
static void
add_reference(Reading *reading, const char *text)
{
	EtlReference reference = etl_reference_parse(text);
	const char *subject = etl_subject_behind(reading->mask, reference.subject);
	const char *selector = reference.selector == ETL_AT_LIVE ? "" : strrchr(text, '@');

	if (subject == NULL)
		subject = reference.subject;
	reading->subjects = etl_append_text(reading->subjects, subject);
	reading->references = lappend(reading->references, psprintf("%s%s", subject, selector));
}

/* Only a superuser can add a view or function to our schema. */
static const char *
query_for(const char *source, bool is_function)
{
	if (is_function)
		return psprintf("SELECT t::text FROM " ETL_SCHEMA ".%s($1, $2) t",
						quote_identifier(psprintf("unmasked_%s", source)));
	if (get_rel_relkind(get_relname_relid(source, etl_store_namespace())) != RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("schema " ETL_SCHEMA " has no view \"%s\"", source));
	return psprintf("SELECT to_jsonb(t.*)::text FROM " ETL_SCHEMA ".%s t",
					quote_identifier(source));
}

static void
pin(const char *setting, const char *value)
{
	set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* A view is read once for each subject, and planning would take longer than reading. */
static SPIPlanPtr
plan_of(const char *query)
{
	static EtlMap *plans;
	Oid types[] = {TEXTARRAYOID, INT4OID};
	SPIPlanPtr plan = plans != NULL ? etl_map_get(plans, query) : NULL;
	MemoryContext outer;

	if (plan != NULL)
		return plan;
	plan = SPI_prepare_cursor(query, lengthof(types), types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query);
	outer = MemoryContextSwitchTo(TopMemoryContext);
	if (plans == NULL)
		plans = etl_map_create(8);
	*etl_map_slot(plans, pstrdup(query)) = plan;
	MemoryContextSwitchTo(outer);
	return plan;
}

/* A cursor starts no parallel worker, which would not know that the right counts. */
static void
read_masked(const Reading *reading)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic masking", ALLOCSET_DEFAULT_SIZES);
	Datum arguments[] = {etl_text_array(reading->references), Int32GetDatum(reading->most)};
	int level = NewGUCNestLevel();
	Portal cursor;

	pin("search_path", "pg_catalog, pg_temp");
	pin("client_min_messages", "error");
	pin("bytea_output", "hex");
	pin("jit", "off");
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	cursor = SPI_cursor_open(NULL, plan_of(reading->query), arguments,
							 reading->of_all ? "n " : NULL, true);
	for (SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH); SPI_processed > 0;
		 SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH))
	{
		for (uint64 i = 0; i < SPI_processed; i++)
		{
			MemoryContext outer = MemoryContextSwitchTo(scratch);
			const char *row = SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1);

			etl_rows_add_text(reading->rows,
							  reading->gives_subjects
								  ? etl_pseudonym_issue(reading->mask, row)
								  : etl_mask_row(reading->mask, row, reading->subjects));
			etl_rows_emit(reading->rows);
			MemoryContextSwitchTo(outer);
			MemoryContextReset(scratch);
		}
		SPI_freetuptable(SPI_tuptable);
	}
	SPI_cursor_close(cursor);
	SPI_finish();
	AtEOXact_GUC(true, level);
	MemoryContextDelete(scratch);
}

static const char *
or_empty(const char *text)
{
	return text != NULL ? text : "";
}

/* A new error, because the old one's context can quote a row. */
static void
raise_masked(const Reading *reading, const ErrorData *error)
{
	const char *text = psprintf("%s %s %s", or_empty(error->message), or_empty(error->detail),
								or_empty(error->hint));

	if (etl_mask_withholds(reading->mask, text, reading->subjects))
		ereport(ERROR, errcode(error->sqlerrcode),
				errmsg("error %s, whose message tells of something classified",
					   unpack_sql_state(error->sqlerrcode)));
	ereport(ERROR, errcode(error->sqlerrcode), errmsg("%s", or_empty(error->message)),
			error->detail != NULL ? errdetail("%s", error->detail) : 0,
			error->hint != NULL ? errhint("%s", error->hint) : 0);
}

PG_FUNCTION_INFO_V1(etl_reads_masked);
Datum
etl_reads_masked(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(etl_granted_patterns(GetUserId(), ETL_RIGHT_READ) == NIL &&
				   etl_granted_patterns(GetUserId(), ETL_RIGHT_REDACTED) != NIL);
}

static void
read_or_raise_masked(const Reading *reading)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	etl_output_is_masked = true;
	PG_TRY();
	{
		read_masked(reading);
	}
	PG_CATCH();
	{
		etl_output_is_masked = false;
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	etl_output_is_masked = false;
	if (error != NULL)
		raise_masked(reading, error);
}

PG_FUNCTION_INFO_V1(etl_redacted);
Datum
etl_redacted(PG_FUNCTION_ARGS)
{
	bool is_function = PG_NARGS() > 1;
	List *references = is_function ? etl_text_list(PG_GETARG_DATUM(1)) : NIL;
	Reading reading = {.mask = etl_mask_create(),
					   .query = query_for(etl_text_arg(fcinfo, 0, "source"), is_function),
					   .most = is_function ? PG_GETARG_INT32(2) : 0,
					   .rows = etl_rows_begin(fcinfo)};
	ListCell *cell;

	foreach(cell, references)
		add_reference(&reading, lfirst(cell));
	read_or_raise_masked(&reading);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(etl_redacted_subjects);
Datum
etl_redacted_subjects(PG_FUNCTION_ARGS)
{
	read_or_raise_masked(&(Reading){
		.mask = etl_mask_create(),
		.query = PG_GETARG_BOOL(0) ? "SELECT DISTINCT subject FROM " ETL_SCHEMA
									 ".imported_rows WHERE starts_subject"
								   : "SELECT unnest(" ETL_SCHEMA ".matching_subjects('{*}'))",
		.gives_subjects = true,
		.rows = etl_rows_begin(fcinfo)});
	return (Datum) 0;
}

static const EtlMask *
mask_of_query(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		fcinfo->flinfo->fn_extra = etl_mask_create();
		MemoryContextSwitchTo(outer);
	}
	return fcinfo->flinfo->fn_extra;
}

PG_FUNCTION_INFO_V1(etl_redacted_of);
Datum
etl_redacted_of(PG_FUNCTION_ARGS)
{
	const char *all_rows = query_for(etl_text_arg(fcinfo, 0, "source"), false);
	Reading reading = {.mask = mask_of_query(fcinfo),
					   .query = psprintf("%s WHERE t.subject = $1[1]", all_rows),
					   .rows = etl_rows_begin(fcinfo)};
	const char *subject = etl_subject_behind(reading.mask, etl_text_arg(fcinfo, 1, "subject"));

	if (subject == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a pseudonym no longer names a subject"),
				errhint("The signing key or a classification has just changed. Try again."));
	reading.references = etl_append_text(NIL, subject);
	read_or_raise_masked(&reading);
	return (Datum) 0;
}

/* Its functions have a prefix of their own, because each of their rows has to name its subject. */
PG_FUNCTION_INFO_V1(etl_redacted_matching);
Datum
etl_redacted_matching(PG_FUNCTION_ARGS)
{
	const char *source = psprintf("matching_%s", etl_text_arg(fcinfo, 0, "source"));
	List *patterns = etl_text_list(PG_GETARG_DATUM(1));
	Reading reading = {.mask = etl_mask_create(),
					   .query = query_for(source, true),
					   .of_all = etl_any_pattern_matches(patterns, "*"),
					   .most = PG_GETARG_INT32(2),
					   .rows = etl_rows_begin(fcinfo)};
	ListCell *cell;

	foreach(cell, reading.of_all ? NIL : etl_recorded_subjects())
	{
		if (etl_any_pattern_matches(
				patterns, etl_subject_unquoted(etl_mask_subject(reading.mask, lfirst(cell)))))
			reading.references = lappend(reading.references, lfirst(cell));
	}
	read_or_raise_masked(&reading);
	return (Datum) 0;
}
