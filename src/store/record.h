/*
 * Rows of the extension's tables, read and written without SQL.
 *
 * This checks no privilege, fires no trigger and is never logically decoded.
 * Columns go by name, and each access checks the column's type, so a table that
 * is not as we expect gives an error and never a crash.
 */
#ifndef ETL_RECORD_H
#define ETL_RECORD_H

#include "access/genam.h"
#include "datatype/timestamp.h"
#include "executor/tuptable.h"
#include "model/bytes.h"
#include "model/names.h"
#include "model/vocabulary.h"
#include "store/installation.h"
#include "store/role.h"
#include "utils/snapshot.h"

typedef struct EtlRecord
{
	Relation table;
	Datum *values;
	bool *nulls;
	int next; /* the column to try first: access in the table's order costs least */
} EtlRecord;

extern EtlRecord *etl_record_create(const char *table);

extern void etl_record_insert(EtlRecord *record);
extern void etl_record_insert_replicated(EtlRecord *record);

extern void etl_set_datum(EtlRecord *record, const char *column, Oid type, Datum value);
extern void etl_set_text(EtlRecord *record, const char *column, const char *value);
extern void etl_set_texts(EtlRecord *record, const char *column, const List *values);
extern void etl_set_jsonb(EtlRecord *record, const char *column, const char *json);
extern void etl_set_bytes(EtlRecord *record, const char *column, EtlBytes value);
extern void etl_set_hash(EtlRecord *record, const char *column, const EtlHash *value);
extern void etl_set_role(EtlRecord *record, const char *column, const EtlRole *value);
extern void etl_set_bool(EtlRecord *record, const char *column, bool value);

extern void etl_set_number(EtlRecord *record, const char *column, int64 value);
extern void etl_set_optional_number(EtlRecord *record, const char *column, int64 value);

extern bool etl_is_null(EtlRecord *record, const char *column);
extern Datum etl_field_datum(EtlRecord *record, const char *column, Oid type);
extern const char *etl_text_of(EtlRecord *record, const char *column);
extern List *etl_texts_of(EtlRecord *record, const char *column);
extern const char *etl_jsonb_of(EtlRecord *record, const char *column);
extern EtlBytes etl_bytes_in(EtlRecord *record, const char *column);
extern EtlHash etl_hash_of(EtlRecord *record, const char *column);
extern EtlRole etl_role_of(EtlRecord *record, const char *column);
extern bool etl_bool_of(EtlRecord *record, const char *column);
extern int64 etl_number_of(EtlRecord *record, const char *column);
extern int etl_word_of(EtlRecord *record, const char *column, const EtlVocabulary *vocabulary,
					   int otherwise);

/*
 * A scan.  Unless it is given another snapshot, it sees all that has committed
 * and all of this transaction's own work, at any isolation level.
 *
 *		EtlCursor *cursor = etl_cursor("review_log_version");
 *
 *		etl_where_text(cursor, subject);
 *		while ((record = etl_cursor_next(cursor)) != NULL)
 */
typedef struct EtlCursor
{
	EtlRecord record;
	Snapshot snapshot;
	bool backward;

	EtlStoreRelation *source;
	Relation index; /* NULL for a scan of the whole table */
	ScanKeyData keys[ETL_MAX_KEYS];
	int nkeys;
	TupleTableSlot *slot;
	struct IndexScanDescData *index_scan;
	struct TableScanDescData *table_scan;
} EtlCursor;

extern EtlCursor *etl_cursor(const char *relation);

extern void etl_where(EtlCursor *cursor, StrategyNumber strategy, Oid type, Datum value);
extern void etl_where_text(EtlCursor *cursor, const char *value);
extern void etl_where_hash(EtlCursor *cursor, const EtlHash *value);
extern void etl_where_number(EtlCursor *cursor, StrategyNumber strategy, int64 value);

extern EtlRecord *etl_cursor_next(EtlCursor *cursor);
extern void etl_cursor_close(EtlCursor *cursor);

extern bool etl_cursor_row_is_visible(EtlCursor *cursor);
extern TransactionId etl_cursor_xmin(EtlCursor *cursor);

extern bool etl_cursor_finds(EtlCursor *cursor);
extern int64 etl_cursor_count(EtlCursor *cursor);

extern void etl_cursor_delete(EtlCursor *cursor);
extern void etl_delete_at(const char *table, ItemPointer place);

#endif
