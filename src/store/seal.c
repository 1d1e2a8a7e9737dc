/* The text of a seal, "v1;audit=3;version=12.4;v1:<hash>", and its hash. */
#include "postgres.h"

#include "common/cryptohash.h"
#include "store/seal.h"
#include "store/signing.h"
#include "utils/varlena.h"

#define PREFIX "v1;"
#define MAX_LANES 1000000

typedef struct Bounds
{
	const char *table; /* without its suffix */
	int nlanes;
	int64 *sealed; /* for each lane, the last id that the seal covers */
	int64 *seen;   /* and the last of those that was added */
} Bounds;

struct EtlSeal
{
	bool given; /* it is being checked, and not made */
	EtlHash expected;
	List *tables;
	Bounds *current;
	pg_cryptohash_ctx *hash;
};

static void reject_seal(void) pg_attribute_noreturn();

static void
reject_seal(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("this text is not a seal"),
			errhint("Pass the whole result of etl_history_seal()."));
}

/* Adds a table to the seal, with no lane yet, and returns its bounds. */
static Bounds *
add_table(EtlSeal *seal, const char *table)
{
	Bounds *bounds = palloc(sizeof(Bounds));

	*bounds = (Bounds){table, 0, palloc(sizeof(int64)), palloc(sizeof(int64))};
	seal->tables = lappend(seal->tables, bounds);
	return bounds;
}

/* Adds the next lane to a table's bounds. */
static void
add_lane(Bounds *bounds, int64 last_id)
{
	bounds->sealed = repalloc(bounds->sealed, sizeof(int64) * (bounds->nlanes + 1));
	bounds->seen = repalloc(bounds->seen, sizeof(int64) * (bounds->nlanes + 1));
	bounds->sealed[bounds->nlanes] = last_id;
	bounds->seen[bounds->nlanes++] = 0;
}

/* Reads one part of a seal's text, such as "version=12.4".  It overwrites the text. */
static void
parse_table(EtlSeal *seal, char *text)
{
	char *cursor = strchr(text, '=');
	Bounds *bounds;

	if (cursor == NULL)
		reject_seal();
	*cursor = '\0';
	bounds = add_table(seal, text);
	do
	{
		if (!isdigit((unsigned char) *++cursor))
			reject_seal();
		add_lane(bounds, strtoi64(cursor, &cursor, 10));
	} while (*cursor == '.');
	if (*cursor != '\0')
		reject_seal();
}

/* Reads a seal's text, or raises an error. */
static void
parse(EtlSeal *seal, const char *text)
{
	List *parts = NIL;

	if (!SplitGUCList(pstrdup(text), ';', &parts) || list_length(parts) < 2 ||
		strcmp(psprintf("%s;", (char *) linitial(parts)), PREFIX) != 0 ||
		!etl_hash_from_text(llast(parts), &seal->expected))
		reject_seal();
	for (int i = 1; i < list_length(parts) - 1; i++)
		parse_table(seal, list_nth(parts, i));
}

static void
check_hash_status(const EtlSeal *seal, int status)
{
	if (status < 0)
		elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(seal->hash));
}

/*
 * Starts to check the seal that has this text.  With NULL, starts to make a seal that covers
 * every row that is added.
 */
EtlSeal *
etl_seal_begin(const char *text)
{
	EtlSeal *seal = palloc0(sizeof(EtlSeal));

	seal->given = text != NULL;
	if (seal->given)
		parse(seal, text);
	seal->hash = pg_cryptohash_create(PG_SHA256);
	check_hash_status(seal, pg_cryptohash_init(seal->hash));
	return seal;
}

/* Says which table the next rows are of.  Tables must come in the order of their names. */
void
etl_seal_enter(EtlSeal *seal, const char *table)
{
	const char *name = pnstrdup(table, strlen(table) - strlen(ETL_EVIDENCE_SUFFIX));
	ListCell *cell;

	seal->current = seal->given ? NULL : add_table(seal, name);
	if (!seal->given)
		return;
	foreach(cell, seal->tables)
	{
		if (strcmp(((Bounds *) lfirst(cell))->table, name) == 0)
			seal->current = lfirst(cell);
	}
}

/*
 * Adds a row of the current table to the hash, if the seal covers it.  Rows must come in the
 * order of their chains.
 */
void
etl_seal_add(EtlSeal *seal, int64 id, int64 lane, EtlHash signature)
{
	Bounds *bounds = seal->current;

	if (bounds == NULL || lane < 0 || lane > MAX_LANES)
		return;
	while (!seal->given && lane >= bounds->nlanes)
		add_lane(bounds, PG_INT64_MAX);
	if (lane >= bounds->nlanes || id > bounds->sealed[lane])
		return;
	bounds->seen[lane] = Max(bounds->seen[lane], id);
	check_hash_status(seal,
					  pg_cryptohash_update(seal->hash, signature.bytes, sizeof(signature.bytes)));
}

/* Returns the hash of the signatures that were added.  No more can be added afterwards. */
static EtlHash
finish(EtlSeal *seal)
{
	EtlHash hash;

	check_hash_status(seal, pg_cryptohash_final(seal->hash, hash.bytes, sizeof(hash.bytes)));
	pg_cryptohash_free(seal->hash);
	return hash;
}

/* Ends the making of a seal, and returns its text. */
char *
etl_seal_text(EtlSeal *seal)
{
	EtlHash hash = finish(seal);
	StringInfoData out;
	ListCell *cell;

	Assert(!seal->given);
	initStringInfo(&out);
	appendStringInfoString(&out, PREFIX);
	foreach(cell, seal->tables)
	{
		const Bounds *bounds = lfirst(cell);

		if (bounds->nlanes > 0)
			appendStringInfoString(&out, bounds->table);
		for (int lane = 0; lane < bounds->nlanes; lane++)
			appendStringInfo(&out, "%c" INT64_FORMAT "%s", lane == 0 ? '=' : '.',
							 bounds->seen[lane], lane == bounds->nlanes - 1 ? ";" : "");
	}
	appendStringInfoString(&out, etl_hash_text(&hash));
	return out.data;
}

/*
 * Ends the check of a seal.  Returns NULL if the rows that were added are those that it
 * sealed, and else a sentence that says what differs.
 */
const char *
etl_seal_mismatch(EtlSeal *seal)
{
	EtlHash hash = finish(seal);
	ListCell *cell;

	foreach(cell, seal->tables)
	{
		const Bounds *bounds = lfirst(cell);

		for (int lane = 0; lane < bounds->nlanes; lane++)
		{
			if (bounds->seen[lane] != bounds->sealed[lane])
				return psprintf("Row " INT64_FORMAT " of %s" ETL_EVIDENCE_SUFFIX
								" was sealed, and is gone.",
								bounds->sealed[lane], bounds->table);
		}
	}
	if (!etl_hash_equal(&hash, &seal->expected))
		return "Sealed rows were removed or signed anew, or the seal is of another database.";
	return NULL;
}
