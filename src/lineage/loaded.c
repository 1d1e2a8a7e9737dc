/* Loads a lineage document into our tables, and reads its uses back. */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "lineage/loaded.h"
#include "lineage/lookup.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "store/lineage.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/formatting.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

static const char *const format_words[] = {"dbt", "openlineage", "manual"};
static const EtlVocabulary formats = ETL_VOCABULARY("lineage format", format_words);

/* Returns the use that a stored row describes. */
static EtlUse *
use_of_row(const EtlUseRow *row)
{
	EtlUse *use = palloc(sizeof(EtlUse));
	ListCell *field;
	ListCell *output;

	*use = (EtlUse){.dataset = row->dataset,
					.consumer = row->consumer,
					.kind = row->kind,
					.owner = row->owner,
					.source = row->source,
					.writes = row->writes,
					.note = row->note,
					.basis = row->basis,
					.columns = row->columns,
					.written = etl_write_order(row->xmin)};
	forboth(field, row->fields, output, row->outputs)
		etl_use_add_flow(use, lfirst(field), lfirst(output));
	if (etl_use_is_symlink(use) && use->writes == NULL)
		etl_report_damage("A symlink of the loaded lineage leads nowhere.");
	return use;
}

/*
 * Returns the uses of a dataset from all loaded sources.  "is_child" says that the dataset
 * is a partition of the one that the caller is after.  The snapshot must be an MVCC one,
 * so that a source that is being replaced is seen whole, old or new.
 */
List *
etl_loaded_uses(const char *dataset, bool is_child, Snapshot snapshot)
{
	List *rows;
	List *uses = NIL;
	ListCell *cell;

	Assert(IsMVCCSnapshot(snapshot));
	rows = etl_use_rows_read(dataset, snapshot);
	foreach(cell, rows)
	{
		EtlUse *use = use_of_row(lfirst(cell));

		use->reads_child = is_child;
		uses = lappend(uses, use);
	}
	list_free_deep(rows);
	return uses;
}

/* Stores a use as a row of lineage_uses, with its flows as two parallel arrays. */
static void
insert_use(const EtlUse *use)
{
	EtlUseRow row = {.dataset = use->dataset,
					 .source = use->source,
					 .consumer = use->consumer,
					 .kind = use->kind,
					 .basis = use->basis,
					 .owner = use->owner,
					 .writes = use->writes,
					 .note = use->note,
					 .columns = use->columns};
	ListCell *cell;

	foreach(cell, use->flows)
	{
		row.fields = etl_append_text(row.fields, ((EtlFlow *) lfirst(cell))->field);
		row.outputs = etl_append_text(row.outputs, ((EtlFlow *) lfirst(cell))->output);
	}
	etl_use_row_insert(&row);
}

/*
 * Locks a source's name until the transaction ends, and returns the role that is to own
 * it.  It raises an error if another role owns it and the current one is no admin.  A
 * source stays with the role that first loaded it, for as long as that role exists.
 */
static EtlRole
claim_source(const char *source)
{
	EtlRole owner = etl_role(GetUserId());
	List *owners;
	ListCell *cell;

	etl_lock_subject(psprintf("%c%s", ETL_PRIVATE_KEY, source));
	owners = etl_lineage_source_owners(source);
	foreach(cell, owners)
	{
		EtlRole previous = *(EtlRole *) lfirst(cell);

		if (!etl_role_includes(&previous, GetUserId()) &&
			!etl_has_right_over(GetUserId(), ETL_RIGHT_ADMIN, "*"))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied to replace lineage source \"%s\"", source),
					errdetail("Another role loaded it."),
					errhint("Choose another name, or have that role or an admin empty it."));
		if (etl_role_includes(&previous, previous.oid))
			owner = previous;
	}
	return owner;
}

/*
 * Replaces the stored rows of the load's source, and adds an audit entry.  A load without
 * uses removes the source.
 */
static void
replace_source(const EtlLineageLoad *load)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic lineage row", ALLOCSET_DEFAULT_SIZES);
	EtlRole owner = claim_source(load->source);
	EtlHash digest = etl_hash(load->reading.document);
	ListCell *cell;

	etl_lineage_source_delete(load->source);
	foreach(cell, load->uses)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		insert_use(lfirst(cell));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (load->uses != NIL)
		etl_lineage_source_insert(load->source, load->reading.format, &owner, &digest,
								  list_length(load->uses));
	etl_audit("lineage_loaded", NULL, 0, NULL,
			  etl_detail("source", load->source, "format", load->reading.format, "sha256",
						 etl_hex(digest.bytes, ETL_HASH_LENGTH), "dependencies",
						 psprintf("%d", list_length(load->uses)), NULL));
	CommandCounterIncrement();
}

/* What is known here of a subject that the document says is read. */
typedef struct Subject
{
	bool exists;
	List *columns;
} Subject;

/*
 * Warns of each field that a use reads and the subject lacks.  People mistype, and the
 * field that they meant would then pass for one that nobody reads.
 */
static void
check_fields(EtlLineageLoad *load, const EtlUse *use, const Subject *subject)
{
	ListCell *cell;
	ListCell *column;

	foreach(cell, use->flows)
	{
		const char *field = ((EtlFlow *) lfirst(cell))->field;
		bool exists = strcmp(field, ETL_EVERY) == 0;

		foreach(column, subject->columns)
			exists |= lfirst(column) != NULL && etl_paths_overlap(field, lfirst(column), true);
		if (!exists)
			etl_load_warn(load, "unknown_field", "%s has no field %s, which \"%s\" reads.",
						  use->dataset, field, use->consumer);
	}
}

/*
 * Requires the right to record each subject that is read, because a consumer can hold up
 * changes to it.  It warns of subjects that do not exist and, in a manual list, of fields
 * that do not.
 */
static void
check_subjects(EtlLineageLoad *load)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	EtlMap *subjects = etl_map_create(64);
	bool is_manual = strcmp(load->reading.format, "manual") == 0;
	ListCell *cell;

	foreach(cell, load->uses)
	{
		const EtlUse *use = lfirst(cell);
		Subject *subject = etl_map_get(subjects, use->dataset);

		CHECK_FOR_INTERRUPTS();
		if (!etl_dataset_is_subject(use->dataset))
			continue;
		if (subject == NULL)
		{
			const EtlRelation *relation = etl_lookup_subject(use->dataset, snapshot);

			etl_require_right(ETL_RIGHT_RECORD, use->dataset);
			*etl_map_slot(subjects, use->dataset) = subject = palloc0(sizeof(Subject));
			subject->exists = relation != NULL;
			if (relation != NULL && is_manual)
				subject->columns = etl_lookup_columns(relation->relid, snapshot);
			if (relation == NULL && !etl_subject_is_uri(use->dataset))
				etl_load_warn(load, "unknown_subject",
							  "%s does not exist here; what reads it counts once it does.",
							  use->dataset);
		}
		if (subject->exists && is_manual)
			check_fields(load, use, subject);
	}
	UnregisterSnapshot(snapshot);
}

/* Returns the "host:port" spellings by which a program on this machine would name this server. */
static List *
own_addresses(void)
{
	char host[256] = "";
	const char *const hosts[] = {"localhost", "127.0.0.1", "[::1]", host};
	List *addresses = NIL;

	if (gethostname(host, sizeof(host) - 1) != 0)
		host[0] = '\0';
	for (size_t i = 0; i < lengthof(hosts); i++)
		addresses = lappend(addresses, psprintf("%s:%d", hosts[i], PostPortNumber));
	return addresses;
}

/* Runs the reader of the load's format, or raises an error if there is no such format. */
static void
read_document(EtlLineageLoad *load)
{
	static void (*const readers[lengthof(format_words)])(EtlLineageLoad *) = {
		etl_lineage_read_dbt, etl_lineage_read_openlineage, etl_lineage_read_manual};
	const char *word = load->reading.format;
	int format = etl_word_require(&formats, asc_tolower(word, strlen(word)));

	load->reading.format = format_words[format];
	load->warned = etl_map_create(16);
	etl_reading_require_text(&load->reading);
	readers[format](load);
}

/*
 * Reads a document and stores its uses in place of the source's earlier ones.  Returns a
 * list of EtlWarning.  "namespaces" are the document's names for this database, or NIL.
 * It checks the rights over each subject and over the source; the caller has called
 * etl_prepare_to_write().
 */
List *
etl_load_lineage(const char *source, const char *format, EtlBytes document, List *namespaces)
{
	EtlLineageLoad load = {.reading = {.format = format, .document = document},
						   .source = source,
						   .namespaces = namespaces,
						   .database = get_database_name(MyDatabaseId),
						   .addresses = own_addresses()};

	read_document(&load);
	check_subjects(&load);
	replace_source(&load);
	return load.warnings;
}
