/* Setting and reading the columns of one row by name, and inserting it. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "server/call.h"
#include "store/indexing.h"
#include "store/installation.h"
#include "store/locks.h"
#include "store/record.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"
#include "utils/rel.h"

static void report_layout(const EtlRecord *record, const char *column) pg_attribute_noreturn();

/* Raises the error for a column that is missing, has another type, or lacks a value. */
static void
report_layout(const EtlRecord *record, const char *column)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("column \"%s\" of table \"" ETL_SCHEMA ".%s\" is not as the library expects",
				   column, RelationGetRelationName(record->table)),
			errhint("Run ALTER EXTENSION etlantic UPDATE, or undo what changed the table."));
}

/*
 * Returns the column of that name, or raises an error.  The search starts after the last one
 * found.
 */
static Form_pg_attribute
find_column(EtlRecord *record, const char *column)
{
	TupleDesc columns = RelationGetDescr(record->table);

	for (int tried = 0; tried < columns->natts; tried++)
	{
		Form_pg_attribute attribute;

		if (record->next >= columns->natts)
			record->next = 0;
		attribute = TupleDescAttr(columns, record->next++);
		if (NameStr(attribute->attname)[0] == column[0] &&
			strcmp(NameStr(attribute->attname), column) == 0)
			return attribute;
	}
	report_layout(record, column);
}

/* Returns the column's index in the record's arrays, or raises an error unless it has that type. */
static int
position_of(EtlRecord *record, const char *column, Oid type)
{
	Form_pg_attribute attribute = find_column(record, column);

	if (attribute->atttypid != type)
		report_layout(record, column);
	return attribute->attnum - 1;
}

/*
 * Returns a new row of one of our tables, with every column null.  It locks the table until
 * the transaction ends, and keeps it open until the row is inserted.
 */
EtlRecord *
etl_record_create(const char *table)
{
	EtlRecord *record = palloc0(sizeof(EtlRecord));
	Oid relid = etl_store_relation(table);
	int ncolumns;

	etl_lock_own_relation(relid, relid, RowExclusiveLock);
	record->table = table_open(relid, NoLock);
	ncolumns = RelationGetNumberOfAttributes(record->table);
	record->values = palloc0(sizeof(Datum) * ncolumns);
	record->nulls = memset(palloc(ncolumns), true, ncolumns);
	return record;
}

/* Sets a column of the given type.  The value is not copied. */
void
etl_set_datum(EtlRecord *record, const char *column, Oid type, Datum value)
{
	int position = position_of(record, column, type);

	record->values[position] = value;
	record->nulls[position] = false;
}

/* Sets a text column, unless the value is NULL. */
void
etl_set_text(EtlRecord *record, const char *column, const char *value)
{
	if (value != NULL)
		etl_set_datum(record, column, TEXTOID, CStringGetTextDatum(value));
}

/* Sets a text[] column from a list of strings.  NIL gives an empty array. */
void
etl_set_texts(EtlRecord *record, const char *column, const List *values)
{
	etl_set_datum(record, column, TEXTARRAYOID, etl_text_array(values));
}

/* Sets a jsonb column from JSON text, unless that is NULL. */
void
etl_set_jsonb(EtlRecord *record, const char *column, const char *json)
{
	if (json != NULL)
		etl_set_datum(record, column, JSONBOID, etl_jsonb(json));
}

/* Sets a bytea column, unless the value's data is NULL. */
void
etl_set_bytes(EtlRecord *record, const char *column, EtlBytes value)
{
	if (value.data != NULL)
		etl_set_datum(record, column, BYTEAOID, etl_bytea(value));
}

/* Sets a bytea column to a hash, unless that is NULL or all zeros. */
void
etl_set_hash(EtlRecord *record, const char *column, const EtlHash *value)
{
	if (value != NULL && !etl_hash_is_absent(value))
		etl_set_bytes(record, column, (EtlBytes){(const char *) value->bytes, ETL_HASH_LENGTH});
}

/* Sets a column of type etlantic.role, unless the value is NULL. */
void
etl_set_role(EtlRecord *record, const char *column, const EtlRole *value)
{
	if (value != NULL)
		etl_set_datum(record, column, etl_store_type("role"), etl_role_datum(value));
}

/* Sets a boolean column.  False is stored as false, and not as null. */
void
etl_set_bool(EtlRecord *record, const char *column, bool value)
{
	etl_set_datum(record, column, BOOLOID, BoolGetDatum(value));
}

/* Returns a column of type integer, bigint, oid, timestamptz or pg_lsn, or raises an error. */
static Form_pg_attribute
find_number(EtlRecord *record, const char *column)
{
	Form_pg_attribute attribute = find_column(record, column);
	Oid type = attribute->atttypid;

	if (type != INT4OID && type != OIDOID && type != INT8OID && type != TIMESTAMPTZOID &&
		type != PG_LSNOID)
		report_layout(record, column);
	return attribute;
}

/* Sets a column of type integer, bigint, oid, timestamptz or pg_lsn.  The value must fit it. */
void
etl_set_number(EtlRecord *record, const char *column, int64 value)
{
	Form_pg_attribute attribute = find_number(record, column);

	record->values[attribute->attnum - 1] =
		attribute->attlen == sizeof(int64) ? Int64GetDatum(value) : Int32GetDatum((int32) value);
	record->nulls[attribute->attnum - 1] = false;
}

/* Does what etl_set_number() does, but leaves the column null for 0. */
void
etl_set_optional_number(EtlRecord *record, const char *column, int64 value)
{
	if (value != 0)
		etl_set_number(record, column, value);
}

/* Returns a column of type integer, bigint, oid, timestamptz or pg_lsn, or 0 if it is null. */
int64
etl_number_of(EtlRecord *record, const char *column)
{
	Form_pg_attribute attribute = find_number(record, column);
	Datum value = record->values[attribute->attnum - 1];

	if (record->nulls[attribute->attnum - 1])
		return 0;
	if (attribute->attlen == sizeof(int64))
		return DatumGetInt64(value);
	return attribute->atttypid == OIDOID ? (int64) DatumGetObjectId(value) : DatumGetInt32(value);
}

/* Returns true if the column, of any type, is null. */
bool
etl_is_null(EtlRecord *record, const char *column)
{
	return record->nulls[find_column(record, column)->attnum - 1];
}

/* Returns the column's datum, or 0 if it is null.  It points into the current row. */
static Datum
peek(EtlRecord *record, const char *column, Oid type)
{
	int position = position_of(record, column, type);

	return record->nulls[position] ? (Datum) 0 : record->values[position];
}

/* Returns a detoasted copy of a column of a variable-length type, or 0 if it is null. */
Datum
etl_field_datum(EtlRecord *record, const char *column, Oid type)
{
	Datum value = peek(record, column, type);

	return value != (Datum) 0 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) : value;
}

/* Returns a copy of a text column, or NULL if it is null. */
const char *
etl_text_of(EtlRecord *record, const char *column)
{
	Datum value = peek(record, column, TEXTOID);

	return value != (Datum) 0 ? TextDatumGetCString(value) : NULL;
}

/* Returns a text[] column as a new list of strings, or NIL if it is null. */
List *
etl_texts_of(EtlRecord *record, const char *column)
{
	Datum value = peek(record, column, TEXTARRAYOID);

	return value != (Datum) 0 ? etl_text_list(value) : NIL;
}

/* Returns a jsonb column as JSON text, or NULL if it is null. */
const char *
etl_jsonb_of(EtlRecord *record, const char *column)
{
	Datum value = peek(record, column, JSONBOID);

	return value != (Datum) 0 ? DatumGetCString(DirectFunctionCall1(jsonb_out, value)) : NULL;
}

/* Returns a copy of a bytea column.  Its data is NULL if the column is null. */
EtlBytes
etl_bytes_in(EtlRecord *record, const char *column)
{
	Datum value = etl_field_datum(record, column, BYTEAOID);

	if (value == (Datum) 0)
		return (EtlBytes){NULL, 0};
	return etl_bytes_of_datum(value);
}

/*
 * Returns the hash in a bytea column.  It is all zeros if the column is null, or has another
 * length, which only tampering makes.
 */
EtlHash
etl_hash_of(EtlRecord *record, const char *column)
{
	Datum value = peek(record, column, BYTEAOID);
	EtlHash hash = {0};

	if (value != (Datum) 0)
	{
		EtlBytes bytes = etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(value));

		if (bytes.length == ETL_HASH_LENGTH)
			memcpy(hash.bytes, bytes.data, ETL_HASH_LENGTH);
	}
	return hash;
}

/* Returns a column of type etlantic.role.  A null gives an invalid OID and an empty name. */
EtlRole
etl_role_of(EtlRecord *record, const char *column)
{
	Datum value = peek(record, column, etl_store_type("role"));

	return value != (Datum) 0 ? etl_role_from_datum(value) : (EtlRole){InvalidOid, ""};
}

/* Returns a boolean column, or false if it is null. */
bool
etl_bool_of(EtlRecord *record, const char *column)
{
	return DatumGetBool(peek(record, column, BOOLOID));
}

/*
 * Returns the index in a vocabulary of the word in a text column, or "otherwise" if the
 * column is null.  Any other word is an error.
 */
int
etl_word_of(EtlRecord *record, const char *column, const EtlVocabulary *vocabulary, int otherwise)
{
	const char *word = etl_text_of(record, column);

	return word != NULL ? etl_word_require(vocabulary, word) : otherwise;
}

/* Inserts the row into its table and indexes with heap_insert()'s options, and closes it. */
static void
insert(EtlRecord *record, int options)
{
	TupleDesc columns = RelationGetDescr(record->table);
	HeapTuple tuple = heap_form_tuple(columns, record->values, record->nulls);

	for (int i = 0; i < columns->natts; i++)
	{
		if (record->nulls[i] && TupleDescAttr(columns, i)->attnotnull)
			report_layout(record, NameStr(TupleDescAttr(columns, i)->attname));
	}
	heap_insert(record->table, tuple, GetCurrentCommandId(true), options, NULL);
	etl_insert_index_entries(record->table, record->values, record->nulls, &tuple->t_self);
	heap_freetuple(tuple);
	table_close(record->table, NoLock);
}

/*
 * Inserts a row as it is, unseen by logical decoding, and closes the record.  A new row of a
 * signed table goes through etl_evidence_append() instead.
 */
void
etl_record_insert(EtlRecord *record)
{
	insert(record, HEAP_INSERT_NO_LOGICAL);
}

/* Does what etl_record_insert() does, but lets logical replication carry the row. */
void
etl_record_insert_replicated(EtlRecord *record)
{
	insert(record, 0);
}
