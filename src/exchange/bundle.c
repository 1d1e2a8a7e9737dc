/* Writing, reading and encrypting bundles. */
#include "postgres.h"

#include "common/string.h"
#include "exchange/bundle.h"
#include "mb/pg_wchar.h"
#include "model/errcodes.h"
#include "server/call.h"
#include "store/signing.h"
#include "utils/builtins.h"

#define MAGIC "etlantic bundle 1\n"
#define MAGIC_LENGTH (sizeof(MAGIC) - 1)

/* Appends a row in the form that bundles carry and that attestations sign. */
void
etl_exported_row_encode(StringInfo out, const EtlExportedRow *row)
{
	etl_put_string(out, row->evidence);
	etl_put_uint(out, row->id);
	etl_put_string(out, row->chain);
	etl_put_uint(out, row->place);
	etl_put_optional_string(out, row->subject);
	etl_put_uint(out, row->version);
	etl_put_hash(out, &row->previous);
	etl_put_hash(out, &row->signature);
	etl_put_uint(out, row->after_checkpoint);
	etl_put_uint(out, row->validity);
	etl_put_hash(out, &row->digest);
	etl_put_string(out, row->content);
}

/*
 * Returns the text, which may be NULL, or raises an error if it is not valid in this
 * database.  The origin may have another encoding, or none.
 */
static const char *
require_valid_text(const char *text)
{
	if (text != NULL)
		pg_verifymbstr(text, (int) strlen(text), false);
	return text;
}

/* Reads what etl_exported_row_encode() wrote. */
static EtlExportedRow
decode_row(EtlBytes *in)
{
	EtlExportedRow row;

	row.evidence = require_valid_text(etl_get_string(in));
	row.id = (int64) etl_get_uint(in, PG_INT64_MAX);
	row.chain = require_valid_text(etl_get_string(in));
	row.place = (int64) etl_get_uint(in, PG_INT64_MAX);
	row.subject = require_valid_text(etl_get_optional_string(in));
	row.version = (int32) etl_get_uint(in, PG_INT32_MAX);
	row.previous = etl_get_hash(in);
	row.signature = etl_get_hash(in);
	row.after_checkpoint = etl_get_uint(in, 1) != 0;
	row.validity = (EtlRowValidity) etl_get_uint(in, ETL_ROW_TAMPERED);
	row.digest = etl_get_hash(in);
	row.content = require_valid_text(etl_get_string(in));
	return row;
}

/*
 * Starts a bundle in "out", which it initializes.  "since" is the text of the position
 * before its first row.
 */
void
etl_bundle_begin(StringInfo out, const EtlOrigin *origin, const char *since)
{
	initStringInfo(out);
	appendStringInfoString(out, MAGIC);
	etl_put_string(out, origin->name);
	etl_put_string(out, since);
}

/* Appends a row.  "shape" is empty unless this is the bundle's first version with that digest. */
void
etl_bundle_add(StringInfo out, const EtlExportedRow *row, EtlBytes shape)
{
	etl_exported_row_encode(out, row);
	etl_put_section(out, shape);
}

/* Ends a bundle with the origin's signature over all of it. */
void
etl_bundle_end(StringInfo out, const EtlOrigin *origin)
{
	EtlHash signature = etl_origin_sign(origin, "bundle", etl_bytes_of(out));

	etl_put_hash(out, &signature);
}

/* Returns true if the bytes start as a bundle does that is not encrypted. */
bool
etl_bundle_is_plain(EtlBytes bytes)
{
	return bytes.length >= MAGIC_LENGTH && memcmp(bytes.data, MAGIC, MAGIC_LENGTH) == 0;
}

/* Returns what lies between a bundle's magic text and its signature, or raises an error. */
static EtlBytes
body_of(EtlBytes bytes)
{
	if (!etl_bundle_is_plain(bytes) || bytes.length < MAGIC_LENGTH + ETL_HASH_LENGTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("this value is not a bundle that this release can read"),
				errhint("If it is encrypted, pass its passphrase."));
	return (EtlBytes){bytes.data + MAGIC_LENGTH, bytes.length - MAGIC_LENGTH - ETL_HASH_LENGTH};
}

/* Returns the name of the origin that a bundle claims to be from.  No signature is checked. */
const char *
etl_bundle_origin(EtlBytes bytes)
{
	EtlBytes in = body_of(bytes);

	return require_valid_text(etl_get_string(&in));
}

/* Returns a bundle for etl_bundle_next(), or raises an error unless the origin signed it. */
EtlBundle
etl_bundle_open(EtlBytes bytes, const EtlOrigin *origin)
{
	EtlBundle bundle = {.origin = origin, .rows = body_of(bytes)};
	size_t length = bytes.length - ETL_HASH_LENGTH;
	EtlHash due = etl_origin_sign(origin, "bundle", (EtlBytes){bytes.data, length});

	if (timingsafe_bcmp(due.bytes, bytes.data + length, ETL_HASH_LENGTH) != 0)
		ereport(ERROR, errcode(ERRCODE_ETL_FORGED),
				errmsg("this bundle is not signed by origin \"%s\"", origin->name),
				errdetail("It was changed or cut short, or it comes from another database of that "
						  "name."));
	etl_get_string(&bundle.rows);
	bundle.since = etl_position_parse(etl_get_string(&bundle.rows), origin->name);
	return bundle;
}

/*
 * Reads a bundle's next row and its shape, which may be empty.  Both can point into the
 * bundle.  Returns false at the end.
 */
bool
etl_bundle_next(EtlBundle *bundle, EtlExportedRow *row, EtlBytes *shape)
{
	if (bundle->rows.length == 0)
		return false;
	*row = decode_row(&bundle->rows);
	*shape = etl_get_section(&bundle->rows);
	if (!pg_str_endswith(row->evidence, ETL_EVIDENCE_SUFFIX) ||
		strspn(row->evidence, "abcdefghijklmnopqrstuvwxyz_") != strlen(row->evidence))
		etl_report_damage("A row is of no table of evidence.");
	return true;
}

/* Calls one of pgcrypto's C functions, which keeps out whoever owns their SQL declarations. */
static EtlBytes
call_pgcrypto(const char *name, EtlBytes bytes, const char *passphrase, const char *options)
{
	PGFunction function = (PGFunction) load_external_function("$libdir/pgcrypto", name, true, NULL);
	Datum result = DirectFunctionCall3(function, etl_bytea(bytes),
									   CStringGetTextDatum(etl_to_utf8(passphrase)),
									   CStringGetTextDatum(options));

	return etl_bytes_of_datum(result);
}

/* Returns a bundle as an OpenPGP message.  A passphrase that is random needs no stretching. */
EtlBytes
etl_bundle_encrypt(EtlBytes bytes, const char *passphrase, bool is_random)
{
	return call_pgcrypto("pgp_sym_encrypt_bytea", bytes, passphrase,
						 is_random ? "cipher-algo=aes256, compress-algo=2, s2k-mode=1"
								   : "cipher-algo=aes256, compress-algo=2, s2k-count=65011712");
}

/* Returns the content of an OpenPGP message.  A wrong passphrase is an error. */
EtlBytes
etl_bundle_decrypt(EtlBytes bytes, const char *passphrase)
{
	return call_pgcrypto("pgp_sym_decrypt_bytea", bytes, passphrase, "");
}

/* Returns the passphrase of the bundles in an origin's feed, which comes from its secret. */
const char *
etl_feed_passphrase(const EtlOrigin *origin)
{
	EtlHash key = etl_origin_sign(origin, "feed", (EtlBytes){"", 0});

	return etl_hash_text(&key);
}
