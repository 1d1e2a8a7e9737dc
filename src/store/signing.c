/*
 * Signed, chained rows.
 *
 * The signed message is the table's name, the previous signature, and the name
 * and value of each other column that is not null.  So a later release can add
 * a column, and a dump can be restored anywhere, without breaking a signature.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "miscadmin.h"
#include "model/json.h"
#include "store/installation.h"
#include "store/keys.h"
#include "store/locks.h"
#include "store/signing.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

bool etl_wrote_evidence;

static void
put_array(StringInfo out, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Datum *items;
	bool *nulls;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
	etl_put_uint(out, ARR_NDIM(array));
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		etl_put_int(out, ARR_LBOUND(array)[i]);
		etl_put_uint(out, ARR_DIMS(array)[i]);
	}
	for (int i = 0; i < count; i++)
		etl_put_optional_string(out, nulls[i] ? NULL : TextDatumGetCString(items[i]));
}

static void
put_value(StringInfo out, Form_pg_attribute column, Datum value, Oid role_type)
{
	if (column->atttypid == TEXTOID)
		etl_put_text(out, etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(value)));
	else if (column->atttypid == role_type)
		etl_put_signed_role(out, value);
	else if (column->atttypid == TEXTARRAYOID)
		put_array(out, value);
	else if (column->atttypid == JSONBOID)
		etl_put_string(out, DatumGetCString(DirectFunctionCall1(jsonb_out, value)));
	else if (column->attlen == -1)
		etl_put_section(out, etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(value)));
	else if (column->attlen == sizeof(int64))
		etl_put_int(out, DatumGetInt64(value));
	else if (column->attlen == sizeof(int32))
		etl_put_int(out, DatumGetInt32(value));
	else if (column->atttypid == BOOLOID)
		etl_put_uint(out, DatumGetBool(value));
	else
		elog(ERROR, "cannot sign column \"%s\"", NameStr(column->attname));
}

EtlHash
etl_results_hash(EtlRecord *record)
{
	const char *text = etl_jsonb_of(record, ETL_RESULTS);

	return etl_hash((EtlBytes){text, strlen(text)});
}

bool
etl_evidence_signature(EtlRecord *record, const EtlHash *previous, EtlHash *signature)
{
	TupleDesc columns = RelationGetDescr(record->table);
	Oid role_type = etl_store_type("role");
	StringInfoData message;

	initStringInfo(&message);
	appendStringInfoSpaces(&message, VARHDRSZ);
	etl_put_string(&message, RelationGetRelationName(record->table));
	etl_put_hash(&message, previous);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (record->nulls[i] || column->attisdropped ||
			(column->atttypid == BYTEAOID && strcmp(NameStr(column->attname), "signature") == 0))
			continue;
		if (column->atttypid == JSONBOID && strcmp(NameStr(column->attname), ETL_RESULTS) == 0)
		{
			EtlHash hash = etl_results_hash(record);

			etl_put_string(&message, ETL_RESULTS_HASH);
			etl_put_section(&message, (EtlBytes){(const char *) hash.bytes, ETL_HASH_LENGTH});
			continue;
		}
		etl_put_string(&message, NameStr(column->attname));
		put_value(&message, column, record->values[i], role_type);
	}
	SET_VARSIZE(message.data, message.len);
	return etl_key_sign((int32) etl_number_of(record, "key_id"), (bytea *) message.data, signature);
}

/* A transaction that has a lane gets it again, unless a lower one has become free. */
static int32
take_lane(void)
{
	int32 lane = 0;

	while (!etl_try_lock(ETL_LOCK_LANE, lane))
		lane++;
	return lane;
}

static EtlCursor *
backward_in(const EtlRecord *record, const char *index_suffix)
{
	EtlCursor *cursor =
		etl_cursor(psprintf("%s%s", RelationGetRelationName(record->table), index_suffix));

	cursor->backward = true;
	return cursor;
}

/*
 * A sequence would change what lastval() gives the user.  The dirty snapshot
 * also sees the rows of transactions that are still open.
 */
static int64
next_id(const EtlRecord *record)
{
	EtlCursor *cursor = backward_in(record, "_pkey");
	SnapshotData dirty;
	EtlRecord *last;
	int64 id = 0;

	InitDirtySnapshot(dirty);
	cursor->snapshot = &dirty;
	if ((last = etl_cursor_next(cursor)) != NULL)
	{
		id = etl_number_of(last, "id");
		etl_cursor_close(cursor);
	}
	return id + 1;
}

void
etl_set_actor(EtlRecord *record, const EtlActor *actor)
{
	etl_set_role(record, "actor", &actor->login);
	etl_set_role(record, "actor_role", &actor->role);
}

static int64
append(EtlRecord *record, int32 lane, const EtlHash *previous, EtlHash *signature)
{
	Oid table = RelationGetRelid(record->table);
	int64 id;

	if (etl_is_null(record, "recorded_at"))
		etl_set_number(record, "recorded_at", GetCurrentTimestamp());
	etl_set_number(record, "lane", lane);
	etl_set_number(record, "key_id", etl_key_current());
	if (etl_is_null(record, "actor"))
	{
		EtlActor actor = etl_actor(GetUserId());

		etl_set_actor(record, &actor);
	}

	etl_lock(ETL_LOCK_NEXT_ID, table);
	id = next_id(record);
	etl_set_number(record, "id", id);
	if (!etl_evidence_signature(record, previous, signature))
		elog(ERROR, "the signing key vanished");
	etl_set_hash(record, "signature", signature);
	etl_record_insert(record);
	etl_unlock(ETL_LOCK_NEXT_ID, table);
	etl_wrote_evidence = true;
	return id;
}

int64
etl_evidence_append_after(EtlRecord *record, const EtlHash *previous, EtlHash *signature)
{
	return append(record, take_lane(), previous, signature);
}

int64
etl_evidence_append(EtlRecord *record)
{
	int32 lane = take_lane();
	EtlCursor *cursor = backward_in(record, "_chain");
	EtlHash previous = {0};
	EtlHash signature;
	EtlRecord *last;

	etl_where_number(cursor, BTEqualStrategyNumber, lane);
	if ((last = etl_cursor_next(cursor)) != NULL)
	{
		previous = etl_hash_of(last, "signature");
		etl_cursor_close(cursor);
	}
	return append(record, lane, &previous, &signature);
}

List *
etl_evidence_tables(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, etl_store_tables())
	{
		char *name = get_rel_name(lfirst_oid(cell));

		if (name != NULL && pg_str_endswith(name, ETL_EVIDENCE_SUFFIX))
			names = lappend(names, name);
	}
	return names;
}

void
etl_prepare_to_write(const char *function)
{
	const char *command = psprintf("%s()", function);

	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	etl_key_ensure();
}

void
etl_audit(const char *event, const char *subject, int32 version, const char *request,
		  const char *detail)
{
	EtlRecord *record = etl_record_create("audit_log");

	etl_set_text(record, "event", event);
	etl_set_text(record, "subject", subject);
	etl_set_optional_number(record, "version", version);
	etl_set_text(record, "request", request);
	etl_set_jsonb(record, "detail", detail);
	etl_evidence_append(record);
}

const char *
etl_detail(const char *key, ...)
{
	StringInfoData out;
	va_list arguments;

	initStringInfo(&out);
	etl_json_open(&out, NULL, '{');
	va_start(arguments, key);
	for (; key != NULL; key = va_arg(arguments, const char *))
		etl_json_put_string(&out, key, va_arg(arguments, const char *));
	va_end(arguments);
	appendStringInfoChar(&out, '}');
	return out.data;
}
