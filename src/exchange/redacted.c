/* Running our own queries for roles that have the right "redacted", and masking their results. */
#include "postgres.h"

#include "capture/reference.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "exchange/pseudonyms.h"
#include "exchange/redacted.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "model/kind_of_subject.h"
#include "model/map.h"
#include "model/strip.h"
#include "server/call.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define ROWS_PER_FETCH 100

/* One of our queries, which takes the references as $1 and "most" as $2, and where its rows go. */
typedef struct Reading
{
	const EtlMask *mask;
	const char *query;
	List *references;
	bool of_all;	/* then the query gets NULL for them */
	List *subjects; /* those that every row and error tells of */
	int32 most;
	bool gives_subjects; /* and not rows as JSON */
	EtlRows *rows;
} Reading;

/*
 * Adds a reference, with the subject in place of a pseudonym.  It is resolved here, with the
 * caller's search path, which the query does not have.
 */
static void
add_reference(Reading *reading, const char *text)
{
	EtlReference reference = etl_reference_parse(text);
	const char *subject = etl_subject_behind(reading->mask, reference.subject);
	const char *selector = reference.selector == ETL_AT_LIVE ? "" : strrchr(text, '@');
	bool is_shared;

	if (subject == NULL)
		subject = reference.subject;
	reading->subjects = etl_append_text(reading->subjects, subject);
	if (etl_kind_by_name(subject, &is_shared) == ETL_SCHEMA_SUBJECT)
		subject = psprintf("schema:%s", subject);
	reading->references = lappend(reading->references, psprintf("%s%s", subject, selector));
}

/*
 * Returns the query that gives the rows of one of our views or functions as JSON.  Only a
 * superuser can add a view or function to our schema.
 */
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

/* Changes a setting until the current GUC nesting level ends. */
static void
pin(const char *setting, const char *value)
{
	set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Returns a query's plan, which is kept for the session.  A view is read once for each
 * subject, and planning would take longer than reading.
 */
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

/*
 * Runs the query, and adds its masked rows to the result.  It uses a cursor, because that
 * starts no parallel worker, which would not know that the right counts.
 */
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

/*
 * Raises an error again, without its message if that tells of something classified.  It is a
 * new error, because the old one's context can quote a row.
 */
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

/* While this is on, "redacted" counts as "read", and secrets are left out of what is printed. */
static void
set_masking(bool on)
{
	etl_output_is_masked = on;
	etl_secret_replacement = on ? ETL_WITHHELD : NULL;
}

/* Calls read_masked() with masking on, and masks any error. */
static void
read_or_raise_masked(const Reading *reading)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	set_masking(true);
	PG_TRY();
	{
		read_masked(reading);
	}
	PG_CATCH();
	{
		set_masking(false);
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	set_masking(false);
	if (error != NULL)
		raise_masked(reading, error);
}

/* Adds the masked rows of a view of the schema etlantic. */
void
etl_masked_view(EtlRows *rows, const char *view)
{
	read_or_raise_masked(
		&(Reading){.mask = etl_mask_create(), .query = query_for(view, false), .rows = rows});
}

/* Adds the masked rows of a view that are of one subject, given by its name or its pseudonym. */
void
etl_masked_view_of(EtlRows *rows, const EtlMask *mask, const char *view, const char *name)
{
	Reading reading = {.mask = mask,
					   .query = psprintf("%s WHERE t.subject = $1[1]", query_for(view, false)),
					   .rows = rows};
	const char *subject = etl_subject_behind(mask, name);

	if (subject == NULL)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a pseudonym no longer names a subject"),
				errhint("The signing key or a classification has just changed. Try again."));
	reading.references = etl_append_text(NIL, subject);
	read_or_raise_masked(&reading);
}

/*
 * Adds the masked rows that etlantic.unmasked_FUNCTION(references, most) gives.  The
 * references may have pseudonyms.
 */
void
etl_masked_function(EtlRows *rows, const char *function, const List *references, int32 most)
{
	Reading reading = {
		.mask = etl_mask_create(), .query = query_for(function, true), .most = most, .rows = rows};
	ListCell *cell;

	foreach(cell, references)
		add_reference(&reading, lfirst(cell));
	read_or_raise_masked(&reading);
}

/*
 * Adds the masked rows that etlantic.unmasked_matching_FUNCTION() gives for the subjects
 * whose masked names match a pattern.  Those functions have a prefix of their own, because
 * each of their rows has to name its subject.
 */
void
etl_masked_matching(EtlRows *rows, const char *function, const List *patterns, int32 most)
{
	Reading reading = {.mask = etl_mask_create(),
					   .query = query_for(psprintf("matching_%s", function), true),
					   .of_all = etl_any_pattern_matches(patterns, "*"),
					   .most = most,
					   .rows = rows};
	ListCell *cell;

	if (!reading.of_all)
	{
		foreach(cell, etl_recorded_subjects())
		{
			if (etl_any_pattern_matches(
					patterns, etl_subject_unquoted(etl_mask_subject(reading.mask, lfirst(cell)))))
				reading.references = lappend(reading.references, lfirst(cell));
		}
	}
	read_or_raise_masked(&reading);
}

/* Adds the name or pseudonym of each local subject, or of each imported one. */
void
etl_masked_subjects(EtlRows *rows, bool imported)
{
	const char *query = imported ? "SELECT DISTINCT subject FROM " ETL_SCHEMA
								   ".imported_rows WHERE starts_subject"
								 : "SELECT unnest(" ETL_SCHEMA ".matching_subjects('{*}'))";

	read_or_raise_masked(&(Reading){
		.mask = etl_mask_create(), .query = query, .gives_subjects = true, .rows = rows});
}
