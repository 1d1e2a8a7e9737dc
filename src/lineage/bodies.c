/*
 * Functions whose bodies are text.
 *
 * No catalog index leads from a name to the bodies that mention it, so each
 * backend builds one when it first needs it, and keeps it until a function
 * changes.  It only proposes candidates, which are then read again under the
 * caller's snapshot; so it may hold too much, but never too little.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "lineage/bodies.h"
#include "lineage/lookup.h"
#include "miscadmin.h"
#include "model/words.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

/* A word's hash, then the OID of a function that has the word. */
typedef uint64 Posting;

static struct
{
	MemoryContext memory;
	Posting *postings; /* sorted */
	size_t count;
	size_t capacity;
	uint64 changes;	 /* to functions, as far as this backend has heard */
	uint64 built_at; /* the number of changes when the last complete build began */
} words = {.changes = 1};

#define ST_SORT sort_postings
#define ST_ELEMENT_TYPE Posting
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static int
postings_differ(const void *a, const void *b)
{
	return *(const Posting *) a != *(const Posting *) b;
}

static void
note_change(Datum argument, int cache, uint32 hash)
{
	words.changes++;
}

static Posting
posting_of(EtlBytes word, Oid function)
{
	unsigned char folded[NAMEDATALEN];
	int length = (int) Min(word.length, sizeof(folded));

	for (int i = 0; i < length; i++)
		folded[i] = pg_ascii_tolower(word.data[i]);
	return (Posting) hash_bytes(folded, length) << 32 | function;
}

static void
add_posting(EtlBytes word, Oid function)
{
	if (words.count == words.capacity)
	{
		words.capacity *= 2;
		words.postings = repalloc_huge(words.postings, words.capacity * sizeof(Posting));
	}
	words.postings[words.count++] = posting_of(word, function);
}

/* The empty word at the end stands for names that have no letter or digit. */
static void
index_body(const char *body, Oid function)
{
	size_t first = words.count;
	const char *rest = body;
	EtlBytes word;

	do
	{
		word = etl_next_word(&rest);
		add_posting(word, function);
		if (word.length > 1 && word.data > body && word.data[-1] == '\\')
			add_posting((EtlBytes){word.data + 1, word.length - 1}, function);
	} while (word.length > 0);
	sort_postings(words.postings + first, words.count - first);
	words.count = first + qunique(words.postings + first, words.count - first, sizeof(Posting),
								  postings_differ);
}

static void
index_functions(Snapshot snapshot, bool only_superseded)
{
	EtlScan scan = {.catalog = table_open(ProcedureRelationId, AccessShareLock)};
	Form_pg_proc function;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan.scan = systable_beginscan(scan.catalog, ProcedureOidIndexId, true, snapshot, 1, &key);
	while ((function = etl_scan_next(&scan)) != NULL)
	{
		char *body;

		if (function->prolang == INTERNALlanguageId || function->prolang == ClanguageId ||
			(only_superseded &&
			 !TransactionIdIsValid(HeapTupleHeaderGetRawXmax(scan.tuple->t_data))))
			continue;
		body = etl_scan_text(&scan, Anum_pg_proc_prosrc);
		index_body(body, function->oid);
		pfree(body);
	}
}

/* It serves this transaction, which looks back, and later ones, which will see its work. */
static void
build_index(Snapshot snapshot)
{
	uint64 changes = words.changes;

	if (words.memory == NULL)
	{
		words.memory = AllocSetContextCreate(TopMemoryContext, "etlantic function words",
											 ALLOCSET_SMALL_SIZES);
		CacheRegisterSyscacheCallback(PROCOID, note_change, (Datum) 0);
	}
	MemoryContextReset(words.memory);
	words.count = 0;
	words.capacity = 1024;
	words.postings = MemoryContextAlloc(words.memory, words.capacity * sizeof(Posting));
	index_functions(NULL, false);
	index_functions(snapshot, true);
	sort_postings(words.postings, words.count);
	words.built_at = changes;
}

static size_t
first_at_or_after(Posting wanted)
{
	size_t low = 0;
	size_t high = words.count;

	while (low < high)
	{
		size_t middle = low + (high - low) / 2;

		if (words.postings[middle] < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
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
	Posting wanted = posting_of(etl_next_word(&rest), InvalidOid);
	List *functions = NIL;

	if (words.built_at != words.changes)
		build_index(snapshot);
	for (size_t i = first_at_or_after(wanted);
		 i < words.count && words.postings[i] >> 32 == wanted >> 32; i++)
	{
		if (body_mentions((Oid) words.postings[i], schema, name, snapshot))
			functions = lappend_oid(functions, (Oid) words.postings[i]);
	}
	return functions;
}
