/* The SQL interface of schema_observation and change_set: I/O, casts, operators, accessors. */
#include "postgres.h"

#include "common/hashfn.h"
#include "diff/diff.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "model/strip.h"
#include "server/call.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#define OBSERVATION "schema_observation"
#define CHANGE_SET "change_set"
#define BAD_TEXT ERRCODE_INVALID_TEXT_REPRESENTATION

/* Input and output of an array call these for each element, so they leave only their result. */
static MemoryContext
enter_work_context(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "etlantic I/O", ALLOCSET_DEFAULT_SIZES));
}

/* Returns a copy of a value in the caller's context.  "length" is that of its type. */
static Datum
leave_work_context(MemoryContext caller, Datum value, int length)
{
	MemoryContext work = MemoryContextSwitchTo(caller);

	value = datumCopy(value, false, length);
	MemoryContextDelete(work);
	return value;
}

static Datum
observation_from_text(const char *text, int sqlstate)
{
	MemoryContext caller = enter_work_context();
	EtlJson json = etl_json_parse_text(text, OBSERVATION, sqlstate);

	return leave_work_context(caller, etl_observation_datum(etl_observation_from_json(&json)), -1);
}

static Datum
change_set_from_text(const char *text, int sqlstate)
{
	EtlJson json = etl_json_parse_text(text, CHANGE_SET, sqlstate);

	return etl_change_set_datum(etl_change_set_from_json(&json));
}

static EtlBytes
receive(FunctionCallInfo fcinfo)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length = message->len - message->cursor;

	return (EtlBytes){pq_getmsgbytes(message, length), length};
}

/*
 * Binary input is accepted only if its text form reads back as the very same
 * bytes.  So it obeys every rule of text input, and can be dumped and restored.
 */
static Datum
check_round_trip(EtlBytes received, const char *text, Datum (*from_text)(const char *, int))
{
	Datum value;
	EtlBytes again;

	pg_verifymbstr(text, (int) strlen(text), false);
	value = from_text(text, ERRCODE_INVALID_BINARY_REPRESENTATION);
	again = etl_bytes_of_datum(value);
	if (again.length != received.length || memcmp(again.data, received.data, again.length) != 0)
		etl_report_damage("The value is not in canonical form.");
	return value;
}

/* Reads a schema_observation from its JSON. */
PG_FUNCTION_INFO_V1(etl_observation_in);
Datum
etl_observation_in(PG_FUNCTION_ARGS)
{
	return observation_from_text(PG_GETARG_CSTRING(0), BAD_TEXT);
}

/* Returns the canonical JSON of a schema_observation, or in a masked query that without secrets. */
PG_FUNCTION_INFO_V1(etl_observation_out);
Datum
etl_observation_out(PG_FUNCTION_ARGS)
{
	MemoryContext caller = enter_work_context();
	EtlObservation *observation = ETL_GETARG_OBSERVATION(0);

	if (etl_secret_replacement != NULL)
		observation = etl_observation_without_secrets(observation, etl_secret_replacement);
	return leave_work_context(caller, CStringGetDatum(etl_observation_json(observation)), -2);
}

/* Reads a schema_observation from its binary form, which must be canonical. */
PG_FUNCTION_INFO_V1(etl_observation_recv);
Datum
etl_observation_recv(PG_FUNCTION_ARGS)
{
	EtlBytes bytes = receive(fcinfo);

	return check_round_trip(bytes, etl_observation_json(etl_observation_from_bytes(bytes)),
							observation_from_text);
}

/* Reads a change_set from its JSON. */
PG_FUNCTION_INFO_V1(etl_change_set_in);
Datum
etl_change_set_in(PG_FUNCTION_ARGS)
{
	return change_set_from_text(PG_GETARG_CSTRING(0), BAD_TEXT);
}

/* Returns the canonical JSON of a change_set. */
PG_FUNCTION_INFO_V1(etl_change_set_out);
Datum
etl_change_set_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(etl_change_set_json(ETL_GETARG_CHANGE_SET(0)));
}

/* Reads a change_set from its binary form, which must be canonical for its version. */
PG_FUNCTION_INFO_V1(etl_change_set_recv);
Datum
etl_change_set_recv(PG_FUNCTION_ARGS)
{
	EtlBytes bytes = receive(fcinfo);

	return check_round_trip(bytes, etl_change_set_json(etl_change_set_from_bytes(bytes)),
							change_set_from_text);
}

/* Returns the binary form of either type.  It is the stored form, which is portable. */
PG_FUNCTION_INFO_V1(etl_stored_value_send);
Datum
etl_stored_value_send(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(PG_GETARG_BYTEA_P_COPY(0));
}

/* A sort or an index compares many times in one memory context, so this leaves nothing there. */
static EtlHash
digest_of_argument(FunctionCallInfo fcinfo, int n)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(PG_GETARG_DATUM(n));
	EtlBytes bytes = etl_bytes_of_varlena(value);
	EtlHash fingerprint;
	EtlHash digest;

	etl_open_stored_value(&bytes, &fingerprint, &digest);
	PG_FREE_IF_COPY(value, n);
	return digest;
}

static int
compare_observations(FunctionCallInfo fcinfo)
{
	EtlHash a = digest_of_argument(fcinfo, 0);
	EtlHash b = digest_of_argument(fcinfo, 1);
	int order = memcmp(a.bytes, b.bytes, ETL_HASH_LENGTH);

	return (order > 0) - (order < 0);
}

#define COMPARISON(name, holds)                                                                    \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		int order = compare_observations(fcinfo);                                                  \
                                                                                                   \
		PG_RETURN_BOOL(holds);                                                                     \
	}                                                                                              \
	extern int no_such_variable

COMPARISON(etl_observation_eq, order == 0);
COMPARISON(etl_observation_ne, order != 0);
COMPARISON(etl_observation_lt, order < 0);
COMPARISON(etl_observation_le, order <= 0);
COMPARISON(etl_observation_gt, order > 0);
COMPARISON(etl_observation_ge, order >= 0);

/* Orders two observations by their digests, for B-tree indexes and sorting. */
PG_FUNCTION_INFO_V1(etl_observation_cmp);
Datum
etl_observation_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(compare_observations(fcinfo));
}

/* Returns a hash of an observation's digest, for hash indexes and joins. */
PG_FUNCTION_INFO_V1(etl_observation_hash);
Datum
etl_observation_hash(PG_FUNCTION_ARGS)
{
	EtlHash digest = digest_of_argument(fcinfo, 0);

	return hash_any(digest.bytes, ETL_HASH_LENGTH);
}

/* Returns the fingerprint of an observation as text. */
PG_FUNCTION_INFO_V1(etl_schema_fingerprint);
Datum
etl_schema_fingerprint(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(etl_hash_text(&ETL_GETARG_OBSERVATION(0)->fingerprint));
}

/* Returns the digest of an observation as text. */
PG_FUNCTION_INFO_V1(etl_schema_digest);
Datum
etl_schema_digest(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(etl_hash_text(&ETL_GETARG_OBSERVATION(0)->digest));
}

/* Returns a row for each field of an observation, at every depth. */
PG_FUNCTION_INFO_V1(etl_schema_fields);
Datum
etl_schema_fields(PG_FUNCTION_ARGS)
{
	const EtlShape *shape = etl_observation_shape(ETL_GETARG_OBSERVATION(0));
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, shape->fields)
	{
		const EtlField *field = lfirst(cell);

		etl_rows_add_text(rows, etl_field_path(field));
		etl_rows_add_int(rows, field->position);
		etl_rows_add_int(rows, field->depth);
		etl_rows_add_text(rows, etl_type_text(&field->type));
		etl_rows_add_text(rows, field->physical_type);
		etl_rows_add(rows, BoolGetDatum(field->nullability == ETL_NULLABLE),
					 field->nullability == ETL_NULLABILITY_UNSTATED);
		etl_rows_add_text(rows, etl_expression_text(etl_field_default(field)));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

/* Returns a row for each change of a change set. */
PG_FUNCTION_INFO_V1(etl_changes);
Datum
etl_changes(PG_FUNCTION_ARGS)
{
	const EtlChangeSet *set = ETL_GETARG_CHANGE_SET(0);
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, set->changes)
	{
		etl_rows_add_change(rows, lfirst(cell));
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}

/* Returns the highest impact in a change set, or null if it has no changes. */
PG_FUNCTION_INFO_V1(etl_overall_impact);
Datum
etl_overall_impact(PG_FUNCTION_ARGS)
{
	const char *word = etl_impact_word(etl_overall_impact_of(ETL_GETARG_CHANGE_SET(0)->changes));

	if (word == NULL)
		PG_RETURN_NULL();
	return DirectFunctionCall2(enum_in, CStringGetDatum(word),
							   ObjectIdGetDatum(get_func_rettype(fcinfo->flinfo->fn_oid)));
}

/* Returns the change set from one observation to another. */
PG_FUNCTION_INFO_V1(etl_schema_diff);
Datum
etl_schema_diff(PG_FUNCTION_ARGS)
{
	return etl_change_set_datum(etl_diff(ETL_GETARG_OBSERVATION(0), ETL_GETARG_OBSERVATION(1)));
}

static void
check_encoding(const char *text)
{
	if (text != NULL)
		pg_verifymbstr(text, (int) strlen(text), false);
}

/*
 * Returns a row for each change in the "changes" column of one of our tables, with the rank of its
 * impact.  Anyone can pass any bytes, so the texts are checked too.
 */
PG_FUNCTION_INFO_V1(etl_stored_changes);
Datum
etl_stored_changes(PG_FUNCTION_ARGS)
{
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	foreach(cell, etl_changes_decode(etl_bytes_of_varlena(PG_GETARG_VARLENA_PP(0))))
	{
		const EtlChange *change = lfirst(cell);

		check_encoding(change->path);
		check_encoding(etl_value_display(change->before));
		check_encoding(etl_value_display(change->after));
		check_encoding(change->note);
		etl_rows_add_change(rows, change);
		etl_rows_add_int(rows, change->impact + 1);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
