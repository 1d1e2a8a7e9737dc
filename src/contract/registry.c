/* Reading and appending contracts. */
#include "postgres.h"

#include "access/stratnum.h"
#include "contract/contract.h"
#include "contract/registry.h"
#include "store/installation.h"
#include "store/rights.h"
#include "store/signing.h"

static EtlCache use_cache;

static void *
load_use(void)
{
	bool *is_used = palloc(sizeof(bool));

	*is_used = etl_cursor_finds(etl_cursor("contract_log_revision")) ||
			   etl_cursor_finds(etl_cursor("adapter_log_subject"));
	return is_used;
}

static bool
lists(const char *index, const char *subject)
{
	EtlCursor *cursor = etl_cursor(index);

	etl_where_text(cursor, subject);
	return etl_cursor_finds(cursor);
}

bool
etl_contract_concerns(const char *subject)
{
	return *(bool *) etl_cached(&use_cache, load_use) &&
		   (lists("contract_log_revision", subject) || lists("adapter_log_subject", subject));
}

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

EtlContract *
etl_contract_in_force(const char *subject)
{
	EtlContract *contract = etl_contract_latest(subject);

	return contract != NULL && !contract->retired ? contract : NULL;
}

bool
etl_contract_is_visible(const EtlContract *contract)
{
	return etl_holder_may_read_at(etl_history_reader(), contract->subject, contract->registered_at,
								  false);
}

EtlObservation *
etl_visible_promise(const char *subject)
{
	const EtlContract *contract = etl_contract_in_force(subject);

	return contract != NULL && etl_contract_is_visible(contract) ? contract->promise : NULL;
}

void
etl_contract_append(const EtlContract *contract)
{
	EtlRecord *record = etl_record_create("contract_log");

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

int64
etl_document_append(EtlBytes utf8, const List *subjects)
{
	EtlRecord *record = etl_record_create("contract_document_log");

	etl_set_texts(record, "subjects", subjects);
	etl_set_bytes(record, "document", utf8);
	return etl_evidence_append(record);
}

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

EtlComparison *
etl_contract_compare(const EtlContract *contract, EtlObservation *actual)
{
	EtlComparison *comparison = etl_compare(contract->promise, actual);

	if (actual == NULL && etl_subject_is_uri(contract->subject) &&
		etl_latest_number(contract->subject) == 0)
	{
		EtlDeviation *absence = linitial(comparison->deviations);

		absence->verdict = ETL_UNVERIFIABLE;
		absence->change = etl_change_create(ETL_UNKNOWN_CHANGE, NULL, NULL, NULL);
		absence->change->note = "No schema of this subject has been recorded.";
	}
	return comparison;
}

EtlObservation *
etl_visible_version(const char *subject, int32 number)
{
	const EtlVersion *version = number > 0 ? etl_version_get(subject, number) : NULL;

	return version != NULL && etl_may_read_version(etl_history_reader(), version)
			   ? etl_version_observation(version)
			   : NULL;
}

int32
etl_latest_number(const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);

	return head != NULL ? head->version : 0;
}

void
etl_reject_unknown_subject(const char *subject)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has neither a history nor a contract", subject),
			errhint("The views etlantic.subjects and etlantic.contracts list what has."));
}

EtlObservation *
etl_without_identity(const EtlObservation *observation)
{
	EtlObservation *copy = palloc(sizeof(EtlObservation));

	*copy = *observation;
	copy->identity = (EtlBytes){"", 0};
	copy->shape = NULL;
	return copy;
}
