/* Reading references, and the functions that take them. */
#include "postgres.h"

#include "capture/plan.h"
#include "capture/reference.h"
#include "catalog/namespace.h"
#include "contract/registry.h"
#include "diff/diff.h"
#include "miscadmin.h"
#include "server/call.h"
#include "storage/lmgr.h"
#include "store/rights.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#define DIGITS "0123456789"

static const char *const selector_words[] = {"latest", "previous", "baseline", "contract"};
static const EtlVocabulary selectors = ETL_VOCABULARY("selector", selector_words);

const char *
etl_subject_resolve(const char *name)
{
	List *candidates = NIL;
	List *parts;
	ListCell *cell;

	if (etl_subject_is_uri(name) || list_length(parts = etl_subject_parts(name)) == 2)
		return etl_subject_canonical(name);
	foreach(cell, fetch_search_path(false))
	{
		const char *schema = get_namespace_name(lfirst_oid(cell));

		if (schema == NULL)
			continue;
		candidates = lappend(candidates, etl_subject_name(schema, linitial(parts)));
		if (OidIsValid(get_relname_relid(linitial(parts), lfirst_oid(cell))))
			return llast(candidates);
	}
	foreach(cell, candidates)
	{
		if (etl_cursor_finds(etl_version_cursor(lfirst(cell), 1)))
			return lfirst(cell);
	}
	return candidates != NIL ? linitial(candidates) : etl_subject_canonical(name);
}

/* After a local name a time may be in any DateStyle; in a URI, that could be a host and a port. */
static bool
is_time(const char *text, bool in_uri)
{
	if (strspn(text, DIGITS) == 4 && text[4] == '-' && isdigit((unsigned char) text[5]))
		return true;
	return !in_uri && strchr(text, ':') != NULL;
}

/* False if the text is no selector. */
static bool
parse_selector(EtlReference *reference, const char *text)
{
	size_t digits = strspn(text, DIGITS);
	int word = etl_word_index(&selectors, asc_tolower(text, strlen(text)));

	if (word >= 0)
		reference->selector = (EtlSelector) word;
	else if (digits > 0 && text[digits] == '\0')
	{
		reference->selector = ETL_AT_VERSION;
		reference->version = pg_strtoint32(text);
	}
	else if (is_time(text, etl_subject_is_uri(reference->text)))
	{
		reference->selector = ETL_AT_TIME;
		reference->time = DatumGetTimestampTz(
			DirectFunctionCall3(timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
								Int32GetDatum(-1)));
	}
	else
		return false;
	return true;
}

/* An "@" in a quoted name, or in a URI with no selector after it, is part of the name. */
EtlReference
etl_reference_parse(const char *text)
{
	EtlReference reference = {.text = text, .selector = ETL_AT_LIVE};
	const char *at = strrchr(text, '@');

	if (at != NULL && !etl_subject_is_uri(text) && strchr(at, '"') != NULL)
		at = NULL;
	if (at != NULL && !parse_selector(&reference, at + 1))
	{
		if (!etl_subject_is_uri(text))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid reference \"%s\"", text),
				errhint("After \"@\" write a version number, a time such as 2027-01-31 12:00+00, "
						"or one of: %s.",
						etl_word_choices(&selectors)));
		at = NULL;
	}
	reference.subject = etl_subject_resolve(at != NULL ? pnstrdup(text, at - text) : text);
	return reference;
}

static EtlVersion *
select_version(const EtlReference *reference, EtlVersion *head)
{
	switch (reference->selector)
	{
		case ETL_AT_VERSION:
			return etl_version_get(head->subject, reference->version);
		case ETL_AT_PREVIOUS:
			return etl_version_get(head->subject, head->version - 1);
		case ETL_AT_BASELINE:
			return etl_version_get(head->subject, etl_open_drift(head).baseline);
		case ETL_AT_TIME:
			return etl_version_at(head->subject, reference->time);
		case ETL_AT_CONTRACT:
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" names a contract, and not a version", reference->text));
			break;
		default:
			break;
	}
	return head;
}

EtlVersion *
etl_reference_version(const EtlReference *reference)
{
	EtlVersion *head = etl_version_latest(reference->subject);
	EtlVersion *version;

	if (head == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s has no history", reference->subject),
				errhint("The view etlantic.subjects lists what has."));
	if ((version = select_version(reference, head)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" names no version", reference->text),
				errdetail("The latest version of %s is %d.", head->subject, head->version));
	return version;
}

EtlObservation *
etl_observe_live(const char *subject)
{
	Oid relid = etl_relation_by_subject(subject);
	EtlObservation *observation;
	const EtlRelation *relation;
	EtlPlan *plan;

	if (etl_subject_is_uri(subject))
		return etl_version_observation(etl_version_latest(subject));
	if (!OidIsValid(relid))
		return NULL;
	relation = etl_relation_open(relid);
	plan = etl_plan_create(true);
	etl_plan_absorb_notes(plan);
	observation = etl_observe_in_history(
		plan, relation, etl_version_observation(etl_version_latest(subject)), true);
	etl_plan_end(plan);
	UnlockRelationOid(relid, AccessShareLock);
	return observation;
}

/* A role that may read the subject now may still not have owned an earlier table of that name. */
static const EtlVersion *
readable_version(const EtlReference *reference)
{
	EtlHistoryReader *reader = etl_history_reader();
	const EtlVersion *version = NULL;

	if (reference->selector == ETL_AT_VERSION)
		version = etl_version_get(reference->subject, reference->version);
	if (version == NULL)
	{
		etl_require_right(ETL_RIGHT_READ, reference->subject);
		version = etl_reference_version(reference);
	}
	if (!etl_may_read_version(reader, version))
		etl_require_right_over(ETL_RIGHT_READ, etl_subject_unquoted(version->subject));
	return version;
}

static EtlObservation *
promised_schema(const char *subject)
{
	const EtlContract *contract;

	etl_require_right(ETL_RIGHT_READ, subject);
	if ((contract = etl_contract_in_force(subject)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("%s has no contract", subject),
				errhint("The view etlantic.contracts lists what has."));
	if (!etl_contract_is_visible(contract))
		etl_require_right_over(ETL_RIGHT_READ, etl_subject_unquoted(subject));
	return contract->promise;
}

EtlObservation *
etl_reference_observation(const EtlReference *reference)
{
	if (reference->selector == ETL_AT_CONTRACT)
		return promised_schema(reference->subject);
	if (reference->selector != ETL_AT_LIVE ||
		!OidIsValid(etl_relation_by_subject(reference->subject)))
	{
		const EtlVersion *version = readable_version(reference);

		if (reference->selector != ETL_AT_LIVE || etl_subject_is_uri(reference->subject))
			return etl_version_observation(version);
	}
	etl_require_right(ETL_RIGHT_READ, reference->subject);
	return etl_observe_live(reference->subject);
}

static EtlObservation *
observation_arg(FunctionCallInfo fcinfo, int n, const char **subject)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, n, "reference"));

	*subject = reference.subject;
	return etl_reference_observation(&reference);
}

PG_FUNCTION_INFO_V1(etl_schema_inspect);
Datum
etl_schema_inspect(PG_FUNCTION_ARGS)
{
	EtlRelation *relation = etl_relation_open(PG_GETARG_OID(0));
	EtlObservation *observation = etl_observe_relation(relation, etl_inspect_shape(relation, true));

	etl_require_unredacted(relation->subject);

	/* So that one query can inspect more tables than the server has locks for. */
	UnlockRelationOid(relation->relid, AccessShareLock);
	return etl_observation_datum(observation);
}

PG_FUNCTION_INFO_V1(etl_schema);
Datum
etl_schema(PG_FUNCTION_ARGS)
{
	const char *subject;
	const EtlObservation *observation = observation_arg(fcinfo, 0, &subject);

	if (observation == NULL)
		PG_RETURN_NULL();
	return etl_observation_datum(observation);
}

PG_FUNCTION_INFO_V1(etl_schema_diff_references);
Datum
etl_schema_diff_references(PG_FUNCTION_ARGS)
{
	const char *subject;
	const char *other;
	EtlObservation *baseline = observation_arg(fcinfo, 0, &subject);
	EtlChangeSet *set = etl_diff(baseline, observation_arg(fcinfo, 1, &other));

	set->subject = subject;
	return etl_change_set_datum(set);
}

PG_FUNCTION_INFO_V1(etl_recorded_changes);
Datum
etl_recorded_changes(PG_FUNCTION_ARGS)
{
	EtlReference reference = etl_reference_parse(etl_text_arg(fcinfo, 0, "reference"));

	return etl_change_set_datum(etl_version_changes(readable_version(&reference)));
}
