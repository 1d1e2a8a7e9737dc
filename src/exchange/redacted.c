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
#include "exchange/mask.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "model/call.h"
#include "model/map.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define PSEUDONYM_PREFIX "redacted://"
#define ROWS_PER_FETCH 100

typedef struct Reading
{
	const EtlMask *mask;
	const char *query;
	List *references;
	bool of_all; /* then the query gets NULL for them */
	List *subjects;
	int32 most;
	EtlRows *rows;
} Reading;

/* Only hints, which spare a caller who goes through all pseudonyms a search for each. */
static MemoryContext hint_memory;
static EtlMap *hints;

static void
collect_hints(const EtlMask *mask)
{
	ListCell *cell;
	MemoryContext outer;

	if (hint_memory == NULL)
		hint_memory =
			AllocSetContextCreate(TopMemoryContext, "etlantic pseudonyms", ALLOCSET_SMALL_SIZES);
	hints = NULL;
	MemoryContextReset(hint_memory);
	outer = MemoryContextSwitchTo(hint_memory);
	hints = etl_map_create(8);
	MemoryContextSwitchTo(outer);
	foreach(cell, etl_recorded_subjects())
	{
		const char *pseudonym = etl_mask_subject(mask, lfirst(cell));

		if (pseudonym != lfirst(cell))
		{
			char *subject = MemoryContextStrdup(hint_memory, lfirst(cell));

			*etl_map_slot(hints, MemoryContextStrdup(hint_memory, pseudonym)) = subject;
		}
	}
}

static const char *
hinted_subject(const EtlMask *mask, const char *pseudonym)
{
	const char *subject = hints != NULL ? etl_map_get(hints, pseudonym) : NULL;

	return subject != NULL && strcmp(etl_mask_subject(mask, subject), pseudonym) == 0
			   ? pstrdup(subject)
			   : NULL;
}

static const char *
subject_behind(const EtlMask *mask, const char *name)
{
	const char *subject;

	/* Else a right guess of the name would show whose pseudonym it is. */
	if (strncmp(name, PSEUDONYM_PREFIX, strlen(PSEUDONYM_PREFIX)) != 0)
	{
		if (etl_mask_subject(mask, name) != name)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied: that name is classified"),
					errhint("Use a pseudonym from the view etlantic_redacted.subjects."));
		return name;
	}
	if ((subject = hinted_subject(mask, name)) != NULL)
		return subject;
	collect_hints(mask);
	subject = hinted_subject(mask, name);
	return subject != NULL ? subject : name;
}

/* Resolved with the caller's search path, which the query does not have. */
static void
add_reference(Reading *reading, const char *text)
{
	EtlReference reference = etl_reference_parse(text);
	const char *subject = subject_behind(reading->mask, reference.subject);
	const char *selector = reference.selector == ETL_AT_LIVE ? "" : strrchr(text, '@');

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

/* A cursor starts no parallel worker, which would not know that the right counts. */
static void
read_masked(const Reading *reading)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic masking", ALLOCSET_DEFAULT_SIZES);
	Datum arguments[] = {etl_text_array(reading->references), Int32GetDatum(reading->most)};
	Oid types[] = {TEXTARRAYOID, INT4OID};
	int level = NewGUCNestLevel();
	Portal cursor;

	pin("search_path", "pg_catalog, pg_temp");
	pin("client_min_messages", "error");
	pin("bytea_output", "hex");
	pin("jit", "off");
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	cursor = SPI_cursor_open_with_args(NULL, reading->query, 2, types, arguments,
									   reading->of_all ? "n " : NULL, true, 0);
	for (SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH); SPI_processed > 0;
		 SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH))
	{
		for (uint64 i = 0; i < SPI_processed; i++)
		{
			MemoryContext outer = MemoryContextSwitchTo(scratch);
			const char *row = SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1);

			etl_rows_add_text(reading->rows, etl_mask_row(reading->mask, row, reading->subjects));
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
