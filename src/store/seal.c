/*
 * The text of a seal, "v1;audit=3;version=12.4;v1:<hash>", and its hash.
 *
 * The hash takes subjects in the order of their names in UTF-8, so that it is the same in a copy of
 * another encoding.  A name in ASCII has the same place in every encoding, so only the runs of
 * other names have to be held back and sorted.  0.1.0 took them in the database's own order, and a
 * seal holds if it has either hash.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "store/seal.h"
#include "store/signing.h"
#include "utils/memutils.h"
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

/* The signatures of a subject whose place depends on the encoding. */
typedef struct HeldSubject
{
	const char *utf8_name;
	StringInfoData signatures;
} HeldSubject;

struct EtlSeal
{
	bool given; /* it is being checked, and not made */
	EtlHash expected;
	List *tables;
	Bounds *current;
	pg_cryptohash_ctx *hash;
	pg_cryptohash_ctx *unsorted_hash; /* in the order that the rows came */
	MemoryContext held_memory;
	List *held; /* of HeldSubject; the last is the current subject */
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
check_hash_status(pg_cryptohash_ctx *hash, int status)
{
	if (status < 0)
		elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(hash));
}

static pg_cryptohash_ctx *
begin_hash(void)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);

	check_hash_status(hash, pg_cryptohash_init(hash));
	return hash;
}

static void
add_to_hash(pg_cryptohash_ctx *hash, const void *data, size_t length)
{
	check_hash_status(hash, pg_cryptohash_update(hash, data, length));
}

/* Frees the hash's state, and returns its result. */
static EtlHash
end_hash(pg_cryptohash_ctx *hash)
{
	EtlHash result;

	check_hash_status(hash, pg_cryptohash_final(hash, result.bytes, sizeof(result.bytes)));
	pg_cryptohash_free(hash);
	return result;
}

static int
compare_held(const ListCell *a, const ListCell *b)
{
	return strcmp(((HeldSubject *) lfirst(a))->utf8_name, ((HeldSubject *) lfirst(b))->utf8_name);
}

/* Adds the subjects that were held back to the hash, in order. */
static void
hash_held_subjects(EtlSeal *seal)
{
	ListCell *cell;

	list_sort(seal->held, compare_held);
	foreach(cell, seal->held)
	{
		const HeldSubject *subject = lfirst(cell);

		add_to_hash(seal->hash, subject->signatures.data, subject->signatures.len);
	}
	seal->held = NIL;
	MemoryContextReset(seal->held_memory);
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
	seal->hash = begin_hash();
	seal->unsorted_hash = begin_hash();
	seal->held_memory =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic seal", ALLOCSET_DEFAULT_SIZES);
	return seal;
}

/* Says which table the next rows are of.  Tables must come in the order of their names. */
void
etl_seal_enter(EtlSeal *seal, const char *table)
{
	const char *name = pnstrdup(table, strlen(table) - strlen(ETL_EVIDENCE_SUFFIX));
	ListCell *cell;

	hash_held_subjects(seal);
	seal->current = seal->given ? NULL : add_table(seal, name);
	if (!seal->given)
		return;
	foreach(cell, seal->tables)
	{
		if (strcmp(((Bounds *) lfirst(cell))->table, name) == 0)
			seal->current = lfirst(cell);
	}
}

/* Says which subject the next versions are of.  It may be the same as before. */
void
etl_seal_enter_subject(EtlSeal *seal, const char *subject)
{
	const char *utf8_name;
	MemoryContext outer;
	HeldSubject *held;

	if (GetDatabaseEncoding() == PG_UTF8 || subject == NULL || pg_is_ascii(subject))
	{
		hash_held_subjects(seal);
		return;
	}
	utf8_name = etl_to_utf8(subject);
	if (seal->held != NIL && strcmp(((HeldSubject *) llast(seal->held))->utf8_name, utf8_name) == 0)
		return;
	outer = MemoryContextSwitchTo(seal->held_memory);
	held = palloc(sizeof(HeldSubject));
	held->utf8_name = pstrdup(utf8_name);
	initStringInfo(&held->signatures);
	seal->held = lappend(seal->held, held);
	MemoryContextSwitchTo(outer);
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
	add_to_hash(seal->unsorted_hash, signature.bytes, sizeof(signature.bytes));
	if (seal->held == NIL)
		add_to_hash(seal->hash, signature.bytes, sizeof(signature.bytes));
	else
		etl_put_hash(&((HeldSubject *) llast(seal->held))->signatures, &signature);
}

/* Returns the hash of the signatures that were added, and sets the one in the order they came. */
static EtlHash
finish(EtlSeal *seal, EtlHash *unsorted)
{
	hash_held_subjects(seal);
	MemoryContextDelete(seal->held_memory);
	*unsorted = end_hash(seal->unsorted_hash);
	return end_hash(seal->hash);
}

/* Ends the making of a seal, and returns its text. */
char *
etl_seal_text(EtlSeal *seal)
{
	EtlHash unsorted;
	EtlHash hash = finish(seal, &unsorted);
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
	EtlHash unsorted;
	EtlHash hash = finish(seal, &unsorted);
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
	if (!etl_hash_equal(&hash, &seal->expected) && !etl_hash_equal(&unsorted, &seal->expected))
		return "Sealed rows were removed or signed anew, or the seal is of another database.";
	return NULL;
}
