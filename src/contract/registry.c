/* Which contracts and versions the current role may see, and whether a subject has any contract. */
#include "postgres.h"

#include "contract/contract.h"
#include "contract/registry.h"
#include "store/adapters.h"
#include "store/installation.h"
#include "store/rights.h"

static EtlCache use_cache;

static void *
load_use(void)
{
	bool *is_used = palloc(sizeof(bool));

	*is_used = etl_any_contract_stored(NULL) || etl_any_adapter_stored(NULL);
	return is_used;
}

/*
 * Returns whether the subject has ever had a contract or an adapter.  In a database where none has,
 * the answer comes from a cache.
 */
bool
etl_contract_concerns(const char *subject)
{
	return *(bool *) etl_cached(&use_cache, load_use) &&
		   (etl_any_contract_stored(subject) || etl_any_adapter_stored(subject));
}

/* Returns whether the current role may see a contract. */
bool
etl_contract_is_visible(const EtlContract *contract)
{
	return etl_holder_may_read_at(etl_history_reader(), contract->subject, contract->registered_at,
								  false);
}

/*
 * Returns the schema that the contract in force promises, or NULL if there is none that the current
 * role may see.
 */
EtlObservation *
etl_visible_promise(const char *subject)
{
	const EtlContract *contract = etl_contract_in_force(subject);

	return contract != NULL && etl_contract_is_visible(contract) ? contract->promise : NULL;
}

/*
 * Compares a schema with a contract as etl_compare() does, except that an outside subject which was
 * never recorded is unverifiable and not absent.
 */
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

/* Returns the schema of a version, or NULL if it has none or the current role may not see it. */
EtlObservation *
etl_visible_version(const char *subject, int32 number)
{
	const EtlVersion *version = number > 0 ? etl_version_get(subject, number) : NULL;

	return version != NULL && etl_may_read_version(etl_history_reader(), version)
			   ? etl_version_observation(version)
			   : NULL;
}

/* Returns the number of the subject's latest version, or 0 if it has no history. */
int32
etl_latest_number(const char *subject)
{
	const EtlVersion *head = etl_version_latest(subject);

	return head != NULL ? head->version : 0;
}

/* Raises the error for a subject that has neither a history nor a contract. */
void
etl_reject_unknown_subject(const char *subject)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has neither a history nor a contract", subject),
			errhint("The views etlantic.subjects and etlantic.contracts list what has."));
}

/*
 * Returns a copy of an observation whose fields match others by name and alias alone.  It decodes a
 * shape of its own, which the caller may edit.
 */
EtlObservation *
etl_without_identity(const EtlObservation *observation)
{
	EtlObservation *copy = palloc(sizeof(EtlObservation));

	*copy = *observation;
	copy->identity = (EtlBytes){"", 0};
	copy->shape = NULL;
	return copy;
}
