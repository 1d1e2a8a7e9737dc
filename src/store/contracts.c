/* Reading and appending the revisions of contracts, and their documents. */
#include "postgres.h"

#include "access/stratnum.h"
#include "store/contracts.h"
#include "store/signing.h"

/* Returns whether a contract was ever registered for the subject; with NULL, for any subject. */
bool
etl_any_contract_stored(const char *subject)
{
	EtlCursor *cursor = etl_cursor("contract_log_revision");

	if (subject != NULL)
		etl_where_text(cursor, subject);
	return etl_cursor_finds(cursor);
}

/*
 * Returns the latest revision of a subject's contract, even a retired one, or NULL if it has none.
 */
EtlContract *
etl_contract_latest(const char *subject)
{
	EtlCursor *cursor = etl_cursor("contract_log_revision");
	EtlContract *contract;
	EtlRecord *record;

	cursor->backward = true;
	etl_where_text(cursor, subject);
	if ((record = etl_cursor_next(cursor)) == NULL)
		return NULL;
	contract = palloc(sizeof(EtlContract));
	contract->subject = subject;
	contract->registered_at = etl_number_of(record, "recorded_at");
	contract->revision = (int32) etl_number_of(record, "revision");
	contract->document = etl_number_of(record, "document");
	contract->retired = etl_bool_of(record, "retired");
	contract->format = etl_text_of(record, "format");
	contract->object = etl_text_of(record, "object");
	contract->version = etl_text_of(record, "version");
	contract->document_hash = etl_hash_of(record, "document_hash");
	contract->promise = etl_observation_from_bytes(etl_bytes_in(record, "promise"));
	etl_cursor_close(cursor);
	return contract;
}

/*
 * Returns the latest revision of a subject's contract, or NULL if it has none or that one is
 * retired.
 */
EtlContract *
etl_contract_in_force(const char *subject)
{
	EtlContract *contract = etl_contract_latest(subject);

	return contract != NULL && !contract->retired ? contract : NULL;
}

/*
 * Appends a signed revision.  The caller has called etl_prepare_to_write(), holds the lock under
 * which it chose the revision's number, and calls etl_store_changed() afterwards.
 */
void
etl_contract_append(const EtlContract *contract)
{
	EtlRecord *record = etl_record_create("contract_log");

	Assert(contract->revision > 0 && contract->document != 0);
	etl_set_text(record, "subject", contract->subject);
	etl_set_number(record, "revision", contract->revision);
	etl_set_number(record, "document", contract->document);
	etl_set_bool(record, "retired", contract->retired);
	etl_set_text(record, "format", contract->format);
	etl_set_text(record, "object", contract->object);
	etl_set_text(record, "version", contract->version);
	etl_set_hash(record, "document_hash", &contract->document_hash);
	etl_set_hash(record, "fingerprint", &contract->promise->fingerprint);
	etl_set_bytes(record, "promise", etl_bytes_of_datum(etl_observation_datum(contract->promise)));
	etl_evidence_append(record);
}

/*
 * Appends a contract's text, and returns its id.  "subjects" are all that it tells of, or NIL if it
 * may tell of any.
 */
int64
etl_document_append(EtlBytes utf8, const List *subjects)
{
	EtlRecord *record = etl_record_create("contract_document_log");

	etl_set_texts(record, "subjects", subjects);
	etl_set_bytes(record, "document", utf8);
	return etl_evidence_append(record);
}

/*
 * Returns a contract's text in UTF-8, and sets *subjects to those that it tells of, or NIL if it
 * may tell of any.  Raises an error if the text is missing.
 */
EtlBytes
etl_contract_document(const EtlContract *contract, List **subjects)
{
	EtlCursor *cursor = etl_cursor("contract_document_log_pkey");
	EtlRecord *record;
	EtlBytes document;

	etl_where_number(cursor, BTEqualStrategyNumber, contract->document);
	if ((record = etl_cursor_next(cursor)) == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the document of the contract for %s is missing", contract->subject),
				errhint("Run etl_history_verify()."));
	*subjects = etl_texts_of(record, "subjects");
	document = etl_bytes_in(record, "document");
	etl_cursor_close(cursor);
	return document;
}
