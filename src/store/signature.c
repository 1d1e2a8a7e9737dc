/*
 * Computing and checking the signature of one row.
 *
 * The signed message is the table's name, the previous signature, and the name and value of
 * each column of the row's scheme that is not null.
 *
 * Scheme 1 signed jsonb as the database that wrote the row printed it, and did not note that
 * database's encoding.  So a restored row of that scheme is valid if it verifies under any
 * encoding.  Later schemes sign jsonb as a UTF8 database prints it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "store/jsonb_text.h"
#include "store/keys.h"
#include "store/signature.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"

/* A row whose signature is to be computed, and what came of the last attempt. */
typedef struct Signer
{
	EtlRecord *record;
	const EtlSignedLayout *layout;
	const EtlHash *previous;

	bool lacks_key;
	bool depends_on_encoding; /* it has jsonb that is not ASCII */
	EtlHash results_hash;
	EtlHash signature;
} Signer;

/* Adds a text array to the message, with its bounds. */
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

/* Adds a value of any type but jsonb to the message. */
static void
put_value(StringInfo out, Form_pg_attribute column, Datum value, Oid role_type)
{
	if (column->atttypid == TEXTOID)
		etl_put_text(out, etl_bytes_of_varlena(PG_DETOAST_DATUM_PACKED(value)));
	else if (column->atttypid == role_type)
		etl_put_signed_role(out, value);
	else if (column->atttypid == TEXTARRAYOID)
		put_array(out, value);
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

/*
 * Adds a jsonb column's name and value to the message, as a database of that encoding prints
 * it.  Returns false if such a database cannot hold the value.
 */
static bool
put_jsonb(Signer *signer, StringInfo message, const char *name, Datum value, int encoding)
{
	EtlJsonbText text =
		etl_jsonb_text_in(DatumGetCString(DirectFunctionCall1(jsonb_out, value)), encoding);

	if (text.native == NULL)
		return false;
	if (etl_scheme_of(signer->record, signer->layout) == ETL_FIRST_SCHEME &&
		!pg_is_ascii(text.native))
		signer->depends_on_encoding = true;
	if (strcmp(name, ETL_RESULTS) == 0)
	{
		signer->results_hash = etl_hash((EtlBytes){text.native, strlen(text.native)});
		etl_put_string(message, ETL_RESULTS_HASH);
		etl_put_section(message,
						(EtlBytes){(const char *) signer->results_hash.bytes, ETL_HASH_LENGTH});
	}
	else
	{
		etl_put_string(message, name);
		appendBinaryStringInfo(message, text.utf8, (int) strlen(text.utf8) + 1);
	}
	return true;
}

/*
 * Computes the row's signature, with jsonb as that encoding has it.  Returns false if the
 * encoding cannot hold the row, or this database lacks the row's key.
 */
static bool
sign(Signer *signer, int encoding)
{
	EtlRecord *record = signer->record;
	const EtlSignedLayout *layout = signer->layout;
	const EtlSignedColumn *end = layout->columns + layout->ncolumns;
	int32 scheme = etl_scheme_of(record, layout);
	const bool *nulls = record->nulls;
	Oid role_type = etl_store_type("role");
	StringInfoData message;

	initStringInfo(&message);
	appendStringInfoSpaces(&message, VARHDRSZ);
	etl_put_string(&message, RelationGetRelationName(record->table));
	etl_put_hash(&message, signer->previous);
	for (const EtlSignedColumn *next = layout->columns; next < end; next++)
	{
		int position = next->position;
		Form_pg_attribute column;

		if (nulls[position] || next->scheme > scheme)
			continue;
		column = TupleDescAttr(RelationGetDescr(record->table), position);
		if (column->atttypid != JSONBOID)
		{
			etl_put_string(&message, NameStr(column->attname));
			put_value(&message, column, record->values[position], role_type);
		}
		else if (!put_jsonb(signer, &message, NameStr(column->attname), record->values[position],
							encoding))
			return false;
	}
	SET_VARSIZE(message.data, message.len);
	signer->lacks_key = !etl_key_sign((int32) etl_number_of(record, "key_id"),
									  (bytea *) message.data, &signer->signature);
	return !signer->lacks_key;
}

/* Raises an error if a new row has a value that its scheme would leave unsigned. */
static void
require_all_signed(const EtlRecord *record, const EtlSignedLayout *layout)
{
	int unsigned_values = 0;

	if (layout->ncolumns + 1 == layout->natts)
		return; /* the one other column is the signature */
	for (int i = 0; i < layout->natts; i++)
		unsigned_values += !record->nulls[i];
	for (int i = 0; i < layout->ncolumns; i++)
		unsigned_values -= !record->nulls[layout->columns[i].position];
	if (unsigned_values > 0)
		elog(ERROR, "a row of \"%s\" has a column that no signature scheme lists",
			 RelationGetRelationName(record->table));
}

/*
 * Sets a new row's scheme and signature, and returns the signature.  All its other columns
 * must be set.  "previous" is the signature before it in its chain, or all zeros.
 */
EtlHash
etl_row_sign(EtlRecord *record, const EtlHash *previous)
{
	Signer signer = {record, etl_signed_layout(record->table), previous};

	/* Spare the search for the column.  It is an error if the table lacks it. */
	record->next = Max(signer.layout->scheme_position, 0);
	etl_set_datum(record, ETL_SCHEME_COLUMN, INT4OID, Int32GetDatum(ETL_CURRENT_SCHEME));
	require_all_signed(record, signer.layout);
	if (!sign(&signer, PG_UTF8))
		elog(ERROR, "could not sign a row of \"%s\"", RelationGetRelationName(record->table));
	etl_set_hash(record, "signature", &signer.signature);
	return signer.signature;
}

/* Returns true if the Signer's row has the signature that is due under this encoding. */
static bool
verifies_in(int encoding, void *argument)
{
	Signer *signer = argument;
	EtlHash stored = etl_hash_of(signer->record, "signature");

	return sign(signer, encoding) && etl_hash_equal(&stored, &signer->signature);
}

/* Returns true if another installation wrote the row.  The actor's stamp says so, and is signed. */
static bool
was_restored(EtlRecord *record)
{
	Datum actor = etl_field_datum(record, "actor", etl_store_type("role"));

	return actor != (Datum) 0 && etl_role_ids(actor).stamp != etl_store_stamp();
}

/* Checks the Signer's row, and leaves in the Signer the hash of the results that goes with it. */
static EtlRowValidity
check(Signer *signer)
{
	bool is_first_scheme = etl_scheme_of(signer->record, signer->layout) == ETL_FIRST_SCHEME;
	bool verifies = verifies_in(is_first_scheme ? GetDatabaseEncoding() : PG_UTF8, signer);
	Signer other = *signer;

	if (!etl_row_fits_scheme(signer->record, signer->layout))
		return ETL_ROW_TAMPERED;
	if (verifies)
		return ETL_ROW_VALID;
	if (signer->lacks_key)
		return ETL_ROW_KEY_MISSING;
	if (!signer->depends_on_encoding || !was_restored(signer->record) ||
		etl_find_encoding(verifies_in, &other) < 0)
		return ETL_ROW_TAMPERED;
	*signer = other;
	return ETL_ROW_VALID;
}

/* Checks a stored row's signature, given the signature before it in its chain, or all zeros. */
EtlRowValidity
etl_row_check(EtlRecord *record, const EtlHash *previous)
{
	return check(&(Signer){record, etl_signed_layout(record->table), previous});
}

/*
 * Returns the hash by which a row of impact_log signs its results, which must not be null.  A
 * row that does not verify with its results does not verify with this hash either.
 */
EtlHash
etl_row_results_hash(EtlRecord *record, const EtlHash *previous)
{
	Signer signer = {record, etl_signed_layout(record->table), previous};

	Assert(!etl_is_null(record, ETL_RESULTS));
	check(&signer);
	return signer.results_hash;
}
