/* Reads and writes lineage_loads and lineage_uses. */
#include "postgres.h"

#include "store/lineage.h"
#include "store/record.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

static const char *const basis_words[] = {"column", "dataset", "opaque", "symlink",
										  "possible_symlink"};

const EtlVocabulary etl_bases = ETL_VOCABULARY("basis", basis_words);

/* Returns an EtlUseRow for each use of a dataset, from any source, that the snapshot sees. */
List *
etl_use_rows_read(const char *dataset, Snapshot snapshot)
{
	EtlCursor *cursor = etl_cursor("lineage_uses_dataset");
	EtlRecord *record;
	List *rows = NIL;

	cursor->snapshot = snapshot;
	etl_where_text(cursor, dataset);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlUseRow *row = palloc(sizeof(EtlUseRow));

		row->dataset = dataset;
		row->source = etl_text_of(record, "source");
		row->consumer = etl_text_of(record, "consumer");
		row->kind = etl_text_of(record, "kind");
		row->basis = etl_word_of(record, "basis", &etl_bases, ETL_BY_DATASET);
		row->owner = etl_text_of(record, "owner");
		row->writes = etl_text_of(record, "writes");
		row->note = etl_text_of(record, "note");
		row->fields = etl_texts_of(record, "fields");
		row->outputs = etl_texts_of(record, "outputs");
		row->columns = etl_texts_of(record, "columns");
		row->xmin = etl_cursor_xmin(cursor);
		rows = lappend(rows, row);
	}
	return rows;
}

/* Inserts a row into lineage_uses.  An empty list is stored as null. */
void
etl_use_row_insert(const EtlUseRow *row)
{
	EtlRecord *record = etl_record_create("lineage_uses");

	Assert((size_t) row->basis < lengthof(basis_words));
	Assert(list_length(row->fields) == list_length(row->outputs));
	etl_set_text(record, "dataset", row->dataset);
	etl_set_text(record, "source", row->source);
	etl_set_text(record, "consumer", row->consumer);
	etl_set_text(record, "kind", row->kind);
	etl_set_text(record, "basis", etl_bases.words[row->basis]);
	etl_set_text(record, "owner", row->owner);
	etl_set_text(record, "writes", row->writes);
	etl_set_text(record, "note", row->note);
	if (row->fields != NIL)
	{
		etl_set_texts(record, "fields", row->fields);
		etl_set_texts(record, "outputs", row->outputs);
	}
	if (row->columns != NIL)
		etl_set_texts(record, "columns", row->columns);
	etl_record_insert(record);
}

/*
 * Returns the owner, as an EtlRole, of each row that lineage_loads has for a source.
 * That is none if the source is not loaded, and normally one if it is.
 */
List *
etl_lineage_source_owners(const char *source)
{
	EtlCursor *cursor = etl_cursor("lineage_loads_source");
	EtlRecord *record;
	List *owners = NIL;

	etl_where_text(cursor, source);
	while ((record = etl_cursor_next(cursor)) != NULL)
	{
		EtlRole *owner = palloc(sizeof(EtlRole));

		*owner = etl_role_of(record, "owner");
		owners = lappend(owners, owner);
	}
	return owners;
}

/* Deletes a source's rows from the table of "index", and resets "scratch" after each. */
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

/* Deletes all rows of a source from both tables. */
void
etl_lineage_source_delete(const char *source)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic lineage row", ALLOCSET_DEFAULT_SIZES);

	delete_rows("lineage_loads_source", source, scratch);
	delete_rows("lineage_uses_source", source, scratch);
	MemoryContextDelete(scratch);
}

/* Records in lineage_loads that a source was loaded now, from a document with that digest. */
void
etl_lineage_source_insert(const char *source, const char *format, const EtlRole *owner,
						  const EtlHash *digest, int uses)
{
	EtlRecord *record = etl_record_create("lineage_loads");

	Assert(uses > 0);
	etl_set_text(record, "source", source);
	etl_set_text(record, "format", format);
	etl_set_role(record, "owner", owner);
	etl_set_number(record, "loaded_at", GetCurrentTimestamp());
	etl_set_hash(record, "digest", digest);
	etl_set_number(record, "uses", uses);
	etl_record_insert(record);
}
