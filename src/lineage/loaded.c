/* etl_lineage_load(), and the tables that it fills. */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "lineage/evidence.h"
#include "lineage/loaded.h"
#include "lineage/lookup.h"
#include "miscadmin.h"
#include "server/call.h"
#include "postmaster/postmaster.h"
#include "store/locks.h"
#include "store/rights.h"
#include "store/signing.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#define MAX_SOURCE_BYTES 200

static EtlUse *
read_use(EtlRecord *record, const char *dataset)
{
	EtlUse *use = palloc0(sizeof(EtlUse));
	List *fields;
	List *outputs;
	ListCell *field;
	ListCell *output;

	use->dataset = dataset;
	use->source = etl_text_of(record, "source");
	use->consumer = etl_text_of(record, "consumer");
	use->kind = etl_text_of(record, "kind");
	use->basis = etl_word_of(record, "basis", &etl_bases, ETL_BY_DATASET);
	use->owner = etl_text_of(record, "owner");
	use->writes = etl_text_of(record, "writes");
	use->note = etl_text_of(record, "note");
	fields = etl_texts_of(record, "fields");
	outputs = etl_texts_of(record, "outputs");
	use->columns = etl_texts_of(record, "columns");
	forboth(field, fields, output, outputs)
		etl_use_add_flow(use, lfirst(field), lfirst(output));
	if (etl_use_is_symlink(use) && use->writes == NULL)
		etl_report_damage("A symlink of the loaded lineage leads nowhere.");
	return use;
}

List *
etl_loaded_uses(const char *dataset, bool is_child, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor("lineage_uses_dataset");
	EtlRecord *record;
	List *uses = NIL;

	cursor->snapshot = snapshot;
	etl_where_text(cursor, dataset);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlUse *use = read_use(record, dataset);

		use->written = etl_write_order(etl_cursor_xmin(cursor));
		use->reads_child = is_child;
		uses = lappend(uses, use);
	}
	return uses;
}

static void
insert_use(const EtlUse *use)
{
	EtlRecord *record = etl_record_create("lineage_uses");
	List *fields = NIL;
	List *outputs = NIL;
	ListCell *cell;

	foreach(cell, use->flows)
	{
		fields = etl_append_text(fields, ((EtlFlow *) lfirst(cell))->field);
		outputs = etl_append_text(outputs, ((EtlFlow *) lfirst(cell))->output);
	}
	etl_set_text(record, "dataset", use->dataset);
	etl_set_text(record, "source", use->source);
	etl_set_text(record, "consumer", use->consumer);
	etl_set_text(record, "kind", use->kind);
	etl_set_text(record, "basis", etl_bases.words[use->basis]);
	etl_set_text(record, "owner", use->owner);
	etl_set_text(record, "writes", use->writes);
	etl_set_text(record, "note", use->note);
	if (fields != NIL)
	{
		etl_set_texts(record, "fields", fields);
		etl_set_texts(record, "outputs", outputs);
	}
	if (use->columns != NIL)
		etl_set_texts(record, "columns", use->columns);
	etl_record_insert(record);
}

static void
delete_rows(const char *index, const char *source, MemoryContext scratch)
{
	EtlCursor *cursor = etl_cursor(index);

	etl_where_text(cursor, source);
	while (etl_cursor_next(cursor) != NULL)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		etl_cursor_delete(cursor);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
}

/* A source stays with the role that first loaded it, also when an admin replaces it. */
static EtlRole
claim_source(const char *source)
{
	EtlRole owner = etl_role(GetUserId());
	EtlCursor *cursor;
	EtlRecord *record;

	etl_lock_subject(psprintf("%c%s", ETL_PRIVATE_KEY, source));
	cursor = etl_cursor("lineage_loads_source");
	etl_where_text(cursor, source);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlRole previous = etl_role_of(record, "owner");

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

static void
replace_source(const EtlEvidence *evidence)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic lineage row", ALLOCSET_DEFAULT_SIZES);
	EtlRole owner = claim_source(evidence->source);
	EtlHash digest = etl_hash(evidence->reading.document);
	ListCell *cell;

	delete_rows("lineage_loads_source", evidence->source, scratch);
	delete_rows("lineage_uses_source", evidence->source, scratch);
	foreach(cell, evidence->uses)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		insert_use(lfirst(cell));
		MemoryContextSwitchTo(outer);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (evidence->uses != NIL)
	{
		EtlRecord *record = etl_record_create("lineage_loads");

		etl_set_text(record, "source", evidence->source);
		etl_set_text(record, "format", evidence->reading.format);
		etl_set_role(record, "owner", &owner);
		etl_set_number(record, "loaded_at", GetCurrentTimestamp());
		etl_set_hash(record, "digest", &digest);
		etl_set_number(record, "uses", list_length(evidence->uses));
		etl_record_insert(record);
	}
	etl_audit("lineage_loaded", NULL, 0, NULL,
			  etl_detail("source", evidence->source, "format", evidence->reading.format, "sha256",
						 etl_hex(digest.bytes, ETL_HASH_LENGTH), "dependencies",
						 psprintf("%d", list_length(evidence->uses)), NULL));
	CommandCounterIncrement();
}

/* What is known of a subject that the document says is read. */
typedef struct Subject
{
	bool exists;
	List *columns;
} Subject;

/* People mistype, and a wrong field name would pass for one that nobody reads. */
static void
check_fields(EtlEvidence *evidence, const EtlUse *use, const Subject *subject)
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
			etl_evidence_warn(evidence, "unknown_field", "%s has no field %s, which \"%s\" reads.",
							  use->dataset, field, use->consumer);
	}
}

/* A consumer can hold up changes to what it reads, so that takes the right to record it. */
static void
check_subjects(EtlEvidence *evidence)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	EtlMap *subjects = etl_map_create(64);
	bool is_manual = strcmp(evidence->reading.format, "manual") == 0;
	ListCell *cell;

	foreach(cell, evidence->uses)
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
				etl_evidence_warn(evidence, "unknown_subject",
								  "%s does not exist here; what reads it counts once it does.",
								  use->dataset);
		}
		if (subject->exists && is_manual)
			check_fields(evidence, use, subject);
	}
	UnregisterSnapshot(snapshot);
}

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

static List *
namespace_argument(FunctionCallInfo fcinfo)
{
	const char *text = etl_optional_text_arg(fcinfo, 3);
	List *namespaces = NIL;

	if (text != NULL && (!SplitGUCList(pstrdup(text), ',', &namespaces) || namespaces == NIL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid namespace \"%s\"", text),
				errhint("Separate namespaces with commas, and double-quote one that has a space."));
	return namespaces;
}

PG_FUNCTION_INFO_V1(etl_lineage_load);
Datum
etl_lineage_load(PG_FUNCTION_ARGS)
{
	EtlEvidence evidence = {.reading.format = etl_text_arg(fcinfo, 1, "format"),
							.source = etl_text_arg(fcinfo, 2, "source"),
							.namespaces = namespace_argument(fcinfo),
							.database = get_database_name(MyDatabaseId),
							.addresses = own_addresses()};
	EtlRows *rows = etl_rows_begin(fcinfo);
	ListCell *cell;

	etl_require_arg(fcinfo, 0, "document");
	if (evidence.source[0] == '\0' || strlen(evidence.source) > MAX_SOURCE_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the name of a source must have 1 to %d bytes", MAX_SOURCE_BYTES));
	etl_require_some_right(ETL_RIGHT_RECORD);
	etl_prepare_to_write("etl_lineage_load");

	evidence.reading.document = etl_document_of_text(PG_GETARG_TEXT_PP(0));
	etl_evidence_read(&evidence);
	check_subjects(&evidence);
	replace_source(&evidence);

	foreach(cell, evidence.warnings)
	{
		etl_rows_add_text(rows, ((EtlWarning *) lfirst(cell))->code);
		etl_rows_add_text(rows, ((EtlWarning *) lfirst(cell))->message);
		etl_rows_emit(rows);
	}
	return (Datum) 0;
}
