/*
 * Functions whose bodies are text.
 *
 * No catalog index leads from a name to the bodies that mention it, so each
 * backend builds one when it first needs it, and adds the functions that change.
 * It only proposes candidates, which are then read again under the caller's
 * snapshot; so it may hold too much, but never too little.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "lineage/bodies.h"
#include "lineage/lookup.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "model/words.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* One function that has a word.  Those of a word form a list, which ends at 0. */
typedef struct Posting
{
	Oid function;
	uint32 next;
} Posting;

typedef struct Word
{
	uint32 hash;
	uint32 first;
	char status;
} Word;

#define SH_PREFIX word_table
#define SH_ELEMENT_TYPE Word
#define SH_KEY_TYPE uint32
#define SH_KEY hash
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define CHANGE_SLOTS 1024
#define FIRST_CAPACITY 1024

/* About a millisecond's work. */
#define MAX_IMPATIENT_BYTES ((size_t) 256 * 1024)

/* The server names a changed function only by a hash of its OID. */
typedef struct Changes
{
	bool any;
	bool all;
	bool slots[CHANGE_SLOTS];
} Changes;

static struct
{
	MemoryContext memory;
	word_table_hash *table;
	Posting *postings;
	size_t count;
	size_t capacity;
	size_t limit; /* past this count, most postings may be of bodies that are gone */
	bool is_whole;
	bool is_put_off;
	Changes changes; /* since the last update began */
} words;

bool etl_limit_function_scans;

static void
note_change(Datum argument, int cache, uint32 hash)
{
	words.changes.any = true;
	words.changes.all |= hash == 0;
	words.changes.slots[hash % CHANGE_SLOTS] = true;
}

static bool
may_have_changed(const Changes *changes, Oid function)
{
	return changes->all ||
		   changes
			   ->slots[GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function)) % CHANGE_SLOTS];
}

/* FNV-1a, blind to the bit in which the cases of a letter differ. */
static uint32
hash_word(EtlBytes word)
{
	size_t length = Min(word.length, NAMEDATALEN);
	uint32 hash = 2166136261U;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((unsigned char) word.data[i] | 0x20)) * 16777619U;
	return hash;
}

static void
add_posting(EtlBytes text, Oid function)
{
	bool found;
	Word *word = word_table_insert(words.table, hash_word(text), &found);

	if (found && words.postings[word->first].function == function)
		return;
	if (words.count == words.capacity)
	{
		words.capacity *= 2;
		words.postings = repalloc_huge(words.postings, words.capacity * sizeof(Posting));
	}
	words.postings[words.count] = (Posting){function, found ? word->first : 0};
	word->first = words.count++;
}

/* The empty word at the end stands for names that have no letter or digit. */
static void
index_body(const char *body, Oid function)
{
	const char *rest = body;
	EtlBytes word;

	do
	{
		word = etl_next_word(&rest);
		add_posting(word, function);
		if (word.length > 1 && word.data > body && word.data[-1] == '\\')
			add_posting((EtlBytes){word.data + 1, word.length - 1}, function);
	} while (word.length > 0);
}

static void
index_functions(const Changes *changes, Snapshot snapshot, bool only_superseded)
{
	EtlScan scan = {.catalog = table_open(ProcedureRelationId, AccessShareLock)};
	Form_pg_proc function;
	ScanKeyData key;
	size_t bytes = 0;

	ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan.scan = systable_beginscan(scan.catalog, ProcedureOidIndexId, true, snapshot, 1, &key);
	while ((function = etl_scan_next(&scan)) != NULL)
	{
		char *body;

		if (function->prolang == INTERNALlanguageId || function->prolang == ClanguageId ||
			(only_superseded &&
			 !TransactionIdIsValid(HeapTupleHeaderGetRawXmax(scan.tuple->t_data))) ||
			!may_have_changed(changes, function->oid))
			continue;
		body = etl_scan_text(&scan, Anum_pg_proc_prosrc);
		bytes += strlen(body);
		if (etl_limit_function_scans && bytes > MAX_IMPATIENT_BYTES)
		{
			words.is_put_off = true;
			ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
					errmsg("function bodies have yet to be read"));
		}
		index_body(body, function->oid);
		pfree(body);
	}
}

static void
empty_index(void)
{
	if (words.memory == NULL)
	{
		words.memory = AllocSetContextCreate(TopMemoryContext, "etlantic function words",
											 ALLOCSET_SMALL_SIZES);
		CacheRegisterSyscacheCallback(PROCOID, note_change, (Datum) 0);
	}
	MemoryContextReset(words.memory);
	words.table = word_table_create(words.memory, FIRST_CAPACITY, NULL);
	words.count = 1;
	words.capacity = FIRST_CAPACITY;
	words.postings = MemoryContextAlloc(words.memory, words.capacity * sizeof(Posting));
}

/* It serves this transaction, which looks back, and later ones, which will see its work. */
static void
update_index(Snapshot snapshot)
{
	Changes changes = words.changes;

	changes.all |= !words.is_whole || words.count > words.limit;
	words.changes = (Changes){0};
	words.is_whole = words.is_put_off = false;
	if (changes.all)
		empty_index();
	index_functions(&changes, NULL, false);
	index_functions(&changes, snapshot, true);
	if (changes.all)
		words.limit = 2 * words.count + FIRST_CAPACITY;
	words.is_whole = true;
}

void
etl_index_function_bodies(void)
{
	Snapshot before;

	if (!words.is_put_off)
		return;
	before = etl_snapshot_before_transaction();
	update_index(before);
	UnregisterSnapshot(before);
}

static List *
functions_with(EtlBytes text, Snapshot snapshot)
{
	List *functions = NIL;
	const Word *word;

	if (!words.is_whole || words.changes.any)
		update_index(snapshot);
	word = word_table_lookup(words.table, hash_word(text));
	for (uint32 i = word != NULL ? word->first : 0; i != 0; i = words.postings[i].next)
		functions = lappend_oid(functions, words.postings[i].function);
	list_sort(functions, list_oid_cmp);
	list_deduplicate_oid(functions);
	return functions;
}

static bool
body_mentions(Oid oid, const char *schema, const char *name, Snapshot snapshot)
{
	EtlCatalogRow row = etl_lookup(ProcedureRelationId, oid, snapshot);
	Form_pg_proc function = row.form;
	Form_pg_language language;
	const char *body;

	if (function == NULL || OidIsValid(getExtensionOfObject(ProcedureRelationId, oid)))
		return false;
	body = etl_lookup_text(&row, Anum_pg_proc_prosrc);
	language = etl_lookup(LanguageRelationId, function->prolang, snapshot).form;
	if (function->prolang == SQLlanguageId ||
		(language != NULL && strcmp(NameStr(language->lanname), "plpgsql") == 0))
		body = etl_without_comments(body);
	return etl_mentions(body, schema, name);
}

List *
etl_functions_mentioning(const char *schema, const char *name, Snapshot snapshot)
{
	const char *rest = name;
	List *functions = NIL;
	ListCell *cell;

	foreach(cell, functions_with(etl_next_word(&rest), snapshot))
	{
		if (body_mentions(lfirst_oid(cell), schema, name, snapshot))
			functions = lappend_oid(functions, lfirst_oid(cell));
	}
	return functions;
}
