/* Reading references, and finding the version or schema that one names. */
#include "postgres.h"

#include "capture/collect.h"
#include "capture/compare.h"
#include "capture/reference.h"
#include "catalog/namespace.h"
#include "contract/registry.h"
#include "inspect/partitions.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/partitions.h"
#include "store/rights.h"
#include "store/watch_periods.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define DIGITS "0123456789"

static const char *const selector_words[] = {"latest", "previous", "baseline", "contract"};
static const EtlVocabulary selectors = ETL_VOCABULARY("selector", selector_words);

/* Returns the schema of the first type on the search path that has this name, or NULL. */
static const char *
schema_of_type(const char *name)
{
	ListCell *cell;

	foreach(cell, fetch_search_path(true))
	{
		if (SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name),
								  ObjectIdGetDatum(lfirst_oid(cell))))
			return get_namespace_name(lfirst_oid(cell));
	}
	foreach(cell, fetch_search_path(false))
	{
		const char *schema = get_namespace_name(lfirst_oid(cell));

		if (schema != NULL && etl_subject_has_history(etl_subject_name(schema, name)))
			return schema;
	}
	return NULL;
}

/* Does the work of the two functions below. */
static const char *
resolve(const char *text, bool may_be_schema)
{
	List *candidates = NIL;
	EtlName name;
	ListCell *cell;

	if (etl_subject_is_uri(text))
		return etl_subject_canonical(text);
	name = etl_name_parse(text, schema_of_type);
	if (name.schema != NULL || !etl_name_needs_schema(&name))
		return etl_name_text(&name);
	foreach(cell, fetch_search_path(false))
	{
		if ((name.schema = get_namespace_name(lfirst_oid(cell))) == NULL)
			continue;
		candidates = etl_append_text(candidates, etl_name_text(&name));
		if (etl_object_named(llast(candidates)) != NULL)
			return llast(candidates);
	}
	foreach(cell, candidates)
	{
		if (etl_subject_has_history(lfirst(cell)))
			return lfirst(cell);
	}
	if (may_be_schema && name.word == NULL && !name.has_arguments)
	{
		const char *schema = etl_subject_canonical(text);

		if (etl_object_named(schema) != NULL || etl_subject_has_history(schema))
			return schema;
	}
	if (candidates == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid subject \"%s\"", text),
				errdetail("It names no schema."));
	return linitial(candidates);
}

/*
 * Returns the canonical subject for a name as a user types it.  A name without a schema is the
 * first on the search path that exists or has a history, or else one in the path's first schema.
 */
const char *
etl_subject_resolve(const char *name)
{
	return resolve(name, false);
}

/* Is like etl_subject_resolve(), but a lone name that is not on the path may be a schema's. */
const char *
etl_reference_subject(const char *name)
{
	return resolve(name, true);
}

/* After a local name a time may be in any DateStyle; in a URI, that could be a host and a port. */
static bool
is_time(const char *text, bool in_uri)
{
	if (strspn(text, DIGITS) == 4 && text[4] == '-' && isdigit((unsigned char) text[5]))
		return true;
	return !in_uri && strchr(text, ':') != NULL;
}

static TimestampTz
parse_time(const char *text)
{
	return DatumGetTimestampTz(DirectFunctionCall3(
		timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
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
		reference->time = parse_time(text);
	}
	else
		return false;
	return true;
}

/*
 * Returns the subject and selector in a reference.  An "@" in a quoted name or an operator, or
 * in a URI with no selector after it, is part of the name.
 */
EtlReference
etl_reference_parse(const char *text)
{
	EtlReference reference = {.text = text, .selector = ETL_AT_LIVE};
	const char *at = strrchr(text, '@');

	if (at != NULL && !etl_subject_is_uri(text) && strpbrk(at, "\")") != NULL)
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
	reference.subject = etl_reference_subject(at != NULL ? pnstrdup(text, at - text) : text);
	return reference;
}

/*
 * Returns the canonical pattern for a name or pattern as a user types it.  A time after "@" is
 * kept, in ISO form.
 */
const char *
etl_pattern_resolve(const char *text)
{
	const char *at = strrchr(text, '@');
	bool has_time =
		at != NULL && strpbrk(at, "\")*") == NULL && is_time(at + 1, etl_subject_is_uri(text));
	const char *name = has_time ? pnstrdup(text, at - text) : text;
	const char *pattern = strchr(name, '*') != NULL
							  ? etl_pattern_canonical(name)
							  : etl_subject_unquoted(etl_reference_subject(name));

	/* Taken as part of a name, a misspelt time would match nothing, which reads as "no changes". */
	if (!has_time && at != NULL && at > text && at[-1] == '*' && strpbrk(text, "\":(") == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid time in pattern \"%s\"", text),
				errhint("After \"@\" write a time such as 2027-01-31 12:00+00."));
	return has_time ? psprintf("%s@%s", pattern, timestamptz_to_str(parse_time(at + 1))) : pattern;
}

/*
 * Returns a result of etl_pattern_resolve() without its time, and gives that if "time" is not NULL.
 * If it has none, it returns the same pointer.
 */
const char *
etl_pattern_without_time(const char *pattern, TimestampTz *time)
{
	const char *at = strrchr(pattern, '@');

	if (at == NULL || !is_time(at + 1, true) || strchr(at, ':') == NULL)
		return pattern;
	if (time != NULL)
		*time = parse_time(at + 1);
	return pnstrdup(pattern, at - pattern);
}

/*
 * Returns true if the history shows that a subject did not exist yet at a time.  A baseline does
 * not, because it records what was there before it was watched.
 */
bool
etl_subject_came_after(const char *subject, TimestampTz time)
{
	const EtlVersion *first = etl_version_get(subject, 1);

	return first != NULL && first->recorded_at > time && first->mode != ETL_MODE_BASELINE &&
		   etl_was_watching_at(time);
}

static EtlVersion *
select_version(const EtlReference *reference, EtlVersion *head)
{
	switch (reference->selector)
	{
		case ETL_AT_VERSION:
			return etl_version_get(head->subject, reference->version);
		case ETL_AT_PREVIOUS:
			return etl_version_get(head->subject, etl_previous_number(head->subject));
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

/*
 * Returns the version that a reference names, or the latest for the live schema.  It raises an
 * error if there is none.
 */
EtlVersion *
etl_reference_version(const EtlReference *reference)
{
	EtlVersion *head = etl_version_latest(reference->subject);
	EtlVersion *version;

	if (head == NULL && strchr(reference->text, '*') != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" names no one subject", reference->text),
				errhint("etl_database_diff() and etl_schema_snapshot() take patterns."));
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

/*
 * Keeps an object from being dropped, and describes it again.  Returns NULL if it is gone, but
 * raises an error for a relation that is gone or can be no subject.
 */
static const EtlObject *
lock_object(const EtlObject *object)
{
	if (object->class != RelationRelationId)
		LockDatabaseObject(object->class, object->oid, 0, AccessShareLock);
	else if (object->kind == ETL_SEQUENCE_SUBJECT)
		LockRelationOid(object->oid, AccessShareLock);
	else
		etl_relation_open(object->oid);
	return etl_object_describe(object->class, object->oid, NULL);
}

static void
unlock_object(const EtlObject *object)
{
	if (object->class == RelationRelationId)
		UnlockRelationOid(object->oid, AccessShareLock);
	else
		UnlockDatabaseObject(object->class, object->oid, 0, AccessShareLock);
}

/* Returns an object as the catalogs alone show it now, or NULL if it has just gone. */
EtlObservation *
etl_observe_without_history(const EtlObject *object)
{
	const EtlObject *locked = lock_object(object);
	EtlObservation *observation =
		locked != NULL ? etl_object_observe(locked, etl_object_inspect(locked, true)) : NULL;

	unlock_object(object);
	return observation;
}

/*
 * Returns the subject as it is now, with ids that continue its history; for a URI, the latest
 * version.  Returns NULL if it does not exist.
 */
EtlObservation *
etl_observe_live(const char *subject)
{
	const EtlObject *object = etl_object_named(subject);
	EtlObservation *observation;
	EtlPlan *plan;

	if (etl_subject_is_uri(subject))
		return etl_version_observation(etl_version_latest(subject));
	if (object == NULL || (object = lock_object(object)) == NULL)
		return NULL;
	plan = etl_plan_create(true);
	etl_plan_read_notes(plan);
	observation = etl_observe_in_history(
		plan, object, etl_version_observation(etl_version_latest(subject)), true);
	etl_observe_partitions(observation, object->relation);
	etl_plan_end(plan);
	unlock_object(object);
	return observation;
}

/*
 * Like etl_reference_version(), but requires the right to read that version.  A role that may
 * read the subject now may still not have owned an earlier table of that name.
 */
const EtlVersion *
etl_reference_readable_version(const EtlReference *reference)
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

/*
 * Returns the schema that a reference names, or NULL where the subject is absent.  It requires
 * the right to read.
 */
EtlObservation *
etl_reference_observation(const EtlReference *reference)
{
	if (reference->selector == ETL_AT_CONTRACT)
		return promised_schema(reference->subject);
	if (reference->selector == ETL_AT_TIME &&
		etl_subject_came_after(reference->subject, reference->time))
	{
		etl_require_right(ETL_RIGHT_READ, reference->subject);
		return NULL;
	}
	if (reference->selector != ETL_AT_LIVE || etl_object_named(reference->subject) == NULL)
	{
		const EtlVersion *version = etl_reference_readable_version(reference);

		if (reference->selector != ETL_AT_LIVE || etl_subject_is_uri(reference->subject))
			return etl_version_whole_observation(version);
	}
	etl_require_right(ETL_RIGHT_READ, reference->subject);
	return etl_observe_live(reference->subject);
}
