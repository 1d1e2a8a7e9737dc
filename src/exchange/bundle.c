/* The forms in which history travels: positions, rows and bundles. */
#include "postgres.h"

#include "common/string.h"
#include "exchange/bundle.h"
#include "mb/pg_wchar.h"
#include "server/call.h"
#include "model/errcodes.h"
#include "store/signing.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#define MAGIC "etlantic bundle 1\n"
#define MAGIC_LENGTH (sizeof(MAGIC) - 1)
#define MARK_BYTES 8

void
etl_parcel_encode(StringInfo out, const EtlParcel *parcel)
{
	etl_put_string(out, parcel->evidence);
	etl_put_uint(out, parcel->id);
	etl_put_string(out, parcel->chain);
	etl_put_uint(out, parcel->place);
	etl_put_optional_string(out, parcel->subject);
	etl_put_uint(out, parcel->version);
	etl_put_hash(out, &parcel->previous);
	etl_put_hash(out, &parcel->signature);
	etl_put_uint(out, parcel->after_checkpoint);
	etl_put_uint(out, parcel->validity);
	etl_put_hash(out, &parcel->digest);
	etl_put_string(out, parcel->content);
}

/* The origin may have another encoding, or none. */
static const char *
checked(const char *text)
{
	if (text != NULL)
		pg_verifymbstr(text, (int) strlen(text), false);
	return text;
}

static EtlParcel
decode_parcel(EtlBytes *in)
{
	EtlParcel parcel;

	parcel.evidence = checked(etl_get_string(in));
	parcel.id = (int64) etl_get_uint(in, PG_INT64_MAX);
	parcel.chain = checked(etl_get_string(in));
	parcel.place = (int64) etl_get_uint(in, PG_INT64_MAX);
	parcel.subject = checked(etl_get_optional_string(in));
	parcel.version = (int32) etl_get_uint(in, PG_INT32_MAX);
	parcel.previous = etl_get_hash(in);
	parcel.signature = etl_get_hash(in);
	parcel.after_checkpoint = etl_get_uint(in, 1) != 0;
	parcel.validity = (EtlRowValidity) etl_get_uint(in, ETL_ROW_TAMPERED);
	parcel.digest = etl_get_hash(in);
	parcel.content = checked(etl_get_string(in));
	return parcel;
}

static void reject_position(void) pg_attribute_noreturn();

static void
reject_position(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("this text is not a position"),
			errhint("Pass the position that an export or import gave, or NULL for the start."));
}

/* "version=12.0123456789abcdef" */
static EtlMark *
parse_mark(const char *text)
{
	EtlMark *mark = palloc(sizeof(EtlMark));
	const char *equals = strchr(text, '=');
	char *dot;

	if (equals == NULL || !isdigit((unsigned char) equals[1]))
		reject_position();
	mark->evidence = psprintf("%.*s" ETL_EVIDENCE_SUFFIX, (int) (equals - text), text);
	mark->id = strtoi64(equals + 1, &dot, 10);
	if (*dot != '.' || strlen(dot + 1) != (size_t) MARK_BYTES * 2)
		reject_position();
	mark->signature = dot + 1;
	return mark;
}

List *
etl_position_parse(const char *text, const char *origin)
{
	List *position = NIL;
	List *parts = NIL;

	if (text != NULL && !SplitGUCList(pstrdup(text), ';', &parts))
		reject_position();
	for (int i = 1; i < list_length(parts); i++)
		position = lappend(position, parse_mark(list_nth(parts, i)));
	if (parts != NIL && strcmp(linitial(parts), origin) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("this is not a position of origin \"%s\"", origin));
	return position;
}

static int
compare_marks(const ListCell *a, const ListCell *b)
{
	return strcmp(((EtlMark *) lfirst(a))->evidence, ((EtlMark *) lfirst(b))->evidence);
}

char *
etl_position_text(const List *position, const char *origin)
{
	List *marks = list_copy(position);
	StringInfoData out;
	ListCell *cell;

	list_sort(marks, compare_marks);
	initStringInfo(&out);
	appendStringInfoString(&out, origin);
	foreach(cell, marks)
	{
		const EtlMark *mark = lfirst(cell);

		appendStringInfo(&out, ";%.*s=" INT64_FORMAT ".%s",
						 (int) (strlen(mark->evidence) - strlen(ETL_EVIDENCE_SUFFIX)),
						 mark->evidence, mark->id, mark->signature);
	}
	return out.data;
}

const EtlMark *
etl_position_mark(const List *position, const char *evidence)
{
	ListCell *cell;

	foreach(cell, position)
	{
		if (strcmp(((EtlMark *) lfirst(cell))->evidence, evidence) == 0)
			return lfirst(cell);
	}
	return NULL;
}

List *
etl_position_advance(List *position, const EtlParcel *parcel)
{
	EtlMark *mark = unconstify(EtlMark *, etl_position_mark(position, parcel->evidence));

	if (mark == NULL)
	{
		mark = palloc0(sizeof(EtlMark));
		mark->evidence = pstrdup(parcel->evidence);
		position = lappend(position, mark);
	}
	if (parcel->id >= mark->id)
	{
		mark->id = parcel->id;
		mark->signature = etl_hex(parcel->signature.bytes, MARK_BYTES);
	}
	return position;
}

bool
etl_mark_is_of(const EtlMark *mark, const EtlHash *signature)
{
	return strcmp(mark->signature, etl_hex(signature->bytes, MARK_BYTES)) == 0;
}

void
etl_bundle_begin(StringInfo out, const EtlOrigin *origin, const char *since)
{
	initStringInfo(out);
	appendStringInfoString(out, MAGIC);
	etl_put_string(out, origin->name);
	etl_put_string(out, since);
}

void
etl_bundle_add(StringInfo out, const EtlParcel *parcel, EtlBytes shape)
{
	etl_parcel_encode(out, parcel);
	etl_put_section(out, shape);
}

void
etl_bundle_end(StringInfo out, const EtlOrigin *origin)
{
	EtlHash signature = etl_origin_sign(origin, "bundle", etl_bytes_of(out));

	etl_put_hash(out, &signature);
}

bool
etl_bundle_is_plain(EtlBytes bytes)
{
	return bytes.length >= MAGIC_LENGTH && memcmp(bytes.data, MAGIC, MAGIC_LENGTH) == 0;
}

static EtlBytes
body_of(EtlBytes bytes)
{
	if (!etl_bundle_is_plain(bytes) || bytes.length < MAGIC_LENGTH + ETL_HASH_LENGTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("this value is not a bundle that this release can read"),
				errhint("If it is encrypted, pass its passphrase."));
	return (EtlBytes){bytes.data + MAGIC_LENGTH, bytes.length - MAGIC_LENGTH - ETL_HASH_LENGTH};
}

const char *
etl_bundle_origin(EtlBytes bytes)
{
	EtlBytes in = body_of(bytes);

	return checked(etl_get_string(&in));
}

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

bool
etl_bundle_next(EtlBundle *bundle, EtlParcel *parcel, EtlBytes *shape)
{
	if (bundle->rows.length == 0)
		return false;
	*parcel = decode_parcel(&bundle->rows);
	*shape = etl_get_section(&bundle->rows);
	if (!pg_str_endswith(parcel->evidence, ETL_EVIDENCE_SUFFIX) ||
		strspn(parcel->evidence, "abcdefghijklmnopqrstuvwxyz_") != strlen(parcel->evidence))
		etl_report_damage("A row is of no table of evidence.");
	return true;
}

/* As for signatures, calling the C function keeps out whoever owns the SQL declarations. */
static EtlBytes
call_pgcrypto(const char *name, EtlBytes bytes, const char *passphrase, const char *options)
{
	PGFunction function = (PGFunction) load_external_function("$libdir/pgcrypto", name, true, NULL);
	Datum result = DirectFunctionCall3(function, etl_bytea(bytes),
									   CStringGetTextDatum(etl_to_utf8(passphrase)),
									   CStringGetTextDatum(options));

	return etl_bytes_of_datum(result);
}

EtlBytes
etl_bundle_encrypt(EtlBytes bytes, const char *passphrase, bool is_random)
{
	return call_pgcrypto("pgp_sym_encrypt_bytea", bytes, passphrase,
						 is_random ? "cipher-algo=aes256, compress-algo=2, s2k-mode=1"
								   : "cipher-algo=aes256, compress-algo=2, s2k-count=65011712");
}

EtlBytes
etl_bundle_decrypt(EtlBytes bytes, const char *passphrase)
{
	return call_pgcrypto("pgp_sym_decrypt_bytea", bytes, passphrase, "");
}

const char *
etl_feed_passphrase(const EtlOrigin *origin)
{
	EtlHash key = etl_origin_sign(origin, "feed", (EtlBytes){"", 0});

	return etl_hash_text(&key);
}
