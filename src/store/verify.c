/*
 * Verification, in memory that grows only with runs of pruned rows.  What has to hold:
 *
 * - each row's signature is that of its columns and of the row before it;
 * - a subject's versions are numbered from 1, and checkpoints fill any gap;
 * - a checkpoint is followed by a version, unless it says that its subject is forgotten;
 * - each version's shape is stored, and has the digest that the version signs;
 * - each role in a row leads where it did;
 * - the index of each chain lists every row of its table.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "model/map.h"
#include "server/call.h"
#include "storage/bufmgr.h"
#include "store/checkpoints.h"
#include "store/role_check.h"
#include "store/seal.h"
#include "store/signing.h"
#include "store/verify.h"
#include "store/versions.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#define MAX_KNOWN_SHAPES ((uint64) 4 * 1024 * 1024)
#define KNOWN_SHAPES_PER_PAGE 256

typedef struct Verifier
{
	EtlRows *problems; /* NULL when only sealing */
	EtlSeal *seal;	   /* may be NULL */
	EtlRoleCheck *roles;
	MemoryContext scratch;

	const char *table;
	bool by_subject;
	StringInfoData subject;
	int64 position; /* the last row's version, or its lane */
	EtlHash previous;
	EtlPrunedVersion last_row; /* outside version_log, the id and lane of the last row */

	/* The first bytes of stored shapes' digests.  One that a collision pushed out is looked up. */
	uint64 *known_shapes;
	uint32 nknown;

	bool has_checkpoints;
	EtlMap *bad_checkpoints; /* by subject; their table comes before that of the versions */
	List *pruned;			 /* the pruned versions or rows just before this row */
	EtlCursor *checkpoints;	 /* on the next one for pass_checkpoints(), or NULL at the end */
} Verifier;

/*
 * Adds a problem of the current table to the result.  "record" is NULL if it concerns no one
 * row, and "subject" if it concerns no version.
 */
static void
report_version(Verifier *verifier, const char *code, EtlRecord *record, const char *subject,
			   int32 version, const char *detail)
{
	EtlRows *rows = verifier->problems;

	etl_rows_add_text(rows, code);
	etl_rows_add_text(rows, verifier->table);
	etl_rows_add(rows, Int64GetDatum(record ? etl_number_of(record, "id") : 0), record == NULL);
	etl_rows_add_text(rows, subject);
	etl_rows_add(rows, Int32GetDatum(version), subject == NULL);
	etl_rows_add_text(rows, detail);
	etl_rows_emit(rows);
}

/* Does what report_version() does, and takes the subject and version from a row of version_log. */
static void
report(Verifier *verifier, const char *code, EtlRecord *record, const char *detail)
{
	bool is_version = record != NULL && verifier->by_subject;

	report_version(verifier, code, record, is_version ? verifier->subject.data : NULL,
				   is_version ? (int32) etl_number_of(record, "version") : 0, detail);
}

/* Opens a cursor with the statement's snapshot, so that all tables are seen at one moment. */
static EtlCursor *
open_as_of_statement(const char *relation)
{
	EtlCursor *cursor = etl_cursor(relation);

	cursor->snapshot = GetActiveSnapshot();
	return cursor;
}

static uint64
first_bytes(const EtlHash *digest)
{
	uint64 bytes;

	memcpy(&bytes, digest->bytes, sizeof(bytes));
	return bytes;
}

/* Returns true if a shape is stored under this digest. */
static bool
has_shape(const Verifier *verifier, const EtlHash *digest)
{
	EtlCursor *cursor;

	if (verifier->known_shapes[first_bytes(digest) % verifier->nknown] == first_bytes(digest))
		return true;
	cursor = open_as_of_statement("shapes_digest");
	etl_where_hash(cursor, digest);
	return etl_cursor_finds(cursor);
}

/*
 * Moves on to a row of version_log, and checks its number and its shape.  Returns false if
 * the version before it is missing, so that its signature cannot be checked.
 */
static bool
follow_subject(Verifier *verifier, EtlRecord *record)
{
	const char *subject = etl_text_of(record, "subject");
	int64 version = etl_number_of(record, "version");
	EtlHash digest = etl_hash_of(record, "digest");
	bool follows;

	if (!etl_same_text(subject, verifier->subject.data))
	{
		resetStringInfo(&verifier->subject);
		appendStringInfoString(&verifier->subject, subject != NULL ? subject : "");
		verifier->previous = (EtlHash){0};
		verifier->position = 0;
	}
	verifier->position += list_length(verifier->pruned);
	if (verifier->pruned != NIL)
		verifier->previous = ((EtlPrunedVersion *) llast(verifier->pruned))->signature;
	follows = version == verifier->position + 1;
	if (!follows)
		report(verifier, "version_missing", record,
			   psprintf("The version before it is " INT64_FORMAT ".", verifier->position));
	if (!etl_hash_is_absent(&digest) && !has_shape(verifier, &digest))
		report(verifier, "shape_missing", record, "No stored shape has its digest.");
	verifier->position = version;
	return follows;
}

/*
 * Moves on to a row of any other table, and starts a new chain if its lane is new.  Returns
 * true.
 */
static bool
follow_lane(Verifier *verifier, EtlRecord *record)
{
	int64 lane = etl_number_of(record, "lane");

	if (lane != verifier->position)
		verifier->previous = (EtlHash){0};
	if (verifier->pruned != NIL)
		verifier->previous = ((EtlPrunedVersion *) llast(verifier->pruned))->signature;
	verifier->position = lane;
	return true;
}

/* Notes that a subject's checkpoints must not be read, because one has a bad signature. */
static void
distrust_checkpoint(Verifier *verifier, EtlRecord *record)
{
	char *subject =
		MemoryContextStrdup(GetMemoryChunkContext(verifier), etl_text_of(record, "subject"));

	*etl_map_slot(verifier->bad_checkpoints, subject) = subject;
}

/*
 * Reports an impact that lost its results while its version is there.  Its signature holds
 * without them.
 */
static void
verify_impact(Verifier *verifier, EtlRecord *record)
{
	EtlCursor *cursor;

	if (!etl_is_null(record, ETL_RESULTS))
		return;
	cursor = open_as_of_statement("version_log_chain");
	etl_where_text(cursor, etl_text_of(record, "subject"));
	etl_where_number(cursor, BTEqualStrategyNumber, etl_number_of(record, "version"));
	if (etl_cursor_finds(cursor))
		report(verifier, "impact_missing", record, "Its results are gone, but its version is not.");
}

/* Checks the next row of the current table, and reports its problems. */
static void
verify_row(Verifier *verifier, EtlRecord *record)
{
	bool follows =
		verifier->by_subject ? follow_subject(verifier, record) : follow_lane(verifier, record);
	EtlHash stored = etl_hash_of(record, "signature");
	EtlRowValidity validity = etl_row_check(record, &verifier->previous);
	const char *problem;

	if (validity == ETL_ROW_KEY_MISSING)
		report(verifier, "unverifiable", record,
			   psprintf("This database lacks key " INT64_FORMAT
						", which only a superuser's dump has.",
						etl_number_of(record, "key_id")));
	else if (follows && validity == ETL_ROW_TAMPERED)
	{
		report(verifier, "bad_signature", record,
			   "The row was changed or forged, or the one before it was changed or removed.");
		if (strcmp(verifier->table, "checkpoint_log") == 0)
			distrust_checkpoint(verifier, record);
	}
	else if (follows && (problem = etl_role_check_row(verifier->roles, record)) != NULL)
		report(verifier, "bad_role", record, problem);
	if (!verifier->by_subject && strcmp(verifier->table, "impact_log") == 0)
		verify_impact(verifier, record);
	verifier->previous = stored;
}

/* Adds pruned rows to the seal, so that one from before the pruning still holds.  Returns them. */
static List *
seal_pruned(Verifier *verifier, List *rows)
{
	ListCell *cell;

	foreach(cell, verifier->seal != NULL ? rows : NIL)
	{
		const EtlPrunedVersion *pruned = lfirst(cell);

		etl_seal_add(verifier->seal, pruned->id, pruned->lane, pruned->signature);
	}
	return rows;
}

/* Seals and returns the unbroken run of a subject's pruned versions that ends with "last". */
static List *
add_pruned_versions(Verifier *verifier, const char *subject, int32 last)
{
	if (etl_map_get(verifier->bad_checkpoints, subject) != NULL)
		return NIL;
	if (verifier->seal != NULL)
		etl_seal_enter_subject(verifier->seal, subject);
	return seal_pruned(verifier, etl_pruned_through(subject, last, GetActiveSnapshot()));
}

/* Accounts for the pruned rows just before a row of any table but version_log. */
static void
pass_pruned_rows(Verifier *verifier, EtlRecord *record)
{
	EtlPrunedVersion row = {etl_number_of(record, "id"), etl_number_of(record, "lane")};
	int64 after = row.lane == verifier->last_row.lane ? verifier->last_row.id : 0;

	verifier->pruned = seal_pruned(
		verifier, etl_pruned_rows(verifier->table, row.lane, after, row.id, GetActiveSnapshot()));
	verifier->last_row = row;
}

/* Returns true if an index on subjects and version numbers has a later entry for the subject. */
static bool
has_later_entry(const char *index, const char *subject, int32 version)
{
	EtlCursor *cursor = open_as_of_statement(index);

	etl_where_text(cursor, subject);
	etl_where_number(cursor, BTGreaterStrategyNumber, version);
	return etl_cursor_finds(cursor);
}

/*
 * If nothing of its subject follows a checkpoint, adds the pruned versions that end with it.
 * Reports the subject unless it was forgotten, and checkpoints stand for all its versions.
 */
static void
follow_checkpoint(Verifier *verifier, EtlRecord *record, const char *subject)
{
	int32 last = (int32) etl_number_of(record, "last_version");
	const List *versions;

	if (last == 0)
		return; /* a row checkpoint */
	if (has_later_entry("version_log_chain", subject, last) ||
		has_later_entry("checkpoint_log_subject", subject, last) ||
		etl_map_get(verifier->bad_checkpoints, subject) != NULL)
		return;
	versions = add_pruned_versions(verifier, subject, last);
	if (verifier->problems == NULL)
		return;
	if (etl_checkpoint_absent_since(record) == 0)
		report_version(verifier, "version_missing", NULL, subject, last + 1,
					   "It was not pruned, and is gone with all after it.");
	else if (list_length(versions) != last)
		report_version(verifier, "version_missing", NULL, subject, last - list_length(versions),
					   "Its subject is forgotten, but no checkpoint stands for it.");
}

/*
 * Follows the checkpoints of the subjects whose names come before this one, or with NULL all that
 * are left.  So forgotten subjects keep their place in the seal.
 */
static void
pass_checkpoints(Verifier *verifier, const char *before)
{
	while (verifier->checkpoints != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(verifier->scratch);
		EtlRecord *record = &verifier->checkpoints->record;
		const char *subject = etl_text_of(record, "subject");
		bool is_due = before == NULL || strcmp(subject, before) < 0;

		if (is_due)
			follow_checkpoint(verifier, record, subject);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(verifier->scratch);
		if (!is_due)
			break;
		if (etl_cursor_next(verifier->checkpoints) == NULL)
			verifier->checkpoints = NULL;
	}
}

/* Accounts for the pruned versions that come between the last row of version_log and this one. */
static void
pass_pruned_versions(Verifier *verifier, EtlRecord *record)
{
	const char *subject = etl_text_of(record, "subject");
	MemoryContext outer;

	pass_checkpoints(verifier, subject);
	outer = MemoryContextSwitchTo(verifier->scratch);
	verifier->pruned =
		add_pruned_versions(verifier, subject, (int32) etl_number_of(record, "version") - 1);
	MemoryContextSwitchTo(outer);
	pfree(unconstify(char *, subject));
}

/* Verifies or seals each row of a table, in the order of its chains. */
static void
walk_table(Verifier *verifier, const char *table)
{
	EtlCursor *cursor = open_as_of_statement(psprintf("%s_chain", table));
	EtlRecord *record;
	int64 nrows = 0;

	verifier->table = table;
	verifier->by_subject = strcmp(table, "version_log") == 0;
	verifier->position = 0;
	verifier->previous = (EtlHash){0};
	verifier->last_row = (EtlPrunedVersion){0};
	if (verifier->seal != NULL)
		etl_seal_enter(verifier->seal, table);
	if (verifier->by_subject)
	{
		verifier->checkpoints = open_as_of_statement("checkpoint_log_subject");
		if (etl_cursor_next(verifier->checkpoints) == NULL)
			verifier->checkpoints = NULL;
	}
	for (; (record = etl_cursor_next(cursor)) != NULL; nrows++)
	{
		MemoryContext outer;

		if (verifier->by_subject && verifier->has_checkpoints)
			pass_pruned_versions(verifier, record);
		outer = MemoryContextSwitchTo(verifier->scratch);
		if (!verifier->by_subject && verifier->has_checkpoints)
			pass_pruned_rows(verifier, record);
		if (verifier->problems != NULL)
			verify_row(verifier, record);
		if (verifier->seal != NULL && verifier->by_subject)
			etl_seal_enter_subject(verifier->seal, etl_text_of(record, "subject"));
		if (verifier->seal != NULL)
			etl_seal_add(verifier->seal, etl_number_of(record, "id"), etl_number_of(record, "lane"),
						 etl_hash_of(record, "signature"));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(verifier->scratch);
	}
	pass_checkpoints(verifier, NULL);
	if (verifier->problems != NULL && nrows != etl_cursor_count(open_as_of_statement(table)))
		report(verifier, "index_incomplete", NULL, "The table has rows that its chain does not.");
}

/*
 * Reports each stored shape that does not have its digest, and notes the digests for
 * has_shape().
 */
static void
verify_shapes(Verifier *verifier)
{
	EtlCursor *cursor = open_as_of_statement("shapes");
	EtlRecord *record;

	verifier->table = "shapes";
	verifier->nknown =
		Min((uint64) RelationGetNumberOfBlocks(cursor->record.table) * KNOWN_SHAPES_PER_PAGE + 1,
			MAX_KNOWN_SHAPES);
	verifier->known_shapes = palloc0(sizeof(uint64) * verifier->nknown);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(verifier->scratch);
		EtlHash digest = etl_hash_of(record, "digest");
		EtlHash actual = etl_hash(etl_shape_content_of_row(record, GetActiveSnapshot()));

		verifier->known_shapes[first_bytes(&digest) % verifier->nknown] = first_bytes(&digest);
		if (!etl_hash_equal(&digest, &actual))
			report(verifier, "bad_shape", NULL,
				   psprintf("The shape stored as %s has another digest.", etl_hash_text(&digest)));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(verifier->scratch);
	}
}

/* Returns a verifier that reports to "problems" and adds rows to "seal".  Either may be NULL. */
static Verifier *
create_verifier(EtlRows *problems, EtlSeal *seal)
{
	Verifier *verifier = palloc(sizeof(Verifier));

	*verifier =
		(Verifier){.problems = problems,
				   .seal = seal,
				   .roles = etl_role_check_begin(),
				   .has_checkpoints = etl_cursor_finds(open_as_of_statement("checkpoint_log")),
				   .bad_checkpoints = etl_map_create(4),
				   .scratch = AllocSetContextCreate(CurrentMemoryContext, "etlantic verification",
													ALLOCSET_DEFAULT_SIZES)};
	initStringInfo(&verifier->subject);
	return verifier;
}

static void
walk_evidence(Verifier *verifier)
{
	ListCell *cell;

	foreach(cell, etl_evidence_tables())
		walk_table(verifier, lfirst(cell));
}

/*
 * Adds a row of etl_history_verify() for each problem in this database's own evidence.
 * "seal" is the text of a seal to check too, or NULL.
 */
void
etl_evidence_verify(EtlRows *problems, const char *seal)
{
	Verifier *verifier = create_verifier(problems, seal != NULL ? etl_seal_begin(seal) : NULL);
	const char *mismatch;

	verify_shapes(verifier);
	walk_evidence(verifier);
	verifier->table = NULL;
	if (seal != NULL && (mismatch = etl_seal_mismatch(verifier->seal)) != NULL)
		report(verifier, "seal_broken", NULL, mismatch);
}

/* Returns the text of a new seal over all evidence.  It does not verify the rows. */
char *
etl_evidence_seal(void)
{
	Verifier *verifier = create_verifier(NULL, etl_seal_begin(NULL));

	walk_evidence(verifier);
	return etl_seal_text(verifier->seal);
}
