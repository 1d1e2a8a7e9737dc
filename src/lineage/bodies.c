/*
 * Finds the functions that mention a name in a body that is stored as text.
 *
 * No catalog index leads from a name to the bodies that mention it, so each backend builds
 * one when it first needs it, and adds the functions that change.  The index only proposes
 * candidates, which are then read again under the caller's snapshot.  So it may hold too
 * much, but never too little.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "inspect/object_row.h"
#include "lineage/bodies.h"
#include "lineage/lookup.h"
#include "miscadmin.h"
#include "model/errcodes.h"
#include "model/map.h"
#include "model/words.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* Says that a function's body has a word.  "next" links the postings of one word; 0 ends them. */
typedef struct Posting
{
	Oid function;
	uint32 next;
} Posting;

/* An entry of the hash table: the hash of a word, and its first posting. */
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

#define SEARCH_PATH_SETTING "search_path="

#define CHANGE_SLOTS 1024
#define FIRST_CAPACITY 1024

/* Up to so many functions that changed are looked up one by one. */
#define MAX_LISTED_CHANGES 32

/* How much text an update may read under etl_limit_function_scans: about a millisecond's work. */
#define MAX_LIMITED_SCAN_BYTES ((size_t) 256 * 1024)

/*
 * Which functions may have changed.  An invalidation gives only a hash of the function's
 * OID, so "slots" has a flag for each remainder of that hash.
 */
typedef struct Changes
{
	bool any;
	bool all; /* the whole cache was reset */
	bool slots[CHANGE_SLOTS];
	int count;
	uint32 hashes[MAX_LISTED_CHANGES]; /* all of them, unless "count" is greater */
} Changes;

/* This backend's index. */
static struct
{
	MemoryContext memory;
	word_table_hash *table;
	EtlIdMap *functions; /* the OID of each indexed function, by its hash */
	Posting *postings;
	size_t count;
	size_t capacity;
	size_t limit;	  /* past this count, most postings may be of bodies that are gone */
	bool is_complete; /* false at first, and after an update that failed */
	bool is_deferred; /* the last update stopped at MAX_LIMITED_SCAN_BYTES */
	Changes changes;  /* since the last update began */
} body_index;

/* See bodies.h. */
bool etl_limit_function_scans;

/* Notes an invalidation of pg_proc, for the next update of the index. */
static void
note_change(Datum argument, int cache, uint32 hash)
{
	Changes *changes = &body_index.changes;

	changes->any = true;
	changes->all |= hash == 0;
	changes->slots[hash % CHANGE_SLOTS] = true;
	if (changes->count < MAX_LISTED_CHANGES)
		changes->hashes[changes->count] = hash;
	changes->count = Min(changes->count, MAX_LISTED_CHANGES) + 1;
}

static uint32
hash_function(Oid function)
{
	return GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
}

/*
 * Returns the OIDs of the functions that changed, or NIL if there are many or one of them is new
 * to the index.  The server gives different OIDs different hashes.
 */
static List *
changed_functions(const Changes *changes)
{
	List *functions = NIL;

	if (changes->all || changes->count > MAX_LISTED_CHANGES)
		return NIL;
	for (int i = 0; i < changes->count; i++)
	{
		const Oid *known = etl_id_map_get(body_index.functions, changes->hashes[i]);

		if (known == NULL)
			return NIL;
		functions = list_append_unique_oid(functions, *known);
	}
	return functions;
}

static void
remember_function(Oid function)
{
	void **slot = etl_id_map_slot(body_index.functions, hash_function(function));

	if (*slot == NULL)
		*slot = MemoryContextAlloc(body_index.memory, sizeof(Oid));
	*(Oid *) *slot = function;
}

/*
 * Returns true if an invalidation may have been for this function.  Other functions share
 * its slot.
 */
static bool
may_have_changed(const Changes *changes, Oid function)
{
	return changes->all || changes->slots[hash_function(function) % CHANGE_SLOTS];
}

/* Returns the FNV-1a hash of a word's first bytes, ignoring the case of ASCII letters. */
static uint32
hash_word(EtlBytes word)
{
	size_t length = Min(word.length, NAMEDATALEN);
	uint32 hash = 2166136261U;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((unsigned char) word.data[i] | 0x20)) * 16777619U;
	return hash;
}

/* Records that a function has the word, unless that is already the word's latest posting. */
static void
add_posting(EtlBytes text, Oid function)
{
	bool found;
	Word *word = word_table_insert(body_index.table, hash_word(text), &found);

	Assert(body_index.count > 0 && body_index.count <= body_index.capacity);
	if (found && body_index.postings[word->first].function == function)
		return;
	if (body_index.count == body_index.capacity)
	{
		body_index.capacity *= 2;
		body_index.postings =
			repalloc_huge(body_index.postings, body_index.capacity * sizeof(Posting));
	}
	body_index.postings[body_index.count] = (Posting){function, found ? word->first : 0};
	word->first = body_index.count++;
}

/*
 * Adds a posting for each word of a body.  After a backslash it also adds the word without
 * its first letter, which may be an escape such as \n.  Last it adds the empty word, under
 * which names without a letter or digit are looked up.
 */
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

/*
 * Indexes the bodies of the users' functions that "changes" covers, as the snapshot sees
 * them, or only that of the function "only" if that is valid.  With "only_superseded", it reads
 * only rows that have been updated or deleted since.  Under etl_limit_function_scans it raises
 * ERRCODE_ETL_BUSY if there is too much to read.
 */
static void
index_functions(const Changes *changes, Oid only, Snapshot snapshot, bool only_superseded)
{
	EtlScan scan = {.catalog = table_open(ProcedureRelationId, AccessShareLock)};
	Form_pg_proc function;
	ScanKeyData key;
	size_t bytes = 0;

	if (OidIsValid(only))
		ScanKeyInit(&key, Anum_pg_proc_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(only));
	else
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
		if (etl_limit_function_scans && bytes > MAX_LIMITED_SCAN_BYTES)
		{
			body_index.is_deferred = true;
			ereport(ERROR, errcode(ERRCODE_ETL_BUSY),
					errmsg("function bodies have yet to be read"));
		}
		index_body(body, function->oid);
		remember_function(function->oid);
		pfree(body);
	}
}

/* Makes the index empty.  The first call also registers for invalidations of pg_proc. */
static void
reset_index(void)
{
	MemoryContext outer;

	if (body_index.memory == NULL)
	{
		body_index.memory = AllocSetContextCreate(TopMemoryContext, "etlantic function words",
												  ALLOCSET_SMALL_SIZES);
		CacheRegisterSyscacheCallback(PROCOID, note_change, (Datum) 0);
	}
	MemoryContextReset(body_index.memory);
	body_index.table = word_table_create(body_index.memory, FIRST_CAPACITY, NULL);
	outer = MemoryContextSwitchTo(body_index.memory);
	body_index.functions = etl_id_map_create();
	MemoryContextSwitchTo(outer);
	body_index.count = 1;
	body_index.capacity = FIRST_CAPACITY;
	body_index.postings =
		MemoryContextAlloc(body_index.memory, body_index.capacity * sizeof(Posting));
}

/*
 * Indexes the functions that have changed, or rebuilds the index if it is incomplete or
 * bloated.  It adds the bodies as they are now, for later transactions, and also those
 * that "snapshot" sees, for this one.
 */
static void
update_index(Snapshot snapshot)
{
	Changes changes = body_index.changes;
	List *functions;
	ListCell *cell;

	changes.all |= !body_index.is_complete || body_index.count > body_index.limit;
	body_index.changes = (Changes){0};
	body_index.is_complete = body_index.is_deferred = false;
	if (changes.all)
		reset_index();
	if ((functions = changed_functions(&changes)) == NIL)
		functions = list_make1_oid(InvalidOid);
	foreach(cell, functions)
	{
		index_functions(&changes, lfirst_oid(cell), NULL, false);
		index_functions(&changes, lfirst_oid(cell), snapshot, true);
	}
	if (changes.all)
		body_index.limit = 2 * body_index.count + FIRST_CAPACITY;
	body_index.is_complete = true;
}

/*
 * Finishes the update of the index that a search gave up with ERRCODE_ETL_BUSY, if there
 * was one.  The caller must have cleared etl_limit_function_scans.
 */
void
etl_index_function_bodies(void)
{
	Snapshot before;

	if (!body_index.is_deferred)
		return;
	before = etl_snapshot_before_transaction();
	update_index(before);
	UnregisterSnapshot(before);
}

/* Returns the sorted OIDs of the functions whose bodies may have the word. */
static List *
candidate_functions(EtlBytes text, Snapshot snapshot)
{
	List *functions = NIL;
	const Word *word;

	if (!body_index.is_complete || body_index.changes.any)
		update_index(snapshot);
	word = word_table_lookup(body_index.table, hash_word(text));
	for (uint32 i = word != NULL ? word->first : 0; i != 0; i = body_index.postings[i].next)
		functions = lappend_oid(functions, body_index.postings[i].function);
	list_sort(functions, list_oid_cmp);
	list_deduplicate_oid(functions);
	return functions;
}

/* Returns a function's body, or NULL if it is gone, compiled or an extension's. */
const EtlBody *
etl_quoted_body(Oid oid, Snapshot snapshot)
{
	const EtlRow *row = etl_row_find(ProcedureRelationId, oid, snapshot);
	Form_pg_proc function = row != NULL ? row->form : NULL;
	Form_pg_language language;
	EtlBody *body;
	ListCell *cell;

	if (function == NULL || function->prolang == INTERNALlanguageId ||
		function->prolang == ClanguageId ||
		OidIsValid(getExtensionOfObject(ProcedureRelationId, oid)))
		return NULL;
	body = palloc0(sizeof(EtlBody));
	body->text = etl_row_text(row, "prosrc");
	language = etl_lookup(LanguageRelationId, function->prolang, snapshot).form;
	if (function->prolang == SQLlanguageId ||
		(language != NULL && strcmp(NameStr(language->lanname), "plpgsql") == 0))
		body->text = etl_without_comments(body->text);
	foreach(cell, etl_row_texts(row, "proconfig"))
	{
		if (strncmp(lfirst(cell), SEARCH_PATH_SETTING, strlen(SEARCH_PATH_SETTING)) == 0)
			body->search_path = (char *) lfirst(cell) + strlen(SEARCH_PATH_SETTING);
	}
	return body;
}

/* Returns whether a body can reach a schema: by its search path, or by the schema's name. */
static bool
reaches_schema(const EtlBody *body, const char *schema)
{
	return body->search_path == NULL || strstr(body->search_path, "$user") != NULL ||
		   etl_mentions(body->search_path, "", schema, ETL_NAME_OF_ANYTHING) ||
		   etl_mentions(body->text, "", schema, ETL_NAME_OF_ANYTHING) ||
		   etl_mentions(body->text, "", "execute", ETL_NAME_OF_ANYTHING) ||
		   etl_mentions(body->text, "", "search_path", ETL_NAME_OF_ANYTHING);
}

/* Returns whether a body has a name where it can mean the object of that schema. */
bool
etl_body_mentions(const EtlBody *body, const char *schema, const char *name, EtlNameUse use)
{
	return etl_mentions(body->text, schema, name, use) && reaches_schema(body, schema);
}

/*
 * Returns the OIDs of the users' functions whose text mentions a relation or function of
 * that name.  See etl_limit_function_scans for when it raises ERRCODE_ETL_BUSY.
 */
List *
etl_functions_mentioning(const char *schema, const char *name, EtlNameUse use, Snapshot snapshot)
{
	const char *rest = name;
	List *functions = NIL;
	ListCell *cell;

	foreach(cell, candidate_functions(etl_next_word(&rest), snapshot))
	{
		const EtlBody *body = etl_quoted_body(lfirst_oid(cell), snapshot);

		if (body != NULL && etl_body_mentions(body, schema, name, use))
			functions = lappend_oid(functions, lfirst_oid(cell));
	}
	return functions;
}
